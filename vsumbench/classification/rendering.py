"""The result as tables, in percent."""

from collections import Counter

from vsumbench.classification.table import Row, Table
from vsumbench.scoring.comparison_tables import LATEX, MARKDOWN, Cells, Style
from vsumbench.scoring.markup import latex_table, latex_text, markdown_table, markdown_text


def percent(ratio: float) -> str:
    return f"{100 * ratio:g}%"


def caption(table: Table) -> str:
    return (
        f"Accuracy in % on {len(table.labels)} {'synthetic ' * table.synthetic}test videos of {table.dataset} in "
        f"{len(table.classes)} classes, with 95% intervals and the mean share of frames kept. "
        "c: significantly better than random crops; r: than random scores."
    )


def accuracy_table(table: Table, style: Style) -> tuple[list[str], Cells, Cells]:
    """The header, the reference rows and the methods' rows."""
    methods = [row for row in table.rows if row.kind == "method"]

    def cells(row: Row, ratio: float) -> list[str]:
        if (cell := row.at(ratio)) is None:
            return [style.absent] * 2
        text = style.number.format(f"{100 * cell.accuracy:.1f}")
        rivals = [round(other.accuracy, 3) for method in methods if (other := method.at(ratio))]
        if row.kind == "method" and min(rivals) < max(rivals) == round(cell.accuracy, 3):
            text = style.best.format(text)
        text += style.interval.format(*(f"{100 * end:.0f}" for end in cell.interval))
        letters = "".join(kind[0] for kind in table.beaten_by(cell))
        text += style.letters.format(letters) if letters else ""
        return [text, style.number.format(f"{100 * cell.kept:.1f}")]

    def line(row: Row) -> list[str]:
        return [style.text(row.name), *(text for ratio in table.ratios for text in cells(row, ratio))]

    header = ["", *(style.text(title) for ratio in table.ratios for title in (f"at {percent(ratio)}", "kept"))]
    return header, [line(row) for row in table.rows if row.kind != "method"], list(map(line, methods))


def class_table(table: Table, style: Style) -> tuple[list[str], Cells]:
    """Each class's accuracy at the largest ratio."""
    ratio, counts = max(table.ratios), Counter(table.labels.values())
    cells = [cell for row in table.rows if (cell := row.at(ratio))]
    header = [f"class, at {percent(ratio)}", "videos", *(row.name for row in table.rows if row.at(ratio))]
    return list(map(style.text, header)), [
        [style.text(label), str(counts[label]), *(f"{100 * cell.per_class[label]:.0f}" for cell in cells)]
        for label in sorted(counts)
    ]


def markdown(table: Table) -> str:
    header, references, methods = accuracy_table(table, MARKDOWN)
    parts = (
        markdown_table(header, references + methods),
        f"{markdown_text(caption(table))} Signature: {markdown_text(table.signature)}\n",
        markdown_table(*class_table(table, MARKDOWN)),
    )
    return "\n".join(parts)


def latex(table: Table) -> str:
    by_class = latex_text(f"Accuracy in % for each class of {table.dataset}.")
    header, classes = class_table(table, LATEX)
    upright = [header[0], *(rf"\rotatebox{{90}}{{{title}}}" for title in header[1:])]  # a dozen names overrun a page
    return (
        f"% Needs booktabs and graphicx. {table.signature}\n"
        + latex_table(*accuracy_table(table, LATEX), caption=latex_text(caption(table)))
        + "{\\setlength{\\tabcolsep}{3pt}\n"
        + latex_table(upright, classes, caption=by_class)
        + "}\n"
    )
