"""`run` and `train`: a model on the folds of a split, with a folder for each seed."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import replace as replaced
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_path
from vsumbench.baselines.folds import TrainingData, plan_folds
from vsumbench.baselines.model import FoldJob, derived_seed
from vsumbench.baselines.models import ConfiguredModel, configure_model
from vsumbench.baselines.predicting import Checkpoint, load_checkpoint, provenance_of, time_base_of
from vsumbench.baselines.run_record import WHOLE_DATASET, RunFolders
from vsumbench.baselines.workers import Resources, progress_shown, run_job, worker_count
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import MissingDataError, counted
from vsumbench.core.files import PathLike, write_json, write_text
from vsumbench.core.parallel import parallel_map
from vsumbench.core.predictions import Predictions
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.run_folder import CURVES, PREDICTIONS, PROGRESS, SPLIT
from vsumbench.formats.split_files import split_text
from vsumbench.scoring.evaluate import evaluate, joined
from vsumbench.scoring.request import check_scorable
from vsumbench.scoring.result import Result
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
        output: PathLike,
        seeds: Sequence[int],
        replace: bool,
        name: str | None = None,
    ) -> None:
        self.method, self.split, self.name = method, split, name or ""
        self.data = data = TrainingData(dataset, features, split, method.needs)
        self.plans = plan_folds(method, data, split)
        given = [*(features.digest for features in data.sets.values()), *(plan.digest for plan in self.plans)]
        config = {"model": method.name, "preset": method.preset, "settings": method.settings.model_dump(mode="json")}
        config |= {"dataset": dataset.name, "split": split.name, "features": data.info.model_dump(mode="json")}
        config |= {"data_digest": digest(*given), **method.digests(data.info.width)}
        self._claim = RunFolders(Path(output), seeds, config, replace)
        self.folders = self._claim.by_seed

    @contextmanager
    def trained(self, resources: Resources) -> Iterator[dict[int, list[CheckpointFile]]]:
        """Yields each seed's folds, without weights, while the folders are held. The caller ends with `finish`."""
        workers = worker_count(self.method, resources)
        inputs = [plan.base for plan in self.plans if isinstance(plan.base, Path)]
        if start := self.method.needs.start_scores:
            inputs += [Path(start), Path(start) / PREDICTIONS]
        claim = self._claim.claimed(self.name, self.method.default_name, inputs)
        with progress_shown(log.level or logging.INFO), claim as self.name:
            jobs = [self._job(seed, plan, resources) for seed in self.folders for plan in self.plans]
            todo = [job for job in jobs if not self._file(job.header.seed, job).is_file()]
            done = len(jobs) - len(todo)
            note = f", {done} of them done already" if done else ""
            log.info("%s on %s: %s%s", self.method.name, self.data.dataset.name, counted(len(jobs), "fold"), note)
            sent = map(FoldJob.for_cluster, todo) if resources.scheduler else todo
            work, workers = partial(run_job, self.method), max(1, min(workers, len(todo)))
            for job, saved in parallel_map(work, sent, workers=workers, scheduler=resources.scheduler):
                file = self._file(job.header.seed, job)
                saved.write(file)
                self._claim.drop_progress(job.header.seed, file.stem)
                done += 1
                log.info("%s: done in %.0f s (%d/%d)", job.title, saved.header.seconds, done, len(jobs))
            yield {
                seed: [CheckpointFile.read(self._file(seed, plan), weights=False) for plan in self.plans]
                for seed in self.folders
            }

    def finish(self, seed: int, folds: Sequence[CheckpointFile], **outcome: Any) -> None:
        curves = [{"fold": saved.header.fold, "epochs": saved.header.curve} for saved in folds]
        write_json(self.folders[seed] / CURVES, {"format": "vsumbench-curves", "version": 1, "folds": curves})
        facts = [saved.header.model_dump(include={"fold", "epoch", "device", "threads", "seconds"}) for saved in folds]
        self._claim.finish(seed, epoch=self.method.epoch_choice, folds=facts, **outcome)

    def predictions(self, seed: int, folds: Sequence[CheckpointFile]) -> Predictions:
        scores: dict[int | None, dict[str, Any]] = {
            index: {id: saved.scores[id] for _, id in map(split_key, fold.test)}
            for index, (fold, saved) in enumerate(zip(self.split.folds, folds, strict=True))
        }
        headers = [plan.header for plan in self.plans]
        seen = {header.fold: header.seen for header in headers}
        provenance = replaced(provenance_of(self.method, headers), method=self.name, seed=seed, seen=seen)
        base = time_base_of(self.data.features, {id for videos in scores.values() for id in videos})
        return Predictions(scores, base, "scores", self.split.dataset, str(self.folders[seed]), provenance=provenance)

    def _file(self, seed: int, job: FoldJob) -> Path:
        return checkpoint_path(self.folders[seed], job.header.fold)

    def _job(self, seed: int, plan: FoldJob, resources: Resources) -> FoldJob:
        fold = plan.header.fold
        where = [f"seed {seed}"] if len(self.folders) > 1 else []
        where += [] if fold is None else [f"fold {fold}"]
        return replaced(
            plan,
            header=plan.header.model_copy(update={"name": self.name, "seed": seed, "threads": resources.threads}),
            weights_seed=derived_seed(seed, fold),
            epochs_seed=derived_seed(seed, fold),
            title=", ".join(where) or self.method.name,
            device=resources.device,
            progress_file=self.folders[seed] / PROGRESS / self._file(seed, plan).name,
            save_every=resources.save_every,
            log_level=log.getEffectiveLevel(),
        )


