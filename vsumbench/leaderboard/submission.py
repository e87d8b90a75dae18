"""Adding an entry to a board."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as with_changes
from typing import Any

from vsumbench.core.arrays import named_digest
from vsumbench.core.errors import InputError, counted, listed, unknown_name
from vsumbench.core.files import PathLike, validated, write_json
from vsumbench.core.home import writing
from vsumbench.core.predictions import Kind, Predictions
from vsumbench.core.split import Split, split_key
from vsumbench.core.time_base import TimeBase
from vsumbench.formats.prediction_folders import read_predictions
from vsumbench.leaderboard.boards import ENTRIES, Board, boards_root, check_writable, open_board, open_boards, read_file
from vsumbench.leaderboard.creating import refuse_synthetic
from vsumbench.leaderboard.declared import describe
from vsumbench.leaderboard.figures import another_signature, score_runs
from vsumbench.leaderboard.packing import Arrays, pack, write_arrays
from vsumbench.leaderboard.schema import EPOCH_CHOICES, Description, Entry, Figures, document
from vsumbench.scoring.epochs import BEST_ON_TEST, LAST, VALIDATION
from vsumbench.scoring.markup import METRIC_TITLES
from vsumbench.scoring.runs import Run, find_runs, tested
from vsumbench.store.library import open_dataset
from vsumbench.store.named_splits import load_split

_EPOCH_OF = {"last": LAST, "validation": VALIDATION, "test": BEST_ON_TEST}


@dataclass(frozen=True)
class Submission:
    board: Board
    entry: Entry
    action: str  # Added, Replaced or Unchanged

    def __str__(self) -> str:
        entry = self.entry
        figures = ", ".join(f"{METRIC_TITLES.get(m, m)} {f.mean:z.4f}" for m, f in entry.figures.metrics.items())
        apart = f"\nIt ranks apart (choice of epoch: {EPOCH_CHOICES[entry.epoch_choice]})." * entry.apart
        return (
            f"{self.action}: {entry.method} ({entry.features}, {counted(len(entry.seeds), 'run')}) on "
            f"{self.board.name}: {figures}{apart}\n"
            f"  {self.board.entry_path(entry.id)}\n  {self.board.predictions_path(entry)}"
        )


def board_for(dataset: str, split: Split | PathLike, boards_folder: PathLike | None = None) -> Board:
    """The one board that takes runs on this split, if it may be written to."""
    check_writable(boards_root(boards_folder))
    target = open_dataset(dataset)
    split = load_split(split, target)
    refuse_synthetic(target, split)
    boards = [
        board
        for board in open_boards(boards_folder)
        if board.file.task == "summarization"
        and board.file.dataset == target.name
        and f"#{split.digest}|" in board.file.signature
    ]
    if len(boards) > 1:
        raise InputError(f"Several boards take this run: {listed(b.name for b in boards)}. Name one with --board.")
    if not boards:
        raise InputError(
            f"No board in {boards_root(boards_folder)} has the split {split.name}#{split.digest} of {target.name}. "
            "Make one with `vsumbench leaderboard new`."
        )
    return boards[0]


def submit_run(run_folder: PathLike, boards_folder: PathLike | None = None, *, replace: bool = False) -> Submission:
    """Submit what `vsumbench run` wrote, to the board of its dataset and split."""
    return submit(run_folder, boards_folder=boards_folder, replace=replace)


def submit(
    paths: PathLike | Sequence[PathLike],
    board: str | None = None,
    boards_folder: PathLike | None = None,
    *,
    method: str | None = None,
    features: str | None = None,
    epoch_choice: str | None = None,
    seeds: Sequence[int] | None = None,
    paper: str | None = None,
    code: str | None = None,
    notes: str | None = None,
    epoch: int | None = None,
    select_by: str | None = None,
    rescale: str | None = None,
    time_base: TimeBase | None = None,
    kind: Kind | None = None,
    replace: bool = False,
) -> Submission:
    """Score one method's runs, a path for each or a folder of seeds, and store them as one entry.

    In a folder of epochs, `epoch_choice` also picks the epoch, unless `epoch` names it.
    """
    check_writable(boards_root(boards_folder))
    if epoch_choice not in (None, *EPOCH_CHOICES):
        raise unknown_name("way to choose an epoch", str(epoch_choice), EPOCH_CHOICES)
    runs = [run for path in ([paths] if isinstance(paths, str | os.PathLike) else paths) for run in find_runs(path)]
    if not runs or len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("Give each run's predictions once.")
    target = open_board(board, boards_folder) if board else _own_board(runs[0], boards_folder)
    if target.file.task != "summarization":
        raise InputError(f"{target.name} takes the file that `vsumbench classify --json` prints.")
    refuse_synthetic(target.dataset, target.split)

    options = {"protocol": target.file.protocol, "rescale": rescale, "time_base": time_base, "kind": kind}
    wanted = _EPOCH_OF.get(epoch_choice or "") if epoch is None else epoch
    predictions, recorded = [], []
    for run in runs:
        own_split = _check_split(run, target)
        read, taken = run.read(target.dataset, target.split, wanted, options | {"select_by": select_by})
        if epoch is not None and taken is None:
            raise InputError(f"{run.path} is not a folder of epochs. Leave out --epoch.")
        if not own_split:
            _check_named_split(read, target)
        read = with_changes(read, time_base=time_base or read.time_base, kind=kind or read.kind)
        predictions.append(tested(read, target.dataset, target.split))
        implied = {"epoch": "last"} if taken == LAST and epoch_choice is None else {}
        recorded.append({"seed": run.seed} | implied | dict(read.meta))
    given = {"method": method, "features": features, "epoch_choice": epoch_choice, "seeds": seeds}
    description = describe(given | {"paper": paper, "code": code, "notes": notes, "rescale": rescale}, recorded)
    return store(target, description, pack(predictions), score_runs(target, predictions, rescale), replace)


def _own_board(run: Run, boards_folder: PathLike | None) -> Board:
    dataset = read_predictions(run.path).dataset
    split = run.own_split(open_dataset(dataset)) if dataset else None
    if dataset is None or split is None:
        names = listed((board.name for board in open_boards(boards_folder)), 30)
        raise InputError(f"{run.path} does not say which split it was made with. Name a board with --board: {names}.")
    return board_for(dataset, split, boards_folder)


def _another_split(source: object, name: str, board: Board) -> InputError:
    return another_signature(source, f"split:{name}", board, "It was made with another split.")


def _check_split(run: Run, board: Board) -> bool:
    """Settings share their test videos, so only the run's record can tell them apart. Returns whether it has one."""
    own = run.own_split(board.dataset)
    if own is not None:
        refuse_synthetic(board.dataset, own)
        if board.split is None or own.digest != board.split.digest:
            raise _another_split(run.path, f"{own.name}#{own.digest}", board)
    return own is not None


