"""`vsumbench build`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Unpack

import typer

from vsumbench.cli.build_options import Retry, captioning, cutting, extraction, rebuilding, rows, searching, youtube
from vsumbench.cli.display import Formats, say
from vsumbench.cli.options import Replace, with_options
from vsumbench.core.choices import Annotators
from vsumbench.core.errors import counted

if TYPE_CHECKING:
    from vsumbench.builders.captions import Captioning
    from vsumbench.builders.extractors import Extraction
    from vsumbench.builders.from_features import RowOptions
    from vsumbench.builders.journal import BuildReport
    from vsumbench.builders.youtube import YouTube
    from vsumbench.builders.youtube.datasets import CollectingOptions

SHOWN_FAILURES = 10


class Rebuilding(TypedDict):
    retry: bool
    replace: bool


commands = typer.Typer(
    name="build", help="Make datasets and features from videos, YouTube, arrays and subtitles.", no_args_is_help=True
)
Existing = Annotated[str, typer.Argument(help="A name from `vsumbench data list`.")]
NewName = Annotated[str, typer.Option("--name", help="What to call the dataset.")]
AnnotationFile = Annotated[
    Path | None, typer.Option(help="A table of time spans, or JSON with a value per frame or step.")
]
OverAnnotators = Annotated[
    Annotators | None, typer.Option(help="How F-scores against several annotators become one; by default mean.")
]
NewSetName = Annotated[str, typer.Option("--features", help="What to call the feature set.")]


@commands.command()
@with_options(rebuilding, extraction=extraction, display=Formats)
def folder(
    folder: Annotated[Path, typer.Argument(help="A folder of video files. Sub-folders are read too.")],
    name: NewName,
    text: Annotated[Path | None, typer.Option(help="A table or JSON file with the videos' text and classes.")] = None,
    annotations: AnnotationFile = None,
    classes_from_folders: Annotated[
        bool, typer.Option("--classes-from-folders", help="Each sub-folder is a class.")
    ] = False,
    annotators: OverAnnotators = None,
    *,
    extraction: "Extraction",
    display: Formats,
    **options: Unpack[Rebuilding],
) -> None:
    """Make a dataset of your own from video files."""
    from vsumbench.builders.folder import build_folder

    report = build_folder(
        folder,
        name,
        text=text,
        annotations=annotations,
        classes_from_folders=classes_from_folders,
        annotators=annotators,
        extraction=extraction,
        **options,
    )
    _show(display, report)


@commands.command()
@with_options(rebuilding, extraction=extraction, youtube=youtube, display=Formats)
def features(
    dataset: Existing,
    folder: Annotated[Path | None, typer.Argument(help="A folder of its videos; by default YouTube.")] = None,
    *,
    extraction: "Extraction",
    youtube: "YouTube",
    display: Formats,
    **options: Unpack[Rebuilding],
) -> None:
    """Add features to a dataset from its videos, checking their frame counts."""
    from vsumbench.builders.existing_dataset import build_features

    _show(display, build_features(dataset, folder, extraction=extraction, youtube=youtube, **options))


@commands.command("from-features")
@with_options(rows, cutting)
def from_features(
    path: Annotated[Path, typer.Argument(help="A folder with a .npy or .h5 file for each video, or one h5.")],
    name: NewName,
    annotations: AnnotationFile = None,
    features: NewSetName = "imported",
    annotators: OverAnnotators = None,
    replace: Replace = False,
    **options: "Unpack[RowOptions]",
) -> None:
    """Make a dataset of your own from features and annotations, without videos."""
    from vsumbench.builders.from_features import build_from_features

    built = build_from_features(
        path, name, annotations=annotations, features=features, annotators=annotators, replace=replace, **options
    )
    say(f"{built.name}: {counted(len(built), 'video')}, {len(built.catalog.labelled_ids):,} with annotations.")
    say(f"Features: {features}")


@commands.command("text-features")
def text_features(
    dataset: Existing,
    paths: Annotated[list[Path], typer.Argument(help="SRT, WebVTT or JSON files, or folders of them.")],
    model: Annotated[
        str | None, typer.Option(help="A Hugging Face sentence model; by default all-MiniLM-L6-v2.")
    ] = None,
    features: NewSetName = "subtitles",
    replace: Replace = False,
) -> None:
    """Add features to a dataset from subtitles or captions."""
    from vsumbench.builders.from_features import build_text_features
    from vsumbench.modeling.sentences import DEFAULT_MODEL

    count = build_text_features(dataset, paths, features, model=model or DEFAULT_MODEL, replace=replace)
    say(f"{dataset}: stored the features {features!r} of {counted(count, 'video')}.")


@commands.command()
@with_options(rebuilding, captioning=captioning, display=Formats)
def captions(
    dataset: Existing,
    video: Annotated[list[str] | None, typer.Option(help="Describe only this video. Repeatable.")] = None,
    *,
    captioning: "Captioning",
    display: Formats,
    **options: Unpack[Rebuilding],
) -> None:
    """Write captions of a dataset's linked videos with a vision-language model."""
    from vsumbench.builders.captions import build_captions

    _show(display, build_captions(dataset, videos=video or None, captioning=captioning, **options))


