"""One video, or one query about a video, and everything known about it, features apart."""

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

Record = dict[str, Any]
"""A video's fields, or some of them, with the text fields and annotations side by side with the others."""


@dataclass(frozen=True, eq=False, init=False)
class Video:
    """A field or annotation that the dataset lacks, or that is not fetched yet, is None.

    Annotations are given and read by name: `Video(id, gtscore=...).gtscore`. `ANNOTATIONS` has their shapes.
    Where a source records only steps, each step counts as one frame. `n_frames` is 0 while unknown.
    """

    id: str
    n_frames: int
    fps: float | None
    aliases: tuple[str, ...]
    youtube_id: str | None
    label: str | None  # the video's class
    subset: str | None  # the part of the dataset that its authors put it in
    raw_text: Text = field(repr=False)
    picks: Ints = field(repr=False)  # each step's frame
    group: str | None  # of a query: the video that it is about. A group is split and resampled as one
    annotations: Mapping[str, Array] = field(repr=False)  # those that it has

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
        vars(self).update(
            id=id,
            n_frames=n_frames,
            fps=fps,
            aliases=aliases,
            youtube_id=youtube_id,
            label=label,
            subset=subset,
            raw_text=Text() if raw_text is None else raw_text,
            picks=np.zeros(0, np.int64) if picks is None else picks,
            group=group,
            annotations={name: values for name, values in given.items() if values is not None},
        )

    def __getattr__(self, name: str) -> Any:
        if name not in ANNOTATIONS:
            raise AttributeError(f"A video has no field or annotation {name!r}.")
        return self.annotations.get(name)

    def annotated(self, **named: Array | None) -> "Video":
        """A copy with these annotations. None takes one away."""
        return replace(self, annotations={**self.annotations, **named})  # type: ignore[dict-item]

    @property
    def n_steps(self) -> int:
        return len(self.picks)

    @property
    def labelled(self) -> bool:
        return any(name in self.annotations for name in ("gtscore", "user_summary", "user_scores"))

    @cached_property
    def text(self) -> Text:
        """`raw_text`, cleaned and lemmatised."""
        return self.raw_text.cleaned()

    def to_record(self) -> Record:
        record = {
            f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("id", "raw_text", "annotations")
        }
        record |= self.annotations
        record |= {name: value for name, value in asdict(self.raw_text).items() if value}
        return {name: value for name, value in record.items() if value is not None}

    @classmethod
    def from_record(cls, id: str, record: Mapping[str, Any]) -> "Video":
        known = {name: value for name, value in record.items() if name in FIELDS}
        known["aliases"] = tuple(record.get("aliases", ()))
        known.setdefault("picks", np.arange(0, record.get("n_frames", 0), STEP_FRAMES))
        return cls(id=id, raw_text=Text(*(record.get(name, "") for name in TEXT_FIELDS)), **known)


FIELDS = frozenset({*Video.__dataclass_fields__, *ANNOTATIONS} - {"annotations"})
