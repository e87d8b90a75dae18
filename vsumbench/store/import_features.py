"""Adding a user's feature files to a stored dataset."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
from tqdm import tqdm

from vsumbench.core.array_files import Place, read_places
from vsumbench.core.arrays import Array
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, counted, listed
from vsumbench.core.files import PathLike
from vsumbench.core.spec import dataset_spec
from vsumbench.core.time_base import TimeBase, declared_time_base
from vsumbench.core.video import Record
from vsumbench.sources.feature_files import feature_files, files_by_video, find_features, unread_keys
from vsumbench.store.backings import GOOGLENET, InMemory, family, has_fixed_videos, is_builtin, open_stored
from vsumbench.store.contents import changing
from vsumbench.store.in_place import MOST_COPIED_BYTES, FileIndex
from vsumbench.store.writer import check_stored, save_features, update_part

log = logging.getLogger("vsumbench")


class FeatureOptions(TypedDict, total=False):
    """How feature files are read and stored. `add_features` describes each."""

    seconds_per_row: float | None
    frames_per_row: float | None
    origin: str | None
    suffix: str | None
    array: str | None
    rows_off_by: int
    in_place: bool | None
    replace: bool


def add_features(dataset: str, path: PathLike, name: str, **options: Unpack[FeatureOptions]) -> int:
    """Store your features as a named feature set of a dataset.

    Each video needs one matrix of rows x width. A row is a step, unless you say what it spans. If any matrix has
    the wrong length, another width or a NaN, nothing is stored. A video's matrix serves every query about it.

    Args:
        dataset: The name of a stored dataset.
        path: A folder with a `.npy`, `.npz` or `.h5` file named after each video, or one h5 with an array or a
            group for each video.
        name: What to call the feature set.
        **options: The keywords below.

    Keyword Args:
        seconds_per_row: The seconds that one row spans.
        frames_per_row: The frames that one row spans.
        origin: Where the features come from, for the record. By default the name of `path`.
        suffix: Which files to take, if a video has several: `"rgb"` takes `Jumps_rgb.npy`, not `Jumps_opt.npy`.
        array: Which array of a `.npz` or an h5 group to take. By default `features`.
        rows_off_by: How many rows a video may have too many or too few. Extra rows are cut. For missing rows, the
            last row is repeated.
        in_place: Read the files where they are, and store no copy. This is the default above 2 GB.
        replace: Overwrite other features of this name.

    Returns:
        The number of videos that have the features.

    Raises:
        InputError: A file cannot be read, or its matrix does not fit its video.

    Example:
        ```python
        import numpy as np
        from pathlib import Path

        clips = vb.get_data("clips", vb.export("demo", "clips.h5"))
        Path("noise").mkdir(exist_ok=True)
        for video in clips:
            np.save(f"noise/{video.id}.npy", np.random.rand(video.n_steps, 8))
        print(vb.add_features("clips", "noise", "noise"))
        ```
    """
    check_options(options, FeatureOptions, "add_features")
    if family(name) == GOOGLENET:
        raise InputError(f"The name {GOOGLENET!r} is kept for the community's files. Choose another.")
    catalog, root = open_stored(check_stored(dataset.casefold())).catalog, Path(path).resolve()
    files = files_by_video(feature_files(Path(path)), catalog, options.get("suffix"))
    if (in_place := options.get("in_place")) is None:
        in_place = sum(file.stat().st_size for file in files) > MOST_COPIED_BYTES
    count = store_feature_files(dataset, files, name, options, root.name, root if in_place else None)
    if in_place:
        log.info("The features are read in place, so keep %s where it is.", root)
    return count


def store_feature_files(
    dataset: str, files: Iterable[Path], name: str, options: FeatureOptions, origin: str, root: Path | None = None
) -> int:
    """`origin` applies if the options name none. With `root`, the files are read in place below it."""
    time_base = declared_time_base(options.get("seconds_per_row"), options.get("frames_per_row")) or TimeBase()
    array = options.get("array")
    target = open_stored(check_stored(dataset.casefold()))
    places = of_imported_items(target, list(find_features(files, array)))
    index = FileIndex(root, dict(places)) if root else None
    timing = _timing_from_rows(target, places, time_base)
    timed_videos = (dataclasses.replace(video, **timing.get(video.id, {})) for video in target)
    timed = InMemory(target.info, timed_videos, {}) if timing else target
    with changing(target.name):
        read = read_places(tqdm(places, unit="video", delay=2, disable=None))
        arrays = _without_spare_rows(timed, read, time_base)
        count = save_features(
            timed,
            name,
            arrays,
            origin=options.get("origin") or origin,
            time_base=time_base,
            replace=options.get("replace", False),
            index=index,
            rows_off_by=options.get("rows_off_by", 0),
        )
        if timing:
            update_part(target.name, "timing", timing)
    if not array and (unread := unread_keys(files)):
        log.warning("Only `features` is read from each video's h5, not %s.", listed(sorted(unread)))
    if count < len(target):
        stored = open_stored(target.name).features(name).arrays
        lacking = [id for id in target.ids if id not in stored]
        log.warning("The features %r lack %s: %s.", name, counted(len(lacking), "video"), listed(lacking, 5))
    return count


def _without_spare_rows(
    dataset: Dataset, arrays: Iterable[tuple[str, Array]], time_base: TimeBase
) -> Iterator[tuple[str, Array]]:
    """Cut the rows past a video's end that the benchmark's own code cuts."""
    spare, cut = dataset_spec(dataset.name).spare_rows if is_builtin(dataset.name) else 0, []
    for key, array in arrays:
        if spare and array.ndim == 2 and (ids := dataset.catalog.items_of(key)):
            most = time_base.lengths(dataset[ids[0]])[-1]
            if most < len(array) <= most + spare:
                array = array[:most]
                cut.append(key)
        yield key, array
    if cut:
        log.info("Cut the rows past the end of %s, as the authors do: %s.", counted(len(cut), "video"), listed(cut, 3))


def of_imported_items(dataset: Dataset, places: list[tuple[str, Place]]) -> list[tuple[str, Place]]:
    """Drop the features of items that the store lacks. A user may have imported only a part of a release."""
    if not is_builtin(dataset.name) or has_fixed_videos(dataset.name):
        return places
    own = [(key, place) for key, place in places if dataset.catalog.items_of(key)]
    if own and len(own) < len(places):
        log.warning("Passed over %s that the store's %s lacks.", counted(len(places) - len(own), "item"), dataset.name)
    return own or places


def _timing_from_rows(dataset: Dataset, places: list[tuple[str, Place]], time_base: TimeBase) -> dict[str, Record]:
    """A video of unknown length gets its length from its first features. Each row is then a step."""
    unknown = {id for id, entry in dataset.catalog.entries.items() if not entry.get("n_frames")}
    timing: dict[str, Record] = {}
    for key, place in places:
        id = dataset.catalog.find(key)
        if id and id in unknown and (array := place.read()).ndim == 2:
            span = time_base.size if time_base.unit == "frame" else 1
            starts = np.floor(np.arange(len(array)) * span + 0.5).astype(np.int64)
            timing[id] = {"n_frames": round(len(array) * span), "picks": starts}
            if time_base.unit == "second":
                timing[id]["fps"] = 1 / time_base.size
    return timing
