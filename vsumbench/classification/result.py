"""The table of `classify`: the classifier's answers, and the results that follow from them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from vsumbench.core.errors import InputError, listed, unknown_name
from vsumbench.core.provenance import FoldTraining, Provenance
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.accuracy import CLASSIFICATION, CROPS, RANDOM_SCORES, Accuracy, accuracies, wilson
from vsumbench.scoring.comparison import BEATS, Comparison
from vsumbench.scoring.result import Result, shared_facts
from vsumbench.scoring.saved_results import with_derived_held_out
from vsumbench.scoring.signature import SYNTHETIC, Signature
from vsumbench.scoring.significance import VideoResult

FORMAT, VERSION = "vsumbench-classification", 3
FEW_VIDEOS = 100
CLASS_COLUMNS = 6  # more would overrun a terminal or a page
FULL = "full video"
REFERENCES = {FULL: "full", CROPS: "crops", RANDOM_SCORES: "random"}  # each with its `kind` in the JSON

Predicted = Mapping[str, Sequence[str | None]]
"""Each test video's class in each draw; None for an empty summary."""


@dataclass(frozen=True)
class Answers:
    """What the classifier said of one row's summaries at one ratio, and how long they were."""

    ratio: float
    predicted: dict[str, list[str | None]]
    shares: dict[str, float]
    kept: float  # the mean of the shares


@dataclass(frozen=True)
class Summaries:
    """One row of the table: its answers at each ratio, and how its summaries were made."""

    name: str
    cells: Sequence[Answers]
    provenance: Provenance = field(default_factory=Provenance)
    seeds: Sequence[int | None] = ()
    training: tuple[FoldTraining, ...] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)  # the user's own


class AtRatio(NamedTuple):
    """One cell of the table. Accuracies and shares are fractions."""

    ratio: float
    accuracy: float
    interval: tuple[float, float]
    kept: float
    empty: int  # summaries without a frame, over all draws
    p: dict[str, float]  # against `crops` and `random`, after Holm's correction
    per_class: dict[str, float]
    predicted: dict[str, list[str | None]]
    shares: dict[str, float]


def accuracy_result(
    name: str, signature: Signature, labels: Mapping[str, str], classes: Mapping[str, Predicted]
) -> Result:
    """A result with a run for each draw or seed. `classes` are by metric."""
    if odd := sorted({id for predicted in classes.values() for id in predicted.keys() ^ labels.keys()}):
        raise InputError(f"The classes of {name} should be those of the test videos; {listed(odd)} differ.")
    draws, *others = {len(drawn) for predicted in classes.values() for drawn in predicted.values()} or {0}
    if others or not draws:
        raise InputError(f"Each video of {name} needs one class for each run, at each ratio.")

    def row(id: str, draw: int) -> VideoResult:
        return VideoResult(
            None, id, {metric: float(given[id][draw] == labels[id]) for metric, given in classes.items()}
        )

    runs = tuple(tuple(row(id, draw) for id in labels) for draw in range(draws))
    metrics, split = tuple(accuracies(classes).values()), signature.tested.split
    return Result(signature, CLASSIFICATION, runs, metrics, len(labels), name, seeds=(None,) * draws, split=split)


