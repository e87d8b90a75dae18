"""A CSV, TSV or Parquet table with a row per score: video, frame or step, score, and optionally fold."""

import functools
import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from vsumbench.core import tables
from vsumbench.core.array_files import damage_named
from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.choices import SpanUnit
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import first_bytes
from vsumbench.core.predictions import Predictions
from vsumbench.core.span_tables import SPAN_COLUMNS
from vsumbench.core.tables import ROW_NUMBERS, VIDEO_COLUMN, Header, find_columns, plain_name
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import STEP_FRAMES
from vsumbench.formats import span_predictions
from vsumbench.formats.fields import FIELDS, FOLD, LayoutError, kind_of, no_scores, score_field, warn_of_others

MAX_ROWS, MAX_SPANS = 50_000_000, 1_000_000
_FRAME = ("frame", "frame_index", "frame_idx", "frame_id")
_UNITS: dict[str, SpanUnit] = {"step": "step", "step_index": "step", "shot": "shot", **dict.fromkeys(_FRAME, "frame")}
COLUMNS = {
    "video": VIDEO_COLUMN,
    "position": (*_FRAME, "step", "step_index", "index"),
    "fold": ("fold", "split"),
    "part": ("subset", "set", "partition", "phase"),
}
REQUIRED = ("video", "position")
_PART = re.compile(r"(?i)train|val|dev|test")
_TEST = re.compile(r"(?i)test(ing)?([ _-]?set)?")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. \u00a0\u202f']\d{3})+")
_WHOLE = re.compile(r"(\d{1,15})([.,]0{1,2})?")
log = logging.getLogger("vsumbench")


class _Columns(NamedTuple):
    path: Path
    header: Header | None  # Parquet has none
    names: list[str]
    cells: dict[int, Any]  # an Arrow array for each position in `names` that is read

    def where(self, row: int) -> str:
        if self.header is None:
            return f"{self.path}, row {row + 1}"
        return f"{self.path}, line {next(itertools.islice(self.header.rows(), row, None))[0]}"

    def agreed(self, role: str, readings: dict[int, Any], same: Callable[[Any, Any], bool] = np.array_equal) -> Any:
        """The first of the columns that may play this role, if the choice cannot matter."""
        (first, values), *others = readings.items()
        if differing := [i for i, other in others if not same(values, other)]:
            raise tables.columns_differ(self.path, role, self.names[first], self.names[differing[0]])
        return values


def read(path: Path, column: str | None) -> Predictions:
    header = None if first_bytes(path, 4) == b"PAR1" else _header(path)
    with damage_named(path):
        names = header.names if header else pq.read_schema(path).names
        found = find_columns(names, COLUMNS, path)
        plain = list(map(plain_name, names))
        if not any(plain[i] != "index" for i in found.get("position", ())) and set(plain) & set(SPAN_COLUMNS["start"]):
            if header:
                return span_predictions.from_table(path, column)
            return span_predictions.from_span_records(_parquet_records(path), path, column)
        if "shot" in plain and not any(plain[i] != "index" for i in found.get("position", ())):
            found["position"] = [plain.index("shot")]
        if not set(REQUIRED) <= set(found):
            raise InputError(f"{path} has the columns {names}; it needs video, frame or step, and score.")
        unit = _UNITS.get(plain[found["position"][0]])
        used = {i for positions in found.values() for i in positions}
        others = [name for i, name in enumerate(names) if i not in used and plain_name(name) not in ROW_NUMBERS]
        find_columns(others, {"score": FIELDS if column is None else [plain_name(column)]}, path)  # refuses a repeat
        numeric = _numeric_columns(path, header)
        field = None
        # Positions without scores are the chosen frames, steps or shots.
        if unit is None or (others and column != "indices") or column not in (None, "indices"):
            if (field := score_field(others, column, path, numeric.__contains__, in_table=True)) is None:
                raise InputError(no_scores(names, column, path))
            used.add(names.index(field))
        cells = _csv_columns(header) if header else _parquet_columns(path, names, used)
        folds = _videos(_Columns(path, header, names, cells), found, field, unit == "frame")
    warn_of_others([name for name in others if name != field], path)
    if field is None:
        return Predictions(folds, kind="indices", source=str(path), unit=unit)
    return Predictions(
        folds, TimeBase("shot") if unit == "shot" else None, kind_of(field), source=str(path), column=field
    )


def _header(path: Path) -> Header:
    either = {
        "video": (*span_predictions.COLUMNS["video"], "qid"),
        "position": (*COLUMNS["position"], "shot", *SPAN_COLUMNS["start"]),
    }
    try:
        return tables.find_header(path, COLUMNS | either, REQUIRED)
    except InputError as error:
        raise LayoutError(str(error)) from None


def _parquet_records(path: Path) -> list[dict[str, Any]]:
    if pq.read_metadata(path).num_rows > MAX_SPANS:
        raise InputError(f"{path} has more than the limit of {MAX_SPANS:,} spans.")
    return list(pq.read_table(path, use_threads=False).to_pylist())


