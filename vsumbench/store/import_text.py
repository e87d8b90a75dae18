"""Adding a user's text and classes to a stored dataset."""

import logging
from collections.abc import Iterable
from pathlib import Path

from vsumbench.core.catalog import named_dataset
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike
from vsumbench.core.video import Record
from vsumbench.sources.text_files import read_text_file
from vsumbench.store.backings import open_stored
from vsumbench.store.writer import check_stored, update_part

log = logging.getLogger("vsumbench")


def add_text(dataset: str, path: PathLike) -> int:
    """Store the category, query, title, description and class (`label`) of a dataset's videos.

    An empty cell changes nothing. Videos that the dataset lacks are skipped with a warning.

    Args:
        dataset: The name of a stored dataset.
        path: A table with a `video` column, or JSON of the form `{video: {field: text}}`.

    Returns:
        The number of the dataset's videos that the file names.

    Example:
        ```python
        from pathlib import Path

        vb.get_data("titled", vb.export("demo", "titled.h5"))
        Path("text.json").write_text('{"video_1": {"title": "Frying onions"}}')
        vb.add_text("titled", "text.json")
        print(vb.load("titled")["video_1"].raw_text.title)
        ```
    """
    target = open_stored(check_stored(dataset.casefold()))
    records = matched_text(target, read_text_file(Path(path)).items(), path)
    update_part(target.name, "text", records)
    return len(records)


def matched_text(dataset: Dataset, rows: Iterable[tuple[str, Record]], where: object) -> dict[str, Record]:
    records: dict[str, Record] = {}
    unknown = []
    for key, fields in rows:
        id = dataset.catalog.find(key) if named_dataset(key) in (None, dataset.name) else None
        if id is None:
            unknown.append(key)
        elif records.setdefault(id, fields) != fields:
            raise InputError(f"{where} has {id} twice, the second time as {key!r}. Keep one.")
    if not records:
        raise InputError(f"{where} names no video of {dataset.name}; it has {listed(unknown, 3)}.")
    if unknown:
        log.warning("%s: passed over %s, not in %s.", where, listed(unknown, 5), dataset.name)
    return records
