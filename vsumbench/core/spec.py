"""Everything that is particular to one built-in dataset. Its module in `sources/` defines this as `SPEC`."""

import hashlib
import importlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vsumbench.core.arrays import Floats
from vsumbench.core.choices import Annotators
from vsumbench.core.home import downloads_folder
from vsumbench.core.video import Record, Video

# Each name has a module in `sources/`, which is imported when that dataset is first used.
PUBLISHED = (
    "fpvsum",
    "mosu",
    "mrhisum",
    "mrhisum-triplesumm",
    "ovp",
    "qfvs",
    "qvhighlights",
    "summe",
    "tvsum",
    "videoxum",
    "youtube",
    "youtube-highlights",
    "ytvt",
)
GENERATED = ("demo",)
# Datasets that nobody has published, with the call and the command that build each.
UNPUBLISHED = {"classification": ("vb.build_classification()", "vsumbench build classification")}


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    title: str = ""
    credit: str = ""
    licence: str = ""
    annotators: Annotators = "mean"  # how F-scores against several annotators become one
    ranks_against: Literal["user_scores", "gtscore"] = "gtscore"
    protocol: str = "standard"
    training_only: bool = False
    synthetic: bool = False
    community_file: str | None = None  # the stem of the h5 that other code reads
    split: str = "canonical"  # what training uses by default
    case_sensitive: bool = False  # ids that differ only by case are different videos


class Citation(NamedTuple):
    """A BibTeX entry, with only the fields that are known."""

    kind: Literal["inproceedings", "article", "misc"]
    key: str
    fields: Mapping[str, str]


@dataclass(frozen=True)
class Remote:
    """A published file. Where its size and checksum are unknown, its reader checks the content.

    A URL of the form `ARCHIVE.zip#NAME` is a file inside a zip.
    """

    dataset: str
    name: str
    urls: list[str]
    bytes: int = 0
    sha256: str | None = None
    md5: str | None = None  # where the host gives no other
    other_copies: Mapping[int, str] = field(default_factory=dict)  # SHA-256 by size, of files that serve as well

    @property
    def has_checksum(self) -> bool:
        return bool(self.sha256 or self.md5)

    @property
    def path(self) -> Path:
        return downloads_folder(self.dataset) / self.name

    def matches(self, path: Path) -> bool:
        """Whether `path` is known to be this file."""
        known = {self.bytes: self.sha256 or self.md5, **self.other_copies}
        if not path.is_file() or not (expected := known.get(path.stat().st_size)):
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "md5" if self.md5 else "sha256").hexdigest() == expected

    def may_be(self, path: Path) -> bool:
        return self.matches(path) if self.has_checksum else path.is_file()


def published(*urls: str, name: str = "", **facts: Any) -> Remote:
    """A file of a spec, by default named as in its first URL. The manifest fills in the dataset."""
    return Remote("", name or urls[0].rpartition("/")[2], list(urls), **facts)


@dataclass(frozen=True)
class PublishedFeatures:
    """The feature set that a part's files make: a file for each video, or timed text for `sentence_model`."""

    name: str
    origin: str = ""
    seconds_per_row: float | None = None
    sentence_model: str | None = None
    same_as: list[str] = field(default_factory=list)  # digests of sets that hold these values, up to rounding


@dataclass(frozen=True)
class Download:
    """Files that together give a part of a dataset, or one published split."""

    name: str
    files: list[Remote]
    provides: list[str] = field(default_factory=list)  # Video fields
    needs: list[str] = field(default_factory=list)  # Video fields that are fetched first
    features: PublishedFeatures | None = None
    elsewhere: list[str] = field(default_factory=list)  # where a person can get the files
    digest: str | None = None  # a split's
    advice: str | None = None  # what to do if the download fails, for files that belong to no dataset

    @property
    def bytes(self) -> int:
        """0 if any file's size is unknown."""
        known = all(file.bytes or file.sha256 for file in self.files)
        return sum(file.bytes for file in self.files) if known else 0


@dataclass(frozen=True, kw_only=True)
class OnFigshare(Download):
    """Files of a figshare article, whose API gives their addresses and checksums.

    Text downloads when it is first needed, and anything else only when it is asked for by name.
    """

    dataset: str
    article: int
    names: Sequence[str]  # glob patterns. The last must be there
    fills: Sequence[str] = ()  # text fields that every video should then have
    h5: str | None = None  # the member of the zip that is this dataset's h5


@dataclass(frozen=True)
class DatasetSpec:
    """A dataset with a `datasets/NAME/catalog.json` has those videos; any other has those that its files name."""

    info: DatasetInfo
    annotations: tuple[str, ...] = ()  # names in core/annotations.py, which has their kinds and time bases
    citation: Citation | None = None
    # (file, catalog) -> {id: fields}, or None if the file is not of its kind.
    read_file: Callable[[Path, Any], dict[str, Record] | None] | None = None
    # Or all the files at once -> {id: fields}. These are then the dataset's items.
    read_release: Callable[[Iterable[Path]], dict[str, Record]] | None = None
    in_release: Callable[[Path], bool] = Path.is_file  # which files `read_release` is given
    items: int = 0  # in the whole release
    test_items: Mapping[str, int] = field(default_factory=dict)  # in each of the authors' splits, where it is known
    # Where the real release is known: `store.releases.part_digest` of each scored `subset` ("" if it has no subsets).
    part_digests: Mapping[str, str] = field(default_factory=dict)
    digested: tuple[str, ...] = ()  # the fields that those digests cover, besides the ids
    parts: Sequence[Download] = ()  # long lists of files are in datasets/NAME/downloads.json
    splits: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # generators, as in splits/generate.py
    split_protocols: Mapping[str, str] = field(default_factory=dict)  # for a split that is a benchmark of its own
    spare_rows: int = 0  # published features may have this many rows past a video's end, which the authors cut
    authors_text: tuple[str, ...] = ()  # text fields that come with the annotations, and never from YouTube
    any_id: re.Pattern[str] | None = None  # its videos are whichever ids of this form its text and features name


@dataclass(frozen=True, kw_only=True)
class GeneratedSpec(DatasetSpec):
    """A dataset that is made in memory, and never stored."""

    generate: Callable[[], tuple[dict[str, Video], dict[str, Floats]]]  # videos and their features, by id


def builtin_names() -> tuple[str, ...]:
    """The published datasets."""
    return PUBLISHED


def generated_names() -> tuple[str, ...]:
    return GENERATED


def dataset_spec(name: str) -> DatasetSpec:
    """A built-in dataset's spec, or an empty one for a user's own dataset."""
    if name not in builtin_names() + generated_names():
        return DatasetSpec(DatasetInfo(name))
    spec: DatasetSpec = importlib.import_module(f"vsumbench.sources.{name.replace('-', '_')}").SPEC
    return spec
