"""The checkpoint file: one fold's weights, all that is needed to rebuild the model, and what came of it."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vsumbench.baselines.data import FeatureInfo
from vsumbench.core.arrays import Array, named_digest
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike, atomic_path, check_format, json_text, validated
from vsumbench.formats.run_folder import CHECKPOINTS, WEIGHTS_SUFFIX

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


FORMAT, VERSION = "vsumbench-checkpoint", 1
OWN_MODULE, PRETRAINING = "module", "sspvs-pretraining"  # what `Header.model` can be besides a baseline's name


class Header(BaseModel):
    model: str
    preset: str
    settings: dict[str, Any]
    seed: int
    fold: int | None  # None: trained without a test fold
    features: FeatureInfo
    seen: dict[str, str | None]  # with what the checkpoints that it builds on saw
    synthetic: bool  # whether any of those videos is
    assets: dict[str, Any] = {}
    epoch: int | None = None
    curve: list[dict[str, int | float]] = []
    device: str = "cpu"
    threads: int = 1
    seconds: float = 0


@dataclass(frozen=True, eq=False)
class CheckpointFile:
    header: Header
    weights: Mapping[str, Array] = field(default_factory=dict, repr=False)
    scores: Mapping[str, Array] = field(default_factory=dict, repr=False)  # of the fold's test videos

    @property
    def digest(self) -> str:
        return named_digest(self.weights)

    def write(self, path: Path) -> None:
        write_tensors(path, FORMAT, VERSION, self.header.model_dump(), {"weights": self.weights, "scores": self.scores})

    @classmethod
    def read(cls, path: Path, weights: bool = True) -> "CheckpointFile":
        header, groups = read_tensors(path, FORMAT, VERSION, None if weights else ["scores"])
        return cls(validated(Header, header, path), groups.get("weights", {}), groups.get("scores", {}))


def checkpoint_path(folder: Path, fold: int | None) -> Path:
    return folder / CHECKPOINTS / f"{'all' if fold is None else f'fold{fold}'}{WEIGHTS_SUFFIX}"


def checkpoint_files(path: PathLike) -> list[Path]:
    """The file itself, or those of a folder that `run`, `train` or `pretrain` wrote."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} is not there. Check the path.")
    folder = path if path.name == CHECKPOINTS else path / CHECKPOINTS
    if files := sorted(folder.glob(f"[!.]*{WEIGHTS_SUFFIX}")):
        return files
    inside = listed(found.parent.name for found in sorted(path.glob(f"*/{CHECKPOINTS}")))
    advice = f"Give one of the folders in it: {inside}." if inside else "Give a folder that `run` or `train` finished."
    raise InputError(f"{path} holds no checkpoint. {advice}")
