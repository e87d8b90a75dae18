"""`build text` and `build videos`: what YouTube has for the videos of a dataset that exists."""

import shutil
from collections.abc import Callable
from pathlib import Path

from vsumbench.builders.downloads import Downloads, youtube_ids
from vsumbench.builders.files import SUFFIXES
from vsumbench.builders.journal import DONE, PENDING, BuildReport, Journal, item_key
from vsumbench.builders.pipeline import unsettled
from vsumbench.builders.progress import Progress
from vsumbench.builders.storing import missing_text
from vsumbench.builders.youtube import YouTube
from vsumbench.core.files import PathLike, atomic_path
from vsumbench.core.video import Record
from vsumbench.store.library import open_dataset
from vsumbench.store.writer import update_part


def build_text(
    dataset: str = "tvsum", *, youtube: YouTube | None = None, retry: bool = False, replace: bool = False
) -> BuildReport:
    """Collect descriptions, and titles where there are none. Text that is there stays, unless `replace` is set."""
    target = open_dataset(dataset)
    journal, addresses = Journal(target.name), youtube_ids(target)
    source = Downloads(journal, addresses, youtube or YouTube())
    keys = {id: item_key("text", address) for id, address in addresses.items()}
    with journal.held():
        _each(journal, keys, {id: journal.get(key)["status"] for id, key in keys.items()}, source.details, retry)
        found = {id: missing_text(target, id, journal.get(key), replace) for id, key in keys.items()}
        if any(found.values()):
            update_part(target.name, "text", {id: text for id, text in found.items() if text})
        return journal.report()


def download_videos(
    dataset: str, output: PathLike, *, youtube: YouTube | None = None, retry: bool = False
) -> BuildReport:
    """Save a dataset's videos as `output/<YouTube id>.<suffix>`. Files that are there are left alone."""
    target, output = open_dataset(dataset), Path(output)
    journal, addresses = Journal(target.name), youtube_ids(target)
    source = Downloads(journal, addresses, youtube or YouTube())
    keys = {id: item_key("file", address) for id, address in addresses.items()}

    def status(id: str) -> str:
        recorded = journal.get(keys[id])["status"]
        if not any((output / f"{addresses[id]}{suffix}").is_file() for suffix in SUFFIXES):
            return PENDING if recorded == DONE else str(recorded)
        if recorded != DONE:
            journal.put(keys[id], {"status": DONE})
            source.release(id)
        return DONE

    def save(id: str) -> Record:
        record = source.fetch(id)
        if record["status"] != DONE:
            return record
        with atomic_path(output / f"{addresses[id]}{Path(record['path']).suffix}") as partial:
            shutil.copyfile(record["path"], partial)
        source.release(id)
        return {"status": DONE}

    with journal.held():
        _each(journal, keys, {id: status(id) for id in keys}, save, retry)
        return journal.report()


def _each(
    journal: Journal, keys: dict[str, str], statuses: dict[str, str], work: Callable[[str], Record], retry: bool
) -> None:
    journal.plan(keys)
    to_do = unsettled(statuses, retry)
    progress = Progress(len(keys), len(to_do))
    for id in to_do:
        record = work(id)
        journal.put(keys[id], record)
        progress.finished(id, record)
