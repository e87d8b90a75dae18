"""`run` and `train`: a model on the folds of a split, with a folder for each seed."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace as replaced
from pathlib import Path
from typing import Any, TypeVar, Unpack

from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_path
from vsumbench.baselines.feature_sets import FeatureSets
from vsumbench.baselines.model import FoldJob, derived_seed
from vsumbench.baselines.released.loading import run_released
from vsumbench.baselines.runs.configured import ConfiguredModel, configure_model
from vsumbench.baselines.runs.folds import TrainingData, Trial, plan_fold, plan_folds, warn_if_blind_to_queries
from vsumbench.baselines.runs.options import Resources, RunOptions, TrainingOptions, seeds_in
from vsumbench.baselines.runs.outcome import RunOutcome, save_and_score
from vsumbench.baselines.runs.predicting import Checkpoint, load_checkpoint, provenance_of, time_base_of
from vsumbench.baselines.runs.run_record import WHOLE_DATASET, RunFolders
from vsumbench.baselines.runs.untrained import UntrainedExperiment
from vsumbench.baselines.runs.validation import TAU, choosing_metric
from vsumbench.baselines.runs.workers import Task, progress_shown, run_job, worker_count
from vsumbench.core.arrays import Array, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, check_options, counted, option
from vsumbench.core.files import PathLike, write_json, write_text
from vsumbench.core.parallel import parallel_map
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Provenance
from vsumbench.core.split import RESERVED, Fold, Split, split_key
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.run_folder import CURVES, EPOCHS, PREDICTIONS, PROGRESS, WEIGHTS_SUFFIX
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.request import Request
from vsumbench.scoring.result import Result
from vsumbench.store.library import as_dataset

log = logging.getLogger("vsumbench")

Outcome = TypeVar("Outcome")


class Experiment:
    """A model on the folds of a split, with a folder for each seed."""

    def __init__(
        self,
        configured: ConfiguredModel,
        dataset: Dataset,
        split: Split,
        output: PathLike,
        options: RunOptions,
        keep_epochs: bool = False,
    ) -> None:
        self.configured, self.split, self.options, self._keep_epochs = configured, split, options, keep_epochs
        self.name, self.resources = "", Resources.of(options)
        protocol = get_protocol(options.get("protocol"), dataset.info)
        self.data = data = TrainingData(dataset, options.get("features"), split, protocol)
        warn_if_blind_to_queries(configured, data)
        self.plans = plan_folds(configured, data, split)
        self.fold_models = [configured] * len(self.plans)
        self.inputs = [plan.base for plan in self.plans if isinstance(plan.base, Path)]
        self.inputs += [inside for path in configured.builds_on for inside in (path, path / PREDICTIONS)]
        given = [*(sets.digests for sets in data.sets.values()), *(plan.digest for plan in self.plans)]
        self.config = configured.config(dataset.name, split.name, data.info)
        self.config |= {"features": data.info.model_dump(mode="json"), "data_digest": digest(*given)}
        if configured.epoch_choice == "validation" and choosing_metric(data.protocol) != TAU:
            self.config["validation_protocol"] = protocol_label(data.protocol)
        if keep_epochs:
            self.config["keep_epochs"] = True
        self.run_folders = RunFolders(Path(output), seeds_in(options), self.config, options)
        self.folders = self.run_folders.by_seed

    def check_trials(self, candidates: Sequence[ConfiguredModel], trials: Split) -> list[str]:
        """Find a leak before any training, and return digests of what the trials are given."""
        # One candidate stands for all that build on the same checkpoint or file.
        distinct = {(each.needs, each.epoch_choice): each for each in candidates}.values()
        self.inputs += [path for each in distinct for path in each.builds_on]
        given = [plan.digest for each in distinct for plan in plan_folds(each, self.data, self.split)]
        try:
            return given + [plan.digest for each in distinct for plan in plan_folds(each, self.data, trials)]
        except InputError as error:
            raise InputError(f"A trial tests on its fold's validation videos, and cannot run here. {error}") from None

    def trial_predictions(self, todo: Sequence[Trial], trials: Split) -> Iterator[tuple[Trial, Predictions]]:
        """Every trial uses seed 0, so that seeds added to a run later get the same choice."""
        titled = {f"fold {trial.fold}, trial {trial.number + 1}": trial for trial in todo}
        first = min(self.folders)

        def tasks() -> Iterator[Task]:
            for title, (fold, number, configured) in titled.items():
                job = self.job(0, plan_fold(configured, self.data, trials, fold))
                progress = self.folders[first] / PROGRESS / f"fold{fold}.trial{number}{WEIGHTS_SUFFIX}"
                yield configured, replaced(job, title=title, progress_file=progress)

        for job, scores in self.outcomes(_test_scores, tasks(), len(todo), len(self.plans) * len(self.folders)):
            trial = titled[job.title]
            sets = self.data.sets[split_key(trials.folds[trial.fold].test[0])[0]]
            yield trial, Predictions({None: scores}, time_base_of(sets.first, scores), "scores", sets.dataset.name)
            self.run_folders.drop_progress(first, f"fold{trial.fold}.trial{trial.number}")

    def use_settings(self, fold_models: list[ConfiguredModel], told: Mapping[str, Any]) -> None:
        """Train each fold's own choice. `told` are the fields of the provenance that tell of the search."""
        plans = (plan_fold(each, self.data, self.split, fold, tuned=True) for fold, each in enumerate(fold_models))
        self.plans = [replaced(plan, record=plan.record.with_provenance(**told)) for plan in plans]
        self.fold_models = fold_models

    @contextmanager
    def trained(self, choose_settings: Callable[[], None] = lambda: None) -> Iterator[dict[int, list[CheckpointFile]]]:
        """Train what is missing, and yield each seed's folds with the folders locked. The caller calls `finish`."""
        self.resources = replaced(self.resources, workers=worker_count(self.configured, self.resources))
        held = self.run_folders.held(self.configured.default_name, self.inputs)
        with progress_shown(log.level or logging.INFO), held as name:
            self.name = name
            choose_settings()
            folds = list(zip(self.fold_models, self.plans, strict=True))
            todo = [
                (configured, self.job(seed, plan))
                for seed in self.folders
                for configured, plan in folds
                if not self._file(seed, plan).is_file()
            ]
            count = len(folds) * len(self.folders)
            done = count - len(todo)
            note = f", {done} of them done already" if done else ""
            log.info("%s on %s: %s%s", self.name, self.data.dataset.name, counted(count, "fold"), note)
            for job, saved in self.outcomes(_trained, todo, len(todo)):
                seed = job.record.provenance.seed or 0
                saved.write(file := self._file(seed, job))
                self.run_folders.drop_progress(seed, file.stem)
                done += 1
                log.info("%s: done in %.0f s (%d/%d)", job.title, saved.record.seconds, done, count)
            yield {
                seed: [CheckpointFile.read(self._file(seed, plan), weights=False) for plan in self.plans]
                for seed in self.folders
            }

    def outcomes(
        self, work: Callable[[Task], Outcome], tasks: Iterable[Task], count: int, later: int = 0
    ) -> Iterator[tuple[FoldJob, Outcome]]:
        """Yield each task's outcome as it finishes. The first task estimates the time of all, with `later` ones."""
        workers, scheduler = max(1, min(self.resources.workers or 1, count)), self.resources.scheduler
        rounds = 0 if scheduler else math.ceil((count + later) / workers)

        def sent() -> Iterator[Task]:
            for index, (configured, job) in enumerate(tasks):
                job = replaced(job, rounds=0 if index else rounds)
                yield configured, job.for_cluster() if scheduler else job

        for (_, job), outcome in parallel_map(work, sent(), workers=workers, scheduler=scheduler):
            yield job, outcome

    def run(self, choose_settings: Callable[[], None] = lambda: None) -> RunOutcome:
        results = {}
        with self.trained(choose_settings) as trained:
            for seed, folds in trained.items():
                read = folds[0].record.provenance.features
                provenance = provenance_of([plan.record for plan in self.plans])
                provenance = self.run_folders.with_declared_choice(
                    replaced(provenance, method=self.name, seed=seed, features=read)
                )
                self._write_epochs(folds, provenance, self.folders[seed])
                predictions = self._predictions({n: saved.scores for n, saved in enumerate(folds)}, provenance)
                predictions = replaced(predictions, source=str(self.folders[seed]))
                results[seed] = save_and_score(
                    predictions, self.folders[seed], self.data.dataset, self.split, self.options
                )
                self.finish(seed, folds, {}, results[seed])
        return RunOutcome(self.configured.name, self.name, self.split, self.folders, results)

    def finish(
        self, seed: int, folds: Sequence[CheckpointFile], outcome: Mapping[str, Any], result: Result | None = None
    ) -> None:
        curves = [{"fold": saved.record.fold, "epochs": saved.record.curve} for saved in folds]
        write_json(self.folders[seed] / CURVES, {"format": "vsumbench-curves", "version": 1, "folds": curves})
        facts = [
            saved.record.model_dump(include={"fold", "epoch", "device", "precision", "threads", "seconds"})
            for saved in folds
        ]
        self.run_folders.finish(
            seed, {"epoch": self.plans[0].record.provenance.epoch, "folds": facts, **outcome}, result
        )

    def _predictions(self, by_fold: Mapping[int, Mapping[str, Array]], provenance: Provenance) -> Predictions:
        scores: dict[int | None, dict[str, Any]] = {
            index: {id: found[id] for _, id in map(split_key, self.split.folds[index].test)}
            for index, found in by_fold.items()
        }
        base = time_base_of(self.data.features.first, {id for videos in scores.values() for id in videos})
        return Predictions(scores, base, "scores", self.split.dataset, provenance=provenance)

    def _write_epochs(self, folds: Sequence[CheckpointFile], provenance: Provenance, folder: Path) -> None:
        # Whoever picks among these files has seen their test scores.
        provenance = replaced(provenance, epoch="test", validation_held_out=False)
        for index, saved in enumerate(folds):
            by_epoch: dict[str, dict[str, Array]] = defaultdict(dict)
            for key, scores in saved.epoch_scores.items():
                epoch, _, id = key.partition("/")
                by_epoch[epoch][id] = scores
            for epoch, videos in by_epoch.items():
                text = predictions_text(self._predictions({index: videos}, provenance))
                write_text(folder / EPOCHS / f"fold{index}" / f"epoch{epoch}.json", text)

    def _file(self, seed: int, job: FoldJob) -> Path:
        return checkpoint_path(self.folders[seed], job.record.fold)

    def job(self, seed: int, plan: FoldJob) -> FoldJob:
        record, resources = plan.record.with_provenance(method=self.name, seed=seed), self.resources
        record.provenance, record.threads = self.run_folders.with_declared_choice(record.provenance), resources.threads
        fold, folder = plan.record.fold, self.folders.get(seed)
        where = [f"seed {seed}"] if len(self.folders) > 1 else []
        if fold is not None:
            where.append(f"fold {fold}")
        return replaced(
            plan,
            record=record,
            weights_seed=derived_seed(seed, fold),
            epochs_seed=derived_seed(seed, fold),
            title=", ".join(where) or self.name,
            device=resources.device,
            precision=resources.precision,
            progress_file=folder / PROGRESS / self._file(seed, plan).name if folder else None,
            save_every=resources.save_every,
            keep_epochs=self._keep_epochs,
            log_level=log.getEffectiveLevel(),
        )


