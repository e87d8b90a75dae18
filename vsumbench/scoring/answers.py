"""What each video's answer is: scores, spans or a failure. Whatever is ambiguous is refused until it is declared."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.choices import Kind, SpanUnit
from vsumbench.core.errors import InputError, MissingDataError, counted, listed, option, options
from vsumbench.core.predictions import Answer, Failed, Predictions, as_scores, is_row
from vsumbench.core.span_tables import refuse_fractions, span_objects
from vsumbench.core.spans import PastEndError, Spans
from vsumbench.core.time_base import MAX_FRAMES_OFF, TimeBase
from vsumbench.core.video import Video
from vsumbench.formats.span_predictions import check_unread
from vsumbench.scoring.request import Request

Answers = dict[int | None, dict[str, Answer]]
_MOST_ROWS_SHORT = 2  # a sampler drops the last frames that do not fill its window


class UnusableError(InputError):
    """An answer that is the method's fault, and that a rule for failed answers may count."""


def read_answers(given: Predictions, request: Request, notes: list[str]) -> Predictions:
    """Each value becomes an array, `Spans` or `Failed`, and the kind `scores` or `summary`. The keys are ids."""
    # A trained model's file declares its time base and kind. The options apply to the other files of a comparison.
    if given.time_base is not None and given.provenance.features is not None:
        request = replace(request, kind=None, unit=None, time_base=None)
    elif given.kind == "scores" and request.kind in ("spans", "indices"):
        request = replace(request, kind=None, unit=None)
    if request.failed or request.over_budget:
        given = replace(
            given, failed=request.failed or given.failed, over_budget=request.over_budget or given.over_budget
        )
    reader = _Reader(given, request)
    folds = {
        fold: {id: reader.answer(raw, fold, id) for id, raw in videos.items()} for fold, videos in given.folds.items()
    }
    reader.check(folds)
    time_base = reader.time_base(folds)
    if reader.unread:
        notes.append(f"Not read, beside the spans: {listed(map(repr, sorted(reader.unread)))}.")
    kind = _kind_of(folds, reader, time_base)
    if time_base is not None and time_base.unit == "shot":
        with suppress(MissingDataError):  # the time base says what to give instead
            request.dataset.require("shots")
    return replace(given, folds=folds, time_base=time_base, kind=kind, unit=None)


