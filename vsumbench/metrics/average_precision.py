"""Average precision, and highlight detection as Mr.HiSum scores it (mAP@50 and mAP@15)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Array, Floats, Ints, Mask
from vsumbench.core.errors import InputError
from vsumbench.summary.batches import Joined
from vsumbench.summary.hold import merged_starts, row_lengths
from vsumbench.summary.select import check_share, top_frames


def clip_starts(n_frames: int, fps: float, seconds: float = 5) -> Ints:
    """The first frame of each clip. A frame belongs to the clip in which it begins."""
    span = max(fps * seconds, 1)
    starts = np.ceil(np.arange(math.ceil(n_frames / span)) * span - 1e-9).astype(np.int64)
    return starts[starts < n_frames]


class ClipMeans:
    """Averages rows that begin at `starts` over clips, on a scale of 0 to 1 that keeps the means' order."""

    def __init__(self, clips: Ints, starts: Ints, n_frames: int) -> None:
        cuts = merged_starts(clips, starts)
        self.rows = np.searchsorted(starts, cuts, "right") - 1
        self.firsts = np.searchsorted(cuts, clips)
        clip_lengths = row_lengths(clips, n_frames)[np.searchsorted(clips, cuts, "right") - 1]
        self.weights = row_lengths(cuts, n_frames) / clip_lengths

    def __call__(self, scores: Floats, digits: int = 12) -> Floats:
        return clip_means([self], [scores], digits)[0]


def clip_means(videos: Sequence[ClipMeans], scores: Sequence[Floats], digits: int = 12) -> list[Floats]:
    """Each video's clip means. They are rounded, so that equal means tie whatever the order of their sums."""
    own_rows, own_firsts = [video.rows for video in videos], [video.firsts for video in videos]
    rows, pieces, clips, shifted = Joined(scores), Joined(own_rows), Joined(own_firsts), np.concatenate(scores)
    shifted -= rows.spread(np.minimum.reduceat(shifted, rows.starts))
    weighted = shifted[pieces.indices(own_rows, rows)] * np.concatenate([video.weights for video in videos])
    means = np.add.reduceat(weighted, clips.indices(own_firsts, pieces))
    scales = 10.0**digits / np.maximum(np.maximum.reduceat(shifted, rows.starts), 1e-280)
    return clips.apart(np.rint(means * clips.spread(scales)) / 10.0**digits)


def positive_clips(reference: Array, starts: Ints, clips: Ints, n_frames: int, shares: list[float]) -> Mask:
    """The (shares, clips) mask of the top clips. References are often float32, so their means tie at six digits."""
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
    precisions = (sums / np.maximum(counts, 1)).astype(object)
    precisions[counts == 0] = None
    return list(precisions.T.tolist())


def average_precision(scores: ArrayLike, positives: ArrayLike) -> float | None:
    """Compute the average precision of a ranking: the mean of the precision at each positive item.

    Tied scores share one threshold, and nothing is interpolated, as in scikit-learn's `average_precision_score`.

    Args:
        scores: Shape (items,). A higher score ranks first.
        positives: Shape (items,). An item is positive if its value is above 0.

    Returns:
        A fraction, or None if no item is positive.

    Raises:
        InputError: The shapes differ, or a value is not finite.

    Example:
        ```python
        from vsumbench.metrics import average_precision

        # The positives rank first and fourth: (1/1 + 2/4) / 2.
        assert average_precision([0.9, 0.8, 0.7, 0.6], [1, 0, 0, 1]) == 0.75
        ```
    """
    values, labels = _same_shape(scores, positives)
    return average_precisions([values], [labels[None] > 0])[0][0]


def highlight_average_precision(
    scores: ArrayLike, reference: ArrayLike, fps: float, share: float = 0.5, clip_seconds: float = 5
) -> float | None:
    """Compute how well predicted scores find a video's best clips, as Mr.HiSum does.

    The scores and the reference are both averaged over clips. The last clip may be shorter than the others. The
    reference's top `floor(share * clips)` clips are positive, and the earlier clip wins a tie. The value is the
    `average_precision` of the clips' scores. Its mean over videos is mAP@50 with `share=0.5`, and mAP@15 with 0.15.

    Args:
        scores: Predicted scores, of shape (frames,).
        reference: The annotated importance, of shape (frames,).
        fps: Frames per second. Give 1 if there is a value for each second.
        share: The share of clips that are positive.
        clip_seconds: The length of a clip.

    Returns:
        A fraction, or None if the video is too short to have a positive clip, as for 15% of a 30-second video.

    Raises:
        InputError: The shapes differ, a value is not finite, or `fps`, `share` or `clip_seconds` is out of range.

    Example:
        ```python
        import numpy as np

        from vsumbench.metrics import highlight_average_precision

        # Four clips of five seconds. The first two are positive, and rank first and fourth.
        reference = np.repeat([4, 3, 2, 1], 5)
        scores = np.repeat([0.9, 0.1, 0.5, 0.4], 5)
        assert highlight_average_precision(scores, reference, fps=1) == 0.75
        ```
    """
    values, truth = _same_shape(scores, reference)
    if not (0 < fps < math.inf and 0 < clip_seconds < math.inf):
        raise InputError(f"fps and clip_seconds must be positive; found {fps} and {clip_seconds}.")
    check_share(share)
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
