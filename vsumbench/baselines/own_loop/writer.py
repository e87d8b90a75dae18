"""For a training loop of one's own: padded batches, and predictions saved with the record of their training."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace as replaced
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.runs.predicting import time_base_of
from vsumbench.core.arrays import Floats
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, require_extra, unknown_name
from vsumbench.core.files import PathLike, json_text, validated
from vsumbench.core.outputs import OutputFile
from vsumbench.core.predictions import Predictions, as_scores
from vsumbench.core.provenance import EPOCH_CHOICES, Provenance, leaks
from vsumbench.core.split import Split, split_key
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import PREDICTIONS, SPLIT
from vsumbench.formats.split_files import split_text
from vsumbench.scoring.align import refuse_seen
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.result import Result
from vsumbench.store.identity import identify
from vsumbench.store.library import as_dataset, dataset_finder
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import NO_FEATURES

_BY_ROW = ("features", "target", "starts")


def collate(videos: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Pad rows of `load_dataset` into a batch. Give it to a `DataLoader` as `collate_fn`.

    Args:
        videos: Rows of `load_dataset`.

    Returns:
        A dict. `features`, `target` and `starts` are tensors, padded with zeros at the end. `lengths` has each video's
            number of rows, and `mask` is True on real rows. `query_features` is a tensor with a row for each item.
            Every other column is a list.

    Example:
        ```python
        from torch.utils.data import DataLoader

        train = vb.load_dataset("demo", split="canonical", fold=0)["train"].select_columns(["key", "features"])
        batch = next(iter(DataLoader(train, batch_size=4, collate_fn=vb.collate)))
        print(batch["features"].shape, batch["lengths"])
        ```
    """
    require_extra("baselines", "torch")
    import torch

    batch: dict[str, Any] = {name: [video[name] for video in videos] for name in videos[0]}
    if not (names := [name for name in _BY_ROW if name in batch]):
        raise InputError(f"There is nothing to pad: keep one of the columns {listed(_BY_ROW)}.")
    lengths = [len(rows) for rows in batch[names[0]]]
    for name in names:
        if [len(rows) for rows in batch[name]] != lengths:
            raise InputError(f"Some of these videos have no {name}. Leave that column out, with select_columns.")
        tensors = [rows if torch.is_tensor(rows) else torch.tensor(rows) for rows in batch[name]]
        batch[name] = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    if "query_features" in batch:
        batch["query_features"] = torch.tensor(np.stack(batch["query_features"]))
    batch["lengths"] = torch.tensor(lengths)
    return batch | {"mask": torch.arange(max(lengths)) < batch["lengths"][:, None]}


def unpad(videos: Sequence[str], scores: Any, lengths: Any) -> dict[str, Floats]:
    """Cut the padding off a batch of scores.

    Args:
        videos: The videos' ids or keys.
        scores: A tensor or array of shape (videos, rows).
        lengths: Each video's number of real rows.

    Returns:
        `{video: scores}`, as `evaluate` and `PredictionWriter.add` take it.

    Example:
        ```python
        vb.unpad(["video_1", "video_2"], [[0.2, 0.9, 0.4], [0.7, 0.1, 0.0]], [3, 2])
        ```
    """
    if isinstance(videos, str) or np.ndim(lengths) != 1 or not len(videos) == len(scores) == len(lengths):
        raise InputError("Give a list of videos, their padded scores, and one length for each video.")
    found = {}
    for video, padded, length in zip(videos, scores, map(int, lengths), strict=True):
        if np.ndim(padded) == 0 or not 0 < length <= len(padded):
            raise InputError(f"{video} has the length {length}, but scores of shape {tuple(np.shape(padded))}.")
        found[str(video)] = as_scores(padded[:length], str(video)).copy()
    return found


