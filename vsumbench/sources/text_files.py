"""Text and classes for videos: JSON `{video: {category, query, title, description, label}}`, or a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size, read_json
from vsumbench.core.tables import find_columns, is_json, read_table
from vsumbench.core.video import Record
from vsumbench.formats.table_predictions import VIDEO_COLUMN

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
    rows = _json_rows(path) if is_json(path) else _table_rows(path)
    records: dict[str, Record] = {}
    for where, key, row in rows:
        fields = {name: value.strip() for name, value in row.items() if value.strip()}
        if not key:
            raise InputError(f"{where} names no video. Fill it in or remove the row.")
        if records.setdefault(key, fields) != fields:
            raise InputError(f"{where} has {key} a second time, with other text. Keep one.")
    if not any(records.values()):
        raise InputError(f"{path} has no text: no video has any of {listed(FIELDS)}.")
    return records


def _table_rows(path: Path) -> Iterator[tuple[str, str, dict[str, str]]]:
    for line, row in read_table(path, COLUMNS, ["video"]):
        yield f"{path}, line {line}", row.pop("video"), row


def _json_rows(path: Path) -> Iterator[tuple[str, str, dict[str, str]]]:
    document = read_json(path)
    for key, found in document.items() if isinstance(document, dict) else enumerate(document):
        where = f"{path}: {key!r}"
        if not isinstance(found, dict):
            raise InputError(f"{where} should be an object with any of {listed(FIELDS)}.")
        values = list(found.values())
        row = {name: _text(values[i], where) for name, i in find_columns(list(found), COLUMNS, where).items()}
        video = row.pop("video", "")
        yield where, key if isinstance(key, str) else video, row


def _text(value: Any, where: str) -> str:
    words = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(word, str | int) for word in words):
        raise InputError(f"{where} has {repr(value)[:40]} where text should be.")
    # JSON can spell half a surrogate pair, which no file can then hold.
    return " ".join(map(str, words)).encode(errors="replace").decode()
