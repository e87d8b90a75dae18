"""Writing datasets, their parts and their features into the store.

Each function is one change, or joins the change that its caller has begun with `changing`.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from statistics import mode
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, option
from vsumbench.core.home import check_name
from vsumbench.core.spec import generated_names
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record, Video
from vsumbench.store.backings import TEXT, Stored, full_record, has_fixed_videos
from vsumbench.store.contents import FEATURES, TIMED_TEXT, VIDEO_FILES, Change, changing
from vsumbench.store.in_place import FileIndex, as_stored

log = logging.getLogger("vsumbench")
_ADDITIONS = {"timing": "added shots and frame rates", TEXT: "added text", VIDEO_FILES: "links to the files"}


def check_stored(name: str) -> str:
    if check_name(name, "dataset") in generated_names():
        raise InputError(f"The {name} dataset is built in and cannot be changed. Choose another name.")
    return name


def save_dataset(
    info: DatasetInfo, videos: Iterable[Video], *, replace: bool = False, features: str | None = None
) -> None:
    """Store a dataset's videos, one at a time. `features` names its default feature set.

    Other content under the same name is an error unless `replace` is set; feature sets stay either way.
    """
    check_stored(info.name)
    if has_fixed_videos(info.name):
        raise InputError(f"{info.name} is a built-in dataset. Choose another name for yours.")

    def records() -> Iterator[tuple[str, Record]]:
        seen = set()
        for video in videos:
            if video.id in seen or not video.id.strip() or {"/", "\\"} & set(video.id):
                raise InputError(f"{video.id!r} cannot be a video's id: it is repeated, empty or has a slash.")
            seen.add(video.id)
            yield video.id, full_record(video)

    with changing(info.name) as change:
        old = None if replace else change.get("videos")
        before = Stored(info.name)
        header = change.put("videos", records(), {"info": asdict(info), "features": features})
        if not header["count"]:
            raise InputError(f"{info.name} would have no videos.")
        if old is not None and old.header["digest"] != header["digest"]:
            raise InputError(
                f"The store has another dataset named {info.name}. Choose a new name, or {option('replace', True)}."
            )
        _refit_additions(change, before)


def _refit_additions(change: Change, before: Dataset) -> None:
    """What was added to the earlier videos stays only where the new video is the same, and lacks it."""
    videos = change.get("videos")
    assert videos is not None
    for key in [key for key in change.packs if key.startswith((*_ADDITIONS, TIMED_TEXT))]:
        pack, kept = change.get(key), {}
        assert pack is not None
        for id in pack:
            old = before.video(id) if id in before.catalog.entries else Video(id)  # a damaged pack was deleted
            if id in videos and _still_fits(key, old, Video.from_record(id, videos.facts(id))):
                own = videos[id] if key == "timing" else ()
                kept[id] = {field: value for field, value in pack[id].items() if field not in own}
        if len(kept) < len(pack):
            what, lost = _ADDITIONS.get(key, key.removeprefix(TIMED_TEXT)), counted(len(pack) - len(kept), "video")
            log.warning("Removing the %s of %s, now gone or of another length.", what, lost)
        if len(kept) < len(pack) or key == "timing":
            change.drop(key)
            if kept:
                change.put(key, kept.items(), pack.header)


def _still_fits(key: str, old: Video, new: Video) -> bool:
    """Shots count frames, while timed text and files count seconds. A title needs only one of the two to agree."""
    same_frames = old.n_frames in (0, new.n_frames)
    if key == "timing" or not (old.fps and new.fps):
        return same_frames
    return abs(old.n_frames / old.fps - new.n_frames / new.fps) <= 1 or (key == TEXT and same_frames)


def update_part(
    name: str, part: str, records: Mapping[str, Record], merge: bool = True, header: Mapping[str, Any] | None = None
) -> None:
    """Add these videos' fields to a part. With `merge=False`, the fields that they had there are dropped."""
    check_stored(name)
    with changing(name) as change:
        earlier = change.get(part)
        old: Mapping[str, Record] = {} if earlier is None else earlier

        def updated(id: str) -> Record:
            if id in records and not merge:
                return records[id]
            return old.get(id, {}) | records.get(id, {})

        ids = dict.fromkeys([*old, *records])
        change.put(part, ((id, updated(id)) for id in ids), getattr(old, "header", {}) | dict(header or {}))


