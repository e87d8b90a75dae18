"""One prediction file, of any layout. To add a layout, add a module with `accepts` and `read` to LAYOUTS."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core import array_files
from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, is_group, is_npy
from vsumbench.core.choices import Kind
from vsumbench.core.errors import InputError
from vsumbench.core.files import check_readable, first_bytes, parse_json, parse_json_lines, read_text
from vsumbench.core.predictions import Failed, Predictions
from vsumbench.core.tables import is_json
from vsumbench.formats import documents, matlab
from vsumbench.formats.declared_paths import from_path, is_path, video_of
from vsumbench.formats.fields import FIELDS, MAX_DEPTH, WINDOWS, LayoutError, is_array, warn_of_others

# The field that a declared kind is looked for in first.
_FIELD_OF_KIND = {"spans": WINDOWS, "indices": "indices"}


@contextmanager
def opened_document(path: Path) -> Iterator[Any]:
    """Any file but a table, as nested lists and dictionaries. An h5's arrays can be read only while it is open."""
    check_readable(path)
    if matlab.is_matlab(path):
        yield matlab.read_variables(path)
    elif array_files.is_h5(path):
        with array_files.open_h5(path) as file:
            yield _h5_tree(file, path, {file.id})
    elif _is_array_file(path):
        yield array_files.read_npy(path) if is_npy(path) else array_files.read_npz(path)
    else:
        yield parse_json(read_text(path), path) if is_json(path) else _plain_text(read_text(path))


def _is_array_file(path: Path) -> bool:
    return matlab.is_matlab(path) or array_files.is_h5(path) or is_npy(path) or first_bytes(path, 4) == b"PK\x03\x04"


def _plain_text(text: str) -> Any:
    """A number or a row of numbers on each line. Any other text may be spans, or an answer that failed."""
    try:
        rows = [
            [float(cell) for cell in re.split(r"\s*,\s*|\s+", line.strip())]
            for line in text.splitlines()
            if line.strip()
        ]
    except ValueError:
        return text
    return [row[0] for row in rows] if all(len(row) == 1 for row in rows) else rows


def _read_arrays(path: Path, column: str | None) -> Predictions:
    with opened_document(path) as document:
        match document:
            case dict() if len(document) == 1 and documents.holds_videos(only := next(iter(document.values()))):
                document = only if isinstance(only, list) else document  # MATLAB's array of structs
            case dict():
                document = _without_lone_values(document, path)
        return _with_h5_read(documents.from_document(document, path, column))


def _read_declared(path: Path, column: str) -> Predictions:
    with ExitStack() as stack:
        try:
            document = stack.enter_context(opened_document(path))
        except InputError as error:
            if (video := video_of(path, column)) is None:
                raise
            return Predictions({None: {video: Failed(str(error))}}, source=str(path))
        return _with_h5_read(from_path(document, path, column))


def _with_h5_read(found: Predictions) -> Predictions:
    def is_unread(value: Any) -> bool:
        return hasattr(value, "read_direct")

    if (
        sum(node.nbytes for videos in found.folds.values() for node in videos.values() if is_unread(node))
        > MAX_ARRAY_BYTES
    ):
        raise InputError(f"{found.source} holds over the limit of {MAX_ARRAY_BYTES // 2**20} MiB of scores.")
    folds = {
        fold: {key: array_files.read_h5_array(node) if is_unread(node) else node for key, node in videos.items()}
        for fold, videos in found.folds.items()
    }
    return replace(found, folds=folds)


def _h5_tree(group: Any, path: Path, seen: set[Any]) -> dict[str, Any]:
    """The groups as dictionaries. No array is read yet."""
    nodes = {name: child(group, name) for name in group}
    for name, node in nodes.items():
        if is_group(node):
            if node.name.count("/") > MAX_DEPTH or node.id in seen:
                raise InputError(f"{path}: {node.name} is a repeated group, or over {MAX_DEPTH} groups deep.")
            seen.add(node.id)
            nodes[name] = _h5_tree(node, path, seen)
    return nodes


def _without_lone_values(variables: dict[str, Any], path: Path) -> dict[str, Any]:
    """A single number or text among a file's arrays is a mean or a setting."""
    kept = {name: value for name, value in variables.items() if isinstance(value, dict) or is_array(value)}
    warn_of_others(variables.keys() - kept.keys(), path)
    return kept


def _read_json(path: Path, column: str | None) -> Predictions:
    """One document, or JSON Lines."""
    text = read_text(path)
    named_so = path.suffix.casefold() in (".jsonl", ".ndjson") and text.lstrip().startswith("{")
    if named_so or re.match(r"\s*{[^\n]*}\s*\n\s*{", text):
        return documents.from_records(parse_json_lines(text, path), path, column)
    document = parse_json(text, path)
    if isinstance(document, dict) and "format" in document and not {*FIELDS, "shots"} & set(document):
        from vsumbench.formats.own_predictions import from_document

        return from_document(document, path)
    return documents.from_document(document, path, column)


def _read_table(path: Path, column: str | None) -> Predictions:
    if re.match(rb"(\xef\xbb\xbf)?(\s*(#|//|```)[^\n]*\n)+\s*[{\[]", first_bytes(path)):
        raise InputError(f"{path} has a comment or a code fence above its JSON, which allows neither. Remove it.")
    from vsumbench.formats import table_predictions  # loads Arrow, which no other layout needs

    return table_predictions.read(path, column)


class _Layout(NamedTuple):
    accepts: Callable[[Path], bool]
    read: Callable[[Path, str | None], Predictions]


LAYOUTS: tuple[_Layout, ...] = (
    _Layout(_is_array_file, _read_arrays),
    _Layout(is_json, _read_json),
    _Layout(lambda path: True, _read_table),  # last, so that a file of no known layout gets this reader's advice
)


def read_file(path: Path, column: str | None = None, kind: Kind | None = None) -> Predictions:
    """`column` chooses among named columns or fields. A file that has only one array for each video needs none."""
    if not path.is_file():
        raise InputError(f"{path} is not there. Check the path.")
    if column is not None and is_path(column):
        return _read_declared(path, column)
    if column is None and kind in _FIELD_OF_KIND:
        with suppress(InputError):
            return read_file(path, _FIELD_OF_KIND[kind])
    if not first_bytes(path, 1):
        raise InputError(f"{path} is empty.")
    check_readable(path)
    predictions = next(layout for layout in LAYOUTS if layout.accepts(path)).read(path, column)
    if not predictions.folds or not all(predictions.folds.values()):
        raise LayoutError(f"{path} holds no videos, or has a fold without any.")
    return predictions
