"""A model with its settings: a baseline, or the user's own class, module or function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

from vsumbench.baselines.checkpoint import OWN_MODEL, OWN_MODULE, CheckpointFile, TrainingRecord
from vsumbench.baselines.data import FeatureInfo
from vsumbench.baselines.model import Model, Needs
from vsumbench.baselines.models import find_model, model_name
from vsumbench.baselines.settings import Settings, TrainingSettings, resolve_settings
from vsumbench.core.arrays import digest
from vsumbench.core.choices import SettingsChoice
from vsumbench.core.errors import InputError, VsumbenchError, require_extra
from vsumbench.core.files import validated
from vsumbench.core.provenance import Identities, Provenance
from vsumbench.modeling.model_file import ModelFile, names_file
from vsumbench.modeling.source_files import source_digest


@dataclass(frozen=True)
class ConfiguredModel:
    name: str
    kind: type[Model]
    preset: str | None  # a user's model follows none unless they say so
    settings: Settings
    module: Any = None  # the user's own: a class derived from `Model`, a torch module, or a function that makes one
    file: ModelFile | None = None  # where that came from
    needs_reserved: bool = False  # it has no epochs, yet was told `epoch=validation`: keep those videos out

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker cannot import the classes of a file, so it runs the file's source."""
        if self.file is None:
            return super().__reduce_ex__(protocol)
        return configure_model, (self.file, self.preset, self.settings.model_dump())

    @classmethod
    def of(
        cls, name: str, kind: type[Model], preset: str | None, overrides: Mapping[str, Any] | None
    ) -> "ConfiguredModel":
        overrides = dict(overrides or {})
        if needs_reserved := "epoch" not in kind.Settings.model_fields and overrides.get("epoch") == "validation":
            del overrides["epoch"]
        settings = resolve_settings(kind.Settings, kind.small, preset or "paper", overrides)
        return cls(name, kind, preset, settings, needs_reserved=needs_reserved)

    @classmethod
    def recorded(cls, record: TrainingRecord, kind: type[Model], path: Path, module: Any = None) -> "ConfiguredModel":
        settings = validated(kind.Settings, record.settings, path)
        return cls(record.model, kind, record.provenance.preset, settings, module)

    def provenance(self, dataset: str | None = None) -> Provenance:
        """What the model and its settings tell, for a run on this dataset."""
        changed, choice = self.changed_settings(), None
        if dataset in self.kind.designed_on:
            choice = "test"
        elif self.module is None and not changed:
            choice = "fixed"
        return Provenance(
            method=self.default_name,
            preset=self.preset,
            settings=changed,
            identity=self.identity,
            settings_choice=cast(SettingsChoice | None, choice),
            epoch=self.epoch_choice,
            validation_held_out=self.epoch_choice == "validation",
        )

    def config(self, dataset: str, split: str, features: FeatureInfo | None) -> dict[str, Any]:
        """For a run's record: all that must stay the same for the run to continue, but for its data."""
        config = {
            "model": self.name,
            "preset": self.preset or "paper",
            "settings": self.settings.model_dump(mode="json"),
            "dataset": dataset,
            "split": split,
            **self.digests(features),
        }
        return config | {"identity": self.identity} if self.identity else config

    def new_record(self, features: FeatureInfo, seen: Identities, synthetic: bool) -> TrainingRecord:
        provenance = replace(self.provenance(), synthetic=synthetic, seen={None: seen}, **features.for_provenance())
        settings = self.settings.model_dump(mode="json")
        return TrainingRecord(model=self.name, settings=settings, features=features, provenance=provenance)

    @property
    def needs(self) -> Needs:
        return self.kind.needs(self.settings)

    @cached_property
    def identity(self) -> dict[str, str]:
        """What the model says identifies it. A long text, such as a prompt, is given by its checksum."""
        told = {name: str(value) for name, value in self.kind.identity(self.settings).items()}
        return {
            name: text if len(text) <= 80 and text.isprintable() else digest(text)[:16] for name, text in told.items()
        }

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
        settings = self.settings.model_dump(mode="json")
        for name, value in settings.items():
            if isinstance(value, str) and (value in paths or Path(value).is_absolute()):
                settings[name] = Path(value).name
        return settings

    def shown_setting(self, name: str) -> Any:
        """For a setting that takes several values in one search or table."""
        if name not in (shared := self.shared_settings()):
            raise InputError(f"{name} stays off a run's record, so it cannot take several values. Set it.")
        return shared[name]

    def changed_settings(self) -> dict[str, Any]:
        """The settings that differ from the preset. The defaults of a user's own model count as changed."""
        schema, small = (TrainingSettings, {}) if self.name == OWN_MODEL else (self.kind.Settings, self.kind.small)
        usual = resolve_settings(schema, small, self.preset or "paper", None)
        plain, now = usual.model_dump(mode="json"), self.settings.model_dump(mode="json")
        shared = self.shared_settings()
        return {name: value for name, value in shared.items() if name not in plain or now[name] != plain[name]}

    def digests(self, features: FeatureInfo | None) -> dict[str, str | None]:
        """What tells an edited model from the one that began a run. `code_digest` is None if nothing can."""
        if self.module is None:
            return {"code_digest": source_digest(self.kind)}
        ours = next(base for base in self.kind.__mro__ if base.__module__.startswith("vsumbench."))
        own = self.file.digest if self.file else source_digest(self.module)
        found = {"code_digest": own and digest(own, source_digest(ours))}
        if features and self.kind.uses_torch and not self.needs.checkpoint:
            # Layers and sizes may come from files or the environment, which the source does not show.
            with self.kind.session(0, "cpu", 1):
                layers = self.create(self.width(features), None)
                found["layers_digest"] = digest(layers, *(array.shape for array in layers.arrays().values()))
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


