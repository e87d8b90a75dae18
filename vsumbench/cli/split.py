"""`vsumbench split`"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vsumbench.cli.display import Formats, say
from vsumbench.cli.options import DatasetName, Replace, with_options
from vsumbench.core.choices import SplitFormat
from vsumbench.core.errors import counted

if TYPE_CHECKING:
    from vsumbench.core.split import Split

commands = typer.Typer(name="split", help="Make, list, audit and export splits.", no_args_is_help=True)
Named = Annotated[str, typer.Argument(help="A split's name, or a file.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Format = Annotated[SplitFormat, typer.Option("--format", help="Our format, or the one that a paper's code reads.")]
HoldOut = Annotated[
    bool, typer.Option("--hold-out-validation", help="In a paper's format: write validation videos as val_keys.")
]


def drawing(
    seed: Annotated[int, typer.Option(help="Seed 0 gives the leaderboards' splits.")] = 0,
    folds: Annotated[int, typer.Option(help="The number of folds, for canonical and augmented.")] = 5,
    random: Annotated[
        bool, typer.Option("--random", help="Draw each fold's 20% of test videos independently.")
    ] = False,
    validation: Annotated[float, typer.Option(help="The share of training videos kept for validation, or 0.")] = 0.2,
    without: Annotated[list[str] | None, typer.Option(help="Training datasets to leave out: ovp,youtube.")] = None,
) -> Callable[[str, str], "Split"]:
    """`make_split`, with the options that say how videos are drawn."""
    from vsumbench.store.named_splits import make_split

    left_out = [name.strip() for names in without or () for name in names.split(",")]
    return partial(make_split, seed=seed, folds=folds, random=random, validation=validation, without=left_out)


@commands.command()
@with_options(draw=drawing)
def make(
    kind: Annotated[str, typer.Argument(help="canonical, augmented, transfer, classification, or a dataset's own.")],
    dataset: DatasetName,
    output: Output,
    draw: Callable[[str, str], "Split"],
    format: Format = "vsumbench",
    hold_out_validation: HoldOut = False,
    replace: Replace = False,
) -> None:
    """Generate a split. The same seed gives the same file on any machine."""
    from vsumbench.core.outputs import OutputFile
    from vsumbench.formats.split_files import split_text

    split = draw(kind, dataset)
    OutputFile(output, "split make", replace).write(split_text(split, format, hold_out_validation))
    say(f"Wrote {output}: {split.name}#{split.digest}, {counted(len(split.folds), 'fold')}.")


@commands.command("list")
@with_options(display=Formats)
def list_splits(dataset: DatasetName, display: Formats) -> None:
    """Show a dataset's named splits."""
    from vsumbench.report.table import simple_table
    from vsumbench.store.library import open_dataset
    from vsumbench.store.manifest import manifest
    from vsumbench.store.named_splits import is_the_authors, split_names

    target = open_dataset(dataset)
    published = manifest(target.name, "splits")

    def origin(name: str) -> str:
        if name not in published:
            return "published, part of the dataset" if is_the_authors(name, target.name) else "ours, seed 0"
        return "published, " + ("stored" if published[name].files[0].path.is_file() else "downloads when needed")

    display.show(simple_table(["split", "origin"], [[name, origin(name)] for name in split_names(target)]))


@commands.command()
@with_options(display=Formats)
def audit(split: Named, dataset: DatasetName, display: Formats) -> None:
    """Report leaks, repeated and never-tested videos, and unknown keys. Exits with 1 if the split is unfit."""
    from vsumbench.store.named_splits import audit_split

    found = audit_split(split, dataset)
    display.show(found)
    if found.faults:
        raise typer.Exit(1)


@commands.command()
def export(
    split: Named,
    dataset: DatasetName,
    output: Output,
    format: Format = "vsumbench",
    hold_out_validation: HoldOut = False,
    replace: Replace = False,
) -> None:
    """Write a split in the format that a paper's training code reads."""
    from vsumbench.core.outputs import OutputFile
    from vsumbench.formats.split_files import split_text
    from vsumbench.store.named_splits import load_split

    text = split_text(load_split(split, dataset), format, hold_out_validation)
    OutputFile(output, "split export", replace, [split]).write(text)
    say(f"Wrote {output}")