def _videos(table: _Columns, found: dict[str, list[int]], field: str | None, in_frames: bool) -> dict[int | None, Any]:
    """Each fold's videos: their scores, or without a `field` their positions. Some frames' scores come as pairs."""
    named = {i: _distinct(table.cells[i]) for i in found["video"]}
    videos = table.agreed("video", {i: codes for i, (_, codes) in named.items()})
    keys = named[found["video"][0]][0]
    if "" in keys:
        row = int(np.argmax(videos == keys.index("")))
        raise InputError(f"{table.where(row)}: the video is empty. Name it on every row.")
    numbered = {i: _positions(table.cells[i]) for i in found["position"]}
    for i, positions in numbered.items():
        if not (positions >= 0).all():
            row = int(np.argmin(positions >= 0))
            text = _text(table.cells[i][row])
            raise InputError(f"{table.where(row)}: {text!r} is not a frame or step number of {keys[videos[row]]}.")
    positions = table.agreed("position", numbered, lambda a, b: all(np.lexsort((a, videos)) == np.lexsort((b, videos))))
    numbers, is_test = _folds_and_tests(table, found)
    groups = videos if numbers is None else videos + len(keys) * numbers
    rows = np.argsort(groups, kind="stable")
    if not is_test.all():
        left_out = np.unique(groups[~is_test])
        if len(both := np.intersect1d(groups[is_test], left_out)):
            raise InputError(f"{table.path}: {keys[both[0] % len(keys)]} has test and other rows. Number the folds.")
        log.warning("%s: left out %s not marked test.", table.path, counted(len(left_out), "video"))
        rows = rows[is_test[rows]]
    score = table.names.index(field) if field else found["position"][0]
    scores = _scores(table, score) if field else positions
    if len(wrong := np.flatnonzero(is_test & ~np.isfinite(scores))):
        row = int(wrong[0])
        what = f"{keys[videos[row]]} has {_text(table.cells[score][row])!r} at position {positions[row]:.0f}"
        raise InputError(f"{table.where(row)}: {what}. Scores must be numbers.")
    folds: dict[int | None, dict[str, Floats]] = defaultdict(dict)
    strides: dict[int, str] = {}  # each stride, and a video that has it
    first = positions.min(initial=1)
    for own in filter(len, np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1)):
        fold, video = None if numbers is None else int(numbers[own[0]]), keys[videos[own[0]]]
        if field is None:
            folds[fold][video] = positions[own]
            continue
        folds[fold][video], stride = _in_order(positions[own], scores[own], first, f"{table.path}: {video}")
        if stride:
            strides[stride] = video
    if in_frames and set(strides) not in (set(), {1}, {STEP_FRAMES}):
        return {fold: {video: pairs - (first, 0) for video, pairs in each.items()} for fold, each in folds.items()}
    if len(strides) > 1:
        rates = listed(f"{stride} in {video}" for stride, video in strides.items())
        raise InputError(f"{table.path}: positions rise by {rates}. Use one rate, or number the rows 0, 1, 2, ...")
    if field is None:
        return dict(folds)
    return {fold: {video: pairs[:, 1].copy() for video, pairs in each.items()} for fold, each in folds.items()}


def _folds_and_tests(table: _Columns, found: dict[str, list[int]]) -> tuple[Ints | None, Mask]:
    """Each row's fold, and whether it may be scored. `split` may hold numbers, train and test, or a split's name."""
    numbers, is_test = {}, np.ones(len(table.cells[found["video"][0]]), bool)
    for i in (*found.get("fold", ()), *found.get("part", ())):
        texts, codes = _distinct(table.cells[i])
        name = table.names[i]
        folds = [int(number[1]) for number in map(FOLD.fullmatch, texts) if number]
        is_fold = i in found.get("fold", ())
        if is_fold and len(folds) == len(texts):
            numbers[i] = np.array(folds, np.int64)[codes]
        elif any(map(_PART.search, texts)) and not folds:
            is_test &= np.array([bool(_TEST.fullmatch(text)) for text in texts])[codes]
            if not is_test.any():
                raise InputError(f"{table.path}: {name!r} has {listed(texts)}, but only rows marked test are scored.")
        elif is_fold and len(texts) > 1:
            wrong = next(text for text in texts if not FOLD.fullmatch(text))
            raise InputError(f"{table.path}: {wrong!r} in {name!r} is not a fold number. Number the folds.")
        else:
            warn_of_others([name], table.path)
    return table.agreed("fold", numbers) if numbers else None, is_test


def _numeric_columns(path: Path, header: Header | None) -> set[str]:
    """The names of the columns that hold numbers. A text table is judged by its first row."""
    if header is None:
        return {
            field.name
            for field in pq.read_schema(path)
            if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
        }
    _, cells = next(header.rows(), (0, []))
    return {name for name, cell in zip(header.names, cells, strict=False) if re.match(r"[+-]?[.,]?\d", cell)}


