"""The predictions of a training loop of one's own, saved with the record of their training."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace as replaced
from pathlib import Path
from typing import Any, TypedDict, Unpack

from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.runs.predicting import time_base_of
from vsumbench.baselines.runs.run_record import new_record
from vsumbench.core.arrays import Floats
from vsumbench.core.catalog import id_text
from vsumbench.core.choices import SettingsChoice
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, check_options, listed, unknown_name
from vsumbench.core.files import PathLike, has_format, json_text, write_json, write_text
from vsumbench.core.home import taking_turns
from vsumbench.core.predictions import Failed, Predictions, as_scores
from vsumbench.core.provenance import EPOCH_CHOICES, Identities, Provenance, leaks
from vsumbench.core.spans import Spans
from vsumbench.core.split import Split, split_key
from vsumbench.formats import own_predictions
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import PREDICTIONS, RECORD, SPLIT, recorded_config
from vsumbench.formats.split_files import split_text
from vsumbench.scoring.align import refuse_seen
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.request import ScoringOptions
from vsumbench.scoring.result import Result
from vsumbench.store.identity import identify
from vsumbench.store.library import as_dataset, dataset_finder
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import NO_FEATURES

_OF_THE_RUN = ("method", "epoch", "seed", "settings", "settings_choice", "features", "features_digest", "split_digest")


class WriterOptions(TypedDict, total=False):
    features: FeatureNames
    seed: int | None
    settings: Mapping[str, Any] | None
    settings_choice: SettingsChoice | None
    replace: bool


class PredictionWriter:
    """Save the predictions of your own training loop, with the videos that each fold was trained on.

    `score`, `compare` and `submit` read the folder, and can check that no test video was trained on.

    Args:
        output: The folder to write. A fold that is saved there already is refused.
        dataset: A dataset or its name.
        split: A split, its name or its file.
        method: The method's name in tables.
        epoch: How the epoch was chosen: `last`, `validation`, `loss`, `none`, `test` or `unknown`.
        **options: The keywords below.

    Keyword Args:
        features: The feature set that the model reads, which goes on record. The scores have its rows, or the first
            set's of several. Without it no features are recorded, and the scores have the rows of the dataset's
            default set, if that is stored. With `"none"` they are read as `evaluate` reads them.
        seed: The run's seed.
        settings: What tells this variant from the method's other variants.
        settings_choice: How those settings or the prompts were chosen: `fixed` beforehand, on `validation` videos,
            or on `test` labels.
        replace: Overwrite the folds that are saved in the folder, or a different run.

    Example:
        ```python
        demo, split = vb.load("demo"), vb.load_split("canonical", "demo")
        writer = vb.PredictionWriter("runs/loop", demo, split, method="First feature", epoch="none")
        for number, fold in enumerate(split.folds):
            writer.trained_on(number, fold.train)
            ids = [key.removeprefix("demo/") for key in fold.test]
            writer.add(number, {id: abs(demo.features()[id][:, 0]) for id in ids})
        print(writer.save().held_out)
        ```
    """

    def __init__(
        self,
        output: PathLike,
        dataset: Dataset | str,
        split: Split | PathLike,
        *,
        method: str,
        epoch: str,
        **options: Unpack[WriterOptions],
    ) -> None:
        check_options(options, WriterOptions, "PredictionWriter")
        if epoch not in EPOCH_CHOICES:
            raise unknown_name("way to choose an epoch", str(epoch), EPOCH_CHOICES)
        self._folder, self._replace = Path(output), options.get("replace", False)
        self._dataset = as_dataset(dataset)
        self._split = load_split(split, self._dataset)
        self._find = dataset_finder(self._dataset)
        self._sets = _rows_of(self._dataset, options.get("features"))
        told = {
            "method": method,
            "epoch": epoch,
            "seed": options.get("seed"),
            "settings": json.loads(json_text(options.get("settings") or {})),
            "settings_choice": options.get("settings_choice"),
            "split": self._split.name,
            "split_digest": self._split.digest,
            "synthetic": any(each and each.info.synthetic for each in map(self._find, self._split.datasets)),
        }
        if self._sets and options.get("features"):
            told |= self._sets.info.for_provenance()
        self._record = Provenance.from_dict(told, "PredictionWriter")
        self._trained: dict[int, set[str]] = {}
        self._validated: dict[int, set[str]] = defaultdict(set)
        self._scores: dict[int, dict[str, Any]] = defaultdict(dict)
        self._allowed = [set(fold.training) for fold in self._split.folds]
        self._tested = [identify(fold.test, self._find) for fold in self._split.folds]
        reserves = self._split.reserves_validation
        self._reserved = [identify(fold.validation if reserves else (), self._find) for fold in self._split.folds]
        self._own_folds: set[int] = set()  # those that this writer has saved
        self._earlier_folds = set(self._saved().folds)
        if len(self._earlier_folds) == len(self._split.folds):
            self._check_fold(0)

    def trained_on(self, fold: int, videos: Iterable[str | int]) -> None:
        """Record videos that a fold's model learns from. Call it with every batch.

        A test video is refused, and so is a video of a benchmark's own validation part or of a file's `val_keys`.

        Args:
            fold: The fold's number, from 0.
            videos: Ids, or keys such as `summe/video_1`. Give `[]` for a method that is trained on nothing.
        """
        known = self._trained.get(fold, set())
        new = self._checked(fold, self._keys(videos) - known)
        if reserved := leaks(identify(new, self._find), self._reserved[fold]):
            raise InputError(
                f"The split {self._split.name!r} keeps {listed(reserved, 3)} for validation. Train on the fold's "
                "`train` videos, or list these under `train` in a split file."
            )
        known |= new
        self._trained[fold] = known

    def validated_on(self, fold: int, videos: Iterable[str | int]) -> None:
        """Record videos that choose a fold's epoch or settings.

        A test video is refused, unless the writer was told `epoch="test"` or `settings_choice="test"`.

        Args:
            fold: The fold's number, from 0.
            videos: Ids, or keys such as `summe/video_1`.
        """
        keys = self._keys(videos) - self._validated[fold]
        if "test" in (self._record.epoch, self._record.settings_choice):
            keys -= set(self._split.fold(fold).test)
        self._validated[fold] |= self._checked(fold, keys)

    def add(self, fold: int, scores: Mapping[Any, Any]) -> None:
        """Add predictions for some of a fold's test videos. A video that is given again is replaced.

        Args:
            fold: The fold's number, from 0.
            scores: `{video: scores}`, as `unpad` returns it. A video may have `Spans` or `Failed` instead.
        """
        self._check_fold(fold)
        for video, values in scores.items():
            if (key := self._key(video)) not in self._tested[fold]:
                raise InputError(f"{video} is no test video of fold {fold} of the split {self._split.name!r}.")
            id = split_key(key)[1]
            is_scores = not isinstance(values, Spans | Failed)
            self._scores[fold][id] = self._fitting(id, as_scores(values, id).copy()) if is_scores else values

    def save(self, **options: Unpack[ScoringOptions]) -> Result:
        """Score the predictions and write the folder. Every fold must be complete, or the one that is named.

        Args:
            **options: Options of `evaluate`. With `fold`, only that fold is saved, beside those that other jobs have
                saved. The folder keeps the `protocol`, `failed` and `over_budget`.

        Returns:
            The result of `evaluate`.
        """
        fold = options.get("fold")
        folds = list(range(len(self._split.folds))) if fold is None else [fold]
        if silent := [each for each in folds if each not in self._trained]:
            raise InputError(
                f"Nothing records the training of fold {listed(silent)}. Call trained_on for each fold, with [] if "
                "the method is trained on nothing. To save one fold, give fold=."
            )
        own = self._predictions(folds, options)
        options["split"] = self._split
        result = evaluate(own, self._dataset, **options)
        with taking_turns(self._folder):
            saved = self._saved()
            self._earlier_folds = set(saved.folds) - self._own_folds
            for each in folds:
                self._check_fold(each)
            write_text(self._folder / PREDICTIONS, own_predictions.predictions_text(_beside(own, saved)))
            write_text(self._folder / SPLIT, split_text(self._split))
            write_json(self._folder / RECORD, new_record() | {"complete": True, "signature": result.signature})
        self._own_folds.update(folds)
        return result

    def _predictions(self, folds: list[int], options: ScoringOptions) -> Predictions:
        trained = {fold: identify(sorted(self._trained[fold]), self._find) for fold in folds}
        validated = {fold: identify(sorted(self._validated[fold]), self._find) for fold in folds}
        apart = all(validated[fold] and not leaks(trained[fold], validated[fold]) for fold in folds)
        seen: dict[int | None, Identities] = {fold: {**trained[fold], **validated[fold]} for fold in folds}
        record = replaced(self._record, seen=seen, validation_held_out=apart and self._record.epoch == "validation")
        ids = {id for fold in self._split.folds for _, id in map(split_key, fold.test)}
        base = time_base_of(self._sets.first, ids) if self._sets else options.get("time_base")
        scores: dict[int | None, Any] = {fold: self._scores[fold] for fold in folds}
        has_spans = any(isinstance(answer, Spans) for videos in scores.values() for answer in videos.values())
        kind = options.get("kind") or (None if has_spans and not options.get("as_scores") else "scores")
        own = Predictions(scores, base, kind, self._dataset.name, str(self._folder / PREDICTIONS), provenance=record)
        return replaced(own, failed=options.get("failed"), over_budget=options.get("over_budget"))

    def _saved(self) -> Predictions:
        """The folds of this run that are in the folder. Whatever else would be overwritten is refused."""
        file, nothing = self._folder / PREDICTIONS, Predictions({})
        if recorded_config(self._folder):
            raise InputError(f"{self._folder} holds a run that vsumbench trained. Give a new folder.")
        if has_format(file, own_predictions.FORMAT):
            saved = read_file(file)
            other = [name for name in _OF_THE_RUN if getattr(saved.provenance, name) != getattr(self._record, name)]
            if not other:
                return saved
            in_the_way = f"another run ({listed(other)})"
        else:
            in_the_way = listed(name for name in (PREDICTIONS, SPLIT) if (self._folder / name).exists())
        if in_the_way and not self._replace:
            raise InputError(f"{self._folder} holds {in_the_way}. Give a new folder, or replace=True.")
        return nothing

    def _check_fold(self, fold: int) -> None:
        self._split.fold(fold)
        if fold in self._earlier_folds and not self._replace:
            raise InputError(f"{self._folder} holds fold {fold} of an earlier run. Give a new folder, or replace=True.")

    def _fitting(self, id: str, rows: Floats) -> Floats:
        """Says so now, and not after every fold has trained."""
        if self._sets:
            try:
                self._sets.first.starts(id, len(rows))
            except InputError as error:
                raise InputError(
                    f"The scores do not fit the features {self._sets.first.name!r}: {error} Give the writer the "
                    f"features that the model reads, or features={NO_FEATURES!r}."
                ) from None
        return rows

    def _keys(self, videos: Iterable[str | int]) -> set[str]:
        return set(map(self._key, [videos] if isinstance(videos, str | int) else videos))

    def _key(self, given: str | int) -> str:
        video = id_text(given)
        name, id = split_key(video) if "/" in video and video not in self._dataset else (self._dataset.name, video)
        dataset = self._find(name)
        return video if dataset is None else f"{name}/{dataset.catalog.resolve(id)}"

    def _checked(self, fold: int, keys: set[str]) -> set[str]:
        self._check_fold(fold)
        advice = "Give each fold a new model, and only its own training videos."
        refuse_seen(f"Fold {fold}", identify(keys, self._find), self._tested[fold], advice)
        if others := sorted(keys - self._allowed[fold]):
            raise InputError(
                f"The split {self._split.name!r} does not train fold {fold} on {listed(others, 3)}. Give a split that "
                "does, and name videos of other datasets by their key."
            )
        return keys


def _rows_of(dataset: Dataset, features: FeatureNames) -> FeatureSets | None:
    """The features whose rows the scores have."""
    if features == NO_FEATURES or not (features or dataset.feature_names):
        return None
    try:
        return FeatureSets.of(dataset, features)
    except (InputError, MissingDataError):
        if features:
            raise
        return None  # no stored set is the default


def _beside(own: Predictions, saved: Predictions) -> Predictions:
    """With the saved folds that these predictions do not have."""
    if not saved.folds.keys() - own.folds.keys():
        return own
    held_out = own.provenance.validation_held_out and saved.provenance.validation_held_out
    record = replaced(
        own.provenance, seen={**saved.provenance.seen, **own.provenance.seen}, validation_held_out=held_out
    )
    folds = sorted({**saved.folds, **own.folds}.items(), key=lambda item: item[0] or 0)
    return replaced(own, folds=dict(folds), provenance=record)
