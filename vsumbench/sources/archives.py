"""Listing the files under the paths that a user gives, with those inside archives."""

import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from vsumbench.core.array_files import damage_named
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import explain_unreadable, first_bytes

SUFFIXES = {".mat", ".h5", ".hdf5", ".npy", ".json", ".jsonl", ".tsv", ".csv", ".txt", ".yml", ".yaml"}
ARCHIVES = {".zip", ".tgz", ".tar", ".gz", ".rar", ".7z"}  # the last two only so that they are reported
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_MEMBERS = 100_000
MAX_NESTING = 2
_SPLIT_ZIP, _ZIP_END = b"PK\x07\x08", b"PK\x05\x06"


class Unpacker:
    """Unpacks into `scratch`. A member keeps only its name and its folder's name, so it cannot land anywhere else."""

    def __init__(self, scratch: Path, most_bytes: int | None = None) -> None:
        self.scratch, self._most_bytes = scratch, most_bytes or MAX_UNPACKED_BYTES
        self._bytes = self._members = 0
        self._shown: dict[Path, str] = {}
        self._left: list[str] = []  # why files in a folder or an archive were left out

    def reworded(self, error: InputError | str) -> str:
        """The message, with unpacked files named by their place in the archive."""
        message = str(error)
        for unpacked, shown in self._shown.items():
            message = message.replace(str(unpacked), shown)
        return message

    def readable_files(self, given: Path) -> tuple[list[Path], list[str]]:
        """The files under a path, and the first few reasons for leaving others out. A named file must be readable."""
        files, self._left = [], []
        for path in self.files([given]):
            if (why := explain_unreadable(path)) is None:
                files.append(path)
            elif path == given:
                raise InputError(why)
            else:
                self._left.append(self.reworded(why))
        return files, self._left[:4]

    def files(self, paths: Iterable[Path], depth: int = 0) -> Iterator[Path]:
        for path in paths:
            if path.is_dir():
                inside = (file for file in sorted(path.rglob("*")) if file.is_file())
                for file in inside:
                    if _wanted(file.relative_to(path).as_posix()):
                        yield from self._files_or_none(file)
            elif not path.is_file():
                raise InputError(f"{path} is not there. Check the path.")
            elif not _is_split_zip(path) and (not _is_archive(path) or explain_unreadable(path)):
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
            self._left.append(self.reworded(error))
            self._bytes, self._members = sum(file.stat().st_size for file in self._shown), len(self._shown)
            return []

    def _unpack(self, path: Path) -> Iterator[Path]:
        if _is_split_zip(path):
            yield from self._unpack_parts(path)
        elif first_bytes(path, 2) == b"PK":
            with zipfile.ZipFile(path) as zipped:
                members = [m for m in zipped.infolist() if self._admit(path, m.filename, m.file_size)]
                for member in members:
                    yield self._copy(path, member.filename, _chunks(zipped.open(member)))
        else:
            with tarfile.open(path) as tarred:
                for entry in tarred:
                    if self._admit(path, entry.name, entry.size) and entry.isfile():
                        content = tarred.extractfile(entry)
                        assert content is not None
                        yield self._copy(path, entry.name, _chunks(content))

    def _unpack_parts(self, path: Path) -> Iterator[Path]:
        """`zipfile` cannot follow a zip's index across its parts, so they are read from start to end."""
        from stream_unzip import UnzipError, stream_unzip

        try:
            for raw_name, _, chunks in stream_unzip(_joined(_zip_parts(path))):
                name = raw_name.decode(errors="replace")
                counted = self._counted(path, chunks)  # a size may be given only after the content
                if self._admit(path, name, 0):
                    yield self._copy(path, name, counted)
                for _ in counted:
                    pass
        except UnzipError as error:
            raise InputError(f"A part of {path} is damaged ({type(error).__name__}). Download them again.") from None

    def _counted(self, archive: Path, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._bytes += len(chunk)
            self._check_limits(archive)
            yield chunk

    def _admit(self, archive: Path, name: str, size: int) -> bool:
        wanted = _wanted(name)
        self._members += 1
        # A tar's unwanted members must be decompressed too, to skip them.
        if wanted or first_bytes(archive, 2) != b"PK":
            self._bytes += size
        self._check_limits(archive)
        return wanted

    def _check_limits(self, archive: Path) -> None:
        if self._bytes > self._most_bytes or self._members > MAX_MEMBERS:
            raise InputError(
                f"{archive} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS:,} files. "
                "Unpack it yourself and give the folder."
            )

    def _copy(self, archive: Path, name: str, chunks: Iterable[bytes]) -> Path:
        inside = PurePosixPath(name.replace("\\", "/"))
        folder = re.sub(r"[^\w-]", "_", inside.parent.name, flags=re.ASCII)[:80]
        target = self.scratch / str(len(self._shown)) / folder / inside.name
        target.parent.mkdir(parents=True)
        with target.open("wb") as out:
            out.writelines(chunks)
        self._shown[target] = f"{self._shown.get(archive, archive)}:{name}"
        return target


def _chunks(content: IO[bytes]) -> Iterator[bytes]:
    with content:
        yield from iter(partial(content.read, 2**16), b"")


def _is_split_zip(path: Path) -> bool:
    """Whether it is a part of what `zip -s` writes: NAME.z01, NAME.z02 and so on, and last NAME.zip."""
    if re.fullmatch(r"\.z\d\d+", path.suffix):
        return True
    return path.suffix == ".zip" and (path.with_suffix(".z01").is_file() or first_bytes(path, 4) == _SPLIT_ZIP)


def _zip_parts(path: Path) -> list[Path]:
    """The last part ends with the number of those before it."""
    parts = [last := path.with_suffix(".zip")]
    if last.is_file():
        with last.open("rb") as file:
            file.seek(max(last.stat().st_size - 2**17, 0))
            before = int.from_bytes(file.read().rpartition(_ZIP_END)[2][:2], "little")
        parts[:0] = (path.with_suffix(f".z{number + 1:02}") for number in range(before))
    if lacking := [part.name for part in parts if not part.is_file()]:
        raise InputError(f"{path} is one part of a split zip. Put {listed(lacking, 4)} beside it.")
    return parts


def _joined(parts: list[Path]) -> Iterator[bytes]:
    for part in parts:
        (file := part.open("rb")).seek(len(_SPLIT_ZIP) if part == parts[0] else 0)
        yield from _chunks(file)


def _wanted(name: str) -> bool:
    path = PurePosixPath(name.casefold())
    hidden = path.name.startswith(".") or {"__macosx", ".git"} & set(path.parts)
    # TVSum's archive holds its 640 MB of videos and its thumbnails as zip files of their own.
    media = path.name.endswith(("-video.zip", "-thumbnail.zip"))
    return path.suffix in SUFFIXES | ARCHIVES and not hidden and not media and not name.endswith("/")


def _is_archive(path: Path) -> bool:
    head = first_bytes(path)
    return head.startswith((b"PK\x03\x04", b"\x1f\x8b")) or head[257:262] == b"ustar"
