"""`vsumbench leaderboard`"""

import json
from collections.abc import Sequence
from dataclasses import replace as with_changes
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import typer

from vsumbench.cli import completion
from vsumbench.cli.display import DisplayAndSave, Formats, say, warn
from vsumbench.cli.options import Replace, SelectBy, SplitName, reading, with_options
from vsumbench.cli.score import Boards
from vsumbench.core.choices import EpochChoice, SettingsChoice
from vsumbench.core.errors import InputError, counted, unknown_name

if TYPE_CHECKING:
    from vsumbench.core.outputs import OutputFile
    from vsumbench.report.table import Listing
    from vsumbench.scoring.request import ReadingOptions

commands = typer.Typer(
    name="leaderboard", help="Boards whose scores are recomputed from stored predictions.", no_args_is_help=True
)
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
OneBoard = Annotated[
    str | None, typer.Argument(help="A board's name; by default all.", autocompletion=completion.boards)
]
Copies = Annotated[
    list[Path] | None, typer.Option("--from", help="A folder to search for linked predictions; may be repeated.")
]
Notes = Annotated[str | None, typer.Option(help="A line to show with it.")]


def stated(
    method: Annotated[str | None, typer.Option(help="The name to show.")] = None,
    listed_under: Annotated[str | None, typer.Option(help="The method whose page lists this variant.")] = None,
    features: Annotated[str | None, typer.Option(help="What the model sees, such as googlenet.")] = None,
    features_origin: Annotated[str | None, typer.Option(help="Where those features come from.")] = None,
    epoch_choice: Annotated[EpochChoice | None, typer.Option(help="How the epoch was chosen.")] = None,
    settings_choice: Annotated[SettingsChoice | None, typer.Option(help="How settings or prompts were chosen.")] = None,
    seeds: Annotated[list[int] | None, typer.Option("--seed", help="The seed of each path, in order.")] = None,
    paper: Annotated[str | None, typer.Option(help="A citation or a URL.")] = None,
    code: Annotated[str | None, typer.Option(help="The URL of the code.")] = None,
    notes: Notes = None,
    run_by: Annotated[Literal["authors", "third party"] | None, typer.Option(help="Who ran the method.")] = None,
    replace: Replace = False,
) -> None:
    """What a submitter says of an entry."""


def one_epoch(
    epoch: Annotated[int | None, typer.Option(help="Take this epoch from a folder of epochs.")] = None,
    select_by: SelectBy = None,
) -> None:
    """An entry holds a single epoch."""


@commands.command()
@with_options(one_epoch, reading, declared=stated)
def submit(
    paths: Annotated[
        list[Path], typer.Argument(help="A folder from `run`, BOARD:ENTRY, or predictions: a path for each seed.")
    ],
    board: Annotated[str | None, typer.Option(help="The board's name. A folder from `run` finds its own.")] = None,
    boards: Boards = None,
    link: Annotated[
        list[str] | None, typer.Option(help="The https URL of each path. The entry links to it and keeps no copy.")
    ] = None,
    *,
    declared: dict[str, Any],
    **reading: "Unpack[ReadingOptions]",
) -> None:
    """Score predictions and store them on a board."""
    from vsumbench.leaderboard import submit
    from vsumbench.leaderboard.classification_boards import is_classification, submit_classification

    if not is_classification(paths[0]):
        submitted = [
            submit.submit(paths if len(paths) > 1 else paths[0], board, boards, link=link or (), **declared, **reading)
        ]
    elif len(paths) > 1 or link or any(value is not None for value in reading.values()):
        raise InputError("Submit the result of `classify` by itself, without options for linking or reading.")
    else:
        submitted = submit_classification(paths[0], board, boards, **declared)
    say("\n".join(map(str, submitted)))


@commands.command()
@with_options(display=Formats)
def check(board: OneBoard = None, boards: Boards = None, copies: Copies = None, *, display: Formats) -> None:
    """Rescore every entry and reference row. Exits with 1 on any difference, and with 2 if data is lacking."""
    from vsumbench.leaderboard.check import check_boards
    from vsumbench.report.table import simple_table

    results = check_boards(boards, board, copies=copies or ())
    words = {(True, False): "ok", (True, True): "FAILED", (False, True): "not checked"}
    rows = [[each.board, words[each.has_data, bool(each.faults)], each.entries] for each in results]
    display.show(simple_table(["board", "check", "entries"], rows))
    if faults := [fault for each in results if each.has_data for fault in each.faults]:
        tell = say if display.format == "terminal" else warn  # other formats keep standard output parseable
        tell("\n" + "\n".join(faults))
    unchecked = [each for each in results if not each.has_data]
    for each in unchecked:
        warn(each.faults[0])
    if faults:
        raise typer.Exit(1)
    if len(unchecked) == len(results) or any(each.entries for each in unchecked):
        raise typer.Exit(2)


