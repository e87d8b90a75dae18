"""The `vsumbench` command."""

import gc
import io
import logging
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

from vsumbench.cli.display import warn
from vsumbench.core.errors import Caller, InputError, VsumbenchError
from vsumbench.core.version import __version__

# Each module of commands, with the first words that it answers to.
MODULES = {
    "score": ("demo", "score", "compare", "classify"),
    "run": ("run", "tune", "train", "predict", "models", "pretrain", "ablate"),
    "summarize": ("summarize",),
    "study": ("study",),
    "paper": ("table", "cite"),
    "data": ("data",),
    "split": ("split",),
    "build": ("build",),
    "leaderboard": ("leaderboard",),
    "doctor": ("doctor",),
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"vsumbench {__version__}")
        raise typer.Exit()


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Datasets, splits, scoring and baselines for video summarization. Start with `vsumbench demo`."""


def build_command(first_word: str | None = None) -> Any:
    """The tree of commands. Given a known first word, only its module: setting up all takes a tenth of a second."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_options)
    wanted = [module for module, words in MODULES.items() if first_word in words]
    for module in wanted or MODULES:
        app.add_typer(import_module(f"vsumbench.cli.{module}").commands)
    command = typer.main.get_command(app)
    _hide_flag_types(command)
    _refuse_repeated_options(command)
    return command


def _refuse_repeated_options(command: Any) -> None:
    """The parser would keep the last value of an option that takes one, and drop the others in silence."""
    parse = command.parse_args

    def parse_once(context: Any, arguments: list[str]) -> Any:
        given = [] if context.resilient_parsing else command.make_parser(context).parse_args(list(arguments))[2]
        for parameter in given:
            if given.count(parameter) > 1 and not (parameter.multiple or parameter.is_flag):
                raise InputError(f"{parameter.opts[0]} takes one value, and is given twice. Keep one.")
        return parse(context, arguments)

    command.parse_args = parse_once
    for subcommand in getattr(command, "commands", {}).values():
        _refuse_repeated_options(subcommand)


def _hide_flag_types(command: Any) -> None:
    """Typer's help shows `<bool>` beside a flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)


def main(arguments: list[str] | None = None) -> None:
    first_word = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    gc.set_threshold(20_000)  # imports make many objects and free none
    log, handler = logging.getLogger("vsumbench"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a redirected stream in its code page. A terminal keeps the encoding that it has.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    Caller.on_command_line = True
    try:
        # Typer expands `runs/*` on Windows, whose shells do not, but only if it reads `sys.argv` itself.
        build_command(first_word)(arguments, prog_name="vsumbench")
    except (VsumbenchError, OSError) as error:
        warn(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        warn("Error: out of memory. Nothing stored was changed; free some memory, or give a smaller input.")
        sys.exit(2)
    finally:
        Caller.on_command_line = False
        log.removeHandler(handler)
