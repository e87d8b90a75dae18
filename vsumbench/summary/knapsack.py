"""The 0/1 knapsack that picks shots."""

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Mask
from vsumbench.core.errors import InputError

MAX_CELLS = 2**31


def knapsack(values: ArrayLike, weights: ArrayLike, capacity: int) -> Mask:
    """Mark the items of greatest total value whose whole-number weights fit in `capacity`.

    A later item displaces earlier ones only if that is strictly better, so ties go to the earlier items and
    an item worth 0 or less is never taken.
    """
    worth, sizes = np.asarray(values, np.float64).tolist(), np.asarray(weights).tolist()
    width = capacity + 1
    if len(sizes) * width > MAX_CELLS:
        raise InputError(
            f"{len(sizes):,} shots with a budget of {capacity:,} frames are over the knapsack's limit of "
            f"{MAX_CELLS:,} cells. Use longer shots or a lower frame rate."
        )
    best = np.zeros(width)
    improved = {}
    for item, (value, weight) in enumerate(zip(worth, sizes, strict=True)):
        if weight <= capacity:
            with_item, without = best[: width - weight] + value, best[weight:]
            improved[item] = with_item > without
            np.maximum(without, with_item, out=without)
    chosen = np.zeros(len(sizes), bool)
    for item in reversed(improved):
        left = capacity - sizes[item]
        if left >= 0 and improved[item][left]:
            chosen[item] = True
            capacity = left
    return chosen
