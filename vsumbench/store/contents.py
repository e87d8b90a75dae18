"""Which packs make up a stored dataset, and the one way to change that.

A dataset's `contents.json` names its packs. A change writes new packs under new names, and then replaces that one
small file. So whatever stops it, the dataset has its old content or its new, and no open file is ever replaced.
"""

import json
import os
import re
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError
from vsumbench.core.files import check_format, patiently, write_json
from vsumbench.core.home import dataset_folder, is_writable, writing
from vsumbench.core.video import Record
from vsumbench.store.pack import SUFFIX, Pack, retire, write_pack

FORMAT, VERSION, FILE_NAME = "vsumbench-contents", 1, "contents.json"
# Later parts overlay earlier ones. `videos` is the catalog of a dataset that does not ship with one.
PARTS = ("videos", "timing", "annotations", "shots", "text")
# The other packs' keys: two that a name follows, and one for the links to the videos' files.
FEATURES, TIMED_TEXT, VIDEO_FILES = "features/", "timed-text/", "video-files"
_PACK_FILE = re.compile(rf"(packs/|features/)?[^/\\:]+\{SUFFIX}")
_WRITTEN_BY_A_CHANGE = re.compile(rf".+\.[0-9a-f]{{16}}\{SUFFIX}")


@dataclass
class Contents:
    """Paths are relative to the dataset's folder."""

    packs: dict[str, str]  # by key
    replaced: list[str] = field(default_factory=list)  # an earlier release's packs, until they are deleted


class _Open(threading.local):
    def __init__(self) -> None:
        self.changes: dict[Path, Change] = {}


_open = _Open()


def _read(folder: Path) -> Contents:
    path = folder / FILE_NAME
    try:
        document = json.loads(patiently(path.read_bytes))
        check_format(document, FORMAT, VERSION, path)
        contents = Contents(dict(document["packs"]), list(document["replaced"]))
        if all(map(_PACK_FILE.fullmatch, [*contents.packs.values(), *contents.replaced])):
            return contents
    except (FileNotFoundError, NotADirectoryError):
        return _unlisted(folder)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is damaged. Remove {folder.name} from the store, and import its data again.")


def _unlisted(folder: Path) -> Contents:
    """Releases up to 0.2.0 kept no list, and named each pack after its key."""
    keys = [*PARTS, *(FEATURES + path.stem for path in sorted(folder.glob(f"{FEATURES}*{SUFFIX}")))]
    return Contents({key: key + SUFFIX for key in keys if (folder / (key + SUFFIX)).is_file()})


def pack_files(name: str) -> dict[str, Path]:
    """The dataset's packs, by key. Within a change, they are those that the change would leave."""
    folder = dataset_folder(name)
    listed = _open.changes[folder].packs if folder in _open.changes else _read(folder).packs
    return {key: folder / file for key, file in listed.items()}


def open_packs(name: str) -> dict[str, Pack]:
    """The packs of one moment. They stay readable while they are open, whatever changes follow."""
    files = pack_files(name)
    while True:
        packs = {}
        for key, path in files.items():
            with suppress(FileNotFoundError):  # a change just replaced it, or a user deleted a damaged one
                packs[key] = Pack(path)
        if files == (files := pack_files(name)):
            return packs


class Change:
    """What `changing` yields. Other threads and processes see none of it until the block has succeeded."""

    def __init__(self, folder: Path, packs: Mapping[str, str]) -> None:
        self._folder = folder
        self.packs = {key: file for key, file in packs.items() if (folder / file).is_file()}

    def get(self, key: str) -> Pack | None:
        return Pack(self._folder / self.packs[key]) if key in self.packs else None

    def put(
        self, key: str, records: Iterable[tuple[str, Record]], header: Mapping[str, Any], compress: bool = True
    ) -> dict[str, Any]:
        """Write a pack in place of the one with this key, and return its whole header."""
        file = f"packs/{key.replace('/', '.')}.{secrets.token_hex(8)}{SUFFIX}"
        path = self._folder / file
        path.parent.mkdir(exist_ok=True)
        written = write_pack(path, records, header, compress)
        with path.open("rb+") as pack:
            os.fsync(pack.fileno())
        self.packs[key] = file
        return written

    def drop(self, key: str) -> None:
        self.packs.pop(key, None)


@contextmanager
def changing(name: str) -> Iterator[Change]:
    """Change a dataset, all or nothing. Changes of one dataset take turns, and a block within another joins it."""
    folder = dataset_folder(name)
    if change := _open.changes.get(folder):
        before = dict(change.packs)
        try:
            yield change
        except BaseException:
            change.packs = before
            raise
        return
    with _turn(folder):
        old = _read(folder)
        _tidy(folder)  # a killed change may have filled the disk
        change = _open.changes[folder] = Change(folder, old.packs)
        try:
            yield change
            if change.packs != old.packs:
                _commit(folder, change.packs, [*old.replaced, *old.packs.values()])
        finally:
            del _open.changes[folder]
            _tidy(folder)


def erase(name: str) -> None:
    """Remove all of a dataset's packs, even if its list of them is damaged."""
    folder = dataset_folder(name)
    with _turn(folder):
        _commit(folder, {}, [path.relative_to(folder).as_posix() for path in own_files(name)])
        _tidy(folder)
        if not _unlisted(folder).packs:
            patiently((folder / FILE_NAME).unlink)


def own_files(name: str) -> list[Path]:
    """Every pack that vsumbench wrote for the dataset, and has not deleted yet."""
    folder = dataset_folder(name)
    try:
        contents = _read(folder)
    except InputError:
        contents = _unlisted(folder)
    return _existing(folder, [*contents.packs.values(), *contents.replaced])


def _existing(folder: Path, listed: Iterable[str]) -> list[Path]:
    written = (path for path in folder.glob("packs/*") if _WRITTEN_BY_A_CHANGE.fullmatch(path.name))
    return sorted(path for path in {*written, *(folder / file for file in listed)} if path.is_file())


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    if not is_writable(folder):
        raise InputError(f"{folder} is read-only. Set VSUMBENCH_HOME to a folder of your own.")
    with writing(folder):
        yield


def _commit(folder: Path, packs: Mapping[str, str], earlier: Iterable[str]) -> None:
    unlisted = (file for file in {*earlier} - {*packs.values()} if not file.startswith("packs/"))
    replaced = sorted(file for file in unlisted if (folder / file).is_file())
    write_json(folder / FILE_NAME, {"format": FORMAT, "version": VERSION, "packs": packs, "replaced": replaced})


def _tidy(folder: Path) -> None:
    """Delete the packs that were replaced, and those of changes that failed. What is left goes the next time."""
    with suppress(OSError):  # which would hide why the change failed
        contents = _read(folder)
        for path in set(_existing(folder, contents.replaced)) - {folder / file for file in contents.packs.values()}:
            retire(path)
