"""Recomputing the scores of a classification board.

The classifier is too large to keep with a board, so an entry holds the class that it gave each summary, and the
accuracies are recomputed from those and the dataset's classes.
"""

from collections.abc import Mapping

from vsumbench.classification.result import Predicted, accuracy_result
from vsumbench.core.errors import InputError, listed
from vsumbench.core.split import Split, split_key
from vsumbench.leaderboard.rescore import stored_references
from vsumbench.scoring.boards.schema import BoardFile
from vsumbench.scoring.result import Result
from vsumbench.scoring.signature import Signature
from vsumbench.store.library import open_dataset

FORMAT, VERSION = "vsumbench-entry-classes", 1


def score_classes(name: str, file: BoardFile, split: Split | None, classes: Mapping[str, Predicted]) -> Result:
    """It takes a board's file and split, since a new board has no folder yet. `classes` are by metric."""
    signature, entries = Signature(file.signature or ""), open_dataset(file.dataset).catalog.entries
    if split is None or split.digest != signature.split_digest:
        raise InputError(f"The split of {file.title} is not the one in its signature.")
    if not classes or not set(classes) <= set(file.metrics):
        raise InputError(f"{file.title} takes {listed(file.metrics)}; found {listed(classes) or 'none'}.")
    labels = {id: entries[id].get("label", "") for _, id in map(split_key, split.folds[0].test)}
    return accuracy_result(name, signature, labels, classes)


def class_references(file: BoardFile, split: Split | None) -> dict[str, Result]:
    rows = file.reference_classes
    return stored_references({name: score_classes(name, file, split, classes) for name, classes in rows.items()})
