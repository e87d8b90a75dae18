"""Split files. Keys come back as the file spells them.

Ours is versioned JSON with `folds` of `train`, `validation` and `test`. VASNet, PGL-SUM, SSPVS and Mr.HiSum keep
`train_keys` and `test_keys` in JSON, DSNet in YAML. CSTA has a line `Dataset/split<k>/train,.../test,...` a fold.
"""

import logging
import re
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from vsumbench.core.catalog import builtin_catalog, last_name, named_dataset
from vsumbench.core.choices import SplitFormat
from vsumbench.core.errors import InputError, listed, option, unknown_name
from vsumbench.core.files import (
    PathLike,
    check_format,
    check_size,
    first_bytes,
    json_text,
    parse_json,
    read_text,
    validated,
)
from vsumbench.core.outputs import OutputFile
from vsumbench.core.spec import builtin_names, dataset_spec
from vsumbench.core.split import PARTS, RESERVED, Fold, Split, split_key

FORMAT, VERSION = "vsumbench-split", 1
FORMATS = get_args(SplitFormat)
MAX_YAML_BYTES = 16 * 2**20
MAX_YAML_DEPTH = 8
MAX_KEYS = 5_000_000
_PART_NAME = re.compile(r"(train|val|dev|test)(?:ing|id|idate|idation)?(?:[_ -]?(?:keys?|ids|videos|list|set))?")
_FEATURE_SUFFIX = re.compile(r"\.(pt|pth|pkl|npy|npz|h5|safetensors)$", re.IGNORECASE)
_LEADING_COMMENTS = re.compile(r"(?:\s*(?:#|//)[^\n]*\n)*")
_LINE = re.compile(r"([^/\s]+)/split(\d{1,6})/([^/]*)/([^/]*)", re.IGNORECASE)
_SEPARATORS = ",;\t"  # a spreadsheet saves the commas as its own separator
log = logging.getLogger("vsumbench")


class _Fold(BaseModel, extra="forbid"):
    train: list[str]
    validation: list[str] = []
    test: list[str]


class _File(BaseModel):
    name: str = "custom"
    dataset: str | None = None
    recipe: dict[str, Any] = {}
    folds: list[_Fold]


def _read_own(document: dict[str, Any], path: Path, dataset: str) -> Split:
    if "format" in document:
        check_format(document, FORMAT, VERSION, path)
    file = validated(_File, document, path)
    _name_unread(set(document) - {"format", "version", *_File.model_fields}, path)
    folds = tuple(Fold(tuple(f.train), tuple(f.validation), tuple(f.test)) for f in file.folds)
    return Split(file.name, file.dataset or dataset, folds, file.recipe)


def _own_text(split: Split) -> str:
    head = {"format": FORMAT, "version": VERSION, "name": split.name, "dataset": split.dataset}
    folds = [{part: list(getattr(fold, part)) for part in PARTS} for fold in split.folds]
    return json_text(head | {"recipe": dict(split.recipe), "folds": folds})


def _read_yaml(path: Path) -> Any:
    import yaml

    text = read_text(path, MAX_YAML_BYTES)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_YAML_DEPTH:
                raise InputError(f"{path} is nested more than {MAX_YAML_DEPTH} deep; a split needs 3.")
        # BaseLoader leaves every value a string, so an id such as 0012 or 1e5 stays what it was.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None


