"""A video and its features as a model knows them. An example leads back to no dataset, and so to no other labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from vsumbench.baselines.video_inputs import VideoInputs
from vsumbench.builders.extractors import recipe as recipes
from vsumbench.core.arrays import Array, Floats, Ints, digest
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, MissingDataError, listed, require_extra, spelled, unknown_name
from vsumbench.core.provenance import Identities
from vsumbench.core.split import split_key
from vsumbench.core.text import Cue, Text
from vsumbench.core.time_base import Unit
from vsumbench.core.video import Video
from vsumbench.store.backings import family
from vsumbench.summary.hold import hold, row_lengths, row_means


@dataclass(frozen=True, eq=False)
class Labels:
    """On the rows of the features, from 0 to 1."""

    target: Floats  # (rows,) the mean annotation
    annotations: Floats  # (annotators, rows)
    ranks_annotators: bool = False  # whether correlations are with each annotator, or with the target
    shots: Ints | None = None  # (shots, 2) first and last frames, for a model that learns from a summary
    edges: Ints | None = None  # (rows + 1,) the frame where each row begins, then the number of frames
    judge: Callable[[Floats], float] | None = None  # a protocol's main metric of (rows,) scores, where it has no tau

    @property
    def ranked(self) -> Floats:
        return self.annotations if self.ranks_annotators else self.target[None]


@dataclass(frozen=True, eq=False)
class Example:
    """One video, or one query about a video, as a model gets it. Each input is fetched when the model first reads it.

    Attributes:
        key: `dataset/video`.
        text: The `query`, `title`, `description` and `category`, as published.
        labels: For a training or validation video: its `target` and `annotations`, on the rows of the features.

    Example:
        ```python
        class Middle(vb.Model):
            def predict(self, example):
                return vb.Spans([(0.45 * example.duration, 0.55 * example.duration)])
        ```
    """

    key: str
    arrays: Mapping[str, Array] | None = field(repr=False)  # features by video id; None: they come from `video`
    text: Text = field(default_factory=Text)
    labels: Labels | None = None
    start: Floats | None = None  # (rows,) another method's scores, for a model that refines them
    places: Floats | None = None  # (rows,) where each row begins, as a share of the video; None: evenly spaced
    class_name: str | None = None  # what the classifier learns
    inputs: Mapping[str, Callable[[], Array]] = field(default_factory=dict, repr=False)  # what reads each, by name
    query: str | None = None  # the input that holds the query's features, which are the same on every row
    video: VideoInputs | None = field(default=None, repr=False)

    @classmethod
    def of(cls, features: Array, text: Text | None = None, places: Floats | None = None) -> "Example":
        return cls("given/video", {"video": features}, text or Text(), places=places)

    @property
    def id(self) -> str:
        return split_key(self.key)[1]

    @property
    def source(self) -> VideoInputs:
        if self.video is None:
            raise InputError("The model reads more of a video than its features. Score a dataset, with `predict`.")
        return self.video

    @property
    def duration(self) -> float:
        """In seconds."""
        return float(self.source.times[-1])

    @property
    def n_frames(self) -> int:
        """The number of frames."""
        return self.source.timing.n_frames

    @property
    def n_steps(self) -> int:
        """The number of steps."""
        return len(self.source.timing.picks)

    @property
    def step_times(self) -> Floats:
        """(steps,) the second at which each step begins."""
        return self.source.times[self.source.timing.picks]

    @property
    def shots(self) -> Ints:
        """(shots, 2) each shot's first and last frame."""
        return np.asarray(self.source["shots"])

    @property
    def shot_times(self) -> Floats:
        """(shots, 2) each shot's start and end, in seconds."""
        return self.source.times[self.shots + np.array([0, 1])]

    @property
    def captions(self) -> Sequence[Cue]:
        """What is shown: each cue has a `start` and `end` in seconds, and its `text`."""
        return tuple(self.source["captions"])

    @property
    def transcript(self) -> Sequence[Cue]:
        """What is said, as cues. It is empty for a video without speech."""
        return tuple(self.source["transcript"])

    @property
    def seed(self) -> int:
        """A seed for this video, from the run's. A model that needs no training and reads it is asked at each seed."""
        return int(self.source["seed"])

    def frames(self, seconds: Iterable[float] | None = None, longest_side: int | None = None) -> list[Array]:
        """The video's pictures, as (height, width, 3) RGB arrays.

        Args:
            seconds: When each picture is shown. By default, at each step.
            longest_side: Larger pictures are shrunk to this many pixels.
        """
        require_extra("build", "av")
        from vsumbench.builders.seeking import pictures_of

        numbers = self.source.timing.picks
        if seconds is not None:
            wanted, times = np.fromiter(seconds, np.float64), self.source.times
            if len(outside := wanted[~((wanted >= 0) & (wanted <= times[-1]))]):
                raise InputError(f"{self.key} lasts {times[-1]:.2f} s, so it has no picture at {outside[0]:g} s.")
            numbers = np.searchsorted(times[:-1], wanted + 1e-6, "right") - 1
        return pictures_of(self.source["file"], self.source.timing.as_video(), numbers.tolist(), longest_side)

    @property
    def row_starts(self) -> Ints:
        """(rows,) the frame at which each row of the features begins."""
        return np.rint(np.asarray(self._with_features.places) * self.n_frames).astype(np.int64)

    @property
    def _with_features(self) -> "Example":
        return self.source["features"][1] if self.arrays is None else self

    def input(self, name: str) -> Floats:
        """(rows, its width) float32: one feature set, as it is stored but on the rows of the first."""
        if self.arrays is None:
            return self._with_features.input(name)
        if name not in self.inputs:
            raise unknown_name("input", name, self.inputs)
        return np.array(self.inputs[name](), np.float32)

    @property
    def features(self) -> Floats:
        """(rows, width) float32. Several sets lie side by side, each with rows of length 1 so that none dominates.

        After a query's features comes their product with each other set, by which even a linear model can match them.
        """
        if self.arrays is None:
            return self._with_features.features
        if len(self.inputs) > 1:
            sets = {name: scaled(self.input(name), "unit") for name in self.inputs}
            query = self.query
            products = [_product(sets[name], sets[query][:1]) for name in sets if name != query] if query else []
            return np.hstack([*sets.values(), *products])
        return np.array(self.arrays[self.id], np.float32)

    @property
    def known_labels(self) -> Labels:
        if self.labels is None:
            raise LookupError(f"The labels of {self.key} are withheld from the model.")
        return self.labels

    def with_labels(self, **changes: Any) -> "Example":
        return replace(self, labels=replace(self.known_labels, **changes))

    def in_memory(self) -> "Example":
        """For a machine that cannot open the store."""
        return self.holding({name: read() for name, read in self.inputs.items()})

    def holding(self, inputs: Mapping[str, Array]) -> "Example":
        first = next(iter(inputs.values())) if inputs else self.features
        readers = {name: partial(np.asarray, rows) for name, rows in inputs.items()}
        return replace(self, arrays={self.id: first}, inputs=readers)


