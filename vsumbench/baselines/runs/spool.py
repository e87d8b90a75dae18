"""A large fold's examples, kept in a temporary file so that their labels take no memory."""

import io
import pickle
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vsumbench.baselines.data import Example


class Spool(Sequence[Example]):
    """`shared` are the objects that many examples refer to, such as feature files. They are not copied.

    The file must lie in a private folder, since it is unpickled.
    """

    def __init__(self, path: Path, examples: Iterable[Example], shared: Sequence[object]) -> None:
        self._path, self._shared, self._offsets = path, shared, array("q", [0])
        numbers = {id(each): number for number, each in enumerate(shared)}

        class Writer(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return numbers.get(id(value))

        with path.open("wb") as file:
            for example in examples:
                Writer(file).dump(example)
                self._offsets.append(file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        found = range(len(self))[index]
        if isinstance(found, range):
            return tuple(self[number] for number in found)
        with self._path.open("rb") as file:
            file.seek(self._offsets[found])
            return _Reader(file.read(self._offsets[found + 1] - self._offsets[found]), self._shared).load()


class _Reader(pickle.Unpickler):
    def __init__(self, content: bytes, shared: Sequence[object]) -> None:
        super().__init__(io.BytesIO(content))
        self._shared = shared

    def persistent_load(self, number: int) -> object:
        return self._shared[number]
