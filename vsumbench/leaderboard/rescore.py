"""Computing a board's scores. `submit` stores what this returns, and `check` compares with it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vsumbench.core.errors import InputError, listed, spelled
from vsumbench.core.predictions import Predictions
from vsumbench.core.split import split_key
from vsumbench.leaderboard.boards import Board, new_board_call
from vsumbench.leaderboard.schema import CHANCE_ROWS, GOAL_ROWS, MetricValue, Values, VideoValues
from vsumbench.scoring.evaluate import Evaluation
from vsumbench.scoring.measures import METRICS, measures_of
from vsumbench.scoring.method import Method, Run, read_method
from vsumbench.scoring.metric import PUBLISHED_HUMAN, Metric
from vsumbench.scoring.references import references
from vsumbench.scoring.request import Request
from vsumbench.scoring.result import Result
from vsumbench.scoring.summary_measures import Highlights

DIGITS = 12

log = logging.getLogger("vsumbench")


def rounded(value: float) -> float:
    return round(float(value), DIGITS) + 0.0  # adding 0 turns -0.0 into 0.0


def board_request(board: Board, own: Sequence[Metric] = (), **options: object) -> Request:
    """`own` brings the functions of the board's own metrics."""
    known = METRICS | {metric.name: metric for metric in own}
    if lacking := [metric.name for metric in board.metrics if metric.name not in known]:
        give = spelled("Give its vb.Metric in metrics=.", "Use vb.submit or vb.check_boards in Python, with metrics=.")
        raise InputError(f"{board.name} has the metric {listed(lacking)}, whose function it cannot store. {give}")
    metrics = [known[metric.name] for metric in board.metrics]
    # Version 1 kept only the protocol's name, but its signature also has the changes to it.
    protocol = (
        board.signature.protocol if board.file.version == 1 and "," in board.signature.protocol else board.file.protocol
    )
    return Request.of(board.dataset, split=board.split, protocol=protocol, metrics=metrics, **options)  # type: ignore[arg-type]


def blank_result(request: Request) -> Result:
    """The result of constant scores. It has the same signature and reference rows as any entry."""
    dataset, split = request.dataset, request.split
    ids = dataset.catalog.labelled_ids if split is None else [split_key(k)[1] for f in split.folds for k in f.test]
    scores = {id: np.broadcast_to(0.5, dataset[id].n_frames) for id in ids}
    return Evaluation(read_method(scores), replace(request, kind="scores")).result


def reference_values(blank: Result, request: Request, version: int) -> dict[str, Values]:
    """Leaves out "human, as published". That row ranks segment numbers, so no model compares with it."""
    rows = {name: row for name, row in references(blank, request.dataset).rows.items() if name != PUBLISHED_HUMAN}
    if version == 1:
        rows |= {
            name: _as_version_1(row, request) for name, row in rows.items() if not name.endswith(("human", "mean"))
        }
    return {name: values_of(row) for name, row in rows.items()}


def reference_fields(rows: Mapping[str, Values]) -> dict[str, Any]:
    """What a board's file stores for its reference rows."""
    return {
        "references": {name: row.metrics for name, row in rows.items()},
        "reference_videos": {name: row.videos for name, row in rows.items() if name in CHANCE_ROWS + GOAL_ROWS},
    }


def score_runs(board: Board, runs: Sequence[Predictions], request: Request, version: int) -> Values:
    """Score aligned runs under the board's split and protocol, and refuse any other signature."""
    if runs[0].kind == "summary":
        info, protocol = board.dataset.info, request.protocol
        fit = [
            metric for metric in request.metrics if measures_of(protocol, [metric])[0].judges_summary(info, protocol)
        ]
        if not fit:
            raise InputError(f"A binary summary ranks nothing, and {board.name} has only {listed(board.file.metrics)}.")
        request = replace(request, metrics=tuple(fit))
    if board.split is None:
        for run in runs:
            present = {id for videos in run.folds.values() for id in videos}
            if missing := [id for id in board.dataset.catalog.labelled_ids if id not in present]:
                raise InputError(f"{run.source} lacks videos that {board.name} tests: {listed(missing)}.")
    result = Evaluation(Method(tuple(Run(None, given=run) for run in runs)), request).result
    if not result.signature.agrees_with(board.signature) or result.signature.marks != board.signature.marks:
        other_data = f"The store's shots or annotations of {result.dataset} are not the standard ones."
        why = "" if result.standard else other_data
        raise another_signature(runs[0].source, result.signature, board, why)
    if version == 1 and (result.undefined or len(result.definitions) < len(request.metrics)):
        log.warning(
            "%s is a board of version 1, so it counts an undefined mAP as 0. `score` leaves it out.", board.name
        )
    return values_of(_as_version_1(result, request) if version == 1 else result)


def another_signature(source: object, found: str, board: Board, why: str) -> InputError:
    return InputError(
        f"{source} has another signature than {board.name}. {why}\n"
        f"  the board: {board.file.signature}\n  found:     {found}\n"
        f"Submit it to a board that fits, or make one with {new_board_call()}."
    )


def values_of(result: Result) -> Values:
    if result.distinct_videos < 2:
        raise InputError("A board needs at least two test videos.")
    metrics = {}
    for name in result.metrics:
        mean, low, high, _ = result.estimate(name)
        ends = (mean, mean) if low is None or high is None else (low, high)
        metrics[name] = MetricValue(mean=rounded(mean), low=rounded(ends[0]), high=rounded(ends[1]))
    return Values(
        signature=result.signature,
        metrics=metrics,
        runs=[{name: rounded(value) for name, value in means.items()} for means in result.run_metrics],
        videos=[
            VideoValues(
                fold=row.fold,
                video=row.video,
                group=row.group,
                category=row.category,
                metrics={m: rounded(v) for m, v in row.values.items()},
            )
            for row in result.videos
        ],
    )


def _as_version_1(result: Result, request: Request) -> Result:
    """A board of version 1 counts an undefined mAP as 0. It goes on doing so, to keep its entries comparable."""
    zeros = {metric.name: 0.0 for metric in request.metrics if metric in Highlights.metrics}
    runs = tuple(tuple(row._replace(values=zeros | dict(row.values)) for row in rows) for rows in result.runs)
    metrics = tuple(metric for metric in request.metrics if metric in result.definitions or metric.name in zeros)
    return replace(result, runs=runs, definitions=metrics)