def scaled(features: Floats, how: str) -> Floats:
    """`unit`: rows of length 1. `centred`: those, less their mean over the video."""
    if how == "raw":
        return features
    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    return unit - unit.mean(axis=0) if how == "centred" else unit


def _product(rows: Floats, query: Floats) -> Floats:
    """The elementwise product, scaled to a length of about 1. A query of another width is projected first."""
    width = rows.shape[1]
    if query.shape[1] != width:
        query = scaled(query @ _projection(query.shape[1], width), "unit")
    return rows * query * np.float32(width**0.5)


@cache
def _projection(rows: int, columns: int) -> Floats:
    """Checkpoints depend on it, and NumPy never changes what RandomState draws."""
    return np.random.RandomState(0).standard_normal((rows, columns)).astype(np.float32)


def stretched(values: Array) -> Floats:
    """Linearly onto 0 to 1."""
    values = values.astype(np.float64)
    return (values - values.min()) / (np.ptp(values) or 1)


def in_unit_range(values: Array) -> Floats:
    return (values if values.min() >= 0 and values.max() <= 1 else stretched(values)).astype(np.float32)


def row_scores(values: Array, own_starts: Ints, starts: Ints, n_frames: int) -> Floats:
    """Scores on one set of rows, as the mean over each row of another."""
    return values if np.array_equal(own_starts, starts) else row_means(hold(values, own_starts, n_frames), starts)


