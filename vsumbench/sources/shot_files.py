"""Shots without an h5 of the dataset: Zhang et al.'s `shot_boundaries` for MATLAB, or results with `shot_lengths`."""

from pathlib import Path

import numpy as np

from vsumbench.core.array_files import child, damage_named, is_group, is_h5, open_h5, read_h5_array, read_mat
from vsumbench.core.arrays import Ints
from vsumbench.core.catalog import Catalog


def read_shots(path: Path, catalog: Catalog) -> dict[str, Ints]:
    """(first, last) frames by video id, unchecked. Nothing, if the file is of another kind."""
    lengths = {}
    with damage_named(path):
        if mat := read_mat(path, "shot_boundaries"):
            lengths = dict(zip(catalog.ids, map(np.diff, mat["shot_boundaries"]), strict=False))
        elif is_h5(path):
            with open_h5(path) as file:
                for key in file:
                    if (id := catalog.find(key)) and is_group(group := child(file, key)) and "shot_lengths" in group:
                        lengths[id] = read_h5_array(child(group, "shot_lengths"))
        return {id: _shots(values.astype(np.int64).ravel()) for id, values in lengths.items()}


def _shots(lengths: Ints) -> Ints:
    after = lengths.cumsum()
    return np.stack((after - lengths, after - 1), axis=1)
