"""Choosing a dataset's videos by search, and the manifest that lets anybody build the same dataset."""

import logging
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat

from vsumbench.builders.journal import DONE, Journal, Progress, builds_folder, item_key
from vsumbench.builders.queries import Query
from vsumbench.builders.youtube import Client, Seconds, YouTube
from vsumbench.core.catalog import builtin_catalog, catalogued_names
from vsumbench.core.errors import InputError, MissingDataError, counted, listed, option, spelled
from vsumbench.core.files import check_format, json_text, read_json, validated
from vsumbench.core.outputs import OutputFile
from vsumbench.core.provenance import Identities, leaks
from vsumbench.core.video import Record
from vsumbench.sources import ytvt
from vsumbench.store import downloads
from vsumbench.store.backings import Stored
from vsumbench.store.identity import identities
from vsumbench.store.manifest import manifest

FORMAT, VERSION = "vsumbench-manifest", 1
FILE_NAME = "manifest.json"
Purpose = Literal["ytvt", "classification"]
RESULTS_PER_VIDEO = 8  # most results are too short or too long
log = logging.getLogger("vsumbench")


class ListedVideo(BaseModel):
    id: Annotated[str, Field(pattern=f"^{ytvt.YOUTUBE_ID.pattern}$")]
    category: str = ""
    query: str = ""
    title: str = ""
    seconds: FiniteFloat | None = None
    subset: str | None = None


class Manifest(BaseModel):
    kind: Purpose
    seconds: tuple[FiniteFloat, FiniteFloat] | None = None  # the shortest and longest that a video may be
    videos: Annotated[list[ListedVideo], Field(min_length=1)]

    @property
    def ids(self) -> list[str]:
        return [video.id for video in self.videos]


def write_manifest(journal: Journal, manifest: Manifest, replace: bool) -> None:
    document = {"format": FORMAT, "version": VERSION} | manifest.model_dump(exclude_defaults=True)
    OutputFile(journal.folder / FILE_NAME, "build", replace).write(json_text(document))


def read_manifest(path: Path, kind: Purpose | None = None) -> Manifest:
    document = read_json(path)
    check_format(document, FORMAT, VERSION, path)
    manifest = validated(Manifest, document, path)
    if kind not in (None, manifest.kind):
        build = spelled("vb.build_", "build ")
        raise InputError(f"{path} is a manifest for `{build}{manifest.kind}`, not `{build}{kind}`.")
    if len(set(manifest.ids)) < len(manifest.ids):
        raise InputError(f"{path} lists a video twice. Keep one of each.")
    if manifest.kind == "classification" and not all(video.query for video in manifest.videos):
        raise InputError(f"{path} has a video without a `query`, which is its class.")
    return manifest


@dataclass(frozen=True)
class VideoSearch:
    queries: list[Query]
    per_query: int
    min_minutes: float
    max_minutes: float

    def __post_init__(self) -> None:
        if self.per_query < 1:
            raise InputError(f"{option('per_query')} must be 1 or more; found {self.per_query}.")
        if not 0 <= self.min_minutes < self.max_minutes < math.inf:
            raise InputError(f"No video lasts from {self.min_minutes:g} to {self.max_minutes:g} minutes.")

    @property
    def seconds(self) -> Seconds:
        return 60.0 * self.min_minutes, 60.0 * self.max_minutes


def choose_videos(journal: Journal, youtube: YouTube, plan: VideoSearch | Manifest, kind: Purpose) -> Manifest:
    others = _videos_to_avoid(kind, journal.name)
    if isinstance(plan, VideoSearch):
        return _search(journal, Client(youtube), plan, kind, others)
    if shared := _among(others, plan.ids):
        other = "YTVT" if kind == "classification" else "the classification set"
        if len(shared) == len(plan.ids):
            raise InputError(f"Every video of the manifest is in {other} or a benchmark.")
        log.warning("Left out %s of %s or a benchmark: %s.", counted(len(shared), "video"), other, listed(shared, 5))
    return plan.model_copy(update={"videos": [video for video in plan.videos if video.id not in shared]})


