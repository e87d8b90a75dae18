"""The checkpoint file: one fold's weights, all that is needed to rebuild the model, and what came of it."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vsumbench.baselines.data import FeatureInfo, merged_identities
from vsumbench.baselines.earlier_settings import with_later_settings
from vsumbench.core.arrays import Array, named_digest
from vsumbench.core.dataset import FeatureSet
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike, atomic_path, check_format, json_text, validated
from vsumbench.core.provenance import Identities, Provenance
from vsumbench.core.split import split_key
from vsumbench.formats.run_folder import CHECKPOINTS, SPLIT, WEIGHTS_SUFFIX, recorded_config
from vsumbench.formats.split_files import read_split_file
from vsumbench.store.identity import identify
from vsumbench.store.library import dataset_names, open_dataset

Groups = Mapping[str, Mapping[str, Array]]
_HEADER = "vsumbench"


def write_tensors(path: Path, format: str, version: int, header: Mapping[str, Any], groups: Groups) -> None:
    from safetensors.numpy import save

    flat = {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}
    content = save(flat, {_HEADER: json_text({"format": format, "version": version, **header}, None)})
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def read_tensors(
    path: Path, format: str, version: int, only: Collection[str] | None = None
) -> tuple[dict[str, Any], dict[str, dict[str, Array]]]:
    """The header and the groups; `only` names those to read."""
    from safetensors import SafetensorError, safe_open

    groups: dict[str, dict[str, Array]] = defaultdict(dict)
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER, "{}"))
            check_format(header, format, version, path)
            for key in file.keys():  # noqa: SIM118 (not a mapping)
                group, _, name = key.partition("/")
                if only is None or group in only:
                    groups[group][name] = file.get_tensor(key)
    except (SafetensorError, json.JSONDecodeError, RecursionError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a {format} file ({error}).") from None
    return header, dict(groups)


FORMAT, VERSION = "vsumbench-checkpoint", 3
CLASSIFIER_FORMAT = "vsumbench-classifier"  # the same content under another name, so that neither passes for the other
# What `TrainingRecord.model` can be besides a baseline's name.
OWN_MODULE, OWN_MODEL, PRETRAINING, CLASSIFIER = "module", "own-model", "sspvs-pretraining", "classifier"


class TrainingRecord(BaseModel):
    """All that a checkpoint holds besides arrays."""

    model: str
    settings: dict[str, Any]  # all of them; the provenance has those that differ from the preset
    features: FeatureInfo
    provenance: Provenance
    fold: int | None = None  # None: trained without a test fold
    tested_on: str | None = None  # the dataset of the provenance's split
    feature_digests: dict[str, str] = {}  # by dataset; those of several sets are joined by commas
    assets: dict[str, Any] = {}
    epoch: int | None = None  # the one that was kept
    curve: list[dict[str, int | float]] = []
    device: str = "cpu"
    threads: int = 1
    precision: str = "float32"  # of the training; weights and predictions are float32
    seconds: float = 0

    @property
    def seen(self) -> Identities:
        """The videos that it learnt from, with those of whatever it builds on."""
        return self.provenance.seen[None]

    def with_provenance(self, **fields: Any) -> "TrainingRecord":
        return self.model_copy(update={"provenance": replace(self.provenance, **fields)})

    def check_sets(self, sets: Sequence[FeatureSet], where: object) -> None:
        """As `check_features`, for each of the sets that the model reads."""
        parts = self.features.parts or [self.features]
        if len(parts) != len(sets):
            self.check_features(FeatureInfo.side_by_side([FeatureInfo.of(each) for each in sets]), where)
        for index, (part, features) in enumerate(zip(parts, sets, strict=True)):
            digests = {dataset: joined.split(",")[index] for dataset, joined in self.feature_digests.items()}
            self.model_copy(update={"features": part, "feature_digests": digests}).check_features(features, where)

    def check_features(self, features: FeatureSet | FeatureInfo, where: object) -> None:
        """Features with the same recipe are alike, though the set may have grown. Others must not have changed."""
        other = FeatureInfo.of(features) if isinstance(features, FeatureSet) else features
        why = self.features.difference(other)
        by_recipe = other.recipe or self.features.is_published_as(other)
        if not why and not by_recipe and isinstance(features, FeatureSet):
            dataset = features.dataset.name
            if self.feature_digests.get(dataset, other.digest) != other.digest:
                why = f"{other.name!r} of {dataset} holds other values now. Import the earlier ones, or train again"
        if why:
            raise InputError(f"{where} was trained on other features: {why}.")


@dataclass(frozen=True, eq=False)
class CheckpointFile:
    record: TrainingRecord
    weights: Mapping[str, Array] = field(default_factory=dict, repr=False)
    scores: Mapping[str, Array] = field(default_factory=dict, repr=False)  # of the fold's test videos
    epoch_scores: Mapping[str, Array] = field(default_factory=dict, repr=False)  # the same by `epoch/video`, if kept

    @property
    def digest(self) -> str:
        return named_digest(self.weights)

    def write(self, path: Path, format: str = FORMAT) -> None:
        groups = {"weights": self.weights, "scores": self.scores, "epochs": self.epoch_scores}
        provenance = self.record.provenance.to_dict(with_seen=True)
        document = self.record.model_dump(exclude={"provenance"}) | {"provenance": provenance}
        write_tensors(path, format, VERSION, document, groups)

    @classmethod
    def read(cls, path: Path, weights: bool = True, format: str = FORMAT) -> "CheckpointFile":
        document, groups = read_tensors(path, format, VERSION, None if weights else ["scores", "epochs"])
        if document["version"] == 1:
            if format == CLASSIFIER_FORMAT:
                document |= {"model": CLASSIFIER, "fold": None, "assets": {"classes": document.get("classes")}}
            document |= _missing_in_version_1(validated(_Version1, document, path), path)
        if document["version"] <= 2:
            document["provenance"] = _provenance_in_version_2(document, path)
            stored = validated(dict[str, Any], document.get("settings"), path)
            document["settings"] = with_later_settings(str(document.get("model")), stored)
        provenance = Provenance.from_dict(validated(dict[str, Any], document.get("provenance"), path), path)
        if None not in provenance.seen:
            raise InputError(f"{path} is damaged: it does not list the videos that it was trained on.")
        record = validated(TrainingRecord, document | {"provenance": provenance}, path)
        return cls(record, *(groups.get(name, {}) for name in ("weights", "scores", "epochs")))


def _provenance_in_version_2(old: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Version 2 had these facts among its other fields. Version 1 lacks the changed settings and choice of epoch."""
    return {
        **{name: old.get(name) for name in ("seed", "split", "split_digest", "search", "synthetic")},
        **validated(FeatureInfo, old.get("features"), path).for_provenance(),
        "method": old.get("name") or old.get("model"),
        "preset": old.get("preset") if old.get("preset_stated", True) else None,
        "settings": old.get("changed_settings") or {},
        "epoch": old.get("epoch_choice"),
        "validation_held_out": old.get("epoch_choice") == "validation",
        "held_out": None if old.get("seen_is_whole", True) else "unchecked",
        "seen": [{"fold": None, "videos": old.get("seen")}],
    }


