"""Tables as spreadsheets save them, read and written."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size, first_bytes, not_utf8

SEPARATORS = ",\t;|"
HEADER_WITHIN_LINES = 30
Spellings = Mapping[str, Collection[str]]
log = logging.getLogger("vsumbench")
_warned: set[tuple[str, frozenset[str]]] = set()


def is_json(path: Path) -> bool:
    return first_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))


def plain_name(name: str) -> str:
    """`Video ID` is `video_id`, and `Rating (1-5)` is `rating`."""
    name = re.sub(r"[(\[]\d+ ?(-|\u2013|to) ?\d+[)\]]", "", name.casefold())
    return re.sub(r"[\W_]+", "_", name).strip("_")


def warn_unread(names: Collection[str], path: Path) -> None:
    """Once for all the epochs, folds and videos in a folder."""
    kind = re.sub(r"(?i)(split|fold|seed)[ _-]?\d+", "", str(path.absolute().parent)), frozenset(names)
    if names and kind not in _warned:
        _warned.add(kind)
        log.warning("%s: not read: %s.", path, listed(map(repr, sorted(names)), 30))


def find_columns(header: Sequence[str], spellings: Spellings, where: object) -> dict[str, int]:
    """Column name -> position. A column may go by any of its spellings; earlier ones are preferred."""
    cells = [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in header]
    found = {}
    for column, names in spellings.items():
        name = next((name for name in names if name in cells), None)
        if name is None:
            continue
        if cells.count(name) > 1:
            raise InputError(f"{where} has two columns named {name!r}. Remove one.")
        found[column] = cells.index(name)
    return found


def read_table(path: Path, spellings: Spellings, required: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield (line number, cells by column) below the first line that names the required columns.

    That line also decides the separator. Titles above it, empty rows and repeats of it are passed over.
    """
    check_size(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            start, separator, header = _find_header(file, path, spellings, required)
            columns = find_columns(header, spellings, path)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            for cells in reader:
                if cells == header or not "".join(cells).strip():
                    continue
                line = start + reader.line_num
                if "".join(cells[len(header) :]).strip():
                    raise InputError(
                        f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}. "
                        f"Put quotes around values that hold {separator!r}."
                    )
                yield line, {name: cells[i].strip() if i < len(cells) else "" for name, i in columns.items()}
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Check its quotes.") from None


def _find_header(
    lines: Iterable[str], path: Path, spellings: Spellings, required: Collection[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN_LINES), 1):
        readings = {s: next(csv.reader([line], delimiter=s, skipinitialspace=True), []) for s in SEPARATORS}
        found = {s: find_columns(cells, spellings, path) for s, cells in readings.items()}
        separator = max(found, key=lambda s: (len(found[s]), len(readings[s])))
        if set(required) <= set(found[separator]):
            return number, separator, readings[separator]
    wanted = "; ".join(f"{name} (named {listed(spellings[name])})" for name in required)
    raise InputError(f"{path}: no header in its first {HEADER_WITHIN_LINES} lines has the columns {wanted}.")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that a spreadsheet would run as a formula gets a leading apostrophe."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row
        )
    return out.getvalue()
