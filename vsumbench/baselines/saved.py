"""The checkpoint file: one fold's weights, all that is needed to rebuild the model, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vsumbench.baselines.provenance import FeatureInfo
from vsumbench.baselines.tensor_files import read_tensors, write_tensors
from vsumbench.core.arrays import Array, named_digest
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike, validated

FORMAT, VERSION, SUFFIX = "vsumbench-checkpoint", 1, ".safetensors"
CHECKPOINTS = "checkpoints"
RECORD = "run.json"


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
class Saved:
    header: Header
    weights: Mapping[str, Array] = field(default_factory=dict, repr=False)
    scores: Mapping[str, Array] = field(default_factory=dict, repr=False)  # of the fold's test videos

    @property
    def digest(self) -> str:
        return named_digest(self.weights)

    def write(self, path: Path) -> None:
        write_tensors(path, FORMAT, VERSION, self.header.model_dump(), {"weights": self.weights, "scores": self.scores})

    @classmethod
    def read(cls, path: Path, weights: bool = True) -> "Saved":
        header, groups = read_tensors(path, FORMAT, VERSION, None if weights else ["scores"])
        return cls(validated(Header, header, path), groups.get("weights", {}), groups.get("scores", {}))


def checkpoint_path(folder: Path, fold: int | None) -> Path:
    return folder / CHECKPOINTS / f"{'all' if fold is None else f'fold{fold}'}{SUFFIX}"


def checkpoint_files(path: PathLike) -> list[Path]:
    """The file itself, or those of a folder that `run`, `train` or `pretrain` wrote."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} is not there. Check the path.")
    folder = path if path.name == CHECKPOINTS else path / CHECKPOINTS
    if files := sorted(folder.glob(f"[!.]*{SUFFIX}")):
        return files
    inside = listed(found.parent.name for found in sorted(path.glob(f"*/{CHECKPOINTS}")))
    advice = f"Give one of the folders in it: {inside}." if inside else "Give a folder that `run` or `train` finished."
    raise InputError(f"{path} holds no checkpoint. {advice}")
