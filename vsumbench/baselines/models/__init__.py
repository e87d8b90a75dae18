"""One model a file. `h_rnn.py` is the model `h-rnn`, and names its class `MODEL`; nothing else registers it."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import OWN_MODULE, CheckpointFile, Header
from vsumbench.baselines.code_digest import packaged_digest
from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.model import Model, Needs
from vsumbench.baselines.settings import Settings, resolve_settings
from vsumbench.core.errors import InputError, VsumbenchError, require_extra, unknown_name
from vsumbench.core.files import validated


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

    @classmethod
    def of(cls, name: str, kind: type[Model], preset: str, overrides: Mapping[str, Any] | None) -> "ConfiguredModel":
        return cls(name, kind, preset, resolve_settings(kind.Settings, kind.small, preset, overrides))

    @classmethod
    def recorded(cls, header: Header, kind: type[Model], path: Path, module: Any = None) -> "ConfiguredModel":
        return cls(header.model, kind, header.preset, validated(kind.Settings, header.settings, path), module)

    def header(self, features: FeatureInfo, seen: dict[str, list[str]], synthetic: bool) -> Header:
        return Header(
            model=self.name,
            preset=self.preset,
            preset_stated=self.preset_stated,
            settings=self.settings.model_dump(mode="json"),
            seed=0,
            fold=None,
            features=features,
            seen=seen,
            synthetic=synthetic,
        )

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

    def create(self, width: int, base: CheckpointFile | None, assets: Mapping[str, Any] | None = None) -> Model:
        """An untrained model. `assets`, such as a classifier's classes, settle its shape."""
        if self.module is None:
            settings = self.settings
            return self.kind.restore(settings, width, assets) if assets else self.kind.create(settings, width, base)
        model: Model = model_kind(OWN_MODULE)(self.settings, width, self.module)
        return model


def load_model(kind: type[Model], saved: CheckpointFile, path: Path, device: str, module: Any = None) -> Model:
    header = saved.header
    method, width = ConfiguredModel.recorded(header, kind, path, module), header.features.width
    with kind.session(0, device, 1) as device:
        try:
            own = header.model == OWN_MODULE
            model = method.create(width, None) if own else kind.restore(method.settings, width, header.assets)
            model.load_arrays(saved.weights, device)
        except VsumbenchError:
            raise
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"The weights in {path} do not fit the model {header.model}: {error}") from None
    return model


def configure_model(model: Any, preset: str | None, settings: Mapping[str, Any] | None) -> ConfiguredModel:
    if isinstance(model, str):
        name, kind, module = model_name(model), find_model(model), None
    elif callable(model):
        name, kind, module = OWN_MODULE, model_kind(OWN_MODULE), model
    else:
        raise InputError(f"A model is a name, a torch.nn.Module or a function that makes one; found {model!r}.")
    method = ConfiguredModel.of(name, kind, preset or "paper", settings)
    return replace(method, module=module, preset_stated=module is None or preset is not None)
