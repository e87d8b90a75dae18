"""From a downloaded part to what the store keeps of it."""

import logging
from pathlib import Path

import numpy as np

from vsumbench.core.errors import InputError, MissingDataError
from vsumbench.core.time_base import declared_time_base
from vsumbench.core.timed_text import read_timed_text
from vsumbench.sources.feature_files import files_by_video, read_features
from vsumbench.store.backings import open_stored
from vsumbench.store.downloads import download, set_aside
from vsumbench.store.import_files import import_files
from vsumbench.store.import_h5 import ImportOptions
from vsumbench.store.manifest import Download, PublishedFeatures, TimedTextFiles, VideoArchive
from vsumbench.store.timed_text import save_timed_text
from vsumbench.store.video_links import link_videos, unpack_videos
from vsumbench.store.writer import save_features

log = logging.getLogger("vsumbench")


def install(name: str, part: Download) -> None:
    paths = download(part)
    if isinstance(part, TimedTextFiles):
        dataset = open_stored(name)
        save_timed_text(dataset, part.timed_text, read_timed_text(dataset, paths), origin=part.origin)
    elif isinstance(part, VideoArchive):
        dataset = open_stored(name)
        link_videos(name, unpack_videos(dataset.catalog, dataset.videos_without_file(), paths[0], part.inner))
    elif part.provides or part.features is None:
        try:
            import_files(name, paths, ImportOptions(replace=True, keep_shots=True))
        except InputError as error:
            if not (unchecked := [file.path for file in part.files if not file.sha256]):
                raise
            for path in unchecked:  # not deleted: it may have taken hours
                set_aside(path)
            raise MissingDataError(
                f"The download could not be read as the {part.name} of {name}. {error}\nIt is kept in "
                f"{unchecked[0].parent}, with .refused added to the files' names."
            ) from None
    else:
        _store_features(name, part.features, paths)


def _store_features(name: str, published: PublishedFeatures, paths: list[Path]) -> None:
    dataset, recipe = open_stored(name), None
    if published.sentence_model:
        from vsumbench.modeling.sentences import embed_timed_text

        log.info("Embedding the %s of %s with %s, once", published.name, name, published.sentence_model)
        arrays, recipe = embed_timed_text(dataset, paths, published.sentence_model)
        # The recipe has the text's name and not its digest, so that it is the same for every dataset.
        recipe = recipe | {"text": published.name, "same_as": published.same_as}
    else:
        arrays = read_features(files_by_video(paths, dataset.catalog))
    # The leaderboards' entries were trained on half precision.
    halved = ((id, rows.astype(np.float16)) for id, rows in arrays)
    time_base = declared_time_base(published.seconds_per_row, None)
    save_features(
        dataset, published.name, halved, origin=published.origin, time_base=time_base, recipe=recipe, replace=True
    )
