"""`vb.load_dataset`: a benchmark as a `datasets.DatasetDict`."""

from collections.abc import Sequence

import datasets
import pyarrow as pa

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, atomic_path
from vsumbench.core.home import home, writing
from vsumbench.core.split import Split, split_key
from vsumbench.store.arrow_rows import batches, columns
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split
from vsumbench.store.selection import Selection, select


def load_dataset(
    name: Dataset | str, split: Split | PathLike | None = None, fold: int | None = None, features: str | None = None
) -> datasets.DatasetDict:
    """One fold as `train`, `validation` (if it has one) and `test`; with no split, all videos as `train`.

    Rows come as NumPy arrays from memory-mapped files. `features="none"` leaves the features out.
    """
    target = as_dataset(name)
    if split is None:
        if fold is not None:
            raise InputError('A fold belongs to a split: add split="canonical".')
        selection = select(target, (), features)
        parts: dict[str, Sequence[str]] = {"train": selection.all_keys()}
    else:
        found = load_split(split, target)
        if fold is None and len(found.folds) > 1:
            raise InputError(f"The split {found.name!r} has {len(found.folds)} folds. Choose one with fold=0.")
        parts = dict(found.fold(fold or 0).parts)
        selection = select(target, {split_key(key)[0]: 0 for keys in parts.values() for key in keys}, features)
    return datasets.DatasetDict({part: _mapped(selection, keys, part) for part, keys in parts.items()})


def _mapped(selection: Selection, keys: Sequence[str], part: str) -> datasets.Dataset:
    path = home() / "cache" / "hugging-face" / selection.digest(keys) / "rows.arrow"
    if not path.is_file():
        schema = columns(selection).arrow_schema
        with writing(path.parent), atomic_path(path) as partial, pa.ipc.new_stream(str(partial), schema) as writer:
            for table in batches(selection, keys, schema):
                writer.write_table(table)
    return datasets.Dataset.from_file(str(path), split=datasets.NamedSplit(part)).with_format("numpy")
