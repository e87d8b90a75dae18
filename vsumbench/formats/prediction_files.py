"""One prediction file, of any layout. To add a layout, add a module with `accepts` and `read` to LAYOUTS."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core import array_files
from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, is_group, is_npy
from vsumbench.core.errors import InputError
from vsumbench.core.files import check_readable, first_bytes, parse_json, parse_json_lines, read_text
from vsumbench.core.predictions import Predictions
from vsumbench.core.tables import is_json
from vsumbench.formats import documents, matlab
from vsumbench.formats.fields import FIELDS, MAX_DEPTH, is_array, warn_of_others


def _read_h5(path: Path, column: str | None) -> Predictions:
    with array_files.open_h5(path) as file:
        tree = _h5_tree(file, path, {file.id})
        found = documents.from_document(_without_lone_values(tree, path), path, column)
        if sum(node.nbytes for videos in found.folds.values() for node in videos.values()) > MAX_ARRAY_BYTES:
            raise InputError(f"{path} holds over the limit of {MAX_ARRAY_BYTES // 2**20} MiB of scores.")
        folds = {
            fold: {key: array_files.read_h5_array(node) for key, node in videos.items()}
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
    if isinstance(document, dict) and "format" in document and not set(FIELDS) & set(document):
        from vsumbench.formats.own_predictions import from_document

        return from_document(document, path)
    return documents.from_document(document, path, column)


def _read_matlab(path: Path, column: str | None) -> Predictions:
    """A variable for each video, a struct of them, an array of structs that name theirs, or one video's scores."""
    variables = _without_lone_values(matlab.read_variables(path), path)
    match list(variables.values()):
        case [[dict(), *_] as records]:
            return documents.from_document(records, path, column)
    return documents.from_document(variables, path, column)


def _read_numpy(path: Path, column: str | None) -> Predictions:
    """A `.npz` with an array per video, or a `.npy` named after its video."""
    videos = {path.stem: array_files.read_npy(path)} if is_npy(path) else array_files.read_npz(path)
    return documents.from_document(_without_lone_values(videos, path), path, column)


def _read_table(path: Path, column: str | None) -> Predictions:
    if re.match(rb"(\xef\xbb\xbf)?(\s*(#|//|```)[^\n]*\n)+\s*[{\[]", first_bytes(path)):
        raise InputError(f"{path} has a comment or a code fence above its JSON, which allows neither. Remove it.")
    from vsumbench.formats import table_predictions  # loads Arrow, which no other layout needs

    return table_predictions.read(path, column)


class _Layout(NamedTuple):
    accepts: Callable[[Path], bool]
    read: Callable[[Path, str | None], Predictions]


LAYOUTS: tuple[_Layout, ...] = (
    _Layout(matlab.is_matlab, _read_matlab),
    _Layout(array_files.is_h5, _read_h5),
    _Layout(lambda path: is_npy(path) or first_bytes(path, 4) == b"PK\x03\x04", _read_numpy),
    _Layout(is_json, _read_json),
    _Layout(lambda path: True, _read_table),  # last, so that a file of no known layout gets this reader's advice
)


def read_file(path: Path, column: str | None = None) -> Predictions:
    """`column` chooses among named columns or fields. A file that has only one array for each video needs none."""
    if not path.is_file():
        raise InputError(f"{path} is not there. Check the path.")
    if not first_bytes(path, 1):
        raise InputError(f"{path} is empty.")
    check_readable(path)
    predictions = next(layout for layout in LAYOUTS if layout.accepts(path)).read(path, column)
    if not predictions.folds or not all(predictions.folds.values()):
        raise InputError(f"{path} holds no videos, or has a fold without any.")
    return predictions
