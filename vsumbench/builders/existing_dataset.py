"""`build features`, `build text` and `build videos`: adding to an existing dataset, from a folder or YouTube."""

import shutil
from collections.abc import Collection
from pathlib import Path

from vsumbench.builders.extractors import Extraction, Known
from vsumbench.builders.journal import DONE, PENDING, BuildReport, Journal, item_key
from vsumbench.builders.pipeline import Source, extract_all
from vsumbench.builders.to_store import add_fields, new_build, store_added
from vsumbench.builders.video_files import LocalFiles, match_files
from vsumbench.builders.youtube import Downloads, YouTube, youtube_ids
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike, atomic_path
from vsumbench.core.video import VIDEO_SUFFIXES, Record
from vsumbench.store.backings import Stored
from vsumbench.store.import_text import missing_text
from vsumbench.store.library import open_dataset
from vsumbench.store.video_links import link_videos
from vsumbench.store.writer import check_stored


def build_features(
    dataset: str,
    folder: PathLike | None = None,
    *,
    videos: Collection[str] | None = None,
    extraction: Extraction | None = None,
    youtube: YouTube | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """Add a feature set to an existing dataset, from its videos.

    The features get a row for each of the dataset's steps, unless `extraction` sets `fps` or `every`. A video fails
    if its frame count does not match the dataset's. Annotations and shots stay as they are, and so do the set's rows
    for other videos. After an interruption, the same call continues.

    Args:
        dataset: The dataset's name.
        folder: Its video files, under any of the videos' names. By default they are downloaded from YouTube.
        videos: The videos to include. By default, all of them.
        extraction: The image model, the sampling and the workers.
        youtube: Cookies and pace for the downloads.
        retry: Try failed and unavailable videos again.
        replace: Overwrite a different feature set of the same name.

    Returns:
        A `BuildReport` with each video's status. Its `features` is the name of the new feature set.

    Raises:
        MissingDataError: No video could be used, or YouTube refused the requests.

    Example:
        ```python
        # Needs TVSum's videos
        dinov2 = vb.Extraction("facebook/dinov2-small")
        report = vb.build_features("tvsum", "tvsum-videos", extraction=dinov2)
        features = vb.load("tvsum").features(report.features)
        ```
    """
    target, settings = open_dataset(dataset), extraction or Extraction()
    check_stored(target.name)
    wanted = set(target.ids if videos is None else map(target.catalog.resolve, videos))
    if folder is None:
        on_youtube = {id: youtube_id for id, youtube_id in youtube_ids(target).items() if id in wanted}
        source: Source = Downloads(Journal(target.name), on_youtube, youtube or YouTube())
    else:
        paths = match_files(Path(folder), target.catalog)
        source = LocalFiles({id: path for id, path in paths.items() if id in wanted})
    if not source.ids:
        raise InputError(f"None of the chosen videos of {target.name} was found.")
    known = {}
    for id in source.ids:
        video = target[id]
        if video.n_frames == video.n_steps > 0 and video.shots is None:
            raise InputError(
                f"{target.name} records only steps, so the frames of its videos cannot be matched to them. "
                f"Build a dataset of your own from the videos, under another {option('name')}."
            )
        picks = video.picks if video.n_frames and not settings.chosen_sampling else None
        known[video.id] = Known(video.n_frames, picks)

    build = new_build(target.name, settings, retry, replace)
    with build.journal.held():
        store_added(target.name, extract_all(build, source, known))
        return build.journal.report(build.features)


def build_text(
    dataset: str = "tvsum", *, youtube: YouTube | None = None, retry: bool = False, replace: bool = False
) -> BuildReport:
    """Collect the descriptions of a dataset's videos from YouTube, and any missing titles.

    Args:
        dataset: The name of a dataset whose videos have YouTube ids.
        youtube: Cookies and pace for the requests.
        retry: Try failed and unavailable videos again.
        replace: Overwrite text that the dataset already has. TVSum's titles are always kept.

    Returns:
        A `BuildReport` with each video's status.

    Example:
        ```python
        # Needs the internet
        vb.build_text("tvsum")
        print(vb.load("tvsum")["video_1"].raw_text.description)
        ```
    """
    target = open_dataset(dataset)
    journal, on_youtube = Journal(target.name), youtube_ids(target)
    source = Downloads(journal, on_youtube, youtube or YouTube())
    keys = {id: item_key("text", youtube_id) for id, youtube_id in on_youtube.items()}
    with journal.held():
        journal.work_through(keys, source.details, retry)
        found = {id: missing_text(target, id, journal.get(key), replace) for id, key in keys.items()}
        add_fields(target.name, "text", found)
        return journal.report()


def download_videos(
    dataset: str, output: PathLike, *, youtube: YouTube | None = None, retry: bool = False
) -> BuildReport:
    """Download a dataset's videos from YouTube. The files may have no sound.

    Args:
        dataset: The name of a dataset whose videos have YouTube ids.
        output: The folder to fill. Each file is named after its YouTube id. Existing files are left alone.
        youtube: Cookies, pace and resolution for the downloads.
        retry: Try failed and unavailable videos again.

    Returns:
        A `BuildReport` with each video's status.

    Example:
        ```python
        # Needs the internet
        print(vb.download_videos("fpvsum", "fpvsum-videos").counts)
        ```
    """
    target, output = open_dataset(dataset), Path(output)
    if output.is_file():
        raise InputError(f"{output} is a file. Give a folder to fill.")
    journal, on_youtube = Journal(target.name), youtube_ids(target)
    source = Downloads(journal, on_youtube, youtube or YouTube())
    keys = {id: item_key("file", youtube_id) for id, youtube_id in on_youtube.items()}

    def file(id: str) -> Path | None:
        return next(filter(Path.is_file, (output / f"{on_youtube[id]}{suffix}" for suffix in VIDEO_SUFFIXES)), None)

    def save(id: str) -> Record:
        record = source.fetch(id)
        if record["status"] != DONE:
            return record
        with atomic_path(output / f"{on_youtube[id]}{Path(record['path']).suffix}") as partial:
            shutil.copyfile(record["path"], partial)
        source.release(id)
        return {"status": DONE}

    with journal.held():
        for id, key in keys.items():  # the folder says what is done
            if (is_there := file(id) is not None) != (journal.get(key)["status"] == DONE):
                journal.put(key, {"status": DONE if is_there else PENDING})
                source.release(id)
        journal.work_through(keys, save, retry)
        linked = Stored(target.name).video_links  # these may be the annotators' own files
        link_videos(target.name, {id: path for id in keys if id not in linked and (path := file(id))})
        return journal.report()