@dataclass(frozen=True)
class RunOutcome:
    model: str
    name: str  # the method's, in tables
    split: Split
    folders: dict[int, Path]  # by seed
    results: dict[int, Result]

    @property
    def result(self) -> Result:
        """Of all seeds together."""
        return joined(list(self.results.values()), self.name)

    @property
    def metrics(self) -> dict[str, float]:
        return self.result.metrics


def run(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | Iterable[int] = 0,
    name: str | None = None,
    replace: bool = False,
    **resources: Any,
) -> RunOutcome:
    """Train each fold, write the run into `output`, and score it. An unfinished run there is continued.

    `model` is a name, a `torch.nn.Module`, or a function from the feature width to one. Several seeds go into
    `output/seed0`, `output/seed1` and so on. `name` is the method's name in tables. A baseline's `preset` is `paper`
    by default. The `resources` are `workers`, `scheduler`, `device`, `threads` and `save_every`.
    """
    dataset = check_scorable(as_dataset(dataset))
    method = configure_model(model, preset, settings)
    split = load_split(split or default_split(dataset), dataset)
    seeds = [int(each) for each in ([seed] if isinstance(seed, Integral | int) else seed)]
    experiment = Experiment(method, dataset, features, split, output, seeds, replace, name)
    results = {}
    with experiment.trained(Resources(**resources)) as trained:
        for each, folds in trained.items():
            folder = experiment.folders[each]
            predictions = experiment.predictions(each, folds)
            write_text(folder / SPLIT, split_text(split))
            write_text(folder / PREDICTIONS, predictions_text(predictions))
            results[each] = result = evaluate(predictions, dataset, split=split)
            experiment.finish(each, folds, signature=result.signature, metrics=result.metrics)
    return RunOutcome(method.name, experiment.name or method.name, split, experiment.folders, results)


def train(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    features: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    replace: bool = False,
    **resources: Any,
) -> Checkpoint:
    """Train one model on every labelled video, with no test fold; a model that reads no labels takes every video."""
    dataset = as_dataset(dataset)
    method = configure_model(model, preset, settings)
    ids = dataset.catalog.labelled_ids if method.needs.labels else dataset.features(features).ids
    if not ids:
        raise MissingDataError(f"{dataset.name} has no annotated videos, and {method.name} learns from annotations.")
    experiment = Experiment(method, dataset, features, whole(dataset, ids), output, [seed], replace)
    with experiment.trained(where := Resources(**resources)) as trained:
        experiment.finish(seed, trained[seed])
    return load_checkpoint(experiment.folders[seed], device=where.device, module=method.module)


def default_split(dataset: Dataset) -> str:
    return "fpvsum" if dataset.name == "fpvsum" else "canonical"


def whole(dataset: Dataset, ids: Iterable[str]) -> Split:
    return Split(WHOLE_DATASET, dataset.name, (Fold(tuple(f"{dataset.name}/{id}" for id in ids)),))