class _Reader:
    def __init__(self, given: Predictions, request: Request) -> None:
        self.given, self.request = given, request
        self.kind, self.unit = request.kind or given.kind, given.unit or request.unit
        self.unread: set[str] = set()
        self._unusable: list[UnusableError] = []
        self._first_frames: dict[str, Ints] = {}  # of (frame, score) pairs
        self._bare_ends: list[float] = []  # of spans that are in seconds only by default

    def answer(self, raw: Any, fold: int | None, id: str) -> Answer:
        where = self.given.place(fold, id)
        if self.kind != "indices" and is_row(raw):
            if self.kind == "spans" and self.request.kind == "spans":
                raise InputError(f"{where} is one list of numbers. Give each span as [start, end].")
            return as_scores(raw, where)
        try:
            found = self._other_answer(raw, id, where)
            return self._within_video(found, id, where) if isinstance(found, Spans) else found
        except UnusableError as error:
            if self.given.failed is None:
                raise InputError(f"{error} {_failed_hint()}") from None
            self._unusable.append(error)
            return Failed(str(error).removeprefix(f"{where}: "))

    def _other_answer(self, raw: Any, id: str, where: str) -> Answer:
        if isinstance(raw, Spans | Failed):
            return raw
        if isinstance(raw, Mapping) and "failed" in raw:
            return Failed(str(raw["failed"]))
        raw = raw.tolist() if hasattr(raw, "tolist") else raw
        if raw is None or (isinstance(raw, str | list | tuple) and not raw):
            return Failed("it is empty")
        items = list(raw) if isinstance(raw, list | tuple) else [raw]
        if all(isinstance(item, Mapping) for item in items):
            return self._of_objects(items, where)
        if isinstance(items[0], str) or (isinstance(items[0], list | tuple) and ":" in str(items[0])):
            return _spans(items, "second" if ":" in str(items) else self.unit or "second", where)
        if self.kind == "indices":
            indices = as_scores(raw, where)
            unit = self._declared_unit(where)
            if (odd := (indices % 1 != 0) | (indices < 0)).any():
                raise InputError(f"{where} has {indices[odd.argmax()]:g}, which is no number of a {unit}.")
            return Spans(np.column_stack((indices, indices + 1)), unit)
        if self.kind == "spans":
            return _spans(items, self._declared_unit(where), where)
        return self._of_pairs(items, id, where)

    def _declared_unit(self, where: str) -> SpanUnit:
        if self.unit is None:
            raise InputError(
                f"{where} has bare numbers. Say with {option('unit')} if they count seconds, frames, steps or shots."
            )
        return self.unit

    def _of_objects(self, objects: list[Mapping[str, Any]], where: str) -> Spans:
        try:
            table = span_objects(objects, where, {})
        except InputError as error:
            raise UnusableError(str(error)) from None
        check_unread(table, where)
        if table.blank:
            raise UnusableError(f"{table.blank[0][0]} has no start and no end.")
        self.unread.update(table.unread)
        if table.unit is None and self.unit is None:
            self._bare_ends += [row.end for row in table.rows]
        return _spans([row.span for row in table.rows], table.unit or self.unit or "second", where)

    def _within_video(self, spans: Spans, id: str, where: str) -> Spans:
        dataset = self.request.dataset
        needed = {"second": "fps", "shot": "shots"}.get(spans.unit)
        if needed and getattr(dataset.video(id), needed) is None:
            with suppress(MissingDataError):  # `frame_bounds` says what to give instead
                dataset.require(needed)
        video = dataset.video(id)
        try:
            spans.frame_bounds(video)
        except PastEndError as error:
            hint = "They count from 0."
            if spans.unit == "second":
                could_be_frames = not (spans.bounds % 1).any() and spans.bounds.max() <= video.n_frames
                hint = f"If the numbers are frames, give {option('unit', 'frame')}." if could_be_frames else ""
            raise UnusableError(f"{where}: {error} {hint}".strip()) from None
        return spans

    def _of_pairs(self, items: list[Any], id: str, where: str) -> Floats:
        """(frame, score) pairs, if nothing else fits them."""
        video = self.request.dataset.video(id)
        if len(items) == 1 and np.size(items[0]) in (video.n_steps, video.n_frames):  # shape (1, T), of a tiny video
            return as_scores(items, where)
        table = _table(items, where)
        frames, gaps = table[:, 0] - table[0, 0], np.diff(table[:, 0])
        even = table.shape[1] == 2 and table[0, 0] in (0, 1) and not (frames % 1).any()
        even = even and len(gaps) > 0 and gaps.min() >= 1 and np.ptp(gaps) <= 1
        if table.shape[1] > 1 and (table[:, 1] >= table[:, 0]).all() and not (even and self.kind == "scores"):
            raise InputError(_ambiguous(table, video, where, bool(even)))
        if not even:
            raise InputError(
                f"{where} has shape {table.shape}. Give one number per step or frame, or (frame, score) pairs whose "
                "frames rise evenly from 0."
            )
        if gaps.max() == 1:  # the rows are only numbered, so their count says what they are
            return table[:, 1]
        last_row = video.n_frames - frames[-1]
        if not 0 < last_row <= max((_MOST_ROWS_SHORT + 1) * gaps.max(), MAX_FRAMES_OFF):
            fitting = TimeBase("frame", gaps.max()).lengths_in_words(video)
            raise InputError(
                f"{where} has {len(table)} values, up to frame {frames[-1]:.0f} of {video.n_frames}, but a row per "
                f"{gaps.max():.0f} frames makes {fitting}."
            )
        if not np.array_equal(self._first_frames.setdefault(id, frames.astype(np.int64)), frames):
            raise InputError(f"{where} has scores of other frames than in another fold. Use the same frames.")
        return table[:, 1]

    def check(self, folds: Answers) -> None:
        refuse_fractions(self._bare_ends, self.given.source)
        answers = [(id, answer) for videos in folds.values() for id, answer in videos.items()]
        failed = [f"{id} ({answer.reason:.200})" for id, answer in answers if isinstance(answer, Failed)]
        if failed and self.given.failed is None:
            raise InputError(
                f"{self.given.source} has {counted(len(failed), 'failed answer')}: {listed(failed, 3)}. "
                f"{_failed_hint()}"
            )
        if len(self._unusable) > 1 and len(failed) == len(answers):  # more likely a wrong unit than a model's fault
            raise InputError(f"{self._unusable[0]} No answer in {self.given.source} can be used.")

    def time_base(self, folds: Answers) -> TimeBase | None:
        """A time base that fits many lengths is not applied to predictions that already fit their steps or frames."""
        own, asked, dataset = self.given.time_base, self.request.time_base, self.request.dataset
        if not self._first_frames and asked is None and self.request.unit is None:
            return own
        rows = {id: len(row) for videos in folds.values() for id, row in videos.items() if isinstance(row, np.ndarray)}
        if self._first_frames:
            if plain := rows.keys() - self._first_frames.keys():
                raise InputError(
                    f"{self.given.source} has (frame, score) pairs, but not for {listed(sorted(plain), 3)}."
                )
            return self._base_of_pairs()
        if not rows:
            return None
        if asked is None and self.request.unit is not None:
            return own or TimeBase(self.request.unit)
        if asked is None or asked.unit not in ("spread", "decoded"):
            return asked
        fit = all(count in (dataset.video(id).n_steps, dataset.video(id).n_frames) for id, count in rows.items())
        return own if own is not None or fit else asked

    def _base_of_pairs(self) -> TimeBase | None:
        """The simplest time base that gives each row its frame."""
        frames, videos = self._first_frames, {id: self.request.dataset.video(id) for id in self._first_frames}
        if all(np.array_equal(frames[id], video.picks) for id, video in videos.items()):
            return None
        even = TimeBase("frame", int(next(iter(frames.values()))[1]))
        with suppress(InputError):
            if all(np.array_equal(frames[id], even.starts(video, len(frames[id]))) for id, video in videos.items()):
                return even
        return TimeBase("listed", listed=frames)


