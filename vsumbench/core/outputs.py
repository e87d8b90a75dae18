"""Writing to a path that a user gave. An output never replaces an input, or a file that another writer made.

Each write leaves a receipt in the store: an empty file named after the writer, the path and the content. A file
without a receipt is somebody's work, and so is one that was edited since.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike, atomic_path, sha256
from vsumbench.core.home import cache_folder


@dataclass(frozen=True)
class OutputFile:
    """A file to write. Call `check` before long work; `write` and `writing` check again."""

    path: Path
    writer: str  # the command or call, such as "compare"
    replace: bool = False
    inputs: Sequence[PathLike | None] = ()  # files and folders that the job reads
    is_own: Callable[[Path], bool] | None = None  # recognises the writer's own files by their content

    def check(self) -> None:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Give the name of a file to write.")
        if not self.path.exists():
            return
        inputs = [Path(path) for path in self.inputs if path and Path(path).exists()]
        own = self._receipt(self.path).exists() or (self.is_own is not None and self.is_own(self.path))
        inside = not own and any(self.path.resolve().is_relative_to(path.resolve()) for path in inputs)
        if inside or any(map(self.path.samefile, inputs)):
            raise InputError(f"{self.path} is part of the input. Write to another file.")
        if not own and not self.replace:
            raise InputError(
                f"{self.path} exists, and is not an earlier output of {self.writer}, or was changed since. Give "
                f"another name, or {option('replace', True)} to overwrite it."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a path to write, which takes the file's place when the block succeeds."""
        self.check()
        with atomic_path(self.path) as partial:
            yield partial
            # Before the rename, so that a kill cannot leave an output without its receipt. A read-only store has none.
            with suppress(OSError):
                receipt = self._receipt(partial)
                receipt.parent.mkdir(parents=True, exist_ok=True)
                receipt.touch()

    def write(self, text: str) -> None:
        content = text.encode()
        if self.path.is_file() and self.path.stat().st_size == len(content) and self.path.read_bytes() == content:
            return
        with self.writing() as partial:
            partial.write_bytes(content)

    def _receipt(self, content: Path) -> Path:
        return cache_folder() / "receipts" / digest(self.writer, self.path.resolve(), sha256(content))[:24]
