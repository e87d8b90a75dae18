"""The static site. It is made from the boards' folders alone, so it needs no dataset and can hold no annotations."""

import math
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike, atomic_path, check_size, first_bytes, visible
from vsumbench.core.outputs import OutputFile
from vsumbench.core.stamps import has_stamp, writer_of
from vsumbench.leaderboard import glossary, reproduce, verdicts
from vsumbench.leaderboard.methods import MethodResults, by_method, method_of
from vsumbench.leaderboard.rescore import GOAL_ROWS
from vsumbench.leaderboard.standings import Standings, entry_facts, source_notes, standings
from vsumbench.report.cells import p_text
from vsumbench.report.pages import environment
from vsumbench.scoring.accuracy import RANDOM_SCORES
from vsumbench.scoring.boards.folder import check_writable, open_boards
from vsumbench.scoring.comparison import CHANCE_ROWS, CONSTANT_RULE, judges_f
from vsumbench.scoring.metric import CONSTANT, OTHERS_MEAN, SHIFTED, Metric

FORMAT, VERSION = "vsumbench-site", 1
# The lines through the intervals, with their styles.
LINES = dict.fromkeys(CHANCE_ROWS, "chance") | dict.fromkeys(GOAL_ROWS, "goal") | {OTHERS_MEAN: "reach"}
LINES |= dict.fromkeys((CONSTANT, RANDOM_SCORES), "floor")
MOST_TICKS = 6


