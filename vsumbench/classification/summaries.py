"""The frames that a summary or a crop keeps, and the rows of features that the classifier gets for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vsumbench.baselines.model import derived_seed
from vsumbench.core.arrays import Ints, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import Video
from vsumbench.scoring.prepared import Output, Prepared
from vsumbench.summary.hold import row_lengths, row_means
from vsumbench.summary.select import budget_frames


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


def summarizer(video: Video, info: DatasetInfo, protocol: Protocol, ratio: float) -> Callable[[Output], Mask]:
    """What turns a method's output into frames, exactly as `score` does at this budget."""
    return Prepared(video, info, replace(protocol, budget=ratio)).summary


def kept_rows(frames: Mask, starts: Ints) -> Ints:
    """The rows that the frames cover best, as many as are together as long as the frames, and at least one.

    Taking every row that is touched would give a summary of one frame in each row the whole video.
    """
    if not frames.any():
        return np.zeros(0, np.int64)
    order = np.argsort(-row_means(frames, starts), kind="stable")
    lengths = row_lengths(starts, len(frames))[order]
    return np.sort(order[: max(1, np.count_nonzero(lengths.cumsum() - lengths / 2 < frames.sum()))])
