"""The methods to judge: their outputs for the test videos. Every check for leaks is here."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.predicting import Checkpoint, load_checkpoint, predict
from vsumbench.classification.videos import Videos
from vsumbench.core.arrays import Floats
from vsumbench.core.catalog import named_dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.predictions import Kind, Predictions, as_scores
from vsumbench.core.protocol import Protocol
from vsumbench.core.time_base import TimeBase
from vsumbench.formats.prediction_folders import RUN_PREDICTIONS, read_predictions
from vsumbench.formats.run_folder import CHECKPOINTS, RECORD, WEIGHTS_SUFFIX, read_record
from vsumbench.scoring.evaluate import AnyPredictions, as_predictions
from vsumbench.scoring.matching import refuse_twice
from vsumbench.scoring.outputs import is_summary, scores_output, summary_output
from vsumbench.scoring.prepared import Output, Prepared
from vsumbench.scoring.runs import Run, find_runs
from vsumbench.summary.select import budget_frames

Source = AnyPredictions | Checkpoint
ADVICE = "Train it on another dataset, or on this split's training videos."


@dataclass(frozen=True)
class Reading:
    """How outputs are read. The protocol's budget is the largest ratio."""

    protocol: Protocol
    rescale: str | None = None
    time_base: TimeBase | None = None
    kind: Kind | None = None
    device: str = "auto"


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    draws: Sequence[Mapping[str, Output]]  # one for each seed or fold
    meta: dict[str, Any]
    training_checked: bool

    def fits(self, ratio: float) -> bool:
        """Scores fit any ratio. A binary summary cannot be shortened."""
        given = [output.summary for draw in self.draws for output in draw.values() if output.summary is not None]
        return all(frames.sum() <= budget_frames(len(frames), ratio) for frames in given)


def refuse_leak(what: object, seen: Sequence[str]) -> None:
    if seen:
        raise InputError(
            f"{what} is refused: it was trained or pretrained on {counted(len(seen), 'test video')} of the "
            f"classifier ({listed(seen, 3)}). {ADVICE}"
        )


def read_method(name: str, source: Source, videos: Videos, reading: Reading) -> Method:
    if isinstance(source, Checkpoint):
        runs = [_of_checkpoint(source, videos)]
    elif isinstance(source, str | os.PathLike):
        runs = [_of_path(path, videos, reading.device) for path in _seed_paths(Path(source))]
    else:
        runs = [source if isinstance(source, Predictions) else replace(as_predictions(source), source=name)]
    draws = [draw for run in runs for draw in _outputs(run, videos, reading)]
    meta = dict(runs[0].meta)
    if len(runs) > 1:
        meta["seed"] = [run.meta.get("seed") for run in runs]
        meta["synthetic"] = any(run.meta.get("synthetic") for run in runs)
    # `run` and `predict` write no scores of videos that the model saw, and all the test videos are here.
    ours = all({"method", "preset"} <= run.meta.keys() and run.meta.keys() & {"split", "trained_on"} for run in runs)
    return Method(name, draws, meta, ours)


def _seed_paths(path: Path) -> list[Path]:
    if (path / RECORD).is_file() or path.name == CHECKPOINTS:
        return [path]
    trained = sorted(record.parent for record in path.glob(f"seed[0-9]*/{RECORD}"))
    return trained or [run.path for run in find_runs(path)]


