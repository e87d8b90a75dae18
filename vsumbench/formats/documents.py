"""Scores in nested lists and objects, as JSON, JSON Lines and MATLAB files hold them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.catalog import named_dataset
from vsumbench.core.errors import InputError, option
from vsumbench.core.predictions import Predictions
from vsumbench.core.tables import VIDEO_COLUMN, plain_name
from vsumbench.formats.fields import FOLD, MAX_DEPTH, Found, from_fields, may_be_scores, no_scores, score_field
from vsumbench.formats.video_keys import QueryKey

_NAMES = ("vid", *VIDEO_COLUMN)
_WRAPPERS = ("results", "videos", "data", "test")
_NOT_SCORED = re.compile(r"meta(data)?|config|args|settings|metrics|train(ing)?|val(id|idation)?|dev")
Folds = dict[int | None, dict[str, Found]]


def from_document(document: Any, path: Path, column: str | None) -> Predictions:
    """Read one video, a list of records, an object of videos at any depth, or a list of such objects by fold.

    An object of videos is `{video: [scores]}` (PGL-SUM) or `{video: {summary: [...]}}` (rethinking-evs).
    """
    if _is_objects(document):
        if all(map(_name_field, document)):
            return from_records({f"{path}, item {i + 1}": item for i, item in enumerate(document)}, path, column)
        document = {f"fold{i}": fold for i, fold in enumerate(document)}
    elif isinstance(document, dict) and _name_field(document) == "vid":
        return from_records({str(path): document}, path, column)
    elif _is_array(document) or _field(document, column, path) or _field(document, None, path):
        document = {path.stem: document}
    folds: Folds = defaultdict(dict)
    unread: list[str] = []
    for names, found in _videos(document, (), path, column, unread):
        numbers = [int(match[1]) for name in names[:-1] if (match := _fold_name(name))]
        folds[numbers[-1] if numbers else None]["/".join(name for name in names if not _fold_name(name))] = found
    return _checked_folds(folds, path, unread)


def from_records(records: dict[str, Any], path: Path, column: str | None) -> Predictions:
    """Read records, which are keyed by their place in the file.

    A record is `{qid, vid, pred_saliency_scores}` (Moment-DETR), `{video, scores}` or `{video: [...]}`.
    """
    folds: Folds = defaultdict(dict)
    by_query = _repeats_a_video(records)
    for where, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{where} should be an object with a video's name and its scores.")
        fold = None
        if (name := _name_field(record)) is None:
            videos = {"/".join(names): found for names, found in _videos(record, (), path, column, [])}
        elif field := _field(record, column, where):
            if not _is_array(record[field]):
                raise InputError(f"{where}: {field!r} should list all of a video's scores. For a row each, save a CSV.")
            fold, part = _fold_of(record, where)
            beside = [other for other in record if other not in (name, part)]
            key, query = str(record[name]), _query_field(record)
            if query:
                key = QueryKey.of(str(record[query]), key, by_query)
            videos = {key: Found(record[field], field, beside)}
        else:
            raise InputError(no_scores(record, column, where))
        if twice := videos.keys() & folds[fold].keys():
            raise InputError(f"{where} has {min(twice)} a second time. Keep one for each video, or give each a `fold`.")
        folds[fold] |= videos
    return _checked_folds(folds, path, [])


def _repeats_a_video(records: dict[str, Any]) -> bool:
    """Whether a fold has several records of one video, which only their queries tell apart."""
    videos = [
        (_fold_of(record, where)[0], record[name])
        for where, record in records.items()
        if isinstance(record, dict) and _query_field(record) and (name := _name_field(record))
    ]
    return len(set(videos)) < len(videos)


def _fold_of(record: dict[str, Any], where: str) -> tuple[int | None, str | None]:
    """The fold's number, and the field that gives it."""
    fields = {name: str(value) for name, value in record.items() if plain_name(name) in ("fold", "split", "subset")}
    if marks := [text for text in fields.values() if _NOT_SCORED.fullmatch(text.casefold())]:
        raise InputError(f"{where} is marked {marks[0]!r}. Keep only the test videos.")
    return next(((int(found[1]), name) for name in fields if (found := FOLD.fullmatch(fields[name]))), (None, None))


def _checked_folds(folds: Folds, path: Path, unread: list[str]) -> Predictions:
    if None in folds and len(folds) > 1:
        raise InputError(f"{path}: {next(iter(folds[None]))} is in no fold, but other videos are. Give each a fold.")
    return from_fields(folds, path, unread)


def _videos(
    group: dict[str, Any], above: tuple[str, ...], path: Path, column: str | None, unread: list[str]
) -> Iterator[tuple[tuple[str, ...], Found]]:
    if "test_keys" in group:
        raise InputError(f"{path} is a split file, not predictions. Pass it as {option('split')}.")
    if len(above) > MAX_DEPTH:
        raise InputError(f"{path}: {'/'.join(above)} is over {MAX_DEPTH} objects deep.")
    if not group and above:
        raise InputError(f"{path} holds no videos in {'/'.join(above)}.")
    if column is not None and isinstance(group.get(column), dict):
        group, column = {column: group[column]}, None
    holds_groups = any(_is_group(key, value) for key, value in group.items())
    for key, value in group.items():
        names = (*above, key)
        where = f"{path}: {'/'.join(names)!r}"
        if isinstance(value, dict) and _NOT_SCORED.fullmatch(plain_name(key)) and not _field(value, column, where):
            unread.append(key)
        elif _is_array(value):
            yield names, Found(value)
        elif isinstance(value, dict) and (field := _field(value, column, where)):
            yield names, Found(value[field], field, list(value))
        elif _is_group(key, value):
            yield from _videos(value, names, path, column, unread)
        elif isinstance(value, dict):
            raise InputError(no_scores(value, column, where))
        elif holds_groups and value is not None:
            unread.append(key)
        else:
            raise InputError(f"{where} should be a list of scores, or an object with one; found {repr(value)[:60]}.")


def _is_group(key: str, value: Any) -> bool:
    """Whether an object holds videos, and not one video's fields."""
    if not isinstance(value, dict):
        return False
    named = plain_name(key) in _WRAPPERS or may_be_scores(key) or _fold_name(key) or named_dataset(f"{key}/")
    return bool(named) or (any(isinstance(v, dict) for v in value.values()) and not any(map(_is_array, value.values())))


def _fold_name(name: str) -> re.Match[str] | None:
    return FOLD.fullmatch(name) if name[:1].isalpha() else None


def _field(video: dict[str, Any], column: str | None, where: object) -> str | None:
    names = [name for name, value in video.items() if not isinstance(value, dict)]
    return score_field(names, column, where, lambda name: _is_array(video[name]))


def _name_field(record: dict[str, Any]) -> str | None:
    texts = {plain_name(name): name for name, value in record.items() if isinstance(value, str)}
    return next((texts[name] for name in _NAMES if name in texts), None) or _query_field(record)


def _query_field(record: dict[str, Any]) -> str | None:
    return next((name for name in record if isinstance(record[name], int | str) and plain_name(name) == "qid"), None)


def _is_array(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)
