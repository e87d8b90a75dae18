"""Datasets by name."""

from collections.abc import Callable
from functools import cache

from vsumbench.core.catalog import builtin_names
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import unknown_name
from vsumbench.core.home import home
from vsumbench.splits.keys import FindCatalog
from vsumbench.store.downloads import Download, manifest
from vsumbench.store.in_memory import InMemory
from vsumbench.store.pack import SUFFIX
from vsumbench.store.stored import Stored

DEMO = "demo"


def dataset_names() -> list[str]:
    own = {path.parent.name for path in home().glob(f"datasets/*/videos{SUFFIX}")}
    return [*builtin_names(), DEMO, *sorted(own - set(builtin_names()))]


def open_dataset(name: str) -> Dataset:
    """As `load`, but nothing is downloaded until it is required."""
    name = name.casefold()
    if name == DEMO:
        from vsumbench.sources import demo

        videos, features = demo.generate()
        return Dataset(InMemory(demo.INFO, videos.values(), {"synthetic": features}))
    if name not in dataset_names():
        raise unknown_name("dataset", name, dataset_names())
    return Dataset(Stored(name, _install))


def load(name: str) -> Dataset:
    """A dataset from the store. If the store has none of it, its smallest part is downloaded.

    Scoring and `features` download the other parts when they need them; so does `Dataset.require`.
    """
    dataset = open_dataset(name)
    parts = list(manifest(dataset.name).values())
    if parts and isinstance(dataset.backing, Stored) and not dataset.backing.parts:
        dataset.require(parts[0].provides[0])
    return dataset


def as_dataset(dataset: Dataset | str) -> Dataset:
    return open_dataset(dataset) if isinstance(dataset, str) else dataset


def dataset_finder(dataset: Dataset) -> Callable[[str], Dataset | None]:
    """Datasets by name, each opened once; `dataset` stands for its own name."""

    @cache
    def find(name: str) -> Dataset | None:
        if name == dataset.name:
            return dataset
        return open_dataset(name) if name in dataset_names() else None

    return find


def catalog_finder(dataset: Dataset) -> FindCatalog:
    find = dataset_finder(dataset)
    return lambda name: None if (found := find(name)) is None else found.catalog


def _install(name: str, part: Download) -> None:
    from vsumbench.store.importing import install

    install(name, part)
