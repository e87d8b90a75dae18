"""The user's options for extraction, and the interface of an image model."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from vsumbench.core.arrays import Array, Ints
from vsumbench.core.choices import Precision
from vsumbench.core.errors import InputError, option, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.modeling.model_file import names_file

GOOGLENET = "googlenet"
OWN = "own"  # the library in the recipe of a user's extractor
DEFAULT_FPS = 2.0
SHOT_SECONDS = 5.0
LEAST, MOST = 1e-6, 1e6  # of a rate, a length or a count among the options

Recipe = dict[str, Any]
Sampling = dict[str, float]
"""`{"fps": 2.0}` by timestamp, or `{"every": 15}` by frame number."""


class Extractor(ABC):
    """An extractor of your own. Define `embed`, and give an instance to `Extraction`.

    The features' recipe records the class's source files and the instance's attributes. Attributes that are torch
    modules are moved to the device and put in evaluation mode.

    Attributes:
        version: Text that you change whenever the features would. It is needed where the recipe cannot see a change:
            in a notebook, or with an attribute that is no torch module, array or plain value.
        device: The device of this build, set before `embed` is called.

    Example:
        ```python
        class Colours(vb.Extractor):
            version = "1"

            def embed(self, pictures):
                return [picture.mean(axis=(0, 1)) for picture in pictures]


        extraction = vb.Extraction(Colours())
        ```
    """

    version: str | None = None
    device: str = "cpu"

    @abstractmethod
    def embed(self, pictures: list[Any]) -> Any:
        """A row of features for each picture, as an array, a tensor or a list.

        Args:
            pictures: A batch of (height, width, 3) RGB arrays of uint8, or what `prepare` made of them.
        """

    def prepare(self, picture: Array) -> Any:
        """Optional work on one picture, such as resizing. It runs beside `embed`, in the decoder's thread."""
        return picture


@dataclass(frozen=True)
class Extraction:
    """How videos become features and shots. The build calls take it as `extraction=`.

    Attributes:
        extractor: `"googlenet"`, a Hugging Face image model's name or folder, or an `Extractor` of your own, as an
            instance or as `"FILE.py:CLASS"`.
        weights: A file with GoogLeNet's weights, to use in place of the download.
        features: The feature set's name. By default it is named after the extractor.
        fps: Steps per second, by timestamp. The default is 2, or an existing dataset's own steps.
        every: Make every n-th frame a step, in place of `fps`.
        shots: The number of shots in each video, or `"auto"` to let KTS choose it.
        shot_seconds: Without `shots`, the mean length of a shot. The default is 5, and less in a short video.
        allow_truncated: Keep the part of a truncated file that decodes. Otherwise that video fails.
        batch_size: Frames in a batch. The default is 4 on a CPU and 32 on a GPU.
        device: `"cpu"`, `"cuda"` or `"mps"`. The default is the best one present.
        workers: The number of videos to extract at once. With more than 1, a script must start its work under
            `if __name__ == "__main__":`.
        scheduler: The address of a Dask scheduler, to extract on a cluster.
        precision: `"float32"`, `"bfloat16"`, or `"auto"` for bfloat16 where the device has instructions for it.
        longest_side: Shrink larger frames to this many pixels before the model's own preprocessing, which is faster.

    Example:
        ```python
        extraction = vb.Extraction("facebook/dinov2-small", every=15, shot_seconds=2)
        ```
    """

    extractor: str | Extractor = GOOGLENET
    weights: PathLike | None = None
    features: str | None = None
    fps: float | None = None
    every: int | None = None
    shots: int | Literal["auto"] | None = None
    shot_seconds: float | None = None
    allow_truncated: bool = False
    batch_size: int | None = None
    device: str | None = None
    workers: int = 1
    scheduler: str | None = None
    precision: Precision = "float32"
    longest_side: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.extractor, str | os.PathLike | Extractor):
            raise InputError(f"{option('extractor')} takes a name or an Extractor's instance; found {self.extractor}.")
        if self.fps is not None and self.every is not None:
            raise InputError(f"Give {option('fps')} or {option('every')}, not both.")
        if self.weights is not None and self.extractor != GOOGLENET:
            raise InputError(
                f"{option('weights')} is for GoogLeNet. Give any other model's folder as {option('extractor')}."
            )
        if self.shots not in (None, "auto") and not (isinstance(self.shots, int) and self.shots > 0):
            raise InputError(f"{option('shots')} takes a number from 1 up, or auto; found {self.shots!r}.")
        if self.precision not in get_args(Precision):
            raise unknown_name("precision", self.precision, get_args(Precision))
        for name in ("fps", "every", "shot_seconds", "batch_size", "workers", "longest_side"):
            if (value := getattr(self, name)) is not None and not LEAST <= value <= MOST:
                raise InputError(f"{option(name)} must be above 0, from {LEAST:g} to {MOST:g}; found {value}.")

    @property
    def is_folder(self) -> bool:
        """Whether `extractor` is a folder on this machine."""
        return (
            not isinstance(self.extractor, Extractor) and self.extractor != GOOGLENET and Path(self.extractor).is_dir()
        )

    def with_absolute_paths(self) -> "Extraction":
        """A copy with absolute paths, since a cluster's workers run in other folders."""
        is_path = self.is_folder or names_file(self.extractor)
        extractor = str(Path(str(self.extractor)).expanduser().absolute()) if is_path else self.extractor
        return replace(self, extractor=extractor, weights=self.weights and Path(self.weights).absolute())

    @property
    def chosen_sampling(self) -> Sampling | None:
        """`fps` or `every` as a recipe records it. None if neither was given."""
        if self.every is not None:
            return {"every": self.every}
        return None if self.fps is None else {"fps": float(self.fps)}

    @property
    def chosen_shots(self) -> dict[str, Any]:
        """`shots` and `shot_seconds`, if they were given."""
        return {name: value for name in ("shots", "shot_seconds") if (value := getattr(self, name)) is not None}

    def frames_per_batch(self, device: str) -> int:
        """`batch_size`, or the device's default. On a CPU, a large batch only takes more memory."""
        return self.batch_size or (4 if device == "cpu" else 32)

    @property
    def shot_rule(self) -> str:
        """How shots are found, as a build records it."""
        if self.shots is not None:
            return str(self.shots)
        return "default" if self.shot_seconds is None else f"one per {self.shot_seconds:g} s"


@dataclass(frozen=True)
class ImageModel:
    """Any extractor, loaded."""

    network: Any  # a torch module
    prepare: Callable[[Array], Any]  # (height, width, 3) RGB -> the network's input for one picture
    embed: Callable[[list[Any], str], Any]  # inputs and the network's device -> (batch, width)
    facts: Recipe


@dataclass(frozen=True, eq=False)
class Known:
    """What a dataset already says about a video: its length, and the frames of its steps."""

    n_frames: int = 0
    picks: Ints | None = field(default=None, repr=False)
