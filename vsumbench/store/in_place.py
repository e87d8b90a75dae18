"""Features that are read where the user keeps them. Their pack has the path, and each video's place and checksums."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vsumbench.core.array_files import Place
from vsumbench.core.arrays import Array, digest
from vsumbench.core.errors import InputError, option, spelled
from vsumbench.core.video import Record
from vsumbench.store.pack import Column, Pack

MOST_COPIED_BYTES = 2 * 10**9


def as_stored(array: Array, rows: int) -> Array:
    """Cut to `rows`, or with its last row repeated."""
    with np.errstate(over="ignore"):
        array = array.astype(np.float16 if array.dtype == np.float16 else np.float32, order="C", copy=False)
    return array if len(array) == rows else array[np.arange(rows).clip(max=len(array) - 1)]


def rows_mark(rows: Array) -> str | None:
    """A checksum that a copy of the video would share. Constant features get none, since any video may have them."""
    return digest(rows.astype(np.float32, copy=False))[:12] if rows.min() != rows.max() else None


@dataclass(frozen=True)
class FileIndex:
    """`root` is one file or a folder. No record names it, so a set keeps its digest when it moves."""

    root: Path
    places: Mapping[str, Place]

    def record(self, key: str, rows: Array) -> Record:
        path, inner = self.places[key]
        below = Path(os.path.relpath(path.parent.resolve() / path.name, self.root)).as_posix()
        place = {"file": below if self.root.is_dir() else "", "inner": inner}
        return place | {"rows": len(rows), "crc": zlib.crc32(rows.data), "mark": rows_mark(rows)}


class InPlace(Column):
    """Every array is checked as it is read. No file stays open, so this can be pickled and used after a fork."""

    def __init__(self, pack: Pack, dataset: str, name: str) -> None:
        super().__init__(pack, "features")
        self.root, self._what = Path(pack.header["in_place"]), f"{name!r} of {dataset}"

    def __getitem__(self, id: str) -> Array:
        record = self._pack[id]
        place = Place(self.root / record["file"], record["inner"])
        if not place.path.is_file():
            raise self._fault(f"{place.path} is not there", "Put it back, or give its new path to {add}.")
        advice = f"Put the earlier file back, or give this one to {{add}} with {option('replace', True)}."
        try:
            array = place.read()
        except InputError as error:
            raise self._fault(f"{id} cannot be read there ({str(error).rstrip('.')})", advice) from None
        usable = array.ndim == 2 and array.size and array.dtype.kind in "iuf"
        if not usable or zlib.crc32((rows := as_stored(array, record["rows"])).data) != record["crc"]:
            raise self._fault(f"{place.path} has other values for {id} than when it was added", advice)
        return rows

    def _fault(self, found: str, advice: str) -> InputError:
        advice = advice.format(add=spelled("vb.add_features", "`vsumbench data add-features`"))
        return InputError(f"The features {self._what} are read in place, but {found}. {advice}")

    def verify(self) -> None:
        for id in self:
            self[id]
