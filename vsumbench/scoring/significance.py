"""Intervals and paired tests in which the video is the unit.

A result is a mean over folds of means over categories or videos, which is one weighted mean over distinct videos. A
video that is tested in several folds, by several seeds or with several queries, is resampled and permuted as a whole,
and so are the clips of one upload: their values are not independent.
Draws come from RandomState, whose stream NumPy never changes, so stored intervals can be checked later.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from vsumbench.core.arrays import Floats, Ints

RESAMPLES = 9_999
TIE = 1e-12  # smaller differences are rounding
_CELLS_AT_ONCE = 2**21
_SWAPS_IN_CACHE = 256


class VideoResult(NamedTuple):
    fold: int | None
    video: str
    values: Mapping[str, float]  # without the metrics that are undefined for the video
    group: str | None = None  # for a query, the video that it is about
    category: str | None = None  # what the row is first averaged in, if the protocol takes a mean of means
    upload: str | None = None  # for a query, the YouTube video that its video was cut from

    @property
    def unit(self) -> str:
        """What is resampled as one."""
        return self.upload or self.group or self.video


def shares(rows: Sequence[VideoResult]) -> Floats:
    """Each row's weight in the mean over its category, then over the fold's categories, then over folds."""
    sizes = Counter((row.fold, row.category) for row in rows)
    categories = Counter(fold for fold, _ in sizes)
    return np.array([1 / (len(categories) * categories[row.fold] * sizes[row.fold, row.category]) for row in rows])


def by_video(rows: Sequence[VideoResult], metric: str) -> tuple[Floats, Floats]:
    """(values, weights) of the distinct videos that have the metric, in order of id. Their dot product is the mean."""
    rows = [row for row in rows if metric in row.values]
    positions = {video: index for index, video in enumerate(sorted({row.unit for row in rows}))}
    unit, parts = np.array([positions[row.unit] for row in rows]), shares(rows)
    weights = np.bincount(unit, parts).astype(np.float64)
    return np.bincount(unit, parts * [row.values[metric] for row in rows]) / weights, weights


def _draw(choices: int, videos: int, resamples: int, seed: int) -> Iterator[Ints]:
    random, size = np.random.RandomState(seed), max(1, _CELLS_AT_ONCE // videos)
    for done in range(0, resamples, size):
        yield random.randint(choices, size=(min(size, resamples - done), videos), dtype=np.int64)


@lru_cache(maxsize=4)
def _kept_draws(*arguments: int) -> tuple[Ints, ...]:
    return tuple(_draw(*arguments))


def _draws(choices: int, videos: int, resamples: int, seed: int) -> Iterable[Ints]:
    """Batches of (resamples, videos) numbers below `choices`. A board asks for the same few draws many times."""
    draw = _kept_draws if videos * resamples <= _CELLS_AT_ONCE else _draw
    return draw(choices, videos, resamples, seed)


def bootstrap_intervals(
    values: Floats, weights: Floats, confidence: float = 0.95, resamples: int = RESAMPLES, seed: int = 0
) -> Floats:
    """(videos, columns) -> (columns, 2): an interval for each column's weighted mean. Needs two videos.

    Plain percentiles are too narrow for 25 videos, so the tails are moved out as Student's t moves the normal's
    (the expanded percentile interval).
    """
    from scipy.special import ndtr, stdtrit

    count, means = len(weights), []
    for drawn in _draws(count, count, resamples, seed):
        places = drawn + count * np.arange(len(drawn))[:, None]
        taken = np.bincount(places.ravel(), minlength=drawn.size).reshape(drawn.shape) * weights
        means.append(taken @ values / taken.sum(axis=1, keepdims=True))
    effective = weights.sum() ** 2 / (weights**2).sum()
    widened = math.sqrt(effective / (effective - 1)) * stdtrit(effective - 1, (1 - confidence) / 2)
    tail = round(float(ndtr(widened)), 6)  # SciPy's releases differ in the last digits
    ordered = np.sort(np.concatenate(means).T.copy())  # several times faster than quantile's own partition
    return np.quantile(ordered, [tail, 1 - tail], axis=1, overwrite_input=True).T


def permutation_p_values(differences: Floats, weights: Floats, resamples: int = RESAMPLES, seed: int = 0) -> Floats:
    """(videos, columns) -> (columns,): two-sided p for each column's weighted mean, by swapping a video's two values.

    Exact where the videos are few enough to try every swap. Swaps that tie with the observed difference count
    against it, so identical systems get 1; a sampled p counts the observed arrangement too, so it is never 0.
    """
    count = len(weights)
    parts = np.where(np.abs(differences) > TIE, differences, 0) * weights[:, None]
    threshold = np.abs(parts.sum(axis=0)) - 1e-10 * np.abs(parts).sum(axis=0)

    def as_extreme(swaps: np.ndarray) -> Floats:
        blocks = np.split(swaps, range(_SWAPS_IN_CACHE, len(swaps), _SWAPS_IN_CACHE))
        return np.sum([(np.abs((1.0 - 2 * block) @ parts) >= threshold).sum(axis=0) for block in blocks], axis=0)

    if count <= math.log2(resamples + 1):
        return as_extreme(np.arange(2**count)[:, None] >> np.arange(count) & 1) / 2**count
    hits = [as_extreme(swaps) for swaps in _draws(2, count, resamples, seed)]
    return (np.sum(hits, axis=0) + 1) / (resamples + 1)


def holm(p_values: Floats) -> Floats:
    """Holm's correction: adjust the p-values so that the chance of any false finding stays within the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def wins_ties_losses(differences: Floats) -> tuple[int, int, int]:
    wins, losses = int((differences > TIE).sum()), int((differences < -TIE).sum())
    return wins, len(differences) - wins - losses, losses


