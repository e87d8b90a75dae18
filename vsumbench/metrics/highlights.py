"""The average precisions of highlight benchmarks, which differ from scikit-learn's. Without a positive, they are 0."""

import numpy as np

from vsumbench.core.arrays import Array, Floats, Mask


def trapezoid_precisions(scores: Floats, positives: Mask, top: int | None = None) -> Floats:
    """(clips,) scores against each row of (rows, clips) positives, as Sun et al. (2014) and UMT have it.

    With P(j) the precision among the first j clips and P(0) = 1, it is the mean of (P(j - 1) + P(j)) / 2 over the
    positive ranks j, among the `top` best clips or all. Ties go to the earlier clip.
    """
    hits = positives[:, np.argsort(-scores, kind="stable")[:top]]
    found = hits.cumsum(axis=1)
    precision = found / np.arange(1, hits.shape[1] + 1)
    before = np.concatenate((np.ones((len(hits), 1)), precision[:, :-1]), axis=1)
    return (hits * (before + precision)).sum(axis=1) / (2 * np.maximum(found[:, -1], 1))


def interpolated_precisions(scores: Floats, positives: Mask) -> Floats:
    """(clips,) scores against each row of (rows, clips) positives, as Moment-DETR has it.

    Equal scores form one threshold, and each precision becomes the largest at that or any lower threshold. The
    result is their plain mean over the thresholds at which recall grows, however much it grows.
    """
    order = np.argsort(-scores)
    lasts = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = positives[:, order].cumsum(axis=1)[:, lasts]
    best = np.maximum.accumulate((found / (lasts + 1))[:, ::-1], axis=1)[:, ::-1]
    grows = np.diff(found, axis=1, prepend=0) > 0
    return (best * grows).sum(axis=1) / np.maximum(grows.sum(axis=1), 1)


def above_median(ratings: Array) -> Mask:
    """(annotators, clips): strictly above the annotator's median, which is the lower of two middle values."""
    return np.asarray(ratings > np.sort(ratings, axis=1)[:, (ratings.shape[1] - 1) // 2, None])
