"""A board's rows in order. Entries chosen on test videos, and reported figures, are never ranked with the others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, NamedTuple

from vsumbench.core.errors import unknown_name
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.schema import Entry, Reported
from vsumbench.scoring.availability import ALIASES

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
        return f"{self.source.name}, Table{'s' * (len(self.tables) > 1)} {', '.join(map(str, self.tables))}"


@dataclass(frozen=True)
class Standings:
    board: Board
    metric: str
    verified: list[Ranked]
    apart: list[Ranked]
    reported: list[Quoted]

    def to_dict(self) -> dict[str, Any]:
        def rows(ranked: Sequence[Ranked]) -> list[dict[str, Any]]:
            return [
                {"rank": rank, "id": e.id, **e.model_dump(exclude={"format", "version", "figures"})}
                | e.figures.model_dump(exclude={"videos"})
                for rank, e in ranked
            ]

        return {
            "name": self.board.name,
            **self.board.file.model_dump(exclude={"format", "version", "reference_classes"}),
            "ranked_by": self.metric,
            "verified": rows(self.verified),
            "ranked_apart": rows(self.apart),
            "reported": [
                {"method": q.method, "paper": q.source.paper, "tables": q.tables, "metrics": q.metrics}
                for q in self.reported
            ],
        }


def board_metric(board: Board, name: str) -> str:
    name = name.strip().casefold()
    if ALIASES.get(name, name) not in board.file.metrics:
        raise unknown_name(f"metric of {board.name}", name, board.file.metrics)
    return ALIASES.get(name, name)


def standings(board: Board, metric: str | None = None, features: str | None = None) -> Standings:
    """With `features`, only the entries that used them, and no reported rows: those do not state theirs."""
    metric = board_metric(board, metric or board.file.ranked_by)
    entries = [e for e in board.entries() if features is None or e.features.casefold() == features.casefold()]
    verified, apart = (_ranked([e for e in entries if e.apart == side], metric) for side in (False, True))
    return Standings(board, metric, verified, apart, [] if features else _quoted(board.reported()))


def _ranked(entries: Sequence[Entry], metric: str) -> list[Ranked]:
    means = {e.id: e.figures.metrics[metric].mean for e in entries if metric in e.figures.metrics}
    ranks = {id: 1 + sum(other > mean + SAME for other in means.values()) for id, mean in means.items()}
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
