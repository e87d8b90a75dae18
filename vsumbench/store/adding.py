"""Adding a user's features and text to a dataset."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from vsumbench.core.catalog import named_dataset
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.core.time_base import TimeBase, declared_time_base
from vsumbench.core.video import Record
from vsumbench.sources.feature_files import feature_files, read_features
from vsumbench.sources.text_files import read_text_file
from vsumbench.store.in_memory import InMemory
from vsumbench.store.library import open_dataset
from vsumbench.store.saving import check_stored, save_features, update_part
from vsumbench.store.stored import GOOGLENET, family

log = logging.getLogger("vsumbench")


def add_features(
    dataset: str,
    path: PathLike,
    name: str,
    *,
    seconds_per_row: float | None = None,
    frames_per_row: float | None = None,
    origin: str | None = None,
    replace: bool = False,
) -> int:
    """Store a folder of `.npy` or `.h5` files, or one h5, as a feature set. The default is a row per step."""
    if family(name) == GOOGLENET:
        raise InputError(f"The name {GOOGLENET!r} is kept for the community's files. Choose another.")
    time_base = declared_time_base(seconds_per_row, frames_per_row) or TimeBase()
    files = feature_files(Path(path))
    return store_feature_files(dataset, files, name, origin or Path(path).resolve().name, time_base, replace)


def store_feature_files(
    dataset: str, files: list[Path], name: str, origin: str, time_base: TimeBase, replace: bool
) -> int:
    target = open_dataset(dataset)
    check_stored(target.name)
    timing = _timing_from_rows(target, files, time_base)
    count = save_features(
        _with_timing(target, timing),
        name,
        read_features(files),
        origin=origin,
        time_base=time_base,
        replace=replace,
    )
    if timing:
        update_part(target.name, "timing", timing)
    if count < len(target):
        stored = target.features(name).arrays
        lacking = [id for id in target.ids if id not in stored]
        log.warning("The features %r lack %s: %s.", name, counted(len(lacking), "video"), listed(lacking, 5))
    return count


def _timing_from_rows(dataset: Dataset, files: list[Path], time_base: TimeBase) -> dict[str, Record]:
    """Where a video's length is not known (YTVT), the first features say it: each row counts as a frame."""
    unknown = {id for id, entry in dataset.catalog.entries.items() if not entry.get("n_frames")}
    timing = {}
    for key, array in read_features(files if unknown else []):
        if (id := dataset.catalog.find(key)) in unknown and id and array.ndim == 2:
            span = time_base.size if time_base.unit == "frame" else 1
            starts = np.floor(np.arange(len(array)) * span + 0.5).astype(np.int64)
            timing[id] = {"n_frames": round(len(array) * span), "picks": starts}
            timing[id] |= {"fps": 1 / time_base.size} if time_base.unit == "second" else {}
    return timing


def _with_timing(dataset: Dataset, timing: Mapping[str, Record]) -> Dataset:
    if not timing:
        return dataset
    return Dataset(
        InMemory(dataset.info, (dataclasses.replace(video, **timing.get(video.id, {})) for video in dataset), {})
    )


def add_text(dataset: str, path: PathLike) -> int:
    """Store text and classes from a JSON file or table, and return for how many videos. Empty cells change nothing."""
    target = open_dataset(dataset)
    records = matched_text(target, read_text_file(Path(path)).items(), path)
    update_part(target.name, "text", records)
    return len(records)


def matched_text(dataset: Dataset, rows: Iterable[tuple[str, Record]], where: object) -> dict[str, Record]:
    records: dict[str, Record] = {}
    unknown = []
    for key, fields in rows:
        id = dataset.catalog.find(key) if named_dataset(key) in (None, dataset.name) else None
        if id is None:
            unknown.append(key)
        elif records.setdefault(id, fields) != fields:
            raise InputError(f"{where} has {id} twice, the second time as {key!r}. Keep one.")
    if not records:
        raise InputError(f"{where} names no video of {dataset.name}; it has {listed(unknown, 3)}.")
    if unknown:
        log.warning("%s: passed over %s, not in %s.", where, listed(unknown, 5), dataset.name)
    return records
