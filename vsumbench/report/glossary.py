"""What the metrics and reference rows on a page mean."""

from collections.abc import Iterable, Mapping
from typing import Any

METRICS = {
    "f1": "the overlap of the summary with the annotators' summaries, from 0 to 1. Random scores get a high one, so "
    "read it beside that row",
    "kendall": "Kendall's rank correlation of the frames' scores with the annotators': 0 for chance, 1 for their order",
    "spearman": "Spearman's rank correlation, read as tau is",
    "map50": "mean average precision in finding the best 50% of a video's clips",
    "map15": "mean average precision in finding the best 15% of a video's clips",
    "accuracy": "how often a classifier still tells a video's class from a summary of this share of its length",
}
REFERENCE_ROWS = {
    "random": "random scores, averaged over many draws: what a method must beat",
    "uniform": "evenly spread frames",
    "constant": "the same score for every frame",
    "human": "each annotator against the others. It is no ceiling: a model of their mean can pass it",
    "other annotators' mean": "the mean of all annotators but one against that one: what knowing the consensus reaches",
    "ground truth": "the mean annotation, given as the prediction",
    "random crops": "a random stretch of the video, of the summary's length",
    "random scores": "a summary made from random scores",
    "full videos": "the whole video, not shortened",
}


def explained(meanings: Mapping[Any, str], used: Iterable[str | None]) -> dict[str, str]:
    wanted = set(used)
    return {name: meaning for name, meaning in meanings.items() if name in wanted}


def metric_terms(metrics: Iterable[Any]) -> dict[str, str]:
    """By the label of each `Metric`. Those that differ only after an @ share a line."""
    labels: dict[str, list[str]] = {}
    for metric in metrics:
        if meaning := METRICS.get(metric.name.partition("@")[0]):
            labels.setdefault(meaning, []).append(metric.label)
    return {", ".join(names): meaning for meaning, names in labels.items()}
