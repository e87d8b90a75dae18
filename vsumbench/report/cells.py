"""What a table's cells hold, and how they are written. Users' text stays text in every format."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Literal


@dataclass(frozen=True)
class Cell:
    """A metric's value, as a fraction."""

    value: float
    low: float | None = None
    high: float | None = None
    share: bool = False  # whether it can be shown in percent, as an F-score can and a correlation cannot
    best: bool = False  # set in bold
    marks: str = ""  # letters or signs that the table's caption explains
    kind: Literal["value", "difference", "p"] = "value"


Row = Mapping[str, Cell | str | int | float | None]
"""A row's cells, by the keys of the table's columns. A missing value is shown as a dash."""

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$]|:(?=\S)|(?<=www)\.|@(?=\D)")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, the `\\` above would take these two for its own.
    "[": "{[}",
    "*": "{*}",
}
# pdfLaTeX stops at a Greek letter in text.
for _letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _LATEX[_letter] = f"$\\{_name if _letter.islower() else _name.title()}$"
_LATEX |= {"≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$"}
# What else pdfLaTeX sets with no package: most Latin letters, and some signs.
_SETTABLE = re.compile(r"(?![«»ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -ž\u2013\u2014\u2018\u2019“”†‡•…€™←→Șș-ț]")


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else "\N{REPLACEMENT CHARACTER}" for c in text)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(" ".join(text.splitlines())))


def latex_text(text: str) -> str:
    line = unicodedata.normalize("NFC", printable(" ".join(text.splitlines())))
    return re.sub("-(?=-)", "-{}", "".join(map(_latex_character, line)))


def _latex_character(character: str) -> str:
    if character in _LATEX or _SETTABLE.match(character):
        return _LATEX.get(character, character)
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it shows the code.
    return f"{{\\ifdefined\\Umathcode {character}\\else[U+{ord(character):04X}]\\fi}}"


def p_text(p: float) -> str:
    """Rounded up, so that it never looks smaller than it is."""
    return "1" if p == 1 else f"{math.ceil(round(p * 1e4, 6)) / 1e4:.4f}"


@dataclass(frozen=True)
class Markup:
    """How one format writes text and values. The strings are templates for `str.format`."""

    text: Callable[[str], str] = printable
    symbols: Mapping[str, str] = field(default_factory=dict)  # for headings
    number: str = "{}"
    best: str = "{}"
    interval: str = " [{}, {}]"
    marks: str = " {}"
    signs: Mapping[str, str] = field(default_factory=dict)  # the marks that cannot be written as they are
    section: str = "{}:"
    absent: str = "-"

    def value(self, cell: Cell, digits: int, interval: bool, scale: int) -> str:
        sign = "+" if cell.kind == "difference" else ""
        text = self.number.format(p_text(cell.value) if cell.kind == "p" else f"{scale * cell.value:{sign}z.{digits}f}")
        if cell.best:
            text = self.best.format(text)
        if interval and cell.low is not None and cell.high is not None and cell.low < cell.high:
            text += self.interval.format(*(f"{scale * end:z.{digits}f}" for end in (cell.low, cell.high)))
        marks = "".join(self.signs.get(mark, mark) for mark in cell.marks)
        return text + self.marks.format(marks) if marks else text


PLAIN = Markup()
MARKDOWN = Markup(markdown_text, best="**{}**", marks="<sup>{}</sup>", signs={"*": r"\*"}, section="*{}*")
HTML = Markup(escape, best="<b>{}</b>", interval=" <small>[{}, {}]</small>", marks="<sup>{}</sup>", section="<i>{}</i>")
LATEX = Markup(
    latex_text,
    {"tau": r"$\tau$", "rho": r"$\rho$"},
    number="${}$",
    best=r"{{\boldmath{}}}",
    interval=r" {{\scriptsize$[{}, {}]$}}",
    marks=r"$^{{\mathrm{{{}}}}}$",
    signs={"†": r"\dagger"},
    section=r"\textit{{{}}}",
    absent="--",
)
