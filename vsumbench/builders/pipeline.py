"""From video files to features, frame times and shots. Workers compute, and only the build's own process writes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from vsumbench.builders.extractors import Extraction, Known, Recipe
from vsumbench.builders.extractors.recipe import differences, load_extractor, recipe_digest
from vsumbench.builders.isolation import Job, extracted
from vsumbench.builders.journal import DONE, FAILED, PENDING, UNREACHED, Journal, Progress, failure, item_key, unsettled
from vsumbench.builders.shots import find_shots
from vsumbench.core.arrays import Array, Floats
from vsumbench.core.errors import InputError, MissingDataError, counted, spelled
from vsumbench.core.video import Record


class Source(Protocol):
    """Where video files come from."""

    ids: list[str]

    def identity(self, id: str) -> object:
        """A value that changes whenever the video may have changed."""

    def fetch(self, id: str) -> Record:
        """A record with `status` and, if done, `path` and any text. Raises MissingDataError to stop the build."""

    def release(self, id: str) -> None:
        """The file is no longer needed."""

    def kept_file(self, id: str) -> Path | None:
        """The video's file, if it stays after the build."""


@dataclass(frozen=True)
class Build:
    """One run of extraction, whose feature set is to be called `features`."""

    journal: Journal
    settings: Extraction
    recipe: Recipe
    features: str
    retry: bool
    replace: bool


@dataclass(frozen=True)
class Extracted:
    """The videos that are done. Records hold features, so each is read only when asked for."""

    build: Build
    keys: Mapping[str, str]
    files: Mapping[str, Path]  # those that stay

    def record(self, id: str) -> Record:
        return self.build.journal.get(self.keys[id])

    def features(self, id: str) -> Floats:
        return np.asarray(self.record(id)["features"])

    def items(self) -> Iterator[tuple[str, Record]]:
        return ((id, self.record(id)) for id in self.keys)


def extract_all(build: Build, source: Source, known: Mapping[str, Known] | None = None) -> Extracted:
    """Extract each video that has no usable record yet. `known` is what a dataset already says about them."""
    journal, settings, recipe = build.journal, build.settings, build.recipe
    known = known or dict.fromkeys(source.ids, Known())
    keys = {id: item_key(source.identity(id), recipe_digest(recipe)) for id in source.ids}
    journal.plan(keys)
    statuses = {id: _status(journal, key, known[id], settings, source.kept_file(id)) for id, key in keys.items()}
    to_do = unsettled(statuses, build.retry)
    for id in keys.keys() - to_do:
        source.release(id)  # a kill may have come between the record and the deletion
    progress = Progress(len(keys), len(to_do))
    stopped: list[MissingDataError] = []

    def settle(id: str, record: Record) -> None:
        journal.put(keys[id], record)
        statuses[id] = record["status"]
        if record["status"] != UNREACHED:
            source.release(id)
        progress.finished(id, record)

    def jobs() -> Iterator[Job]:
        for id in to_do:
            try:
                fetched = source.fetch(id)
            except MissingDataError as error:
                stopped.append(error)  # raised once the videos under way are recorded
                return
            if fetched["status"] == DONE:
                yield id, fetched, known[id]
            else:
                settle(id, fetched)

    if to_do:
        work = partial(_extract_one, settings.with_absolute_paths(), recipe)
        with closing(extracted(work, jobs(), len(to_do), settings, journal.folder)) as results:
            for (id, fetched, _), record in results:
                if record["status"] == UNREACHED and settings.scheduler and os.access(fetched["path"], os.R_OK):
                    raise InputError(f"On the cluster, {id} {record['reason']}. Workers must share this file system.")
                settle(id, {name: value for name, value in fetched.items() if name != "path"} | record)
    if stopped:
        raise stopped[0]
    done = {id: key for id, key in keys.items() if statuses[id] == DONE}
    if not done:
        id, key = next(iter(keys.items()))
        status = spelled(f"vb.build_status({journal.name!r})", f"vsumbench build status {journal.name}")
        raise MissingDataError(
            f"Of {counted(len(keys), 'video')}, none could be used. The first, {id}: {journal.get(key)['reason']}. "
            f"`{status}` has every reason."
        )
    return Extracted(build, done, {id: path for id in done if (path := source.kept_file(id))})


