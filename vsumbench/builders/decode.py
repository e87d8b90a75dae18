"""A video file as a stream of frames. Frames are counted and timed as they decode, since headers are often wrong."""

import math
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from vsumbench.builders.containers import ends_midway
from vsumbench.builders.extractors import Known, Sampling
from vsumbench.builders.tone_mapping import HLG, PQ, tone_mapped
from vsumbench.core.arrays import Array, Floats
from vsumbench.core.errors import InputError, option
from vsumbench.core.video import MAX_FRAMES
from vsumbench.summary.kts import MAX_STEPS

# Decoders disagree about a file's last frames, so a frame count may be off by 1%, clipped to this range.
FEWEST_SLACK, MOST_SLACK = 3, 15
CLOCK_SLACK = 1e-3  # Matroska rounds timestamps to milliseconds
_BT709 = 1
ASSUMED_RATE = 25  # FFmpeg's default, for a stream with neither timestamps nor a rate
MISSING_SECONDS, MISSING_SHARE = 1.0, 0.1  # a file that ends earlier than declared by either of these is truncated


class BadVideoError(InputError):
    """One video cannot be used. The message is the reason, without the file's name."""


@contextmanager
def open_video(path: Path) -> Iterator[Any]:
    try:
        # An absolute path cannot be taken for a URL, whatever the file is called.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield container
    except av.FFmpegError as error:
        if isinstance(error, OSError | MemoryError):
            raise
        raise BadVideoError(f"cannot be decoded: {error.strerror}") from None


