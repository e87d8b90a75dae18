"""Trained models, loaded to score new videos or any dataset that has the same features."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from vsumbench.baselines.checkpoint import (
    OWN_MODEL,
    OWN_MODULE,
    PRETRAINING,
    CheckpointFile,
    TrainingRecord,
    checkpoint_files,
    checkpoint_path,
)
from vsumbench.baselines.data import Example, FeatureInfo, features_like, merged_identities
from vsumbench.baselines.examples import DatasetExamples
from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.model import Model, checked_scores
from vsumbench.baselines.models import model_names
from vsumbench.baselines.runs.configured import ConfiguredModel, configure_model, load_model, model_kind, own_kind
from vsumbench.baselines.runs.run_record import recorded_name
from vsumbench.baselines.runs.untrained import holds_untrained_run, model_of_run, predict_untrained
from vsumbench.core.arrays import Floats, digest
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, check_options, counted, listed, option, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Identities, Provenance, leaks
from vsumbench.core.split import Split, split_key
from vsumbench.core.text import Text
from vsumbench.core.time_base import TimeBase
from vsumbench.formats.run_folder import RECORD, check_finished, read_record
from vsumbench.modeling.model_file import ModelFile, names_file
from vsumbench.store.identity import identities
from vsumbench.store.import_text import need_text
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

log = logging.getLogger("vsumbench")


class Checkpoint:
    """A trained model, as `load_checkpoint` and `train` return it. With several folds, their scores are averaged.

    Attributes:
        files: The checkpoint files.
        model: The model's name.
        settings: Every setting that it was trained with.
        features: The name, width and recipe of the features that it reads.
    """

    def __init__(
        self, files: Sequence[Path], device: str = "auto", module: Any = None, converted: CheckpointFile | None = None
    ) -> None:
        self.files, self._device, self._module, self._converted = tuple(files), device, module, converted
        self.records: list[TrainingRecord] = [self._read(file, weights=False).record for file in files]
        first = self.records[0]
        self.model: str = first.model
        self.settings: dict[str, Any] = first.settings
        self.features: FeatureInfo = first.features
        self.synthetic = any(record.provenance.synthetic for record in self.records)
        self.seen: Identities = merged_identities(*(record.seen for record in self.records))
        if any((record.model, record.features) != (self.model, self.features) for record in self.records):
            raise InputError(f"The checkpoints in {files[0].parent} are not of one run. Give one file.")
        if self.model == PRETRAINING:
            use = spelled(
                "run('sspvs', ..., settings={'pretrained': PATH})", "`vsumbench run sspvs --set pretrained=PATH`"
            )
            raise InputError(f"{files[0]} is a pretrained encoder, which scores no frames. Train on it with {use}.")

    def _read(self, file: Path, weights: bool = True) -> CheckpointFile:
        """A file of another format has been converted already."""
        return self._converted or CheckpointFile.read(file, weights)

    @property
    def reads_text(self) -> bool:
        """Whether it is a baseline that reads the videos' text."""
        if self.model not in model_names():
            return False
        return ConfiguredModel.recorded(self.records[0], model_kind(self.model), self.files[0]).needs.text

    @cached_property
    def provenance(self) -> Provenance:
        first, found = self.records[0], provenance_of(self.records)
        if found.epoch is None:  # in version 1, which only the model's code can explain
            configured = ConfiguredModel.recorded(first, model_kind(self.model), self.files[0])
            found = replace(found, settings=configured.changed_settings(), epoch=configured.epoch_choice)
            found = replace(found, validation_held_out=found.epoch == "validation")
        folder = self.files[0].absolute().parent.parent
        in_its_run = self.files[0] == checkpoint_path(self.files[0].parent.parent, first.fold)
        name = recorded_name(folder) if in_its_run else None  # a run can be renamed
        if in_its_run and (folder / RECORD).is_file():
            found = found.with_settings_choice(read_record(folder).get("settings_choice"))
        trained_on = tuple(sorted({split_key(key)[0] for key in self.seen}))
        return replace(found, method=name or found.method, trained_on=trained_on, seen={None: self.seen})

    @property
    def seen_videos(self) -> frozenset[str]:
        """`dataset/video` keys that it, or anything that it was built on, was trained or validated on."""
        return frozenset(self.seen)

    def seen_among(self, dataset: Dataset, ids: Iterable[str] | None = None) -> list[str]:
        """The ids of these videos (by default all) that it saw, under any name."""
        tested = identities(dataset, dataset.ids if ids is None else ids)
        return [split_key(key)[1] for key in leaks(self.seen, tested)]

    @cached_property
    def digest(self) -> str:
        """A digest of the weights."""
        return digest(*(self._read(file).digest for file in self.files))

    def predict(
        self, features: ArrayLike | Mapping[str, ArrayLike], text: Text | None = None, places: Floats | None = None
    ) -> Floats:
        """Score one video.

        Args:
            features: An array of shape (rows, width). A model of several feature sets takes `{name: array}`, all with
                the same rows. A query's features may be one vector.
            text: The video's raw text, for a model that reads text.
            places: Where each row begins, as a share of the video. Only `position` reads it.

        Returns:
            A float32 score from 0 to 1 for each row.
        """
        widths = self.features.widths
        given = features if isinstance(features, Mapping) else {next(iter(widths)): features}
        if set(given) != set(widths):
            raise InputError(f"The model reads {listed(widths)}. Give {{name: features}} with each of them.")
        inputs = {name: np.asarray(given[name], np.float32) for name in widths}
        first = next(iter(inputs.values()))
        if (query := self.features.query) and inputs[query].size == widths[query] and first.ndim:
            inputs[query] = np.tile(inputs[query].ravel(), (len(first), 1))
        for name, rows in inputs.items():
            if not rows.size or rows.shape != (*first.shape[:1], widths[name]) or not np.isfinite(rows).all():
                raise InputError(f"The features should be rows x {widths[name]} finite numbers; found {rows.shape}.")
        return self.scores_of(replace(Example.of(first, text, places).holding(inputs), query=query))

    def scores_of(self, example: Example) -> Floats:
        """As `predict`, for an example that may have more than features."""
        scores = []
        for model, record in zip(self._models, self.records, strict=True):
            with model.session(0, self._device, record.threads):
                scores.append(checked_scores(model, example))
        return np.asarray(np.mean(scores, axis=0, dtype=np.float64), np.float32)

    @cached_property
    def _models(self) -> list[Model]:
        module = None
        if self.model in (OWN_MODULE, OWN_MODEL):
            if self._module is None:
                giving = spelled("load_checkpoint(path, module=YourModule)", "--model FILE.py:CLASS")
                raise InputError(
                    f"{self.files[0]} holds the weights of your own module, but not its code. Give it: {giving}."
                )
            module = ModelFile.read(self._module).load() if isinstance(self._module, str) else self._module
            name, kind = own_kind(module)
            if name != self.model:
                raise InputError(f"{self.files[0]} is of another kind of model than {self._module}. Give its own.")
        else:
            kind = model_kind(self.model)
        return [load_model(kind, self._read(file), file, self._device, module) for file in self.files]


