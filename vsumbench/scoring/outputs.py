"""Checking one video's values: length, range and, for a summary, the budget."""

from collections.abc import Callable, Iterable

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Video
from vsumbench.scoring.prepared import Output, Prepared
from vsumbench.summary.hold import hold, run_starts

MAX_SCORE = 1e30  # sums of more would overflow float32


def sigmoid(scores: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -scores))


def _minmax(scores: Floats) -> Floats:
    low, high = scores.min(), scores.max()
    return (scores - low) / (high - low) if high > low else np.full_like(scores, 0.5)


RESCALE: dict[str, Callable[[Floats], Floats]] = {"sigmoid": sigmoid, "minmax": _minmax}


def check_reading(rescale: str | None, kind: str | None) -> None:
    if rescale is not None and rescale not in RESCALE:
        raise unknown_name("rescaling", rescale, RESCALE)
    if kind not in (None, "scores", "summary"):
        raise unknown_name("kind of predictions", kind, ("scores", "summary"))


class LengthError(InputError):
    """A video's values fit neither its steps nor its frames."""


def is_summary(videos: Iterable[tuple[Video, Floats]]) -> bool:
    return all(len(values) == v.n_frames and ((values == 0) | (values == 1)).all() for v, values in videos)


def _rows(values: Floats, video: Video, time_base: TimeBase | None, where: str) -> tuple[Floats, Ints]:
    if time_base is not None:
        if len(values) not in time_base.lengths(video):
            fitting = " or ".join(map(str, time_base.lengths(video)))
            raise LengthError(f"{where} has {len(values)} values, but {time_base} makes {fitting}.")
        return values, time_base.starts(video, len(values))
    if len(values) == video.n_steps:
        return values, video.picks
    if len(values) == video.n_frames:
        starts = run_starts(values)
        return values[starts], starts
    raise LengthError(
        f"{where} has {len(values)} values; it needs {video.n_steps} (one per step) or {video.n_frames} (one per "
        "frame). Nothing is padded or trimmed. For another rate, give --seconds-per-row or --frames-per-row."
    )


def scores_output(
    values: Floats, video: Video, time_base: TimeBase | None, rescale: str | None, knapsack: bool, where: str
) -> Output:
    scores, starts = _rows(values, video, time_base, where)
    low, high = scores.min(), scores.max()
    if max(high, -low) > MAX_SCORE:
        position = np.abs(values).argmax()
        raise InputError(f"{where} has {values[position]:g} at position {position}; the limit is {MAX_SCORE:g}.")
    if low < 0 and knapsack and rescale is None:
        raise InputError(
            f"{where} has negative scores ({low:g} at position {values.argmin()}), and the knapsack never takes "
            "a shot below 0. Use --rescale sigmoid for logits, or --rescale minmax (in Python, rescale=). "
            "Rank metrics alone need neither: --metrics kendall,spearman."
        )
    return Output(scores, RESCALE[rescale](scores) if rescale else scores, starts)


def summary_output(values: Floats, prepared: Prepared, time_base: TimeBase | None, where: str) -> Output:
    video = prepared.video
    rows, starts = _rows(values, video, time_base, where)
    if (odd := (values != 0) & (values != 1)).any():
        raise InputError(f"{where} is a summary, but has {values[odd.argmax()]:g} at position {odd.argmax()}.")
    summary = hold(rows > 0, starts, video.n_frames)
    if (size := int(summary.sum())) > prepared.capacity:
        raise InputError(
            f"{where} is a summary of {size / video.n_frames:.1%} of the video ({size} frames), over the budget "
            f"of {prepared.protocol.budget:.0%} ({prepared.capacity} frames). Shorten it; if these 0s and 1s "
            "are scores, say --kind scores."
        )
    return Output(rows, rows, starts, summary)
