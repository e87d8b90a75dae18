"""A dataset that lives in memory, as the demo does."""

from collections.abc import Iterable, Mapping

import numpy as np

from vsumbench.core.arrays import Array, digest
from vsumbench.core.catalog import Catalog, DatasetInfo
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import MissingDataError, listed
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record, Video


def full_record(video: Video) -> Record:
    return video.to_record() | {"labelled": video.labelled}


class InMemory:
    """`features` maps a set's name to {video id: array with a row per step}."""

    def __init__(self, info: DatasetInfo, videos: Iterable[Video], features: Mapping[str, Mapping[str, Array]]) -> None:
        self._videos = {video.id: video for video in videos}
        self._features = features
        self.catalog = Catalog(info, {id: full_record(video) for id, video in self._videos.items()})

    def video(self, id: str) -> Video:
        return self._videos[id]

    def holds(self, field: str) -> bool:
        return all(field in self.catalog.entries[id] for id in self.catalog.labelled_ids)

    def fetch(self, field: str) -> None:
        if not self.holds(field):
            raise MissingDataError(f"{self.catalog.info.name} has no {field}.")

    def feature_names(self) -> tuple[str, ...]:
        return tuple(self._features)

    def features(self, dataset: Dataset, name: str | None) -> FeatureSet:
        name = name or next(iter(self._features), "")
        if name not in self._features:
            raise MissingDataError(
                f"{dataset.name} has no features named {name!r} (it has: {listed(self._features) or 'none'})."
            )
        arrays = self._features[name]
        width = np.shape(next(iter(arrays.values())))[1]
        origin = "synthetic" if dataset.info.synthetic else "made in memory"
        return FeatureSet(name, width, TimeBase(), origin, digest(*arrays.values()), dataset, arrays)
