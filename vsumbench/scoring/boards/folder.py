"""A board is a folder, with a file of its own for each entry and each paper, so that additions never conflict."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from vsumbench.core.array_files import damage_named
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, spelled, unknown_name
from vsumbench.core.files import PathLike, check_format, read_json, shipped, validated, visible
from vsumbench.core.split import Split
from vsumbench.scoring.accuracy import accuracies
from vsumbench.scoring.boards.schema import VERSION, BoardFile, Entry, Reported
from vsumbench.scoring.boards.upgrade import upgraded_board, upgraded_entry
from vsumbench.scoring.measures import METRICS
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.signature import Signature
from vsumbench.store.library import open_dataset
from vsumbench.store.named_splits import load_split

BOARD_FILE, SPLIT_FILE, ENTRIES, REPORTED = "board.json", "split.json", "entries", "reported"
File = TypeVar("File", BoardFile, Entry, Reported)


def read_document(kind: type[File], path: Path) -> dict[str, Any]:
    """A file's content in today's form. Its `version` stays the one that was stored."""
    content: dict[str, Any] = read_json(path)
    check_format(content, kind.model_fields["format"].default, VERSION, path)
    if content["version"] == VERSION or kind is Reported:
        return content
    with damage_named(path):
        if kind is BoardFile:
            return upgraded_board(content)
        return upgraded_entry(content, read_json(path.parents[1] / BOARD_FILE).get("own_metrics", []))


def read_board_file(kind: type[File], path: Path) -> File:
    return validated(kind, read_document(kind, path), path)


@dataclass(frozen=True)
class Board:
    """A board's folder. `file` is its board.json, and `entries()` reads its entries."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def file(self) -> BoardFile:
        return read_board_file(BoardFile, self.folder / BOARD_FILE)

    @cached_property
    def dataset(self) -> Dataset:
        return open_dataset(self.file.dataset)

    @cached_property
    def split(self) -> Split | None:
        name = self.file.split
        return None if name is None else load_split(self.folder / name if name == SPLIT_FILE else name, self.dataset)

    @property
    def signature(self) -> Signature:
        return self.require_signature()

    def require_signature(self) -> Signature:
        if self.file.signature is None:
            complete = spelled(f"vb.complete_board({self.name!r})", f"`vsumbench leaderboard complete {self.name}`")
            raise InputError(f"{self.name} has no signature yet, so it takes no entries. Give it one with {complete}.")
        return Signature(self.file.signature)

    @property
    def is_shipped(self) -> bool:
        return self.folder.resolve().parent == boards_root(None).resolve()

    @cached_property
    def metrics(self) -> list[Metric]:
        known = METRICS | {own.name: Metric(**own.model_dump()) for own in self.file.own_metrics}
        if self.file.task == "classification":
            known = accuracies(self.file.metrics)
        if unknown := [name for name in self.file.metrics if name not in known]:
            raise unknown_name(f"metric in {self.folder / BOARD_FILE}:", unknown[0], known)
        return [known[name] for name in self.file.metrics]

    def paths(self, part: str) -> list[Path]:
        folder = self.folder / part
        return [path for path in visible(folder) if path.suffix == ".json"] if folder.is_dir() else []

    def entry_path(self, id: str) -> Path:
        return self.folder / ENTRIES / f"{id}.json"

    def predictions_path(self, entry: Entry) -> Path:
        return self.folder / ENTRIES / entry.predictions_file

    def entries(self) -> list[Entry]:
        return [read_board_file(Entry, path) for path in self.paths(ENTRIES)]

    def entry(self, name: str) -> Entry:
        """By id, or by method if only one entry has it."""
        entries = self.entries()
        found = [e for e in entries if e.id == name] or [e for e in entries if e.method.casefold() == name.casefold()]
        if len(found) > 1:
            raise InputError(
                f"{self.name} has several entries of {name!r}: {', '.join(e.id for e in found)}. Name one."
            )
        if not found:
            raise unknown_name(f"entry of {self.name}", name, [entry.id for entry in entries])
        return found[0]

    def predictions_at(self, entry: Entry) -> list[str]:
        """The URLs of an entry's linked predictions, or else the path of its stored ones."""
        return [link.url for link in entry.links.files] if entry.links else [str(self.predictions_path(entry))]

    def reported(self) -> list[Reported]:
        return [read_board_file(Reported, path) for path in self.paths(REPORTED)]


def boards_root(folder: PathLike | None) -> Path:
    return shipped("leaderboards") if folder is None else Path(folder)


def new_board_call() -> str:
    return spelled("vb.new_board", "`vsumbench leaderboard new`")


def refuse_synthetic(dataset: Dataset, split: Split | None = None) -> None:
    others = [open_dataset(name) for name in (split.datasets if split else ()) if name != dataset.name]
    for used in (dataset, *others):
        if used.info.synthetic:
            raise InputError(f"{used.name} is synthetic, and synthetic data never enters a leaderboard.")


def check_writable(folder: Path) -> Path:
    if folder.resolve().is_relative_to(Path(__file__).resolve().parents[2]):
        raise InputError(
            "These boards are part of the installed package, which is never written to. Give "
            f"{spelled('boards_folder=', '--boards FOLDER')}: the leaderboards folder of a vsumbench checkout, or a "
            f"private one made with {new_board_call()}."
        )
    return folder


def open_boards(folder: PathLike | None = None, only: str | None = None) -> list[Board]:
    """The boards in a folder, by default the shipped ones. With `only`, just the board of that name."""
    if only:
        return [open_board(only, folder)]
    root = boards_root(folder)
    if (root / BOARD_FILE).is_file():
        return [Board(root.resolve())]
    # A folder that has lost its board.json must not drop out of `check` unnoticed.
    inside = visible(root) if root.is_dir() else []
    boards = [Board(path) for path in inside if (path / BOARD_FILE).is_file() or (path / ENTRIES).is_dir()]
    if not boards:
        raise InputError(f"{root} holds no boards. Make one with {new_board_call()}.")
    return boards


def open_board(name: str, folder: PathLike | None = None) -> Board:
    boards = {board.name: board for board in open_boards(folder)}
    if name not in boards:
        raise unknown_name("board", name, boards)
    return boards[name]


def find_on_board(text: str, folder: PathLike | None) -> tuple[Board, Entry | None]:
    """From `BOARD`, `BOARD:ENTRY` or an entry's file. BOARD is a name or a folder; ENTRY is an id or a method."""
    if (path := Path(text).absolute()).is_file():
        return Board(path.parents[1].resolve()), read_board_file(Entry, path)
    cuts = [(text, None), *((text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == ":")]
    boards = {board.name: board for board in open_boards(folder)}
    for name, entry in cuts:
        board = Board(Path(name).resolve()) if (Path(name) / BOARD_FILE).is_file() else boards.get(name)
        if board is not None:
            return board, None if entry is None else board.entry(entry)
    raise InputError(f"{text} is not there. Check the path, or give BOARD:ENTRY with one of {listed(boards, 5)}.")
