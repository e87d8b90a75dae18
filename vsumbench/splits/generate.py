"""Split generators. Videos are ordered by a hash of seed and key, so a seed gives the same split anywhere."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass

from vsumbench.core.catalog import Catalog, builtin_catalog
from vsumbench.core.errors import InputError, listed, option, unknown_name
from vsumbench.core.split import Fold, Split, split_key

BENCHMARKS = ("summe", "tvsum")
TRAINING_ONLY = ("ovp", "youtube")
TEST_SHARE = 0.2
CLASSIFICATION_TEST_SHARE = 0.3

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Recipe:
    kind: str
    seed: int = 0
    folds: int = 5
    random: bool = False  # independent 80/20 draws, not a partition
    validation: float = 0.2
    without: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        parts = [
            self.kind,
            "random" if self.random else "",
            f"{self.folds}fold" if self.folds != 5 else "",
            "-".join(("without", *self.without)) if self.without else "",
            f"seed{self.seed}" if self.seed else "",
        ]
        return "-".join(filter(None, parts))


def shuffled(keys: Iterable[str], seed: int, purpose: str) -> list[str]:
    return sorted(keys, key=lambda key: hashlib.sha256(f"{seed}:{purpose}:{key}".encode()).digest())


def _keys(catalog: Catalog) -> Keys:
    return tuple(f"{catalog.info.name}/{id}" for id in catalog.labelled_ids)


def _videos(catalog: Catalog) -> dict[str, list[str]]:
    """The keys of each video's items: its own, or those of the queries about it, which no split may part."""
    videos: dict[str, list[str]] = {}
    for id, key in zip(catalog.labelled_ids, _keys(catalog), strict=True):
        entry = catalog.entries[id]
        # Groups that were cut from one YouTube video stay together too: the audit takes them for the same.
        video = (entry.get("youtube_id") or entry["group"]) if entry.get("group") else id
        videos.setdefault(f"{catalog.info.name}/{video}", []).append(key)
    return videos


def _draw(keys: Sequence[str], share: float, seed: int, purpose: str) -> list[str]:
    """The share of the keys, to the nearest video; at least one is drawn and at least one is left."""
    count = min(max(int(share * len(keys) + 0.5), 1), len(keys) - 1) if share else 0
    return shuffled(keys, seed, purpose)[:count]


def _fold(everything: Keys, validation: Iterable[str], test: Iterable[str]) -> Fold:
    part = dict.fromkeys(validation, "validation") | dict.fromkeys(test, "test")
    return Fold(*(tuple(k for k in everything if part.get(k) == p) for p in (None, "validation", "test")))


def canonical(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    everything, videos = _keys(catalog), _videos(catalog)
    keys = list(videos)
    if not 2 - recipe.random <= recipe.folds <= len(keys) or len(keys) < 2:
        raise InputError(
            f"{catalog.info.name} has {len(keys)} labelled videos, which cannot make {recipe.folds} folds."
        )
    order = shuffled(keys, recipe.seed, "test")
    folds = []
    for i in range(recipe.folds):
        test = set(_draw(keys, TEST_SHARE, recipe.seed, f"test{i}") if recipe.random else order[i :: recipe.folds])
        validation = _draw([key for key in keys if key not in test], recipe.validation, recipe.seed, f"validation{i}")
        parts = ([item for key in part for item in videos[key]] for part in (validation, test))
        folds.append(_fold(everything, *parts))
    return folds


def _others(catalog: Catalog, recipe: Recipe, names: Sequence[str] = BENCHMARKS + TRAINING_ONLY) -> Keys:
    others = [name for name in names if name != catalog.info.name]
    for name in recipe.without:
        if name not in others:
            raise unknown_name("training dataset", name, others)
    if set(others) <= set(recipe.without):
        raise InputError(f"Without {listed(others)}, no other dataset is left to train on.")
    return tuple(key for name in others if name not in recipe.without for key in _keys(builtin_catalog(name)))


def augmented(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    others = _others(catalog, recipe)
    return [Fold(fold.train + others, fold.validation, fold.test) for fold in canonical(catalog, recipe)]


def _from_others(catalog: Catalog, training: Keys, recipe: Recipe) -> list[Fold]:
    # Only videos that can be scored are any use for validation.
    scorable = [key for key in training if split_key(key)[0] in BENCHMARKS]
    test = _keys(catalog)
    return [_fold(training + test, _draw(scorable, recipe.validation, recipe.seed, "validation"), test)]


def transfer(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    return _from_others(catalog, _others(catalog, recipe), recipe)


def fpvsum(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    if catalog.info.name != "fpvsum":
        raise InputError(
            f"The fpvsum split tests on FPVSum, not {catalog.info.name}. Use {option('dataset', 'fpvsum')}."
        )
    third_person = tuple(
        key
        for key in _others(catalog, recipe, BENCHMARKS)
        if not builtin_catalog(split_key(key)[0]).entries[split_key(key)[1]].get("first_person")
    )
    return _from_others(catalog, third_person, recipe)


def classification(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    labels = {f"{catalog.info.name}/{id}": e["label"] for id, e in catalog.entries.items() if e.get("label")}
    classes = defaultdict(list)
    for key, label in labels.items():
        classes[label].append(key)
    if len(classes) < 2:
        raise InputError(f"{catalog.info.name} has {len(classes)} classes; classification needs at least 2.")
    if lone := [label for label, keys in classes.items() if len(keys) < 2]:
        raise InputError(f"{listed(lone)}: a class needs two videos, one to train on and one to test.")
    validation: list[str] = []
    test: list[str] = []
    seen = 0
    for label in shuffled(classes, recipe.seed, "class"):
        keys = shuffled(classes[label], recipe.seed, "test")
        # Rounding carries from class to class: ten classes of five give 15 test videos, not 20.
        seen += len(keys)
        count = min(max(int(CLASSIFICATION_TEST_SHARE * seen + 0.5) - len(test), 1), len(keys) - 1)
        test += keys[:count]
        validation += _draw(keys[count:], recipe.validation, recipe.seed, "validation")
    return [_fold(tuple(labels), validation, test)]


KINDS: dict[str, Callable[[Catalog, Recipe], list[Fold]]] = {
    generator.__name__: generator for generator in (canonical, augmented, transfer, fpvsum, classification)
}


def generate(catalog: Catalog, recipe: Recipe) -> Split:
    if recipe.kind not in KINDS:
        raise unknown_name("kind of split", recipe.kind, KINDS)
    if catalog.info.training_only and recipe.kind != "classification":
        raise InputError(f"{catalog.info.name} is for training only, so no split tests on it.")
    if not 0 <= recipe.validation < 1:
        raise InputError(f"The validation share must be from 0 to below 1; found {recipe.validation}.")
    if (recipe.random or recipe.folds != 5) and recipe.kind not in ("canonical", "augmented"):
        raise InputError(
            f"A {recipe.kind} split has one fold. Leave out {option('folds')} and {option('random', True)}."
        )
    if recipe.without and recipe.kind in ("canonical", "classification"):
        raise InputError(f"A {recipe.kind} split uses no other dataset. Leave out {option('without')}.")
    folds = KINDS[recipe.kind](catalog, recipe)
    if not all(fold.test for fold in folds):
        raise InputError(f"{catalog.info.name} has no labelled videos to test on.")
    return Split(recipe.name, catalog.info.name, tuple(folds), asdict(recipe) | {"without": list(recipe.without)})
