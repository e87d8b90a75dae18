"""Options that several commands share."""

from typing import Annotated

import typer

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
