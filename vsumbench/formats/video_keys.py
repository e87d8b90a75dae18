"""Keys that say more than their video: `Jumps_scores`, `pred_Jumps`, `SumMe/Jumps/similarity`, or a query about it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from vsumbench.core.catalog import Catalog
from vsumbench.core.errors import InputError, listed
from vsumbench.core.predictions import Predictions
from vsumbench.formats.fields import no_scores, score_field, warn_of_others

MAX_KEY = 500


class QueryKey(str):
    """The key of a record that names both a query and its video. The dataset decides which of them is the item."""

    query: str
    video: str
    where: str

    @classmethod
    def of(cls, query: str, video: str, where: str, by_query: bool) -> Self:
        key = cls(query if by_query else video)
        key.query, key.video, key.where = query, video, where
        return key


def by_item(videos: Mapping[str, Any], catalog: Catalog, source: object) -> Mapping[str, Any]:
    """Key such records by their query if the dataset's items are queries, and otherwise by their video."""
    if not any(isinstance(key, QueryKey) for key in videos):
        return videos
    of_queries = catalog.has_queries
    items = {}
    for key, values in videos.items():
        item = (key.query if of_queries else key.video) if isinstance(key, QueryKey) else key
        if of_queries and isinstance(key, QueryKey):
            _check_video(key, catalog)
        if item in items:
            what = "query" if of_queries else "video"
            raise InputError(f"{source} has the {what} {item} twice. {catalog.info.name} needs one record each.")
        items[item] = values
    return items


def _check_video(key: QueryKey, catalog: Catalog) -> None:
    """A record may name the video by its file, as in `v_ID.mp4`, or by its YouTube id alone."""
    video = catalog.entries.get(key.query, {}).get("group")
    if video and key.video != key.query and video not in key.video and key.video not in video:
        raise InputError(
            f"{key.where}: in {catalog.info.name}, the query {key.query} is about {video}, not {key.video}. "
            "Correct its qid or its vid."
        )


def without_affixes(
    videos: Mapping[str, Any], catalog: Catalog, column: str | None, given: Predictions
) -> Mapping[str, Any]:
    """If every key is a video's name and an affix, the affix counts as the name of a field."""
    by_affix: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, values in videos.items():
        if not isinstance(key, str) or len(key) > MAX_KEY or catalog.find(key):
            return videos
        name, affix = next((pair for pair in _cuts(key) if catalog.find(pair[0])), ("", ""))
        if not name or name in by_affix[affix]:
            return videos
        by_affix[affix][name] = values
    chosen = score_field(by_affix, column, given.source, lambda _: True)
    if chosen is None and len(by_affix) == 1 and given.column and all("/" in key for key in videos):
        [chosen] = by_affix  # a level between the video and a field that is known to hold its scores
    if chosen is None:
        raise InputError(no_scores(by_affix, column, given.source))
    if lacking := {name for others in by_affix.values() for name in others} - set(by_affix[chosen]):
        raise InputError(f"{given.source} has no {chosen!r} for {listed(sorted(lacking), 5)}. Save it for every video.")
    warn_of_others(by_affix.keys() - {chosen}, Path(given.source))
    return by_affix[chosen]


def _cuts(key: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a key into (name, affix), longest name first. A number is not an affix, as in `video_1_2`."""
    marks = [match.start() for match in re.finditer(r"[_./-]", key)]
    yield from ((key[:at], key[at + 1 :]) for at in reversed(marks) if key[at + 1 : at + 2].isalpha())
    yield from ((key[at + 1 :], key[:at]) for at in marks)
