"""A row of features for each item's query: from the user's files, or from a sentence model."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vsumbench.core.arrays import Array
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, option
from vsumbench.core.files import PathLike
from vsumbench.core.time_base import TimeBase
from vsumbench.modeling.sentences import DEFAULT_MODEL, embed_texts
from vsumbench.sources.feature_files import feature_files, find_features
from vsumbench.store.import_features import of_imported_items
from vsumbench.store.library import open_dataset
from vsumbench.store.writer import save_features


def add_queries(
    dataset: str,
    path: PathLike | None = None,
    name: str = "query",
    *,
    model: str | None = None,
    array: str | None = None,
    replace: bool = False,
) -> int:
    """Store a feature set with one row for each item's query, so that models can read the queries.

    Args:
        dataset: The name of a dataset whose items are queries about videos.
        path: A folder with a file for each item (`17.npy` or `qid17.npz`), or one h5 file. Several rows of tokens are
            averaged. Without a path, the queries' text is embedded by `model`.
        name: The new feature set's name.
        model: A Hugging Face sentence model. By default, `all-MiniLM-L6-v2`.
        array: The array to read, if an item's file has several.
        replace: Overwrite a different feature set of this name.

    Returns:
        The number of items stored.

    Example:
        ```python
        # Needs QVHighlights' features
        vb.add_queries("qvhighlights", "features/clip_text_features", array="pooler_output")
        ```
    """
    target, base = open_dataset(dataset), TimeBase("query")
    if (model and path) or (array and not path):
        raise InputError(f"{option('model')} embeds the text, and {option('array')} goes with a path. Leave one out.")
    if path:
        rows, origin = _read(target, Path(path), array), Path(path).resolve().name
        return save_features(target, name, rows, origin=origin, time_base=base, replace=replace)
    if not (queries := {video.id: [video.raw_text.query] for video in target if video.raw_text.query}):
        raise InputError(f"No item of {target.name} has a query. Import the dataset first, or add its text.")
    rows, recipe = embed_texts(queries, model or DEFAULT_MODEL)
    origin = f"queries, embedded by {recipe['model']}"
    return save_features(target, name, rows, origin=origin, time_base=base, recipe=recipe, replace=replace)


def _read(dataset: Dataset, path: Path, array: str | None) -> Iterator[tuple[str, Array]]:
    places = [
        (key if key in dataset else re.sub(r"^qid", "", key), place)
        for key, place in find_features(feature_files(path), array)
    ]
    for key, place in of_imported_items(dataset, places):
        if key not in dataset:
            raise InputError(f"{place.path}: {key} is no item of {dataset.name}, such as {dataset.ids[0]}.")
        rows = np.atleast_2d(place.read())
        is_tokens = rows.ndim == 2 and rows.size and rows.dtype.kind in "iuf"
        yield key, rows.mean(axis=0, keepdims=True, dtype=np.float64) if is_tokens else rows
