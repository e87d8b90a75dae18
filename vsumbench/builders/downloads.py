"""YouTube as a source of video files: each is downloaded once, and deleted when its features are recorded."""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from vsumbench.builders.journal import DONE, PENDING, UNREACHED, Journal, item_key
from vsumbench.builders.youtube import Client, Seconds, YouTube
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError
from vsumbench.core.video import Record
from vsumbench.sources.ytvt import YOUTUBE_ID

FAILURES_IN_A_ROW = 5


def youtube_ids(dataset: Dataset) -> dict[str, str]:
    named = {id: entry.get("youtube_id") or "" for id, entry in dataset.catalog.entries.items()}
    if not (found := {id: name for id, name in named.items() if YOUTUBE_ID.fullmatch(name)}):
        raise InputError(f"The videos of {dataset.name} have no YouTube ids, so they can only come from a folder.")
    return found


class Downloads:
    """`addresses` maps each video's id to its YouTube id."""

    def __init__(
        self, journal: Journal, addresses: Mapping[str, str], settings: YouTube, seconds: Seconds | None = None
    ) -> None:
        self._journal, self._addresses, self._settings, self._seconds = journal, addresses, settings, seconds
        self._client = Client(settings)
        self._failures = 0

    @property
    def ids(self) -> list[str]:
        return list(self._addresses)

    def identity(self, id: str) -> object:
        return self._addresses[id], self._settings.height, self._seconds

    def _folder(self, id: str) -> Path:
        return self._journal.folder / "downloads" / self._addresses[id]

    def _kept(self, id: str, record: Record) -> Path:
        return self._journal.folder / "kept" / f"{self._addresses[id]}{Path(record['file']).suffix}"

    def _file(self, id: str, record: Record) -> Path | None:
        """Where a recorded download is now, if it is still there."""
        places = (self._folder(id) / record["file"], self._kept(id, record)) if record["status"] == DONE else ()
        return next((path for path in places if path.is_file() and path.stat().st_size == record["bytes"]), None)

    def _key(self, id: str) -> str:
        return item_key("download", self.identity(id))

    def fetch(self, id: str) -> Record:
        record = self._journal.get(self._key(id))
        if self._file(id, record) is None:
            download = partial(self._client.download, self._addresses[id], self._folder(id), self._seconds)
            record = self._recorded(self._key(id), download)
        return record | {"path": str(self._file(id, record))} if record["status"] == DONE else record

    def details(self, id: str) -> Record:
        return self._recorded(
            item_key("details", self._addresses[id]), lambda: self._client.details(self._addresses[id])
        )

    def release(self, id: str) -> None:
        """Kept videos move to a folder that no build empties."""
        if self._settings.keep_videos and (path := self._file(id, record := self._journal.get(self._key(id)))):
            self._kept(id, record).parent.mkdir(exist_ok=True)
            path.replace(self._kept(id, record))
        shutil.rmtree(self._folder(id), ignore_errors=True)

    def _recorded(self, key: str, request: Callable[[], Record]) -> Record:
        first_try = self._journal.get(key)["status"] == PENDING
        record = request()
        self._journal.put(key, record)
        # Only first tries count, so that a few videos that always fail cannot keep a build from ending.
        self._failures = self._failures + first_try if record["status"] == UNREACHED else 0
        if self._failures == FAILURES_IN_A_ROW:
            raise MissingDataError(
                f"{FAILURES_IN_A_ROW} videos in a row could not be reached; the last: {record['reason']}. Check the "
                "connection, run `pip install -U yt-dlp`, and run the same command again. Everything finished is kept."
            )
        return record