@dataclass(frozen=True)
class Difference:
    """One system minus another."""

    mean: float
    low: float
    high: float
    wins: int
    ties: int
    losses: int
    p: float
    p_holm: float

    def flipped(self) -> Self:
        """The other minus the one."""
        return replace(self, mean=-self.mean, low=-self.high, high=-self.low, wins=self.losses, losses=self.wins)


def paired_tests(
    differences: Floats,
    weights: Floats,
    confidence: float | None = 0.95,
    resamples: int = RESAMPLES,
    seed: int = 0,
    permutations: int | None = None,
) -> list[Difference]:
    """(videos, pairs) -> a test of each pair. The pairs are one family for Holm's correction.

    Intervals take most of the time. Without a `confidence`, they are unbounded. A large family needs more
    `permutations` than `resamples`.
    """
    intervals = [[-math.inf, math.inf]] * differences.shape[1]
    if confidence is not None:
        intervals = bootstrap_intervals(differences, weights, confidence, resamples, seed).tolist()
    p_values = permutation_p_values(differences, weights, permutations or resamples, seed)
    return [
        Difference(float(weights @ column), low, high, *wins_ties_losses(column), float(p), float(adjusted))
        for column, (low, high), p, adjusted in zip(differences.T, intervals, p_values, holm(p_values), strict=True)
    ]


def paired_values(results: Sequence[Sequence[VideoResult]], metric: str) -> tuple[Floats, Floats] | None:
    """(videos, results) values and the videos' weights, where all have the metric. None for fewer than two videos.

    The results may put their videos in different folds. A video then has the mean of its weights.
    """
    shared = set.intersection(*({row.video for row in rows if metric in row.values} for rows in results))
    uploads = {row.video: row.upload for rows in results for row in rows if row.upload}  # older results name none
    kept = [[row for row in rows if row.video in shared] for rows in results]
    if uploads:
        kept = [[row._replace(upload=uploads.get(row.video)) for row in rows] for rows in kept]
    if len({row.unit for row in kept[0]}) < 2:
        return None
    values, weights = zip(*(by_video(rows, metric) for rows in kept), strict=True)
    return np.column_stack(values), np.mean(weights, axis=0)
