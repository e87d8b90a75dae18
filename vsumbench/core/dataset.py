"""A dataset: videos and named feature sets, all read when first asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.core.catalog import Catalog, DatasetInfo
from vsumbench.core.errors import MissingDataError, spelled
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Video


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """`features[video]` reads one (rows, width) float32 array; nothing is kept in memory."""

    name: str
    width: int
    time_base: TimeBase
    origin: str
    digest: str
    dataset: "Dataset" = field(repr=False)
    arrays: Mapping[str, Array] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    marks: Mapping[str, str | None] | None = field(default=None, repr=False)  # of each video's rows, if on record

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.arrays)

    def __contains__(self, key: str) -> bool:
        id = self.dataset.catalog.find(key)
        return id is not None and id in self.arrays

    def __getitem__(self, key: str) -> Floats:
        id = self.dataset.catalog.resolve(key)
        if id not in self.arrays:
            raise MissingDataError(
                f"The features {self.name!r} of {self.dataset.name} lack {id}. Import a set that has it "
                f"with {spelled('vb.add_features', '`vsumbench data add-features`')}."
            )
        return np.array(self.arrays[id], dtype=np.float32)

    def starts(self, key: str, rows: int) -> Ints:
        """The first frame of each of a video's rows."""
        return self.time_base.starts(self.dataset[key], rows)


class Dataset(ABC):
    """Iterating gives videos; `dataset[key]` takes an id or any alias."""

    catalog: Catalog

    @property
    def info(self) -> DatasetInfo:
        return self.catalog.info

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def ids(self) -> tuple[str, ...]:
        return self.catalog.ids

    @property
    @abstractmethod
    def feature_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def features(self, name: str | None = None) -> FeatureSet:
        """A feature set by name. The default is the one that came with the dataset's shots."""

    @abstractmethod
    def video(self, id: str) -> Video:
        """By its id alone, which is quicker than by any key."""

    @abstractmethod
    def holds(self, field: str) -> bool:
        """Whether every labelled video has this field."""

    def _fetch(self, field: str) -> None:
        raise MissingDataError(f"{self.name} has no {field}.")

    def require(self, *fields: str) -> "Dataset":
        """Download what holds these `Video` fields unless it is stored, or raise MissingDataError."""
        for name in fields:
            if not self.holds(name):
                self._fetch(name)
        return self

    def __getitem__(self, key: str) -> Video:
        return self.video(self.catalog.resolve(key))

    def __contains__(self, key: str) -> bool:
        return self.catalog.find(key) is not None

    def __iter__(self) -> Iterator[Video]:
        return map(self.video, self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {len(self)} videos)"


FindDataset = Callable[[str], Dataset | None]