def _of_path(path: Path, videos: Videos, device: str) -> Predictions:
    if path.suffix.casefold() == WEIGHTS_SUFFIX or path.name == CHECKPOINTS:
        return _of_checkpoint(load_checkpoint(path, device=device), videos)
    folder = path.parent if path.name == RUN_PREDICTIONS else path
    if (folder / RECORD).is_file() and not read_record(folder).get("complete"):
        raise InputError(f"The run in {folder} has not finished. Give its command again.")
    if not (folder / CHECKPOINTS).is_dir():
        predictions = read_predictions(path)
        if predictions.dataset in (None, videos.dataset.name) and (split := Run(path).own_split(videos.dataset)):
            trained = {key for fold in split.folds for key in fold.training}
            refuse_leak(path, [id for id in videos.test if f"{videos.dataset.name}/{id}" in trained])
        return predictions
    checkpoint = load_checkpoint(folder, device=device)
    refuse_leak(path, checkpoint.seen_among(videos.dataset, videos.test))
    # A run's own scores come first: a checkpoint holds neither a user's module nor the scores that it refined.
    if (folder / RUN_PREDICTIONS).is_file():
        own = read_predictions(folder)
        if own.dataset == videos.dataset.name and all(videos.test.keys() <= f.keys() for f in own.folds.values()):
            return own
    return _of_checkpoint(checkpoint, videos)


def _of_checkpoint(checkpoint: Checkpoint, videos: Videos) -> Predictions:
    refuse_leak(checkpoint.files[0], checkpoint.seen_among(videos.dataset, videos.test))
    alike = not checkpoint.features.difference(FeatureInfo.of(videos.features))
    return predict(checkpoint, videos.dataset, features=videos.features.name if alike else None, videos=videos.test)


def _outputs(predictions: Predictions, videos: Videos, reading: Reading) -> list[dict[str, Output]]:
    dataset, source, protocol = videos.dataset, predictions.source, reading.protocol
    if predictions.dataset not in (None, dataset.name):
        raise InputError(
            f"{source} is for {predictions.dataset}, not {dataset.name}. Give the method's checkpoint, or its scores "
            f"for {dataset.name}."
        )
    if predictions.meta.get("includes_seen"):
        raise InputError(f"{source} is refused: it has scores of videos that its model was trained on. {ADVICE}")
    folds = [_test_values(fold, predictions, videos) for fold in predictions.folds.values() or [{}]]
    kind, base = reading.kind or predictions.kind, reading.time_base or predictions.time_base
    if "preset" in predictions.meta and predictions.time_base:  # the options describe the files that declare nothing
        kind, base = predictions.kind, predictions.time_base
    binary = kind == "summary" if kind else is_summary((dataset[id], v) for fold in folds for id, v in fold.items())

    def output(id: str, values: Floats) -> Output:
        video, where = dataset[id], f"{source}: {id}"
        if binary:
            return summary_output(values, Prepared(video, dataset.info, protocol), base, where)
        return scores_output(values, video, base, reading.rescale, protocol.selection == "knapsack", where)

    return [{id: output(id, values) for id, values in fold.items()} for fold in folds]


def _test_values(fold: Mapping[str, Any], predictions: Predictions, videos: Videos) -> dict[str, Floats]:
    name, source = videos.dataset.name, predictions.source
    spellings: dict[str, list[str]] = defaultdict(list)
    for key in fold:
        if named_dataset(str(key)) in (None, name) and (id := videos.dataset.catalog.find(str(key))) in videos.test:
            spellings[id].append(key)
    refuse_twice(spellings, source)
    if lacking := [id for id in videos.test if id not in spellings]:
        if unknown := [key for key in fold if str(key) not in videos.dataset]:
            raise InputError(
                f"{source} lacks {listed(lacking, 3)}, and has {listed(unknown, 3)}, which {name} has not. Check the "
                "names and --dataset."
            )
        if len(predictions.folds) > 1:
            raise InputError(
                f"{source} is refused: it is a cross-validation on {name}, in which each fold's model learns from "
                f"test videos of the classifier (one fold does not test on {listed(lacking, 3)}). {ADVICE}"
            )
        raise InputError(
            f"{source} lacks {counted(len(lacking), 'test video')} of the classifier: {listed(lacking)}. If the "
            f"method was trained on them, it cannot be judged here. {ADVICE}"
        )
    return {id: as_scores(fold[spellings[id][0]], f"{source}: {id}") for id in videos.test}
