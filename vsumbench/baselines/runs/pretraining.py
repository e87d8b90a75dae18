"""Pretraining the SSPVS encoder on a dataset with text, or on each fold's training videos."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as replaced
from pathlib import Path
from statistics import fmean
from typing import Unpack

from vsumbench.baselines.checkpoint import PRETRAINING
from vsumbench.baselines.data import merged_identities
from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.model import Model
from vsumbench.baselines.runs.configured import ConfiguredModel
from vsumbench.baselines.runs.experiment import Experiment, training_split
from vsumbench.baselines.runs.folds import SplitVideos
from vsumbench.baselines.runs.options import TrainingOptions
from vsumbench.core.catalog import builtin_names
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import MissingDataError, check_options, counted, listed, require_extra, spelled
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
    """What `pretrain` returns.

    Attributes:
        folder: Where the encoders are.
        accuracies: Each fold's accuracy on held-out videos. Chance is 0.5. Without a split, the one key is None.
        held_out: Each fold's number of held-out videos.
    """

    folder: Path
    accuracies: dict[int | None, float]
    held_out: dict[int | None, int]

    @property
    def accuracy(self) -> float:
        """The mean over the folds."""
        return fmean(self.accuracies.values())


def matching_model() -> type[Model]:
    require_extra("baselines", "torch", "transformers")
    from vsumbench.baselines.parts.video_text_matching import Matching

    return Matching


def pretrain(
    dataset: Dataset | str,
    output: PathLike,
    *,
    split: Split | PathLike | None = None,
    seed: int = 0,
    **options: Unpack[TrainingOptions],
) -> Pretraining:
    """Pretrain the SSPVS encoder to tell whether a text belongs to a video.

    Args:
        dataset: A dataset with text and features, or its name. Without `split`, videos that a benchmark also has
            are left out.
        output: The folder to write. Give it to `sspvs` or `sspvs-text` as the setting `pretrained`.
        split: With a split, one encoder is pretrained on each fold's training videos.
        seed: The random seed.
        **options: `features`, `preset`, `settings`, `replace` and where to train, as for `run`.
            `vsumbench models pretrain` lists the settings.

    Returns:
        The folder, and the matching accuracy on held-out videos.

    Example:
        ```python
        # Needs several minutes, and a small BERT from Hugging Face
        encoder = vb.pretrain("demo", "runs/encoder", split="canonical", preset="small")
        vb.run("sspvs", "demo", "runs/sspvs", preset="small", settings={"pretrained": encoder.folder})
        ```
    """
    check_options(options, TrainingOptions, "pretrain")
    dataset, preset = as_dataset(dataset), options.get("preset") or "paper"
    configured = ConfiguredModel.of(PRETRAINING, matching_model(), preset, options.get("settings"))
    folds = _usable_videos(dataset, options.get("features")) if split is None else load_split(split, dataset)
    experiment = Experiment(configured, dataset, _with_text(folds, dataset), output, {**options, "seed": seed})
    with experiment.trained() as trained:
        records = [saved.record for saved in trained[seed]]
        accuracies = {record.fold: record.curve[(record.epoch or 0) - 1]["validation"] for record in records}
        experiment.finish(seed, trained[seed], {"metrics": {"held_out_accuracy": fmean(accuracies.values())}})
    held_out = {plan.record.fold: len(plan.validation) for plan in experiment.plans}
    return Pretraining(experiment.folders[seed], accuracies, held_out)


def _usable_videos(dataset: Dataset, features: FeatureNames) -> Split:
    """The videos with features, without those of any benchmark: a fold refuses an encoder that saw its test videos."""
    if not dataset.feature_names and not features:
        try:
            dataset.features()
        except MissingDataError as error:
            raise MissingDataError(f"{error} Or build YTVT with {_building_ytvt()}.") from None
    sets = FeatureSets.of(dataset, features)
    rows, ids = sets.first, sets.ids
    if len(ids) < len(dataset):
        log.warning("Left out %s without features.", counted(len(dataset) - len(ids), "video"))
    tested = []
    for benchmark in map(open_dataset, builtin_names()):
        if benchmark.name != dataset.name and not benchmark.info.training_only:
            alike = [benchmark.features(name) for name in benchmark.feature_names if family(name) == family(rows.name)]
            tested.append(identities(benchmark, benchmark.ids, next(iter(alike), None)))
    shared = {split_key(key)[1] for key in leaks(merged_identities(*tested), identities(dataset, ids, rows))}
    if shared:
        log.warning("Left out %s that a benchmark has too: %s.", counted(len(shared), "video"), listed(sorted(shared)))
    return training_split(dataset, (id for id in ids if id not in shared))


def _building_ytvt() -> str:
    return spelled("build_ytvt()", "`vsumbench build ytvt`")


def _with_text(split: Split, dataset: Dataset) -> Split:
    """The split without the training videos that have no text."""
    videos = SplitVideos(dataset, split)
    videos.need_text()
    keys = {key for fold in split.folds for key in fold.training}
    kept = {f"{name}/{id}" for name, id in map(split_key, keys) if videos.dataset_of(name)[id].raw_text}

    def with_text(part: Sequence[str]) -> tuple[str, ...]:
        return tuple(key for key in part if key in kept)

    folds = tuple(Fold(with_text(fold.train), with_text(fold.validation), fold.test) for fold in split.folds)
    if (fewest := min(len(fold.training) for fold in folds)) < FEWEST_VIDEOS:
        raise MissingDataError(
            f"Pretraining needs {FEWEST_VIDEOS} videos with text and features, and {dataset.name} has {fewest}. "
            f"Add text with {spelled('add_text()', '`vsumbench data add-text`')}, or build YTVT with "
            f"{_building_ytvt()}."
        )
    if keys - kept:
        log.warning("Left out %s without text.", counted(len(keys - kept), "video"))
    return replaced(split, folds=folds)
