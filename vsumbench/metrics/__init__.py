"""Metrics as functions of plain arrays."""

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
