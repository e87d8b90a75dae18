"""One model a file. `h_rnn.py` is the model `h-rnn`, and names its class `MODEL`; nothing else registers it."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from vsumbench.baselines.checkpoint import OWN_MODEL, OWN_MODULE, CheckpointFile, Header
from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.model import Model, Needs
from vsumbench.baselines.runs.code_digest import loaded_digest, packaged_digest
from vsumbench.baselines.runs.model_file import ModelFile, names_file
from vsumbench.baselines.settings import Settings, TrainingSettings, resolve_settings
from vsumbench.core.arrays import digest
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
    from vsumbench.baselines.runs.own_module import OwnModule

    return OwnModule


@dataclass(frozen=True)
class ConfiguredModel:
    """A model with its settings."""

    name: str
    kind: type[Model]
    preset: str
    settings: Settings
    module: Any = None  # the user's own: a class derived from `Model`, a torch module, or a function that makes one
    preset_stated: bool = True
    file: ModelFile | None = None  # where that came from

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker cannot import the classes of a file, so it runs the file's source."""
        if self.file is None:
            return super().__reduce_ex__(protocol)
        return configure_model, (self.file, self.preset if self.preset_stated else None, self.settings.model_dump())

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
            changed_settings=self.changed_settings(),
            epoch_choice=self.epoch_choice,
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
        """Its name in tables, unless the user gives one."""
        source = self.module.func if isinstance(self.module, partial) else self.module
        return self.name if source is None else getattr(source, "__name__", type(source).__name__).strip("<>")

    @property
    def epoch_choice(self) -> str:
        return getattr(self.settings, "epoch", "none")

    @property
    def builds_on(self) -> list[Path]:
        return [Path(path) for path in (self.needs.checkpoint, self.needs.start_scores) if path]

    def shared_settings(self) -> dict[str, Any]:
        """The settings as others see them: a path is cut to its last part."""
        paths = (self.needs.checkpoint, self.needs.start_scores)
        return {
            name: Path(value).name
            if isinstance(value, str) and (value in paths or Path(value).is_absolute())
            else value
            for name, value in self.settings.model_dump(mode="json").items()
        }

    def changed_settings(self) -> dict[str, Any]:
        """The settings that differ from the preset. The defaults of a user's own model count as changed."""
        schema, small = (TrainingSettings, {}) if self.name == OWN_MODEL else (self.kind.Settings, self.kind.small)
        usual = resolve_settings(schema, small, self.preset, None)
        plain, now = usual.model_dump(mode="json"), self.settings.model_dump(mode="json")
        shared = self.shared_settings()
        return {name: value for name, value in shared.items() if name not in plain or now[name] != plain[name]}

    def digests(self, features: FeatureInfo) -> dict[str, str]:
        """Digests of its code, so that an edited model never resumes an earlier run."""
        kind: type = self.kind
        if self.module is None:
            return {"code_digest": packaged_digest(kind)}
        with self.kind.session(0, "cpu", 1):
            if self.name == OWN_MODULE:
                module: Any = self.create(self.width(features), None)
                return {"module_digest": module.fingerprint(), "code_digest": module.code_digest()}
            ours = next(base for base in kind.__mro__ if base.__module__.startswith("vsumbench."))
            found = {"code_digest": digest(packaged_digest(ours), loaded_digest([kind]))}
            if self.kind.uses_torch and not self.needs.checkpoint:
                # Sizes may come from files or the environment, which the code does not show.
                layers = self.create(self.width(features), None)
                found["module_digest"] = digest(*((name, array.shape) for name, array in layers.arrays().items()))
            return found

    def create(self, width: Any, base: CheckpointFile | None, assets: Mapping[str, Any] | None = None) -> Model:
        """An untrained model. `assets`, such as a classifier's classes, settle its shape."""
        if self.name == OWN_MODULE:
            model: Model = model_kind(OWN_MODULE)(self.settings, width, self.module)
            return model
        settings = self.settings
        return self.kind.restore(settings, width, assets) if assets else self.kind.create(settings, width, base)

    def width(self, features: FeatureInfo) -> Any:
        """The feature width, or {name: width} for a model that reads the sets by name."""
        return features.widths if self.kind.by_name else features.width


def load_model(kind: type[Model], saved: CheckpointFile, path: Path, device: str, module: Any = None) -> Model:
    header = saved.header
    method = ConfiguredModel.recorded(header, kind, path, module)
    with kind.session(0, device, 1) as device:
        try:
            if header.model == OWN_MODULE:
                model = method.create(header.features.width, None)
            else:
                model = kind.restore(method.settings, method.width(header.features), header.assets)
            model.load_arrays(saved.weights, device)
        except VsumbenchError:
            raise
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"The weights in {path} do not fit the model {header.model}: {error}") from None
    return model


def own_kind(module: Any) -> tuple[str, type[Model]]:
    """What a checkpoint calls a user's model, and the class that trains it."""
    if isinstance(module, type) and issubclass(module, Model):
        return OWN_MODEL, module
    if isinstance(module, Model):
        raise InputError(f"Give the class {type(module).__name__} itself: each fold makes its own model.")
    if not callable(module):
        raise InputError(
            "A model is a name, FILE.py:CLASS, a class derived from vb.Network, a torch.nn.Module or a function that "
            f"makes one; found {module!r}."
        )
    return OWN_MODULE, model_kind(OWN_MODULE)


def configure_model(model: Any, preset: str | None, settings: Mapping[str, Any] | None) -> ConfiguredModel:
    if isinstance(model, str) and not names_file(model):
        return ConfiguredModel.of(model_name(model), find_model(model), preset or "paper", settings)
    source = ModelFile.read(model) if isinstance(model, str) else model
    file = source if isinstance(source, ModelFile) else None
    module = file.load() if file else source
    method = ConfiguredModel.of(*own_kind(module), preset or "paper", settings)
    return replace(method, module=module, preset_stated=preset is not None, file=file)
