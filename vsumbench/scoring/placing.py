"""A method's checked output for one video, and what is prepared once to turn any output into a summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.choices import OverBudgetRule
from vsumbench.core.errors import InputError, option
from vsumbench.core.predictions import Failed, Predictions
from vsumbench.core.protocol import Protocol
from vsumbench.core.spans import Spans
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Video
from vsumbench.scoring.answer_record import Fate
from vsumbench.scoring.length_hints import length_hint
from vsumbench.store.identity import checksum
from vsumbench.summary.hold import hold, run_starts
from vsumbench.summary.knapsack import knapsacks
from vsumbench.summary.select import ShotMeans, above_threshold, budget_frames, shot_mask, shot_means, top_frames

T = TypeVar("T")
MAX_CLIPS_OFF = 3
MAX_SCORE = 1e30  # sums of larger scores would overflow float32


@dataclass(slots=True)
class Output:
    """A method's checked output for one video."""

    scores: Floats  # as given; ranks come from these, since rescaling can make close scores equal
    scaled: Floats
    starts: Ints
    summary: Mask | None = None  # if the method gave one
    remarks: list[str] = field(default_factory=list)
    uncut: Floats | None = None  # the scores as given, if the protocol cut or padded them
    chosen: tuple[Protocol, Mask] | None = None  # the shots that a protocol last chose
    fates: tuple[Fate, ...] = ()  # what the result counts


class ByStarts(Generic[T]):
    """Caches what was built for the last row starts, since they seldom change between calls."""

    def __init__(self, build: Callable[[Ints], T]) -> None:
        self._build = build
        self._last: tuple[bytes, T] | None = None

    def __call__(self, starts: Ints) -> T:
        # By content, and from a copy: the caller may change the same array in place.
        last, content = self._last, starts.tobytes()
        if last is None or last[0] != content:
            last = self._last = (content, self._build(starts.copy()))
        return last[1]


class Prepared:
    """One video under one protocol."""

    def __init__(self, video: Video, info: DatasetInfo, protocol: Protocol) -> None:
        self.video, self.info, self.protocol = video, info, protocol
        self.capacity = budget_frames(video.n_frames, protocol.budget)
        if protocol.selection == "threshold":
            self.capacity += 1  # the frame that sets the threshold is selected too
        self.measures: dict[type, Any] = {}
        self._checksums: dict[str, str] = {}

    def checksum(self, annotation: str) -> str:
        if annotation not in self._checksums:
            self._checksums[annotation] = checksum(annotation, self.video.annotations[annotation])
        return self._checksums[annotation]

    @cached_property
    def shots(self) -> Ints:
        assert self.video.shots is not None
        return self.video.shots

    @cached_property
    def shot_lengths(self) -> Ints:
        return self.shots[:, 1] - self.shots[:, 0] + 1

    @cached_property
    def shot_means(self) -> ByStarts[ShotMeans]:
        shots = self.shots
        if self.protocol.shot_values == "inclusive":
            shots = np.minimum(shots + np.array([0, 1]), self.video.n_frames - 1)
        return ByStarts(partial(ShotMeans, shots))

    def chosen_shots(self, output: Output) -> Mask:
        if output.chosen is None or output.chosen[0] is not self.protocol:
            choose_shots([self], [output])
        assert output.chosen is not None
        return output.chosen[1]

    def summary(self, output: Output) -> Mask:
        """The frames that the protocol selects."""
        if output.summary is not None:
            return output.summary
        if self.protocol.selection != "knapsack":
            select = above_threshold if self.protocol.selection == "threshold" else top_frames
            return select(hold(output.scores, output.starts, self.video.n_frames), self.protocol.budget)
        return shot_mask(self.shots[self.chosen_shots(output)], self.video.n_frames)


class Placed(NamedTuple):
    fold: int | None
    prepared: Prepared
    output: Output


def choose_shots(videos: Sequence[Prepared], outputs: Sequence[Output]) -> None:
    """Solve the knapsacks of many outputs together, ahead of `chosen_shots`."""
    layouts = [video.shot_means(output.starts) for video, output in zip(videos, outputs, strict=True)]
    values = shot_means(layouts, [output.scaled for output in outputs], videos[0].protocol.shot_values == "thousandths")
    masks = knapsacks(values, [video.shot_lengths for video in videos], [video.capacity for video in videos])
    for video, output, mask in zip(videos, outputs, masks, strict=True):
        output.chosen = video.protocol, mask


_prepared: WeakKeyDictionary[Video, list[Prepared]] = WeakKeyDictionary()


def prepare(video: Video, info: DatasetInfo, protocol: Protocol) -> Prepared:
    known = _prepared.get(video) or _prepared.setdefault(video, [])
    for prepared in known:
        if (prepared.info, prepared.protocol) == (info, protocol):  # quicker than hashing them
            return prepared
    # Hold a copy that shares the arrays. Holding the key itself would keep it alive for ever.
    known.append(Prepared(replace(video), info, protocol))
    return known[-1]


def sigmoid(scores: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -scores))


def _minmax(scores: Floats) -> Floats:
    low, high = scores.min(), scores.max()
    return (scores - low) / (high - low) if high > low else np.full_like(scores, 0.5)


RESCALE: dict[str, Callable[[Floats], Floats]] = {"sigmoid": sigmoid, "minmax": _minmax}


class LengthError(InputError):
    """A video's values fit neither its steps nor its frames."""

    def __init__(self, found: str, advice: str = "") -> None:
        super().__init__(f"{found} {advice}".strip())
        self.found = found


