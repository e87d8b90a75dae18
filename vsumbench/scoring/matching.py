"""Which of the predictions' videos are scored, in which fold, and under which id."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vsumbench.core.catalog import builtin_catalog, builtin_names, named_dataset
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.predictions import Predictions
from vsumbench.core.split import Split, split_key
from vsumbench.core.video import STEP_FRAMES
from vsumbench.formats.prediction_folders import named_fold

Folds = dict[int | None, dict[str, Any]]


def match(predictions: Predictions, dataset: Dataset, split: Split | None, fold: int | None, notes: list[str]) -> Folds:
    """{fold: {video id: values}}. What is left out goes into `notes`."""
    if predictions.dataset not in (None, dataset.name) and dataset.name in builtin_names():
        raise InputError(f"{predictions.source} is for {predictions.dataset}, not {dataset.name}.")
    left_out: dict[str, set[tuple[int | None, str]]] = defaultdict(set)
    folds = {index: _by_id(predictions, index, dataset, left_out) for index in predictions.folds}
    if split is not None:
        folds = _under_split(folds, split, fold, predictions, left_out, notes)
    elif fold is not None:
        if fold not in folds:
            raise InputError(f"{predictions.source} has no fold {fold}. For a file of one fold, add --split.")
        folds = {fold: folds[fold]}
    notes += [f"Left out {counted(len(keys), 'prediction')} for {why}." for why, keys in left_out.items()]
    if not folds or not all(folds.values()):
        raise InputError(f"{predictions.source} has no labelled video of {dataset.name}. {' '.join(notes)}".strip())
    return folds


def _by_id(
    predictions: Predictions,
    fold: int | None,
    dataset: Dataset,
    left_out: dict[str, set[tuple[int | None, str]]],
) -> dict[str, Any]:
    catalog, videos = dataset.catalog, predictions.folds[fold]
    labelled, builtin = set(catalog.labelled_ids), dataset.name in builtin_names()
    spellings: dict[str, list[str]] = defaultdict(list)
    unknown = []
    for key in videos:
        if not isinstance(key, str):
            raise InputError(f"{predictions.source}: a key should name a video, such as 'video_1'; found {key!r}.")
        other = None if key in labelled else named_dataset(key)
        if other not in (None, dataset.name) and (builtin or key.startswith(f"{other}/")):
            left_out[f"videos of {other}"].add((fold, key))
        elif (id := key if key in labelled else catalog.find(key)) is None:
            unknown.append(key)
        elif id in labelled:
            spellings[id].append(key)
        else:
            left_out["videos without annotations"].add((fold, key))
    if unknown:
        hint = fitting_dataset(predictions, dataset) or f"Its videos are {listed(catalog.ids, 3)}."
        raise InputError(f"{predictions.source}: {dataset.name} has no video {listed(unknown)}. {hint}")
    refuse_twice(spellings, predictions.source)
    return {id: videos[spellings[id][0]] for id in catalog.labelled_ids if id in spellings}


def refuse_twice(spellings: Mapping[str, list[str]], source: str) -> None:
    """`spellings` has the keys that name each video."""
    if twice := [f"{id} (as {' and '.join(keys)})" for id, keys in spellings.items() if len(keys) > 1]:
        raise InputError(f"{source} has the same video twice: {listed(twice)}. Keep one of each.")


def split_fold_numbers(found: Iterable[int | None], split: Split, source: object) -> dict[int | None, int | None]:
    """The split's number for each of the predictions' folds, which may count from 1."""
    numbers, count = list(found), len(split.folds)
    if set(numbers) == set(range(1, count + 1)):
        return {number: number - 1 for number in numbers if number is not None}
    if extra := [number for number in numbers if number is not None and number not in range(count)]:
        raise InputError(f"{source} has fold {listed(extra)}; the split {split.name!r} has folds 0 to {count - 1}.")
    return {number: number for number in numbers}


def _under_split(
    folds: Folds,
    split: Split,
    only: int | None,
    predictions: Predictions,
    left_out: dict[str, set[tuple[int | None, str]]],
    notes: list[str],
) -> Folds:
    numbers = split_fold_numbers(folds, split, predictions.source)
    folds = {numbers[number]: videos for number, videos in folds.items()}
    wanted = range(len(split.folds)) if only is None else [only]
    tests = {index: [split_key(key)[1] for key in split.fold(index).test] for index in wanted}
    given = {index: folds.get(index, folds.get(None, {})) for index in wanted}
    lacking = {index: [id for id in tests[index] if id not in given[index]] for index in wanted}
    if any(lacking.values()):
        whole = [index for index, ids in lacking.items() if not ids]
        hint = f" To score one fold alone, add --fold {whole[0]}." if whole else " Was it made with this split?"
        details = "; ".join(f"fold {index}: {listed(ids)}" for index, ids in lacking.items() if ids)
        raise InputError(f"{predictions.source} lacks test videos of the split {split.name!r} ({details}).{hint}")
    tested = {(index if index in folds else None, id) for index in wanted for id in tests[index]}
    offered = {(index if index in folds else None, id) for index in wanted for id in given[index]}
    if offered - tested:
        left_out["training videos"] = offered - tested
    if None in folds and len(wanted) > 1:
        if (named := named_fold(predictions.source)) in range(len(wanted) + 1):
            raise InputError(
                f"{predictions.source} is named as fold {named}, whose model trained on the other folds' test videos. "
                "Give the folder of all folds, or choose its fold with --fold (from 0)."
            )
        notes.append(
            f"One set of predictions serves all {len(wanted)} folds. That is fair only if no video's scores come "
            "from a model that trained on it; for one fold's model, give --fold."
        )
    return {index: {id: given[index][id] for id in tests[index]} for index in wanted}


def fitting_dataset(predictions: Predictions, dataset: Dataset) -> str | None:
    """Advice that names another built-in dataset, if every key and length fits it."""

    def fits(entry: Mapping[str, Any], values: Any) -> bool:
        frames = entry.get("n_frames", 0)
        length = np.asarray(values, dtype=object).size if isinstance(values, list) else np.size(values)
        return frames > 0 and length in (frames, -(-frames // STEP_FRAMES))

    pairs = [pair for videos in predictions.folds.values() for pair in videos.items()]
    for name in builtin_names():
        catalog = builtin_catalog(name)
        if name != dataset.name and all(
            (id := catalog.find(str(key))) and fits(catalog.entries[id], values) for key, values in pairs
        ):
            return f"The names and lengths fit {catalog.info.title}: use --dataset {name}."
    return None
