"""`vsumbench build`"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.cli import build_options as groups
from vsumbench.cli.options import AsJson, Replace, with_options
from vsumbench.cli.printing import print_json, print_table, printable
from vsumbench.core.errors import counted

SHOWN_FAILURES = 10

commands = typer.Typer(help="Make datasets and features from video files and YouTube.", no_args_is_help=True)
Existing = Annotated[str, typer.Argument(help="A name from `vsumbench data list`.")]
NewName = Annotated[str, typer.Option("--name", help="What to call the dataset.")]
Retry = Annotated[bool, typer.Option("--retry", help="Try failed and unavailable videos again.")]
Queries = Annotated[Path | None, typer.Option(help="Your own queries: a table with the column `query`.")]
FromManifest = Annotated[Path | None, typer.Option(help="Build the videos of this manifest, with no search.")]
PerQuery = Annotated[int, typer.Option(help="Videos for each query.")]
MinMinutes = Annotated[float, typer.Option(help="The shortest video.")]
MaxMinutes = Annotated[float, typer.Option(help="The longest video.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Search, write the manifest and stop.")]


@commands.command()
@with_options(extraction=groups.extraction)
def folder(
    folder: Annotated[Path, typer.Argument(help="Video files, in this folder and below it.")],
    name: NewName,
    text: Annotated[Path | None, typer.Option(help="Text and classes: a table or JSON.")] = None,
    annotations: Annotated[Path | None, typer.Option(help="A table of time spans, or JSON of values.")] = None,
    classes_from_folders: Annotated[
        bool, typer.Option("--classes-from-folders", help="Each sub-folder is a class.")
    ] = False,
    annotators: Annotated[str, typer.Option(help="F against several annotators is their mean or max.")] = "mean",
    retry: Retry = False,
    replace: Replace = False,
    *,
    extraction: Any,
) -> None:
    """Make a dataset of your own from video files."""
    given = dict(locals())
    from vsumbench.builders.folder import build_folder

    _print_report(build_folder(**given))


@commands.command()
@with_options(extraction=groups.extraction, youtube=groups.youtube)
def features(
    dataset: Existing,
    folder: Annotated[Path | None, typer.Argument(help="Its videos; by default they come from YouTube.")] = None,
    retry: Retry = False,
    replace: Replace = False,
    *,
    extraction: Any,
    youtube: Any,
) -> None:
    """Add features to a dataset from its videos, checking their frame counts."""
    given = dict(locals())
    from vsumbench.builders.features import build_features

    _print_report(build_features(**given))


@commands.command()
@with_options(extraction=groups.extraction, youtube=groups.youtube)
def ytvt(
    name: NewName = "ytvt",
    queries: Queries = None,
    trends: Annotated[str | None, typer.Option(help="`live` for Google Trends, or a saved category tree.")] = None,
    exclude: Annotated[Path | None, typer.Option(help="Categories and queries to leave out, one a line.")] = None,
    published: Annotated[bool, typer.Option("--published", help="Take the authors' ids, with no search.")] = False,
    manifest: FromManifest = None,
    per_query: PerQuery = 5,
    min_minutes: MinMinutes = 5,
    max_minutes: MaxMinutes = 20,
    dry_run: DryRun = False,
    retry: Retry = False,
    replace: Replace = False,
    *,
    extraction: Any,
    youtube: Any,
) -> None:
    """Collect YouTube videos with their text, for pretraining."""
    given = dict(locals())
    from vsumbench.builders.searched import build_ytvt
    from vsumbench.builders.statistics import PAPER, statistics
    from vsumbench.store.library import open_dataset

    report = build_ytvt(**given)
    if not dry_run:
        found = statistics(open_dataset(report.name), report.done)
        rows = [[title, *(f"{round(x, 1):,}" for x in (found[title], PAPER[title]))] for title in PAPER]
        print_table(["", "built", "paper's Table 1"], rows)
        print()
    _print_report(report)


@commands.command()
@with_options(extraction=groups.extraction, youtube=groups.youtube)
def classification(
    name: NewName = "classification",
    queries: Queries = None,
    manifest: FromManifest = None,
    per_query: PerQuery = 80,
    min_minutes: MinMinutes = 8,
    max_minutes: MaxMinutes = 16,
    dry_run: DryRun = False,
    retry: Retry = False,
    replace: Replace = False,
    *,
    extraction: Any,
    youtube: Any,
) -> None:
    """Collect YouTube videos by class, none of them in YTVT, for `vsumbench classify`."""
    given = dict(locals())
    from vsumbench.builders.searched import build_classification
    from vsumbench.store.library import open_dataset

    report = build_classification(**given)
    if not dry_run:
        classes = Counter(entry["label"] for entry in open_dataset(report.name).catalog.entries.values())
        print_table(["class", "videos"], [[label, str(count)] for label, count in classes.items()])
        print()
    _print_report(report)


@commands.command()
@with_options(youtube=groups.youtube)
def text(dataset: Existing = "tvsum", retry: Retry = False, replace: Replace = False, *, youtube: Any) -> None:
    """Collect the descriptions of a dataset's videos from YouTube."""
    from vsumbench.builders.collect import build_text

    _print_report(build_text(dataset, youtube=youtube, retry=retry, replace=replace))


@commands.command()
@with_options(youtube=groups.youtube)
def videos(
    dataset: Existing,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")],
    retry: Retry = False,
    *,
    youtube: Any,
) -> None:
    """Download a dataset's videos from YouTube, such as FPVSum's."""
    from vsumbench.builders.collect import download_videos

    _print_report(download_videos(dataset, output, youtube=youtube, retry=retry))


@commands.command()
def status(name: Annotated[str, typer.Argument(help="The dataset being built.")], as_json: AsJson = False) -> None:
    """Show how far a build has come, and why each video failed."""
    from vsumbench.builders.journal import build_status

    report = build_status(name)
    if as_json:
        return print_json({"format": "vsumbench-build-status", "version": 1, "name": name, "videos": report.items})
    _print_report(report, most=None)


def _print_report(report: Any, most: int | None = SHOWN_FAILURES) -> None:
    failures = [[id, item["status"], item["reason"]] for id, item in report.items.items() if "reason" in item]
    if failures:
        print_table(["video", "status", "reason"], failures[:most], left=3)
        hidden = len(failures) - len(failures[:most])
        print(f"and {hidden:,} more: vsumbench build status {report.name}\n" if hidden else "")
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(report.counts.items()))
    print(f"{report.name}: {counted(len(report.items), 'video')}; {counts}.")
    if "unreached" in report.counts:
        print("The same command tries the unreached videos again.")
    if report.features:
        print(f"Features: {report.features}")
    if report.manifest:
        print(printable(f"Manifest: {report.manifest}"))


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="build")
