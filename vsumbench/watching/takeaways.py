"""The files that people take away. Each is made from a summary's JSON document and its video."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from vsumbench.builders.decode import Frames, open_video
from vsumbench.builders.encode import CONTAINERS, write_cut
from vsumbench.builders.seeking import decoded_frames
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import require_extra
from vsumbench.core.files import json_text
from vsumbench.watching.footage import VideoFile, progress_bar

Summary = Mapping[str, Any]
SHEETS, CUT_LISTS = (".jpg", ".jpeg"), (".otio", ".edl")
SUFFIXES = (*CONTAINERS, ".json", *SHEETS, ".png", ".vtt", *CUT_LISTS)
TILE, GAP, LABEL = 400, 10, 26  # pixels: a tile's longest side, the space around it, and a line of text
PAPER, INK = "#16181c", "#e8e8e8"
JPEG_QUALITY = 90
TIMECODE_RATES = (24_000 / 1001, 24, 25, 30_000 / 1001, 30, 50, 60_000 / 1001, 60)


def selected(summary: Summary) -> list[Mapping[str, Any]]:
    return [shot for shot in summary["shots"] if shot["selected"]]


def stretches(summary: Summary) -> list[tuple[float, float]]:
    """The (start, end) seconds that a summary keeps. Shots that follow one another make one stretch."""
    found: list[tuple[float, float]] = []
    for shot in selected(summary):
        start = found.pop()[0] if found and found[-1][1] == shot["start"] else shot["start"]
        found.append((start, shot["end"]))
    return found


def check_libraries(suffix: str) -> None:
    if suffix == ".png":
        require_extra("build", "matplotlib")
    elif suffix in CUT_LISTS:
        require_extra("build", "opentimelineio", "otio_cmx3600_adapter")


def write_takeaways(
    summary: Summary, video: VideoFile, paths: Sequence[Path], key_frames: Path | None, writing: Callable[[Path], Path]
) -> None:
    """`key_frames` is the start of each picture's path. `writing` gives the path to write in a file's stead."""
    sheets, tiles = [path for path in paths if path.suffix.casefold() in SHEETS], []
    for path in paths:
        if path not in sheets:
            _write(writing(path), path.suffix.casefold(), summary, video.path, video.footage.times)
    if not sheets and not key_frames:
        return
    for shot, picture in _key_pictures(summary, video.path, None if key_frames else TILE):
        if key_frames:
            path = key_frames.with_name(_key_frame_name(key_frames.name, shot["key_time"]))
            picture.save(writing(path), "JPEG", quality=JPEG_QUALITY)
        if sheets:
            picture.thumbnail((TILE, TILE))
            tiles.append(picture)
    for path in sheets:
        _contact_sheet(summary, tiles).save(writing(path), "JPEG", quality=JPEG_QUALITY)


def _write(path: Path, suffix: str, summary: Summary, video: Path, times: Floats) -> None:
    if suffix in CONTAINERS:
        with progress_bar("Cutting", summary["summary_seconds"]) as bar:
            write_cut(video, path, stretches(summary), CONTAINERS[suffix], times=times, progress=bar.update)
    elif suffix == ".png":
        from vsumbench.report.summary_plot import plot_summary

        plot_summary(summary, path)
    elif suffix == ".json":
        path.write_bytes(json_text(summary).encode())
    else:
        path.write_bytes((_chapters(summary) if suffix == ".vtt" else _cut_list(summary, video, suffix)).encode())


def _key_pictures(summary: Summary, video: Path, longest_side: int | None) -> Iterator[tuple[Any, Image.Image]]:
    shots = {shot["key_frame"]: shot for shot in selected(summary)}
    with progress_bar("Key frames", summary["summary_seconds"]) as bar:
        for number, frames, frame in decoded_frames(video, list(shots)):
            yield shots[number], Image.fromarray(frames.picture(frame, longest_side))
            bar.update(shots[number]["end"] - shots[number]["start"])


def _key_frame_name(name: str, seconds: float) -> str:
    """Such as `holiday_00-01-15.200.jpg`. Windows allows no colon in a name."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{name}_{minutes // 60:02}-{minutes % 60:02}-{milliseconds / 1000:06.3f}.jpg"


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{hours}:{tenths / 10:04.1f}"


def _contact_sheet(summary: Summary, tiles: Sequence[Image.Image]) -> Image.Image:
    """The key frames in the order of time, in a grid of about a screen's shape."""
    width, height = tiles[0].width + GAP, tiles[0].height + LABEL + GAP
    width = max(width, 6 * LABEL)  # room for the times below a tiny picture
    rows = math.ceil(len(tiles) / math.ceil(math.sqrt(len(tiles) * 1.5 * height / width)))
    columns = math.ceil(len(tiles) / rows)
    sheet = Image.new("RGB", (columns * width + GAP, rows * height + LABEL + GAP), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    title = f"{clock(summary['summary_seconds'])} of {clock(summary['seconds'])}   {summary['video']}"
    pen.text((GAP, GAP), title, INK, font)
    for number, (shot, tile) in enumerate(zip(selected(summary), tiles, strict=True)):
        left, top = GAP + number % columns * width, GAP + LABEL + number // columns * height
        sheet.paste(tile, (left, top))
        pen.text((left, top + tile.height + 4), f"{clock(shot['start'])} to {clock(shot['end'])}", INK, font)
    return sheet


def _chapters(summary: Summary) -> str:
    """For the whole video, so that a player can jump from one stretch to the next."""
    from pysubs2 import SSAEvent, SSAFile

    chapters = SSAFile()
    for number, (start, end) in enumerate(stretches(summary), 1):
        chapters.append(SSAEvent(round(start * 1000), round(end * 1000), text=f"Highlight {number}"))
    return chapters.to_string("vtt")


def _cut_list(summary: Summary, video: Path, suffix: str) -> str:
    """An editor counts frames at the file's nominal rate, from the camera's timecode if there is one."""
    import opentimelineio as otio
    from opentimelineio.opentime import RationalTime, TimeRange

    with open_video(video) as container:
        rate, has_sound = float(Frames(container).rate), bool(container.streams.audio)
        timecodes = [part.metadata.get("timecode") for part in (*container.streams, container)]
    if suffix == ".edl":  # a timecode exists only at the standard rates
        rate = min(TIMECODE_RATES, key=lambda standard: abs(standard - rate))
    try:
        origin = RationalTime.from_timecode(next(filter(None, timecodes), "00:00:00:00"), rate).value
    except ValueError:
        origin = 0

    def frames(start: float, end: float) -> Any:
        first = round(start * rate)
        return TimeRange(RationalTime(origin + first, rate), RationalTime(max(1, round(end * rate) - first), rate))

    timeline = otio.schema.Timeline(f"Summary of {summary['video']}")
    for kind in ("Video", "Audio")[: 1 + has_sound]:
        track = otio.schema.Track(kind[0] + "1", kind=kind)
        for stretch in stretches(summary):
            media = otio.schema.ExternalReference(video.absolute().as_uri(), frames(0, summary["seconds"]))
            track.append(otio.schema.Clip(summary["video"], media, frames(*stretch)))
        timeline.tracks.append(track)
    if suffix == ".otio":
        return str(otio.adapters.write_to_string(timeline))
    events = str(otio.adapters.write_to_string(timeline, "cmx_3600", rate=rate))
    # The adapter writes only the picture's track. AA/V makes an event take both channels of the sound too.
    return re.sub(r"(?m)^(\d+ +\S+ +)V   ", r"\1AA/V", events) if has_sound else events
