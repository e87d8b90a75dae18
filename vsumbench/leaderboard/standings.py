"""A board's rows in order. Entries chosen on test videos, and reported figures, are never ranked with the others."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any, NamedTuple

from vsumbench.core.provenance import HELD_OUT
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.schema import Entry, Figure, Reported
from vsumbench.report.cells import Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.metric import Metric

SAME = 1e-9


class Ranked(NamedTuple):
    rank: int | None  # None if the entry lacks the metric
    entry: Entry


@dataclass
class Quoted:
    """What one paper says of one method."""

    source: Reported
    method: str
    tables: list[int] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    disputed: bool = False  # another paper gives another figure

    @property
    def citation(self) -> str:
        return f"{self.source.name}, {'Tables' if len(self.tables) > 1 else 'Table'} {', '.join(map(str, self.tables))}"


@dataclass(frozen=True)
class Standings(Tabular):
    board: Board
    metric: Metric  # the one that ranks
    metrics: Sequence[Metric]  # those that are shown
    verified: list[Ranked]
    apart: list[Ranked]
    reported: list[Quoted]

    @property
    def held_out_notes(self) -> list[str]:
        found = {entry.held_out for _, entry in self.verified + self.apart}
        return [f"Held out, {name}: {meaning}." for name, meaning in HELD_OUT.items() if name in found]

    @property
    def reported_metrics(self) -> list[Metric]:
        return [metric for metric in self.board.metrics if any(metric.name in row.metrics for row in self.reported)]

    @property
    def reported_notes(self) -> list[str]:
        papers = {quoted.source.name: quoted.source for quoted in self.reported}.values()
        notes = ["* The papers disagree about this method."] if any(row.disputed for row in self.reported) else []
        return notes + [f"{paper.name}: {paper.paper} {paper.notes or ''}".strip() for paper in papers]

    def top(self, count: int) -> "Standings":
        return replace(self, verified=self.verified[:count], apart=[], reported=[])

    def tables(self) -> Sequence[Table]:
        file = self.board.file
        columns = {"rank": "#", "name": "Method", "features": "Features", "epoch": "Epoch", "held_out": "Held out"}
        columns |= {"runs": "Runs"} | {metric.name: metric.label for metric in self.metrics}
        verified, apart, references, reported = self._rows(self.metric)
        blank = {"rank": "", "runs": ""}
        title = f"{file.title}: ranked by {self.metric.label}"
        caption = [*filter(None, [file.notes]), *self.held_out_notes]
        caption += [f"Lower is better in {metric.label}." for metric in self.metrics if not metric.higher_is_better]
        tables = [Table(columns, [verified, [{**row, **blank} for row in references]], title, caption, file.signature)]
        if apart:
            tables.append(
                Table(columns, [apart], "Ranked apart: the epoch was chosen on test videos, or how is unknown")
            )
        tables = [replace(table, interval_caption="Brackets hold 95% intervals over videos.") for table in tables]
        if reported:
            columns = {"name": "Method", "paper": "Source"} | {m.name: m.label for m in self.reported_metrics}
            title = "Reported in papers: other splits, features and scripts; not recomputed, not ranked"
            tables.append(Table(columns, [reported], title, self.reported_notes))
        return tables

    def records(self) -> Table:
        columns = ["group", "rank", "method", "variant", "features", "epoch_choice", "runs", "paper", "signature"]
        columns += [*(metric.name for metric in self.metrics), "held_out", "epoch"]
        groups = zip(("verified", "ranked apart", "reference", "reported"), self._rows(None), strict=True)
        return Table({key: key for key in columns}, [[{"group": name, **row} for row in rows] for name, rows in groups])

    def _rows(self, only_interval: Metric | None) -> list[list[Row]]:
        """The verified entries, those ranked apart, the reference rows and the reported ones."""

        def cells(figures: Mapping[str, Figure]) -> Row:
            found = [(metric, figures[metric.name]) for metric in self.metrics if metric.name in figures]
            return {
                metric.name: metric.cell(f.mean, f.low, f.high)
                if only_interval in (None, metric)
                else metric.cell(f.mean)
                for metric, f in found
            }

        def line(rank: int | None, entry: Entry) -> Row:
            return {
                **entry.model_dump(include={"method", "features", "epoch_choice", "paper", "held_out"}),
                "rank": rank,
                "variant": entry.variant,
                "runs": len(entry.seeds),
                "epoch": entry.provenance.epoch_label,
                "name": f"{entry.method} ({entry.variant})" if entry.variant else entry.method,
                "signature": entry.figures.signature,
                **cells(entry.figures.metrics),
            }

        references: list[Row] = [
            {"name": name, "method": name, "signature": self.board.file.signature, **cells(figures)}
            for name, figures in self.board.file.references.items()
        ]
        reported: list[Row] = [
            {"name": f"{row.method} *" if row.disputed else row.method, "method": row.method, "paper": row.citation}
            | {metric.name: metric.cell(row.metrics.get(metric.name)) for metric in self.board.metrics}
            for row in self.reported
        ]
        return [[line(*row) for row in self.verified], [line(*row) for row in self.apart], references, reported]

    def to_dict(self) -> dict[str, Any]:
        return standings_document([self])

    def content(self) -> dict[str, Any]:
        def rows(ranked: Sequence[Ranked]) -> list[dict[str, Any]]:
            return [
                {"rank": rank, "id": e.id, **e.model_dump(exclude={"format", "version", "figures"})}
                | e.figures.model_dump(exclude={"videos"})
                for rank, e in ranked
            ]

        return {
            "name": self.board.name,
            **self.board.file.model_dump(exclude={"format", "version", "reference_classes"}),
            "ranked_by": self.metric.name,
            "verified": rows(self.verified),
            "ranked_apart": rows(self.apart),
            "reported": [
                {"method": q.method, "paper": q.source.paper, "tables": q.tables, "metrics": q.metrics}
                for q in self.reported
            ],
        }


def standings_document(boards: Sequence[Standings]) -> dict[str, Any]:
    return {"format": "vsumbench-standings", "version": 1, "boards": [board.content() for board in boards]}


def standings(
    board: Board, metric: str | None = None, features: str | None = None, shown: Sequence[str] = ()
) -> Standings:
    """With `features`, only the entries that used them, and no reported rows: those do not state theirs."""
    ranking, *columns = (
        find_metric(name, board.metrics, f"metric of {board.name}") for name in (metric or board.file.ranked_by, *shown)
    )
    entries = [e for e in board.entries() if features is None or e.features.casefold() == features.casefold()]
    verified, apart = (_ranked([e for e in entries if e.apart == side], ranking) for side in (False, True))
    reported = [] if features else _quoted(board.reported())
    return Standings(board, ranking, columns or board.metrics, verified, apart, reported)


def _ranked(entries: Sequence[Entry], metric: Metric) -> list[Ranked]:
    merits = {
        e.id: metric.merit(e.figures.metrics[metric.name].mean) for e in entries if metric.name in e.figures.metrics
    }
    ranks = {id: 1 + sum(other > merit + SAME for other in merits.values()) for id, merit in merits.items()}
    ordered = sorted(entries, key=lambda entry: (ranks.get(entry.id, len(entries) + 1), entry.id))
    return [Ranked(ranks.get(entry.id), entry) for entry in ordered]


def _quoted(papers: Sequence[Reported]) -> list[Quoted]:
    """In order of method, so that what two papers say of one stands together."""

    by_method: dict[str, list[Quoted]] = defaultdict(list)
    for paper in papers:
        for row in paper.rows:
            claims = by_method[re.sub(r"[\s_-]+", "", row.method.casefold())]
            if not claims or claims[-1].source is not paper or set(claims[-1].metrics) & set(row.metrics):
                claims.append(Quoted(paper, row.method))
            claims[-1].tables.append(row.table)
            claims[-1].metrics |= row.metrics
    for claims in by_method.values():
        for one, other in permutations(claims, 2):
            differs = any(other.metrics.get(metric, value) != value for metric, value in one.metrics.items())
            one.disputed |= differs and one.source is not other.source
    return [quoted for method in sorted(by_method) for quoted in by_method[method]]
