"""Errors that a user can act on. The command line prints them and exits with 2."""

import difflib
import importlib.util
from collections.abc import Iterable, Mapping

MAX_NAME = 200


class Caller:
    """Whether messages are for Python or for the command line, which sets this in its process and its workers."""

    on_command_line = False


class VsumbenchError(Exception):
    """The base of every error that a user can act on. Any other exception may be a bug in vsumbench."""

    def __str__(self) -> str:
        # KeyError would put its message in quotes.
        return Exception.__str__(self)


class InputError(VsumbenchError, ValueError):
    """A file or argument is wrong. The message says where, what was found and what to do."""


class UnknownNameError(InputError, KeyError):
    """No dataset, video, split, protocol or setting has this name."""


class MissingDataError(VsumbenchError):
    """Data that the job needs is not in the store and could not be downloaded."""


def spelled(python: str, command_line: str) -> str:
    """Choose between the Python wording of a message and the command line's."""
    return command_line if Caller.on_command_line else python


def option(name: str, value: object = None) -> str:
    """An option as the caller would type it: `split=` or `--split`, `replace=True` or `--replace`."""
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return spelled(f"{name}=", flag)
    return spelled(f"{name}={value!r}", flag if value is True else f"{flag} {value}")


def options(**values: object) -> str:
    """Several options that go together, as the caller would type them."""
    return spelled(", ", " ").join(option(name, value) for name, value in values.items())


def listed(names: Iterable[object], most: int = 10) -> str:
    """Names for a message, cut after the first few."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    """`1 video` or `2 videos`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown_name(what: str, name: str, known: Iterable[str]) -> UnknownNameError:
    """The error for a misspelt name, with the closest one and the choices."""
    choices = list(known)
    closest = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {closest[0]!r}?" if closest else ""
    return UnknownNameError(f"Unknown {what} {name!r}.{hint} Known: {listed(choices, 30) or 'none'}.")


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command unless these optional libraries are present."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise VsumbenchError(f"This needs {listed(missing)}. In the vsumbench checkout, run: pip install '.[{extra}]'")


def one_line(text: str, what: str, most: int = MAX_NAME) -> str:
    """Check that a name fits a table's cell, and return it stripped."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a paper
    if not text.strip() or len(text) > most or not text.isprintable():
        raise InputError(f"{what} must be one line of 1 to {most} printable characters; found {text[:60]!r}.")
    return text.strip()


def check_options(options: Mapping[str, object], group: type, call: str) -> None:
    """Python does not hold a call to the keywords of its `Unpack`."""
    known = group.__annotations__
    if unknown := [name for name in options if name not in known]:
        raise unknown_name(f"option of {call}", unknown[0], known)
