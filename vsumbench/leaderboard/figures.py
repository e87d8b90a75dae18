"""Working out a board's figures. `submit` stores what this returns, and `check` compares with it."""

from collections.abc import Sequence

import numpy as np

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed
from vsumbench.core.predictions import Predictions
from vsumbench.core.result import Result, VideoResult
from vsumbench.core.split import Split, split_key
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.schema import Figure, Figures, VideoFigures
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.measures import MEASURES
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.references import references
from vsumbench.scoring.significance import bootstrap_intervals, by_video, mean_of_runs

DIGITS = 12
# "Human, as published" ranks segment numbers, so no model can be set beside it.
REFERENCE_ROWS = ("random", "uniform", "constant", "human", "ground truth")


def rounded(value: float) -> float:
    return round(float(value), DIGITS) + 0.0


def with_intervals(rows: Sequence[VideoResult]) -> dict[str, Figure]:
    units = by_video(rows)
    if len(units.videos) < 2:
        raise InputError("A board needs at least two test videos.")
    intervals = bootstrap_intervals(np.column_stack(list(units.values.values())), units.weights)
    return {
        metric: Figure(mean=rounded(units.mean(metric)), low=rounded(low), high=rounded(high))
        for metric, (low, high) in zip(units.values, intervals, strict=True)
    }


def figures_of(signature: str, runs: Sequence[Sequence[VideoResult]]) -> Figures:
    metrics = list(runs[0][0].values)
    rows = mean_of_runs(runs, metrics)
    return Figures(
        signature=signature,
        metrics=with_intervals(rows),
        runs=[{metric: rounded(units.mean(metric)) for metric in metrics} for units in map(by_video, runs)],
        videos=[
            VideoFigures(fold=row.fold, video=row.video, metrics={m: rounded(v) for m, v in row.values.items()})
            for row in rows
        ],
    )


def blank_result(dataset: Dataset, split: Split | None, protocol: str | None, metrics: Sequence[str] | None) -> Result:
    """Constant scores for every test video: their signature and reference rows are those of any entry."""
    ids = dataset.catalog.labelled_ids if split is None else [split_key(k)[1] for f in split.folds for k in f.test]
    scores = {id: np.broadcast_to(0.5, dataset[id].n_frames) for id in ids}
    return evaluate(scores, dataset, split=split, protocol=protocol, metrics=metrics, kind="scores")


def reference_figures(blank: Result, dataset: Dataset) -> dict[str, dict[str, Figure]]:
    rows = references(blank, dataset).rows
    return {name: with_intervals(rows[name].videos) for name in REFERENCE_ROWS if name in rows}


def _fits(signature: str, board: Board, left_out: Sequence[str]) -> bool:
    """A binary summary has no ranks, so its signature lacks those parts of the board's."""
    parts = board.file.signature.split("|")
    return signature.split("|") == [part for part in parts if part.partition(":")[0] not in left_out]


def another_signature(source: object, found: str, board: Board, why: str) -> InputError:
    return InputError(
        f"{source} has another signature than {board.name}. {why}\n"
        f"  the board: {board.file.signature}\n  found:     {found}\n"
        "Submit it to a board that fits, or make one with `vsumbench leaderboard new`."
    )


def score_runs(board: Board, runs: Sequence[Predictions], rescale: str | None) -> Figures:
    """Score under the board's split and protocol, and refuse any other signature."""
    dataset, protocol = board.dataset, get_protocol(board.file.protocol, board.dataset.info)
    if len({run.kind for run in runs}) > 1:
        raise InputError("Some of these runs are scores and others summaries. Submit them apart.")
    unfit = [m for m in MEASURES if runs[0].kind == "summary" and not m.judges_summary(dataset.info, protocol)]
    metrics = [name for name in board.file.metrics if not any(name in measure.metrics for measure in unfit)]
    if not metrics:
        raise InputError(f"A binary summary ranks nothing, and {board.name} has only {listed(board.file.metrics)}.")
    results = []
    for run in runs:
        present = {id for videos in run.folds.values() for id in videos}
        if board.split is None and (missing := [id for id in dataset.catalog.labelled_ids if id not in present]):
            raise InputError(f"{run.source} lacks videos that {board.name} tests: {listed(missing)}.")
        result = evaluate(run, dataset, split=board.split, protocol=protocol, metrics=metrics, rescale=rescale)
        if not _fits(result.signature, board, [measure.name for measure in unfit]):
            why = [note for note in result.notes if note.startswith("Not the standard")]
            raise another_signature(run.source, result.signature, board, " ".join(why))
        results.append(result)
    return figures_of(results[0].signature, [result.videos for result in results])
