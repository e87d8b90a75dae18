"""The feature sets that a model reads: one, or several on the rows of the first."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from vsumbench.baselines.data import Example, FeatureInfo, merged_identities
from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.core.dataset import Dataset, FeatureSet, chosen_sets
from vsumbench.core.errors import InputError, listed, option
from vsumbench.store.identity import identities
from vsumbench.summary.hold import on_rows

FeatureNames = str | Sequence[str] | None
"""`rgb`, `rgb,captions` or a list of names. None is the dataset's default set, with that of its queries."""


@dataclass(frozen=True, eq=False)
class FeatureSets:
    parts: tuple[FeatureSet, ...]

    @classmethod
    def of(cls, dataset: Dataset, names: FeatureNames) -> "FeatureSets":
        sets = cls(chosen_sets(dataset, names))
        if len(sets.info.widths) < len(sets.parts):
            raise InputError(f"{option('features')} names a set twice: {listed(part.name for part in sets.parts)}.")
        return sets

    @property
    def first(self) -> FeatureSet:
        return self.parts[0]

    @property
    def dataset(self) -> Dataset:
        return self.first.dataset

    @cached_property
    def info(self) -> FeatureInfo:
        return FeatureInfo.side_by_side([FeatureInfo.of(part) for part in self.parts])

    @property
    def digests(self) -> str:
        """As `TrainingRecord.feature_digests` has them."""
        return ",".join(part.digest for part in self.parts)

    @property
    def ids(self) -> tuple[str, ...]:
        """The videos that every set has."""
        return tuple(id for id in self.first.ids if all(id in part.arrays for part in self.parts[1:]))

    def identities(self, ids: Iterable[str]) -> dict[str, list[str]]:
        ids = list(ids)
        found = [identities(self.dataset, ids, part) for part in self.parts]
        return merged_identities(*found) if len(found) > 1 else found[0]

    def starts(self, id: str) -> Ints:
        """The first frame of each row."""
        return _starts(self.first, id)

    def example(self, id: str) -> Example:
        """Without labels or text. No features are read until the model asks for them."""
        starts, frames = self.starts(id), self.dataset[id].n_frames
        inputs = {
            name: partial(_read, part.arrays, id, _starts(part, id), starts, frames)
            for name, part in zip(self.info.widths, self.parts, strict=True)
        }
        key = f"{self.dataset.name}/{id}"
        return Example(key, self.first.arrays, places=starts / frames, inputs=inputs, query=self.info.query)


def _starts(features: FeatureSet, id: str) -> Ints:
    lengths = features.time_base.lengths(features.dataset[id])
    # Only where a last, partial row may be there or not do the features have to be read.
    return features.starts(id, lengths[0] if len(lengths) == 1 and id in features.arrays else len(features[id]))


def _read(arrays: Mapping[str, Array], id: str, own_starts: Ints, starts: Ints, n_frames: int) -> Floats:
    return on_rows(arrays[id], own_starts, starts, n_frames)
