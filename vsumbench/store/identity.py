"""Recognising a video: whether its annotations are the standard ones, and which other videos are copies of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from vsumbench.core.annotations import ANNOTATIONS
from vsumbench.core.arrays import Array, digest
from vsumbench.core.catalog import Catalog, builtin_catalog, builtin_names, catalogued_names
from vsumbench.core.dataset import Dataset, FeatureSet, FindDataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json, write_json
from vsumbench.core.home import cache_folder
from vsumbench.core.provenance import Identities
from vsumbench.core.split import split_key
from vsumbench.core.version import __version__
from vsumbench.metrics.rank import Rankings
from vsumbench.store.backings import Stored, is_builtin
from vsumbench.store.in_place import rows_mark

_ANNOTATIONS = ("user_summary", "gtscore")
_FEWEST_TURNS = 6  # two videos can have the same annotations by chance, if those are very simple
_FEWEST_NUMBERED = 3  # one `video_7` can be as long as a benchmark's by chance
_FEWEST_CACHED = 500
_ROUNDING = 1e-5  # of the range: far above float32's error, and far below a step of TVSum's mean rating
_LIKE_YOUTUBE_ID = re.compile(r"(?=.+[a-z])(?=.+[A-Z])[\w-]{10}[AEIMQUYcgkosw048]", re.ASCII)

_marks: WeakKeyDictionary[Catalog, dict[str, list[str]]] = WeakKeyDictionary()


def checksum(field: str, values: Array) -> str:
    """A checksum that ignores the integer type of shots, and any rescaling of ratings that keeps their order."""
    if ANNOTATIONS[field].kind == "segments":
        return digest(values.astype(np.int64))[:12]
    if ANNOTATIONS[field].kind == "mask":
        return digest(values.shape, np.packbits(values))[:12]
    return Rankings(np.atleast_2d(values)).digest[:12]


def is_standard(dataset: str, id: str, field: str, found: str) -> bool:
    """Whether the checksum `found` is that of the standard annotation. True if there is no standard."""
    entry = builtin_catalog(dataset).entries.get(id, {}) if dataset in builtin_names() else {}
    return bool(entry.get("checksums", {}).get(field, found) == found)


def holds_standard(dataset: str, id: str, field: str, values: Array) -> bool:
    """As `is_standard`, from the values. Where no correlation reads `gtscore`, ties split by rounding are forgiven."""
    if is_standard(dataset, id, field, checksum(field, values)):
        return True
    if field != "gtscore" or builtin_catalog(dataset).info.ranks_against == "gtscore":
        return False
    levels = np.unique(values)
    apart = np.diff(levels, prepend=-np.inf) > _ROUNDING * np.ptp(levels)
    return is_standard(dataset, id, field, checksum(field, np.searchsorted(levels[apart], values, "right")))


def identities(dataset: Dataset, ids: Iterable[str], features: FeatureSet | None = None) -> dict[str, list[str]]:
    """Each video's key, with the marks that a copy of it would share.

    Those are its YouTube id, its names in other releases, the checksums of its annotations, the key of the benchmark's
    video that has its name and length, and the checksum of its rows in `features`. In a dataset of your own, rows that
    two videos share are a mark whichever stored set has them.
    """
    ids = list(ids)
    marks, repeated, found = _marks_of(dataset, ids), _repeated_features(dataset), {}
    for id in ids:
        found[f"{dataset.name}/{id}"] = own = [*marks[id], *repeated.get(id, ())]
        # Two videos may be asked the same query.
        if features is not None and features.time_base.unit != "query" and id in features.arrays:
            mark = _features_mark(features, id)
            if mark and mark not in own:
                own.append(mark)
    return found


def identify(keys: Iterable[str], find_dataset: FindDataset) -> Identities:
    """As `identities`, for keys of any datasets. An unknown video is known by its key alone."""
    found: dict[str, list[str]] = {key: [] for key in keys}
    ids = defaultdict(list)
    for name, id in map(split_key, found):
        ids[name].append(id)
    for name in ids:
        if (dataset := find_dataset(name)) is not None:
            present = set(dataset.ids)
            found |= identities(dataset, (id for id in ids[name] if id in present))
    return found


def originals(marked: Identities) -> dict[str, str]:
    """For each key that shares a mark with another, even through a third: the least key of those copies."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while key in parent:
            parent[key] = parent.get(parent[key], parent[key])  # shortens the chain for the next search
            key = parent[key]
        return key

    first_with: dict[str, str] = {}
    for key, marks in marked.items():
        for mark in (key, *marks):
            if (other := first_with.setdefault(mark, key)) != key and root(other) != root(key):
                least, greatest = sorted((root(other), root(key)))
                parent[greatest] = least
    return {key: root(key) for key in (*parent, *parent.values())}


def _features_mark(features: FeatureSet, id: str) -> str | None:
    mark = rows_mark(features[id]) if features.marks is None else features.marks[id]
    return mark and f"features:{mark}"


