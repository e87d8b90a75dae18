"""`vsumbench leaderboard`"""

import sys
from dataclasses import replace as with_changes
from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.cli.leaderboard_table import print_standings
from vsumbench.cli.options import (
    AsJson,
    FramesPerRow,
    PredictionsKind,
    Replace,
    Rescale,
    SecondsPerRow,
    SelectBy,
    SplitName,
)
from vsumbench.cli.printing import print_json, print_table, printable
from vsumbench.core.errors import InputError, counted, listed, unknown_name

commands = typer.Typer(help="Boards whose figures are recomputed from stored predictions.", no_args_is_help=True)
Boards = Annotated[Path | None, typer.Option("--boards", help="A folder of boards; by default the shipped ones.")]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
OneBoard = Annotated[str | None, typer.Argument(help="A board's name; by default all.")]
Notes = Annotated[str | None, typer.Option(help="A line to show with it.")]
FORMATS = ("terminal", "markdown", "csv", "json")


@commands.command()
def submit(
    paths: Annotated[list[Path], typer.Argument(help="A folder from `run`, or predictions: a path for each seed.")],
    board: Annotated[str | None, typer.Option(help="Its name. A folder from `run` finds its own.")] = None,
    boards: Boards = None,
    method: Annotated[str | None, typer.Option(help="The name to show.")] = None,
    features: Annotated[str | None, typer.Option(help="What the model sees, such as googlenet.")] = None,
    epoch_choice: Annotated[str | None, typer.Option(help="last, validation, none, test or unknown.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="The seed of each path, in order.")] = None,
    paper: Annotated[str | None, typer.Option(help="A citation or an address.")] = None,
    code: Annotated[str | None, typer.Option(help="The address of the code.")] = None,
    notes: Notes = None,
    epoch: Annotated[int | None, typer.Option(help="Take this epoch from a folder of epochs.")] = None,
    select_by: SelectBy = None,
    rescale: Rescale = None,
    kind: PredictionsKind = None,
    seconds_per_row: SecondsPerRow = None,
    frames_per_row: FramesPerRow = None,
    replace: Replace = False,
) -> None:
    """Score predictions and store them on a board."""
    from vsumbench.core.time_base import declared_time_base
    from vsumbench.leaderboard import classes, submission

    declared: dict[str, Any] = {"method": method, "features": features, "epoch_choice": epoch_choice}
    declared |= {"seeds": seed or None, "paper": paper, "code": code, "notes": notes, "replace": replace}
    reading: dict[str, Any] = {"epoch": epoch, "select_by": select_by, "rescale": rescale, "kind": kind}
    reading["time_base"] = declared_time_base(seconds_per_row, frames_per_row)
    if not classes.is_classification(paths[0]):
        submitted = [submission.submit(paths, board, boards, **declared, **reading)]
    elif len(paths) > 1 or any(value is not None for value in reading.values()):
        raise InputError("Submit the result of `classify` by itself, without options for reading predictions.")
    else:
        submitted = classes.submit_classification(paths[0], board, boards, **declared)
    print(printable("\n".join(map(str, submitted))))


@commands.command()
def check(board: OneBoard = None, boards: Boards = None) -> None:
    """Rescore every entry and reference row. Exits with 1 on any difference."""
    from vsumbench.leaderboard.checking import check_boards

    results = check_boards(boards, board)
    rows = [[each.board, "FAILED" if each.faults else "ok", str(each.entries)] for each in results]
    print_table(["board", "check", "entries"], rows, left=2)
    if faults := [fault for each in results for fault in each.faults]:
        print(printable("\n" + "\n".join(faults)))
        raise typer.Exit(1)


@commands.command()
def show(
    board: Annotated[str | None, typer.Argument(help="A board's name. Without one, the boards are listed.")] = None,
    boards: Boards = None,
    features: Annotated[str | None, typer.Option(help="Only entries with these features.")] = None,
    rank_by: Annotated[str | None, typer.Option(help="A metric; by default the board's own.")] = None,
    metrics: Annotated[str | None, typer.Option(help="Only these columns, such as f1,kendall.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Only this many verified rows, and no others.")] = None,
    format: Annotated[str, typer.Option(help="terminal, markdown, csv or json.")] = "terminal",
    as_json: AsJson = False,
) -> None:
    """List the boards, or print one."""
    from vsumbench.leaderboard import tables
    from vsumbench.leaderboard.boards import open_board, open_boards
    from vsumbench.leaderboard.standings import board_metric, standings

    format = "json" if as_json else format
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    chosen = [open_board(board, boards)] if board else open_boards(boards)
    found = [standings(each, rank_by, features) for each in chosen]
    if features and not any(table.verified or table.apart for table in found):
        raise unknown_name("features", features, sorted({e.features for each in chosen for e in each.entries()}))
    if top:
        found = [with_changes(table, verified=table.verified[:top], apart=[], reported=[]) for table in found]
    if format == "json":
        print_json({"format": "vsumbench-standings", "version": 1, "boards": [table.to_dict() for table in found]})
    elif not board:
        if format != "terminal":
            raise InputError(f"Name the board to print as {format}: {listed((b.name for b in chosen), 30)}.")
        rows = [
            [t.board.name, t.board.file.title, *(str(len(p)) for p in (t.verified, t.apart, t.reported))] for t in found
        ]
        print_table(["board", "title", "verified", "ranked apart", "reported"], rows, left=2)
    else:
        columns = [board_metric(chosen[0], name) for name in metrics.split(",")] if metrics else chosen[0].file.metrics
        if format == "terminal":
            print_standings(found[0], columns)
        else:
            sys.stdout.write((tables.markdown if format == "markdown" else tables.csv)(found[0], columns))


@commands.command()
def site(output: Folder = Path("site"), boards: Boards = None) -> None:
    """Write a static site that opens from disk. It holds no annotations."""
    from vsumbench.leaderboard.site import write_site

    pages = write_site(output, boards)
    print(f"Wrote {counted(len(pages), 'page')}. Open {pages[0]}")


@commands.command()
def new(
    name: Annotated[str, typer.Argument(help="Lower-case letters, digits and '-'.")],
    dataset: Annotated[str | None, typer.Option("--dataset", "-d", help="A name from `vsumbench data list`.")] = None,
    boards: Boards = None,
    classification: Annotated[Path | None, typer.Option(help="Or what `classify --json` wrote.")] = None,
    split: SplitName = None,
    protocol: Annotated[str | None, typer.Option(help="By default the dataset's own.")] = None,
    metrics: Annotated[str | None, typer.Option(help="By default F, tau, rho and mAP.")] = None,
    rank_by: Annotated[str | None, typer.Option(help="A metric; kendall by default.")] = None,
    title: Annotated[str | None, typer.Option(help="The name to show.")] = None,
    notes: Notes = None,
    replace: Replace = False,
) -> None:
    """Make a board for one dataset, split and protocol, with its reference rows."""
    from vsumbench.leaderboard.classes import new_classification_board
    from vsumbench.leaderboard.creating import new_board

    options: dict[str, Any] = {"split": split, "title": title, "notes": notes, "replace": replace}
    if classification and not (dataset or protocol or metrics or rank_by):
        made = new_classification_board(name, classification, boards, **options)
    elif dataset and not classification:
        made = new_board(name, dataset, boards, protocol=protocol, metrics=metrics, ranked_by=rank_by, **options)
    else:
        raise InputError("Give --dataset; or --classification, which fixes the dataset, protocol and metrics itself.")
    print(f"Made {made.folder}\nSignature: {made.file.signature}")


@commands.command()
def export(
    board: Annotated[str, typer.Argument(help="A board's name.")],
    entry: Annotated[str, typer.Argument(help="An entry's id, or its method if no other entry has it.")],
    output: Folder,
    boards: Boards = None,
) -> None:
    """Write an entry's predictions, to score or to compare with yours."""
    from vsumbench.leaderboard.exporting import export_entry

    print(f"Wrote {counted(len(export_entry(board, entry, output, boards)), 'run')} to {output}")


@commands.command()
def schema() -> None:
    """Print the JSON Schema of a board's files."""
    from vsumbench.leaderboard.schema import json_schema

    print_json(json_schema())


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="leaderboard")
