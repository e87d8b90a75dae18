"""What an experiment asks of a model. Models that need torch derive from `network.Network` instead."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from vsumbench.baselines import settings
from vsumbench.baselines.checkpoint import CheckpointFile, Header
from vsumbench.baselines.data import Example
from vsumbench.core.arrays import Array, Floats, digest
from vsumbench.core.errors import VsumbenchError


@dataclass(frozen=True)
class Task:
    """One fold's training. It holds no test video."""

    train: tuple[Example, ...]
    validation: tuple[Example, ...] = ()
    seed: int = 0
    title: str = ""  # for progress messages
    device: str = "cpu"
    progress_file: Path | None = None  # where an unfinished training is kept
    save_every: float = 30  # seconds


@dataclass(frozen=True)
class History:
    curve: list[dict[str, float]] = field(default_factory=list)  # a row per epoch
    epoch: int | None = None  # the one that was kept, from 1


@dataclass(frozen=True)
class Needs:
    """What an experiment gives a model with these settings."""

    labels: bool = True
    text: bool = False
    scores: bool = True  # whether it scores frames; pretraining does not
    held_out: bool = False  # validation videos, even if they choose no epoch
    checkpoint: str | None = None  # the path of a checkpoint to build on, or of a run with one for each fold
    start_scores: str | None = None  # the path of predictions, which arrive as `Example.start`
    memory_gb: float = 1  # of one worker, roughly


class Model:
    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    small: ClassVar[Mapping[str, Any]] = {}  # what the preset `small` changes
    uses_torch: ClassVar[bool] = False

    def __init__(self, settings: Any, width: int) -> None:
        super().__init__()
        self.settings, self.width = settings, width

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs()

    @classmethod
    def objection(cls, settings: Any, base: Header) -> str | None:
        """Why it cannot be built on the checkpoint that `needs` named."""
        return None

    @classmethod
    def create(cls, settings: Any, width: int, base: CheckpointFile | None) -> Self:
        """An untrained model. `base` is the checkpoint that `needs` named."""
        return cls(settings, width)

    @classmethod
    def restore(cls, settings: Any, width: int, assets: Mapping[str, Any]) -> Self:
        """A model ready for `load_arrays`, built without any download."""
        return cls(settings, width)

    @classmethod
    def session(cls, seed: int, device: str, threads: int) -> AbstractContextManager[str]:
        """Everything is built, trained and asked inside this. It yields the device that `auto` stands for."""
        return nullcontext("cpu")

    def assets(self) -> dict[str, Any]:
        """What `restore` needs besides the settings, as JSON."""
        return {}

    def fit(self, task: Task) -> History:
        raise NotImplementedError

    def predict(self, example: Example) -> Floats:
        """(rows,) scores from 0 to 1."""
        raise NotImplementedError

    def arrays(self) -> dict[str, Array]:
        raise NotImplementedError

    def load_arrays(self, arrays: Mapping[str, Array], device: str = "cpu") -> None:
        raise NotImplementedError


def derived_seed(*parts: object) -> int:
    """Each fold and epoch has a stream of its own, so neither workers nor interruptions change a result."""
    return int(digest(*parts)[:15], 16)


def checked_scores(model: Model, example: Example) -> Floats:
    scores = np.asarray(model.predict(example), np.float32)
    if not np.isfinite(scores).all():
        raise VsumbenchError(f"The model gives NaN or infinity for {example.key}. Train it with a lower learning_rate.")
    return scores
