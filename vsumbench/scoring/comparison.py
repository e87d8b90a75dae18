"""What `compare` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from vsumbench.core.errors import counted
from vsumbench.core.result import Result
from vsumbench.scoring import comparison_tables
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.significance import Difference

if TYPE_CHECKING:
    import pandas as pd


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    seed_spread: float | None = None  # the standard deviation of the runs' means


@dataclass(frozen=True)
class Row:
    name: str
    metrics: Mapping[str, Estimate]  # a binary summary has no rank metrics
    runs: int = 1
    reference: bool = False


class Pair(NamedTuple):
    metric: str
    first: str
    second: str
    difference: Difference  # first minus second


@dataclass(frozen=True, eq=False)
class Comparison:
    rows: tuple[Row, ...]
    pairs: tuple[Pair, ...]
    metrics: tuple[str, ...]
    result: Result = field(repr=False)  # of one method: the dataset, videos and protocol are those of all
    dataset_title: str
    alpha: float
    resamples: int
    seed: int
    baseline: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        return self.result.signature

    def significant(self, pair: Pair) -> bool:
        return pair.difference.p_holm <= self.alpha

    def beaten_by(self, name: str, metric: str) -> list[str]:
        """The rows that this one is significantly better than."""
        found = [p for p in self.pairs if p.metric == metric and self.significant(p)]
        ordered = [(p.first, p.second) if p.difference.mean > 0 else (p.second, p.first) for p in found]
        losers = {loser for winner, loser in ordered if winner == name}
        return [row.name for row in self.rows if row.name in losers]

    @property
    def sentence(self) -> str:
        """How the figures were made, for a caption."""
        result, protocol = self.result, self.result.protocol
        marks = ["synthetic data"] * (result.synthetic and "synthetic" not in self.dataset_title)
        marks += ["non-standard shots or annotations"] * (not result.standard)
        videos = [f"split {result.split}"] * bool(result.split) + [counted(len(result.folds), "fold")]
        videos.append(f"{result.scored_videos:,} distinct test videos of {result.dataset_videos:,}")
        selection = "knapsack over shots" if protocol.selection == "knapsack" else "top frames"
        runs = [row.runs for row in self.rows if not row.reference]
        counts = " or ".join(map(str, sorted(set(runs))))
        seeds = f", after averaging each method's {counts} runs" if max(runs) > 1 else ""
        family = f"the comparisons with {self.baseline}" if self.baseline else "all pairs of methods"
        return (
            f"{', '.join([self.dataset_title, *marks, *videos])}: scored by vsumbench under protocol "
            f"{protocol_label(protocol)} ({selection}, {protocol.budget:.0%} budget) as the mean over each fold's "
            f"videos and then over folds{seeds}; brackets hold {100 * (1 - self.alpha):g}% bootstrap intervals over "
            f"videos, and p-values come from two-sided paired permutation tests over videos ({self.resamples:,} "
            f"resamples), Holm-corrected within each metric across {family}, at level {self.alpha:g}."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "vsumbench-comparison",
            "version": 1,
            "signature": self.signature,
            "sentence": self.sentence,
            "synthetic": self.result.synthetic,
            "standard": self.result.standard,
            **{name: getattr(self, name) for name in ("alpha", "resamples", "seed", "baseline")},
            "rows": [
                asdict(row) | {"metrics": {metric: value._asdict() for metric, value in row.metrics.items()}}
                for row in self.rows
            ],
            "pairs": [
                {"metric": p.metric, "first": p.first, "second": p.second, **asdict(p.difference)}
                | {"significant": self.significant(p)}
                for p in self.pairs
            ],
            "notes": list(self.notes),
        }

    def to_frame(self) -> "pd.DataFrame":
        """The rows of `to_csv`."""
        import pandas as pd

        return pd.DataFrame(comparison_tables.records(self))

    def to_csv(self) -> str:
        return comparison_tables.csv(self)

    def to_markdown(self, intervals: bool = True, digits: int = 3) -> str:
        return comparison_tables.markdown(self, intervals, digits)

    def to_latex(self, intervals: bool = True, digits: int = 3) -> str:
        """Needs \\usepackage{booktabs}."""
        return comparison_tables.latex(self, intervals, digits)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()
