"""Datasets by name: opening and getting them, and saying what the store holds."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from vsumbench.core.catalog import builtin_names
from vsumbench.core.choices import Annotators
from vsumbench.core.dataset import Dataset, FeatureSet, FindDataset
from vsumbench.core.errors import InputError, MissingDataError, listed, option, spelled, unknown_name
from vsumbench.core.files import PathLike, as_paths
from vsumbench.core.spec import GeneratedSpec, dataset_spec, generated_names
from vsumbench.store.backings import (
    TEXT,
    InMemory,
    Stored,
    dataset_names,
    holds_own,
    link_fault,
    open_stored,
    published_parts,
)
from vsumbench.store.contents import FEATURES, VIDEO_FILES, pack_files
from vsumbench.store.identity import cache_marks
from vsumbench.store.in_place import InPlace
from vsumbench.store.manifest import Download, feature_parts, manifest, remote_files
from vsumbench.store.pack import Pack

log = logging.getLogger("vsumbench")


def open_dataset(name: str) -> Dataset:
    """As `load`, but nothing is downloaded until it is required."""
    name = name.casefold()
    if name in generated_names() and isinstance(spec := dataset_spec(name), GeneratedSpec):
        videos, features = spec.generate()
        return InMemory(spec.info, videos.values(), {"synthetic": features})
    return open_stored(name, _install)


def load(name: str) -> Dataset:
    """Open a dataset by name.

    If the store has nothing of a built-in dataset, its first part is downloaded. Scoring, `Dataset.features` and
    `Dataset.require` download the other parts when they need them. Until then, those fields of a video are `None`.

    Args:
        name: A built-in dataset, such as `"tvsum"`, or one that you imported or built. Case makes no difference.

    Returns:
        The dataset. It reads each video when you ask for it.

    Raises:
        InputError: No dataset has this name.
        MissingDataError: The download failed, or `VSUMBENCH_OFFLINE` is set.

    Example:
        ```python
        demo = vb.load("demo")
        video = demo["video_1"]
        print(video.n_steps, video.shots.shape, demo.features()["video_1"].shape)
        ```
    """
    dataset = open_dataset(name)
    parts = list(manifest(dataset.name).values())
    if parts and isinstance(dataset, Stored) and not dataset.parts:
        dataset.require(parts[0].provides[0])
    return dataset


def with_items(dataset: Dataset) -> Dataset:
    """Download the first part of a dataset whose list of items comes from its files, if the store has none."""
    spec = dataset_spec(dataset.name)
    if spec.read_release and spec.parts and not dataset.catalog.entries:
        dataset.require(spec.parts[0].provides[0])
    return dataset


def as_dataset(dataset: Dataset | str) -> Dataset:
    if not isinstance(dataset, str | Dataset):
        raise InputError(f"A dataset is a name, or what vb.load returns; found a {type(dataset).__name__}.")
    return open_dataset(dataset) if isinstance(dataset, str) else dataset


def dataset_finder(dataset: Dataset) -> FindDataset:
    """A function that opens datasets by name, each once. For `dataset`'s name it returns `dataset`."""

    @cache
    def find(name: str) -> Dataset | None:
        if name == dataset.name:
            return dataset
        return open_dataset(name) if name in dataset_names() else None

    return find


def get_data(
    name: str,
    sources: PathLike | Iterable[PathLike] = (),
    *,
    only: Sequence[str] = (),
    replace: bool = False,
    annotators: Annotators | None = None,
    fps: float | None = None,
) -> Dataset:
    """Download a dataset, or import it from your files.

    Files are recognised by their content. If one is refused, nothing is stored. An h5 in the community layout that
    you import under a new name becomes a dataset of your own.

    Args:
        name: A built-in dataset, or a name for your own.
        sources: Files, folders, or zip and tar archives to import. Without any, the dataset's annotations, shots,
            text and community h5 are downloaded.
        only: Download just these parts or feature sets, named as in `vsumbench data list`, such as `videos`.
        replace: Overwrite what the store has, where the files differ from it.
        annotators: For your own dataset, whether F is the mean or the maximum over annotators. By default the mean.
        fps: For your own dataset, its frame rate. mAP needs it.

    Returns:
        The dataset.

    Raises:
        InputError: A file cannot be read, belongs to another dataset, or contradicts the store.
        MissingDataError: A download failed.

    Example:
        ```python
        vb.export("demo", "copy.h5")
        copy = vb.get_data("copy", "copy.h5", fps=30)
        print(len(copy), copy.feature_names)
        ```
    """
    name = name.casefold()
    paths = as_paths(sources)
    if (annotators or fps is not None) and (name in builtin_names() or not paths):
        raise InputError(f"{option('annotators')} and {option('fps')} describe an h5 that you import under a new name.")
    if annotators not in (None, "max", "mean"):
        raise unknown_name(f"value of {spelled('annotators', '--annotators')}", annotators, ("max", "mean"))
    if fps is not None and not 0 < fps < 1e4:
        raise InputError(f"{fps} is not a frame rate.")
    if paths and only:
        raise InputError(
            f"{option('only')} chooses what to download. Leave it out with {spelled('sources', '--from')}."
        )
    if paths:
        from vsumbench.store.import_files import import_files
        from vsumbench.store.import_h5 import ImportOptions

        import_files(name, paths, ImportOptions(replace, annotators, fps))
    elif name not in generated_names():
        _download_parts(open_stored(name, _install), only)
    dataset = open_dataset(name)
    cache_marks(dataset)
    return dataset


