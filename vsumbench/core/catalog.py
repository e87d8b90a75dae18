"""A dataset's description and its list of videos, which need no download."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from vsumbench.core.errors import InputError, UnknownNameError, listed
from vsumbench.core.files import read_json, shipped
from vsumbench.core.spec import DatasetInfo, builtin_names, dataset_spec
from vsumbench.core.video import VIDEO_SUFFIXES

_SUFFIXES = (*VIDEO_SUFFIXES, ".mat", ".npy", ".json", ".h5")
_FILE_SUFFIX = re.compile(f"({'|'.join(map(re.escape, _SUFFIXES))})$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Catalog:
    """`entries` maps each video's id to its plain facts: aliases, frames, class, whether it is labelled."""

    info: DatasetInfo
    entries: Mapping[str, Mapping[str, Any]]
    originals: Mapping[str, str] = field(default_factory=dict)  # for making splits: the first of each id's copies

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.entries)

    @cached_property
    def labelled_ids(self) -> tuple[str, ...]:
        return tuple(id for id, entry in self.entries.items() if entry.get("labelled", True))

    @cached_property
    def subsets(self) -> dict[str, list[str]]:
        """The ids in each of the authors' parts, with or without labels. Items of no part are under ""."""
        subsets: dict[str, list[str]] = {}
        for id, entry in self.entries.items():
            subsets.setdefault(entry.get("subset") or "", []).append(id)
        return subsets

    @cached_property
    def has_queries(self) -> bool:
        """Whether the items are queries about videos."""
        return any(entry.get("group") for entry in self.entries.values())

    def find(self, key: str | int) -> str | None:
        """The id of the video that `key` names, in any of its spellings."""
        key = id_text(key)
        if key in self.entries:
            return key
        exact, folded = self._spellings
        name = last_name(key)
        stem = _FILE_SUFFIX.sub("", name)
        # An apostrophe is how a spreadsheet keeps an id that begins with "-" from becoming a formula.
        return exact.get(name) or exact.get(stem) or exact.get(stem.lstrip("'")) or folded.get(_fold(stem))

    def items_of(self, key: str) -> Sequence[str]:
        """The id that `key` names. If it names a video with queries, the ids of all those queries."""
        found = self.find(key)
        return [found] if found else self._groups.get(key, [])

    @cached_property
    def _groups(self) -> dict[str | None, list[str]]:
        groups: dict[str | None, list[str]] = {}
        for id, entry in self.entries.items():
            groups.setdefault(entry.get("group"), []).append(id)
        return groups

    def sharing(self, key: str) -> list[str]:
        """The ids that a YouTube id or an alias stands for, if they are several. `find` then gives none of them."""
        return self._shared_names.get(last_name(id_text(key)), [])

    @cached_property
    def _shared_names(self) -> dict[str, list[str]]:
        ids: dict[str, list[str]] = {}
        for id, entry in self.entries.items():
            for name in {entry.get("youtube_id") or id, *entry.get("aliases", ())}:
                ids.setdefault(name, []).append(id)
        return {name: sharing for name, sharing in ids.items() if len(sharing) > 1}

    def resolve(self, key: str) -> str:
        id = self.find(key)
        if id is None and (ids := self.sharing(key)):
            raise UnknownNameError(f"In {self.info.name}, {key!r} names each of {listed(ids)}. Give one of these ids.")
        if id is None:
            raise UnknownNameError(
                f"{self.info.name} has no video {key!r}. Its videos are {listed(self.ids, 3) or 'none'}."
            )
        return id

    def check_frames(self, id: str, found: int, where: object) -> None:
        expected = self.entries[id].get("n_frames")
        if expected and found != expected:
            raise InputError(
                f"{where}: {id} has {found} frames, but {expected} in {self.info.name}. Check that the file "
                "belongs to this dataset. Import a dataset of your own under a new name."
            )

    @cached_property
    def _spellings(self) -> tuple[dict[str, str | None], dict[str, str | None]]:
        """Ids by their exact names, and by names that ignore case and spacing."""
        exact: dict[str, str | None] = {}
        folded: dict[str, str | None] = {}
        for id, entry in self.entries.items():
            youtube_id = entry.get("youtube_id")
            for name in {id, youtube_id or id, *entry.get("aliases", ())}:
                # A spelling that two videos share names neither.
                exact[name] = id if exact.get(name, id) == id else None
                if name != youtube_id and not self.info.case_sensitive:
                    folded[_fold(name)] = id if folded.get(_fold(name), id) == id else None
        return exact | {id: id for id in self.ids}, folded


def id_text(key: Any) -> str:
    """A query's id may be a number, which a `DataLoader` turns into a tensor."""
    return key if isinstance(key, str) else str(key.item() if hasattr(key, "item") else key)


def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).casefold())


def last_name(key: str) -> str:
    return re.split(r"[/\\]", key.strip())[-1]


def named_dataset(key: str) -> str | None:
    """The built-in dataset that a key such as `../eccv16_dataset_summe_google_pool5.h5/video_2` names."""
    parts = re.split(r"[/\\]", key)
    if len(parts) < 2:
        return None
    words = "-".join(["", *re.findall(r"[a-z0-9]+", parts[-2].casefold()), ""])
    names = []
    for name in sorted(builtin_names(), key=len, reverse=True):  # one name may be part of another
        if f"-{name}-" in words:
            names.append(name)
            words = words.replace(f"-{name}-", "-")
    return names[0] if len(names) == 1 else None


@cache
def catalogued_names() -> tuple[str, ...]:
    """The built-in datasets whose videos are known without any download."""
    return tuple(name for name in builtin_names() if (shipped("datasets") / name / "catalog.json").is_file())


@cache
def builtin_catalog(name: str) -> Catalog:
    videos = read_json(shipped("datasets") / name / "catalog.json")["videos"] if name in catalogued_names() else {}
    return Catalog(dataset_spec(name).info, videos)
