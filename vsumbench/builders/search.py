"""From queries to a manifest. Each search is recorded, so the same settings always choose the same videos."""

import logging
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from vsumbench.builders.journal import DONE, Journal, item_key
from vsumbench.builders.manifest import Entry, Kind, Manifest
from vsumbench.builders.progress import Progress
from vsumbench.builders.queries import Query
from vsumbench.builders.youtube import Client, Seconds
from vsumbench.core.errors import InputError, MissingDataError, listed
from vsumbench.core.video import Record

RESULTS_PER_VIDEO = 8  # most results are too short or too long
log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Search:
    queries: list[Query]
    per_query: int
    min_minutes: float
    max_minutes: float

    def __post_init__(self) -> None:
        if self.per_query < 1:
            raise InputError(f"--per-query must be 1 or more; found {self.per_query}.")
        if not 0 <= self.min_minutes < self.max_minutes < math.inf:
            raise InputError(f"No video lasts from {self.min_minutes:g} to {self.max_minutes:g} minutes.")

    @property
    def seconds(self) -> Seconds:
        return 60.0 * self.min_minutes, 60.0 * self.max_minutes


def run_search(journal: Journal, client: Client, search: Search, kind: Kind, avoid: Collection[str]) -> Manifest:
    results = _results(journal, client, search)
    shortest, longest = search.seconds
    taken: set[object] = set(avoid)
    if kind == "classification":
        # A video that two classes find belongs to neither.
        finds = Counter(mark for found in results.values() for mark in {m for video in found for m in _marks(video)})
        taken |= {mark for mark, count in finds.items() if count > 1}
    taken |= {mark for found in results.values() for video in found if video["id"] in avoid for mark in _marks(video)}

    videos: list[Entry] = []
    short = []
    for category, query in search.queries:
        # A result of unknown length is checked when it is downloaded, and so comes last.
        fitting = [video for video in results[query] if video["seconds"] and shortest <= video["seconds"] <= longest]
        fitting += [video for video in results[query] if not video["seconds"]]
        wanted = len(videos) + search.per_query
        for video in fitting:
            if len(videos) < wanted and taken.isdisjoint(_marks(video)):
                taken.update(_marks(video))
                videos.append(Entry(category=category, query=query, **video))
        short += [query] * (len(videos) < wanted)
    if not videos:
        raise MissingDataError(
            f"The search found no new video of {search.min_minutes:g} to {search.max_minutes:g} minutes."
        )
    if short:
        log.warning("Fewer than %d videos were found for %s.", search.per_query, listed(short, 5))
    return Manifest(kind=kind, seconds=search.seconds, videos=videos)


def _marks(video: Record) -> list[object]:
    """What makes two results one video: the id, or the title and length, as a copy under another id has them."""
    named = video["title"] and video["seconds"]
    return [video["id"], *([(video["title"].casefold(), round(video["seconds"]))] if named else [])]


def _results(journal: Journal, client: Client, search: Search) -> dict[str, list[Record]]:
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
