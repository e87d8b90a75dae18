"""Search queries: the lists that ship, a user's list, and the sub-categories of Google Trends."""

import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.builders.video_files import folded
from vsumbench.core.errors import InputError, MissingDataError, listed, option, require_extra
from vsumbench.core.files import read_json, read_text
from vsumbench.core.tables import read_table, warn_unread
from vsumbench.modeling.hub import require_online

LISTS = Path(__file__).parent / "lists"
COLUMNS = {"category": ("category", "categories"), "query": ("query", "queries", "search_query", "class", "label")}
MAX_QUERIES = 10_000
log = logging.getLogger("vsumbench")


class Query(NamedTuple):
    category: str
    query: str


def _searchable(query: Query) -> bool:
    return bool(re.search(r"\w", query.query)) and not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "".join(query))


def read_queries(path: Path) -> list[Query]:
    """Read a table with the column `query` and, optionally, `category`. Repeated rows count once."""
    found: dict[tuple[str, str], Query] = {}
    rows = read_table(path, COLUMNS, ["query"], most=MAX_QUERIES + 1)
    for where, row in rows.cells:
        category, query = (" ".join(row.get(column, "").split()) for column in Query._fields)
        if not _searchable(Query(category, query)):
            raise InputError(f"{where}: the query has no word, or a control character. Correct the row.")
        found.setdefault((folded(category), folded(query)), Query(category, query))
    if not 0 < len(rows.cells) <= MAX_QUERIES:
        raise InputError(f"{path} must have from 1 to {MAX_QUERIES:,} queries below its header.")
    warn_unread(rows.unread, path)
    return list(found.values())


def without(queries: list[Query], exclusions: Path | None) -> list[Query]:
    """Leave out the categories and queries that a file lists, one per line. None means the shipped file."""
    path = exclusions or LISTS / "exclusions.txt"
    lines = (line.strip().strip('"') for line in read_text(path).splitlines())
    names = {folded(line): line for line in lines if line and not line.startswith("#")}
    present = {folded(name) for query in queries for name in query}
    if exclusions and (unused := [line for name, line in names.items() if name not in present]):
        log.warning("%s: no category or query is called %s.", path, listed(map(repr, unused), 5))
    kept = [each for each in queries if folded(each.category) not in names and folded(each.query) not in names]
    if not kept:
        raise InputError(f"{path} excludes every query.")
    return kept


def read_tree(path: Path) -> list[Query]:
    return _sub_categories(read_json(path), path)


def _sub_categories(tree: Any, where: object) -> list[Query]:
    try:
        found = [
            Query(category["name"].strip(), child["name"].strip())
            for category in tree["children"]
            for child in category.get("children", ())
        ]
    except (AttributeError, KeyError, TypeError):
        found = []
    if not 0 < len(found) <= MAX_QUERIES or not all(map(_searchable, found)):
        raise InputError(
            f"{where} is not a Google Trends category tree: an object whose `children` each have a `name` and "
            "`children` of their own, as pytrends' categories() returns it."
        )
    return found


def live_trends() -> list[Query]:
    otherwise = f"Leave out {option('trends')} to use the shipped copy of its categories, or give a saved tree."
    require_online("Google Trends", otherwise)
    require_extra("build", "pytrends")
    import requests
    from pytrends.exceptions import ResponseError
    from pytrends.request import TrendReq

    try:
        # Its own retries raise TypeError with urllib3 2, so they stay off.
        tree = TrendReq(hl="en-US", timeout=(5, 20)).categories()
    except (ResponseError, requests.RequestException, KeyError, ValueError) as error:
        raise MissingDataError(f"Google Trends gave no categories ({error}). {otherwise}") from None
    return _sub_categories(tree, "The answer of Google Trends")
