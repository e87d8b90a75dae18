"""Recomputing every verified score of a board."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from vsumbench.core.array_files import damage_named
from vsumbench.core.errors import InputError, MissingDataError, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.leaderboard import classes
from vsumbench.leaderboard.rescore import blank_result, board_request, reference_results, score_runs, stored_result
from vsumbench.scoring.align import refuse_seen
from vsumbench.scoring.answer_record import AnswerRecord
from vsumbench.scoring.boards.entry_runs import entry_runs, training_videos
from vsumbench.scoring.boards.folder import (
    BOARD_FILE,
    ENTRIES,
    REPORTED,
    Board,
    open_boards,
    read_board_file,
    read_document,
    refuse_synthetic,
)
from vsumbench.scoring.boards.links import Copies
from vsumbench.scoring.boards.packing import read_arrays, read_index
from vsumbench.scoring.boards.schema import VERSION, BoardFile, Entry, Reported, result_document
from vsumbench.scoring.metric import SHIFTED, Metric
from vsumbench.scoring.result import Result
from vsumbench.store.identity import identities

TOLERANCE = 1e-9  # sums differ in their last bits from one processor to another
MOST_SHOWN = 5

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Checked:
    """One board's name, its number of entries, and the faults that were found."""

    board: str
    entries: int
    faults: tuple[str, ...]  # each begins with its file
    has_data: bool = True  # if not, nothing was checked, and the one fault says why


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
            passed if `faults` is empty. If its dataset cannot be had, `has_data` is false and its one fault says why.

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
        except MissingDataError as error:
            return Checked(board.name, len(entries), (f"{board.name}: not checked. {error}",), has_data=False)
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
        if board.metrics and file.references:
            yield "it has reference rows but no signature"
        return
    refuse_synthetic(board.dataset, board.split)
    if file.task == "classification":
        rows = classes.class_references(file, board.split)
    else:
        request = board_request(board, own)
        blank = blank_result(request)
        yield from _differences(file.signature, str(blank.signature), "signature")
        rows = reference_results(blank, request, board, file.version)
    stored = {name: _figures(row) for name, row in read_document(BoardFile, path)["references"].items()}
    again = {name: _figures(result_document(row)) for name, row in rows.items()}
    if file.version < VERSION:  # it kept fewer rows, fewer of their videos, and none of their runs
        for name, row in stored.items():
            held = file.references[name]
            stored[name] = {key: row[key] for key in row if key in held.metrics or (held.videos and key == "videos")}
        again = {name: {key: again.get(name, {}).get(key) for key in row} for name, row in stored.items()}
    yield from _differences(stored, again, "references")


def _entry_faults(board: Board, path: Path, own: Sequence[Metric], copies: Copies) -> Iterator[str]:
    entry = read_board_file(Entry, path)
    if path.stem != entry.id:
        yield "its method, features, settings or choice of epoch is not the one that it was submitted with"
        return
    if board.file.signature is None:
        yield "its board has no signature yet"
        return
    if board.file.task == "classification":
        again = _rescored_classes(board, entry)
    else:
        request = board_request(board, own, rescale=entry.result.rescale)
        try:
            runs = entry_runs(board, entry, copies)
        except MissingDataError as error:  # one dead URL must not hide the other entries' faults
            yield f"not checked. {error}"
            return
        again = score_runs(board, runs, request, entry.version)
    stored = read_document(Entry, path)["result"]
    yield from _differences(stored["provenance"].get("held_out", "unchecked"), again.held_out, "held_out")
    if "answers" not in stored:  # an earlier entry does not describe them, but it had none that failed or were trimmed
        again = replace(again, answers=AnswerRecord(failed=again.answers.failed, trimmed=again.answers.trimmed))
    if SHIFTED not in stored:
        again = replace(again, shifts={})
    yield from _differences(_figures(stored), _figures(result_document(again)), "")


def _rescored_classes(board: Board, entry: Entry) -> Result:
    path, tested = board.predictions_path(entry), [row.video for row in entry.result.videos]
    with damage_named(path):
        given = read_index(read_arrays(path, entry.predictions), classes.FORMAT, classes.VERSION, path)["classes"]
        result = classes.score_classes(entry.method, board.file, board.split, given)
        for seen in training_videos(board, entry).values():
            refuse_seen(entry.method, seen, identities(board.dataset, tested), "")
    return stored_result(replace(result, provenance=entry.provenance))


def _reported_faults(board: Board, path: Path, own: Sequence[Metric]) -> Iterator[str]:
    for row in read_board_file(Reported, path).rows:
        for metric, value in row.metrics.items():
            if metric not in board.file.metrics or not -1 <= value <= 1:
                yield f"{row.method} has {metric} {value}; give the board's metrics, as fractions"


def _figures(document: Mapping[str, Any]) -> dict[str, Any]:
    """A stored result's figures, by the names that a message gives them."""
    means, intervals = document.get("metrics", {}), document.get("intervals", {})
    rows, shifted = document["videos"], document.get(SHIFTED) or {}
    return {
        "signature": document["signature"],
        **{m: {"mean": means[m], **dict(zip(("low", "high"), intervals.get(m, ()), strict=False))} for m in means},
        **{f"run {number}": run.get("metrics") for number, run in enumerate(document.get("runs", ()))},
        "answers": AnswerRecord().to_dict() | document.get("answers", {}),
        "the number of videos": len(rows),
        "videos": _by_place(rows),
        SHIFTED: shifted | {"videos": _by_place(shifted.get("videos", ()))},
    }


def _by_place(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {row["video"] if row.get("fold") is None else f"{row['video']} in fold {row['fold']}": row for row in rows}


def _differences(stored: Any, recomputed: Any, where: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        for key in stored | recomputed:
            yield from _differences(stored.get(key), recomputed.get(key), f"{where} {key}".strip())
    elif stored is None or recomputed is None:
        if stored is not recomputed:
            yield f"{where} is {'missing' if stored is None else 'stored, but these predictions do not give it'}"
    elif not _same_value(stored, recomputed):
        yield f"{where} is {stored}, but recomputed it is {recomputed}"


def _same_value(stored: Any, recomputed: Any) -> bool:
    if isinstance(stored, float) and isinstance(recomputed, float):
        return abs(stored - recomputed) <= TOLERANCE
    return bool(stored == recomputed)
