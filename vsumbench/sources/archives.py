"""Listing the files under the paths that a user gives, with those inside archives."""

import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from vsumbench.core.array_files import damage_named
from vsumbench.core.errors import InputError
from vsumbench.core.files import explain_unreadable, first_bytes

SUFFIXES = {".mat", ".h5", ".hdf5", ".npy", ".json", ".jsonl", ".tsv", ".csv", ".txt", ".yml", ".yaml"}
ARCHIVES = {".zip", ".tgz", ".tar", ".gz", ".rar", ".7z"}  # the last two only so that they are reported
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_MEMBERS = 100_000
MAX_NESTING = 2


class Unpacker:
    """Unpacks into `scratch`. A member keeps only its name and its folder's name, so it cannot land anywhere else."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._bytes = self._members = 0
        self._shown: dict[Path, str] = {}
        self.left: list[str] = []  # why archives in a folder were not opened

    def reworded(self, error: InputError) -> str:
        """The message, with unpacked files named by their place in the archive."""
        message = str(error)
        for unpacked, shown in self._shown.items():
            message = message.replace(str(unpacked), shown)
        return message

    def files(self, paths: Iterable[Path], depth: int = 0) -> Iterator[Path]:
        for path in paths:
            if path.is_dir():
                inside = (file for file in sorted(path.rglob("*")) if file.is_file())
                for file in inside:
                    if _wanted(file.relative_to(path).as_posix()):
                        yield from self._files_or_none(file)
            elif not path.is_file():
                raise InputError(f"{path} is not there. Check the path.")
            elif not _is_archive(path) or explain_unreadable(path):
                yield path
            elif depth == MAX_NESTING:
                raise InputError(f"{path}: archives are nested more than {MAX_NESTING} deep. Unpack it first.")
            else:
                with damage_named(path):
                    members = list(self._unpack(path))
                yield from self.files(members, depth + 1)

    def _files_or_none(self, path: Path) -> list[Path]:
        """An archive in a folder may be unrelated, so one that cannot be opened does not stop the rest."""
        try:
            return list(self.files([path]))
        except InputError as error:
            self.left.append(self.reworded(error))
            self._bytes, self._members = sum(file.stat().st_size for file in self._shown), len(self._shown)
            return []

    def _unpack(self, path: Path) -> Iterator[Path]:
        if first_bytes(path, 2) == b"PK":
            with zipfile.ZipFile(path) as zipped:
                members = [m for m in zipped.infolist() if self._admit(path, m.filename, m.file_size)]
                for member in members:
                    yield self._copy(path, member.filename, zipped.open(member))
        else:
            with tarfile.open(path) as tarred:
                for entry in tarred:
                    if self._admit(path, entry.name, entry.size) and entry.isfile():
                        content = tarred.extractfile(entry)
                        assert content is not None
                        yield self._copy(path, entry.name, content)

    def _admit(self, archive: Path, name: str, size: int) -> bool:
        wanted = _wanted(name)
        self._members += 1
        # A tar's unwanted members must be decompressed too, to skip them.
        if wanted or first_bytes(archive, 2) != b"PK":
            self._bytes += size
        if self._bytes > MAX_UNPACKED_BYTES or self._members > MAX_MEMBERS:
            raise InputError(
                f"{archive} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS:,} files. "
                "Unpack it yourself and give the folder."
            )
        return wanted

    def _copy(self, archive: Path, name: str, content: IO[bytes]) -> Path:
        inside = PurePosixPath(name.replace("\\", "/"))
        folder = re.sub(r"[^\w-]", "_", inside.parent.name, flags=re.ASCII)[:80]
        target = self.scratch / str(len(self._shown)) / folder / inside.name
        target.parent.mkdir(parents=True)
        with content, target.open("wb") as out:
            shutil.copyfileobj(content, out)
        self._shown[target] = f"{self._shown.get(archive, archive)}:{name}"
        return target


def _wanted(name: str) -> bool:
    path = PurePosixPath(name.casefold())
    hidden = path.name.startswith(".") or {"__macosx", ".git"} & set(path.parts)
    # TVSum's archive holds its 640 MB of videos and its thumbnails as zip files of their own.
    media = path.name.endswith(("-video.zip", "-thumbnail.zip"))
    return path.suffix in SUFFIXES | ARCHIVES and not hidden and not media and not name.endswith("/")


def _is_archive(path: Path) -> bool:
    head = first_bytes(path)
    return head.startswith((b"PK\x03\x04", b"\x1f\x8b")) or head[257:262] == b"ustar"
