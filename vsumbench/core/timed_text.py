"""Timed text: reading each video's cues from subtitles (SRT, WebVTT) or captions (JSON), and putting cues on steps."""

import html
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import check_size, read_json, read_text, wanted_files
from vsumbench.core.tables import is_json, warn_unread
from vsumbench.core.text import Cue
from vsumbench.core.time_base import check_starts
from vsumbench.core.video import Video

SUFFIXES = (".json", ".srt", ".vtt")
LATE_SECONDS = 30  # speech recognisers work on windows of this length, and may write to the end of the last one
# Only the tags of the two formats are markup, so `a<b and c>d` stays as it is.
_MARKUP = re.compile(
    r"</?(?:[biusc]|ruby|rt|font|span|v|lang)(?:\.[\w.-]+)?>|<(?:font|span) \w+ ?=[^<>\n]*>|<\d+:[\d:.]+>|{\\[^{}\n]*}",
    re.IGNORECASE,
)
# WebVTT's speakers, languages, comments and cue names, which pysubs2 would take for text.
_WEBVTT_EXTRAS = re.compile(r"<(?:v|lang)[. ][^<>\n]*>|(?<=\n\n)(?:NOTE\b.*(?:\n.+)*|(?!.*-->).+(?=\n.*-->))")
log = logging.getLogger("vsumbench")


def read_timed_text(dataset: Dataset, paths: Sequence[Path], unknown_fps: float | None = None) -> dict[str, list[Cue]]:
    """Each video's cues, by their start. A path is a file, or a folder that is read with its sub-folders.

    Captions are listed by frame. A video without a frame rate is refused, unless `unknown_fps` stands in for it.
    """
    cues: dict[str, list[Cue]] = {}
    sources: dict[str, Path] = {}
    for file in (file for path in paths for file in _files(path)):
        found = _read_captions(file, dataset, unknown_fps) if is_json(file) else [_read_subtitles(file, dataset)]
        for id, said in found:
            if id in cues:
                raise InputError(f"{sources[id]} and {file} both have the text of {id}. Keep one.")
            cues[id], sources[id] = said, file
    if not any(cues.values()):
        raise InputError(f"{listed(paths)}: no text was found for any video of {dataset.name}.")
    return {id: cues[id] for id in dataset.ids if id in cues}


def texts_by_step(dataset: Dataset, paths: Sequence[Path]) -> dict[str, list[str]]:
    """A text for each step of each video that the files name."""
    texts, late = {}, []
    for id, cues in read_timed_text(dataset, paths, unknown_fps=1).items():
        video = dataset.video(id)
        texts[id] = cues_on_steps(cues, video)
        late += [id for cue in cues if cue.start >= video.n_frames / (video.fps or 1)]
    if late:
        log.warning("No step has %s after the end of %s.", counted(len(late), "cue"), listed(dict.fromkeys(late), 5))
    if not any(map(any, texts.values())):
        raise InputError(f"{listed(paths)}: no text was found at any step of {dataset.name}.")
    return texts


def cues_on_steps(cues: Iterable[Cue], video: Video, times: Floats | None = None) -> list[str]:
    """For each step, the text of the cues that overlap it. Without a frame rate, a frame counts as a second.

    `times` has each frame's start and then the video's end, if the frame rate varies.
    """
    frames = np.append(video.picks, video.n_frames)
    edges = frames / (video.fps or 1) if times is None else times[frames]
    lines: list[dict[str, None]] = [{} for _ in video.picks]  # ordered sets: rolling subtitles repeat their lines
    for cue in cues:
        first, after = int(np.searchsorted(edges[1:], cue.start, "right")), int(np.searchsorted(edges[:-1], cue.end))
        for step in lines[first : max(after, first + 1)]:  # a cue may have no length
            step.update(dict.fromkeys(cue.text.splitlines()))
    return [" ".join(step) for step in lines]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        check_size(path)
        return [path]
    if not (files := wanted_files(path, lambda file: file.suffix.casefold() in SUFFIXES)):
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


def _read_captions(path: Path, dataset: Dataset, unknown_fps: float | None) -> Iterator[tuple[str, list[Cue]]]:
    """`{video: {picks, captions}}`, where `picks` are frames. A caption holds until the next."""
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
        if not (fps := video.fps or unknown_fps):
            raise InputError(f"{path}: the frame rate of {video.id} is not known, so its captions have no times.")
        spans = zip(picks, [*picks[1:], video.n_frames], captions, strict=True)
        yield video.id, [Cue(first / fps, after / fps, text) for first, after, text in spans if text]


def _read_subtitles(path: Path, dataset: Dataset) -> tuple[str, list[Cue]]:
    # yt-dlp writes `Title [id].en.vtt`.
    video = _video(dataset, [path.stem, Path(path.stem).stem, *re.findall(r"\[([^][]+)\]", path.stem)], path)
    if not video.fps:
        raise InputError(f"{path}: the frame rate of {video.id} is not known. Give JSON, whose picks are frames.")
    cues, end = read_subtitles(path), video.n_frames / video.fps
    if cues and cues[-1].start > end + max(0.1 * end, LATE_SECONDS):
        raise InputError(
            f"{path} has text at {cues[-1].start:g} s, but {video.id} ends at {end:.1f} s. "
            "Is it for another cut of the video?"
        )
    return video.id, cues


def read_subtitles(path: Path) -> list[Cue]:
    """The cues of an SRT or WebVTT file that have text, by their start and without markup."""
    from pysubs2 import SSAFile
    from pysubs2.formats import get_format_class

    text = _MARKUP.sub("", read_text(path))
    format = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    if format == "vtt":
        text = _WEBVTT_EXTRAS.sub(lambda extra: "\n" * extra[0].count("\n"), text)
    _check_times(text, get_format_class(format).TIMESTAMP, path)  # type: ignore[attr-defined]
    # pysubs2 takes a cue's last line for the next cue's number if it is one, so every cue is given such a line.
    numbered = re.sub(r"(?m)^(?=.*-->)", "0\n", text) if format == "vtt" else text
    events = SSAFile.from_string(f"{numbered}\n0\n", format, keep_html_tags=True)
    if not events and format == "srt" and text.strip():
        raise InputError(f"{path} is not SRT, WebVTT or JSON: it has no line such as 00:00:01,000 --> 00:00:02,500.")
    cues = []
    for event in sorted(events, key=lambda event: event.start):
        if event.end < event.start:
            raise InputError(f"{path}: the cue at {event.start / 1000:g} s ends before it starts. Correct its times.")
        lines = (html.unescape(line).strip() for line in re.split(r"\\N|<br ?/?>", event.text))
        if said := "\n".join(filter(None, lines)):
            cues.append(Cue(event.start / 1000, event.end / 1000, said))
    return cues


def _check_times(text: str, time: re.Pattern[str], path: Path) -> None:
    """pysubs2 takes any line with two times for a cue's start, and a cue with damaged times for text."""
    whole = re.compile(rf"\s*{time.pattern}\s*-+>\s*{time.pattern}(\s|$)")
    for number, line in enumerate(text.split("\n"), 1):
        times = len(time.findall(line))
        begins_cue = times == 2 or ("->" in line and re.match(r"\s*-?\d+:\d", line))
        if begins_cue and not (times == 2 and whole.match(line)):
            raise InputError(
                f"{path}, line {number}: expected a start and an end, as in 00:00:01.000 --> 00:00:02.500; "
                f"found {line.strip()[:60]!r}."
            )
