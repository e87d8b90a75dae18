"""Split generators. Videos are ordered by a hash of seed and key, so a seed gives the same split anywhere."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from vsumbench.core.catalog import Catalog, builtin_catalog, catalogued_names
from vsumbench.core.errors import InputError, MissingDataError, listed, option, spelled, unknown_name
from vsumbench.core.spec import builtin_names, dataset_spec
from vsumbench.core.split import PARTS, RESERVED, Fold, Split, split_key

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


def keys_by_video(catalog: Catalog, ids: Iterable[str]) -> dict[str, list[str]]:
    """The keys of each video's items: its own, its copies' and its queries'. A split keeps these together."""
    videos: dict[str, list[str]] = {}
    for id in ids:
        original = catalog.originals.get(id, id)
        entry = catalog.entries[original]
        # Groups that were cut from one YouTube video stay together too: the audit counts them as one video.
        video = (entry.get("youtube_id") or entry["group"]) if entry.get("group") else original
        videos.setdefault(f"{catalog.info.name}/{video}", []).append(f"{catalog.info.name}/{id}")
    return videos


def _draw(keys: Sequence[str], share: float, seed: int, purpose: str) -> list[str]:
    """The share of the keys, to the nearest video; at least one is drawn and at least one is left."""
    count = min(max(int(share * len(keys) + 0.5), 1), len(keys) - 1) if share else 0
    return shuffled(keys, seed, purpose)[:count]


def _fold(everything: Keys, validation: Iterable[str], test: Iterable[str]) -> Fold:
    part = dict.fromkeys(validation, "validation") | dict.fromkeys(test, "test")
    return Fold(
        tuple(key for key in everything if key not in part),
        tuple(key for key in everything if part.get(key) == "validation"),
        tuple(key for key in everything if part.get(key) == "test"),
    )


