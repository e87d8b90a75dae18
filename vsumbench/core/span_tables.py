"""Spans with named starts and ends, from a table's rows or JSON objects. Annotations and predictions alike."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core.choices import SpanUnit
from vsumbench.core.errors import InputError, listed
from vsumbench.core.spans import SPAN
from vsumbench.core.tables import Spellings, by_column, find_columns, find_header, plain_name
from vsumbench.core.time_base import parse_seconds

_IN_SECONDS = ("_time", "_seconds", "_sec", "_secs", "_s", "_time_s")
SPAN_COLUMNS = {
    "start": (*(f"start{ending}" for ending in ("", *_IN_SECONDS, "_frame")), "from", "begin", "span"),
    "end": (*(f"end{ending}" for ending in ("", *_IN_SECONDS, "_frame")), "to", "stop"),
    "duration": tuple(f"duration{ending}" for ending in ("", *_IN_SECONDS)),
    "score": ("score", "rating", "importance", "importance_score"),
}
_DECIMAL = r"(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_TIME = re.compile(rf"(?:\d{{1,3}}:){{0,2}}{_DECIMAL}")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_ROUNDING = 0.11  # of an end and a duration that were each written to a tenth of a second
Cells = dict[str, str]


class SpanRow(NamedTuple):
    start: float
    end: float
    score: float | None
    where: str
    cells: Cells  # the row's cells by column, such as its video

    @property
    def span(self) -> tuple[float, ...]:
        """As `Spans` takes it."""
        return (self.start, self.end) if self.score is None else (self.start, self.end, self.score)


class SpanTable(NamedTuple):
    rows: list[SpanRow]
    unit: SpanUnit | None  # None if neither the names nor the times say it
    blank: list[tuple[str, Cells]]  # the rows without a start and an end: where each is, and its cells
    unread: list[str]  # the other columns that hold anything
    unread_numbers: list[str]  # those of them that begin with a number


def read_span_table(path: Path, columns: Spellings, required: Collection[str] = ("video",)) -> SpanTable:
    """`columns` has the spellings of `video`, and of any other column to read beside SPAN_COLUMNS."""
    header = find_header(path, {**SPAN_COLUMNS, **columns}, (*required, "start"))
    table = span_table(header.names, [(f"{path}, line {line}", cells) for line, cells in header.rows()], columns, path)
    if not any(":" in row.cells["start"] for row in table.rows):
        refuse_fractions((row.end for row in table.rows), path)
    return table


def span_objects(objects: Sequence[Mapping[str, Any]], where: str, columns: Spellings) -> SpanTable:
    """Spans that are each written as `{"start": ..., "end": ...}`."""
    names = list(dict.fromkeys(name for each in objects for name in each))
    rows = [
        (f"{where}, span {number}", ["" if each.get(name) is None else str(each[name]) for name in names])
        for number, each in enumerate(objects, 1)
    ]
    return span_table(list(map(str, names)), rows, columns, where)


def span_table(names: list[str], rows: list[tuple[str, list[str]]], columns: Spellings, where: object) -> SpanTable:
    spellings = {**SPAN_COLUMNS, **columns}
    named = {column: plain_name(names[at[0]]) for column, at in find_columns(names, spellings, where).items()}
    if "start" not in named or not (named["start"] == "span" or {"end", "duration"} & set(named)):
        raise InputError(f"{where} has {listed(map(repr, names))}, but a span needs a start, and an end or a duration.")
    in_frames = named["start"].endswith("_frame")
    if in_frames != named.get("end", named["start"]).endswith("_frame") or (in_frames and "end" not in named):
        raise InputError(f"{where}: give a span's start and end both in seconds, or as start_frame and end_frame.")
    table = by_column(names, rows, spellings, where)
    has_commas = any("," in cells.get(column, "") for _, cells in table.cells for column in SPAN_COLUMNS)
    spans, blank = [], []
    for at, cells in table.cells:
        if cells["start"] or cells.get("end"):
            spans.append(_span_row(cells, at, has_commas))
        else:
            blank.append((at, cells))
    if "end" in named and "duration" in named and not in_frames:
        _check_durations(spans, has_commas)
    unit: SpanUnit | None = None
    if in_frames:
        unit = "frame"
    elif named["start"].endswith(_IN_SECONDS) or any(":" in row.cells["start"] for row in spans):
        unit = "second"
    first = dict(zip(names, rows[0][1], strict=True)) if rows else {}
    numbers = [name for name in table.unread if re.fullmatch(f"-?{_DECIMAL}", first.get(name, ""))]
    return SpanTable(spans, unit, blank, table.unread, numbers)


def refuse_fractions(ends: Iterable[float], where: object) -> None:
    """A spreadsheet keeps 0:12 as a fraction of a day, and some models answer with a fraction of the video."""
    if 0 < max(ends, default=0) < 1:
        raise InputError(
            f"{where}: every time is below 1, as a spreadsheet's fractions of a day or fractions of the video are. "
            "Give seconds (75.5) or clock times (1:15.5). In a spreadsheet, format the cells as text first. If the "
            "spans do all lie in the first second, write them as 0:00.5."
        )


def _span_row(cells: Cells, where: str, has_commas: bool) -> SpanRow:
    if empty := [column for column, cell in cells.items() if not cell]:
        raise InputError(f"{where}: the {empty[0]} is empty. Fill it in on every row.")
    if "end" in cells:
        start, end = _seconds(cells["start"], where, has_commas), _seconds(cells["end"], where, has_commas)
    elif both := SPAN.fullmatch(cells["start"]):
        start, end = map(parse_seconds, both.groups())
    elif "duration" in cells:
        start = _seconds(cells["start"], where, has_commas)
        end = start + _seconds(cells["duration"], where, has_commas)
    else:
        raise InputError(f"{where}: {cells['start']!r:.60} is not a span such as 0:12-0:31.")
    if end <= start:
        raise InputError(
            f"{where}: the span ends at {cells.get('end', end)}, which is not after its start, {cells['start']}."
        )
    if "score" not in cells:
        return SpanRow(start, end, None, where, cells)
    if not re.fullmatch(_DECIMAL, cells["score"]):
        raise InputError(f"{where}: the score is {cells['score']!r}. Give a number, 0 or above.")
    return SpanRow(start, end, float(cells["score"].replace(",", ".")), where, cells)


def _check_durations(rows: Sequence[SpanRow], has_commas: bool) -> None:
    """Beside an end, a duration is the span's own or its video's. Anything else contradicts the end."""
    of_video: dict[str | None, float] = {}
    for row in rows:
        duration = _seconds(row.cells["duration"], row.where, has_commas)
        if math.isclose(duration, row.end - row.start, abs_tol=_ROUNDING):
            continue
        if of_video.setdefault(row.cells.get("video"), duration) != duration or duration + _ROUNDING < row.end:
            raise InputError(
                f"{row.where}: the duration {row.cells['duration']} is neither the span's nor its video's. "
                "Correct it, or remove that column."
            )


def _seconds(text: str, where: str, has_commas: bool) -> float:
    if has_commas and _THOUSANDS.fullmatch(text):
        mark = "comma" if "," in text else "point"
        raise InputError(
            f"{where}: the {mark} in {text!r} may mark decimals or thousands. Use decimal points, and no commas."
        )
    if not _TIME.fullmatch(text):
        raise InputError(f"{where}: {text!r} is not a time. Give seconds (75.5) or minutes and seconds (1:15.5).")
    return parse_seconds(text)
