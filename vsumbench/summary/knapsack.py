"""The 0/1 knapsack that picks shots."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.errors import InputError

MAX_CELLS = 2**31
# Many small problems are solved fastest by filling their full tables side by side.
_FEWEST_TOGETHER = 8
_SMALL = 128  # a small problem has fewer items than this, and less capacity


def check_limit(shots: int, capacity: int, where: str = "") -> None:
    """Refuse a knapsack that is too large. Code that stores shots calls it too, since they could never be scored."""
    if shots * (capacity + 1) > MAX_CELLS:
        fault = (
            f"{shots:,} shots with a budget of {capacity:,} frames are over the knapsack's limit of "
            f"{MAX_CELLS:,} cells. Use longer shots or a lower frame rate."
        )
        raise InputError(f"{where}: {fault}" if where else fault)


def knapsack(values: ArrayLike, weights: ArrayLike, capacity: int) -> Mask:
    """Mark the items of greatest total value whose positive whole weights fit in `capacity`.

    A later item displaces earlier ones only if that is strictly better, so ties go to the earlier items and
    an item worth 0 or less is never taken.
    """
    worth, sizes = np.asarray(values, np.float64).tolist(), np.asarray(weights).tolist()
    check_limit(len(sizes), capacity)
    certain, possible = _narrow(worth, sizes, capacity)
    capacity -= sum([sizes[item] for item in certain])
    best = np.zeros(capacity + 1)
    improved = {}
    for item in possible:
        weight = sizes[item]
        if item in certain:
            best += worth[item]  # in its turn, so that sums round as in the full table
        elif weight <= capacity:
            with_item, without = best[: capacity + 1 - weight] + worth[item], best[weight:]
            improved[item] = with_item > without
            np.maximum(without, with_item, out=without)
    chosen = np.zeros(len(sizes), bool)
    chosen[list(certain)] = True
    for item in reversed(improved):
        left = capacity - sizes[item]
        if left >= 0 and improved[item][left]:
            chosen[item] = True
            capacity = left
    return chosen


def knapsacks(values: Sequence[Floats], weights: Sequence[Ints], capacities: Sequence[int]) -> list[Mask]:
    """Solve many knapsacks. Each gets exactly the answer that `knapsack` gives."""
    alike = defaultdict(list)
    for index, (sizes, capacity) in enumerate(zip(weights, capacities, strict=True)):
        if (size := max(len(sizes), capacity)) < _SMALL:
            alike[size.bit_length()].append(index)
    solved: dict[int, Mask] = {}
    for group in alike.values():
        if len(group) >= _FEWEST_TOGETHER:
            found = _side_by_side(
                [values[i] for i in group], [weights[i] for i in group], [capacities[i] for i in group]
            )
            solved.update(zip(group, found, strict=True))
    return [solved[i] if i in solved else knapsack(values[i], weights[i], capacities[i]) for i in range(len(values))]


def _side_by_side(values: Sequence[Floats], weights: Sequence[Ints], capacities: Sequence[int]) -> list[Mask]:
    """The full tables of small problems, filled an item at a time for all of them."""
    counts, width, problems = [len(each) for each in values], max(capacities) + 1, np.arange(len(values))
    present = np.arange(max(counts)) < np.array(counts)[:, None]
    worth, sizes = np.zeros(present.shape), np.full(present.shape, width)
    worth[present], sizes[present] = np.concatenate(values), np.minimum(np.concatenate(weights), width)
    # The left half stands for capacities below 0, so an item that does not fit never improves anything.
    table = np.zeros((len(problems), 2 * width))
    table[:, :width] = -np.inf
    best, shifted = table[:, width:], np.lib.stride_tricks.sliding_window_view(table, width, axis=1)
    improved = np.empty((max(counts), *best.shape), bool)
    for item, better in enumerate(improved):
        with_item = shifted[problems, width - sizes[:, item]]
        with_item += worth[:, item, None]
        np.greater(with_item, best, out=better)
        np.maximum(best, with_item, out=best)
    chosen, left = np.zeros(present.shape, bool), np.array(capacities)
    for item in reversed(range(len(improved))):
        chosen[:, item] = taken = improved[item, problems, left]
        left -= sizes[:, item] * taken
    return [row[:count] for row, count in zip(chosen, counts, strict=True)]


def _narrow(worth: list[float], sizes: list[int], capacity: int) -> tuple[set[int], list[int]]:
    """The items that every best solution takes, and those that any may take.

    Price capacity at the value per weight where the greedy solution first runs out. No solution is worth more
    than the capacity's price plus all the items' surpluses over their price, and going against an item's surplus
    costs that much of the bound. If that leaves less than the greedy solution, the item is settled.
    """
    density = {i: worth[i] / size for i, size in enumerate(sizes) if size <= capacity and worth[i] > 0}
    room, greedy, price, bound = capacity, 0.0, 0.0, 0.0
    for item in sorted(density, key=density.__getitem__, reverse=True):
        if sizes[item] <= room:
            room -= sizes[item]
            greedy += worth[item]
        elif not price:
            price = density[item]
            bound = greedy + room * price
    slack = max(bound, greedy) * (1 + 1e-9) - greedy + 1e-300  # far more than rounding can hide
    possible = [item for item in density if worth[item] - price * sizes[item] >= -slack]
    return {item for item in possible if worth[item] - price * sizes[item] > slack}, possible
