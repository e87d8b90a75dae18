"""Which YouTube videos a new set must not have, so that pretraining never sees a test video."""

import logging

from vsumbench.builders.journal import builds_folder
from vsumbench.builders.manifest import FILE_NAME, Kind, read_manifest
from vsumbench.core.catalog import builtin_catalog
from vsumbench.core.errors import MissingDataError
from vsumbench.core.video import Record
from vsumbench.sources import ytvt
from vsumbench.store.backings import Stored
from vsumbench.store.downloads import download, manifest

log = logging.getLogger("vsumbench")


def stored_list() -> dict[str, Record]:
    """YTVT's ids as the user imported or downloaded them; nothing if the store's YTVT was built by a search."""
    stored = Stored("ytvt")
    listing = stored.parts.get("videos")
    return (
        {}
        if listing is None or "n_frames" in listing.header["fields"]
        else {id: dict(entry) for id, entry in stored.catalog.entries.items()}
    )


def published_ids() -> dict[str, Record]:
    if found := stored_list():
        return found
    for path in download(manifest("ytvt")["lists"]):
        found |= ytvt.read(path, builtin_catalog("ytvt")) or {}
    return found


def ids_to_avoid(kind: Kind, name: str) -> set[str]:
    """The other kind's videos, built or only planned; the benchmarks'; and for classification the published YTVT."""
    other = "ytvt" if kind == "classification" else "classification"
    avoid: set[str] = set()
    datasets = {"tvsum", "fpvsum", other}
    for path in builds_folder().glob(f"*/{FILE_NAME}"):
        if path.parent.name != name and (planned := read_manifest(path)).kind == other:
            avoid.update(planned.ids)
            datasets.add(path.parent.name)
    for dataset in datasets - {name}:
        avoid.update(entry.get("youtube_id", "") for entry in Stored(dataset).catalog.entries.values())
    if kind == "classification":
        try:
            avoid.update(published_ids())
        except MissingDataError:
            log.warning(
                "The published ids of YTVT could not be downloaded, so only the YTVT in this store is left out. "
                "To leave them out too, import them with `vsumbench data get ytvt --from PATH`."
            )
    return avoid - {""}
