"""`vsumbench summarize`"""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

from vsumbench.cli import completion
from vsumbench.cli.build_options import about_features, cutting, decoding
from vsumbench.cli.display import Formats
from vsumbench.cli.options import settings, with_options
from vsumbench.core.choices import Kind, Preset, Selection, SpanUnit
from vsumbench.core.errors import counted, listed

if TYPE_CHECKING:
    from vsumbench.builders.journal import BuildReport
    from vsumbench.watching.options import SummarizerOptions, SummaryOptions

commands = typer.Typer()
_choosing = functools.partial(typer.Option, rich_help_panel="What is kept")
_model = functools.partial(typer.Option, rich_help_panel="Model")
_scores = functools.partial(typer.Option, rich_help_panel="Another method's answers")
Words = Annotated[str, _model(help="For a model that reads text.", show_default=False)]


def choosing(
    length: Annotated[str | None, _choosing(help="The most to keep: 45s, 1:30 or 15%, which is the default.")] = None,
    budget: Annotated[float | None, _choosing(help="The same, as a share.")] = None,
    selection: Annotated[
        Selection | None, _choosing(help="The best shots first (the default), or the benchmarks' knapsack.")
    ] = None,
    least_seconds: Annotated[float | None, _choosing(help="The least that a stretch lasts; by default 1.")] = None,
) -> None:
    """How much is kept, and how it is chosen."""


def asking(
    model: Annotated[
        str | None,
        _model(
            help="A model that needs no training, or FILE.py:CLASS; by default ctvsum.",
            autocompletion=completion.models,
        ),
    ] = None,
    preset: Annotated[Preset | None, _model(help="That model's preset.")] = None,
    subtitles: Annotated[Path | None, _model(help="An SRT or WebVTT file with what is said, or a folder.")] = None,
    captions: Annotated[Path | None, _model(help="The same, with what is shown.")] = None,
    sentence_model: Annotated[
        str | None, _model(help="The folder of the model that embedded a checkpoint's text.")
    ] = None,
    extractor: Annotated[
        str | None, about_features("The image model; by default a small one, or the checkpoint's own.")
    ] = None,
    fps: Annotated[float | None, about_features("Steps per second; by default 2. Fewer are faster.")] = None,
) -> None:
    """Which model scores the steps, and what it reads."""


def text(
    query: Annotated[
        str, _model(help="What to look for; the default model is then similarity.", show_default=False)
    ] = "",
    title: Words = "",
    description: Words = "",
    category: Words = "",
) -> dict[str, Any]:
    from vsumbench.core.text import Text

    return {"text": Text(category, query, title, description)}


def given_scores(
    scores: Annotated[Path | None, _scores(help="Scores or spans, in any file or folder that `score` reads.")] = None,
    kind: Annotated[Kind | None, _scores(help="What the values are, if they could be several things.")] = None,
    unit: Annotated[SpanUnit | None, _scores(help="What spans or indices count, or what a score is for.")] = None,
    seconds_per_row: Annotated[float | None, _scores(help="The seconds that a score spans.")] = None,
    frames_per_row: Annotated[float | None, _scores(help="The frames that a score spans.")] = None,
    column: Annotated[str | None, _scores(help="The scores' column or field, if several could be.")] = None,
) -> dict[str, Any]:
    from vsumbench.core.time_base import declared_time_base

    time_base = declared_time_base(seconds_per_row, frames_per_row)
    return {"scores": scores, "kind": kind, "unit": unit, "time_base": time_base, "column": column}


@commands.command()
@with_options(choosing, asking, text, settings, given_scores, decoding, cutting, display=Formats)
def summarize(
    video: Annotated[Path, typer.Argument(help="A video file, or a folder of them.")],
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            help="A .mp4, .json, .jpg (contact sheet), .vtt (chapters), .otio or .edl to write; may be repeated. "
            "For a folder, short.mp4 stands for short/NAME.mp4.",
        ),
    ] = None,
    key_frames: Annotated[Path | None, typer.Option(help="A folder for a picture of each kept shot.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite existing files.")] = False,
    checkpoint: Annotated[Path | None, _model(help="A checkpoint, or a folder of `train` or `run`.")] = None,
    *,
    display: Formats,
    **options: "Unpack[SummarizerOptions]",
) -> None:
    """Cut a video, or each in a folder, down to its best shots."""
    from vsumbench.watching.summarize import output_files, summarize_folder, summarize_video

    given: SummaryOptions = {**options, "key_frames": key_frames, "replace": replace}
    if video.is_dir():
        _show_folder(summarize_folder(video, checkpoint, outputs, **given), display)
        return
    summary = summarize_video(video, checkpoint, outputs, **given)
    _show_shots(summary, display)
    written = [*output_files(outputs), *([f"the key frames in {key_frames}"] if key_frames else [])]
    display.tell(f"Wrote {listed(written)}." if written else "Nothing was written. For the video, add -o short.mp4.")


def _show_shots(summary: dict[str, Any], display: Formats) -> None:
    from vsumbench.report.cells import Cell
    from vsumbench.report.table import Listing, simple_table

    chosen = [shot for shot in summary["shots"] if shot["selected"]]
    rows = [[Cell(shot[key]) for key in ("start", "end", "score")] for shot in chosen]
    display.show(Listing([simple_table(["from (s)", "to (s)", "score"], rows)], summary))
    kept, whole = summary["summary_seconds"], summary["seconds"]
    shots_kept = f"{len(chosen)} of {counted(len(summary['shots']), 'shot')}"
    display.tell(f"\nKept {shots_kept}: {kept:,.1f} s of {whole:,.1f} s ({kept / whole:.1%}), by {summary['model']}.")


def _show_folder(report: "BuildReport", display: Formats) -> None:
    from vsumbench.report.table import Listing, simple_table

    rows = [[name, item["status"], item.get("reason")] for name, item in report.items.items()]
    if display.format == "terminal":
        rows = [row for row in rows if row[2]]
    document = {"format": "vsumbench-summarize-status", "version": 1, "videos": report.items}
    display.show(Listing([simple_table(["video", "status", "reason"], rows)] if rows else [], document))
    display.tell(f"Summarized {len(report.done):,} of {counted(len(report.items), 'video')}.")
    if len(report.done) < len(report.items):
        raise typer.Exit(1)
