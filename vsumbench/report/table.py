"""The one table type, and its formats."""

import csv
import io
import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, get_args

from vsumbench.core.choices import TableFormat
from vsumbench.core.errors import InputError, listed, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.outputs import OutputFile
from vsumbench.report.cells import HTML, LATEX, MARKDOWN, PLAIN, Cell, Markup, Row, printable

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json"}
FORMATS = get_args(TableFormat)
LATEX_ROWS = 40  # a float cannot break across pages
LATEX_WIDTH = 90  # in characters; a wider table is scaled to the line
TEXT_WIDTH = 100


class Style(TypedDict, total=False):
    percent: bool | None
    digits: int | None
    intervals: bool | None


class Tabular:
    """Whatever can be shown as tables. A subclass gives `tables`, and gets every format."""

    def tables(self) -> Sequence["Table"]:
        """The tables that people read: in the terminal, Markdown, LaTeX and HTML."""
        raise NotImplementedError

    def records(self) -> "Table":
        """The one table that goes into CSV. By default, it has the rows of all `tables`."""
        tables = self.tables()
        columns = {key: title for table in tables for key, title in table.columns.items()}
        sections = [[{**table.facts, **row} for row in table.rows] for table in tables]
        return Table(columns | {key: key for table in tables for key in table.facts}, sections)

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON format, with values as fractions."""
        return {"format": "vsumbench-tables", "version": 1, "tables": [t.content(False) for t in self.tables()]}

    def render(
        self,
        format: str = "terminal",
        *,
        percent: bool | None = None,
        digits: int | None = None,
        intervals: bool | None = None,
    ) -> str:
        """The text in one format.

        Args:
            format: `"terminal"`, `"markdown"`, `"latex"`, `"csv"`, `"json"` or `"html"`.
            percent: Show shares such as F and mAP times 100. Correlations stay as they are. JSON keeps its
                fractions, so that it loads again, and gains `tables` in percent.
            digits: The number of decimals.
            intervals: Whether to show intervals, where there are any.
        """
        if format == "json":
            shown = {"tables": [table.content(True) for table in self.tables()]} if percent else {}
            # In ASCII, so that it survives whatever encoding a pipe has.
            return json.dumps(self.to_dict() | shown, indent=1, allow_nan=False) + "\n"
        if format == "csv":
            return _csv(self.records().flat_rows(bool(percent)))
        if format not in _RENDERERS:
            raise unknown_name("format", format, FORMATS)
        tables = [table.restyled(percent, digits, intervals) for table in self.tables()]
        if format != "terminal":
            tables = [replace(t, caption=[*t.caption, t.bold_caption]) if t.bold_caption else t for t in tables]
        return "\n".join(map(_RENDERERS[format], tables))

    def save(self, path: PathLike, *, replace: bool = False, **style: Unpack[Style]) -> None:
        """Write a file in the format that its suffix names.

        Args:
            path: A .json, .csv, .md or .tex file.
            replace: Overwrite a file that `save` did not write.
            **style: `percent`, `digits` and `intervals`, as for `render`.
        """
        OutputFile(Path(path), "save", replace).write(self.render(format_of(path), **style))

    def to_markdown(self, intervals: bool | None = None, digits: int | None = None, percent: bool | None = None) -> str:
        """A Markdown table with its caption. The options are as for `render`."""
        return self.render("markdown", intervals=intervals, digits=digits, percent=percent)

    def to_latex(self, intervals: bool | None = None, digits: int | None = None, percent: bool | None = None) -> str:
        """A LaTeX float with its caption. It needs the package booktabs and, for a wide table, graphicx."""
        return self.render("latex", intervals=intervals, digits=digits, percent=percent)

    def to_csv(self, percent: bool = False) -> str:
        """CSV with unrounded values. An interval becomes two more columns."""
        return self.render("csv", percent=percent)

    def to_frame(self) -> "pd.DataFrame":
        """The rows of `to_csv`, as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(self.records().flat_rows(False))

    def all_notes(self) -> list[str]:
        """Remarks and advice about the input. The command line prints them to standard error."""
        return list(dict.fromkeys(note for table in self.tables() for note in table.notes))

    def _repr_markdown_(self) -> str:
        return self.to_markdown() + "".join(f"\nNote: {MARKDOWN.text(note)}\n" for note in self.all_notes())