class Frames:
    """Iterate once for (number, seconds from the first frame, frame); `times` is complete after that."""

    def __init__(self, container: Any, allow_truncated: bool = False) -> None:
        moving = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not moving or moving[0].codec_context is None:
            raise BadVideoError("has no video stream that can be decoded")
        self._container, self.stream, self._allow_truncated = container, moving[0], allow_truncated
        self._is_avi = container.format.name == "avi"
        self._tick = float(self.stream.time_base)
        self.stream.thread_type = "AUTO"
        self.rate = self.stream.guessed_rate or self.stream.average_rate or ASSUMED_RATE
        self.origin = 0.0  # the first frame's timestamp
        self.size = (0, 0)  # the first frame's width and height in square pixels, before any rotation
        self.truncated = False
        self._matrix = (1, 0, 0, 1)
        self._curve = 0
        self._times = array("d")
        self._last_duration = 0.0

    @property
    def declared_seconds(self) -> float:
        """0 if the file does not say. An AVI's length comes from its header's frame count, which cannot be trusted."""
        return 0 if self._is_avi else (self._container.duration or 0) / av.time_base

    @property
    def is_hdr(self) -> bool:
        return self._curve in (PQ, HLG)

    @property
    def colours(self) -> tuple[int, int]:
        """FFmpeg's codes for the primaries and the transfer curve of what `picture` gives."""
        if self.is_hdr:
            return _BT709, _BT709
        return self.stream.codec_context.color_primaries, self.stream.codec_context.color_trc

    @property
    def is_shown_as_stored(self) -> bool:
        """Whether a player neither turns, stretches nor tone-maps the frames."""
        a, b, c, d = self._matrix
        is_upright = a > 0 and d > 0 and b == c == 0
        return is_upright and not self.is_hdr and (self.stream.sample_aspect_ratio or 1) == 1

    @property
    def times(self) -> Floats:
        """(frames + 1,) when each frame begins, and when the last one ends."""
        return np.append(self._times, self._times[-1] + self._last_duration)

    def __iter__(self) -> Iterator[tuple[int, float, Any]]:
        usual = 1 / float(self.rate)
        for number, frame in enumerate(self._decoded()):
            if number == 0:
                self._begin(frame)
            if number == MAX_FRAMES:
                raise BadVideoError(f"has more than the limit of {MAX_FRAMES:,} frames")
            stamp = self._timestamp(frame)
            seconds = 0.0 if stamp is None else stamp - self.origin
            if number and seconds <= self._times[-1]:
                seconds = self._times[-1] + usual
            self._times.append(seconds)
            self._last_duration = (frame.duration or 0) * self._tick or usual
            yield number, seconds, frame
        if not self._times:
            raise BadVideoError("has no frame that can be decoded")

    def picture(self, frame: Any, longest_side: int | None = None) -> Array:
        """(height, width, 3) RGB as a player shows it: upright, tone-mapped, in square pixels, at one size."""
        scale = min(1, (longest_side or math.inf) / max(self.size))
        width, height = (max(1, round(side * scale)) for side in self.size)
        if self.is_hdr:
            # Unless it is asked to convert, PyAV 15 takes every matrix for BT.601.
            frame = frame.reformat(width, height, "rgb24", src_colorspace=frame.colorspace, dst_colorspace="ITU601")
            pixels = tone_mapped(frame.to_ndarray(), self._curve)
        else:
            pixels = frame.to_ndarray(width=width, height=height, format="rgb24")
        a, b, c, d = self._matrix  # the display matrix: larger b and c mean a quarter turn, and a minus a flip
        across, down = a, d
        if abs(b) > abs(a):
            pixels, across, down = pixels.swapaxes(0, 1), c, b
        if down < 0:
            pixels = pixels[::-1]
        if across < 0:
            pixels = pixels[:, ::-1]
        return np.ascontiguousarray(pixels)

    def _timestamp(self, frame: Any) -> float | None:
        """An AVI records only the order of decoding, so the presentation times guessed for it may be shuffled."""
        ticks = frame.dts if self._is_avi else frame.pts
        return None if ticks is None else ticks * self._tick

    def _begin(self, frame: Any) -> None:
        self.origin = self._timestamp(frame) or 0.0
        self._curve = self.stream.codec_context.color_trc
        self.size = (round(frame.width * (self.stream.sample_aspect_ratio or 1)), frame.height)
        if (shown := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(bytes(shown), np.int32)[:5].tolist()
            self._matrix = (a, b, c, d)

    def _decoded(self) -> Iterator[Any]:
        ends: dict[int, int] = {}
        cut_off, own = False, self.stream.index
        # Every stream counts towards the declared length: the sound may outlast the picture.
        for packet in self._container.demux():
            if packet.size:
                cut_off = packet.is_corrupt
            index = packet.stream.index
            if packet.pts is not None:
                ends[index] = max(ends.get(index, 0), packet.pts + (packet.duration or 0))
            if index == own and not (cut_off and packet.size and self._at_end(packet)):
                yield from packet.decode()
        reached = max((end * (self._container.streams[i].time_base or 0) for i, end in ends.items()), default=0)
        self._check_whole(float(reached), cut_off)

    def _at_end(self, packet: Any) -> bool:
        return bool((packet.pos or 0) + packet.size >= self._container.size)

    def _check_whole(self, reached: float, cut_off: bool) -> None:
        declared = self.declared_seconds
        cut_off |= ends_midway(Path(self._container.name), self._container.format.name)
        slack = max(min(MISSING_SECONDS, MISSING_SHARE * declared), 2 / self.rate)
        self.truncated = bool(cut_off or (reached and declared - reached > slack))
        if self.truncated and not self._allow_truncated:
            of_declared = f" of the {declared:.1f} s that it declares" if declared > reached else ""
            advice = f"Copy it again, or use {option('allow_truncated', True)}"
            raise BadVideoError(f"is truncated: it ends after {reached:.1f} s{of_declared}. {advice}")


def is_same_length(decoded: int, annotated: int) -> bool:
    return abs(decoded - annotated) <= min(max(annotated // 100, FEWEST_SLACK), MOST_SLACK)


def sampled_pictures(
    frames: Frames, sampling: Sampling, known: Known, picks: list[int], longest_side: int | None = None
) -> Iterator[Array]:
    """Yield the picture of each step, and append its frame number to `picks`."""
    too_long = BadVideoError(f"has more than the limit of {MAX_STEPS:,} steps. Sample it less densely, or cut it")
    per_second = min(sampling.get("fps", math.inf), frames.rate / sampling.get("every", 1))
    if known.picks is None and frames.declared_seconds * per_second > 2 * MAX_STEPS:
        raise too_long
    listed = None if known.picks is None else set(known.picks.tolist())
    last_tick = -1
    for number, seconds, frame in frames:
        # A tick is one sampling interval. The first frame of each tick is a step.
        tick = int((seconds + CLOCK_SLACK) * sampling["fps"] if "fps" in sampling else number // sampling["every"])
        wanted = tick > last_tick if listed is None else number in listed
        last_tick = tick
        if wanted and number < (known.n_frames or math.inf):
            if len(picks) == MAX_STEPS:
                raise too_long
            picks.append(number)
            yield frames.picture(frame, longest_side)
    if known.n_frames and not is_same_length(number + 1, known.n_frames):
        raise BadVideoError(
            f"has {number + 1:,} frames, but the dataset has {known.n_frames:,}. It is another cut or frame rate"
        )
    # If the file is a few frames short, its last frame stands in for the dataset's remaining steps.
    for missing in sorted(pick for pick in listed or () if pick > number):
        picks.append(missing)
        yield frames.picture(frame, longest_side)
