"""A comparison of a board's entries, in words: who ties with the leader, and who beats chance or the annotators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from vsumbench.core.errors import InputError, counted, listed
from vsumbench.scoring.boards.folder import Board
from vsumbench.scoring.boards.schema import Entry
from vsumbench.scoring.comparison import ALPHA, BELOW, CHANCE_ROWS, TIES, Comparison, judges_f
from vsumbench.scoring.metric import CONSTANT, SHIFTED, Metric
from vsumbench.scoring.significance import Difference

LEADER = "leader"
EXPLANATION = (
    f"Tests are paired over videos, at level {ALPHA:g} after Holm's correction. "
    "'Ties' means that the test cannot tell the two apart, not that they are equal."
)


@dataclass(frozen=True)
class Verdicts:
    comparison: Comparison  # its methods are the entries' ids
    metric: Metric
    entries: Sequence[Entry]  # those that have the metric, the best first

    @classmethod
    def of(cls, entries: Sequence[Entry], board: Board, metric: Metric) -> Self:
        methods, references = {entry.id: entry.result for entry in entries}, board.file.references
        places = {name: {row[:2] for row in result.videos} for name, result in (references | methods).items()}
        usual = next(filter(None, places.values()), None)
        if odd := [id for id in methods if places[id] != usual]:
            raise InputError(f"{odd[0]} has other videos than the rest of its board. Check the board.")
        ranked = [entry for entry in entries if metric.name in entry.result.metrics]
        return cls(Comparison(methods, references, board.metrics, intervals=False), metric, ranked)

    @cached_property
    def with_intervals(self) -> Self:
        return replace(self, comparison=replace(self.comparison, intervals=True))

    def against_references(self, entry: Entry) -> dict[str, Difference]:
        names = [name for name in (*self.comparison.references, SHIFTED) if name != CONSTANT or judges_f(self.metric)]
        return {name: found for name in names if (found := self.comparison.test(entry.id, name, self.metric))}

    def against_entries(self, entry: Entry) -> list[tuple[Entry, Difference]]:
        tests = ((other, self.comparison.test(entry.id, other.id, self.metric)) for other in self.entries)
        return [(other, found) for other, found in tests if found]

    def outcomes(self, entry: Entry) -> dict[str, str]:
        """The leader is chosen by the scores, so its tests belong to the family of all pairs."""
        rivals = {LEADER: self.entries[0].id} if self.entries else {}
        rivals |= {name: name for name in self.against_references(entry)}
        found = {name: self.comparison.outcome(entry.id, rival, self.metric) for name, rival in rivals.items()}
        return {name: outcome for name, outcome in found.items() if outcome}

    def words(self, entry: Entry) -> list[str]:
        """Where no entry beats chance, the first is not called the leader."""
        names = {LEADER: "rank 1"} if self._why_no_leader else {}
        return [f"{word} {names.get(rival, rival)}" for rival, word in self.outcomes(entry).items()]

    @cached_property
    def _why_no_leader(self) -> str | None:
        if not self.entries:
            return "No verified entry yet."
        leader, label = self.entries[0], self.metric.label
        tested, outcomes = self.against_references(leader), [self.outcomes(entry) for entry in self.entries]
        own_segments = self.comparison.methods[leader.id].own_segments
        if judges_f(self.metric) and CONSTANT not in tested and not own_segments:
            return f"There is no verdict in {label} without the constant's values. `leaderboard complete` adds them."
        chance = [name for name in ((SHIFTED,) if own_segments else CHANCE_ROWS) if name in tested]
        if unbeaten := [name for name in chance if all(each.get(name) in (TIES, BELOW) for each in outcomes)]:
            names = " or ".join("the constant" if name == CONSTANT else name for name in unbeaten)
            return f"No entry is significantly better than {names} in {label}."
        return None

    @property
    def sentences(self) -> list[str]:
        """Who leads, and then how it stands against the reference rows."""
        if self._why_no_leader:
            return [self._why_no_leader]
        leader, label = self.entries[0], self.metric.label
        outcomes = [self.outcomes(entry) for entry in self.entries]
        standing = f"has the best {label}" if len(self.entries) > 1 else f"is the only entry ranked by {label}"
        parts = [f"{_name(leader)} {standing}"]
        tied = [_name(entry) for entry, each in zip(self.entries, outcomes, strict=True) if each.get(LEADER) == TIES]
        if tied:
            parts.append(f"but is not significantly better than {counted(len(tied), 'other')}: {listed(tied, 4)}")
        elif any(LEADER in each for each in outcomes):
            parts.append("and beats every other entry")
        own_chance = self.comparison.methods[leader.id].own_segments
        words = [each for each in self.words(leader) if own_chance or not each.endswith(SHIFTED)]
        rest = " and ".join(words).replace(BELOW, f"is {BELOW}")
        return [f"{', '.join(parts)}."] + ([f"It {rest}."] if rest else [])


def _name(entry: Entry) -> str:
    return f"{entry.method} ({entry.features})"
