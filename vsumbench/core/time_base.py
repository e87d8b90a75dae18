"""Which frames each row of scores or features stands for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.errors import InputError, option, unknown_name
from vsumbench.core.video import MAX_FRAMES, Video

Unit = Literal["step", "frame", "second", "listed", "spread", "decoded", "query", "shot"]
UNITS = get_args(Unit)
MAX_FRAMES_OFF = 30
MIN_SIZE = 0.001


@dataclass(frozen=True)
class TimeBase:
    """What one row of scores or features stands for.

    A row holds until the next row begins, and the last row holds until the video ends. If the video ends partway
    through a row, that row may be present or missing.

    | `unit` | A row is |
    |---|---|
    | `"step"` | One of the dataset's steps |
    | `"frame"` | `size` frames |
    | `"second"` | `size` seconds. Where several rows of scores fall on one frame, it gets their mean |
    | `"shot"` | One of the dataset's shots. For scores only |
    | `"listed"` | The stretch from one frame in `listed` to the next |
    | `"spread"` | An equal share of the video, however many rows there are. For scores only |
    | `"decoded"` | One frame, from a decoder that found up to `size` frames more or fewer. For scores only |
    | `"query"` | The item's query, which has a single row. For features only |

    Attributes:
        unit: One of the units above.
        size: The number of frames or seconds.
        listed: For each video's id, the first frame of each row.

    Example:
        ```python
        video = vb.load("demo")["video_1"]
        print(vb.TimeBase("second", 2).lengths(video))
        ```
    """

    unit: Unit = "step"
    size: float = 1
    listed: Mapping[str, Ints] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise unknown_name("time unit", self.unit, UNITS)
        if self.unit == "decoded" and self.size not in range(1, MAX_FRAMES_OFF + 1):
            raise InputError(f"A count of frames may be off by 1 to {MAX_FRAMES_OFF}; found {self.size:g}.")
        if self.unit not in ("frame", "second", "decoded") and self.size != 1:
            raise InputError(f"A row cannot span {self.size} {self.unit}s.")
        if not MIN_SIZE <= self.size <= MAX_FRAMES:
            raise InputError(f"A row cannot span {self.size} {self.unit}s. Give {MIN_SIZE} to {MAX_FRAMES:,}.")

    def __str__(self) -> str:
        if self.unit == "listed":
            return "a row per listed frame"
        if self.unit == "spread":
            return "an even spread of rows"
        if self.unit == "decoded":
            return f"a row per frame, give or take {self.size:g},"
        return f"a row per {self.unit}" if self.size == 1 else f"a row per {self.size:g} {self.unit}s"

    def lengths(self, video: Video) -> Sequence[int]:
        """The numbers of rows that fit this video."""
        if self.unit == "spread":
            return range(1, MAX_FRAMES + 1)
        if self.unit == "decoded":
            return range(max(1, video.n_frames - int(self.size)), video.n_frames + int(self.size) + 1)
        if self.unit == "step":
            return (video.n_steps,)
        if self.unit == "query":
            return (1,)
        if self.unit in ("listed", "shot"):
            return (len(self._listed_starts(video)),)
        span = self._frames_per_row(video)
        rows = (video.n_frames - 0.5) / span  # half a frame of slack, since frame rates are measured
        if self.unit == "frame":
            fewest = max(1, math.floor(video.n_frames / span))
        elif span > 1:
            fewest = max(1, math.floor(rows))
        else:
            fewest = video.n_frames
        return tuple(range(fewest, math.ceil(rows) + 1))

    def lengths_in_words(self, video: Video) -> str:
        """`lengths` for a message, such as `59 or 60`."""
        return _in_words(self.lengths(video))

    def score_lengths(self, video: Video) -> Sequence[int]:
        """As `lengths`. But rows of scores may be shorter than a frame, and the last may begin in the last frame."""
        if self.unit != "second":
            return self.lengths(video)
        span = self.size * _frame_rate(video)
        if span < 1:  # a dataset of clips leaves out a last, partial clip
            return range(math.floor((video.n_frames - 1) / span) + 1, math.ceil((video.n_frames + 1) / span) + 1)
        return range(self.lengths(video)[0], math.ceil(video.n_frames / span - 1e-9) + 1)

    def misfit(self, video: Video, rows: int) -> str | None:
        """Why so many rows of scores do not fit the video, or None if they do."""
        lengths = self.score_lengths(video)
        return None if rows in lengths else f"has {rows} values, but {self} makes {_in_words(lengths)}"

    def placed(self, values: Floats, video: Video) -> tuple[Floats, Ints]:
        """Scores of a length that fits, and the first frame of each. Rows that begin after the video are dropped."""
        if len(values) > video.n_frames and self.unit in ("spread", "decoded"):
            frames = np.arange(video.n_frames)
            rows = frames * len(values) // video.n_frames if self.unit == "spread" else frames
            return values[rows], frames
        if self.unit == "second" and (span := self.size * _frame_rate(video)) < 1:
            frames = ((np.arange(len(values)) + 0.5) * span).astype(np.int64)
            starts, counts = np.unique(frames[frames < video.n_frames], return_counts=True)
            return np.add.reduceat(values[: counts.sum()], counts.cumsum() - counts) / counts, starts
        if self.unit == "second":
            values = values[: self.lengths(video)[-1]]
        return values, self.starts(video, len(values))

    def starts(self, video: Video, rows: int) -> Ints:
        """The first frame of each of `rows` rows."""
        if rows not in self.lengths(video):
            raise InputError(f"{video.id} has {rows} rows, but {self} makes {self.lengths_in_words(video)}.")
        if self.unit == "spread":  # frame i takes row i * rows // n_frames, so starts round up
            return -(-np.arange(rows) * video.n_frames // rows)
        if self.unit in ("decoded", "query"):
            return np.arange(rows)
        if self.unit == "step":
            return video.picks
        if self.unit in ("listed", "shot"):
            return self._listed_starts(video)
        return np.floor(np.arange(rows) * self._frames_per_row(video) + 0.5).astype(np.int64)

    def _frames_per_row(self, video: Video) -> float:
        span = self.size * _frame_rate(video) if self.unit == "second" else self.size
        if span < 1:
            raise InputError(f"{video.id}: {self} is less than one frame a row.")
        return span

    def _listed_starts(self, video: Video) -> Ints:
        if self.unit == "shot":
            return shot_starts(video)
        if video.id not in self.listed:
            raise InputError(f"The time base lists no first frames for {video.id}.")
        starts = np.asarray(self.listed[video.id], np.int64)
        check_starts(starts, video.n_frames, f"The first frames listed for {video.id}")
        return starts


def _frame_rate(video: Video) -> float:
    if not video.fps:
        raise InputError(f"The frame rate of {video.id} is not known. Give rows in frames or steps.")
    return video.fps


def shot_starts(video: Video) -> Ints:
    if video.shots is None:
        raise InputError(f"{video.id} has no shots. Count in steps, frames or seconds.")
    return np.asarray(video.shots[:, 0], np.int64)


def _in_words(lengths: Sequence[int]) -> str:
    return f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 2 else " or ".join(map(str, lengths))


def check_starts(starts: Ints, n_frames: int, what: str) -> None:
    if starts.ndim != 1 or not len(starts) or starts[0] != 0:
        raise InputError(f"{what} must be one list that begins with frame 0; found {starts.ravel()[:3]}.")
    if (np.diff(starts) <= 0).any() or starts[-1] >= n_frames:
        raise InputError(f"{what} must rise, and stay below the video's {n_frames} frames.")


def declared_time_base(seconds_per_row: float | None, frames_per_row: float | None) -> TimeBase | None:
    if seconds_per_row is not None and frames_per_row is not None:
        raise InputError(f"Give {option('seconds_per_row')} or {option('frames_per_row')}, not both.")
    if seconds_per_row is not None:
        return TimeBase("second", seconds_per_row)
    return None if frames_per_row is None else TimeBase("frame", frames_per_row)


def parse_seconds(time: str) -> float:
    """The seconds in `75.5`, `1:15.5` or `00:01:15,500`. The caller has checked the form."""
    parts = time.replace(",", ".").split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
