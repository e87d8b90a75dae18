"""Examples without labels, of a dataset's videos or of a lone file. They fetch only what a model reads."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np

from vsumbench.baselines.data import Example, FeatureInfo
from vsumbench.baselines.feature_sets import FeatureNames, FeatureSets
from vsumbench.baselines.model import derived_seed
from vsumbench.baselines.video_inputs import InputName, Timing, VideoInputs
from vsumbench.core.arrays import Array, Floats, Ints, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import MissingDataError
from vsumbench.core.text import Text
from vsumbench.store.library import open_dataset

# An example holds only a key to this, since a dataset has the labels.
_IN_USE: "WeakValueDictionary[str, DatasetExamples]" = WeakValueDictionary()


class DatasetExamples:
    def __init__(self, dataset: Dataset, features: FeatureNames) -> None:
        self.dataset, self._features, self._key = dataset, features, uuid4().hex
        self._timed_text = cache(dataset.timed_text)
        _IN_USE[self._key] = self

    def example(self, id: str, seed: int = 0) -> Example:
        key = f"{self.dataset.name}/{id}"
        return Example(key, None, self.dataset[id].raw_text, video=self.inputs(id, derived_seed(seed, key)))

    def inputs(self, id: str, seed: int | None = None) -> VideoInputs:
        fetch = partial(_fetch, self._key, self.dataset.name, self._features, id)
        return VideoInputs(Timing.of(self.dataset[id]), fetch, seed, offers_features=bool(self._features))

    @cached_property
    def sets(self) -> FeatureSets:
        return FeatureSets.of(self.dataset, self._features)

    def fetch(self, id: str, name: InputName) -> Any:
        if name == "features":
            return self.sets.info, self.sets.example(id)
        if name == "file":
            return self.dataset.video_file(id)
        if name in ("captions", "transcript"):
            return self._timed_text(name)[id]
        if getattr(self.dataset[id], name) is None:
            try:
                self.dataset.require(name)
            except MissingDataError as error:
                raise MissingDataError(f"{error} The model can still answer by step, or in spans of frames.") from None
        if (value := getattr(self.dataset[id], name)) is None:
            raise MissingDataError(f"{self.dataset.name}/{id} has no {name}.")
        return np.array(value) if name == "shots" else value  # a copy, which the model may change


def _fetch(key: str, dataset: str, features: FeatureNames, id: str, name: InputName) -> Any:
    """A worker opens the store for itself."""
    return (_IN_USE.get(key) or DatasetExamples(open_dataset(dataset), features)).fetch(id, name)


def example_of_file(
    path: Path, picks: Ints, text: Text, makers: Mapping[InputName, Callable[[], Any]], times: Floats | None = None
) -> Example:
    """A video file that is in no dataset. `picks` has each step's frame, and `times` each frame's start, if known.

    Each of `makers` is called only if the model reads it. `shots` gives (shots, 2) first and last frames, `captions`
    and `transcript` give cues, and `features` gives a row for each step, and their recipe.
    """
    from vsumbench.builders.seeking import frame_times

    times = frame_times(path) if times is None else times
    timing = Timing("video", len(times) - 1, (len(times) - 1) / times[-1], picks)

    def fetch(name: InputName) -> Any:
        if name == "file":
            return path
        if name not in makers:
            raise MissingDataError(f"The model reads the {name} of {path}, and none are given.")
        return _on_steps(timing, *makers[name]()) if name == "features" else makers[name]()

    return Example("given/video", None, text, video=VideoInputs(timing, fetch, 0, times, offers_features=True))


def _on_steps(timing: Timing, rows: Array, recipe: Mapping[str, Any]) -> tuple[FeatureInfo, Example]:
    origin, width = "made from the file", rows.shape[1]
    info = FeatureInfo(
        name="features", width=width, origin=origin, recipe=dict(recipe), unit="step", size=1, digest=digest(rows)
    )
    return info, Example.of(rows, places=timing.picks / timing.n_frames)
