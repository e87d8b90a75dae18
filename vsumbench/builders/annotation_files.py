"""Reading a user's annotations: a table of time spans, or JSON with a value for each frame or step."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vsumbench.builders.video_files import folded
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size, read_json
from vsumbench.core.predictions import as_scores
from vsumbench.core.tables import is_json, plain_name, read_table, warn_unread
from vsumbench.core.time_base import parse_seconds
from vsumbench.sources.text_files import COLUMNS as TEXT_COLUMNS

COLUMNS = {
    "video": TEXT_COLUMNS["video"],
    "annotator": ("annotator", "annotator_id", "annotator_name", "user", "user_id", "user_name", "rater", "rater_id"),
    "start": ("start", "start_time", "start_seconds", "start_s", "start_time_s", "from", "begin"),
    "end": ("end", "end_time", "end_seconds", "end_s", "end_time_s", "to", "stop"),
    "score": ("score", "rating", "importance", "importance_score"),
}
REMARKS = ("note", "comment", "remark", "title", "description", "category", "query", "url")
MAX_ANNOTATORS = 200
_DECIMAL = r"(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_TIME = re.compile(rf"(?:\d{{1,3}}:){{0,2}}{_DECIMAL}")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Span(NamedTuple):
    start: float
    end: float
    score: float
    where: str


@dataclass(frozen=True)
class Annotations:
    """`videos` maps a video, as the file names it, to each annotator's spans or values."""

    path: Path
    videos: dict[str, list[list[Span]]] | dict[str, list[Floats]]
    rated: bool  # True for ratings on a scale, False for summaries of 0 and 1
    highest: float  # the file's highest value


def read_annotations(path: Path) -> Annotations:
    check_size(path)
    found = _read_json(path) if is_json(path) else _read_spans(path)
    if not found.highest:
        raise InputError(f"{path} has no annotation above 0.")
    if crowded := [video for video, annotators in found.videos.items() if len(annotators) > MAX_ANNOTATORS]:
        raise InputError(f"{path}: {crowded[0]} has more than the limit of {MAX_ANNOTATORS} annotators.")
    return found


def _read_json(path: Path) -> Annotations:
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError(
            f"{path} should be a JSON object that maps each video to its values, or to a list for each annotator."
        )
    videos = {}
    for video, values in document.items():
        several = isinstance(values, list) and values and isinstance(values[0], list)
        videos[video] = [as_scores(row, f"{path}: {video}") for row in (values if several else [values])]
        if min(row.min() for row in videos[video]) < 0:
            raise InputError(f"{path}: {video} has a value below 0. Use a scale that begins at 0 or above.")
    rows = [row for annotators in videos.values() for row in annotators]
    rated = not all(np.isin(row, (0, 1)).all() for row in rows)
    return Annotations(path, videos, rated, max((float(row.max()) for row in rows), default=0))


def _read_spans(path: Path) -> Annotations:
    videos: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    rows = read_table(path, COLUMNS, ("video", "start", "end"))
    # Any other column may hold ratings, tell annotators apart, or give the times another unit.
    if unknown := [name for name in rows.unread if plain_name(name).removesuffix("s") not in REMARKS]:
        raise InputError(
            f"{path} has {listed(map(repr, unknown))}, which may change the annotations. Rename each such column to "
            f"one of {listed(COLUMNS)}. To leave a column out, rename it to `note` or remove it."
        )
    warn_unread(rows.unread, path)
    has_commas = any("," in row.get(name, "") for _, row in rows.cells for name in ("start", "end", "score"))
    for where, row in rows.cells:
        if empty := [column for column, cell in row.items() if not cell]:
            raise InputError(f"{where}: the {empty[0]} is empty. Fill it in on every row.")
        start, end = (_seconds(row[name], where, has_commas) for name in ("start", "end"))
        score = row.get("score", "1")
        if end <= start:
            raise InputError(f"{where}: the span ends at {row['end']}, which is not after its start, {row['start']}.")
        if not re.fullmatch(_DECIMAL, score):
            raise InputError(f"{where}: the score is {score!r}. Give a number, 0 or above.")
        span = Span(start, end, float(score.replace(",", ".")), where)
        videos[row["video"]][folded(row.get("annotator", ""))].append(span)
    scores = {span.score for annotators in videos.values() for spans in annotators.values() for span in spans}
    spans = {video: [sorted(annotators[name]) for name in sorted(annotators)] for video, annotators in videos.items()}
    return Annotations(path, spans, not scores <= {0, 1}, max(scores, default=0))


def _seconds(text: str, where: str, has_commas: bool) -> float:
    if has_commas and _THOUSANDS.fullmatch(text):
        mark = "comma" if "," in text else "point"
        raise InputError(
            f"{where}: the {mark} in {text!r} may mark decimals or thousands. Use decimal points, and no commas."
        )
    if not _TIME.fullmatch(text):
        raise InputError(f"{where}: {text!r} is not a time. Give seconds (75.5) or minutes and seconds (1:15.5).")
    return parse_seconds(text)
