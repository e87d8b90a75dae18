"""Datasets by name: opening and getting them, and saying what the store holds."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from vsumbench.core.catalog import builtin_names
from vsumbench.core.dataset import Dataset, FindDataset
from vsumbench.core.errors import InputError, MissingDataError, option, spelled, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.home import dataset_folder
from vsumbench.core.spec import GeneratedSpec, dataset_spec, generated_names
from vsumbench.store.backings import InMemory, Stored, dataset_names, holds_own, open_stored, published_parts
from vsumbench.store.in_place import InPlace
from vsumbench.store.manifest import Download, feature_parts, manifest, remote_files
from vsumbench.store.pack import SUFFIX, Pack

log = logging.getLogger("vsumbench")


def open_dataset(name: str) -> Dataset:
    """As `load`, but nothing is downloaded until it is required."""
    name = name.casefold()
    if name in generated_names() and isinstance(spec := dataset_spec(name), GeneratedSpec):
        videos, features = spec.generate()
        return InMemory(spec.info, videos.values(), {"synthetic": features})
    return open_stored(name, _install)


def load(name: str) -> Dataset:
    """A dataset from the store. If the store has none of it, its smallest part is downloaded.

    Scoring and `features` download the other parts when they need them; so does `Dataset.require`.
    """
    dataset = open_dataset(name)
    parts = list(manifest(dataset.name).values())
    if parts and isinstance(dataset, Stored) and not dataset.parts:
        dataset.require(parts[0].provides[0])
    return dataset


def with_items(dataset: Dataset) -> Dataset:
    """Where only a dataset's files say which items it has, and the store has none, its first part is downloaded."""
    spec = dataset_spec(dataset.name)
    if spec.read_release and spec.parts and not dataset.catalog.entries:
        dataset.require(spec.parts[0].provides[0])
    return dataset


def as_dataset(dataset: Dataset | str) -> Dataset:
    if not isinstance(dataset, str | Dataset):
        raise InputError(f"A dataset is a name, or what vb.load returns; found a {type(dataset).__name__}.")
    return open_dataset(dataset) if isinstance(dataset, str) else dataset


def dataset_finder(dataset: Dataset) -> FindDataset:
    """Datasets by name, each opened once; `dataset` stands for its own name."""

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
    annotators: str | None = None,
    fps: float | None = None,
) -> Dataset:
    """Import files, folders and archives; or, given none, download `only` these parts, or all but further features.

    A community-layout h5 under a new name becomes a dataset of your own, which `annotators` and `fps` describe.
    """
    name = name.casefold()
    paths = [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(p) for p in sources]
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
    return open_dataset(name)


def _download_parts(dataset: Stored, only: Sequence[str]) -> None:
    if holds_own(dataset.name):
        raise MissingDataError(
            f"The store's {dataset.name} is a dataset of your own. Remove it to download the built-in one."
        )
    parts = manifest(dataset.name) | feature_parts(dataset.name)
    if unknown := [wanted for wanted in only if wanted not in parts]:
        raise unknown_name(f"part of {dataset.name}", unknown[0], parts)
    if not only:
        dataset.require(*(field for part in parts.values() for field in part.provides))
    for part in [parts[wanted] for wanted in only] or [p for p in manifest(dataset.name).values() if p.provides]:
        try:
            if not dataset.holds_part(part):
                dataset.fetch_part(part)
        except MissingDataError as error:
            if only or dataset_spec(dataset.name).read_release:
                raise
            log.warning("%s has all that scoring needs, but goes without its %s. %s", dataset.name, part.name, error)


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
    sets = map(dataset.features, dataset.feature_names)
    return {
        "name": name,
        "videos": len(dataset),
        "synthetic": dataset.info.synthetic,
        "training_only": dataset.info.training_only,
        "stored": [title for title, fields in _CONTENT.items() if any(map(dataset.holds, fields))],
        "features": [
            {
                "name": f.name,
                "width": f.width,
                "time_base": str(f.time_base),
                "videos": len(f.arrays),
                "origin": f.origin,
            }
            | ({"in_place": str(f.arrays.root)} if isinstance(f.arrays, InPlace) else {})
            for f in sets
        ],
        "downloadable": [
            {"part": part.name, "features": part.features and part.features.name, "bytes": part.bytes}
            for part in published_parts(name)
            if isinstance(dataset, Stored) and not dataset.holds_part(part)
        ],
    }


def verify(name: str) -> Iterator[tuple[Path, str | None]]:
    """Each of a dataset's files, with what is wrong with it or None."""
    for path in sorted(dataset_folder(name).rglob(f"*{SUFFIX}")):
        try:
            (pack := Pack(path)).verify()
            if "in_place" in pack.header:
                InPlace(pack).verify()
            yield path, None
        except InputError as error:
            yield path, str(error)
    for file in remote_files(name):
        if file.sha256 and file.path.is_file():
            fault = f"{file.path} has the wrong checksum. Delete it; it is downloaded again when needed."
            yield file.path, None if file.matches(file.path) else fault