@commands.command()
@with_options(searching(5, 5, 20), rebuilding, extraction=extraction, youtube=youtube, display=Formats)
def ytvt(
    name: NewName = "ytvt",
    trends: Annotated[str | None, typer.Option(help="`live` for Google Trends, or a saved category tree.")] = None,
    exclude: Annotated[Path | None, typer.Option(help="A file of categories and queries to leave out.")] = None,
    published: Annotated[bool, typer.Option("--published", help="Take the authors' ids, with no search.")] = False,
    *,
    display: Formats,
    **options: "Unpack[CollectingOptions]",
) -> None:
    """Collect YouTube videos with their text, for pretraining."""
    from vsumbench.builders.youtube.datasets import PAPER, build_ytvt, statistics
    from vsumbench.store.library import open_dataset

    report = build_ytvt(name, trends=trends, exclude=exclude, published=published, **options)
    found = {} if options["dry_run"] else statistics(open_dataset(report.name), report.done)
    rows = [[title, round(value, 1), PAPER[title]] for title, value in found.items()]
    _show(display, report, ["", "built", "paper's Table 1"], rows)


@commands.command()
@with_options(searching(80, 8, 16), rebuilding, extraction=extraction, youtube=youtube, display=Formats)
def classification(
    name: NewName = "classification",
    *,
    display: Formats,
    **options: "Unpack[CollectingOptions]",
) -> None:
    """Collect YouTube videos by class, none of them in YTVT, for `vsumbench classify`."""
    from vsumbench.builders.youtube.datasets import build_classification
    from vsumbench.store.library import open_dataset

    report = build_classification(name, **options)
    entries = {} if options["dry_run"] else open_dataset(report.name).catalog.entries
    classes = Counter(entry["label"] for entry in entries.values())
    _show(display, report, ["class", "videos"], list(classes.items()))


@commands.command()
@with_options(rebuilding, youtube=youtube, display=Formats)
def text(dataset: Existing = "tvsum", *, youtube: "YouTube", display: Formats, **options: Unpack[Rebuilding]) -> None:
    """Collect the descriptions of a dataset's videos from YouTube."""
    from vsumbench.builders.existing_dataset import build_text

    _show(display, build_text(dataset, youtube=youtube, **options))


@commands.command()
@with_options(youtube=youtube, display=Formats)
def videos(
    dataset: Existing,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")],
    retry: Retry = False,
    *,
    youtube: "YouTube",
    display: Formats,
) -> None:
    """Download a dataset's videos from YouTube, such as FPVSum's."""
    from vsumbench.builders.existing_dataset import download_videos

    _show(display, download_videos(dataset, output, youtube=youtube, retry=retry))


@commands.command()
@with_options(display=Formats)
def status(name: Annotated[str, typer.Argument(help="The dataset being built.")], *, display: Formats) -> None:
    """Show how far a build has come, and why each video failed."""
    from vsumbench.builders.journal import build_status

    _show(display, build_status(name), most=None)


def _show(
    display: Formats,
    report: "BuildReport",
    headings: Sequence[str] = (),
    overview: Sequence[Sequence[Any]] = (),
    most: int | None = SHOWN_FAILURES,
) -> None:
    """A terminal gets the first failures. Other formats list every video, and the closing lines go to stderr."""
    from vsumbench.report.table import Listing, simple_table

    tables = [simple_table(headings, overview)] if overview else []
    document = {"format": "vsumbench-build-status", "version": 1, "name": report.name, "videos": report.items}
    if overview:
        document["overview"] = tables[0].rows
    rows = [[id, item["status"], item.get("reason")] for id, item in report.items.items()]
    caption = []
    if display.format == "terminal":
        failures = [[id, status, reason] for id, status, reason in rows if reason]
        rows = failures[:most]
        if len(rows) < len(failures):
            caption.append(f"and {len(failures) - len(rows):,} more: vsumbench build status {report.name}")
    if rows:
        tables.append(simple_table(["video", "status", "reason"], rows, caption=caption))
    display.show(Listing(tables, document))
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(report.counts.items()))
    if tables:
        display.tell("")
    display.tell(f"{report.name}: {counted(len(report.items), 'video')}; {counts}.")
    if "unreached" in report.counts:
        display.tell("The same command tries the unreached videos again.")
    if report.features:
        display.tell(f"Features: {report.features}")
    if report.manifest:
        display.tell(f"Manifest: {report.manifest}")
