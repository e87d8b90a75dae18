"""A measure is a family of metrics that read the same annotations."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

from vsumbench.core.arrays import digest
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.scoring.prepared import Output, Prepared
from vsumbench.store.identity import checksum, is_standard


class Measure(ABC):
    """An instance serves one video under one protocol, and may keep whatever speeds up the next call."""

    name: ClassVar[str]  # in the signature
    title: ClassVar[str]  # in messages
    metrics: ClassVar[tuple[str, ...]]

    def __init__(self, prepared: Prepared) -> None:
        # `prepared` owns its measures. A cycle would keep a large dataset's videos until the next collection.
        self.prepared: Prepared = weakref.proxy(prepared)
        self.video, self.protocol = prepared.video, prepared.protocol

    @classmethod
    def of(cls, prepared: Prepared) -> Self:
        if cls not in prepared.measures:
            prepared.measures[cls] = cls(prepared)
        measure: Self = prepared.measures[cls]
        return measure

    @staticmethod
    @abstractmethod
    def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
        """The Video fields that it reads."""

    @staticmethod
    def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
        """Whether it looks at the selected frames and not at the scores."""
        return False

    @abstractmethod
    def __call__(self, output: Output) -> Sequence[float]:
        """A value for each of `metrics`."""

    def human(self) -> Sequence[float] | None:
        """The annotators, each against the others."""
        return None

    def chance(self) -> Sequence[float] | None:
        """What random scores get on average, where that is known without drawing any."""
        return None

    @cached_property
    def checksums(self) -> dict[str, str]:
        fields = self.needs(self.prepared.info, self.protocol)
        return {name: checksum(name, getattr(self.video, name)) for name in fields}

    @cached_property
    def fingerprint(self) -> str:
        """Of everything about the video that the values depend on."""
        return digest(self.video.id, self.video.n_frames, *self.checksums.values(), *self.also_depends_on())

    def also_depends_on(self) -> Sequence[object]:
        return ()

    @cached_property
    def nonstandard(self) -> list[str]:
        """The fields that differ from the dataset's standard ones."""
        dataset, id = self.prepared.info.name, self.video.id
        return [name for name, found in self.checksums.items() if not is_standard(dataset, id, name, found)]
