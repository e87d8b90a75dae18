"""Adding an entry to a board, and writing its predictions out again."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as with_changes
from pathlib import Path
from typing import Any, TypedDict, Unpack

from vsumbench.core.arrays import named_digest
from vsumbench.core.choices import EpochChoice, SettingsChoice
from vsumbench.core.errors import InputError, check_options, counted, listed, option, spelled, unknown_name
from vsumbench.core.files import PathLike, validated, visible, write_json, write_text
from vsumbench.core.home import writing
from vsumbench.core.provenance import EPOCH_CHOICES
from vsumbench.core.split import Split
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.run_folder import PREDICTIONS, SPLIT, recorded_config, seed_folder
from vsumbench.formats.split_files import split_text
from vsumbench.leaderboard.rescore import board_request, score_runs
from vsumbench.scoring.boards.entry_runs import entry_runs
from vsumbench.scoring.boards.folder import (
    ENTRIES,
    Board,
    boards_root,
    check_writable,
    new_board_call,
    open_board,
    open_boards,
    read_board_file,
    refuse_synthetic,
)
from vsumbench.scoring.boards.links import Copies, links_to, read_linked
from vsumbench.scoring.boards.packing import Arrays, pack, write_arrays
from vsumbench.scoring.boards.schema import Entry, Links, document
from vsumbench.scoring.comparison import OWN_SEGMENTS_RULE
from vsumbench.scoring.evaluation import Evaluation, check_epoch_applies
from vsumbench.scoring.inputs import Given, open_input
from vsumbench.scoring.method import Run
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.request import BEST_ON_TEST, LAST, VALIDATION, ReadingOptions
from vsumbench.scoring.result import Result
from vsumbench.store.library import open_dataset
from vsumbench.store.named_splits import load_split


class Stated(TypedDict, total=False):
    """What a submitter says of an entry. `submit` describes each."""

    method: str | None
    listed_under: str | None
    features: str | None
    features_origin: str | None
    epoch_choice: EpochChoice | None
    settings_choice: SettingsChoice | None
    seeds: Sequence[int] | None
    paper: str | None
    code: str | None
    notes: str | None
    run_by: str | None


class SubmitOptions(Stated, ReadingOptions, total=False):
    """The keywords of `submit`."""


@dataclass(frozen=True)
class Submission:
    """What `submit` returns. Print it for the entry's scores and files."""

    board: Board
    entry: Entry
    action: str  # Added, Replaced or Unchanged

    def __str__(self) -> str:
        board, entry, means = self.board, self.entry, self.entry.result.metrics
        scores = ", ".join(f"{m.label} {means[m.name]:z.4f}" for m in board.metrics if m.name in means)
        kept = str(board.predictions_path(entry))
        if entry.links:
            check = spelled("vb.check_boards", "`vsumbench leaderboard check`")
            kept = f"It links to {counted(len(entry.links.files), 'file')}; {check} tries the URLs."
        runs = counted(len(entry.result.seeds), "run")
        return (
            f"{self.action}: {entry.method} ({entry.features}, {runs}) on {board.name}: "
            f"{scores}\nHeld out: {entry.result.held_out}. Epoch: {entry.provenance.epoch_label}"
            f"{'. Settings chosen: on test labels' if entry.provenance.settings_choice == 'test' else ''}"
            f"{', so it ranks apart' if entry.may_be_inflated else ''}."
            f"{f' {OWN_SEGMENTS_RULE}' if entry.result.own_segments else ''}\n"
            f"  {board.entry_path(entry.id)}\n  {kept}"
        )


def board_for(
    dataset: str, split: Split | PathLike, boards_folder: PathLike | None = None, name: str | None = None
) -> Board:
    """The board that takes runs on this split. If several do, `name` chooses. It must be writable."""
    check_writable(boards_root(boards_folder))
    target = open_dataset(dataset)
    split = load_split(split, target)
    refuse_synthetic(target, split)
    boards = [
        board
        for board in open_boards(boards_folder, name)
        if (board.file.task, board.file.dataset) == ("summarization", target.name)
        # `board.signature` raises for a board that has none. That should happen only if this is its split.
        and (board.file.signature or board.file.split == split.name)
        and board.signature.split_digest == split.digest
    ]
    if len(boards) > 1:
        names = listed(board.name for board in boards)
        raise InputError(f"Several boards take this run: {names}. Name one with {option('board')}.")
    if name and not boards:
        raise InputError(f"The board {name} does not have the split {split.name} of {target.name}. Name another.")
    if not boards:
        raise InputError(
            f"No board in {boards_root(boards_folder)} has the split {split.name}#{split.digest} of {target.name}. "
            f"Make one with {new_board_call()}."
        )
    return boards[0]


