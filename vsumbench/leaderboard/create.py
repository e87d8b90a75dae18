"""Making a board."""

from collections.abc import Sequence
from dataclasses import replace as with_changes
from pathlib import Path

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike, validated, write_json
from vsumbench.core.home import check_name, writing
from vsumbench.core.outputs import OutputFile
from vsumbench.core.protocol import Protocol
from vsumbench.core.spec import dataset_spec
from vsumbench.core.split import Split
from vsumbench.formats.split_files import split_text
from vsumbench.leaderboard.boards import (
    BOARD_FILE,
    SPLIT_FILE,
    Board,
    boards_root,
    check_writable,
    open_board,
    refuse_synthetic,
)
from vsumbench.leaderboard.rescore import blank_result, board_request, reference_fields, reference_figures
from vsumbench.leaderboard.schema import VERSION, BoardFile, OwnMetric, document
from vsumbench.scoring.measures import METRICS, MetricNames, find_metric
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import PROTOCOLS, protocol_label
from vsumbench.scoring.request import Request


def split_name(given: object, split: Split) -> str:
    """A split that has a name is not copied: the published ones are not ours to pass on."""
    return split.name if given == split.name and not Path(split.name).is_file() else SPLIT_FILE


def new_board(
    name: str,
    dataset: Dataset | str,
    boards_folder: PathLike | None = None,
    *,
    split: Split | PathLike | None = None,
    protocol: Protocol | str | None = None,
    metrics: MetricNames = None,
    ranked_by: str | None = None,
    title: str | None = None,
    notes: str | None = None,
    replace: bool = False,
) -> Board:
    """Fix a signature and work out its reference rows. Without a split, the board tests every labelled video."""
    request = Request.of(dataset, split=split, protocol=protocol, metrics=metrics)
    dataset, loaded, protocol = request.dataset, request.split, request.protocol
    folder = check_writable(boards_root(boards_folder) / check_name(name, "board"))
    refuse_synthetic(dataset, loaded)
    request = with_changes(request, metrics=request.metrics or tuple(blank_result(request).shown_metrics))
    blank, names = blank_result(request), [metric.name for metric in request.metrics]
    ranked_by = ranked_by or (protocol.ranked_by if protocol.ranked_by in names else names[0])
    own = [metric for metric in request.metrics if metric.name not in METRICS]
    content = {
        "title": title or f"{dataset.info.title or dataset.name}, {loaded.name if loaded else 'all videos'}",
        "notes": notes,
        "dataset": dataset.name,
        "split": split_name(split, loaded) if loaded else None,
        "protocol": protocol.name if protocol == PROTOCOLS.get(protocol.name) else protocol_label(protocol),
        "signature": blank.signature,
        "metrics": names,
        "own_metrics": [{field: getattr(metric, field) for field in OwnMetric.model_fields} for metric in own],
        "ranked_by": find_metric(ranked_by, request.metrics, "metric of this board").name,
        **reference_fields(reference_figures(blank, request, VERSION)),
    }
    return save_board(folder, validated(BoardFile, content, "The board"), loaded, replace)


def complete_board(name: str, boards_folder: PathLike | None = None, *, metrics: Sequence[Metric] = ()) -> Board:
    """Give a board that was written without the data its signature and reference rows. `metrics` are its own."""
    board = open_board(name, check_writable(boards_root(boards_folder)))
    if board.file.signature is not None:
        raise InputError(f"{name} is complete already. Its signature is {board.file.signature}")
    refuse_synthetic(board.dataset, board.split)
    request = board_request(board, metrics)
    held, whole = len(request.dataset.catalog.labelled_ids), dataset_spec(board.file.dataset).items
    if held < whole:
        raise InputError(f"The store has labels for {held:,} of {board.file.dataset}'s {whole:,} items. Get them all.")
    blank = blank_result(request)
    if not blank.standard:
        raise InputError(f"The store has other shots or annotations of {blank.dataset} than the standard ones.")
    fields = {"signature": str(blank.signature), **reference_fields(reference_figures(blank, request, VERSION))}
    return save_board(board.folder, board.file.model_copy(update=fields | {"version": VERSION}), None, replace=True)


def save_board(folder: Path, file: BoardFile, split: Split | None, replace: bool) -> Board:
    with writing(folder):
        if not replace and (folder / BOARD_FILE).exists():
            derived = {"version", "references", "reference_videos", "protocol"}  # from the signature
            if Board(folder).file.model_dump(exclude=derived) == file.model_dump(exclude=derived):
                return Board(folder)
            raise InputError(
                f"{folder} is another board already. Choose another name, or add {option('replace', True)}."
            )
        if split is not None and file.split == SPLIT_FILE:
            text, path = split_text(split), folder / SPLIT_FILE
            OutputFile(path, "leaderboard new", replace).write(text)
        write_json(folder / BOARD_FILE, document(file))
    return Board(folder)
