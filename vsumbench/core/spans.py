"""Stretches of a video, as an annotator marks them or a method names them, and the frames that they cover."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.time_base import parse_seconds
from vsumbench.core.video import Video

SpanUnit = Literal["second", "frame", "step", "shot"]
_CLOCK = re.compile(r"(?:\d{1,3}:){0,2}\d{1,9}(?:\.\d*)?")


@dataclass(frozen=True, eq=False, init=False)
class Spans:
    """Stretches of one video. Without scores they are a summary. With scores they are scores, and 0 elsewhere.

    A span holds its start and not its end. Where spans overlap, the highest score counts.

    Args:
        spans: `(start, end)` or `(start, end, score)` for each span. A time in seconds may be a clock time such as
            `"1:15.5"`.
        unit: What the starts and ends count, from 0: `"second"`, `"frame"`, `"step"` or `"shot"`.

    Attributes:
        bounds: (spans, 2) starts and ends.
        scores: (spans,) scores, or None.

    Example:
        ```python
        print(vb.Spans([(2, 4), ("0:12", "0:15.5")]).bounds)
        ```
    """

    bounds: Floats
    scores: Floats | None
    unit: SpanUnit

    def __init__(self, spans: Iterable[Sequence[float | str]], unit: SpanUnit = "second") -> None:
        if unit not in get_args(SpanUnit):
            raise unknown_name("unit of spans", unit, get_args(SpanUnit))
        rows = [[_number(value) for value in span] for span in spans]
        widths = {len(row) for row in rows} or {2}
        if widths not in ({2}, {3}):
            raise InputError("Give every span as (start, end), or every span as (start, end, score).")
        table = np.array(rows, np.float64).reshape(len(rows), widths.pop())
        for start, end, *_ in rows:
            if not 0 <= start < end:
                raise InputError(f"A span starts at 0 or later and ends after its start; found {start:g} to {end:g}.")
        object.__setattr__(self, "bounds", table[:, :2])  # the class is frozen
        object.__setattr__(self, "scores", table[:, 2] if table.shape[1] == 3 else None)
        object.__setattr__(self, "unit", unit)

    def __len__(self) -> int:
        return len(self.bounds)

    def frame_bounds(self, video: Video) -> Ints:
        """(spans, 2): each span's first frame, and the frame after its last."""
        if self.unit == "second":
            if not video.fps:
                raise InputError(f"The frame rate of {video.id} is not known. Give its spans in frames or steps.")
            return np.floor(self.bounds * video.fps + 0.5).clip(max=video.n_frames).astype(np.int64)
        if self.unit == "frame":
            return self.bounds.clip(max=video.n_frames).astype(np.int64)
        edges = np.append(video.picks if self.unit == "step" else video.shots[:, 0], video.n_frames)
        return edges[self.bounds.clip(max=len(edges) - 1).astype(np.int64)]

    def on_frames(self, video: Video) -> Floats:
        """A value for each frame: its span's score, or 1 if spans have no scores, and 0 outside every span."""
        scores = np.ones(len(self)) if self.scores is None else self.scores
        values, bounds = np.zeros(video.n_frames), self.frame_bounds(video)
        for span in np.argsort(scores):
            values[slice(*bounds[span])] = scores[span]
        return values


def _number(value: object) -> float:
    if isinstance(value, str) and _CLOCK.fullmatch(value.strip()):
        return parse_seconds(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"A span has {value!r:.40}. Give a number, or a time such as 1:15.5.")
    return float(value)
