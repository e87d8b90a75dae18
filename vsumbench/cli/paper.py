"""`vsumbench table` and `cite`: a paper's main table, and its references."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

from vsumbench.cli.display import DisplayAndSave, warn
from vsumbench.cli.options import ProtocolName, Replace, reading, with_options
from vsumbench.cli.score import OWN_OPTIONS, Boards, declared, epochs, paths_of
from vsumbench.core.errors import InputError

if TYPE_CHECKING:
    from vsumbench.scoring.request import ReadingOptions

commands = typer.Typer()


def _named(text: str) -> tuple[str | None, str]:
    """`NAME=PATH`. Either may hold a `=` of its own, as in `lr=0.1`."""
    head = text.partition(" --")[0]  # the rest is the method's own options
    if "=" not in head or Path(head).exists() or Path(text).exists():
        return None, text
    cuts = [i for i, character in enumerate(head) if character == "="]
    cut = next((i for i in cuts if head[i + 1 :] and Path(head[i + 1 :]).exists()), cuts[-1])
    return text[:cut], text[cut + 1 :]


@commands.command()
@with_options(epochs, reading, display=DisplayAndSave)
def table(
    paths: Annotated[
        list[str],
        typer.Argument(help=f"Predictions, saved results, BOARD or BOARD:ENTRY. NAME=PATH names a row. {OWN_OPTIONS}"),
    ],
    name: Annotated[
        list[str] | None, typer.Option(help="A name for each path, in order; equal names share a row.")
    ] = None,
    metrics: Annotated[
        str | None, typer.Option(help="Such as f1,kendall; each protocol's main ones by default.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="Mark the methods that beat this one, or random or human.")
    ] = None,
    reported: Annotated[bool, typer.Option(help="With a whole board, show what it quotes from papers.")] = True,
    boards: Boards = None,
    dataset: Annotated[
        str | None,
        typer.Option("--dataset", "-d", help="For predictions that record none; by default the one in their path."),
    ] = None,
    split: Annotated[str | None, typer.Option(help="The split, for predictions that bring none.")] = None,
    protocol: ProtocolName = None,
    *,
    display: DisplayAndSave,
    **options: "Unpack[ReadingOptions]",
) -> None:
    """Make a paper's main table: methods as rows, datasets and settings side by side."""
    from vsumbench.paper import main_table

    if name and len(name) != len(paths):
        raise InputError(f"Give a --name for each of the {len(paths)} paths, or name some as NAME=PATH.")
    named = list(zip(name, paths, strict=True)) if name else list(map(_named, paths))
    given = [declared(text) for _, text in named]
    files = display.files("table", [*paths_of(given), split, boards])
    inputs = [each if row is None else (row, each) for (row, _), each in zip(named, given, strict=True)]
    made = main_table.table(
        inputs,
        metrics=metrics,
        baseline=baseline,
        reported=reported,
        boards_folder=boards,
        dataset=dataset,
        split=split,
        protocol=protocol,
        **options,
    )
    display.show_and_save(made, files)


@commands.command()
def cite(
    names: Annotated[
        list[str], typer.Argument(help="Datasets, models, protocols, runs, saved results, BOARD or BOARD:ENTRY.")
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write a .bib file.")] = None,
    replace: Replace = False,
    boards: Boards = None,
) -> None:
    """Print BibTeX for the datasets, protocols and methods behind a name or a result."""
    from vsumbench.core.outputs import OutputFile
    from vsumbench.paper import bibliography

    found = bibliography.cite(*names, boards_folder=boards)
    if output:
        OutputFile(output, "cite", replace, [*names, boards]).write(str(found))
        warn(f"Wrote {output}.")
    sys.stdout.write(str(found))
    for note in found.notes:
        warn(f"Note: {note}")
