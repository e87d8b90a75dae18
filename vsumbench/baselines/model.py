"""What an experiment asks of a model. Models that need torch derive from `network.Network` instead."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from vsumbench.baselines import settings
from vsumbench.baselines.checkpoint import CheckpointFile, TrainingRecord
from vsumbench.baselines.data import Example
from vsumbench.core.arrays import Array, Floats, digest, stream_digest
from vsumbench.core.errors import VsumbenchError
from vsumbench.core.version import __version__


@dataclass(frozen=True, eq=False)
class FoldJob:
    """One training: what it may see, what goes on record, and where it runs."""

    record: TrainingRecord  # of the checkpoint to come
    train: Sequence[Example]
    validation: Sequence[Example] = ()
    test: Sequence[Example] = ()  # without labels, and withheld from `fit`
    base: Path | CheckpointFile | None = None  # what it builds on; a path, until the weights are needed
    weights_seed: int = 0
    epochs_seed: int = 0
    title: str = ""  # for progress messages
    device: str = "cpu"
    progress_file: Path | None = None  # where an unfinished training is kept
    save_every: float = 30  # seconds
    rounds: int = 0  # how many trainings like it the run waits for, if this one is to say how long that takes
    keep_epochs: bool = False
    watch: Callable[[Any], Mapping[str, Array]] | None = None  # with `keep_epochs`: a model's test scores
    log_level: int = logging.NOTSET
    version: str = __version__  # of the package that made the job

    def read_base(self) -> CheckpointFile | None:
        return CheckpointFile.read(self.base) if isinstance(self.base, Path) else self.base

    @property
    def digest(self) -> str:
        """Of everything that the fold is given, features apart."""
        return stream_digest(self._given())

    def _given(self) -> Iterator[object]:
        base = self.read_base()
        yield base.digest if base else None
        for examples in (self.train, self.validation, self.test):
            yield len(examples)
            for example in examples:
                yield from (example.key, example.text, example.start)
                yield from (example.labels.target, example.labels.annotations) if example.labels else ()

    def for_cluster(self) -> "FoldJob":
        """With everything in it, since a cluster's workers may have neither the store nor the run's folder."""
        train, validation, test = (tuple(map(Example.in_memory, p)) for p in (self.train, self.validation, self.test))
        return replace(self, train=train, validation=validation, test=test, base=self.read_base(), progress_file=None)


@dataclass(frozen=True)
class History:
    curve: list[dict[str, float]] = field(default_factory=list)  # a row per epoch
    epoch: int | None = None  # the one that was kept, from 1
    epoch_scores: Mapping[str, Array] = field(default_factory=dict)  # what `FoldJob.watch` gave, by `epoch/video`


@dataclass(frozen=True)
class Needs:
    """What an experiment gives a model with these settings."""

    labels: bool = True
    text: bool = False
    features: bool = True  # False if it looks at no features, and so at no query's
    shots: bool = False  # whether `Labels.shots` must be there
    scores: bool = True  # whether it scores frames; pretraining does not
    held_out: bool = False  # validation videos, even if they choose no epoch
    checkpoint: str | None = None  # the path of a checkpoint to build on, or of a run with one for each fold
    start_scores: str | None = None  # the path of predictions, which arrive as `Example.start`
    memory_gb: float = 1  # of one worker, roughly


class Model:
    """The base class of models that need no torch. A subclass defines `fit`, `predict`, `arrays` and `load_arrays`.

    Args:
        settings: An instance of the class's `Settings`.
        width: The feature width. With `by_name = True`, it is `{name: width}` of the feature sets.

    Example:
        ```python
        import numpy as np
        from vsumbench.baselines.model import History

        class Nearest(vb.Model):
            def fit(self, job):
                self.best = np.mean([e.features[e.labels.target.argmax()] for e in job.train], axis=0)
                return History()

            def predict(self, example):
                return 1 / (1 + np.linalg.norm(example.features - self.best, axis=1))

            def arrays(self):
                return {"best": self.best}

            def load_arrays(self, arrays, device="cpu"):
                self.best = arrays["best"]

        vb.run(Nearest, "demo", "runs/nearest")
        ```
    """

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    small: ClassVar[Mapping[str, Any]] = {}  # what the preset `small` changes
    uses_torch: ClassVar[bool] = False
    without_shots: ClassVar[str] = ""  # what to do, for a user whose dataset lacks the shots that it needs
    by_name: ClassVar[bool] = False  # if so, it is given {name: width} of the feature sets in place of their sum

    def __init__(self, settings: Any, width: Any) -> None:
        super().__init__()
        self.settings, self.width = settings, width

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        """What the model must be given with these settings: labels, text, shots or a checkpoint."""
        return Needs()

    @classmethod
    def objection(cls, settings: Any, base: TrainingRecord) -> str | None:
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

    def fit(self, job: FoldJob) -> History:
        """Learn from `job.train`. Each example has `features` and `labels`."""
        raise NotImplementedError

    def predict(self, example: Example) -> Floats:
        """One score from 0 to 1 for each row of `example.features`."""
        raise NotImplementedError

    def arrays(self) -> dict[str, Array]:
        """What the model has learnt, by name. It goes into the checkpoint."""
        raise NotImplementedError

    def load_arrays(self, arrays: Mapping[str, Array], device: str = "cpu") -> None:
        """Take back what `arrays` gave."""
        raise NotImplementedError


def derived_seed(*parts: object) -> int:
    """Each fold and epoch has a stream of its own, so neither workers nor interruptions change a result."""
    return int(digest(*parts)[:15], 16)


def checked_scores(model: Model, example: Example) -> Floats:
    scores = np.asarray(model.predict(example), np.float32)
    if not np.isfinite(scores).all():
        raise VsumbenchError(f"The model gives NaN or infinity for {example.key}. Train it with a lower learning_rate.")
    return scores
