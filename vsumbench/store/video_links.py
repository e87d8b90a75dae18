"""Where a dataset's video files are. The store keeps only their paths, and never changes or deletes the files."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import atomic_path
from vsumbench.core.home import home, writing
from vsumbench.core.video import VIDEO_SUFFIXES
from vsumbench.store.contents import VIDEO_FILES, changing
from vsumbench.store.downloads import set_aside
from vsumbench.store.writer import check_stored


def link_videos(name: str, files: Mapping[str, Path]) -> None:
    """Record these videos' files, by id. The caller has checked that they are the annotated videos."""
    links = {id: {"path": str(path.resolve()), "bytes": path.stat().st_size} for id, path in files.items()}
    with changing(check_stored(name)) as change:
        if links:
            change.put(VIDEO_FILES, (dict(change.get(VIDEO_FILES) or {}) | links).items(), {})


def unpack_videos(catalog: Catalog, ids: list[str], archive: Path, inner: str | None) -> dict[str, Path]:
    """Take these videos from a benchmark's archive. It matched its checksum, so its size needs no limit."""
    folder = home() / "videos" / catalog.info.name
    with writing(folder), _opened(archive, inner, folder) as zipped:
        videos = [member for member in zipped.infolist() if _suffix(member) in VIDEO_SUFFIXES]
        videos.sort(key=lambda member: VIDEO_SUFFIXES.index(_suffix(member)), reverse=True)
        members = {catalog.find(member.filename): member for member in videos}  # the preferred format comes last
        if lacking := [id for id in ids if id not in members]:
            raise InputError(f"{archive} has no file for {listed(lacking, 5)} of {catalog.info.name}.")
        files = {}
        for id in ids:
            entry, member = catalog.entries[id], members[id]
            stem = entry.get("youtube_id") or entry.get("aliases", [id])[0]  # a member's own name never becomes a path
            files[id] = path = folder / (stem + _suffix(member))
            if path.exists() and path.stat().st_size != member.file_size:
                set_aside(path)
            if not path.exists():
                with atomic_path(path) as partial, partial.open("wb") as out, zipped.open(member) as content:
                    shutil.copyfileobj(content, out)
    return files


def _suffix(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename).suffix.casefold()


@contextmanager
def _opened(archive: Path, inner: str | None, scratch: Path) -> Iterator[zipfile.ZipFile]:
    """The zip itself, or the zip named `inner` in a tar. That one is copied out, since a tar is slow to seek in."""
    with ExitStack() as stack:
        if inner is None:
            yield stack.enter_context(zipfile.ZipFile(archive))
            return
        tarred = stack.enter_context(tarfile.open(archive))
        member = next((each for each in tarred if PurePosixPath(each.name).name == inner), None)
        if member is None or (content := tarred.extractfile(member)) is None:
            raise InputError(f"{archive} has no {inner}.")
        copy = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
        shutil.copyfileobj(content, copy)
        yield stack.enter_context(zipfile.ZipFile(copy))
