"""`vsumbench data`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vsumbench.cli.display import Formats, say
from vsumbench.cli.options import FeaturesName, Replace, SplitName, with_options
from vsumbench.cli.split import HoldOut
from vsumbench.core.errors import InputError, counted

if TYPE_CHECKING:
    from vsumbench.report.table import Listing

commands = typer.Typer(name="data", help="Get, list, verify, extend and export datasets.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="A dataset's name.")]
RowLength = Annotated[float | None, typer.Option(help="If a row is not a step.")]


@commands.command("list")
@with_options(display=Formats)
def list_datasets(display: Formats) -> None:
    """Show the datasets, and what the store holds of each."""
    from vsumbench.store.backings import dataset_names

    display.show(_inventory(dataset_names()))


def _inventory(names: list[str]) -> "Listing":
    from vsumbench.core.home import home
    from vsumbench.report.table import Listing, simple_table
    from vsumbench.store.library import describe

    described = [describe(name) for name in names]
    rows = [
        [
            " ".join([d["name"], *(f"({key.replace('_', ' ')})" for key in ("synthetic", "training_only") if d[key])]),
            d["videos"] or None,
            ", ".join(d["stored"]) or "-",
            "; ".join(f"{f['name']} ({f['width']}-d, {f['time_base']})" for f in d["features"]) or "-",
        ]
        for d in described
    ]
    table = simple_table(["dataset", "videos", "stored", "features"], rows, caption=[f"Store: {home()}"])
    return Listing([table], {"format": "vsumbench-inventory", "version": 1, "home": str(home()), "datasets": described})


@commands.command()
@with_options(display=Formats)
def get(
    name: Name,
    display: Formats,
    sources: Annotated[
        list[Path] | None,
        typer.Option("--from", help="Import this file, folder or archive; may be repeated."),
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Download this part alone: annotations or h5.")] = None,
    annotators: Annotated[str | None, typer.Option(help="For your own dataset: F is the mean or max.")] = None,
    fps: Annotated[float | None, typer.Option(help="For your own dataset: its frame rate, for mAP.")] = None,
    replace: Replace = False,
) -> None:
    """Download a dataset, or import its files. An h5 under a new name becomes a dataset of your own."""
    from vsumbench.scoring.references import warm_references
    from vsumbench.store.library import get_data

    dataset = get_data(name, sources or (), only=only or (), replace=replace, annotators=annotators, fps=fps)
    warm_references(dataset)
    display.show(_inventory([dataset.name]))


@commands.command()
def verify(name: Annotated[str | None, typer.Argument(help="One dataset; by default all.")] = None) -> None:
    """Read everything in the store against its checksums."""
    from vsumbench.store.backings import dataset_names
    from vsumbench.store.library import open_dataset
    from vsumbench.store.library import verify as verify_files

    names = dataset_names() if name is None else [name if name in dataset_names() else open_dataset(name).name]
    files = dict(pair for each in names for pair in verify_files(each))
    if faults := [fault for fault in files.values() if fault]:
        raise InputError("\n".join([f"{len(faults)} of {counted(len(files), 'file')} failed:", *faults]))
    say(f"{counted(len(files), 'file')} checked; all are sound.")


@commands.command("add-features")
def add_features(
    dataset: Name,
    path: Annotated[Path, typer.Argument(help="A folder with a .npy or .h5 for each video, or one h5.")],
    name: Annotated[str, typer.Option(help="What to call the feature set.")],
    seconds_per_row: RowLength = None,
    frames_per_row: RowLength = None,
    origin: Annotated[str | None, typer.Option(help="Where the features come from, for the record.")] = None,
    replace: Replace = False,
) -> None:
    """Store features as a named set. By default a row is a step."""
    from vsumbench.store import import_files

    count = import_files.add_features(
        dataset,
        path,
        name,
        seconds_per_row=seconds_per_row,
        frames_per_row=frames_per_row,
        origin=origin,
        replace=replace,
    )
    say(f"Stored {name!r} for {counted(count, 'video')} of {dataset}.")


@commands.command("add-text")
def add_text(dataset: Name, path: Annotated[Path, typer.Argument(help="A JSON file or a table.")]) -> None:
    """Store videos' category, query, title, description and class."""
    from vsumbench.store import import_files

    say(f"Stored text for {counted(import_files.add_text(dataset, path), 'video')} of {dataset}.")


@commands.command()
def export(
    name: Name,
    output: Annotated[Path, typer.Argument(help="The folder (hf) or file (h5) to write.")],
    split: SplitName = None,
    features: FeaturesName = None,
    format: Annotated[str | None, typer.Option(help="hf or h5; by default h5 if the name ends so.")] = None,
    hold_out_validation: HoldOut = False,
    replace: Replace = False,
) -> None:
    """Write a Parquet folder for Hugging Face `datasets`, or an h5 in the community layout."""
    from vsumbench.store.export import export as export_dataset

    written = export_dataset(
        name,
        output,
        split=split,
        features=features,
        format=format,
        hold_out_validation=hold_out_validation,
        replace=replace,
    )
    for path in written:
        say(f"Wrote {path}")
