"""The 0/1 knapsack that picks shots."""

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Mask
from vsumbench.core.errors import InputError

MAX_CELLS = 2**31


def check_limit(shots: int, capacity: int, where: str = "") -> None:
    """Also for whoever stores shots, since nothing could be scored on those past the limit."""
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