@dataclass(frozen=True)
class Table(Tabular):
    """Rows of values, with a caption. Results, comparisons and boards have the same methods for output.

    Text stays text in every format, so a name cannot hold LaTeX commands, HTML or a spreadsheet's formula.

    Attributes:
        columns: Each column's heading, by its key. CSV and JSON use the keys.
        sections: Groups of rows. A row maps the columns' keys to cells.
        title: A line above the table.
        caption: Sentences that a reader needs to understand the values.
        signature: The values' signature. If there are several, each has a line.
        notes: Remarks and advice for the user. They are never part of a caption.
        digits: The decimals of a fraction. A percentage has two fewer.
        percent: Whether shares are shown times 100.
        share_digits: The decimals of a percentage, if they were asked for.
        intervals: Whether intervals are shown.
        interval_caption: Added to the caption where intervals are shown.
        bold_caption: Added to the caption in formats that have bold.
        groups: The headings above a column's own, top first, by the column's key.
        section_titles: Titles, by a section's position.
        caveats: Added to the caption in LaTeX and Markdown, whose readers do not see the notes.
    """

    columns: Mapping[str, str]
    sections: Sequence[Sequence[Row]]
    title: str = ""
    caption: Sequence[str] = ()
    signature: str = ""
    notes: Sequence[str] = ()
    digits: int = 3
    percent: bool = False
    share_digits: int | None = None
    intervals: bool = True
    interval_caption: str = ""
    bold_caption: str = ""
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    section_titles: Mapping[int, str] = field(default_factory=dict)
    caveats: Sequence[str] = ()

    @property
    def rows(self) -> list[Row]:
        """The rows of all sections."""
        return [row for section in self.sections for row in section]

    @property
    def facts(self) -> dict[str, str]:
        """The title, signature and caption, for the formats that have only rows."""
        found = {"table": self.title, "signature": self.signature, "notes": " ".join([*self.caption, *self.notes])}
        return {key: text for key, text in found.items() if text}

    def tables(self) -> Sequence["Table"]:
        return [self]

    def restyled(self, percent: bool | None, digits: int | None, intervals: bool | None) -> "Table":
        """A copy with the options of `render` applied."""
        intervals = self.intervals if intervals is None else intervals
        styled = replace(self, percent=self.percent if percent is None else percent, intervals=intervals)
        if intervals and self.interval_caption:
            styled = replace(styled, caption=[*self.caption, self.interval_caption])
        return styled if digits is None else replace(styled, digits=digits, share_digits=digits)

    def flat_rows(self, percent: bool) -> list[dict[str, Any]]:
        """The rows as plain numbers and text. A column with intervals becomes three columns."""
        rows = self.rows
        found: dict[str, list[Any]] = {}
        for key in self.columns:
            cells = [row.get(key) for row in rows]
            ranged = any(isinstance(cell, Cell) and cell.low is not None for cell in cells)
            parts = {key: "value"} | ({f"{key}_low": "low", f"{key}_high": "high"} if ranged else {})
            found |= {name: [_plain(cell, part, percent) for cell in cells] for name, part in parts.items()}
        return [dict(zip(found, values, strict=True)) for values in zip(*found.values(), strict=True)]

    def content(self, percent: bool) -> dict[str, Any]:
        """This table's part of the JSON format."""
        groups = {"groups": {key: list(titles) for key, titles in self.groups.items()}} if self.groups else {}
        return self.facts | groups | {"percent": percent, "rows": self.flat_rows(percent)}

    def spans(self) -> list[list[tuple[str, int]]]:
        """For each line of headings above the columns' own: its titles, with how many columns each stands over."""
        lines = []
        for level in range(max(map(len, self.groups.values()), default=0)):
            runs = groupby(self.groups.get(key, ())[: level + 1] for key in self.columns)
            lines.append([(titles[level] if len(titles) > level else "", len(list(run))) for titles, run in runs])
        return lines

    def is_numeric(self, key: str) -> bool:
        """Whether the column holds any number."""
        return any(isinstance(row.get(key), Cell | int | float) for row in self.rows)

    def marked_up(self, markup: Markup) -> tuple[list[str], list[list[list[str]]]]:
        """The headings, and the text of each section's rows."""
        numeric = {key: self.is_numeric(key) for key in self.columns}

        def heading(key: str, title: str) -> str:
            cells = [cell for row in self.rows if isinstance(cell := row.get(key), Cell)]
            in_percent = self.percent and cells and all(cell.share for cell in cells)
            return markup.symbols.get(title) or markup.text(f"{title} (%)" if in_percent else title)

        def text(key: str, cell: Any) -> str:
            if isinstance(cell, Cell):
                scale, digits = 1, self.digits
                if self.percent and cell.share:
                    scale, digits = 100, self.share_digits or max(self.digits - 2, 0)
                return markup.value(cell, digits, self.intervals, scale)
            if cell is None:
                return markup.absent if numeric[key] else ""
            return markup.text(f"{cell:,}" if isinstance(cell, int) else str(cell))

        sections = [[[text(key, row.get(key)) for key in self.columns] for row in rows] for rows in self.sections]
        for position, title in self.section_titles.items():
            if sections[position]:
                sections[position].insert(0, [markup.section.format(markup.text(title))] + [""] * (len(numeric) - 1))
        return [heading(*column) for column in self.columns.items()], [rows for rows in sections if rows]


