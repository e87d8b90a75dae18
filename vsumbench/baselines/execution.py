"""Training the folds and seeds that a folder still lacks, here, in local processes or on a cluster."""

import logging
import os
import pickle
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vsumbench.baselines.folders import CURVES, PROGRESS, claimed, read_record, write_record
from vsumbench.baselines.jobs import Job, Method, progress_shown, run_job
from vsumbench.baselines.materials import Materials
from vsumbench.baselines.model import Task, derived_seed
from vsumbench.baselines.plans import FoldPlan, plan_folds
from vsumbench.baselines.saved import RECORD, Header, Saved, checkpoint_path
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted
from vsumbench.core.files import write_json
from vsumbench.core.parallel import parallel_map, usable_cores
from vsumbench.core.split import Split
from vsumbench.core.version import __version__

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Resources:
    """Where the work is done. On a CPU, only `threads` can change a result, and only its last digits."""

    workers: int | None = 1  # None: as many as the cores and the memory allow
    scheduler: str | None = None
    device: str = "auto"
    threads: int = 1  # of each worker
    save_every: float = 30  # seconds between saves of an unfinished fold


class Experiment:
    """A method on the folds of a split, with a folder for each seed."""

    def __init__(
        self, method: Method, dataset: Dataset, features: str | None, split: Split, output: Path, seeds: Sequence[int]
    ) -> None:
        if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
            raise InputError(f"Seeds must be different numbers from 0 up; found {list(seeds)}.")
        if len(seeds) > 1 and (output / RECORD).exists():
            raise InputError(f"{output} holds a run of one seed. Give a new folder, or move that run into seedN in it.")
        several = len(seeds) > 1 or any(output.glob(f"seed*/{RECORD}"))
        self.folders = {seed: output / f"seed{seed}" if several else output for seed in sorted(seeds)}
        self.method, self.split = method, split
        self.materials = Materials(dataset, features, split, method.kind.needs(method.settings))
        self.plans = plan_folds(method, self.materials, split)
        self._config = self._describe()

    def _describe(self) -> dict[str, Any]:
        method, materials = self.method, self.materials
        config = {"model": method.name, "preset": method.preset, "settings": method.settings.model_dump(mode="json")}
        config |= {"dataset": materials.dataset.name, "split": self.split.name}
        config |= {"features": materials.info.model_dump(mode="json")}
        given = [*(features.digest for features in materials.sets.values()), *(plan.digest for plan in self.plans)]
        config["data_digest"] = digest(*given)
        if method.module is not None:
            with method.kind.session(0, "cpu", 1):
                module: Any = method.create(materials.info.width, None)
                config["module_digest"] = module.fingerprint()
        return config

    def config(self, seed: int) -> dict[str, Any]:
        return self._config | {"seed": seed}

    @contextmanager
    def trained(self, resources: Resources, replace: bool) -> Iterator[dict[int, list[Saved]]]:
        """Yields each seed's folds, without weights, while the folders are held. The caller ends with `finish`."""
        workers = self._workers(resources)
        with progress_shown(log.level or logging.INFO), ExitStack() as held:
            for seed, folder in self.folders.items():
                held.enter_context(claimed(folder, self.config(seed), replace))
            pairs = [(seed, plan) for seed in self.folders for plan in self.plans]
            todo = [(seed, plan) for seed, plan in pairs if not self._file(seed, plan.index).is_file()]
            done = len(pairs) - len(todo)
            note = f", {done} of them done already" if done else ""
            log.info("%s on %s: %s%s", self.method.name, self.materials.dataset.name, counted(len(pairs), "fold"), note)
            jobs = (self._job(seed, plan, resources) for seed, plan in todo)
            workers = max(1, min(workers, len(todo)))
            for job, saved in parallel_map(run_job, jobs, workers=workers, scheduler=resources.scheduler):
                file = self._file(job.header.seed, job.header.fold)
                saved.write(file)
                for progress in (self.folders[job.header.seed] / PROGRESS).glob(f"{file.stem}.*"):
                    progress.unlink()
                done += 1
                log.info("%s: done in %.0f s (%d/%d)", job.task.title, saved.header.seconds, done, len(pairs))
            yield {
                seed: [Saved.read(self._file(seed, plan.index), weights=False) for plan in self.plans]
                for seed in self.folders
            }

    def finish(self, seed: int, folds: Sequence[Saved], **outcome: Any) -> None:
        folder = self.folders[seed]
        if read_record(folder)["complete"] and (folder / CURVES).is_file():
            return  # its record names the versions that trained it
        curves = [{"fold": saved.header.fold, "epochs": saved.header.curve} for saved in folds]
        write_json(folder / CURVES, {"format": "vsumbench-curves", "version": 1, "folds": curves})
        shutil.rmtree(folder / PROGRESS, ignore_errors=True)
        facts = [saved.header.model_dump(include={"fold", "epoch", "device", "threads", "seconds"}) for saved in folds]
        write_record(folder, self.config(seed), epoch=self.epoch_choice, folds=facts, **outcome)

    @property
    def epoch_choice(self) -> str:
        return getattr(self.method.settings, "epoch", "none")

    def _file(self, seed: int, fold: int | None) -> Path:
        return checkpoint_path(self.folders[seed], fold)

    def _workers(self, resources: Resources) -> int:
        if resources.threads < 1 or (resources.workers is not None and resources.workers < 1):
            raise InputError("The numbers of workers and threads must be 1 or more.")
        if resources.scheduler:
            return 1
        with self.method.kind.session(0, resources.device, resources.threads) as device:
            parallel = self.method.kind.uses_torch and device == "cpu"
        if resources.workers is None:
            each = self.method.kind.needs(self.method.settings).memory_gb
            return max(1, min(usable_cores() // resources.threads, int(_memory_gb() / 2 / each))) if parallel else 1
        if resources.workers > 1:
            try:
                pickle.dumps(self.method)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise InputError(
                    f"The module cannot be sent to workers ({error}). Define it at the top of a file, or use workers=1."
                ) from None
        return resources.workers

    def _job(self, seed: int, plan: FoldPlan, resources: Resources) -> Job:
        known: Mapping[str, Any] = {name: self._config[name] for name in ("model", "preset", "settings", "features")}
        header = Header(
            **known, seed=seed, fold=plan.index, seen=plan.seen, synthetic=plan.synthetic, threads=resources.threads
        )
        where = [f"seed {seed}"] * (len(self.folders) > 1) + [f"fold {plan.index}"] * (plan.index is not None)
        task = Task(
            plan.train,
            plan.validation,
            derived_seed(seed, plan.index),
            ", ".join(where) or self.method.name,
            resources.device,
            self.folders[seed] / PROGRESS / self._file(seed, plan.index).name,
            resources.save_every,
        )
        base = Saved.read(plan.base) if plan.base else None
        job = Job(self.method, header, task, plan.test, base, log.getEffectiveLevel(), __version__)
        return job.for_cluster() if resources.scheduler else job


def _memory_gb() -> float:
    """Windows has no `sysconf`; a laptop's memory stands in."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30 if hasattr(os, "sysconf") else 8