def _trained(task: Task) -> CheckpointFile:
    return run_job(*task)


def _test_scores(task: Task) -> Mapping[str, Array]:
    return run_job(*task).scores


def run(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    *,
    keep_epochs: bool = False,
    released: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> RunOutcome:
    """Train a model on each fold of a split, save the run in a folder, and score it.

    A model without `fit` is not trained, and is asked about each test video once.
    Calling it again resumes an unfinished run. A folder that holds a different run is refused.

    Args:
        model: A baseline's name, `"FILE.py:CLASS"`, a subclass of `Network` or `Model`, a `torch.nn.Module`, or a
            function that takes the feature width and returns a module.
        dataset: A dataset or its name.
        output: The run's folder. Several seeds go into `seed0`, `seed1` and so on inside it.
        keep_epochs: Also write every epoch's test predictions into `epochs`, for analysis.
        released: Score the authors' own checkpoints in this folder, and train nothing. A new folder gets the download.
        **options: The keywords below.

    Keyword Args:
        split: A split, its name or its file. By default, the dataset's own.
        features: A feature set's name, or several as `"rgb,captions"` or a list. By default, the dataset's own.
        protocol: The protocol that scores the run. By default, the dataset's own.
        preset: `paper` (the default), or `small` for a laptop.
        settings: Settings that override the preset.
        seed: One seed (0 by default), or several.
        name: The method's name in tables. By default, the model's.
        settings_choice: How the settings or prompts were chosen: `fixed` beforehand, on `validation` videos, or on
            `test` labels. An untouched preset counts as fixed.
        rescale: As for `evaluate`.
        failed: `"flat"` counts a failed answer as a score of 0 throughout.
        over_budget: `"trim"` cuts a summary that is too long.
        as_scores: Send a summary through the protocol's knapsack, as scores of 1 and 0.
        replace: Discard the run that is in the folder, with all its seeds.
        resume: Take your word that the model is the one that began the run. This is needed where no source file
            shows it: for a notebook's class, a module object, or a function inside another.
        workers: The number of folds at once (1), or None for as many as fit.
        scheduler: A Dask scheduler's URL.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        precision: Of the training: `float32`, `bfloat16`, or `auto` (the default), which takes bfloat16 for a large
            baseline where the hardware has it.
        threads: Each worker's CPU threads (1).
        save_every: The seconds between saves of an unfinished fold (30).

    Returns:
        The run's folders and scores.

    Example:
        ```python
        run = vb.run("ridge", "demo", "runs/ridge", settings={"penalty": 3})
        print(run.metrics["kendall"], run.result.signature)
        ```
    """
    check_options(options, RunOptions, "run")
    if released is not None:
        if keep_epochs:
            raise InputError(f"Released weights have one epoch. Leave out {option('keep_epochs', True)}.")
        return run_released(model, as_dataset(dataset), output, released, options)
    configured = configure_model(model, options.get("preset"), options.get("settings"))
    if keep_epochs and configured.epoch_choice == "none":
        raise InputError(f"{configured.default_name} has no epochs. Leave out {option('keep_epochs', True)}.")
    request, split = tested_on(dataset, options)
    options["protocol"] = request.protocol
    if not configured.kind.learns():
        return UntrainedExperiment(configured, request.dataset, split, output, options).run()
    return Experiment(configured, request.dataset, split, output, options, keep_epochs).run()


def tested_on(dataset: Dataset | str, options: RunOptions) -> tuple[Request, Split]:
    """How a run is scored, and its split."""
    dataset = as_dataset(dataset)
    request = Request.of(dataset, split=options.get("split") or dataset.info.split, protocol=options.get("protocol"))
    assert request.split is not None
    return request, request.split


def train(
    model: Any, dataset: Dataset | str, output: PathLike, *, seed: int = 0, **options: Unpack[TrainingOptions]
) -> Checkpoint:
    """Train one model on a whole dataset, with no test fold.

    It learns from every labelled video. A model that needs no labels learns from every video. If the dataset's authors
    divided it, it learns from their training part alone.

    Args:
        model: A baseline's name or your own model, as for `run`.
        dataset: A dataset or its name.
        output: The folder to write. An unfinished training there is resumed.
        seed: The random seed.
        **options: `features`, `preset`, `settings`, `replace`, `resume`, `device`, `threads` and `save_every`, as for
            `run`.

    Returns:
        The trained model.

    Example:
        ```python
        checkpoint = vb.train("ridge", "demo", "runs/whole")
        scores = checkpoint.predict(vb.load("demo").features()["video_1"])
        ```
    """
    check_options(options, TrainingOptions, "train")
    dataset, configured = as_dataset(dataset), configure_model(model, options.get("preset"), options.get("settings"))
    if not configured.kind.learns():
        raise InputError(f"{configured.default_name} needs no training. Give it to `run` or `predict` as it is.")
    ids = dataset.catalog.labelled_ids
    if not configured.needs.labels:
        ids = FeatureSets.of(dataset, options.get("features")).ids
    if not ids:
        raise MissingDataError(
            f"{dataset.name} has no annotated videos, and {configured.name} learns from annotations."
        )
    experiment = Experiment(configured, dataset, training_split(dataset, ids), output, {**options, "seed": seed})
    with experiment.trained() as trained:
        experiment.finish(seed, trained[seed], {})
    return load_checkpoint(experiment.folders[seed], device=experiment.resources.device, module=configured.module)


def training_split(dataset: Dataset, ids: Iterable[str]) -> Split:
    """One fold that tests on nothing, and trains on these videos but for the authors' validation and test parts."""
    validation, test = (set(dataset.catalog.subsets.get(part, ())) for part in ("validation", "test"))
    keys = {id: f"{dataset.name}/{id}" for id in ids if id not in test}
    if validation or test:
        log.info("The validation and test videos of %s are not trained on.", dataset.name)
    fold = Fold(
        train=tuple(key for id, key in keys.items() if id not in validation),
        validation=tuple(key for id, key in keys.items() if id in validation),
    )
    return Split(WHOLE_DATASET, dataset.name, (fold,), RESERVED if fold.validation else {})
