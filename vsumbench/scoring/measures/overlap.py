"""F-score, precision and recall of the selected frames."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.metrics.fscore import Overlap, overlap_from_counts
from vsumbench.scoring.measures.base import Measure
from vsumbench.scoring.prepared import Output, Prepared


class FScore(Measure):
    name, title, metrics = "f", "F-score", Overlap._fields

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        self._users = np.atleast_2d(getattr(self.video, self.protocol.summaries))
        self._sizes = np.count_nonzero(self._users, axis=1)
        chosen = self.protocol.annotators
        self._annotators = prepared.info.annotators if chosen == "dataset" else chosen

    @staticmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        return (*(("shots",) if protocol.selection == "knapsack" else ()), protocol.summaries)

    @staticmethod
    def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
        return True

    def also_depends_on(self) -> Sequence[object]:
        return (self._annotators,)

    @cached_property
    def _per_shot(self) -> Floats:
        """(annotators + 1, shots): the frames of each shot that each annotator took, then its length."""
        edges = (self.prepared.shots + np.array([0, 1])).ravel()
        users = np.pad(self._users, ((0, 0), (0, 1)))
        taken = np.add.reduceat(users, edges, axis=1, dtype=np.int32)[:, ::2]
        return np.vstack((taken, self.prepared.shot_lengths)).astype(np.float64)

    def __call__(self, output: Output) -> Sequence[float]:
        if output.summary is None and self.protocol.selection == "knapsack":
            counts = self._per_shot @ self.prepared.chosen_shots(output)
            shared, size = counts[:-1], int(counts[-1])
        else:
            summary = self.prepared.summary(output)
            shared, size = np.count_nonzero(self._users & summary, axis=1), int(summary.sum())
        if not size:
            output.remarks.append(f"F is 0 because {self._why_empty(output)}")
        return overlap_from_counts(shared, size, self._sizes, self._annotators)

    def _why_empty(self, output: Output) -> str:
        if output.summary is not None or self.protocol.selection != "knapsack":
            return "the summary is empty"
        if self.prepared.shot_lengths.min() > self.prepared.capacity:
            return f"no shot fits the budget of {self.protocol.budget:.0%}"
        return "every shot that fits the budget scores 0"

    def human(self) -> Sequence[float] | None:
        users = self.video.user_summary
        if users is None or len(users) < 2:
            return None
        rows = []
        for index, user in enumerate(users):
            others = np.delete(users, index, axis=0)
            if self.protocol.summaries == "binary_summary":
                # The published consensus counts this annotator too, so make one of the others alone.
                votes = others.sum(axis=0)
                others = (votes >= max(np.sort(votes)[-max(self.prepared.capacity, 1)], 1))[None]
            shared, sizes = np.count_nonzero(others & user, axis=1), np.count_nonzero(others, axis=1)
            rows.append(overlap_from_counts(shared, int(user.sum()), sizes, self._annotators))
        return list(np.mean(rows, axis=0).tolist())
