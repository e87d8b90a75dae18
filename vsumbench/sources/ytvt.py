"""YTVT: the authors' lists of YouTube ids. Its text and features come through the general readers."""

import re
from pathlib import Path

from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError
from vsumbench.core.files import first_bytes, read_json
from vsumbench.core.video import Record

YOUTUBE_ID = re.compile(r"[A-Za-z0-9_-]{11}")


def read(path: Path, catalog: Catalog) -> dict[str, Record] | None:
    if not re.match(rb'(\xef\xbb\xbf)?\s*\[\s*"', first_bytes(path)):
        return None
    ids = read_json(path)
    if not any(isinstance(id, str) and YOUTUBE_ID.fullmatch(id) for id in ids):
        return None
    for position, id in enumerate(ids):
        if not isinstance(id, str) or not YOUTUBE_ID.fullmatch(id):
            raise InputError(f"{path}: item {position} is {repr(id)[:40]}, not an 11-character YouTube id.")
    subset = {"train_list": {"subset": "train"}, "val_list": {"subset": "validation"}}.get(path.stem, {})
    return {id: {"youtube_id": id, **subset} for id in ids}