def _search(journal: Journal, client: Client, search: VideoSearch, kind: Purpose, others: Identities) -> Manifest:
    results = _results(journal, client, search)
    shortest, longest = search.seconds
    every_result = [video for found in results.values() for video in found]
    avoid = set(_among(others, (video["id"] for video in every_result)))
    taken: set[object] = set()
    if kind == "classification":
        # A video that two classes find belongs to neither.
        finds: Counter[object] = Counter()
        for found in results.values():
            finds.update({mark for video in found for mark in _marks(video)})
        taken = {mark for mark, count in finds.items() if count > 1}
    for video in every_result:
        if video["id"] in avoid:
            taken.update(_marks(video))

    videos: list[ListedVideo] = []
    short = []
    for category, query in search.queries:
        # A result of unknown length is checked when it is downloaded, and so comes last.
        fitting = [video for video in results[query] if video["seconds"] and shortest <= video["seconds"] <= longest]
        fitting += [video for video in results[query] if not video["seconds"]]
        wanted = len(videos) + search.per_query
        for video in fitting:
            if len(videos) < wanted and taken.isdisjoint(_marks(video)):
                taken.update(_marks(video))
                videos.append(ListedVideo(category=category, query=query, **video))
        if len(videos) < wanted:
            short.append(query)
    if not videos:
        raise MissingDataError(
            f"The search found no new video of {search.min_minutes:g} to {search.max_minutes:g} minutes."
        )
    if short:
        log.warning("Fewer than %d videos were found for %s.", search.per_query, listed(short, 5))
    return Manifest(kind=kind, seconds=search.seconds, videos=videos)


def _marks(video: Record) -> list[object]:
    """Two results are one video if they share a mark: the id, or the title and length of a re-upload."""
    if video["title"] and video["seconds"]:
        return [video["id"], (video["title"].casefold(), round(video["seconds"]))]
    return [video["id"]]


def _results(journal: Journal, client: Client, search: VideoSearch) -> dict[str, list[Record]]:
    count = search.per_query * RESULTS_PER_VIDEO
    keys = {query: item_key("search", query, count) for _, query in search.queries}
    results = {query: journal.get(key).get("results", []) for query, key in keys.items()}
    to_do = [query for query, found in results.items() if not found]
    progress = Progress(len(keys), len(to_do), "searches")
    for query in to_do:
        results[query] = client.search(query, count)
        journal.put(keys[query], {"status": DONE, "results": results[query]})
        progress.finished(f"search {query!r}", {"status": DONE})
    return results


def stored_list() -> dict[str, Record]:
    """YTVT's ids as the user imported or downloaded them; nothing if the store's YTVT was built by a search."""
    stored = Stored("ytvt")
    listing = stored.parts.get("videos")
    if listing is None or "n_frames" in listing.header["fields"]:
        return {}
    return {id: dict(entry) for id, entry in stored.catalog.entries.items()}


def published_ids() -> dict[str, Record]:
    if found := stored_list():
        return found
    for path in downloads.download(manifest("ytvt")["lists"]):
        found |= ytvt.read(path, builtin_catalog("ytvt")) or {}
    return found


def _identities(youtube_ids: Iterable[str]) -> dict[str, list[str]]:
    return {id: [f"youtube:{id}"] for id in youtube_ids}


def _among(others: Identities, youtube_ids: Iterable[str]) -> list[str]:
    return leaks(others, _identities(youtube_ids))


def _videos_to_avoid(kind: Purpose, name: str) -> Identities:
    """The videos that a set of this kind must not have.

    These are the benchmarks' videos, and those of the other kind, whether built or only planned. A classification set
    also avoids the published YTVT.
    """
    other = "ytvt" if kind == "classification" else "classification"
    avoid: dict[str, list[str]] = {}
    datasets = {*catalogued_names(), other}
    for path in builds_folder().glob(f"*/{FILE_NAME}"):
        if path.parent.name != name and (planned := read_manifest(path)).kind == other:
            avoid |= _identities(planned.ids)
            datasets.add(path.parent.name)
    for stored in map(Stored, datasets - {name}):
        avoid |= identities(stored, stored.catalog.ids)
    if kind == "classification":
        try:
            avoid |= _identities(published_ids())
        except MissingDataError as error:
            importing = spelled("vb.get_data('ytvt', PATH)", "vsumbench data get ytvt --from PATH")
            raise MissingDataError(
                f"A classification set must leave out YTVT's published videos, so it needs their ids. {error}\n"
                f"Try again, or import the ids with `{importing}`."
            ) from None
    return avoid
