"""Claiming a folder for a run, and its record there. The same run continues in it; another one is refused."""

import logging
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import visible, write_json
from vsumbench.core.home import writing
from vsumbench.core.version import __version__
from vsumbench.formats.run_folder import (
    CHECKPOINTS,
    CURVES,
    FORMAT,
    PREDICTIONS,
    PROGRESS,
    RECORD,
    SPLIT,
    VERSION,
    WEIGHTS_SUFFIX,
    read_record,
)

log = logging.getLogger("vsumbench")


_LIBRARIES = ("numpy", "safetensors", "torch", "transformers")


def write_record(folder: Path, config: Mapping[str, Any], **outcome: Any) -> None:
    """A record without an outcome marks a run that has begun."""
    versions = {"vsumbench": __version__, "python": platform.python_version(), "platform": platform.platform()}
    versions |= {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    head = {"format": FORMAT, "version": VERSION, "complete": bool(outcome)}
    write_json(folder / RECORD, head | {"config": config, "versions": versions} | outcome)


@contextmanager
def claimed(folder: Path, config: Mapping[str, Any], replace: bool) -> Iterator[None]:
    """Hold the folder for the run that `config` describes."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder to write the run in.")
    if folder.is_dir() and (others := visible(folder)) and not (folder / RECORD).is_file():
        raise InputError(f"{folder} holds {listed((path.name for path in others), 3)}. Give a new or empty folder.")
    with writing(folder, lambda: log.warning("Another run is writing in %s. Waiting for it to end.", folder)):
        earlier = read_record(folder).get("config", {}) if (folder / RECORD).is_file() else config
        if replace or not _written(folder):
            # The old record outlives the old files, so that a kill here cannot pass them off as the new run's.
            write_record(folder, earlier)
            for file in _written(folder):
                file.unlink()
            write_record(folder, config)
        elif changes := _changes(earlier, config):
            raise InputError(
                f"{folder} holds another run ({listed(changes, 5)}). Give a new folder, or --replace to discard it."
            )
        yield


def _written(folder: Path) -> list[Path]:
    """What a run has written besides its record."""
    patterns = (PREDICTIONS, SPLIT, CURVES, f"{CHECKPOINTS}/*{WEIGHTS_SUFFIX}", f"{PROGRESS}/*{WEIGHTS_SUFFIX}")
    return [file for pattern in patterns for file in folder.glob(pattern)]


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changes = []
    for name in {**new, **old}:
        before, now = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            changes += _changes(before, now)
        elif before != now:
            changes.append(f"{name} differs" if "digest" in name else f"{name} was {before}, not {now}")
    return changes
