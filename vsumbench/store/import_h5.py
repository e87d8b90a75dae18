"""Importing a community-layout h5: into a built-in dataset, or as a dataset of the user's own."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array
from vsumbench.core.catalog import Catalog, DatasetInfo, builtin_catalog, builtin_names, catalogued_names
from vsumbench.core.choices import Annotators
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed, option, spelled
from vsumbench.core.files import sha256
from vsumbench.core.text import TEXT_FIELDS
from vsumbench.core.video import Record, Video
from vsumbench.sources import community
from vsumbench.sources.feature_files import read_features
from vsumbench.store.backings import GOOGLENET, InMemory, family, has_fixed_videos, open_stored
from vsumbench.store.contents import pack_files
from vsumbench.store.identity import holds_standard
from vsumbench.store.manifest import feature_parts
from vsumbench.store.timed_text import save_timed_text
from vsumbench.store.writer import save_dataset, save_features, update_part

log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class ImportOptions:
    replace: bool = False
    annotators: Annotators | None = None  # for a dataset of one's own
    fps: float | None = None  # likewise
    keep_shots: bool = False  # a download for its features must not undo the user's choice of shots


def import_h5(name: str, path: Path, options: ImportOptions) -> str:
    """Returns what was stored, in words."""
    header = community.read_header(path)
    features, origin = _features_name(name, path, header)
    fixed = has_fixed_videos(name)
    records, unread = community.read_videos(path)
    if unread:
        log.warning("%s: these keys are not read: %s.", path.name, listed(sorted(unread), 20))
    if fixed:
        records, ids = _builtin_records(builtin_catalog(name), records, path)
        info = builtin_catalog(name).info
        _check_steps(open_stored(name), records, features, path)
    else:
        ids = {key: key for key in records}
        defaults = _defaults_from(name, records)
        info = _own_info(name, records, header, options, defaults)
        for id, record in records.items():
            fps = options.fps or record.get("fps") or (defaults and defaults.entries.get(id, {}).get("fps"))
            if fps:
                record["fps"] = fps
    with_features = sum(record.pop("feature_rows", 0) for record in records.values()) > 0
    default = features if with_features else None

    if not fixed and not options.replace and "videos" in pack_files(name):
        # Refuses other content before its features are written.
        save_dataset(info, _videos(records), features=default)
    if not fixed and "videos" in pack_files(name):
        _refuse_stale_features(open_stored(name), records, default, path)
    if with_features:
        staged = InMemory(info, _videos(records, builtin_catalog(name) if fixed else None), {})
        arrays = ((ids[key], array) for key, array in read_features([path]))
        recipe = header.get("recipe")
        save_features(staged, features, arrays, origin=origin, recipe=recipe, replace=options.replace)
    stored = counted(len(records), "video") + (f", features as {features!r}" if with_features else "")
    if fixed:
        _store_builtin(name, records, default, options)
    else:
        save_dataset(info, _videos(records), replace=options.replace, features=default)
    for kind, text_origin in header.get("timed_text", {}).items():
        cues = {ids[key]: said for key, said in community.read_cues(path, kind)}
        save_timed_text(open_stored(name), kind, cues, origin=str(text_origin), replace=options.replace)
    if fixed:
        return stored
    if options.replace and (earlier := [kept for kept in open_stored(name).feature_names if kept != default]):
        remove = spelled(f"vb.remove_data({name!r}, SET)", f"`vsumbench data remove {name} --features SET`")
        log.warning("Features from before are kept: %s. If they are of other videos, use %s.", listed(earlier), remove)
    if info.training_only:
        return stored
    return f"{stored}; F is the {info.annotators} over annotators ({option('annotators')})"


def _videos(records: Mapping[str, Record], catalog: Catalog | None = None) -> Iterator[Video]:
    for id, record in records.items():
        yield Video.from_record(id, {**(catalog.entries[id] if catalog else {}), **record})


def _features_name(dataset: str, path: Path, header: Mapping[str, Any]) -> tuple[str, str]:
    found = sha256(path)
    part = feature_parts(dataset).get(GOOGLENET)
    if part and found in [file.sha256 for file in part.files]:
        return GOOGLENET, f"{builtin_catalog(dataset).info.community_file}.h5: GoogLeNet pool5"
    said = f", exported from {header['origin']}" if header.get("origin") else ""
    return feature_set_name(path.stem), f"{path.name} (SHA-256 {found[:12]}){said}"


def feature_set_name(stem: str) -> str:
    name = re.sub(r"[^a-z0-9_.-]+", "_", stem.casefold()).strip("_.-")[:60] or "features"
    return f"{name}-unverified" if family(name) == GOOGLENET else name


def _defaults_from(name: str, records: Mapping[str, Record]) -> Catalog | None:
    """Where settings that were not given come from: the dataset's earlier import, or the benchmark that it copies."""
    if "videos" in pack_files(name):
        return open_stored(name).catalog
    copied = _other_dataset(name, records)
    return builtin_catalog(copied) if copied else None


def _own_info(
    name: str,
    records: Mapping[str, Record],
    header: Mapping[str, Any],
    options: ImportOptions,
    defaults: Catalog | None,
) -> DatasetInfo:
    if name in builtin_names():
        return builtin_catalog(name).info
    rated = any("user_scores" in record for record in records.values())
    info = DatasetInfo(name, ranks_against="user_scores" if rated else "gtscore")
    kept = {field.name for field in fields(DatasetInfo)} - {"name", "title", "community_file", "split"}
    info = replace(info, **{key: value for key, value in header.get("info", {}).items() if key in kept})
    return replace(info, annotators=options.annotators or (defaults.info if defaults else info).annotators)


