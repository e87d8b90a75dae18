"""Which shots a summary keeps: the best first, or the benchmarks' knapsack."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints, Mask
from vsumbench.core.errors import InputError, option
from vsumbench.core.spans import TIME
from vsumbench.core.time_base import parse_seconds
from vsumbench.summary.knapsack import knapsack
from vsumbench.summary.select import budget_frames

LEAST_SECONDS = 1.0
SAME_LOOK = 16  # of 255: two shots are near-repeats if no part of their mean pictures differs by more
SLACK = 1e-3  # Matroska rounds timestamps to milliseconds


@dataclass(frozen=True)
class Length:
    """The most that a summary may last."""

    amount: float
    is_share: bool

    @classmethod
    def of(cls, length: str | float) -> "Length":
        """From `45s`, `2min`, `1:30`, `15%` or `0.15`."""
        found = re.fullmatch(rf"({TIME}|\.\d+) ?(s|min|%|)", str(length).strip().casefold())
        if found:
            unit = found[2] or "s" * (":" in found[1])
            amount = parse_seconds(found[1]) * {"min": 60, "%": 0.01}.get(unit, 1)
            is_share = unit in ("", "%")
            if amount > 0 and (amount <= 1 or not is_share):
                return cls(amount, is_share)
        raise InputError(
            f"{option('length')} takes a time such as 45s, 2min or 1:30, or a share such as 15% or 0.15; "
            f"found {length!r}."
        )

    def seconds(self, duration: float) -> float:
        return self.amount * duration if self.is_share else min(self.amount, duration)


def best_first(
    values: Floats, seconds: Floats, room: float, least: float = LEAST_SECONDS, looks: Array | None = None
) -> Mask:
    """Mark the shots to keep: from the best down, each that still fits in `room` seconds. Ties go to the earlier.

    The shots follow one another, and last `seconds` each. A shot whose value is NaN is never kept. One that would be
    seen for less than `least` seconds comes with its better neighbours. `looks` has a small mean picture of each shot:
    a shot that looks like a kept one waits until all the others have had their turn.
    """
    kept, repeats = np.zeros(len(values), bool), np.zeros(len(values), bool)
    for shot in _in_turn(values, repeats):
        if kept[shot]:
            continue
        stretch = _long_enough(shot, values, seconds, kept, least, room)
        if (needed := seconds[stretch].sum()) <= room + SLACK:
            kept[stretch], room = True, room - needed
            if looks is not None:
                repeats |= np.abs(looks - looks[shot]).max(axis=1) <= SAME_LOOK
    return kept


def _in_turn(values: Floats, repeats: Mask) -> Iterator[int]:
    """The caller marks more `repeats` as it goes."""
    waiting = []
    for shot in np.argsort(-values, kind="stable")[: np.isfinite(values).sum()].tolist():
        if repeats[shot]:
            waiting.append(shot)
        else:
            yield shot
    yield from waiting


def _long_enough(shot: int, values: Floats, seconds: Floats, kept: Mask, least: float, room: float) -> slice:
    """The shot with as many neighbours as it needs. Beside a kept shot it needs none."""
    first, after = shot, shot + 1
    while (lasts := seconds[first:after].sum()) + SLACK < least:
        beside = [each for each in (first - 1, after) if 0 <= each < len(values) and np.isfinite(values[each])]
        if not beside or kept[beside].any():
            break
        fitting = [each for each in beside if lasts + seconds[each] <= room + SLACK]
        better = max(fitting or beside, key=lambda each: values[each])
        first, after = min(first, better), max(after, better + 1)
    return slice(first, after)


def by_knapsack(values: Floats, seconds: Floats, room: float, n_frames: int) -> Mask:
    """The benchmarks' choice. Lengths are in frames of the mean rate, so that `room` is a share of the time."""
    lengths: Ints = np.maximum(np.rint(seconds * n_frames / seconds.sum()), 1).astype(np.int64)
    # A shot that scores exactly 0 would never be taken, even with room for it.
    worth = np.nan_to_num(np.maximum(values, 1e-12))
    return knapsack(worth, lengths, budget_frames(n_frames, room / seconds.sum()))
