"""Joining parts of a video, with their sound, into a new file (H.264 and AAC)."""

import heapq
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import ArrayLike

from vsumbench.builders.decode import Frames, open_video
from vsumbench.builders.seeking import decoded_frames, faults_named, frame_times
from vsumbench.core.arrays import Array, Floats, true_runs
from vsumbench.core.errors import InputError

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
CLOCK, SAMPLE_RATE = 90_000, 48_000
FADE_SAMPLES = 240  # a 5 ms fade at each cut prevents a click
DRIFT_SAMPLES = 2400  # timestamps jitter; only a larger jump is a gap in the sound
SOUND_MARGIN = 1  # seconds that are decoded around a stretch, since a decoder needs some to settle
# Two thirds of the time of the preset veryfast. Looking ahead keeps the file nearly as small.
_X264 = {"crf": "20", "preset": "superfast", "x264-params": "mbtree=1:rc-lookahead=10"}
_BT601, _LIMITED_RANGE = 6, 1

Timed = Iterator[tuple[float, Any, Any]]
"""(seconds into the new file, its stream, frame)"""


def write_cut(
    source: Path,
    target: Path,
    stretches: ArrayLike,
    container: str = "mp4",
    *,
    times: Floats | None = None,
    progress: Callable[[float], object] = lambda seconds: None,
) -> None:
    """Write the frames whose middles lie in any of the (start, end) `stretches`, in seconds. No metadata is copied.

    `times` has each frame's start and then the video's end, if they are known. `progress` is told each frame's length.
    """
    times = frame_times(source) if times is None else times
    keep = np.zeros(len(times) - 1, bool)
    for first, after in np.searchsorted((times[:-1] + times[1:]) / 2, stretches):
        keep[first:after] = True
    if not keep.any():
        raise InputError(f"The stretches hold no frame of {source}, which lasts {times[-1]:.2f} s.")
    spans = times[true_runs(keep)]
    # With its index at the front, a file plays while it downloads.
    options = {} if container == "matroska" else {"movflags": "faststart"}
    # The sound has a reader of its own, so that neither it nor the picture piles up while the other is read.
    with faults_named(source), open_video(source) as sounds, av.open(str(target), "w", container, options) as output:
        with open_video(source) as pictures:
            frames = Frames(pictures, allow_truncated=True)
            next(iter(frames))  # the sound is timed from the first frame
        video = output.add_stream("h264", rate=frames.rate, options=_X264)
        streams: list[Any] = [video]
        tracks = [_pictures(source, video, np.flatnonzero(keep).tolist(), np.diff(times), progress)]
        sound = sounds.streams.best("audio")
        if sound is not None and sound.codec_context is not None:
            audio = output.add_stream("aac", rate=SAMPLE_RATE, layout="mono" if sound.channels == 1 else "stereo")
            streams.append(audio)
            packets = _packets_near(sounds.demux(sound), spans + frames.origin)
            tracks.append(_sound(_samples(packets, audio, frames.origin), audio, spans))
        # The picture comes first, since its first frame sets the size.
        for _, stream, frame in heapq.merge(*tracks, key=lambda timed: timed[0]):
            output.mux(stream.encode(frame))
        for stream in streams:
            output.mux(stream.encode())


def _pictures(
    path: Path, stream: Any, numbers: list[int], lengths: Floats, progress: Callable[[float], object]
) -> Timed:
    seconds, last_tick, codec = 0.0, -1, stream.codec_context
    for number, frames, frame in decoded_frames(path, numbers):
        is_even = frame.width % 2 == frame.height % 2 == 0
        if frames.is_shown_as_stored and frame.format.name == "yuv420p" and is_even:
            frame.pict_type = av.video.frame.PictureType.NONE  # the encoder chooses its own key frames
            colours = frame.colorspace, frame.color_range
        else:
            pixels = frames.picture(frame)
            height, width = (max(2, side // 2 * 2) for side in pixels.shape[:2])
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[:height, :width]), "rgb24")
            # RGB is converted to BT.601. Unless told so, a player assumes BT.709 for a large picture.
            colours = _BT601, _LIMITED_RANGE
        if last_tick < 0:
            stream.height, stream.width, stream.pix_fmt = frame.height, frame.width, "yuv420p"
            codec.time_base, codec.thread_type = Fraction(1, CLOCK), "AUTO"
            codec.flags |= av.codec.context.Flags.frame_duration  # or the last frame would get the usual one
            codec.colorspace, codec.color_range = colours
            codec.color_primaries, codec.color_trc = frames.colours
        frame.pts = last_tick = max(round(seconds * CLOCK), last_tick + 1)
        frame.time_base, frame.duration = Fraction(1, CLOCK), round(lengths[number] * CLOCK)
        yield seconds, stream, frame
        seconds += lengths[number]
        progress(lengths[number])


def _packets_near(packets: Iterator[Any], spans: Floats) -> Iterator[Any]:
    for packet in packets:
        seconds = None if packet.pts is None else float(packet.pts * packet.time_base)
        if seconds is None or ((spans[:, 0] - SOUND_MARGIN <= seconds) & (seconds <= spans[:, 1] + SOUND_MARGIN)).any():
            yield packet


def _samples(packets: Iterator[Any], target: Any, origin: float) -> Iterator[tuple[int, Array]]:
    """(position counted from the first picture, channels x samples) for each piece of the sound."""
    resampler, shape, position = None, None, None
    for packet in packets:
        try:
            decoded = packet.decode()
        except av.InvalidDataError:
            continue  # becomes silence
        for frame in decoded:
            if resampler is None or shape != (frame.format.name, frame.layout.name, frame.sample_rate):
                resampler = av.AudioResampler("fltp", target.layout.name, SAMPLE_RATE)
                shape = frame.format.name, frame.layout.name, frame.sample_rate
            for piece in resampler.resample(frame):
                stamped = (position or 0) if piece.time is None else round((piece.time - origin) * SAMPLE_RATE)
                if position is None or abs(stamped - position) > DRIFT_SAMPLES:
                    position = stamped
                yield position, piece.to_ndarray()
                position += piece.samples


def _sound(pieces: Iterator[tuple[int, Array]], stream: Any, spans: Floats) -> Timed:
    """The sound of the spans, at exactly their length, with silence where the source has none."""
    written, piece = 0, next(pieces, None)
    for first, after in np.rint(spans * SAMPLE_RATE).astype(int).tolist():
        for start in range(first, after, SAMPLE_RATE):
            end = min(start + SAMPLE_RATE, after)
            block = np.zeros((stream.channels, end - start), np.float32)
            while piece is not None and piece[0] < end:
                position, samples = piece
                low, high = max(start, position), min(end, position + samples.shape[1])
                if low < high:
                    block[:, low - start : high - start] = samples[:, low - position : high - position]
                if position + samples.shape[1] > end:
                    break
                piece = next(pieces, None)
            places = np.arange(start, end)
            block *= np.minimum(np.minimum(places - first, after - 1 - places) / FADE_SAMPLES, 1)
            frame = av.AudioFrame.from_ndarray(block, "fltp", stream.layout.name)
            frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, written, Fraction(1, SAMPLE_RATE)
            yield written / SAMPLE_RATE, stream, frame
            written += end - start
