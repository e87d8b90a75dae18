"""`vsumbench data`"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vsumbench.cli import completion
from vsumbench.cli.display import Formats, say
from vsumbench.cli.options import FeaturesName, Replace, SplitName, with_options
from vsumbench.cli.split import HoldOut
from vsumbench.core.choices import Annotators, ExportFormat, TimedTextName
from vsumbench.core.errors import InputError, MissingDataError, counted, listed

if TYPE_CHECKING:
    from vsumbench.report.table import Listing

commands = typer.Typer(name="data", help="Get, list, verify, extend, export and remove datasets.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="A dataset's name.", autocompletion=completion.datasets)]
ArrayName = Annotated[str | None, typer.Option(help="Which array of a .npz or an h5 group; by default `features`.")]


@commands.command("list")
@with_options(display=Formats)
def list_datasets(display: Formats) -> None:
    """Show the datasets, what the store holds of each, and what can be downloaded."""
    from vsumbench.core.spec import UNPUBLISHED
    from vsumbench.store.backings import dataset_names

    names = dataset_names()
    display.show(_inventory(names, [name for name in UNPUBLISHED if name not in names]))


def _in_words(features: dict[str, object]) -> str:
    where = ", in place" if "in_place" in features else ""
    return f"{features['name']} ({features['width']}-d, {features['time_base']}{where})"


def _row(dataset: dict[str, Any]) -> list[Any]:
    from vsumbench.store.downloads import download_size

    marks = [f"({key.replace('_', ' ')})" for key in ("synthetic", "training_only") if dataset[key]]
    parts = [f"{part['features'] or part['part']} ({download_size(part['bytes'])})" for part in dataset["downloadable"]]
    counts = {text["name"]: text["videos"] for text in dataset["timed_text"]} | {"video files": dataset["video_files"]}
    more = [name if count == dataset["videos"] else f"{name} ({count:,})" for name, count in counts.items() if count]
    return [
        " ".join([dataset["name"], *marks]),
        dataset["videos"] or None,
        ", ".join([*dataset["stored"], *more]) or "-",
        "; ".join(map(_in_words, dataset["features"])) or "-",
        ", ".join(parts) or "-",
    ]


def _inventory(names: list[str], unbuilt: Iterable[str] = ()) -> "Listing":
    from vsumbench.core.home import home
    from vsumbench.core.spec import UNPUBLISHED
    from vsumbench.report.table import Listing, simple_table
    from vsumbench.store.library import describe

    described = [describe(name) for name in names]
    to_build = {name: UNPUBLISHED[name][1] for name in unbuilt}
    caption = [f"{name} is not published. Build it with `{command}`." for name, command in to_build.items()]
    caption.append(f"Store: {home()}")
    if with_queries := [dataset["name"] for dataset in described if dataset["queries"]]:
        caption.insert(0, f"The count is of queries, not videos, for {listed(with_queries)}.")
    columns = ["dataset", "videos", "stored", "features", "downloads when needed"]
    rows = [*map(_row, described), *([f"{name} (to build)", None, "-", "-", "-"] for name in to_build)]
    document = {"format": "vsumbench-inventory", "version": 1, "home": str(home()), "datasets": described}
    return Listing([simple_table(columns, rows, caption=caption)], document | {"to_build": to_build})


@commands.command()
@with_options(display=Formats)
def get(
    name: Name,
    display: Formats,
    sources: Annotated[
        list[Path] | None,
        typer.Option("--from", help="Import this file, folder or archive; may be repeated."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Download only this part (see `data list`); may be repeated.")
    ] = None,
    annotators: Annotated[
        Annotators | None, typer.Option(help="For your own dataset: how to combine its annotators' F-scores.")
    ] = None,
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
def verify(
    name: Annotated[str | None, typer.Argument(help="One dataset; by default all.")] = None,
    online: Annotated[bool, typer.Option("--online", help="Check that every download URL works instead.")] = False,
) -> None:
    """Check every file in the store against its checksums."""
    from vsumbench.store.backings import dataset_names
    from vsumbench.store.library import open_dataset
    from vsumbench.store.library import verify as verify_files

    names = dataset_names() if name is None else [name if name in dataset_names() else open_dataset(name).name]
    if online:
        return _verify_urls(names)
    files = dict(pair for each in names for pair in verify_files(each))
    if faults := [fault for fault in files.values() if fault]:
        raise InputError("\n".join([f"{len(faults)} of {counted(len(files), 'file')} failed:", *faults]))
    say(f"{counted(len(files), 'file')} checked; all are sound.")


def _verify_urls(names: list[str]) -> None:
    from vsumbench.store.downloads import try_urls
    from vsumbench.store.manifest import parts_and_splits

    working, tried, lost = 0, 0, []
    for remote, faults in try_urls(part for name in names for part in parts_and_splits(name)):
        failed = {url: fault for url, fault in faults.items() if fault}
        for url, fault in failed.items():
            say(f"{url}: {fault}")
        working, tried = working + len(faults) - len(failed), tried + len(faults)
        if len(failed) == len(faults):
            lost.append(f"{remote.dataset}/{remote.name}")
    say(f"{working} of {tried} URLs work.")
    if lost:
        raise MissingDataError(f"No URL works for {counted(len(lost), 'file')}: {listed(lost)}.")


@commands.command()
def remove(
    name: Name,
    features: Annotated[str | None, typer.Option(help="Remove only this feature set.")] = None,
    timed_text: Annotated[TimedTextName | None, typer.Option(help="Remove only this timed text.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Really delete. Without it, the files are only listed.")] = False,
) -> None:
    """Remove a dataset or a feature set from the store. Files that you imported or linked are not touched."""
    from vsumbench.core.home import home
    from vsumbench.store.downloads import size_text
    from vsumbench.store.remove import remove_data, stored_files

    files = stored_files(name, features, timed_text)
    size = size_text(sum(file.stat().st_size for file in files))
    what = f"{counted(len(files), 'file')} ({size}) from {home()}: {listed(file.relative_to(home()) for file in files)}"
    if not yes:
        raise InputError(f"This would remove {what}.\nNothing was removed. Add --yes to go ahead.")
    remove_data(name, features, timed_text)
    say(f"Removed {what}.")
    folders = [] if features or timed_text else [home() / kind / name.casefold() for kind in ("downloads", "videos")]
    for folder in folders:
        if kept := sum(path.is_file() for path in folder.rglob("[!.]*")):
            say(f"Kept {counted(kept, 'file')} in {folder}, since vsumbench deletes only what is surely its own.")


@dataclass
class FeatureFiles:
    """The options that say how feature files are read."""

    seconds_per_row: Annotated[float | None, typer.Option(help="The seconds that a row spans, if not a step.")] = None
    frames_per_row: Annotated[float | None, typer.Option(help="The frames that a row spans, if not a step.")] = None
    suffix: Annotated[str | None, typer.Option(help="Take the files named VIDEO_SUFFIX, such as rgb.")] = None
    array: ArrayName = None
    rows_off_by: Annotated[int, typer.Option(min=0, help="Cut or repeat up to this many last rows to fit.")] = 0
    in_place: Annotated[
        bool | None, typer.Option("--in-place/--copy", help="Read the files where they are; the default above 2 GB.")
    ] = None


@commands.command("add-features")
@with_options(files=FeatureFiles)
def add_features(
    dataset: Name,
    path: Annotated[Path, typer.Argument(help="A folder with a .npy, .npz or .h5 for each video, or one h5.")],
    name: Annotated[str, typer.Option(help="What to call the feature set.")],
    files: FeatureFiles,
    origin: Annotated[str | None, typer.Option(help="Where the features come from, for the record.")] = None,
    replace: Replace = False,
) -> None:
    """Store features as a named set. By default a row is a step."""
    from vsumbench.store import import_features

    count = import_features.add_features(dataset, path, name, origin=origin, replace=replace, **asdict(files))
    say(f"Stored {name!r} for {counted(count, 'video')} of {dataset}.")


@commands.command("add-queries")
def add_queries(
    dataset: Name,
    path: Annotated[Path | None, typer.Argument(help="A folder with a file for each query, or one h5.")] = None,
    name: Annotated[str, typer.Option(help="What to call the feature set.")] = "query",
    model: Annotated[str | None, typer.Option(help="Without a path: the sentence model that embeds the text.")] = None,
    array: ArrayName = None,
    replace: Replace = False,
) -> None:
    """Store a row of features for each item's query, from files or by embedding its text."""
    from vsumbench.baselines import query_features

    count = query_features.add_queries(dataset, path, name, model=model, array=array, replace=replace)
    say(f"Stored {name!r} for {counted(count, 'item')} of {dataset}.")


