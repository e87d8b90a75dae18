"""Adding a user's feature files to a stored dataset."""

import dataclasses
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vsumbench.core.array_files import Place
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.core.time_base import TimeBase, declared_time_base
from vsumbench.core.video import Record
from vsumbench.sources.feature_files import feature_files, files_by_video, find_features, unread_keys
from vsumbench.store.backings import GOOGLENET, InMemory, family, has_fixed_videos, is_builtin, open_stored
from vsumbench.store.in_place import MOST_COPIED_BYTES, Index
from vsumbench.store.writer import all_or_nothing, check_stored, save_features, update_part

log = logging.getLogger("vsumbench")


def add_features(
    dataset: str,
    path: PathLike,
    name: str,
    *,
    seconds_per_row: float | None = None,
    frames_per_row: float | None = None,
    origin: str | None = None,
    suffix: str | None = None,
    array: str | None = None,
    rows_off_by: int = 0,
    in_place: bool | None = None,
    replace: bool = False,
) -> int:
    """Store a folder of `.npy`, `.npz` or `.h5` files, or one h5, as a feature set. The default is a row per step.

    `suffix` chooses among files such as `Jumps_rgb.npy` and `Jumps_opt.npy`, and `array` among a video's arrays.
    A video may have `rows_off_by` rows too many, which are cut, or too few, for which its last row is repeated.
    With `in_place`, the default above 2 GB, the files are not copied, and must stay where they are.
    """
    if family(name) == GOOGLENET:
        raise InputError(f"The name {GOOGLENET!r} is kept for the community's files. Choose another.")
    time_base = declared_time_base(seconds_per_row, frames_per_row) or TimeBase()
    files = files_by_video(feature_files(Path(path)), open_stored(check_stored(dataset.casefold())).catalog, suffix)
    root = Path(path).resolve()
    if in_place is None:
        in_place = sum(file.stat().st_size for file in files) > MOST_COPIED_BYTES
    count = store_feature_files(
        dataset, files, name, origin or root.name, time_base, replace, array, rows_off_by, root if in_place else None
    )
    if in_place:
        log.info("The features are read in place, so keep %s where it is.", root)
    return count


def store_feature_files(
    dataset: str,
    files: Iterable[Path],
    name: str,
    origin: str,
    time_base: TimeBase,
    replace: bool,
    array: str | None = None,
    rows_off_by: int = 0,
    root: Path | None = None,
) -> int:
    target = open_stored(check_stored(dataset.casefold()))
    places = of_imported_items(target, list(find_features(files, array)))
    index = Index(root, dict(places)) if root else None
    timing = _timing_from_rows(target, places, time_base)
    timed_videos = (dataclasses.replace(video, **timing.get(video.id, {})) for video in target)
    timed = InMemory(target.info, timed_videos, {}) if timing else target
    with all_or_nothing(target.name):
        arrays = ((key, place.read()) for key, place in tqdm(places, unit="video", delay=2, disable=None))
        count = save_features(
            timed,
            name,
            arrays,
            origin=origin,
            time_base=time_base,
            replace=replace,
            index=index,
            rows_off_by=rows_off_by,
        )
        if timing:
            update_part(target.name, "timing", timing)
    if not array and (unread := unread_keys(files)):
        log.warning("Only `features` is read from each video's h5, not %s.", listed(sorted(unread)))
    if count < len(target):
        stored = target.features(name).arrays
        lacking = [id for id in target.ids if id not in stored]
        log.warning("The features %r lack %s: %s.", name, counted(len(lacking), "video"), listed(lacking, 5))
    return count


def of_imported_items(dataset: Dataset, places: list[tuple[str, Place]]) -> list[tuple[str, Place]]:
    """Only a part of a release may have been imported, while its features come whole."""
    if not is_builtin(dataset.name) or has_fixed_videos(dataset.name):
        return places
    own = [(key, place) for key, place in places if dataset.catalog.items_of(key)]
    if own and len(own) < len(places):
        log.warning("Passed over %s that the store's %s lacks.", counted(len(places) - len(own), "item"), dataset.name)
    return own or places


def _timing_from_rows(dataset: Dataset, places: list[tuple[str, Place]], time_base: TimeBase) -> dict[str, Record]:
    """Where a video's length is not known, the first features say it: each row counts as a frame."""
    unknown = {id for id, entry in dataset.catalog.entries.items() if not entry.get("n_frames")}
    timing = {}
    for key, place in places if unknown else []:
        if (id := dataset.catalog.find(key)) in unknown and id and (array := place.read()).ndim == 2:
            span = time_base.size if time_base.unit == "frame" else 1
            starts = np.floor(np.arange(len(array)) * span + 0.5).astype(np.int64)
            timing[id] = {"n_frames": round(len(array) * span), "picks": starts}
            timing[id] |= {"fps": 1 / time_base.size} if time_base.unit == "second" else {}
    return timing
