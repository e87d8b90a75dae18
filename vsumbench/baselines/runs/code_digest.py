"""Digests of a model's code, so that an edited model never passes for the one that trained a run."""

import ast
import dis
import inspect
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType, SimpleNamespace

from vsumbench.core.arrays import digest

_PACKAGE, _FILE_FORMAT = "vsumbench.baselines.", "vsumbench.baselines.checkpoint"
_LIBRARIES = {"torch", "numpy", "pydantic", "transformers", "vsumbench", *sys.stdlib_module_names}


@cache
def packaged_digest(model: type) -> str:
    """Of a model's file and those of this package that it imports, without comments, docstrings and layout."""
    code: dict[str, str] = {}
    waiting = [model.__module__]
    while waiting:
        if (name := waiting.pop()) in code or name == _FILE_FORMAT:
            continue
        tree = ast.parse(inspect.getsource(import_module(name)))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
                del node.body[0]
            elif isinstance(node, ast.ImportFrom):
                waiting += _imported(node, name)
            elif isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names if alias.name.startswith(_PACKAGE)]
        code[name] = ast.unparse(tree)
    return digest(*sorted(code.values()))


def _imported(node: ast.ImportFrom, importer: str) -> list[str]:
    """The loaded modules of this package that the statement takes code from."""
    source = resolve_name("." * node.level + (node.module or ""), importer.rpartition(".")[0])
    submodules = [f"{source}.{alias.name}" for alias in node.names]
    modules = [name if name in sys.modules else source for name in submodules]
    return [module for module in modules if module.startswith(_PACKAGE) and module in sys.modules]


def loaded_digest(objects: Iterable[object]) -> str:
    """Of a user's classes and functions, and what they name. It reads bytecode: a notebook's class has no source."""
    followed: dict[int, object] = {}  # by id; the values keep those ids from being used again
    return digest(*(part for each in objects for part in _parts(each, followed)))


def _parts(value: object, followed: dict[int, object]) -> Iterator[object]:
    inner: Iterable[object] = ()
    if isinstance(value, int | float | str | None):
        yield repr(value)
    elif isinstance(value, tuple | frozenset):
        inner = value if isinstance(value, tuple) else sorted(value, key=repr)
    elif isinstance(value, list | dict | Namespace | SimpleNamespace) or is_dataclass(type(value)):
        if id(value) not in followed:  # it may hold itself
            followed[id(value)] = value
            named = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            inner = value if isinstance(value, list) else list(named.items())
    elif isinstance(value, partial):
        inner = (value.func, *value.args, *value.keywords.items())
    elif isinstance(value, staticmethod | classmethod | property):
        inner = [value.fget if isinstance(value, property) else value.__func__]
    elif isinstance(value, CodeType):
        inner = [(step.opname, step.argval) for step in dis.get_instructions(value)]
    elif callable(value) and hasattr(value, "__wrapped__"):
        inner = [value.__wrapped__]
    elif isinstance(value, type | FunctionType) and id(value) not in followed:
        followed[id(value)] = value
        inner = [value.__name__] if _is_library(str(value.__module__)) else _members(value)
    for each in inner:
        yield from _parts(each, followed)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _members(owner: type | FunctionType) -> list[object]:
    if isinstance(owner, type):
        members = [(name, value) for name, value in vars(owner).items() if callable(value) or not name.startswith("__")]
        return [*owner.__bases__, *members]
    global_names, names = _loaded(owner.__code__, "LOAD_GLOBAL"), _loaded(owner.__code__, "LOAD_ATTR", "LOAD_METHOD")
    named = [*inspect.getclosurevars(owner).nonlocals.values(), *map(owner.__globals__.get, global_names)]
    modules = [each for each in named if isinstance(each, ModuleType) and not _is_library(each.__name__)]
    of_modules = [vars(module).get(name) for module in modules for name in names]
    defaults = (owner.__defaults__, *(owner.__kwdefaults__ or {}).items())
    return [owner.__code__, *defaults, *(value for value in (*named, *of_modules) if value is not None)]


def _loaded(code: CodeType, *operations: str) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    nested = [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return names + [name for inner in nested for name in _loaded(inner, *operations)]
