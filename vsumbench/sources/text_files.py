"""Text and classes for videos: JSON `{video: {category, query, title, description, label}}`, or a table."""

from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size, read_json
from vsumbench.core.tables import VIDEO_COLUMN, Rows, by_column, find_columns, is_json, read_table, warn_unread
from vsumbench.core.video import Record

FIELDS = {
    "category": ("category",),
    "query": ("query", "search_query"),
    "title": ("title",),
    "description": ("description", "desc"),
    "label": ("label", "class"),
}
COLUMNS = {"video": (*VIDEO_COLUMN, "file", "filename", "file_name"), **FIELDS}


def read_text_file(path: Path) -> dict[str, Record]:
    """{video as the file names it: its fields that are not empty}"""
    check_size(path)
    rows = _json_rows(path) if is_json(path) else read_table(path, COLUMNS, ["video"])
    records: dict[str, Record] = {}
    for where, row in rows.cells:
        key = row.pop("video", "")
        fields = {name: value.strip() for name, value in row.items() if value.strip()}
        if not key:
            raise InputError(f"{where} names no video. Fill it in or remove the row.")
        if records.setdefault(key, fields) != fields:
            raise InputError(f"{where} has {key} a second time, with other text. Keep one.")
    if not any(records.values()):
        others = f" Rename the one that is meant: {listed(map(repr, rows.unread))}." if rows.unread else ""
        raise InputError(f"{path} has no text: no video has any of {listed(FIELDS)}.{others}")
    warn_unread(rows.unread, path)
    return records


def _json_rows(path: Path) -> Rows:
    document, cells, unread = read_json(path), [], set()
    spellings = FIELDS if isinstance(document, dict) else COLUMNS
    for key, found in document.items() if isinstance(document, dict) else enumerate(document):
        where = f"{path}: {key!r}"
        if not isinstance(found, dict):
            raise InputError(f"{where} should be an object with any of {listed(FIELDS)}.")
        known = {i for positions in find_columns(list(found), spellings, where).values() for i in positions}
        values = [_text(value, where) if i in known else str(value) for i, value in enumerate(found.values())]
        [(_, row)], others = by_column(list(found), [(where, values)], spellings, where)
        cells.append((where, {"video": str(key), **row} if spellings is FIELDS else row))
        unread.update(others)
    return Rows(cells, sorted(unread))


def _text(value: Any, where: str) -> str:
    if value is None:
        return ""
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str | int) for word in words):
        raise InputError(f"{where} has {repr(value)[:40]} where text should be.")
    # JSON can spell half a surrogate pair, which no file can then hold.
    return " ".join(map(str, words)).encode(errors="replace").decode()
