"""Pretraining the SSPVS encoder on a dataset with text, or on each fold's training videos."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import replace as replaced
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from vsumbench.baselines.checkpoint import PRETRAINING
from vsumbench.baselines.data import merged
from vsumbench.baselines.experiment import Experiment, whole
from vsumbench.baselines.feature_sets import FeatureSets
from vsumbench.baselines.model import Model
from vsumbench.baselines.models import ConfiguredModel
from vsumbench.baselines.workers import Resources
from vsumbench.core.catalog import builtin_names
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import MissingDataError, counted, listed, require_extra, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.provenance import leaks
from vsumbench.core.split import Fold, Split, split_key
from vsumbench.store.backings import family
from vsumbench.store.identity import identities
from vsumbench.store.library import as_dataset, open_dataset
from vsumbench.store.named_splits import load_split

log = logging.getLogger("vsumbench")

FEWEST_VIDEOS = 4  # two to train on and two to hold out, so that each side has a wrong pair


@dataclass(frozen=True)
class Pretraining:
    folder: Path
    accuracies: dict[int | None, float]  # on held-out videos, by fold; chance is 0.5
    held_out: dict[int | None, int]  # the numbers of those videos

    @property
    def accuracy(self) -> float:
        return fmean(self.accuracies.values())


def matching_model() -> type[Model]:
    require_extra("baselines", "torch", "transformers")
    from vsumbench.baselines.video_text_matching import Matching

    return Matching


def pretrain(
    dataset: Dataset | str,
    output: PathLike,
    *,
    split: Split | PathLike | None = None,
    features: str | None = None,
    preset: str = "paper",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    replace: bool = False,
    **resources: Any,
) -> Pretraining:
    """Video-text matching on every video that has text and features. With a `split`, one encoder for each fold."""
    dataset = as_dataset(dataset)
    method = ConfiguredModel.of(PRETRAINING, matching_model(), preset, settings)
    folds = _usable_videos(dataset, features) if split is None else load_split(split, dataset)
    experiment = Experiment(method, dataset, features, _with_text(folds, dataset), output, [seed], replace)
    with experiment.trained(Resources(**resources)) as trained:
        headers = [saved.header for saved in trained[seed]]
        accuracies = {header.fold: header.curve[(header.epoch or 0) - 1]["validation"] for header in headers}
        experiment.finish(seed, trained[seed], metrics={"held_out_accuracy": fmean(accuracies.values())})
    held_out = {plan.header.fold: len(plan.validation) for plan in experiment.plans}
    return Pretraining(experiment.folders[seed], accuracies, held_out)


def _usable_videos(dataset: Dataset, features: str | None) -> Split:
    """Those with features, less any that a benchmark tests on: one of them would bar the encoder from a fold."""
    if dataset.name == "ytvt" and not dataset.feature_names:
        raise MissingDataError(f"ytvt has no features. Build it with {_building_ytvt()}, or give another dataset.")
    sets = FeatureSets.of(dataset, features)
    rows, ids = sets.first, sets.ids
    if len(ids) < len(dataset):
        log.warning("Left out %s without features.", counted(len(dataset) - len(ids), "video"))
    tested = []
    for benchmark in map(open_dataset, builtin_names()):
        if benchmark.name != dataset.name and not benchmark.info.training_only:
            alike = [benchmark.features(name) for name in benchmark.feature_names if family(name) == family(rows.name)]
            tested.append(identities(benchmark, benchmark.ids, next(iter(alike), None)))
    shared = {split_key(key)[1] for key in leaks(merged(*tested), identities(dataset, ids, rows))}
    if shared:
        log.warning("Left out %s that a benchmark has too: %s.", counted(len(shared), "video"), listed(sorted(shared)))
    return whole(dataset, (id for id in ids if id not in shared))


def _building_ytvt() -> str:
    return spelled("build_ytvt()", "`vsumbench build ytvt`")


def _with_text(split: Split, dataset: Dataset) -> Split:
    opened = cache(lambda name: dataset if name == dataset.name else open_dataset(name))
    keys = {key for fold in split.folds for key in fold.training}
    kept = {key for key in keys if opened(split_key(key)[0])[split_key(key)[1]].raw_text}
    folds = tuple(
        Fold(tuple(filter(kept.__contains__, f.train)), tuple(filter(kept.__contains__, f.validation)), f.test)
        for f in split.folds
    )
    if (fewest := min(len(fold.training) for fold in folds)) < FEWEST_VIDEOS:
        raise MissingDataError(
            f"Pretraining needs {FEWEST_VIDEOS} videos with text and features, and {dataset.name} offers {fewest}. "
            f"Add text with {spelled('add_text()', '`vsumbench data add-text`')}, or build YTVT with "
            f"{_building_ytvt()}."
        )
    if keys - kept:
        log.warning("Left out %s without text.", counted(len(keys - kept), "video"))
    return replaced(split, folds=folds)
