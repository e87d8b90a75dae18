"""`vsumbench demo`, `score`, `compare` and `classify`: the commands that judge predictions."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import typer

from vsumbench.cli import completion
from vsumbench.cli.display import Display, DisplayAndSave, say, warn
from vsumbench.cli.options import (
    DatasetName,
    Device,
    FeaturesName,
    ProtocolName,
    Replace,
    SelectBy,
    SplitName,
    reading,
    with_options,
)
from vsumbench.core.choices import Grouping, Preset, ScoredPart
from vsumbench.core.errors import InputError, VsumbenchError, one_line

if TYPE_CHECKING:
    from vsumbench.scoring.request import Declared, MethodOptions, ReadingOptions, ScoringOptions

commands = typer.Typer()
picture = partial(typer.Option, rich_help_panel="Pictures")
Boards = Annotated[Path | None, typer.Option("--boards", help="A folder of boards; by default the shipped ones.")]
OWN_OPTIONS = 'Quote one with options of its own: "a.json --seconds-per-row 2".'
Names = Annotated[list[str] | None, typer.Option(help="A name for each path, in order.")]


def epochs(
    epoch: Annotated[
        str | None, typer.Option(help="In a folder of epochs: a number, last (the default) or validation.")
    ] = None,
    select_by: SelectBy = None,
) -> dict[str, Any]:
    return {"epoch": epoch, "select_by": select_by}


def declared(text: str) -> "Declared | str":
    """A method as it was typed. In `"theirs.json --seconds-per-row 2"`, the options are for that method alone."""
    from vsumbench.scoring.request import Declared

    source, dashes, rest = text.partition(" --")
    if not dashes or Path(text).exists():
        return text
    own = typer.Typer(add_completion=False)

    @own.command()
    @with_options(epochs, reading)
    def method(split: SplitName = None, protocol: ProtocolName = None, **options: "Unpack[ReadingOptions]") -> Declared:
        given: dict[str, Any] = {**options, "split": split, "protocol": protocol}
        return Declared(source.rstrip(), **{name: value for name, value in given.items() if value is not None})

    try:
        made: Declared = own(shlex.split(f"--{rest}", posix=os.name != "nt"), standalone_mode=False)
    except VsumbenchError:
        raise
    except Exception as error:  # typer does not export its parser's errors
        raise InputError(f"In the options of {source}: {getattr(error, 'format_message', error.__str__)()}") from None
    return made


def paths_of(methods: "Sequence[Declared | str]") -> list[str]:
    return [each if isinstance(each, str) else each.source for each in methods]


def with_names(methods: "list[Declared | str]", names: list[str] | None) -> Any:
    """The methods by their --name, if any was given."""
    if names and not len(methods) == len(names) == len(set(names)):
        raise InputError(f"Give a different --name for each of the {len(methods)} paths; found {len(set(names))}.")
    return dict(zip(names, methods, strict=True)) if names else methods


@commands.command()
def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to write the predictions; by default in the store.")
    ] = None,
    replace: Replace = False,
) -> None:
    """Write and score predictions for a small synthetic dataset. Needs no network."""
    from vsumbench.core.home import home
    from vsumbench.core.outputs import OutputFile
    from vsumbench.core.predictions import Predictions
    from vsumbench.formats.own_predictions import predictions_text
    from vsumbench.scoring import scorecard
    from vsumbench.store.library import load

    dataset = load("demo")
    features = dataset.features()
    # A stand-in for a model: one of these two features carries the planted signal, the other only noise.
    scores = {id: 0.5 + (features[id][:, 0] + 4 * features[id][:, -1]).clip(-5, 5) / 10 for id in dataset.ids}
    file = OutputFile(output or home() / "demo-predictions.json", "demo", replace or output is None)
    file.write(predictions_text(Predictions({None: scores}, kind="scores", dataset="demo")))
    say("Wrote predictions for the synthetic dataset. This scores them:\n")
    say(f"  vsumbench score {shlex.quote(str(file.path))} --dataset demo\n")
    Display().show(scorecard.score(file.path, dataset, name="demo predictions"))
    say("\nFor real data, which downloads when first needed:\n\n  vsumbench score YOUR_RESULTS --dataset tvsum")


@commands.command()
@with_options(epochs, reading, display=DisplayAndSave)
def score(
    path: Annotated[str, typer.Argument(help="A file or folder of predictions, a saved result, or BOARD:ENTRY.")],
    dataset: DatasetName,
    split: SplitName = None,
    fold: Annotated[int | None, typer.Option(help="Score only this fold, counted from 0.")] = None,
    part: Annotated[ScoredPart, typer.Option(help="Which of a fold's videos to score.")] = "test",
    protocol: Annotated[
        str | None,
        typer.Option(
            help="The run's or the dataset's by default; a name such as csta, or all.",
            autocompletion=completion.protocols,
        ),
    ] = None,
    metrics: Annotated[str | None, typer.Option(help="Only these, such as kendall,spearman.")] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score videos that the model trained on. The signature says so.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The method's name; by default its own, or the path's.")] = None,
    by: Annotated[
        Grouping | None, typer.Option(help="Also score each class, or each third of the videos by length.")
    ] = None,
    per_video: Annotated[
        bool, typer.Option("--per-video", help="Also show each video, with its class, length and title.")
    ] = False,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print CSV, with a row for each video or the groups of --by.")
    ] = False,
    page: Annotated[Path | None, picture("--report", help="Write an .html page with a picture of each video.")] = None,
    figure: Annotated[Path | None, picture("--plot", help="Save a figure: .pdf, .svg or .png.")] = None,
    video: Annotated[list[str] | None, picture(help="Draw only this video; may be repeated.")] = None,
    worst_first: Annotated[
        bool, picture("--worst-first", help="Begin with the worst in the first metric, usually F.")
    ] = False,
    worst_by: Annotated[str | None, picture(help="Begin with the worst in this metric.")] = None,
    max_videos: Annotated[int | None, picture(min=1, help="By default 200 on a page and 3 in a figure.")] = None,
    boards: Boards = None,
    *,
    display: DisplayAndSave,
    **options: "Unpack[ReadingOptions]",
) -> None:
    """Score predictions, beside the shifted, random, constant, human and ground-truth rows."""
    from vsumbench.core.outputs import OutputFile
    from vsumbench.scoring import scorecard
    from vsumbench.scoring.protocols import protocols_for
    from vsumbench.store.library import open_dataset

    if as_csv and display.format not in ("terminal", "csv"):
        raise InputError("Give --csv or another format, not both.")
    display.format = "csv" if as_csv else display.format
    files = display.files("score", [path, split])
    if page or figure:
        from vsumbench.scoring.pictures import Pictures

        if protocol == "all":
            raise InputError("A picture shows one protocol. Name one, or leave out --protocol.")
        drawn = [OutputFile(each, "score", display.replace, [path, split]) if each else None for each in (page, figure)]
        pictures = Pictures(drawn[0], drawn[1], video or (), worst_first, worst_by, max_videos)
    elif video or worst_first or worst_by or max_videos:
        raise InputError("The options for pictures need --report or --plot.")
    target = open_dataset(dataset)
    request: ScoringOptions = {**options, "split": split, "fold": fold, "part": part, "metrics": metrics}
    request["include_seen"] = include_seen
    name, per_video = name and one_line(name, "A method's name"), per_video or (as_csv and not by)
    card = partial(scorecard.score, path, target, name=name, by=by, per_video=per_video, boards_folder=boards)
    protocols = protocols_for(target.info) if protocol == "all" else [protocol]
    cards = [card(**request | {"protocol": each}) for each in protocols]
    if page or figure:
        pictures.write(cards[0])
    display.show_and_save(scorecard.ProtocolCards(cards) if protocol == "all" else cards[0], files)


@commands.command()
@with_options(epochs, reading, display=DisplayAndSave)
def compare(
    paths: Annotated[list[str], typer.Argument(help=f"Predictions, saved results or BOARD:ENTRY. {OWN_OPTIONS}")],
    dataset: DatasetName,
    split: SplitName = None,
    name: Names = None,
    baseline: Annotated[
        str | None, typer.Option(help="Test only against this method, or random, shifted or human.")
    ] = None,
    protocol: ProtocolName = None,
    metrics: Annotated[
        str | None, typer.Option(help="Such as f1,kendall; the protocol's main ones by default.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="The tests' level; intervals cover 1 - alpha.")] = 0.05,
    resamples: Annotated[int, typer.Option(help="Draws for the bootstrap and the permutations.")] = 9999,
    seed: Annotated[int, typer.Option(help="The seed of those draws.")] = 0,
    figure: Annotated[Path | None, picture("--plot", help="Draw the methods on a video: .pdf, .svg or .png.")] = None,
    video: Annotated[list[str] | None, picture(help="A video to draw, by default the first; may be repeated.")] = None,
    video_file: Annotated[list[Path] | None, picture(help="Each video's file, for thumbnails.")] = None,
    boards: Boards = None,
    *,
    display: DisplayAndSave,
    **options: "Unpack[ReadingOptions]",
) -> None:
    """Compare methods on the same videos, with intervals and paired tests."""
    from vsumbench.scoring import compare

    given = list(map(declared, paths))
    files = display.files("compare", [*paths_of(given), split])
    request: MethodOptions = {**options, "split": split, "protocol": protocol}
    methods = with_names(given, name)
    if figure:
        from vsumbench.paper.comparison_plot import plot_comparison, plot_file

        plot_file(figure, video_file or (), display.replace)
    elif video or video_file:
        raise InputError("--video and --video-file need --plot.")
    found = compare.compare(
        methods,
        dataset,
        metrics=metrics,
        baseline=baseline,
        alpha=alpha,
        resamples=resamples,
        seed=seed,
        boards_folder=boards,
        **request,
    )
    if figure:
        drawn = plot_comparison(found, figure, video=video, video_file=video_file, replace=display.replace)
        warn(f"Wrote {figure}, of {drawn}.")
    display.show_and_save(found, files)


@commands.command()
@with_options(epochs, reading, display=DisplayAndSave)
def classify(
    dataset: DatasetName,
    paths: Annotated[
        list[str] | None, typer.Argument(help=f"Predictions, checkpoints, runs or BOARD:ENTRY. {OWN_OPTIONS}")
    ] = None,
    name: Names = None,
    features: FeaturesName = None,
    split: Annotated[str, typer.Option(help="A split with one fold: a name or a file.")] = "classification",
    ratios: Annotated[str, typer.Option(help="The lengths of summaries and crops.")] = "5%,10%,15%",
    draws: Annotated[int, typer.Option(help="Random crops, and random scores, to draw for each video.")] = 10,
    selection: Annotated[
        Literal["knapsack", "top-frames"], typer.Option(help="How scores become a summary.")
    ] = "knapsack",
    classifier: Annotated[Path | None, typer.Option(help="Judge with this classifier file.")] = None,
    preset: Annotated[Preset | None, typer.Option(help="The classifier's settings; by default paper.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="A setting of the classifier, as NAME=VALUE.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the classifier and of --train-on's baselines.")] = 0,
    train_on: Annotated[str | None, typer.Option(help="Also judge baselines, trained on all of this dataset.")] = None,
    models: Annotated[str | None, typer.Option(help="Which baselines; by default the paper's eight.")] = None,
    train_preset: Annotated[Preset | None, typer.Option(help="The baselines' settings; by default paper.")] = None,
    pretrained: Annotated[Path | None, typer.Option(help="What `vsumbench pretrain` wrote, for SSPVS.")] = None,
    device: Device = "auto",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads.")] = 1,
    boards: Boards = None,
    *,
    display: DisplayAndSave,
    **options: "Unpack[ReadingOptions]",
) -> None:
    """Judge summaries by whether a classifier still recognises each video's class."""
    from vsumbench.baselines.settings import parse_overrides
    from vsumbench.classification.classify import classify as run

    given = list(map(declared, paths or ()))
    files = display.files("classify", [*paths_of(given), split, classifier, pretrained])
    table = run(
        with_names(given, name),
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
        boards_folder=boards,
        **options,
    )
    display.show_and_save(table, files)
