"""Splits by name or from a file: ours, generated ones and the published ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from vsumbench.core.catalog import builtin_names, catalogued_names
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, unknown_name
from vsumbench.core.files import PathLike, sha256, shipped
from vsumbench.core.spec import dataset_spec
from vsumbench.core.split import RESERVED, Split, split_key
from vsumbench.splits.audit import Audit, audit, normalize
from vsumbench.splits.generate import Recipe, check_kind, generate, kinds, official
from vsumbench.store.backings import is_builtin
from vsumbench.store.downloads import download
from vsumbench.store.identity import identify, identities, originals
from vsumbench.store.library import as_dataset, dataset_finder, with_items
from vsumbench.store.manifest import manifest

_OPTIONS = r"(-random)?(?:-(\d{1,6})fold)?(?:-without((?:-[a-z]+)+?))?(?:-seed(-?\d{1,20}))?"


def make_split(
    kind: str,
    dataset: Dataset | str,
    seed: int = 0,
    *,
    folds: int = 5,
    random: bool = False,
    validation: float = 0.2,
    without: Iterable[str] = (),
) -> Split:
    """Generate a split. The same seed gives the same split on any machine. Copies of a video stay in one part.

    Args:
        kind: `"canonical"`, `"augmented"`, `"transfer"`, `"classification"`, or one of the dataset's own kinds,
            such as `"official"`.
        dataset: The dataset to test on, or its name.
        seed: Seed 0 gives the splits that the leaderboards use.
        folds: The number of folds of a canonical or augmented split.
        random: Draw 20% of the videos as the test of each fold, independently. By default each video is tested once.
        validation: The share of training videos that are set aside for validation, or 0 for none.
        without: Training datasets to leave out of an augmented or transfer split, such as `["ovp", "youtube"]`.

    Returns:
        The split. Its name states every option but `validation`.

    Example:
        ```python
        split = vb.make_split("canonical", "demo", seed=1, folds=3)
        print(split.name, split.folds[0].test)
        ```
    """
    left_out = {name.casefold() for name in ([without] if isinstance(without, str) else without)}
    recipe = Recipe(kind, seed, folds, random, float(validation), tuple(sorted(left_out)))
    dataset = with_items(as_dataset(dataset))
    catalog = dataset.catalog
    if kind not in dataset_spec(dataset.name).splits:  # a dataset's own kinds are fixed, whatever copies it has
        ids = catalog.ids if kind == "classification" else catalog.labelled_ids
        if copies := originals(identities(dataset, ids)):
            catalog = replace(catalog, originals={split_key(key)[1]: split_key(copies[key])[1] for key in copies})
    return generate(catalog, recipe)


def _frozen(dataset: str) -> dict[str, Path]:
    folder = shipped("datasets") / dataset / "splits"
    return {path.stem: path for path in sorted(folder.glob("*.json"))} if dataset in builtin_names() else {}


def is_the_authors(split: str, dataset: str) -> bool:
    """Whether a dataset's authors defined the split. The splits that we chose are frozen in files."""
    return split in dataset_spec(dataset).splits and split not in _frozen(dataset)


def split_names(dataset: Dataset) -> list[str]:
    catalog = dataset.catalog
    ours = list(_frozen(dataset.name))
    if catalog.ids and is_builtin(dataset.name):
        ours += dataset_spec(dataset.name).splits
    if catalog.labelled_ids and not catalog.info.training_only:
        ours.append("canonical")
    if any(entry.get("label") for entry in catalog.entries.values()):
        ours.append("classification")
    return [*dict.fromkeys(ours), *manifest(dataset.name, "splits")]


def open_split(split: Split | PathLike, dataset: Dataset | str) -> Split:
    """As `load_split`, but faults are left for the audit to report."""
    dataset = with_items(as_dataset(dataset))
    name, published = str(split), manifest(dataset.name, "splits")
    if isinstance(split, Split):
        found = split
    elif isinstance(split, str) and name in published:
        found = replace(_read(download(published[name])[0], dataset.name), name=name)
    elif isinstance(split, str) and name in _frozen(dataset.name):
        found = _read(_frozen(dataset.name)[name], dataset.name)
    elif isinstance(split, str) and (match := re.fullmatch(f"({'|'.join(kinds(dataset.name))}){_OPTIONS}", name)):
        kind, random, folds, without, seed = match.groups()
        left_out = (without or "").split("-")[1:]
        return make_split(kind, dataset, int(seed or 0), folds=int(folds or 5), random=bool(random), without=left_out)
    elif Path(split).exists() or Path(split).suffix:
        found = _read(Path(split), dataset.name)
        _refuse_other_datasets_split(Path(split), dataset.name)
    else:
        check_kind(name, dataset.name)
        raise unknown_name(f"split of {dataset.name}", name, split_names(dataset))
    if found.dataset != dataset.name:
        raise InputError(f"The split {found.name!r} tests on {found.dataset}, not {dataset.name}.")
    return _with_earned_name(normalize(found, dataset_finder(dataset)), dataset)


