"""A method's output, as it was handed in. It is checked against a dataset when it is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.choices import Kind
from vsumbench.core.errors import InputError
from vsumbench.core.provenance import Provenance
from vsumbench.core.spans import Spans
from vsumbench.core.time_base import TimeBase


@dataclass(frozen=True)
class Failed:
    """Stands in the place of a video's scores or spans, where the method gave no usable answer.

    Scoring refuses it unless you give `failed="flat"`, and then counts it. In JSON it is `{"failed": REASON}`.

    Attributes:
        reason: What went wrong, such as `"no times in the reply"`.

    Example:
        ```python
        print(vb.Failed("the request timed out"))
        ```
    """

    reason: str = "no answer"


Answer = Floats | Spans | Failed
"""What a method says about one video."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """A method's predictions as they were read. Scoring checks them against a dataset.

    Attributes:
        folds: For each fold's number, the values by video. Without folds, the only key is None.
        time_base: What one value stands for. With None, the length tells steps from frames.
        kind: `"scores"` or `"summary"`. With None, they are a summary if every video has a 0 or 1 for each frame.
        dataset: The dataset's name, if the file gives one.
        source: What error messages call these predictions, usually a path.
        meta: Your own notes. vsumbench keeps them and never reads them.
        provenance: How the predictions were made.
        fold_sources: Each fold's file, if the folds came from several files.
        column: The field that the values were read from, if it has a name.

    Example:
        ```python
        demo = vb.load("demo")
        predictions = vb.Predictions({None: {video.id: video.gtscore for video in demo}}, kind="scores")
        print(vb.evaluate(predictions, demo).metrics)
        ```
    """

    folds: Mapping[int | None, Mapping[str, Any]] = field(repr=False)
    time_base: TimeBase | None = None
    kind: Kind | None = None
    dataset: str | None = None
    source: str = "predictions"
    meta: Mapping[str, Any] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    fold_sources: Mapping[int | None, str] = field(default_factory=dict, repr=False)
    column: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.time_base, TimeBase | None):
            raise InputError(f'Give a time base such as vb.TimeBase("second", 2); found {self.time_base!r}.')

    def place(self, fold: int | None, video: str) -> str:
        """Where a video's values are, for a message."""
        if fold in self.fold_sources:
            return f"{self.fold_sources[fold]}: {video}"
        return f"{self.source}: {video}" if fold is None else f"{self.source}: {video} in fold {fold}"


def as_scores(values: Any, where: str) -> Floats:
    """One row of finite float64 numbers, from a list, array or tensor of shape (T,), (T, 1) or (1, T)."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{where} is a list of uneven lists. Give one number per step or frame.") from None
    if array.ndim == 0 or array.size != max(array.shape) or not array.size:
        raise InputError(f"{where} has shape {array.shape}. Give one number per step or frame.")
    if array.dtype.kind not in "biuf":
        # NumPy turns a list with one string into all strings, so look at what was handed in.
        for position, value in enumerate(np.asarray(values, dtype=object).ravel()):
            value = value.item() if isinstance(value, np.generic) else value
            if not isinstance(value, int | float) or abs(value) > 1e300:
                found = "null" if value is None else repr(value)[:40]
                raise InputError(f"{where} has {found} at position {position}. Scores must be numbers.")
    scores = array.astype(np.float64, copy=False).reshape(-1)
    if not np.isfinite(scores).all():
        position = int(np.argmin(np.isfinite(scores)))
        raise InputError(f"{where} has {scores[position]} at position {position}. Scores must be finite.")
    return scores
