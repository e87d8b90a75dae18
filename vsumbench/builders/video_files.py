"""Finding the video files in a folder, and naming them."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from vsumbench.builders.journal import DONE
from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import wanted_files
from vsumbench.core.video import VIDEO_SUFFIXES, Record

log = logging.getLogger("vsumbench")


class LocalFiles:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self.paths, self.ids = paths, list(paths)

    def identity(self, id: str) -> object:
        path = self.paths[id]
        return ascii(path.resolve()), *((path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else ())

    def fetch(self, id: str) -> Record:
        return {"status": DONE, "path": str(self.paths[id].absolute())}

    def release(self, id: str) -> None:
        """A user's own files are never deleted."""

    def kept_file(self, id: str) -> Path | None:
        return self.paths[id]


def video_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is {'not a folder' if folder.exists() else 'not there'}. Give a folder of videos.")
    if not (videos := wanted_files(folder, lambda path: path.suffix.casefold() in VIDEO_SUFFIXES)):
        raise InputError(f"{folder} has no video files ({', '.join(VIDEO_SUFFIXES)}).")
    return videos


def name_files(folder: Path, skip: Callable[[Path], bool] = lambda path: False) -> dict[str, Path]:
    """A file's id is its name without the suffix. If ids clash, the folders are added, and then the suffix."""
    ids = {path: plain(path.stem) for path in video_files(folder) if not skip(path)}
    for with_suffix in (False, True):
        counts = Counter(ids.values())
        for path in [path for path, id in ids.items() if counts[id] > 1]:
            stem = "_".join(path.relative_to(folder).with_suffix("").parts)
            ids[path] = plain(f"{stem}_{path.suffix[1:]}" if with_suffix else stem)
    if shared := [id for id, count in Counter(ids.values()).items() if count > 1]:
        raise InputError(f"Several files in {folder} would have the id {listed(shared, 3)}. Rename them.")
    return {id: path for path, id in ids.items()}


def match_files(folder: Path, catalog: Catalog) -> dict[str, Path]:
    """The dataset's videos that the folder has, by any of their names."""
    found: dict[str, Path] = {}
    unknown, spare = [], []
    named = sorted(name_files(folder).items(), key=lambda pair: VIDEO_SUFFIXES.index(pair[1].suffix.casefold()))
    for name, path in named:
        id = catalog.find(name) or catalog.find(path.stem)
        if id is None:
            unknown.append(plain(path.name))
        elif id not in found:
            found[id] = path
        elif found[id].suffix == path.suffix:
            raise InputError(f"{found[id]} and {path} are both {id} of {catalog.info.name}. Keep one.")
        else:
            spare.append(plain(path.name))
    if not found:
        raise InputError(
            f"No file in {folder} is named after a video of {catalog.info.name}: found {listed(unknown, 3)}."
        )
    if spare:
        log.info("Skipped %s, since the folder has these videos in another format.", listed(spare, 3))
    if unknown:
        log.warning("Skipped %s, not in %s.", listed(unknown, 5), catalog.info.name)
    return {id: found[id] for id in catalog.ids if id in found}


def plain(name: str) -> str:
    """A name that is safe as an id and in print. Accents are composed, since macOS stores them apart."""
    composed = unicodedata.normalize("NFC", name)
    return "".join(c if c.isprintable() and c != "\\" else "_" for c in composed).strip() or "_"


def folded(name: str) -> str:
    """A form of a name that ignores case, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
