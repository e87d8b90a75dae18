"""`build folder`: video files, with any text, classes and annotations, become a dataset."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from vsumbench.builders.annotation_files import Annotations, read_annotations
from vsumbench.builders.existing_dataset import build_features
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.journal import BuildReport
from vsumbench.builders.pipeline import extract_all
from vsumbench.builders.to_store import NewFeatures, check_new, new_build, own_info, store_new, timing
from vsumbench.builders.video_files import LocalFiles, name_files, plain
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.choices import Annotators
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike
from vsumbench.core.video import Record, Video
from vsumbench.sources.text_files import read_text_file
from vsumbench.store.backings import InMemory, has_fixed_videos
from vsumbench.store.import_text import matched_text


def build_folder(
    folder: PathLike,
    name: str,
    *,
    text: PathLike | None = None,
    annotations: PathLike | None = None,
    classes_from_folders: bool = False,
    annotators: Annotators | None = None,
    extraction: Extraction | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """Make a dataset from the video files in a folder and its sub-folders.

    A video's id is its file name without the suffix. A video that cannot be used is reported, and the others go on.
    After an interruption, the same call continues. In a dataset that exists, what is not given again stays.

    Args:
        folder: The video files.
        name: The dataset's name in the store. The name of a built-in dataset, such as `tvsum`, adds features to
            that dataset, as `build_features` does.
        text: A table or JSON file with `video` and any of `category`, `query`, `title`, `description` and `class`.
        annotations: A table of time spans, or JSON with a value for each frame or step.
        classes_from_folders: Use each sub-folder's name as the class of its videos.
        annotators: How the F-scores against several annotators become one: their mean (the default), or the highest.
        extraction: The image model, the sampling, the shots and the workers.
        retry: Try failed and unavailable videos again.
        replace: Allow changes to a dataset of this name. Without it, a build may only add to the dataset.

    Returns:
        A `BuildReport` with each video's status. `load(name)` opens the dataset.

    Raises:
        MissingDataError: No video could be used.

    Example:
        ```python
        # Needs your videos
        report = vb.build_folder("videos", "mine", annotations="spans.csv")
        print(report.counts, vb.load("mine"))
        ```
    """
    folder, name, settings = Path(folder), name.casefold(), extraction or Extraction()
    if has_fixed_videos(name):
        if text or annotations or classes_from_folders:
            raise InputError(f"{name} has its own annotations and classes. Choose another {option('name')}.")
        return build_features(name, folder, extraction=settings, retry=retry, replace=replace)
    paths = name_files(folder)
    check_new(name, paths, replace)

    facts: dict[str, Record] = {id: {} for id in paths}
    if classes_from_folders:
        facts = {id: {"label": _class_of(path, folder)} for id, path in paths.items()}
    if text is not None:
        listing, by_path = _listing(paths, folder)
        rows = ((_spelling(key), row) for key, row in read_text_file(Path(text)).items())
        for id, fields in matched_text(listing, ((by_path.get(key, key), row) for key, row in rows), text).items():
            facts[id] |= fields
    labels = None if annotations is None else read_annotations(Path(annotations))
    keys = annotated_keys(labels, paths, folder) if labels else {}
    info = own_info(name, annotators)

    build = new_build(name, settings, retry, replace)
    with build.journal.held():
        extracted = extract_all(build, LocalFiles(paths))
        videos = []
        for id, record in extracted.items():
            video = Video.from_record(id, timing(record) | facts[id])
            if labels and id in keys:
                video = labels.put_on(video, keys[id], record["times"])
            videos.append(video)
        store_new(info, videos, NewFeatures.of(extracted), settings, replace)
        return build.journal.report(build.features)


def _class_of(path: Path, folder: Path) -> str:
    parts = path.relative_to(folder).parts
    if len(parts) < 2:
        asked = option("classes_from_folders", True)
        raise InputError(f"{path} is in no class's folder. Move it into one, or leave out {asked}.")
    return plain(parts[0])


def _listing(paths: Mapping[str, Path], folder: Path) -> tuple[InMemory, dict[str, str]]:
    """The videos by id and file name, and their ids by their paths below the folder."""
    below = {_spelling(str(path.relative_to(folder))): id for id, path in paths.items() if path != folder}
    videos = (Video(id, aliases=(plain(path.name),)) for id, path in paths.items())
    by_path = {path.rpartition(".")[0]: id for path, id in below.items()} | below
    return InMemory(DatasetInfo(folder.name), videos, {}), by_path


def _spelling(path: str) -> str:
    return plain(path.replace("\\", "/"))


def annotated_keys(labels: Annotations, paths: Mapping[str, Path], folder: Path) -> dict[str, str]:
    """For each annotated video's id, its name in the file. A name that fits no video would lose its annotations."""
    listing, by_path = _listing(paths, folder)
    keys: dict[str, str] = {}
    for key in labels.videos:
        if (id := by_path.get(_spelling(key)) or listing.catalog.find(_spelling(key))) is None:
            closest = "".join(f" Did you mean {name!r}?" for name in get_close_matches(key, paths, n=1))
            raise InputError(
                f"{labels.path}: {key!r} names no video of this build.{closest} Correct it, or remove its annotations."
            )
        if keys.setdefault(id, key) != key:
            raise InputError(f"{labels.path} has {id} twice, as {keys[id]!r} and {key!r}. Use one name.")
    return keys
