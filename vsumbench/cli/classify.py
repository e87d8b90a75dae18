"""`vsumbench classify`"""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vsumbench.cli.options import (
    AsJson,
    DatasetName,
    FeaturesName,
    FramesPerRow,
    PredictionsKind,
    Rescale,
    SecondsPerRow,
    with_names,
)
from vsumbench.cli.printing import print_table, printable, warn
from vsumbench.cli.run import Device
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import json_text, write_text

if TYPE_CHECKING:
    from vsumbench.classification.table import Table

FORMATS = {".json": "json", ".tex": "latex", ".md": "markdown"}
CLASS_COLUMNS = 6  # more would overrun a terminal


def classify(
    dataset: DatasetName,
    paths: Annotated[list[Path] | None, typer.Argument(help="Each method's predictions, checkpoint or run.")] = None,
    name: Annotated[list[str] | None, typer.Option(help="A name for each path, in order.")] = None,
    features: FeaturesName = None,
    split: Annotated[str, typer.Option(help="A split with one fold: a name or a file.")] = "classification",
    ratios: Annotated[str, typer.Option(help="The lengths of summaries and crops.")] = "5%,10%,15%",
    draws: Annotated[int, typer.Option(help="Random crops, and random scores, for each video.")] = 10,
    selection: Annotated[str, typer.Option(help="knapsack over shots, or top-frames.")] = "knapsack",
    classifier: Annotated[Path | None, typer.Option(help="Judge with this classifier file.")] = None,
    preset: Annotated[str | None, typer.Option(help="The classifier's: paper (the default) or small.")] = None,
    overrides: Annotated[list[str] | None, typer.Option("--set", help="NAME=VALUE, of the classifier.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the classifier, and of what --train-on trains.")] = 0,
    train_on: Annotated[str | None, typer.Option(help="Also judge baselines, trained on all of this dataset.")] = None,
    models: Annotated[str | None, typer.Option(help="Which baselines; by default the paper's eight.")] = None,
    train_preset: Annotated[str | None, typer.Option(help="The baselines': paper (the default) or small.")] = None,
    pretrained: Annotated[Path | None, typer.Option(help="What `vsumbench pretrain` wrote, for SSPVS.")] = None,
    rescale: Rescale = None,
    kind: PredictionsKind = None,
    seconds_per_row: SecondsPerRow = None,
    frames_per_row: FramesPerRow = None,
    device: Device = "auto",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads.")] = 1,
    format: Annotated[str | None, typer.Option(help="Print json, latex or markdown.")] = None,
    as_json: AsJson = False,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="Also write a .json, .tex or .md; may be repeated.")
    ] = None,
) -> None:
    """Judge summaries by whether a classifier still recognises each video's class."""
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.classification.classify import classify as run
    from vsumbench.core.time_base import declared_time_base

    paths, output = paths or [], output or []
    if format not in (None, "terminal", *FORMATS.values()):
        raise unknown_name("format", str(format), ("terminal", *FORMATS.values()))
    if as_json and format not in (None, "json"):
        raise InputError("Give --json or --format, not both.")
    methods = with_names(paths, name)
    for file in output:
        _check_output(file, [*paths, Path(split)])
    table = run(
        methods,
        dataset,
        features=features,
        split=split,
        ratios=ratios,
        draws=draws,
        selection=selection,
        classifier=classifier,
        preset=preset,
        settings=parse_overrides(overrides),
        seed=seed,
        train_on=train_on,
        models=models,
        train_preset=train_preset,
        pretrained=pretrained,
        rescale=rescale,
        time_base=declared_time_base(seconds_per_row, frames_per_row),
        kind=kind,  # type: ignore[arg-type]
        device=device,
        threads=threads,
    )
    writers = {"json": lambda: json_text(table.to_dict()), "latex": table.to_latex, "markdown": table.to_markdown}
    if writer := writers.get("json" if as_json else format or "terminal"):
        sys.stdout.write(writer())
    else:
        print_accuracies(table)
    for file in output:
        write_text(file, writers[FORMATS[file.suffix.casefold()]]())
        warn(f"Wrote {file}.")
    for note in table.notes:
        warn(f"Note: {note}")


def _check_output(file: Path, inputs: list[Path]) -> None:
    if file.suffix.casefold() not in FORMATS or file.is_dir():
        raise InputError(f"{file} should be a file that ends in {', '.join(FORMATS)}.")
    if file.exists() and any(file.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise InputError(f"{file} is part of the input. Write the table to another file.")


def print_accuracies(table: "Table") -> None:
    from vsumbench.classification.rendering import accuracy_table, caption, class_table
    from vsumbench.scoring.comparison_tables import PLAIN, Style

    header, references, methods = accuracy_table(table, Style(number="{:>5}", absent="    -"))
    print_table(header, references, methods, left=len(header))
    print(f"\n{printable(textwrap.fill(caption(table), 100))}")
    header, classes = class_table(table, PLAIN)
    for first in range(1, len(header), CLASS_COLUMNS):
        print()
        part = [[line[0], *line[first : first + CLASS_COLUMNS]] for line in (header, *classes)]
        print_table(part[0], part[1:])
    print(f"\nSignature: {table.signature}")


def register(app: typer.Typer) -> None:
    app.command()(classify)
