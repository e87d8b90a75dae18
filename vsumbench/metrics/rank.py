"""Kendall's tau-b and Spearman's rho over frames, averaged over annotators.

A correlation with anything constant counts as 0. Held scores and annotations are constant over long runs, so
everything here works on runs weighted by their frames, and gives what SciPy gives on the frames themselves.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Array, Floats, Ints, digest
from vsumbench.core.errors import InputError
from vsumbench.summary.batches import Joined, in_batches
from vsumbench.summary.hold import hold, merged_starts, row_lengths, run_starts

# Counting by level costs rows x levels. With more levels than this, working on the frames is cheaper.
MAX_LEVELS = 32
# Videos this short with one annotator are correlated frame by frame, since many then fit in one batch.
SHORT_FRAMES = 1000


class Rankings:
    """Annotators' orderings of one video's frames, from (annotators, frames) values."""

    def __init__(self, ratings: Array) -> None:
        self.n_frames = ratings.shape[1]
        self.starts = run_starts(ratings)
        self.levels = _levels(ratings[:, self.starts])

    @cached_property
    def digest(self) -> str:
        """A digest of the orderings alone. Rescaling the ratings does not change it."""
        return digest(self.n_frames, self.starts.astype(np.int64), self.levels)


def _levels(rows: Array) -> Ints:
    """Each value's place among the distinct values of its row, from 0."""
    each, order = np.arange(len(rows))[:, None], rows.argsort(axis=1)
    ordered, levels = rows[each, order], np.zeros(rows.shape, np.int64)
    levels[each, order[:, 1:]] = (ordered[:, 1:] != ordered[:, :-1]).cumsum(axis=1)
    return levels


class Correlator:
    """Correlates scores whose rows begin at `starts` with the rankings. Prepared once, called on new scores.

    Spearman: the annotators' standardised ranks, averaged and summed over each row, leave one dot product.

    Kendall: for levels a and b, sign(a - b) = sum over odd j of U_j(a) V_j(b) - V_j(a) U_j(b), where U_j marks
    the levels j and j + 1 and V_j the levels up to j. Concordant minus discordant pairs is therefore a sum of
    U times the running total of V in order of score: two columns for an annotator with five levels.
    """

    def __init__(self, rankings: Rankings, starts: Ints) -> None:
        self._rankings, self._starts = rankings, starts
        n = rankings.n_frames
        self._lengths = row_lengths(starts, n).astype(np.float64)
        levels = rankings.levels[rankings.levels.any(axis=1)]  # a constant annotator adds 0
        highest = levels.max(axis=1)
        depth = int(highest.max(initial=0)) + 1
        self._by_level = depth <= MAX_LEVELS
        labels = levels + depth * np.arange(len(levels))[:, None]
        run_lengths = np.tile(row_lengths(rankings.starts, n), len(levels))
        counts = np.bincount(labels.ravel(), run_lengths, depth * len(levels)).reshape(-1, depth)
        centred = counts.cumsum(axis=1) - (counts + n) / 2
        ranks = (centred / np.sqrt((counts * centred**2).sum(axis=1, keepdims=True))).take(labels).sum(axis=0)
        scales = 1 / np.sqrt((n * n - (counts * counts).sum(axis=1, keepdims=True)) / 2)
        odd = np.arange(1, depth if self._by_level else 0, 2)
        who, which = np.nonzero(odd <= highest[:, None])
        own, level = levels[who], odd[which, None]
        upper, lower = ((own == level) | (own == level + 1)) * scales[who], own <= level
        padding = np.zeros((len(upper) % 2, len(ranks)))  # to an even number of columns, for _running_totals
        annotators, columns = len(rankings.levels), len(upper) + len(padding)
        totals = self._row_totals(np.vstack((ranks, upper, padding, lower, padding)).T)
        self._ranks = totals[:, 0] / annotators
        self._upper = totals[:, 1 : 1 + columns] / annotators
        self._lower = np.ascontiguousarray(totals[:, 1 + columns :])
        self._across = float(self._upper.sum(axis=0) @ self._lower.sum(axis=0))
        self._within_rows = _dot(self._upper, self._lower)

    def _row_totals(self, per_run: Floats) -> Floats:
        """(runs, columns) values that hold for each frame of a run -> (rows, columns) sums over frames."""
        runs = self._rankings.starts
        cuts = merged_starts(runs, self._starts)
        pieces = per_run[np.searchsorted(runs, cuts, "right") - 1]
        pieces *= row_lengths(cuts, self._rankings.n_frames)[:, None]
        if len(cuts) == len(self._starts):
            return pieces
        return np.add.reduceat(pieces, np.searchsorted(cuts, self._starts), axis=0)

    def __call__(self, scores: Floats) -> tuple[float, float]:
        """(tau, rho) of one score for each row."""
        n = self._rankings.n_frames
        order = scores.argsort()
        ordered = scores[order]
        if ordered[0] == ordered[-1]:
            return 0.0, 0.0
        lengths, ranks = self._lengths[order], self._ranks[order]
        upper, totals = self._upper.take(order, axis=0), _running_totals(self._lower.take(order, axis=0))
        rises = ordered[1:] != ordered[:-1]
        if rises.all():
            pairs = 2 * _dot(upper, totals) - self._within_rows
        else:
            # A row counts the totals before its tie and after it. Summing each tie's rows would take far longer.
            tied = np.flatnonzero(np.concatenate(([True], rises)))
            sizes = row_lengths(tied, len(scores))
            around = totals.take(tied + sizes - 1, axis=0)
            around[1:] += around[:-1]
            pairs = _dot(upper, around.repeat(sizes, axis=0))
            lengths, ranks = np.add.reduceat(lengths, tied), np.add.reduceat(ranks, tied)
        centred = lengths.cumsum() - (lengths + n) / 2
        rho = float(centred @ ranks) / math.sqrt(lengths @ (centred * centred))
        if not self._by_level:
            return self._tau_over_frames(scores), _clipped(rho)
        surplus = pairs - self._across
        return _clipped(surplus / math.sqrt((n * n - lengths @ lengths) / 2)), _clipped(rho)

    def _tau_over_frames(self, scores: Floats) -> float:
        rankings, n = self._rankings, self._rankings.n_frames
        frames, rows = hold(scores, self._starts, n), hold(rankings.levels, rankings.starts, n)
        taus = [tau for some in in_batches(rows, len) for tau, _ in frame_correlations([frames] * len(some), some)]
        return sum(taus) / len(taus)