def _read_keys(document: Any, path: Path) -> tuple[Fold, ...]:
    folds, room, unread, taken = [], MAX_KEYS, set(), set()
    for index, found in enumerate(document if isinstance(document, list) else [document]):
        fold = {name.casefold(): keys for name, keys in found.items()} if isinstance(found, dict) else {}
        if isinstance(found, dict) and len(fold) < len(found):
            raise InputError(f"{path}: fold {index} has keys that differ only in case. Keep one of each.")
        parts = _parts(fold, f"{path}: fold {index}")
        unread |= set(fold) - set(parts.values())
        if "test" not in parts:
            if lists := [name for name in fold if name in unread and isinstance(fold[name], list) and fold[name]]:
                raise InputError(
                    f"{path}: fold {index} has no test list, but has {listed(lists)}. Name the test videos `test`."
                )
            parts["test"] = parts.pop("val")
            taken.add(parts["test"])
        for name in parts.values():
            if not isinstance(fold[name], list) or not all(isinstance(key, str) for key in fold[name]):
                raise InputError(f"{path}: {name} of fold {index} should be a list of names such as video_1.")
            room -= len(fold[name])
        if room < 0:  # YAML's aliases let a small file repeat a long list many times
            raise InputError(f"{path} has more than the limit of {MAX_KEYS:,} keys.")
        folds.append(Fold(*(_keys(fold[parts[part]]) if part in parts else () for part in ("train", "val", "test"))))
    if taken:
        log.warning(
            "%s has no test list, so `%s` was taken as the test. It must not have chosen the epoch.", path, min(taken)
        )
    _name_unread(unread, path)
    return tuple(folds)


def _parts(fold: dict[str, Any], where: str) -> dict[str, str]:
    """The fold's own name for train, val and test."""
    parts: dict[str, str] = {}
    for name in fold:
        match = _PART_NAME.fullmatch(name)
        if match and (first := parts.setdefault(match[1].replace("dev", "val"), name)) != name:
            raise InputError(f"{where} has both {first} and {name}. Keep one.")
    if "train" not in parts or len(parts) < 2:
        raise InputError(f"{where} should have train_keys and test_keys; found {listed(fold, 5) or 'neither'}.")
    if unknown := [name for name in fold if name.endswith("keys") and name not in parts.values()]:
        raise InputError(f"{where} has {listed(unknown)}. The lists that are read: train_keys, val_keys, test_keys.")
    return parts


def _keys(names: list[str]) -> tuple[str, ...]:
    """Turn file names into keys: `feats/Jumps.pt` gives `Jumps`. A folder is kept only if it names a dataset."""
    keys = []
    for name in names:
        stem, is_file = _FEATURE_SUFFIX.subn("", name)
        keys.append(last_name(stem) if is_file and named_dataset(stem) is None else stem)
    return tuple(keys)


def _name_unread(keys: set[str], path: Path) -> None:
    if keys:
        log.warning("%s: these keys are not read: %s.", path, listed(sorted(keys)))


def _community_stem(dataset: str) -> str:
    """The name that existing training code knows the dataset's h5 by."""
    return dataset_spec(dataset).info.community_file or dataset


def _keys_text(split: Split, as_yaml: bool, hold_out: bool) -> str:
    import yaml

    one_dataset = split.datasets == (split.dataset,)

    def spell(dataset: str, video: str) -> str:
        if as_yaml:
            return f"../datasets/{_community_stem(dataset)}.h5/{video}"
        return video if one_dataset else f"{_community_stem(dataset)}/{video}"

    folds = []
    for fold in split.folds:
        parts = {"train_keys": fold.train, "val_keys": fold.validation} if hold_out else {"train_keys": fold.training}
        parts["test_keys"] = fold.test
        folds.append({name: [spell(*split_key(key)) for key in keys] for name, keys in parts.items()})
    return yaml.safe_dump(folds) if as_yaml else json_text(folds, indent=4)


def _is_csta(head: bytes) -> bool:
    return re.search(rb'^"?[\w.-]+/split\d+/', head, re.IGNORECASE | re.MULTILINE) is not None


def _read_csta(path: Path) -> tuple[Fold, ...]:
    folds: dict[int, Fold] = {}
    for number, saved in enumerate(read_text(path).splitlines(), 1):
        line = saved.replace('"', "").strip(f" {_SEPARATORS}")
        if not line or line.startswith(("#", "//")) or (not folds and "/split" not in line.casefold()):
            continue
        match = _LINE.fullmatch(line)
        if match is None or int(match[2]) in folds:
            raise InputError(f"{path}, line {number}: expected Dataset/split<k>/train,.../test,... with a new k.")
        train, test = (
            tuple(f"{match[1]}/{video.strip()}" for video in re.split(f"[{_SEPARATORS}]", videos) if video.strip())
            for videos in match.group(3, 4)
        )
        folds[int(match[2])] = Fold(train, (), test)
    return tuple(folds[index] for index in sorted(folds))


