"""Mr.HiSum: `mr_hisum.h5`, `metadata.csv` and `mr_hisum_split.json`. MoSu is laid out alike."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vsumbench.core.array_files import child, is_group, is_h5, open_h5, read_h5_group
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import read_json, read_text, validated
from vsumbench.core.spec import Citation, DatasetInfo, DatasetSpec, Download, published
from vsumbench.core.tables import read_table
from vsumbench.core.video import Record
from vsumbench.sources.community import closed_shots
from vsumbench.sources.releases import PART_SPELLED, Records, declared_seconds, has_keys, merged, timing
from vsumbench.splits.generate import official

_Found = Iterator[tuple[str, Record, Path | str]]
_COLUMNS = {
    "id": ("video_id",),
    "youtube_id": ("youtube_id",),
    "youtube_8m_id": ("random_id",),
    "duration": ("duration",),
    "label": ("cluster_id",),
}


@dataclass
class _Split:
    train_keys: tuple[str, ...] = ()
    val_keys: tuple[str, ...] = ()
    test_keys: tuple[str, ...] = ()


def read(files: Iterable[Path]) -> Records:
    records = read_most_replayed(files, "gtscore", "Mr.HiSum's mr_hisum.h5, metadata.csv or mr_hisum_split.json")
    if odd := [id for id in records if not id.startswith("video_")]:
        raise InputError(f"Mr.HiSum's ids are video_1, video_2 and so on; these files have {listed(odd, 3)}.")
    return records


def read_most_replayed(files: Iterable[Path], scores_key: str, wanted: str) -> Records:
    """Labels for each second, a table of videos and a split. The labels' length overrides the table's duration."""
    records = merged((found for path in files for found in _read_file(path, scores_key)), wanted)
    for id, record in records.items():
        seconds = record.pop("duration", None)
        if "n_frames" not in record and seconds is not None:
            record |= timing(seconds, 1.0, id)
    return records


def in_youtube_8m(id: str) -> Record:
    """Lets the leak check recognise a video by the four characters that name it in YouTube-8M."""
    return {"known_as": [f"youtube-8m:{id}"]}


def in_release(path: Path) -> bool:
    if is_h5(path):
        with open_h5(path) as file:  # a file of features has an array for each video, and no group
            return bool(len(file)) and is_group(child(file, next(iter(file))))
    is_table = path.suffix.casefold() in (".csv", ".tsv")
    return _is_split(path) or (is_table and bool(re.search("(?i)video.?id", read_text(path)[:4096])))


def _is_split(path: Path) -> bool:
    return any(has_keys(path, f"{part}_keys") for part in PART_SPELLED)


def _read_file(path: Path, scores_key: str) -> _Found:
    if is_h5(path):
        with open_h5(path) as file:
            ids = sorted(file, key=lambda id: (len(id), id))
            for id in tqdm(ids, path.name, unit="video", delay=2, disable=None):
                if (arrays := read_h5_group(file, id, (scores_key, "gt_summary", "change_points"))) is None:
                    raise InputError(f"{path}: {id} should be a group with {scores_key}, as the other videos are.")
                yield id, _labels(arrays, scores_key, f"{path}: {id}"), path
    elif _is_split(path):
        split = validated(_Split, read_json(path), path)
        for spelling, part in PART_SPELLED.items():
            yield from ((id, {"subset": part}, path) for id in getattr(split, f"{spelling}_keys"))
    else:
        for where, cells in read_table(path, _COLUMNS, ("id", "duration")).cells:
            seconds = _whole_number(cells["duration"])
            if not cells["id"] or seconds is None:
                found = f"{cells['id'][:40]!r} and {cells['duration'][:40]!r}"
                raise InputError(f"{where} should have a video_id and a duration in whole seconds; found {found}.")
            facts: Record = {name: cells[name] for name in ("youtube_id", "label") if cells.get(name)}
            if cells.get("youtube_8m_id"):
                facts |= in_youtube_8m(cells["youtube_8m_id"])
            yield cells["id"], facts | {"duration": declared_seconds(seconds, where)}, where


def _whole_number(cell: str) -> int | None:
    """A spreadsheet may write 258 as 258.00 or 2.58E+02."""
    try:
        number = float(cell)
    except ValueError:
        return None
    return int(number) if number.is_integer() and number >= 0 else None


def _labels(arrays: dict[str, Array], scores_key: str, where: str) -> Record:
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise InputError(f"{where}/{name} should hold finite numbers. Get an undamaged copy of the file.")
    if (scores := arrays.get(scores_key)) is None or scores.ndim != 1:
        raise InputError(
            f"{where} should have {scores_key}, with a value for each second. The files of mrhisum have gtscore; those "
            "of mrhisum-triplesumm and mosu have gt_score."
        )
    record = timing(len(scores), 1.0, where) | {"gtscore": scores}
    if (summary := arrays.get("gt_summary")) is not None:
        if summary.shape != scores.shape or ((summary != 0) & (summary != 1)).any():
            raise InputError(f"{where}/gt_summary should be 0 or 1 for each of {len(scores)} seconds.")
        record["binary_summary"] = summary > 0
    if "change_points" in arrays:
        record["shots"] = closed_shots(arrays["change_points"], len(scores), f"{where}/change_points")
    return record


SPEC = DatasetSpec(
    DatasetInfo(
        "mrhisum",
        "Mr.HiSum",
        credit="The authors of MRHiSum/MR.HiSum",
        licence="CC BY 4.0",
        protocol="mrhisum",
        split="official",
    ),
    annotations=("shots", "gtscore", "binary_summary"),
    citation=Citation("misc", "mrhisum", {"title": "Mr.HiSum", "url": "https://github.com/MRHiSum/MR.HiSum"}),
    read_release=read,
    in_release=in_release,
    items=31_892,
    test_items={"official": 2_000},
    part_digests={"validation": "7ae4afa8b16c", "test": "fcbe8ce74716"},
    parts=[
        Download(
            "lists",
            [
                published(
                    "https://raw.githubusercontent.com/MRHiSum/MR.HiSum/aeb667f71239887034c2974062a341d312762867/"
                    "dataset/mr_hisum_split.json",
                    bytes=722_487,
                    sha256="5c571d1d9f00b33662d631d85a62468dfb7599b096dc640d67873a2a0ba93f63",
                ),
                published(
                    "https://raw.githubusercontent.com/JinhwanSul/mrsumtest/03672ea6b961f65b887acb7c78dcf6650e1d017d/"
                    "dataset/metadata.csv",
                    bytes=2_096_852,
                    sha256="a925b3ef5e56c01821a44012ce1be78ff92e2863fe5be5dfb12c39a0e5626d2e",
                ),
            ],
            provides=["subset", "youtube_id"],
            elsewhere=["metadata.csv is also at https://drive.google.com/uc?id=1GhUSEzPif5h2sUtHsSK9zn4qlEqeKcgY"],
        ),
        Download(
            "labels",
            [published("https://drive.google.com/uc?id=1ahLq7h-VE410cVTsRl1Kwno4mIQeQdkr", name="mr_hisum.h5")],
            provides=["gtscore", "shots", "binary_summary", "fps"],
        ),
    ],
    splits={"official": official},
)
