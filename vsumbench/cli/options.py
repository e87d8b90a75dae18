"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from vsumbench.cli import completion
from vsumbench.core.choices import FailedRule, Kind, OverBudgetRule, Rescaling, SpanUnit
from vsumbench.core.errors import InputError

Function = Callable[..., Any]
DatasetName = Annotated[
    str, typer.Option("--dataset", "-d", help="A name from `vsumbench data list`.", autocompletion=completion.datasets)
]
SplitName = Annotated[
    str | None,
    typer.Option("--split", help="A name from `vsumbench split list`, or a file.", autocompletion=completion.splits),
]
ProtocolName = Annotated[
    str | None,
    typer.Option(help="How to score; by default the dataset's own protocol.", autocompletion=completion.protocols),
]
FeaturesName = Annotated[str | None, typer.Option("--features", help="A feature set from `vsumbench data list`.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite existing content of the same name.")]
SelectBy = Annotated[str | None, typer.Option("--select-by", help="The metric that chooses epochs; f1 by default.")]

_reading = functools.partial(typer.Option, rich_help_panel="Reading predictions")
Rescale = Annotated[Rescaling | None, _reading(help="Map scores into 0 to 1; needed if any is below 0.")]
FailedAnswers = Annotated[FailedRule | None, _reading(help="Count a failed or missing answer as 0 throughout.")]
OverBudget = Annotated[OverBudgetRule | None, _reading(help="Cut a summary that is too long at its end.")]
AsScores = Annotated[
    bool | None, _reading("--as-scores", help="Send a summary through the protocol's knapsack, as scores of 1 and 0.")
]


def reading(
    rescale: Rescale = None,
    kind: Annotated[Kind | None, _reading(help="What the values are, if they could be several things.")] = None,
    unit: Annotated[SpanUnit | None, _reading(help="What spans or indices count, or what a score is for.")] = None,
    seconds_per_row: Annotated[
        float | None, _reading(help="The seconds that a row spans, if it is not a step.")
    ] = None,
    frames_per_row: Annotated[float | None, _reading(help="The frames that a row spans, if it is not a step.")] = None,
    spread_rows: Annotated[bool, _reading("--spread-rows", help="The rows are spread evenly over a video.")] = False,
    frames_off_by: Annotated[int | None, _reading(help="Rows are frames, and their count may be off by this.")] = None,
    column: Annotated[str | None, _reading(help="The scores' column or field, or a path: a/{video}/b.")] = None,
    failed: FailedAnswers = None,
    over_budget: OverBudget = None,
    as_scores: AsScores = None,
) -> dict[str, Any]:
    """The options of `evaluate` that say how values are read."""
    from vsumbench.core.time_base import TimeBase, declared_time_base

    time_base = declared_time_base(seconds_per_row, frames_per_row)
    if [time_base is not None, spread_rows, frames_off_by is not None].count(True) > 1:
        raise InputError("Give one of --seconds-per-row, --frames-per-row, --spread-rows and --frames-off-by.")
    if spread_rows:
        time_base = TimeBase("spread")
    elif frames_off_by is not None:
        time_base = TimeBase("decoded", frames_off_by)
    declared = {"rescale": rescale, "kind": kind, "unit": unit, "time_base": time_base, "column": column}
    return declared | {"failed": failed, "over_budget": over_budget, "as_scores": as_scores}


def settings(
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", help="Change a setting: NAME=VALUE. `vsumbench models MODEL` lists them."),
    ] = None,
) -> dict[str, Any]:
    from vsumbench.baselines.settings import parse_overrides

    return {"settings": parse_overrides(overrides)}


def with_options(*passed_on: Function, **named: Function) -> Callable[[Function], Function]:
    """Add groups of options to a command, or to another group.

    A group is a function or a dataclass whose parameters are the options. A group in `passed_on` returns keywords for
    the command's `**options`, or nothing to pass its own on as they are. The result of a group in `named`
    becomes the command's argument of that name.
    """
    members = {group: inspect.signature(group).parameters for group in (*passed_on, *named.values())}

    def decorate(command: Function) -> Function:
        @functools.wraps(command)
        def expanded(**given: Any) -> Any:
            made = {}
            for group, parameters in members.items():
                arguments = {name: given.pop(name) for name in parameters}
                made[group] = group(**arguments) or arguments
            for group in passed_on:
                given |= made[group]
            return command(**given, **{name: made[group] for name, group in named.items()})

        # Typer reads a command's options from its signature and annotations.
        own = inspect.signature(command).parameters.values()
        shown = [p for p in own if p.name not in named and p.kind != p.VAR_KEYWORD]
        shown += [parameter for parameters in members.values() for parameter in parameters.values()]
        expanded.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
        return expanded

    return decorate
