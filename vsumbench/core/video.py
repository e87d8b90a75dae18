"""One video, or one query about a video, with its annotations and text."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.arrays import Array, Ints
from vsumbench.core.errors import unknown_name
from vsumbench.core.text import TEXT_FIELDS, Text

STEP_FRAMES = 15
MAX_FRAMES = 5_000_000
# In order of preference, if a folder has one video in two formats.
_FORMATS = "mp4 m4v mov mkv webm avi mpg mpeg flv wmv ts mts m2ts 3gp ogv mxf"
VIDEO_SUFFIXES = tuple(f".{name}" for name in _FORMATS.split())

Record = dict[str, Any]
"""Some or all of a video's fields, text fields and annotations, in one flat dict."""


@dataclass(frozen=True, eq=False, init=False)
class Video:
    """One video, or one query about a video. Its features are in a `FeatureSet`.

    Annotations are given and read by name, as in `Video(id, gtscore=...).gtscore`. A field or annotation is None if
    the dataset lacks it, or if it has not been downloaded yet. These are the common annotations:

    | Annotation | Shape | Meaning |
    |---|---|---|
    | `shots` | (shots, 2) | Each shot's first and last frame, counted from 0 |
    | `gtscore` | (steps,) | The mean annotation |
    | `gtsummary` | (steps,) | Key frames, for training |
    | `user_summary` | (annotators, frames) | Each annotator's summary |
    | `user_scores` | (annotators, frames) | Each annotator's ratings |

    Attributes:
        id: The video's id in its dataset.
        n_frames: The number of frames, or 0 if it is unknown. If a dataset records only steps, each is one frame.
        fps: The frame rate.
        aliases: The video's other names.
        youtube_id: Its id on YouTube.
        label: Its class.
        subset: The part of the dataset that the authors put it in.
        raw_text: Its `category`, `query`, `title` and `description`, as published.
        picks: The frame number of each step.
        group: For a query, the video that it is about. Splits and statistical tests treat a group as one.
        annotations: All the annotations that it has, by name.

    Example:
        ```python
        video = vb.load("demo")["video_1"]
        print(video.n_frames, video.n_steps, video.user_summary.shape, list(video.annotations))
        ```
    """

    id: str
    n_frames: int
    fps: float | None
    aliases: tuple[str, ...]
    youtube_id: str | None
    label: str | None
    subset: str | None
    raw_text: Text = field(repr=False)
    picks: Ints = field(repr=False)
    group: str | None
    annotations: Mapping[str, Array] = field(repr=False)

    def __init__(
        self,
        id: str,
        n_frames: int = 0,
        fps: float | None = None,
        aliases: tuple[str, ...] = (),
        youtube_id: str | None = None,
        label: str | None = None,
        subset: str | None = None,
        raw_text: Text | None = None,
        picks: Ints | None = None,
        *,
        group: str | None = None,
        annotations: Mapping[str, Array | None] | None = None,
        **named: Array | None,
    ) -> None:
        given = {**(annotations or {}), **named}
        if unknown := [name for name in given if name not in ANNOTATIONS]:
            raise unknown_name("annotation", unknown[0], ANNOTATIONS)
        values = {
            "id": id,
            "n_frames": n_frames,
            "fps": fps,
            "aliases": aliases,
            "youtube_id": youtube_id,
            "label": label,
            "subset": subset,
            "raw_text": Text() if raw_text is None else raw_text,
            "picks": np.zeros(0, np.int64) if picks is None else picks,
            "group": group,
            "annotations": {name: array for name, array in given.items() if array is not None},
        }
        for name, value in values.items():
            object.__setattr__(self, name, value)  # the class is frozen

    def __getattr__(self, name: str) -> Any:
        if name not in ANNOTATIONS:
            raise AttributeError(f"A video has no field or annotation {name!r}.")
        return self.annotations.get(name)

    def annotated(self, **named: Array | None) -> "Video":
        """A copy with these annotations. A value of None removes one."""
        return replace(self, annotations={**self.annotations, **named})  # type: ignore[dict-item]

    @property
    def n_steps(self) -> int:
        """The number of steps, and so the usual length of a prediction."""
        return len(self.picks)

    @property
    def labelled(self) -> bool:
        """Whether it has `gtscore`, `user_summary` or `user_scores`."""
        return any(name in self.annotations for name in ("gtscore", "user_summary", "user_scores"))

    @cached_property
    def text(self) -> Text:
        """`raw_text`, cleaned and lemmatised."""
        return self.raw_text.cleaned()

    def to_record(self) -> Record:
        """Its fields, text and annotations in one flat dict, without the id and without empty fields."""
        record = {
            f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("id", "raw_text", "annotations")
        }
        record |= self.annotations
        record |= {name: value for name, value in asdict(self.raw_text).items() if value}
        return {name: value for name, value in record.items() if value is not None}

    @classmethod
    def from_record(cls, id: str, record: Mapping[str, Any]) -> "Video":
        """The reverse of `to_record`. Without `picks`, every 15th frame is a step."""
        known = {name: value for name, value in record.items() if name in FIELDS}
        known["aliases"] = tuple(record.get("aliases", ()))
        known.setdefault("picks", np.arange(0, record.get("n_frames", 0), STEP_FRAMES))
        return cls(id=id, raw_text=Text(*(record.get(name, "") for name in TEXT_FIELDS)), **known)


FIELDS = frozenset({*Video.__dataclass_fields__, *ANNOTATIONS} - {"annotations"})
