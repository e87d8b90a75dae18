"""Boards inside a Markdown page, such as the README."""

import re
from dataclasses import replace
from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, read_text
from vsumbench.leaderboard.reproduce import is_reimplemented
from vsumbench.leaderboard.standings import Standings, standings
from vsumbench.report.table import Table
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
        return f"{block[1]}\n{_brief(table).to_markdown()}{END}"

    text, blocks = _BLOCK.subn(drawn, read_text(page))
    if not blocks:
        raise InputError(f"{page} has no place for a board. Add these two lines:\n{BEGIN}\n{END}")
    return text


def _brief(board: Standings) -> Table:
    """The scores and the verdict, with the cautions about the entries that are shown."""
    whole, entries = board.tables()[0], [entry for _, entry in board.verified]
    if not entries:
        return whole
    kept, (ranked, *references) = ["rank", "name", "features", *(m.name for m in board.metrics)], whole.sections
    marked = {entry.id for entry in entries if is_reimplemented(entry)}
    rows = [{**row, "name": f"{row['name']}, reimplemented"} if row.get("id") in marked else row for row in ranked]
    caption = [board.verdicts[entries[0].apart].sentences[0], *replace(board, entries=entries).cautions]
    columns = {key: whole.columns[key] for key in kept}
    return Table(columns, [rows, *references], f"{whole.title}, with its 95% interval over videos", caption)