@dataclass(frozen=True, eq=False)
class Classification(Tabular):
    """What `classify` returns. `table[name][ratio]` is one cell, with its `accuracy`, `interval` and `kept`."""

    signature: Signature
    split: str = field(repr=False)
    features: str = field(repr=False)
    selection: str = field(repr=False)
    ratios: list[float]
    classifier: dict[str, Any] = field(repr=False)
    classes: list[str] = field(repr=False)
    labels: dict[str, str] = field(repr=False)  # of the test videos
    rows: Sequence[Summaries] = field(repr=False)
    notes: Sequence[str] = field(default=(), repr=False)

    @property
    def dataset(self) -> str:
        return self.signature.dataset

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC in self.signature.marks

    @cached_property
    def answers(self) -> dict[str, dict[float, Answers]]:
        """By row and ratio. A binary summary lacks the ratios that it is too long for. The full video has all."""
        return {
            row.name: {ratio: cell for ratio in self.ratios for cell in row.cells if cell.ratio in (ratio, 1)}
            for row in self.rows
        }

    def predicted(self, name: str) -> dict[str, Predicted]:
        """One row's classes, by metric."""
        return {Accuracy.at(ratio).name: cell.predicted for ratio, cell in self.answers[name].items()}

    @cached_property
    def comparison(self) -> Comparison:
        """Each row's `Result`, and the tests among them."""
        methods, references = {}, {}
        for row in self.rows:
            result = accuracy_result(row.name, self.signature, self.labels, self.predicted(row.name))
            if row.name in REFERENCES:
                references[row.name] = result
            else:
                seeds = tuple(row.seeds) if len(row.seeds) == len(result.seeds) else result.seeds
                result = replace(result, provenance=row.provenance, seeds=seeds, training=row.training)
                methods[row.name] = with_derived_held_out(result)
        return Comparison(methods, references, [Accuracy.at(ratio) for ratio in self.ratios])

    def __getitem__(self, name: str) -> dict[float, AtRatio]:
        """`table["vasnet"][0.15].accuracy`"""
        if name not in self.answers:
            raise unknown_name("row", name, self.answers)
        return {cell.ratio: self._cell(name, ratio) for ratio, cell in self.answers[name].items()}

    def _cell(self, name: str, ratio: float) -> AtRatio:
        result, metric, given = self.comparison.results[name], Accuracy.at(ratio), self.answers[name][ratio]
        accuracy = result.metrics[metric.name]
        tests = {REFERENCES[row]: self.comparison.tests(metric, row).get((name, row)) for row in (CROPS, RANDOM_SCORES)}
        per_class = {
            label: fmean(row.values[metric.name] for row in result.videos if self.labels[row.video] == label)
            for label in sorted(set(self.labels.values()))
        }
        empty = sum(drawn.count(None) for drawn in given.predicted.values())
        p = {kind: found.p_holm for kind, found in tests.items() if found}
        interval = wilson(accuracy, len(self.labels))
        return AtRatio(given.ratio, accuracy, interval, given.kept, empty, p, per_class, given.predicted, given.shares)

    def beats(self, name: str, ratio: float) -> list[str]:
        """The rows of chance that a method is significantly better than."""
        rows = (CROPS, RANDOM_SCORES) if name in self.comparison.methods else ()
        return [row for row in rows if self.comparison.outcome(name, row, Accuracy.at(ratio)) == BEATS]

    def _facts(self, name: str) -> dict[str, str | None]:
        result = self.comparison.methods.get(name)
        return {"held_out": result.held_out, "epoch": result.provenance.epoch_label} if result else {}

    def to_dict(self) -> dict[str, Any]:
        def row(given: Summaries) -> dict[str, Any]:
            result = self.comparison.methods.get(given.name)
            return {
                "name": given.name,
                "kind": REFERENCES.get(given.name, "method"),
                "meta": dict(given.meta),
                "provenance": result.provenance.to_dict() if result else {},
                "training": [asdict(fold) for fold in given.training],
                "seeds": list(given.seeds),
                "held_out": result.held_out if result else None,
                "epoch": result.epoch if result else None,
                "training_checked": result is None or result.held_out == "checked",
                "cells": [cell._asdict() | {"interval": list(cell.interval)} for cell in self[given.name].values()],
            }

        about = (
            "dataset",
            "synthetic",
            "signature",
            "split",
            "features",
            "selection",
            "ratios",
            "classifier",
            "classes",
        )
        head = {"format": FORMAT, "version": VERSION, **{name: getattr(self, name) for name in about}}
        return head | {"labels": self.labels, "notes": list(self.notes), "rows": list(map(row, self.rows))}

    def tables(self) -> Sequence[Table]:
        def line(name: str) -> Row:
            cells: dict[str, Cell] = {}
            for ratio in self.answers[name]:
                found, best = self._cell(name, ratio), self.comparison.best(Accuracy.at(ratio))
                bold = name in best and len(best) < len(self.comparison.means(Accuracy.at(ratio)))
                letters = "".join(REFERENCES[row][0] for row in self.beats(name, ratio))
                cells[f"at {ratio}"] = Cell(found.accuracy, *found.interval, share=True, best=bold, marks=letters)
                cells[f"kept {ratio}"] = Cell(found.kept, share=True)
            return {"name": name, **self._facts(name), **cells}

        columns = {"name": ""}
        for ratio in self.ratios:
            columns |= {f"at {ratio}": f"at {percent(ratio)}", f"kept {ratio}": "kept"}
        stated, caption = shared_facts(list(map(self._facts, self.comparison.methods)))
        videos = "synthetic test videos" if self.synthetic else "test videos"
        about = (
            f"Accuracy on {len(self.labels)} {videos} of {self.dataset} in {len(self.classes)} classes, and the "
            "mean share of frames kept. c: significantly better than random crops; r: than random scores."
        )
        sections = [list(map(line, rows)) for rows in (self.comparison.references, self.comparison.methods)]
        table = Table(columns | stated, sections, "", [about, *caption], self.signature, self.notes, percent=True)
        table = replace(table, caveats=list(self.caveats()))
        return [replace(table, interval_caption="Brackets hold 95% intervals."), *self._class_tables()]

    def _class_tables(self) -> list[Table]:
        """Each class's accuracy at the largest ratio."""
        ratio, counts = max(self.ratios), Counter(self.labels.values())
        cells = [(name, self._cell(name, ratio)) for name in self.answers if ratio in self.answers[name]]

        def line(label: str) -> Row:
            accuracies = {f"row {name}": Cell(cell.per_class[label], share=True) for name, cell in cells}
            return {"class": label, "videos": counts[label], **accuracies}

        rows = list(map(line, sorted(counts)))
        first = {"class": f"class, at {percent(ratio)}", "videos": "videos"}
        parts = (cells[start : start + CLASS_COLUMNS] for start in range(0, len(cells), CLASS_COLUMNS))
        caption = [f"Accuracy for each class of {self.dataset}."]
        return [
            Table(first | {f"row {name}": name for name, _ in part}, [rows], caption=caption, digits=2, percent=True)
            for part in parts
        ]

    def records(self) -> Table:
        """A line for each row and ratio."""

        def line(name: str, cell: AtRatio) -> Row:
            values = {"accuracy": cell.accuracy, "low": cell.interval[0], "high": cell.interval[1], "kept": cell.kept}
            shares = {key: Cell(value, share=True) for key, value in values.items()}
            facts: Row = {
                "empty": cell.empty,
                "held_out": None,
                "epoch": None,
                **self._facts(name),
                "signature": self.signature,
            }
            return {"name": name, "ratio": cell.ratio, **shares, **facts}

        rows = [line(name, cell) for name in self.answers for cell in self[name].values()]
        return Table({key: key for key in rows[0]}, [rows])

    def caveats(self) -> Iterator[str]:
        """The notes that also belong in a paper's caption."""
        if (videos := len(self.labels)) < FEW_VIDEOS:
            low, high = wilson(0.8, videos)
            yield (
                f"With {videos} test videos the intervals are wide (80% means {low:.0%} to {high:.0%}). This is not "
                "the SSPVS paper's set of 794 videos, and the scores do not compare with its Table 4."
            )
        for ratio in self.ratios:
            given = {name: cells[ratio].predicted.values() for name, cells in self.answers.items() if ratio in cells}
            drawn = {name: [label for video in videos for label in video] for name, videos in given.items()}
            if empty := [f"{name} {each.count(None)} of {len(each)}" for name, each in drawn.items() if None in each]:
                yield f"Empty summaries at {percent(ratio)} count as wrong: {listed(empty, 20)}."
            if absent := [name for name in self.answers if name not in given]:
                yield f"Binary summaries longer than {percent(ratio)} are not judged at that ratio: {listed(absent)}."


def percent(ratio: float) -> str:
    return f"{100 * ratio:g}%"
