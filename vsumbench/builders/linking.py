"""`data add-videos`: linking a folder's files to a dataset's videos, once their lengths are checked."""

import logging
from pathlib import Path

from tqdm import tqdm

from vsumbench.builders.video_files import match_files
from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError, counted, listed, require_extra
from vsumbench.core.files import PathLike
from vsumbench.core.video import Video
from vsumbench.store.library import open_dataset, with_items
from vsumbench.store.video_links import link_videos
from vsumbench.store.writer import check_stored

log = logging.getLogger("vsumbench")


def add_videos(dataset: str, folder: PathLike) -> int:
    """Tell the store where a dataset's video files are. `Dataset.video_file` then gives their paths.

    The files stay where they are. A file of another length than the annotated video is named, and is not linked.
    This needs the `build` extra.

    Args:
        dataset: The name of a stored dataset.
        folder: A folder with a file named after each video. A video's file serves every query about it.

    Returns:
        The number of the dataset's videos, or queries, that were linked.

    Raises:
        InputError: No file could be linked.

    Example:
        ```python
        # Needs the videos
        vb.add_videos("summe", "SumMe/videos")
        print(vb.load("summe").video_file("Jumps"))
        ```
    """
    require_extra("build", "av")
    target = with_items(open_dataset(check_stored(dataset.casefold())))
    catalog, faults = target.catalog, []
    files: dict[str, Path] = {}
    for key, path in tqdm(match_files(Path(folder), _videos_of(catalog)).items(), unit="video", delay=2, disable=None):
        ids = catalog.items_of(key)
        try:
            _check_file(path, target.video(ids[0]))
            files |= dict.fromkeys(ids, path)
        except InputError as error:
            faults.append(str(error))
    if not files:
        raise InputError("\n".join([f"No file in {folder} could be linked.", *faults]))
    link_videos(target.name, files)
    for fault in faults:
        log.warning("Not linked: %s", fault)
    if lacking := [id for id in target.ids if id not in files]:
        log.warning("%s gave no file for %s: %s.", folder, counted(len(lacking), "video"), listed(lacking, 5))
    return len(files)


def _videos_of(catalog: Catalog) -> Catalog:
    """Where the items are queries, files are named after the videos that those are about."""
    if not catalog.has_queries:
        return catalog
    return Catalog(catalog.info, {entry.get("group") or id: {} for id, entry in catalog.entries.items()})


def _check_file(path: Path, video: Video) -> None:
    from vsumbench.builders.seeking import pictures_at, pictures_of

    if video.n_frames:
        pictures_of(path, video, [0])  # which refuses another cut
    else:
        pictures_at(path, frames=[0])
