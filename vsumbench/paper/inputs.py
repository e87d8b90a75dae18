"""The inputs of `table` and `cite`: a run or other predictions, a saved result, a board, or an entry of one."""

from pathlib import Path
from typing import NamedTuple

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, has_format
from vsumbench.leaderboard.boards import BOARD_FILE, ENTRIES, Board, open_boards, read_file
from vsumbench.leaderboard.schema import Entry
from vsumbench.scoring.method import Method, read_method
from vsumbench.scoring.result import FORMAT as RESULT_FORMAT
from vsumbench.scoring.result import Result, load_result


class OnBoard(NamedTuple):
    board: Board
    entry: Entry | None = None  # None for the whole board

    @property
    def entries(self) -> list[Entry]:
        return [self.entry] if self.entry else self.board.entries()


Input = Result | PathLike


def find_on_board(text: str, boards_folder: PathLike | None) -> OnBoard | None:
    """`BOARD`, or `BOARD:ENTRY` with an entry's id or method."""
    name, colon, entry = text.partition(":")
    board = next((board for board in open_boards(boards_folder) if board.name == name), None)
    return None if board is None else OnBoard(board, board.entry(entry) if colon else None)


def open_input(source: Input, boards_folder: PathLike | None, column: str | None = None) -> Result | Method | OnBoard:
    """A path that exists comes before a board of the same name."""
    if isinstance(source, Result):
        return source
    path = Path(source).absolute()
    if not path.exists():
        if found := find_on_board(str(source), boards_folder):
            return found
        boards = ", ".join(board.name for board in open_boards(boards_folder))
        raise InputError(f"{source} is not a file, a folder, a BOARD or a BOARD:ENTRY. The boards are {boards}.")
    if (path / BOARD_FILE).is_file():
        return OnBoard(Board(path.resolve()))
    if path.parent.name == ENTRIES and (path.parents[1] / BOARD_FILE).is_file():
        return OnBoard(Board(path.parents[1].resolve()), read_file(Entry, path))
    return load_result(source) if has_format(path, RESULT_FORMAT) else read_method(source, column)
