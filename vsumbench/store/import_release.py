"""Importing a dataset whose items are those that its files name. The files may come at once, or a few at a time."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.errors import InputError, counted, listed, option
from vsumbench.core.spec import DatasetSpec
from vsumbench.core.split import PARTS
from vsumbench.core.video import Record
from vsumbench.sources.archives import Unpacker
from vsumbench.sources.community import is_community
from vsumbench.sources.feature_files import FEATURES, holds_features_by_video
from vsumbench.store.backings import holds_own, open_stored
from vsumbench.store.contents import changing
from vsumbench.store.import_features import add_features
from vsumbench.store.import_h5 import feature_set_name
from vsumbench.store.manifest import remote_files
from vsumbench.store.releases import altered_in_files

log = logging.getLogger("vsumbench")


def import_release(spec: DatasetSpec, paths: list[Path], unpacker: Unpacker, replace: bool) -> None:
    """An h5 with rows for each video becomes a feature set, whether or not it has labels too."""
    assert spec.read_release is not None
    name, given = spec.info.name, {}
    for path in paths:
        given[path], left = unpacker.readable_files(path)
        for why in left:
            log.warning("Left out: %s", why)
    files = list(dict.fromkeys(file for found in given.values() for file in found))
    with_items, with_features = list(filter(spec.in_release, files)), list(filter(holds_features_by_video, files))
    only_features = with_features and not with_items and open_stored(name).ids
    records = {} if only_features else spec.read_release(with_items)
    _account_for(given, {*with_items, *with_features}, name)
    _check_published(spec, records, paths)
    with changing(name):
        if records:
            _store_items(spec, records, replace)
        for path in with_features:
            # mosu_feat_visual_clip.h5 gives visual_clip.
            features = "imported" if is_community(path) else feature_set_name(path.stem.rpartition("_feat_")[2])
            in_place = False if path.is_relative_to(unpacker.scratch) else None
            count = add_features(name, path, features, array=FEATURES, in_place=in_place, replace=replace)
            log.info("Features as %r: %s", features, counted(count, "item"))


def _account_for(given: Mapping[Path, list[Path]], used: set[Path], name: str) -> None:
    """Whatever the user named must have given something. Other files in a folder or an archive are named."""
    for path, files in given.items():
        if used.isdisjoint(files):
            raise InputError(
                f"{path} has nothing of {name}: it is empty, edited or of another dataset. Download it again, or "
                "leave it out."
            )
    if unused := [file.name for files in given.values() for file in files if file not in used]:
        log.info("Passed over, as not of %s: %s", name, listed(unused, 4))


def _check_published(spec: DatasetSpec, records: Mapping[str, Record], paths: list[Path]) -> None:
    """A download that has no checksum must have the published content. A user's own files need not."""
    if not (altered := altered_in_files(spec, records)):
        return
    found = f"These files' {listed(part or 'labelled' for part in altered)} items are not the published ones"
    if any(file.path in paths and not file.sha256 for file in remote_files(spec.info.name)):
        raise InputError(f"{found}.")
    log.warning("%s, or not all of them. Scores on them are marked nonstandard.", found)


def _store_items(spec: DatasetSpec, found: Mapping[str, Record], replace: bool) -> None:
    """Lays the items over those that the store has. The caller has begun a change."""
    name = spec.info.name
    records = _stored(name, replace)
    for id, record in found.items():
        old = records.get(id, {})
        if _is_labelled(old) and not _is_labelled(record):  # the labels' length overrides a table's
            record = {field: value for field, value in record.items() if field not in ("n_frames", "picks")}
        may_differ = () if _is_labelled(old) else ("n_frames", "picks")
        changed = [f for f in record if f in old and f not in may_differ and not np.array_equal(old[f], record[f])]
        if changed and not replace:
            raise InputError(
                f"The store's {name} has {id} with other {listed(changed)}. To use the new files, add "
                f"{option('replace', True)}."
            )
        if "n_frames" in changed:
            old = {field: value for field, value in old.items() if field not in ANNOTATIONS}
        records[id] = old | record
    labelled = sum(map(_is_labelled, records.values()))
    # Until any labels come, every item counts as labelled, so that whatever needs them downloads them.
    marked = ((id, record | {"labelled": not labelled or _is_labelled(record)}) for id, record in records.items())
    with changing(name) as change:
        change.put("videos", marked, {"info": asdict(spec.info), "release": True})

    parts = Counter(record.get("subset") for record in records.values())
    sizes = "".join(f"; {part} {parts[part]:,}" for part in PARTS if parts[part])
    log.info("%s: %s, %s with labels%s", name, counted(len(records), "item"), f"{labelled:,}", sizes)
    if 0 < labelled < len(records):
        log.warning("%s have no labels, and cannot be scored.", counted(len(records) - labelled, "item"))
    if len(records) < spec.items:
        log.warning("The whole release has %s items. A split of only these has another signature.", f"{spec.items:,}")


def _stored(name: str, replace: bool) -> dict[str, Record]:
    if holds_own(name) and not replace:
        raise InputError(f"The store's {name} is a dataset of your own. To replace it, add {option('replace', True)}.")
    return {} if holds_own(name) else dict(open_stored(name).parts.get("videos", {}))


def _is_labelled(record: Record) -> bool:
    return not ANNOTATIONS.keys().isdisjoint(record)
