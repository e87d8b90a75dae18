"""One prediction file, of any layout. To add a layout, add a module with `accepts` and `read` to LAYOUTS."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core import array_files
from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, is_group, is_npy
from vsumbench.core.errors import InputError, spelled
from vsumbench.core.files import check_readable, first_bytes, parse_json, parse_json_lines, read_text
from vsumbench.core.predictions import Predictions
from vsumbench.core.tables import is_json, plain_name
from vsumbench.formats import documents, matlab
from vsumbench.formats.fields import (
    FIELDS,
    MAX_DEPTH,
    Found,
    from_fields,
    may_be_scores,
    no_scores,
    score_field,
    warn_of_others,
)


def _read_h5(path: Path, column: str | None) -> Predictions:
    """`[dataset file/]video/score`, `scores` or `importance_scores` (DR-DSN, VASNet, Summarizer, CSNet)."""
    videos, lone_numbers, room = {}, [], MAX_ARRAY_BYTES
    with array_files.open_h5(path) as file:
        for key, found in _h5_videos(file, path, column, {file.id}):
            if not found.field and found.values.shape == ():  # a mean or a setting
                lone_numbers.append(key.rpartition("/")[2])
                continue
            videos[key] = found._replace(values=array_files.read_h5_array(found.values))
            room -= videos[key].values.nbytes
            if room < 0:
                raise InputError(f"{path} holds over the limit of {MAX_ARRAY_BYTES // 2**20} MiB of scores.")
    return from_fields({None: videos}, path, lone_numbers)


def _h5_videos(
    group: Any, path: Path, column: str | None, seen: set[Any], depth: int = 0
) -> Iterator[tuple[str, Found]]:
    for node in (child(group, name) for name in group):
        key = node.name.lstrip("/")
        if not is_group(node):
            yield key, Found(node)
            continue
        names, where = list(node), f"{path}: {key}"
        if field := _h5_field(node, column, where):
            yield key, Found(child(node, field), field, names)
        elif {"gtscore", "features", "user_summary"} & set(names):
            call = spelled("vb.get_data(NAME, FILE)", "`vsumbench data get NAME --from FILE`")
            advice = f"If this is a dataset rather than predictions, import it with {call}."
            raise InputError(f"{no_scores(names, column, where)} {advice}")
        elif names and (set(FIELDS) & set(map(plain_name, names)) or all(map(may_be_scores, names))):
            raise InputError(no_scores(names, column, where))
        elif depth == MAX_DEPTH or node.id in seen:
            raise InputError(f"{where} is a repeated group, or over {MAX_DEPTH} groups deep.")
        else:
            seen.add(node.id)
            yield from _h5_videos(node, path, column, seen, depth + 1)


def _h5_field(group: Any, column: str | None, where: str) -> str | None:
    return score_field(list(group), column, where, lambda name: bool(getattr(child(group, name), "shape", ())))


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
    variables = matlab.read_variables(path)
    data = {name: value for name, value in variables.items() if not isinstance(value, int | float | str)}
    warn_of_others(variables.keys() - data.keys(), path)
    only = next(iter(data.values())) if len(data) == 1 else None
    is_records = isinstance(only, list) and all(isinstance(item, dict) for item in only)
    is_wrapper = isinstance(only, dict) and not set(FIELDS) & set(map(plain_name, only)) and column not in only
    return documents.from_document(only if is_records or is_wrapper else data, path, column)


def _read_numpy(path: Path, column: str | None) -> Predictions:
    """A `.npz` with an array per video, or a `.npy` named after its video."""
    videos = {path.stem: array_files.read_npy(path)} if is_npy(path) else array_files.read_npz(path)
    return from_fields({None: {key: Found(values) for key, values in videos.items()}}, path, [])


def _read_table(path: Path, column: str | None) -> Predictions:
    if re.match(rb"(\xef\xbb\xbf)?(\s*(#|//|```)[^\n]*\n)+\s*[{\[]", first_bytes(path)):
        raise InputError(f"{path} has a comment or a code fence above its JSON, which allows neither. Remove it.")
    from vsumbench.formats import table_predictions  # loads Arrow, which no other layout needs

    return table_predictions.read(path, column)


class _Layout(NamedTuple):
    accepts: Callable[[Path], bool]
    read: Callable[[Path, str | None], Predictions]


LAYOUTS: tuple[Any, ...] = (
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
    layout = next(layout for layout in LAYOUTS if layout.accepts(path))
    predictions: Predictions = layout.read(path, column) if isinstance(layout, _Layout) else layout.read(path)
    if not predictions.folds or not all(predictions.folds.values()):
        raise InputError(f"{path} holds no videos, or has a fold without any.")
    return predictions
