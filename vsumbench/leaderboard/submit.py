"""Adding an entry to a board, and writing its predictions out again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as with_changes
from pathlib import Path
from typing import Any, Unpack

from vsumbench.core.arrays import named_digest
from vsumbench.core.choices import EpochChoice
from vsumbench.core.errors import InputError, counted, listed, option, spelled, unknown_name
from vsumbench.core.files import PathLike, validated, visible, write_json, write_text
from vsumbench.core.home import writing
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import EPOCH_CHOICES, Provenance
from vsumbench.core.split import Split
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.run_folder import PREDICTIONS, SPLIT, recorded_config, seed_folder
from vsumbench.formats.split_files import split_text
from vsumbench.leaderboard.boards import (
    ENTRIES,
    Board,
    boards_root,
    check_writable,
    new_board_call,
    open_board,
    open_boards,
    read_file,
    refuse_synthetic,
)
from vsumbench.leaderboard.links import Copies, links_to, read_linked
from vsumbench.leaderboard.packing import Arrays, pack, read_arrays, unpack, write_arrays
from vsumbench.leaderboard.rescore import board_request, score_runs
from vsumbench.leaderboard.schema import Description, Entry, Links, Values, document
from vsumbench.scoring.evaluate import Evaluation, check_epoch_applies
from vsumbench.scoring.method import Run, Source, read_method, shared_provenance
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.request import BEST_ON_TEST, LAST, VALIDATION, ReadingOptions, Request, check_options
from vsumbench.store.library import open_dataset
from vsumbench.store.named_splits import load_split


@dataclass(frozen=True)
class Submission:
    """What `submit` returns. Print it for the entry's scores and files."""

    board: Board
    entry: Entry
    action: str  # Added, Replaced or Unchanged

    def __str__(self) -> str:
        board, entry, means = self.board, self.entry, self.entry.figures.metrics
        scores = ", ".join(f"{m.label} {means[m.name].mean:z.4f}" for m in board.metrics if m.name in means)
        kept = str(board.predictions_path(entry))
        if entry.links:
            check = spelled("vb.check_boards", "`vsumbench leaderboard check`")
            kept = f"It links to {counted(len(entry.links.files), 'file')}; {check} tries the URLs."
        return (
            f"{self.action}: {entry.method} ({entry.features}, {counted(len(entry.seeds), 'run')}) on {board.name}: "
            f"{scores}\nHeld out: {entry.held_out}. Epoch: {entry.provenance.epoch_label}"
            f"{', so it ranks apart' if entry.apart else ''}.\n"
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
    paths: Source,
    board: str | None = None,
    boards_folder: PathLike | None = None,
    *,
    method: str | None = None,
    features: str | None = None,
    epoch_choice: EpochChoice | None = None,
    seeds: Sequence[int] | None = None,
    paper: str | None = None,
    code: str | None = None,
    notes: str | None = None,
    run_by: str | None = None,
    link: str | Sequence[str] = (),
    metrics: Sequence[Metric] = (),
    replace: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Submission:
    """Score one method's runs, and store them as an entry of a board.

    A folder from `run` knows its board and its description. Other predictions need `board`, `method`, `features`
    and `epoch_choice`.

    Args:
        paths: Whatever `evaluate` takes. For several seeds, give a path for each, or a folder of `seed0`, `seed1`, ...
        board: The board's name.
        boards_folder: Where the boards are. The boards of an installed package are never written to.
        method: The name to show.
        features: What the model sees, such as `"googlenet"` or `"none"`.
        epoch_choice: How the epoch was chosen. In a folder of epochs, it also picks the epoch. Entries with `"test"`
            or `"unknown"` are ranked apart.
        seeds: The seed of each run, in order.
        paper: A citation or a URL.
        code: The URL of the code.
        notes: A line to show with the entry.
        run_by: `"authors"`, `"third party"` or `"vsumbench"`.
        link: The https URL of each path. The entry then links to the files and keeps no copy.
        metrics: The board's own metrics, if it has any.
        replace: Overwrite an entry that has the same method, features, preset and settings.
        **reading: The keywords of `evaluate` that say how files are read, such as `epoch` and `time_base`.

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
    check_options(reading, ReadingOptions, "submit")
    if epoch_choice not in (None, *EPOCH_CHOICES):
        raise unknown_name("way to choose an epoch", str(epoch_choice), EPOCH_CHOICES)
    given = read_method(paths, reading.get("column"))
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
    record = shared_provenance([run.provenance for run in runs], given.path)
    if request.split is not None and target.split is None:
        raise InputError(f"{given.path} was trained with the split {request.split.name}; {target.name} has none.")
    if given.has_epochs and (record.epoch not in (LAST, VALIDATION, BEST_ON_TEST) or (epoch is None and epoch_choice)):
        record = with_changes(record, epoch=None)  # the files do not show how it was chosen: the submitter says
    declared = {"method": method, "features": features, "epoch_choice": epoch_choice, "seeds": seeds}
    declared |= {"paper": paper, "code": code, "notes": notes, "rescale": request.rescale, "run_by": run_by}
    if (model := recorded_config(given.runs[0].folder).get("model")) != (method or record.method):
        declared["model"] = model
    description = describe(declared, record, [run.provenance.seed for run in runs])
    values = score_runs(target, runs, with_changes(request, epoch=None), target.file.version)
    arrays, links = pack(runs), None
    if link:
        links = links_to(given, chosen, [link] if isinstance(link, str) else link, request)
        again = read_linked(links, request, Copies([run.path for run in given.runs if run.path]))
        if named_digest(pack(again)) != named_digest(arrays):
            raise InputError(
                f"The files in {given.path} give other predictions without the rest of their folder. "
                f"Leave out {option('link')}."
            )
    return store(target, description, arrays, values, replace, links)


def _own_board(run: Run, boards_folder: PathLike | None) -> Board:
    dataset = run.read().dataset
    split = run.own_split(open_dataset(dataset)) if dataset else None
    if dataset is None or split is None:
        names = listed((board.name for board in open_boards(boards_folder)), 30)
        raise InputError(f"{run.path} has no split beside it. Name a board with {option('board')}: {names}.")
    return board_for(dataset, split, boards_folder)


def describe(declared: Mapping[str, Any], record: Provenance, seeds: Sequence[int | None]) -> Description:
    """The submitter's words override the run's record, except for how the epoch was chosen."""
    if record.synthetic:
        raise InputError("This run used synthetic data, which never enters a leaderboard.")
    choice = record.epoch if record.epoch in EPOCH_CHOICES else None
    if choice and declared.get("epoch_choice") not in (None, choice):
        raise InputError(f"The run records its epoch's choice as {choice!r}. Leave out {option('epoch_choice')}.")
    recorded = {name: value for name, value in record.to_dict().items() if name in Description.model_fields}
    recorded |= {"epoch_choice": choice, "seeds": seeds}
    fields = {name: value for part in (recorded, declared) for name, value in part.items() if value is not None}
    needed = {
        "method": option("method"),
        "features": f"{option('features')} (what the model sees, such as googlenet, or none)",
        "epoch_choice": f"{option('epoch_choice')} (how the epoch was chosen: {', '.join(EPOCH_CHOICES)})",
    }
    if missing := [words for field, words in needed.items() if field not in fields]:
        raise InputError(f"The predictions do not describe themselves. Give {listed(missing)}.")
    description = validated(Description, fields, "The entry")
    known = [seed for seed in description.seeds if seed is not None]
    if len(description.seeds) != len(seeds) or len(set(known)) < len(known):
        raise InputError(
            f"Found {counted(len(seeds), 'run')} and the seeds {listed(description.seeds)}. Each run needs a seed "
            "of its own."
        )
    return description


def store(
    board: Board, description: Description, arrays: Arrays, values: Values, replace: bool, links: Links | None = None
) -> Submission:
    """The entry's JSON is written last and in one step, so a killed submission leaves the board as it was."""
    content: Mapping[str, Any] = dict(description) | {"predictions": named_digest(arrays), "figures": values}
    entry = validated(Entry, {**content, "links": links}, "The entry")
    path = board.entry_path(entry.id)
    with writing(check_writable(board.folder)):
        action = "Replaced" if path.exists() else "Added"
        if path.exists() and not replace:
            if not _same(read_file(Entry, path), entry):
                raise InputError(
                    f"{board.name} has another entry of {entry.method} with {entry.features} features: {path}. "
                    f"Give {option('replace', True)} to overwrite it, or another {option('method')} to keep both."
                )
            action = "Unchanged"
        if links is None:
            write_arrays(arrays, board.predictions_path(entry))
        write_json(path, document(entry))
        for stale in (board.folder / ENTRIES).glob(f"{entry.id}.*.npz"):
            if links or stale.name != entry.predictions_file:
                stale.unlink()
    return Submission(board, entry, action)


def _same(stored: Entry, new: Entry) -> bool:
    """An entry of version 1 lacks what later ones record of the training."""
    later = {"version", "model", "features_digest", "held_out", "validation_held_out"} if stored.version == 1 else set()
    return stored.model_dump(exclude={"figures", *later}) == new.model_dump(exclude={"figures", *later})


def entry_runs(board: Board, entry: Entry, copies: Copies) -> list[Predictions]:
    """The predictions that were submitted, from the board or from where the entry links to."""
    path = board.predictions_path(entry)
    if entry.links is None:
        return unpack(read_arrays(path, entry.predictions), path)
    request = Request.of(board.dataset, split=board.split, rescale=entry.rescale)
    arrays = pack(read_linked(entry.links, request, copies))
    if named_digest(arrays) != entry.predictions:
        raise InputError("The linked files do not hold the predictions that were submitted.")
    return unpack(arrays, board.entry_path(entry.id))


def export_entry(
    board: str,
    entry: str,
    output: PathLike,
    boards_folder: PathLike | None = None,
    copies: PathLike | Sequence[PathLike] = (),
) -> list[Path]:
    """Write folders that `score`, `compare` and `submit` read: `output` itself, or seed0, seed1, ... in it."""
    source, output = open_board(board, boards_folder), Path(output)
    found, split = source.entry(entry), source.split
    if source.file.task != "summarization":
        raise InputError(f"The entries of {board} hold predicted classes, not scores. Only scores can be exported.")
    if output.exists() and (not output.is_dir() or visible(output)):
        raise InputError(f"{output} is not an empty folder. Choose another.")
    runs = entry_runs(source, found, Copies(copies))
    numbers = [seed for seed in found.seeds if seed is not None] if None not in found.seeds else range(len(runs))
    folders = [output] if len(runs) == 1 else [seed_folder(output, number) for number in numbers]
    for run, seed, folder in zip(runs, found.seeds, folders, strict=True):
        record = with_changes(found.provenance, seed=seed)
        if split is not None:
            write_text(folder / SPLIT, split_text(split))
            record = with_changes(record, split=split.name, split_digest=split.digest)
        write_text(
            folder / PREDICTIONS, predictions_text(with_changes(run, dataset=source.file.dataset, provenance=record))
        )
    return folders
