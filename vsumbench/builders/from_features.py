"""`build from-features` and `build text-features`: datasets and features that need no video file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import numpy as np

from vsumbench.builders.annotation_files import read_annotations
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.folder import annotated_keys
from vsumbench.builders.shots import find_shots
from vsumbench.builders.to_store import (
    NewFeatures,
    check_features_name,
    check_new,
    own_info,
    store_features,
    store_new,
    with_stored_shot_rule,
)
from vsumbench.builders.video_files import plain
from vsumbench.core.array_files import Place
from vsumbench.core.arrays import Array
from vsumbench.core.choices import Annotators
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, listed, option
from vsumbench.core.files import PathLike, as_paths
from vsumbench.core.time_base import TimeBase, declared_time_base
from vsumbench.core.video import MAX_FRAMES, VIDEO_SUFFIXES, Video
from vsumbench.modeling.sentences import DEFAULT_MODEL, embed_timed_text
from vsumbench.sources.feature_files import feature_files, find_features
from vsumbench.store.library import load, open_dataset
from vsumbench.store.writer import check_stored
from vsumbench.summary.kts import MAX_STEPS

NOMINAL_FPS = 30.0


class RowOptions(TypedDict, total=False):
    """Which arrays to read, what their rows span, and how they are cut into shots."""

    seconds_per_row: float | None
    frames_per_row: float | None
    fps: float | None
    suffix: str | None
    shots: int | Literal["auto"] | None
    shot_seconds: float | None


def build_from_features(
    path: PathLike,
    name: str,
    *,
    annotations: PathLike | None = None,
    features: str = "imported",
    annotators: Annotators | None = None,
    replace: bool = False,
    **rows: Unpack[RowOptions],
) -> Dataset:
    """Make a dataset from features that you already have, without the videos.

    Each row becomes a step, and a video lasts as long as its rows. The shots are found in the features. In a dataset
    that exists, what is not given again stays.

    Args:
        path: A folder with a `.npy` or `.h5` file of shape (rows, width) for each video, or one h5 with all videos.
        name: The dataset's name in the store.
        annotations: A table of time spans, or JSON with a value for each frame or step.
        features: The feature set's name.
        annotators: How the F-scores against several annotators become one: their mean (the default), or the highest.
        replace: Allow changes to a dataset of this name. Without it, a build may only add to the dataset.

    Keyword Args:
        seconds_per_row (float): The time that one row spans. Give this or `frames_per_row`.
        frames_per_row (float): The frames that one row spans. This needs `fps`.
        fps (float): The videos' frame rate. With `seconds_per_row`, the default is 30.
        suffix (str): Read only the files whose names end in this, such as `"rgb"` for `ride_rgb.npy`.
        shots (int | str): The number of shots in each video, or `"auto"` to let KTS choose it.
        shot_seconds (float): Without `shots`, the mean length of a shot. The default is 5, and less in a short video.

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
    check_options(rows, RowOptions, "build_from_features")
    name, path, fps = name.casefold(), Path(path), rows.get("fps")
    base = declared_time_base(rows.get("seconds_per_row"), rows.get("frames_per_row"))
    if base is None or (base.unit == "frame" and fps is None):
        raise InputError(
            f"Say what a row spans: {option('seconds_per_row')}, or {option('frames_per_row')} with {option('fps')}."
        )
    settings = Extraction(fps=fps, shots=rows.get("shots"), shot_seconds=rows.get("shot_seconds"))  # checks them
    check_new(name, None, replace)
    check_features_name(features)
    labels = None if annotations is None else read_annotations(Path(annotations))
    info, places = own_info(name, annotators), _places(_named(feature_files(path), rows.get("suffix")))
    files = {id: place.path for id, place in places.items()}
    keys = annotated_keys(labels, files, path) if labels else {}
    rate, cutting, videos = fps or NOMINAL_FPS, with_stored_shot_rule(name, settings), []
    for id, place in places.items():
        video = _video(id, place.read(), base, rate, cutting, f"{path}: {id}")
        if labels and id in keys:
            row_seconds = base.size if base.unit == "second" else base.size / rate
            video = labels.put_on(video, keys[id], np.arange(video.n_frames + 1) / rate, row_seconds)
        videos.append(video)
    starts = {video.id: video.picks for video in videos}
    new = NewFeatures(features, path.resolve().name, {}, starts, lambda id: places[id].read())
    store_new(info, videos, new, settings, replace)
    return open_dataset(name)


def _places(files: Mapping[Path, str]) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for key, place in find_features(files):
        # `ride.mp4.npy` belongs to the video `ride`.
        id = plain(Path(key).stem if Path(key).suffix.casefold() in VIDEO_SUFFIXES else key)
        if places.setdefault(id, place) != place:
            raise InputError(f"{places[id].path} and {place.path} both have the video {id}. Rename or remove one.")
    return places


def _named(files: list[Path], suffix: str | None) -> dict[Path, str]:
    """Each file's video name. With the suffix `rgb`, only files such as `ride_rgb.npy` count, here as `ride`."""
    ending = f"[_. -]{re.escape(suffix.lstrip('_. -'))}" if suffix else ""
    pattern = re.compile(f"(.+){ending}", re.DOTALL)
    named = {file: found[1] for file in files if (found := pattern.fullmatch(file.stem))}
    if not named:
        raise InputError(f"No file's name ends in {suffix!r}. Found {listed((file.name for file in files), 3)}.")
    return named


def _video(id: str, rows: Array, base: TimeBase, fps: float, shot_settings: Extraction, where: str) -> Video:
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "iuf" or not np.isfinite(rows).all():
        raise InputError(f"{where} should be a matrix of finite numbers; found {rows.dtype} of shape {rows.shape}.")
    length = len(rows) * base.size * (fps if base.unit == "second" else 1)
    if len(rows) > MAX_STEPS or length > MAX_FRAMES:
        raise InputError(f"{where} is over the limit of {MAX_STEPS:,} rows or {MAX_FRAMES:,} frames.")
    n_frames = round(length)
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

    Each step gets the sentence embedding of its text. A step without text gets zeros. Videos that the files do not name
    keep the rows that the same model gave them. This needs the `baselines` extra.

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
    paths = as_paths(path)
    check_features_name(features)
    target = load(check_stored(dataset.casefold()))
    rows, recipe = embed_timed_text(target, paths, model)
    origin = f"{recipe['model']} on {listed((each.resolve().name for each in paths), 3)}"
    arrays = dict(rows)
    starts = {id: target.video(id).picks for id in arrays}
    store_features(target, NewFeatures(features, origin, recipe, starts, arrays.__getitem__), replace)
    return len(arrays)
