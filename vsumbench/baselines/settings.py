"""Settings of models. The defaults are the `paper` preset; `small` and the user's overrides are laid over them."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vsumbench.core.choices import Preset
from vsumbench.core.errors import InputError, option, unknown_name
from vsumbench.core.files import validated

PRESETS = get_args(Preset)
VALIDATION_SHARE = 0.2


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TrainingSettings(Settings):
    """What the training loop reads. A model's subclass changes the defaults and adds its own."""

    epochs: PositiveInt = 40
    epoch: Literal["last", "validation", "loss"] = "last"  # "last" and "loss" also train on the validation videos
    validation_share: float = Field(VALIDATION_SHARE, gt=0, lt=1)  # of the training videos, if the split names none
    batch_size: PositiveInt = 1
    crop: PositiveInt = 4096  # a longer video is cut at random to this many rows, in training only
    inputs: Literal["raw", "unit", "centred"] = "unit"
    learning_rate: PositiveFloat = 1e-4
    warmup_epochs: NonNegativeInt = 0
    schedule: Literal["constant", "linear"] = "constant"  # after the warm-up; linear falls to 0
    weight_decay: NonNegativeFloat = 0  # Adam's L2 penalty
    clip_norm: NonNegativeFloat = 0  # of the gradient; 0 for none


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
        values[name] = value.__fspath__() if hasattr(value, "__fspath__") else value
    return validated(schema, values, "Settings")


def parse_overrides(pairs: Iterable[str] | None) -> dict[str, str]:
    """`name=value` arguments of the command line. The settings' own types convert the values."""
    overrides = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option('set')} takes NAME=VALUE, such as epochs=10; found {pair!r}.")
        overrides[name.strip()] = value.strip()
    return overrides


def parse_grid(pairs: Iterable[str]) -> dict[str, list[str]]:
    """`name=a,b,c` arguments of the command line. A name that is given again adds its values."""
    grid: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, values = pair.partition("=")
        if not equals:
            raise InputError(f"{option('try')} takes NAME=A,B,C, such as epochs=10,20; found {pair!r}.")
        grid.setdefault(setting_name(name.strip()), []).extend(filter(None, map(str.strip, values.split(","))))
    return grid
