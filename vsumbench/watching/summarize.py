"""Summarizing a video file or a folder of them, and writing what was asked for."""

import glob
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from vsumbench.builders.journal import DONE, FAILED, PENDING, BuildReport, Journal, Progress, failure, item_key
from vsumbench.builders.video_files import name_files, plain
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, check_options, listed, option, require_extra, spelled
from vsumbench.core.files import PathLike, as_paths
from vsumbench.core.home import cache_folder
from vsumbench.core.outputs import OutputFile
from vsumbench.core.stamps import writer_of
from vsumbench.watching.options import SummarizerOptions, SummaryOptions, among

if TYPE_CHECKING:
    from vsumbench.baselines.runs.predicting import Checkpoint
    from vsumbench.watching.footage import VideoFile
    from vsumbench.watching.summarizer import Summarizer

Outputs = PathLike | Sequence[PathLike] | None
WRITER = "summarize"


def summarize_video(
    video: PathLike,
    checkpoint: "Checkpoint | PathLike | None" = None,
    output: Outputs = None,
    **options: Unpack[SummaryOptions],
) -> dict[str, Any]:
    """Summarize a video file. An option that the method cannot use is an error.

    Args:
        video: The video file.
        checkpoint: A `Checkpoint`, a checkpoint file, or a folder that `train` or `run` wrote. Without one, the model
            is `ctvsum`, or with a query `similarity`.
        output: A file to write, or a list of them. The suffix chooses: a video (`.mp4`, `.mov`, `.mkv`), `.json`, a
            contact sheet (`.jpg`), a plot (`.png`), chapters (`.vtt`) or a cut list (`.otio`, `.edl`). A video gets a
            `.json` and a `.png` beside it.
        **options: The keywords below.

    Keyword Args:
        length: The most that the summary may last: `"45s"`, `"1:30"`, `"15%"` or a share. The default is 0.15.
        budget: The same, as a share.
        selection: `"best"` keeps the best shots first. `"knapsack"` chooses as the benchmarks do.
        least_seconds: The least that a stretch of the summary lasts. The default is 1.
        shot_seconds: The usual length of a shot within a long take. The default is 5.
        shots: The number of shots, found as in a build.
        key_frames: A folder for a picture of each kept shot.
        replace: Overwrite existing files.
        model: A model that needs no training, as `run` takes it. With `checkpoint`, the class of your own model.
        preset: That model's preset.
        settings: That model's settings.
        query: What to look for.
        text: The video's title and other text, as a `vsumbench.core.text.Text`.
        subtitles: An SRT or WebVTT file with what is said, or a folder of them.
        captions: The same, with what is shown.
        sentence_model: The folder of the model that embedded a checkpoint's text, if it came from one.
        scores: Another method's scores or spans, in any file or folder that `evaluate` reads.
        kind: For `scores`, as in `evaluate`. So are `unit`, `column` and `time_base`.
        extractor: The image model, as in `Extraction`. So are `weights`, `precision`, `fps`, `every`,
            `allow_truncated`, `batch_size` and `device`.

    Returns:
        The content of the `.json` file.

    Example:
        ```python
        # Needs your video
        summary = vb.summarize_video("holiday.mp4", output="short.mp4", length="45s")
        print([(shot["start"], shot["end"]) for shot in summary["shots"] if shot["selected"]])
        ```
    """
    check_options(options, SummaryOptions, "summarize_video")
    summarizer, video = _summarizer(checkpoint, options), Path(video)
    if not video.is_file():
        advice = spelled(" For a folder, call summarize_folder.", "") if video.is_dir() else ""
        raise InputError(f"{video} is {'not a file' if video.exists() else 'not there'}. Give a video file.{advice}")
    job = _Job(video, plain(video.stem), output_files(output), checkpoint, summarizer, options)
    job.check()
    return job.run(summarizer.open(video))


def summarize_folder(
    folder: PathLike,
    checkpoint: "Checkpoint | PathLike | None" = None,
    output: Outputs = None,
    **options: Unpack[SummaryOptions],
) -> BuildReport:
    """Summarize every video in a folder and its sub-folders. A second call does only what is left.

    Args:
        folder: The folder of videos.
        checkpoint: As in `summarize_video`.
        output: A folder to fill, or a list of them. A suffix chooses the files' format: `short.jpg` writes
            `short/NAME.jpg` for each video, and `short` writes `short/NAME.mp4`.
        **options: The keywords of `summarize_video`.

    Returns:
        Each video's status, with the reason if it failed.

    Example:
        ```python
        # Needs your videos
        report = vb.summarize_folder("videos", output=["short.mp4", "short.jpg"])
        print(report.counts)
        ```
    """
    check_options(options, SummaryOptions, "summarize_folder")
    summarizer, folder = _summarizer(checkpoint, options), Path(folder)
    from vsumbench.builders.seeking import UnusableVideoError

    places = [_folder_and_suffix(path) for path in as_paths(output)]
    if not places and not options.get("key_frames"):
        raise InputError(f"Give {option('output')} or {option('key_frames')}: where the summaries of {folder} go.")
    for name in ("subtitles", "captions"):
        if (given := among(options, SummarizerOptions).get(name)) and not Path(given).is_dir():
            raise InputError(f"For a folder of videos, {option(name)} is a folder with a file for each; found {given}.")
    jobs = {}
    for name, video in name_files(folder, skip=lambda path: writer_of(path) == WRITER).items():
        paths = output_files([place / f"{name}{suffix}" for place, suffix in places])
        jobs[name] = _Job(video, name, paths, checkpoint, summarizer, options)
    items = {name: {"status": DONE} for name in jobs}
    to_do = [name for name, job in jobs.items() if options.get("replace") or not job.is_done()]
    for name in to_do:
        jobs[name].check(resuming=True)
    progress = Progress(len(jobs), len(to_do))
    for name in to_do:
        try:
            jobs[name].run_on_record()
        except UnusableVideoError as error:
            items[name] = failure(FAILED, error)
        progress.finished(name, items[name])
    return BuildReport(plain(folder.resolve().name), items)


