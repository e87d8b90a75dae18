"""Training a model on the folds of a split and scoring it, or training it on a whole dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from statistics import fmean
from typing import Any

from vsumbench.baselines.checkpoints import OWN_MODULE, Checkpoint, load_checkpoint
from vsumbench.baselines.execution import Experiment, Resources
from vsumbench.baselines.folders import SPLIT
from vsumbench.baselines.jobs import Method
from vsumbench.baselines.models import find_model, model_name
from vsumbench.baselines.predicting import time_base_of
from vsumbench.baselines.saved import Saved
from vsumbench.baselines.settings import resolve_settings
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Predictions
from vsumbench.core.result import Result
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.formats.own_predictions import write_predictions
from vsumbench.formats.prediction_folders import RUN_PREDICTIONS
from vsumbench.formats.split_files import write_split
from vsumbench.scoring.availability import check_scorable
from vsumbench.scoring.evaluate import evaluate
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split


@dataclass(frozen=True)
class Run:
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
) -> Run:
    """Train each fold, write the run into `output`, and score it. An unfinished run there is continued.

    `model` is a name, a `torch.nn.Module`, or a function from the feature width to one. Several seeds go into
    `output/seed0`, `output/seed1` and so on. `name` is the method's name in the predictions. The `resources` are
    `workers`, `scheduler`, `device`, `threads` and `save_every`.
    """
    dataset = check_scorable(as_dataset(dataset))
    method = choose_method(model, preset, settings)
    split = load_split(split or default_split(dataset), dataset)
    seeds = [int(each) for each in ([seed] if isinstance(seed, Integral | int) else seed)]
    experiment = Experiment(method, dataset, features, split, Path(output), seeds)
    results = {}
    with experiment.trained(Resources(**resources), replace) as trained:
        for each, folds in trained.items():
            folder = experiment.folders[each]
            predictions = _predictions(experiment, each, folds, name or method.name)
            write_split(split, folder / SPLIT)
            write_predictions(predictions, folder / RUN_PREDICTIONS)
            results[each] = result = evaluate(predictions, dataset, split=split)
            experiment.finish(each, folds, signature=result.signature, metrics=result.metrics)
    return Run(method.name, split, experiment.folders, results)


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
    method = choose_method(model, preset, settings)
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


def choose_method(model: Any, preset: str, settings: Mapping[str, Any] | None) -> Method:
    if isinstance(model, str):
        name, kind, module = model_name(model), find_model(model), None
    elif callable(model):
        from vsumbench.baselines.own_module import OwnModule

        name, kind, module = OWN_MODULE, OwnModule, model
    else:
        raise InputError(f"A model is a name, a torch.nn.Module or a function that makes one; found {model!r}.")
    return Method(name, kind, preset, resolve_settings(kind.Settings, kind.small, preset, settings), module)


def _predictions(experiment: Experiment, seed: int, folds: Sequence[Saved], name: str) -> Predictions:
    method, materials, split = experiment.method, experiment.materials, experiment.split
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
    meta = {"method": name, "features": materials.info.family, "seed": seed, "preset": method.preset}
    meta |= {"split": split.name, "epoch": experiment.epoch_choice, "settings": changed}
    meta["synthetic"] = any(saved.header.synthetic for saved in folds)
    base = time_base_of(materials.features, {id for videos in scores.values() for id in videos})
    return Predictions(scores, base, "scores", materials.dataset.name, str(experiment.folders[seed]), meta)
