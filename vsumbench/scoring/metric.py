"""What a metric is, and the measure that computes it for one video."""

import math
import re
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from numbers import Real
from typing import ClassVar, Self, get_args

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.arrays import Array, Floats, digest
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.choices import Judged
from vsumbench.core.errors import InputError, one_line, unknown_name
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import FIELDS, Video
from vsumbench.report.cells import Cell
from vsumbench.scoring.placing import Output, Placed, Prepared, choose_shots
from vsumbench.scoring.significance import bootstrap_intervals
from vsumbench.store.identity import holds_standard, is_standard
from vsumbench.summary.batches import in_batches
from vsumbench.summary.hold import hold

Values = Sequence[float | None]
"""One for each metric of a measure; None where it is undefined for the video."""

HUMAN, OTHERS_MEAN, PUBLISHED_HUMAN = "human", "other annotators' mean", "human, as published"
GROUND_TRUTH, UNIFORM, RANDOM, CONSTANT, SHIFTED = "ground truth", "uniform", "random", "constant", "shifted"

# A metric cannot take the name of a table's other columns.
_RESERVED = (
    "fold",
    "video",
    "group",
    "category",
    "name",
    "method",
    "seed",
    "epoch",
    "held_out",
    "protocol",
    "signature",
    "notes",
    "rank",
)


@dataclass(frozen=True)
class Metric:
    """A value for each video, which is averaged over a fold's videos and then over folds.

    Pass a metric of your own as `metrics=` or `select_by=`. It gets random, constant and ground-truth reference rows,
    and does not change the signature.

    Attributes:
        name: The key in `result.metrics`, JSON and CSV: up to 40 lower-case letters, digits and underscores.
        function: Called as `function(values, video)`, where `values` has one value for each frame. It returns a
            number, or None if the metric is undefined for that video. Such a video is left out of the mean, and
            counted in a note. Built-in metrics have no function here.
        higher_is_better: The direction that rankings, tests and the choice of epoch follow.
        label: The heading in tables. By default the name.
        aliases: Other names for the metric.
        needs: The fields of `Video` that the function reads. They are downloaded if they are missing.
        judges: What `values` is: the predicted `"scores"`, or the mask of the frames in the protocol's `"summary"`.
        share: Whether the value is a fraction that tables may show in percent.
        detail: Whether a built-in metric is left out of tables unless it is asked for.
        chance: What random scores get, if that is known. Otherwise it is measured.
        human: Called as `human(video)`, to give the annotators' own value for the human reference row.

    Example:
        ```python
        def squared_error(frame_scores, video):
            return ((frame_scores[video.picks] - video.gtscore) ** 2).mean()


        error = vb.Metric("mse", squared_error, higher_is_better=False, needs=("gtscore",))
        demo = vb.load("demo")
        scores = {video.id: video.gtscore / 2 for video in demo}
        print(vb.evaluate(scores, demo, metrics=["kendall", error]).metrics)
        ```
    """

    name: str
    function: Callable[[Array, Video], float | None] | None = None
    _: KW_ONLY
    higher_is_better: bool
    label: str = ""
    aliases: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    judges: Judged = "scores"
    share: bool = False
    detail: bool = False
    chance: float | None = None
    human: Callable[[Video], float | None] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_@.]{0,39}", self.name) or self.name in _RESERVED:
            raise InputError(f"{self.name!r} cannot name a metric. Choose another name, of a-z, 0-9 and '_'.")
        object.__setattr__(self, "label", one_line(self.label or self.name, "A metric's label"))
        object.__setattr__(self, "needs", (self.needs,) if isinstance(self.needs, str) else tuple(self.needs))
        if self.judges not in get_args(Judged):
            raise unknown_name("value of judges", self.judges, get_args(Judged))
        for field in self.needs:
            if field not in FIELDS:
                raise unknown_name("field of a video", field, sorted(FIELDS))

    def merit(self, value: float) -> float:
        """The value, negated if lower is better. A higher merit is always better."""
        return value if self.higher_is_better else -value

    def cell(self, value: float | None, low: float | None = None, high: float | None = None) -> Cell | None:
        """The value and its interval as a table's cell, or None if there is no value."""
        return None if value is None else Cell(value, low, high, self.share)

    def interval(self, values: Floats, weights: Floats, level: float, resamples: int, seed: int) -> Sequence[float]:
        """The ends of an interval for the weighted mean of two or more videos' values."""
        return bootstrap_intervals(values[:, None], weights, level, resamples, seed)[0].tolist()


share_metric = partial(Metric, higher_is_better=True, share=True)


