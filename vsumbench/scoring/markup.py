"""Tables in Markdown and LaTeX, in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

from vsumbench.core.errors import InputError

MAX_NAME = 200
METRIC_TITLES = {"f1": "F", "kendall": "tau", "spearman": "rho", "map50": "mAP@50", "map15": "mAP@15"}

Rows = Iterable[Sequence[str]]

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
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau"
_GREEK += " upsilon phi chi psi omega"
_LATEX |= {chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), 0x3B1) if name != "-"}


def one_line(text: str, what: str, most: int = MAX_NAME) -> str:
    """A name that fits a table's cell."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a paper
    if not text.strip() or len(text) > most or not text.isprintable():
        raise InputError(f"{what} must be one line of 1 to {most} printable characters; found {text[:60]!r}.")
    return text.strip()


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(character, character) for character in text))


def markdown_table(header: Sequence[str], rows: Rows, left: int = 1) -> str:
    """Cells are Markdown already. The first `left` columns are text and the rest numbers."""
    rule = [":--" if position < left else "--:" for position in range(len(header))]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))


def latex_table(header: Sequence[str], *sections: Rows, caption: str, left: int = 1) -> str:
    """A booktabs table, with a rule between sections. Cells and caption are LaTeX already."""
    blocks = ["".join(f"{' & '.join(cells)} \\\\\n" for cells in rows) for rows in ([header], *sections)]
    body = "\\midrule\n".join(filter(None, blocks))
    return (
        f"\\begin{{table}}[t]\n\\centering\\small\n\\caption{{{caption}}}\n\\smallskip\n"
        f"\\begin{{tabular}}{{{'l' * left}{'c' * (len(header) - left)}}}\n"
        f"\\toprule\n{body}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
    )
