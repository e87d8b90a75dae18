"""A user's annotations laid on a video's frames, as TVSum's ratings or SumMe's summaries are."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from vsumbench.builders.annotation_files import Annotations, Span
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError
from vsumbench.core.video import Video
from vsumbench.summary.hold import hold
from vsumbench.summary.select import summarize

LATE_SECONDS = 1.0  # people round a video's length up


def annotated(video: Video, times: Floats, annotations: Annotations, key: str) -> Video:
    where = f"{annotations.path}: {key}"
    values = np.array(
        [
            _from_spans(given, times) if isinstance(given, list) else _from_values(given, video, where)
            for given in annotations.videos[key]
        ]
    )
    gtscore = (values[:, video.picks].mean(axis=0) / annotations.highest).astype(np.float32)
    if not annotations.rated:
        return replace(video, gtscore=gtscore, user_summary=values > 0)
    assert video.shots is not None
    summaries = np.array([summarize(row, video.shots) for row in values])
    small = annotations.highest < 256 and not (values % 1).any()
    return replace(
        video, gtscore=gtscore, user_summary=summaries, user_scores=values.astype(np.uint8 if small else float)
    )


def _from_spans(spans: list[Span], times: Floats) -> Floats:
    """A span has the frames whose middle lies in it. Frames in no span count as 0."""
    for one, other in pairwise(spans):
        if other.start < one.end:
            raise InputError(
                f"{other.where}: the span overlaps that of {one.where}. "
                "If they are two people's, add a column `annotator`."
            )
    middles, values = (times[:-1] + times[1:]) / 2, np.zeros(len(times) - 1)
    for span in spans:
        if span.end > times[-1] + LATE_SECONDS:
            raise InputError(
                f"{span.where}: the span ends at {span.end:g} s, but the video at {times[-1]:.1f} s. "
                "Times are seconds, not frames."
            )
        values[np.searchsorted(middles, span.start) : np.searchsorted(middles, span.end)] = span.score
    return values


def _from_values(values: Floats, video: Video, where: str) -> Floats:
    if len(values) not in (video.n_frames, video.n_steps):
        raise InputError(
            f"{where} has {len(values)} values, but the video has {video.n_frames} frames and {video.n_steps} steps."
        )
    return values if len(values) == video.n_frames else hold(values, video.picks, video.n_frames)
