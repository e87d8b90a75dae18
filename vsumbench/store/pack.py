"""A pack: records by key in one SQLite file that is written once, then only read.

SQLite finds one video among 50,000 without reading the rest. A pack is never changed in place, so it needs no
journal, and works on network file systems. It is not deleted while any program has it open.
"""

import hashlib
import json
import os
import sqlite3
import sys
import weakref
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import numpy as np

from vsumbench.core.errors import InputError
from vsumbench.core.files import check_format
from vsumbench.core.video import Record

FORMAT, VERSION, SUFFIX = "vsumbench-pack", 1, ".sqlite"


def write_pack(
    path: Path, records: Iterable[tuple[str, Record]], header: Mapping[str, Any], compress: bool = True
) -> dict[str, Any]:
    """Write a new file (callers make that atomic). `header` is read after the last record, and returned."""
    content, fields, count = hashlib.sha256(), Counter[str](), 0
    try:
        with closing(sqlite3.connect(path)) as db:
            db.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "CREATE TABLE header (json TEXT);"
                "CREATE TABLE records (key TEXT UNIQUE, facts TEXT, layout TEXT, crc INTEGER, data BLOB);"
            )
            for key, record in records:
                arrays = {name: value for name, value in sorted(record.items()) if isinstance(value, np.ndarray)}
                facts = json.dumps({n: value for n, value in record.items() if n not in arrays}, sort_keys=True)
                layout = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
                data = b"".join(array.tobytes() for array in arrays.values())
                content.update(f"{key}\0{facts}{layout}".encode() + data)
                data = zlib.compress(data, 1) if compress else data
                row = (key, facts, layout, _crc(facts, layout, data), data)
                db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)
                fields.update(record.keys())
                count += 1
            header = {"format": FORMAT, "version": VERSION, **header, "compressed": compress}
            header |= {"count": count, "fields": dict(fields), "digest": content.hexdigest()}
            db.execute("INSERT INTO header VALUES (?)", (json.dumps(header),))
            db.commit()
    except sqlite3.OperationalError as error:
        raise OSError(f"Could not write in {path.parent}: {error}") from error
    return header


def _crc(facts: str, layout: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{facts}{layout}".encode()))


def _lock(file: BinaryIO, alone: bool) -> bool:
    """False if a reader has the file. Windows needs no lock, since it refuses to delete an open file."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:  # some file systems have no locks
            return not isinstance(error, BlockingIOError)
    return True


def _retired(path: Path) -> Path:
    return path.with_name(f".{path.name}.retired")


def retire(path: Path) -> None:
    """Delete a pack that its dataset no longer lists. If it is open, the last of its readers deletes it."""
    with suppress(OSError):  # the disk may be full
        _retired(path).touch()
    with suppress(OSError):
        with suppress(FileNotFoundError, PermissionError), path.open("rb+") as file:
            if not _lock(file, alone=True):
                return
        path.unlink(missing_ok=True)
        _retired(path).unlink()


def _close(path: Path, file: BinaryIO, connections: Mapping[int, sqlite3.Connection]) -> None:
    for connection in connections.values():
        connection.close()
    file.close()
    if os.access(_retired(path), os.F_OK):
        retire(path)


class Pack(Mapping[str, Record]):
    """Arrays come back read-only. A pack can be pickled and used after a fork."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections: dict[int, sqlite3.Connection] = {}
        file = path.open("rb", buffering=0)
        weakref.finalize(self, _close, path, file, self._connections)
        _lock(file, alone=False)

    def __getstate__(self) -> Path:
        return self.path

    def __setstate__(self, path: Path) -> None:
        with suppress(FileNotFoundError):  # a worker on another machine may never read it
            Pack.__init__(self, path)

    @cached_property
    def header(self) -> dict[str, Any]:
        try:
            header = dict(json.loads(self._query("SELECT json FROM header")[0][0]))
        except (IndexError, TypeError, json.JSONDecodeError):
            raise self._damaged("no header") from None
        check_format(header, FORMAT, VERSION, self.path)
        return header

    def _query(self, sql: str, *values: str) -> list[Any]:
        try:
            if (process := os.getpid()) not in self._connections:
                # The whole path is escaped, or SQLite would take a network share's server for a host, and refuse it.
                uri = f"file:{quote(os.fsencode(self.path), safe='')}?immutable=1&mode=ro"
                self._connections[process] = sqlite3.connect(uri, uri=True, check_same_thread=False)
            return self._connections[process].execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            if not self.path.exists():
                raise InputError(f"{self.path} was replaced or removed while in use. Run the job again.") from None
            raise self._damaged(error) from error

    def _damaged(self, why: object) -> InputError:
        return InputError(f"{self.path} is damaged ({why}). Delete it and import its data again.")

    def __getitem__(self, key: str) -> Record:
        rows = self._query("SELECT facts, layout, crc, data FROM records WHERE key = ?", key)
        if not rows:
            raise KeyError(key)
        facts, layout, crc, data = rows[0]
        if not isinstance(data, bytes) or crc != _crc(facts, layout, data):
            raise self._damaged(f"the checksum of {key} is wrong")
        data = zlib.decompress(data) if self.header["compressed"] else data
        record, offset = json.loads(facts), 0
        for name, dtype, shape in json.loads(layout):
            record[name] = np.ndarray(shape, dtype, data, offset)
            offset += record[name].nbytes
        return dict(record)

    def facts(self, key: str) -> Record:
        """A record without its arrays, which are not read."""
        rows = self._query("SELECT facts FROM records WHERE key = ?", key)
        if not rows:
            raise KeyError(key)
        return dict(json.loads(rows[0][0]))

    def all_facts(self) -> Iterator[tuple[str, Record]]:
        return ((key, json.loads(facts)) for key, facts in self._query("SELECT key, facts FROM records ORDER BY rowid"))

    def __contains__(self, key: object) -> bool:
        return bool(self._query("SELECT 1 FROM records WHERE key = ?", str(key)))

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._query("SELECT key FROM records ORDER BY rowid"))

    def __len__(self) -> int:
        return int(self.header["count"])

    def verify(self) -> None:
        if self._query("PRAGMA integrity_check") != [("ok",)] or sum(1 for _ in self.values()) != len(self):
            raise self._damaged("records are missing")


class Column(Mapping[str, Any]):
    """One field of every record. A record that has `same_as` takes it from the record of that key."""

    def __init__(self, pack: Pack, field: str) -> None:
        self._pack, self._field = pack, field

    def __getitem__(self, key: str) -> Any:
        record = self._pack[key]
        return (self._pack[record["same_as"]] if "same_as" in record else record)[self._field]

    def __contains__(self, key: object) -> bool:
        return key in self._pack

    def __iter__(self) -> Iterator[str]:
        return iter(self._pack)

    def __len__(self) -> int:
        return len(self._pack)