def _check_named_split(predictions: Predictions, board: Board) -> None:
    name = predictions.meta.get("split")
    if isinstance(name, str) and name != (board.split and board.split.name):
        raise _another_split(predictions.source, name, board)
    trained_on = predictions.meta.get("trained_on")
    if isinstance(trained_on, list) and board.split is not None:
        allowed = sorted({split_key(key)[0] for fold in board.split.folds for key in fold.training})
        if sorted(map(str, trained_on)) != allowed:
            raise InputError(
                f"{predictions.source} comes from training on {listed(trained_on)}; {board.name} is for training on "
                f"{listed(allowed)}. Submit it to that setting's board."
            )


def store(board: Board, description: Description, arrays: Arrays, figures: Figures, replace: bool) -> Submission:
    """The entry's JSON is written last and in one step, so a killed submission leaves the board as it was."""
    content: Mapping[str, Any] = dict(description) | {"predictions": named_digest(arrays), "figures": figures}
    entry = validated(Entry, content, "The entry")
    path = board.entry_path(entry.id)
    with writing(check_writable(board.folder)):
        action = "Replaced" if path.exists() else "Added"
        if path.exists() and not replace:
            if read_file(Entry, path).model_dump(exclude={"figures"}) != entry.model_dump(exclude={"figures"}):
                raise InputError(
                    f"{board.name} has another entry of {entry.method} with {entry.features} features: {path}. "
                    "Give --replace to overwrite it, or another --method to keep both."
                )
            action = "Unchanged"
        write_arrays(arrays, board.predictions_path(entry))
        write_json(path, document(entry))
        for stale in (board.folder / ENTRIES).glob(f"{entry.id}.*.npz"):
            if stale.name != entry.predictions_file:
                stale.unlink()
    return Submission(board, entry, action)
