"""Mr.HiSum: `mr_hisum.h5`, `metadata.csv` and `mr_hisum_split.json`; or TripleSumm's version, laid out as MoSu."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.array_files import child, is_group, is_h5, open_h5, read_h5_array
from vsumbench.core.arrays import Array, Ints
from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json, validated
from vsumbench.core.tables import read_table
from vsumbench.core.video import Record
from vsumbench.sources.releases import PARTS, Records, has_keys, merged, timing

_Found = Iterator[tuple[str, Record, Path | str]]
_SCORES = ("gtscore", "gt_score")
_COLUMNS = {"id": ("video_id",), "youtube_id": ("youtube_id",), "duration": ("duration",), "label": ("cluster_id",)}


@dataclass
class _Split:
    train_keys: tuple[str, ...] = ()
    val_keys: tuple[str, ...] = ()
    test_keys: tuple[str, ...] = ()


def read(files: Iterable[Path]) -> Records:
    return read_most_replayed(files, "Mr.HiSum's mr_hisum.h5, metadata.csv or mr_hisum_split.json")


def read_most_replayed(files: Iterable[Path], wanted: str) -> Records:
    """Labels for each second, a table of videos and a split. The labels' length counts before the table's duration."""
    records = merged((found for path in files for found in _read_file(path)), wanted)
    for id, record in records.items():
        seconds = record.pop("duration", None)
        if "n_frames" not in record and seconds is not None:
            record |= timing(seconds, 1.0, id)
    return records


def _read_file(path: Path) -> _Found:
    if is_h5(path):
        with open_h5(path) as file:
            for id in sorted(file, key=lambda id: (len(id), id)):
                if not is_group(group := child(file, id)):
                    return  # a file of features, which has an array for each video
                yield id, _labels(group, f"{path}: {id}"), path
    elif any(has_keys(path, f"{part}_keys") for part in PARTS):
        split = validated(_Split, read_json(path), path)
        for spelling, part in PARTS.items():
            yield from ((id, {"subset": part}, path) for id in getattr(split, f"{spelling}_keys"))
    elif path.suffix.casefold() in (".csv", ".tsv"):
        for where, cells in read_table(path, _COLUMNS, ("id", "duration")).cells:
            if not cells["id"] or not cells["duration"].removesuffix(".0").isdecimal():
                raise InputError(f"{where} should have a video_id, and a duration in whole seconds.")
            facts = {name: cells[name] for name in ("youtube_id", "label") if cells.get(name)}
            yield cells["id"], facts | {"duration": int(cells["duration"].removesuffix(".0"))}, where


def _labels(group: Any, where: str) -> Record:
    def numbers(name: str) -> Array:
        array = read_h5_array(child(group, name))
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise InputError(f"{where}/{name} should hold finite numbers. Get a sound copy of the file.")
        return array

    keys = set(group)
    name = next((name for name in _SCORES if name in keys), None)
    if name is None or (scores := numbers(name)).ndim != 1:
        raise InputError(f"{where} should have {' or '.join(_SCORES)}, with a value for each second.")
    record = timing(len(scores), 1.0, where) | {"gtscore": scores}
    if "gt_summary" in keys:
        summary = numbers("gt_summary")
        if summary.shape != scores.shape or ((summary != 0) & (summary != 1)).any():
            raise InputError(f"{where}/gt_summary should be 0 or 1 for each of {len(scores)} seconds.")
        record["binary_summary"] = summary > 0
    if "change_points" in keys:
        record["shots"] = _closed(numbers("change_points"), len(scores), f"{where}/change_points")
    return record


def _closed(shots: Array, seconds: int, where: str) -> Ints:
    """Half-open shots as first and last seconds. An empty one selects nothing, and is dropped."""
    if shots.ndim != 2 or shots.shape[1] != 2 or not len(shots) or (shots % 1).any():
        raise InputError(f"{where} has shape {shots.shape}; it should be shots x 2 whole seconds.")
    starts, ends = shots.astype(np.int64).T
    if not np.array_equal(np.append(starts, seconds), np.append(0, ends)) or (ends < starts).any():
        raise InputError(
            f"{where} runs from {shots[0].tolist()} to {shots[-1].tolist()}. In this layout each shot starts where "
            f"the one before ends, the first at 0, and the last ends at the duration, {seconds}."
        )
    return np.column_stack((starts, ends - 1))[ends > starts]
