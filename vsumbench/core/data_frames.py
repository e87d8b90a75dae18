"""Each video's answer in a pandas DataFrame, for `Predictions.from_frame`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vsumbench.core.choices import SpanUnit
from vsumbench.core.errors import InputError, listed
from vsumbench.core.spans import Spans

if TYPE_CHECKING:
    import pandas as pd

_POSITIONS: tuple[SpanUnit, ...] = ("frame", "step", "shot")


class FrameColumns(NamedTuple):
    video: str
    score: str | None
    position: str | None
    start: str | None
    end: str | None
    fold: str | None

    def found_in(self, frame: "pd.DataFrame") -> "FrameColumns":
        """With the names that were left out, where the frame has a column of that name."""
        names = list(frame.columns)
        if missing := [name for name in self if name is not None and names.count(name) != 1]:
            raise InputError(f"The data frame needs one column {missing[0]!r}. It has {listed(names, 20)}.")
        own = {role: role for role in ("score", "fold") if role in names and getattr(self, role) is None}
        found = self._replace(**own)
        if not (found.position or found.start or found.end):
            found = found._replace(position=next((name for name in _POSITIONS if name in names), None))
        if not found.position:
            found = found._replace(**{e: e for e in ("start", "end") if e in names and getattr(found, e) is None})
        if bool(found.start) != bool(found.end) or (found.start and found.position) or not any(found[1:4]):
            raise InputError(f"Name score=, position=, or start= and end= among the columns {listed(names, 20)}.")
        return found


def unit_named(column: str) -> SpanUnit:
    for unit in _POSITIONS:
        if unit == column:
            return unit
    raise InputError(f"Say what {column!r} counts, as in unit='frame'.")


def answers_in(frame: "pd.DataFrame", columns: FrameColumns, unit: SpanUnit | None) -> dict[int | None, dict[str, Any]]:
    """An answer is None where a video has no span."""
    by = [name for name in (columns.video, columns.fold) if name]
    if frame[by].isna().any(axis=None) or (columns.fold and frame[columns.fold].dtype.kind not in "iu"):
        raise InputError("Every row of the data frame needs its video, and a whole number as its fold if it has one.")
    folds: dict[int | None, dict[str, Any]] = defaultdict(dict)
    for (video, *fold), rows in frame.groupby(by, sort=False, observed=True):
        try:
            folds[int(fold[0]) if fold else None][str(video)] = _answer(rows, columns, unit)
        except InputError as error:
            raise InputError(f"The data frame, {video}: {error}") from None
    return dict(folds)


def _answer(rows: "pd.DataFrame", columns: FrameColumns, unit: SpanUnit | None) -> Any:
    if columns.start:
        if rows[[columns.start, columns.end]].isna().all(axis=None):
            return None
        named = [name for name in (columns.start, columns.end, columns.score) if name]
        return Spans(rows[named].to_numpy(object), unit or "second")
    if not columns.position:
        values = rows[columns.score].tolist()
        return values[0] if len(values) == 1 and not isinstance(values[0], int | float) else values
    if rows[columns.position].dtype.kind not in "iuf":
        raise InputError(f"{columns.position!r} must hold numbers.")
    rows = rows.sort_values(columns.position)
    positions = rows[columns.position].to_numpy(np.float64)
    if not columns.score:
        return Spans(np.column_stack((positions, positions + 1)), unit or "frame")
    if unit == "frame":
        return rows[[columns.position, columns.score]].to_numpy()
    if not np.array_equal(positions, np.arange(len(positions))):
        raise InputError(f"its {unit}s must count 0, 1, 2, ..., but are {listed(f'{each:g}' for each in positions)}.")
    return rows[columns.score].to_numpy()