def submit(
    paths: Given,
    board: str | None = None,
    boards_folder: PathLike | None = None,
    *,
    link: str | Sequence[str] = (),
    metrics: Sequence[Metric] = (),
    replace: bool = False,
    **options: Unpack[SubmitOptions],
) -> Submission:
    """Score one method's runs, and store them as an entry of a board.

    A folder from `run` knows its board and its description. Other predictions need `board`, `method`, `features`
    and `epoch_choice`.

    Args:
        paths: Whatever `evaluate` takes, but for a result. For several seeds, give a path for each, or a folder of
            `seed0`, `seed1`, ...
        board: The board's name.
        boards_folder: Where the boards are. The boards of an installed package are never written to.
        link: The https URL of each path. The entry then links to the files and keeps no copy.
        metrics: The board's own metrics, if it has any.
        replace: Overwrite an entry that has the same method, features, preset and settings.
        **options: The keywords below, and those of `evaluate` that say how files are read, such as `time_base`.

    Keyword Args:
        method: The name to show.
        listed_under: The method whose page on the site lists the entry, if that has another name.
        features: What the model sees, such as `"googlenet"` or `"none"`.
        features_origin: Where those features come from.
        epoch_choice: How the epoch was chosen. In a folder of epochs, it also picks the epoch. Entries with `"test"`
            or `"unknown"` are ranked apart.
        settings_choice: How the settings or prompts were chosen: `"fixed"` beforehand, on `"validation"` videos, or on
            `"test"` labels, which ranks apart. A run that records `"test"` keeps it.
        seeds: The seed of each run, in order.
        paper: A citation or a URL.
        code: The URL of the code.
        notes: A line to show with the entry.
        run_by: `"authors"`, `"third party"` or `"vsumbench"`.

    Returns:
        The submission, with its `board`, its `entry` and its `action`: `"Added"`, `"Replaced"` or `"Unchanged"`.

    Raises:
        InputError: If the predictions do not fit the board's signature, show a leak, or come from synthetic data.

    Example:
        ```python
        # Needs your own predictions, and a board from vb.new_board.
        print(vb.submit("scores.json", "lab", "boards", method="My net", features="googlenet", epoch_choice="last"))
        ```
    """
    check_writable(boards_root(boards_folder))
    check_options(options, SubmitOptions, "submit")
    if (epoch_choice := options.get("epoch_choice")) not in (None, *EPOCH_CHOICES):
        raise unknown_name("way to choose an epoch", str(epoch_choice), EPOCH_CHOICES)
    opened = open_input(paths, options.get("column"), boards_folder)
    given, stated = opened.predictions(), options.copy()
    reading: Any = {name: value for name, value in options.items() if name in ReadingOptions.__annotations__}
    reading |= {name: value for name, value in opened.declared.items() if name in ReadingOptions.__annotations__}
    if opened.entry:
        reading["rescale"] = opened.entry.result.rescale
        stated["run_by"] = options.get("run_by") or opened.entry.run_by
        stated["listed_under"] = options.get("listed_under") or opened.entry.listed_under
    target = open_board(board, boards_folder) if board else _own_board(given.runs[0], boards_folder)
    if target.file.task != "summarization":
        raise InputError(f"{target.name} takes the JSON of `classify`.")
    target.require_signature()
    refuse_synthetic(target.dataset, target.split)
    evaluation = Evaluation(given, board_request(target, metrics, **reading))
    check_epoch_applies([evaluation])
    request, epoch = evaluation.request, evaluation.request.epoch
    if epoch is None and epoch_choice in (VALIDATION, BEST_ON_TEST):
        epoch = epoch_choice
    if (
        isinstance(epoch, int)
        and epoch_choice == LAST
        and any(max(run.epochs(fold), default=epoch) > epoch for run in given.runs for fold in run.files)
    ):
        raise InputError(f"{given.path} has later epochs than {epoch}, so that is not the last. Say how it was chosen.")
    chosen = evaluation.at(epoch)
    runs = [run.predictions for run in chosen]
    if request.split is not None and target.split is None:
        raise InputError(f"{given.path} was trained with the split {request.split.name}; {target.name} has none.")
    result = score_runs(target, runs, with_changes(request, epoch=None))
    if given.has_epochs and (result.epoch not in (LAST, VALIDATION, BEST_ON_TEST) or (epoch is None and epoch_choice)):
        # The files do not show how it was chosen: the submitter says.
        result = with_changes(result, provenance=with_changes(result.provenance, epoch=None))
    arrays, links = pack(runs), None
    if link:
        links = links_to(given, chosen, [link] if isinstance(link, str) else link, request)
        again = read_linked(links, request, Copies([run.path for run in given.runs if run.path]))
        if named_digest(pack(again)) != named_digest(arrays):
            raise InputError(
                f"The files in {given.path} give other predictions without the rest of their folder. "
                f"Leave out {option('link')}."
            )
    model = opened.entry.model if opened.entry else recorded_config(given.runs[0].folder).get("model")
    return store(target, new_entry(result, arrays, stated, model, links), arrays, replace)


