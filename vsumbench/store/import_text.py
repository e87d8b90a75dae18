"""A dataset's text and classes: adding a user's or the published ones, and saying when a job goes without."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from vsumbench.core.catalog import named_dataset
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, counted, listed, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.spec import OnFigshare, dataset_spec
from vsumbench.core.text import TEXT_FIELDS, clean_text
from vsumbench.core.video import Record
from vsumbench.sources.text_files import read_text_file
from vsumbench.store.backings import TEXT, has_fixed_videos, open_stored, published_parts
from vsumbench.store.contents import changing
from vsumbench.store.writer import check_stored, update_part

log = logging.getLogger("vsumbench")


def add_text(dataset: str, path: PathLike) -> int:
    """Store the category, query, title, description and class (`label`) of a dataset's videos.

    An empty cell changes nothing. Videos that the dataset lacks are skipped with a warning.

    Args:
        dataset: The name of a stored dataset.
        path: A table with a `video` column, or JSON of the form `{video: {field: text}}`.

    Returns:
        The number of the dataset's videos that the file names.

    Example:
        ```python
        from pathlib import Path

        vb.get_data("titled", vb.export("demo", "titled.h5"))
        Path("text.json").write_text('{"video_1": {"title": "Frying onions"}}')
        vb.add_text("titled", "text.json")
        print(vb.load("titled")["video_1"].raw_text.title)
        ```
    """
    target = open_stored(check_stored(dataset.casefold()))
    records = matched_text(target, read_text_file(Path(path)).items(), path)
    update_part(target.name, "text", records)
    return len(records)


def matched_text(dataset: Dataset, rows: Iterable[tuple[str, Record]], where: object) -> dict[str, Record]:
    records: dict[str, Record] = {}
    unknown = []
    for key, fields in rows:
        id = dataset.catalog.find(key) if named_dataset(key) in (None, dataset.name) else None
        if id is None:
            unknown.append(key)
        elif records.setdefault(id, fields) != fields:
            raise InputError(f"{where} has {id} twice, the second time as {key!r}. Keep one.")
    if not records:
        raise InputError(f"{where} names no video of {dataset.name}; it has {listed(unknown, 3)}.")
    if unknown:
        log.warning("%s: passed over %s, not in %s.", where, listed(unknown, 5), dataset.name)
    return records


def missing_text(dataset: Dataset, id: str, found: Record, replace: bool = False) -> Record:
    """The text in `found` that the video lacks. The authors' own text stays, even before it is imported."""
    fields = [field for field in TEXT_FIELDS if field not in dataset_spec(dataset.name).authors_text]
    held = dataset[id].raw_text
    return {field: found[field] for field in fields if found.get(field) and (replace or not getattr(held, field))}


def store_published_text(name: str, files: Iterable[Path]) -> None:
    """It fills only what is empty, and sets no class. Of several files, the first by name that has a field gives it."""
    with changing(name):
        dataset, faults, names = open_stored(name), [], []
        records: dict[str, Record] = {}
        for path in sorted(files, key=lambda path: path.name):
            try:
                _check_numbering(dataset, text := read_text_file(path), path)
                found = matched_text(dataset, text.items(), path.name)
            except InputError as error:
                faults.append(error)
                names.append(path.name)
            else:
                records |= {id: fields | records.get(id, {}) for id, fields in found.items()}
        if not records:
            raise faults[0] if faults else InputError("It holds no JSON file or table.")
        if names:
            log.info("Passed over, as not text of %s: %s", name, listed(names, 4))
        added = {id: missing_text(dataset, id, fields) for id, fields in records.items()}
        update_part(name, TEXT, added, header={"published": True})
    log.info("Published text: %s", counted(len(records), "video"))


def _check_numbering(dataset: Dataset, text: Mapping[str, Record], path: Path) -> None:
    """Projects number `video_N` in different orders, so most videos' text must repeat their title or name."""
    agrees = []
    for id in text.keys() & set(dataset.ids) if has_fixed_videos(dataset.name) else ():
        known = set((dataset[id].text.title or dataset[id].text.query).split())
        given = set(clean_text(" ".join(text[id].values())).split())
        if known:
            agrees.append(2 * len(known & given) >= len(known))
    if 2 * sum(agrees) < len(agrees):
        raise InputError(f"In {path}, only {sum(agrees)} of {len(agrees)} videos have their own title or name.")


def text_part(name: str) -> OnFigshare | None:
    return next((part for part in published_parts(name) if isinstance(part, OnFigshare) and part.name == TEXT), None)


def need_text(dataset: Dataset) -> None:
    """Download the published text if there is any, and say which text is still empty."""
    name = dataset.name
    part = text_part(name)
    adding = spelled(f"vb.add_text({name!r}, path)", f"vsumbench data add-text {name} PATH")
    advice, entries = f"Add text with `{adding}`.", dataset.catalog.entries
    if part is None or not all(map(dataset.holds, part.needs)):  # a YTVT that was built has other videos
        if not any(entry.get(field) for entry in entries.values() for field in TEXT_FIELDS):
            log.info("The text of %s is empty. %s", name, advice)
        return
    if any(entry.get("youtube_id") for entry in entries.values()):
        building = spelled(f"vb.build_text({name!r})", f"vsumbench build text {name}")
        advice = f"{advice[:-1]}, or from YouTube with `{building}`."
    fields = part.fills
    try:
        dataset.require(TEXT)
    except MissingDataError as error:
        fields, advice = fields or ["description"], f"{advice}\n{error}"
    for field in fields:
        if lacking := sum(not entry.get(field) for entry in dataset.catalog.entries.values()):
            log.warning("The %s is empty for %s of the %s videos of %s. %s", field, lacking, len(dataset), name, advice)
