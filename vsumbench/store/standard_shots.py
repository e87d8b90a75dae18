"""A benchmark's standard shots from small files, and what follows from them and the authors' annotations."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vsumbench.core.arrays import Floats, Ints
from vsumbench.core.catalog import Catalog, builtin_catalog
from vsumbench.core.video import Record
from vsumbench.sources.shot_files import read_shots
from vsumbench.store.backings import Stored, open_stored
from vsumbench.store.identity import checksum, holds_standard
from vsumbench.store.writer import update_part
from vsumbench.summary.select import summarize


def standard_shots_in(path: Path, catalog: Catalog) -> dict[str, Ints]:
    """A file's shots, but only if all are the standard ones. A stray result file must not change the shots."""
    if not any("checksums" in entry for entry in catalog.entries.values()):
        return {}
    shots = read_shots(path, catalog)
    expected = (catalog.entries[id].get("checksums", {}).get("shots") for id in shots)
    return shots if list(expected) == [checksum("shots", values) for values in shots.values()] else {}


def store_shots(name: str, shots: Mapping[str, Ints], keep_others: bool) -> None:
    dataset, records = open_stored(name), {}
    for id, new in shots.items():
        old = dataset[id].shots
        if old is None or not (keep_others or np.array_equal(old, new)):
            records[id] = _stored(dataset, "shots", id) | {"shots": new}
            if old is not None:
                records[id].pop("user_summary", None)  # it was made with the other shots
    if records:
        update_part(name, "shots", records, merge=False)


def reconcile(name: str) -> None:
    """Make the dataset the same whichever standard files it came from, and in whichever order."""
    dataset = open_stored(name)
    changes: dict[str, Record] = {}
    for id in dataset.parts.get("shots", ()):
        video, change = dataset[id], {}
        if "user_summary" not in builtin_catalog(name).entries[id].get("checksums", {}):
            continue
        if video.user_summary is None and video.user_scores is not None and video.shots is not None:
            summaries = np.array([summarize(ratings, video.shots) for ratings in video.user_scores])
            if holds_standard(name, id, "user_summary", summaries):
                change["user_summary"] = summaries
        # Copies of the h5 have the standard gtscore on scales of their own, which would change what a model learns.
        authors = _stored(dataset, "annotations", id).get("gtscore")
        if authors is not None and video.gtscore is not None and _is_rescaled(name, id, authors, video.gtscore):
            change["gtscore"] = authors
        if change:
            changes[id] = change
    if changes:
        update_part(name, "shots", changes)


def _stored(dataset: Stored, part: str, id: str) -> Record:
    return dataset.parts[part].get(id, {}) if part in dataset.parts else {}


def _is_rescaled(name: str, id: str, one: Floats, other: Floats) -> bool:
    return not np.array_equal(one, other) and all(holds_standard(name, id, "gtscore", each) for each in (one, other))