@dataclass(frozen=True)
class Listing(Tabular):
    """Tables for people, with a different document for JSON."""

    shown: Sequence[Table]
    document: Mapping[str, Any]

    def tables(self) -> Sequence[Table]:
        return self.shown

    def to_dict(self) -> dict[str, Any]:
        return dict(self.document)


def simple_table(
    headings: Sequence[str],
    *sections: Sequence[Sequence[Any]],
    title: str = "",
    caption: Sequence[str] = (),
    signature: str = "",
) -> Table:
    """From rows of values in the order of the headings."""
    columns = {heading.casefold().replace(" ", "_") or "name": heading for heading in headings}
    return Table(
        columns,
        [[dict(zip(columns, row, strict=True)) for row in rows] for rows in sections],
        title,
        caption,
        signature,
    )


def format_of(path: PathLike, default: str | None = None) -> str:
    format = SUFFIXES.get(Path(path).suffix.casefold(), default)
    if format is None:
        raise InputError(f"{path} should be a file that ends in {listed(SUFFIXES)}.")
    return format


def _plain(cell: Any, part: str, percent: bool) -> Any:
    if not isinstance(cell, Cell):
        return cell if part == "value" else None
    value = getattr(cell, part)
    return round(100 * value, 12) if percent and cell.share and value is not None else value


