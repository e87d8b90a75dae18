"""Features as people keep them: a `.npy` or `.h5` per video, or one h5 with an array or group per video."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from vsumbench.core.array_files import child, is_group, is_h5, is_npy, open_h5, read_h5_array, read_npy
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError
from vsumbench.core.files import visible


def is_one_videos_h5(path: Path) -> bool:
    """The layout that the SSPVS code reads: `<youtube id>.h5` with `features`."""
    if not is_h5(path):
        return False
    with open_h5(path) as file:
        return "features" in file and not is_group(child(file, "features"))


def feature_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} is not there. Check the path.")
    candidates = visible(path) if path.is_dir() else [path]
    files = [file for file in candidates if file.is_file() and (is_npy(file) or is_h5(file))]
    if not files:
        raise InputError(f"{path} is neither an h5 file nor a folder with a .npy or .h5 file for each video.")
    return files


def read_features(files: Iterable[Path]) -> Iterator[tuple[str, Array]]:
    """(video as the files name it, array), one video at a time."""
    for path in files:
        if is_npy(path):
            yield path.stem, read_npy(path)
            continue
        with open_h5(path) as file:
            for name in ["features"] if "features" in file else file:
                node = child(file, name)
                if is_group(node) and "features" not in node:
                    raise InputError(f"{path}: {name} has no `features`.")
                array = read_h5_array(child(node, "features") if is_group(node) else node)
                yield path.stem if name == "features" else name, array


def unread_keys(files: Iterable[Path]) -> set[str]:
    """What stands beside `features` in the h5 files."""
    keys: set[str] = set()
    for path in filter(is_h5, files):
        with open_h5(path) as file:
            videos = [file] if "features" in file else filter(is_group, (child(file, name) for name in file))
            keys.update(key for video in videos for key in video)
    return keys - {"features"}