def _status(journal: Journal, key: str, known: Known, settings: Extraction, path: Path | None) -> str:
    """The status of an earlier record, or pending if it no longer fits. Other shots are found here, in place."""
    record = journal.get(key)
    if record["status"] == FAILED and record.get("asked") not in (None, _asked(known, settings)):
        return PENDING
    if record["status"] == DONE:
        other_picks = known.picks is not None and not np.array_equal(known.picks, record["picks"])
        cut_short = record["truncated"] and not settings.allow_truncated
        if other_picks or cut_short or known.n_frames not in (0, len(record["times"]) - 1):
            return PENDING
        if path and lacks_tone_mapping(record, path):
            return PENDING
        if record["shot_rule"] != settings.shot_rule:
            shots = find_shots(record["features"], record["picks"], record["times"], settings)
            journal.put(key, record | {"shots": shots, "shot_rule": settings.shot_rule})
    return str(record["status"])


def lacks_tone_mapping(record: Record, path: Path) -> bool:
    """Releases up to 0.2.0 showed the model an HDR video's code values, and their records have no `hdr`."""
    if "hdr" in record:
        return False
    from vsumbench.builders.decode import Frames, open_video

    with open_video(path) as container:
        frames = Frames(container, allow_truncated=True)
        next(iter(frames))
        return frames.is_hdr


def _asked(known: Known, settings: Extraction) -> Record:
    """The settings under which a video failed. With others, it is tried again."""
    return {"n_frames": known.n_frames, "allow_truncated": settings.allow_truncated}


def _extract_one(settings: Extraction, recipe: Recipe, job: Job) -> Record:
    from vsumbench.builders.decode import BadVideoError

    _, fetched, known = job
    try:
        record = {"status": DONE} | extract(Path(fetched["path"]), settings, recipe, known)
    except BadVideoError as error:
        record = failure(FAILED, error)
    except OSError as error:
        record = failure(UNREACHED, f"cannot be read: {error}")
    return record | {"asked": _asked(known, settings)}


def extract(path: Path, settings: Extraction, recipe: Recipe, known: Known | None = None) -> Record:
    """One video's record, with `features`, `picks`, `shots` and `times` (each frame's start, then the video's end)."""
    from vsumbench.builders.decode import Frames, open_video, sampled_pictures

    known = known or Known()
    picks: list[int] = []
    with open_video(path) as container:
        frames = Frames(container, settings.allow_truncated)
        pictures = sampled_pictures(frames, recipe["sampling"], known, picks, settings.longest_side)
        features = embed_pictures(pictures, settings, recipe, path)
    times, steps = frames.times, np.array(picks, np.int64)
    if known.n_frames:  # the dataset's frame count holds, so the times are extended or cut to it
        times = np.append(times, times[-1] + np.arange(1, known.n_frames + 2 - len(times)) / float(frames.rate))
        times = times[: known.n_frames + 1]
    shots = find_shots(features, steps, times, settings)
    return {
        "features": features,
        "picks": steps,
        "times": times,
        "shots": shots,
        "shot_rule": settings.shot_rule,
        "truncated": frames.truncated,
        "hdr": frames.is_hdr,
    }


def embed_pictures(pictures: Iterable[Array], settings: Extraction, recipe: Recipe, where: object) -> Floats:
    """A row of features for each picture. They are fetched and prepared one batch ahead of the model."""
    import torch

    from vsumbench.modeling.devices import choose_device

    extractor, device = load_extractor(settings), choose_device(settings.device)
    if differing := differences(recipe, recipe | extractor.facts):
        raise InputError(f"A worker's copy of {settings.extractor} differs from the build's in its {differing[0]}.")
    extractor.network.to(device)
    halved = recipe.get("precision") == "bfloat16"
    inputs = map(extractor.prepare, pictures)
    rows: list[Floats] = []

    def next_batch() -> list[Any]:
        return list(islice(inputs, settings.frames_per_batch(device)))

    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next_batch)
        while batch := coming.result():
            coming = decoder.submit(next_batch)
            with (
                torch.inference_mode(),
                torch.autocast(device.partition(":")[0], torch.bfloat16) if halved else nullcontext(),
            ):
                rows.append(_rows(extractor.embed(batch, device), len(batch), rows[:1], recipe["extractor"]))
    features = np.concatenate(rows)
    if not np.isfinite(features).all():
        raise InputError(f"{recipe['extractor']} gives NaN or infinity for {where}. Check its weights.")
    return features


def _rows(found: Any, count: int, earlier: list[Floats], name: str) -> Floats:
    """A copy, since a class token is a view that would keep every token of the batch alive."""
    wanted = f"{name} must give a row of numbers for each picture, always of one width"
    try:
        rows = np.array([row.float().cpu().numpy() if hasattr(row, "cpu") else row for row in found], np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}; found a {type(found).__name__} ({error}).") from None
    if rows.ndim != 2 or not rows.size or len(rows) != count or any(e.shape[1] != rows.shape[1] for e in earlier):
        raise InputError(f"{wanted}; found the shape {rows.shape} for {counted(count, 'picture')}.")
    return rows
