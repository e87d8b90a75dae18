"""A setting is a group of columns in a paper's table: results that share a signature, and their reference rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from vsumbench.core.dataset import Dataset
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.standings import Quoted
from vsumbench.leaderboard.verdicts import BEATS, TIES, outcome, video_results
from vsumbench.scoring.compare import SHOWN_REFERENCES
from vsumbench.scoring.measures import METRICS, headline_first
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.references import references
from vsumbench.scoring.result import Estimate, Result
from vsumbench.scoring.signature import Signature
from vsumbench.scoring.significance import TIE, VideoResult, compare_rows

BETTER, AS_GOOD = "*", "†"
UNSIGNED = "unsigned"  # marks the stand-in for the signature of a board that has none


@dataclass(frozen=True)
class Scored:
    """One method under one setting."""

    name: str
    result: Result
    source: str  # as the user gave it
    named: bool = False  # whether the user gave the name
    singled_out: bool = True  # False for an entry that came with its whole board
    run_by: str | None = None

    @property
    def inflated(self) -> bool:
        return self.result.epoch == "test"

    @property
    def facts(self) -> dict[str, str]:
        record = self.result.provenance
        found = {"features": record.features or "not recorded", "runs": str(len(self.result.seeds))}
        found |= {"settings": record.variant, "run_by": self.run_by or "", "signature": self.result.signature}
        return found | {"held_out": self.result.held_out, "epoch": record.epoch_label}

    @property
    def details(self) -> tuple[str, ...]:
        """What may tell two results of one method apart."""
        record = self.result.provenance
        return record.features or "", record.variant, "" if self.inflated else f"epoch {record.epoch_label}"


@dataclass(eq=False)
class Setting:
    signature: Signature
    split: str | None
    board: Board | None = None
    methods: list[Scored] = field(default_factory=list)
    reported: list[Quoted] = field(default_factory=list)
    references: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    reference_videos: dict[str, Sequence[VideoResult]] = field(default_factory=dict)

    @property
    def signatures(self) -> list[Signature]:
        """They agree, but one may sign more families of metrics than another."""
        return [self.signature, *(method.result.signature for method in self.methods)]

    @property
    def fullest_signature(self) -> Signature:
        return max(self.signatures, key=len)

    @property
    def signed(self) -> bool:
        return UNSIGNED not in self.signature.marks

    def has(self, metric: Metric) -> bool:
        held: list[Collection[str]] = [method.result.metrics for method in self.methods]
        held += [*(row.metrics for row in self.reported), *self.references.values()]
        return any(metric.name in values for values in held)

    def takes(self, signature: Signature) -> bool:
        return all(signature.agrees_with(other) and signature.marks == other.marks for other in self.signatures)

    @property
    def label(self) -> str:
        """The split with any fold or part of it, or else the videos."""
        part, marks = self.signature.videos.partition(",")[2], self.signature.marks if self.signed else ()
        if self.split:
            return ", ".join(filter(None, (self.split, part.partition("#")[0], *marks)))
        return ", ".join([self.signature.videos.partition("#")[0].replace(":", " "), *marks])

    @property
    def metrics(self) -> list[Metric]:
        found = [metric for method in self.methods for metric in method.result.definitions]
        return list({metric.name: metric for metric in found + (self.board.metrics if self.board else [])}.values())

    @property
    def main_metrics(self) -> list[Metric]:
        """The protocol's, and the user's own."""
        protocol = get_protocol(self.signature.protocol)
        main = [metric for metric in self.metrics if metric.name in protocol.headline or metric.name not in METRICS]
        return headline_first(main or self.metrics, protocol)

    def add_references(self, metrics: Sequence[Metric], dataset: Dataset | str, baseline: str | None) -> None:
        """A board has its own, so it needs no data."""
        shown = dict.fromkeys([*SHOWN_REFERENCES, *filter(None, [baseline])])
        if self.board:
            file = self.board.file
            self.reference_videos = {name: video_results(videos) for name, videos in file.reference_videos.items()}
            found = {
                name: {metric: Estimate(f.mean, f.low, f.high) for metric, f in figures.items()}
                for name, figures in file.references.items()
            }
        else:
            fullest = max((method.result for method in self.methods), key=lambda result: len(result.definitions))
            rows = references(fullest, dataset).rows
            self.reference_videos = {name: row.videos for name, row in rows.items()}
            found = {
                name: {metric.name: row.estimate(metric.name) for metric in metrics if metric.name in row.metrics}
                for name, row in rows.items()
                if name in shown
            }
        self.references = {name: found[name] for name in shown if name in found}

    def rivals(self, metric: Metric) -> dict[str, Result]:
        return {m.name: m.result for m in self.methods if not m.inflated and metric.name in m.result.metrics}

    def best(self, metric: Metric) -> list[str]:
        merits = {name: metric.merit(result.metrics[metric.name]) for name, result in self.rivals(metric).items()}
        return [name for name in merits if len(merits) > 1 and merits[name] >= max(merits.values()) - TIE]

    def marks(self, metric: Metric, baseline: str | None) -> dict[str, str]:
        """By method. The tests, and their families, are those of `compare`."""
        videos: dict[str, Sequence[VideoResult]] = {name: r.videos for name, r in self.rivals(metric).items()}
        if baseline:
            couples = [(name, baseline) for name in videos if name != baseline]
            videos = self.reference_videos | videos
            if not any(metric.name in row.values for row in videos.get(baseline, ())):
                return {}
        else:
            couples = list(combinations(videos, 2))
        rows = [(videos[first], videos[second]) for first, second in couples]
        tests = compare_rows(rows, metric.name, metric.higher_is_better) if rows else []
        found = {couple: outcome(test, metric) for couple, test in zip(couples, tests, strict=False)}
        if baseline:
            return {name: BETTER for (name, _), word in found.items() if word == BEATS}
        if not found:
            return {}
        best = self.best(metric)
        tied = {name for couple, word in found.items() if word == TIES and best[0] in couple for name in couple}
        return dict.fromkeys(tied | set(best), AS_GOOD) if tied else {best[0]: BETTER}
