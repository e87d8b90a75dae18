"""One fold at one seed: trained, asked about its test videos, and handed back as a checkpoint."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from vsumbench.baselines.checkpoints import checked_scores
from vsumbench.baselines.examples import Example
from vsumbench.baselines.model import Model, Task
from vsumbench.baselines.saved import Header, Saved
from vsumbench.baselines.settings import Settings
from vsumbench.core.errors import VsumbenchError
from vsumbench.core.version import __version__

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Method:
    """A model with its settings."""

    name: str
    kind: type[Model]
    preset: str
    settings: Settings
    module: Any = None  # the user's own

    def create(self, width: int, base: Saved | None) -> Model:
        if self.module is None:
            return self.kind.create(self.settings, width, base)
        from vsumbench.baselines.own_module import OwnModule

        return OwnModule(self.settings, width, self.module)


@dataclass(frozen=True, eq=False)
class Job:
    method: Method
    header: Header
    task: Task
    test: tuple[Example, ...]  # without labels
    base: Saved | None
    log_level: int
    version: str  # of the package that made the job

    def for_cluster(self) -> "Job":
        """With everything in it, since a cluster's workers may have neither the store nor the run's folder."""
        train, validation, test = (
            tuple(example.in_memory() for example in part)
            for part in (self.task.train, self.task.validation, self.test)
        )
        return replace(self, task=replace(self.task, train=train, validation=validation, progress_file=None), test=test)


@contextmanager
def progress_shown(level: int) -> Iterator[None]:
    """A script or a worker that has not set up logging would otherwise be silent for hours."""
    if log.hasHandlers():
        yield
        return
    handler, before = logging.StreamHandler(), log.level
    log.addHandler(handler)
    log.setLevel(level)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before)


def run_job(job: Job) -> Saved:
    if job.version != __version__:
        raise VsumbenchError(f"A worker has vsumbench {__version__}, not {job.version}. Install the same on each.")
    began = time.monotonic()
    session = job.method.kind.session(job.task.seed, job.task.device, job.header.threads)
    with session as device, progress_shown(job.log_level):
        model = job.method.create(job.header.features.width, job.base)
        history = model.fit(replace(job.task, device=device))
        scores = {example.id: checked_scores(model, example) for example in job.test}
    outcome: dict[str, Any] = {
        "assets": model.assets(),
        "epoch": history.epoch,
        "curve": history.curve,
        "device": device,
    }
    outcome["seconds"] = round(time.monotonic() - began, 1)
    return Saved(job.header.model_copy(update=outcome), model.arrays(), scores)
