"""The reference row `shifted`: a method's own output, moved by random circular shifts.

A shift keeps the output's values, their spread and the lengths of its segments, and removes only its alignment with
the video. So this row is the chance level of any kind of answer, where the random row is that of uniform scores.
"""

import math
import weakref
from collections import UserDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats, Ints, digest
from vsumbench.core.video import Video
from vsumbench.scoring.measures import measures_of
from vsumbench.scoring.metric import Metric, with_values
from vsumbench.scoring.placing import Output, Placed, Prepared
from vsumbench.summary.hold import hold, row_lengths, run_starts

FEWEST_SHIFTS, MOST_SHIFTS, SHIFTS_PER_DATASET = 2, 10, 1000

Place = tuple[int | None, str]  # a fold and a video
ByPlace = Mapping[Place, Mapping[str, float]]


class Kept:
    """An output that waits to be shifted. Holding what was prepared would defeat a large dataset's limit on memory."""

    def __init__(self, fold: int | None, prepared: Prepared, output: Output) -> None:
        self.fold, self.output, self._prepared = fold, output, weakref.ref(prepared)
        self.video, self.info, self.protocol = prepared.video, prepared.info, prepared.protocol

    def placed(self) -> Placed:
        return Placed(self.fold, self._prepared() or Prepared(self.video, self.info, self.protocol), self.output)


class Shifts(UserDict[Place, Mapping[str, float]]):
    """Each video's means over its shifts. They are computed when first read, so a result alone costs no more."""

    def __init__(self, runs: Sequence[Sequence[Kept]], metrics: Sequence[Metric], dataset_videos: int) -> None:
        self.runs, self.metrics, self.dataset_videos = runs, metrics, dataset_videos

    @cached_property
    def data(self) -> dict[Place, Mapping[str, float]]:  # type: ignore[override]
        measures, found = measures_of(self.runs[0][0].protocol, self.metrics), defaultdict(list)
        for draw, values in with_values(self._draws(), measures, self.metrics):
            found[draw.fold, draw.prepared.video.id].append(values)
        return {place: _means(draws) for place, draws in found.items()}

    def _draws(self) -> Iterator[Placed]:
        """A video's shifts are divided among the runs. A run draws one from each equal part of the video's length."""
        total = max(FEWEST_SHIFTS, min(MOST_SHIFTS, SHIFTS_PER_DATASET // max(self.dataset_videos, 1)))
        count, random = math.ceil(total / len(self.runs)), np.random.RandomState()
        for number, run in enumerate(self.runs):
            for fold, prepared, output in map(Kept.placed, run):
                random.seed(int(digest(prepared.video.id, number)[:8], 16))
                turns = (np.arange(count) + random.random_sample(count)) / count
                yield from (Placed(fold, prepared, moved) for moved in shifted_outputs(output, prepared, turns))

    def __reduce__(self) -> Any:
        return dict, (self.data,)  # a weak reference cannot be pickled


def shifted_outputs(output: Output, prepared: Prepared, turns: Floats) -> Iterator[Output]:
    """The output, moved on by each of these shares of the video: by whole rows if it has a grid, or else by frames."""
    video, rows = prepared.video, np.array([output.scores, output.scaled])
    if (grid := _grid(output, video)) is not None:
        twice = np.tile(rows[:, output.starts.searchsorted(grid, "right") - 1], 2)  # several times quicker than `roll`
        for by in (turns * len(grid)).astype(np.int64):
            scores, scaled = twice[:, len(grid) - by : 2 * len(grid) - by]
            yield Output(scores, scaled, grid)
        return
    frames = hold(rows, output.starts, video.n_frames)
    for by in (turns * video.n_frames).astype(np.int64):
        moved = np.roll(frames, by, axis=1)
        starts = run_starts(moved[0])
        scores, scaled = moved.take(starts, axis=1)
        yield Output(scores, scaled, starts, None if output.summary is None else np.roll(output.summary, by))


def _grid(output: Output, video: Video) -> Ints | None:
    """The starts of equal rows that can hold the scores. On a fixed grid, each shift reuses what was prepared."""
    if output.summary is not None:
        return None
    if np.isin(output.starts, video.picks, kind="table").all():
        return video.picks
    lengths = row_lengths(output.starts, video.n_frames)
    # Only the last row may differ by more than rounding. Among few rows, that would distort the output.
    return output.starts if np.ptp(lengths[:-1]) <= 1 and 10 * lengths.max() <= video.n_frames else None


def joined_shifts(seeds: Sequence[ByPlace], metrics: Sequence[Metric]) -> ByPlace:
    """Of a method's seeds. It is empty if a saved result among them has no such row."""
    if len(fresh := [each for each in seeds if isinstance(each, Shifts)]) == len(seeds):
        return Shifts([run for each in fresh for run in each.runs], metrics, fresh[0].dataset_videos)
    return {place: _means([each[place] for each in seeds]) for place in seeds[0]} if all(seeds) else {}


def _means(draws: Iterable[Mapping[str, float]]) -> dict[str, float]:
    by_metric = defaultdict(list)
    for values in draws:
        for name, value in values.items():
            by_metric[name].append(value)
    return {name: fmean(values) for name, values in by_metric.items()}
