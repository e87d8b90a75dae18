"""The commands that train baselines and use their checkpoints."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

from vsumbench.cli import completion
from vsumbench.cli.display import Display, Formats, say, warn
from vsumbench.cli.options import (
    AsScores,
    DatasetName,
    Device,
    FailedAnswers,
    FeaturesName,
    OverBudget,
    ProtocolName,
    Rescale,
    SplitName,
    settings,
    with_options,
)
from vsumbench.core.choices import Precision, Preset, SettingsChoice
from vsumbench.core.errors import InputError, counted, listed

if TYPE_CHECKING:
    from vsumbench.baselines.runs.options import RunOptions, TrainingOptions
    from vsumbench.baselines.runs.outcome import RunOutcome
    from vsumbench.baselines.runs.predicting import PredictOptions

commands = typer.Typer()
Seed = Annotated[int, typer.Option(min=0, help="The random seed. With --seeds, the first one.")]
ModelName = Annotated[
    str,
    typer.Argument(
        help="A name from `vsumbench models`, or your own as FILE.py:CLASS.", autocompletion=completion.models
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", help="The run's folder. An unfinished run there is resumed.")]
OwnModel = Annotated[str | None, typer.Option("--model", help="FILE.py:CLASS, for a checkpoint of your own model.")]


def training(
    features: Annotated[
        str | None, typer.Option(help="A feature set from `vsumbench data list`, or several: rgb,captions.")
    ] = None,
    preset: Annotated[Preset | None, typer.Option(help="By default paper; small runs on a laptop.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the run in the folder, with every seed.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run even if no source file shows that the model is the same.")
    ] = False,
    device: Device = "auto",
    precision: Annotated[
        Precision, typer.Option(help="Of the training. auto: bfloat16 for a large baseline, if the hardware has it.")
    ] = "auto",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads of each worker.")] = 1,
    save_every: Annotated[float, typer.Option(min=0, help="Seconds between saves of an unfinished fold.")] = 30,
) -> None:
    """What is trained, and where."""


def parallel(
    workers: Annotated[
        int | None, typer.Option(min=1, help="Folds to train at once. By default, as many as cores and memory allow.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="The URL of a Dask scheduler to run the folds on.")] = None,
) -> None:
    """For a command that trains several folds."""


def scoring(
    split: SplitName = None,
    protocol: ProtocolName = None,
    name: Annotated[str | None, typer.Option(help="The method's name in tables. By default, the model's.")] = None,
    settings_choice: Annotated[
        SettingsChoice | None,
        typer.Option(help="How the settings or prompts were chosen. An untouched preset is fixed."),
    ] = None,
    rescale: Rescale = None,
    failed: FailedAnswers = None,
    over_budget: OverBudget = None,
    as_scores: AsScores = None,
) -> None:
    """How a run is tested and named."""


def seeds(
    seed: Seed = 0, seeds: Annotated[int, typer.Option(min=1, help="How many seeds to run, into seed0, seed1, ...")] = 1
) -> "RunOptions":
    return {"seed": range(seed, seed + seeds)}


SCORED_RUN = (scoring, seeds, settings, training, parallel)


@dataclass(frozen=True)
class Submitting:
    submit: Annotated[bool, typer.Option("--submit", help="Submit the finished run to its leaderboard.")] = False
    board: Annotated[str | None, typer.Option(help="With --submit: which board, if several take the run.")] = None
    boards: Annotated[Path | None, typer.Option(help="With --submit: a folder of private boards.")] = None

    def check(self, dataset: str, options: "RunOptions") -> None:
        """Find the board first, so that a run that no board takes is refused before it trains."""
        if self.submit:
            from vsumbench.leaderboard.submit import board_for
            from vsumbench.store.library import open_dataset

            board_for(dataset, str(options["split"] or open_dataset(dataset).info.split), self.boards, self.board)
        elif self.board or self.boards:
            raise InputError(f"--board{'' if self.board else 's'} says where --submit enters the run. Add --submit.")

    def enter(self, output: Path, options: "RunOptions") -> None:
        if self.submit:
            from vsumbench.baselines.runs.options import reading_options
            from vsumbench.leaderboard.submit import submit

            warn(str(submit(output, self.board, self.boards, **reading_options(options))))


@commands.command()
@with_options(*SCORED_RUN, submission=Submitting, display=Display)
def run(
    model: ModelName,
    dataset: DatasetName,
    output: Output,
    keep_epochs: Annotated[
        bool, typer.Option("--keep-epochs", help="Also write every epoch's test scores, for analysis.")
    ] = False,
    released: Annotated[
        Path | None, typer.Option(help="Score the authors' checkpoints in this folder. A new one gets the download.")
    ] = None,
    *,
    submission: Submitting,
    display: Display,
    **options: "Unpack[RunOptions]",
) -> None:
    """Train and test a model on each fold of a split (the dataset's own by default), and score it."""
    from vsumbench.baselines.runs import experiment

    if released is None:  # otherwise the authors' files decide the split, and no training is at stake
        submission.check(dataset, options)
    done = experiment.run(model, dataset, output, keep_epochs=keep_epochs, released=released, **options)
    _show_run(done, output, options, display)
    if expected := getattr(done, "expected_f", None):
        warn(f"The authors report F = {expected:.4f} for these weights. Here they get {done.metrics['f1']:.4f}.")
    submission.enter(output, options)


@commands.command()
@with_options(*SCORED_RUN, submission=Submitting, display=Display)
def tune(
    model: ModelName,
    dataset: DatasetName,
    output: Output,
    grid: Annotated[
        list[str],
        typer.Option("--try", help='Values to try: NAME=A,B,C, with "quotes" around a value that has a comma.'),
    ],
    select_by: Annotated[
        str | None, typer.Option(help="The metric that picks the best trial: kendall, or else the protocol's main one.")
    ] = None,
    *,
    submission: Submitting,
    display: Display,
    **options: "Unpack[RunOptions]",
) -> None:
    """Choose each fold's settings on its validation videos, then train and score as `run` does."""
    from vsumbench.baselines.runs import tuning
    from vsumbench.baselines.settings import parse_grid

    submission.check(dataset, options)
    done = tuning.tune(model, dataset, output, parse_grid(grid), select_by=select_by, **options)
    for fold, chosen in enumerate(done.search.chosen):
        warn(f"Fold {fold} chose {', '.join(f'{name}={value}' for name, value in chosen.items())}.")
    _show_run(done, output, options, display)
    submission.enter(output, options)


def _show_run(done: "RunOutcome", output: Path, options: "RunOptions", display: Display) -> None:
    from vsumbench.baselines.runs.options import reading_options
    from vsumbench.formats.run_folder import PREDICTIONS
    from vsumbench.report.table import Listing
    from vsumbench.scoring.scorecard import score

    files, protocol = [folder / PREDICTIONS for folder in done.folders.values()], done.result.protocol
    card = score(files, done.split.dataset, split=done.split, protocol=protocol, **reading_options(options))
    by_seed = {str(each): result.metrics for each, result in done.results.items()}
    document = card.to_dict() | {"seeds": by_seed, "mean_over_seeds": done.metrics}
    display.show(Listing(card.tables(), document) if display.format == "json" else card)
    warn(f"The run is in {output}.")


@commands.command()
@with_options(settings, training)
def train(
    model: ModelName, dataset: DatasetName, output: Output, seed: Seed = 0, **options: "Unpack[TrainingOptions]"
) -> None:
    """Train one model on a whole dataset, with no test fold."""
    from vsumbench.baselines.runs import experiment

    checkpoint = experiment.train(model, dataset, output, seed=seed, **options)
    say(f"{checkpoint.provenance.method} saw {counted(len(checkpoint.seen_videos), 'video')}: {checkpoint.files[0]}")


def predicting_options(
    split: Annotated[
        str | None, typer.Option(help="Score only this split's test videos.", autocompletion=completion.splits)
    ] = None,
    features: FeaturesName = None,
    model: OwnModel = None,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Also score training videos.")] = False,
    device: Device = "auto",
) -> None:
    """Which videos a model scores, and from what."""


@commands.command()
@with_options(predicting_options, settings)
def predict(
    checkpoint: Annotated[
        str, typer.Argument(help="A checkpoint, a folder of `train` or `run`, or a model that needs no training.")
    ],
    dataset: DatasetName,
    output: Annotated[Path, typer.Option("--output", "-o", help="The predictions file to write (JSON).")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a file that this command did not write.")
    ] = False,
    **options: "Unpack[PredictOptions]",
) -> None:
    """Write a model's predictions for a dataset's videos."""
    from vsumbench.baselines.runs import predicting
    from vsumbench.core.outputs import OutputFile
    from vsumbench.core.predictions import Failed
    from vsumbench.formats.own_predictions import predictions_text

    file = OutputFile(output, "predict", replace, inputs=[checkpoint, checkpoint.rpartition(":")[0]])
    file.check()
    predictions = predicting.predict(checkpoint, dataset, **options)
    file.write(predictions_text(predictions))
    answers = predictions.folds[None]
    say(f"Wrote the answers for {counted(len(answers), 'video')} to {output}.")
    if failed := [id for id, answer in answers.items() if isinstance(answer, Failed)]:
        say(f"The model failed on {counted(len(failed), 'video')}: {listed(failed, 5)}.")


@commands.command()
@with_options(display=Formats)
def models(
    display: Formats,
    model: Annotated[str | None, typer.Argument(help="A model, `pretrain` or `classifier`: show its settings.")] = None,
) -> None:
    """List the baselines, or show one model's settings under each preset."""
    from vsumbench.baselines.models import model_names
    from vsumbench.baselines.runs.configured import configure_model
    from vsumbench.baselines.runs.pretraining import matching_model
    from vsumbench.baselines.settings import PRESETS, resolve_settings
    from vsumbench.classification.classifier import configure_classifier
    from vsumbench.report.table import simple_table

    if model is None and display.format == "terminal":
        say("\n".join(model_names()))  # bare, for a shell's loop
        return
    if model is None:
        display.show(simple_table(["model"], [[name] for name in model_names()]))
        return
    if model == "pretrain":
        kind = matching_model()
    elif model == "classifier":
        kind = configure_classifier("paper", None).kind
    else:
        kind = configure_model(model, None, None).kind
    presets = [dict(resolve_settings(kind.Settings, kind.small, preset, None)) for preset in PRESETS]
    rows = [[name, *(str(each[name]) for each in presets)] for name in presets[0]]
    display.show(simple_table(["setting", *PRESETS], rows))


@commands.command()
@with_options(settings, training, parallel, display=Display)
def pretrain(
    display: Display,
    output: Output,
    dataset: Annotated[str, typer.Option("--dataset", "-d", help="Any dataset with text and features.")] = "ytvt",
    split: Annotated[str | None, typer.Option(help="Pretrain once on each fold's training videos.")] = None,
    seed: Seed = 0,
    **options: "Unpack[TrainingOptions]",
) -> None:
    """Pretrain the SSPVS encoder on video-text matching. `vsumbench models pretrain` shows the settings."""
    from vsumbench.baselines.runs import pretraining
    from vsumbench.report.cells import Cell
    from vsumbench.report.table import simple_table

    done = pretraining.pretrain(dataset, output, split=split, seed=seed, **options)
    rows = [
        [dataset if fold is None else f"fold {fold}", done.held_out[fold], Cell(accuracy, share=True)]
        for fold, accuracy in done.accuracies.items()
    ]
    mean = [["mean", None, Cell(done.accuracy, share=True)]] if len(rows) > 1 else []
    chance = ["chance", None, Cell(0.5, share=True)]
    display.show(simple_table(["", "held-out videos", "matching accuracy"], rows, [*mean, chance]))
    setting = shlex.quote(f"pretrained={done.folder}")
    warn(f"Train on it with: vsumbench run sspvs --preset {options['preset'] or 'paper'} --set {setting} ...")


@commands.command()
@with_options(*SCORED_RUN, display=Display)
def ablate(
    display: Display,
    model: ModelName,
    dataset: DatasetName,
    output: Output,
    vary: Annotated[
        list[str] | None, typer.Option(help="NAME=A,B: a row for each value, beside the full model.")
    ] = None,
    **options: "Unpack[RunOptions]",
) -> None:
    """Change one setting at a time, or without --vary run Table 5 of SSPVS's paper or Table 4 of DDPM's."""
    from vsumbench.baselines.runs import ablations
    from vsumbench.baselines.settings import parse_grid
    from vsumbench.report.table import Listing, Table
    from vsumbench.scoring.comparison import OWN_SEGMENTS_RULE
    from vsumbench.scoring.result import shared_remarks

    rows = ablations.ablate(model, dataset, output, parse_grid(vary or (), "vary"), **options)
    first = rows[0].run.result
    signature = "\n".join(dict.fromkeys(row.run.result.signature for row in rows))
    metrics = [metric for metric in first.definitions if metric.name in ("f1", "kendall", "spearman")]
    metrics = metrics or list(first.definitions)
    columns = {label: label for label in rows[0].labels} | {metric.name: metric.label for metric in metrics}
    shown = [{**row.labels, **row.run.result.cells(row.run.metrics)} for row in rows]
    document = {"format": "vsumbench-ablation", "version": 1, "signature": signature}
    records = [{**row.labels, "metrics": row.run.metrics} for row in rows]
    remarks = []
    for row, cells, record in zip(rows, shown, records, strict=True):
        result = row.run.result
        record |= {"signature": result.signature, "answers": result.answers.to_dict()}
        remarks.append(
            (", ".join(row.labels.values()), result.answers.caveats + [OWN_SEGMENTS_RULE] * result.own_segments)
        )
        if result.own_segments and result.shifted:
            columns["shifted"], cells["shifted"] = "shifted F", result.cells(result.shifted.metrics).get("f1")
    caption = [*first.qualifiers[:1], *shared_remarks(remarks)]
    table = Table(columns, [shown], caption=caption, signature=signature, digits=4)
    display.show(Listing([table], document | {"rows": records}))
    warn(f"The runs are in {output}. `vsumbench compare` on their folders tells which differences are more than noise.")
