"""From a downloaded part to what the store keeps of it."""

import logging
import shutil
import sys
from pathlib import Path

import numpy as np

from vsumbench.core.errors import InputError, MissingDataError, listed, spelled
from vsumbench.core.home import cache_folder, writing
from vsumbench.core.spec import OnFigshare
from vsumbench.core.time_base import declared_time_base
from vsumbench.core.timed_text import read_timed_text
from vsumbench.sources.archives import Unpacker
from vsumbench.sources.feature_files import files_by_video, is_one_videos_h5, read_features
from vsumbench.store.backings import GOOGLENET_WIDTH, open_stored
from vsumbench.store.contents import changing
from vsumbench.store.downloads import download, set_aside
from vsumbench.store.import_features import store_feature_files
from vsumbench.store.import_files import import_files
from vsumbench.store.import_h5 import ImportOptions
from vsumbench.store.import_text import store_published_text
from vsumbench.store.manifest import Download, PublishedFeatures, TimedTextFiles, VideoArchive
from vsumbench.store.timed_text import save_timed_text
from vsumbench.store.video_links import link_videos, unpack_videos
from vsumbench.store.writer import save_features

log = logging.getLogger("vsumbench")


def install(name: str, part: Download) -> None:
    paths = download(part)
    if isinstance(part, OnFigshare):
        _install_unseen(name, part, paths[-1])
    elif isinstance(part, TimedTextFiles):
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


def _install_unseen(name: str, part: OnFigshare, path: Path) -> None:
    """figshare's checksum says only that the file came whole. What it holds is checked here."""
    # Not the system's temporary folder, which may be too small. Nor is there a limit, since the file was asked for.
    with writing(folder := cache_folder() / "unpacked" / name):
        shutil.rmtree(scratch := folder / "files", ignore_errors=True)  # what a killed run left
        unpacker = Unpacker(scratch, sys.maxsize)
        try:
            files = list(unpacker.files([path]))
            if part.features:
                _store_unseen_features(name, part.features, files)
            elif part.h5:
                _store_unseen_h5(name, part.h5, files)
            else:
                store_published_text(name, (file for file in files if file.suffix in (".json", ".csv", ".tsv")))
        except InputError as error:
            adding = spelled("vb.add_text", "`vsumbench data add-text`")
            if part.features:
                adding = spelled("vb.add_features", "`vsumbench data add-features`")
            elif part.h5:
                adding = spelled("vb.get_data", "`vsumbench data get`")
            raise MissingDataError(
                f"The download is not laid out as expected of the {part.name} of {name}, and nothing was stored. "
                f"{unpacker.reworded(error)}\nIt is kept as {path}. Bring it into a layout that {adding} takes, and "
                "please report this message."
            ) from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _store_unseen_features(name: str, published: PublishedFeatures, files: list[Path]) -> None:
    with changing(name):
        store_feature_files(name, list(filter(is_one_videos_h5, files)), published.name, {}, published.origin)
        if (width := open_stored(name).features(published.name).width) != GOOGLENET_WIDTH:
            raise InputError(f"Its rows have {width} values, and GoogLeNet's have {GOOGLENET_WIDTH}.")


def _store_unseen_h5(name: str, member: str, files: list[Path]) -> None:
    """Under the community's name for it, it is `googlenet` if it has the known checksum, and another set if not."""
    if (file := next((file for file in files if file.name == member), None)) is None:
        raise InputError(f"It holds no {member}, but {listed(file.name for file in files) or 'nothing'}.")
    renamed = file.rename(file.with_name(f"{open_stored(name).info.community_file}.h5"))
    import_files(name, [renamed], ImportOptions(replace=True, keep_shots=True))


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
