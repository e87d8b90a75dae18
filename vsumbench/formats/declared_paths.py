"""A path in `--column`, which says where the predictions are in a layout that does not describe itself.

A path leads through folders, a file and its keys, as in `{video}/result.json/scores`. `{video}` stands for a video's
name, `{fold}` for a fold's number, and `{row}` in the last key for a row's number.
"""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed
from vsumbench.core.predictions import Predictions
from vsumbench.formats import documents
from vsumbench.formats.fields import Folds, Found, from_fields, is_answer

SUFFIXES = (".csv", ".h5", ".hdf5", ".json", ".jsonl", ".mat", ".ndjson", ".npy", ".npz", ".parquet", ".tsv")
FILE_SUFFIXES = (*SUFFIXES, ".txt")  # text files are mostly logs, so only a path has them read
_PLACEHOLDERS = {"{video}": r"(?P<video>.+)", "{fold}": r"(?P<fold>\d{1,6})", "{row}": r"(?P<row>\d{1,9})"}
_PLACEHOLDER = re.compile(r"(\{\w*\})")
Captured = dict[str, str]


def is_path(column: str | None) -> bool:
    return column is not None and ("/" in column or "{" in column)


def declared_files(folder: Path, column: str | None) -> list[Path]:
    """The files of a folder that the path names. None of them, if it begins within a file."""
    if column is None or not is_path(column):
        return []
    pattern = "/".join(glob.escape(_PLACEHOLDER.sub("\0", step)).replace("\0", "*") for step in _file_steps(column))
    found = folder.glob(pattern) if pattern else ()
    return sorted(file for file in found if file.is_file() and not file.name.startswith("."))


def video_of(file: Path, column: str) -> str | None:
    """The video that the path finds in a file's own name or its folders'."""
    return _on_file(file, column)[0].get("video")


def from_path(document: Any, file: Path, column: str) -> Predictions:
    captured, steps = _on_file(file, column)
    unread: list[str] = []
    matches = list(_matches(document, steps, captured, file, unread))
    if len(matches) == 1 and "video" not in matches[0][0] and documents.holds_videos(matches[0][1]):
        return documents.from_document(matches[0][1], file, None)
    folds: Folds = defaultdict(dict)
    for names, value in matches:
        fold, video = int(names["fold"]) if "fold" in names else None, names.get("video", file.stem)
        if video in folds[fold]:
            raise InputError(f"{file}: {column!r} finds {video} twice.")
        if isinstance(value, dict) and not is_answer(value) and (found := documents.fields_of(value, None, file)):
            folds[fold][video] = found
        elif is_answer(value) or value is None or steps[-1:] != ["{video}"]:
            folds[fold][video] = Found(value)
        else:
            unread.append(video)
    if not any(folds.values()):
        raise InputError(f"{file} has no predictions at {column!r}. Check that path.")
    return from_fields(folds, file, unread)


def _steps(column: str) -> list[str]:
    steps, placeholders = column.strip("/").split("/"), _PLACEHOLDER.findall(column)
    if not set(placeholders) <= set(_PLACEHOLDERS) or len(set(placeholders)) < len(placeholders):
        raise InputError(f"The path {column!r} may have each of {listed(_PLACEHOLDERS)} once, and no other.")
    if {"", ".", ".."} & set(steps) or "**" in column or "}{" in column or "{row}" in "".join(steps[:-1]):
        raise InputError(f"{column!r} is no path such as 'results/{{video}}/scores' or '{{video}}.json/frame{{row}}'.")
    return steps


def _file_steps(column: str) -> list[str]:
    steps = _steps(column)
    return next((steps[: i + 1] for i, step in enumerate(steps) if step.casefold().endswith(FILE_SUFFIXES)), [])


def _match(step: str, name: str) -> Captured | None:
    pattern = "".join(_PLACEHOLDERS.get(piece) or re.escape(piece) for piece in _PLACEHOLDER.split(step))
    return match.groupdict() if (match := re.fullmatch(pattern, name)) else None


def _on_file(file: Path, column: str) -> tuple[Captured, list[str]]:
    """What the file's path gives the placeholders, and the steps that are left for its keys."""
    steps, own = _steps(column), _file_steps(column)
    found = [_match(step, name) for step, name in zip(own[::-1], file.absolute().parts[::-1], strict=False)]
    if None in found:  # a group in an h5 may be named as a file is
        return {}, steps
    return {key: text for captured in found for key, text in (captured or {}).items()}, steps[len(own) :]


def _matches(
    node: Any, steps: Sequence[str], captured: Captured, file: Path, unread: list[str]
) -> Iterator[tuple[Captured, Any]]:
    if not steps:
        yield captured, node
        return
    children = node if isinstance(node, dict) else {}
    found = {key: names for key in children if (names := _match(steps[0], key)) is not None}
    unread += children.keys() - found.keys()
    if not found and "video" in captured:  # so that it is refused or counted, and not dropped
        yield captured, {"failed": f"it has no {steps[0]!r}"}
    elif found and "{row}" in steps[0]:
        rows = {int(names["row"]): children[key] for key, names in found.items()}
        first = min(*rows, 1)
        if lacking := next((f"row {row}" for row in range(first, first + len(found)) if row not in rows), None):
            yield captured, {"failed": f"it has no {lacking}"}
        else:
            yield captured, [rows[row] for row in sorted(rows)]
    else:
        for key, names in found.items():
            yield from _matches(children[key], steps[1:], captured | names, file, unread)
