"""An interval and a test for a mean of votes, which allow for the same raters and the same videos recurring."""

import math
from collections.abc import Sequence

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.scoring.significance import TIE, permutation_p_values


class CrossedMean:
    """The mean of a value for each vote. Raters and videos are both taken as samples of larger populations.

    Its variance is the sum of two cluster-robust variances, by rater and by video. That counts the votes' own noise
    twice, so it errs on the wide side.
    """

    def __init__(self, values: Sequence[float], raters: Sequence[str], videos: Sequence[str]) -> None:
        self.values = np.array(values, np.float64)
        self.mean = float(self.values.mean())
        self.clusters = [np.unique(names, return_inverse=True)[1] for names in (raters, videos)]
        self.fewest_clusters = min(int(cluster.max()) + 1 for cluster in self.clusters)

    def interval(self, low: float, high: float, alpha: float) -> tuple[float, float]:
        """For values from `low` to `high`: Clopper and Pearson's interval at the effective number of votes.

        This is the interval of Korn and Graubard (1998), which stays inside the range.
        """
        from scipy.special import betaincinv, ndtri, stdtrit

        if self.fewest_clusters < 2:
            return low, high
        share, (variance, freedom) = (self.mean - low) / (high - low), self._variance()
        effective: float = self.fewest_clusters  # if all votes agree, they show nothing about the spread
        if variance > TIE:
            effective = min(share * (1 - share) * (high - low) ** 2 / variance, len(self.values))
            effective *= (ndtri(alpha / 2) / stdtrit(freedom, alpha / 2)) ** 2
        hits, misses = share * effective, (1 - share) * effective
        lowest = betaincinv(hits, misses + 1, alpha / 2) if hits else 0
        highest = betaincinv(hits + 1, misses, 1 - alpha / 2) if misses else 1
        return float(low + (high - low) * lowest), float(low + (high - low) * highest)

    def p_value(self) -> float:
        """Two-sided, against a mean of 0: the largest p of a t test and of flipping whole raters or whole videos.

        The t test alone is too bold where a few raters, or a few videos, happen to agree.
        """
        from scipy.special import stdtr

        if self.fewest_clusters < 2:
            return 1.0
        variance, freedom = self._variance()
        found = [2 * stdtr(freedom, -abs(self.mean) / math.sqrt(variance))] if variance > TIE else []
        for sums in self._sums(self.values):
            found.append(permutation_p_values(sums[:, None], np.ones(len(sums)))[0])
        return float(max(found))

    def _sums(self, values: Floats) -> list[Floats]:
        return [np.bincount(cluster, values).astype(np.float64) for cluster in self.clusters]

    def _variance(self) -> tuple[float, float]:
        """The mean's variance, and its degrees of freedom by Satterthwaite's rule."""
        residuals = self._sums((self.values - self.mean) / len(self.values))
        parts = [(float(sums @ sums) * len(sums) / (len(sums) - 1), len(sums) - 1) for sums in residuals]
        variance = sum(part for part, _ in parts)
        if variance <= TIE:
            return 0, 0
        return variance, variance**2 / sum(part**2 / freedom for part, freedom in parts)
