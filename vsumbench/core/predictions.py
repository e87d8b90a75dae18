"""A method's output, as it was handed in. It is checked against a dataset when it is scored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from vsumbench.core.arrays import Floats
from vsumbench.core.choices import FailedRule, Kind, OverBudgetRule, SpanUnit
from vsumbench.core.data_frames import FrameColumns, answers_in, unit_named
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.provenance import Provenance
from vsumbench.core.spans import SPAN, Spans
from vsumbench.core.time_base import TimeBase

if TYPE_CHECKING:
    import pandas as pd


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
        folds: For each fold's number, each video's scores, `Spans` or `Failed`. Without folds, the only key is None.
        time_base: What one value stands for. With None, the length tells steps from frames.
        kind: `"scores"`, `"summary"`, `"spans"` or `"indices"`. With None, they are a summary if every video has
            spans without scores, or a 0 or 1 for each frame.
        dataset: The dataset's name, if the file gives one.
        source: What error messages call these predictions, usually a path.
        meta: Your own notes. vsumbench keeps them and never reads them.
        provenance: How the predictions were made.
        fold_sources: Each fold's file, if the folds came from several files.
        unit: What bare numbers count, if `kind` is `"spans"` or `"indices"`.
        failed: The rule for failed answers, as for `evaluate`, if the predictions declare one themselves.
        over_budget: The same for summaries over the budget.
        column: The field that the values were read from, if it has a name.
        beside: The other fields of the file's videos.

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
    unit: SpanUnit | None = None
    failed: FailedRule | None = None
    over_budget: OverBudgetRule | None = None
    column: str = ""
    beside: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.time_base, TimeBase | None):
            raise InputError(f'Give a time base such as vb.TimeBase("second", 2); found {self.time_base!r}.')
        for name, choices in (
            ("kind", Kind),
            ("unit", SpanUnit),
            ("failed", FailedRule),
            ("over_budget", OverBudgetRule),
        ):
            if getattr(self, name) is not None and getattr(self, name) not in get_args(choices):
                raise unknown_name(f"value of {name}", str(getattr(self, name)), get_args(choices))

    @classmethod
    def from_frame(
        cls,
        frame: "pd.DataFrame",
        *,
        video: str = "video",
        score: str | None = None,
        position: str | None = None,
        start: str | None = None,
        end: str | None = None,
        fold: str | None = None,
        unit: SpanUnit | None = None,
    ) -> "Predictions":
        """Take predictions from a pandas DataFrame, by the names of its columns.

        A name that you leave out is taken from a column called `score`, `start`, `end` or `fold`, and `position`
        from one called `frame`, `step` or `shot`. A row with no start and no end is a failed answer.

        Args:
            frame: A row for each span, for each position, or for each video.
            video: The column of videos' or queries' names.
            score: The column of scores. Without it, the spans or positions are a summary. Without `position` and
                `start`, a cell may hold a video's whole answer; otherwise a video's rows are taken in order.
            position: The column that numbers each score or chosen position, from 0.
            start: The column of the spans' starts.
            end: The column of their ends.
            fold: The column of folds' numbers.
            unit: What starts, ends and positions count. Spans are in seconds by default.

        Returns:
            The predictions.

        Raises:
            InputError: A column is not there, or a video's rows make no answer.

        Example:
            ```python
            import pandas as pd

            frame = pd.DataFrame({"clip": ["video_1", "video_1"], "t0": [2, 9], "t1": [4, 11]})
            print(vb.evaluate(vb.Predictions.from_frame(frame, video="clip", start="t0", end="t1"), "demo").metrics)
            ```
        """
        columns = FrameColumns(video, score, position, start, end, fold).found_in(frame)
        if columns.position and unit is None:
            unit = unit_named(columns.position)
        folds = {
            number: {key: Failed("no start and no end") if answer is None else answer for key, answer in videos.items()}
            for number, videos in answers_in(frame, columns, unit).items()
        }
        per_row = columns.score and not columns.start and not (columns.position and unit == "frame")
        return cls(folds, TimeBase(unit) if unit and per_row else None, source="the data frame")

    @property
    def has_only_failed(self) -> bool:
        """Whether every answer is a `Failed`."""
        return all(isinstance(answer, Failed) for videos in self.folds.values() for answer in videos.values())

    def place(self, fold: int | None, video: str) -> str:
        """Where a video's values are, for a message."""
        if fold in self.fold_sources:
            return f"{self.fold_sources[fold]}: {video}"
        return f"{self.source}: {video}" if fold is None else f"{self.source}: {video} in fold {fold}"


def is_row(values: Any) -> bool:
    """Whether these are meant as one row of numbers, and not as pairs, spans or no answer."""
    if hasattr(values, "shape"):
        return math.prod(values.shape) > 0 and (len(values.shape) != 2 or values.shape[1] not in (2, 3))
    if isinstance(values, str | Mapping | Spans | Failed | None):
        return False
    if not isinstance(values, Sequence):
        return True
    if not values or isinstance(first := values[0], Mapping):
        return False
    if isinstance(first, str):
        return not SPAN.match(first.lstrip())
    is_nested = isinstance(first, Sequence) or len(getattr(first, "shape", ())) > 0
    return not is_nested or len(first) not in (2, 3)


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
