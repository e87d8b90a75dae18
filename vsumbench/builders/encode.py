"""Joining parts of a video, with their sound, into a new file (H.264 and AAC)."""

import heapq
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from vsumbench.builders.decode import Frames, open_video
from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.summary.select import shot_mask

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
CLOCK, SAMPLE_RATE = 90_000, 48_000
FADE_SAMPLES = 240  # a 5 ms fade at each cut prevents a click
DRIFT_SAMPLES = 2400  # timestamps jitter; only a larger jump is a gap in the sound
_BT601, _LIMITED_RANGE = 6, 1

Timed = Iterator[tuple[float, Any, Any]]
"""(seconds into the new file, its stream, frame)"""


def write_cut(source: Path, target: Path, container: str, shots: Ints, times: Floats) -> None:
    """`shots` are first and last frames, in order; `times` is each frame's start, then the video's end."""
    keep = shot_mask(shots, len(times) - 1)
    spans = times[np.flatnonzero(np.diff(keep, prepend=False, append=False))].reshape(-1, 2)
    # The source is opened twice, so that neither picture nor sound piles up in memory while the other is read.
    with open_video(source) as pictures, open_video(source) as sounds, av.open(str(target), "w", container) as output:
        frames = Frames(pictures, allow_truncated=True)
        video = output.add_stream("h264", rate=frames.rate, options={"crf": "20", "preset": "fast"})
        streams: list[Any] = [video]
        tracks = [_pictures(frames, video, keep, np.diff(times))]
        sound = sounds.streams.best("audio")
        if sound is not None and sound.codec_context is not None:
            audio = output.add_stream("aac", rate=SAMPLE_RATE, layout="mono" if sound.channels == 1 else "stereo")
            streams.append(audio)
            tracks.append(_sound(_samples(sounds, sound, audio, frames), audio, spans))
        # The picture comes first: its first frame sets the size, and the moment from which the sound is timed.
        for _, stream, frame in heapq.merge(*tracks, key=lambda timed: timed[0]):
            output.mux(stream.encode(frame))
        for stream in streams:
            output.mux(stream.encode())


def _pictures(frames: Frames, stream: Any, keep: Any, lengths: Floats) -> Timed:
    left, seconds, last_tick = int(keep.sum()), 0.0, -1
    for number, _, source in frames:
        if not keep[number]:
            continue
        pixels = frames.picture(source)
        if last_tick < 0:
            codec = stream.codec_context
            stream.height, stream.width = (max(2, side // 2 * 2) for side in pixels.shape[:2])
            stream.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", Fraction(1, CLOCK), "AUTO"
            # The RGB below is converted to BT.601. Unless told so, a player assumes BT.709 for a large picture.
            codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE
            codec.color_primaries, codec.color_trc = frames.colours
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[: stream.height, : stream.width]), "rgb24")
        frame.pts = last_tick = max(round(seconds * CLOCK), last_tick + 1)
        frame.time_base = Fraction(1, CLOCK)
        yield seconds, stream, frame
        seconds, left = seconds + lengths[number], left - 1
        if not left:
            return


def _samples(container: Any, source: Any, target: Any, frames: Frames) -> Iterator[tuple[int, Array]]:
    """(position counted from the first picture, channels x samples) for each piece of the sound."""
    resampler, shape, position = None, None, None
    for packet in container.demux(source):
        try:
            decoded = packet.decode()
        except av.InvalidDataError:
            continue  # becomes silence
        for frame in decoded:
            if resampler is None or shape != (frame.format.name, frame.layout.name, frame.sample_rate):
                resampler = av.AudioResampler("fltp", target.layout.name, SAMPLE_RATE)
                shape = frame.format.name, frame.layout.name, frame.sample_rate
            for piece in resampler.resample(frame):
                stamped = (position or 0) if piece.time is None else round((piece.time - frames.origin) * SAMPLE_RATE)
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
