"""The datasets and features of a run, checked before any training, and the examples made from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from vsumbench.baselines.examples import Example, labels_of
from vsumbench.baselines.model import Needs
from vsumbench.baselines.provenance import FeatureInfo, videos_of
from vsumbench.core.arrays import Ints
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, MissingDataError, listed
from vsumbench.core.split import Split, split_key
from vsumbench.core.text import Text
from vsumbench.store.library import open_dataset


class Materials:
    def __init__(self, dataset: Dataset, features: str | None, split: Split, needs: Needs) -> None:
        self._needs = needs
        self.dataset, self.features = dataset, dataset.features(features)
        self.info = FeatureInfo.of(self.features)
        self.sets: dict[str, FeatureSet] = {dataset.name: self.features}
        self._examples: dict[tuple[str, bool], Example] = {}
        lacking = {}
        for name in split.datasets:
            try:
                self.sets[name] = self.sets.get(name) or open_dataset(name).features(self.features.name)
            except MissingDataError as error:
                lacking[name] = error
        if lacking:
            raise MissingDataError(_lacking_message(split, self.info.family, lacking))
        for name, other in self.sets.items():
            if why := self.info.difference(FeatureInfo.of(other)):
                raise InputError(f"{dataset.name} and {name} have different features: {why}.")
        keys = dict.fromkeys(key for fold in split.folds for key in fold.training + fold.test)
        if absent := [key for key in keys if split_key(key)[1] not in self.sets[split_key(key)[0]].arrays]:
            raise MissingDataError(
                f"The features {self.features.name!r} lack {listed(absent)}. Import a set that has every video of "
                "the split with `vsumbench data add-features`."
            )

    def videos(self, keys: Iterable[str]) -> dict[str, str | None]:
        ids = defaultdict(list)
        for name, id in map(split_key, keys):
            ids[name].append(id)
        return {key: id for name in ids for key, id in videos_of(self.sets[name].dataset, ids[name]).items()}

    def starts(self, key: str) -> Ints:
        name, id = split_key(key)
        return self.sets[name].starts(id, len(self.sets[name].arrays[id]))

    def example(self, key: str, labelled: bool) -> Example:
        if (key, labelled) not in self._examples:
            name, id = split_key(key)
            features = self.sets[name]
            video = features.dataset[id]
            # Pretraining reads neither labels nor places, and finding the rows would read every video's features.
            starts = self.starts(key) if self._needs.scores else None
            labels = labels_of(video, features.dataset.info, starts) if labelled and starts is not None else None
            places = None if starts is None else starts / video.n_frames
            text = video.raw_text if self._needs.text else Text()
            self._examples[key, labelled] = Example(key, features.arrays, text, labels, places=places)
        return self._examples[key, labelled]


def _lacking_message(split: Split, features: str, lacking: Mapping[str, Exception]) -> str:
    message = f"The split {split.name!r} trains on {listed(lacking)}, whose features {features!r} are not in the store."
    kind = split.recipe.get("kind")
    if kind in ("augmented", "transfer", "fpvsum") and len(lacking) < len(split.datasets) - 1:
        without = "-".join(sorted({*lacking, *split.recipe.get("without", ())}))
        message += (
            f" Add them, or train without them under another name and signature: --split {kind}-without-{without}."
        )
    return "\n".join([message, *(f"  {error}" for error in lacking.values())])