def save_features(
    dataset: Dataset,
    name: str,
    arrays: Iterable[tuple[str, Array]],
    *,
    origin: str,
    time_base: TimeBase | None = None,
    recipe: Mapping[str, Any] | None = None,
    replace: bool = False,
    index: FileIndex | None = None,
    rows_off_by: int = 0,
) -> int:
    """Check and store (video key, rows x width) arrays, one at a time, and return their number.

    The default time base is a row per step. Nothing is stored unless every array is right. With an `index`, only
    the arrays' places and checksums are stored. A video's array serves every query about it.
    """
    check_stored(dataset.name)
    base = time_base or TimeBase()
    header = {"origin": origin, "time_base": (base.unit, base.size), "recipe": dict(recipe or {})}
    if index:
        header["in_place"] = str(index.root)
    key = FEATURES + check_name(name, "feature set")
    with changing(dataset.name) as change:
        earlier = None if replace else change.get(key)
        written = change.put(key, _checked(dataset, arrays, base, header, index, rows_off_by), header, compress=False)
        if earlier is not None:
            old = earlier.header
            if old["digest"] != written["digest"] or tuple(old["time_base"]) != written["time_base"]:
                raise InputError(
                    f"{dataset.name} has other features named {name!r}, from {old['origin']}. Choose another "
                    f"name, or {option('replace', True)}."
                )
    return int(written["count"])


def _checked(
    dataset: Dataset,
    arrays: Iterable[tuple[str, Array]],
    base: TimeBase,
    header: dict[str, Any],
    index: FileIndex | None,
    rows_off_by: int,
) -> Iterator[tuple[str, Record]]:
    """Sets the header's width. Faults are raised together at the end, so that one run names them all."""
    faults: list[str] = []
    widths: dict[str, int] = {}
    other_time_base = False
    for key, array in arrays:
        ids = dataset.catalog.items_of(key)
        if not ids:
            faults.append(f"{key} is not a video of {dataset.name}")
        elif ids[0] in widths:
            faults.append(f"{key} is {ids[0]} a second time")
        elif array.ndim != 2 or not array.size or array.dtype.kind not in "iuf":
            faults.append(f"{key} should be rows x width numbers, not {array.dtype} of shape {array.shape}")
        else:
            widths |= dict.fromkeys(ids, int(array.shape[1]))
            rows, video = as_stored(array, len(array)), dataset[ids[0]]
            if not np.isfinite(rows).all():
                faults.append(f"{key} has NaN or infinity in row {np.isfinite(rows).all(axis=1).argmin()}")
                continue
            if not video.n_frames:
                faults.append(f"{key} has no known number of frames")
                continue
            fitting = base.lengths(video)
            count = min(max(len(rows), fitting[0]), fitting[-1])
            if abs(count - len(rows)) > rows_off_by or any(count not in base.lengths(dataset[id]) for id in ids[1:]):
                other_time_base = True
                faults.append(f"{key} has {len(rows)} rows, but {base} makes {' or '.join(map(str, fitting))}")
            elif not faults:
                rows = as_stored(rows, count)
                starts = {"starts": base.starts(video, count)} if base.unit == "listed" else {}
                record = index.record(key, rows) if index else {"features": rows, **starts}
                yield ids[0], record
                yield from ((id, record if index else {"same_as": ids[0]}) for id in ids[1:])
    if not widths and not faults:
        raise InputError(f"No features were found for {dataset.name}.")
    header["width"] = usual = mode(widths.values()) if widths else 0
    faults += [f"{id} has width {width}, the others {usual}" for id, width in widths.items() if width != usual]
    if faults:
        message = f"The features were not stored: {listed(faults, 5)}."
        if other_time_base:
            message += f" Say what a row spans with {option('seconds_per_row')} or {option('frames_per_row')}."
            message += f" If the count is a row or two off, give {option('rows_off_by')}."
        raise InputError(message)
