"""The metrics as functions of plain arrays. Each call scores one video, and needs no dataset.

Scores, summaries and annotations have one value for each frame. `vsumbench.evaluate` computes the same values for a
whole dataset, and averages them.
"""

from vsumbench.metrics.average_precision import average_precision, highlight_average_precision
from vsumbench.metrics.fscore import precision_recall_f
from vsumbench.metrics.rank import kendall_tau, spearman_rho

__all__ = [
    "average_precision",
    "highlight_average_precision",
    "kendall_tau",
    "precision_recall_f",
    "spearman_rho",
]
