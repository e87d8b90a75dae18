"""Computing a board's scores. `submit` stores what this returns, and `check` compares with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from vsumbench.core.errors import InputError, listed, spelled
from vsumbench.core.predictions import Predictions
from vsumbench.core.spec import dataset_spec
from vsumbench.core.split import split_key
from vsumbench.scoring.boards.folder import Board, new_board_call
from vsumbench.scoring.boards.schema import VERSION
from vsumbench.scoring.boards.upgrade import as_earlier
from vsumbench.scoring.comparison import CHANCE_ROWS, judges_f
from vsumbench.scoring.evaluation import Evaluation
from vsumbench.scoring.measures import METRICS, measures_of
from vsumbench.scoring.method import Method, Run, read_method
from vsumbench.scoring.metric import CONSTANT, HUMAN, OTHERS_MEAN, PUBLISHED_HUMAN, Metric
from vsumbench.scoring.references import shared_references
from vsumbench.scoring.request import ReadingOptions, Request
from vsumbench.scoring.result import Result

GOAL_ROWS = (HUMAN, "full videos")  # the level to reach


def board_request(board: Board, own: Sequence[Metric] = (), **reading: Unpack[ReadingOptions]) -> Request:
    """`own` brings the functions of the board's own metrics."""
    known = METRICS | {metric.name: metric for metric in own}
    if lacking := [metric.name for metric in board.metrics if metric.name not in known]:
        give = spelled("Give its vb.Metric in metrics=.", "Use vb.submit or vb.check_boards in Python, with metrics=.")
        raise InputError(f"{board.name} has the metric {listed(lacking)}, whose function it cannot store. {give}")
    metrics = [known[metric.name] for metric in board.metrics]
    return Request.of(board.dataset, split=board.split, protocol=board.file.protocol, metrics=metrics, **reading)


def blank_result(request: Request) -> Result:
    """The result of constant scores. It has the same signature and reference rows as any entry."""
    dataset, split = request.dataset, request.split
    ids = dataset.catalog.labelled_ids if split is None else [split_key(k)[1] for f in split.folds for k in f.test]
    scores = {id: np.broadcast_to(0.5, dataset[id].n_frames) for id in ids}
    return Evaluation(read_method(scores), replace(request, kind="scores")).result


def reference_results(
    blank: Result, request: Request, board: Board | None = None, version: int = VERSION
) -> dict[str, Result]:
    """Leaves out "human, as published". That row ranks segment numbers, so no model compares with it."""
    zeros = [METRICS[name] for name in board.file.undefined_as_zero] if board else []
    rows = {
        name: row for name, row in shared_references(blank, request.dataset).rows.items() if name != PUBLISHED_HUMAN
    }
    return stored_references(
        {name: as_earlier(row, version, [] if name in (HUMAN, OTHERS_MEAN) else zeros) for name, row in rows.items()}
    )


def stored_references(rows: Mapping[str, Result]) -> dict[str, Result]:
    """Only the rows that entries are tested against keep their videos."""
    stored = {}
    for name, row in rows.items():
        tested = any(map(judges_f, row.definitions)) if name == CONSTANT else name in CHANCE_ROWS + GOAL_ROWS
        stored[name] = stored_result(row) if tested else replace(stored_result(row), runs=((),))
    return stored


def stored_result(result: Result) -> Result:
    """What a board keeps: each video's mean over the runs, each run's means, and the intervals."""
    if result.distinct_videos < 2:
        raise InputError("A board needs at least two test videos.")
    intervals = {
        name: (mean, mean) if low is None or high is None else (low, high)
        for name, (mean, low, high, _) in result.estimates.items()
    }
    notes = tuple(result.answers.notes())
    return replace(result, runs=(result.videos,), run_means=tuple(result.run_metrics), intervals=intervals, notes=notes)


def score_runs(board: Board, runs: Sequence[Predictions], request: Request, version: int = VERSION) -> Result:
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
    if not result.signature.agrees_with(board.signature) or result.signature.of_data.marks != board.signature.marks:
        raise another_signature(runs[0].source, result.signature, board, _why_another(result, board))
    zeros = [metric for metric in request.metrics if metric.name in board.file.undefined_as_zero]
    return stored_result(as_earlier(result, version, zeros))


def _why_another(result: Result, board: Board) -> str:
    name = result.dataset
    held, whole = len(board.dataset.catalog.ids), dataset_spec(name).items
    if held < whole:
        get = spelled(f"vb.get_data({name!r})", f"`vsumbench data get {name}`")
        return (
            f"The store has only {held:,} of the {whole:,} items of {name}, and the board's split also names the "
            f"training items. Import the whole release with {get}, and submit again."
        )
    return "" if result.standard else f"The store's shots or annotations of {name} are not the standard ones."


def another_signature(source: object, found: str, board: Board, why: str) -> InputError:
    return InputError(
        f"{source} has another signature than {board.name}. {why}\n"
        f"  the board: {board.file.signature}\n  found:     {found}\n"
        f"Submit it to a board that fits, or make one with {new_board_call()}."
    )
