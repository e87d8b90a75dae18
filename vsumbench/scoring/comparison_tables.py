"""A comparison as tables. A letter on a figure names a row that it is significantly better than."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from string import ascii_letters
from typing import TYPE_CHECKING, Any

from vsumbench.core.tables import csv_text
from vsumbench.scoring.markup import METRIC_TITLES, latex_table, latex_text, markdown_table, markdown_text

if TYPE_CHECKING:
    from vsumbench.scoring.comparison import Comparison, Row

LETTERS = ascii_letters
LEGEND = "A letter after a figure names a row that it is significantly better than."
LATEX_ROWS = 36
Cells = list[list[str]]


@dataclass(frozen=True)
class Style:
    text: Callable[[str], str] = str
    titles: tuple[tuple[str, str], ...] = ()
    number: str = "{}"
    best: str = "{}"
    letters: str = " {}"
    interval: str = " [{}, {}]"
    absent: str = "-"
    lettered_pairs: bool = False  # two names do not fit the width of a page

    def title(self, metric: str) -> str:
        return dict(self.titles).get(metric) or self.text(METRIC_TITLES.get(metric, metric))


PLAIN = Style()
MARKDOWN = Style(
    markdown_text, (("kendall", "τ"), ("spearman", "\N{GREEK SMALL LETTER RHO}")), "{}", "**{}**", "<sup>{}</sup>"
)
LATEX = Style(
    latex_text,
    (("kendall", r"$\tau$"), ("spearman", r"$\rho$")),
    number="${}$",
    best=r"{{\boldmath{}}}",
    letters=r"$^{{\mathrm{{{}}}}}$",
    interval=r" {{\scriptsize$[{}, {}]$}}",
    absent="--",
    lettered_pairs=True,
)


def _letters(comparison: "Comparison") -> dict[str, str]:
    tested = [row.name for row in comparison.rows if not row.reference or row.name == comparison.baseline]
    return dict(zip(tested, LETTERS, strict=False))


def means_table(comparison: "Comparison", style: Style, intervals: bool, digits: int) -> tuple[list[str], Cells, Cells]:
    """The header, the methods' rows and the reference rows."""
    letters = _letters(comparison)
    methods = [row for row in comparison.rows if not row.reference]

    def cell(row: "Row", metric: str) -> str:
        if metric not in row.metrics:
            return style.absent
        mean, low, high, _ = row.metrics[metric]
        text = style.number.format(f"{mean:z.{digits}f}")
        rivals = [other.metrics[metric].mean for other in methods if metric in other.metrics]
        if not row.reference and len(rivals) > 1 and round(mean, digits) == round(max(rivals), digits):
            text = style.best.format(text)
        if intervals and low < high:
            text += style.interval.format(f"{low:z.{digits}f}", f"{high:z.{digits}f}")
        beaten = "".join(letters[name] for name in comparison.beaten_by(row.name, metric))
        return text + (style.letters.format(beaten) if beaten else "")

    def cells(row: "Row") -> list[str]:
        name = style.text(row.name) + (f" ({row.runs} runs)" if row.runs > 1 else "")
        return [letters.get(row.name, ""), name, *(cell(row, metric) for metric in comparison.metrics)]

    header = ["", "Method", *map(style.title, comparison.metrics)]
    return header, list(map(cells, methods)), [cells(row) for row in comparison.rows if row.reference]


def p_text(p: float) -> str:
    """Rounded up, so that it never looks smaller than it is."""
    return "1" if p == 1 else f"{math.ceil(round(p * 1e4, 6)) / 1e4:.4f}"


def pairs_table(comparison: "Comparison", style: Style, digits: int) -> tuple[list[str], list[Cells]]:
    """The header, and a section for each metric."""
    sections: dict[str, Cells] = {}
    letters = _letters(comparison)
    for pair in comparison.pairs:
        found = pair.difference
        difference = style.number.format(f"{found.mean:+z.{digits}f}")
        difference += style.interval.format(f"{found.low:z.{digits}f}", f"{found.high:z.{digits}f}")
        adjusted = style.number.format(p_text(found.p_holm))
        sections.setdefault(pair.metric, []).append(
            [
                style.title(pair.metric),
                " vs ".join(letters[n] if style.lettered_pairs else style.text(n) for n in (pair.first, pair.second)),
                difference,
                f"{found.wins}/{found.ties}/{found.losses}",
                style.number.format(p_text(found.p)),
                style.best.format(adjusted) if comparison.significant(pair) else adjusted,
            ]
        )
    return ["Metric", "Pair", "Difference", "Win/tie/loss", "p", "Holm p"], list(sections.values())


def markdown(comparison: "Comparison", intervals: bool, digits: int) -> str:
    header, methods, references = means_table(comparison, MARKDOWN, intervals, digits)
    pairs_header, sections = pairs_table(comparison, MARKDOWN, digits)
    blocks = [
        markdown_table(header, methods + references, left=2),
        markdown_table(pairs_header, [cells for section in sections for cells in section], left=2),
        f"{markdown_text(comparison.sentence)} {LEGEND}\n",
        f"Signature: `{comparison.signature}`\n",
    ]
    return "\n".join(blocks)


def latex(comparison: "Comparison", intervals: bool, digits: int) -> str:
    header, methods, references = means_table(comparison, LATEX, intervals, digits)
    pairs_header, sections = pairs_table(comparison, LATEX, digits)
    caption = f"{latex_text(comparison.sentence)} {LEGEND}"
    pairs_caption = "The first row minus the second, and the videos on which it wins, ties and loses."
    # A float cannot break across pages.
    pages = [sections] if len(comparison.pairs) <= LATEX_ROWS else [[section] for section in sections]
    blocks = [
        f"% vsumbench-comparison, version 1. Needs \\usepackage{{booktabs}}.\n% {comparison.signature}\n",
        latex_table(header, methods, references, caption=caption, left=len(header)),
        *(latex_table(pairs_header, *page, caption=pairs_caption, left=2) for page in pages),
    ]
    return "\n".join(blocks)


def records(comparison: "Comparison") -> list[dict[str, Any]]:
    """A record for each row and metric, then one for each pair and metric, which also fills `against`."""
    means = [
        {"method": row.name, "against": None, "metric": metric, **estimate._asdict(), "runs": row.runs}
        for row in comparison.rows
        for metric, estimate in row.metrics.items()
    ]
    pairs = [
        {"method": pair.first, "against": pair.second, "metric": pair.metric, **asdict(pair.difference)}
        for pair in comparison.pairs
    ]
    return means + pairs


def csv(comparison: "Comparison") -> str:
    rows = [row | {"signature": comparison.signature} for row in records(comparison)]
    rows[0]["protocol"] = comparison.sentence
    last = ["signature", "protocol"]
    columns = [column for column in dict.fromkeys(c for row in rows for c in row) if column not in last] + last
    return csv_text([columns, *([row.get(column) for column in columns] for row in rows)])
