"""`run` and `train`: a model on the folds of a split, with a folder for each seed."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import replace as replaced
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_path
from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.model import FoldJob, derived_seed
from vsumbench.baselines.models import ConfiguredModel, configure_model
from vsumbench.baselines.runs.folds import TrainingData, plan_folds, warn_if_blind_to_queries
from vsumbench.baselines.runs.predicting import Checkpoint, load_checkpoint, provenance_of, time_base_of
from vsumbench.baselines.runs.run_record import WHOLE_DATASET, RunFolders
from vsumbench.baselines.runs.validation import TAU, choosing_metric
from vsumbench.baselines.runs.workers import Resources, Task, progress_shown, run_job, worker_count
from vsumbench.core.arrays import Array, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, counted, option
from vsumbench.core.files import PathLike, write_json, write_text
from vsumbench.core.parallel import parallel_map
from vsumbench.core.predictions import Predictions
from vsumbench.core.protocol import Protocol
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.run_folder import CURVES, EPOCHS, PREDICTIONS, PROGRESS, SPLIT
from vsumbench.formats.split_files import split_text
from vsumbench.scoring.evaluate import evaluate, joined
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.request import Request
from vsumbench.scoring.result import Result
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

log = logging.getLogger("vsumbench")

Outcome = TypeVar("Outcome")


class Experiment:
    """A method on the folds of a split, with a folder for each seed."""

    def __init__(
        self,
        method: ConfiguredModel,
        dataset: Dataset,
        features: FeatureNames,
        split: Split,
        output: PathLike,
        seeds: Sequence[int],
        replace: bool,
        name: str | None = None,
        keep_epochs: bool = False,
        protocol: Protocol | None = None,
    ) -> None:
        self.method, self.split, self.name, self._keep_epochs = method, split, name or "", keep_epochs
        self.data = data = TrainingData(dataset, features, split, get_protocol(protocol, dataset.info))
        warn_if_blind_to_queries(method, data)
        self.plans = plan_folds(method, data, split)
        self.methods = [method] * len(self.plans)  # by fold
        self.inputs = [plan.base for plan in self.plans if isinstance(plan.base, Path)]
        self.inputs += [inside for path in method.builds_on for inside in (path, path / PREDICTIONS)]
        given = [*(sets.digests for sets in data.sets.values()), *(plan.digest for plan in self.plans)]
        self.config: dict[str, Any] = {
            "model": method.name,
            "preset": method.preset,
            "settings": method.settings.model_dump(mode="json"),
            "dataset": dataset.name,
            "split": split.name,
            "features": data.info.model_dump(mode="json"),
            "data_digest": digest(*given),
            **method.digests(data.info),
        }
        if method.epoch_choice == "validation" and choosing_metric(data.protocol) != TAU:
            self.config["validation_protocol"] = protocol_label(data.protocol)
        if keep_epochs:
            self.config["keep_epochs"] = True
        self.claim = RunFolders(Path(output), seeds, self.config, replace)
        self.folders = self.claim.by_seed

    def choose_settings(self, resources: Resources) -> None:
        """Called with the folders locked. A search replaces `methods` and `plans` here."""

    @contextmanager
    def trained(self, resources: Resources) -> Iterator[dict[int, list[CheckpointFile]]]:
        """Train what is missing, and yield each seed's folds with the folders locked. The caller calls `finish`."""
        resources = replaced(resources, workers=worker_count(self.method, resources))
        claim = self.claim.claimed(self.name, self.method.default_name, self.inputs)
        with progress_shown(log.level or logging.INFO), claim as name:
            self.name = name
            self.choose_settings(resources)
            folds = list(zip(self.methods, self.plans, strict=True))
            tasks = [(method, self.job(seed, plan, resources)) for seed in self.folders for method, plan in folds]
            todo = [(method, job) for method, job in tasks if not self._file(job.header.seed, job).is_file()]
            done = len(tasks) - len(todo)
            note = f", {done} of them done already" if done else ""
            log.info("%s on %s: %s%s", self.name, self.data.dataset.name, counted(len(tasks), "fold"), note)
            for job, saved in self.mapped(_trained, todo, len(todo), resources):
                file = self._file(job.header.seed, job)
                saved.write(file)
                self.claim.drop_progress(job.header.seed, file.stem)
                done += 1
                log.info("%s: done in %.0f s (%d/%d)", job.title, saved.header.seconds, done, len(tasks))
            yield {
                seed: [CheckpointFile.read(self._file(seed, plan), weights=False) for plan in self.plans]
                for seed in self.folders
            }

    def mapped(
        self, work: Callable[[Task], Outcome], tasks: Iterable[Task], count: int, resources: Resources, later: int = 0
    ) -> Iterator[tuple[FoldJob, Outcome]]:
        """Yield each task's outcome as it finishes. The first task estimates the time of all, with `later` ones."""
        workers = max(1, min(resources.workers or 1, count))
        rounds = 0 if resources.scheduler else math.ceil((count + later) / workers)

        def sent() -> Iterator[Task]:
            for index, (method, job) in enumerate(tasks):
                job = replaced(job, rounds=0 if index else rounds)
                yield method, job.for_cluster() if resources.scheduler else job

        for (_, job), outcome in parallel_map(work, sent(), workers=workers, scheduler=resources.scheduler):
            yield job, outcome

    def scored(self, resources: Resources) -> "RunOutcome":
        results, protocol = {}, self.data.protocol
        with self.trained(resources) as trained:
            for seed, folds in trained.items():
                predictions = self._predictions(seed, {index: saved.scores for index, saved in enumerate(folds)})
                write_text(self.folders[seed] / SPLIT, split_text(self.split))
                write_text(self.folders[seed] / PREDICTIONS, predictions_text(predictions))
                self._write_epochs(seed, folds)
                results[seed] = result = evaluate(predictions, self.data.dataset, split=self.split, protocol=protocol)
                self.finish(seed, folds, signature=result.signature, metrics=result.metrics)
        return RunOutcome(self.method.name, self.name, self.split, self.folders, results)

    def finish(self, seed: int, folds: Sequence[CheckpointFile], **outcome: Any) -> None:
        curves = [{"fold": saved.header.fold, "epochs": saved.header.curve} for saved in folds]
        write_json(self.folders[seed] / CURVES, {"format": "vsumbench-curves", "version": 1, "folds": curves})
        facts = [saved.header.model_dump(include={"fold", "epoch", "device", "threads", "seconds"}) for saved in folds]
        self.claim.finish(seed, epoch=self.plans[0].header.epoch_choice, folds=facts, **outcome)

    def _predictions(self, seed: int, by_fold: Mapping[int, Mapping[str, Array]]) -> Predictions:
        scores: dict[int | None, dict[str, Any]] = {
            index: {id: found[id] for _, id in map(split_key, self.split.folds[index].test)}
            for index, found in by_fold.items()
        }
        headers = [plan.header for plan in self.plans]
        seen = {header.fold: header.seen for header in headers}
        provenance = replaced(provenance_of(headers), method=self.name, seed=seed, seen=seen)
        base = time_base_of(self.data.features.first, {id for videos in scores.values() for id in videos})
        return Predictions(scores, base, "scores", self.split.dataset, str(self.folders[seed]), provenance=provenance)

    def _write_epochs(self, seed: int, folds: Sequence[CheckpointFile]) -> None:
        for index, saved in enumerate(folds):
            by_epoch: dict[str, dict[str, Array]] = defaultdict(dict)
            for key, scores in saved.epoch_scores.items():
                epoch, _, id = key.partition("/")
                by_epoch[epoch][id] = scores
            for epoch, videos in by_epoch.items():
                kept = self._predictions(seed, {index: videos})
                # Whoever picks among these files has seen their test scores.
                kept = replaced(kept, provenance=replaced(kept.provenance, epoch="test", validation_held_out=False))
                write_text(self.folders[seed] / EPOCHS / f"fold{index}" / f"epoch{epoch}.json", predictions_text(kept))

    def _file(self, seed: int, job: FoldJob) -> Path:
        return checkpoint_path(self.folders[seed], job.header.fold)

    def job(self, seed: int, plan: FoldJob, resources: Resources) -> FoldJob:
        fold, folder = plan.header.fold, self.folders.get(seed)
        where = [f"seed {seed}"] if len(self.folders) > 1 else []
        if fold is not None:
            where.append(f"fold {fold}")
        return replaced(
            plan,
            header=plan.header.model_copy(update={"name": self.name, "seed": seed, "threads": resources.threads}),
            weights_seed=derived_seed(seed, fold),
            epochs_seed=derived_seed(seed, fold),
            title=", ".join(where) or self.name,
            device=resources.device,
            progress_file=folder / PROGRESS / self._file(seed, plan).name if folder else None,
            save_every=resources.save_every,
            keep_epochs=self._keep_epochs,
            log_level=log.getEffectiveLevel(),
        )


