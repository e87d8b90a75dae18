"""What the readers of whole releases share.

Such a reader takes all the files of its kind at once. It returns {item id: record}. An item
that the files list but do not label has a record without annotations.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from vsumbench.core.errors import InputError
from vsumbench.core.files import first_bytes
from vsumbench.core.video import MAX_FRAMES, Record

Records = dict[str, Record]
PART_SPELLED = {"train": "train", "val": "validation", "test": "test"}  # by the authors' word for it
_HEAD_BYTES = 2**16
MOST_DECLARED_SECONDS = 3600  # these releases have no video over ten minutes


def has_keys(path: Path, *keys: str) -> bool:
    """Whether a file begins as JSON that has these keys."""
    head = first_bytes(path, _HEAD_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
    return head.startswith((b"{", b"[")) and all(f'"{key}"'.encode() in head for key in keys)


def part_named(path: Path) -> str:
    """The official part of a file's items, which only its name tells."""
    found = {PART_SPELLED[word] for word in re.findall(r"[a-z]+", path.stem.casefold()) if word in PART_SPELLED}
    if len(found) != 1:
        raise InputError(f"{path} should have one of train, val and test in its name, as published. Rename it.")
    return found.pop()


def declared_seconds(seconds: int, where: object) -> int:
    """A duration is a bare number, yet arrays are made to its length."""
    if seconds > MOST_DECLARED_SECONDS:
        raise InputError(
            f"{where} has a duration of {seconds:,}; the limit is {MOST_DECLARED_SECONDS:,}. It should be in seconds."
        )
    return seconds


def timing(steps: int, fps: float | None, where: str) -> Record:
    """The length of an item whose source has steps but no frames. Each step counts as a frame."""
    if not 0 < steps <= MAX_FRAMES:
        raise InputError(f"{where} has {steps} steps; from 1 to {MAX_FRAMES:,} are allowed.")
    return {"n_frames": steps, "picks": np.arange(steps)} | ({} if fps is None else {"fps": fps})


def merged(found: Iterable[tuple[str, Mapping[str, object], object]], wanted: str) -> Records:
    """(id, fields, where) -> records. A repeated field must have one value. `wanted` names the reader's files."""
    records: Records = {}
    for id, fields, where in found:
        record = records.setdefault(id, {})
        for name, value in fields.items():
            if name in record and not np.array_equal(record[name], value):  # type: ignore[arg-type]
                raise InputError(f"{where}: {id} was read before, with another {name}. Give the files of one release.")
            record[name] = value
    if not records:
        raise InputError(
            f"None of these files is {wanted}. If one should be, it is empty or edited: download it again."
        )
    return records