class PredictionWriter:
    """Save the predictions of your own training loop, with the videos that each fold was trained on.

    `score`, `compare` and `submit` read the folder, and can check that no test video was trained on.

    Args:
        output: The folder to write.
        dataset: A dataset or its name.
        split: A split, its name or its file.
        method: The method's name in tables.
        epoch: How the epoch was chosen: `last`, `validation`, `loss`, `none`, `test` or `unknown`.
        features: The feature set that the model reads. The scores have its rows, or the first set's of several.
            Give `"none"` if your features are not in the store. The scores are then read as `evaluate` reads them.
        seed: The run's seed.
        settings: What tells this variant from the method's other variants.
        replace: Overwrite a different run in the folder.

    Example:
        ```python
        demo, split = vb.load("demo"), vb.load_split("canonical", "demo")
        writer = vb.PredictionWriter("runs/loop", demo, split, method="First feature", epoch="none")
        for number, fold in enumerate(split.folds):
            writer.trained_on(number, fold.training)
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
        features: FeatureNames = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        replace: bool = False,
    ) -> None:
        if epoch not in EPOCH_CHOICES:
            raise unknown_name("way to choose an epoch", str(epoch), EPOCH_CHOICES)
        self._dataset = as_dataset(dataset)
        self._split = load_split(split, self._dataset)
        self._sets = None if features == NO_FEATURES else FeatureSets.of(self._dataset, features)
        self._find = dataset_finder(self._dataset)
        record = {
            "method": method,
            "epoch": epoch,
            "seed": seed,
            "settings": json.loads(json_text(settings or {})),
            "features": self._sets.info.family if self._sets else None,
            "features_digest": self._sets.info.digest if self._sets else None,
            "split": self._split.name,
            "split_digest": self._split.digest,
        }
        self._record = validated(Provenance, record, "PredictionWriter")
        self._trained: dict[int, set[str]] = defaultdict(set)
        self._validated: dict[int, set[str]] = defaultdict(set)
        self._scores: dict[int, dict[str, Floats]] = defaultdict(dict)
        self._allowed = [set(fold.training) for fold in self._split.folds]
        self._tested = [identify(fold.test, self._find) for fold in self._split.folds]
        self._file, self._split_file = (
            OutputFile(Path(output) / name, "PredictionWriter", replace) for name in (PREDICTIONS, SPLIT)
        )
        self._file.check()
        if self._file.path.exists() and not replace:
            earlier = read_file(self._file.path).provenance
            if other := [name for name in record if getattr(earlier, name) != getattr(self._record, name)]:
                raise InputError(f"{output} holds another run ({listed(other)}). Give a new folder, or replace=True.")
        else:
            self._split_file.check()

    def trained_on(self, fold: int, videos: Iterable[str]) -> None:
        """Record videos that a fold's model learns from. Call it with every batch. A test video is refused.

        Args:
            fold: The fold's number, from 0.
            videos: Ids, or keys such as `summe/video_1`.
        """
        self._trained[fold] |= self._checked(fold, videos, self._trained[fold])

    def validated_on(self, fold: int, videos: Iterable[str]) -> None:
        """Record videos that choose a fold's epoch or settings. A test video is refused.

        Args:
            fold: The fold's number, from 0.
            videos: Ids, or keys such as `summe/video_1`.
        """
        self._validated[fold] |= self._checked(fold, videos, self._validated[fold])

    def add(self, fold: int, scores: Mapping[str, Any]) -> None:
        """Add predictions for some of a fold's test videos. A video that is given again is replaced.

        Args:
            fold: The fold's number, from 0.
            scores: `{video: scores}`, as `unpad` returns it.
        """
        tested = self._split.fold(fold).test
        for video, values in scores.items():
            if (key := self._key(video)) not in tested:
                raise InputError(f"{video} is no test video of fold {fold} of the split {self._split.name!r}.")
            id, rows = split_key(key)[1], as_scores(values, video).copy()
            if self._sets:  # say so now, and not after every fold has trained
                try:
                    self._sets.first.starts(id, len(rows))
                except InputError as error:
                    raise InputError(
                        f"The scores do not fit the features {self._sets.first.name!r}: {error} Give the writer the "
                        f"features that the model reads, or features={NO_FEATURES!r}."
                    ) from None
            self._scores[fold][id] = rows

    def save(self, **options: Any) -> Result:
        """Score the predictions and write the folder. Every fold must be complete.

        Args:
            **options: Options of `evaluate`.

        Returns:
            The result of `evaluate`.
        """
        folds = range(len(self._split.folds))
        if silent := [fold for fold in folds if not self._trained[fold]]:
            raise InputError(f"Nothing records the training of fold {listed(silent)}. Call trained_on for each fold.")
        seen = {fold: identify(sorted(self._trained[fold] | self._validated[fold]), self._find) for fold in folds}
        apart = all(
            self._validated[fold]
            and not leaks(identify(self._trained[fold], self._find), identify(self._validated[fold], self._find))
            for fold in folds
        )
        datasets = map(self._find, self._split.datasets)
        record = replaced(
            self._record,
            seen=dict(seen.items()),
            validation_held_out=apart and self._record.epoch == "validation",
            synthetic=any(dataset is not None and dataset.info.synthetic for dataset in datasets),
        )
        ids = {id for videos in self._scores.values() for id in videos}
        base = time_base_of(self._sets.first, ids) if self._sets else options.get("time_base")
        scores: dict[int | None, Any] = {fold: self._scores[fold] for fold in folds}
        predictions = Predictions(scores, base, "scores", self._dataset.name, str(self._file.path), provenance=record)
        result = evaluate(predictions, self._dataset, split=self._split, **options)
        self._split_file.write(split_text(self._split))
        self._file.write(predictions_text(predictions))
        return result

    def _key(self, video: str) -> str:
        name, id = split_key(video) if "/" in video and video not in self._dataset else (self._dataset.name, video)
        dataset = self._find(name)
        return video if dataset is None else f"{name}/{dataset.catalog.resolve(id)}"

    def _checked(self, fold: int, videos: Iterable[str], known: set[str]) -> set[str]:
        self._split.fold(fold)
        keys = {self._key(video) for video in ([videos] if isinstance(videos, str) else videos)} - known
        advice = "Give each fold a new model, and only its own training videos."
        refuse_seen(f"Fold {fold}", identify(keys, self._find), self._tested[fold], advice)
        if others := sorted(keys - self._allowed[fold]):
            raise InputError(
                f"The split {self._split.name!r} does not train fold {fold} on {listed(others, 3)}. Give a split that "
                "does, and name videos of other datasets by their key."
            )
        return keys
