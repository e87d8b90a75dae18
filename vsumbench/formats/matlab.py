"""A MATLAB file's variables as plain lists, dicts and arrays, whether it is of version 5 or 7.3."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.array_files import MAX_ARRAY_BYTES, child, damage_named, is_group, is_h5, open_h5, read_h5_array
from vsumbench.core.errors import InputError
from vsumbench.core.files import check_size, first_bytes
from vsumbench.formats.fields import MAX_DEPTH

_HEADER_BYTES, _COMPRESSED = 128, 15
_NODE_BYTES = 4096  # each node counts as this much, so that circular references soon reach the limit


def is_matlab(path: Path) -> bool:
    return first_bytes(path, 8) in (b"MATLAB 5", b"MATLAB 7")


def read_variables(path: Path) -> dict[str, Any]:
    if is_h5(path):
        with open_h5(path) as file:
            return dict(_Version73(path).value(file))
    from scipy.io import loadmat

    with damage_named(path):
        _check_unpacked_size(path)
        return {name: value for name, value in loadmat(path, simplify_cells=True).items() if name[:2] != "__"}


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} unpacks to over the limit of {MAX_ARRAY_BYTES // 2**20} MiB, or is nested too deeply.")


def _check_unpacked_size(path: Path) -> None:
    """Each variable begins with its type and size. A compressed one holds its unpacked size in its first bytes."""
    check_size(path, MAX_ARRAY_BYTES)
    total = 0
    with path.open("rb") as file:
        order = "<u4" if file.read(_HEADER_BYTES).endswith(b"IM") else ">u4"
        while tag := file.read(8):
            kind, size = np.frombuffer(tag, order).tolist()
            following = file.tell() + size
            if kind == _COMPRESSED:
                size = int(np.frombuffer(zlib.decompressobj().decompress(file.read(min(size, 4096)), 8), order)[1])
            if (total := total + size) > MAX_ARRAY_BYTES:
                raise _too_large(path)
            file.seek(following)


class _Version73:
    """HDF5, with axes reversed. Cells, and the fields of an array of structs, are references."""

    def __init__(self, path: Path) -> None:
        self._path, self._room = path, MAX_ARRAY_BYTES

    def value(self, node: Any, depth: int = 0) -> Any:
        self._room -= _NODE_BYTES
        if depth > MAX_DEPTH or self._room < 0:
            raise _too_large(self._path)
        if is_group(node):
            nodes = {name: child(node, name) for name in node if not name.startswith("#")}
            fields = {name: self.value(inner, depth + 1) for name, inner in nodes.items()}
            if nodes and all(_is_struct_field(inner) for inner in nodes.values()):
                return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
            return fields
        if node.attrs.get("MATLAB_empty"):  # its data is its shape
            return []
        array = read_h5_array(node).T
        self._room -= array.nbytes
        if array.dtype.hasobject:
            return [self.value(node.file[reference], depth + 1) for reference in array.flat]
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            return array.astype("<u2").tobytes().decode("utf-16-le")
        return array.item() if array.size == 1 else array.squeeze()


def _is_struct_field(node: Any) -> bool:
    return not is_group(node) and node.dtype.hasobject and "MATLAB_class" not in node.attrs
