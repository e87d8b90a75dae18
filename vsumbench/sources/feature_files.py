"""Features as people keep them: a `.npy`, `.npz` or `.h5` per video, or one h5 with an array or group per video."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.array_files import (
    SEGMENT_LENGTHS,
    Place,
    child,
    damage_named,
    is_group,
    is_h5,
    is_npy,
    is_npz,
    open_h5,
    read_places,
)
from vsumbench.core.arrays import Array
from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError, counted, listed, option
from vsumbench.core.files import explain_unreadable, visible, wanted_files

log = logging.getLogger("vsumbench")
_SEPARATORS = "_-. "
FEATURES = "features"
LABEL_KEYS = ("gt_score", "gt_summary", "change_points", "picks", "n_frames", "n_steps", "n_frame_per_seg")


def is_one_videos_h5(path: Path) -> bool:
    """The layout that the SSPVS code reads: `<youtube id>.h5` with `features`."""
    if not is_h5(path):
        return False
    with open_h5(path) as file:
        return "features" in file and not is_group(child(file, "features"))


def holds_features_by_video(path: Path) -> bool:
    """Whether it is one h5 with a matrix for each video, or with groups of which any has `features`."""
    if not is_h5(path):
        return False
    with open_h5(path) as file:
        if not len(file) or FEATURES in file:
            return False
        first = child(file, next(iter(file)))
        if not is_group(first):
            return len(getattr(first, "shape", None) or ()) == 2
        return any(is_group(node := child(file, name)) and node.id.links.exists(FEATURES.encode()) for name in file)


def feature_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} is not there. Check the path.")
    files = wanted_files(path, _holds_arrays) if path.is_dir() else list(filter(_holds_arrays, [path]))
    if not files:
        raise InputError(
            next(filter(None, map(explain_unreadable, visible(path) if path.is_dir() else [path])), None)
            or f"{path} is neither an h5 file nor a folder with a .npy, .npz or .h5 file for each video."
        )
    return files


def _holds_arrays(path: Path) -> bool:
    """A file that is named like an array file must be one, or its video would be lost."""
    if path.is_file() and (is_npy(path) or is_npz(path) or is_h5(path)):
        return True
    if path.suffix.casefold() in (".npy", ".npz", ".h5", ".hdf5"):
        raise InputError(explain_unreadable(path) or f"{path} is empty or damaged. Copy it again, or remove it.")
    return False


def files_by_video(files: Iterable[Path], catalog: Catalog, suffix: str | None = None) -> dict[Path, str]:
    """Each file's video: `Jumps` for `Jumps_rgb.npy`. If the files have several suffixes, `suffix` must choose one."""
    kinds: dict[str, dict[Path, str]] = defaultdict(dict)
    unknown = {}
    for path in files:
        stem = path.stem
        ends = [len(stem), *(at for at in reversed(range(1, len(stem))) if stem[at] in _SEPARATORS)]
        if end := next((end for end in ends if catalog.items_of(stem[:end])), None):
            kinds[stem[end + 1 :]][path] = stem[:end]
        else:
            unknown[path] = stem
    found = listed(map(repr, sorted(kinds))) or "none"
    if suffix is None and len(kinds) > 1:
        raise InputError(f"The files' names end in several ways: {found}. Choose one with {option('suffix')}.")
    chosen = next(iter(kinds), "") if suffix is None else suffix.lstrip(_SEPARATORS)
    if suffix is not None and chosen not in kinds:
        raise InputError(f"No file is named after a video and then {suffix!r}. The endings are: {found}.")
    return kinds[chosen] | {path: stem for path, stem in unknown.items() if suffix is None or stem.endswith(chosen)}


def find_features(files: Iterable[Path] | Mapping[Path, str], array: str | None = None) -> Iterator[tuple[str, Place]]:
    """(video as the files name it, place). A mapping gives each file's video, and `array` one of its arrays."""
    wanted = array or FEATURES

    def lacking(where: object, names: Iterable[str]) -> InputError:
        # Labels are never offered: a model that read them would be told the answer.
        others = [name for name in names if name not in ANNOTATIONS and name not in LABEL_KEYS]
        choice = f"Choose one of {listed(others)} with {option('array')}." if others else "It holds only labels."
        return InputError(f"{where} has no `{wanted}`. {choice}")

    for path in files:
        video = files[path] if isinstance(files, Mapping) else path.stem
        if is_npy(path):
            yield video, Place(path)
        elif is_npz(path):
            with damage_named(path), ZipFile(path) as archive:
                names = [name.removesuffix(".npy") for name in archive.namelist()]
            if wanted not in names and (array or len(names) != 1):
                raise lacking(path, names)
            yield video, Place(path, wanted if wanted in names else names[0])
        else:
            with open_h5(path) as file:
                if wanted in file and not is_group(child(file, wanted)):
                    yield video, Place(path, wanted)
                    continue
                inner = {name: _features_in(child(file, name), name, wanted) for name in file}
                if inner and not any(inner.values()):
                    first = next(iter(inner))
                    raise lacking(f"{path}: {first}", child(file, first))
            if without := [name for name, found in inner.items() if not found]:
                log.warning(
                    "%s has no `%s` for %s: %s.", path, wanted, counted(len(without), "video"), listed(without, 3)
                )
            yield from ((name, Place(path, found)) for name, found in inner.items() if found)


def _features_in(node: Any, name: str, wanted: str) -> str | None:
    if not is_group(node):
        return name
    return f"{name}/{wanted}" if wanted in node else None


def read_features(files: Iterable[Path] | Mapping[Path, str]) -> Iterator[tuple[str, Array]]:
    """One video at a time."""
    return read_places(find_features(files))


def unread_keys(files: Iterable[Path]) -> set[str]:
    """The keys other than `features` that the videos in the h5 files have."""
    keys: set[str] = set()
    for path in filter(is_h5, files):
        with open_h5(path) as file:
            videos = [file] if "features" in file else filter(is_group, (child(file, name) for name in file))
            keys.update(key for video in videos for key in video)
    return keys - {"features", SEGMENT_LENGTHS}
