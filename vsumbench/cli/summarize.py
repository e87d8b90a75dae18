"""`vsumbench summarize`"""

from pathlib import Path
from typing import Annotated

import typer

from vsumbench.cli import build_options as shared
from vsumbench.cli.display import Formats, say, warn
from vsumbench.cli.options import with_options
from vsumbench.core.errors import counted

Words = Annotated[str, typer.Option(help="For a model that reads text.", rich_help_panel="Text", show_default=False)]


@with_options(display=Formats)
def summarize(
    video: Annotated[Path, typer.Argument(help="A video file.")],
    checkpoint: Annotated[Path, typer.Option(help="A checkpoint, or a folder of `train` or `run`.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The video to write; a .json and a .png go beside it.")
    ],
    budget: Annotated[float, typer.Option(help="The share of the video's length to keep, at most.")] = 0.15,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the three files.")] = False,
    extractor: Annotated[str | None, shared.about_features("The image model's folder, if it came from one.")] = None,
    weights: shared.Weights = None,
    shots: shared.Shots = None,
    shot_seconds: shared.ShotSeconds = 5.0,
    allow_truncated: shared.AllowTruncated = False,
    batch_size: shared.BatchSize = None,
    device: shared.Device = None,
    category: Words = "",
    query: Words = "",
    title: Words = "",
    description: Words = "",
    *,
    display: Formats,
) -> None:
    """Summarize a video file with a trained model."""
    from vsumbench.baselines.summarize import summarize_video
    from vsumbench.core.text import Text
    from vsumbench.report.cells import Cell
    from vsumbench.report.table import Listing, simple_table

    summary = summarize_video(
        video,
        checkpoint,
        output,
        budget=budget,
        text=Text(category, query, title, description),
        extractor=extractor,
        replace=replace,
        weights=weights,
        shots=shared.shot_count(shots),
        shot_seconds=shot_seconds,
        allow_truncated=allow_truncated,
        batch_size=batch_size,
        device=device,
    )
    chosen = [shot for shot in summary["shots"] if shot["selected"]]
    rows = [[Cell(shot[key]) for key in ("start", "end", "score")] for shot in chosen]
    display.show(Listing([simple_table(["from (s)", "to (s)", "score"], rows)], summary))
    kept, whole = summary["summary_seconds"], summary["seconds"]
    shots_kept = f"{len(chosen)} of {counted(len(summary['shots']), 'shot')}"
    tell = say if display.format == "terminal" else warn
    tell(f"\nKept {shots_kept}: {kept:,.1f} s of {whole:,.1f} s ({kept / whole:.1%}).")
    tell(f"Wrote {output}, {output.with_suffix('.json')} and {output.with_suffix('.png')}.")


def register(app: typer.Typer) -> None:
    app.command()(summarize)
