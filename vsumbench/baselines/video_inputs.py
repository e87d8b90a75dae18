"""What a model may read of one video. Each input is fetched when it is first read, and that goes on record."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from vsumbench.core.arrays import Floats, Ints, digest
from vsumbench.core.errors import InputError
from vsumbench.core.video import Video
from vsumbench.store.selection import NO_FEATURES

InputName = Literal["fps", "shots", "captions", "transcript", "file", "features", "seed"]
# How a table of results names these, beside the names of feature sets.
SHOWN_AS: dict[InputName, str] = {"captions": "caption-text", "transcript": "transcript-text", "file": "video-frames"}


class Timing(NamedTuple):
    """What a model knows of a `Video`, which has the labels too."""

    id: str
    n_frames: int
    fps: float | None
    picks: Ints

    @classmethod
    def of(cls, video: Video) -> "Timing":
        return cls(video.id, video.n_frames, video.fps, video.picks.copy())

    def as_video(self) -> Video:
        return Video(self.id, self.n_frames, self.fps, picks=self.picks)


@dataclass(eq=False)
class VideoInputs:
    timing: Timing
    fetch: Callable[[InputName], Any] = field(repr=False)  # for `features`: their `FeatureInfo`, and an `Example`
    seed: int | None = None
    frame_times: Floats | None = field(default=None, repr=False)  # of a file, whose frame rate may vary
    offers_features: bool = False  # whether they were chosen for the model, and are not just the dataset's default
    read: dict[InputName, Any] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: InputName) -> Any:
        if name == "seed" and self.seed is None:
            raise InputError("example.seed is for a model without fit. In fit, use job.weights_seed.")
        if name not in self.read:
            known = {"seed": self.seed, "fps": self.timing.fps}.get(name)
            self.read[name] = self.fetch(name) if known is None else known
        return self.read[name]

    @property
    def times(self) -> Floats:
        """(frames + 1,) when each frame begins, and when the last one ends."""
        if self.frame_times is not None:
            return self.frame_times
        return np.arange(self.timing.n_frames + 1) / self["fps"]

    def unread(self) -> "VideoInputs":
        return replace(self, read={})

    def fingerprint(self, name: InputName) -> str:
        """It changes when that input does."""
        value = self[name]
        if name == "features":
            return digest(value[0].name, value[0].digest)[:16]
        return digest(value.stat().st_size if name == "file" else value)[:16]


def features_read(sets: str | None, read: Collection[InputName]) -> str:
    """What a provenance calls its features: these feature sets, and whatever text or frames were read."""
    return ",".join(filter(None, [sets, *(SHOWN_AS[name] for name in SHOWN_AS if name in read)])) or NO_FEATURES


def feature_sets_in(features: str) -> str:
    """The reverse of `features_read`: the names that `--features` takes."""
    return ",".join(name for name in features.split(",") if name not in (*SHOWN_AS.values(), NO_FEATURES))
