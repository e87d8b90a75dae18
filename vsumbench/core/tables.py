"""Reading tables as spreadsheets save them."""

import csv
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_readable, check_size, first_bytes, not_utf8

SEPARATORS = ",\t;|"
HEADER_WITHIN_LINES = 30
VIDEO_COLUMN = ("video", "video_id", "video_name", "video_key", "youtube_id", "key", "name", "id")
ROW_NUMBERS = ("", "unnamed_0", "index", "index_level_0", "id")  # as pandas and databases add them
VAGUE = ("key", "name", "id", "index")  # these count only if no column has a clearer name
Spellings = Mapping[str, Collection[str]]
log = logging.getLogger("vsumbench")
_warned: set[tuple[str, frozenset[str]]] = set()
_quiet = ContextVar("quiet", default=False)


def is_json(path: Path) -> bool:
    return first_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))


def plain_name(name: str) -> str:
    """`Video ID` is `video_id`, and `Rating (1-5)` is `rating`."""
    name = re.sub(r"[(\[]\d+ ?(-|\u2013|to) ?\d+[)\]]", "", name.casefold())
    return re.sub(r"[\W_]+", "_", name).strip("_")


def warn_unread(names: Collection[str], path: Path) -> None:
    """Warn of columns that were not read, once for all the epochs, folds and videos in a folder."""
    if not names or _quiet.get():
        return
    folder = path if path.is_dir() else path.parent
    kind = re.sub(r"(?i)(split|fold|seed)[ _-]?\d+", "", str(folder.absolute())), frozenset(names)
    if kind not in _warned:
        _warned.add(kind)
        log.warning("%s: not read: %s.", path, listed(map(repr, sorted(names)), 30))


@contextmanager
def unwarned() -> Iterator[None]:
    """For a trial reading, whose unread columns are of no concern to the user."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def find_columns(names: Sequence[str], spellings: Spellings, where: object) -> dict[str, list[int]]:
    """For each known column, its positions in the header. The preferred spelling comes first."""
    plain = [plain_name(name) for name in names]
    found = {}
    for column, known in spellings.items():
        present = [name for name in known if name in plain]
        present = [name for name in present if name not in VAGUE] or present
        if twice := [name for name in present if plain.count(name) > 1]:
            raise InputError(f"{where} has two columns named {twice[0]!r}. Remove one.")
        if present:
            found[column] = [plain.index(name) for name in present]
    return found


def columns_differ(where: object, column: str, first: str, second: str) -> InputError:
    return InputError(f"{where}: {first!r} and {second!r} may each be the {column}, and they differ. Remove one.")


class Header(NamedTuple):
    path: Path
    line: int
    separator: str
    names: list[str]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its cells. Empty rows and repeated headers are skipped."""
        width = len(self.names)
        with _opened(self.path) as file:
            lines = itertools.islice(file, self.line, None)
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            for row in reader:
                cells = [cell.strip() for cell in row]
                line = self.line + reader.line_num
                if any(cells[width:]):
                    raise InputError(
                        f"{self.path}, line {line}: {len(cells)} cells under a header of {width}. "
                        f"Put quotes around values that hold {self.separator!r}."
                    )
                if any(cells) and cells != self.names:
                    yield line, cells[:width] + [""] * (width - len(cells))


@contextmanager
def _opened(path: Path) -> Iterator[Iterable[str]]:
    check_size(path)
    check_readable(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Check its quotes.") from None


def find_header(path: Path, spellings: Spellings, required: Collection[str]) -> Header:
    """The first line that names the required columns, which also decides the separator. Titles may stand above it."""
    with _opened(path) as file:
        for number, line in enumerate(itertools.islice(file, HEADER_WITHIN_LINES), 1):
            readings = {s: next(csv.reader([line], delimiter=s, skipinitialspace=True), []) for s in SEPARATORS}
            found = {s: find_columns(cells, spellings, path) for s, cells in readings.items()}
            separator = max(found, key=lambda s: (len(found[s]), len(readings[s])))
            if set(required) <= set(found[separator]):
                return Header(path, number, separator, [cell.strip() for cell in readings[separator]])
    wanted = "; ".join(f"{name} (named {listed(spellings[name], 20)})" for name in required)
    raise InputError(f"{path}: no header in its first {HEADER_WITHIN_LINES} lines has the columns {wanted}.")


class Rows(NamedTuple):
    cells: list[tuple[str, dict[str, str]]]  # where each row is, and its cells by column
    unread: list[str]  # the other columns that hold anything


def read_table(path: Path, spellings: Spellings, required: Collection[str], most: int | None = None) -> Rows:
    header = find_header(path, spellings, required)
    rows = [(f"{path}, line {line}", cells) for line, cells in itertools.islice(header.rows(), most)]
    return by_column(header.names, rows, spellings, path)


def by_column(names: list[str], rows: list[tuple[str, list[str]]], spellings: Spellings, where: object) -> Rows:
    """Name each row's cells by the known columns.

    If two headings spell the same column, their values must agree. For a video or an annotator, two columns may
    use different names, as long as the names match one to one.
    """
    found = find_columns(names, spellings, where)
    values = [[cells[i] for _, cells in rows] for i in range(len(names))]
    position = {column: positions[0] for column, positions in found.items()}
    read = set(position.values())
    for column, (first, *others) in found.items():
        for other in others:
            if not any(values[other]):
                continue
            pairs = set(zip(values[first], values[other], strict=True))
            one_to_one = len(pairs) == len(set(values[first])) == len(set(values[other]))
            if values[first] != values[other] and not (one_to_one and column in ("video", "annotator")):
                raise columns_differ(where, column, names[first], names[other])
            read.add(other)
    for i, name in enumerate(map(plain_name, names)):
        numbers_rows = all(map(str.isdigit, values[i])) and len(set(values[i])) == len(rows)
        if not any(values[i]) or (numbers_rows and name in ROW_NUMBERS):
            read.add(i)
    cells = [(at, {column: row[i] for column, i in position.items()}) for at, row in rows]
    return Rows(cells, [name or f"column {i + 1}" for i, name in enumerate(names) if i not in read])
