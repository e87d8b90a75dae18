"""A model is known by its source files, so that an edited one never passes for the one that trained a run."""

import ast
import logging
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import decode_source, resolve_name
from pathlib import Path
from typing import Any

from vsumbench.core.arrays import digest

_OURS, _FILE_FORMAT = "vsumbench.baselines", "vsumbench.baselines.checkpoint"
# A log record knows when `logging` was imported, which is about when a script or a notebook's kernel began.
_NOW = logging.makeLogRecord({})
_PROGRAM_BEGAN = _NOW.created - _NOW.relativeCreated / 1000


class SourceFiles:
    """These modules, and the local ones that they import anywhere, also inside a function.

    A module is local if it is no installed library, or is in the package of one of the first modules.
    """

    def __init__(self, modules: Iterable[str], source: str = "") -> None:
        """`source` is the text of one more module, which cannot be imported by its name."""
        waiting = list(modules)
        self._packages = {"vsumbench", *(name.partition(".")[0] for name in waiting)}
        self.paths: dict[str, Path] = {}
        code, imported = _parsed(source, "")
        self._code = [code]
        waiting += imported
        self.hides_imports = _imports_by_computed_name(imported)
        while waiting:
            if (name := waiting.pop()) in self.paths or not (path := self._local_file(name)):
                continue
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            if name == "__main__":
                package = sys.modules[name].__package__ or ""
            code, imported = _parsed(decode_source(path.read_bytes()), package)
            self.paths[name] = path
            self._code.append(f"{name}\n{code}")
            self.hides_imports |= not _is_ours(name) and _imports_by_computed_name(imported)
            waiting += imported

    @property
    def digest(self) -> str:
        return digest(*sorted(self._code))

    def outdated(self) -> list[str]:
        """The imported modules that may not be what their files say now."""
        loaded = {name: sys.modules[name].__file__ for name in self.paths if name in sys.modules and not _is_ours(name)}
        return [
            name
            for name, file in loaded.items()
            if Path(file or "") != self.paths[name] or self.paths[name].stat().st_mtime > _PROGRAM_BEGAN
        ]

    def _local_file(self, name: str) -> Path | None:
        top = name.partition(".")[0]
        if top == "vsumbench" and (not name.startswith(f"{_OURS}.") or name == _FILE_FORMAT):
            return None
        path = _file_of(name)
        return path if path and (top in self._packages or not _is_installed(path)) else None


def source_digest(definition: Any) -> str | None:
    """The digest of a class or function at the top of a file. It is None wherever the files may not tell all."""
    own, *bases = getattr(definition, "__mro__", [definition])
    owners = [own, *(base for base in bases if _is_ours(base.__module__) or not _is_from_library(base))]
    if not all(map(_is_at_top_of_file, owners)):
        return None
    files = SourceFiles(owner.__module__ for owner in owners)
    if files.hides_imports or files.outdated():
        return None
    # A script's options reach a model that it defines through global variables.
    return digest(files.digest, *sys.argv[1:]) if "__main__" in files.paths else files.digest


def _is_from_library(base: type) -> bool:
    file = getattr(sys.modules.get(base.__module__), "__file__", None)
    return base.__module__ == "builtins" or bool(file and _is_installed(Path(file)))


def _is_installed(file: Path) -> bool:
    in_packages = "site-packages" in file.parts or "dist-packages" in file.parts
    return in_packages or file.is_relative_to(sysconfig.get_path("stdlib"))


def _is_at_top_of_file(owner: Any) -> bool:
    module = getattr(owner, "__module__", "")
    named = getattr(sys.modules.get(module), getattr(owner, "__qualname__", ""), None)
    return named is owner and _file_of(module) is not None


def _is_ours(module: str) -> bool:
    return module.startswith("vsumbench.")


def _imports_by_computed_name(imported: Iterable[str]) -> bool:
    return "importlib" in imported or "runpy" in imported


def _file_of(name: str) -> Path | None:
    """Where a module's source is. Nothing is imported to find it."""
    parts, folders, file = name.split("."), None, None
    for count in range(1, len(parts) + 1):
        spec = PathFinder.find_spec(parts[count - 1], folders)
        loaded = sys.modules.get(".".join(parts[:count]))
        if loaded is not None and (spec is None or name == "__main__" or parts[0] == "vsumbench"):
            file, folders = getattr(loaded, "__file__", None), getattr(loaded, "__path__", [])
        elif spec is not None:
            file, folders = spec.origin, list(spec.submodule_search_locations or [])
        else:
            return None
    return Path(file) if file and file.endswith(".py") and Path(file).is_file() else None


@cache
def _parsed(source: str, package: str) -> tuple[str, tuple[str, ...]]:
    """The code without comments and layout, and every name in its imports that may be a module."""
    tree, names = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        # A user's docstring stays, since it may be a prompt.
        elif _is_ours(package) and isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
    parents = [name.rsplit(".", up)[0] for name in names for up in range(1, name.count(".") + 1) if not _is_ours(name)]
    return ast.unparse(tree), (*names, *parents)
