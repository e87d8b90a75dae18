"""`run` and `train`: a model on the folds of a split, with a folder for each seed."""

import logging
import os
import pickle
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from statistics import fmean
from typing import Any

from vsumbench.baselines.checkpoint import CheckpointFile, Header, checkpoint_path
from vsumbench.baselines.folds import FoldPlan, TrainingData, plan_folds
from vsumbench.baselines.model import Task, derived_seed
from vsumbench.baselines.models import ConfiguredModel, configure_model
from vsumbench.baselines.predicting import Checkpoint, load_checkpoint, time_base_of
from vsumbench.baselines.run_record import claimed, write_record
from vsumbench.baselines.settings import resolve_settings
from vsumbench.baselines.workers import Job, Resources, progress_shown, run_job
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, counted
from vsumbench.core.files import PathLike, write_json
from vsumbench.core.parallel import parallel_map, usable_cores
from vsumbench.core.predictions import Predictions
from vsumbench.core.result import Result
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.core.version import __version__
from vsumbench.formats.own_predictions import write_predictions
from vsumbench.formats.run_folder import CURVES, PREDICTIONS, PROGRESS, RECORD, SPLIT, read_record
from vsumbench.formats.split_files import write_split
from vsumbench.scoring.availability import check_scorable
from vsumbench.scoring.evaluate import evaluate
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

log = logging.getLogger("vsumbench")


class Experiment:
    """A method on the folds of a split, with a folder for each seed."""

    def __init__(
        self,
        method: ConfiguredModel,
        dataset: Dataset,
        features: str | None,
        split: Split,
        output: Path,
        seeds: Sequence[int],
    ) -> None:
        if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
            raise InputError(f"Seeds must be different numbers from 0 up; found {list(seeds)}.")
        if len(seeds) > 1 and (output / RECORD).exists():
            raise InputError(f"{output} holds a run of one seed. Give a new folder, or move that run into seedN in it.")
        several = len(seeds) > 1 or any(output.glob(f"seed*/{RECORD}"))
        self.folders = {seed: output / f"seed{seed}" if several else output for seed in sorted(seeds)}
        self.method, self.split = method, split
        self.data = TrainingData(dataset, features, split, method.kind.needs(method.settings))
        self.plans = plan_folds(method, self.data, split)
        self._config = self._describe()

    def _describe(self) -> dict[str, Any]:
        method, data = self.method, self.data
        config = {"model": method.name, "preset": method.preset, "settings": method.settings.model_dump(mode="json")}
        config |= {"dataset": data.dataset.name, "split": self.split.name}
        config |= {"features": data.info.model_dump(mode="json")}
        given = [*(features.digest for features in data.sets.values()), *(plan.digest for plan in self.plans)]
        config["data_digest"] = digest(*given)
        if method.module is not None:
            with method.kind.session(0, "cpu", 1):
                module: Any = method.create(data.info.width, None)
                config["module_digest"] = module.fingerprint()
        return config

    def config(self, seed: int) -> dict[str, Any]:
        return self._config | {"seed": seed}

    @contextmanager
    def trained(self, resources: Resources, replace: bool) -> Iterator[dict[int, list[CheckpointFile]]]:
        """Yields each seed's folds, without weights, while the folders are held. The caller ends with `finish`."""
        workers = self._workers(resources)
        with progress_shown(log.level or logging.INFO), ExitStack() as held:
            for seed, folder in self.folders.items():
                held.enter_context(claimed(folder, self.config(seed), replace))
            pairs = [(seed, plan) for seed in self.folders for plan in self.plans]
            todo = [(seed, plan) for seed, plan in pairs if not self._file(seed, plan.index).is_file()]
            done = len(pairs) - len(todo)
            note = f", {done} of them done already" if done else ""
            log.info("%s on %s: %s%s", self.method.name, self.data.dataset.name, counted(len(pairs), "fold"), note)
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
                seed: [CheckpointFile.read(self._file(seed, plan.index), weights=False) for plan in self.plans]
                for seed in self.folders
            }

    def finish(self, seed: int, folds: Sequence[CheckpointFile], **outcome: Any) -> None:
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
        base = CheckpointFile.read(plan.base) if plan.base else None
        job = Job(self.method, header, task, plan.test, base, log.getEffectiveLevel(), __version__)
        return job.for_cluster() if resources.scheduler else job