def _table(rows: list[Any], where: str) -> Floats:
    if not all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows):
        raise InputError(f"{where} is a list of uneven lists. Give one number per step or frame.")
    return np.column_stack([as_scores(column, where) for column in zip(*rows, strict=True)])


def _spans(items: list[Any], unit: SpanUnit, where: str) -> Spans:
    try:
        return Spans(items, unit)
    except InputError as error:
        raise UnusableError(f"{where}: {error}") from None


def _failed_hint() -> str:
    return f"To count a failed answer as a score of 0 throughout, give {option('failed', 'flat')}."


def _ambiguous(table: Floats, video: Video, where: str, may_be_pairs: bool) -> str:
    """Only the units in which these spans would fit the video are offered."""
    units: list[SpanUnit] = ["second", "frame"]
    for unit in tuple(units):
        try:
            Spans(table, unit).frame_bounds(video)
        except InputError:
            units.remove(unit)
    ways = (
        " or ".join(options(kind="spans", unit=unit) for unit in units) or f"{option('kind', 'spans')} and their unit"
    )
    pairs = f" If they are (frame, score) pairs, give {option('kind', 'scores')}." if may_be_pairs else ""
    return f"{where} has ambiguous rows such as {table[-1].tolist()}. If they are spans, give {ways}.{pairs}"


def _kind_of(folds: Answers, reader: _Reader, time_base: TimeBase | None) -> Kind:
    request, source = reader.request, reader.given.source
    answers = [(id, answer) for videos in folds.values() for id, answer in videos.items()]
    rows = [(id, answer) for id, answer in answers if isinstance(answer, np.ndarray)]
    spans = [(id, answer) for id, answer in answers if isinstance(answer, Spans)]
    unscored = [id for id, each in spans if len(each) and each.scores is None]
    scored = [id for id, each in spans if each.scores is not None] + [id for id, _ in rows]
    if unscored and scored and reader.kind not in ("summary", "scores"):
        raise InputError(
            f"{source}: {unscored[0]} has spans without scores, which are a summary, but {scored[0]} has scores. "
            "Answer for every video in one way."
        )
    if request.as_scores or reader.kind == "scores":
        return "scores"
    if request.protocol.selection == "none":  # nothing is selected, so even 0s and 1s are scores
        return "summary" if reader.kind == "summary" and not spans else "scores"
    if reader.kind == "summary" or (spans and not scored):
        return "summary"
    if spans or not rows or not all(((row == 0) | (row == 1)).all() for _, row in rows):
        return "scores"
    off = time_base.size if time_base and time_base.unit == "decoded" else 0
    if all(abs(len(row) - request.dataset.video(id).n_frames) <= off for id, row in rows):
        return "summary"
    at_a_rate = time_base is not None and time_base is request.time_base and time_base.unit != "step"
    if at_a_rate and any(row.min() < row.max() for _, row in rows):
        raise InputError(
            f"{source} has only 0s and 1s. If they are the summary itself, add {option('kind', 'summary')}. "
            f"If they are scores for the protocol to select from, add {option('kind', 'scores')}."
        )
    return "scores"
