"""The layout of the folder of real test data."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("VSUMBENCH_TEST_DATA", Path(__file__).resolve().parents[3] / "shared" / "data")).resolve()

# What tests/fetch_data.py has no pinned URL for.
NOT_FETCHED = (
    "benchmarks",
    "builders",
    "llm/m3sum",
    "predictions",
    "published",
    "videos",
    "ytvt-text",
    "upstream/sources.tsv",
    "upstream/more_sources.tsv",
    "upstream/tvsum/ydata-tvsum50-data.zip",
)


def has_real_data():
    return (DATA / "upstream").is_dir()


def upstream_path(part, file):
    if part.digest:  # a split
        return Path("upstream", file.name)
    if part.name == "transcript":
        return Path("llm/transcripts", file.dataset, Path(file.name).name)
    if part.name == "captions-text":
        return Path("upstream/captions", file.name)
    if part.name in ("shots", "captions", "rgb"):
        return Path("upstream", part.name, file.name)
    return Path("upstream", file.dataset, "GT" if file.dataset == "summe" else "", file.name)


def lacking(reason):
    pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


class FetchedData(type(Path())):
    """A folder that tests/fetch_data.py filled. A test that reaches for something else is skipped."""

    def __truediv__(self, name):
        path = super().__truediv__(name)
        for place in (path, *path.parents[: len(Path(name).parts) - 1]):
            if any(map(place.match, NOT_FETCHED)) and not place.exists():
                lacking(f"{place} cannot be fetched")
        return path
