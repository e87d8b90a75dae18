"""What scoring works out once for a video and keeps for as long as the video is in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import Video
from vsumbench.summary.hold import hold
from vsumbench.summary.knapsack import knapsack
from vsumbench.summary.select import ShotMeans, budget_frames, shot_mask, top_frames

T = TypeVar("T")


@dataclass(slots=True)
class Output:
    """A method's checked output for one video."""

    scores: Floats  # as given; ranks are taken from these, since rescaling can merge neighbours
    scaled: Floats
    starts: Ints
    summary: Mask | None = None  # if the method gave one
    remarks: list[str] = field(default_factory=list)


class ByStarts(Generic[T]):
    """Keeps what was built for the last row starts: a caller's rows seldom change between calls."""

    def __init__(self, build: Callable[[Ints], T]) -> None:
        self._build = build
        self._last: tuple[Ints, T] | None = None

    def __call__(self, starts: Ints) -> T:
        last = self._last
        if last is None or not (last[0] is starts or np.array_equal(last[0], starts)):
            last = self._last = (starts, self._build(starts))
        return last[1]


class Prepared:
    """One video under one protocol."""

    def __init__(self, video: Video, info: DatasetInfo, protocol: Protocol) -> None:
        self.video, self.info, self.protocol = video, info, protocol
        self.capacity = budget_frames(video.n_frames, protocol.budget)
        self.measures: dict[type, Any] = {}

    @cached_property
    def shots(self) -> Ints:
        assert self.video.shots is not None
        return self.video.shots

    @cached_property
    def shot_lengths(self) -> Ints:
        return self.shots[:, 1] - self.shots[:, 0] + 1

    @cached_property
    def _shot_means(self) -> ByStarts[ShotMeans]:
        return ByStarts(partial(ShotMeans, self.shots))

    def chosen_shots(self, output: Output) -> Mask:
        values = self._shot_means(output.starts)(output.scaled, self.protocol.shot_values == "thousandths")
        return knapsack(values, self.shot_lengths, self.capacity)

    def summary(self, output: Output) -> Mask:
        """The frames that the protocol selects."""
        if output.summary is not None:
            return output.summary
        if self.protocol.selection == "top-frames":
            return top_frames(hold(output.scores, output.starts, self.video.n_frames), self.protocol.budget)
        return shot_mask(self.shots[self.chosen_shots(output)], self.video.n_frames)


_prepared: WeakKeyDictionary[Video, dict[tuple[DatasetInfo, Protocol], Prepared]] = WeakKeyDictionary()


def prepare(video: Video, info: DatasetInfo, protocol: Protocol) -> Prepared:
    known = _prepared.setdefault(video, {})
    prepared = known.get((info, protocol))
    if prepared is None:
        # A copy that shares the arrays: holding the key itself would keep it alive for ever.
        prepared = known[info, protocol] = Prepared(replace(video), info, protocol)
    return prepared
