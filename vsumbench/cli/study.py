"""`vsumbench study`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

from vsumbench.cli import completion
from vsumbench.cli.display import DisplayAndSave, say, warn
from vsumbench.cli.options import with_options
from vsumbench.cli.score import OWN_OPTIONS, Boards, Names, declared, with_names
from vsumbench.cli.summarize import choosing
from vsumbench.core.choices import QUESTION

if TYPE_CHECKING:
    from vsumbench.watching.options import ChoiceOptions

commands = typer.Typer(name="study", help="Let people compare methods' summaries.", no_args_is_help=True)


@commands.command()
@with_options(choosing)
def new(
    methods: Annotated[
        list[str], typer.Argument(help=f"Models, checkpoints, or scores, spans or summaries. {OWN_OPTIONS}")
    ],
    videos: Annotated[Path, typer.Option(help="A folder of video files.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write, which goes to the raters.")],
    dataset: Annotated[
        str | None,
        typer.Option(
            "--dataset",
            "-d",
            help="The videos' benchmark: show the summaries that `score` scores. A method may then be BOARD:ENTRY.",
            autocompletion=completion.datasets,
        ),
    ] = None,
    name: Names = None,
    question: Annotated[str, typer.Option(help="What raters are asked about each pair.")] = QUESTION,
    boards: Boards = None,
    **options: "Unpack[ChoiceOptions]",
) -> None:
    """Write a folder in which raters compare the methods' summaries, blind and with no server."""
    from vsumbench.watching.study.new import new_study

    given = with_names(list(map(declared, methods)), name)
    key = new_study(given, videos, output, dataset=dataset, question=question, boards_folder=boards, **options)
    say(f"Wrote {output}. Send or host that folder; raters open its index.html.")
    say(f"Keep {key} to yourself. It tells the methods, and the votes cannot be counted without it.")


@commands.command()
@with_options(display=DisplayAndSave)
def results(
    study: Annotated[Path, typer.Argument(help="The study's folder, or its key.")],
    votes: Annotated[list[Path], typer.Argument(help="The raters' files, or folders of them.")],
    alpha: Annotated[float, typer.Option(help="The tests' level; intervals cover 1 - alpha.")] = 0.05,
    plot: Annotated[Path | None, typer.Option(help="Draw the shares: .pdf, .svg or .png.")] = None,
    *,
    display: DisplayAndSave,
) -> None:
    """Count the votes, and test which methods raters prefer."""
    from vsumbench.watching.study.key import key_path
    from vsumbench.watching.study.results import study_results

    found = study_results(study, votes, alpha=alpha)
    files = display.files("study", [key_path(study), *filter(Path.is_file, [study]), *found.votes.files])
    if plot:
        found.plot(plot, replace=display.replace)
    display.show_and_save(found, files)
    if plot:
        warn(f"Wrote {plot}.")
