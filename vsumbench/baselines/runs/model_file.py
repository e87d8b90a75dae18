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

_LOADING = RLock()  # a Dask worker's threads share their modules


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

    def _module(self) -> ModuleType:
        name = f"own_model_{digest(self.path, self.source)[:12]}"
        if name not in sys.modules:
            if str(self.path.parent) not in sys.path:
                sys.path.append(str(self.path.parent))  # for the files beside it
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path)
            try:
                exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]
