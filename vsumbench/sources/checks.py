"""What the readers of authors' files share."""

from pathlib import Path
from typing import Any

from vsumbench.core.array_files import damage_named
from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError
from vsumbench.core.files import check_size, first_bytes

MAX_MAT_BYTES = 2 * 2**20  # ten times the largest real one; these files unpack to up to 1,000 times their size


def read_mat(path: Path, variable: str) -> dict[str, Any] | None:
    """A MATLAB 5 file's variables, if it is one and has this one."""
    if not first_bytes(path).startswith(b"MATLAB 5"):
        return None
    from scipy.io import loadmat, whosmat

    with damage_named(path):
        if variable not in (name for name, _, _ in whosmat(path)):
            return None
        check_size(path, MAX_MAT_BYTES)
        return dict(loadmat(path, simplify_cells=True))


def check_frames(catalog: Catalog, id: str, found: int, where: object) -> None:
    expected = catalog.entries[id].get("n_frames")
    if expected and found != expected:
        raise InputError(
            f"{where}: {id} has {found} frames, but {expected} in {catalog.info.name}. Check that the file "
            "is of this dataset; a dataset of your own is imported under a new name."
        )
