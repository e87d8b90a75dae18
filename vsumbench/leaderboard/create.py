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
from vsumbench.leaderboard.classes import class_references
from vsumbench.leaderboard.rescore import another_signature, blank_result, board_request, reference_results
from vsumbench.scoring.boards.folder import (
    BOARD_FILE,
    SPLIT_FILE,
    Board,
    boards_root,
    check_writable,
    open_board,
    refuse_synthetic,
)
from vsumbench.scoring.boards.schema import VERSION, BoardFile, OwnMetric, document
from vsumbench.scoring.measures import METRICS, MetricNames, find_metric
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import PROTOCOLS, protocol_label
from vsumbench.scoring.request import Request


def split_name(given: object, split: Split) -> str:
    """A named split is not copied into the board, because we may not redistribute the published ones."""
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
    """Make a board for one dataset, split and protocol, and compute its reference rows.

    Args:
        name: The name of the board's folder: lower-case letters, digits and `-`.
        dataset: A dataset or its name. Synthetic data is refused.
        boards_folder: The folder to make the board in. The boards of an installed package are never written to.
        split: A split, its name or its file. Without one, the board tests every labelled video.
        protocol: A protocol or its name. By default, the dataset's own.
        metrics: Names, or your own `Metric`s. By default, those that `score` shows.
        ranked_by: The metric that ranks the entries. By default, the protocol chooses.
        title: The name to show.
        notes: A line to show with the board.
        replace: Overwrite a different board of that name.

    Returns:
        The board, with its `name`, `folder` and `signature`.

    Example:
        ```python
        # Needs TVSum's annotations, which it downloads.
        board = vb.new_board("lab", "tvsum", "boards", split="canonical")
        print(board.signature)
        ```
    """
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
        "references": reference_results(blank, request),
    }
    return save_board(folder, validated(BoardFile, content, "The board"), loaded, replace)


def complete_board(name: str, boards_folder: PathLike | None = None, *, metrics: Sequence[Metric] = ()) -> Board:
    """Add the signature and the reference rows to a board that was written without the data.

    Such a board shows only reported rows. Once it is complete, it takes entries. A board of an earlier release
    gains the values that it lacks for tests against its reference rows.

    Args:
        name: The board's name.
        boards_folder: Where the boards are, such as the `leaderboards` folder of a checkout.
        metrics: The board's own metrics, if it has any.

    Returns:
        The completed board.

    Raises:
        InputError: If the board is already complete, or if the store lacks some of the dataset's labels.

    Example:
        ```python
        # Needs the whole release of Mr.HiSum in the store.
        vb.complete_board("mrhisum", "leaderboards")
        ```
    """
    board = open_board(name, check_writable(boards_root(boards_folder)))
    if board.file.signature is not None and board.file.version == VERSION:
        raise InputError(f"{name} is complete already. Its signature is {board.file.signature}")
    refuse_synthetic(board.dataset, board.split)
    if board.file.task == "classification":
        return save_board(
            board.folder,
            board.file.model_copy(update={"references": class_references(board.file, board.split)}),
            None,
            True,
        )
    request = board_request(board, metrics)
    held, whole = len(request.dataset.catalog.labelled_ids), dataset_spec(board.file.dataset).items
    if held < whole:
        raise InputError(f"The store has labels for {held:,} of {board.file.dataset}'s {whole:,} items. Get them all.")
    blank = blank_result(request)
    if not blank.standard:
        raise InputError(f"The store's shots or annotations of {blank.dataset} are not the standard ones.")
    if board.file.signature not in (None, blank.signature):
        raise another_signature("The store's data", blank.signature, board, "")
    fields = {"signature": str(blank.signature), "references": reference_results(blank, request, board)}
    return save_board(board.folder, board.file.model_copy(update=fields), None, replace=True)


def save_board(folder: Path, file: BoardFile, split: Split | None, replace: bool) -> Board:
    with writing(folder):
        if not replace and (folder / BOARD_FILE).exists():
            derived = {"version", "references", "undefined_as_zero", "protocol"}  # from the signature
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
