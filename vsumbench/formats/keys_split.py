"""Folds of `train_keys` and `test_keys`: JSON (VASNet, PGL-SUM, SSPVS, Mr.HiSum) or YAML (DSNet)."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from vsumbench.core.catalog import builtin_catalog, builtin_names
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import json_text, read_text
from vsumbench.core.split import Fold, Split, split_key

MAX_YAML_BYTES = 16 * 2**20
MAX_YAML_DEPTH = 8
MAX_KEYS = 5_000_000
_LISTS = ("train_keys", "val_keys", "validation_keys", "test_keys")


def read_yaml(path: Path) -> Any:
    import yaml

    text = read_text(path, MAX_YAML_BYTES)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise InputError(f"{path} is nested more than {MAX_YAML_DEPTH} deep; a split needs 3.")
        # BaseLoader leaves every value a string, so an id such as 0012 or 1e5 stays what it was.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None


def from_document(document: Any, path: Path) -> tuple[Fold, ...]:
    folds, room = [], MAX_KEYS
    for index, found in enumerate(document if isinstance(document, list) else [document]):
        fold = {name.casefold(): keys for name, keys in found.items()} if isinstance(found, dict) else {}
        if not {"train_keys", "test_keys"} <= set(fold):
            raise InputError(
                f"{path}: fold {index} should have train_keys and test_keys; found {listed(fold, 5) or 'neither'}."
            )
        if unknown := [name for name in fold if name.endswith("_keys") and name not in _LISTS]:
            raise InputError(f"{path}: fold {index} has {listed(unknown)}. The lists that are read: {listed(_LISTS)}.")
        lists = {name: fold.get(name, []) for name in _LISTS}
        for name, keys in lists.items():
            if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
                raise InputError(f"{path}: {name} of fold {index} should be a list of names such as video_1.")
            room -= len(keys)
        if room < 0:  # YAML's aliases let a small file repeat a long list many times
            raise InputError(f"{path} has more than the limit of {MAX_KEYS:,} keys.")
        train, val, validation, test = map(tuple, lists.values())
        folds.append(Fold(train, val + validation, test))
    return tuple(folds)


def community_stem(dataset: str) -> str:
    """The name that existing training code knows the dataset's h5 by."""
    stem = builtin_catalog(dataset).info.community_file if dataset in builtin_names() else None
    return stem or dataset


def to_json(split: Split) -> str:
    one_dataset = split.datasets == (split.dataset,)

    def spell(dataset: str, video: str) -> str:
        return video if one_dataset else f"{community_stem(dataset)}/{video}"

    return json_text(_folds(split, spell), indent=4)


def to_yaml(split: Split) -> str:
    import yaml

    return yaml.safe_dump(_folds(split, lambda name, video: f"../datasets/{community_stem(name)}.h5/{video}"))


def _folds(split: Split, spell: Callable[[str, str], str]) -> list[dict[str, list[str]]]:
    """Code that reads these formats has no validation part, so those videos train."""
    return [
        {
            "train_keys": [spell(*split_key(key)) for key in fold.training],
            "test_keys": [spell(*split_key(key)) for key in fold.test],
        }
        for fold in split.folds
    ]
