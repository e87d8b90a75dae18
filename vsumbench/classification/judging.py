"""Showing the classifier each test video's summaries and crops, and counting its answers."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from vsumbench.baselines.model import derived_seed
from vsumbench.classification.methods import JudgedMethod
from vsumbench.classification.result import FULL, REFERENCES, Answers, Summaries
from vsumbench.classification.videos import Videos
from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import Video
from vsumbench.scoring.accuracy import CROPS, RANDOM_SCORES
from vsumbench.scoring.placing import Output, Prepared
from vsumbench.summary.hold import row_lengths, row_means
from vsumbench.summary.select import budget_frames

log = logging.getLogger("vsumbench")


def judge_rows(
    judge: Callable[[Floats], str],
    videos: Videos,
    methods: Sequence[JudgedMethod],
    protocol: Protocol,
    ratios: Sequence[float],
    draws: int,
) -> list[Summaries]:
    from tqdm import tqdm

    fitting = {ratio: [method for method in methods if method.fits(ratio)] for ratio in ratios}
    answers: dict[str, dict[float, dict[str, list]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for id in tqdm(videos.test, unit="video", delay=2, disable=not log.isEnabledFor(logging.INFO)):
        features = videos.features[id]
        starts = videos.features.starts(id, len(features))
        for name, ratio, frames in _shown(videos.dataset[id], videos.dataset.info, fitting, protocol, draws):
            rows = kept_rows(frames, starts)
            answers[name][ratio][id].append((judge(features[rows]) if len(rows) else None, float(frames.mean())))
    cells = {name: [_answers(*pair) for pair in by_ratio.items()] for name, by_ratio in answers.items()}
    return [Summaries(name, cells[name]) for name in REFERENCES] + [
        replace(m.row, cells=cells[m.row.name]) for m in methods
    ]


def _shown(
    video: Video, info: DatasetInfo, methods: Mapping[float, Sequence[JudgedMethod]], protocol: Protocol, draws: int
) -> Iterator[tuple[str, float, Mask]]:
    """(row, ratio, frames) for everything of one video that the classifier is shown."""
    yield FULL, 1.0, np.ones(video.n_frames, bool)
    for ratio in methods:
        summary = Prepared(video, info, replace(protocol, budget=ratio)).summary  # as `score` makes it
        for draw in range(draws):
            yield CROPS, ratio, random_crop(video, ratio, draw)
            yield RANDOM_SCORES, ratio, summary(random_scores(video, draw))
        for method in methods[ratio]:
            yield from ((method.row.name, ratio, summary(outputs[video.id])) for outputs in method.draws)


def _answers(ratio: float, given: Mapping[str, Sequence[tuple[str | None, float]]]) -> Answers:
    """`given` has, for each video and draw, the class and the share of frames kept."""
    shares = {id: fmean(share for _, share in drawn) for id, drawn in given.items()}
    predicted = {id: [label for label, _ in drawn] for id, drawn in given.items()}
    return Answers(ratio, predicted, {id: round(share, 6) for id, share in shares.items()}, fmean(shares.values()))


def _random(purpose: str, video: Video, draw: int) -> np.random.RandomState:
    """A stream for each video and draw, so that the other videos, ratios and methods change nothing."""
    return np.random.RandomState(derived_seed(purpose, video.id, draw) % 2**32)


def random_crop(video: Video, ratio: float, draw: int) -> Mask:
    """One unbroken stretch, as long as the budget, equally likely anywhere."""
    length = budget_frames(video.n_frames, ratio)
    first = int(_random("crop", video, draw).random_sample() * (video.n_frames - length + 1))
    frames = np.zeros(video.n_frames, bool)
    frames[first : first + length] = True
    return frames


def random_scores(video: Video, draw: int) -> Output:
    scores = _random("scores", video, draw).random_sample(video.n_steps)
    return Output(scores, scores, video.picks)


def kept_rows(frames: Mask, starts: Ints) -> Ints:
    """The feature rows that stand for a summary: the best covered, until they last as long as it. At least one.

    Taking every row that it touches would show the whole video for a summary with one frame in each row.
    """
    if not frames.any():
        return np.zeros(0, np.int64)
    order = np.argsort(-row_means(frames, starts), kind="stable")
    lengths = row_lengths(starts, len(frames))[order]
    return np.sort(order[: max(1, np.count_nonzero(lengths.cumsum() - lengths / 2 < frames.sum()))])
