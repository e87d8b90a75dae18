"""The two kinds of dataset: in the store, as a catalog overlaid by packs, or in memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, digest
from vsumbench.core.catalog import Catalog, DatasetInfo, builtin_catalog, builtin_names, catalogued_names
from vsumbench.core.dataset import Dataset, FeatureSet
from vsumbench.core.errors import InputError, MissingDataError, listed, option, spelled, unknown_name
from vsumbench.core.home import dataset_folder, home
from vsumbench.core.spec import dataset_spec, generated_names
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record, Video
from vsumbench.store.in_place import InPlace
from vsumbench.store.manifest import Download, feature_parts, manifest
from vsumbench.store.pack import SUFFIX, Column, Pack

# Later parts overlay earlier ones. `videos` is the catalog of a dataset that does not ship with one.
PARTS = ("videos", "timing", "annotations", "shots", "text")
GOOGLENET = "googlenet"
GOOGLENET_WIDTH = 1024
CACHE_BYTES = 256 * 2**20
PREPARED_BYTES = 40_000  # roughly what scoring keeps for a cached video, however short


def part_path(name: str, part: str) -> Path:
    return dataset_folder(name) / f"{part}{SUFFIX}"


def features_path(name: str, features: str) -> Path:
    return dataset_folder(name) / "features" / f"{features}{SUFFIX}"


def dataset_names() -> list[str]:
    own = {path.parent.name for path in home().glob(f"datasets/*/videos{SUFFIX}")}
    return [*builtin_names(), *generated_names(), *sorted(own - set(builtin_names()))]


def has_fixed_videos(name: str) -> bool:
    return name in catalogued_names()


def holds_own(name: str) -> bool:
    """Whether a user stored a dataset of their own under this name before a built-in dataset took the name."""
    path = part_path(name, "videos")
    return bool(dataset_spec(name).read_release) and path.is_file() and not Pack(path).header.get("release")


def is_builtin(name: str) -> bool:
    """Whether the name stands for a published dataset in this store."""
    return name in builtin_names() and not holds_own(name)


def published_parts(name: str) -> list[Download]:
    """What can be downloaded for the dataset that this store has under the name."""
    return list(manifest(name).values()) if is_builtin(name) else []


@dataclass(frozen=True, eq=False)
class _Entries(Mapping[str, Record]):
    """Catalog entries with the stored facts laid over them, read one at a time."""

    base: Mapping[str, Any]
    packs: tuple[Pack, ...]

    def __getitem__(self, id: str) -> Record:
        return self._overlaid(id, self.base.facts(id) if isinstance(self.base, Pack) else dict(self.base[id]))

    def items(self) -> Any:
        if not isinstance(self.base, Pack):
            return super().items()
        return ((id, self._overlaid(id, facts)) for id, facts in self.base.all_facts())

    def values(self) -> Any:
        return (entry for _, entry in self.items())

    def _overlaid(self, id: str, entry: Record) -> Record:
        for pack in self.packs:
            if id in pack:
                entry |= pack.facts(id)
        return entry

    def __contains__(self, id: object) -> bool:
        return id in self.base

    def __iter__(self) -> Iterator[str]:
        return iter(self.base)

    def __len__(self) -> int:
        return len(self.base)


class Stored(Dataset):
    """Every dataset but a generated one. `install` downloads and imports a part."""

    def __init__(self, name: str, install: Callable[[str, Download], None] | None = None) -> None:
        self._name, self._install = name, install
        self._folder = dataset_folder(name)
        self._failures: dict[str, MissingDataError] = {}
        self._open()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_videos": {}, "_cached_bytes": 0}

    def _open(self) -> None:
        paths = {part: self._folder / f"{part}{SUFFIX}" for part in PARTS}
        self.parts = {part: Pack(path) for part, path in paths.items() if path.is_file()}
        self._videos: dict[str, Video] = {}
        self._cached_bytes = 0
        self._held: dict[str, bool] = {}
        base: Mapping[str, Any]
        if "videos" in self.parts:
            info, base = DatasetInfo(**self.parts["videos"].header["info"]), self.parts["videos"]
            info = dataset_spec(self._name).info if base.header.get("release") else info
        else:
            info, base = builtin_catalog(self._name).info, builtin_catalog(self._name).entries
        self.catalog = Catalog(info, _Entries(base, tuple(p for p in self.parts.values() if p is not base)))

    def video(self, id: str) -> Video:
        video = self._videos.get(id)
        if video is None:
            record = {} if "videos" in self.parts else dict(builtin_catalog(self._name).entries[id])
            for pack in self.parts.values():
                record |= pack.get(id, {})
            self._cached_bytes += PREPARED_BYTES + sum(getattr(value, "nbytes", 0) for value in record.values())
            if self._cached_bytes > CACHE_BYTES:
                self._videos, self._cached_bytes = {}, 0
            video = self._videos[id] = Video.from_record(id, record)
        return video

    def holds(self, field: str) -> bool:
        if field == "features":
            return bool(self.feature_names)
        count = max((pack.header["fields"].get(field, 0) for pack in self.parts.values()), default=0)
        if count == 0:  # a frame rate may come with the catalog, and then it is in no part
            entries, ids = self.catalog.entries, self.catalog.labelled_ids
            return field == "fps" and bool(ids) and all(entries[id].get(field) for id in ids)
        if count == len(self.catalog.entries):
            return True
        # Some videos lack it; those must be the unlabelled ones.
        if field not in self._held:
            self._held[field] = count >= len(self.catalog.labelled_ids) and all(
                any(field in pack.get(id, ()) for pack in self.parts.values()) for id in self.catalog.labelled_ids
            )
        return self._held[field]

    def _fetch(self, field: str) -> None:
        self._open()  # another process, or a later import, may have brought it
        if field == "features":
            self.features()
        if self.holds(field):
            return
        parts = [part for part in published_parts(self._name) if field in part.provides]
        if not parts or self._install is None:
            lacking = f"{self._name} has no {'frame rate' if field == 'fps' else field}."
            if field == "fps" and self._name not in builtin_names():
                lacking += f" Import it again with {option('fps')} and {option('replace', True)}."
            raise MissingDataError(lacking)
        failures = []
        for part in parts:
            try:
                self.require(*part.needs)
                if not self.holds(field):
                    self.fetch_part(part)
                return
            except MissingDataError as error:
                failures.append(error)
        raise failures[0]

    def fetch_part(self, part: Download) -> None:
        # Callers score after every epoch, and should wait for a dead network only once.
        if part.name in self._failures:
            raise MissingDataError(str(self._failures[part.name]))
        if self._install is None:
            raise MissingDataError(f"The store lacks the part {part.name!r} of {self._name}.")
        self.require(*part.needs)
        try:
            self._install(self._name, part)
        except MissingDataError as error:
            self._failures[part.name] = error
            raise
        self._open()

    def holds_part(self, part: Download) -> bool:
        features = part.features is None or bool(self._named(part.features.name))
        spec = dataset_spec(self._name)
        if spec.read_release:  # only some of its items may have been imported
            counts = self.parts["videos"].header["fields"] if "videos" in self.parts else {}
            return bool(counts.get(part.provides[0], 0) >= spec.items)
        return features and all(map(self.holds, part.provides))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(sorted(path.stem for path in (self._folder / "features").glob(f"*{SUFFIX}")))

    def features(self, name: str | None = None) -> FeatureSet:
        if name and not self._named(name) and (stand_in := self._community_stand_in(name)):
            return replace(stand_in, name=name)
        return self._read_features(self._feature_name(name))

    def _community_stand_in(self, wanted: str) -> FeatureSet | None:
        """Several copies of the training-only h5 files circulate. Any of them serves as `googlenet`."""
        if not (self.info.training_only and self.info.community_file):
            return None
        names = (GOOGLENET, family(self.info.community_file))
        if family(wanted) not in names:
            return None
        stored = [found for name in names for found in self._named(name)]
        return next((found for found in map(self._read_features, stored) if found.width == GOOGLENET_WIDTH), None)

    def _read_features(self, name: str) -> FeatureSet:
        pack = Pack(self._folder / "features" / f"{name}{SUFFIX}")
        header = pack.header
        unit, size = header["time_base"]
        time_base = TimeBase(unit, size, Column(pack, "starts") if unit == "listed" else {})
        arrays = InPlace(pack) if "in_place" in header else Column(pack, "features")
        marks = Column(pack, "mark") if "in_place" in header else None
        width, origin, content = header["width"], header["origin"], header["digest"]
        return FeatureSet(name, width, time_base, origin, content, self, arrays, header["recipe"], marks)

    def _named(self, wanted: str) -> list[str]:
        """The stored feature sets with this name, or else of its family."""
        names = self.feature_names
        exact = [name for name in (wanted, family(wanted)) if name in names]
        return exact[:1] or [name for name in names if family(name) == family(wanted)]

    def _feature_name(self, wanted: str | None) -> str:
        names, published = self.feature_names, feature_parts(self._name)
        if wanted is None:
            preferred = [GOOGLENET, *(pack.header.get("features") for pack in self.parts.values())]
            found = [name for name in preferred if name in names][:1]
            found = found or [name for name in names if self._read_features(name).time_base.unit != "query"]
        else:
            found = self._named(wanted)
        others = [name for name in published if not self._named(name)]
        if not found and (name := family(wanted or GOOGLENET)) in others:
            try:
                self.fetch_part(published[name])
            except MissingDataError as error:
                if wanted is None and (others := [other for other in others if other != name]):
                    raise MissingDataError(f"{error}\nOr choose {listed(others)} with {option('features')}.") from None
                raise
            return name
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{self._name} has the features {listed(found)}. Choose one with {option('features')}.")
        fetchable = f"; it can download: {listed(others)}" if others else ""
        named = f" named {wanted!r}" if wanted else ""
        raise MissingDataError(
            f"{self._name} has no features{named} (it has: {listed(names) or 'none'}{fetchable}). "
            f"Add them with {how_to_add_features(self._name)}."
        )


def open_stored(name: str, install: Callable[[str, Download], None] | None = None) -> Stored:
    """Without `install`, it never downloads."""
    if name not in dataset_names():
        raise unknown_name("dataset", name, dataset_names())
    return Stored(name, install)


def how_to_add_features(name: str) -> str:
    return spelled(f"`vb.add_features({name!r}, path, name)`", f"`vsumbench data add-features {name} PATH --name NAME`")


def family(features: str) -> str:
    """`tvsum_captions` and `summe_captions` are both `captions`, so one name serves a split across datasets."""
    words = [word for word in re.split(r"[_-]", features.casefold()) if word not in builtin_names()]
    return "_".join(words) or features


def full_record(video: Video) -> Record:
    return video.to_record() | {"labelled": video.labelled}


class InMemory(Dataset):
    """`features` maps a set's name to {video id: array with a row per step}."""

    def __init__(self, info: DatasetInfo, videos: Iterable[Video], features: Mapping[str, Mapping[str, Array]]) -> None:
        self._videos = {video.id: video for video in videos}
        self._features = features
        self.catalog = Catalog(info, {id: full_record(video) for id, video in self._videos.items()})

    def video(self, id: str) -> Video:
        return self._videos[id]

    def holds(self, field: str) -> bool:
        return all(field in self.catalog.entries[id] for id in self.catalog.labelled_ids)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self._features)

    def features(self, name: str | None = None) -> FeatureSet:
        name = name or next(iter(self._features), "")
        if name not in self._features:
            raise MissingDataError(
                f"{self.name} has no features named {name!r} (it has: {listed(self._features) or 'none'})."
            )
        arrays = self._features[name]
        width = np.shape(next(iter(arrays.values())))[1]
        origin = "synthetic" if self.info.synthetic else "made in memory"
        return FeatureSet(name, width, TimeBase(), origin, digest(*arrays.values()), self, arrays)
