"""Stretches of a video, as an annotator marks them or a method names them, and the frames that they cover."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.choices import SpanUnit
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.time_base import parse_seconds, shot_starts
from vsumbench.core.video import Video

LATE_SECONDS = 1  # people and models round times, so a span may end this long after its video
TIME = r"(?:\d{1,3}:){0,2}\d{1,9}(?:\.\d+)?"
SPAN = re.compile(rf"(?<![\d:.])({TIME}) ?s?\s{{0,3}}(?:-->|[-\u2013\u2014]|to)\s{{0,3}}({TIME})(?: ?s\b)?")
"""Finds `0:12-0:31`, `12s to 31.5s` and the like in a text. Its two groups are times that `Spans` takes."""


class PastEndError(InputError):
    """A span lies past its video's end. `index` says which."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


@dataclass(frozen=True, eq=False, init=False)
class Spans:
    """Stretches of one video. Without scores they are a summary. With scores they are scores, and 0 elsewhere.

    A span holds its start and not its end. Where spans overlap, the highest score counts.

    Args:
        spans: `(start, end)`, `(start, end, score)` or a text such as `"0:12-0:31"` for each span. A time in seconds
            may be a clock time such as `"1:15.5"`. Scores are 0 or above.
        unit: What the starts and ends count, from 0: `"second"`, `"frame"`, `"step"` or `"shot"`.

    Attributes:
        bounds: (spans, 2) starts and ends.
        scores: (spans,) scores, or None.

    Example:
        ```python
        print(vb.Spans([(2, 4), "0:12-0:15.5"]).bounds)
        ```
    """

    bounds: Floats
    scores: Floats | None
    unit: SpanUnit

    def __init__(self, spans: Iterable[Sequence[float | str] | str], unit: SpanUnit = "second") -> None:
        if unit not in get_args(SpanUnit):
            raise unknown_name("unit of spans", unit, get_args(SpanUnit))
        given = [spans] if isinstance(spans, str) else _as_list(spans)
        rows = [[_number(value, unit) for value in row] for span in given for row in _rows_of(span)]
        widths = {len(row) for row in rows} or {2}
        if widths not in ({2}, {3}):
            raise InputError("Give every span as (start, end), or every span as (start, end, score).")
        for start, end, *score in rows:
            if not 0 <= start < end:
                raise InputError(f"A span starts at 0 or later and ends after its start; found {start:g} to {end:g}.")
            if unit != "second" and (start % 1 or end % 1):
                raise InputError(f"A span of {unit}s has whole numbers; found {start:g} to {end:g}.")
            if score and score[0] < 0:
                raise InputError(f"A span has the score {score[0]:g}, below the 0 that holds outside every span.")
        table = np.array(rows, np.float64).reshape(len(rows), widths.pop())
        object.__setattr__(self, "bounds", table[:, :2])  # the class is frozen
        object.__setattr__(self, "scores", table[:, 2] if table.shape[1] == 3 else None)
        object.__setattr__(self, "unit", unit)

    @classmethod
    def of_indices(cls, indices: Iterable[int], unit: SpanUnit) -> "Spans":
        """A summary of these frames, steps or shots, counted from 0."""
        return cls([(index, index + 1) for index in map(partial(_number, unit=unit), _as_list(indices))], unit)

    def __len__(self) -> int:
        return len(self.bounds)

    def to_list(self) -> list[list[float]]:
        """The spans as the constructor takes them."""
        table = self.bounds if self.scores is None else np.column_stack((self.bounds, self.scores))
        return list(table.tolist())

    def frame_bounds(self, video: Video, times: Floats | None = None, unseen: float = 0) -> Ints:
        """(spans, 2): each span's first frame, and the frame after its last. A span past the end is an error.

        In seconds, a span has the frames whose middles it holds, and at least one. `times` has each frame's start and
        then the video's end, if the frame rate varies. The real video may last `unseen` seconds longer.
        """
        if self.unit != "second":
            edges = np.append(_first_frames(video, self.unit), video.n_frames)
            self._check_end(len(edges) - 1, late=0)
            return np.asarray(edges[self.bounds.astype(np.int64)])
        if times is None:
            if not video.fps:
                raise InputError(f"The frame rate of {video.id} is not known. Give its spans in frames or steps.")
            times = np.arange(video.n_frames + 1) / video.fps
        # Where a frame is a clip of several seconds, the dataset has left out the last, partial one.
        self._check_end(times[-1], late=unseen + max(LATE_SECONDS, times[-1] - times[-2]))
        frames = np.searchsorted((times[:-1] + times[1:]) / 2, self.bounds)
        short = frames[:, 0] == frames[:, 1]
        holding = np.searchsorted(times[:-1], self.bounds[short].mean(axis=1), "right") - 1
        frames[short] = holding[:, None] + (0, 1)
        return np.asarray(frames)

    def on_frames(self, video: Video, times: Floats | None = None, unseen: float = 0) -> Floats:
        """A value for each frame: its span's score, or 1 if spans have no scores, and 0 outside every span."""
        scores = np.ones(len(self)) if self.scores is None else self.scores
        values, bounds = np.zeros(video.n_frames), self.frame_bounds(video, times, unseen).tolist()
        for span in np.argsort(scores):
            values[slice(*bounds[span])] = scores[span]
        return values

    def _check_end(self, end: float, late: float) -> None:
        if len(past := np.flatnonzero(self.bounds[:, 1] > end + late)):
            first, last = self.bounds[past[0]]
            message = (
                f"the span from {first:g} to {last:g} is past the end of the video, which has {end:.6g} {self.unit}s."
            )
            raise PastEndError(message, int(past[0]))


def _first_frames(video: Video, unit: SpanUnit) -> Ints:
    if unit == "frame":
        return np.arange(video.n_frames)
    return video.picks if unit == "step" else shot_starts(video)


def _as_list(values: object) -> list[object]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, Iterable) or isinstance(values, dict):
        raise InputError(f"Give a list of spans, each as (start, end) or (start, end, score); found {values!r:.40}.")
    return list(values)


def _rows_of(span: object) -> Sequence[Sequence[object]]:
    """A text may hold several spans, between commas, semicolons or line ends."""
    if not isinstance(span, str):
        return [_as_list(span)]
    found = [SPAN.fullmatch(part.strip()) for part in re.split(r"[,;\n]", span.strip())]
    if not all(found):
        raise InputError(f"{span!r:.60} is not a span such as 0:12-0:31.")
    return [match.groups() for match in found if match]


def _number(value: object, unit: SpanUnit) -> float:
    if isinstance(value, str) and re.fullmatch(TIME, value.strip()):
        if ":" in value and unit != "second":
            raise InputError(f"{value!r} is a clock time, and no number of {unit}s.")
        return parse_seconds(value)
    value = value.item() if hasattr(value, "item") and not np.ndim(value) else value  # type: ignore[arg-type]
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e30:
        raise InputError(f"A span has {value!r:.40}. Give a number, or a time such as 1:15.5.")
    return float(value)
