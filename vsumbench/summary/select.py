"""Summaries from scores. Shots are (first, last) frames, from 0, both ends included, in order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.errors import InputError
from vsumbench.summary.batches import Joined
from vsumbench.summary.knapsack import knapsack


def check_share(share: float) -> None:
    if not 0 < share <= 1:
        raise InputError(f"A share of a video is above 0 and up to 1, such as 0.15; found {share}.")


def budget_frames(n_frames: int, budget: float = 0.15) -> int:
    # 0.29 * 100 is 28.999999999999996.
    return int(budget * n_frames + 1e-9)


class ShotMeans:
    """The mean score of each shot, for rows that begin at `starts`. Prepared once, called on new scores.

    The sums equal `frames[first : last + 1].mean()` to the last bit, because one bit can change a knapsack.
    `reduceat` starts from a segment's first element where `mean` starts from 0, so each shot is laid out
    behind a zero.
    """

    def __init__(self, shots: Ints, starts: Ints) -> None:
        first, after = shots[:, 0], shots[:, 1] + 1
        first_rows, row_ends = starts.searchsorted(first, "right") - 1, np.append(starts[1:], after.max())
        # Each shot's rows, behind a place for its zero. Shots may overlap.
        counts = starts.searchsorted(after) - first_rows + 1
        zeros, shot = counts.cumsum() - counts, np.arange(len(shots)).repeat(counts)
        rows = self.rows = np.arange(len(shot)) + (first_rows - 1 - zeros)[shot]
        self.repeats = np.minimum(row_ends[rows], after[shot]) - np.maximum(starts[rows], first[shot])
        self.repeats[zeros] = 1
        self.lengths = after - first

    def __call__(self, scores: Floats, thousandths: bool = False) -> Floats:
        return shot_means([self], [scores], thousandths)[0]


def shot_means(videos: Sequence[ShotMeans], scores: Sequence[Floats], thousandths: bool = False) -> list[Floats]:
    """With `thousandths`: float32 means, times 1000, truncated, as scripts that use OR-Tools have it."""
    rows, own_lengths = [video.rows for video in videos], [video.lengths for video in videos]
    pieces = np.concatenate(scores, dtype=np.float32 if thousandths else np.float64)
    frames, lengths = pieces[Joined(rows).indices(rows, Joined(scores))], np.concatenate(own_lengths)
    zeros = np.cumsum(lengths + 1) - lengths - 1
    if len(frames) < lengths.sum() + len(lengths):  # some rows last longer than a frame
        frames = frames.repeat(np.concatenate([video.repeats for video in videos]))
    frames[zeros] = 0
    means = np.add.reduceat(frames, zeros) / lengths
    if thousandths:
        means = np.trunc(means.astype(np.float32).astype(np.float64) * 1000)
    return Joined(own_lengths).apart(means)


def shot_mask(shots: Ints, n_frames: int) -> Mask:
    """The frames of these shots."""
    mask = np.zeros(n_frames, bool)
    for first, last in shots.tolist():
        mask[first : last + 1] = True
    return mask


def summarize(frame_scores: ArrayLike, shots: ArrayLike, budget: float = 0.15) -> Mask:
    """Make a summary from scores, as the standard protocol does.

    A shot's value is the mean of its scores. A knapsack takes the shots with the greatest total value that fit in
    `floor(budget * frames)` frames. Earlier shots win ties, and a shot with a value of 0 or less is never taken.

    Args:
        frame_scores: Shape (frames,).
        shots: Shape (shots, 2): each shot's first and last frame, counted from 0, as in `video.shots`.
        budget: The largest share of the video that the summary may keep.

    Returns:
        A boolean array of shape (frames,), which is true for the frames in the summary.

    Raises:
        InputError: A score is not finite, the shots do not fit the scores, or the budget is not a share.

    Example:
        ```python
        from vsumbench.summary.select import summarize

        summary = summarize([0.1, 0.1, 0.9, 0.8], [[0, 1], [2, 3]], budget=0.5)
        assert summary.tolist() == [False, False, True, True]
        ```
    """
    scores, shots = np.asarray(frame_scores, np.float64), np.asarray(shots, np.int64)
    check_share(budget)
    if scores.ndim != 1 or not np.isfinite(scores).all():
        raise InputError(f"Give one finite score for each frame; found an array of shape {scores.shape}.")
    if shots.shape[1:] != (2,) or not shots.size or shots.min() < 0 or (shots[:, 0] > shots[:, 1]).any():
        raise InputError("Give each shot as its first and last frame, counted from 0.")
    if shots.max() >= len(scores):
        raise InputError(
            f"The shots end at frame {shots.max()}, but there are {len(scores)} scores. Give a score for each frame, "
            "not for each step."
        )
    values = ShotMeans(shots, np.arange(len(scores)))(scores)
    chosen = knapsack(values, shots[:, 1] - shots[:, 0] + 1, budget_frames(len(scores), budget))
    return shot_mask(shots[chosen], len(scores))


def top_frames(frame_scores: ArrayLike, budget: float = 0.15) -> Mask:
    """(frames,) scores -> (frames,) mask of the highest frames within the budget, ties to the earlier."""
    scores = np.asarray(frame_scores, np.float64)
    mask = np.zeros(len(scores), bool)
    mask[np.argsort(-scores, kind="stable")[: budget_frames(len(scores), budget)]] = True
    return mask


def above_threshold(frame_scores: ArrayLike, budget: float = 0.15) -> Mask:
    """As VideoXum: every frame that scores as much as the first one past the budget. Constant scores select all."""
    scores = np.asarray(frame_scores, np.float64)
    return np.asarray(scores >= np.sort(scores)[::-1][min(budget_frames(len(scores), budget), len(scores) - 1)])
