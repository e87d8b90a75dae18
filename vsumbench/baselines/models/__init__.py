"""One model a file. `h_rnn.py` is the model `h-rnn`, and names its class `MODEL`; nothing else registers it."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from vsumbench.core.errors import require_extra, unknown_name

if TYPE_CHECKING:  # the boards need only the names
    from vsumbench.baselines.model import Model


@cache
def model_names() -> list[str]:
    return sorted(found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__))


def model_name(spelling: str) -> str:
    name = spelling.casefold().replace("_", "-")
    if name not in model_names():
        raise unknown_name("model", spelling, model_names())
    return name


def find_model(name: str) -> "type[Model]":
    try:
        model: type[Model] = import_module(f"{__name__}.{model_name(name).replace('-', '_')}").MODEL
    except ModuleNotFoundError as error:
        require_extra("baselines", (error.name or "torch").partition(".")[0])
        raise
    return model