def _trained(task: Task) -> CheckpointFile:
    return run_job(*task)


@dataclass(frozen=True)
class RunOutcome:
    """What `run` returns.

    Attributes:
        model: The model's name.
        name: The method's name in tables.
        split: The split that it was trained and tested on.
        folders: Each seed's folder.
        results: Each seed's result.
    """

    model: str
    name: str
    split: Split
    folders: dict[int, Path]
    results: dict[int, Result]

    @property
    def result(self) -> Result:
        """The result of all seeds together."""
        return joined(list(self.results.values()), self.name)

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's mean over the seeds."""
        return self.result.metrics


def run(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: FeatureNames = None,
    protocol: Protocol | str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | Iterable[int] = 0,
    name: str | None = None,
    keep_epochs: bool = False,
    replace: bool = False,
    **resources: Any,
) -> RunOutcome:
    """Train a model on each fold of a split, save the run in a folder, and score it.

    Calling it again resumes an unfinished run. A folder that holds a different run is refused.

    Args:
        model: A baseline's name, `"FILE.py:CLASS"`, a subclass of `Network` or `Model`, a `torch.nn.Module`, or a
            function that takes the feature width and returns a module.
        dataset: A dataset or its name.
        output: The run's folder. Several seeds go into `seed0`, `seed1` and so on inside it.
        split: A split, its name or its file. By default, the dataset's own.
        features: A feature set's name, or several as `"rgb,captions"` or a list. By default, the dataset's own.
        protocol: The protocol that scores the run. By default, the dataset's own.
        preset: `paper` (the default), or `small` for a laptop.
        settings: Settings that override the preset.
        seed: One seed, or several.
        name: The method's name in tables. By default, the model's.
        keep_epochs: Also write every epoch's test predictions into `epochs`, for analysis.
        replace: Discard the run that is in the folder, with all its seeds.
        **resources: Where to train. `workers` (1) is the number of folds at once, or None for as many as fit.
            `scheduler` is a Dask scheduler's URL. `device` is `auto`, `cpu`, `cuda`, `cuda:N` or `mps`. `threads` (1)
            is each worker's CPU threads. `save_every` (30) is the seconds between saves of an unfinished fold.

    Returns:
        The run's folders and scores.

    Example:
        ```python
        run = vb.run("ridge", "demo", "runs/ridge", settings={"penalty": 3})
        print(run.metrics["kendall"], run.result.signature)
        ```
    """
    request = Request.of(dataset, protocol=protocol)
    method = configure_model(model, preset, settings)
    if keep_epochs and method.epoch_choice == "none":
        raise InputError(f"{method.default_name} has no epochs. Leave out {option('keep_epochs', True)}.")
    split = load_split(split or request.dataset.info.split, request.dataset)
    experiment = Experiment(
        method, request.dataset, features, split, output, seed_list(seed), replace, name, keep_epochs, request.protocol
    )
    return experiment.scored(Resources(**resources))


