"""`vsumbench demo`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from vsumbench.cli.score_table import print_report


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where to write the predictions; by default in the store."),
    ] = None,
) -> None:
    """Write and score predictions for a small synthetic dataset. Needs no network."""
    from vsumbench.core.home import home
    from vsumbench.core.predictions import Predictions
    from vsumbench.formats.own_predictions import write_predictions
    from vsumbench.scoring.report import score
    from vsumbench.store.library import load

    dataset = load("demo")
    features = dataset.features()
    # A stand-in for a model: one of these two features carries the planted signal, the other only noise.
    scores = {id: 0.5 + (features[id][:, 0] + 4 * features[id][:, -1]).clip(-5, 5) / 10 for id in dataset.ids}
    path = output or home() / "demo-predictions.json"
    write_predictions(Predictions({None: scores}, kind="scores", dataset="demo"), path)
    print("Wrote predictions for the synthetic dataset. This scores them:\n")
    print(f"  vsumbench score {shlex.quote(str(path))} --dataset demo\n")
    print_report(score(path, dataset), "demo predictions")
    print("\nFor real data, which downloads when first needed:\n\n  vsumbench score YOUR_RESULTS --dataset tvsum")


def register(app: typer.Typer) -> None:
    app.command()(demo)
