"""What is drawn of each video: the curves, the chosen frames and the annotators' summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Kind, Predictions
from vsumbench.core.result import Result, VideoResult
from vsumbench.core.split import Split
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Video
from vsumbench.formats.prediction_folders import scan
from vsumbench.scoring.availability import wanted_metrics
from vsumbench.scoring.markup import METRIC_TITLES
from vsumbench.scoring.outputs import scores_output, summary_output
from vsumbench.scoring.prepared import prepare
from vsumbench.scoring.report import Report
from vsumbench.scoring.runs import Run, tested
from vsumbench.store.named_splits import load_split
from vsumbench.summary.hold import hold, row_means, run_starts

MOST_POINTS = 2000
COLOURS = {"annotated": "#009e73", "predicted": "#0072b2", "chosen": "#e69f00", "annotator": "#5c6672"}


@dataclass(frozen=True, eq=False)
class Curve:
    """Steps: `heights[i]` lasts from frame `edges[i]` to `edges[i + 1]`. Heights run from 0 at `low` to 1 at `high`."""

    edges: Ints
    heights: Floats
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Trace:
    row: VideoResult
    video: Video
    predicted: Curve | None  # None for a binary summary
    annotated: Curve | None
    chosen: Ints | None  # (spans, 2), the second end left out; None if no metric needed a summary
    annotators: list[Ints]

    @property
    def figures(self) -> dict[str, float]:
        values = self.row.values
        return {title: values[m] for m, title in METRIC_TITLES.items() if m in values} or dict(values)


def spans(mask: Mask) -> Ints:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def curve(values: Floats, starts: Ints, n_frames: int) -> Curve:
    if len(starts) > MOST_POINTS:
        frames, starts = hold(values, starts, n_frames), np.arange(MOST_POINTS) * n_frames // MOST_POINTS
        values = row_means(frames, starts)
    changes = run_starts(values)
    low, high = float(values.min()), float(values.max())
    heights = (values[changes] - low) / (high - low) if high > low else np.full(len(changes), 0.5)
    return Curve(np.append(starts[changes], n_frames), heights, low, high)


def scored_predictions(
    path: PathLike,
    report: Report,
    dataset: Dataset,
    split: Split | PathLike | None = None,
    fold: int | None = None,
    time_base: TimeBase | None = None,
    kind: Kind | None = None,
) -> Predictions:
    """The predictions behind a report's headline: of its epoch, and by its folds and ids."""
    folder = scan(path)
    if report.epoch in report.epochs:
        epochs = report.epochs[report.epoch].epochs
        # The other folds are read too, so that folds counted from 1 are still known as such.
        read = folder.read({own: epochs.get(own, folder.epochs(own)[-1]) for own in folder.folds})
    else:
        read = folder.read(None if report.epoch is None else int(report.epoch))
    read = replace(read, time_base=time_base or read.time_base, kind=kind or read.kind)
    split = Run(Path(path)).own_split(dataset) if split is None else load_split(split, dataset)
    return tested(read, dataset, split, fold)


def pick_rows(result: Result, dataset: Dataset, videos: Sequence[str], worst_by: str | None) -> list[VideoResult]:
    """The named videos in their order, or all; with `worst_by`, the lowest in that metric first."""
    rows = list(result.videos)
    if videos:
        ids = list(dict.fromkeys(dataset.catalog.resolve(key) for key in videos))
        if missing := [id for id in ids if all(row.video != id for row in rows)]:
            raise InputError(f"{listed(missing)} was not scored. Choose among {listed(row.video for row in rows)}.")
        rows = [row for id in ids for row in rows if row.video == id]
    if worst_by is not None:
        metric = wanted_metrics([worst_by])[0]
        if metric not in result.metrics:
            raise unknown_name("metric of this result", metric, result.metrics)
        rows.sort(key=lambda row: row.values[metric])
    return rows


def trace(row: VideoResult, result: Result, predictions: Predictions, dataset: Dataset) -> Trace:
    """`predictions` come from `tested`. The summary is made by the code that made the scored one."""
    prepared = prepare(dataset[row.video], dataset.info, result.protocol)
    video, values = prepared.video, predictions.folds[row.fold][row.video]
    if predictions.kind == "summary":
        output = summary_output(values, prepared, predictions.time_base, video.id)
    else:
        output = scores_output(values, video, predictions.time_base, result.rescale, False, video.id)
    selects = output.summary is not None or not {"f1", "precision", "recall"}.isdisjoint(result.metrics)
    return Trace(
        row,
        video,
        None if output.summary is not None else curve(output.scaled, output.starts, video.n_frames),
        None if video.gtscore is None else curve(video.gtscore, video.picks, video.n_frames),
        spans(prepared.summary(output)) if selects else None,
        [] if video.user_summary is None else [spans(user) for user in video.user_summary],
    )