def frame_correlations(scores: Sequence[Floats], levels: Sequence[Ints]) -> list[tuple[float, float]]:
    """(tau, rho) for each pair of (frames,) scores and (frames,) levels from 0."""
    frames = Joined(scores)
    order = frames.indices([each.argsort() for each in scores], frames)
    first, after = frames.ties(np.concatenate(scores)[order])
    rated = np.concatenate(levels)[order]
    depth, n = int(rated.max()).bit_length(), frames.lengths
    joint = n  # each frame counts those that tie with it in both, itself included
    if (score_ties := frames.sums(after - first)).sum() > len(order):
        both = np.sort(first << depth | rated)  # tied scores by rising level, so that they make no inversion
        rated, (begin, end) = both & (2**depth - 1), frames.ties(both)
        joint = frames.sums(end - begin)
    labels = frames.spread(np.arange(len(n)) << depth) | rated
    counts = np.bincount(labels, minlength=len(n) << depth).reshape(len(n), -1)
    level_ties = (counts * counts).sum(axis=1)
    surplus = (n * n - score_ties - level_ties + joint) // 2 - 2 * _inversions(labels, depth, frames)
    tau = _ratio(surplus, (n * n - score_ties) / 2, (n * n - level_ties) / 2)

    # Twice the centred ranks: whole numbers, so a video's sums do not depend on the others.
    own = (first + after - frames.spread(2 * frames.starts + n)).astype(np.float64)
    theirs = (2.0 * counts.cumsum(axis=1) - counts - n[:, None]).ravel()[labels]
    rho = _ratio(frames.sums(own * theirs), frames.sums(own * own), frames.sums(theirs * theirs))
    return list(zip(tau, rho, strict=True))


