"""An entry's predictions as one compressed .npz, from which every score comes back bit for bit.

`index` is UTF-8 JSON that lists each run's videos and their lengths; `run0`, `run1`, ... hold those videos' values
end to end, in the narrowest type that loses nothing. Spans and failed answers stand in the index, in place of a length.
"""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.array_files import MAX_ARRAY_BYTES, damage_named, read_npz
from vsumbench.core.arrays import Array, Floats, named_digest
from vsumbench.core.errors import InputError
from vsumbench.core.files import atomic_path, check_format, check_size, json_text
from vsumbench.core.predictions import Answer, Predictions
from vsumbench.core.time_base import TimeBase
from vsumbench.formats.own_predictions import answer_document, answer_from

FORMAT, VERSION = "vsumbench-entry-predictions", 2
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
    """`runs` are aligned. Plain scores are packed as version 1, since linked entries keep a digest of the result."""
    index: list[dict[str, Any]] = []
    arrays, version = {}, 1
    for number, run in enumerate(runs):
        answers = [(fold, id, answer) for fold, videos in run.folds.items() for id, answer in videos.items()]
        rows = [answer for _, _, answer in answers if isinstance(answer, np.ndarray)]
        arrays[f"run{number}"] = _narrowest(np.concatenate([np.zeros(0), *rows]))
        videos = [
            [fold, id, len(answer) if isinstance(answer, np.ndarray) else answer_document(answer)]
            for fold, id, answer in answers
        ]
        ids, rules = [id for _, id, _ in answers], {"failed": run.failed, "over_budget": run.over_budget}
        index.append({"kind": run.kind, "time_base": _time_base(run.time_base, ids), "videos": videos})
        if len(rows) < len(answers) or any(rules.values()):
            index[-1] |= rules
            version = VERSION
    arrays = with_index(arrays, {"format": FORMAT, "version": version, "runs": index})
    if sum(array.nbytes + 1024 for array in arrays.values()) > MAX_ARRAY_BYTES:
        raise InputError(f"An entry holds up to {MAX_ARRAY_BYTES // 2**20} MiB of scores. Give one for each step.")
    return arrays


def unpack(arrays: Arrays, path: Path) -> list[Predictions]:
    runs = []
    with damage_named(path):
        for number, run in enumerate(read_index(arrays, FORMAT, VERSION, path)["runs"]):
            ends = np.cumsum([length for _, _, length in run["videos"] if isinstance(length, int)], dtype=np.int64)
            rows = iter(np.split(arrays[f"run{number}"].astype(np.float64), ends[:-1]))
            folds: dict[int | None, dict[str, Answer]] = {}
            for fold, id, held in run["videos"]:
                answer = next(rows) if isinstance(held, int) else answer_from(held, f"{path}: {id}")
                folds.setdefault(fold, {})[id] = answer
            time_base = TimeBase(**run["time_base"]) if run["time_base"] else None
            found = Predictions(folds, time_base, run["kind"], source=path.name)
            runs.append(replace(found, failed=run.get("failed"), over_budget=run.get("over_budget")))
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
