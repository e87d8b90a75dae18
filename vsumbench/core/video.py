"""One video and everything known about it, features apart."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints, Mask
from vsumbench.core.text import TEXT_FIELDS, Text

STEP_FRAMES = 15
MAX_FRAMES = 5_000_000

Record = dict[str, Any]
"""A video's fields, or some of them, with the text fields side by side with the others."""


@dataclass(frozen=True, eq=False)
class Video:
    """A field that the dataset lacks, or that is not fetched yet, is None.

    Where a source records only steps, each step counts as one frame. `n_frames` is 0 while unknown.
    """

    id: str
    n_frames: int = 0
    fps: float | None = None
    aliases: tuple[str, ...] = ()
    youtube_id: str | None = None
    label: str | None = None  # the video's class
    subset: str | None = None  # the part of the dataset that its authors put it in
    raw_text: Text = field(default_factory=Text, repr=False)
    picks: Ints = field(default_factory=lambda: np.zeros(0, np.int64), repr=False)  # each step's frame
    shots: Ints | None = field(default=None, repr=False)  # (shots, 2), from 0, both ends included
    gtscore: Floats | None = field(default=None, repr=False)  # (steps,) mean annotation
    gtsummary: Mask | None = field(default=None, repr=False)  # (steps,) key frames, for training
    user_summary: Mask | None = field(default=None, repr=False)  # (annotators, frames)
    user_scores: Array | None = field(default=None, repr=False)  # (annotators, frames) ratings
    user_segments: Ints | None = field(default=None, repr=False)  # (annotators, frames) SumMe's numbers
    binary_summary: Mask | None = field(default=None, repr=False)  # (frames,) FPVSum's Binary_score

    @property
    def n_steps(self) -> int:
        return len(self.picks)

    @property
    def labelled(self) -> bool:
        return any(x is not None for x in (self.gtscore, self.user_summary, self.user_scores))

    @cached_property
    def text(self) -> Text:
        """`raw_text`, cleaned and lemmatised."""
        return self.raw_text.cleaned()

    def to_record(self) -> Record:
        record = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("id", "raw_text")}
        record |= {name: value for name, value in asdict(self.raw_text).items() if value}
        return {name: value for name, value in record.items() if value is not None}

    @classmethod
    def from_record(cls, id: str, record: Mapping[str, Any]) -> "Video":
        known = {name: value for name, value in record.items() if name in cls.__dataclass_fields__}
        known["aliases"] = tuple(record.get("aliases", ()))
        known.setdefault("picks", np.arange(0, record.get("n_frames", 0), STEP_FRAMES))
        return cls(id=id, raw_text=Text(*(record.get(name, "") for name in TEXT_FIELDS)), **known)