def load_checkpoint(path: PathLike, *, device: str = "auto", module: Any = None) -> Checkpoint:
    """Open a trained model. Its weights are read at the first prediction.

    Args:
        path: A checkpoint file, or a folder that `train` or `run` wrote. The folds of a run are averaged.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        module: For your own model, what you gave to `run`. A checkpoint holds no code.

    Returns:
        The model, ready for `Checkpoint.predict` and `predict`.

    Example:
        ```python
        vb.run("ridge", "demo", "runs/folds")
        checkpoint = vb.load_checkpoint("runs/folds/checkpoints/fold0.safetensors")
        print(checkpoint.model, len(checkpoint.seen_videos))
        ```
    """
    check_finished(Path(path))
    if holds_untrained_run(path):
        raise InputError(f"{path} holds a model that needs no training, and so no checkpoint. Give it to `predict`.")
    return Checkpoint(checkpoint_files(path), device, module)


def provenance_of(records: Sequence[TrainingRecord]) -> Provenance:
    """The provenance of a run's folds together, with the videos that each one saw."""
    return replace(
        records[0].provenance,
        held_out=next(filter(None, (record.provenance.held_out for record in records)), None),
        synthetic=any(record.provenance.synthetic for record in records),
        seen={record.fold: record.seen for record in records},
    )


def time_base_of(features: FeatureSet, ids: Collection[str]) -> TimeBase:
    base = features.time_base
    return replace(base, listed={id: base.listed[id] for id in sorted(ids)}) if base.unit == "listed" else base


class PredictOptions(TypedDict, total=False):
    split: Split | PathLike | None
    videos: Iterable[str] | None
    features: FeatureNames
    include_seen: bool
    device: str
    model: Any
    preset: str | None
    settings: Mapping[str, Any] | None