def _repeated_features(dataset: Dataset) -> dict[str, list[str]]:
    """The marks of the features that several videos have. A benchmark's splits must not depend on a user's features."""
    found: dict[str, list[str]] = defaultdict(list)
    if isinstance(dataset, Stored) and not is_builtin(dataset.name):
        for features in map(dataset.features, dataset.feature_names):
            for id, mark in _repeated_in(features).items():
                found[id].append(mark)
    return found


def _repeated_in(features: FeatureSet) -> Mapping[str, str]:
    """Finding them reads the whole set, so the answer is cached."""
    if features.time_base.unit == "query":
        return {}
    path = cache_folder() / "marks" / f"{digest(__version__, features.dataset.name, features.digest)[:24]}.json"
    with suppress(InputError):
        return dict(read_json(path))
    by_mark, entries = defaultdict(list), features.dataset.catalog.entries
    repeated: dict[str, str] = {}
    for id in filter(entries.__contains__, features.arrays):
        if mark := _features_mark(features, id):
            by_mark[mark].append(id)
    for mark, ids in by_mark.items():
        # Rows that never change say nothing of a video: all silent videos of one length have the same subtitles.
        if len({entries[id].get("group") or id for id in ids}) > 1 and np.ptp(features[ids[0]], axis=0).any():
            repeated |= dict.fromkeys(ids, mark)
    with suppress(OSError):  # the store may be read-only
        write_json(path, repeated, indent=None)
    return repeated


def cache_marks(dataset: Dataset) -> None:
    """Read a large dataset's annotations now, so that the first audit of a split does not have to."""
    if _cache_path(dataset) and not dataset.info.training_only:
        _marks_of(dataset, list(dataset.catalog.labelled_ids))


def _marks_of(dataset: Dataset, ids: list[str]) -> dict[str, list[str]]:
    """The marks of these videos, and perhaps others. Reading every annotation is slow, so large datasets cache them."""
    known = _marks.setdefault(dataset.catalog, {})
    path = _cache_path(dataset)
    if path and not known:
        with suppress(InputError):
            known |= read_json(path)
    if missing := [id for id in ids if id not in known]:
        namesakes = _namesakes(dataset)
        known |= {id: [*_own_marks(dataset, id), *namesakes.get(id, ())] for id in missing}
        if path:
            with suppress(OSError):  # the store may be read-only
                write_json(path, known, indent=None)
    return known


def _cache_path(dataset: Dataset) -> Path | None:
    if len(dataset) < _FEWEST_CACHED or not isinstance(dataset, Stored):
        return None
    content = (pack.header["digest"] for pack in dataset.parts.values())
    return cache_folder() / "marks" / f"{digest(__version__, dataset.name, *content)[:24]}.json"


def _own_marks(dataset: Dataset, id: str) -> list[str]:
    entry = dataset.catalog.entries[id]
    youtube_id = entry.get("youtube_id") or (id if _LIKE_YOUTUBE_ID.fullmatch(id) else None)
    checksums = entry.get("checksums")
    if checksums is None:
        annotations = dataset.video(id).annotations
        checksums = {
            field: checksum(field, values)
            for field, values in annotations.items()
            if field in _ANNOTATIONS and _turns(values) >= _FEWEST_TURNS
        }
    marks = [f"{field}:{checksums[field]}" for field in _ANNOTATIONS if field in checksums]
    marks += entry.get("known_as", ())  # a release's reader says what other releases call the video
    if group := entry.get("group"):
        marks.append(f"group:{dataset.name}/{group}")
    return [f"youtube:{youtube_id}", *marks] if youtube_id else marks


def _turns(annotation: Array) -> int:
    """How often the annotators' sum changes from rising to falling, or back."""
    total = np.atleast_2d(annotation).sum(axis=0, dtype=np.float64)
    rises = (total[1:] > total[:-1])[total[1:] != total[:-1]]
    return int(np.count_nonzero(rises[1:] != rises[:-1]))


def _namesakes(dataset: Dataset) -> dict[str, list[str]]:
    """For each of a user's videos with the name and length of a benchmark's video, the key of that video."""
    found: dict[str, list[str]] = defaultdict(list)
    if is_builtin(dataset.name):
        return found
    entries = dict(dataset.catalog.entries.items())
    for benchmark in map(builtin_catalog, catalogued_names()):
        named: dict[str, str] = {}
        numbered: dict[str, str] = {}
        for id, entry in entries.items():
            for name in (id, *entry.get("aliases", ())):
                original = benchmark.find(name)
                if original is None or not (frames := benchmark.entries[original].get("n_frames")):
                    continue
                if re.fullmatch(r"video_\d+", name, re.IGNORECASE):
                    if entry.get("n_frames") == frames:
                        numbered[id] = original
                elif abs(entry.get("n_frames", 0) - frames) <= frames / 100:  # decoders differ by a few frames
                    named[id] = original
        if len(numbered) >= _FEWEST_NUMBERED:
            named = numbered | named
        for id, original in named.items():
            found[id].append(f"{benchmark.info.name}/{original}")
    return found
