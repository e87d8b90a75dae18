"""What an experiment asks of a model. Models that need torch derive from `network.Network` instead."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from vsumbench.baselines import settings
from vsumbench.baselines.checkpoint import CheckpointFile, TrainingRecord
from vsumbench.baselines.data import Example
from vsumbench.core.arrays import Array, Floats, digest, stream_digest
from vsumbench.core.choices import Precision
from vsumbench.core.errors import InputError, VsumbenchError
from vsumbench.core.predictions import Failed
from vsumbench.core.spans import Spans
from vsumbench.core.time_base import TimeBase
from vsumbench.core.version import __version__


@dataclass(frozen=True, eq=False)
class FoldJob:
    """One training: what it may see, what goes on record, and where it runs."""

    record: TrainingRecord  # of the checkpoint to come
    train: Sequence[Example]
    validation: Sequence[Example] = ()
    test: Sequence[Example] = ()  # without labels, and withheld from `fit`
    base: Path | CheckpointFile | None = None  # what it builds on; a path, until the weights are needed
    learns_from_shots: bool = False
    weights_seed: int = 0
    epochs_seed: int = 0
    title: str = ""  # for progress messages
    device: str = "cpu"
    precision: Precision = "float32"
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
                yield from (example.labels.shots,) if example.labels and self.learns_from_shots else ()

    def for_cluster(self) -> "FoldJob":
        """With everything in it, since a cluster's workers may have neither the store nor the run's folder."""
        train, validation, test = (tuple(map(Example.in_memory, p)) for p in (self.train, self.validation, self.test))
        return replace(self, train=train, validation=validation, test=test, base=self.read_base(), progress_file=None)


@dataclass(frozen=True)
class History:
    curve: list[dict[str, float]] = field(default_factory=list)  # a row per epoch
    epoch: int | None = None  # the one that was kept, from 1
    epoch_scores: Mapping[str, Array] = field(default_factory=dict)  # what `FoldJob.watch` gave, by `epoch/video`
    precision: Precision = "float32"  # what it was trained in


@dataclass(frozen=True)
class Needs:
    """What a model with `fit` must be given. Its class method `needs` returns one.

    Attributes:
        labels: Whether it learns from labels.
        text: Whether it reads the queries or other text.
        shots: Whether `example.labels.shots` must be there.
        memory_gb: Roughly how much memory one worker takes.

    Example:
        ```python
        print(vb.Needs(labels=False))
        ```
    """

    labels: bool = True
    text: bool = False
    features: bool = True  # False if it looks at no features, and so at no query's
    shots: bool = False
    scores: bool = True  # whether it scores frames; pretraining does not
    held_out: bool = False  # validation videos, even if they choose no epoch
    checkpoint: str | None = None  # the path of a checkpoint to build on, or of a run with one for each fold
    start_scores: str | None = None  # the path of predictions, which arrive as `Example.start`
    memory_gb: float = 1


class Model:
    """The base class of models. Only `predict` is required. A model that learns also defines `fit`.

    Args:
        settings: An instance of the class's `Settings`.
        width: For a model with `fit`: the feature width, or with `by_name = True`, `{name: width}` of the feature sets.

    Attributes:
        time_base: For a model without `fit`: what each of its scores stands for, such as `vb.TimeBase("shot")`. It is
            needed only where their number does not tell.
        wanted_device: For a model without `fit`: the `device` that the run was given.

    Example:
        ```python
        import numpy as np

        class Early(vb.Model):
            def predict(self, example):
                return vb.Spans([(0, 0.1 * example.duration)])

        class Nearest(vb.Model):
            def fit(self, job):
                self.best = np.mean([e.features[e.labels.target.argmax()] for e in job.train], axis=0)

            def predict(self, example):
                return 1 / (1 + np.linalg.norm(example.features - self.best, axis=1))

        vb.run(Early, "demo", "runs/early")
        vb.run(Nearest, "demo", "runs/nearest")
        ```
    """

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    small: ClassVar[Mapping[str, Any]] = {}  # what the preset `small` changes
    uses_torch: ClassVar[bool] = False
    without_shots: ClassVar[str] = ""  # what to do, for a user whose dataset lacks the shots that it needs
    by_name: ClassVar[bool] = False  # if so, it is given {name: width} of the feature sets in place of their sum
    designed_on: ClassVar[tuple[str, ...]] = ()  # datasets whose test scores were seen when its presets were chosen
    time_base: TimeBase | None = None
    wanted_device: str = "auto"

    def __init__(self, settings: Any, width: Any) -> None:
        super().__init__()
        self.settings, self.width = settings, width

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        """What the model must be given with these settings: labels, text, shots or a checkpoint."""
        return Needs()

    @classmethod
    def learns(cls) -> bool:
        """Whether it defines `fit`."""
        return cls.fit is not Model.fit

    @classmethod
    def identity(cls, settings: Any) -> Mapping[str, str]:
        """What decides its answers besides its source and settings, such as a prompt's text or a model's revision.

        It goes on record, and a folder's run is refused if it has changed.
        """
        return {}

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

    def fit(self, job: FoldJob) -> History | None:
        """Learn from `job.train`. Each example has `features` and `labels`."""
        raise NotImplementedError

    def predict(self, example: Example) -> Any:
        """The answer for one video.

        With `fit`, it is a score from 0 to 1 for each row of `example.features`. Without, it is a score for each row,
        step, frame or shot, or `Spans`, or `Failed`.
        """
        raise InputError(f"{type(self).__name__} defines no predict(self, example).")

    def predict_all(self, examples: Sequence[Example]) -> Iterable[tuple[Example, Any]]:
        """For a model without `fit`: yield `(example, answer)` for all that a run has yet to ask, in any order.

        Define it to count requests beforehand, or to send them together. Each answer is kept as it is yielded.
        """
        return ((example, self.predict(example)) for example in examples)

    def usage(self) -> Mapping[str, int]:
        """For a model without `fit`: what it has spent so far, such as tokens. The run's record has the sums."""
        return {}

    def arrays(self) -> dict[str, Array]:
        """What the model has learnt, by name. It goes into the checkpoint, which `vb.predict` needs."""
        return {}

    def load_arrays(self, arrays: Mapping[str, Array], device: str = "cpu") -> None:
        """Take back what `arrays` gave."""
        raise InputError(f"To use its checkpoints, give {type(self).__name__} the methods arrays and load_arrays.")


def derived_seed(*parts: object) -> int:
    """Each fold and epoch has a stream of its own, so neither workers nor interruptions change a result."""
    return int(digest(*parts)[:15], 16)


def checked_scores(model: Model, example: Example) -> Floats:
    if isinstance(answer := model.predict(example), Spans | Failed):
        raise InputError(f"{type(model).__name__} has fit, so its predict gives a score for each row of the features.")
    scores = np.asarray(answer, np.float32)
    if not np.isfinite(scores).all():
        raise VsumbenchError(f"The model gives NaN or infinity for {example.key}. Train it with a lower learning_rate.")
    return scores
