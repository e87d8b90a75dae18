"""Kendall's tau and Spearman's rho, against each annotator's ratings or against the mean annotation."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from vsumbench.core.arrays import Array
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.metrics.rank import Correlator, Rankings, rank_correlations
from vsumbench.scoring.measures.base import Measure
from vsumbench.scoring.prepared import ByStarts, Output, Prepared
from vsumbench.summary.hold import hold, run_starts


class Correlation(Measure):
    name, title, metrics = "rank", "Kendall's tau and Spearman's rho", ("kendall", "spearman")

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        video = self.video
        self._rated = prepared.info.ranks_against == "user_scores"
        self._of_summary = self.judges_summary(prepared.info, self.protocol)
        self._stride = self.protocol.rating_stride if self._rated else 1
        if self._rated:
            reference = np.asarray(video.user_scores)[:, :: self._stride]
        elif self._of_summary:
            reference = np.asarray(video.user_summary).sum(axis=0, keepdims=True)
        else:
            reference = hold(np.asarray(video.gtscore), video.picks, video.n_frames)[None]
        self._rankings = Rankings(reference)
        self._correlator = ByStarts(partial(Correlator, self._rankings))

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        if Correlation.judges_summary(info, protocol):
            return (*(("shots",) if protocol.selection == "knapsack" else ()), "user_summary")
        return (info.ranks_against,)

    @staticmethod
    def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
        return protocol.correlate == "summary" and info.ranks_against != "user_scores"

    @cached_property
    def checksums(self) -> dict[str, str]:
        if self._rated and self._stride == 1:
            return {"user_scores": self._rankings.digest[:12]}  # the same, without ranking twice
        return super().checksums

    def also_depends_on(self) -> Sequence[object]:
        return (self._rankings.digest,)

    def __call__(self, output: Output) -> Sequence[float]:
        scores, starts = output.scores, output.starts
        if self._of_summary:
            summary = self.prepared.summary(output)
            starts = run_starts(summary)
            scores = summary[starts].astype(np.float64)
        elif self._stride > 1:
            starts, rows = np.unique(
                starts.searchsorted(np.arange(0, self.video.n_frames, self._stride), "right") - 1,
                return_index=True,
            )[::-1]
            scores = scores[rows]
        values = self._correlator(starts)(scores)
        if values == (0, 0) and scores.min() == scores.max():
            output.remarks.append("Constant scores, so the correlation counts as 0")
        return values

    def chance(self) -> Sequence[float] | None:
        # Random scores are as likely as their reverse. Summaries are not: the knapsack favours short shots.
        return None if self._of_summary else (0.0, 0.0)

    def human(self) -> Sequence[float] | None:
        if self._rated:
            return pairwise(self._rankings)
        users = self.video.user_summary
        if users is None or len(users) < 2:
            return None
        votes = users.sum(axis=0)
        return list(np.mean([rank_correlations(user, votes - user) for user in users], axis=0).tolist())


def pairwise(rankings: Rankings) -> list[float] | None:
    """The mean (tau, rho) over pairs of different annotators."""
    count = len(rankings.levels)
    if count < 2:
        return None
    correlate = Correlator(rankings, rankings.starts)
    rows: Array = np.array([correlate(row.astype(np.float64)) for row in rankings.levels])
    # Each mean includes the annotator's own row, which correlates 1 unless it is constant.
    own = rankings.levels.any(axis=1, keepdims=True)
    return list(((rows * count - own) / (count - 1)).mean(axis=0).tolist())
