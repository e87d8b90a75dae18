"""The measures of summarization: the F-score, rank correlations and mAP."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.metrics.average_precision import (
    ClipMeans,
    average_precisions,
    ceiling_clips,
    clip_means,
    clip_starts,
    padded_clip_means,
    positive_clips,
)
from vsumbench.metrics.fscore import overlap_from_counts
from vsumbench.metrics.rank import SHORT_FRAMES, Correlator, Rankings, frame_correlations, rank_correlations
from vsumbench.metrics.semantic import semantic_overlap
from vsumbench.scoring.metric import (
    HUMAN,
    OTHERS_MEAN,
    PUBLISHED_HUMAN,
    UNIFORM,
    Measure,
    Metric,
    Values,
    share_metric,
    summary_needs,
)
from vsumbench.scoring.placing import ByStarts, Output, Prepared, choose_shots
from vsumbench.summary.hold import hold, merged_starts, row_lengths, run_starts


class FScore(Measure):
    name, title = "f", "F-score"
    metrics: ClassVar[tuple[Metric, ...]] = (
        share_metric("f1", label="F", aliases=("f",), judges="summary"),
        share_metric("precision", judges="summary", detail=True),
        share_metric("recall", judges="summary", detail=True),
        share_metric("f1_max", label="F max", judges="summary", detail=True),
        share_metric("f1_mean", label="F mean", judges="summary", detail=True),
    )

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        chosen = self.protocol.annotators
        self._annotators = prepared.info.annotators if chosen == "dataset" else chosen

    @cached_property
    def _users(self) -> Mask:
        """(annotators, frames)"""
        return np.atleast_2d(self.video.annotations[self.protocol.summaries])

    @cached_property
    def _sizes(self) -> list[int]:
        return [int(np.count_nonzero(user)) for user in self._users]

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return (*summary_needs(protocol), protocol.summaries)

    @staticmethod
    def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
        return True

    def depends_on(self) -> Sequence[object]:
        return [*super().depends_on(), self._annotators]

    @cached_property
    def _per_shot(self) -> Floats:
        """(annotators + 1, shots): the frames that each annotator took of each shot. The last row is its length."""
        edges = self.prepared.shots + np.array([0, 1])
        cuts = merged_starts(run_starts(self._users), edges.ravel())
        before = np.zeros((len(self._users) + 1, len(cuts)))  # the frames taken before each cut
        before[:-1, 1:], before[-1] = (self._users[:, cuts[:-1]] * (cuts[1:] - cuts[:-1])).cumsum(axis=1), cuts
        first, after = cuts.searchsorted(edges).T
        return before[:, after] - before[:, first]

    def __call__(self, output: Output) -> Values:
        if output.summary is None and self.protocol.selection == "knapsack":
            shared = self._per_shot.dot(self.prepared.chosen_shots(output)).tolist()
            size = int(shared.pop())
        else:
            summary = self.prepared.summary(output)
            shared, size = np.count_nonzero(self._users & summary, axis=1).tolist(), int(summary.sum())
        if size == self.video.n_frames > self.prepared.capacity and "unselective" not in output.fates:
            output.fates += ("unselective",)
        if not size and "failed" not in output.fates:
            output.remarks.append(f"F is 0 because {self._why_empty(output)}")
        return overlap_from_counts(shared, size, self._sizes, self._annotators)

    def _why_empty(self, output: Output) -> str:
        if output.summary is not None or self.protocol.selection != "knapsack":
            return "the summary is empty"
        if self.prepared.shot_lengths.min() > self.prepared.capacity:
            return f"no shot fits the budget of {self.protocol.budget:.0%}"
        return "every shot that fits the budget scores 0"

    def known_rows(self) -> Mapping[str, Values | None]:
        users = self.video.user_summary
        if users is None or len(users) < 2:
            return {}
        starts = run_starts(users)
        rows, users, lengths = [], users[:, starts], row_lengths(starts, self.video.n_frames)
        for index, user in enumerate(users):
            others = np.delete(users, index, axis=0)
            if self.protocol.summaries == "binary_summary":
                # The published consensus counts this annotator too, so make one of the others alone.
                votes = others.sum(axis=0)
                others = (votes >= max(np.sort(votes.repeat(lengths))[-max(self.prepared.capacity, 1)], 1))[None]
            shared, sizes = (others & user) @ lengths, others @ lengths
            rows.append(overlap_from_counts(shared.tolist(), int(user @ lengths), sizes.tolist(), self._annotators))
        return {HUMAN: np.mean(rows, axis=0).tolist()}


class RecomputedFScore(FScore):
    """F against the summary that the protocol makes from `gtscore`, for a dataset whose stored summary may be stale."""

    name, title = "f-recomputed", "F-score against a recomputed summary"
    metrics = (share_metric("f1_recomputed", label="F recomputed", judges="summary"),)

    @cached_property
    def _truth(self) -> Output:
        scores = self.video.gtscore.astype(np.float64)
        return Output(scores, scores, self.video.picks)

    @cached_property
    def _users(self) -> Mask:
        return self.prepared.summary(self._truth)[None]

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return (*summary_needs(protocol), "gtscore")

    def depends_on(self) -> Sequence[object]:
        return [*super().depends_on(), self._users]  # the knapsack reads more of gtscore than its order

    def __call__(self, output: Output) -> Values:
        return super().__call__(output)[:1]

    @classmethod
    def of_many(cls, measures: Sequence[Self], outputs: Sequence[Output]) -> Sequence[Values]:
        unsolved = [measure for measure in measures if measure._truth.chosen is None]
        if unsolved and measures[0].protocol.selection == "knapsack":
            choose_shots([measure.prepared for measure in unsolved], [measure._truth for measure in unsolved])
        return super().of_many(measures, outputs)

    def known_rows(self) -> Mapping[str, Values | None]:
        return {}


class SemanticFScore(Measure):
    """Each frame is a shot, and shots match by their tags."""

    name, title = "f-tags", "F-score"
    metrics = FScore.metrics[:3]

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return (*summary_needs(protocol), "binary_summary", "tags")

    @staticmethod
    def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
        return True

    def __call__(self, output: Output) -> Values:
        return self._of_summary(self.prepared.summary(output))

    def _of_summary(self, summary: Mask) -> Values:
        return semantic_overlap(summary, self.video.binary_summary, self.video.tags)

    def known_rows_read(self) -> Sequence[object]:
        return (self.video.query_free_summary,)

    def known_rows(self) -> Mapping[str, Values | None]:
        video, even = self.video, np.zeros(self.video.n_frames, bool)
        even[np.linspace(0, video.n_frames - 1, self.prepared.capacity).astype(np.int64)] = True
        rows = {UNIFORM: self._of_summary(even)}
        if video.query_free_summary is not None:
            rows["query-free oracle"] = self._of_summary(video.query_free_summary)
        if video.user_summary is not None:
            rows[HUMAN] = np.mean(np.array([self._of_summary(user) for user in video.user_summary]), axis=0).tolist()
        return rows


class Correlation(Measure):
    name, title = "rank", "Kendall's tau and Spearman's rho"
    metrics = (
        Metric("kendall", label="tau", aliases=("tau",), higher_is_better=True),
        Metric("spearman", label="rho", aliases=("rho",), higher_is_better=True),
    )

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        video = self.video
        self._rated = prepared.info.ranks_against == "user_scores"
        self._of_summary = self.judges_summary(prepared.info, self.protocol)
        self._frames: Ints | slice = slice(None)  # those that are correlated
        if self.protocol.correlate_over == "steps":
            self._frames = video.picks
        elif self._rated and self.protocol.rating_stride > 1:
            self._frames = np.arange(0, video.n_frames, self.protocol.rating_stride)
        if self._rated:
            reference = np.asarray(video.user_scores)
        elif self._of_summary:
            reference = np.asarray(video.user_summary).sum(axis=0, keepdims=True)
        else:
            reference = hold(np.asarray(video.gtscore), video.picks, video.n_frames)[None]
        reference = reference[:, self._frames]
        self._rankings = Rankings(reference)
        self._correlator = ByStarts(partial(Correlator, self._rankings))
        self._short_levels = None
        if len(reference) == 1 and reference.size <= SHORT_FRAMES:
            self._short_levels = hold(self._rankings.levels[0], self._rankings.starts, reference.size)

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        if Correlation.judges_summary(info, protocol):
            return (*summary_needs(protocol), "user_summary")
        return (info.ranks_against,)

    @staticmethod
    def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
        return protocol.correlate == "summary" and info.ranks_against != "user_scores"

    @cached_property
    def checksums(self) -> dict[str, str]:
        if self._rated and isinstance(self._frames, slice):
            return {"user_scores": self._rankings.digest[:12]}  # the same, without ranking twice
        return super().checksums

    def depends_on(self) -> Sequence[object]:
        return [*super().depends_on(), self._rankings.digest]

    def __call__(self, output: Output) -> Values:
        return self.of_many([self], [output])[0]

    @classmethod
    def of_many(cls, measures: Sequence[Self], outputs: Sequence[Output]) -> Sequence[Values]:
        rows = [measure._rows(output) for measure, output in zip(measures, outputs, strict=True)]
        short = {i: levels for i, measure in enumerate(measures) if (levels := measure._short_levels) is not None}
        frames = [hold(*rows[i], len(levels)) for i, levels in short.items()]
        together = dict(zip(short, frame_correlations(frames, list(short.values())), strict=True)) if short else {}
        found = []
        for i, (scores, starts) in enumerate(rows):
            found.append(together[i] if i in together else measures[i]._correlator(starts)(scores))
            if found[i] == (0, 0) and scores.min() == scores.max() and "failed" not in outputs[i].fates:
                outputs[i].remarks.append("Constant scores, so the correlation counts as 0")
        return found

    def _rows(self, output: Output) -> tuple[Floats, Ints]:
        """What is correlated, and where each value starts among the rated frames."""
        scores, starts = output.scores, output.starts
        if self._of_summary:
            summary = self.prepared.summary(output)
            starts = run_starts(summary)
            scores = summary[starts].astype(np.float64)
        if not isinstance(self._frames, slice):
            rows, starts = np.unique(starts.searchsorted(self._frames, "right") - 1, return_index=True)
            scores = scores[rows]
        return scores, starts

    def chance(self) -> Values | None:
        # Random scores are as likely as their reverse. Summaries are not: the knapsack favours short shots.
        return None if self._of_summary else (0.0, 0.0)

    def known_rows(self) -> Mapping[str, Values | None]:
        video, rows = self.video, {}
        if self._rated:
            rows[HUMAN] = _pairwise(self._rankings)
            rows[OTHERS_MEAN] = _against_the_others(np.asarray(video.user_scores)[:, self._frames])
        elif video.user_summary is not None:
            rows[HUMAN] = _against_the_others(video.user_summary[:, self._frames])
        if video.user_segments is not None:
            rows[PUBLISHED_HUMAN] = _pairwise(Rankings(video.user_segments))
        return rows if self._of_summary else rows | {"constant": None}  # a constant has no correlation


def _against_the_others(annotations: Array) -> Values | None:
    """The mean (tau, rho) between an annotator and the mean of the others."""
    if len(annotations) < 2:
        return None
    total = annotations.sum(axis=0, dtype=np.float64)
    # Rounded, since subtracting a term from a sum can leave tied values slightly different.
    return list(np.mean([rank_correlations((total - own).round(9), own) for own in annotations], axis=0).tolist())


def _pairwise(rankings: Rankings) -> Values | None:
    """The mean (tau, rho) over pairs of different annotators."""
    count = len(rankings.levels)
    if count < 2:
        return None
    correlate = Correlator(rankings, rankings.starts)
    rows: Array = np.array([correlate(row.astype(np.float64)) for row in rankings.levels])
    # Each mean includes the annotator's own row, which correlates 1 unless it is constant.
    own = rankings.levels.any(axis=1, keepdims=True)
    return list(((rows * count - own) / (count - 1)).mean(axis=0).tolist())


class Highlights(Measure):
    name, title = "map", "mAP"
    metrics = (
        share_metric("map50", label="mAP@50", aliases=("map@50",)),
        share_metric("map15", label="mAP@15", aliases=("map@15",)),
    )

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        video, n = self.video, self.video.n_frames
        assert video.fps is not None and video.gtscore is not None
        clips = self._clips = clip_starts(n, video.fps, self.protocol.clip_seconds)
        self._span, shares = video.fps * self.protocol.clip_seconds, [0.5, 0.15]
        if self.protocol.map_rule == "floor":
            self._positives = positive_clips(video.gtscore, video.picks, clips, n, shares)
        else:
            self._positives = ceiling_clips(self._padded_means(video.gtscore, video.picks), shares)
        self._clip_means = ByStarts(lambda starts: ClipMeans(clips, starts, n))

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return ("gtscore", "fps")

    def depends_on(self) -> Sequence[object]:
        return (self._clips.astype(np.int64), self._positives)  # the clips and their labels are all that counts

    def __call__(self, output: Output) -> Values:
        return self.of_many([self], [output])[0]

    @classmethod
    def of_many(cls, measures: Sequence[Self], outputs: Sequence[Output]) -> Sequence[Values]:
        pairs = list(zip(measures, outputs, strict=True))
        if measures[0].protocol.map_rule == "floor":
            means = clip_means([m._clip_means(output.starts) for m, output in pairs], [o.scaled for o in outputs])
        else:
            means = [measure._padded_means(output.scaled, output.starts) for measure, output in pairs]
        return average_precisions(means, [measure._positives for measure in measures])

    def _padded_means(self, rows: Floats, starts: Ints) -> Floats:
        return padded_clip_means(hold(rows, starts, self.video.n_frames), self._clips, self._span)
