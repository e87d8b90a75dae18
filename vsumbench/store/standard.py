"""Whether a video's shots and annotations are the standard ones, by the checksums in its catalog."""

import numpy as np

from vsumbench.core.arrays import Array, digest
from vsumbench.core.catalog import builtin_catalog, builtin_names
from vsumbench.metrics.rank import Rankings


def checksum(field: str, values: Array) -> str:
    """Of content alone: any integer type for shots, and any rising scale for ratings, gives the same."""
    if field == "shots":
        return digest(values.astype(np.int64))[:12]
    if field in ("user_summary", "binary_summary"):
        return digest(values.shape, np.packbits(values))[:12]
    return Rankings(np.atleast_2d(values)).digest[:12]


def is_standard(dataset: str, id: str, field: str, found: str) -> bool:
    """True also where no standard exists."""
    entry = builtin_catalog(dataset).entries.get(id, {}) if dataset in builtin_names() else {}
    return bool(entry.get("checksums", {}).get(field, found) == found)
