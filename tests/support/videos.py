"""Synthetic video files: shots of one colour each, with a white mark in the top left corner."""

from fractions import Fraction

import av
import numpy as np

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30), (30, 200, 200), (200, 30, 200)]
SOUND_RATE = 16000


def write_video(
    path, frames=60, *, fps=10, colours=COLOURS[:3], size=(48, 32), times=None, tones=(), codec="h264", **extra
):
    """The frames are shared evenly among the colours.

    `times` gives each frame's own timestamp; `tones` a pitch for each second of sound. `rotation` and `mirrored`
    set the display matrix, `aspect` the pixels' shape, `curve` the transfer's code, and `options` go to the container.
    """
    rate = Fraction(fps).limit_denominator(1001)
    with av.open(str(path), "w", options=extra.get("options", {})) as container:
        stream = container.add_stream(codec, rate=rate, options={"preset": "veryfast"} if codec == "h264" else {})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        stream.codec_context.time_base = clock = 1 / rate if times is None else Fraction(1, 1000)
        stream.codec_context.thread_count = 1
        if "aspect" in extra:
            stream.codec_context.sample_aspect_ratio = extra["aspect"]
        if "curve" in extra:
            stream.codec_context.color_trc = extra["curve"]
        if "timecode" in extra:
            stream.metadata["timecode"] = extra["timecode"]
        if "rotation" in extra:
            stream.set_display_rotation(extra["rotation"], hflip=extra.get("mirrored", False))
        sound = container.add_stream("aac", rate=SOUND_RATE, layout="mono") if tones else None
        for number in range(frames):
            pixels = np.full((size[1], size[0], 3), colours[number * len(colours) // frames], np.uint8)
            pixels[:8, :8] = 255
            pixels[-2:, number % size[0]] = 0  # so that no two neighbours are equal
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = number if times is None else round(times[number] * 1000), clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        for second, pitch in enumerate(tones):
            wave = np.sin(2 * np.pi * pitch * np.arange(SOUND_RATE) / SOUND_RATE, dtype=np.float32) / 2
            frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, second * SOUND_RATE, Fraction(1, SOUND_RATE)
            container.mux(sound.encode(frame))
        if sound:
            container.mux(sound.encode())
    return path


def pictures(path):
    """(seconds, RGB) of each frame."""
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def pitches(path):
    """The loudest frequency in each second; 0 for silence."""
    with av.open(path) as container:
        rate = container.streams.audio[0].rate
        wave = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    seconds = wave[: round(len(wave) / rate) * rate].reshape(-1, rate)
    return [int(np.abs(np.fft.rfft(second)).argmax()) if second.std() > 0.1 else 0 for second in seconds]


def join_clips(path, clips, size=(320, 180), fps=25):
    """One video of these files' frames, in order. Returns where each clip begins, and the end, in seconds."""
    edges = [0]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", fps, {"preset": "veryfast"}, width=size[0], height=size[1])
        for clip in clips:
            edges.append(edges[-1])
            with av.open(str(clip)) as source:
                for frame in source.decode(video=0):
                    frame = frame.reformat(*size, "yuv420p")
                    frame.pts, frame.time_base, frame.duration, frame.pict_type = edges[-1], Fraction(1, fps), 1, 0
                    container.mux(stream.encode(frame))
                    edges[-1] += 1
        container.mux(stream.encode())
    return [edge / fps for edge in edges]
