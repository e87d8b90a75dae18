"""Reading HDF5, MATLAB and NumPy files safely: no unpickling, no links to other files, no oversized arrays."""

import math
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, VsumbenchError
from vsumbench.core.files import check_size, explain_unreadable, first_bytes

MAX_ARRAY_BYTES = 512 * 2**20
MAX_MAT_BYTES = 2 * 2**20  # ten times the largest real one; such a file can unpack to 1,000 times its size
SEGMENT_LENGTHS = "seg_len"  # beside padded features, as in UniVTG's files for QFVS
_H5_MAGIC = b"\x89HDF\r\n\x1a\n"


def is_h5(path: Path) -> bool:
    # MATLAB 7.3 puts a 512-byte header of its own first.
    head = first_bytes(path)
    return head.startswith(_H5_MAGIC) or head[512:].startswith(_H5_MAGIC)


def is_npy(path: Path) -> bool:
    return first_bytes(path, 6) == b"\x93NUMPY"


@contextmanager
def damage_named(path: object) -> Iterator[None]:
    """Turn the many errors that parsers raise on a broken file into one that names it."""
    try:
        yield
    except (VsumbenchError, MemoryError):
        raise
    except Exception as error:
        known = explain_unreadable(path) if isinstance(path, Path) else None
        raise InputError(known or f"{path} is damaged or cut short ({error}). Copy or download it again.") from error


@contextmanager
def open_h5(path: Path) -> Iterator[Any]:
    import h5py

    with damage_named(path), h5py.File(path, "r", locking=False) as file:
        yield file


def is_group(node: Any) -> bool:
    return hasattr(node, "keys")


def child(group: Any, name: str) -> Any:
    """As `group[name]`. The readers here use h5py's low level, which is several times as fast on small arrays."""
    import h5py

    node = _opened(group.id, name)
    if isinstance(node, h5py.h5d.DatasetID):
        return h5py.Dataset(node, readonly=True)
    return h5py.Group(node) if isinstance(node, h5py.h5g.GroupID) else group[name]


def read_h5_array(node: Any) -> Array:
    return _read_array(node.id)


def read_h5_member(group: Any, name: str) -> Array:
    return _read_array(_opened(group.id, name))


def read_h5_group(parent: Any, name: str, members: Iterable[str]) -> dict[str, Array] | None:
    """Those of `members` that the group `name` has. None if it is no group."""
    if not hasattr(group := _opened(parent.id, name), "links"):
        return None
    return {member: _read_array(_opened(group, member)) for member in members if group.links.exists(member.encode())}


def _opened(group: Any, name: str) -> Any:
    import h5py

    links, key = group.links, name if isinstance(name, bytes) else name.encode(errors="surrogateescape")
    if not links.exists(key) or links.get_info(key).type != h5py.h5l.TYPE_HARD:
        parent = h5py.Group(group)
        raise InputError(
            f"{parent.file.filename}: {name!r} in {parent.name} is a link. Links are not followed: "
            "copy the data into the file."
        )
    return h5py.h5o.open(group, key)


def _read_array(node: Any) -> Array:
    import h5py

    def where() -> str:  # only looked up for an error, since h5py is slow to give names
        return f"{os.fsdecode(h5py.h5f.get_name(node))}: {h5py.h5i.get_name(node).decode(errors='replace')}"

    if not isinstance(node, h5py.h5d.DatasetID) or (shape := node.shape) is None:
        raise InputError(f"{where()} should be an array.")
    storage, dtype = node.get_create_plist(), node.dtype
    if storage.get_layout() == h5py.h5d.VIRTUAL or storage.get_external_count():
        raise InputError(f"{where()} keeps its data in another file. Copy the data into this one.")
    _check_array_size(shape, dtype, where)
    if dtype.kind not in "iuf" or dtype.metadata or 0 in shape:
        return np.asarray(h5py.Dataset(node, readonly=True)[()])
    array = np.zeros(shape, dtype)
    node.read(h5py.h5s.ALL, h5py.h5s.ALL, array, _h5_type(dtype))
    return array


