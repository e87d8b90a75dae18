"""`build folder`: video files, with any text, classes and annotations, become a dataset."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np

from vsumbench.builders.annotation_files import Annotations, Span, read_annotations
from vsumbench.builders.existing_dataset import build_features
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.journal import BuildReport
from vsumbench.builders.pipeline import extract_all
from vsumbench.builders.to_store import check_new, new_build, store_new, timing
from vsumbench.builders.video_files import LocalFiles, name_files, plain
from vsumbench.core.arrays import Floats
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.choices import Annotators
from vsumbench.core.errors import InputError, option, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.video import Record, Video
from vsumbench.sources.text_files import read_text_file
from vsumbench.store.backings import InMemory, has_fixed_videos
from vsumbench.store.import_text import matched_text
from vsumbench.summary.hold import hold
from vsumbench.summary.select import summarize

LATE_SECONDS = 1.0  # people round a video's length up


def build_folder(
    folder: PathLike,
    name: str,
    *,
    text: PathLike | None = None,
    annotations: PathLike | None = None,
    classes_from_folders: bool = False,
    annotators: Annotators = "mean",
    extraction: Extraction | None = None,
    retry: bool = False,
    replace: bool = False,
) -> BuildReport:
    """Make a dataset from the video files in a folder and its sub-folders.

    A video's id is its file name without the suffix. A video that cannot be used is reported, and the others go on.
    After an interruption, the same call continues.

    Args:
        folder: The video files.
        name: The dataset's name in the store. The name of a built-in dataset, such as `tvsum`, adds features to
            that dataset, as `build_features` does.
        text: A table or JSON file with `video` and any of `category`, `query`, `title`, `description` and `class`.
        annotations: A table of time spans, or JSON with a value for each frame or step.
        classes_from_folders: Use each sub-folder's name as the class of its videos.
        annotators: How the F-scores against several annotators become one: their mean, or the highest.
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
        texts = _matched(read_text_file(Path(text)).items(), name, folder, paths, text)
        for id, fields in texts.items():
            facts[id] |= fields
    labels, keys = None, {}
    if annotations is not None:
        labels = read_annotations(Path(annotations))
        keys = _matched([(key, {"key": key}) for key in labels.videos], name, folder, paths, labels.path)
    info = new_info(name, annotators, labels)

    build = new_build(name, settings, retry, replace)
    with build.journal.held():
        extracted = extract_all(build, LocalFiles(paths))
        videos = []
        for id, record in extracted.items():
            video = Video.from_record(id, timing(record) | facts[id])
            if labels and id in keys:
                video = annotated(video, record["times"], labels, keys[id]["key"])
            videos.append(video)
        store_new(info, videos, extracted)
        return build.journal.report(build.features)


def new_info(name: str, annotators: Annotators, labels: Annotations | None) -> DatasetInfo:
    if annotators not in get_args(Annotators):
        raise unknown_name(f"value of {option('annotators')}", annotators, get_args(Annotators))
    return DatasetInfo(
        name,
        annotators=annotators,
        ranks_against="user_scores" if labels and labels.rated else "gtscore",
    )


def _class_of(path: Path, folder: Path) -> str:
    parts = path.relative_to(folder).parts
    if len(parts) < 2:
        asked = option("classes_from_folders", True)
        raise InputError(f"{path} is in no class's folder. Move it into one, or leave out {asked}.")
    return plain(parts[0])


def _matched(
    rows: Iterable[tuple[str, Record]], name: str, folder: Path, paths: Mapping[str, Path], where: object
) -> dict[str, Record]:
    """Rows by id. A row names its video by id, by file name, or by its path below the folder."""
    below = {_spelling(str(path.relative_to(folder))): id for id, path in paths.items()}
    by_path = {path.rpartition(".")[0]: id for path, id in below.items()} | below
    videos = (Video(id, aliases=(plain(path.name),)) for id, path in paths.items())
    listing = InMemory(DatasetInfo(name), videos, {})
    spelled_rows = ((_spelling(key), row) for key, row in rows)
    return matched_text(listing, ((by_path.get(key, key), row) for key, row in spelled_rows), where)


def _spelling(path: str) -> str:
    return plain(path.replace("\\", "/"))


def annotated(video: Video, times: Floats, annotations: Annotations, key: str, unseen: float = 0) -> Video:
    """The video with the annotations that the file lists under `key`.

    `times` has each frame's start, then the video's end. The real video may last `unseen` seconds longer, as when
    features lack a last, partial row.
    """
    where = f"{annotations.path}: {key}"
    rows = [
        _from_spans(given, times, unseen) if isinstance(given, list) else _from_values(given, video, where)
        for given in annotations.videos[key]
    ]
    values = np.array(rows)
    gtscore = (values[:, video.picks].mean(axis=0) / annotations.highest).astype(np.float32)
    if not annotations.rated:
        return video.annotated(gtscore=gtscore, user_summary=values > 0)
    assert video.shots is not None
    summaries = np.array([summarize(row, video.shots) for row in values])
    small = annotations.highest < 256 and not (values % 1).any()
    scores = values.astype(np.uint8 if small else float)
    return video.annotated(gtscore=gtscore, user_summary=summaries, user_scores=scores)


def _from_spans(spans: list[Span], times: Floats, unseen: float) -> Floats:
    """A value for each frame. A frame belongs to the span that holds its middle, and is 0 outside all spans."""
    for one, other in pairwise(spans):
        if other.start < one.end:
            raise InputError(
                f"{other.where}: the span overlaps that of {one.where}. "
                "If they come from two people, add a column `annotator`."
            )
    middles, values = (times[:-1] + times[1:]) / 2, np.zeros(len(times) - 1)
    for span in spans:
        if span.end > times[-1] + unseen + LATE_SECONDS:
            raise InputError(
                f"{span.where}: the span ends at {span.end:g} s, but the video ends at {times[-1]:.1f} s. "
                "Times are seconds, not frames."
            )
        values[np.searchsorted(middles, span.start) : np.searchsorted(middles, span.end)] = span.score
    return values


def _from_values(values: Floats, video: Video, where: str) -> Floats:
    if len(values) not in (video.n_frames, video.n_steps):
        raise InputError(
            f"{where} has {len(values)} values, but the video has {video.n_frames} frames and {video.n_steps} steps."
        )
    return values if len(values) == video.n_frames else hold(values, video.picks, video.n_frames)
