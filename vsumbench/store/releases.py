"""Whether the items of an imported release are the published ones, where those are known."""

from collections.abc import Iterable, Mapping
from weakref import WeakKeyDictionary

from vsumbench.core.arrays import digest
from vsumbench.core.catalog import Catalog
from vsumbench.core.dataset import Dataset
from vsumbench.core.spec import DatasetSpec, dataset_spec
from vsumbench.core.video import Record
from vsumbench.store.backings import is_builtin

_digests: WeakKeyDictionary[Catalog, dict[str, str]] = WeakKeyDictionary()


def part_digest(spec: DatasetSpec, items: Mapping[str, Record]) -> str:
    return digest(*(digest(id, *map(items[id].get, spec.digested)) for id in sorted(items)))[:12]


def altered_in_files(spec: DatasetSpec, records: Mapping[str, Record]) -> list[str]:
    """The known parts that these records have items of, but not exactly the published ones."""
    altered = []
    for part, published in spec.part_digests.items():
        items = {id: record for id, record in records.items() if record.get("subset", "") == part}
        if items and part_digest(spec, items) != published:
            altered.append(part)
    return altered


def altered_in_store(dataset: Dataset, scored: Iterable[str]) -> list[str]:
    """As `altered_in_files`, for the parts that hold any of the scored items."""
    spec, altered = dataset_spec(dataset.name), []
    if not spec.part_digests or not is_builtin(dataset.name):
        return []
    scored, found = set(scored), _digests.setdefault(dataset.catalog, {})
    for part, published in spec.part_digests.items():
        ids = dataset.catalog.subsets.get(part, [])
        if scored.isdisjoint(ids):
            continue
        if part not in found:
            found[part] = part_digest(spec, {id: dataset.video(id).to_record() if spec.digested else {} for id in ids})
        if found[part] != published:
            altered.append(part)
    return altered
