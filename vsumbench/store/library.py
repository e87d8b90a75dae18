"""Datasets by name: opening and getting them, and saying what the store holds."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from vsumbench.core.catalog import builtin_names
from vsumbench.core.dataset import Dataset, FindDataset
from vsumbench.core.errors import InputError, option, spelled, unknown_name
from vsumbench.core.files import PathLike, sha256
from vsumbench.core.home import dataset_folder
from vsumbench.store.backings import DEMO, InMemory, Stored, dataset_names, open_stored
from vsumbench.store.downloads import Download, download, manifest
from vsumbench.store.pack import SUFFIX, Pack


def open_dataset(name: str) -> Dataset:
    """As `load`, but nothing is downloaded until it is required."""
    name = name.casefold()
    if name == DEMO:
        from vsumbench.sources import demo

        videos, features = demo.generate()
        return InMemory(demo.INFO, videos.values(), {"synthetic": features})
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
    """Import files, folders and archives; or, given none, download the dataset's parts (or `only` some).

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
        _import(name, paths, replace=replace, annotators=annotators, fps=fps)
    elif name != DEMO:
        parts = manifest(open_stored(name).name)
        if unknown := [wanted for wanted in only if wanted not in parts]:
            raise unknown_name(f"part of {name}", unknown[0], parts)
        for wanted in only or parts:
            if not all(map(Stored(name).holds, parts[wanted].provides)):
                _install(name, parts[wanted])
    return open_dataset(name)


def _install(name: str, part: Download) -> None:
    _import(name, download(part), replace=True, keep_shots=True)


def _import(name: str, paths: list[Path], **options: Any) -> None:
    from vsumbench.store.import_files import import_files
    from vsumbench.store.import_h5 import ImportOptions

    import_files(name, paths, ImportOptions(**options))


_CONTENT = {
    "shots": ("shots",),
    "summaries": ("user_summary", "binary_summary"),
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
            for f in sets
        ],
    }


def verify(name: str) -> Iterator[tuple[Path, str | None]]:
    """Each of a dataset's files, with what is wrong with it or None."""
    for path in sorted(dataset_folder(name).rglob(f"*{SUFFIX}")):
        try:
            Pack(path).verify()
            yield path, None
        except InputError as error:
            yield path, str(error)
    for part in [*manifest(name).values(), *manifest(name, "splits").values()]:
        for file in part.files:
            if file.path.is_file():
                fault = f"{file.path} has the wrong checksum. Delete it; it is downloaded again when needed."
                yield file.path, None if sha256(file.path) == file.sha256 else fault
