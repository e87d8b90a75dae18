"""Array type names, and digests of content that are the same on every machine."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def true_runs(mask: Mask) -> Ints:
    """(runs, 2): where each run of True starts, and where it has ended."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def digest(*parts: object) -> str:
    """SHA-256 over arrays (type, shape and little-endian values) and the text of anything else."""
    return stream_digest(parts)


def stream_digest(parts: Iterable[object]) -> str:
    """The same as `digest`, for parts that need not be in memory together."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            array = np.ascontiguousarray(part, dtype=part.dtype.newbyteorder("<"))
            hasher.update(f"{array.dtype.str}{array.shape}".encode())
            hasher.update(array.reshape(-1).view(np.uint8).data)
        else:
            hasher.update(str(part).encode(errors="surrogatepass"))
        hasher.update(b"\0")
    return hasher.hexdigest()


def named_digest(arrays: Mapping[str, Array]) -> str:
    return digest(*(part for name in sorted(arrays) for part in (name, arrays[name])))