def _inversions(labels: Ints, depth: int, frames: Joined) -> Ints:
    """For each video, the number of pairs in falling order. A label is the video's number, then `depth` bits of level.

    Take the labels that agree above some bit. Sorting them by that bit moves each 1 past the 0s that follow it. Those
    are the falling pairs that this bit decides, so the distance that the 1s move is their number.
    """
    places = np.arange(len(labels)) - frames.spread(frames.starts)
    width = int(frames.lengths.max()).bit_length() + 1
    kind: type[np.unsignedinteger] = np.uint32 if len(frames.lengths) << (depth + width) < 2**32 else np.uint64
    keys, middle = labels.astype(kind), places.astype(kind) << 1
    ordered, moved = np.sort(keys), np.zeros(len(keys), kind)
    for _ in range(depth):
        bits = keys & 1
        keys >>= 1
        grouped = keys << width | middle | bits
        grouped.sort()
        moved += (ordered & 1) + (~grouped & 1)  # 1 too many, since the type has no sign
        ordered >>= 1
    return frames.sums((moved.astype(np.int64) - depth) * places)


def _ratio(product: Array, one: Floats, other: Floats) -> list[float]:
    norm = np.sqrt(one * other)
    return list(np.divide(product, norm, out=np.zeros(len(norm)), where=norm > 0).clip(-1, 1).tolist())


def _running_totals(columns: Floats) -> Floats:
    """In place. As complex numbers, two columns are summed in the time of one."""
    pairs = columns.view(np.complex128)
    return pairs.cumsum(axis=0, out=pairs).view(np.float64)


def _dot(a: Floats, b: Floats) -> float:
    # einsum, not BLAS: its threads take longer to wake than these sums take.
    return float(np.einsum("ij,ij->", a, b))


def _clipped(correlation: float) -> float:
    return max(-1.0, min(1.0, correlation))


def rank_correlations(scores: ArrayLike, ratings: ArrayLike) -> tuple[float, float]:
    """(tau, rho) of (frames,) scores against (frames,) or (annotators, frames) ratings."""
    frames, rows = np.asarray(scores, np.float64), np.atleast_2d(ratings)
    if frames.shape != rows.shape[1:] or frames.ndim != 1 or not rows.size:
        raise InputError(
            f"The scores have shape {frames.shape} and the ratings {rows.shape}; they should be (frames,) "
            "and (annotators, frames)."
        )
    if not (np.isfinite(frames).all() and np.isfinite(rows).all()):
        raise InputError("Scores and ratings must be finite.")
    starts = run_starts(frames)
    return Correlator(Rankings(rows), starts)(frames[starts])


def kendall_tau(scores: ArrayLike, ratings: ArrayLike) -> float:
    """Compute Kendall's tau-b between predicted scores and each annotator's ratings, and average over annotators.

    Tau-b is the number of pairs of frames that both put in the same order, minus the number that they put in opposite
    orders, scaled to allow for ties. For one annotator it equals `scipy.stats.kendalltau`, except that a correlation
    with constant scores or ratings counts as 0, not NaN.

    Args:
        scores: Predicted scores, of shape (frames,). Only their order matters.
        ratings: Shape (annotators, frames), such as TVSum's `user_scores`, or (frames,) for one reference.

    Returns:
        The mean correlation, from -1 to 1. Random scores get 0 on average.

    Raises:
        InputError: The shapes do not fit, or a value is not finite.

    Example:
        ```python
        from vsumbench.metrics import kendall_tau

        # Five pairs are in the same order, and one is not: (5 - 1) / 6.
        assert round(kendall_tau([0.1, 0.4, 0.3, 0.9], [1, 2, 3, 4]), 3) == 0.667
        ```
    """
    return rank_correlations(scores, ratings)[0]


def spearman_rho(scores: ArrayLike, ratings: ArrayLike) -> float:
    """Compute Spearman's rho between predicted scores and each annotator's ratings, and average over annotators.

    Rho is the Pearson correlation of the frames' ranks, where tied values share their mean rank. For one annotator it
    equals `scipy.stats.spearmanr`, except that a correlation with constant scores or ratings counts as 0, not NaN.

    Args:
        scores: Predicted scores, of shape (frames,). Only their order matters.
        ratings: Shape (annotators, frames), such as TVSum's `user_scores`, or (frames,) for one reference.

    Returns:
        The mean correlation, from -1 to 1. Random scores get 0 on average.

    Raises:
        InputError: The shapes do not fit, or a value is not finite.

    Example:
        ```python
        from vsumbench.metrics import spearman_rho

        assert round(spearman_rho([0.1, 0.4, 0.3, 0.9], [1, 2, 3, 4]), 3) == 0.8
        ```
    """
    return rank_correlations(scores, ratings)[1]
