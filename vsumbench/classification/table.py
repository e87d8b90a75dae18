"""The result of `classify`, which is also the schema of its JSON."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from vsumbench.core.errors import unknown_name
from vsumbench.core.files import PathLike, check_format, read_json, validated

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "vsumbench-classification", 1
ALPHA = 0.05
RowKind = Literal["full", "crops", "random", "method"]


class Cell(BaseModel):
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


class Row(BaseModel):
    name: str
    kind: RowKind
    meta: dict[str, Any] = {}
    training_checked: bool = True  # False: nothing records which videos the method learnt from
    cells: list[Cell]

    def at(self, ratio: float) -> Cell | None:
        """None where a binary summary is too long. The full video stands beside every ratio."""
        return next((cell for cell in self.cells if cell.ratio == ratio or self.kind == "full"), None)


class ClassifierInfo(BaseModel):
    digest: str
    preset: str
    settings: dict[str, Any]
    seed: int
    epoch: int | None
    training_videos: int


class Table(BaseModel):
    format: str = FORMAT
    version: int = VERSION
    dataset: str
    synthetic: bool
    signature: str
    split: str
    features: str
    selection: str
    ratios: list[float]
    classifier: ClassifierInfo
    classes: list[str]
    labels: dict[str, str]  # of the test videos
    notes: list[str]
    rows: list[Row]

    def __repr__(self) -> str:
        return f"Table({self.signature!r}, {len(self.rows)} rows)"

    def __getitem__(self, name: str) -> dict[float, Cell]:
        """`table["vasnet"][0.15].accuracy`"""
        rows = {row.name: row for row in self.rows}
        if name not in rows:
            raise unknown_name("row", name, rows)
        return {cell.ratio: cell for cell in rows[name].cells}

    def beaten_by(self, cell: Cell) -> list[str]:
        """The kinds of chance rows that a method's cell is significantly better than."""
        chance = {row.kind: row.at(cell.ratio) for row in self.rows if cell.p.get(row.kind, 1) <= ALPHA}
        return [kind for kind, other in chance.items() if other and cell.accuracy > other.accuracy]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_frame(self) -> "pd.DataFrame":
        """A line for each row and ratio."""
        import pandas as pd

        return pd.DataFrame(
            [
                (row.name, cell.ratio, cell.accuracy, *cell.interval, cell.kept, cell.empty)
                for row in self.rows
                for cell in row.cells
            ],
            columns=["name", "ratio", "accuracy", "low", "high", "kept", "empty"],
        )

    def to_markdown(self) -> str:
        from vsumbench.classification.rendering import markdown

        return markdown(self)

    def to_latex(self) -> str:
        from vsumbench.classification.rendering import latex

        return latex(self)


def read_table(path: PathLike) -> Table:
    """What `classify --json` wrote."""
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    return validated(Table, document, path)
