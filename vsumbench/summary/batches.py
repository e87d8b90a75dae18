"""Many videos at once, with their arrays concatenated. On a short video, a NumPy call costs more than its work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from vsumbench.core.arrays import Array, Ints

T = TypeVar("T")
BATCH_FRAMES = 2**16
_LEAST_FRAMES = 128  # a shorter video counts as this long, since each video has a fixed cost too


def in_batches(items: Iterable[T], frames: Callable[[T], int]) -> Iterator[list[T]]:
    """In order, with up to `BATCH_FRAMES` in each batch. A longer item stands alone."""
    batch: list[T] = []
    room = BATCH_FRAMES
    for item in items:
        size = max(frames(item), _LEAST_FRAMES)
        if batch and size > room:
            yield batch
            batch, room = [], BATCH_FRAMES
        batch.append(item)
        room -= size
    if batch:
        yield batch


class Joined:
    """The start and length of each of several arrays in their concatenation. No array may be empty."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.lengths = np.array(list(map(len, arrays)))
        self.starts = self.lengths.cumsum() - self.lengths

    def spread(self, values: Array) -> Array:
        """(..., arrays) -> (..., elements): repeat each array's value for all its elements."""
        return values.repeat(self.lengths, axis=-1)

    def sums(self, values: Array) -> Array:
        """(..., elements) -> (..., arrays): the sum over each array."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def apart(self, values: Array) -> list[Array]:
        """Cut a concatenation back into its arrays."""
        return [values[start:end] for start, end in pairwise([*self.starts.tolist(), len(values)])]

    def indices(self, own: Sequence[Ints], into: "Joined") -> Ints:
        """Turn indices into each of the arrays of `into` into indices into their concatenation."""
        return np.concatenate(own) + self.spread(into.starts)

    def ties(self, ordered: Array) -> tuple[Ints, Ints]:
        """For each element, where its run of equal values begins within its array, and where the next run does."""
        begins = np.ones(len(ordered) + 1, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=begins[1:-1])
        begins[self.starts] = True
        edges = np.flatnonzero(begins)
        if len(edges) > len(ordered):
            return edges[:-1], edges[1:]
        sizes = edges[1:] - edges[:-1]
        return edges[:-1].repeat(sizes), edges[1:].repeat(sizes)
