"""The options by which every command shows its tables, and messages in the terminal."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vsumbench.core.choices import TableFormat
from vsumbench.core.errors import InputError
from vsumbench.report.cells import printable

if TYPE_CHECKING:
    from vsumbench.core.outputs import OutputFile
    from vsumbench.report.table import Tabular

_option = partial(typer.Option, rich_help_panel="Table")


def say(message: str) -> None:
    print(printable(message))


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


@dataclass
class Formats:
    """The options for a table without scores."""

    format: Annotated[TableFormat | None, _option(help="By default terminal.")] = None
    as_json: Annotated[bool, _option("--json", help="Short for --format json.")] = False

    def __post_init__(self) -> None:
        if self.as_json and self.format not in (None, "json"):
            raise InputError("Give --json or --format, not both.")
        self.format = "json" if self.as_json else self.format or "terminal"

    def tell(self, message: str) -> None:
        """Other formats than the terminal's keep standard output parseable."""
        (say if self.format == "terminal" else warn)(message)

    def text(self, shown: "Tabular", format: str) -> str:
        return shown.render(format)

    def show(self, shown: "Tabular") -> None:
        sys.stdout.write(self.text(shown, self.format or "terminal"))
        for note in shown.all_notes():
            warn(f"Note: {note}")


@dataclass
class Display(Formats):
    """The options for a table of scores."""

    percent: Annotated[
        bool | None,
        _option(
            "--percent/--fractions", help="Show F, mAP and accuracy in percent, or as fractions.", show_default=False
        ),
    ] = None
    digits: Annotated[int | None, _option(min=1, max=8, help="The number of decimals.")] = None
    intervals: Annotated[bool | None, _option(help="Show intervals, where there are any.", show_default=False)] = None

    def text(self, shown: "Tabular", format: str) -> str:
        return shown.render(format, percent=self.percent, digits=self.digits, intervals=self.intervals)


@dataclass
class DisplayAndSave(Display):
    """The options for a command whose only output is its table."""

    outputs: Annotated[
        list[Path] | None,
        _option("--output", "-o", help="Also write a .md, .tex, .csv or .json file; may be repeated."),
    ] = None
    replace: Annotated[bool, _option("--replace", help="Overwrite a file that this command did not write.")] = False

    def files(self, command: str, inputs: Sequence[Path | str | None]) -> list[tuple["OutputFile", str]]:
        """Each file to write, with its format. Call it before the work, so that a refusal comes early."""
        from vsumbench.core.outputs import OutputFile
        from vsumbench.report.table import format_of

        stated = None if self.format == "terminal" else self.format
        files = [(OutputFile(p, command, self.replace, inputs), format_of(p, stated)) for p in self.outputs or ()]
        for file, _ in files:
            file.check()
        return files

    def show_and_save(self, shown: "Tabular", files: Sequence[tuple["OutputFile", str]]) -> None:
        from vsumbench.report.table import SUFFIXES

        self.show(shown)
        suffixes = {format: suffix for suffix, format in SUFFIXES.items()}
        for file, format in files:
            file.write(self.text(shown, format), suffixes.get(format, f".{format}"))
            warn(f"Wrote {file.path}.")