def _with_earned_name(split: Split, dataset: Dataset) -> Split:
    """A file may say `official`. It keeps that name only if it tests the authors' videos, with no other data."""
    if not is_builtin(dataset.name) or not is_the_authors(split.kind, dataset.name):
        return split
    with suppress(MissingDataError):
        theirs = make_split(split.kind, dataset)
        same_tests = [set(fold.test) for fold in split.folds] == [set(fold.test) for fold in theirs.folds]
        if same_tests and split.datasets == theirs.datasets:
            reserved = RESERVED if kinds(dataset.name)[split.kind] is official else {}
            return replace(split, recipe={**split.recipe, **reserved})
    return replace(split, name="custom")


def _refuse_other_datasets_split(path: Path, dataset: str) -> None:
    """SumMe's keys, video_1 to video_25, are TVSum's too, so only the checksum tells that a file is SumMe's."""
    if dataset not in builtin_names():
        return
    found = sha256(path)
    for other in set(catalogued_names()) - {dataset}:
        for name, published in manifest(other, "splits").items():
            if published.files[0].sha256 == found:
                raise InputError(f"{path} is the {name} split of {other}, not of {dataset}.")


def load_split(split: Split | PathLike, dataset: Dataset | str) -> Split:
    """Load a split by name, or from a file of any known format, and check it.

    A published split is downloaded when it is first used. A file with the same folds as a named split gets that name.

    Args:
        split: A name such as `"canonical"` or `"pgl-sum"`, a file, or a `Split`.
        dataset: The dataset that it tests on, or its name.

    Returns:
        The split, with every key in the form `dataset/video`.

    Raises:
        InputError: A fold trains on one of its test videos, lists a video twice, has an unknown key, or tests on
            another dataset. `audit_split` reports these and does not raise.

    Example:
        ```python
        fold = vb.load_split("canonical", "demo").folds[0]
        print(len(fold.train), len(fold.validation), len(fold.test))
        ```
    """
    dataset = as_dataset(dataset)
    found = open_split(split, dataset)
    audited = _audit(found, dataset)
    audited.refuse_faults()
    if audited.validation_leaks:
        found = replace(found, validation_held_out=False)
    return replace(found, name=_published_name(found, dataset)) if found.name == "custom" else found


def audit_split(split: Split | PathLike, dataset: Dataset | str) -> Audit:
    """Check a split for leaks, unknown keys, and videos that are tested several times or never.

    Args:
        split: A name, a file, or a `Split`.
        dataset: The dataset that it tests on, or its name.

    Returns:
        The findings, which print as a table. `faults` lists those that make the split unfit for scoring. The details
            are in `leaks`, `duplicates`, `unknown`, `repeated` and `never_tested`.

    Example:
        ```python
        audit = vb.audit_split("canonical-random", "demo")
        print(audit.faults, audit.distinct_test_videos, audit.never_tested)
        ```
    """
    dataset = as_dataset(dataset)
    found = open_split(split, dataset)
    return _audit(replace(found, name=_published_name(found, dataset)), dataset)


def _audit(split: Split, dataset: Dataset) -> Audit:
    find = dataset_finder(dataset)
    return audit(split, find, partial(identify, find_dataset=find))


def _published_name(split: Split, dataset: Dataset) -> str:
    """As `known_name`, with the splits that follow from the dataset's own files."""
    if split.name == "custom" and is_builtin(dataset.name):
        for kind in dataset_spec(dataset.name).splits:
            with suppress(MissingDataError):
                if make_split(kind, dataset).digest == split.digest:
                    return kind
    return known_name(split) or split.name


def known_name(split: Split) -> str | None:
    """The name of the frozen or published split with the same folds, whatever file they came in."""
    return next((name for name, digest in _digests(split.dataset).items() if digest == split.digest), None)


@cache
def _digests(dataset: str) -> dict[str, str | None]:
    published = {name: entry.digest for name, entry in manifest(dataset, "splits").items()}
    return {name: _read(path, dataset).digest for name, path in _frozen(dataset).items()} | published


def _read(path: Path, dataset: str) -> Split:
    # Imported here, so that scoring without a split does not wait for pydantic.
    from vsumbench.formats.split_files import read_split_file

    return read_split_file(path, dataset)