class _Version1(BaseModel):
    model: str
    preset: str
    fold: int | None
    features: FeatureInfo
    seen: dict[str, str | None]


def _missing_in_version_1(old: _Version1, path: Path) -> dict[str, Any]:
    """From the store, and from the run's folder if the file still lies in it."""
    found: dict[str, Any] = {"seen": _with_marks(old.seen)}
    if old.model == CLASSIFIER:
        return found
    found["preset_stated"] = old.model != OWN_MODULE or old.preset != "paper"
    folder, datasets = path.absolute().parent.parent, {split_key(key)[0] for key in old.seen}
    config = recorded_config(folder)
    if config.get("features") == old.features.model_dump(mode="json", exclude={"parts"}):
        found["feature_digests"] = {config["dataset"]: old.features.digest}
        if old.fold is not None and (folder / SPLIT).is_file():
            split = read_split_file(folder / SPLIT, config["dataset"])
            found |= {"tested_on": split.dataset, "split": config["split"], "split_digest": split.digest}
    elif old.fold is None and len(datasets) == 1:
        found["feature_digests"] = dict.fromkeys(datasets, old.features.digest)
    return found


def _with_marks(youtube_ids: Mapping[str, str | None]) -> dict[str, list[str]]:
    """Version 1 knew a video by its key and YouTube id. Its other marks are those that it has in the store."""
    marks = identify(youtube_ids, lambda name: open_dataset(name) if name in dataset_names() else None)
    return merged_identities(marks, {key: [f"youtube:{id}"] for key, id in youtube_ids.items() if id})


def checkpoint_path(folder: Path, fold: int | None) -> Path:
    return folder / CHECKPOINTS / f"{'all' if fold is None else f'fold{fold}'}{WEIGHTS_SUFFIX}"


def is_checkpoint(path: Path) -> bool:
    """Whether the path has the name of a checkpoint file, or is a folder with such files."""
    return path.suffix == WEIGHTS_SUFFIX or bool(_checkpoints_in(path))


def _checkpoints_in(path: Path) -> list[Path]:
    folder = path if path.name == CHECKPOINTS else path / CHECKPOINTS
    return sorted(folder.glob(f"[!.]*{WEIGHTS_SUFFIX}"))


def checkpoint_files(path: PathLike) -> list[Path]:
    """The file itself, or those of a folder that `run`, `train` or `pretrain` wrote."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} is not there. Check the path.")
    if files := _checkpoints_in(path):
        return files
    inside = listed(found.parent.name for found in sorted(path.glob(f"*/{CHECKPOINTS}")))
    advice = f"Give one of the folders in it: {inside}." if inside else "Give a folder that `run` or `train` finished."
    raise InputError(f"{path} holds no checkpoint. {advice}")
