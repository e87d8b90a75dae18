"""`vsumbench pretrain`"""

import shlex
from typing import Annotated

import typer

from vsumbench.cli import run
from vsumbench.cli.display import Display, warn
from vsumbench.cli.options import FeaturesName, with_options


@with_options(display=Display)
def pretrain(
    display: Display,
    output: run.Output,
    dataset: Annotated[str, typer.Option("--dataset", "-d", help="Any dataset with text and features.")] = "ytvt",
    split: Annotated[str | None, typer.Option(help="Pretrain once on each fold's training videos.")] = None,
    features: FeaturesName = None,
    preset: run.Preset = "paper",
    overrides: run.Overrides = None,
    seed: run.Seed = 0,
    workers: run.Workers = None,
    scheduler: run.Scheduler = None,
    device: run.Device = "auto",
    threads: run.Threads = 1,
    save_every: run.SaveEvery = 30,
    replace: run.Discard = False,
) -> None:
    """Pretrain the SSPVS encoder on video-text matching. `vsumbench models pretrain` shows the settings."""
    from vsumbench.baselines import pretraining
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.report.cells import Cell
    from vsumbench.report.table import simple_table

    done = pretraining.pretrain(
        dataset,
        output,
        split=split,
        features=features,
        preset=preset,
        settings=parse_overrides(overrides),
        seed=seed,
        replace=replace,
        workers=workers,
        scheduler=scheduler,
        device=device,
        threads=threads,
        save_every=save_every,
    )
    rows = [
        [dataset if fold is None else f"fold {fold}", done.held_out[fold], Cell(accuracy, share=True)]
        for fold, accuracy in done.accuracies.items()
    ]
    mean = [["mean", None, Cell(done.accuracy, share=True)]] if len(rows) > 1 else []
    chance = ["chance", None, Cell(0.5, share=True)]
    display.show(simple_table(["", "held-out videos", "matching accuracy"], rows, [*mean, chance]))
    setting = shlex.quote(f"pretrained={done.folder}")
    warn(f"Train on it with: vsumbench run sspvs --preset {preset} --set {setting} ...")


def register(app: typer.Typer) -> None:
    app.command()(pretrain)