def _download_parts(dataset: Stored, only: Sequence[str]) -> None:
    if holds_own(dataset.name):
        raise MissingDataError(
            f"The store's {dataset.name} is a dataset of your own. Remove it to download the built-in one."
        )
    parts = manifest(dataset.name) | feature_parts(dataset.name)
    if unknown := [wanted for wanted in only if wanted not in parts]:
        raise unknown_name(f"part of {dataset.name}", unknown[0], parts)
    if not only:
        dataset.require(*(field for part in parts.values() for field in part.provides if field != TEXT))
    usual = [part for part in manifest(dataset.name).values() if part.provides]
    for part in [parts[wanted] for wanted in only] or usual:
        try:
            if not dataset.holds_part(part):
                dataset.fetch_part(part)
        except MissingDataError as error:
            if only or dataset_spec(dataset.name).read_release:
                raise
            log.warning("%s goes without its %s, which no score needs. %s", dataset.name, part.name, error)


def _install(name: str, part: Download) -> None:
    from vsumbench.store.install import install  # here, since scoring a stored dataset needs no reader

    install(name, part)


_CONTENT = {
    "shots": ("shots",),
    "summaries": ("user_summary", "binary_summary"),
    "highlights": ("highlights",),
    "ratings": ("user_scores",),
    "gtscore": ("gtscore",),
}


def describe(name: str) -> dict[str, Any]:
    dataset = open_dataset(name)
    return {
        "name": name,
        "videos": len(dataset),
        "queries": dataset.catalog.has_queries,
        "synthetic": dataset.info.synthetic,
        "training_only": dataset.info.training_only,
        "stored": [title for title, fields in _CONTENT.items() if any(map(dataset.holds, fields))],
        "features": [_describe_features(dataset.features(each)) for each in dataset.feature_names],
        "timed_text": [
            {"name": text.name, "videos": len(text), "origin": text.origin}
            for text in map(dataset.timed_text, dataset.timed_text_names)
        ],
        "video_files": len(dataset.video_links) if isinstance(dataset, Stored) else 0,
        "downloadable": [
            {"part": part.name, "features": part.features and part.features.name, "bytes": part.bytes}
            for part in published_parts(name)
            if isinstance(dataset, Stored) and not dataset.holds_part(part)
        ],
    }


def _describe_features(features: FeatureSet) -> dict[str, Any]:
    described = {
        "name": features.name,
        "width": features.width,
        "time_base": str(features.time_base),
        "videos": len(features.arrays),
        "origin": features.origin,
    }
    if isinstance(features.arrays, InPlace):
        described["in_place"] = str(features.arrays.root)
    return described


def verify(name: str) -> Iterator[tuple[Path, str | None]]:
    """Each of a dataset's files, with what is wrong with it or None."""
    for key, path in pack_files(name).items():
        try:
            (pack := Pack(path)).verify()
            if "in_place" in pack.header:
                InPlace(pack, name, key.removeprefix(FEATURES)).verify()
            faults = filter(None, map(link_fault, pack.values())) if key == VIDEO_FILES else ()
            yield path, listed(dict.fromkeys(faults), 3) or None
        except InputError as error:
            yield path, str(error)
        except FileNotFoundError:
            yield path, f"{path} is missing. Import its data again."
    for file in remote_files(name):
        if file.has_checksum and file.path.is_file():
            fault = f"{file.path} has the wrong checksum. Delete it; it is downloaded again when needed."
            yield file.path, None if file.matches(file.path) else fault
