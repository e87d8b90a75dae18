"""From the many spellings of split keys to `dataset/video`."""

import re
from collections.abc import Callable
from dataclasses import replace

from vsumbench.core.catalog import Catalog, last_name, named_dataset
from vsumbench.core.split import PARTS, Fold, Split

FindCatalog = Callable[[str], Catalog | None]


def normalize(split: Split, find_catalog: FindCatalog) -> Split:
    """A key without a dataset is the tested dataset's. An unknown video keeps its name, for the audit."""

    def plain(key: str) -> str:
        parts = re.split(r"[/\\]", key.strip())
        dataset = parts[-2].casefold().removesuffix(".h5") if len(parts) > 1 else split.dataset
        if find_catalog(dataset) is None:
            dataset = named_dataset(key) or dataset
        catalog = find_catalog(dataset)
        return f"{dataset}/{(catalog and catalog.find(last_name(key))) or last_name(key)}"

    folds = (Fold(*(tuple(map(plain, getattr(fold, part))) for part in PARTS)) for fold in split.folds)
    return replace(split, folds=tuple(folds))
