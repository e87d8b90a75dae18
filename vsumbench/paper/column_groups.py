"""A setting is a group of columns in a paper's table: results that share a signature, and their reference rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from vsumbench.core.dataset import Dataset
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.standings import Quoted
from vsumbench.leaderboard.verdicts import video_results
from vsumbench.scoring.compare import BEATS, SHOWN_REFERENCES, TIES, best_of, couples_to_test, differences, outcome
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.references import references
from vsumbench.scoring.result import Estimate, Result
from vsumbench.scoring.signature import Signature
from vsumbench.scoring.significance import VideoResult

BETTER, AS_GOOD = "*", "†"
UNSIGNED = "unsigned"  # a board without a signature gets a stand-in with this mark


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
    """One group of columns, such as TVSum under the canonical split."""

    signature: Signature
    split: str | None
    board: Board | None = None
    methods: list[Scored] = field(default_factory=list)
    reported: list[Quoted] = field(default_factory=list)
    references: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    reference_videos: dict[str, Sequence[VideoResult]] = field(default_factory=dict)

    @property
    def signatures(self) -> list[Signature]:
        """They agree, but one may cover more metrics than another."""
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
        """The split's name, with its fold or part if only one was scored. Without a split, the videos."""
        part, marks = self.signature.videos.partition(",")[2], self.signature.marks if self.signed else ()
        if self.split:
            return ", ".join(filter(None, (self.split, part.partition("#")[0], *marks)))
        return ", ".join([self.signature.videos.partition("#")[0].replace(":", " "), *marks])

    @property
    def metrics(self) -> list[Metric]:
        found = [metric for method in self.methods for metric in method.result.definitions]
        return list({metric.name: metric for metric in found + (self.board.metrics if self.board else [])}.values())

    def add_references(self, metrics: Sequence[Metric], dataset: Dataset | str, baseline: str | None) -> None:
        """A board stores its reference rows, so only other results need the dataset."""
        shown = dict.fromkeys([*SHOWN_REFERENCES, *filter(None, [baseline])])
        if self.board:
            file = self.board.file
            self.reference_videos = {name: video_results(videos) for name, videos in file.reference_videos.items()}
            found = {
                name: {metric: Estimate(value.mean, value.low, value.high) for metric, value in row.items()}
                for name, row in file.references.items()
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
        return best_of({name: result.metrics[metric.name] for name, result in self.rivals(metric).items()}, metric)

    def marks(self, metric: Metric, baseline: str | None) -> dict[str, str]:
        """Each method's mark, from the same tests as in `compare`."""
        rivals = self.rivals(metric)
        videos = self.reference_videos | {name: result.videos for name, result in rivals.items()}
        if baseline and not any(metric.name in row.values for row in videos.get(baseline, ())):
            return {}
        rows = {(first, second): (videos[first], videos[second]) for first, second in couples_to_test(rivals, baseline)}
        found = {couple: outcome(test, metric) for couple, test in differences(rows, metric).items()}
        if baseline:
            return {name: BETTER for (name, _), word in found.items() if word == BEATS}
        if not found:
            return {}
        best = self.best(metric)
        tied = {name for couple, word in found.items() if word == TIES and best[0] in couple for name in couple}
        return dict.fromkeys(tied | set(best), AS_GOOD) if tied else {best[0]: BETTER}
