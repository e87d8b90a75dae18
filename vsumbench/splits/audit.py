"""Resolving a split's keys to videos, and auditing the split for leaks and other faults."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from vsumbench.core.catalog import last_name, named_dataset
from vsumbench.core.dataset import FindDataset
from vsumbench.core.errors import InputError, listed, spelled
from vsumbench.core.provenance import Identities, leaks
from vsumbench.core.split import PARTS, Fold, Split, split_key
from vsumbench.report.table import Table, Tabular, simple_table


def normalize(split: Split, find_dataset: FindDataset) -> Split:
    """A key without a dataset is the tested dataset's. An unknown video keeps its name, for the audit."""

    def plain(key: str) -> str:
        parts = re.split(r"[/\\]", key.strip())
        dataset = parts[-2].casefold().removesuffix(".h5") if len(parts) > 1 else split.dataset
        if find_dataset(dataset) is None:
            dataset = named_dataset(key) or dataset
        found = find_dataset(dataset)
        return f"{dataset}/{(found and found.catalog.find(last_name(key))) or last_name(key)}"

    folds = (Fold(*(tuple(map(plain, getattr(fold, part))) for part in PARTS)) for fold in split.folds)
    return replace(split, folds=tuple(folds))


@dataclass(frozen=True)
class Audit(Tabular):
    """Findings by fold are keyed by the fold's number, and hold only folds that have any."""

    split: str
    dataset: str
    digest: str
    sizes: list[dict[str, int]]
    dataset_videos: int
    distinct_test_videos: int
    leaks: dict[int, list[str]]  # test videos that the same fold trains or validates on
    same_videos: dict[str, str]  # for a video that leaks under another key, its key in training
    validation_leaks: dict[int, list[str]]  # validation videos that the same fold trains on
    duplicates: dict[int, list[str]]  # listed twice in one part
    repeated: dict[str, int]  # tested in several folds: how many
    never_tested: list[str]
    unknown: list[str]
    ambiguous: dict[str, list[str]]  # keys that name several videos, with those videos' ids
    validation_is_test: list[int]  # the folds that list the same videos as both
    foreign_tests: list[str]  # test videos of another dataset
    queries: bool  # whether the dataset's items are queries, and so are counted as its videos

    @property
    def faults(self) -> list[str]:
        """What makes the split unfit for scoring."""
        faults = [
            f"in fold {i}, validation equals test, so test videos would choose the epoch (drop the validation list)"
            for i in self.validation_is_test
        ]
        faults += [
            f"fold {i} leaks: it tests and trains on {listed(map(self.named, keys))}" for i, keys in self.leaks.items()
        ]
        if self.ambiguous:
            faults.append(f"{listed(self._ambiguities(), 3)} (name one of them by its id)")
        faults += [f"fold {i} lists {listed(keys)} twice" for i, keys in self.duplicates.items()]
        if self.unknown:
            faults.append(f"no known dataset has {listed(self.unknown)}")
        if self.foreign_tests:
            faults.append(f"it tests on {listed(self.foreign_tests, 3)}, which are not in {self.dataset}")
        return faults

    def _ambiguities(self) -> list[str]:
        return [f"{key} is {len(ids)} videos, {' and '.join(ids[:3])}" for key, ids in self.ambiguous.items()]

    def named(self, key: str) -> str:
        return f"{key} (the same video as {self.same_videos[key]})" if key in self.same_videos else key

    def refuse_faults(self) -> None:
        if self.faults:
            raise InputError(
                f"The split {self.split!r} cannot be used: {'; '.join(self.faults)}. Correct it, or make "
                f"one with `{spelled('vb.make_split', 'vsumbench split make')}`."
            )

    def tables(self) -> list[Table]:
        findings = {
            "Tested in several folds": [f"{key} ({count}x)" for key, count in self.repeated.items()],
            "Never tested": self.never_tested,
            "Leaks": [f"{self.named(key)} in fold {i}" for i, keys in self.leaks.items() for key in keys],
            "In both train and validation": [
                f"{self.named(key)} in fold {i}" for i, keys in self.validation_leaks.items() for key in keys
            ],
            "Unknown keys": self.unknown,
        }
        counted = "queries" if self.queries else "videos"
        caption = [f"Distinct test {counted}: {self.distinct_test_videos} of {self.dataset_videos}."]
        for title, items in findings.items():
            caption.append(f"{title}: {len(items)}: {listed(items, 5)}." if items else f"{title}: none.")
        caption.append(f"Unfit for scoring: {'; '.join(self.faults)}." if self.faults else "Fit for scoring.")
        rows = [[i, n["train"] + n["validation"], n["validation"], n["test"]] for i, n in enumerate(self.sizes)]
        title = f"{self.dataset}, split {self.split}#{self.digest}"
        return [simple_table(["fold", "training", "of which validation", "test"], rows, title=title, caption=caption)]

    def to_dict(self) -> dict[str, Any]:
        return {"format": "vsumbench-audit", "version": 1, "ok": not self.faults, **asdict(self)}


