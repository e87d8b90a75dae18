"""Settings of models. The defaults are the `paper` preset; `small` and then the user override them."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vsumbench.core.choices import Preset
from vsumbench.core.errors import InputError, option, spelled, unknown_name
from vsumbench.core.files import parse_json, validated

PRESETS = get_args(Preset)
VALIDATION_SHARE = 0.2


class Settings(BaseModel):
    """The base class of a model's settings. Each field is a setting, and its default is the `paper` preset.

    It is a pydantic model, so values are checked against the fields' types. An unknown name is an error.

    Example:
        ```python
        class MySettings(vb.Settings):
            penalty: float = 10
        ```
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TrainingSettings(Settings):
    """The settings of every torch model. A subclass changes the defaults and adds its own.

    Attributes:
        epochs: The number of epochs.
        epoch: The epoch to keep: the `last`, the best on `validation` videos, or one chosen by the training `loss`.
            With `last` and `loss`, the validation videos are trained on too, unless the split reserves them.
        validation_share: The share of the training videos that validate, if the split names none.
        batch_size: Videos in a batch.
        crop: In training, a longer video is cut at a random place to this many rows.
        inputs: Features as they are (`raw`), with rows of length 1 (`unit`), or those minus the video's mean
            (`centred`).
        learning_rate: Adam's learning rate.
        warmup_epochs: Epochs over which the learning rate rises linearly.
        schedule: After the warm-up, the rate is `constant`, or `linear` down to 0.
        weight_decay: Adam's L2 penalty.
        clip_norm: The largest norm of the gradient. 0 turns clipping off.

    Example:
        ```python
        class MySettings(vb.TrainingSettings):
            epochs: int = 3
            hidden: int = 16
        ```
    """

    epochs: PositiveInt = 40
    epoch: Literal["last", "validation", "loss"] = "last"
    validation_share: float = Field(VALIDATION_SHARE, gt=0, lt=1)
    batch_size: PositiveInt = 1
    crop: PositiveInt = 4096
    inputs: Literal["raw", "unit", "centred"] = "unit"
    learning_rate: PositiveFloat = 1e-4
    warmup_epochs: NonNegativeInt = 0
    schedule: Literal["constant", "linear"] = "constant"
    weight_decay: NonNegativeFloat = 0
    clip_norm: NonNegativeFloat = 0


Chosen = TypeVar("Chosen", bound=Settings)


def setting_name(spelling: str) -> str:
    return spelling.replace("-", "_")


def resolve_settings(
    schema: type[Chosen], small: Mapping[str, Any], preset: str, overrides: Mapping[str, Any] | None
) -> Chosen:
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    values = dict(small) if preset == "small" else {}
    for spelling, value in (overrides or {}).items():
        if (name := setting_name(spelling)) not in schema.model_fields:
            raise unknown_name("setting", spelling, schema.model_fields)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif isinstance(value, str) and _is_collection(schema.model_fields[name].annotation):
            value = parse_json(value, f"The setting {name}, which takes a value such as [1, 2],")
        values[name] = value
    return validated(schema, values, "Settings")


def _is_collection(annotation: Any) -> bool:
    return (get_origin(annotation) or annotation) in (list, tuple, dict)


def value_lists(grid: Mapping[str, Iterable[Any]], verb: str) -> dict[str, list[Any]]:
    """The values to `try` or `vary` for each setting."""
    lists = {
        setting_name(name): list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
        for name, values in grid.items()
    }
    if not lists or not all(lists.values()) or len(lists) < len(grid):
        example = spelled("{'learning_rate': [0.001, 0.01]}", f"--{verb} learning_rate=0.001,0.01")
        raise InputError(f"Give each setting to {verb} once, with a list of its values, as in {example}.")
    return lists


def parse_overrides(pairs: Iterable[str] | None) -> dict[str, str]:
    """`name=value` arguments of the command line. The settings' own types convert the values."""
    overrides = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option('set')} takes NAME=VALUE, such as epochs=10; found {pair!r}.")
        if (name := setting_name(name.strip())) in overrides:
            raise InputError(f"{option('set')} gives {name} twice. Keep one; `tune` tries several values.")
        overrides[name] = value.strip()
    return overrides


def parse_grid(pairs: Iterable[str], flag: str = "try") -> dict[str, list[str]]:
    """`name=a,b,c` arguments of the command line. Values are quoted as in CSV, and a name may come again."""
    grid: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, values = pair.partition("=")
        if not equals:
            raise InputError(f"{option(flag)} takes NAME=A,B,C, such as epochs=10,20; found {pair!r}.")
        try:
            [row] = csv.reader([values], skipinitialspace=True, strict=True)
        except csv.Error:
            raise InputError(f'{option(flag)} {pair}: put "quotes" around a whole value, as in a="1,2",3.') from None
        grid.setdefault(setting_name(name.strip()), []).extend(filter(None, map(str.strip, row)))
    return grid


def grid_argument(name: str, values: Iterable[str]) -> str:
    """What `parse_grid` reads."""
    line = io.StringIO()
    csv.writer(line).writerow(values)
    return f"{name}={line.getvalue().rstrip()}"
