"""Which epoch of a folder to report: the last, the one chosen on validation videos, or the best on test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.predictions import Predictions
from vsumbench.core.result import Result
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.formats.prediction_folders import PredictionFolder
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.matching import split_fold_numbers

LAST, VALIDATION, BEST_ON_TEST = "last", "validation", "best-on-test"


@dataclass(frozen=True)
class EpochChoice:
    epochs: dict[int | None, int]  # by the folder's folds
    result: Result


def parse_epoch(epoch: int | str | None) -> int | str | None:
    """A number, LAST or VALIDATION, from what a user typed."""
    if not isinstance(epoch, str) or epoch in (LAST, VALIDATION):
        return epoch
    if not epoch.removeprefix("-").isdecimal():
        raise InputError(
            f"--epoch takes a number, {LAST} or {VALIDATION}; found {epoch!r}. The epoch that is best on "
            "the test videos is shown by `score`, but is never the result."
        )
    return int(epoch)


def choose_epochs(
    folder: PredictionFolder,
    dataset: Dataset,
    split: Split | None,
    fold: int | None,
    select_by: str,
    options: Mapping[str, Any],
) -> dict[str, EpochChoice]:
    """Each fold chooses for itself, the earliest of equals. `options` are those of `evaluate`.

    There is a validation choice only if every file has its fold's validation videos.
    """
    numbers = split_fold_numbers(folder.folds, split, folder.path) if split else {f: f for f in folder.folds}
    if fold in numbers.values() and fold is not None:
        folder = replace(folder, folds={own: folder.folds[own] for own in numbers if numbers[own] == fold})
    chosen: dict[str, dict[int | None, int]] = {LAST: {}, VALIDATION: {}, BEST_ON_TEST: {}}
    for own in folder.folds:
        epochs = folder.epochs(own)
        index = fold if numbers[own] is None else numbers[own]
        trained = [epoch for epoch in epochs if epoch >= 0] or epochs  # epoch -1 is the untrained model
        on_test, on_validation = {}, {}
        for epoch in trained:
            predictions = folder.read_fold(own, epoch)
            judge: dict[str, Any] = dict(options) | {"metrics": [select_by]}
            tested = evaluate(predictions, dataset, split=split, fold=index if split else None, **judge)
            (on_test[epoch],) = tested.metrics.values()
            if held_out := _validation_split(predictions, dataset, split, index):
                (on_validation[epoch],) = evaluate(predictions, dataset, split=held_out, **judge).metrics.values()
        if on_test:
            chosen[LAST][own] = epochs[-1]
            chosen[BEST_ON_TEST][own] = max(on_test, key=on_test.__getitem__)
        if on_validation and len(on_validation) == len(trained):
            chosen[VALIDATION][own] = max(on_validation, key=on_validation.__getitem__)

    def scored(epochs: dict[int | None, int]) -> Result:
        read = folder.read(epochs)
        renumbered = replace(read, folds={numbers[own]: videos for own, videos in read.folds.items()})
        return evaluate(renumbered, dataset, split=split, fold=fold, **options)

    return {how: EpochChoice(e, scored(e)) for how, e in chosen.items() if len(e) == len(folder.folds)}


def _validation_split(
    predictions: Predictions, dataset: Dataset, split: Split | None, index: int | None
) -> Split | None:
    if split is None or (index is None and len(split.folds) > 1):
        return None
    keys = split.fold(index or 0).validation
    present = {f"{dataset.name}/{dataset.catalog.find(key)}" for key in predictions.folds.get(None, ())}
    if not keys or not set(keys) <= present or any(split_key(key)[0] != dataset.name for key in keys):
        return None
    return Split("validation", dataset.name, (Fold(test=keys),))
