"""What a dataset is and which videos it has: known without any download."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

from vsumbench.core.errors import InputError, UnknownNameError, listed
from vsumbench.core.files import read_json, shipped

_FILE_SUFFIX = re.compile(r"\.(mp4|avi|webm|mkv|mov|mpe?g|flv|m4v|mat|npy|json|h5)$", re.IGNORECASE)
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,79}")


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    title: str = ""
    credit: str = ""
    licence: str = ""
    annotators: Literal["max", "mean"] = "mean"  # how F-scores against several annotators become one
    ranks_against: Literal["user_scores", "gtscore"] = "gtscore"
    protocol: str = "standard"
    training_only: bool = False
    synthetic: bool = False
    community_file: str | None = None  # the stem of the h5 that other code reads


@dataclass(frozen=True, eq=False)
class Catalog:
    """`entries` maps each video's id to its plain facts: aliases, frames, class, whether it is labelled."""

    info: DatasetInfo
    entries: Mapping[str, Mapping[str, Any]]

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.entries)

    @cached_property
    def labelled_ids(self) -> tuple[str, ...]:
        return tuple(id for id, entry in self.entries.items() if entry.get("labelled", True))

    def find(self, key: str) -> str | None:
        """The id of the video that `key` names, in any of its spellings."""
        if key in self.entries:
            return key
        exact, folded = self._spellings
        name = last_name(key)
        stem = _FILE_SUFFIX.sub("", name)
        # An apostrophe is how a spreadsheet keeps an id that begins with "-" from becoming a formula.
        return exact.get(name) or exact.get(stem) or exact.get(stem.lstrip("'")) or folded.get(_fold(stem))

    def items_of(self, key: str) -> Sequence[str]:
        """The id that `key` names, or those of all the queries about that video."""
        return [found] if (found := self.find(key)) else self._groups.get(key, [])

    @cached_property
    def _groups(self) -> dict[str | None, list[str]]:
        groups: dict[str | None, list[str]] = {}
        for id, entry in self.entries.items():
            groups.setdefault(entry.get("group"), []).append(id)
        return groups

    def resolve(self, key: str) -> str:
        id = self.find(key)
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
                "is of this dataset; a dataset of your own is imported under a new name."
            )

    @cached_property
    def _spellings(self) -> tuple[dict[str, str | None], dict[str, str | None]]:
        exact: dict[str, str | None] = {}
        folded: dict[str, str | None] = {}
        for id, entry in self.entries.items():
            youtube_id = entry.get("youtube_id")
            for name in {id, youtube_id or id, *entry.get("aliases", ())}:
                # A spelling that two videos share names neither.
                exact[name] = id if exact.get(name, id) == id else None
                if name != youtube_id:
                    folded[_fold(name)] = id if folded.get(_fold(name), id) == id else None
        return exact | {id: id for id in self.ids}, folded


def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).casefold())


def last_name(key: str) -> str:
    return re.split(r"[/\\]", key.strip())[-1]


def named_dataset(key: str) -> str | None:
    """The built-in dataset that a key such as `../eccv16_dataset_summe_google_pool5.h5/video_2` names."""
    parts = re.split(r"[/\\]", key)
    if len(parts) < 2:
        return None
    names = set(re.findall(r"[a-z0-9]+", parts[-2].casefold())) & set(builtin_names())
    return names.pop() if len(names) == 1 else None


def check_name(name: str, what: str) -> str:
    """Names become file names in the store, so they are kept plain."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a {what}. Use up to 80 lower-case letters, digits, '-', '_' and '.', "
            "beginning with a letter or digit."
        )
    return name


@cache
def builtin_names() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in shipped("datasets").glob("*/catalog.json")))


@cache
def builtin_catalog(name: str) -> Catalog:
    document = read_json(shipped("datasets") / name / "catalog.json")
    return Catalog(DatasetInfo(**document["info"]), document["videos"])