def _csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for values in [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []:
        writer.writerow(f"'{v}" if isinstance(v, str) and v.startswith(tuple("=+-@\t\r")) else v for v in values)
    return out.getvalue()


def _terminal(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    headings, sections = table.marked_up(PLAIN)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    # rich cannot span columns, so a group's title stands over the first of them.
    above: list[list[str]] = []
    for spans in table.spans():
        above.append([])
        for title, columns in spans:
            above[-1] += [title] + [""] * (columns - 1)
    for position, (key, heading) in enumerate(zip(table.columns, headings, strict=True)):
        heading = "\n".join([*(printable(line[position]) for line in above), heading])
        if table.is_numeric(key):
            _align_values([row for rows in sections for row in rows], position)
        grid.add_column(Text(heading), justify="right" if table.is_numeric(key) else "left", overflow="fold")
    for rows in sections:
        if grid.row_count:
            grid.add_row()
        for row in rows:
            grid.add_row(*map(Text, row))
    # A pipe has no width, and a wrapped row would break whoever reads it.
    out, width = io.StringIO(), shutil.get_terminal_size().columns if sys.stdout.isatty() else 400
    Console(file=out, highlight=False, color_system=None, width=width).print(grid)
    body = "\n".join(line.replace(_PADDING, " ").rstrip() for line in out.getvalue().splitlines())
    below = [textwrap.fill(printable(line), TEXT_WIDTH, break_on_hyphens=False) for line in table.caption]
    below += [f"Signature: {printable(line)}" for line in table.signature.splitlines()]
    return "\n\n".join(filter(None, (printable(table.title), body, "\n".join(below)))) + "\n"


_PADDING = "\N{BRAILLE PATTERN BLANK}"  # rich would strip spaces from the end of a cell


def _align_values(rows: Sequence[list[str]], position: int) -> None:
    """Pads what follows each value, so that values line up with or without an interval."""
    rests = [len(row[position]) - len(row[position].partition(" ")[0]) for row in rows]
    most = max(rests, default=0)
    for row, rest in zip(rows, rests, strict=True):
        row[position] += _PADDING * (most - rest)


def _markdown(table: Table) -> str:
    headings, sections = table.marked_up(MARKDOWN)
    headings = [  # Markdown has one line of headings
        " ".join([*map(MARKDOWN.text, table.groups.get(key, ())), heading])
        for key, heading in zip(table.columns, headings, strict=True)
    ]
    rule = ["--:" if table.is_numeric(key) else ":--" for key in table.columns]
    lines = [headings, rule, *(row for rows in sections for row in rows)]
    blocks = [MARKDOWN.text(table.title), "\n".join(f"| {' | '.join(cells)} |" for cells in lines)]
    blocks += [MARKDOWN.text(" ".join([*table.caption, *table.caveats]))]
    blocks += [f"Signature: `{printable(line).replace('`', '')}`" for line in table.signature.splitlines()]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _latex(table: Table) -> str:
    headings, sections = table.marked_up(LATEX)
    plain_headings, plain = table.marked_up(PLAIN)
    columns = zip(plain_headings, *(row for rows in plain for row in rows), strict=True)
    wide = sum(2 + max(map(len, column)) for column in columns) > LATEX_WIDTH
    titled = [position in table.section_titles for position, rows in enumerate(table.sections) if rows]
    lines: list[str] = []
    for rows, has_title in zip(sections, titled, strict=True):
        texts = [" & ".join(row) + " \\\\\n" for row in rows]
        for position, line in enumerate(texts):
            # A section that runs on into the next float says again what its rows are.
            lines += [texts[0], line] if has_title and position and len(lines) % LATEX_ROWS == 0 else [line]
        lines[-1] += "\\midrule\n"
    title = f"{table.title.rstrip('.')}." if table.title else ""
    caption = LATEX.text(" ".join(filter(None, (title, *table.caption, *table.caveats))))
    alignment = "".join("c" if table.is_numeric(key) else "l" for key in table.columns)
    head = "".join(map(_latex_spans, table.spans())) + " & ".join(headings)
    text = f"% Needs \\usepackage{{{'booktabs,graphicx' if wide else 'booktabs'}}}.\n"
    text += "".join(f"% {printable(line)}\n" for line in table.signature.splitlines())
    text += "".join(f"% Note: {printable(' '.join(note.splitlines()))}\n" for note in table.notes)
    for first in range(0, len(lines) or 1, LATEX_ROWS):
        body = "".join(lines[first : first + LATEX_ROWS]).removesuffix("\\midrule\n")
        tabular = (
            f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{head} \\\\\n\\midrule\n"
            f"{body}\\bottomrule\n\\end{{tabular}}"
        )
        if wide:
            tabular = f"\\resizebox{{\\linewidth}}{{!}}{{{tabular}}}"
        text += (
            f"\\begin{{table}}[tp]\n\\centering\\small\n\\caption{{{'Continued.' if first else caption}}}\n"
            f"\\smallskip\n{tabular}\n\\end{{table}}\n"
        )
    return text


def _latex_spans(line: Sequence[tuple[str, int]]) -> str:
    cells, rules, last = [], "", 0
    for title, width in line:
        cells.append(f"\\multicolumn{{{width}}}{{c}}{{{LATEX.text(title)}}}")
        if title:
            rules += f"\\cmidrule(lr){{{last + 1}-{last + width}}}"
        last += width
    return f"{' & '.join(cells)} \\\\\n{rules}\n"


def _html(table: Table) -> str:
    headings, sections = table.marked_up(HTML)
    classes = [' class="number"' if table.is_numeric(key) else "" for key in table.columns]

    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}{c}>{cell}</{tag}>' for c, cell in zip(classes, cells, strict=True))}</tr>\n"

    spans = [[f'<th colspan="{width}">{HTML.text(title)}</th>' for title, width in each] for each in table.spans()]
    head = "".join(f"<tr>{''.join(cells)}</tr>\n" for cells in spans) + line("th", headings)
    bodies = "".join(f"<tbody>\n{''.join(line('td', row) for row in rows)}</tbody>\n" for rows in sections)
    below = [*map(HTML.text, table.caption), *map(HTML.text, table.notes)]
    below += [f"Signature: <code>{HTML.text(line)}</code>" for line in table.signature.splitlines()]
    return (
        f'<p>{HTML.text(table.title)}</p>\n<div class="scrolls"><table>\n<thead>{head}</thead>\n'
        f"{bodies}</table></div>\n" + "".join(f'<p class="soft">{text}</p>\n' for text in below)
    )


_RENDERERS: dict[str, Callable[[Table], str]] = {
    "terminal": _terminal,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
}
