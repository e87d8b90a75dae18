"""Kernel temporal segmentation (Potapov et al., 2014) with a linear kernel, exact up to rounding.

A segment's scatter is the sum of squared distances of its rows from their mean. The usual code finds the least
total scatter for every number of cuts, in cubic time. Here each cut has a price instead: the cheapest segmentation
at one price takes quadratic time, and lies on the lower convex hull of scatter against cuts.

- The penalty is concave in the number of cuts, so its optimum is on that hull. A few prices find it.
- A given number of cuts may lie above the hull. The nearest price then rules out all but a few segments, and the
  usual table is filled for those alone.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.errors import InputError

MAX_STEPS = 22_000  # three hours at two steps a second; the table takes 4 bytes x steps squared
_GRAM_ROWS = 256
_ROUNDING = 1e-12  # of a row's mean squared length

Table = list[Floats]
"""`table[end][start]` is the scatter of the rows from `start` up to, but without, `end`."""


class _Optimum(NamedTuple):
    starts: list[int]
    scatter: float
    price: float  # of a cut; at this price no segmentation is cheaper

    @property
    def cuts(self) -> int:
        return len(self.starts) - 1


def kts(features: ArrayLike, segments: int | None = None, *, vmax: float = 1.0) -> Ints:
    """(steps, width) -> the first step of each segment, beginning with 0.

    Without `segments`, the number of cuts m minimises `scatter / n + (vmax m / 2n)(log(n / m) + 1)`.
    """
    rows = np.asarray(features, np.float64)
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise InputError(f"KTS needs steps x width finite numbers; found an array of shape {rows.shape}.")
    if len(rows) > MAX_STEPS:
        raise InputError(f"KTS takes up to {MAX_STEPS:,} steps, not {len(rows):,}. Sample fewer frames a second.")
    if segments is not None and not 1 <= segments <= len(rows):
        raise InputError(f"{len(rows)} steps cannot make {segments} segments.")
    if not 0 <= vmax < np.inf:
        raise InputError(f"vmax must be 0 or more, not {vmax}.")

    # No optimum needs a cut between equal rows, and a still picture would tie every segmentation.
    noise = _ROUNDING * np.einsum("ij,ij", rows, rows) / len(rows)
    moves = np.diff(rows, axis=0)
    runs = np.flatnonzero(np.append(True, np.einsum("ij,ij->i", moves, moves) > noise))
    del moves
    if segments is not None and segments >= len(runs):
        return _divided(runs, len(rows), segments)
    table = _scatters(rows[runs], np.diff(runs, append=len(rows)))
    ends = _Optimum([0], table[-1][0], np.inf), _Optimum(list(range(len(runs))), 0.0, 0.0)
    if segments is None:
        return runs[_penalised(table, *ends, len(rows), vmax)]
    return runs[_counted(table, *ends, segments - 1, noise * len(rows))]


def _divided(runs: Ints, n: int, segments: int) -> Ints:
    """More segments than runs of equal rows: the spare cuts divide the runs evenly."""
    lengths, pieces = np.diff(runs, append=n), np.ones(len(runs), np.int64)
    for _ in range(segments - len(runs)):
        pieces[np.argmax(lengths / pieces)] += 1
    return np.concatenate([s + np.arange(p) * size // p for s, size, p in zip(runs, lengths, pieces, strict=True)])


def _scatters(rows: Floats, weights: Ints) -> Table:
    """Changes `rows`. Sums grow from each start, since differences of totals would lose short segments to rounding."""
    rows -= rows.mean(axis=0)
    squares = np.einsum("ij,ij->i", rows, rows) * weights
    rows *= weights[:, None]
    sizes, own, pairs = np.zeros((3, len(rows)))
    table: Table = [np.zeros(0)]
    for first in range(0, len(rows), _GRAM_ROWS):
        gram = rows[first : first + _GRAM_ROWS] @ rows[: first + _GRAM_ROWS].T
        for end, products in enumerate(gram, first + 1):
            products[end - 1] /= 2
            pairs[:end] += 2 * products[end - 1 :: -1].cumsum()[::-1]
            own[:end] += squares[end - 1]
            sizes[:end] += weights[end - 1]
            table.append(own[:end] - pairs[:end] / sizes[:end])
    return table


def _cheapest_prefixes(table: Table, price: float) -> tuple[Floats, list[int]]:
    """For each end, the least scatter plus `price` a segment, and where its last segment starts."""
    costs, last = np.zeros(len(table)), [0] * len(table)
    for end in range(1, len(table)):
        options = table[end] + costs[:end]
        last[end] = start = int(options.argmin())
        costs[end] = options[start] + price
    return costs, last


def _between(table: Table, few: _Optimum, many: _Optimum) -> _Optimum:
    """The optimum at the price that makes these two equally good: a new one, if the hull has any between them."""
    price = (few.scatter - many.scatter) / (many.cuts - few.cuts)
    _, last = _cheapest_prefixes(table, price)
    edges = [len(table) - 1]
    while edges[-1]:
        edges.append(last[edges[-1]])
    return _Optimum(edges[:0:-1], sum(table[end][start] for end, start in pairwise(edges)), price)


def _penalised(table: Table, few: _Optimum, many: _Optimum, n: int, vmax: float) -> list[int]:
    counts = np.arange(n)
    penalty = vmax * counts / 2 * (np.log(n / np.maximum(counts, 1)) + 1)

    def total(optimum: _Optimum) -> float:
        return float(optimum.scatter + penalty[optimum.cuts])

    best, stretches = min(few, many, key=total), [(few, many)]
    while stretches:
        few, many = stretches.pop()
        cuts = counts[few.cuts + 1 : many.cuts]
        floor = np.maximum(few.scatter - few.price * (cuts - few.cuts), many.scatter + many.price * (many.cuts - cuts))
        if (floor + penalty[cuts] < total(best)).any():
            found = _between(table, few, many)
            if few.cuts < found.cuts < many.cuts:
                best = min(best, found, key=total)
                stretches += [(found, many), (few, found)]
    return best.starts


def _counted(table: Table, few: _Optimum, many: _Optimum, cuts: int, rounding: float) -> list[int]:
    while few.cuts < cuts:
        found = _between(table, few, many)
        if not few.cuts < found.cuts < many.cuts:
            return _above_hull(table, cuts + 1, found.price, rounding)
        few, many = (found, many) if found.cuts <= cuts else (few, found)
    return few.starts


def _above_hull(table: Table, segments: int, price: float, rounding: float) -> list[int]:
    """The best segmentation into `segments`, where no price gives that many.

    A segment's regret is how much more than the cheapest segmentation any segmentation that uses it must cost. Only
    segments with a small regret are tried, and more are allowed until the answer is certain.
    """
    before, _ = _cheapest_prefixes(table, price)
    after = np.append(np.full(len(table) - 1, np.inf), 0)
    for end in range(len(table) - 1, 0, -1):
        np.minimum(after[:end], table[end] + (after[end] + price), out=after[:end])
    allowed = max(price / 1000, rounding)
    while True:
        limits = allowed + rounding + before[-1] - price - after
        usable: list[Ints] = [np.flatnonzero(before[:end] + row <= limits[end]) for end, row in enumerate(table)]
        starts, scatter = _fill(table, usable, segments)
        regret = scatter + price * segments - before[-1]
        if regret <= allowed:
            return starts
        allowed = min(regret, 8 * allowed)


def _fill(table: Table, usable: list[Ints], segments: int) -> tuple[list[int], float]:
    """The usual table, for the segments from `usable[end]` to each end. The scatter is infinite if none fits."""
    ends = np.flatnonzero([len(starts) for starts in usable])
    firsts = np.cumsum([0, *(len(usable[end]) for end in ends[:-1])])
    starts = np.concatenate(usable)
    scatters = np.concatenate([table[end][usable[end]] for end in ends])
    least = np.full((segments + 1, len(table)), np.inf)
    least[0, 0] = 0
    for count in range(segments):
        least[count + 1, ends] = np.minimum.reduceat(least[count, starts] + scatters, firsts)
    if np.isinf(least[-1, -1]):
        return [], np.inf
    edges = [len(table) - 1]
    for count in reversed(range(segments)):
        options = usable[edges[-1]]
        edges.append(int(options[np.argmin(least[count, options] + table[edges[-1]][options])]))
    return edges[:0:-1], float(least[-1, -1])
