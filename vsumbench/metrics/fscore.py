"""Overlap of a summary with annotators' summaries, counted in frames. An empty summary scores 0."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, unknown_name


class Overlap(NamedTuple):
    """With `max`, precision and recall are those against the annotator with the best F."""

    f1: float
    precision: float
    recall: float
    f1_max: float
    f1_mean: float


def overlap_from_counts(shared: Array, size: int, user_sizes: Array, annotators: str) -> Overlap:
    """`shared` and `user_sizes` hold a number of frames for each annotator; `size` is the summary's."""
    if not size:
        return Overlap(0.0, 0.0, 0.0, 0.0, 0.0)
    # Lists are faster than arrays at twenty annotators.
    pairs = list(zip(shared.tolist(), user_sizes.tolist(), strict=True))
    each = [2 * both / (user + size) for both, user in pairs]
    best, mean = max(each), sum(each) / len(each)
    if annotators == "max":
        pairs = [pairs[each.index(best)]]
    precision = sum([both for both, _ in pairs]) / size / len(pairs)
    recall = sum([both / user for both, user in pairs if user]) / len(pairs)
    return Overlap(best if annotators == "max" else mean, precision, recall, best, mean)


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
    return overlap_from_counts(users[:, mask].sum(axis=1), int(mask.sum()), users.sum(axis=1), annotators)
