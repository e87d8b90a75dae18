"""The result of `classify`, which is also the schema of its JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel

from vsumbench.classification.statistics import wilson
from vsumbench.core.errors import listed, unknown_name
from vsumbench.core.files import PathLike, check_format, read_json, validated
from vsumbench.core.provenance import HeldOut, Provenance
from vsumbench.formats.own_predictions import provenance_in_meta
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.result import shared_facts
from vsumbench.scoring.signature import Signature

FORMAT, VERSION = "vsumbench-classification", 2
ALPHA = 0.05
FEW_VIDEOS = 100
CLASS_COLUMNS = 6  # more would overrun a terminal or a page
RowKind = Literal["full", "crops", "random", "method"]


class Accuracy(BaseModel):
    """One row at one ratio. Accuracies and shares are fractions."""

    ratio: float
    accuracy: float
    interval: tuple[float, float]
    kept: float  # the mean share of a video's frames
    empty: int  # summaries without a frame, over all draws
    p: dict[str, float] = {}  # against `crops` and `random`, after Holm's correction
    per_class: dict[str, float]
    predicted: dict[str, list[str | None]]  # a class for each draw; None for an empty summary
    shares: dict[str, float]


class Judged(BaseModel):
    name: str
    kind: RowKind
    meta: dict[str, Any] = {}  # the user's own
    provenance: dict[str, Any] = {}
    seeds: list[int | None] = []
    held_out: HeldOut | None = None  # None for a row that is no method's
    epoch: str | None = None
    training_checked: bool = True  # False: nothing records which videos the method learnt from
    cells: list[Accuracy]

    @property
    def record(self) -> Provenance:
        return validated(Provenance, self.provenance | {"held_out": self.held_out}, f"The provenance of {self.name}")

    @property
    def facts(self) -> dict[str, str | None]:
        return {"held_out": self.held_out, "epoch": self.record.epoch_label if self.kind == "method" else None}

    def at(self, ratio: float) -> Accuracy | None:
        """None where a binary summary is too long. The full video stands beside every ratio."""
        return next((cell for cell in self.cells if cell.ratio == ratio or self.kind == "full"), None)


class ClassifierInfo(BaseModel):
    digest: str
    preset: str
    settings: dict[str, Any]
    seed: int
    epoch: int | None
    training_videos: int


class Classification(BaseModel, Tabular):
    """What `classify` returns. `table[name][ratio]` is one cell, with its `accuracy`, `interval` and `kept`."""

    format: str = FORMAT
    version: int = VERSION
    dataset: str
    synthetic: bool
    signature: Annotated[str, AfterValidator(Signature)]
    split: str
    features: str
    selection: str
    ratios: list[float]
    classifier: ClassifierInfo
    classes: list[str]
    labels: dict[str, str]  # of the test videos
    notes: list[str]
    rows: list[Judged]

    def __repr__(self) -> str:
        return f"Classification({self.signature!r}, {len(self.rows)} rows)"

    def __getitem__(self, name: str) -> dict[float, Accuracy]:
        """`table["vasnet"][0.15].accuracy`"""
        rows = {row.name: row for row in self.rows}
        if name not in rows:
            raise unknown_name("row", name, rows)
        return {cell.ratio: cell for cell in rows[name].cells}

    def beats(self, cell: Accuracy) -> list[str]:
        """The kinds of chance rows that a method's cell is significantly better than."""
        chance = {row.kind: row.at(cell.ratio) for row in self.rows if cell.p.get(row.kind, 1) <= ALPHA}
        return [kind for kind, other in chance.items() if other and cell.accuracy > other.accuracy]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def tables(self) -> Sequence[Table]:
        methods = [row for row in self.rows if row.kind == "method"]

        def cells(row: Judged, ratio: float) -> Row:
            if (found := row.at(ratio)) is None:
                return {}
            rivals = [round(other.accuracy, 3) for method in methods if (other := method.at(ratio))]
            best = row.kind == "method" and min(rivals) < max(rivals) == round(found.accuracy, 3)
            letters = "".join(kind[0] for kind in self.beats(found))
            accuracy = Cell(found.accuracy, *found.interval, share=True, best=best, marks=letters)
            return {f"at {ratio}": accuracy, f"kept {ratio}": Cell(found.kept, share=True)}

        def line(row: Judged) -> Row:
            return {"name": row.name, **row.facts} | {k: v for r in self.ratios for k, v in cells(row, r).items()}

        columns = {"name": ""}
        for ratio in self.ratios:
            columns |= {f"at {ratio}": f"at {percent(ratio)}", f"kept {ratio}": "kept"}
        stated, caption = shared_facts([row.facts for row in methods])
        videos = "synthetic test videos" if self.synthetic else "test videos"
        about = (
            f"Accuracy on {len(self.labels)} {videos} of {self.dataset} in {len(self.classes)} classes, and the "
            "mean share of frames kept. c: significantly better than random crops; r: than random scores."
        )
        sections = [[line(row) for row in self.rows if row.kind != "method"], list(map(line, methods))]
        table = Table(columns | stated, sections, "", [about, *caption], self.signature, self.notes, percent=True)
        table = replace(table, caveats=list(caveats(self.rows, self.ratios, len(self.labels))))
        return [replace(table, interval_caption="Brackets hold 95% intervals."), *self._class_tables()]

    def _class_tables(self) -> list[Table]:
        """Each class's accuracy at the largest ratio."""
        ratio, counts = max(self.ratios), Counter(self.labels.values())
        cells = [(row.name, cell) for row in self.rows if (cell := row.at(ratio))]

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

        def line(row: Judged, cell: Accuracy) -> Row:
            values = {"accuracy": cell.accuracy, "low": cell.interval[0], "high": cell.interval[1], "kept": cell.kept}
            shares = {key: Cell(value, share=True) for key, value in values.items()}
            facts: Row = {"empty": cell.empty, **row.facts, "signature": self.signature}
            return {"name": row.name, "ratio": cell.ratio, **shares, **facts}

        rows = [line(row, cell) for row in self.rows for cell in row.cells]
        return Table({key: key for key in rows[0]}, [rows])


