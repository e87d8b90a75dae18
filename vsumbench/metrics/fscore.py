"""Overlap of a summary with annotators' summaries, counted in frames. An empty summary scores 0."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.errors import InputError, unknown_name


class Overlap(NamedTuple):
    """With `max`, precision and recall are those against the annotator with the best F."""

    f1: float
    precision: float
    recall: float
    f1_max: float
    f1_mean: float


def overlap_from_counts(shared: list[float], size: int, user_sizes: list[int], annotators: str) -> Overlap:
    """`shared` and `user_sizes` hold a number of frames for each annotator; `size` is the summary's.

    Lists are faster than arrays at twenty annotators.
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


def precision_recall_f(
    summary: ArrayLike, user_summaries: ArrayLike, annotators: Literal["max", "mean"] = "mean"
) -> Overlap:
    """A (frames,) summary against (annotators, frames) summaries. Values above 0 are selected."""
    if annotators not in ("max", "mean"):
        raise unknown_name("way to combine annotators", annotators, ("max", "mean"))
    mask, users = np.asarray(summary) > 0, np.atleast_2d(user_summaries) > 0
    if mask.shape != users.shape[1:]:
        raise InputError(
            f"The summary has shape {mask.shape} and the annotators' {users.shape}; they should be "
            "(frames,) and (annotators, frames)."
        )
    shared, sizes = users[:, mask].sum(axis=1).tolist(), users.sum(axis=1).tolist()
    return overlap_from_counts(shared, int(mask.sum()), sizes, annotators)
