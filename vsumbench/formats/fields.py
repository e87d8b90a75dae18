"""Which of a file's columns or fields holds the scores."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core.choices import Kind, SpanUnit
from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.predictions import Predictions
from vsumbench.core.spans import SPAN
from vsumbench.core.tables import plain_name, warn_unread

MAX_DEPTH = 8
FOLD = re.compile(r"(?i)(?:fold|split)?[ _-]?(\d{1,6})(?:\.0)?")
SCORE_FIELDS = (
    *("score", "scores", "importance_score", "importance_scores", "importance", "prediction", "pred"),
    "pred_saliency_scores",
)
SUMMARY_FIELDS = ("machine_summary", "summary")
WINDOWS = "pred_relevant_windows"  # Moment-DETR's scored spans, in seconds
FIELDS = (*SCORE_FIELDS, *SUMMARY_FIELDS, "spans")
# What repositories save beside their scores: annotations, shots, and their own metrics.
COMPANIONS = {
    *("gtscore", "gt_score", "gtsummary", "user_summary", "user_scores", "machine_scores", *SUMMARY_FIELDS),
    *("change_points", "n_frame_per_seg", "segment", "shot_lengths", "selected_shot_idxs", "picks", "n_frames"),
    *("n_steps", "video_name", "fm", "fscore", "f_score", "precision", "recall"),
    *("qid", "query", WINDOWS),
}
# A column with one of these words holds labels, times or settings, so it is not taken for rival scores.
_NOT_SCORES = {
    "gt",
    "target",
    "label",
    "time",
    "timestamp",
    "second",
    "seconds",
    "start",
    "end",
    "shot",
    "epoch",
    "seed",
}


class LayoutError(InputError):
    """The predictions were not found where they usually are. A path in `column` may lead to them."""


def is_array(value: Any) -> bool:
    return isinstance(value, list) or bool(getattr(value, "shape", ()))


def is_answer(value: Any) -> bool:
    """Whether a value is what a method says about one video: numbers, spans, or that it failed."""
    if isinstance(value, dict):
        return isinstance(value.get("failed"), str) or {"start", "end"} <= value.keys()
    return bool(SPAN.match(value.lstrip())) if isinstance(value, str) else is_array(value)


def score_field(
    names: Collection[str], column: str | None, where: object, has_rows: Callable[[str], bool], in_table: bool = False
) -> str | None:
    """The field to read, or None if no name is known. Scores win over a summary, which used the file's own shots."""
    plain = {name: plain_name(name) for name in names}
    if column is not None:
        found = [column] if column in plain else [name for name in plain if plain[name] == plain_name(column)]
    else:
        found = [name for name in plain if plain[name] in SCORE_FIELDS]
        found = found or [name for name in plain if plain[name] in SUMMARY_FIELDS]
        found = found or [name for name in plain if plain[name] == "spans"]
        if found:
            # Labels are often named `importance`, or `score` in a table. An unknown name may then be the prediction.
            doubtful = plain[found[0]] == "importance" or (in_table and not plain[found[0]].startswith("pred"))
            words = {name: set(plain[name].split("_")) for name in plain if plain[name] not in COMPANIONS}
            rivals = (name for name in words if doubtful or words[name].intersection(SCORE_FIELDS))
            found += [name for name in rivals if name not in found and not words[name] & _NOT_SCORES and has_rows(name)]
    if len(found) > 1:
        raise InputError(
            f"{where} has {listed(map(repr, found))}, and each may be the predictions. "
            f"Choose one, as in {option('column', found[-1])}."
        )
    return found[0] if found else None


def no_scores(names: Collection[str], column: str | None, where: object) -> str:
    wanted = f"none of {listed(FIELDS)}" if column is None else f"no {column!r}"
    if WINDOWS in names and column is None:
        return f"{where} has no scores for its clips. To score its windows as spans, give {option('column', WINDOWS)}."
    return f"{where} has {listed(names) or 'nothing'} but {wanted}. Name the predictions with {option('column')}."


def kind_of(field: str) -> Kind | None:
    if field in (WINDOWS, "spans"):
        return "spans"
    return "summary" if plain_name(field) in SUMMARY_FIELDS else None


def warn_of_others(names: Collection[str], path: Path) -> None:
    warn_unread([name for name in names if plain_name(name) not in COMPANIONS], path)


class Found(NamedTuple):
    """A video's values, with the name of their field, if they have one, and the names beside it."""

    values: Any
    field: str = ""
    beside: Collection[str] = ()


Folds = dict[int | None, dict[str, Found]]


def from_fields(folds: Folds, path: Path, unread: list[str]) -> Predictions:
    if None in folds and len(folds) > 1:
        raise InputError(f"{path}: {next(iter(folds[None]))} is in no fold, but other videos are. Give each a fold.")
    found = [(key, video) for videos in folds.values() for key, video in videos.items()]
    fields = {plain_name(video.field).removesuffix("s"): (key, video.field) for key, video in found if video.field}
    if len(fields) > 1:
        (key, field), (other_key, other) = list(fields.values())[:2]
        raise InputError(
            f"{path}: {key} has {field!r} but {other_key} has {other!r}. Save one field for every video, "
            f"or choose one that all have with {option('column')}."
        )
    beside = {name for _, video in found for name in video.beside if name != video.field}
    warn_of_others({*unread, *beside}, path)
    values = {fold: {key: video.values for key, video in videos.items()} for fold, videos in folds.items()}
    column = next((field for _, field in fields.values()), "")
    unit: SpanUnit | None = "second" if column == WINDOWS else None
    return Predictions(values, kind=kind_of(column), source=str(path), unit=unit, column=column, beside=tuple(beside))
