"""Each method's results across the boards. Entries and reported rows declare their method; nothing is guessed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vsumbench.baselines.papers import VARIANT_OF, method_papers
from vsumbench.core.errors import counted
from vsumbench.core.spec import Citation
from vsumbench.leaderboard.reproduce import baseline_of, training_commands
from vsumbench.leaderboard.standings import Quoted, Ranked, Standings
from vsumbench.scoring.boards.schema import Entry, file_stem


@dataclass
class OnBoard:
    table: Standings
    ranked: list[Ranked] = field(default_factory=list)
    reported: list[Quoted] = field(default_factory=list)


@dataclass
class MethodResults:
    name: str
    boards: dict[str, OnBoard] = field(default_factory=dict)

    @property
    def page(self) -> str:
        return f"methods/{file_stem([self.name.casefold()])}.html"

    @property
    def entries(self) -> list[Entry]:
        return [entry for each in self.boards.values() for _, entry in each.ranked]

    @property
    def reported(self) -> list[Quoted]:
        return [row for each in self.boards.values() for row in each.reported]

    @property
    def spellings(self) -> list[str]:
        names = [self.name, *(entry.method for entry in self.entries), *(row.method for row in self.reported)]
        return list(dict.fromkeys(names))

    @property
    def counts(self) -> str:
        kinds = {"recomputed": len(self.entries), "reported": len(self.reported)}
        rows = " and ".join(f"{count} {kind}" for kind, count in kinds.items() if count)
        return f"{rows}, on {counted(len(self.boards), 'board')}"

    @property
    def papers(self) -> list[str]:
        """Those on record, and the submitters' words unless the record names the authors."""
        known = method_papers(self.name.casefold())
        complete = any("author" in paper.fields for paper in known)
        stated = [] if complete else [entry.provenance.paper for entry in self.entries]
        return list(dict.fromkeys(filter(None, [*stated, *map(_in_words, known)])))

    @property
    def to_run(self) -> tuple[Standings, Entry] | None:
        """The first entry that vsumbench can train again, or else the first."""
        found = [(each.table, entry) for each in self.boards.values() for _, entry in each.ranked]
        return min(found, key=lambda pair: not training_commands(pair[0].board, pair[1]), default=None)


def method_of(row: Entry | Quoted) -> str:
    """The name that it is listed under: the declared one, or else its model's, or else its own."""
    model = baseline_of(row) if isinstance(row, Entry) else None
    return row.listed_under or (VARIANT_OF.get(model, model) if model else row.method)


def by_method(tables: Sequence[Standings]) -> dict[str, MethodResults]:
    """By name in lower case, in order of name. Each method keeps the order of the boards."""
    found: dict[str, MethodResults] = {}

    def place(row: Entry | Quoted, table: Standings) -> OnBoard:
        name = method_of(row)
        method = found.setdefault(name.casefold(), MethodResults(name))
        if method.name.islower():  # a model's name gives way to the papers' capitals
            method.name = name
        return method.boards.setdefault(table.board.name, OnBoard(table))

    for table in tables:
        for ranked in table.verified + table.apart:
            place(ranked.entry, table).ranked.append(ranked)
        for row in table.reported:
            place(row, table).reported.append(row)
    return dict(sorted(found.items()))


def _in_words(paper: Citation) -> str | None:
    """Without its authors, a record holds only the method's name and perhaps its repository."""
    if "author" not in paper.fields:
        return paper.fields.get("url")
    parts = (paper.fields.get(name) for name in ("author", "title", "booktitle", "journal", "year"))
    return " ".join(f"{part.removesuffix('.')}." for part in parts if part)
