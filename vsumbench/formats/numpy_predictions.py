"""A `.npz` with an array per video, or a `.npy` named after its video."""

from pathlib import Path

from vsumbench.core.array_files import is_npy, read_npy, read_npz
from vsumbench.core.files import first_bytes
from vsumbench.core.predictions import Predictions


def accepts(path: Path) -> bool:
    return is_npy(path) or first_bytes(path, 4) == b"PK\x03\x04"


def read(path: Path) -> Predictions:
    videos = {path.stem: read_npy(path)} if is_npy(path) else read_npz(path)
    return Predictions({None: videos}, source=str(path))
