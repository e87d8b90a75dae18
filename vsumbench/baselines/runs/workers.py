"""One fold at one seed: trained here, in a local process or on a cluster, and handed back as a checkpoint."""

import logging
import os
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from vsumbench.baselines.checkpoint import OWN_MODEL, CheckpointFile
from vsumbench.baselines.data import Example
from vsumbench.baselines.model import FoldJob, History, Model, checked_scores
from vsumbench.baselines.runs.configured import ConfiguredModel
from vsumbench.baselines.runs.options import Resources
from vsumbench.baselines.video_inputs import InputName, features_read
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError, VsumbenchError
from vsumbench.core.parallel import usable_cores
from vsumbench.core.version import __version__

log = logging.getLogger("vsumbench")

Task = tuple[ConfiguredModel, FoldJob]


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


def run_job(configured: ConfiguredModel, job: FoldJob) -> CheckpointFile:
    if job.version != __version__:
        raise VsumbenchError(f"A worker has vsumbench {__version__}, not {job.version}. Install the same on each.")
    began = time.monotonic()
    session = configured.kind.session(job.weights_seed, job.device, job.record.threads)

    read: set[InputName] = set()

    def test_scores(model: Model) -> dict[str, Floats]:
        scores = {}
        for example in job.test:
            example = replace(example, video=example.video and example.video.unread())
            scores[example.id] = checked_scores(model, example)
            read.update(example.video.read if example.video else ())
            if configured.name == OWN_MODEL:
                _check_own_scores(scores[example.id], example)
        return scores

    with session as device, progress_shown(job.log_level):
        model = configured.create(configured.width(job.record.features), job.read_base(), job.record.assets)
        history = model.fit(replace(job, test=(), device=device, watch=test_scores if job.keep_epochs else None))
        scores, history = test_scores(model), history or History()
    outcome = {
        "assets": model.assets(),
        "device": device,
        "precision": history.precision,
        "curve": history.curve,
        "epoch": history.epoch,
        "seconds": round(time.monotonic() - began, 1),
    }
    record = job.record.with_provenance(features=features_read(job.record.provenance.features, read))
    return CheckpointFile(record.model_copy(update=outcome), model.arrays(), scores, history.epoch_scores)


def _check_own_scores(scores: Floats, example: Example) -> None:
    """Stops a run after its first fold. Scoring would find the fault only after the last."""
    rows = len(example.features)
    if scores.shape != (rows,) or scores.min() < 0 or scores.max() > 1:
        raise InputError(
            f"For the {rows} rows of {example.key} the model gave shape {scores.shape}, with values from "
            f"{scores.min():.3g} to {scores.max():.3g}. Give one score from 0 to 1 for each row, as a sigmoid does."
        )


def worker_count(configured: ConfiguredModel, resources: Resources) -> int:
    if resources.scheduler:
        return 1
    with configured.kind.session(0, resources.device, resources.threads) as device:
        parallel = configured.kind.uses_torch and device == "cpu"
    if resources.workers is None:
        each = configured.needs.memory_gb
        return max(1, min(usable_cores() // resources.threads, int(_memory_gb() / 2 / each))) if parallel else 1
    if resources.workers > 1:
        try:
            pickle.dumps(configured)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"The module cannot be sent to workers ({error}). Define it at the top of a file, or use workers=1."
            ) from None
    return resources.workers


def _memory_gb() -> float:
    """Windows has no `sysconf`, so 8 GB is assumed there."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30 if hasattr(os, "sysconf") else 8
