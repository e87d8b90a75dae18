"""A model that needs no training, on the folds of a split or on any videos of a dataset."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from vsumbench.baselines.checkpoint import OWN_MODEL
from vsumbench.baselines.data import merged_identities
from vsumbench.baselines.examples import DatasetExamples
from vsumbench.baselines.runs.answers import KeptAnswers, Reply, on_one_time_base
from vsumbench.baselines.runs.configured import ConfiguredModel, configure_model
from vsumbench.baselines.runs.folds import SplitVideos, Trial
from vsumbench.baselines.runs.options import Resources, RunOptions, seeds_in
from vsumbench.baselines.runs.outcome import RunOutcome, save_and_score
from vsumbench.baselines.runs.run_record import RunFolders
from vsumbench.baselines.runs.workers import progress_shown
from vsumbench.baselines.video_inputs import feature_sets_in, features_read
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike
from vsumbench.core.home import cache_folder, taking_turns
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Identities, Provenance
from vsumbench.core.split import Split, split_key
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import ANSWERS, PREDICTIONS, check_finished, recorded_config
from vsumbench.store.identity import identify

log = logging.getLogger("vsumbench")


class UntrainedExperiment:
    """It does what `Experiment` does, but asks the model about each video once, whatever the folds and seeds."""

    def __init__(
        self, configured: ConfiguredModel, dataset: Dataset, split: Split, output: PathLike, options: RunOptions
    ) -> None:
        self.configured, self.split, self.options = configured, split, options
        self.data, self._resources = SplitVideos(dataset, split), Resources.of(options)
        if self._resources.scheduler:
            raise InputError(f"{configured.default_name} has no training to spread. Leave out {option('scheduler')}.")
        if configured.needs.text:
            self.data.need_text()
        self._examples = cache(lambda name: DatasetExamples(self.data.dataset_of(name), options.get("features")))
        self._fold_models = [configured] * len(split.folds)
        self._told: Mapping[str, Any] = {}
        self._seen: dict[int | None, Identities] = {fold: {} for fold in range(len(split.folds))}
        self.config = configured.config(dataset.name, split.name, None)
        self.config |= {"learns": False, "split_digest": split.digest, "features": str(options.get("features") or "")}
        self.run_folders = RunFolders(Path(output), seeds_in(options), self.config, options)

    def check_trials(self, candidates: Sequence[ConfiguredModel], trials: Split) -> list[str]:
        # The validation videos' labels choose the settings, so they are all that the run has seen.
        self._seen = {number: identify(fold.test, self.data.find) for number, fold in enumerate(trials.folds)}
        return [digest(*(each.identity for each in candidates), self._seen)]

    def trial_predictions(self, todo: Sequence[Trial], trials: Split) -> Iterator[tuple[Trial, Predictions]]:
        for number in sorted({trial.number for trial in todo}):
            own = [trial for trial in todo if trial.number == number]
            replies = self._replies(
                own[0].configured, (key for trial in own for key in trials.folds[trial.fold].test), 0
            )
            for trial in own:
                keys = trials.folds[trial.fold].test
                examples = self._examples(split_key(keys[0])[0])
                yield trial, _predictions({None: {key: replies[key] for key in keys}}, examples, Provenance())

    def use_settings(self, fold_models: list[ConfiguredModel], told: Mapping[str, Any]) -> None:
        self._fold_models, self._told = fold_models, told

    def run(self, choose_settings: Callable[[], None] = lambda: None) -> RunOutcome:
        folders, results = self.run_folders.by_seed, {}
        held = self.run_folders.held(self.configured.default_name, ())
        with progress_shown(log.level or logging.INFO), held as name:
            self._kept = KeptAnswers(
                folders[min(folders)] / ANSWERS, (each / ANSWERS for each in self.run_folders.folders)
            )
            choose_settings()
            for seed, folder in folders.items():
                predictions = replace(self._tested(name, seed), source=str(folder))
                results[seed] = result = save_and_score(
                    predictions, folder, self.data.dataset, self.split, self.options
                )
                self.run_folders.finish(seed, {"usage": self._kept.usage}, result)
        if self.options.get("features") and not result.provenance.features_digest:
            log.warning("%s read no features, so %s changed nothing.", name, option("features"))
        return RunOutcome(self.configured.name, name, self.split, folders, results)

    def _tested(self, name: str, seed: int) -> Predictions:
        folds_of: dict[int, list[int]] = defaultdict(list)
        for fold, configured in enumerate(self._fold_models):
            folds_of[id(configured)].append(fold)
        by_fold: dict[int | None, dict[str, Reply]] = {fold: {} for fold in range(len(self.split.folds))}
        for folds in folds_of.values():
            keys = (key for fold in folds for key in self.split.folds[fold].test)
            replies = self._replies(self._fold_models[folds[0]], keys, seed)
            by_fold |= {fold: {key: replies[key] for key in self.split.folds[fold].test} for fold in folds}
        provenance = replace(self.configured.provenance(self.split.dataset), **self._told)
        provenance = replace(provenance, method=name, seed=seed, seen=self._seen)
        provenance = replace(provenance, split=self.split.name, split_digest=self.split.digest)
        return _predictions(
            by_fold, self._examples(self.split.dataset), self.run_folders.with_declared_choice(provenance)
        )

    def _replies(self, configured: ConfiguredModel, keys: Iterable[str], seed: int) -> dict[str, Reply]:
        examples = [self._examples(name).example(id, seed) for name, id in map(split_key, dict.fromkeys(keys))]
        return self._kept.replies(configured, examples, self._resources)


def _predictions(
    by_fold: Mapping[int | None, Mapping[str, Reply]], examples: DatasetExamples, provenance: Provenance
) -> Predictions:
    """The provenance gains what the model has read."""
    dataset = examples.dataset
    by_id = {fold: {split_key(key)[1]: reply for key, reply in replies.items()} for fold, replies in by_fold.items()}
    read = {name for replies in by_fold.values() for reply in replies.values() for name in reply.read}
    if "features" in read:
        provenance = replace(provenance, **examples.sets.info.for_provenance())
    provenance = replace(
        provenance, features=features_read(provenance.features, read), synthetic=dataset.info.synthetic
    )
    answers, time_base = on_one_time_base(by_id, dataset)
    return Predictions(answers, time_base, None, dataset.name, provenance=provenance)


def holds_untrained_run(path: object) -> bool:
    return isinstance(path, str | Path) and recorded_config(Path(path)).get("learns") is False


def model_of_run(folder: Path, module: Any) -> tuple[ConfiguredModel, Provenance, str]:
    """The model of a finished run, with the settings and the feature sets that it had there.

    `module` is the user's own class.
    """
    check_finished(folder)
    config, provenance = recorded_config(folder), read_file(folder / PREDICTIONS).provenance
    if config["model"] == OWN_MODEL and module is None:
        raise InputError(f"{folder} holds the answers of your own model, but not its code. Give {option('model')}.")
    chosen = provenance.search.chosen if provenance.search else [{}]
    if any(each != chosen[0] for each in chosen):
        raise InputError(f"The folds of {folder} chose different settings. Give the model itself, with one fold's.")
    if config["model"] == "llm" and "server" in provenance.identity:
        raise InputError(
            f"{folder} asked a server, whose address it does not keep. Give llm itself, with its settings."
        )
    configured = configure_model(module or config["model"], provenance.preset, config["settings"] | chosen[0])
    if changed := [name for name, value in provenance.identity.items() if configured.identity.get(name) != value]:
        raise InputError(
            f"The {changed[0]} has changed since the run in {folder}. Give the model itself, or run it again."
        )
    seen = merged_identities(*provenance.seen.values())
    sets = feature_sets_in(provenance.features or "")
    provenance = replace(provenance, features=None, features_digest=None, features_origin=None)  # until they are read
    provenance = replace(provenance, identity=configured.identity, seen={None: seen}, split=None, split_digest=None)
    return configured, provenance, sets


def predict_untrained(
    configured: ConfiguredModel, provenance: Provenance, examples: DatasetExamples, ids: Sequence[str], device: str
) -> Predictions:
    """Until all are there, the answers wait in the store, where the same call finds them after an interruption."""
    code = configured.digests(None)["code_digest"]
    asked = digest(code or uuid4(), configured.settings.model_dump_json(), examples.dataset.name)
    path = cache_folder() / "answers" / f"{asked[:24]}.jsonl"
    with taking_turns(path):
        todo = [examples.example(id, provenance.seed or 0) for id in ids]
        replies = KeptAnswers(path).replies(configured, todo, Resources(device=device))
        path.unlink(missing_ok=True)
    return _predictions({None: {example.key: replies[example.key] for example in todo}}, examples, provenance)