def configure_model(model: Any, preset: str | None, settings: Mapping[str, Any] | None) -> ConfiguredModel:
    if isinstance(model, str) and not names_file(model):
        return ConfiguredModel.of(model_name(model), find_model(model), preset or "paper", settings)
    source = ModelFile.read(model) if isinstance(model, str) else model
    file = source if isinstance(source, ModelFile) else None
    module = file.load() if file else source
    return replace(ConfiguredModel.of(*own_kind(module), preset, settings), module=module, file=file)


def model_kind(name: str) -> Any:
    """As `find_model`, and for a user's module the class that wraps it."""
    if name != OWN_MODULE:
        return find_model(name)
    require_extra("baselines", "torch")
    from vsumbench.baselines.runs.own_module import OwnModule

    return OwnModule


def own_kind(module: Any) -> tuple[str, type[Model]]:
    """What a checkpoint calls a user's model, and the class that trains it."""
    if isinstance(module, type) and issubclass(module, Model):
        return OWN_MODEL, module
    if isinstance(module, Model):
        raise InputError(f"Give the class {type(module).__name__} itself: each fold makes its own model.")
    if not callable(module):
        raise InputError(
            "A model is a name, FILE.py:CLASS, a class derived from vb.Model or vb.Network, a torch.nn.Module or a "
            f"function that makes one; found {module!r}."
        )
    return OWN_MODULE, model_kind(OWN_MODULE)


def load_model(kind: type[Model], saved: CheckpointFile, path: Path, device: str, module: Any = None) -> Model:
    record = saved.record
    configured = ConfiguredModel.recorded(record, kind, path, module)
    with kind.session(0, device, 1) as device:
        try:
            if record.model == OWN_MODULE:
                model = configured.create(record.features.width, None)
            else:
                model = kind.restore(configured.settings, configured.width(record.features), record.assets)
            model.load_arrays(saved.weights, device)
        except VsumbenchError:
            raise
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"The weights in {path} do not fit the model {record.model}: {error}") from None
    return model
