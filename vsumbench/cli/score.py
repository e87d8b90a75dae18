"""`vsumbench score`"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.cli.options import (
    AsJson,
    DatasetName,
    FramesPerRow,
    PredictionsKind,
    Rescale,
    SecondsPerRow,
    SelectBy,
    SplitName,
)
from vsumbench.cli.printing import print_json, warn
from vsumbench.cli.score_table import print_protocols, print_report
from vsumbench.core.errors import InputError

picture = partial(typer.Option, rich_help_panel="Pictures")


def score(
    path: Annotated[Path, typer.Argument(help="A predictions file, or a folder of videos, epochs or folds.")],
    dataset: DatasetName,
    split: SplitName = None,
    fold: Annotated[int | None, typer.Option(help="Score this fold alone, from 0.")] = None,
    protocol: Annotated[str | None, typer.Option(help="standard, sspvs, ca-sum, csta, fpvsum or all.")] = None,
    epoch: Annotated[str | None, typer.Option(help="A number, last (the default) or validation.")] = None,
    select_by: SelectBy = None,
    metrics: Annotated[str | None, typer.Option(help="Only these, such as kendall,spearman.")] = None,
    rescale: Rescale = None,
    kind: PredictionsKind = None,
    seconds_per_row: SecondsPerRow = None,
    frames_per_row: FramesPerRow = None,
    per_video: Annotated[bool, typer.Option("--per-video", help="Also show a row for each video.")] = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, a row for each video.")] = False,
    page: Annotated[Path | None, picture("--report", help="Write an .html page with a picture of each video.")] = None,
    figure: Annotated[Path | None, picture("--plot", help="Save a figure: .pdf, .svg or .png.")] = None,
    video: Annotated[list[str] | None, picture(help="Draw only this video; may be repeated.")] = None,
    worst_first: Annotated[bool, picture("--worst-first", help="Begin with the lowest F.")] = False,
    worst_by: Annotated[str | None, picture(help="Begin with the lowest in this metric.")] = None,
    max_videos: Annotated[int | None, picture(min=1, help="By default 200 on a page and 3 in a figure.")] = None,
    name: Annotated[str | None, picture(help="The method's name; by default the path's.")] = None,
) -> None:
    """Score predictions, beside the random, constant, human and ground-truth rows."""
    from vsumbench.core.time_base import declared_time_base
    from vsumbench.scoring import report
    from vsumbench.scoring.protocols import protocols_for
    from vsumbench.store.library import open_dataset

    if as_json and as_csv:
        raise InputError("Give --json or --csv, not both.")
    if page or figure:
        from vsumbench.scoring.compare_inputs import names_of
        from vsumbench.scoring.pictures.drawing import Pictures
        from vsumbench.scoring.pictures.traces import scored_predictions

        if protocol == "all":
            raise InputError("A picture shows one protocol. Name one, or leave out --protocol.")
        # In `sum-ind/TVSum`, the method is the folder above.
        name = name or names_of([path.resolve().parent if path.name.casefold() == dataset.casefold() else path])[0]
        pictures = Pictures(name, page, figure, video or (), worst_first, worst_by, max_videos)
    elif video or worst_first or worst_by or max_videos or name:
        raise InputError("The options for pictures need --report or --plot.")
    target = open_dataset(dataset)
    options: dict[str, Any] = {"split": split, "fold": fold, "epoch": epoch, "select_by": select_by}
    options |= {"metrics": metrics, "rescale": rescale, "kind": kind}
    options["time_base"] = declared_time_base(seconds_per_row, frames_per_row)
    protocols = protocols_for(target.info) if protocol == "all" else [protocol]
    reports = [report.score(path, target, protocol=each, **options) for each in protocols]
    if page or figure:
        drawn = scored_predictions(path, reports[0], target, split, fold, options["time_base"], options["kind"])
        pictures.write(reports[0], drawn, target)
    if as_json and protocol == "all":
        print_json(reports[0].to_dict() | {"protocols": {r.result.protocol.name: r.to_dict() for r in reports}})
    elif as_json:
        print_json(reports[0].to_dict())
    elif as_csv:
        from vsumbench.core.result import results_csv

        sys.stdout.write(results_csv([each.result for each in reports]))
    elif protocol == "all":
        print_protocols(reports)
    else:
        print_report(reports[0], per_video=per_video)
    if as_json or as_csv:
        for note in reports[0].result.notes:
            warn(f"Note: {note}")


def register(app: typer.Typer) -> None:
    app.command()(score)
