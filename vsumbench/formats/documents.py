"""Predictions in nested lists and objects, as JSON, JSON Lines, h5, NumPy and MATLAB files hold them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, option, spelled
from vsumbench.core.predictions import Predictions
from vsumbench.core.span_tables import SPAN_COLUMNS
from vsumbench.core.tables import VAGUE, VIDEO_COLUMN, plain_name
from vsumbench.formats import span_predictions
from vsumbench.formats.fields import (
    FIELDS,
    FOLD,
    MAX_DEPTH,
    Folds,
    Found,
    LayoutError,
    from_fields,
    is_answer,
    is_array,
    no_scores,
    score_field,
)
from vsumbench.formats.video_keys import QueryKey

_NOT_TESTED = ("train", "training", "val", "valid", "validation", "dev")


def from_document(document: Any, path: Path, column: str | None) -> Predictions:
    """Read one video, a list of records, an object of videos at any depth, or a list of such objects by fold."""
    if span_predictions.is_summary(document):
        return span_predictions.from_summary(document, path)
    if _is_objects(document) and all(map(_name_field, document)):
        return from_records({f"{path}, item {i + 1}": item for i, item in enumerate(document)}, path, column)
    if _is_objects(document) and not _has_start(document[0]):
        document = {f"fold{i}": fold for i, fold in enumerate(document)}
    elif not isinstance(document, dict) or is_answer(document):
        document = {path.stem: document}
    elif _field(document, column, path) or _field(document, None, path):
        if plain_name(_name_field(document)) not in ("", *VAGUE):
            return from_records({str(path): document}, path, column)
        document = {path.stem: document}
    folds: Folds = defaultdict(dict)
    unread: list[str] = []
    for names, found in _videos(document, (), path, column, unread):
        levels = {name: FOLD.fullmatch(name) if name[:1].isalpha() else None for name in names[:-1]}
        numbers = [int(match[1]) for match in levels.values() if match]
        folds[numbers[-1] if numbers else None]["/".join(name for name in names if not levels.get(name))] = found
    return from_fields(folds, path, unread)


def holds_videos(node: Any) -> bool:
    """Whether a part of a document has videos by name or in records, and not one video's answer."""
    if isinstance(node, dict):
        return not is_answer(node)
    return _is_objects(node) and all(map(_name_field, node))


def fields_of(video: dict[str, Any], column: str | None, where: object) -> Found | None:
    field = _field(video, column, where)
    return Found(video[field], field, list(video)) if field else None


def from_records(records: dict[str, Any], path: Path, column: str | None) -> Predictions:
    """Read `{qid, vid, pred_saliency_scores}` or `{video, scores}` records, which are keyed by their place."""
    if odd := [where for where, record in records.items() if not isinstance(record, dict) or not _name_field(record)]:
        raise LayoutError(f"{odd[0]} should be an object with a video's name and its scores.")
    if all(map(_has_start, records.values())) and not any(map(is_array, next(iter(records.values())).values())):
        return span_predictions.from_span_records(list(records.values()), path, column)
    places = [(_fold_of(record, where), str(record[_name_field(record)])) for where, record in records.items()]
    by_query = len(set(places)) < len(places)  # only their queries tell these records apart
    folds: Folds = defaultdict(dict)
    for (where, record), ((fold, fold_field), key) in zip(records.items(), places, strict=True):
        if not (field := _field(record, column, where)) and not is_answer(record):
            raise InputError(no_scores(record, column, where))
        if field and isinstance(record[field], int | float):
            raise InputError(f"{where}: {field!r} should list all of a video's scores. For a row each, save a CSV.")
        if query := _query_field(record):
            key = QueryKey.of(str(record[query]), key, where, by_query)
        if key in folds[fold]:
            raise InputError(f"{where} has {key} a second time. Keep one for each video, or give each a `fold`.")
        beside = [name for name in record if name not in (_name_field(record), fold_field)]
        folds[fold][key] = Found(record[field], field, beside) if field else Found(record)
    return from_fields(folds, path, [])


def _fold_of(record: dict[str, Any], where: str) -> tuple[int | None, str | None]:
    """The fold's number, and the field that gives it."""
    fields = {name: str(value) for name, value in record.items() if plain_name(name) in ("fold", "split", "subset")}
    if marks := [text for text in fields.values() if text.casefold() in _NOT_TESTED]:
        raise InputError(f"{where} is marked {marks[0]!r}. Keep only the test videos.")
    return next(((int(found[1]), name) for name in fields if (found := FOLD.fullmatch(fields[name]))), (None, None))


def _videos(
    group: dict[str, Any], above: tuple[str, ...], path: Path, column: str | None, unread: list[str]
) -> Iterator[tuple[tuple[str, ...], Found]]:
    if "test_keys" in group:
        raise InputError(f"{path} is a split file, not predictions. Pass it as {option('split')}.")
    if len(above) > MAX_DEPTH:
        raise InputError(f"{path}: {'/'.join(above)} is over {MAX_DEPTH} objects deep.")
    if column is not None and isinstance(group.get(column), dict):
        group, column = {column: group[column]}, None
    places = {key: f"{path}: {'/'.join((*above, key))!r}" for key in group}
    objects = {key: value for key, value in group.items() if isinstance(value, dict) and not is_answer(value)}
    fields = {key: _field(value, column, places[key]) for key, value in objects.items()}
    holds_levels, holds_answers = not all(fields.values()), any(fields.values()) or any(map(is_answer, group.values()))
    for key, value in group.items():
        # Among answers, null or text is an answer that failed.
        if is_answer(value) or (holds_answers and not holds_levels and isinstance(value, str | None)):
            yield (*above, key), Found(value)
        elif field := fields.get(key):
            yield (*above, key), Found(value[field], field, list(value))
        elif key in fields and {"gtscore", "features", "user_summary"} & set(value):
            call = spelled("vb.get_data(NAME, FILE)", "`vsumbench data get NAME --from FILE`")
            raise InputError(f"{no_scores(value, column, places[key])} If this is a dataset, import it with {call}.")
        elif key in fields and any(plain_name(name) in FIELDS and is_array(value[name]) for name in value):
            raise InputError(no_scores(value, column, places[key]))
        elif key in fields and holds_answers and not any(map(is_answer, value.values())):
            raise LayoutError(no_scores(value, column, places[key]))
        elif key in fields and plain_name(key) not in _NOT_TESTED:
            yield from _videos(value, (*above, key), path, column, unread)
        elif holds_levels or (above and not holds_answers):
            unread.append("/".join((*above, key)))
        else:
            raise LayoutError(f"{places[key]} should be a list of scores, or an object with one; found {value!r:.60}.")


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _has_start(record: dict[str, Any]) -> bool:
    return any(plain_name(name) in SPAN_COLUMNS["start"] and not is_array(record[name]) for name in record)


def _field(video: dict[str, Any], column: str | None, where: object) -> str | None:
    names = [name for name, value in video.items() if not isinstance(value, dict)]
    return score_field(names, column, where, lambda name: is_array(video[name]))


def _name_field(record: dict[str, Any]) -> str:
    texts = {plain_name(name): name for name, value in record.items() if isinstance(value, str)}
    return next((texts[name] for name in ("vid", *VIDEO_COLUMN) if name in texts), _query_field(record))


def _query_field(record: dict[str, Any]) -> str:
    return next((name for name in record if isinstance(record[name], int | str) and plain_name(name) == "qid"), "")
