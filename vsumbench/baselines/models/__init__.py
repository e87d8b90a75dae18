"""One model a file. `h_rnn.py` is the model `h-rnn`, and names its class `MODEL`; nothing else registers it."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from vsumbench.baselines.checkpoint import OWN_MODULE, CheckpointFile
from vsumbench.baselines.model import Model
from vsumbench.baselines.settings import Settings, resolve_settings
from vsumbench.core.errors import InputError, require_extra, unknown_name


def model_names() -> list[str]:
    return sorted(found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__))


def model_name(spelling: str) -> str:
    name = spelling.casefold().replace("_", "-")
    if name not in model_names():
        raise unknown_name("model", spelling, model_names())
    return name


def find_model(name: str) -> type[Model]:
    try:
        model: type[Model] = import_module(f"{__name__}.{model_name(name).replace('-', '_')}").MODEL
    except ModuleNotFoundError as error:
        require_extra("baselines", (error.name or "torch").partition(".")[0])
        raise
    return model


@dataclass(frozen=True)
class ConfiguredModel:
    """A model with its settings."""

    name: str
    kind: type[Model]
    preset: str
    settings: Settings
    module: Any = None  # the user's own

    def create(self, width: int, base: CheckpointFile | None) -> Model:
        if self.module is None:
            return self.kind.create(self.settings, width, base)
        from vsumbench.baselines.own_module import OwnModule

        return OwnModule(self.settings, width, self.module)


def configure_model(model: Any, preset: str, settings: Mapping[str, Any] | None) -> ConfiguredModel:
    if isinstance(model, str):
        name, kind, module = model_name(model), find_model(model), None
    elif callable(model):
        from vsumbench.baselines.own_module import OwnModule

        name, kind, module = OWN_MODULE, OwnModule, model
    else:
        raise InputError(f"A model is a name, a torch.nn.Module or a function that makes one; found {model!r}.")
    return ConfiguredModel(name, kind, preset, resolve_settings(kind.Settings, kind.small, preset, settings), module)