def seed_list(seed: int | Iterable[int]) -> list[int]:
    return [int(each) for each in ([seed] if isinstance(seed, Integral | int) else seed)]


def train(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    features: FeatureNames = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    replace: bool = False,
    **resources: Any,
) -> Checkpoint:
    """Train one model on a whole dataset, with no test fold.

    It learns from every labelled video. A model that needs no labels learns from every video.

    Args:
        model: A baseline's name or your own model, as for `run`.
        dataset: A dataset or its name.
        output: The folder to write. An unfinished training there is resumed.
        features: A feature set's name, or several. By default, the dataset's own.
        preset: `paper` (the default), or `small` for a laptop.
        settings: Settings that override the preset.
        seed: The random seed.
        replace: Discard the run that is in the folder.
        **resources: `device`, `threads` and `save_every`, as for `run`.

    Returns:
        The trained model.

    Example:
        ```python
        checkpoint = vb.train("ridge", "demo", "runs/whole")
        scores = checkpoint.predict(vb.load("demo").features()["video_1"])
        ```
    """
    dataset = as_dataset(dataset)
    method = configure_model(model, preset, settings)
    ids = dataset.catalog.labelled_ids if method.needs.labels else FeatureSets.of(dataset, features).ids
    if not ids:
        raise MissingDataError(f"{dataset.name} has no annotated videos, and {method.name} learns from annotations.")
    experiment = Experiment(method, dataset, features, training_split(dataset, ids), output, [seed], replace)
    where = Resources(**resources)
    with experiment.trained(where) as trained:
        experiment.finish(seed, trained[seed])
    return load_checkpoint(experiment.folders[seed], device=where.device, module=method.module)


def training_split(dataset: Dataset, ids: Iterable[str]) -> Split:
    """One fold that trains on these videos and tests on none."""
    return Split(WHOLE_DATASET, dataset.name, (Fold(tuple(f"{dataset.name}/{id}" for id in ids)),))