def _check_steps(dataset: Dataset, records: Mapping[str, Record], features: str, path: Path) -> None:
    """Stored features with a row per step would not fit other steps."""
    sets = [
        name for name in dataset.feature_names if name != features and dataset.features(name).time_base.unit == "step"
    ]
    if not sets:
        return
    for id, record in records.items():
        if dataset[id].n_frames and not np.array_equal(dataset[id].picks, record["picks"]):
            raise InputError(
                f"{path} has other steps for {id} than the stored features {listed(sets)} of {dataset.name} have. "
                "Import it under a new name."
            )


def _refuse_stale_features(dataset: Dataset, records: Mapping[str, Record], replaced: str | None, path: Path) -> None:
    """A feature set outlives a new import, so each of its ids must still be a video of the same length."""
    changed = [
        id for id in dataset.ids if id in records and dataset.video(id).n_frames not in (0, records[id]["n_frames"])
    ]
    for features in map(dataset.features, dataset.feature_names):
        if features.name != replaced and (stale := [id for id in changed if id in features.arrays]):
            name = dataset.name
            remove = spelled(
                f"vb.remove_data({name!r}, {features.name!r})",
                f"`vsumbench data remove {name} --features {features.name}`",
            )
            raise InputError(
                f"In {path}, {listed(stale, 3)} have other lengths than the stored features {features.name!r} were "
                f"made for. Import it under a new name, or first remove those features with {remove}."
            )


def _builtin_records(
    catalog: Catalog, found: Mapping[str, Record], path: Path
) -> tuple[dict[str, Record], dict[str, str]]:
    """Records by our id, and our id for each of the file's groups."""
    name = catalog.info.name
    if other := _other_dataset(name, found):
        raise InputError(f"{path} holds {other}, not {name}. Import it as {other}.")
    records, ids = {}, {}
    rated = [key for key, record in found.items() if "user_scores" in record]
    for key, record in found.items():
        # Some copies number SumMe's videos in another order; the name and the length then decide.
        named = [id for alias in (*record.pop("aliases", ()), key) if (id := catalog.find(alias))]
        if not named:
            raise InputError(f"{path}: {name} has no video {key!r}. Import a dataset of your own under a new name.")
        id = next((id for id in named if catalog.entries[id].get("n_frames") == record["n_frames"]), named[0])
        catalog.check_frames(id, record["n_frames"], path)
        if id in records:
            raise InputError(f"{path} has {id} twice, the second time as {key}.")
        if (ratings := _authors_ratings(record.pop("user_scores", None), catalog, id)) is not None:
            record["user_scores"] = ratings
        records[id], ids[key] = record, id
    if dropped := [key for key in rated if "user_scores" not in found[key]]:
        log.warning(
            "%s: user_scores is not read for %s: it is not %s's own ratings.", path.name, listed(dropped, 3), name
        )
    return records, ids


def _authors_ratings(ratings: Array | None, catalog: Catalog, id: str) -> Array | None:
    """Some copies rescale `user_scores`, which can be undone. Others keep every 15th frame, and give None."""
    if ratings is None or catalog.info.ranks_against != "user_scores":
        return None
    if not holds_standard(catalog.info.name, id, "user_scores", ratings):
        return None
    levels = np.unique(ratings)
    return (np.searchsorted(levels, ratings) + 1).astype(np.uint8) if len(levels) == 5 else ratings


def other_dataset(name: str, path: Path) -> str | None:
    """The built-in dataset that the file holds, if that is not the built-in dataset `name`."""
    return _other_dataset(name, community.read_videos(path)[0]) if name in builtin_names() else None


def _other_dataset(name: str, found: Mapping[str, Record]) -> str | None:
    catalogs = [builtin_catalog(other) for other in catalogued_names()]
    fitting = [catalog.info.name for catalog in catalogs if _same_lengths(catalog, found)]
    fitting = fitting or [catalog.info.name for catalog in catalogs if _same_keys(catalog, found)]
    return fitting[0] if fitting and name not in fitting else None


def _same_lengths(catalog: Catalog, found: Mapping[str, Record]) -> bool:
    return all(catalog.entries.get(key, {}).get("n_frames") == record["n_frames"] for key, record in found.items())


def _same_keys(catalog: Catalog, found: Mapping[str, Record]) -> bool:
    """A training-only dataset has no standard lengths, and some copies of its file add lengths and shots."""
    return catalog.info.training_only and set(found) == set(catalog.ids)


def _store_builtin(name: str, records: dict[str, Record], features: str | None, options: ImportOptions) -> None:
    dataset = open_stored(name)
    text = {id: {f: record.pop(f) for f in (*TEXT_FIELDS, "label") if f in record} for id, record in records.items()}
    if options.keep_shots:
        records = {id: r for id, r in records.items() if dataset[id].shots is None}
    # User summaries depend on the shots. So new shots replace the stored fields, and the same shots add to them.
    shots = [(dataset[id].shots, record["shots"]) for id, record in records.items() if "shots" in record]
    merge = all(old is None or np.array_equal(old, new) for old, new in shots)
    if not merge and not all("user_summary" in record for record in records.values()):
        log.warning("These shots come without user summaries; those of the earlier h5 no longer apply.")
    if records:
        earlier = dataset.parts["shots"].header.get("features") if "shots" in dataset.parts else None
        update_part(name, "shots", records, merge=merge, header={"features": earlier or features})
    if any(text.values()):
        update_part(name, "text", text)
    for field in ("shots", "user_summary", "gtscore"):
        odd = [id for id, r in records.items() if field in r and not holds_standard(name, id, field, r[field])]
        if odd:
            log.warning(
                "These are not the standard %s of %s (%s). Results will be marked, and cannot be compared with "
                "published ones. Importing a standard h5 undoes this.",
                field,
                name,
                listed(odd, 3),
            )
