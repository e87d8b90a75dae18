"""The keywords that `run`, `tune`, `train`, `pretrain` and `ablate` share. `run` describes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypedDict, cast, get_args

from vsumbench.baselines.feature_sets import FeatureNames
from vsumbench.core.choices import FailedRule, OverBudgetRule, Precision, Rescaling, SettingsChoice
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.protocol import Protocol
from vsumbench.core.split import Split
from vsumbench.scoring.request import ReadingOptions


class TrainingOptions(TypedDict, total=False):
    """What is trained, and where."""

    features: FeatureNames
    preset: str | None
    settings: Mapping[str, Any] | None
    replace: bool
    resume: bool
    workers: int | None
    scheduler: str | None
    device: str
    precision: Precision
    threads: int
    save_every: float


class RunOptions(TrainingOptions, total=False):
    """Those, and how the run is tested and named."""

    split: Split | PathLike | None
    protocol: Protocol | str | None
    seed: int | Iterable[int]
    name: str | None
    settings_choice: SettingsChoice | None
    rescale: Rescaling | None
    failed: FailedRule | None
    over_budget: OverBudgetRule | None
    as_scores: bool | None


def reading_options(options: RunOptions) -> ReadingOptions:
    """Those that say how scoring reads the model's answers."""
    return cast(
        ReadingOptions, {name: value for name, value in options.items() if name in ReadingOptions.__annotations__}
    )


def seeds_in(options: RunOptions) -> list[int]:
    seed = options.get("seed", 0)
    return [int(each) for each in ([seed] if isinstance(seed, Integral | int) else seed)]


@dataclass(frozen=True)
class Resources:
    """Where the work is done. On one CPU, only `threads` and `precision` can change a result."""

    workers: int | None = 1  # None: as many as the cores and the memory allow
    scheduler: str | None = None
    device: str = "auto"
    precision: Precision = "auto"
    threads: int = 1  # of each worker
    save_every: float = 30  # seconds between saves of an unfinished fold

    def __post_init__(self) -> None:
        if self.threads < 1 or (self.workers is not None and self.workers < 1):
            raise InputError("The numbers of workers and threads must be 1 or more.")
        if self.precision not in get_args(Precision):
            raise unknown_name("precision", self.precision, get_args(Precision))

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{name: value for name, value in options.items() if name in cls.__annotations__})
