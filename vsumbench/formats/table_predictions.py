"""A CSV, TSV or Parquet table with a row per score: video, frame or step, score, and optionally fold."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.array_files import damage_named
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import first_bytes
from vsumbench.core.predictions import Predictions
from vsumbench.core.tables import find_columns, read_table
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import STEP_FRAMES
from vsumbench.formats.fields import SCORE_FIELDS, SUMMARY_FIELDS

MAX_ROWS = 50_000_000
VIDEO_COLUMN = ("video", "video_id", "video_name", "video_key", "youtube_id", "key", "name", "id")
_FRAME = ("frame", "frame_index", "frame_idx", "frame_id")
_SCORE = ("importance_score", *SCORE_FIELDS)
COLUMNS = {
    "video": VIDEO_COLUMN,
    "position": (*_FRAME, "step", "step_index", "index"),
    "score": (*_SCORE, *SUMMARY_FIELDS),
    "fold": ("fold", "split"),
    # These two only tell which spelling was found.
    "frame": _FRAME,
    "not a summary": _SCORE,
}
REQUIRED = ("video", "position", "score")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. \u00a0\u202f']\d{3})+")
_WHOLE = re.compile(r"(\d{1,15})([.,]0{1,2})?")


def accepts(path: Path) -> bool:
    """Tables are tried last, so a file of no known layout gets this reader's advice."""
    return True


def read(path: Path, column: str | None) -> Predictions:
    is_parquet = first_bytes(path, 4) == b"PAR1"
    rows = _parquet_rows(path) if is_parquet else read_table(path, COLUMNS, REQUIRED)
    cells: dict[tuple[str | None, str], array[float]] = defaultdict(lambda: array("d"))
    marks: dict[tuple[bool, bool], tuple[int, str]] = {}
    row: dict[str, str] = {}
    for line, row in rows:
        video, position, score = row["video"], _position(row["position"]), row["score"]
        if not video or position is None or not _NUMBER.fullmatch(score):
            where = f"{path}, {'row' if is_parquet else 'line'} {line}"
            if not video:
                raise InputError(f"{where}: the video is empty. Name it on every row.")
            if position is None:
                raise InputError(f"{where}: {row['position']!r} is not a frame or step number of {video}.")
            raise InputError(f"{where}: {video} has {score!r} at position {position}. Scores must be numbers.")
        if "," in score or "." in score:
            marks.setdefault(("," in score, bool(_GROUPED.fullmatch(score))), (line, score))
        cells[row.get("fold"), video].extend((position, float(score.replace(",", "."))))
    _check_decimal_marks(marks, path)
    folds: dict[int | None, dict[str, Floats]] = defaultdict(dict)
    tables = {key: np.frombuffer(values).reshape(-1, 2) for key, values in cells.items()}
    first = min((table[:, 0].min() for table in tables.values()), default=0)
    strides: dict[int, str] = {}
    for (fold, video), table in tables.items():
        videos = folds[_fold_number(fold, path)]
        if video in videos:
            raise InputError(f"{path} has {video} twice in fold {fold}. Spell each fold one way.")
        videos[video], stride = _in_order(table, min(first, 1), f"{path}: {video}")
        strides |= {stride: video} if stride else {}
    if len(strides) > 1:
        found = listed(f"{stride} in {video}" for stride, video in strides.items())
        raise InputError(f"{path}: positions rise by {found}. Use one rate, or number the rows 0, 1, 2, ...")
    # Rows numbered one by one, or by the usual picks, are told apart by their count.
    stride = next(iter(strides), 1)
    time_base = TimeBase("frame", stride) if "frame" in row and stride not in (1, STEP_FRAMES) else None
    return Predictions(dict(folds), time_base, None if "not a summary" in row else "summary", source=str(path))


def _check_decimal_marks(marks: dict[tuple[bool, bool], tuple[int, str]], path: Path) -> None:
    """`marks` has the first score for each (has a comma, could be grouped thousands).

    1,234 is a decimal only beside a score such as 0,5; and beside that, 1.234 may be a whole number.
    """
    doubtful = marks.get((False, True)) if (True, False) in marks else marks.get((True, True))
    if doubtful:
        raise InputError(
            f"{path}, line {doubtful[0]}: {doubtful[1]!r} may be a decimal or grouped thousands. Save the scores "
            "with decimal points and no thousands separator."
        )


def _position(text: str) -> int | None:
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    return int(re.sub(r"\D", "", text)) if len(text) < 20 and _GROUPED.fullmatch(text) else None


def _fold_number(text: str | None, path: Path) -> int | None:
    if text is None:
        return None
    number = re.fullmatch(r"(?:fold|split)?[ _-]?(\d{1,6})(?:\.0)?", text.casefold())
    if number is None:
        raise InputError(f"{path}: {text!r} is not a fold number. Number the folds or drop that column.")
    return int(number[1])


def _in_order(table: Floats, first: float, where: str) -> tuple[Floats, int]:
    """The scores, and by how much their positions rise. Those count from 0 or from 1, the same for all videos."""
    positions, scores = table[table[:, 0].argsort()].T
    gaps = np.diff(positions)
    if (gaps == 0).any():
        raise InputError(f"{where} has position {positions[np.argmin(gaps)]:.0f} twice. Keep one.")
    if positions[0] != first:
        raise InputError(f"{where} begins at position {positions[0]:.0f}; it should begin at {first:.0f}.")
    if len(gaps) and gaps.min() != gaps.max():
        after = positions[np.argmax(gaps > gaps.min())]
        raise InputError(f"{where} has no score at position {after + gaps.min():.0f}. Add the missing rows.")
    return scores.copy(), int(gaps.max(initial=0))


def _parquet_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow.parquet as pq

    with damage_named(path), pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        columns = find_columns(names, COLUMNS, path)
        if not set(REQUIRED) <= set(columns):
            raise InputError(f"{path} has the columns {names}; it needs video, frame or step, and score.")
        if file.metadata.num_rows > MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
        batches = file.iter_batches(columns=[names[i] for i in sorted(set(columns.values()))])
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            values = {column: row[names[i]] for column, i in columns.items()}
            yield number, {column: "" if value is None else str(value) for column, value in values.items()}