def audit(split: Split, find_dataset: FindDataset, identify: Callable[[Iterable[str]], Identities]) -> Audit:
    """`split` has normalized keys."""
    named = dict.fromkeys(key for fold in split.folds for key in fold.training + fold.test)
    marks = identify(named)
    datasets = filter(None, map(find_dataset, split.datasets))
    known = {f"{dataset.name}/{id}" for dataset in datasets for id in dataset.ids}

    def shared(seen: Iterable[str], tested: Iterable[str]) -> set[str]:
        return set(leaks({key: marks[key] for key in seen}, {key: marks[key] for key in tested}))

    def by_fold(findings: list[set[str]]) -> dict[int, list[str]]:
        return {index: sorted(keys) for index, keys in enumerate(findings) if keys}

    target = find_dataset(split.dataset)
    testable = [f"{split.dataset}/{id}" for id in target.catalog.labelled_ids] if target else []
    tested = Counter(key for fold in split.folds for key in dict.fromkeys(fold.test))
    twice = [
        {key for part in PARTS for key, count in Counter(getattr(fold, part)).items() if count > 1}
        for fold in split.folds
    ]
    validation_is_test = [
        i for i, fold in enumerate(split.folds) if fold.test and set(fold.validation) == set(fold.test)
    ]
    leaked = [
        shared(fold.train if i in validation_is_test else fold.training, fold.test)
        for i, fold in enumerate(split.folds)
    ]
    ambiguous = {}
    for key in sorted(set(named) - known):
        name, id = split_key(key)
        if (dataset := find_dataset(name)) is not None and (ids := dataset.catalog.sharing(id)):
            ambiguous[key] = ids
    straddling = [shared(fold.train, fold.validation) for fold in split.folds]
    same_videos: dict[str, str] = {}
    for fold, tested_twice, validated_twice in zip(split.folds, leaked, straddling, strict=True):
        for seen, keys in ((fold.train, validated_twice), (fold.training, tested_twice)):
            if renamed := sorted(keys - set(seen)):
                seen_by_mark = {mark: key for key in seen for mark in (key, *marks[key])}
                for key in renamed:
                    same_videos[key] = next(seen_by_mark[mark] for mark in (key, *marks[key]) if mark in seen_by_mark)
    return Audit(
        split=split.name,
        dataset=split.dataset,
        digest=split.digest,
        sizes=[{part: len(getattr(fold, part)) for part in PARTS} for fold in split.folds],
        dataset_videos=len(testable),
        distinct_test_videos=len(tested.keys() & testable),
        leaks=by_fold(leaked),
        same_videos=same_videos,
        validation_leaks=by_fold(straddling),
        duplicates=by_fold(twice),
        repeated={key: count for key, count in sorted(tested.items()) if count > 1},
        never_tested=[key for key in testable if key not in tested],
        unknown=sorted(set(named) - known - set(ambiguous)),
        ambiguous=ambiguous,
        validation_is_test=validation_is_test,
        foreign_tests=[key for key in tested if split_key(key)[0] != split.dataset],
        queries=target is not None and target.catalog.has_queries,
    )
