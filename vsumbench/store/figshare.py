"""A figshare article's list of files. The store keeps it with the downloads, so a mirror serves it too."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

from vsumbench.core.errors import InputError
from vsumbench.core.files import read_json
from vsumbench.core.spec import OnFigshare, Remote

API = "https://api.figshare.com/v2"
PAGE_SIZE = 100
MOST_FILES = 1000


def file_list(part: OnFigshare) -> Remote:
    """Several datasets share an article, so its files have a folder of their own."""
    return Remote(f"figshare-{part.article}", "files.json", [f"{API}/articles/{part.article}/files"])


def pages(url: str) -> Iterator[str]:
    return (f"{url}?page={page}&page_size={PAGE_SIZE}" for page in count(1))


def is_file_list(entries: Any) -> bool:
    kinds = {"id": int, "name": str, "size": int}
    return isinstance(entries, list) and all(
        isinstance(entry, dict) and all(isinstance(entry.get(key), kind) for key, kind in kinds.items())
        for entry in entries
    )


def listed_files(part: OnFigshare) -> list[Remote]:
    """The part's files, as far as the store's copy of the list has them."""
    try:
        entries = read_json(file_list(part).path)
    except InputError:
        return []
    files = {
        entry["name"]: Remote(
            file_list(part).dataset,
            entry["name"],
            [f"{API}/file/download/{entry['id']}", *filter(None, [entry.get("download_url")])],
            entry["size"],
            md5=entry.get("computed_md5") or None,
        )
        for entry in (entries if is_file_list(entries) else ())
    }
    return [files[name] for wanted in part.names for name in sorted(files) if fnmatchcase(name, wanted)]
