"""A video file's pictures at chosen times or frames, decoding only from the key frame before each."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vsumbench.builders.decode import CLOCK_SLACK, BadVideoError, Frames, is_same_length, open_video
from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.core.errors import InputError
from vsumbench.core.video import MAX_FRAMES, Video


class UnusableVideoError(InputError):
    """The fault is one video's, which the message names. Work on other videos can go on."""


class _Index(NamedTuple):
    times: Floats  # each frame's start, then the video's end
    stamps: Ints  # each frame's timestamp
    key_stamps: Ints


def pictures_at(
    path: Path,
    *,
    seconds: Sequence[float] | None = None,
    frames: Sequence[int] | None = None,
    longest_side: int | None = None,
) -> list[Array]:
    """The (height, width, 3) RGB pictures that a player shows at these times, or of these frames, in their order.

    They are upright and tone-mapped, as in a build, and shrunk to `longest_side` if they are larger.
    """
    if (seconds is None) == (frames is None):
        raise InputError("Give either seconds or frames.")
    times = frame_times(path)
    wanted, last = (np.asarray(frames), len(times) - 2) if seconds is None else (np.asarray(seconds), times[-1])
    if len(outside := wanted[~((wanted >= 0) & (wanted <= last + CLOCK_SLACK))]):
        raise InputError(f"{path} has {len(times) - 1:,} frames in {times[-1]:.2f} s, so none at {outside[0]:g}.")
    numbers = (wanted.astype(int) if seconds is None else _shown_at(times, wanted)).tolist()
    decoded = decoded_frames(path, sorted(set(numbers)))
    found = {number: source.picture(frame, longest_side) for number, source, frame in decoded}
    return [found[number] for number in numbers]


def pictures_of(path: Path, video: Video, frames: Sequence[int], longest_side: int | None = None) -> list[Array]:
    """`pictures_at` for frames as a dataset counts them. The file may have another frame rate, but not another cut."""
    times, wanted = frame_times(path), np.asarray(frames, np.int64)
    if len(outside := wanted[(wanted < 0) | (wanted >= video.n_frames)]):
        raise InputError(f"{video.id} has {video.n_frames:,} frames, so none at {outside[0]}.")
    count, lasts = len(times) - 1, times[-1]
    if is_same_length(count, video.n_frames):
        numbers = wanted.clip(max=count - 1)
    elif video.fps and abs(lasts - video.n_frames / video.fps) <= max(1, 2 / video.fps):
        numbers = _shown_at(times, (wanted + 0.5) / video.fps)  # some datasets count seconds or clips as frames
    else:
        lengths = f" ({lasts:.1f} s against {video.n_frames / video.fps:.1f} s)" if video.fps else ""
        raise InputError(
            f"{path} has {count:,} frames, but the dataset has {video.n_frames:,} for {video.id}{lengths}. "
            "It is another cut."
        )
    return pictures_at(path, frames=numbers.tolist(), longest_side=longest_side)


def frame_times(path: Path) -> Floats:
    """(frames + 1,) when each frame begins, and when the last one ends."""
    with faults_named(path):
        index = _index(*_state(path))
        return index.times if index else _decoded_times(*_state(path))


def _shown_at(times: Floats, seconds: Floats) -> Ints:
    return np.searchsorted(times[:-1], seconds + CLOCK_SLACK, "right") - 1


@contextmanager
def faults_named(path: Path) -> Iterator[None]:
    """Puts the file's name before the reason why it cannot be used."""
    if not path.is_file():
        raise UnusableVideoError(f"{path} is {'not a file' if path.exists() else 'not there'}. Give a video file.")
    try:
        yield
    except BadVideoError as error:
        raise UnusableVideoError(f"{path} {error}.") from None


def _state(path: Path) -> tuple[Path, int, int]:
    return path.resolve(), path.stat().st_mtime_ns, path.stat().st_size


@lru_cache(maxsize=8)
def _index(path: Path, *state: int) -> _Index | None:
    with open_video(path) as container:
        return _listed_frames(container)


@lru_cache(maxsize=8)
def _decoded_times(path: Path, *state: int) -> Floats:
    with open_video(path) as container:
        frames = Frames(container, allow_truncated=True)
        for _ in frames:
            pass
        return frames.times


def _listed_frames(container: Any) -> _Index | None:
    """MP4 and Matroska have a packet with its time for each frame. Other files' frames are known only by decoding."""
    frames = Frames(container)
    stamps: list[int] = []
    stream, key_stamps, end = frames.stream, [], 0
    if container.format.name.partition(",")[0] not in ("mov", "matroska"):
        return None
    for packet in container.demux(stream):
        if not packet.size:
            continue
        if packet.pts is None or packet.is_corrupt or len(stamps) == MAX_FRAMES:
            return None
        if packet.is_keyframe:
            key_stamps.append(packet.pts)
        is_hidden = stream.codec_context.name == "vp8" and not memoryview(packet)[0] & 0x10
        if not (packet.is_discard or is_hidden):
            stamps.append(packet.pts)
            end = max(end, packet.pts + (packet.duration or 1 / (frames.rate * stream.time_base)))
    ordered = np.unique(stamps)
    if not stamps or len(ordered) < len(stamps) or not key_stamps or min(key_stamps) > ordered[0]:
        return None
    times = (np.append(ordered, float(end)) - ordered[0]) * float(stream.time_base)
    return _Index(times, ordered, np.unique(key_stamps))


def decoded_frames(path: Path, numbers: list[int]) -> Iterator[tuple[int, Frames, Any]]:
    """(number, what makes its picture, frame) for rising numbers. What seeking misses is decoded from the start."""
    left = set(numbers)
    with faults_named(path):
        if left and (index := _index(*_state(path))) and numbers[-1] < len(index.stamps):
            with open_video(path) as container:
                frames = Frames(container, allow_truncated=True)
                next(iter(frames))  # the first frame sets the size and the rotation
                sought = _sought(container, frames.stream, index.stamps[numbers].tolist(), index)
                for number, frame in zip(numbers, sought, strict=False):
                    left.remove(number)
                    yield number, frames, frame
        if left:
            with open_video(path) as container:
                frames = Frames(container, allow_truncated=True)
                for number, _, frame in frames:
                    if number in left:
                        left.remove(number)
                        yield number, frames, frame
                    if not left:
                        return
            raise BadVideoError(f"has no frame {min(left)} that can be decoded")


def _sought(container: Any, stream: Any, stamps: list[int], index: _Index) -> Iterator[Any]:
    wanted = set(stamps)

    def decoded() -> Iterator[Any]:
        for packet in container.demux(stream):
            # A frame that is not wanted is needed only if others refer to it.
            stream.codec_context.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            yield from packet.decode()

    coming = decoded()
    # The caller may change a frame's timestamp, so the position is the stamp that was wanted before.
    for before, stamp in pairwise([-math.inf, *stamps]):
        key = int(index.key_stamps[np.searchsorted(index.key_stamps, stamp, "right") - 1])
        if key > before:
            container.seek(key, stream=stream)
            coming = decoded()
        frame = next((each for each in coming if each.pts is not None and each.pts >= stamp), None)
        if frame is None or frame.pts != stamp:
            return
        yield frame