def labels_of(video: Video, info: DatasetInfo, starts: Ints) -> Labels:
    # An annotator's own value at the middle of a row; a mean over the row would be a rating that nobody gave.
    middles = starts + row_lengths(starts, video.n_frames) // 2
    frames = video.user_scores if video.user_scores is not None else video.user_summary
    annotations = None if frames is None else in_unit_range(frames)[:, middles]
    steps = video.gtscore if video.gtscore is not None else video.gtsummary
    if steps is not None:
        target = in_unit_range(row_scores(steps, video.picks, starts, video.n_frames))
    elif annotations is not None:
        target = annotations.mean(axis=0)
    else:
        getting = spelled(f"get_data({info.name!r})", f"`vsumbench data get {info.name}`")
        raise MissingDataError(f"{info.name}/{video.id} has no annotations to train on. Import them with {getting}.")
    by_annotator = info.ranks_against == "user_scores" and video.user_scores is not None
    annotations = target[None] if annotations is None else annotations
    return Labels(target, annotations, by_annotator, video.shots, np.append(starts, video.n_frames))


def merged_identities(*parts: Identities) -> dict[str, list[str]]:
    """A key that several parts have keeps the marks of each."""
    marks: dict[str, set[str]] = {}
    for part in parts:
        for key in part:
            marks.setdefault(key, set()).update(part[key])
    return {key: sorted(found) for key, found in marks.items()}


class FeatureInfo(BaseModel):
    name: str
    width: int
    origin: str
    recipe: dict[str, Any]
    unit: Unit  # with `size`, the time base
    size: float
    digest: str
    parts: "list[FeatureInfo] | None" = None  # if it is several sets side by side

    @classmethod
    def side_by_side(cls, parts: Sequence["FeatureInfo"]) -> "FeatureInfo":
        """On the time base of the first."""
        if len(parts) == 1:
            return parts[0]
        products = sum(part.width for part in parts[:-1]) if parts[-1].unit == "query" else 0
        return cls(
            name=",".join(part.name for part in parts),
            width=sum(part.width for part in parts) + products,
            origin="; ".join(part.origin for part in parts),
            recipe={},
            unit=parts[0].unit,
            size=parts[0].size,
            digest=digest(*(part.digest for part in parts)),
            parts=list(parts),
        )

    @classmethod
    def of(cls, features: FeatureSet) -> "FeatureInfo":
        return cls(
            name=features.name,
            width=features.width,
            origin=features.origin,
            recipe=dict(features.recipe),
            unit=features.time_base.unit,
            size=features.time_base.size,
            digest=features.digest,
        )

    @property
    def family(self) -> str:
        """The name without a dataset's: `captions` for `tvsum_captions`."""
        return ",".join(self.widths)

    @property
    def widths(self) -> dict[str, int]:
        """Of each set, by the name under which a model reads it."""
        return {family(part.name): part.width for part in self.parts or [self]}

    @property
    def query(self) -> str | None:
        """The name of the set that stands for the query. It comes last."""
        return family(self.parts[-1].name) if self.parts and self.parts[-1].unit == "query" else None

    def for_provenance(self) -> dict[str, Any]:
        return {"features": self.family, "features_digest": self.digest, "features_origin": self.origin}

    def is_published_as(self, other: "FeatureInfo") -> bool:
        """Whether `other` is a known file of the values that this recipe makes."""
        return other.digest in self.recipe.get("same_as", ())

    def difference(self, other: "FeatureInfo") -> str | None:
        """Why a model of these features cannot read the other ones. Recipes decide; without them, the names."""
        if len(self.widths) != len(other.widths):
            return f"{self.name!r} and {other.name!r} are not the same sets"
        if self.parts and other.parts:
            return next(filter(None, map(FeatureInfo.difference, self.parts, other.parts)), None)
        if (self.unit == "query") != (other.unit == "query"):
            return f"one of {self.name!r} and {other.name!r} stands for queries, and the other for videos"
        if self.width != other.width:
            return f"{self.name!r} has width {self.width} and {other.name!r} {other.width}"
        if self.recipe and other.recipe:
            changed = _recipe_changes(self.recipe, other.recipe)
            return f"the recipes of {self.name!r} and {other.name!r} differ in {listed(changed)}" if changed else None
        if self.is_published_as(other) or other.is_published_as(self):
            return None
        if self.recipe or other.recipe:
            return f"one of {self.name!r} ({self.origin}) and {other.name!r} ({other.origin}) has no recipe"
        if self.family != other.family:
            return f"{self.name!r} and {other.name!r} have different names (if they are alike, import them under one)"
        return None


def features_like(name: str, dataset: Dataset) -> FeatureSet:
    """The set of this name, or else the dataset's only set, which may have the same recipe under another name."""
    try:
        return dataset.features(name)
    except MissingDataError:
        if len(dataset.feature_names) != 1:
            raise
        return dataset.features(dataset.feature_names[0])


def _recipe_changes(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    if one.get("format") == other.get("format") == recipes.FORMAT:
        return recipes.differences(one, other)
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))