@commands.command("add-text")
def add_text(dataset: Name, path: Annotated[Path, typer.Argument(help="A JSON file or a table.")]) -> None:
    """Store videos' category, query, title, description and class."""
    from vsumbench.store import import_text

    say(f"Stored text for {counted(import_text.add_text(dataset, path), 'video')} of {dataset}.")


@commands.command("add-timed-text")
def add_timed_text(
    dataset: Name,
    paths: Annotated[list[Path], typer.Argument(help="SRT, WebVTT or JSON files, or folders of them.")],
    name: Annotated[TimedTextName, typer.Option(help="What is shown (captions), or what is said (transcript).")],
    replace: Replace = False,
) -> None:
    """Store videos' captions or transcript, with their times."""
    from vsumbench.store import timed_text

    count = timed_text.add_timed_text(dataset, paths, name, replace=replace)
    say(f"Stored the {name} of {counted(count, 'video')} of {dataset}.")


@commands.command("add-videos")
def add_videos(
    dataset: Name, folder: Annotated[Path, typer.Argument(help="A folder with a file named after each video.")]
) -> None:
    """Link the videos' files where they are, for models that look at frames."""
    from vsumbench.builders import linking

    say(f"Linked the files of {counted(linking.add_videos(dataset, folder), 'video')} of {dataset}.")


@commands.command()
def export(
    name: Name,
    output: Annotated[Path, typer.Argument(help="The folder (hf) or file (h5) to write.")],
    split: SplitName = None,
    features: FeaturesName = None,
    format: Annotated[
        ExportFormat | None, typer.Option(help="By default h5 for a name that ends in .h5, else hf.")
    ] = None,
    hold_out_validation: HoldOut = False,
    push: Annotated[str | None, typer.Option(help="Also upload the folder to this Hub repository: USER/NAME.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Push in public. Check the licence first.")] = False,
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
        push=push,
        public=public,
        replace=replace,
    )
    for path in written:
        say(f"Wrote {path}")
