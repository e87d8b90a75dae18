"""Highlight detection as Mr.HiSum scores it: mAP@50 and mAP@15 are means of these values over videos.

Scores are averaged over clips, the last as short as it is. The top floor(share x clips) clips of the reference
are positive, ties to the earlier. With no positive clip, as for the top 15% of a video of 30 seconds, it is undefined.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Array, Floats, Ints, Mask
from vsumbench.core.errors import InputError
from vsumbench.summary.batches import Joined
from vsumbench.summary.hold import merged_starts, row_lengths
from vsumbench.summary.select import top_frames


def clip_starts(n_frames: int, fps: float, seconds: float = 5) -> Ints:
    """A frame belongs to the clip in which it begins."""
    span = max(fps * seconds, 1)
    starts = np.ceil(np.arange(math.ceil(n_frames / span)) * span - 1e-9).astype(np.int64)
    return starts[starts < n_frames]


class ClipMeans:
    """Clip means of rows that begin at `starts`, on a scale of 0 to 1 that keeps their order."""

    def __init__(self, clips: Ints, starts: Ints, n_frames: int) -> None:
        cuts = merged_starts(clips, starts)
        self.rows = np.searchsorted(starts, cuts, "right") - 1
        self.firsts = np.searchsorted(cuts, clips)
        clip_lengths = row_lengths(clips, n_frames)[np.searchsorted(clips, cuts, "right") - 1]
        self.weights = row_lengths(cuts, n_frames) / clip_lengths

    def __call__(self, scores: Floats, digits: int = 12) -> Floats:
        return clip_means([self], [scores], digits)[0]


def clip_means(videos: Sequence[ClipMeans], scores: Sequence[Floats], digits: int = 12) -> list[Floats]:
    """Rounded, so that clips with equal means tie whatever the order of their sums."""
    own_rows, own_firsts = [video.rows for video in videos], [video.firsts for video in videos]
    rows, pieces, clips, shifted = Joined(scores), Joined(own_rows), Joined(own_firsts), np.concatenate(scores)
    shifted -= rows.spread(np.minimum.reduceat(shifted, rows.starts))
    weighted = shifted[pieces.indices(own_rows, rows)] * np.concatenate([video.weights for video in videos])
    means = np.add.reduceat(weighted, clips.indices(own_firsts, pieces))
    scales = 10.0**digits / np.maximum(np.maximum.reduceat(shifted, rows.starts), 1e-280)
    return clips.apart(np.rint(means * clips.spread(scales)) / 10.0**digits)


def positive_clips(reference: Array, starts: Ints, clips: Ints, n_frames: int, shares: list[float]) -> Mask:
    """(shares, clips). References are often stored as float32, so their means tie at six digits."""
    means = ClipMeans(clips, starts, n_frames)(reference.astype(np.float64), digits=6)
    return np.array([top_frames(means, share) for share in shares])


def padded_clip_means(frames: Array, clips: Ints, span: float) -> Floats:
    """As TripleSumm: the last clip is filled with zeros up to `span` frames."""
    lengths = row_lengths(clips, len(frames)).astype(np.float64)
    lengths[-1] = max(lengths[-1], span)
    return np.add.reduceat(frames, clips, dtype=np.float64) / lengths


def ceiling_clips(means: Floats, shares: list[float]) -> Mask:
    """(shares, clips). As TripleSumm, the top ceil(share x clips) are positive; ties go to the earlier."""
    places = np.argsort(np.argsort(-means, kind="stable"))
    return np.array([places < math.ceil(share * len(means)) for share in shares])


def average_precisions(scores: Sequence[Floats], positives: Sequence[Mask]) -> list[list[float | None]]:
    """For each video, (items,) scores against each row of (rows, items) positives; tied scores share one threshold."""
    items = Joined(scores)
    order = items.indices([each.argsort()[::-1] for each in scores], items)
    _, ends = items.ties(np.concatenate(scores)[order])
    hits = np.concatenate(positives, axis=1).take(order, axis=1)
    running = np.zeros((len(hits), len(order) + 1), np.int64)
    hits.cumsum(axis=1, out=running[:, 1:])
    found = running.take(ends, axis=1) - items.spread(running[:, items.starts])
    sums = items.sums(hits * found / (ends - items.spread(items.starts)))
    counts = found[:, items.starts + items.lengths - 1]
    return list(np.where(counts > 0, (sums / np.maximum(counts, 1)).astype(object), np.array(None)).T.tolist())


def average_precision(scores: ArrayLike, positives: ArrayLike) -> float | None:
    """None if nothing is positive."""
    values, labels = _same_shape(scores, positives)
    return average_precisions([values], [labels[None] > 0])[0][0]


def highlight_average_precision(
    scores: ArrayLike, reference: ArrayLike, fps: float, share: float = 0.5, clip_seconds: float = 5
) -> float | None:
    """(frames,) scores against a (frames,) reference. None if the video is too short to have a positive clip."""
    values, truth = _same_shape(scores, reference)
    n = len(values)
    frames, clips = np.arange(n), clip_starts(n, fps, clip_seconds)
    positives = positive_clips(truth, frames, clips, n, [share])
    return average_precisions([ClipMeans(clips, frames, n)(values)], [positives])[0][0]


def _same_shape(scores: ArrayLike, reference: ArrayLike) -> tuple[Floats, Floats]:
    values, truth = np.asarray(scores, np.float64), np.asarray(reference, np.float64)
    if values.ndim != 1 or values.shape != truth.shape or not values.size:
        raise InputError(f"Scores of shape {values.shape} and a reference of {truth.shape} should both be (n,).")
    if not (np.isfinite(values).all() and np.isfinite(truth).all()):
        raise InputError("Scores and reference must be finite.")
    return values, truth
