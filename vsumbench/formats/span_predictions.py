"""Predicted spans: in a table or records with a row for each span, or in the JSON that `summarize` writes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.predictions import Failed, Predictions
from vsumbench.core.span_tables import SPAN_COLUMNS, Cells, SpanRow, SpanTable, read_span_table, span_objects
from vsumbench.core.spans import Spans
from vsumbench.core.tables import VIDEO_COLUMN, plain_name, warn_unread
from vsumbench.formats.fields import FOLD
from vsumbench.formats.video_keys import QueryKey

COLUMNS = {"video": ("vid", *VIDEO_COLUMN), "qid": ("qid",), "fold": ("fold", "split")}


def from_table(path: Path, column: str | None) -> Predictions:
    return _predictions(read_span_table(path, _columns(column), required=()), path, column)


def from_span_records(records: Sequence[Mapping[str, Any]], path: Path, column: str | None) -> Predictions:
    return _predictions(span_objects(records, str(path), _columns(column)), path, column)


def from_summary(document: dict[str, Any], path: Path) -> Predictions:
    """The selected shots are the summary."""
    chosen = [(shot.get("start"), shot.get("end")) for shot in document["shots"] if shot.get("selected")]
    try:
        return Predictions({None: {str(document.get("video") or path.stem): Spans(chosen)}}, source=str(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def is_summary(document: Any) -> bool:
    shots = document.get("shots") if isinstance(document, dict) else None
    return isinstance(shots, list) and bool(shots) and all(isinstance(s, dict) and "selected" in s for s in shots)


def _columns(column: str | None) -> dict[str, Sequence[str]]:
    return {**COLUMNS, "score": SPAN_COLUMNS["score"] if column is None else (plain_name(column),)}


def _predictions(table: SpanTable, path: Path, column: str | None) -> Predictions:
    if column is not None and table.rows and table.rows[0].score is None:
        raise InputError(f"{path} has spans, and no column {column!r} with their scores.")
    check_unread(table, path)
    warn_unread(table.unread, path)
    rows: dict[int | None, dict[str, list[SpanRow]]] = defaultdict(lambda: defaultdict(list))
    every_row = [row.cells for row in table.rows] + [cells for _, cells in table.blank]
    named = {(cells.get("qid"), cells.get("video")) for cells in every_row}
    by_query = len({query for query, _ in named}) == len(named)  # or else some videos share a query's number
    if not by_query and len({video for _, video in named}) < len(named):
        raise InputError(f"{path} has one qid with several videos. Give each query a number of its own.")
    for row in table.rows:
        rows[_fold(row.cells, row.where)][_key(row.cells, row.where, by_query)].append(row)
    folds: dict[int | None, dict[str, Any]] = defaultdict(dict)
    for fold, videos in rows.items():
        folds[fold] = {key: _answer(spans, table) for key, spans in videos.items()}
    for where, cells in table.blank:
        answers, key = folds[_fold(cells, where)], _key(cells, where, by_query)
        if key in answers:
            raise InputError(f"{where} has no start and no end, but {key} has another row. Remove one.")
        answers[key] = Failed(f"{where} has no start and no end")
    return Predictions(dict(folds), source=str(path))


def check_unread(table: SpanTable, where: object) -> None:
    """Spans without scores are a summary, so scores under an unknown name must not go unnoticed."""
    if table.rows and table.rows[0].score is None and table.unread_numbers:
        raise InputError(
            f"{where} has numbers under {listed(map(repr, table.unread_numbers))} beside its spans. If they are the "
            f"spans' scores, name them `score`, or in a table give {option('column')}. Otherwise remove them."
        )


def _answer(rows: list[SpanRow], table: SpanTable) -> Any:
    """Where the table does not say what its times count, they stay as objects, for `--unit` to say."""
    if table.unit is None:
        return [dict(zip(("start", "end", "score"), row.span, strict=False)) for row in rows]
    try:
        return Spans([row.span for row in rows], table.unit)
    except InputError as error:
        raise InputError(f"{rows[0].where} or below: {error}") from None


def _key(cells: Cells, where: str, by_query: bool) -> str:
    video, query = cells.get("video", ""), cells.get("qid", "")
    if not video and not query:
        raise InputError(f"{where}: the video is empty. Name it on every row.")
    return QueryKey.of(query, video or query, where, by_query) if query else video


def _fold(cells: Cells, where: str) -> int | None:
    if "fold" not in cells:
        return None
    if not (number := FOLD.fullmatch(cells["fold"])):
        raise InputError(f"{where}: {cells['fold']!r} is not a fold number. Number the folds, or remove that column.")
    return int(number[1])
