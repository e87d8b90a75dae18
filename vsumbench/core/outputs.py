"""Writing to a path that a user gave. An output never replaces an input, or anybody's work.

An earlier output of the same command is known by its stamp, wherever it has been copied to.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike, atomic_path
from vsumbench.core.stamps import add_stamp, writer_of


@dataclass(frozen=True)
class OutputFile:
    """A file to write. Call `check` before long work; `write` and `writing` check again."""

    path: Path
    writer: str  # the command or call, such as "compare"
    replace: bool = False
    inputs: Sequence[PathLike | None] = ()  # files and folders that the job reads
    is_own: Callable[[Path], bool] | None = None  # recognises a file without a stamp, where nothing would be lost

    def check(self) -> None:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Give the name of a file to write.")
        if not self.path.exists():
            return
        inputs = [Path(path) for path in self.inputs if path and Path(path).exists()]
        own = writer_of(self.path) == self.writer or (self.is_own is not None and self.is_own(self.path))
        inside = not own and any(self.path.resolve().is_relative_to(path.resolve()) for path in inputs)
        if inside or any(map(self.path.samefile, inputs)):
            raise InputError(f"{self.path} is part of the input. Write to another file.")
        if not own and not self.replace:
            raise InputError(
                f"{self.path} exists, and is not an earlier output of {self.writer}, or was changed since. Give "
                f"another name, or {option('replace', True)} to overwrite it."
            )

    @contextmanager
    def writing(self, kind: str | None = None) -> Iterator[Path]:
        """Yields a path to write, which takes the file's place when the block succeeds.

        `kind` is the usual suffix of the format that is written, where the file's name may have another.
        """
        self.check()
        with atomic_path(self.path) as partial:
            yield partial
            add_stamp(partial, self.path.suffix.casefold() if kind is None else kind, self.writer)

    def write(self, text: str, kind: str | None = None) -> None:
        content = text.encode()
        same_size = self.path.is_file() and self.path.stat().st_size == len(content)
        if same_size and not self.replace and self.path.read_bytes() == content:
            return
        if re.match(r'[\s[]*{\s*"', text):
            kind = ".json"
        elif kind is None and self.path.suffix.casefold() == ".json":
            kind = ""  # such as YAML under that name
        with self.writing(kind) as partial:
            partial.write_bytes(content)
