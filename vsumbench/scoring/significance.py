"""Intervals and paired tests in which the video is the unit.

A result is a mean over folds of means over categories or videos, which is one weighted mean over distinct videos. A
video that is tested in several folds, by several seeds or with several queries, is resampled and permuted as a whole:
its values are not independent.
Draws come from RandomState, whose stream NumPy never changes, so stored intervals can be checked later.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vsumbench.core.arrays import Floats

RESAMPLES = 9_999
TIE = 1e-12  # smaller differences are rounding
_CELLS_AT_ONCE = 2**21


class VideoResult(NamedTuple):
    fold: int | None
    video: str
    values: Mapping[str, float]  # without the metrics that are undefined for the video
    group: str | None = None  # for a query, the video that it is about
    category: str | None = None  # what the row is first averaged in, if the protocol takes a mean of means

    @property
    def unit(self) -> str:
        """What is resampled as one."""
        return self.group or self.video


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


def _batches(resamples: int, videos: int) -> Iterator[int]:
    size = max(1, _CELLS_AT_ONCE // videos)
    return (min(size, resamples - done) for done in range(0, resamples, size))


def bootstrap_intervals(
    values: Floats, weights: Floats, confidence: float = 0.95, resamples: int = RESAMPLES, seed: int = 0
) -> Floats:
    """(videos, columns) -> (columns, 2): an interval for each column's weighted mean. Needs two videos.

    Plain percentiles are too narrow for 25 videos, so the tails are moved out as Student's t moves the normal's
    (the expanded percentile interval).
    """
    from scipy.special import ndtr, stdtrit

    count, random = len(weights), np.random.RandomState(seed)
    means = []
    for size in _batches(resamples, count):
        drawn = random.randint(count, size=(size, count), dtype=np.int64) + count * np.arange(size)[:, None]
        taken = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count) * weights
        means.append(taken @ values / taken.sum(axis=1, keepdims=True))
    effective = weights.sum() ** 2 / (weights**2).sum()
    widened = math.sqrt(effective / (effective - 1)) * stdtrit(effective - 1, (1 - confidence) / 2)
    tail = round(float(ndtr(widened)), 6)  # SciPy's releases differ in the last digits
    return np.quantile(np.concatenate(means), [tail, 1 - tail], axis=0).T


def permutation_p_values(differences: Floats, weights: Floats, resamples: int = RESAMPLES, seed: int = 0) -> Floats:
    """(videos, columns) -> (columns,): two-sided p for each column's weighted mean, by swapping a video's two values.

    Exact where the videos are few enough to try every swap. Swaps that tie with the observed difference count
    against it, so identical systems get 1; a sampled p counts the observed arrangement too, so it is never 0.
    """
    count = len(weights)
    parts = np.where(np.abs(differences) > TIE, differences, 0) * weights[:, None]
    threshold = np.abs(parts.sum(axis=0)) - 1e-10 * np.abs(parts).sum(axis=0)

    def as_extreme(swaps: np.ndarray) -> Floats:
        return (np.abs((1.0 - 2 * swaps) @ parts) >= threshold).sum(axis=0)

    if count <= math.log2(resamples + 1):
        return as_extreme(np.arange(2**count)[:, None] >> np.arange(count) & 1) / 2**count
    random = np.random.RandomState(seed)
    hits = [as_extreme(random.randint(2, size=(size, count), dtype=np.int64)) for size in _batches(resamples, count)]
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


def paired_tests(
    differences: Floats, weights: Floats, confidence: float = 0.95, resamples: int = RESAMPLES, seed: int = 0
) -> list[Difference]:
    """(videos, pairs) -> a test of each pair. The pairs are one family for Holm's correction."""
    intervals = bootstrap_intervals(differences, weights, confidence, resamples, seed).tolist()
    p_values = permutation_p_values(differences, weights, resamples, seed)
    return [
        Difference(float(weights @ column), low, high, *wins_ties_losses(column), float(p), float(adjusted))
        for column, (low, high), p, adjusted in zip(differences.T, intervals, p_values, holm(p_values), strict=True)
    ]


def _by_place(rows: Sequence[VideoResult], metric: str) -> dict[tuple[int, str], VideoResult]:
    """By fold and video. A fold is known by its videos, since two methods may number the same folds differently."""
    videos = defaultdict(list)
    for row in rows:
        videos[row.fold].append(row.video)
    numbers = {fold: number for number, fold in enumerate(sorted(videos, key=lambda fold: sorted(videos[fold])))}
    return {(numbers[row.fold], row.video): row for row in rows if metric in row.values}


def compare_rows(
    pairs: Sequence[tuple[Sequence[VideoResult], Sequence[VideoResult]]],
    metric: str,
    higher_is_better: bool = True,
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[Difference]:
    """Test each pair of results, on the videos for which all have the metric. Fewer than two videos give no tests."""
    results = [_by_place(rows, metric) for pair in pairs for rows in pair]
    shared = [place for place in results[0] if all(place in result for result in results)]
    if len({results[0][place].unit for place in shared}) < 2:
        return []

    def difference(fold: int, first: VideoResult, second: VideoResult) -> VideoResult:
        return first._replace(fold=fold, values={metric: first.values[metric] - second.values[metric]})

    columns = [
        by_video([difference(place[0], first[place], second[place]) for place in shared], metric)
        for first, second in zip(results[::2], results[1::2], strict=True)
    ]
    differences, weights = np.column_stack([values for values, _ in columns]), columns[0][1]
    tests = paired_tests(differences, weights, confidence, resamples, seed)
    return tests if higher_is_better else [replace(test, wins=test.losses, losses=test.wins) for test in tests]
