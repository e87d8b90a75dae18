"""`vsumbench pretrain`"""

import shlex
from typing import Annotated

import typer

from vsumbench.cli import run
from vsumbench.cli.options import FeaturesName
from vsumbench.cli.printing import print_table, printable


def pretrain(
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
        [dataset if fold is None else f"fold {fold}", str(done.held_out[fold]), f"{accuracy:.3f}"]
        for fold, accuracy in done.accuracies.items()
    ]
    mean = [["mean", "", f"{done.accuracy:.3f}"]] * (len(rows) > 1)
    print_table(["", "held-out videos", "matching accuracy"], rows, [*mean, ["chance", "", "0.500"]])
    setting = shlex.quote(f"pretrained={done.folder}")
    print(printable(f"\nTrain on it with: vsumbench run sspvs --preset {preset} --set {setting} ..."))


def register(app: typer.Typer) -> None:
    app.command()(pretrain)
