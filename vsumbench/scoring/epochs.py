"""Which epoch of a run is scored: the last, the one chosen on validation videos, or the best on test."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from vsumbench.core.errors import InputError, MissingDataError, listed, option
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Identities, Provenance
from vsumbench.core.split import Split
from vsumbench.formats.declared_paths import is_path
from vsumbench.formats.fields import LayoutError
from vsumbench.formats.path_hints import path_hint
from vsumbench.scoring.align import LackingError, align, fold_numbers
from vsumbench.scoring.measures import METRICS
from vsumbench.scoring.method import Run
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.request import BEST_ON_TEST, LAST, VALIDATION, Request
from vsumbench.scoring.result import Result
from vsumbench.store.identity import identify
from vsumbench.store.library import dataset_finder

ByFold = dict[int | None, int]


class Chosen(NamedTuple):
    predictions: Predictions  # aligned; its provenance says how the epoch was chosen
    epochs: ByFold  # empty for a run without epochs
    notes: list[str]


class EpochChooser:
    """Chooses the epoch of one run under one request. `score` turns aligned predictions into their result."""

    def __init__(
        self, run: Run, own_split: Split | None, request: Request, score: Callable[[Predictions, Request], Result]
    ) -> None:
        run = replace(run, kind=request.kind) if run.files else run
        if request.split is not None and run.files:
            run = run.with_folds_of(request.split, request.dataset.catalog)
            numbers = fold_numbers(run.files, request.split, run.path)
            run = replace(run, files={numbers[fold]: epochs for fold, epochs in run.files.items()})
        self.run, self._own_split, self._request, self._score = run, own_split, request, score
        self._folds = [request.fold] if request.fold in run.files else list(run.files)
        self._trained = {fold: [epoch for epoch in run.epochs(fold) if epoch >= 0] for fold in run.files}
        self.remarks: list[str] = []

    @property
    def has_choice(self) -> bool:
        return any(len(epochs) > 1 for epochs in self._trained.values())

    def choose(self, how: int | str | None) -> Chosen:
        """`how` is an epoch's number, LAST (or None), VALIDATION or BEST_ON_TEST. A run without epochs ignores it."""
        with path_shown(self.run, self._request):
            return self._choose(how)

    def _choose(self, how: int | str | None) -> Chosen:
        notes: list[str] = []
        last = {fold: epochs[-1] for fold, epochs in self._trained.items() if epochs}
        if not self.run.has_epochs:
            return Chosen(self._aligned(self.run.read(), self._request, notes), {}, notes)
        if isinstance(how, int):
            label, epochs = str(how), dict.fromkeys(self.run.files, how)
        elif how in (VALIDATION, BEST_ON_TEST) and self.has_choice:
            if how not in self.choices:
                raise no_validation_choice(self.run.path)
            label, epochs = how, last | self.choices[how]
            notes += self.remarks
        elif len(set(last.values())) > 1:
            label, epochs = "unknown", last
            notes.append(
                f"The folds end at different epochs: {listed(last.values())}. Either some folds are unfinished, or "
                "these epochs were picked, perhaps on the test videos."
            )
        elif self._may_be_folds():
            if how is None:
                raise InputError(
                    f"{self.run.path} has as many numbered files as the split has folds. If they are folds, name them "
                    f"split0, split1, ... If they are epochs, give {option('epoch', LAST)}."
                )
            label, epochs = "unknown", last
        elif odd := next((numbers for numbers in self._trained.values() if not _are_regular(numbers)), None):
            label, epochs = "unknown", last
            notes.append(
                f"The files numbered {listed(odd)} are read as epochs, and only the last is scored. If they are "
                "seeds, put them in folders seed0, seed1, ..."
            )
        else:
            label, epochs = LAST if self.has_choice or len(last) > 1 else "unknown", last
        aligned = self._aligned(
            self.run.read(epochs if len(epochs) == len(self.run.files) else None), self._request, notes
        )
        split = self._request.split
        trusted = label == VALIDATION and split is not None and split.validation_held_out
        if label == VALIDATION and not trusted:
            notes.append(
                "Nothing shows that the validation videos were kept out of training. If they were, give the split "
                "file that the training code read, with its val_keys."
            )
        provenance = replace(aligned.provenance, epoch=label, validation_held_out=trusted)
        return Chosen(
            replace(aligned, provenance=provenance), {f: epochs[f] for f in self._folds if f in epochs}, notes
        )

    def _may_be_folds(self) -> bool:
        count = len(self._request.split.folds) if self._request.split else 0
        return count > 1 and self._trained.get(None) in (list(range(count)), list(range(1, count + 1)))

    @cached_property
    def choices(self) -> dict[str, ByFold]:
        """Each fold's best epoch on its validation videos and on its test videos. The earliest wins a tie.

        There is a validation choice only if every file has its fold's validation videos.
        """
        metric = self._criterion()
        chosen: dict[str, ByFold] = {VALIDATION: {}, BEST_ON_TEST: {}}
        for fold in self._folds:
            merits = self._judge(fold, metric)
            for how, by_epoch in merits.items():
                if by_epoch and len(by_epoch) == len(merits[BEST_ON_TEST]):
                    chosen[how][fold] = max(by_epoch, key=by_epoch.__getitem__)
        return {how: epochs for how, epochs in chosen.items() if len(epochs) == len(self._folds)}

    def _criterion(self) -> Metric:
        """The metric that chooses. It is F whichever metrics are shown, so that showing another changes no score."""
        request, usual = self._request, METRICS["f1"]
        if request.select_by is not None:
            return request.select_by
        last = self._aligned(self.run.read(), request, [])
        try:
            self._score(last, replace(request, metrics=(usual,)))
            return usual
        except (InputError, MissingDataError):
            other = self._score(last, request).definitions[0]
            self.remarks.append(f"Epochs are chosen by {other.label}, since there is no F-score.")
            return other

    def _judge(self, fold: int | None, metric: Metric) -> dict[str, dict[int, float]]:
        """The merit of each trained epoch on the test videos and on the validation videos."""
        run = replace(self.run, files={fold: self.run.files[fold]})
        request = replace(self._request, metrics=(metric,), fold=self._request.fold if fold is None else fold)
        merits: dict[str, dict[int, float]] = {BEST_ON_TEST: {}, VALIDATION: {}}
        video_sets, parts = set(), [BEST_ON_TEST, VALIDATION] if request.split else [BEST_ON_TEST]
        for epoch in self._trained[fold]:
            try:
                predictions = run.read(epoch)
                for part in tuple(parts):
                    on_part = replace(request, part=part)
                    try:
                        result = self._score(self._aligned(predictions, on_part, []), on_part)
                    except LackingError:
                        if part == VALIDATION:
                            parts.remove(part)  # it would have to be in every epoch's file
                            continue
                        raise
                    merits[part][epoch] = metric.merit(result.metrics[metric.name])
                    video_sets.add((part, frozenset(row.video for row in result.videos)))
            except InputError as error:
                if epoch == self._trained[fold][-1]:
                    raise
                merits[BEST_ON_TEST].pop(epoch, None)
                self.remarks.append(f"Epoch {epoch} was skipped. {error}")
        if sum(part == BEST_ON_TEST for part, _ in video_sets) > 1:
            raise InputError(
                f"The numbered files in {run.path} hold different videos, so they are not the epochs of one run. "
                "If they are folds, name them split0, split1, ..."
            )
        return merits

    def _aligned(self, predictions: Predictions, request: Request, notes: list[str]) -> Predictions:
        return align(replace(predictions, provenance=self._recorded(predictions)), request, notes, self.run.path)

    def _recorded(self, predictions: Predictions) -> Provenance:
        """The provenance, with the seed and the split's training videos that the run's folder adds."""
        record, split = predictions.provenance, self._own_split
        if record.seed is None and self.run.seed is not None:
            record = replace(record, seed=self.run.seed)
        if split is None:
            return record
        if record.split not in (None, split.name) or record.split_digest not in (None, split.digest):
            raise InputError(
                f"{predictions.source} was trained with the split {record.split}, but the split beside it is "
                f"{split.name}#{split.digest}. Move it out of that folder."
            )
        if not record.seen:
            find = dataset_finder(self._request.dataset)
            seen: dict[int | None, Identities] = {
                index: identify(fold.training, find) for index, fold in enumerate(split.folds)
            }
            # A split that is only stored beside the predictions can show a leak, but cannot rule one out.
            record = replace(record, seen=seen, held_out=record.held_out or (None if record.split else "unchecked"))
        return replace(record, split=split.name, split_digest=split.digest)


def _are_regular(epochs: list[int]) -> bool:
    """Whether they were saved every so many epochs. The last may come sooner, where training ended."""
    if len(epochs) < 2:
        return True
    gaps = [later - earlier for earlier, later in pairwise(epochs)]
    return len(set(gaps[1:-1])) < 2 and (gaps[0] == 1 or epochs[0] in (0, 1, gaps[0] - 1, gaps[0]))


@contextmanager
def path_shown(run: Run, request: Request) -> Iterator[None]:
    """Add to the refusal of a layout the path that would read it."""
    try:
        yield
    except LayoutError as error:
        hint = path_hint(run.path, request.dataset.catalog) if run.path and not is_path(run.column) else ""
        raise InputError(f"{error}{hint}") from None


def no_validation_choice(path: object) -> InputError:
    return InputError(
        f"No epoch of {path} can be chosen on validation videos: that takes several epochs, a {option('split')} with a "
        "validation part, and those videos' scores in every epoch's file."
    )