@commands.command()
@with_options(display=DisplayAndSave)
def show(
    board: Annotated[
        str | None,
        typer.Argument(help="A board's name. Without one, the boards are listed.", autocompletion=completion.boards),
    ] = None,
    entry: Annotated[str | None, typer.Argument(help="An entry's id or method, to see how to reproduce it.")] = None,
    boards: Boards = None,
    features: Annotated[str | None, typer.Option(help="Only entries with these features.")] = None,
    rank_by: Annotated[str | None, typer.Option(help="The metric to rank by; by default the board's own.")] = None,
    metrics: Annotated[str | None, typer.Option(help="Only these columns, such as f1,kendall.")] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Only the best N entries, without ranked-apart or reported rows.")
    ] = None,
    *,
    display: DisplayAndSave,
) -> None:
    """List the boards, or print one, or one of its entries."""
    from vsumbench.leaderboard.standings import Overview, entry_listing, standings
    from vsumbench.scoring.boards.folder import boards_root, open_boards

    files = display.files("leaderboard show", [boards_root(boards)])
    chosen = open_boards(boards, board)
    found = [standings(each, rank_by, features, metrics.split(",") if board and metrics else ()) for each in chosen]
    if features and not any(table.verified or table.apart for table in found):
        raise unknown_name("features", features, sorted({e.features for each in chosen for e in each.entries()}))
    if entry:
        _show_entry(entry_listing(found[0], chosen[0].entry(entry)), display, files)
        return
    if top:
        found = [table.top(top) for table in found]
    display.show_and_save(found[0] if board else Overview(found), files)
    if board and found[0].entries and display.format == "terminal":
        say(f"\nTo see how to reproduce an entry, add its method after {board}.")


def _show_entry(listing: "Listing", display: DisplayAndSave, files: Sequence[tuple["OutputFile", str]]) -> None:
    if display.format != "terminal" or files:
        display.show_and_save(listing, files)
        return
    # A table would wrap the commands, and then they could not be pasted.
    display.show(with_changes(listing, shown=listing.shown[:-1]))
    titles = {"train": "Train it again", "rescore": "Score its predictions again", "predictions": "Its predictions"}
    for way, lines in listing.document["reproduce"].items():
        if lines:
            say("\n  ".join([f"\n{titles[way]}:", *lines]))


@commands.command()
def site(
    output: Folder = Path("site"),
    boards: Boards = None,
    repository: Annotated[
        str | None, typer.Option(envvar="VSUMBENCH_REPOSITORY", help="The URL that visitors clone and submit to.")
    ] = None,
    manual: Annotated[
        str | None, typer.Option(envvar="VSUMBENCH_SITE_URL", help="The manual's URL, or its path from the site.")
    ] = None,
) -> None:
    """Write a static site that opens from disk. It holds no annotations."""
    from vsumbench.leaderboard.site import write_site

    pages = write_site(output, boards, repository, manual)
    say(f"Wrote {counted(len(pages), 'page')}. Open {pages[0]}")


@commands.command()
def new(
    name: Annotated[str, typer.Argument(help="Lower-case letters, digits and '-'.")],
    dataset: Annotated[str | None, typer.Option("--dataset", "-d", help="A name from `vsumbench data list`.")] = None,
    boards: Boards = None,
    classification: Annotated[
        Path | None, typer.Option(help="For a classification board: what `classify --json` wrote.")
    ] = None,
    split: SplitName = None,
    protocol: Annotated[str | None, typer.Option(help="By default the dataset's own.")] = None,
    metrics: Annotated[
        str | None, typer.Option(help="Such as f1,kendall; by default those that `score` shows.")
    ] = None,
    rank_by: Annotated[str | None, typer.Option(help="The metric to rank by; by default the protocol's own.")] = None,
    title: Annotated[str | None, typer.Option(help="The name to show.")] = None,
    notes: Notes = None,
    replace: Replace = False,
) -> None:
    """Make a board for one dataset, split and protocol, with its reference rows."""
    from vsumbench.leaderboard.classification_boards import new_classification_board
    from vsumbench.leaderboard.create import new_board

    options: dict[str, Any] = {"split": split, "title": title, "notes": notes, "replace": replace}
    if classification and not (dataset or protocol or metrics or rank_by):
        made = new_classification_board(name, classification, boards, **options)
    elif dataset and not classification:
        made = new_board(name, dataset, boards, protocol=protocol, metrics=metrics, ranked_by=rank_by, **options)
    else:
        raise InputError(
            "Give either --dataset or --classification. The latter fixes the dataset, protocol and metrics."
        )
    say(f"Made {made.folder}\nSignature: {made.file.signature}")


@commands.command()
def complete(board: Annotated[str, typer.Argument(help="A board's name.")], boards: Boards = None) -> None:
    """Add the signature and reference rows to a board that lacks them. This needs the data."""
    from vsumbench.leaderboard.create import complete_board

    made = complete_board(board, boards)
    say(f"Completed {made.folder}\nSignature: {made.file.signature}")


@commands.command()
def readme(
    page: Annotated[Path, typer.Argument(help="A Markdown file.")] = Path("README.md"), boards: Boards = None
) -> None:
    """Redraw the boards between the marks in a Markdown file."""
    from vsumbench.core.files import write_text
    from vsumbench.leaderboard.readme import with_current_boards

    write_text(page, with_current_boards(page, boards))
    say(f"Wrote {page}.")


@commands.command()
def export(
    board: Annotated[str, typer.Argument(help="A board's name.")],
    entry: Annotated[str, typer.Argument(help="An entry's id, or its method if no other entry has it.")],
    output: Folder,
    boards: Boards = None,
    copies: Copies = None,
) -> None:
    """Write an entry's predictions, to score or to compare with yours."""
    from vsumbench.leaderboard.submit import export_entry

    say(f"Wrote {counted(len(export_entry(board, entry, output, boards, copies or ())), 'run')} to {output}")


@commands.command()
def schema() -> None:
    """Print the JSON Schema of a board's files."""
    from vsumbench.scoring.boards.schema import json_schema

    print(json.dumps(json_schema(), indent=1))