class Axis(NamedTuple):
    low: float
    high: float

    def at(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    @property
    def ticks(self) -> list[float]:
        """Round values, so that nobody mistakes a tick for the value of a reference line."""
        least = (self.high - self.low) / MOST_TICKS
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        return [round(n * step, 12) for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]

    @property
    def few_ticks(self) -> list[float]:
        """Every second tick, for a phone. They include zero."""
        ticks = self.ticks
        return ticks[ticks.index(0) % 2 if 0 in ticks else 0 :: 2]


def write_site(
    output: PathLike, boards_folder: PathLike | None = None, repository: str | None = None, manual: str | None = None
) -> list[Path]:
    """Returns the pages, the index first. It removes the files of withdrawn entries, and leaves all others alone.

    `repository` is the URL that visitors clone, and send their entries to. `manual` is a URL, or a path from
    `output`.
    """
    if repository and not _is_url(repository):
        raise InputError(f"{option('repository')} takes a URL that begins with https://; found {repository!r}.")
    if manual and not (_is_url(manual) or re.fullmatch(r"[\w.-][\w./-]*", manual)):
        raise InputError(f"{option('manual')} takes a URL, or a path such as ../index.html; found {manual!r}.")
    output = check_writable(Path(output))
    found = [standings(board) for board in open_boards(boards_folder)]
    pages = {output / name: text for name, text in _pages(found, repository, manual)}
    if foreign := [path for path in pages if path.exists() and not _is_ours(path)]:
        raise InputError(f"{foreign[0]} was not written by vsumbench, or was edited. Choose another folder.")
    downloads = {
        output / "boards" / table.board.name / entry.predictions_file: table.board.predictions_path(entry)
        for table in found
        for entry in table.entries
        if entry.links is None
    }
    for path, source in downloads.items():
        check_size(source)
        if not path.exists():  # it is named by its content
            with atomic_path(path) as partial:
                shutil.copyfile(source, partial)
    for path, text in reversed(pages.items()):  # no page is linked before it is there
        OutputFile(path, "site", is_own=_is_ours).write(text)
    for folder in filter(Path.is_dir, [output / "methods", *visible(output / "boards")]):
        for page in filter(_is_ours, folder.glob("*.html")):
            for path in [*folder.glob(f"{page.stem}.{'[0-9a-f]' * 8}.npz"), page]:
                if path not in pages and path not in downloads:
                    path.unlink()
    return list(pages)


def _is_url(text: str) -> bool:
    return re.fullmatch(r"https?://\S+", text) is not None


def _is_ours(path: Path) -> bool:
    """Pages of 0.2.0 and earlier have no stamp."""
    if not path.is_file() or f'<meta name="generator" content="{FORMAT},'.encode() not in first_bytes(path):
        return False
    return writer_of(path) == "site" or not has_stamp(path)


def _pages(found: Sequence[Standings], repository: str | None, manual: str | None) -> Iterator[tuple[str, str]]:
    found = sorted(found, key=lambda table: (not table.verified, -len(table.entries), -len(table.reported)))
    pages, methods = environment(), by_method(found)
    pages.globals |= {"manual": manual, "source_notes": source_notes}
    pages.globals |= {"method_of": lambda row: methods[method_of(row).casefold()]}
    pages.globals |= {"format": f"{FORMAT}, version {VERSION}", "lines": LINES, "repository": repository}
    pages.globals |= {"reproduce": reproduce, "verdicts": verdicts, "constant_rule": CONSTANT_RULE}
    pages.filters |= {"p": p_text}
    pages.tests |= {"url": _is_url, "of_f": judges_f}
    leaders = [table.verified[0].entry for table in found if table.verified]
    terms = glossary.terms(
        list(dict.fromkeys(table.metric for table in found if table.verified)), leaders, ("random", "human"), "leader"
    )
    yield "index.html", pages.get_template("index.html").render(found=found, terms=terms, methods=methods.values())
    for table in found:
        folder, file = f"boards/{table.board.name}", table.board.file
        shown = {"table": table, "file": file, "metrics": {metric.name: metric for metric in table.metrics}}
        features = sorted({entry.features.casefold(): entry.features for entry in table.entries}.values())
        own: dict[str, Any] = {"axes": {name: _axis(table, name) for name in file.metrics}, "features": features}
        own |= {
            "views": _views(table, features),
            "terms": glossary.terms(table.metrics, table.entries, [SHIFTED, *file.references], *glossary.BOARD_TERMS),
        }
        yield f"{folder}/index.html", pages.get_template("board.html").render(shown | own)
        for rank, entry in table.verified + table.apart:
            own = {"entry": entry, "rank": rank, "facts": entry_facts(table, entry)}
            rows = [SHIFTED, *LINES.keys() & file.references]
            own["terms"] = glossary.terms(table.metrics, [entry], rows, "leader", "signature")
            yield f"{folder}/{entry.id}.html", pages.get_template("entry.html").render(shown | own)
    for method in methods.values():
        yield method.page, pages.get_template("method.html").render(method=method, terms=_method_terms(method))


def _method_terms(method: MethodResults) -> dict[str, str]:
    metrics: dict[str, Metric] = {}
    rows = {SHIFTED for entry in method.entries if entry.result.shifted}
    for own in method.boards.values():
        metrics |= {m.name: m for m in (own.table.metrics if own.ranked else own.table.metrics_in(own.reported))}
        rows |= own.table.board.file.references.keys() & {*CHANCE_ROWS, *GOAL_ROWS} if own.ranked else set()
    return glossary.terms(list(metrics.values()), method.entries, rows, *(["leader"] if method.entries else []))


def _views(table: Standings, features: Sequence[str]) -> dict[str, Mapping[str, Any]]:
    """What each choice of metric and features shows. The script only picks one, so it agrees with `show`."""
    views: dict[str, Mapping[str, Any]] = {}
    for metric in table.metrics:
        whole = table if metric == table.metric else table.view(metric, None)
        for name in ("", *features):
            view = whole.view(metric, name) if name and len(features) > 1 else whole
            rows = {e.id: [rank, view.verdicts[e.apart].words(e)] for rank, e in view.verified + view.apart}
            views[f"{metric.name}|{name}"] = {"verdict": view.verdict, "rows": rows}
    return views


def _axis(table: Standings, metric: str) -> Axis:
    """Wide enough for the entries and the lines. Ground truth would squeeze them into a corner."""
    rows = [entry.result.intervals for entry in table.entries]
    rows += [row.intervals for name, row in table.board.file.references.items() if name != "ground truth"]
    ends = [end for row in rows if metric in row for end in row[metric]] or [0]
    margin = (max(ends) - min(ends)) * 0.08 or 0.1
    return Axis(min(ends) - margin, max(ends) + margin)