def _own_board(run: Run, boards_folder: PathLike | None) -> Board:
    dataset = run.read().dataset
    split = run.own_split(open_dataset(dataset)) if dataset else None
    if dataset is None or split is None:
        names = listed((board.name for board in open_boards(boards_folder)), 30)
        raise InputError(f"{run.path} has no split beside it. Name a board with {option('board')}: {names}.")
    return board_for(dataset, split, boards_folder)


def new_entry(
    result: Result, arrays: Arrays, stated: Stated, model: str | None = None, links: Links | None = None
) -> Entry:
    """The submitter's words override the run's record, except for how the epoch was chosen."""
    record = result.provenance.with_settings_choice(stated.get("settings_choice"))
    if record.synthetic:
        raise InputError("This run used synthetic data, which never enters a leaderboard.")
    epoch = record.epoch if record.epoch in EPOCH_CHOICES else None
    if epoch and stated.get("epoch_choice") not in (None, epoch):
        raise InputError(f"The run records its epoch's choice as {epoch!r}. Leave out {option('epoch_choice')}.")
    described = ("method", "features", "features_origin", "paper", "code")
    words: Any = {name: stated.get(name) or getattr(record, name) for name in described}
    # The board fixes the split, and the result has each run's seed.
    record = with_changes(
        record, epoch=epoch or stated.get("epoch_choice"), seed=None, split=None, split_digest=None, **words
    )
    needed = {
        "method": option("method"),
        "features": f"{option('features')} (what the model sees, such as googlenet, or none)",
        "epoch": f"{option('epoch_choice')} (how the epoch was chosen: {', '.join(EPOCH_CHOICES)})",
    }
    if missing := [text for field, text in needed.items() if getattr(record, field) is None]:
        raise InputError(f"The predictions do not describe themselves. Give {listed(missing)}.")
    seeds = tuple(stated.get("seeds") or result.seeds)
    known = [seed for seed in seeds if seed is not None]
    if len(seeds) != len(result.seeds) or len(set(known)) < len(known):
        raise InputError(
            f"Found {counted(len(result.seeds), 'run')} and the seeds {listed(seeds)}. Each run needs a "
            "seed of its own."
        )
    content = {
        "result": with_changes(result, name=words["method"], provenance=record, seeds=seeds),
        "run_by": stated.get("run_by"),
        "listed_under": stated.get("listed_under"),
        "notes": stated.get("notes"),
        "model": None if model == record.method else model,
    }
    return validated(Entry, content | {"predictions": named_digest(arrays), "links": links}, "The entry")


def store(board: Board, entry: Entry, arrays: Arrays, replace: bool) -> Submission:
    """The entry's JSON is written last and in one step, so a killed submission leaves the board as it was."""
    path = board.entry_path(entry.id)
    with writing(check_writable(board.folder)):
        action = "Replaced" if path.exists() else "Added"
        if path.exists() and not replace:
            if _as_submitted(read_board_file(Entry, path)) != _as_submitted(entry):
                raise InputError(
                    f"{board.name} has another entry of {entry.method} with {entry.features} features: {path}. "
                    f"Give {option('replace', True)} to overwrite it, or another {option('method')} to keep both."
                )
            action = "Unchanged"
        if entry.links is None:
            write_arrays(arrays, board.predictions_path(entry))
        write_json(path, document(entry))
        for stale in (board.folder / ENTRIES).glob(f"{entry.id}.{'[0-9a-f]' * 8}.npz"):
            if entry.links or stale.name != entry.predictions_file:
                stale.unlink()
    return Submission(board, entry, action)


def _as_submitted(entry: Entry) -> list[object]:
    """The predictions and the submitter's words. Releases differ in what else they record of the training."""
    record, result = entry.provenance, entry.result
    words = [record.method, record.features, record.epoch, record.paper, record.code, entry.run_by, entry.notes]
    return [*words, entry.listed_under, result.seeds, result.rescale, entry.predictions, entry.links]


def export_entry(
    board: str,
    entry: str,
    output: PathLike,
    boards_folder: PathLike | None = None,
    copies: PathLike | Sequence[PathLike] = (),
) -> list[Path]:
    """Write folders that `score`, `compare` and `submit` read: `output` itself, or seed0, seed1, ... in it."""
    source, output = open_board(board, boards_folder), Path(output)
    found = source.entry(entry)
    if output.exists() and (not output.is_dir() or visible(output)):
        raise InputError(f"{output} is not an empty folder. Choose another.")
    runs, seeds = entry_runs(source, found, Copies(copies)), found.result.seeds
    numbers = range(len(runs)) if None in seeds else [seed for seed in seeds if seed is not None]
    folders = [output] if len(runs) == 1 else [seed_folder(output, number) for number in numbers]
    for run, folder in zip(runs, folders, strict=True):
        if source.split is not None:
            write_text(folder / SPLIT, split_text(source.split))
        write_text(folder / PREDICTIONS, predictions_text(run))
    return folders
