"""Which epoch of a folder to report: the last, the one chosen on validation videos, or the best on test."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.predictions import Predictions
from vsumbench.core.result import Result
from vsumbench.core.split import Fold, Split
from vsumbench.formats.prediction_folders import PredictionFolder
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.matching import split_fold_numbers

LAST, VALIDATION, BEST_ON_TEST = "last", "validation", "best-on-test"
log = logging.getLogger("vsumbench")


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
    judge = dict(options) | {"metrics": [select_by]}
    for own in folder.folds:
        index = fold if numbers[own] is None else numbers[own]
        on_test, on_validation = _judge_epochs(folder, own, dataset, split, index, judge)
        if on_test:
            chosen[LAST][own] = max(on_test)
            chosen[BEST_ON_TEST][own] = max(on_test, key=on_test.__getitem__)
        if on_validation and len(on_validation) == len(on_test):
            chosen[VALIDATION][own] = max(on_validation, key=on_validation.__getitem__)

    def scored(epochs: dict[int | None, int]) -> Result:
        read = folder.read(epochs)
        if None not in folder.folds:
            read = replace(read, folds={numbers[own]: videos for own, videos in read.folds.items()})
        return evaluate(read, dataset, split=split, fold=fold, **options)

    return {how: EpochChoice(e, scored(e)) for how, e in chosen.items() if len(e) == len(folder.folds)}


def _judge_epochs(
    folder: PredictionFolder,
    own: int | None,
    dataset: Dataset,
    split: Split | None,
    index: int | None,
    options: Mapping[str, Any],
) -> tuple[dict[int, float], dict[int, float]]:
    """Each trained epoch's figure on the test videos and on the validation videos. Epoch -1 is untrained."""
    on_test, on_validation, video_sets = {}, {}, set()
    epochs = [epoch for epoch in folder.epochs(own) if epoch >= 0]
    for epoch in epochs:
        try:
            predictions = folder.read_fold(own, epoch)
            if own is not None:  # the folder says which fold this is
                predictions = replace(predictions, folds={None: next(iter(predictions.folds.values()))})
            only = index if split or own is None else None
            tested = evaluate(predictions, dataset, split=split, fold=only, **options)
            if held_out := _validation_split(predictions, dataset, split, index):
                validated = evaluate(predictions, dataset, split=held_out, fold=only, **options)
                (on_validation[epoch],) = validated.metrics.values()
        except InputError as error:
            if epoch == epochs[-1]:
                raise
            log.warning("Epoch %d is passed over. %s", epoch, error)
            continue
        (on_test[epoch],) = tested.metrics.values()
        video_sets.add(frozenset(row.video for row in tested.videos))
    if len(video_sets) > 1:
        raise InputError(
            f"The numbered files in {folder.path} hold different videos, so they are not the epochs of one run. "
            "If they are folds, name them split0, split1, ..."
        )
    return on_test, on_validation


def _validation_split(
    predictions: Predictions, dataset: Dataset, split: Split | None, index: int | None
) -> Split | None:
    """The split with its validation videos as the test videos, if the predictions have those."""
    if split is None or (index is None and len(predictions.folds) < len(split.folds)):
        return None
    for number in range(len(split.folds)) if index is None else [index]:
        videos = predictions.folds.get(number) or predictions.folds.get(None, {})
        keys = split.folds[number].validation
        if not keys or not set(keys) <= {f"{dataset.name}/{dataset.catalog.find(key)}" for key in videos}:
            return None
    return Split("validation", dataset.name, tuple(Fold(test=fold.validation) for fold in split.folds))
