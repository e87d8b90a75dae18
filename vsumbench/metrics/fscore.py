"""Overlap of a summary with annotators' summaries, counted in frames. An empty summary scores 0."""

from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.choices import Annotators
from vsumbench.core.errors import InputError, unknown_name


class Overlap(NamedTuple):
    """What `precision_recall_f` returns."""

    f1: float
    precision: float
    recall: float
    f1_max: float
    f1_mean: float


def overlap_from_counts(shared: list[float], size: int, user_sizes: list[int], annotators: str) -> Overlap:
    """The overlap, from counts of frames. It uses lists, which are faster than arrays for twenty annotators.

    `size` is the summary's length. `shared` and `user_sizes` have, for each annotator, the frames in common with the
    summary and the length of that annotator's summary.
    """
    if not size:
        return Overlap(0.0, 0.0, 0.0, 0.0, 0.0)
    each, recalls = [], []
    for both, user in zip(shared, user_sizes, strict=True):
        each.append(2 * both / (user + size))
        recalls.append(both / user if user else 0.0)
    best, count = max(each), len(each)
    mean = sum(each) / count
    if annotators == "max":
        return Overlap(best, shared[each.index(best)] / size, recalls[each.index(best)], best, mean)
    return Overlap(mean, sum(shared) / size / count, sum(recalls) / count, best, mean)


def precision_recall_f(summary: ArrayLike, user_summaries: ArrayLike, annotators: Annotators = "mean") -> Overlap:
    """Compute the F-score, precision and recall of a summary against the annotators' summaries of one video.

    Against one annotator, precision is the share of the summary's frames that the annotator also chose. Recall is the
    share of the annotator's frames that the summary has, and F is the harmonic mean of the two. All are fractions. An
    empty summary scores 0. The summary's length is not checked against a budget.

    To make a summary from scores, use `vsumbench.summary.select.summarize(frame_scores, shots)`.

    Args:
        summary: Shape (frames,). A frame is selected if its value is above 0.
        user_summaries: Shape (annotators, frames), or (frames,) for one annotator.
        annotators: `"mean"` averages over annotators, as on TVSum. `"max"` takes all three values from the annotator
            with the best F, as on SumMe.

    Returns:
        A named tuple of `f1`, `precision`, `recall`, `f1_max` and `f1_mean`. The last two give F by both rules.

    Raises:
        InputError: The shapes do not fit, or a value is NaN.

    Example:
        ```python
        from vsumbench.metrics import precision_recall_f

        summary = [1, 1, 0, 0]
        users = [[1, 1, 0, 0], [0, 1, 1, 0]]
        assert precision_recall_f(summary, users).f1 == 0.75
        assert precision_recall_f(summary, users, "max").f1 == 1
        ```
    """
    if annotators not in get_args(Annotators):
        raise unknown_name("way to combine annotators", annotators, get_args(Annotators))
    mask, users = np.asarray(summary) > 0, np.atleast_2d(user_summaries) > 0
    if mask.ndim != 1 or mask.shape != users.shape[1:] or not len(users):
        raise InputError(
            f"The summary has shape {mask.shape} and the annotators' {users.shape}; they should be "
            "(frames,) and (annotators, frames)."
        )
    if np.isnan(np.asarray(summary, np.float64)).any() or np.isnan(np.asarray(user_summaries, np.float64)).any():
        raise InputError("A summary has NaN. Give a 0 or a 1 for each frame.")
    shared, sizes = users[:, mask].sum(axis=1).tolist(), users.sum(axis=1).tolist()
    return overlap_from_counts(shared, int(mask.sum()), sizes, annotators)
