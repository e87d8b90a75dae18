"""A method's answer as a score for each frame of a video file, and the answers of another method, from its files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from vsumbench.builders.extractors import Extraction
from vsumbench.builders.seeking import UnusableVideoError
from vsumbench.builders.video_files import plain
from vsumbench.core.arrays import Floats, Ints, digest
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, spelled
from vsumbench.core.predictions import Answer, Failed, Predictions
from vsumbench.core.spans import Spans
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import STEP_FRAMES, Video
from vsumbench.scoring.answers import read_answers
from vsumbench.scoring.inputs import open_input
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.request import Request
from vsumbench.store.backings import InMemory, Stored, dataset_names
from vsumbench.store.contents import VIDEO_FILES, pack_files
from vsumbench.summary.hold import hold
from vsumbench.watching.footage import Footage, VideoFile
from vsumbench.watching.options import DecodingOptions, ScoresOptions, among


class FrameScores(NamedTuple):
    values: Floats  # NaN outside a method's spans
    kind: Literal["scores", "spans", "summary"] = "scores"


def on_frames(answer: Answer, base: TimeBase | None, timing: Video, footage: Footage, where: str) -> FrameScores:
    """`timing` is the video as the method knew it. A dataset may count other frames than the file has."""
    if isinstance(answer, Failed):
        raise UnusableVideoError(f"{where}: the method gave no answer ({answer.reason}).")
    if isinstance(answer, Spans) and answer.unit == "second":
        timing = footage.as_video()
    if isinstance(answer, Spans):
        try:
            values = answer.on_frames(timing, footage.times if answer.unit == "second" else None)
        except InputError as error:
            raise UnusableVideoError(f"{where}: {error}") from None
        found = FrameScores(np.where(values > 0, values, np.nan), "summary" if answer.scores is None else "spans")
    else:
        scores, starts = _time_base(len(answer), base, timing, where).placed(answer, timing)
        found = FrameScores(hold(scores, starts, timing.n_frames))
    return found._replace(values=found.values[np.arange(footage.n_frames) * timing.n_frames // footage.n_frames])


def _time_base(rows: int, declared: TimeBase | None, timing: Video, where: str) -> TimeBase:
    bases = [declared] if declared else [TimeBase("frame"), TimeBase("step")]
    if fitting := [base for base in bases if not base.misfit(timing, rows)]:
        return fitting[0]
    counts = " and ".join(f"{base} makes {base.lengths_in_words(timing)}" for base in bases)
    telling = spelled("time_base=", f"--seconds-per-row, or --frames-per-row ({STEP_FRAMES} in the community's files)")
    raise UnusableVideoError(f"{where} has {rows:,} scores, but {counts}. Say what a score spans with {telling}.")


class LinkedVideos:
    """Tells which datasets of the store a file belongs to."""

    @cached_property
    def _by_path(self) -> dict[str, list[tuple[Dataset, str]]]:
        found: dict[str, list[tuple[Dataset, str]]] = {}
        for dataset in (Stored(name) for name in dataset_names() if VIDEO_FILES in pack_files(name)):
            for id, link in dataset.video_links.items():
                found.setdefault(link["path"], []).append((dataset, id))
        return found

    def of(self, path: Path) -> list[tuple[Dataset, str]]:
        linked, size = self._by_path.get(str(path.resolve()), []), path.stat().st_size
        return [(dataset, id) for dataset, id in linked if Stored(dataset.name).video_links[id]["bytes"] == size]


class GivenScores:
    """Whatever `score` reads. A video is found by its file's name, or by its id in a dataset that links the file."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self.name, self.files, self.checkpoint = plain(path.resolve().name), [path], None
        self._declared, self._links = among(options, ScoresOptions), LinkedVideos()
        opened = open_input(path, options.get("column"))
        run, *others = opened.predictions().runs
        if others and not opened.entry:  # an entry gives its first seed
            raise InputError(f"{path} holds several seeds. Give one of the folders in it.")
        self._given = replace(run, kind=options.get("kind")).read()
        files = sorted(file for file in (path, *path.rglob("*")) if file.is_file())
        self.identity = digest(opened.label, *((file.stat().st_size, file.stat().st_mtime_ns) for file in files))
        self.extraction = Extraction(**among(options, DecodingOptions))

    def scores(self, video: VideoFile, shots: Callable[[], Ints]) -> FrameScores:
        found = next(self._candidates(video), None)
        if found is None:
            keys = [key for videos in self._given.folds.values() for key in videos]
            linking = spelled("vb.add_videos", "`vsumbench data add-videos`")
            raise UnusableVideoError(
                f"{self.files[0]} has nothing for {video.name}, only for {listed(keys, 3)}. Name the videos after "
                f"their files, or link them to their dataset with {linking}."
            )
        key, raw, timing = found
        base = self._declared.get("time_base") or self._given.time_base
        if timing is None:
            timing = video.footage.as_video(shots())
            if self._given.dataset and base and base.unit in ("step", "shot"):
                name = self._given.dataset
                linking = spelled(f"vb.add_videos({name!r}, FOLDER)", f"`vsumbench data add-videos {name} FOLDER`")
                raise UnusableVideoError(
                    f"{self.files[0]} counts the {base.unit}s of {name}. Link {video.path.name} to it with {linking}."
                )
        timing = replace(timing, id=key)
        read = self._read(raw, timing)
        answer, where = read.folds[None][key], f"{self.files[0]}: {key}"
        scores = on_frames(answer, read.time_base, timing, video.footage, where)
        if read.kind == "summary" and scores.kind == "scores":
            return FrameScores(np.where(scores.values > 0, 1.0, np.nan), "summary")
        return scores

    def _candidates(self, video: VideoFile) -> Iterator[tuple[str, Any, Video | None]]:
        """Of several folds that test a video, the first comes first."""
        pairs = [(str(key), raw) for videos in self._given.folds.values() for key, raw in videos.items()]
        for dataset, id in self._links.of(video.path):
            if self._given.dataset in (None, dataset.name):
                yield from ((id, raw, dataset[id]) for key, raw in pairs if dataset.catalog.find(key) == id)
        for name in (video.name + video.path.suffix, video.name):
            yield from ((key, raw, None) for key, raw in pairs if plain(key.replace("\\", "/").split("/")[-1]) == name)
        if video.is_alone and [key for key, _ in pairs] == [self.files[0].stem]:
            yield *pairs[0], None

    def _read(self, raw: Any, timing: Video) -> Predictions:
        """As scoring reads it, with this video as the dataset."""
        dataset = InMemory(DatasetInfo(name="video", title="the video"), [timing], {})
        declared: dict[str, Any] = {name: self._declared.get(name) for name in ("kind", "unit", "time_base")}
        request = Request(dataset, get_protocol("standard", dataset.info), **declared)
        try:
            return read_answers(replace(self._given, folds={None: {timing.id: raw}}, failed="flat"), request, [])
        except InputError as error:
            raise UnusableVideoError(str(error)) from None
