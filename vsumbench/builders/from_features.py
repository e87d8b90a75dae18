"""`build from-features` and `build text-features`: datasets and features that need no video file."""

import logging
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from vsumbench.builders.annotation_files import read_annotations
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.folder import annotated, new_info
from vsumbench.builders.shots import find_shots
from vsumbench.builders.to_store import check_features_name, check_new, store_videos
from vsumbench.builders.video_files import plain
from vsumbench.core.arrays import Array
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.choices import Annotators
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.time_base import TimeBase, declared_time_base
from vsumbench.core.video import MAX_FRAMES, VIDEO_SUFFIXES, Video
from vsumbench.modeling.sentences import DEFAULT_MODEL, embed_timed_text
from vsumbench.sources.feature_files import feature_files, read_features
from vsumbench.store.backings import InMemory
from vsumbench.store.contents import changing
from vsumbench.store.import_text import matched_text
from vsumbench.store.library import load, open_dataset
from vsumbench.store.writer import check_stored, save_features
from vsumbench.summary.kts import MAX_STEPS

NOMINAL_FPS = 30.0
log = logging.getLogger("vsumbench")


def build_from_features(
    path: PathLike,
    name: str,
    *,
    annotations: PathLike | None = None,
    seconds_per_row: float | None = None,
    frames_per_row: float | None = None,
    fps: float | None = None,
    suffix: str | None = None,
    features: str = "imported",
    annotators: Annotators = "mean",
    shots: int | Literal["auto"] | None = None,
    shot_seconds: float | None = None,
    replace: bool = False,
) -> Dataset:
    """Make a dataset from features that you already have, without the videos.

    Each row becomes a step, and a video lasts as long as its rows. The shots are found in the features.

    Args:
        path: A folder with a `.npy` or `.h5` file of shape (rows, width) for each video, or one h5 with all videos.
        name: The dataset's name in the store.
        annotations: A table of time spans, or JSON with a value for each frame or step.
        seconds_per_row: The time that one row spans. Give this or `frames_per_row`.
        frames_per_row: The frames that one row spans. This needs `fps`.
        fps: The videos' frame rate. With `seconds_per_row`, the default is 30.
        suffix: Read only the files whose names end in this, such as `"rgb"` for `ride_rgb.npy`.
        features: The feature set's name.
        annotators: How the F-scores against several annotators become one: their mean, or the highest.
        shots: The number of shots in each video, or `"auto"` to let KTS choose it.
        shot_seconds: Without `shots`, the mean length of a shot. The default is 5, and less in a short video.
        replace: Allow changes to a dataset of this name. Without it, a build may only add to the dataset.

    Returns:
        The new dataset.

    Example:
        ```python
        from pathlib import Path
        import numpy as np

        Path("feats").mkdir()
        np.save("feats/ride.npy", vb.load("demo").features()["video_1"])
        mine = vb.build_from_features("feats", "mine", seconds_per_row=2)
        print(mine["ride"].n_steps, len(mine["ride"].shots))
        ```
    """
    name, base = name.casefold(), declared_time_base(seconds_per_row, frames_per_row)
    if base is None or (base.unit == "frame" and fps is None):
        raise InputError(
            f"Say what a row spans: {option('seconds_per_row')}, or {option('frames_per_row')} with {option('fps')}."
        )
    rate = NOMINAL_FPS if fps is None else fps
    if not 0 < rate < math.inf:
        raise InputError(f"{option('fps')} must be above 0; found {fps}.")
    shot_settings = Extraction(shots=shots, shot_seconds=shot_seconds)
    check_new(name, None, replace)
    check_features_name(features)
    labels = None if annotations is None else read_annotations(Path(annotations))
    info, files = new_info(name, annotators, labels), _named(feature_files(Path(path)), suffix)
    videos = [_video(_id(key), rows, base, rate, shot_settings, f"{path}: {key}") for key, rows in read_features(files)]
    if labels:
        listing = InMemory(DatasetInfo(name), videos, {})
        keys = matched_text(listing, ((key, {"key": key}) for key in labels.videos), labels.path)
        row_seconds = base.size if base.unit == "second" else base.size / rate
        for i, video in enumerate(videos):
            if video.id in keys:
                times = np.arange(video.n_frames + 1) / rate
                videos[i] = annotated(video, times, labels, keys[video.id]["key"], row_seconds)
    with changing(name):
        store_videos(info, videos, features, replace)
        rows = ((_id(key), rows) for key, rows in read_features(files))
        save_features(open_dataset(name), features, rows, origin=Path(path).resolve().name, replace=replace)
    return open_dataset(name)


def _named(files: list[Path], suffix: str | None) -> dict[Path, str]:
    """Each file's video name. With the suffix `rgb`, only files such as `ride_rgb.npy` count, here as `ride`."""
    ending = f"[_. -]{re.escape(suffix.lstrip('_. -'))}" if suffix else ""
    pattern = re.compile(f"(.+){ending}", re.DOTALL)
    named = {file: found[1] for file in files if (found := pattern.fullmatch(file.stem))}
    if not named:
        raise InputError(f"No file's name ends in {suffix!r}. Found {listed((file.name for file in files), 3)}.")
    return named


def _id(key: str) -> str:
    """`ride.mp4.npy` belongs to the video `ride`."""
    return plain(Path(key).stem if Path(key).suffix.casefold() in VIDEO_SUFFIXES else key)


def _video(id: str, rows: Array, base: TimeBase, fps: float, shot_settings: Extraction, where: str) -> Video:
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "iuf" or not np.isfinite(rows).all():
        raise InputError(f"{where} should be a matrix of finite numbers; found {rows.dtype} of shape {rows.shape}.")
    n_frames = round(len(rows) * base.size * (fps if base.unit == "second" else 1))
    if len(rows) > MAX_STEPS or n_frames > MAX_FRAMES:
        raise InputError(f"{where} is over the limit of {MAX_STEPS:,} rows or {MAX_FRAMES:,} frames.")
    picks = base.starts(Video(id, n_frames, fps), len(rows))
    shots = find_shots(rows.astype(np.float32), picks, np.arange(n_frames + 1) / fps, shot_settings)
    return Video(id, n_frames, fps, picks=picks, shots=shots)


def build_text_features(
    dataset: str,
    path: PathLike | Sequence[PathLike],
    features: str = "subtitles",
    *,
    model: str = DEFAULT_MODEL,
    replace: bool = False,
) -> int:
    """Add a feature set to a dataset from subtitles or captions.

    Each step gets the sentence embedding of its text. A step without text gets zeros. This needs the `baselines` extra.

    Args:
        dataset: The dataset's name.
        path: One or more files or folders. An SRT or WebVTT file is named after its video. A JSON file has the form
            `{video: {"picks": [frames], "captions": [texts]}}`.
        features: The feature set's name.
        model: A Hugging Face sentence model's name or folder.
        replace: Overwrite a different feature set of the same name.

    Returns:
        The number of videos that got features.

    Example:
        ```python
        # Needs your subtitles
        vb.build_text_features("tvsum", "subtitles")
        print(vb.load("tvsum").features("subtitles").width)
        ```
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    check_features_name(features)
    target = load(check_stored(dataset.casefold()))
    rows, recipe = embed_timed_text(target, paths, model)
    origin = f"{recipe['model']} on {listed((each.resolve().name for each in paths), 3)}"
    count = save_features(target, features, rows, origin=origin, recipe=recipe, replace=replace)
    if count < len(target):
        log.warning("The features %r lack %s without timed text.", features, counted(len(target) - count, "video"))
    return count