def checked_output(
    predictions: Predictions, fold: int | None, prepared: Prepared, rescale: str | None, knapsack: bool
) -> Output:
    """One video's output in aligned predictions. `knapsack` says whether a summary will be made of it."""
    video, protocol, base = prepared.video, prepared.protocol, predictions.time_base
    values, where = predictions.folds[fold][video.id], predictions.place(fold, video.id)
    if isinstance(values, Failed):
        # Under some protocols equal scores would select frames, and no answer must earn nothing.
        zero, nothing = np.zeros(1), np.zeros(video.n_frames, bool)
        return Output(zero, zero, np.zeros(1, np.int64), nothing, fates=("failed",))
    if isinstance(values, Spans):
        values = values.on_frames(video)
        values = np.sign(values) if predictions.kind == "summary" else values
        starts = run_starts(values)
        rows = values[starts], starts
    else:
        if protocol.lengths == "clips" and base is None and len(values) not in (video.n_steps, video.n_frames):
            base = TimeBase("second", protocol.clip_seconds)
        if (
            protocol.lengths == "cut-or-pad"
            and predictions.kind != "summary"
            and _is_a_few_clips_off(len(values), video, base)
        ):
            fitted = np.pad(values, (0, max(video.n_steps - len(values), 0)))[: video.n_steps]
            return replace(_scores_output(fitted, fitted, video.picks, rescale, knapsack, where), uncut=values)
        rows = _rows(values, video, base, predictions, where)
    if predictions.kind == "summary":
        return _summary_output(values, *rows, prepared, predictions.over_budget, where)
    return _scores_output(values, *rows, rescale, knapsack, where)


def _is_a_few_clips_off(rows: int, video: Video, base: TimeBase | None) -> bool:
    """Feature extractors differ by a clip or two. A larger difference means another rate, which must be declared."""
    if base is None and rows == video.n_frames:
        return False
    per_step = base is None or list(base.score_lengths(video)[:2]) == [video.n_steps]
    return per_step and 0 < abs(rows - video.n_steps) <= MAX_CLIPS_OFF


def _rows(
    values: Floats, video: Video, time_base: TimeBase | None, predictions: Predictions, where: str
) -> tuple[Floats, Ints]:
    if time_base is not None:
        if misfit := time_base.misfit(video, len(values)):
            raise LengthError(f"{where} {misfit}.")
        return time_base.placed(values, video)
    if len(values) == video.n_steps:
        return values, video.picks
    if len(values) == video.n_frames:
        starts = run_starts(values)
        return values[starts], starts
    per_frame = f" or {video.n_frames} (one per frame)" if video.n_frames != video.n_steps else ""
    raise LengthError(
        f"{where} has {len(values)} values; it needs {video.n_steps} (one per step){per_frame}.",
        f"Nothing is padded or trimmed. {length_hint(values, video, predictions)}",
    )


def _scores_output(
    values: Floats, scores: Floats, starts: Ints, rescale: str | None, knapsack: bool, where: str
) -> Output:
    """`values` are as given, and `scores` as they were placed on the video."""
    low, high = scores[scores.argmin()], scores[scores.argmax()]  # several times quicker than min and max
    if max(high, -low) > MAX_SCORE:
        position = np.abs(values).argmax()
        raise InputError(f"{where} has {values[position]:g} at position {position}; the limit is {MAX_SCORE:g}.")
    if low < 0 and knapsack and rescale is None:
        raise InputError(
            f"{where} has negative scores ({low:g} at position {values.argmin()}), and the knapsack never takes "
            f"a shot below 0. Use {option('rescale', 'sigmoid')} for logits, or {option('rescale', 'minmax')}. "
            f"Rank metrics alone need neither: {option('metrics', 'kendall,spearman')}."
        )
    scores = scores.copy()  # the result reads them again for its shifted row, when the caller may have changed them
    scaled = RESCALE[rescale](scores) if rescale else scores
    return Output(scores, scaled, starts, fates=("flat",) if low == high else ())


def _summary_output(
    values: Floats, rows: Floats, starts: Ints, prepared: Prepared, rule: OverBudgetRule | None, where: str
) -> Output:
    video, protocol = prepared.video, prepared.protocol
    if (odd := (values != 0) & (values != 1)).any():
        raise InputError(f"{where} is a summary, but has {values[odd.argmax()]:g} at position {odd.argmax()}.")
    summary = hold(rows >= 0.5, starts, video.n_frames)
    size = int(summary.sum())
    fates: list[Fate] = [] if size else ["flat"]
    if protocol.selection == "knapsack" and video.shots is not None:
        # Whole shots stay the dataset's if they are then trimmed, or if they are given only to the nearest step.
        seen = video.picks if starts is video.picks else np.arange(video.n_frames)
        shot = np.sort(video.shots + np.array([0, 1]), axis=None).searchsorted(seen, "right")
        if (np.diff(summary[seen]) & (np.diff(shot) == 0)).any():
            fates.append("own_segments")
    if size > prepared.capacity:
        if rule is None:
            raise InputError(
                f"{where} is a summary of {size / video.n_frames:.1%} of the video ({size} frames), over the budget "
                f"of {protocol.budget:.0%} ({prepared.capacity} frames). Shorten it, or give "
                f"{option('over_budget', 'trim')} to drop its last frames. {option('as_scores', True)} has the "
                "protocol select from it instead."
            )
        summary[np.flatnonzero(summary)[prepared.capacity :]] = False
        starts = run_starts(summary)
        rows = summary[starts].astype(np.float64)
        fates.append("trimmed")
    return Output(rows, rows, starts, summary, fates=tuple(fates))
