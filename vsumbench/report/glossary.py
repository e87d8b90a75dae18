"""What the metrics and reference rows on a page mean."""

from collections.abc import Iterable, Mapping
from typing import Any

METRICS = {
    "f1": "the overlap of the summary with the annotators' summaries, from 0 to 1. Random scores get a high F, so "
    "compare it with the random row",
    "precision": "how much of the summary matches the reference summary",
    "recall": "how much of the reference summary is matched",
    "f1_max": "F against the annotator whose summary fits best",
    "f1_mean": "F against each annotator, averaged",
    "f1_recomputed": "F against the summary that the same knapsack makes of the labels, in place of the stored one",
    "kendall": "Kendall's rank correlation of the predicted scores with the annotators'. Chance gets 0, and the same "
    "order gets 1",
    "spearman": "Spearman's rank correlation, on the same scale as tau",
    "map50": "mean average precision in finding the best 50% of a video's clips",
    "map15": "mean average precision in finding the best 15% of a video's clips",
    "map": "mean average precision in ranking a video's highlights above its other clips",
    "top5_map": "mean average precision of a video's five best-scored clips, against each annotator's upper half",
    **dict.fromkeys(
        ("map_very_good", "map_good", "map_fair"),
        "mean average precision in finding the clips that are rated at this level or better for a query",
    ),
    **dict.fromkeys(
        ("hit1_very_good", "hit1_good", "hit1_fair"),
        "how often any annotator rated the best-scored clip at this level or better",
    ),
    "accuracy": "how often a classifier still tells a video's class from a summary of this share of its length",
}
REFERENCE_ROWS = {
    "random": "random scores, averaged over many draws: what a method must beat",
    "shifted": "the method's own output, moved by random circular shifts: chance for its kind of answer",
    "uniform": "evenly spread frames",
    "constant": "the same score for every frame",
    "earliest first": "scores that fall from the start of the video to its end, whatever it shows",
    "latest first": "scores that rise from the start of the video to its end, whatever it shows",
    "middle first": "scores that peak in the middle of the video, whatever it shows",
    "best of 200 random": "each video's best of 200 random draws: what choosing on the test videos can gain by luck",
    "query-free oracle": "the dataset's own summary of the video, made without the query",
    "human": "each annotator against the others, or on QFVS against the oracle summary. It is not an upper bound: a "
    "model that predicts their mean can beat it",
    "other annotators' mean": "the mean of the other annotators, scored against each annotator in turn",
    "ground truth": "the mean annotation, given as the prediction",
    "random crops": "a random stretch of the video, of the summary's length",
    "random scores": "a summary made from random scores",
    "full videos": "the whole video, not shortened",
}
SIGNATURE = {
    "signature": "a line that names the dataset, split and scoring rules, with checksums of the data. Scores compare "
    "only if their signatures agree"
}


def explained(meanings: Mapping[Any, str], used: Iterable[str | None]) -> dict[str, str]:
    wanted = set(used)
    return {name: meaning for name, meaning in meanings.items() if name in wanted}


def metric_terms(metrics: Iterable[Any]) -> dict[str, str]:
    """The meaning of each `Metric`, by its label. Metrics with the same meaning share a line."""
    labels: dict[str, list[str]] = {}
    for metric in metrics:
        if meaning := METRICS.get(metric.name.partition("@")[0]):
            labels.setdefault(meaning, []).append(metric.label)
    return {", ".join(names): meaning for meaning, names in labels.items()}
