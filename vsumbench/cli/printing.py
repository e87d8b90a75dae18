"""Tables and messages in the terminal. No cell is ever read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else "\N{REPLACEMENT CHARACTER}" for c in text)


def print_table(header: Sequence[str], *sections: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are text and the rest numbers; a blank line parts the sections."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for position, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="left" if position < left else "right", overflow="fold")
    for section in filter(None, map(list, sections)):
        if table.row_count:
            table.add_row()
        for row in section:
            table.add_row(*(Text(printable(cell)) for cell in row))
    # A pipe has no width, and a wrapped row would break whoever reads it.
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 400)
    console.print(table)


def print_json(value: Any) -> None:
    """In ASCII, so that it survives whatever encoding the pipe has."""
    print(json.dumps(value, indent=1, allow_nan=False))


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)