def canonical(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    everything, videos = _keys(catalog), keys_by_video(catalog, catalog.labelled_ids)
    keys = list(videos)
    fewest_folds = 1 if recipe.random else 2
    if not fewest_folds <= recipe.folds <= len(keys) or len(keys) < 2:
        copies = " Copies of a video count once." if catalog.originals else ""
        raise InputError(
            f"{catalog.info.name} has {len(keys)} labelled videos, which cannot make {recipe.folds} folds.{copies}"
        )
    order = shuffled(keys, recipe.seed, "test")
    folds = []
    for i in range(recipe.folds):
        test = set(_draw(keys, TEST_SHARE, recipe.seed, f"test{i}") if recipe.random else order[i :: recipe.folds])
        validation = _draw([key for key in keys if key not in test], recipe.validation, recipe.seed, f"validation{i}")
        parts = ([item for key in part for item in videos[key]] for part in (validation, test))
        folds.append(_fold(everything, *parts))
    return folds


def other_datasets(catalog: Catalog, recipe: Recipe, scorable: bool = False) -> list[Catalog]:
    """The other datasets with a community h5, which papers add to a training set. The benchmarks come first."""
    shared = (other for other in map(builtin_catalog, catalogued_names()) if other.info.community_file)
    others = {
        other.info.name: other
        for other in sorted(shared, key=lambda other: other.info.training_only)
        if other.info.name != catalog.info.name and not (scorable and other.info.training_only)
    }
    for name in recipe.without:
        if name not in others:
            raise unknown_name("training dataset", name, others)
    if set(others) <= set(recipe.without):
        raise InputError(f"Without {listed(others)}, no other dataset is left to train on.")
    return [other for name, other in others.items() if name not in recipe.without]


def _others(catalog: Catalog, recipe: Recipe) -> Keys:
    return tuple(key for other in other_datasets(catalog, recipe) for key in _keys(other))


def augmented(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    others = _others(catalog, recipe)
    return [Fold(fold.train + others, fold.validation, fold.test) for fold in canonical(catalog, recipe)]


def from_others(catalog: Catalog, training: Keys, recipe: Recipe) -> list[Fold]:
    # Only videos that can be scored are any use for validation.
    scorable = [key for key in training if not dataset_spec(split_key(key)[0]).info.training_only]
    test = _keys(catalog)
    return [_fold(training + test, _draw(scorable, recipe.validation, recipe.seed, "validation"), test)]


def transfer(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    return from_others(catalog, _others(catalog, recipe), recipe)


def classification(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    labels = {id: entry["label"] for id, entry in catalog.entries.items() if entry.get("label")}
    videos, classes = keys_by_video(catalog, labels), defaultdict(list)
    for video, items in videos.items():
        classes[labels[split_key(items[0])[1]]].append(video)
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
    parts = ([item for video in part for item in videos[video]] for part in (validation, test))
    return [_fold(tuple(f"{catalog.info.name}/{id}" for id in labels), *parts)]


def _subsets(catalog: Catalog, needed: str) -> dict[str, list[str]]:
    """The ids in each of the authors' parts. Items without labels count, so that the split stays the published one."""
    subsets = {part: catalog.subsets.get(part, []) for part in PARTS}
    if not subsets[needed]:
        name, held = catalog.info.name, [part for part in PARTS if subsets[part]]
        raise MissingDataError(
            f"This split tests on the {needed} part of {name}, and the store has {listed(held) or 'no part'}. Get it "
            f"with {spelled(f'vb.get_data({name!r})', f'`vsumbench data get {name}`')}, or import its file."
        )
    return subsets


def official(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    """The authors' three parts."""
    subsets = _subsets(catalog, "test")
    return [Fold(*(tuple(f"{catalog.info.name}/{id}" for id in subsets[part]) for part in PARTS))]


def official_validation(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    """Tests on the authors' validation part, and leaves their test part alone."""
    subsets = _subsets(catalog, "validation")
    return [_with_validation(catalog, subsets["train"], subsets["validation"], recipe)]


def official_by_class(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    return by_class(catalog, _subsets(catalog, "test")["test"], recipe)


def by_class(catalog: Catalog, tested: Iterable[str], recipe: Recipe) -> list[Fold]:
    """A fold for each class, in alphabetical order, which trains on the class's other videos."""
    test, classes = set(tested), defaultdict(list)
    for id, entry in catalog.entries.items():
        classes[entry["label"]].append(id)
    return [
        _with_validation(catalog, [id for id in ids if id not in test], [id for id in ids if id in test], recipe)
        for _, ids in sorted(classes.items())
        if test.intersection(ids)
    ]


def leave_one_video_out(catalog: Catalog, recipe: Recipe) -> list[Fold]:
    by_video = keys_by_video(catalog, catalog.ids)
    ids = {video: [split_key(key)[1] for key in by_video[video]] for video in sorted(by_video)}
    folds = []
    for tested in ids:
        training = [id for video in ids if video != tested for id in ids[video]]
        folds.append(_with_validation(catalog, training, ids[tested], recipe))
    return folds


def _with_validation(catalog: Catalog, training: list[str], tested: list[str], recipe: Recipe) -> Fold:
    """A fold for a split whose authors gave no validation videos. Some training videos are drawn for that."""
    videos = keys_by_video(catalog, training)
    drawn = _draw(list(videos), recipe.validation, recipe.seed, f"validation {min(tested)}")
    keys = tuple(f"{catalog.info.name}/{id}" for id in training + tested)
    return _fold(keys, (key for video in drawn for key in videos[video]), keys[len(training) :])


Generator = Callable[[Catalog, Recipe], list[Fold]]
KINDS: dict[str, Generator] = {
    generator.__name__: generator for generator in (canonical, augmented, transfer, classification)
}


def kinds(dataset: str) -> dict[str, Generator]:
    """A dataset's own kinds of split, then those that any dataset has."""
    return {**dataset_spec(dataset).splits, **KINDS}


def check_kind(kind: str, dataset: str) -> None:
    """Refuses the name of another dataset's split."""
    if kind not in kinds(dataset) and (owners := [name for name in builtin_names() if kind in kinds(name)]):
        raise InputError(
            f"The {kind} split tests on {listed(owners, 8)}, not {dataset}. Use {option('dataset', owners[0])}, or "
            f"one of {listed(kinds(dataset), 8)}."
        )


def generate(catalog: Catalog, recipe: Recipe) -> Split:
    generators = kinds(catalog.info.name)
    if recipe.kind not in generators:
        check_kind(recipe.kind, catalog.info.name)
        raise unknown_name("kind of split", recipe.kind, generators)
    if catalog.info.training_only and recipe.kind != "classification":
        raise InputError(f"{catalog.info.name} is for training only, so no split tests on it.")
    if not 0 <= recipe.validation < 1:
        raise InputError(f"The validation share must be from 0 to below 1; found {recipe.validation}.")
    if (recipe.random or recipe.folds != 5) and recipe.kind not in ("canonical", "augmented"):
        raise InputError(
            f"The {recipe.kind} split has fixed folds. Leave out {option('folds')} and {option('random', True)}."
        )
    folds = generators[recipe.kind](catalog, recipe)
    if not folds or not all(fold.test for fold in folds):
        raise InputError(f"{catalog.info.name} has no labelled videos to test on.")
    recorded = asdict(recipe) | {"without": list(recipe.without)}
    split = Split(recipe.name, catalog.info.name, tuple(folds), recorded)
    if generators[recipe.kind] is official:
        split = replace(split, recipe=recorded | RESERVED, validation_held_out=True)
    if recipe.without and split.datasets == (catalog.info.name,):
        raise InputError(f"A {recipe.kind} split uses no other dataset. Leave out {option('without')}.")
    return split
