"""The F-score of query-focused summaries (Sharghi et al., 2017). Shots match by what they show, not by their time."""

import numpy as np

from vsumbench.core.arrays import Mask


def semantic_overlap(summary: Mask, reference: Mask, tags: Mask) -> tuple[float, float, float]:
    """(F, precision, recall) of one (shots,) summary against another, given (concepts, shots) tags.

    A pair of shots weighs the intersection over union of its tags, or 0 if neither has any. What the summaries share
    is the weight of the best one-to-one matching.
    """
    from scipy.optimize import linear_sum_assignment

    chosen, wanted = (tags[:, np.flatnonzero(shots)].astype(np.float64) for shots in (summary, reference))
    both = chosen.T @ wanted
    if not both.size:
        return 0.0, 0.0, 0.0
    weights = both / np.maximum(chosen.sum(axis=0)[:, None] + wanted.sum(axis=0) - both, 1)
    shared = float(weights[linear_sum_assignment(weights, maximize=True)].sum())
    return 2 * shared / sum(both.shape), shared / both.shape[0], shared / both.shape[1]
