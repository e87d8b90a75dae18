"""`model.py:Net`: a user's class or function, from a file that they name. No checkpoint leads here."""

import sys
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import check_size
from vsumbench.modeling.source_files import SourceFiles

_LOADING = RLock()  # a Dask worker's threads share their modules
_folders: list[str] = []  # of the files that were loaded, the latest first


def names_file(model: object) -> bool:
    return isinstance(model, str) and (model.endswith(".py") or model.rpartition(":")[0].endswith(".py"))


@dataclass(frozen=True)
class ModelFile:
    """It carries the source, so that workers run the code that the run recorded, even if the file changes."""

    path: Path
    name: str
    source: str = field(repr=False)

    @classmethod
    def read(cls, spelling: str) -> "ModelFile":
        file, name = spelling, ""
        if not spelling.endswith(".py"):
            file, _, name = spelling.rpartition(":")
        if not (path := Path(file).expanduser()).is_file():
            raise InputError(f"{path} is not there. Give your own model as FILE.py:CLASS.")
        check_size(path)
        return cls(path.absolute(), name, decode_source(path.read_bytes()))

    def load(self) -> Any:
        with _LOADING:
            module = self._module()
        if not callable(found := getattr(module, self.name, None)):
            own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
            raise InputError(
                f"Name a class or function of {self.path} after a colon, as in {self.path.name}:Net; found "
                f"{self.name!r}. It defines: {listed(own) or 'none'}."
            )
        return found

    @property
    def digest(self) -> str | None:
        """Of its source and of the local files that it imports. It is None if those cannot all be found."""
        files = SourceFiles([], self.source)
        return None if files.hides_imports else digest(self.name, files.digest)

    def _module(self) -> ModuleType:
        _import_from(str(self.path.parent))
        files = SourceFiles([], self.source)
        name = f"own_model_{digest(self.path, self.source, files.digest)[:12]}"
        if name not in sys.modules:
            for outdated in files.outdated():
                del sys.modules[outdated]
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path)
            try:
                exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def _import_from(folder: str) -> None:
    """The files beside a model come after the libraries, and before the files beside any earlier model."""
    others = [path for path in sys.path if path not in _folders]
    if folder not in others:
        _folders[:] = dict.fromkeys([folder, *_folders])
        sys.path[:] = others + _folders
