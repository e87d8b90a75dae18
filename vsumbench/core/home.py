"""The store's folders and locks. Readers need no lock, since files are written atomically."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError
from vsumbench.core.files import PARTIAL, partial_of


def home() -> Path:
    if chosen := os.environ.get("VSUMBENCH_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("vsumbench")


def dataset_folder(name: str) -> Path:
    return home() / "datasets" / check_name(name, "dataset")


def downloads_folder(name: str) -> Path:
    return home() / "downloads" / name


def cache_folder() -> Path:
    """The folder for files that can be made again. With a read-only store, it is the user's own cache."""
    if is_writable(folder := home() / "cache"):
        return folder
    import platformdirs

    return platformdirs.user_cache_path("vsumbench")


def is_writable(folder: Path) -> bool:
    """Also true of a folder that can be made."""
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def is_offline() -> bool:
    return os.environ.get("VSUMBENCH_OFFLINE", "0") not in ("", "0")


@cache
def _lock(path: Path, process: int) -> Any:
    """`process` is part of the cache's key, since a forked child must not share its parent's lock."""
    from filelock import FileLock

    return FileLock(path)


@contextmanager
def writing(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold the folder's lock, and remove the partial files of killed writers. The lock is re-entrant."""
    from filelock import Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = _lock(folder / ".lock", os.getpid())
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        held = lock.acquire()
    with held:
        if lock.lock_counter == 1:
            for partial in filter(partial_of, folder.rglob(f".*{PARTIAL}")):
                partial.unlink()
        yield


@contextmanager
def taking_turns(output: Path) -> Iterator[None]:
    """A lock on a path outside the store. The lock's file stays in the store, out of the user's way."""
    with writing(cache_folder() / "locks" / digest(output.resolve())[:16]):
        yield


def is_name(name: str) -> bool:
    return re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,79}", name) is not None


def check_name(name: str, what: str) -> str:
    """Names become file names in the store, so they are kept plain."""
    if not is_name(name):
        raise InputError(
            f"{name!r} cannot name a {what}. Use up to 80 lower-case letters, digits, '-', '_' and '.', "
            "beginning with a letter or digit."
        )
    return name
