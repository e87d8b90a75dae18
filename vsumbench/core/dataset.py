"""A dataset: its videos and its feature sets, each read on first use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, Floats, Ints
from vsumbench.core.catalog import Catalog, DatasetInfo
from vsumbench.core.errors import InputError, MissingDataError, UnknownNameError, listed, option, spelled
from vsumbench.core.text import Cue
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Video


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """A matrix of features for each video of a dataset. `Dataset.features` returns one.

    `features[video]` reads one float32 array of shape (rows, width). Nothing is kept in memory.

    Attributes:
        name: The set's name, such as `googlenet`.
        width: The number of values in a row.
        time_base: What one row stands for.
        origin: Where the features came from, in words.
        digest: A checksum of the features.
        dataset: The dataset that they belong to.
        recipe: How they were computed. It is empty for imported features.

    Example:
        ```python
        features = vb.load("demo").features()
        print(features.name, features.time_base, features["video_1"].shape)
        ```
    """

    name: str
    width: int
    time_base: TimeBase
    origin: str
    digest: str
    dataset: "Dataset" = field(repr=False)
    arrays: Mapping[str, Array] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    marks: Mapping[str, str | None] | None = field(default=None, repr=False)  # identify each video by its rows

    @property
    def ids(self) -> tuple[str, ...]:
        """The videos that have these features."""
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
        """The first frame of each row of the video `key`, whose matrix has `rows` rows."""
        return self.time_base.starts(self.dataset[key], rows)


@dataclass(frozen=True, eq=False)
class TimedText(Mapping[str, tuple[Cue, ...]]):
    """A dataset's captions or transcript: each video's cues by their start, read when you ask for them.

    A cue has `start` and `end` in seconds, and `text`. A video in which nothing is said has no cues.

    Attributes:
        name: `captions` or `transcript`.
        origin: Where the text came from, in words.
        digest: A checksum of the text.
        recipe: How a model wrote it. It is empty for imported text.
    """

    name: str
    origin: str
    digest: str
    recipe: Mapping[str, Any]
    catalog: Catalog = field(repr=False)
    rows: Mapping[str, Sequence[Sequence[Any]]] = field(repr=False)

    def __getitem__(self, key: str) -> tuple[Cue, ...]:
        id = self.catalog.resolve(key)
        if id not in self.rows:
            name = self.catalog.info.name
            raise UnknownNameError(f"{name} has no {self.name} for {id}. {how_to_add_timed_text(name, self.name)}")
        return tuple(Cue(*row) for row in self.rows[id])

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def how_to_add_timed_text(dataset: str, name: str) -> str:
    call = f"vb.add_timed_text({dataset!r}, path, {name!r})"
    return f"Add the text with `{spelled(call, f'vsumbench data add-timed-text {dataset} PATH --name {name}')}`."


class Dataset(ABC):
    """Videos with their annotations and features. `load` returns one.

    Iterating gives each `Video`. `dataset[key]` takes a video's id, or any other name of it, such as its file name.

    Attributes:
        catalog: The list of videos, with what is known of them without a download.

    Example:
        ```python
        demo = vb.load("demo")
        print(len(demo), demo.feature_names, demo["video_1"].n_steps)
        ```
    """

    catalog: Catalog

    @property
    def info(self) -> DatasetInfo:
        """The title, credit, licence and default protocol."""
        return self.catalog.info

    @property
    def name(self) -> str:
        """The name that `load` takes."""
        return self.info.name

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids of all videos, in order."""
        return self.catalog.ids

    @property
    @abstractmethod
    def feature_names(self) -> tuple[str, ...]:
        """The names of the stored feature sets."""

    @abstractmethod
    def features(self, name: str | None = None) -> FeatureSet:
        """A feature set by name. The default is the one that came with the dataset's shots."""

    @property
    def timed_text_names(self) -> tuple[str, ...]:
        """Which of `captions` and `transcript` are stored."""
        return ()

    def timed_text(self, name: str) -> TimedText:
        """The videos' `"captions"` or `"transcript"`. Those of TVSum and SumMe download when first needed."""
        raise MissingDataError(f"{self.name} has no {name}.")

    def video_file(self, key: str) -> Path:
        """The path of a video's file. If none is linked, a `MissingDataError` says how to get it."""
        raise MissingDataError(f"{self.name} has no video files.")

    @abstractmethod
    def video(self, id: str) -> Video:
        """The video with exactly this id. This is quicker than `dataset[key]`."""

    @abstractmethod
    def holds(self, field: str) -> bool:
        """Whether every labelled video has this field."""

    def _fetch(self, field: str) -> None:
        raise MissingDataError(f"{self.name} has no {field}.")

    def require(self, *fields: str) -> "Dataset":
        """Make sure that the videos have these fields, and download them if necessary.

        Args:
            *fields: Fields or annotations of `Video`, such as `"shots"` and `"user_summary"`, or `"text"` for the
                published text.

        Returns:
            This dataset.

        Raises:
            MissingDataError: A field is not stored and cannot be downloaded.
        """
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


def query_sets(dataset: Dataset) -> list[FeatureSet]:
    """The stored sets that have a row for each item's query."""
    return [each for each in map(dataset.features, dataset.feature_names) if each.time_base.unit == "query"]


def chosen_sets(dataset: Dataset, names: str | Sequence[str] | None) -> tuple[FeatureSet, ...]:
    """The sets that a name, `a,b` or a list names, with the queries' last. None names the default ones."""
    if isinstance(names, str) and names not in dataset.feature_names:
        names = [name.strip() for name in names.split(",") if name.strip()]
    wanted = [names] if isinstance(names, str) else names
    sets = list(map(dataset.features, wanted)) if wanted else [dataset.features(), *query_sets(dataset)]
    queries = [each for each in sets if each.time_base.unit == "query"]
    if len(queries) > 1 or queries == sets:
        raise InputError(
            f"A model reads features of the video, and at most one set of the query's; found "
            f"{listed(each.name for each in sets)}. Choose with {option('features')}."
        )
    return tuple(sorted(sets, key=lambda each: each in queries))
