"""CSTA's text files: a line `Dataset/split<k>/train,videos/test,videos` for each fold."""

import re
from pathlib import Path

from vsumbench.core.catalog import builtin_catalog, builtin_names
from vsumbench.core.errors import InputError
from vsumbench.core.files import read_text
from vsumbench.core.split import Fold, Split, split_key

_LINE = re.compile(r"([^/\s]+)/split(\d{1,6})/([^/]*)/([^/]*)", re.IGNORECASE)
_SEPARATORS = ",;\t"  # a spreadsheet saves the commas as its own separator


def accepts(head: bytes) -> bool:
    return re.search(rb'^"?[\w.-]+/split\d+/', head, re.IGNORECASE | re.MULTILINE) is not None


def read(path: Path) -> tuple[Fold, ...]:
    folds: dict[int, Fold] = {}
    for number, saved in enumerate(read_text(path).splitlines(), 1):
        line = saved.replace('"', "").strip(f" {_SEPARATORS}")
        if not line or (not folds and "/split" not in line.casefold()):
            continue
        match = _LINE.fullmatch(line)
        if match is None or int(match[2]) in folds:
            raise InputError(f"{path}, line {number}: expected Dataset/split<k>/train,.../test,... with a new k.")
        train, test = (
            tuple(f"{match[1]}/{video.strip()}" for video in re.split(f"[{_SEPARATORS}]", videos) if video.strip())
            for videos in match.group(3, 4)
        )
        folds[int(match[2])] = Fold(train, (), test)
    return tuple(folds[index] for index in sorted(folds))


def to_text(split: Split) -> str:
    if split.datasets != (split.dataset,):
        raise InputError(f"CSTA's format holds one dataset, and {split.name!r} spans several. Use another.")
    if any(set(key) & set(f'"{_SEPARATORS}') for fold in split.folds for key in fold.training + fold.test):
        raise InputError("CSTA's format cannot hold video names with commas, semicolons or quotes. Use another.")
    title = builtin_catalog(split.dataset).info.title if split.dataset in builtin_names() else split.dataset

    def videos(keys: tuple[str, ...]) -> str:
        return ",".join(split_key(key)[1] for key in keys)

    return "".join(f"{title}/split{i}/{videos(f.training)}/{videos(f.test)}\n" for i, f in enumerate(split.folds))
