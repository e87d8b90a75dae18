"""What a user chooses about extraction, and what an image model must offer for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from vsumbench.core.arrays import Array, Ints
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike

GOOGLENET = "googlenet"
DEFAULT_FPS = 2.0
SHOT_SECONDS = 5.0

Recipe = dict[str, Any]
Sampling = dict[str, float]
"""`{"fps": 2.0}` by timestamp, or `{"every": 15}` by frame number."""


@dataclass(frozen=True)
class Extraction:
    """How videos become features and shots."""

    extractor: str = GOOGLENET  # or a Hugging Face image model's name or folder
    weights: PathLike | None = None  # GoogLeNet's, in place of the download
    features: str | None = None  # the feature set's name; by default after the extractor
    fps: float | None = None
    every: int | None = None
    shots: int | Literal["auto"] | None = None  # by default one per `shot_seconds`
    shot_seconds: float | None = None  # by default 5, and less in a short video
    allow_truncated: bool = False
    batch_size: int | None = None
    device: str | None = None
    workers: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.fps is not None and self.every is not None:
            raise InputError(f"Give {option('fps')} or {option('every')}, not both.")
        if self.weights is not None and self.extractor != GOOGLENET:
            raise InputError(f"{option('weights')} is for GoogLeNet. Give another's folder as {option('extractor')}.")
        if self.shots not in (None, "auto") and not (isinstance(self.shots, int) and self.shots > 0):
            raise InputError(f"{option('shots')} takes a number from 1 up, or auto; found {self.shots!r}.")
        for name in ("fps", "every", "shot_seconds", "batch_size", "workers"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{option(name)} must be above 0; found {value}.")

    @property
    def is_folder(self) -> bool:
        return self.extractor != GOOGLENET and Path(self.extractor).is_dir()

    def with_absolute_paths(self) -> "Extraction":
        """A cluster's workers run in other folders."""
        extractor = str(Path(self.extractor).absolute()) if self.is_folder else self.extractor
        return replace(self, extractor=extractor, weights=self.weights and Path(self.weights).absolute())

    @property
    def chosen_sampling(self) -> Sampling | None:
        if self.every is not None:
            return {"every": self.every}
        return None if self.fps is None else {"fps": float(self.fps)}

    def frames_per_batch(self, device: str) -> int:
        """On a CPU a large batch is no faster, and takes more memory."""
        return self.batch_size or (4 if device == "cpu" else 32)

    @property
    def shot_rule(self) -> str:
        if self.shots is not None:
            return str(self.shots)
        return "default" if self.shot_seconds is None else f"one per {self.shot_seconds:g} s"


@dataclass(frozen=True)
class Extractor:
    network: Any  # a torch module
    prepare: Callable[[Array], Any]  # (height, width, 3) RGB -> the network's input for one picture
    embed: Callable[[Any], Any]  # a batch of inputs -> (batch, width)
    facts: Recipe


@dataclass(frozen=True, eq=False)
class Known:
    """What a dataset already says of a video: its length, and the frames to take unless they are sampled anew."""

    n_frames: int = 0
    picks: Ints | None = field(default=None, repr=False)
