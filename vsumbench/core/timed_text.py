"""Reading timed text: subtitles (SRT, WebVTT), or JSON `{video: {picks, captions}}`."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size, read_json, read_text, visible
from vsumbench.core.tables import is_json, warn_unread
from vsumbench.core.text import Cue
from vsumbench.core.time_base import check_starts, parse_seconds
from vsumbench.core.video import Video

SUFFIXES = (".json", ".srt", ".vtt")
_TIME = r"((?:\d{1,4}:)?\d\d?:\d\d?(?:[.,]\d{1,3})?)"
_TIMES = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(\s.*)?")
_MARKUP = re.compile(r"</?[a-zA-Z\d][^<>]*>|{\\[^{}]*}")


def texts_by_step(dataset: Dataset, paths: Sequence[Path]) -> dict[str, list[str]]:
    """A text for each step of each video, empty where there is none. A path is a file, or a folder of files."""
    texts: dict[str, list[str]] = {}
    sources: dict[str, Path] = {}
    files = [file for path in paths for file in _files(path)]
    for file in files:
        read = _read_json if is_json(file) else _read_subtitles
        for video, steps in read(file, dataset):
            if video.id in texts:
                raise InputError(f"{sources[video.id]} and {file} both have the text of {video.id}. Keep one.")
            texts[video.id], sources[video.id] = steps, file
    if not any(any(steps) for steps in texts.values()):
        raise InputError(f"{listed(paths)}: no text was found at any step of {dataset.name}.")
    return {id: texts[id] for id in dataset.ids if id in texts}


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        check_size(path)
        return [path]
    files = [file for file in visible(path) if file.suffix.casefold() in SUFFIXES and file.is_file()]
    if not files:
        raise InputError(f"{path} has no timed text. Expected files that end in {listed(SUFFIXES)}.")
    return files


def _video(dataset: Dataset, names: Sequence[str], path: Path) -> Video:
    """The video of the first name that the dataset knows."""
    found = [id for name in names if (id := dataset.catalog.find(name))]
    if not found:
        raise InputError(f"{path}: {dataset.name} has no video {names[0]!r}. Its videos are {listed(dataset.ids, 3)}.")
    video = dataset.video(found[0])
    if not video.n_steps:
        raise InputError(f"{path}: the steps of {video.id} are not known yet. Import or build {dataset.name} first.")
    return video


def _read_json(path: Path, dataset: Dataset) -> Iterator[tuple[Video, list[str]]]:
    """`picks` are frames. A caption holds until the next."""
    document: Any = read_json(path)
    if not isinstance(document, dict) or "captions" in document:
        document = {path.stem: document}
    for key, entry in document.items():
        match entry:
            case {"picks": list(picks), "captions": list(captions), **others} if (
                len(picks) == len(captions)
                and all(isinstance(pick, int) and abs(pick) < 2**31 for pick in picks)
                and all(isinstance(caption, str) for caption in captions)
            ):
                warn_unread([str(name) for name in others], path)
            case _:
                raise InputError(f"{path}: {key} should have `picks` (frame numbers) and as many `captions` (texts).")
        video = _video(dataset, [key], path)
        check_starts(np.array(picks, np.int64), video.n_frames, f"{path}: the picks of {key}")
        yield video, [captions[row] for row in np.searchsorted(picks, video.picks, "right") - 1]


def _read_subtitles(path: Path, dataset: Dataset) -> Iterator[tuple[Video, list[str]]]:
    """A step has the cues that overlap it."""
    # yt-dlp writes `Title [id].en.vtt`.
    video = _video(dataset, [path.stem, Path(path.stem).stem, *re.findall(r"\[([^][]+)\]", path.stem)], path)
    if not video.fps:
        raise InputError(f"{path}: the frame rate of {video.id} is not known. Give JSON, whose picks are frames.")
    edges = np.append(video.picks, video.n_frames) / video.fps
    lines: list[dict[str, None]] = [{} for _ in video.picks]  # ordered sets: rolling subtitles repeat their lines
    cues = sorted(_cues(path), key=lambda cue: cue.start)
    if cues and cues[-1].start > 1.1 * edges[-1] + 1:
        raise InputError(
            f"{path} has text at {cues[-1].start:g} s, but {video.id} ends at {edges[-1]:.1f} s. "
            "Is it for another cut of the video?"
        )
    for cue in cues:
        said = [line.strip() for line in cue.text.splitlines() if line.strip()]
        first, after = np.searchsorted(edges[1:], cue.start, "right"), np.searchsorted(edges[:-1], cue.end)
        for step in lines[first:after]:
            step.update(dict.fromkeys(said))
    yield video, [" ".join(step) for step in lines]


def _cues(path: Path) -> Iterator[Cue]:
    text = read_text(path)
    lines = text.split("\n")
    timed = [number for number, line in enumerate(lines) if "-->" in line and re.match(r"\s*-?\d", line)]
    if not timed and text.strip() and not text.startswith("WEBVTT"):
        raise InputError(f"{path} is not SRT, WebVTT or JSON: it has no line such as 00:00:01,000 --> 00:00:02,500.")
    for number, following in zip(timed, [*timed[1:], None], strict=False):
        times = _TIMES.fullmatch(lines[number])
        if times is None or parse_seconds(times[2]) < parse_seconds(times[1]):
            raise InputError(f"{path}, line {number + 1}: expected a start and an end, as in 00:01.000 --> 00:02.500.")
        said = lines[number + 1 : following]
        if "" in said:
            said = said[: said.index("")]
        elif following and said and said[-1].strip().isdecimal():  # the next cue's number
            said.pop()
        words = html.unescape(_MARKUP.sub("", "\n".join(said)))
        yield Cue(parse_seconds(times[1]), parse_seconds(times[2]), words)
