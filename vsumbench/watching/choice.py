"""Which shots a summary keeps: the best first, or the benchmarks' knapsack."""

import re
from dataclasses import dataclass
from itertools import product

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints, Mask
from vsumbench.core.errors import InputError, option
from vsumbench.core.spans import TIME
from vsumbench.core.time_base import parse_seconds
from vsumbench.summary.knapsack import knapsack
from vsumbench.summary.select import budget_frames

LEAST_SECONDS = 1.0
# Near-repeats' mean pictures differ by at most this root mean square, of 255. In three real clips, a moving shot and
# its copy differ by up to 11, since their steps fall on other frames, and different shots by 16 or more.
SAME_LOOK = 12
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
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()].tolist()
    for takes_repeats, shot in product((False, True), order):
        stretch = _long_enough(shot, values, seconds, kept, least, room)
        if kept[shot] or (repeats[stretch].any() and not takes_repeats):
            continue
        if (needed := seconds[stretch].sum()) <= room + SLACK:
            kept[stretch], room = True, room - needed
            for look in () if looks is None else looks[stretch]:
                repeats |= np.square(looks - look).mean(axis=1) <= SAME_LOOK**2
    return kept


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
