"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from vsumbench.core.errors import InputError

DatasetName = Annotated[str, typer.Option("--dataset", "-d", help="A name from `vsumbench data list`.")]
SplitName = Annotated[str | None, typer.Option("--split", help="A name from `vsumbench split list`, or a file.")]
FeaturesName = Annotated[str | None, typer.Option("--features", help="A feature set from `vsumbench data list`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite other content of the same name.")]
SecondsPerRow = Annotated[float | None, typer.Option("--seconds-per-row", help="If a row is not a step.")]
FramesPerRow = Annotated[float | None, typer.Option("--frames-per-row", help="If a row is not a step.")]
Epoch = Annotated[str | None, typer.Option(help="In a folder of epochs: a number, last (the default) or validation.")]
SelectBy = Annotated[str | None, typer.Option("--select-by", help="The metric that chooses epochs; f1 by default.")]


_reading = functools.partial(typer.Option, rich_help_panel="Reading predictions")


def reading(
    rescale: Annotated[str | None, _reading(help="sigmoid or minmax, for scores below 0.")] = None,
    kind: Annotated[str | None, _reading(help="scores or summary; by default told from the values.")] = None,
    seconds_per_row: Annotated[float | None, _reading(help="If a row is not a step.")] = None,
    frames_per_row: Annotated[float | None, _reading(help="If a row is not a step.")] = None,
    column: Annotated[str | None, _reading(help="The column or field with the scores, if several could be.")] = None,
) -> dict[str, Any]:
    """The options of `evaluate` that say how values are read."""
    from vsumbench.core.time_base import declared_time_base

    time_base = declared_time_base(seconds_per_row, frames_per_row)
    return {"rescale": rescale, "kind": kind, "time_base": time_base, "column": column}


def with_names(paths: list[Path], names: list[str] | None) -> dict[str, Path] | list[Path]:
    """The paths by their --name, if any was given."""
    if names and not len(paths) == len(names) == len(set(names)):
        raise InputError(f"Give a --name of its own for each of the {len(paths)} paths; found {len(set(names))}.")
    return dict(zip(names, paths, strict=True)) if names else paths


def with_options(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show each group's options in place of the command's parameter of that name, which receives the group's result."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def expanded(**given: Any) -> None:
            made = {name: groups[name](**{key: given.pop(key) for key in members[name]}) for name in groups}
            command(**given, **made)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        shown = own + [parameter for parameters in members.values() for parameter in parameters.values()]
        expanded.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
        return expanded

    return decorate