@cache
def _h5_type(dtype: np.dtype[Any]) -> Any:
    import h5py

    return h5py.h5t.py_create(dtype)


def read_mat(path: Path, variable: str) -> dict[str, Any] | None:
    """The variables of a MATLAB 5 file. None if the file is of another kind, or lacks `variable`."""
    if not first_bytes(path).startswith(b"MATLAB 5"):
        return None
    from scipy.io import loadmat, whosmat

    with damage_named(path):
        if variable not in (name for name, _, _ in whosmat(path)):
            return None
        check_size(path, MAX_MAT_BYTES)
        return dict(loadmat(path, simplify_cells=True))


def read_npy(path: Path) -> Array:
    with damage_named(path), path.open("rb") as file:
        return _read_npy_stream(file, path)


def read_npz(path: Path) -> dict[str, Array]:
    with damage_named(path), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_ARRAY_BYTES // 2**20} MiB.")
        names = archive.namelist()
        if not all(name.endswith(".npy") for name in names):
            raise InputError(
                f"{path} is a zip file but not a .npz. Unpack an archive; save a workbook as CSV, and "
                "PyTorch tensors with numpy.savez (pickles are never opened)."
            )
        if len(set(names)) < len(names):
            raise InputError(f"{path} holds two arrays under one name. Write it again.")
        return {name[:-4]: _read_npy_stream(archive.open(name), f"{path}: {name}") for name in names}


class Place(NamedTuple):
    """The location of one array."""

    path: Path
    inner: str = ""  # its name in a .npz, or its path in an h5

    def read(self) -> Array:
        if not self.inner:
            return read_npy(self.path)
        if is_npz(self.path):
            with damage_named(self.path):
                return read_npz(self.path)[self.inner]
        with open_h5(self.path) as file:
            return self.read_in(file)

    def read_in(self, file: Any) -> Array:
        """From its h5, which is open."""
        node = file.id
        for name in self.inner.split("/"):
            if not node.links.exists(name.encode(errors="surrogateescape")):
                raise InputError(f"{self.path} has no {self.inner}.")
            group, node = node, _opened(node, name)
        array = _read_array(node)
        if array.ndim == 3 and group.links.exists(SEGMENT_LENGTHS.encode()):
            return _without_padding(array, _read_array(_opened(group, SEGMENT_LENGTHS)), self.path)
        return array


def read_places(places: Iterable[tuple[str, Place]]) -> Iterator[tuple[str, Array]]:
    """One array at a time. An h5 is opened once for all of its arrays."""
    for path, same in groupby(places, lambda keyed: keyed[1].path):
        if is_h5(path):
            with open_h5(path) as file:
                yield from ((key, place.read_in(file)) for key, place in same)
        else:
            yield from ((key, place.read()) for key, place in same)


def _without_padding(segments: Array, lengths: Array, where: Path) -> Array:
    """The rows of (segments, most rows, width), of which each segment fills the first `lengths`."""
    count, most, _ = segments.shape
    if lengths.ndim != 1 or len(lengths) > count or not np.isin(lengths, range(most + 1)).all():
        raise InputError(
            f"{where}: {SEGMENT_LENGTHS} should have a length from 0 to {most} for each of {count} segments."
        )
    return segments[: len(lengths)][np.arange(most) < lengths[:, None]]


def is_npz(path: Path) -> bool:
    return path.suffix.casefold() == ".npz"


def _read_npy_stream(file: IO[bytes], where: object) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{where} holds pickled objects, which are never opened. Save plain number arrays.")
    _check_array_size(shape, dtype, lambda: where)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _check_array_size(shape: tuple[int, ...], dtype: np.dtype[Any], where: Callable[[], object]) -> None:
    if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
        raise InputError(f"{where()} has shape {shape}, over the limit of {MAX_ARRAY_BYTES // 2**20} MiB an array.")
