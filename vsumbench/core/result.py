"""Scores per video, their means, and the signature that says what they can be compared with."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

from vsumbench.core.protocol import Protocol
from vsumbench.core.tables import csv_text

if TYPE_CHECKING:
    import pandas as pd


class VideoResult(NamedTuple):
    fold: int | None
    video: str
    values: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Result:
    dataset: str
    signature: str
    protocol: Protocol = field(repr=False)
    videos: tuple[VideoResult, ...] = field(repr=False)
    dataset_videos: int  # how many could have been scored
    split: str | None = None
    standard: bool = True  # False if shots or annotations are not the dataset's standard ones
    synthetic: bool = False
    rescale: str | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def folds(self) -> dict[int | None, dict[str, float]]:
        """The mean over each fold's videos."""
        rows = defaultdict(list)
        for row in self.videos:
            rows[row.fold].append(row.values)
        return {fold: {m: fmean([v[m] for v in values]) for m in values[0]} for fold, values in rows.items()}

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The mean over folds, as fractions."""
        return {m: fmean([fold[m] for fold in self.folds.values()]) for m in self.videos[0].values}

    @cached_property
    def spread(self) -> dict[str, float]:
        """The sample standard deviation over folds; empty with one fold."""
        if len(self.folds) < 2:
            return {}
        return {m: stdev(fold[m] for fold in self.folds.values()) for m in self.metrics}

    @property
    def scored_videos(self) -> int:
        return len({row.video for row in self.videos})

    def _rows(self) -> list[dict[str, Any]]:
        return [{"fold": row.fold, "video": row.video, **row.values} for row in self.videos]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows())

    def to_csv(self) -> str:
        return results_csv([self])

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "vsumbench-result",
            "version": 1,
            "signature": self.signature,
            "dataset": self.dataset,
            "protocol": self.protocol.name,
            "split": self.split,
            "standard": self.standard,
            "synthetic": self.synthetic,
            "rescale": self.rescale,
            "scored_videos": self.scored_videos,
            "dataset_videos": self.dataset_videos,
            "metrics": self.metrics,
            "spread": self.spread,
            "folds": [{"fold": fold, **means} for fold, means in self.folds.items() if fold is not None],
            "notes": list(self.notes),
            "videos": self._rows(),
        }


def results_csv(results: Sequence[Result]) -> str:
    """A row for each video of each result."""
    metrics = list(dict.fromkeys(metric for result in results for metric in result.metrics))
    rows = [
        [row.fold, row.video, *map(row.values.get, metrics), result.protocol.name, result.signature]
        for result in results
        for row in result.videos
    ]
    return csv_text([["fold", "video", *metrics, "protocol", "signature"], *rows])
