"""One prediction file, of any layout. To add a layout, add a module with `accepts` and `read` to LAYOUTS."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core import array_files
from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, is_group, is_npy
from vsumbench.core.errors import InputError, option, spelled
from vsumbench.core.files import check_readable, first_bytes, read_json
from vsumbench.core.predictions import Predictions
from vsumbench.core.tables import is_json, plain_name
from vsumbench.formats.fields import FIELDS, kind_of, may_be_scores, no_scores, score_field, warn_of_others

MAX_DEPTH = 8


class _Found(NamedTuple):
    """A video's values, with the name of their field, if they have one, and the names beside it."""

    values: Any
    field: str = ""
    beside: Collection[str] = ()


def _from_fields(folds: Mapping[int | None, Mapping[str, _Found]], path: Path, unread: list[str]) -> Predictions:
    found = [(key, video) for videos in folds.values() for key, video in videos.items()]
    fields = {plain_name(video.field).removesuffix("s"): (key, video.field) for key, video in found if video.field}
    if len(fields) > 1:
        (key, field), (other_key, other) = list(fields.values())[:2]
        raise InputError(
            f"{path}: {key} has {field!r} but {other_key} has {other!r}. Save one field for every video, "
            f"or choose one that all have with {option('column')}."
        )
    warn_of_others({*unread, *(name for _, video in found for name in video.beside if name != video.field)}, path)
    values = {fold: {key: video.values for key, video in videos.items()} for fold, videos in folds.items()}
    is_summary = all(kind_of(video.field) for _, video in found)
    return Predictions(values, kind="summary" if is_summary else None, source=str(path))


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
    return _from_fields({None: videos}, path, lone_numbers)


def _h5_videos(
    group: Any, path: Path, column: str | None, seen: set[Any], depth: int = 0
) -> Iterator[tuple[str, _Found]]:
    for node in (child(group, name) for name in group):
        key = node.name.lstrip("/")
        if not is_group(node):
            yield key, _Found(node)
            continue
        names, where = list(node), f"{path}: {key}"
        if field := _h5_field(node, column, where):
            yield key, _Found(child(node, field), field, names)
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
    """`{video: [scores]}` (PGL-SUM), `{video: {summary: [...]}}` (rethinking-evs), a list of those, or one video."""
    document = read_json(path)
    if isinstance(document, list) and document and all(isinstance(fold, dict) for fold in document):
        return _from_fields({i: _json_videos(fold, path, column) for i, fold in enumerate(document)}, path, [])
    if isinstance(document, list) or _json_field(document, column, path) or _json_field(document, None, path):
        document = {path.stem: document}
    elif "format" in document:
        from vsumbench.formats.own_predictions import from_document

        return from_document(document, path)
    return _from_fields({None: _json_videos(document, path, column)}, path, [])


def _json_field(video: dict[str, Any], column: str | None, where: object) -> str | None:
    return score_field(video, column, where, lambda name: isinstance(video[name], list))


def _json_videos(document: dict[str, Any], path: Path, column: str | None) -> dict[str, _Found]:
    if "test_keys" in document:
        raise InputError(f"{path} is a split file, not predictions. Pass it as {option('split')}.")
    videos = {}
    for key, value in document.items():
        where = f"{path}: {key!r}"
        if isinstance(value, list):
            videos[key] = _Found(value)
        elif not isinstance(value, dict):
            raise InputError(f"{where} should be a list of scores, or an object with one; found {repr(value)[:60]}.")
        elif field := _json_field(value, column, where):
            videos[key] = _Found(value[field], field, list(value))
        else:
            raise InputError(no_scores(value, column, where))
    return videos


def _read_numpy(path: Path, column: str | None) -> Predictions:
    """A `.npz` with an array per video, or a `.npy` named after its video."""
    videos = {path.stem: array_files.read_npy(path)} if is_npy(path) else array_files.read_npz(path)
    return Predictions({None: videos}, source=str(path))


def _read_table(path: Path, column: str | None) -> Predictions:
    from vsumbench.formats import table_predictions  # loads Arrow, which no other layout needs

    return table_predictions.read(path, column)


class _Layout(NamedTuple):
    accepts: Callable[[Path], bool]
    read: Callable[[Path, str | None], Predictions]


LAYOUTS: tuple[Any, ...] = (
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