class Measure(ABC):
    """Computes metrics that read the same annotations.

    An instance serves one video under one protocol, and may keep whatever speeds up the next call.
    """

    name: ClassVar[str]  # in the signature
    title: ClassVar[str]  # in messages
    metrics: ClassVar[tuple[Metric, ...]]
    signed: ClassVar[bool] = True  # only a protocol's own metrics join its signature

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
    def __call__(self, output: Output) -> Values: ...

    @classmethod
    def of_many(cls, measures: Sequence[Self], outputs: Sequence[Output]) -> Sequence[Values]:
        """Each measure's values for its output, under one protocol. Override it if a batch can be scored faster."""
        return [measure(output) for measure, output in zip(measures, outputs, strict=True)]

    def known_rows(self) -> Mapping[str, Values | None]:
        """Reference rows that the measure computes itself, such as the human row. None leaves a row out."""
        return {}

    def known_rows_read(self) -> Sequence[object]:
        """What the known rows depend on, beyond the fingerprint, `gtscore` and `user_summary`."""
        return ()

    def chance(self) -> Values | None:
        """What random scores get on average, where that is known without drawing any."""
        return None

    @cached_property
    def checksums(self) -> dict[str, str]:
        fields = self.needs(self.prepared.info, self.protocol)
        return {name: self.prepared.checksum(name) for name in fields if name in ANNOTATIONS}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything about the video that the values depend on."""
        return digest(self.video.id, self.video.n_frames, *self.depends_on())

    def depends_on(self) -> Sequence[object]:
        return [*self.checksums.values()]

    @cached_property
    def nonstandard(self) -> list[str]:
        """The fields that differ from the dataset's standard ones."""
        dataset, id = self.prepared.info.name, self.video.id
        odd = [name for name, found in self.checksums.items() if not is_standard(dataset, id, name, found)]
        return [name for name in odd if not holds_standard(dataset, id, name, getattr(self.video, name))]


def measure_batch(
    kinds: Sequence[type[Measure]], videos: Sequence[Prepared], outputs: Sequence[Output]
) -> list[Sequence[Values]]:
    """For each kind of measure, its values for each output of a batch."""
    info, protocol = videos[0].info, videos[0].protocol
    selects = protocol.selection == "knapsack" and any(output.summary is None for output in outputs)
    if selects and any(kind.judges_summary(info, protocol) for kind in kinds):
        choose_shots(videos, outputs)
    return [kind.of_many([kind.of(video) for video in videos], outputs) for kind in kinds]


def with_values(
    outputs: Iterable[Placed], measures: Sequence[type[Measure]], metrics: Sequence[Metric]
) -> Iterator[tuple[Placed, dict[str, float]]]:
    """Each output, with the values of those `metrics` that are defined for it. Short videos are scored in batches."""
    wanted = {metric.name for metric in metrics}
    for batch in in_batches(outputs, lambda placed: placed.prepared.video.n_frames):
        scored: list[dict[str, float]] = [{} for _ in batch]
        by_measure = measure_batch(measures, [each.prepared for each in batch], [each.output for each in batch])
        for measure, found in zip(measures, by_measure, strict=True):
            for position, metric in enumerate(measure.metrics):
                if metric.name not in wanted:
                    continue
                for by_name, values in zip(scored, found, strict=True):
                    if (value := values[position]) is not None:
                        by_name[metric.name] = value
        yield from zip(batch, scored, strict=True)


def own_measure(metric: Metric) -> type[Measure]:
    """The measure that calls a metric's own function."""

    class Own(Measure):
        name, title, metrics, signed = metric.name, metric.label, (metric,), False

        @classmethod
        def of(cls, prepared: Prepared) -> Self:
            return cls(prepared)

        @staticmethod
        def needs(info: DatasetInfo, protocol: Protocol) -> tuple[str, ...]:
            return (*(summary_needs(protocol) if metric.judges == "summary" else ()), *metric.needs)

        @staticmethod
        def judges_summary(info: DatasetInfo, protocol: Protocol) -> bool:
            return metric.judges == "summary"

        def __call__(self, output: Output) -> Values:
            assert metric.function is not None
            if metric.judges == "summary":
                return self._checked(metric.function(self.prepared.summary(output).copy(), self.video))
            return self._checked(metric.function(hold(output.scaled, output.starts, self.video.n_frames), self.video))

        def known_rows(self) -> Mapping[str, Values | None]:
            return {HUMAN: self._checked(metric.human(self.video)) if metric.human else None}

        def chance(self) -> Values | None:
            return None if metric.chance is None else [metric.chance]

        def _checked(self, value: object) -> Values:
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(
                    f"The metric {metric.name} gave {value!r:.60} for {self.video.id}. It should give one finite "
                    "number, or None where it is undefined."
                )
            return [None if value is None else float(value)]

    return Own


def summary_needs(protocol: Protocol) -> tuple[str, ...]:
    return ("shots",) if protocol.selection == "knapsack" else ()
