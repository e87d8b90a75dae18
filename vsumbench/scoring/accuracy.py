"""The accuracy of a classifier on summaries, as a metric with its own interval and its own test against chance."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from statistics import NormalDist

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.protocol import Protocol
from vsumbench.scoring.metric import Metric

CROPS, RANDOM_SCORES = "random crops", "random scores"
CLASSIFICATION = Protocol("classification", headline=())


class Accuracy(Metric):
    """A video's value is 1 if its summary got the true class, and else 0. An empty summary is wrong."""

    @classmethod
    def at(cls, ratio: float) -> "Accuracy":
        name = f"accuracy@{100 * ratio:g}"
        return cls(name, label=f"{name}%", higher_is_better=True, share=True)

    def interval(self, values: Floats, weights: Floats, level: float, resamples: int, seed: int) -> Sequence[float]:
        return wilson(float(values @ weights), len(values), level)


def accuracies(names: Iterable[str]) -> dict[str, Metric]:
    """The metrics of those names that are accuracies."""
    found = (re.fullmatch(r"accuracy@(\d+(\.\d+)?)", name) for name in names)
    return {name[0]: Accuracy.at(float(name[1]) / 100) for name in found if name}


def wilson(accuracy: float, videos: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's interval, which keeps a width at 0% and 100%, where a bootstrap's has none.

    For a mean over draws it is on the wide side: no values from 0 to 1 vary more than 0s and 1s of the same mean.
    """
    weight = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / videos
    middle, half = accuracy + weight / 2, math.sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4)
    return max(0.0, (middle - half) / (1 + weight)), min(1.0, (middle + half) / (1 + weight))


def p_against_draws(rates: Floats, chance_rates: Floats, draws: int) -> float:
    """Two-sided p of a method's hits, if its summary of each video were one more of the `draws` random ones.

    Any of a video's `draws` + 1 outcomes is then as likely to be the method's, which makes the test exact. Swapping
    the signs of differences would not do: a 0 or 1 less a mean of ten is not symmetric. A mean over seeds counts as
    one summary, rounded against the method.
    """
    chances = (draws * chance_rates + rates) / (draws + 1)
    totals = reduce(np.convolve, ([1 - chance, chance] for chance in chances), np.ones(1))
    hits = round(float(rates.sum()), 9)
    return min(1.0, 2 * float(min(totals[math.floor(hits) :].sum(), totals[: math.ceil(hits) + 1].sum())))
