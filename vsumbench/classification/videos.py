"""The videos of an evaluation: those that the classifier learns from, and those that it is tested on."""

from collections.abc import Iterable
from dataclasses import dataclass

from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, MissingDataError, listed, option, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.split import Split, split_key
from vsumbench.scoring.evaluation import require_field
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

Classes = dict[str, str]
"""Video ids, sorted, each with its class."""


@dataclass(frozen=True, eq=False)
class Videos:
    dataset: Dataset
    features: FeatureSet
    split: Split
    training: Classes  # with the validation videos
    validation: frozenset[str]
    test: Classes

    def digest(self, labels: Classes) -> str:
        """Of these videos' classes and features."""
        return digest(*(digest(id, label, self.features[id]) for id, label in labels.items()))

    def require_shots(self) -> None:
        try:
            require_field(self.dataset, self.test, "shots")
        except MissingDataError as error:
            raise MissingDataError(f"{error} Summaries without shots: {option('selection', 'top-frames')}.") from None


def choose_videos(dataset: Dataset | str, features: str | None, split: Split | PathLike | None) -> Videos:
    dataset = as_dataset(dataset)
    entries = dataset.catalog.entries
    if not any(entry.get("label") for entry in entries.values()):
        build = spelled(
            "vb.build_classification, or vb.build_folder with classes_from_folders=True",
            "`vsumbench build classification` or `vsumbench build folder --classes-from-folders`",
        )
        raise MissingDataError(
            f"The videos of {dataset.name} have no classes. Use tvsum, or make a dataset with {build}."
        )
    split = load_split(split or "classification", dataset)
    if len(split.folds) > 1 or split.datasets != (dataset.name,):
        raise InputError(
            f"One classifier judges every method, so it needs a split with one fold, all within {dataset.name}; "
            f"{split.name!r} is not one. Use `classification`, or `classification-seed1` for another draw."
        )
    fold, rows = split.fold(0), dataset.features(features)

    def labels(keys: Iterable[str]) -> Classes:
        found = {id: entries[id].get("label", "") for _, id in sorted(map(split_key, keys))}
        if lacking := [id for id, label in found.items() if not label]:
            raise InputError(f"The split {split.name!r} has videos without a class: {listed(lacking)}. Remove them.")
        if lacking := [id for id in found if id not in rows.arrays]:
            raise MissingDataError(
                f"The features {rows.name!r} lack {listed(lacking)}. Add them, or give a split without these videos."
            )
        return found

    training, test = labels(fold.training), labels(fold.test)
    if len(set(training.values())) < 2:
        raise InputError(f"The split {split.name!r} must train on at least two classes.")
    if unlearnt := sorted(set(test.values()) - set(training.values())):
        raise InputError(f"The split {split.name!r} tests on {listed(unlearnt)}. Give each class a training video.")
    return Videos(dataset, rows, split, training, frozenset(labels(fold.validation)), test)