def predict(checkpoint: Any, dataset: Dataset | str, **options: Unpack[PredictOptions]) -> Predictions:
    """Score a dataset's videos with a model. Videos that it was trained or tuned on are left out.

    Args:
        checkpoint: A `Checkpoint`, a checkpoint file, or a folder that `train` or `run` wrote. A model that needs no
            training may also be given as it is to `run`.
        dataset: A dataset or its name. It needs the same kind of features that the model was trained on.
        **options: The keywords below.

    Keyword Args:
        split: Score only this split's test videos, such as a benchmark's official ones.
        videos: The videos to score. By default, all that have features.
        features: The dataset's feature set, if its name differs from the one in the checkpoint.
        include_seen: Also score the videos that the model saw. Their scores are not a test.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`, unless `checkpoint` is a `Checkpoint`.
        model: For a file or folder of your own model, what you gave to `run`.
        preset: For a model that is given as it is: its preset.
        settings: For a model that is given as it is: its settings.

    Returns:
        Predictions for `evaluate` or `write_predictions`.

    Example:
        ```python
        vb.run("ridge", "demo", "runs/folds")
        predictions = vb.predict("runs/folds/checkpoints/fold0.safetensors", "demo")  # the fold's test videos
        print(vb.evaluate(predictions, "demo").metrics["kendall"])
        ```
    """
    check_options(options, PredictOptions, "predict")
    dataset = as_dataset(dataset)
    if is_a_model(checkpoint):
        configured = configure_model(checkpoint, options.get("preset"), options.get("settings"))
        if configured.kind.learns():
            raise InputError(f"{configured.default_name} must be trained. Give the folder that `train` or `run` wrote.")
        return _without_training(
            configured, replace(configured.provenance(dataset.name), seen={None: {}}), dataset, options
        )
    if options.get("preset") or options.get("settings"):
        raise InputError(
            f"A run has its own settings. Leave out {option('preset')} and {spelled('settings=', '--set')}."
        )
    if holds_untrained_run(checkpoint):
        configured, provenance, features = model_of_run(Path(checkpoint), options.get("model"))
        return _without_training(
            configured, provenance, dataset, {**options, "features": options.get("features") or features}
        )
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = load_checkpoint(checkpoint, device=options.get("device", "auto"), module=options.get("model"))
    return _with_checkpoint(checkpoint, dataset, options)


def is_a_model(given: Any) -> bool:
    if isinstance(given, str):
        return names_file(given) or (given in model_names() and not Path(given).exists())
    return isinstance(given, type)


def _without_training(
    configured: ConfiguredModel, provenance: Provenance, dataset: Dataset, options: PredictOptions
) -> Predictions:
    if configured.needs.text:
        need_text(dataset)
    tested = identities(dataset, _asked_for(dataset, options) or dataset.ids)
    ids, includes_seen = _unseen(provenance.seen[None], tested, options)
    examples = DatasetExamples(dataset, options.get("features"))
    provenance = replace(provenance, includes_seen=includes_seen)
    return predict_untrained(configured, provenance, examples, ids, options.get("device", "auto"))


def _with_checkpoint(checkpoint: Checkpoint, dataset: Dataset, options: PredictOptions) -> Predictions:
    from tqdm import tqdm

    if features := options.get("features"):
        sets = FeatureSets.of(dataset, features)
    else:
        parts = checkpoint.features.parts or [checkpoint.features]
        sets = FeatureSets(tuple(features_like(part.name, dataset) for part in parts))
    checkpoint.records[0].check_sets(sets.parts, checkpoint.files[0])
    if dataset.catalog.has_queries and not checkpoint.features.query:
        log.warning("The checkpoint reads no features of the queries of %s.", dataset.name)
    ids, includes_seen = _unseen(checkpoint.seen, sets.identities(_asked_for(dataset, options) or sets.ids), options)
    if checkpoint.reads_text:
        need_text(dataset)
    scores, examples = {}, DatasetExamples(dataset, None)
    for id in tqdm(ids, unit="video", delay=2, disable=not log.isEnabledFor(logging.INFO)):
        example = sets.example(id)
        inputs = dict(zip(checkpoint.features.widths, map(example.input, example.inputs), strict=True))
        example = replace(example.holding(inputs), query=checkpoint.features.query)
        scores[id] = checkpoint.scores_of(replace(example, text=dataset[id].raw_text, video=examples.inputs(id)))
    provenance = replace(checkpoint.provenance, features_digest=sets.info.digest, features_origin=sets.info.origin)
    provenance = replace(provenance, includes_seen=includes_seen)
    if checkpoint.records[0].tested_on != dataset.name:
        provenance = replace(provenance, split=None, split_digest=None)
    base = time_base_of(sets.first, ids)
    return Predictions({None: scores}, base, "scores", dataset.name, checkpoint.model, provenance=provenance)


def _asked_for(dataset: Dataset, options: PredictOptions) -> list[str] | None:
    split, videos = options.get("split"), options.get("videos")
    if split is not None and videos is not None:
        raise InputError(f"Give {option('split')} or {option('videos')}, not both.")
    if split is not None:
        videos = (split_key(key)[1] for fold in load_split(split, dataset).folds for key in fold.test)
    if videos is None:
        return None
    if not (ids := list(dict.fromkeys(map(dataset.catalog.resolve, videos)))):
        raise InputError(f"No video of {dataset.name} is asked for.")
    return ids


def _unseen(seen: Identities, tested: Identities, options: PredictOptions) -> tuple[list[str], bool]:
    """The ids to score, and whether the model saw any of them."""
    ids, known = [split_key(key)[1] for key in tested], {split_key(key)[1] for key in leaks(seen, tested)}
    if not known or options.get("include_seen"):
        return ids, bool(known)
    if len(known) == len(ids):
        dataset = split_key(next(iter(tested)))[0]
        raise InputError(
            f"The checkpoint was trained on every one of these videos of {dataset}. Choose another dataset, "
            f"or {option('include_seen', True)} to score them anyway, which is not a test."
        )
    log.warning("Left out %s that the checkpoint saw: %s.", counted(len(known), "video"), listed(sorted(known), 3))
    return [id for id in ids if id not in known], False
