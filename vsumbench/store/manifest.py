"""What a built-in dataset can download: the parts in its spec, and those in its `downloads.json`."""

from dataclasses import dataclass, replace
from functools import cache

from vsumbench.core.files import read_json, shipped
from vsumbench.core.spec import Download, OnFigshare, PublishedFeatures, Remote, builtin_names, dataset_spec
from vsumbench.store.figshare import listed_files


@dataclass(frozen=True, kw_only=True)
class TimedTextFiles(Download):
    timed_text: str  # the name that it is stored under
    origin: str


@dataclass(frozen=True)
class VideoArchive(Download):
    """A zip of all the videos, or a tar that holds that zip as `inner`."""

    inner: str | None = None


_KINDS = {"timed-text": TimedTextFiles, "videos": VideoArchive}


@cache
def manifest(dataset: str, section: str = "parts") -> dict[str, Download]:
    """A dataset's published `splits`, or its `parts`. Of two parts that provide a field, the first is tried first."""
    if dataset not in builtin_names():
        return {}
    found = {}
    path = shipped("datasets") / dataset / "downloads.json"
    for name, entry in (read_json(path).get(section, {}) if path.is_file() else {}).items():
        files = [Remote(dataset, **file) for file in entry.pop("files")]
        features = PublishedFeatures(**entry.pop("features")) if "features" in entry else None
        found[name] = _KINDS.get(entry.pop("kind", None), Download)(name, files, features=features, **entry)
    for part in dataset_spec(dataset).parts if section == "parts" else ():
        found[part.name] = replace(part, files=[replace(file, dataset=dataset) for file in part.files])
    return found


def feature_parts(dataset: str) -> dict[str, Download]:
    """By the name of the feature set."""
    return {part.features.name: part for part in manifest(dataset).values() if part.features}


def parts_and_splits(dataset: str) -> list[Download]:
    return [*manifest(dataset).values(), *manifest(dataset, "splits").values()]


def files_of(part: Download) -> list[Remote]:
    """Those on figshare are known only once its list has been downloaded."""
    return listed_files(part) if isinstance(part, OnFigshare) else part.files


def remote_files(dataset: str) -> list[Remote]:
    return [file for part in parts_and_splits(dataset) for file in files_of(part)]
