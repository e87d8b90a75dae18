"""A group of columns in a paper's table: results that share a signature, and their reference rows."""

from collections.abc import Collection
from dataclasses import dataclass, field

from vsumbench.leaderboard.standings import Quoted
from vsumbench.scoring.boards.folder import Board
from vsumbench.scoring.comparison import BEATS, CHANCE_ROWS, TIES, Comparison
from vsumbench.scoring.metric import SHIFTED, Metric
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.result import Result
from vsumbench.scoring.signature import Signature

BETTER, AS_GOOD = "*", "†"


@dataclass(frozen=True)
class Member:
    """One method in one group of columns."""

    name: str
    result: Result
    source: str  # as the user gave it
    named: bool = False  # whether the user gave the name
    singled_out: bool = True  # False for an entry that came with its whole board
    run_by: str | None = None

    @property
    def inflated(self) -> bool:
        return self.result.provenance.chosen_on_test

    @property
    def facts(self) -> dict[str, str]:
        record = self.result.provenance
        found = {"features": record.features or "not recorded", "runs": str(len(self.result.seeds))}
        found |= {"settings": record.variant, "run_by": self.run_by or "", "signature": self.result.signature}
        found["settings_chosen"] = record.settings_label
        return found | {"held_out": self.result.held_out, "epoch": record.epoch_label}

    def details(self, shared: Collection[str] = ()) -> tuple[str, ...]:
        """What may tell two results of one method apart, without the `shared` settings."""
        record = self.result.provenance
        variant = ", ".join(part for part in record.variant_parts if part not in shared)
        return record.features or "", variant, "" if record.epoch == "test" else f"epoch {record.epoch_label}"


@dataclass(eq=False)
class ColumnGroup:
    """Such as TVSum under the canonical split."""

    dataset: str
    split: str | None
    protocol: str  # its label
    signature: Signature | None  # None for a board that has only reported rows
    board: Board | None = None
    methods: list[Member] = field(default_factory=list)
    reported: list[Quoted] = field(default_factory=list)

    @classmethod
    def of_board(cls, board: Board) -> "ColumnGroup":
        file = board.file
        if file.signature is None:
            return cls(file.dataset, file.split, protocol_label(get_protocol(file.protocol)), None, board)
        return cls(file.dataset, board.signature.tested.split, board.signature.protocol, board.signature, board)

    @property
    def signatures(self) -> list[Signature]:
        """They agree, but one may cover more metrics than another."""
        return [self.signature, *(method.result.signature for method in self.methods)] if self.signature else []

    def takes(self, signature: Signature) -> bool:
        agree = (
            signature.agrees_with(other) and signature.of_data.marks == other.of_data.marks for other in self.signatures
        )
        return self.signature is not None and all(agree)

    @property
    def label(self) -> str:
        """The split's name, with its fold or part if only one was scored. Without a split, the videos."""
        if self.signature is None:
            return self.split or "videos all"
        first, *part = self.signature.tested.words
        return ", ".join([self.split or first, *part, *self.signature.of_data.marks])

    @property
    def metrics(self) -> list[Metric]:
        found = [metric for method in self.methods for metric in method.result.definitions]
        return list({metric.name: metric for metric in found + (self.board.metrics if self.board else [])}.values())

    @property
    def rivals(self) -> dict[str, Result]:
        """The methods that are tested."""
        return {method.name: method.result for method in self.methods if not method.inflated}


def marks(comparison: Comparison, metric: Metric) -> dict[str, str]:
    """Each method's mark in a column."""
    names, baseline = comparison.means(metric), comparison.baseline
    own = [name for name in names if comparison.methods[name].own_segments]
    if baseline:
        # Asked for chance, a method with its own segments gets its own chance level.
        rivals = dict.fromkeys(names, baseline) | dict.fromkeys(own if baseline in CHANCE_ROWS else (), SHIFTED)
        return {name: BETTER for name in names if comparison.outcome(name, rivals[name], metric) == BEATS}
    if not comparison.tests(metric) or not (best := comparison.best(metric)):
        return {}
    tied = [name for name in names if comparison.outcome(name, best[0], metric) == TIES]
    return dict.fromkeys([*best, *tied], AS_GOOD) if tied else {best[0]: BETTER}