def _memory_gb() -> float:
    """Windows has no `sysconf`; a laptop's memory stands in."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30 if hasattr(os, "sysconf") else 8


@dataclass(frozen=True)
class RunOutcome:
    model: str
    split: Split
    folders: dict[int, Path]  # by seed
    results: dict[int, Result]

    @property
    def result(self) -> Result:
        """The first seed's."""
        return next(iter(self.results.values()))

    @property
    def metrics(self) -> dict[str, float]:
        """The mean over seeds."""
        return {name: fmean(result.metrics[name] for result in self.results.values()) for name in self.result.metrics}


def run(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: str | None = None,
    preset: str = "paper",
    settings: Mapping[str, Any] | None = None,
    seed: int | Iterable[int] = 0,
    name: str | None = None,
    replace: bool = False,
    **resources: Any,
) -> RunOutcome:
    """Train each fold, write the run into `output`, and score it. An unfinished run there is continued.

    `model` is a name, a `torch.nn.Module`, or a function from the feature width to one. Several seeds go into
    `output/seed0`, `output/seed1` and so on. `name` is the method's name in the predictions. The `resources` are
    `workers`, `scheduler`, `device`, `threads` and `save_every`.
    """
    dataset = check_scorable(as_dataset(dataset))
    method = configure_model(model, preset, settings)
    split = load_split(split or default_split(dataset), dataset)
    seeds = [int(each) for each in ([seed] if isinstance(seed, Integral | int) else seed)]
    experiment = Experiment(method, dataset, features, split, Path(output), seeds)
    results = {}
    with experiment.trained(Resources(**resources), replace) as trained:
        for each, folds in trained.items():
            folder = experiment.folders[each]
            predictions = _predictions(experiment, each, folds, name or method.name)
            write_split(split, folder / SPLIT)
            write_predictions(predictions, folder / PREDICTIONS)
            results[each] = result = evaluate(predictions, dataset, split=split)
            experiment.finish(each, folds, signature=result.signature, metrics=result.metrics)
    return RunOutcome(method.name, split, experiment.folders, results)


def train(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    features: str | None = None,
    preset: str = "paper",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    replace: bool = False,
    **resources: Any,
) -> Checkpoint:
    """Train one model on every labelled video, with no test fold; a model that reads no labels takes every video."""
    dataset = as_dataset(dataset)
    method = configure_model(model, preset, settings)
    ids = dataset.catalog.labelled_ids if method.kind.needs(method.settings).labels else dataset.features(features).ids
    if not ids:
        raise MissingDataError(f"{dataset.name} has no annotated videos, and {method.name} learns from annotations.")
    experiment, where = (
        Experiment(method, dataset, features, whole(dataset, ids), Path(output), [seed]),
        Resources(**resources),
    )
    with experiment.trained(where, replace) as trained:
        experiment.finish(seed, trained[seed])
    return load_checkpoint(experiment.folders[seed], device=where.device, module=method.module)


def default_split(dataset: Dataset) -> str:
    return "fpvsum" if dataset.name == "fpvsum" else "canonical"


def whole(dataset: Dataset, ids: Iterable[str]) -> Split:
    return Split("all", dataset.name, (Fold(tuple(f"{dataset.name}/{id}" for id in ids)),))


def _predictions(experiment: Experiment, seed: int, folds: Sequence[CheckpointFile], name: str) -> Predictions:
    method, data, split = experiment.method, experiment.data, experiment.split
    scores: dict[int | None, dict[str, Any]] = {
        index: {id: saved.scores[id] for _, id in map(split_key, fold.test)}
        for index, (fold, saved) in enumerate(zip(split.folds, folds, strict=True))
    }
    plain = resolve_settings(method.kind.Settings, method.kind.small, method.preset, None).model_dump()
    needs = method.kind.needs(method.settings)
    paths = (needs.checkpoint, needs.start_scores)
    # Predictions are shared, and a path says nothing to anybody else.
    changed = {
        setting: Path(value).name if isinstance(value, str) and (value in paths or Path(value).is_absolute()) else value
        for setting, value in method.settings.model_dump().items()
        if value != plain[setting]
    }
    meta = {"method": name, "features": data.info.family, "seed": seed, "preset": method.preset}
    meta |= {"split": split.name, "epoch": experiment.epoch_choice, "settings": changed}
    meta["synthetic"] = any(saved.header.synthetic for saved in folds)
    base = time_base_of(data.features, {id for videos in scores.values() for id in videos})
    return Predictions(scores, base, "scores", data.dataset.name, str(experiment.folders[seed]), meta)
