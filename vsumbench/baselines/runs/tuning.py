"""`tune`: each fold chooses its settings on its own validation videos, and only that choice is tested."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as replaced
from itertools import product
from math import prod
from typing import Any, Unpack

from vsumbench.baselines.runs.configured import ConfiguredModel, configure_model
from vsumbench.baselines.runs.experiment import Experiment, RunOutcome, tested_on
from vsumbench.baselines.runs.folds import drawn_for_validation, plan_fold, plan_folds
from vsumbench.baselines.runs.options import RunOptions
from vsumbench.baselines.runs.predicting import time_base_of
from vsumbench.baselines.runs.validation import choosing_metric
from vsumbench.baselines.runs.workers import Task, run_job
from vsumbench.baselines.settings import setting_name
from vsumbench.core.arrays import Array, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, spelled
from vsumbench.core.files import PathLike, check_format, read_json, write_json
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Provenance, Tuning
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.formats.run_folder import PROGRESS, TRIALS, WEIGHTS_SUFFIX
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.measures import measures_of, wanted_metrics
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.request import Request, check_options

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-trials", 1
MOST_CANDIDATES = 1000
SEED = 0  # every trial uses it, so that seeds added to a run later get the same choice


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
            that has no tau.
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
    request = replaced(request, metrics=wanted_metrics([select_by or choosing_metric(request.protocol)]))
    measures_of(request.protocol, request.metrics)  # refuses a metric that the protocol lacks, before any trial
    names, candidates = _candidates(model, options.get("preset"), options.get("settings") or {}, grid)
    tuning = _Tuning(candidates, names, request, split, output, {**options, "protocol": request.protocol})
    done = tuning.train_and_score()
    validation = tuning.validation_scores()
    return TuneOutcome(**vars(done), search=tuning.search(), candidates=tuning.tried, validation=validation)


def _candidates(
    model: Any, preset: str | None, fixed: Mapping[str, Any], grid: Mapping[str, Iterable[Any]]
) -> tuple[list[str], list[ConfiguredModel]]:
    example = spelled("grid={'learning_rate': [0.001, 0.01]}", "--try learning_rate=0.001,0.01")
    lists = {
        setting_name(name): list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
        for name, values in grid.items()
    }
    if not lists or not all(lists.values()) or len(lists) < len(grid):
        raise InputError(f"Give each setting to try once, with a list of its values, as in {example}.")
    if both := sorted(set(lists) & set(map(setting_name, fixed))):
        raise InputError(f"{both[0]} is both set and tried. Leave it out of one.")
    if "validation_share" in lists:
        raise InputError("validation_share cannot be tried: every trial is judged on the same videos. Set it.")
    if (count := prod(map(len, lists.values()))) > MOST_CANDIDATES:
        raise InputError(f"The grid has {count:,} combinations, and {MOST_CANDIDATES:,} is the limit. Try fewer.")
    rows = (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
    candidates = [configure_model(model, preset, {**fixed, **row}) for row in rows]
    return list(lists), list({each.settings.model_dump_json(): each for each in candidates}.values())


def _trial_predictions(task: Task) -> Mapping[str, Array]:
    return run_job(*task).scores


class _Tuning(Experiment):
    def __init__(
        self,
        candidates: Sequence[ConfiguredModel],
        names: Sequence[str],
        request: Request,
        split: Split,
        output: PathLike,
        options: RunOptions,
    ) -> None:
        self._candidates, self._names = candidates, names
        self._metric, self._protocol = request.metrics[0], request.protocol
        self.tried = [{name: each.shared_settings()[name] for name in names} for each in candidates]
        self._values: dict[tuple[int, int], float] = {}
        super().__init__(candidates[0], request.dataset, split, output, options)
        self._inner = replaced(self.split, folds=tuple(map(self._trial_fold, self.split.folds)))
        # Plan one candidate for each checkpoint or file that they build on, to find a leak before any training.
        distinct = {(each.needs, each.epoch_choice): each for each in candidates}.values()
        given = [plan.digest for each in distinct for plan in plan_folds(each, self.data, self.split)]
        try:
            given += [plan.digest for each in distinct for plan in plan_folds(each, self.data, self._inner)]
        except InputError as error:
            raise InputError(f"A trial tests on its fold's validation videos, and cannot run here. {error}") from None
        self.inputs += [path for each in distinct for path in each.builds_on]
        search = {"candidates": self.tried, "metric": self._metric.name, "protocol": protocol_label(self._protocol)}
        self.config["search"] = search | {"trials_digest": digest(*given)}
        self.config["settings"] = {name: value for name, value in self.config["settings"].items() if name not in names}

    def validation_scores(self) -> list[list[float]]:
        return [[self._values[fold, n] for n in range(len(self.tried))] for fold in range(len(self.split.folds))]

    def search(self) -> Tuning:
        grid = {name: list({repr(row[name]): row[name] for row in self.tried}.values()) for name in self._names}
        return Tuning(grid, self._metric.name, [self.tried[number] for number in self._best()])

    def _best(self) -> list[int]:
        return [row.index(max(row, key=self._metric.merit)) for row in self.validation_scores()]

    def _trial_fold(self, fold: Fold) -> Fold:
        """A fold that tests on this fold's validation videos. They come from the tested dataset where possible."""
        datasets = Counter(split_key(key)[0] for key in fold.training)
        scorable = [name for name, _ in datasets.most_common() if not self.data.sets[name].dataset.info.training_only]
        if not scorable:
            raise InputError(f"No training video of the split {self.split.name!r} can be scored, so none can validate.")
        judged = self.split.dataset if self.split.dataset in scorable else scorable[0]
        train, named = ([key for key in part if split_key(key)[0] == judged] for part in (fold.train, fold.validation))
        validation = set(named or drawn_for_validation(train, self.configured, self.data))
        return Fold(tuple(self.data.apart_from(validation, fold.training)), (), tuple(sorted(validation)))

    def choose_settings(self) -> None:
        for path in (folder / TRIALS for folder in self.claim.folders if (folder / TRIALS).is_file()):
            check_format(stored := read_json(path), FORMAT, VERSION, path)
            self._values |= {(row["fold"], row["candidate"]): row["validation"] for row in stored["trials"]}
        everything = list(product(range(len(self.split.folds)), range(len(self.tried))))
        todo = {f"fold {f}, trial {n + 1}": (f, n) for f, n in everything if (f, n) not in self._values}
        log.info("%s, %d of them done already", counted(len(everything), "trial"), len(self._values))
        later = len(self.split.folds) * len(self.folders)
        for job, scores in self.outcomes(_trial_predictions, self._tasks(todo), len(todo), later):
            fold, number = todo[job.title]
            self._values[fold, number] = value = self._judge(fold, scores)
            self._save()
            self.claim.drop_progress(min(self.folders), f"fold{fold}.trial{number}")
            shown = ", ".join(f"{name}={value}" for name, value in self.tried[number].items())
            progress = f"{len(self._values)}/{len(everything)}"
            log.info("fold %d, %s: validation %s %.4f (%s)", fold, shown, self._metric.label, value, progress)
        self._save()
        self.fold_models = [self._candidates[number] for number in self._best()]
        self.plans = [
            plan_fold(configured, self.data, self.split, fold, tuned=True)
            for fold, configured in enumerate(self.fold_models)
        ]
        choices, search = {configured.epoch_choice for configured in self.fold_models}, self.search()
        fixed = {name: value for name, value in self.configured.changed_settings().items() if name not in self._names}
        told: dict[str, Any] = {"search": search, "settings": fixed}
        if len(choices) > 1:
            told |= {"epoch": "validation", "validation_held_out": True}
        self.plans = [replaced(plan, record=plan.record.with_provenance(**told)) for plan in self.plans]

    def _tasks(self, todo: Mapping[str, tuple[int, int]]) -> Iterator[Task]:
        for title, (fold, number) in todo.items():
            configured = self._candidates[number]
            job = self.job(SEED, plan_fold(configured, self.data, self._inner, fold))
            progress = self.folders[min(self.folders)] / PROGRESS / f"fold{fold}.trial{number}{WEIGHTS_SUFFIX}"
            yield configured, replaced(job, title=title, progress_file=progress)

    def _judge(self, fold: int, scores: Mapping[str, Array]) -> float:
        sets = self.data.sets[split_key(self._inner.folds[fold].test[0])[0]]
        record = Provenance(split=self.split.name)  # or videos drawn from a benchmark's training part are refused
        predictions = Predictions({None: scores}, time_base_of(sets.first, scores), "scores", provenance=record)
        protocol = self._protocol if sets.dataset.name == self.split.dataset else None
        return evaluate(predictions, sets.dataset, protocol=protocol, metrics=[self._metric]).metrics[self._metric.name]

    def _save(self) -> None:
        trials = [
            {"fold": fold, "candidate": number, "settings": self.tried[number], "validation": value}
            for (fold, number), value in sorted(self._values.items())
        ]
        videos = [list(fold.test) for fold in self._inner.folds]
        document = {"format": FORMAT, "version": VERSION, "metric": self._metric.name, "validation_videos": videos}
        for folder in self.folders.values():
            write_json(folder / TRIALS, document | {"trials": trials})
