"""Folds of `dataset/video` keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError

PARTS = ("train", "validation", "test")


def split_key(key: str) -> tuple[str, str]:
    """`tvsum/video_1` -> (`tvsum`, `video_1`)."""
    dataset, _, video = key.partition("/")
    return dataset, video


@dataclass(frozen=True)
class Fold:
    train: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    test: tuple[str, ...] = ()

    @property
    def training(self) -> tuple[str, ...]:
        """Every video that a method may learn from."""
        return self.train + self.validation

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The parts that have videos, by name."""
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}


@dataclass(frozen=True)
class Split:
    name: str
    dataset: str  # the one that is tested on
    folds: tuple[Fold, ...] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict, compare=False)
    # True if read from a paper's format with `val_keys`: code that trained on that file left those videos out.
    validation_held_out: bool = field(default=False, compare=False)

    @cached_property
    def digest(self) -> str:
        """Of each fold's training and test videos. Which training videos validate is a method's own affair."""
        return digest(*("\n".join(sorted(set(keys))) for f in self.folds for keys in (f.training, f.test)))[:8]

    @property
    def datasets(self) -> tuple[str, ...]:
        return tuple(sorted({split_key(key)[0] for f in self.folds for key in f.training + f.test}))

    def fold(self, index: int) -> Fold:
        if index not in range(len(self.folds)):
            raise InputError(f"The split {self.name!r} has folds 0 to {len(self.folds) - 1}, not {index!r}.")
        return self.folds[index]