def _csv_columns(header: Header) -> dict[int, Any]:
    """The cells of `header.rows()`, by column."""
    names, columns = [str(i) for i in range(len(header.names))], []
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            header.path,
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=header.line, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        columns = [cells.combine_chunks() for cells in table.columns]
    # Arrow refuses rows of uneven length, and lets an open quote swallow the rows below it.
    if not columns or any(_holds(cells, b'"\r\n') for cells in columns):
        rows = [cells for _, cells in header.rows()]
        return {i: pa.array([row[i] for row in rows], pa.string()) for i in range(len(names))}
    columns = [pc.utf8_trim_whitespace(cells) for cells in columns]
    kept = [functools.reduce(pc.or_, map(pc.not_equal, columns, row)) for row in (header.names, [""] * len(names))]
    return dict(enumerate(cells.filter(pc.and_(*kept)) for cells in columns))


def _parquet_columns(path: Path, names: list[str], wanted: set[int]) -> dict[int, Any]:
    with pq.ParquetFile(path, read_dictionary=[names[i] for i in wanted]) as file:
        if file.metadata.num_rows > MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
        table = file.read([names[i] for i in wanted], use_threads=False)
    table.validate(full=True)
    if nested := [field.name for field in table.schema if pa.types.is_nested(field.type)]:
        raise InputError(f"{path}: {nested[0]!r} has several values in a cell. Give each score a row of its own.")
    return {i: table[names[i]].combine_chunks() for i in wanted}


def _holds(texts: Any, characters: bytes) -> bool:
    joined = bytes(texts.buffers()[2] or b"")
    return any(character in joined for character in characters)


def _text(cell: Any) -> str:
    return str(cell.as_py()) if cell.is_valid else ""


def _distinct(cells: Any) -> tuple[list[str], Ints]:
    """A column's texts in the order of their first use, and which of them each row has."""
    encoded = cells.dictionary_encode()
    used = encoded.indices.dictionary_encode(null_encoding="encode")
    numbers: dict[str, int] = {}
    texts = ("" if value is None else str(value) for value in encoded.dictionary.take(used.dictionary).to_pylist())
    codes = np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int64)
    return list(numbers), codes[used.indices.to_numpy()]


def _positions(cells: Any) -> Floats:
    """The cells as frame or step numbers: negative or NaN where a cell is not one."""
    if cells.type == pa.string() and pc.all(pc.ascii_is_decimal(cells)).as_py():
        cells = cells.cast(pa.float64())
    elif not pa.types.is_integer(cells.type):
        texts, codes = _distinct(cells)
        cells = pa.array(map(_position, texts), pa.int64()).take(codes)
    return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)


def _position(text: str) -> int:
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    return int(re.sub(r"\D", "", text)) if len(text) < 20 and _GROUPED.fullmatch(text) else -1


def _scores(table: _Columns, column: int) -> Floats:
    """The cells as numbers: NaN where a cell is not one."""
    cells = table.cells[column]
    if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        cells = cells.cast(pa.string())
        if _holds(cells, b","):
            _check_decimal_marks(cells, table)
            cells = pc.replace_substring(cells, ",", ".")
        try:
            cells = cells.cast(pa.float64())
        except pa.ArrowInvalid:  # its message names no row, so let the caller find the cell
            cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None).cast(pa.float64())
    return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)


def _check_decimal_marks(cells: Any, table: _Columns) -> None:
    """Refuse doubtful separators. 1,234 is a decimal only beside a score such as 0,5, and then 1.234 is doubtful."""
    grouped = pc.match_substring_regex(cells, r"^[1-9]\d{0,2}[.,]\d{3}$")
    if not pc.any(grouped).as_py():
        return
    commas = pc.match_substring(cells, ",")
    doubtful = pc.and_not(grouped, commas) if pc.any(pc.and_not(commas, grouped)).as_py() else commas
    if (row := pc.index(doubtful, True).as_py()) >= 0:
        raise InputError(
            f"{table.where(row)}: {_text(cells[row])!r} may be a decimal or grouped thousands. Save the scores "
            "with decimal points and no thousands separator."
        )


def _in_order(positions: Floats, scores: Floats, first: float, where: str) -> tuple[Floats, int]:
    """(position, score) pairs, and by how much their positions rise. All videos count from 0, or all from 1."""
    order = positions.argsort(kind="stable")
    positions = positions[order]
    gaps = np.diff(positions)
    if (gaps == 0).any():
        raise InputError(f"{where} has position {positions[np.argmin(gaps)]:.0f} twice. Keep one.")
    if positions[0] != first:
        raise InputError(f"{where} begins at position {positions[0]:.0f}; it should begin at {first:.0f}.")
    if len(gaps) and gaps.min() != gaps.max():
        after = positions[np.argmax(gaps > gaps.min())]
        raise InputError(f"{where} has no score at position {after + gaps.min():.0f}. Add the missing rows.")
    return np.column_stack((positions, scores[order])), int(gaps.max(initial=0))
