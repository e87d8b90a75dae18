"""Folds of `dataset/video` keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError
from vsumbench.core.spec import dataset_spec

PARTS = ("train", "validation", "test")
RESERVED = {"validation": "reserved"}  # in the recipe of a split whose validation videos are not for training


def split_key(key: str) -> tuple[str, str]:
    """`tvsum/video_1` -> (`tvsum`, `video_1`)."""
    dataset, _, video = key.partition("/")
    return dataset, video


@dataclass(frozen=True)
class Fold:
    """One fold of a split. Each video is a key of the form `dataset/video`, such as `tvsum/video_1`.

    Attributes:
        train: The videos to train on.
        validation: The videos that choose an epoch or settings. There may be none.
        test: The videos to score.
    """

    train: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    test: tuple[str, ...] = ()

    @property
    def training(self) -> tuple[str, ...]:
        """Every video that a method may learn from: `train` and `validation` together."""
        return self.train + self.validation

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The parts that have videos, by name."""
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}


@dataclass(frozen=True)
class Split:
    """A list of folds. `load_split` and `make_split` return one.

    Attributes:
        name: The split's name.
        dataset: The dataset of the test videos.
        folds: The folds, numbered from 0.
        recipe: The kind, seed and options of a generated split.
        validation_held_out: Whether the split came from a paper's format with `val_keys`. Code that trained on
            such a file kept those videos out of training.

    Example:
        ```python
        split = vb.load_split("canonical", "demo")
        print(len(split.folds), split.digest, split.fold(0).test)
        ```
    """

    name: str
    dataset: str
    folds: tuple[Fold, ...] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict, compare=False)
    validation_held_out: bool = field(default=False, compare=False)

    @cached_property
    def digest(self) -> str:
        """A checksum of each fold's training and test videos.

        Validation videos count as training videos, since each method may choose its own.
        """
        parts = [keys for fold in self.folds for keys in (fold.training, fold.test)]
        return digest(*("\n".join(sorted(set(keys))) for keys in parts))[:8]

    @property
    def datasets(self) -> tuple[str, ...]:
        """The names of all datasets that the folds use."""
        return tuple(sorted({split_key(key)[0] for f in self.folds for key in f.training + f.test}))

    @property
    def reserves_validation(self) -> bool:
        """Whether the validation videos are never trained on: they are a benchmark's own, or a file's `val_keys`."""
        return RESERVED.items() <= self.recipe.items()

    @property
    def kind(self) -> str:
        """The name without its seed."""
        return self.name.partition("-seed")[0]

    @property
    def protocol(self) -> str | None:
        """The name of the protocol that this split's authors score with, if it is not the dataset's own."""
        return dataset_spec(self.dataset).split_protocols.get(self.kind)

    def fold(self, index: int) -> Fold:
        """The fold with this number, counted from 0."""
        if index not in range(len(self.folds)):
            raise InputError(f"The split {self.name!r} has folds 0 to {len(self.folds) - 1}, not {index!r}.")
        return self.folds[index]
