"""From a video file to its summary's shots. Nothing is written but the store's cache."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self, Unpack, cast, get_args

import numpy as np

from vsumbench.baselines.checkpoint import is_checkpoint
from vsumbench.baselines.models import model_names
from vsumbench.baselines.runs.configured import configure_model
from vsumbench.baselines.runs.predicting import Checkpoint, is_a_model, load_checkpoint
from vsumbench.baselines.runs.untrained import holds_untrained_run, model_of_run
from vsumbench.builders.extractors import SHOT_SECONDS, Extraction
from vsumbench.builders.seeking import UnusableVideoError
from vsumbench.builders.shots import find_shots
from vsumbench.builders.video_files import plain
from vsumbench.core.arrays import Floats, Ints, Mask, digest
from vsumbench.core.choices import Selection
from vsumbench.core.errors import InputError, check_options, option, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.text import Text
from vsumbench.summary.hold import run_starts
from vsumbench.summary.select import ShotMeans
from vsumbench.watching.answers import FrameScores, GivenScores
from vsumbench.watching.choice import LEAST_SECONDS, Length, best_first, by_knapsack
from vsumbench.watching.footage import Footage, VideoFile
from vsumbench.watching.models import Trained, Untrained, subtitle_files
from vsumbench.watching.options import (
    ModelOptions,
    ScoresOptions,
    SummarizerOptions,
    among,
    refuse_unused,
)
from vsumbench.watching.shots import as_shots, divided_takes, mean_looks
from vsumbench.watching.takeaways import stretches

FORMAT, VERSION = "vsumbench-summary", 2
USUAL_LENGTH, WHOLE = Length(0.15, is_share=True), Length(1, is_share=True)
LONGEST_SHOT = 2  # times the usual length


class Summarizer:
    """One method with its options, for any number of videos. `summarize_video` describes the arguments."""

    def __init__(self, checkpoint: Checkpoint | PathLike | None = None, **options: Unpack[SummarizerOptions]) -> None:
        check_options(options, SummarizerOptions, "a summary")
        self._options = given = among(options, SummarizerOptions)
        if query := given.pop("query", None):
            given["text"] = replace(given.get("text", Text()), query=query)
        self._length, self._selection = _length(given), given.get("selection", "best")
        self._cutting = Extraction(shots=given.get("shots"), shot_seconds=given.get("shot_seconds"))
        self._least = given.get("least_seconds", LEAST_SECONDS)
        if self._selection not in get_args(Selection):
            raise unknown_name("selection", self._selection, get_args(Selection))
        if self._selection == "knapsack":
            refuse_unused({"least_seconds"} & set(given), "The knapsack")
        if not 0 <= self._least < math.inf:
            raise InputError(f"{option('least_seconds')} must be 0 or more; found {self._least}.")
        self.method = _method(checkpoint, given)

    @classmethod
    def of(cls, method: Any, **options: Unpack[SummarizerOptions]) -> Self:
        """`method` is a model as `run` takes it, a checkpoint or a run's folder, or a path that `score` reads."""
        if is_a_model(method):
            return cls(**cast(SummarizerOptions, {**options, "model": method}))
        if isinstance(method, Checkpoint) or holds_untrained_run(method) or is_checkpoint(Path(method)):
            return cls(method, **options)
        return cls(**cast(SummarizerOptions, {**options, "scores": method}))

    @property
    def identity(self) -> str:
        """It changes with the method or any option that decides a summary."""
        options = {name: value for name, value in self._options.items() if name not in ("device", "batch_size")}
        texts = [Path(options[name]) for name in ("subtitles", "captions") if name in options]
        files = [file for path in texts for file in subtitle_files(path) or [path]]
        return digest(VERSION, self.method.identity, sorted(options.items()), *(f.stat().st_mtime_ns for f in files))

    def stretches(self, video: PathLike, name: str | None = None) -> list[tuple[float, float]]:
        """The (start, end) seconds that the summary keeps, as `write_cut` takes them."""
        return stretches(self.summary(self.open(video, name or plain(Path(video).stem))))

    def open(self, video: PathLike, name: str | None = None) -> VideoFile:
        return VideoFile(Path(video), self.method.extraction, name)

    def summary(self, video: VideoFile) -> dict[str, Any]:
        """The content of the JSON file."""
        plain_shots = cache(lambda: self._shots(video))
        scores = self.method.scores(video, plain_shots)
        footage, shots = video.footage, plain_shots()
        if scores.kind != "scores":  # a span begins and ends where the method says
            shots = as_shots(np.union1d(shots[:, 0], run_starts(np.nan_to_num(scores.values))), footage.n_frames)
        # A method that has chosen already keeps its own length, unless it is given one.
        if is_whole := scores.kind == "summary" and not self._length:
            unused = [name for name in ("selection", "least_seconds") if name in self._options]
            refuse_unused(unused, "A summary that is kept whole", f", or give {option('length')}")
        room = (self._length or (WHOLE if is_whole else USUAL_LENGTH)).seconds(footage.duration)
        values = ShotMeans(shots, np.arange(footage.n_frames))(scores.values)
        kept = self._choose(values, shots, room, video, scores)
        return {
            "format": FORMAT,
            "version": VERSION,
            "video": plain(video.path.name),
            "frames": footage.n_frames,
            "seconds": round(footage.duration, 4),
            "budget": round(room / footage.duration, 6),
            "summary_seconds": round(float(_seconds(shots, footage)[kept].sum()), 4),
            "selection": self._selection,
            "model": self.method.name,
            "checkpoint": self.method.checkpoint,
            "recipe": video.recipe,
            "shots": _shot_records(shots, values, kept, scores.values, footage),
            "steps": {
                "seconds": footage.times[footage.picks].round(4).tolist(),
                "scores": np.nan_to_num(scores.values[footage.picks]).astype(float).round(6).tolist(),
            },
        }

    def _shots(self, video: VideoFile) -> Ints:
        footage, cutting = video.footage, self._cutting
        if self._selection == "knapsack" or cutting.shots is not None:  # as in a build
            rows = footage.looks.astype(np.float32) if video.rows is None else video.rows
            return find_shots(rows, footage.picks, footage.times, cutting)
        room = (self._length or USUAL_LENGTH).seconds(footage.duration)
        usual = min(cutting.shot_seconds or SHOT_SECONDS, room)
        longest = min(LONGEST_SHOT * usual, room)
        firsts = divided_takes(footage.cuts, footage.looks, footage.picks, footage.times, usual, longest)
        return as_shots(firsts, footage.n_frames)

    def _choose(self, values: Floats, shots: Ints, room: float, video: VideoFile, scores: FrameScores) -> Mask:
        footage = video.footage
        seconds = _seconds(shots, footage)
        if np.isnan(values).all():
            raise UnusableVideoError(f"{self.method.name} names no part of {video.path}.")
        if self._selection == "knapsack":
            kept = by_knapsack(values, seconds, room, footage.n_frames)
        else:
            looks = None if scores.kind == "summary" else mean_looks(footage.looks, footage.picks, shots)
            kept = best_first(values, seconds, room, min(self._least, room / 2), looks)
        if not kept.any():
            raise UnusableVideoError(
                f"No shot fits in the summary of {video.path}: the shortest lasts {seconds.min():.2f} s, and there is "
                f"room for {room:.2f} s. Raise {option('length')}, or lower {option('shot_seconds')}."
            )
        return kept


