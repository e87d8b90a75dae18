"""Boards inside a Markdown page, such as the README."""

import re
from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, read_text
from vsumbench.leaderboard.standings import standings
from vsumbench.scoring.boards.folder import open_board

BEGIN, END = "<!-- leaderboard: BOARD, top N, METRIC,METRIC -->", "<!-- end of leaderboard -->"
# A block never reaches over the start of the next, so that a lost end mark deletes no prose.
_BLOCK = re.compile(
    rf"^(<!-- leaderboard: (\S+), top ([1-9]\d*), (\S+) -->)\n(?:(?!<!-- leaderboard:).*\n)*?{END}$", re.MULTILINE
)


def with_current_boards(page: Path, boards_folder: PathLike | None = None) -> str:
    """The page's text, with the board between each pair of marks redrawn."""

    def drawn(block: re.Match[str]) -> str:
        table = standings(open_board(block[2], boards_folder), shown=block[4].split(",")).top(int(block[3]))
        return f"{block[1]}\n{table.to_markdown()}{END}"

    text, blocks = _BLOCK.subn(drawn, read_text(page))
    if not blocks:
        raise InputError(f"{page} has no place for a board. Add these two lines:\n{BEGIN}\n{END}")
    return text
