"""A board as tables in the terminal."""

import textwrap
from typing import TYPE_CHECKING

from vsumbench.cli.printing import print_table

if TYPE_CHECKING:
    from vsumbench.leaderboard.standings import Standings


def print_standings(table: "Standings", metrics: list[str]) -> None:
    from vsumbench.leaderboard import tables

    file, header = table.board.file, tables.entry_header(metrics)
    print(f"{file.title}: ranked by {tables.title(table.metric)}, with its 95% interval over videos")
    print(f"{textwrap.fill(file.notes, 100)}\n" if file.notes else "")
    print_table(
        header, tables.entry_rows(table, table.verified, metrics), tables.reference_rows(table, metrics), left=4
    )
    print(f"\nSignature: {file.signature}")
    if table.apart:
        print(f"\n{tables.HEADINGS['apart']}\n")
        print_table(header, tables.entry_rows(table, table.apart, metrics), left=4)
    if table.reported:
        print(f"\n{tables.HEADINGS['reported']}\n")
        print_table(*tables.reported_table(table), left=2)
        print("\n" + "\n".join(textwrap.fill(note, 100) for note in tables.reported_notes(table)))
