"""One split file, of any layout. Keys come back as the file spells them."""

from collections.abc import Callable
from pathlib import Path

from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import PathLike, check_size, first_bytes, read_json, write_text
from vsumbench.core.split import Split
from vsumbench.formats import csta_split, keys_split, own_split

WRITERS: dict[str, Callable[[Split], str]] = {
    "vsumbench": own_split.to_text,
    "vasnet": keys_split.to_json,
    "pgl-sum": keys_split.to_json,
    "sspvs": keys_split.to_json,
    "dsnet": keys_split.to_yaml,
    "csta": csta_split.to_text,
}


def read_split_file(path: Path, dataset: str) -> Split:
    check_size(path)
    head = first_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n")
    if csta_split.accepts(head):
        split = Split("custom", dataset, csta_split.read(path))
    else:
        document = read_json(path) if head.startswith((b"[", b"{")) else keys_split.read_yaml(path)
        if isinstance(document, dict) and {"folds", "format"} & set(document):
            split = own_split.from_document(document, path, dataset)
        else:
            split = Split("custom", dataset, keys_split.from_document(document, path))
    if not split.folds or not all(fold.test for fold in split.folds):
        raise InputError(f"{path} has no folds, or a fold without test videos.")
    return split


def write_split(split: Split, path: PathLike, format: str = "vsumbench") -> None:
    """Write a split in our format, or in that of a paper's code (validation videos then count as training)."""
    if format not in WRITERS:
        raise unknown_name("split format", format, WRITERS)
    write_text(path, WRITERS[format](split))
