"""The videos and features that an export or a `DatasetDict` holds, across the datasets of a split."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vsumbench.core.arrays import Array, digest
from vsumbench.core.dataset import Dataset, FeatureSet, TimedText, chosen_sets
from vsumbench.core.errors import InputError, MissingDataError, counted, listed
from vsumbench.core.spec import dataset_spec
from vsumbench.core.split import PARTS, split_key
from vsumbench.core.version import __version__
from vsumbench.core.video import Video
from vsumbench.sources.community import FURTHER
from vsumbench.store.backings import GOOGLENET, TEXT, has_fixed_videos, published_parts
from vsumbench.store.import_text import need_text
from vsumbench.store.library import load
from vsumbench.store.manifest import feature_parts
from vsumbench.summary.hold import on_rows

NO_FEATURES = "none"
FACTS = {"group": "The video that the row's query is about", "subset": "The part that the authors put it in"}
log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Selection:
    datasets: dict[str, Dataset]  # the tested one first
    features: dict[str, FeatureSet]  # by dataset; empty if there are none
    queries: FeatureSet | None = None  # the tested dataset's set with a row for each query

    @property
    def target(self) -> Dataset:
        return next(iter(self.datasets.values()))

    @cached_property
    def classes(self) -> list[str]:
        """Sorted, with the tested dataset's first, so that their numbers are the same under every split."""
        labels = ({entry.get("label") for entry in each.catalog.entries.values()} for each in self.datasets.values())
        return list(dict.fromkeys(label for found in labels for label in sorted(filter(None, found))))

    @cached_property
    def timed_text(self) -> dict[str, list[TimedText]]:
        return {name: list(map(each.timed_text, each.timed_text_names)) for name, each in self.datasets.items()}

    @property
    def timed_text_names(self) -> list[str]:
        return sorted({text.name for texts in self.timed_text.values() for text in texts})

    @property
    def further_annotations(self) -> list[str]:
        return [name for name in FURTHER if self.target.catalog.labelled_ids and self.target.holds(name)]

    @property
    def further_facts(self) -> list[str]:
        return [name for name in FACTS if any(entry.get(name) for entry in self.target.catalog.entries.values())]

    def video(self, key: str) -> Video:
        dataset, id = split_key(key)
        return self.datasets[dataset][id]

    def all_keys(self) -> list[str]:
        """The target's videos, except those that the features lack."""
        name, features = self.target.name, self.features.get(self.target.name)
        ids = [id for id in self.target.ids if features is None or id in features.arrays]
        if len(ids) < len(self.target):
            log.warning("Left out %s without these features.", counted(len(self.target) - len(ids), "video"))
        return [f"{name}/{id}" for id in ids]

    def default_parts(self) -> dict[str, list[str]]:
        """`all_keys` in the authors' parts. A video of no part is in `train`."""
        subsets = self.target.catalog.subsets
        part_of = {id: part for part in PARTS for id in subsets.get(part, ())}
        parts: dict[str, list[str]] = {part: [] for part in PARTS}
        for key in self.all_keys():
            parts[part_of.get(split_key(key)[1], "train")].append(key)
        return {part: keys for part, keys in parts.items() if keys} or {"train": []}

    def digest(self, keys: Iterable[str]) -> str:
        """A checksum of everything in these videos' rows."""
        sets = [(each.digest, each.time_base) for each in (*self.features.values(), self.queries) if each is not None]
        videos = (digest(key, *itertools.chain(*sorted(self.video(key).to_record().items()))) for key in keys)
        texts = [(text.name, text.digest) for texts in self.timed_text.values() for text in texts]
        return digest(__version__, sets, self.classes, texts, *videos)[:16]


@dataclass(frozen=True, eq=False)
class _SideBySide(Mapping[str, Array]):
    """Several sets' values on the rows of the first, for the videos that all of them have."""

    sets: Sequence[FeatureSet]

    def __getitem__(self, id: str) -> Array:
        arrays, frames = [each[id] for each in self.sets], self.sets[0].dataset[id].n_frames
        starts = [each.starts(id, len(rows)) for each, rows in zip(self.sets, arrays, strict=True)]
        return np.hstack([on_rows(rows, own, starts[0], frames) for rows, own in zip(arrays, starts, strict=True)])

    def __contains__(self, id: object) -> bool:
        return all(id in each.arrays for each in self.sets)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self.sets[0].ids)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _side_by_side(sets: Sequence[FeatureSet]) -> FeatureSet:
    if len(sets) == 1:
        return sets[0]
    return replace(
        sets[0],
        name=",".join(each.name for each in sets),
        width=sum(each.width for each in sets),
        origin=", then ".join(f"{each.width} values of {each.origin}" for each in sets),
        digest=digest(*(digest(each.digest, each.time_base) for each in sets)),
        arrays=_SideBySide(sets),
        recipe={},
    )


def select(target: Dataset, others: Iterable[str], features: str | Sequence[str] | None) -> Selection:
    """Fetches what the store lacks. `features` is one or more names, None for the default if any, or "none"."""
    datasets = {target.name: target}
    for name in others:
        try:
            if name not in datasets:
                datasets[name] = load(name)
        except MissingDataError as error:
            raise MissingDataError(f"The split trains on {name}, which is not in the store. {error}") from None
    for dataset in datasets.values():
        _fetch_annotations(dataset)
        need_text(dataset)
    if features is None and not target.feature_names and GOOGLENET in feature_parts(target.name):
        try:
            target.features()
        except MissingDataError as error:
            log.warning("%s goes without features. %s", target.name, error)
    if features == NO_FEATURES or (features is None and not target.feature_names):
        return Selection(datasets, {})
    chosen = chosen_sets(target, features)
    names = [each.name for each in chosen if each.time_base.unit != "query"]
    sets = {name: _side_by_side(list(map(dataset.features, names))) for name, dataset in datasets.items()}
    if len({found.width for found in sets.values()}) > 1:
        widths = listed(f"{dataset} {found.width}" for dataset, found in sets.items())
        raise InputError(f"The features {listed(map(repr, names))} differ in width between datasets: {widths}.")
    return Selection(datasets, sets, chosen[-1] if len(chosen) > len(names) else None)


def _fetch_annotations(dataset: Dataset) -> None:
    """A download that fails is an error only if the dataset has no `gtscore` without it."""
    if dataset_spec(dataset.name).read_release:
        complete = dataset.holds("gtscore")
    else:  # a dataset that was built must not have the published ids added to it
        complete = bool(dataset.ids) and not has_fixed_videos(dataset.name)
    if complete:
        return
    for part in published_parts(dataset.name):
        try:
            if part.name != TEXT and not (part.features and dataset.holds("gtscore")):
                dataset.require(*part.provides[:1])
        except MissingDataError as error:
            if not dataset.holds("gtscore"):
                raise
            log.warning("%s goes without its %s. %s", dataset.name, part.name, error)
