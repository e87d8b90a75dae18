"""One model a file. `h_rnn.py` is the model `h-rnn`, and names its class `MODEL`; nothing else registers it."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import OWN_MODULE, CheckpointFile
from vsumbench.baselines.code_digest import packaged_digest
from vsumbench.baselines.model import Model, Needs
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


def model_kind(name: str) -> Any:
    """As `find_model`, and for a user's module the class that wraps it."""
    if name != OWN_MODULE:
        return find_model(name)
    require_extra("baselines", "torch")
    from vsumbench.baselines.own_module import OwnModule

    return OwnModule


@dataclass(frozen=True)
class ConfiguredModel:
    """A model with its settings."""

    name: str
    kind: type[Model]
    preset: str
    settings: Settings
    module: Any = None  # the user's own
    preset_stated: bool = True

    @property
    def needs(self) -> Needs:
        return self.kind.needs(self.settings)

    @property
    def default_name(self) -> str:
        """In tables."""
        source = self.module.func if isinstance(self.module, partial) else self.module
        return self.name if source is None else getattr(source, "__name__", type(source).__name__).strip("<>")

    @property
    def epoch_choice(self) -> str:
        return getattr(self.settings, "epoch", "none")

    def changed_settings(self) -> dict[str, Any]:
        """Those that differ from the preset's. Predictions are shared, and a path says nothing to anybody else."""
        plain = resolve_settings(self.kind.Settings, self.kind.small, self.preset, None).model_dump()
        paths = (self.needs.checkpoint, self.needs.start_scores)
        return {
            name: Path(value).name
            if isinstance(value, str) and (value in paths or Path(value).is_absolute())
            else value
            for name, value in self.settings.model_dump().items()
            if value != plain[name]
        }

    def digests(self, width: int) -> dict[str, str]:
        """Of its code, so that an edited model never resumes an earlier run."""
        if self.module is None:
            kind: type = self.kind
            return {"code_digest": packaged_digest(kind)}
        with self.kind.session(0, "cpu", 1):
            module: Any = self.create(width, None)
            return {"module_digest": module.fingerprint(), "code_digest": module.code_digest()}

    def create(self, width: int, base: CheckpointFile | None) -> Model:
        if self.module is None:
            return self.kind.create(self.settings, width, base)
        model: Model = model_kind(OWN_MODULE)(self.settings, width, self.module)
        return model


def configure_model(model: Any, preset: str | None, settings: Mapping[str, Any] | None) -> ConfiguredModel:
    if isinstance(model, str):
        name, kind, module = model_name(model), find_model(model), None
    elif callable(model):
        name, kind, module = OWN_MODULE, model_kind(OWN_MODULE), model
    else:
        raise InputError(f"A model is a name, a torch.nn.Module or a function that makes one; found {model!r}.")
    values = resolve_settings(kind.Settings, kind.small, preset or "paper", settings)
    return ConfiguredModel(name, kind, preset or "paper", values, module, module is None or preset is not None)
