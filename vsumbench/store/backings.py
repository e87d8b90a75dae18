"""The two kinds of dataset: in the store, as a catalog overlaid by packs, or in memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from vsumbench.core.arrays import Array, digest
from vsumbench.core.catalog import Catalog, DatasetInfo, builtin_catalog, builtin_names, catalogued_names
from vsumbench.core.choices import TimedTextName
from vsumbench.core.dataset import Dataset, FeatureSet, TimedText, how_to_add_timed_text
from vsumbench.core.errors import InputError, MissingDataError, UnknownNameError, listed, option, spelled, unknown_name
from vsumbench.core.home import home, is_name
from vsumbench.core.spec import UNPUBLISHED, OnFigshare, dataset_spec, generated_names
from vsumbench.core.text import TEXT_FIELDS
from vsumbench.core.time_base import TimeBase
from vsumbench.core.video import Record, Video
from vsumbench.store.contents import FEATURES, PARTS, TIMED_TEXT, VIDEO_FILES, open_packs, pack_files
from vsumbench.store.in_place import InPlace
from vsumbench.store.manifest import Download, TimedTextFiles, VideoArchive, feature_parts, manifest
from vsumbench.store.pack import Column, Pack

GOOGLENET = "googlenet"
GOOGLENET_WIDTH = 1024
TEXT = "text"  # the part, the pack, and what `require` takes for the published text
CACHE_BYTES = 256 * 2**20
PREPARED_BYTES = 40_000  # roughly what scoring keeps for a cached video, however short


def dataset_names() -> list[str]:
    built_in = [*builtin_names(), *generated_names()]
    others = (folder.name for folder in sorted(home().glob("datasets/*")) if folder.name not in built_in)
    return [*built_in, *(name for name in others if is_name(name) and _has_videos(name))]


def _has_videos(name: str) -> bool:
    try:
        return "videos" in pack_files(name)
    except InputError:  # a damaged dataset keeps its name, so that it can be verified and removed
        return True


def has_fixed_videos(name: str) -> bool:
    return name in catalogued_names()


def holds_own(name: str) -> bool:
    """Whether a user stored a dataset of their own under this name before a built-in dataset took the name."""
    videos = open_packs(name).get("videos") if dataset_spec(name).read_release else None
    return videos is not None and not videos.header.get("release")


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


def _parts(packs: Mapping[str, Pack]) -> dict[str, Pack]:
    return {part: packs[part] for part in PARTS if part in packs}


def _record(parts: Mapping[str, Pack], id: str) -> Record:
    return {field: value for pack in parts.values() for field, value in pack.get(id, {}).items()}


def _only_adds(new: Mapping[str, Pack], old: Mapping[str, Pack]) -> bool:
    """Whether the new parts keep every video of the old, with its frames and annotations."""
    if [pack.header["digest"] for pack in new.values()] == [pack.header["digest"] for pack in old.values()]:
        return True
    for id in {id for pack in old.values() for id in pack}:
        before, after = _record(old, id), _record(new, id)
        fields = before.keys() - {"labelled", "label", *TEXT_FIELDS}
        if not all(np.array_equal(before[field], after.get(field, ())) for field in fields):
            return False
    return True


class Stored(Dataset):
    """Every dataset but a generated one. `install` downloads and imports a part.

    It keeps the content that it was opened with. Of later changes, it takes up only what they add.
    """

    def __init__(self, name: str, install: Callable[[str, Download], None] | None = None) -> None:
        self._name, self._install = name, install
        self._failures: dict[str, MissingDataError] = {}
        self._packs = open_packs(name)
        self._latest = {key: pack.path for key, pack in self._packs.items()}
        self._replaced = False
        self._open()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_videos": {}, "_cached_bytes": 0}

    def _take_up_additions(self, downloaded: bool = False) -> None:
        """`downloaded` says that this dataset made the latest change itself, by downloading a part."""
        if pack_files(self._name) == self._latest:
            return
        packs = open_packs(self._name)
        self._latest = {key: pack.path for key, pack in packs.items()}
        self._replaced = not (downloaded or _only_adds(_parts(packs), self.parts))
        if not self._replaced:
            # A link to a video's file is no content, so the latest one holds.
            self._packs = packs | {key: pack for key, pack in self._packs.items() if key != VIDEO_FILES}
            if [pack.path for pack in _parts(packs).values()] != [pack.path for pack in self.parts.values()]:
                self._packs |= _parts(packs)
                self._open()

    def _check_not_replaced(self) -> None:
        if self._replaced:
            raise MissingDataError(
                f"{self._name} was replaced or removed after it was loaded, and its earlier content lacks what is "
                "asked for. Load it again."
            )

    def _packs_under(self, prefix: str) -> dict[str, Pack]:
        self._take_up_additions()
        return {key.removeprefix(prefix): self._packs[key] for key in sorted(self._packs) if key.startswith(prefix)}

    @property
    def feature_packs(self) -> dict[str, Pack]:
        return self._packs_under(FEATURES)

    def _open(self) -> None:
        self.parts = _parts(self._packs)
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
            record |= _record(self.parts, id)
            self._cached_bytes += PREPARED_BYTES + sum(getattr(value, "nbytes", 0) for value in record.values())
            if self._cached_bytes > CACHE_BYTES:
                self._videos, self._cached_bytes = {}, 0
            video = self._videos[id] = Video.from_record(id, record)
        return video

    def holds(self, field: str) -> bool:
        if field == "features":
            return bool(self.feature_names)
        if field == TEXT:  # the published text, or nothing is left for it to add
            return (TEXT in self.parts and "published" in self.parts[TEXT].header) or self._all_described()
        count = max((pack.header["fields"].get(field, 0) for pack in self.parts.values()), default=0)
        if count == 0:  # a frame rate may come with the catalog, and then it is in no part
            ids = self.catalog.labelled_ids if field == "fps" else ()
            return bool(ids) and all(self.catalog.entries[id].get(field) for id in ids)
        if count == len(self.catalog.entries):
            return True
        # Some videos lack it; those must be the unlabelled ones.
        if field not in self._held:
            self._held[field] = count >= len(self.catalog.labelled_ids) and all(
                any(field in pack.get(id, ()) for pack in self.parts.values()) for id in self.catalog.labelled_ids
            )
        return self._held[field]

    def _all_described(self) -> bool:
        return bool(self.ids) and all(entry.get("description") for entry in self.catalog.entries.values())

    def _fetch(self, field: str) -> None:
        self._take_up_additions()  # another process, or a later import, may have brought it
        if field == "features":
            self.features()
        if self.holds(field):
            return
        self._check_not_replaced()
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
        self._take_up_additions()
        self._check_not_replaced()
        self.require(*part.needs)
        try:
            self._install(self._name, part)
        except MissingDataError as error:
            self._failures[part.name] = error
            raise
        self._take_up_additions(downloaded=True)

    def holds_part(self, part: Download) -> bool:
        if isinstance(part, TimedTextFiles):
            return part.timed_text in self.timed_text_names
        if isinstance(part, VideoArchive):
            return not self.videos_without_file()
        if isinstance(part, OnFigshare) and part.h5:
            return bool(self._community_sets())
        wanted = part.features and part.features.name
        features = not wanted or bool(self._named(wanted) or self._community_stand_in(wanted))
        spec = dataset_spec(self._name)
        if spec.read_release:  # only some of its items may have been imported
            counts = self.parts["videos"].header["fields"] if "videos" in self.parts else {}
            return bool(counts.get(part.provides[0], 0) >= spec.items)
        return features and all(map(self.holds, part.provides))

    @property
    def timed_text_names(self) -> tuple[str, ...]:
        return tuple(self._packs_under(TIMED_TEXT))

    def timed_text(self, name: str) -> TimedText:
        if name not in get_args(TimedTextName):
            raise unknown_name("kind of timed text", name, get_args(TimedTextName))
        if name not in self.timed_text_names:
            self._check_not_replaced()
            parts = (part for part in published_parts(self._name) if isinstance(part, TimedTextFiles))
            if (part := next((part for part in parts if part.timed_text == name), None)) is None:
                raise MissingDataError(f"{self._name} has no {name}. {how_to_add_timed_text(self._name, name)}")
            self.fetch_part(part)
        pack = self._packs[TIMED_TEXT + name]
        header = pack.header
        return TimedText(name, header["origin"], header["digest"], header["recipe"], self.catalog, Column(pack, "cues"))

    @property
    def video_links(self) -> Mapping[str, Record]:
        self._take_up_additions()
        return self._packs.get(VIDEO_FILES, {})

    def videos_without_file(self) -> list[str]:
        links = self.video_links
        return [id for id in self.ids if id not in links or link_fault(links[id])]

    def video_file(self, key: str) -> Path:
        id, name = self.catalog.resolve(key), self._name
        link = self.video_links.get(id)
        if link is not None and not link_fault(link):
            return Path(link["path"])
        found = f"{name} has no file for {id}" if link is None else link_fault(link)
        linking = spelled(f"vb.add_videos({name!r}, folder)", f"vsumbench data add-videos {name} FOLDER")
        raise MissingDataError(f"{found}. Link the videos' files with `{linking}`.{self._how_to_download(id)}")

    def _how_to_download(self, id: str) -> str:
        name = self._name
        for part in published_parts(name):
            if isinstance(part, VideoArchive):
                call = spelled(f"vb.get_data({name!r}, only=['videos'])", f"vsumbench data get {name} --only videos")
                return f" Or download them ({part.bytes / 1e9:.1f} GB) with `{call}`."
        if self.catalog.entries[id].get("youtube_id"):
            call = spelled(f"vb.download_videos({name!r}, folder)", f"vsumbench build videos {name} -o FOLDER")
            return f" Or download them from YouTube with `{call}`."
        return ""

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.feature_packs)

    def features(self, name: str | None = None) -> FeatureSet:
        if name and not self._named(name) and (stand_in := self._community_stand_in(name)):
            return replace(stand_in, name=name)
        found = self._feature_name(name)
        if found in self.feature_names:
            return self._read_features(found)
        # A mirror had another copy of the h5, which is named after its file.
        return replace(self._read_features(self._community_sets()[0]), name=found)

    def _community_stand_in(self, wanted: str) -> FeatureSet | None:
        """Several copies of the training-only h5 files circulate. Any of them serves as `googlenet`."""
        if not (self.info.training_only and self.info.community_file):
            return None
        if family(wanted) not in (GOOGLENET, family(self.info.community_file)):
            return None
        stored = map(self._read_features, self._community_sets())
        return next((found for found in stored if found.width == GOOGLENET_WIDTH), None)

    def _community_sets(self) -> list[str]:
        """The features of the community's h5 file, and of any other copy of it."""
        return [found for name in (GOOGLENET, self.info.community_file) if name for found in self._named(name)]

    def _read_features(self, name: str) -> FeatureSet:
        pack = self._packs[FEATURES + name]
        header = pack.header
        unit, size = header["time_base"]
        time_base = TimeBase(unit, size, Column(pack, "starts") if unit == "listed" else {})
        arrays = InPlace(pack, self._name, name) if "in_place" in header else Column(pack, "features")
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
        name = family(wanted or GOOGLENET)
        if not found and name in others and (wanted or not isinstance(published[name], OnFigshare)):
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
        self._check_not_replaced()
        fetchable = f"; it can download: {listed(others)}" if others else ""
        named = f" named {wanted!r}" if wanted else ""
        raise MissingDataError(
            f"{self._name} has no features{named} (it has: {listed(names) or 'none'}{fetchable}). "
            + (f"Name one with {option('features')}, or add" if others else "Add")
            + f" your own with {how_to_add_features(self._name)}."
        )


def link_fault(link: Record) -> str | None:
    """Why a linked video's file cannot be used any more."""
    if not (path := Path(link["path"])).is_file():
        return f"The video file {path} is not there any more"
    return None if path.stat().st_size == link["bytes"] else f"The video file {path} has changed since it was linked"


def open_stored(name: str, install: Callable[[str, Download], None] | None = None) -> Stored:
    """Without `install`, it never downloads."""
    if name not in dataset_names():
        if name in UNPUBLISHED:
            raise UnknownNameError(f"The {name} set is not published. Build it with `{spelled(*UNPUBLISHED[name])}`.")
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