def read_classification(path: PathLike) -> Classification:
    """What `classify --json` wrote."""
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    result = validated(Classification, document, path)
    for row in result.rows:
        # The leak check of version 1 missed a copy of a dataset under another name.
        if result.version == 1 and row.kind == "method":
            row.provenance, row.held_out = provenance_in_meta({"method": row.name} | row.meta), "unchecked"
            seeds = row.meta.get("seed")
            row.seeds = seeds if isinstance(seeds, list) else [seeds]
    return result


def percent(ratio: float) -> str:
    return f"{100 * ratio:g}%"


def caveats(rows: Sequence[Judged], ratios: Sequence[float], videos: int) -> Iterator[str]:
    """The notes that also belong in a paper's caption."""
    if videos < FEW_VIDEOS:
        low, high = wilson(0.8, videos)
        yield (
            f"With {videos} test videos the intervals are wide (80% means {low:.0%} to {high:.0%}). This is not the "
            "SSPVS paper's set of 794 videos, and the scores do not compare with its Table 4."
        )
    for ratio in ratios:
        cells = {row.name: row.at(ratio) for row in rows}
        counts = {name: (cell.empty, sum(map(len, cell.predicted.values()))) for name, cell in cells.items() if cell}
        if empty := [f"{name} {empty} of {total}" for name, (empty, total) in counts.items() if empty]:
            yield f"Empty summaries at {percent(ratio)} count as wrong: {listed(empty, 20)}."
        if absent := [name for name, cell in cells.items() if cell is None]:
            yield f"Binary summaries longer than {percent(ratio)} are not judged at that ratio: {listed(absent)}."
