"""`vsumbench classify`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.cli.display import DisplayAndSave
from vsumbench.cli.options import DatasetName, Epoch, FeaturesName, SelectBy, reading, with_names, with_options
from vsumbench.cli.run import Device


@with_options(reading=reading, display=DisplayAndSave)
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
    epoch: Epoch = None,
    select_by: SelectBy = None,
    device: Device = "auto",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads.")] = 1,
    *,
    reading: dict[str, Any],
    display: DisplayAndSave,
) -> None:
    """Judge summaries by whether a classifier still recognises each video's class."""
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.classification.classify import classify as run

    files = display.files("classify", [*(paths or ()), split, classifier, pretrained])
    table = run(
        with_names(paths or [], name),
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
        device=device,
        threads=threads,
        epoch=epoch,
        select_by=select_by,
        **reading,
    )
    display.show_and_save(table, files)


def register(app: typer.Typer) -> None:
    app.command()(classify)