def output_files(output: Outputs) -> list[Path]:
    """The files that these outputs stand for."""
    from vsumbench.watching.takeaways import CONTAINERS, SUFFIXES, check_libraries

    paths = []
    for path in as_paths(output):
        if path.suffix.casefold() not in SUFFIXES:
            raise InputError(f"The name of {path} must end in one of {listed(SUFFIXES, 20)}.")
        beside = (".json", ".png") if path.suffix.casefold() in CONTAINERS else ()
        paths += [path, *map(path.with_suffix, beside)]
    for path in paths:
        check_libraries(path.suffix.casefold())
    return list(dict.fromkeys(paths))


def _summarizer(checkpoint: "Checkpoint | PathLike | None", options: SummaryOptions) -> "Summarizer":
    require_extra("build", "av", "PIL")
    from vsumbench.watching.summarizer import Summarizer

    return Summarizer(checkpoint, **among(options, SummarizerOptions))


def _folder_and_suffix(path: Path) -> tuple[Path, str]:
    return (path, ".mp4") if path.is_dir() or not path.suffix else (path.with_suffix(""), path.suffix)


class _Job:
    """One video, and the files to write for it."""

    def __init__(
        self,
        video: Path,
        name: str,
        paths: list[Path],
        checkpoint: object,
        summarizer: "Summarizer",
        options: SummaryOptions,
    ) -> None:
        self._video, self._name, self._paths, self._summarizer = video, name, paths, summarizer
        self._replace = bool(options.get("replace"))
        self._key_frames = Path(folder) if (folder := options.get("key_frames")) else None
        read = [checkpoint, options.get("extractor"), options.get("weights"), options.get("sentence_model")]
        # A folder of subtitles may well be the videos' own, so only a file is protected.
        read += [path for path in (options.get("subtitles"), options.get("captions")) if path and Path(path).is_file()]
        self._inputs = [
            video,
            *summarizer.method.files,
            *(each for each in read if isinstance(each, str | os.PathLike)),
        ]
        # For each place, the cache notes which job writes there, and then what it left.
        self._journal = Journal("summaries", cache_folder())

    @cached_property
    def _identity(self) -> str:
        return digest(self._video.resolve(), _state([self._video]), self._summarizer.identity)

    def _places(self) -> dict[str, list[Path]]:
        """The files that are now at each output, and among this video's key frames."""
        places = {item_key(path.resolve()): [path] * path.exists() for path in self._paths}
        if self._key_frames:
            places[item_key(self._key_frames.resolve(), self._name)] = self._old_key_frames()
        return places

    def _old_key_frames(self) -> list[Path]:
        times = "##-##-##.###".replace("#", "[0-9]")
        return sorted(self._key_frames.glob(f"{glob.escape(self._name)}_{times}.jpg")) if self._key_frames else []

    def is_done(self) -> bool:
        noted = {"status": DONE, "job": self._identity}
        return all(self._journal.get(key) == noted | {"left": _state(files)} for key, files in self._places().items())

    def check(self, resuming: bool = False) -> None:
        """Unlike other commands, this one keeps its own earlier output too: that may be another video's summary."""
        if self._key_frames and self._key_frames.exists() and not self._key_frames.is_dir():
            raise InputError(f"{self._key_frames} is a file. Give a folder as {option('key_frames')}.")
        places = self._places()
        others = [file for key in places if not (resuming and self._is_own(key, places[key])) for file in places[key]]
        if others and not self._replace:
            raise InputError(f"Already there: {listed(others, 5)}. Give another output, or {option('replace', True)}.")
        for path in self._paths:
            self._output(path).check()

    def _is_own(self, key: str, files: list[Path]) -> bool:
        noted = self._journal.get(key)
        return noted.get("job") == self._identity and noted.get("left") in (None, _state(files))

    def run_on_record(self) -> None:
        for key in self._places():
            self._journal.put(key, {"status": PENDING, "job": self._identity})
        self.run(self._summarizer.open(self._video, self._name))
        for key, files in self._places().items():
            self._journal.put(key, {"status": DONE, "job": self._identity, "left": _state(files)})

    def run(self, video: "VideoFile") -> dict[str, Any]:
        """No file takes its place before all are written."""
        from vsumbench.watching.takeaways import write_takeaways

        summary, stale = self._summarizer.summary(video), set(self._old_key_frames())
        with ExitStack() as stack:

            def writing(path: Path) -> Path:
                stale.discard(path)
                return stack.enter_context(self._output(path).writing())

            key_frames = self._key_frames and self._key_frames / self._name
            write_takeaways(summary, video, self._paths, key_frames, writing)
        for path in stale:  # of an earlier summary of this video
            if writer_of(path) == WRITER:
                path.unlink()
        return summary

    def _output(self, path: Path) -> OutputFile:
        return OutputFile(path, WRITER, self._replace, self._inputs)


def _state(files: list[Path]) -> str:
    return digest(*((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files))
