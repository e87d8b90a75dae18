"""`vsumbench run`, `train`, `predict` and `models`"""

from pathlib import Path
from typing import Annotated

import typer

from vsumbench.cli.display import Display, Formats, say, warn
from vsumbench.cli.options import DatasetName, FeaturesName, SplitName, with_options
from vsumbench.core.errors import InputError

ModelName = Annotated[str, typer.Argument(help="A name from `vsumbench models`.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The run's folder. An unfinished run in it continues.")]
Preset = Annotated[str, typer.Option(help="paper, or small for a laptop.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="NAME=VALUE; see `vsumbench models MODEL`.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed; the first one, with --seeds.")]
Seeds = Annotated[int, typer.Option(min=1, help="How many seeds to run, into seed0, seed1, ...")]
Workers = Annotated[int | None, typer.Option(min=1, help="Folds at once; by default as cores and memory allow.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run the folds on.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Threads = Annotated[int, typer.Option(min=1, help="CPU threads of each worker.")]
SaveEvery = Annotated[float, typer.Option(min=0, help="Seconds between saves of an unfinished fold.")]
Discard = Annotated[bool, typer.Option("--replace", help="Discard the run in the folder, with every seed.")]


@with_options(display=Display)
def run(
    model: ModelName,
    dataset: DatasetName,
    output: Output,
    split: SplitName = None,
    features: FeaturesName = None,
    preset: Preset = "paper",
    overrides: Overrides = None,
    seed: Seed = 0,
    seeds: Seeds = 1,
    name: Annotated[str | None, typer.Option(help="The method's name in tables; by default the model's.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    threads: Threads = 1,
    save_every: SaveEvery = 30,
    replace: Discard = False,
    submit: Annotated[bool, typer.Option("--submit", help="Then enter the run on its leaderboard.")] = False,
    boards: Annotated[Path | None, typer.Option(help="With --submit: a folder of private boards.")] = None,
    *,
    display: Display,
) -> None:
    """Train a baseline on each fold of a split (canonical by default), and score it."""
    from vsumbench.baselines import experiment
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.report.table import Listing
    from vsumbench.scoring.scorecard import score
    from vsumbench.store.library import open_dataset

    if boards and not submit:
        raise InputError("--boards says where --submit enters the run. Add --submit.")
    if submit:
        from vsumbench.leaderboard.submit import board_for
        from vsumbench.leaderboard.submit import submit as submit_run

        # Refuses before the training.
        board_for(dataset, split or experiment.default_split(open_dataset(dataset)), boards)
    done = experiment.run(
        model,
        dataset,
        output,
        split=split,
        features=features,
        preset=preset,
        settings=parse_overrides(overrides),
        seed=range(seed, seed + seeds),
        name=name,
        replace=replace,
        workers=workers,
        scheduler=scheduler,
        device=device,
        threads=threads,
        save_every=save_every,
    )
    card = score(list(done.folders.values()), dataset)
    by_seed = {str(each): result.metrics for each, result in done.results.items()}
    document = card.to_dict() | {"seeds": by_seed, "mean_over_seeds": done.metrics}
    display.show(Listing(card.tables(), document) if display.format == "json" else card)
    warn(f"The run is in {output}.")
    if submit:
        warn(str(submit_run(output, None, boards)))


def train(
    model: ModelName,
    dataset: DatasetName,
    output: Output,
    features: FeaturesName = None,
    preset: Preset = "paper",
    overrides: Overrides = None,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = 1,
    save_every: SaveEvery = 30,
    replace: Discard = False,
) -> None:
    """Train one model on a whole dataset, with no test fold."""
    from vsumbench.baselines import experiment
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.core.errors import counted

    checkpoint = experiment.train(
        model,
        dataset,
        output,
        features=features,
        preset=preset,
        settings=parse_overrides(overrides),
        seed=seed,
        replace=replace,
        device=device,
        threads=threads,
        save_every=save_every,
    )
    say(f"{checkpoint.model} saw {counted(len(checkpoint.seen_videos), 'video')}: {checkpoint.files[0]}")


def predict(
    checkpoint: Annotated[Path, typer.Argument(help="A checkpoint, or a folder of `train` or `run`.")],
    dataset: DatasetName,
    output: Annotated[Path, typer.Option("--output", "-o", help="The predictions file to write (JSON).")],
    features: FeaturesName = None,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Also videos that it trained on.")] = False,
    device: Device = "auto",
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a file that this command did not write.")
    ] = False,
) -> None:
    """Write a checkpoint's scores for a dataset's videos."""
    from vsumbench.baselines import predicting
    from vsumbench.core.errors import counted
    from vsumbench.core.outputs import OutputFile
    from vsumbench.formats.own_predictions import predictions_text

    file = OutputFile(output, "predict", replace, inputs=[checkpoint])
    file.check()
    predictions = predicting.predict(checkpoint, dataset, features=features, include_seen=include_seen, device=device)
    file.write(predictions_text(predictions))
    say(f"Wrote the scores of {counted(len(predictions.folds[None]), 'video')} to {output}.")


@with_options(display=Formats)
def models(
    display: Formats, model: Annotated[str | None, typer.Argument(help="Show this model's settings.")] = None
) -> None:
    """List the baselines, or one's settings under each preset."""
    from vsumbench.baselines.models import find_model, model_names
    from vsumbench.baselines.pretraining import matching_model
    from vsumbench.baselines.settings import PRESETS, resolve_settings
    from vsumbench.report.table import simple_table

    if model is None and display.format == "terminal":
        say("\n".join(model_names()))  # bare, for a shell's loop
        return
    if model is None:
        display.show(simple_table(["model"], [[name] for name in model_names()]))
        return
    kind = matching_model() if model == "pretrain" else find_model(model)
    presets = [resolve_settings(kind.Settings, kind.small, preset, None).model_dump() for preset in PRESETS]
    rows = [[name, *(str(each[name]) for each in presets)] for name in presets[0]]
    display.show(simple_table(["setting", *PRESETS], rows))


def register(app: typer.Typer) -> None:
    for command in (run, train, predict, models):
        app.command()(command)
