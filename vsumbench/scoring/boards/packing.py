"""An entry's predictions as one compressed .npz, from which every score comes back bit for bit.

`index` is UTF-8 JSON that lists each run's videos and their lengths; `run0`, `run1`, ... hold those videos' values
end to end, in the narrowest type that loses nothing.
"""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.array_files import MAX_ARRAY_BYTES, damage_named, read_npz
from vsumbench.core.arrays import Array, Floats, named_digest
from vsumbench.core.errors import InputError
from vsumbench.core.files import atomic_path, check_format, check_size, json_text
from vsumbench.core.predictions import Predictions
from vsumbench.core.time_base import TimeBase

FORMAT, VERSION = "vsumbench-entry-predictions", 1
Arrays = Mapping[str, Array]


def _narrowest(values: Floats) -> Array:
    with np.errstate(all="ignore"):
        narrow = (values.astype(dtype) for dtype in (np.uint8, np.float16, np.float32))
        return next((array for array in narrow if array.astype(values.dtype).tobytes() == values.tobytes()), values)


def _time_base(base: TimeBase | None, ids: Sequence[str]) -> dict[str, Any] | None:
    if base is None:
        return None
    listed = {id: list(map(int, base.listed[id])) for id in ids if id in base.listed}
    return {"unit": base.unit, "size": float(base.size), "listed": listed}


def pack(runs: Sequence[Predictions]) -> dict[str, Array]:
    """`runs` hold float64 arrays."""
    arrays, index = {}, []
    for number, run in enumerate(runs):
        rows = [(fold, id, values) for fold, videos in run.folds.items() for id, values in videos.items()]
        arrays[f"run{number}"] = _narrowest(np.concatenate([values for _, _, values in rows]))
        videos = [[fold, id, len(values)] for fold, id, values in rows]
        index.append({"kind": run.kind, "time_base": _time_base(run.time_base, [r[1] for r in rows]), "videos": videos})
    arrays = with_index(arrays, {"format": FORMAT, "version": VERSION, "runs": index})
    if sum(array.nbytes + 1024 for array in arrays.values()) > MAX_ARRAY_BYTES:
        raise InputError(f"An entry holds up to {MAX_ARRAY_BYTES // 2**20} MiB of scores. Give one for each step.")
    return arrays


def unpack(arrays: Arrays, path: Path) -> list[Predictions]:
    runs = []
    with damage_named(path):
        for number, run in enumerate(read_index(arrays, FORMAT, VERSION, path)["runs"]):
            ends = np.cumsum([length for _, _, length in run["videos"]])
            rows = np.split(arrays[f"run{number}"].astype(np.float64), ends[:-1])
            folds: dict[int | None, dict[str, Floats]] = {}
            for (fold, id, _), values in zip(run["videos"], rows, strict=True):
                folds.setdefault(fold, {})[id] = values
            time_base = TimeBase(**run["time_base"]) if run["time_base"] else None
            runs.append(Predictions(folds, time_base, run["kind"], source=path.name))
    return runs


def with_index(arrays: Arrays, index: Mapping[str, Any]) -> dict[str, Array]:
    return {"index": np.frombuffer(json_text(index, indent=None).encode(), np.uint8), **arrays}


def read_index(arrays: Arrays, format: str, version: int, path: Path) -> Any:
    with damage_named(path):
        index = json.loads(arrays["index"].tobytes())
    check_format(index, format, version, path)
    return index


def write_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)


def is_packed(path: Path) -> bool:
    """Whether a file is an entry's .npz, as its page offers it."""
    if not zipfile.is_zipfile(path):
        return False
    with damage_named(path), zipfile.ZipFile(path) as archive:
        return {"index.npy", "run0.npy"} <= set(archive.namelist())


def read_arrays(path: Path, expected: str) -> Arrays:
    check_size(path, MAX_ARRAY_BYTES)
    arrays = read_npz(path)
    if named_digest(arrays) != expected:
        raise InputError(f"The predictions in {path.name} are not the ones that were submitted.")
    return arrays
