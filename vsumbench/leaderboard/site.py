"""The static site. It is made from the boards' JSON alone, so it needs no dataset and can hold no annotations."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, first_bytes, visible, write_text
from vsumbench.core.provenance import HELD_OUT
from vsumbench.leaderboard.boards import check_writable, open_boards
from vsumbench.leaderboard.schema import Entry
from vsumbench.leaderboard.standings import Ranked, Standings, standings
from vsumbench.report.cells import p_text
from vsumbench.report.pages import TEMPLATES, environment
from vsumbench.scoring.metric import HUMAN, OTHERS_MEAN, Metric
from vsumbench.scoring.significance import Difference, VideoResult, compare_rows

FORMAT, VERSION = "vsumbench-site", 1
# Dashed lines through the intervals: what chance gets, and what there is to reach.
LINES = {"random": "chance", "random crops": "chance", HUMAN: "goal", "full videos": "goal"}
LINES[OTHERS_MEAN] = "reach"


class Axis(NamedTuple):
    low: float
    high: float

    def at(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"


def write_site(output: PathLike, boards_folder: PathLike | None = None) -> list[Path]:
    """Returns the pages, the index first. Pages of entries that are gone are removed; other files are left alone."""
    output = check_writable(Path(output))
    found = [standings(board) for board in open_boards(boards_folder)]
    pages = {output / name: text for name, text in _pages(found)}
    if foreign := [path for path in pages if path.exists() and not _is_ours(path)]:
        raise InputError(f"{foreign[0]} was not written by vsumbench. Choose another folder.")
    for path, text in reversed(pages.items()):  # no page is linked before it is there
        write_text(path, text)
    for folder in filter(Path.is_dir, visible(output / "boards")):
        for path in folder.glob("*.html"):
            if path not in pages and _is_ours(path):
                path.unlink()
    return list(pages)


def _is_ours(path: Path) -> bool:
    return path.is_file() and f'<meta name="generator" content="{FORMAT},'.encode() in first_bytes(path)


def _pages(found: Sequence[Standings]) -> Iterator[tuple[str, str]]:
    pages = environment((TEMPLATES / "site.js").read_text(encoding="utf-8"))
    pages.globals |= {"format": f"{FORMAT}, version {VERSION}", "held_out": HELD_OUT, "lines": LINES}
    pages.filters |= {"p": p_text}
    pages.tests["address"] = lambda text: re.fullmatch(r"https?://\S+", text) is not None
    yield "index.html", pages.get_template("index.html").render(found=found)
    for table in found:
        folder, file = f"boards/{table.board.name}", table.board.file
        shown = {"table": table, "file": file, "axes": {name: _axis(table, name) for name in file.metrics}}
        shown["metrics"] = {metric.name: metric for metric in table.metrics}
        yield f"{folder}/index.html", pages.get_template("board.html").render(shown)
        for group in (table.verified, table.apart):
            for rank, entry in group:
                own = {"entry": entry, "rank": rank, "rivals": _against_others(entry, group, table.metric)}
                yield f"{folder}/{entry.id}.html", pages.get_template("entry.html").render(shown | own)


def _axis(table: Standings, metric: str) -> Axis:
    """Wide enough for the entries and the lines. Ground truth would squeeze them into a corner."""
    rows = [entry.figures.metrics for _, entry in table.verified + table.apart]
    rows += [figures for name, figures in table.board.file.references.items() if name != "ground truth"]
    ends = [end for row in rows if metric in row for end in (row[metric].low, row[metric].high)] or [0]
    margin = (max(ends) - min(ends)) * 0.04 or 0.1
    return Axis(min(ends) - margin, max(ends) + margin)


def _against_others(entry: Entry, group: Sequence[Ranked], metric: Metric) -> list[tuple[Entry, Difference]]:
    others = [other for rank, other in group if other is not entry and rank is not None]
    if not others or metric.name not in entry.figures.metrics:
        return []
    own, *theirs = (
        [VideoResult(r.fold, r.video, r.metrics, r.group, r.category) for r in each.figures.videos]
        for each in (entry, *others)
    )
    if any({row[:2] for row in rows} != {row[:2] for row in own} for rows in theirs):
        raise InputError(f"{entry.id} and its board's other entries differ in their videos. Check the board.")
    tests = compare_rows([(own, rows) for rows in theirs], metric.name, metric.higher_is_better)
    return list(zip(others, tests, strict=False))
