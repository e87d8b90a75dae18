"""What paired tests support about a board's entries: who ties with the leader, and who beats random or human."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vsumbench.core.errors import InputError, counted, listed
from vsumbench.leaderboard.schema import CHANCE_ROWS, BoardFile, Entry, VideoValues
from vsumbench.scoring.compare import ALPHA, BEATS, BELOW, TIES, differences, outcome
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.significance import Difference, VideoResult

LEADER = "leader"
EXPLANATION = (
    f"Tests are paired permutation tests over videos at level {ALPHA:g}, Holm-corrected across a table's entries. "
    "'Ties' means that the test cannot tell the two apart, not that they are equal."
)

Videos = Sequence[VideoValues]


def stored_differences(pairs: Mapping[str, tuple[Videos, Videos]], metric: Metric) -> dict[str, Difference]:
    """`differences` of the values that a board stores. The pairs are keyed by an entry's id."""
    for id, pair in pairs.items():
        first, second = ({(row.fold, row.video) for row in rows} for rows in pair)
        if first != second:
            raise InputError(f"{id} has other videos than the rest of its board. Check the board.")
    rows = {id: (video_results(first), video_results(second)) for id, (first, second) in pairs.items()}
    return differences(rows, metric)


def video_results(videos: Videos) -> list[VideoResult]:
    return [VideoResult(row.fold, row.video, row.metrics, row.group, row.category) for row in videos]


@dataclass(frozen=True)
class Verdicts:
    metric: Metric
    entries: Sequence[Entry]  # the best first
    against: Mapping[str, Mapping[str, Difference]]  # by rival (the leader or a reference row), then by entry's id

    @classmethod
    def of(cls, entries: Sequence[Entry], file: BoardFile, metric: Metric) -> "Verdicts":
        against = {LEADER: {e.id: (e.figures.videos, entries[0].figures.videos) for e in entries[1:]}}
        for name, videos in file.reference_videos.items():
            against[name] = {entry.id: (entry.figures.videos, videos) for entry in entries}
        return cls(metric, entries, {rival: stored_differences(pairs, metric) for rival, pairs in against.items()})

    def outcomes(self, entry: Entry) -> dict[str, str]:
        tested = {rival: tests[entry.id] for rival, tests in self.against.items() if entry.id in tests}
        return {rival: outcome(found, self.metric) for rival, found in tested.items()}

    def words(self, entry: Entry) -> list[str]:
        return [f"{word} {rival}" for rival, word in self.outcomes(entry).items()]

    @property
    def sentence(self) -> str:
        if not self.entries:
            return "No verified entry yet."
        leader, label = self.entries[0], self.metric.label
        chance = next((name for name in CHANCE_ROWS if self.against.get(name)), None)
        if chance and all(self.outcomes(entry)[chance] != BEATS for entry in self.entries):
            return f"No entry is significantly better than {chance} in {label}."
        parts = [f"{_name(leader)} has the {'best' if len(self.entries) > 1 else 'only'} {label}"]
        tied = [_name(entry) for entry in self.entries if self.outcomes(entry).get(LEADER) == TIES]
        if tied:
            parts.append(f"but is not significantly better than {counted(len(tied), 'other')}: {listed(tied, 4)}")
        elif self.against[LEADER]:
            parts.append("and beats every other entry")
        rest = " and ".join(self.words(leader)).replace(BELOW, f"is {BELOW}")
        return f"{', '.join(parts)}." + (f" It {rest}." if rest else "")


def _name(entry: Entry) -> str:
    return f"{entry.method} ({entry.features})"
