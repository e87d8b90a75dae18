"""A build's progress: a small file for each item under `builds/NAME` in the store, and a log line for each."""

import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, option, unknown_name
from vsumbench.core.files import atomic_path, check_format, read_json, write_json
from vsumbench.core.home import check_name, home, writing
from vsumbench.core.video import Record
from vsumbench.store.pack import SUFFIX, Pack, write_pack

FORMAT, VERSION = "vsumbench-build", 1
DONE, PENDING = "done", "pending"
FAILED = "failed"  # the video itself cannot be used
UNREACHED = "unreached"  # a fault of the network or the file system; the next run tries again

# A stored reason may name this option in either spelling. It is respelled for whoever reads the record.
_ALLOW_TRUNCATED = re.compile(r"(--allow-truncated|allow_truncated=True)$")
# YouTube says this about every video when it blocks a client.
BLOCKED = re.compile(r"content isn.t available", re.IGNORECASE)
log = logging.getLogger("vsumbench")


def builds_folder() -> Path:
    return home() / "builds"


def item_key(*identity: object) -> str:
    """A file name made from everything that decides an item's result, so that no title ever becomes a path."""
    return digest(*identity)[:24]


def brief(message: object) -> str:
    """Another program's words on one printable line."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(message)).split())[:400]


def failure(status: str, reason: object) -> Record:
    return {"status": status, "reason": brief(reason)}


@dataclass(frozen=True)
class BuildReport:
    """What became of each video in a build.

    Attributes:
        name: The dataset's name.
        items: For each video, its `status`: `done`, `pending`, `failed`, `unavailable`, `filtered` or `unreached`.
            The last four come with a `reason`.
        features: The name of the feature set that was built, if any.
        manifest: The manifest's path, for a dataset from a YouTube search.
    """

    name: str
    items: Mapping[str, Mapping[str, str]]
    features: str | None = None
    manifest: Path | None = None

    @property
    def done(self) -> list[str]:
        """The ids of the videos that are done."""
        return [id for id, item in self.items.items() if item["status"] == DONE]

    @property
    def counts(self) -> dict[str, int]:
        """The number of videos with each status."""
        return dict(Counter(item["status"] for item in self.items.values()))


class Journal:
    def __init__(self, name: str, parent: Path | None = None) -> None:
        self.name = name
        self.folder = (parent or builds_folder()) / check_name(name, "dataset")

    def held(self) -> AbstractContextManager[None]:
        """The build's lock. Builds of one name take turns."""
        waiting = f"Another build of {self.name} is running. Waiting for it to end."
        return writing(self.folder, lambda: log.info(waiting))

    def _path(self, key: str) -> Path:
        return self.folder / "items" / f"{key}{SUFFIX}"

    def get(self, key: str) -> Record:
        """An item that is missing or damaged is pending, and so is done again."""
        try:
            record = Pack(self._path(key))["item"] if self._path(key).exists() else {"status": PENDING}
        except InputError:
            return {"status": PENDING}
        if "reason" in record:
            record["reason"] = _ALLOW_TRUNCATED.sub(option("allow_truncated", True), record["reason"])
            if BLOCKED.search(record["reason"]):  # 0.1.0 recorded these as removed
                record["status"] = UNREACHED
        return record

    def put(self, key: str, record: Record) -> None:
        with atomic_path(self._path(key)) as partial:
            write_pack(partial, [("item", record)], {}, compress=False)

    def plan(self, keys: Mapping[str, str]) -> None:
        """Record which item belongs to each video in the latest build."""
        write_json(self.folder / "plan.json", {"format": FORMAT, "version": VERSION, "items": dict(keys)})

    def work_through(self, keys: Mapping[str, str], work: Callable[[str], Record], retry: bool) -> None:
        """Record `work(id)` for each item that is not settled."""
        self.plan(keys)
        to_do = unsettled({id: self.get(key)["status"] for id, key in keys.items()}, retry)
        progress = Progress(len(keys), len(to_do))
        for id in to_do:
            self.put(keys[id], record := work(id))
            progress.finished(id, record)

    def report(self, features: str | None = None, manifest: Path | None = None) -> BuildReport:
        path = self.folder / "plan.json"
        if not path.is_file():
            raise unknown_name("build", self.name, sorted(p.parent.name for p in builds_folder().glob("*/plan.json")))
        plan = read_json(path)
        check_format(plan, FORMAT, VERSION, path)
        items = {}
        for id, key in plan["items"].items():
            items[id] = {name: value for name, value in self.get(key).items() if name in ("status", "reason")}
        return BuildReport(self.name, items, features, manifest)


def build_status(name: str) -> BuildReport:
    """Report on the latest build of a dataset, even while it runs.

    Args:
        name: The dataset's name.

    Returns:
        A `BuildReport` with each video's status.

    Example:
        ```python
        # Needs an earlier build
        for video, item in vb.build_status("mine").items.items():
            print(video, item["status"], item.get("reason", ""))
        ```
    """
    return Journal(name.casefold()).report()


class Progress:
    def __init__(self, total: int, to_do: int, what: str = "videos") -> None:
        self._total, self._left, self._to_do, self._began = total, to_do, to_do, time.monotonic()
        if to_do < total:
            log.info("An earlier run settled %d of %d %s.", total - to_do, total, what)

    def finished(self, name: str, record: Record) -> None:
        self._left -= 1
        seconds = (time.monotonic() - self._began) * self._left / (self._to_do - self._left)
        reason = f": {record['reason']}" if "reason" in record else ""
        left = f" (about {timedelta(seconds=round(seconds))} left)" if seconds >= 10 else ""
        log.info("[%d/%d] %s %s%s%s", self._total - self._left, self._total, name, record["status"], reason, left)


def unsettled(statuses: Mapping[str, str], retry: bool) -> list[str]:
    """The items to work on. New ones come first, so that a few that keep failing cannot hold up the rest."""
    again = [id for id, status in statuses.items() if status == UNREACHED or (retry and status not in (DONE, PENDING))]
    return [id for id, status in statuses.items() if status == PENDING] + again
