"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from vsumbench.core.errors import InputError

DatasetName = Annotated[str, typer.Option("--dataset", "-d", help="A name from `vsumbench data list`.")]
SplitName = Annotated[str | None, typer.Option("--split", help="A name from `vsumbench split list`, or a file.")]
FeaturesName = Annotated[str | None, typer.Option("--features", help="A feature set from `vsumbench data list`.")]
Rescale = Annotated[str | None, typer.Option("--rescale", help="sigmoid or minmax, for scores below 0.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite other content of the same name.")]
SecondsPerRow = Annotated[float | None, typer.Option("--seconds-per-row", help="If a row is not a step.")]
FramesPerRow = Annotated[float | None, typer.Option("--frames-per-row", help="If a row is not a step.")]
PredictionsKind = Annotated[
    str | None, typer.Option("--kind", help="scores or summary; by default told from the values.")
]
SelectBy = Annotated[str | None, typer.Option("--select-by", help="The metric that chooses epochs; f1 by default.")]


def with_names(paths: list[Path], names: list[str] | None) -> dict[str, Path] | list[Path]:
    """The paths by their --name, if any was given."""
    if names and not len(paths) == len(names) == len(set(names)):
        raise InputError(f"Give a --name of its own for each of the {len(paths)} paths; found {len(set(names))}.")
    return dict(zip(names, paths, strict=True)) if names else paths