def _csta_text(split: Split) -> str:
    if split.datasets != (split.dataset,):
        raise InputError(f"CSTA's format holds one dataset, and {split.name!r} spans several. Use another.")
    if any(set(key) & set(f'"{_SEPARATORS}') for fold in split.folds for key in fold.training + fold.test):
        raise InputError("CSTA's format cannot hold video names with commas, semicolons or quotes. Use another.")
    title = builtin_catalog(split.dataset).info.title if split.dataset in builtin_names() else split.dataset

    def videos(keys: tuple[str, ...]) -> str:
        return ",".join(split_key(key)[1] for key in keys)

    return "".join(f"{title}/split{i}/{videos(f.training)}/{videos(f.test)}\n" for i, f in enumerate(split.folds))


def read_split_file(path: Path, dataset: str) -> Split:
    check_size(path)
    head = first_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n")
    if _is_csta(head):
        split = Split("custom", dataset, _read_csta(path))
    else:
        # Drop leading comments but keep their line ends, so that a message names the right line.
        text = _LEADING_COMMENTS.sub(lambda found: "\n" * found[0].count("\n"), read_text(path), count=1)
        document = parse_json(text, path) if text.lstrip().startswith(("[", "{")) else _read_yaml(path)
        if isinstance(document, dict) and {"folds", "format"} & set(document):
            split = _read_own(document, path, dataset)
        else:
            folds = _read_keys(document, path)
            held_out = all(fold.validation for fold in folds)
            split = Split("custom", dataset, folds, RESERVED if held_out else {}, held_out)
    if not split.folds or not all(fold.test for fold in split.folds):
        raise InputError(f"{path} has no folds, or a fold without test videos.")
    return split


def split_text(split: Split, format: str = "vsumbench", hold_out_validation: bool = False) -> str:
    if format not in FORMATS:
        raise unknown_name("split format", format, FORMATS)
    holding_out = option("hold_out_validation", True)
    if hold_out_validation and not all(fold.validation for fold in split.folds):
        raise InputError(f"A fold of the split {split.name!r} has no validation videos. Leave out {holding_out}.")
    if format == "vsumbench":
        return _own_text(split)
    if split.reserves_validation and all(fold.validation for fold in split.folds):
        if format == "csta":
            raise InputError(f"CSTA's format has no validation part, and {split.name!r} reserves one. Use another.")
        hold_out_validation = True
    if not hold_out_validation and any(fold.validation for fold in split.folds):
        way_out = "This format cannot hold them out" if format == "csta" else f"{holding_out} writes them as val_keys"
        log.warning(
            "The validation videos are written as training videos, so they cannot choose an epoch. %s.", way_out
        )
    if format != "csta":
        return _keys_text(split, format == "dsnet", hold_out_validation)
    if hold_out_validation:
        raise InputError(f"CSTA's format has no validation part. Use another, or leave out {holding_out}.")
    return _csta_text(split)


def write_split(
    split: Split,
    path: PathLike,
    format: SplitFormat = "vsumbench",
    *,
    hold_out_validation: bool = False,
    replace: bool = False,
) -> None:
    """Write a split in vsumbench's format, or in the format that a paper's code reads.

    Most papers' code has no validation part. So in a paper's format, validation videos are written as training videos.
    A benchmark's own validation part, and a file's `val_keys`, are always written as `val_keys`.

    Args:
        split: The split, as `load_split` or `make_split` returns it.
        path: The file to write. An earlier output is overwritten, unless it was edited.
        format: `"vsumbench"`; `"vasnet"`, `"pgl-sum"` or `"sspvs"` for JSON; `"dsnet"` for YAML; or `"csta"` for text.
        hold_out_validation: In a paper's format, write the validation videos as `val_keys`. CSTA's has no such list.
        replace: Also overwrite any other file.

    Raises:
        InputError: The format cannot hold this split, or another file is in the way.

    Example:
        ```python
        split = vb.load_split("canonical", "demo")
        vb.write_split(split, "demo_splits.json", "pgl-sum", hold_out_validation=True)
        ```
    """
    file = OutputFile(Path(path), "write_split", replace)
    file.write(split_text(split, format, hold_out_validation))
