"""Recomputing every verified score of a board."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, MissingDataError, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.leaderboard.boards import BOARD_FILE, ENTRIES, REPORTED, Board, open_boards, read_file, refuse_synthetic
from vsumbench.leaderboard.classification_boards import class_references, rescore_classes
from vsumbench.leaderboard.links import Copies
from vsumbench.leaderboard.packing import read_arrays
from vsumbench.leaderboard.rescore import blank_result, board_request, reference_fields, reference_values, score_runs
from vsumbench.leaderboard.schema import Entry, Reported, Values
from vsumbench.leaderboard.submit import entry_runs
from vsumbench.scoring.metric import OTHERS_MEAN, Metric

TOLERANCE = 1e-9  # sums differ in their last bits from one processor to another
MOST_SHOWN = 5

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Checked:
    """One board's name, its number of entries, and the faults that were found."""

    board: str
    entries: int
    faults: tuple[str, ...]  # each begins with its file


def check_boards(
    boards_folder: PathLike | None = None,
    board: str | None = None,
    *,
    metrics: Sequence[Metric] = (),
    copies: PathLike | Sequence[PathLike] = (),
) -> list[Checked]:
    """Recompute every entry and reference row, and compare them with the stored values.

    Args:
        boards_folder: Where the boards are. By default, the shipped ones.
        board: The name of the one board to check. By default, all are checked.
        metrics: The boards' own metrics, if they have any. A board cannot store their functions.
        copies: Folders to search for linked predictions. Files that are not found there are downloaded.

    Returns:
        One item for each board, with its name as `board`, its number of `entries`, and its `faults`. A board has
            passed if `faults` is empty.

    Raises:
        MissingDataError: If a dataset's annotations are missing and cannot be downloaded.

    Example:
        ```python
        # Needs TVSum's annotations, which it downloads.
        for checked in vb.check_boards(board="tvsum-canonical"):
            print(checked.board, checked.faults or "ok")
        ```
    """
    local = Copies(copies)
    return [_check(each, metrics, local) for each in open_boards(boards_folder, board)]


def _check(board: Board, own: Sequence[Metric], copies: Copies) -> Checked:
    entries = board.paths(ENTRIES)
    jobs: list[tuple[Path, Callable[..., Iterator[str]]]] = [(board.folder / BOARD_FILE, _board_faults)]
    jobs += [(path, partial(_entry_faults, copies=copies)) for path in entries]
    jobs += [(path, _reported_faults) for path in board.paths(REPORTED)]
    faults = []
    for path, find in jobs:
        try:
            found = list(find(board, path, own))
        except InputError as error:
            found = [str(error)]
        if len(found) > MOST_SHOWN:
            found[MOST_SHOWN:] = [f"and {counted(len(found) - MOST_SHOWN, 'more difference')}"]
        faults += [f"{path.relative_to(board.folder.parent).as_posix()}: {fault}" for fault in found]
    ids = tuple(f"{path.stem}." for path in entries)
    if strays := [path.name for path in board.folder.glob(f"{ENTRIES}/*.npz") if not path.name.startswith(ids)]:
        log.warning("%s has predictions without an entry, which can be deleted: %s.", board.name, listed(strays))
    return Checked(board.name, len(entries), tuple(faults))


def _board_faults(board: Board, path: Path, own: Sequence[Metric]) -> Iterator[str]:
    file = board.file
    if file.ranked_by not in file.metrics:
        yield f"it ranks by {file.ranked_by}, which is not one of its metrics"
    if file.signature is None:
        if board.metrics and (file.references or file.reference_videos):
            yield "it has reference rows but no signature"
        return
    refuse_synthetic(board.dataset, board.split)
    if file.task == "classification":
        again = reference_fields(class_references(board))
    else:
        request = board_request(board, own)
        blank = blank_result(request)
        rows = reference_values(blank, request, file.version)
        if file.version == 1:
            rows.pop(OTHERS_MEAN, None)
        again = {"signature": str(blank.signature), **reference_fields(rows)}
    if not file.reference_videos:  # version 1 kept none
        again["reference_videos"] = {}
    yield from _differences(file.model_dump(), file.model_copy(update=again).model_dump(), "")


def _entry_faults(board: Board, path: Path, own: Sequence[Metric], copies: Copies) -> Iterator[str]:
    entry = read_file(Entry, path)
    if path.stem != entry.id:
        yield "its method, features, settings or choice of epoch is not the one that it was submitted with"
        return
    if board.file.signature is None:
        yield "its board has no signature yet"
        return
    if board.file.task == "classification":
        stored = board.predictions_path(entry)
        again = rescore_classes(board, read_arrays(stored, entry.predictions), stored)
    else:
        request = board_request(board, own, rescale=entry.rescale)
        try:
            runs = entry_runs(board, entry, copies)
        except MissingDataError as error:  # one dead URL must not hide the other entries' faults
            yield f"not checked. {error}"
            return
        again = score_runs(board, runs, request, min(board.file.version, entry.version))
    if len(entry.seeds) != len(again.runs):
        yield f"it lists {counted(len(entry.seeds), 'seed')} but holds {counted(len(again.runs), 'run')}"
    yield from _differences(_named(entry.figures), _named(again), "")


def _reported_faults(board: Board, path: Path, own: Sequence[Metric]) -> Iterator[str]:
    for row in read_file(Reported, path).rows:
        for metric, value in row.metrics.items():
            if metric not in board.file.metrics or not -1 <= value <= 1:
                yield f"{row.method} has {metric} {value}; give the board's metrics, as fractions"


def _named(values: Values) -> dict[str, Any]:
    def label(video: str, fold: int | None) -> str:
        return video if fold is None else f"{video} in fold {fold}"

    return {
        "signature": values.signature,
        **values.model_dump()["metrics"],
        **{f"run {number}": means for number, means in enumerate(values.runs)},
        "the number of videos": len(values.videos),
        **{label(row.video, row.fold): row.metrics for row in values.videos},
    }


def _differences(stored: Any, recomputed: Any, where: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        for key in stored | recomputed:
            yield from _differences(stored.get(key), recomputed.get(key), f"{where} {key}".strip())
    elif isinstance(stored, list) and isinstance(recomputed, list):
        yield from _differences(dict(enumerate(stored)), dict(enumerate(recomputed)), where)
    elif stored is None or recomputed is None:
        if stored is not recomputed:
            yield f"{where} is {'missing' if stored is None else 'stored, but these predictions do not give it'}"
    elif not _same_value(stored, recomputed):
        yield f"{where} is {stored}, but recomputed it is {recomputed}"


def _same_value(stored: Any, recomputed: Any) -> bool:
    if isinstance(stored, float) and isinstance(recomputed, float):
        return abs(stored - recomputed) <= TOLERANCE
    return bool(stored == recomputed)
