"""What a built-in dataset can download: its `downloads.json`."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from vsumbench.core.catalog import builtin_names
from vsumbench.core.files import read_json, sha256, shipped
from vsumbench.core.home import downloads_folder


@dataclass(frozen=True)
class Remote:
    dataset: str
    name: str
    urls: list[str]
    bytes: int
    sha256: str

    @property
    def path(self) -> Path:
        return downloads_folder(self.dataset) / self.name

    def matches(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.bytes and sha256(path) == self.sha256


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
    advice: str | None = None  # what to do if the download fails, where the files are no part of a dataset

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.files)


@cache
def manifest(dataset: str, section: str = "parts") -> dict[str, Download]:
    """A dataset's published `splits`, or its `parts`. Of two parts that provide a field, the first is tried first."""
    if dataset not in builtin_names():
        return {}
    found = {}
    for name, entry in read_json(shipped("datasets") / dataset / "downloads.json").get(section, {}).items():
        files = [Remote(dataset, **file) for file in entry.pop("files")]
        features = PublishedFeatures(**entry.pop("features")) if "features" in entry else None
        found[name] = Download(name, files, features=features, **entry)
    return found


def feature_parts(dataset: str) -> dict[str, Download]:
    """By the name of the feature set."""
    return {part.features.name: part for part in manifest(dataset).values() if part.features}


def parts_and_splits(dataset: str) -> list[Download]:
    return [*manifest(dataset).values(), *manifest(dataset, "splits").values()]


def remote_files(dataset: str) -> list[Remote]:
    return [file for part in parts_and_splits(dataset) for file in part.files]
