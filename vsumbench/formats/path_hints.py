"""The path for `--column` that a refusal shows. It is only shown if it leads to this dataset's videos."""

import itertools
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError, option, spelled
from vsumbench.core.tables import plain_name, unwarned
from vsumbench.formats.declared_paths import FILE_SUFFIXES, declared_files
from vsumbench.formats.fields import COMPANIONS, MAX_DEPTH, SUMMARY_FIELDS, is_answer
from vsumbench.formats.prediction_files import opened_document, read_file

_MOST_FILES, _MOST_ENTRIES, _MOST_ANSWERS, _MOST_PATHS = 10, 2000, 500, 4
_LABELS = COMPANIONS.difference(SUMMARY_FIELDS) | {"gt", "target"}


def path_hint(path: Path, catalog: Catalog) -> str:
    with unwarned():
        paths = list(dict.fromkeys(_paths(path, catalog)))[: 3 * _MOST_PATHS]
        paths = [column for column in paths if _finds_videos(path, column, catalog)][:_MOST_PATHS]
    shown = " or ".join(option("column", spelled(column, shlex.quote(column))) for column in paths)
    return f" To say where the predictions are, give {shown}." if paths else ""


def _paths(path: Path, catalog: Catalog) -> Iterator[str]:
    inside = sorted(itertools.islice(path.rglob("*"), _MOST_ENTRIES)) if path.is_dir() else [path]
    files = [file for file in inside if file == path or file.suffix.casefold() in FILE_SUFFIXES]
    for file in files[:_MOST_FILES]:
        names = [file.name] if file == path else list(file.relative_to(path).parts)
        by_name = _with_video([*names[:-1], file.stem], catalog)
        with suppress(InputError, OSError), opened_document(file) as document:
            for keys in itertools.islice(_answers(document, []), _MOST_ANSWERS):
                if keys and plain_name(keys[-1]) in _LABELS:
                    continue
                if by_name:
                    yield "/".join([*by_name[:-1], by_name[-1] + file.suffix, *keys])
                elif by_key := _with_video(keys, catalog):
                    yield "/".join(by_key if file == path else names + by_key)


def _with_video(names: list[str], catalog: Catalog) -> list[str] | None:
    at = next((i for i, name in enumerate(names) if catalog.find(name)), None)
    return None if at is None else [*names[:at], "{video}", *names[at + 1 :]]


def _answers(node: Any, keys: list[str]) -> Iterator[list[str]]:
    """The keys that lead to each list of values, or to each object of numbered rows."""
    if is_answer(node):
        yield keys
    elif isinstance(node, dict) and len(keys) < MAX_DEPTH:
        rows = {re.sub(r"\d+$", "{row}", key) for key in node}
        if len(node) > 1 and len(rows) == 1 and all(isinstance(value, int | float) for value in node.values()):
            yield [*keys, *rows]
        for key, value in node.items():
            yield from _answers(value, [*keys, key])


def _finds_videos(path: Path, column: str, catalog: Catalog) -> bool:
    try:
        files = declared_files(path, column)[:_MOST_FILES] if path.is_dir() else [path]
        keys = [key for file in files for videos in read_file(file, column).folds.values() for key in videos]
    except InputError:
        return False
    return bool(keys) and all(map(catalog.find, keys))