def _length(given: Mapping[str, Any]) -> Length | None:
    if "budget" not in given:
        return Length.of(given["length"]) if "length" in given else None
    if "length" in given:
        raise InputError(f"Give {option('length')} or {option('budget')}, not both.")
    if not 0 < given["budget"] <= 1:
        raise InputError(f"{option('budget')} is a share of the video, above 0 and up to 1; found {given['budget']}.")
    return Length(given["budget"], is_share=True)


def _method(checkpoint: Checkpoint | PathLike | None, given: Mapping[str, Any]) -> GivenScores | Trained | Untrained:
    if "scores" in given:
        unused = [*among(given, ModelOptions), *["checkpoint"] * (checkpoint is not None)]
        if "text" in unused:
            unused = [name for name, text in vars(given["text"]).items() if text]
        refuse_unused(unused, f"A summary from {option('scores')}")
        return GivenScores(Path(given["scores"]), given)
    refuse_unused(among(given, ScoresOptions), "A model", f", or give {option('scores')}")
    model = given.get("model")
    if checkpoint is None:
        model = model or ("similarity" if "text" in given and given["text"].query else "ctvsum")
        return Untrained(configure_model(model, given.get("preset"), given.get("settings")), given)
    refuse_unused({"preset", "settings"} & set(given), "A run has its own settings, and")
    if holds_untrained_run(checkpoint):
        return Untrained(model_of_run(Path(cast(PathLike, checkpoint)), model)[0], given)
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = load_checkpoint(checkpoint, device=given.get("device", "auto"), module=model)
    if model is not None and checkpoint.model in model_names():
        refuse_unused(["model"], f"The checkpoint is of {checkpoint.model}, and")
    return Trained(checkpoint, given)


def _seconds(shots: Ints, footage: Footage) -> Floats:
    return footage.times[shots[:, 1] + 1] - footage.times[shots[:, 0]]


def _shot_records(shots: Ints, values: Floats, kept: Mask, scores: Floats, footage: Footage) -> list[dict[str, Any]]:
    key_frames = np.array([_key_frame(first, last, scores, footage.picks) for first, last in shots.tolist()])
    columns = {
        "first_frame": shots[:, 0],
        "last_frame": shots[:, 1],
        "start": footage.times[shots[:, 0]].round(4),
        "end": footage.times[shots[:, 1] + 1].round(4),
        "score": np.nan_to_num(values).round(6),
        "selected": kept,
        "after_cut": np.isin(shots[:, 0], footage.cuts),
        "key_frame": key_frames,
        "key_time": footage.times[key_frames].round(4),
    }
    return [{name: column[i].item() for name, column in columns.items()} for i in range(len(shots))]


def _key_frame(first: int, last: int, scores: Floats, picks: Ints) -> int:
    """The shot's best step, whose picture a model saw. Among equals, or without a step, the middle one."""
    steps = picks[slice(*np.searchsorted(picks, (first, last + 1)))]
    if not len(steps):
        return (first + last) // 2
    own = np.nan_to_num(scores[steps])
    best = steps[own == own.max()]
    return int(best[len(best) // 2])
