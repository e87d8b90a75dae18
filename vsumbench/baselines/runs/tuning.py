"""`tune`: each fold chooses its settings on its own validation videos, and only that choice is tested."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as replaced
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Unpack

from vsumbench.baselines.runs.configured import ConfiguredModel, configure_model
from vsumbench.baselines.runs.experiment import Experiment, tested_on
from vsumbench.baselines.runs.folds import Trial, drawn_for_validation
from vsumbench.baselines.runs.options import RunOptions, reading_options
from vsumbench.baselines.runs.outcome import RunOutcome
from vsumbench.baselines.runs.untrained import UntrainedExperiment
from vsumbench.baselines.runs.validation import choosing_metric
from vsumbench.baselines.settings import setting_name, value_lists
from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, counted
from vsumbench.core.files import PathLike, check_format, read_json, write_json
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Provenance, Tuning
from vsumbench.core.split import Fold, split_key
from vsumbench.formats.run_folder import TRIALS
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.measures import find_metric, measures_of, wanted_metrics
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.request import Request
from vsumbench.scoring.result import Result

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-trials", 1
MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class TuneOutcome(RunOutcome):
    """What `tune` returns: a `RunOutcome` with the search.

    Attributes:
        search: The grid, the metric and each fold's choice.
        candidates: Every combination of the grid.
        validation: The validation scores, by fold and then by candidate.
    """

    search: Tuning
    candidates: list[dict[str, Any]]
    validation: list[list[float]]


def tune(
    model: Any,
    dataset: Dataset | str,
    output: PathLike,
    grid: Mapping[str, Iterable[Any]],
    *,
    select_by: str | Metric | None = None,
    **options: Unpack[RunOptions],
) -> TuneOutcome:
    """Choose each fold's settings on its own validation videos, then train and test only that choice.

    Each trial trains without the fold's validation videos and is scored on them. No trial sees a test video. A tie goes
    to the earlier trial. Calling it again resumes an unfinished search.

    Args:
        model: A baseline's name or your own model, as for `run`.
        dataset: A dataset or its name.
        output: The run's folder. It also gets `trials.json`.
        grid: The values to try for each setting. Every combination is tried, up to 1,000.
        select_by: The metric that picks the best trial. By default Kendall's tau, or the main metric of a protocol
            that has no tau. For a model that answers with summaries, it is F.
        **options: The keywords of `run`. `settings` stay the same in every trial. Trials always use seed 0, and
            `seed` is for the final training.

    Returns:
        What `run` returns, with each fold's choice and the trials' validation scores.

    Example:
        ```python
        tuned = vb.tune("ridge", "demo", "runs/tuned", {"penalty": [0.1, 10, 1000]})
        print(tuned.search.chosen, tuned.metrics["kendall"])
        ```
    """
    check_options(options, RunOptions, "tune")
    request, split = tested_on(dataset, options)
    if select_by:
        request = replaced(request, metrics=wanted_metrics([select_by]))
        measures_of(request.protocol, request.metrics)  # refuses a metric that the protocol lacks, before any trial
    names, candidates = _candidates(model, options.get("preset"), options.get("settings") or {}, grid)
    options["protocol"] = request.protocol
    kind = Experiment if candidates[0].kind.learns() else UntrainedExperiment
    search = _Search(kind(candidates[0], request.dataset, split, output, options), candidates, names, request)
    done = search.experiment.run(search.choose_settings)
    return TuneOutcome(**vars(done), search=search.record(), candidates=search.tried, validation=search.scores())


def _candidates(
    model: Any, preset: str | None, fixed: Mapping[str, Any], grid: Mapping[str, Iterable[Any]]
) -> tuple[list[str], list[ConfiguredModel]]:
    lists = value_lists(grid, "try")
    if both := sorted(set(lists) & set(map(setting_name, fixed))):
        raise InputError(f"{both[0]} is both set and tried. Leave it out of one.")
    if "validation_share" in lists:
        raise InputError("validation_share cannot be tried: every trial is judged on the same videos. Set it.")
    if (count := prod(map(len, lists.values()))) > MOST_CANDIDATES:
        raise InputError(f"The grid has {count:,} combinations, and {MOST_CANDIDATES:,} is the limit. Try fewer.")
    rows = (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
    candidates = [configure_model(model, preset, {**fixed, **row}) for row in rows]
    return list(lists), list({each.settings.model_dump_json(): each for each in candidates}.values())


class _Search:
    def __init__(
        self,
        experiment: Experiment | UntrainedExperiment,
        candidates: Sequence[ConfiguredModel],
        names: Sequence[str],
        request: Request,
    ) -> None:
        self.experiment, self._candidates, self._names = experiment, candidates, names
        self._protocol, split = request.protocol, experiment.split
        self._metric = request.metrics[0] if request.metrics else find_metric(choosing_metric(request.protocol))
        self._may_be_summaries = not request.metrics and not candidates[0].kind.learns()
        self.tried = [{name: each.shown_setting(name) for name in names} for each in candidates]
        self._values: dict[tuple[int, int], float] = {}
        self._trials = replaced(split, folds=tuple(map(self._trial_fold, split.folds)))
        given, config = experiment.check_trials(candidates, self._trials), experiment.config
        search = {"candidates": self.tried, "metric": self._metric.name, "protocol": protocol_label(self._protocol)}
        if not candidates[0].kind.learns():
            del search["metric"]  # its answers serve any metric
        config["search"] = search | {"trials_digest": digest(*given)}
        config["settings"] = {name: value for name, value in config["settings"].items() if name not in names}

    def scores(self) -> list[list[float]]:
        return [[self._values[fold, n] for n in range(len(self.tried))] for fold in range(len(self._trials.folds))]

    def record(self) -> Tuning:
        grid = {name: list({repr(row[name]): row[name] for row in self.tried}.values()) for name in self._names}
        return Tuning(grid, self._metric.name, [self.tried[number] for number in self._best()])

    def _best(self) -> list[int]:
        return [row.index(max(row, key=self._metric.merit)) for row in self.scores()]

    def _trial_fold(self, fold: Fold) -> Fold:
        """A fold that tests on this fold's validation videos. They come from the tested dataset where possible."""
        split, data = self.experiment.split, self.experiment.data
        datasets = Counter(split_key(key)[0] for key in fold.training)
        scorable = [name for name, _ in datasets.most_common() if not data.dataset_of(name).info.training_only]
        if not scorable:
            raise InputError(f"No training video of the split {split.name!r} can be scored, so none can validate.")
        judged = split.dataset if split.dataset in scorable else scorable[0]
        train, named = ([key for key in part if split_key(key)[0] == judged] for part in (fold.train, fold.validation))
        validation = set(named or drawn_for_validation(train, self._candidates[0], data))
        return Fold(tuple(data.apart_from(validation, fold.training)), (), tuple(sorted(validation)))

    def choose_settings(self) -> None:
        """Called with the run's folders locked."""
        # A model that needs no training keeps its answers instead, and knows when what it read has changed.
        if self._candidates[0].kind.learns():
            self._load()
        every = [Trial(fold, *each) for fold in range(len(self._trials.folds)) for each in enumerate(self._candidates)]
        todo = [trial for trial in every if (trial.fold, trial.number) not in self._values]
        log.info("%s, %d of them done already", counted(len(every), "trial"), len(self._values))
        outcomes: Iterable[tuple[Trial, Predictions]] = self.experiment.trial_predictions(todo, self._trials)
        if self._may_be_summaries:  # which have no tau
            outcomes = list(outcomes)
            if self._are_summaries(predictions for _, predictions in outcomes):
                self._metric = find_metric("f1")
        for (fold, number, _), predictions in outcomes:
            self._values[fold, number] = value = self._evaluated(predictions, [self._metric]).metrics[self._metric.name]
            self._save()
            shown = ", ".join(f"{name}={value}" for name, value in self.tried[number].items())
            progress = f"{len(self._values)}/{len(every)}"
            log.info("fold %d, %s: validation %s %.4f (%s)", fold, shown, self._metric.label, value, progress)
        self._save()
        chosen = [self._candidates[number] for number in self._best()]
        self.experiment.use_settings(chosen, self._for_provenance(chosen))

    def _for_provenance(self, chosen: Sequence[ConfiguredModel]) -> dict[str, Any]:
        first = chosen[0].provenance(self.experiment.split.dataset)
        identities = {name: sorted({each.identity.get(name, "") for each in chosen}) for name in first.identity}
        told = {
            "search": self.record(),
            "settings": {name: value for name, value in first.settings.items() if name not in self._names},
            "settings_choice": "test" if first.settings_choice == "test" else "validation",
            "identity": {name: ", ".join(values) for name, values in identities.items()},
        }
        if len({each.epoch_choice for each in chosen}) > 1:
            told |= {"epoch": "validation", "validation_held_out": True}
        return told

    def _are_summaries(self, trials: Iterable[Predictions]) -> bool:
        answered = next((each for each in trials if not each.has_only_failed), None)
        return answered is not None and self._evaluated(answered, None).answers.summary == "given"

    def _evaluated(self, predictions: Predictions, metrics: list[Metric] | None) -> Result:
        split, options = self.experiment.split, reading_options(self.experiment.options)
        dataset = self.experiment.data.dataset_of(predictions.dataset or split.dataset)
        protocol = self._protocol if dataset.name == split.dataset else None
        # Without a split on record, videos that were drawn from a benchmark's training part would be refused.
        predictions = replaced(predictions, provenance=Provenance(split=split.name), source="A trial")
        return evaluate(predictions, dataset, protocol=protocol, metrics=metrics, **options)

    def _load(self) -> None:
        for path in filter(Path.is_file, (folder / TRIALS for folder in self.experiment.run_folders.folders)):
            check_format(stored := read_json(path), FORMAT, VERSION, path)
            self._values |= {(row["fold"], row["candidate"]): row["validation"] for row in stored["trials"]}

    def _save(self) -> None:
        trials = [
            {"fold": fold, "candidate": number, "settings": self.tried[number], "validation": value}
            for (fold, number), value in sorted(self._values.items())
        ]
        videos = [list(fold.test) for fold in self._trials.folds]
        document = {"format": FORMAT, "version": VERSION, "metric": self._metric.name, "validation_videos": videos}
        for folder in self.experiment.run_folders.by_seed.values():
            write_json(folder / TRIALS, document | {"trials": trials})
