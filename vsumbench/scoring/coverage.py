"""Which videos of a benchmark are scored when no split is given, and whether they are the published ones."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from vsumbench.core.errors import InputError, MissingDataError, option
from vsumbench.core.predictions import Predictions
from vsumbench.core.spec import dataset_spec
from vsumbench.core.split import Split, split_key
from vsumbench.scoring.request import VALIDATION, Request, audited_split
from vsumbench.store.backings import is_builtin
from vsumbench.store.named_splits import is_the_authors, make_split
from vsumbench.store.releases import altered_in_store

Ids = Mapping[int | None, Collection[str]]
"""The videos of each fold."""


def has_official_split(request: Request) -> bool:
    dataset = request.dataset
    return is_the_authors(dataset.info.split, dataset.name) and is_builtin(dataset.name)


def official_split_of(given: Predictions, request: Request) -> Split | None:
    """The first of the authors' splits that the predictions have every scored video of, if their record allows it."""
    dataset, record, catalog = request.dataset, given.provenance, request.dataset.catalog
    if request.part == VALIDATION and VALIDATION in catalog.subsets:
        return audited_split(dataset.info.split, dataset)
    if request.include_seen or set(record.trained_on) - {dataset.name}:
        return None
    known = set(catalog.ids)
    offered = {
        fold: {key if key in known else catalog.find(str(key)) for key in videos}
        for fold, videos in given.folds.items()
    }
    everything = set().union(*offered.values())
    # Under a rule for failed answers, the missing ones are counted.
    has = _has_most if request.failed or given.failed else set.issuperset
    if not any(has(everything, ids) for ids in catalog.subsets.values()):  # quicker than making each split
        return None
    for kind in dataset_spec(dataset.name).splits:
        with suppress(MissingDataError):
            split = make_split(kind, dataset)
            recorded = record.split_digest == split.digest if record.split_digest else record.split in (None, kind)
            if recorded and _has_tests(offered, split, has):
                return audited_split(kind, dataset)
    return None


def _has_most(offered: set[str | None], wanted: Collection[str]) -> bool:
    return 2 * len(offered.intersection(wanted)) > len(wanted)


def unanswered(folds: Ids, request: Request) -> list[str]:
    """A note, if the predictions have most of a part that the authors test on, and not all of it."""
    ids: set[str | None] = {id for videos in folds.values() for id in videos}
    parts = {name: request.dataset.catalog.subsets.get(name, []) for name in ("test", VALIDATION)}
    return [
        f"{len(set(items) - ids):,} of the {len(items):,} {name} items have no answer, and are not scored. This is not "
        f"comparable with published scores; {option('failed', 'flat')} counts them as failed."
        for name, items in parts.items()
        if _has_most(ids, items) and not ids.issuperset(items)
    ]


def _has_tests(offered: Mapping[int | None, set[str | None]], split: Split, has: Callable[..., bool]) -> bool:
    return len(offered) in (1, len(split.folds)) and all(
        has(offered.get(number, offered.get(None, set())), [split_key(key)[1] for key in fold.test])
        for number, fold in enumerate(split.folds)
    )


def outside_authors_test(folds: Ids, given: Predictions, request: Request) -> set[tuple[int | None, str]]:
    """What to leave out of predictions that have a whole test or validation part, but fit no official split.

    That is the case for a model of another dataset, and for a copy of a benchmark under another name.
    """
    catalog = request.dataset.catalog
    if request.include_seen or given.provenance.split or len(folds) > 1:
        return set()
    [(fold, ids)] = folds.items()
    for part in ("test", VALIDATION):
        if part in catalog.subsets:
            scored = set(catalog.subsets[part]).intersection(catalog.labelled_ids)
            if scored and scored.issubset(ids):
                return {(fold, id) for id in ids if id not in scored}
    return set()


def with_authors_training_marked(folds: Ids, given: Predictions, request: Request) -> Predictions:
    """Without a record that says otherwise, a method is taken to have trained on the authors' training part."""
    dataset, record = request.dataset, given.provenance
    if record.seen or record.split or (record.trained_on and dataset.name not in record.trained_on):
        return given
    scored = {id for ids in folds.values() for id in ids}
    if not (training := scored.intersection(dataset.catalog.subsets.get("train", ()))):
        return given
    if not request.include_seen:
        raise InputError(
            f"{given.source} has {len(training):,} of {dataset.name}'s training videos among its {len(scored):,}, and "
            f"not the whole test part. Give the split that it was made with as {option('split')}. "
            f"{option('include_seen', True)} scores these anyway, and marks the result."
        )
    return replace(given, provenance=replace(record, includes_seen=True))


def departures(request: Request, ids: Sequence[str]) -> list[str]:
    """How the scored items differ from the published release. A result with any of these notes is nonstandard."""
    dataset, split = request.dataset, request.split
    official = split is not None and is_the_authors(split.kind, dataset.name) and is_builtin(dataset.name)
    if split and official and request.part != VALIDATION:
        tested = sum(len(fold.test) for fold in split.folds)
        if notes := partial_release(dataset.name, len(dataset.catalog.labelled_ids), split.kind, tested):
            return notes
    # Which part an item is in matters only under the authors' split. Its labels matter under any.
    if not official and not dataset_spec(dataset.name).digested:
        return []
    return [
        f"The store's {f'{part} ' if part else ''}items of {dataset.name} are not the published ones: not comparable "
        "with published scores."
        for part in altered_in_store(dataset, ids)
    ]


def partial_release(dataset: str, labelled: int, split: str | None, scored: int) -> list[str]:
    """The authors' split is made from the store's items, so it keeps its name even if most of them are missing."""
    spec = dataset_spec(dataset)
    whole = spec.test_items.get(split or "")
    if split not in spec.splits or labelled >= spec.items or (whole and scored >= whole):
        return []
    found = f"{scored:,} of the {whole:,} test items" if whole else f"{scored:,} test items"
    return [
        f"Only part of the release was imported, and {found} of the split {split} were scored. This is not comparable "
        "with published scores."
    ]
