"""Which of a run's videos are scored, in which fold, and whether they were held out from its training.

Evidence of a leak is refused here, for every command.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.catalog import builtin_catalog, catalogued_names, id_text, named_dataset
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, VsumbenchError, counted, listed, option
from vsumbench.core.predictions import Failed, Predictions
from vsumbench.core.provenance import HeldOut, Identities, Provenance, leaks, weakest
from vsumbench.core.spec import builtin_names
from vsumbench.core.split import Split, split_key
from vsumbench.core.video import STEP_FRAMES
from vsumbench.formats.fields import LayoutError
from vsumbench.formats.video_keys import by_item, without_affixes
from vsumbench.scoring.answers import read_answers
from vsumbench.scoring.coverage import outside_authors_test, unanswered, with_authors_training_marked
from vsumbench.scoring.method import named_folds
from vsumbench.scoring.request import Request
from vsumbench.store.backings import is_builtin
from vsumbench.store.identity import identities
from vsumbench.store.library import dataset_finder
from vsumbench.store.named_splits import known_name, load_split

Folds = dict[int | None, dict[str, Any]]
LeftOut = dict[str, set[tuple[int | None, str]]]
"""(fold, video) pairs, by why they are not scored."""
_MISSING = Failed("missing")


class LackingError(InputError):
    """The predictions lack videos that the split scores."""


def align(given: Predictions, request: Request, notes: list[str], path: Path | None = None) -> Predictions:
    """Match predictions to the videos that are scored.

    The result holds answers, keyed by the split's folds and the dataset's ids. Its kind and `held_out` are set.
    What is left out is reported in `notes`. `path` is where the predictions were read: its names may tell their fold.
    """
    dataset, split = request.dataset, request.split
    if given.dataset not in (None, dataset.name) and is_builtin(dataset.name):
        raise InputError(f"{given.source} is for {given.dataset}, not {dataset.name}.")
    if split is not None:
        _refuse_another_split(given, split, request)
        given = _renumbered(given, fold_numbers(given.folds, split, given.source))
    left_out: LeftOut = defaultdict(set)
    offered = {index: _by_id(given, index, request, left_out) for index in given.folds}
    named = named_folds(path) if path and None in offered and not given.provenance.seen else set()
    if split is None:
        folds = _without_split(offered, given, named, request, left_out)
        if outside := outside_authors_test(folds, given, request):
            left_out["videos outside the part that the authors test on"] = outside
            folds = {fold: {id: ids[id] for id in ids if (fold, id) not in outside} for fold, ids in folds.items()}
        given = with_authors_training_marked(folds, given, request)
        notes += unanswered(folds, request)
    else:
        folds = _under_split(offered, given, named, split, request, left_out)
    notes += [f"Left out {counted(len(keys), 'prediction')} for {why}." for why, keys in left_out.items()]
    if not folds or not all(folds.values()):
        raise InputError(f"{given.source} has no labelled video of {dataset.name}. {' '.join(notes)}".strip())
    provenance = _with_held_out(given, offered, folds, request)
    if None in offered and len(folds) > 1 and provenance.held_out == "unchecked":
        notes.append(
            f"One set of predictions serves all {len(folds)} folds. That is fair only if no video's scores come "
            f"from a model that trained on it; for one fold's model, give {option('fold')}."
        )
    sources = given.fold_sources or (dict.fromkeys(folds, given.source) if None in offered else {})
    return read_answers(replace(given, folds=folds, provenance=provenance, fold_sources=sources), request, notes)


def fold_numbers(found: Iterable[int | None], split: Split, source: object) -> dict[int | None, int | None]:
    """The split's number for each of the predictions' folds, which may count from 1."""
    numbers, count = list(found), len(split.folds)
    if set(numbers) == set(range(1, count + 1)):
        return {number: number - 1 for number in numbers if number is not None}
    if extra := [number for number in numbers if number is not None and number not in range(count)]:
        raise InputError(f"{source} has fold {listed(extra)}; the split {split.name!r} has folds 0 to {count - 1}.")
    return {number: number for number in numbers}


def refuse_seen(what: object, seen: Identities, tested: Identities, advice: str) -> None:
    if found := leaks(seen, tested):
        raise InputError(
            f"{what} is refused: it was trained or pretrained on {counted(len(found), 'test video')} "
            f"({listed(found, 3)}). {advice}"
        )


def _renumbered(given: Predictions, numbers: Mapping[int | None, int | None]) -> Predictions:
    def renumber(by_fold: Mapping[int | None, Any]) -> dict[int | None, Any]:
        return {numbers.get(fold, fold): value for fold, value in by_fold.items()}

    provenance = replace(given.provenance, seen=renumber(given.provenance.seen))
    return replace(given, folds=renumber(given.folds), fold_sources=renumber(given.fold_sources), provenance=provenance)


def _refuse_another_split(given: Predictions, split: Split, request: Request) -> None:
    """Canonical and augmented splits share their test videos, so only the provenance can tell them apart."""
    record, digest = given.provenance, given.provenance.split_digest
    if request.any_training:
        return
    if record.split and digest is None and record.split not in (split.name, known_name(split)):
        digest = "" if record.method else None  # a user's own note, such as "test", need not name a split
        with suppress(VsumbenchError):
            digest = load_split(record.split, request.dataset).digest
    if digest not in (None, split.digest):
        raise InputError(
            f"{given.source} was trained with the split {record.split}{f'#{digest}' if digest else ''}, not "
            f"{split.name}#{split.digest}. Give the split that it was trained with."
        )
    if not record.trained_on or record.split is not None:
        return
    allowed = sorted({split_key(key)[0] for fold in split.folds for key in fold.training})
    if allowed and sorted(record.trained_on) != allowed:
        raise InputError(
            f"{given.source} comes from training on {listed(record.trained_on)}; the split {split.name!r} trains on "
            f"{listed(allowed)}. Give that setting's split, or none."
        )


def _by_id(given: Predictions, fold: int | None, request: Request, left_out: LeftOut) -> dict[str, Any]:
    """One fold's predictions, keyed by the dataset's ids and in its order."""
    dataset, source = request.dataset, given.fold_sources.get(fold, given.source)
    catalog, labelled = dataset.catalog, set(dataset.catalog.labelled_ids)
    videos = {id_text(key): values for key, values in given.folds[fold].items()}
    if len(videos) < len(given.folds[fold]):
        raise InputError(f"{source} has an id both as a number and as text. Keep one of each.")
    videos = dict(by_item(videos, catalog, source))
    for key in [key for key in videos if key not in labelled]:
        if other := _other_dataset(key, dataset):
            left_out[f"videos of {other}"].add((fold, key))
            del videos[key]
    videos = dict(without_affixes(videos, catalog, request.column, given)) if videos else videos
    spellings: dict[str, list[str]] = defaultdict(list)
    unknown = []
    for key in videos:
        if (id := key if key in labelled else catalog.find(key)) is None:
            unknown.append(key)
        else:
            spellings[id].append(key)
    if unknown:
        hint = fitting_dataset(given, dataset) or f"Its videos are {listed(catalog.ids, 3)}."
        raise LayoutError(f"{source}: {dataset.name} has no video {listed(unknown)}. {hint}")
    if twice := [f"{id} (as {' and '.join(keys)})" for id, keys in spellings.items() if len(keys) > 1]:
        raise InputError(f"{source} has the same video twice: {listed(twice)}. Keep one of each.")
    return {id: videos[spellings[id][0]] for id in catalog.ids if id in spellings}


def _other_dataset(key: str, dataset: Dataset) -> str | None:
    """The dataset that a key's nearest level names, as in `datasets/TVSum/videos/video_1`, if it is not this one."""
    levels = re.split(r"[/\\]", key)[:-1]
    # Further up, a level is a dataset only by its very name: `tvsum_model` may hold another dataset's videos.
    names = (
        named_dataset(f"{level}/")
        for level in levels[-1:] + [up for up in levels[-2::-1] if up.casefold() in builtin_names()]
    )
    other = next(filter(None, names), dataset.name)
    return other if other != dataset.name and (is_builtin(dataset.name) or key.startswith(f"{other}/")) else None


def _without_split(offered: Folds, given: Predictions, named: set[int], request: Request, left_out: LeftOut) -> Folds:
    labelled = set(request.dataset.catalog.labelled_ids)
    folds = {index: {id: raw for id, raw in videos.items() if id in labelled} for index, videos in offered.items()}
    if unlabelled := {(index, id) for index, videos in offered.items() for id in videos if id not in labelled}:
        left_out["videos without annotations"] = unlabelled
    if request.failed and _is_for_whole_dataset(folds, given, request.dataset):
        folds = {None: {id: folds[None].get(id, _MISSING) for id in request.dataset.catalog.labelled_ids}}
    sets = [set(videos) for videos in folds.values()]
    # Test folds are small and differ. Folds that all hold the same videos, or most of them, hold training videos too.
    alike = len(sets) > 1 and all(videos == sets[0] for videos in sets)
    large = any(one & other and 2 * len(one) > len(labelled) for one, other in combinations(sets, 2))
    whole = (named or None not in folds) and labelled in sets
    if (alike or large or whole) and not (given.provenance.seen or given.provenance.split or request.include_seen):
        raise InputError(
            f"{given.source} has a fold with {max(map(len, sets))} of {len(labelled)} videos, so it holds scores of "
            f"that fold's training videos too. Give {option('split')}, to score the test videos alone."
        )
    if request.fold is not None and request.fold not in folds:
        raise InputError(f"{given.source} has no fold {request.fold}. For a file of one fold, add {option('split')}.")
    return folds if request.fold is None else {request.fold: folds[request.fold]}


def _is_for_whole_dataset(folds: Folds, given: Predictions, dataset: Dataset) -> bool:
    """Whether the videos without an answer are missing, and not left out for training or in another part."""
    if list(folds) != [None] or any(given.provenance.seen.values()) or any(dataset.catalog.subsets):
        return False
    return 2 * len(folds[None]) > len(dataset.catalog.labelled_ids)


def _under_split(
    offered: Folds, given: Predictions, named: set[int], split: Split, request: Request, left_out: LeftOut
) -> Folds:
    wanted = range(len(split.folds)) if request.fold is None else [request.fold]
    keys = {index: getattr(split.fold(index), request.part) for index in wanted}
    if not all(keys[index] and {split_key(key)[0] for key in keys[index]} == {split.dataset} for index in wanted):
        raise LackingError(f"The split {split.name!r} has no validation part within {split.dataset}.")
    scored = {index: [split_key(key)[1] for key in keys[index]] for index in wanted}
    found = {index: offered.get(index, offered.get(None, {})) for index in wanted}
    lacking = {index: [id for id in scored[index] if id not in found[index]] for index in wanted}
    n_lacking, n_scored = (sum(map(len, each.values())) for each in (lacking, scored))
    if n_lacking and (n_lacking == n_scored or not (request.failed or given.failed)):
        whole = [index for index, ids in lacking.items() if not ids]
        hint = f"To score one fold alone, add {option('fold', whole[0])}." if whole else "Was it made with this split?"
        if 2 * n_lacking < n_scored and all(found.values()):
            hint += f" If the method gave no answer for them, {option('failed', 'flat')} counts them as failed."
        details = "; ".join(f"fold {index}: {listed(ids)}" for index, ids in lacking.items() if ids)
        raise LackingError(
            f"{given.source} lacks {request.part} videos of the split {split.name!r}, {n_lacking:,} of "
            f"{n_scored:,} ({details}). {hint}"
        )
    used = {(index if index in offered else None, id) for index in wanted for id in scored[index]}
    if extra := {(index if index in offered else None, id) for index in wanted for id in found[index]} - used:
        training = {split_key(key)[1] for index in wanted for key in split.fold(index).training}
        all_training = request.part == "test" and all(id in training for _, id in extra)
        left_out["training videos" if all_training else f"videos outside the {request.part} part"] = extra
    if named and min(named) < max(len(split.folds), 10) and (len(wanted) > 1 or (extra and wanted[0] not in named)):
        raise InputError(
            f"{given.source} is named as fold {max(named)} (from 0), whose model trained on the other folds' test "
            f"videos. Give the folder of all folds, or {option('fold', max(named))}. If it merges all folds, rename it."
        )
    return {index: {id: found[index].get(id, _MISSING) for id in scored[index]} for index in wanted}


def _with_held_out(given: Predictions, offered: Folds, folds: Folds, request: Request) -> Provenance:
    """The provenance, with `held_out` set to what its record or the files show. A leak is refused."""
    record, dataset = given.provenance, request.dataset
    records = {index: record.seen_in(index) for index in folds} if request.part == "test" else {}
    complete = bool(records) and None not in records.values()
    advice = (
        f"Score videos that it did not see. {option('include_seen', True)} scores these anyway, and marks the result."
    )
    try:
        for index, recorded in records.items():
            if seen := recorded or _whole_datasets(record.trained_on, dataset):
                source = given.fold_sources.get(index, given.source)
                refuse_seen(source, seen, identities(dataset, folds[index]), request.leak_advice or advice)
        if record.includes_seen and not complete:
            raise InputError(
                f"{given.source} is refused: it has scores of videos that its model was trained on. "
                f"{request.leak_advice or advice}"
            )
    except InputError:
        if not request.include_seen:
            raise
        return replace(record, held_out="unchecked", includes_seen=True)
    held_out: HeldOut = "checked"
    if not complete:
        held_out = "implied" if _implied(offered, folds, request) else "unchecked"
    return replace(record, held_out=weakest(record.held_out, held_out), includes_seen=False)


def _whole_datasets(names: Iterable[str], tested: Dataset) -> Identities:
    """A record that names only datasets counts all their videos as seen. `predict` leaves out the tested one's."""
    seen: dict[str, list[str]] = {}
    for name in names:
        if name != tested.name and (other := dataset_finder(tested)(name)) is not None:
            seen |= identities(other, other.catalog.labelled_ids)
    return seen


def _implied(offered: Folds, folds: Folds, request: Request) -> bool:
    """Whether each fold has its own predictions, and they hold none of that fold's training videos."""
    split = request.split
    if split is None or request.part != "test" or (None in offered and len(folds) > 1):
        return False
    for index in folds:
        training, prefix = split.fold(index or 0).train, f"{split.dataset}/"
        given = {prefix + id for id in offered.get(index, offered.get(None, {}))}
        # Where a fold trains on no video of the dataset, any model's predictions would look like this.
        if not any(key.startswith(prefix) for key in training) or not given.isdisjoint(training):
            return False
    return True


def fitting_dataset(predictions: Predictions, dataset: Dataset) -> str | None:
    """Advice that names another built-in dataset, if every key and length fits it."""

    def fits(entry: Mapping[str, Any], values: Any) -> bool:
        frames = entry.get("n_frames", 0)
        length = len(values) if isinstance(values, list) and len(values) > 1 else np.asarray(values, dtype=object).size
        return frames > 0 and length in (frames, -(-frames // STEP_FRAMES))

    pairs = [pair for videos in predictions.folds.values() for pair in videos.items()]
    for name in catalogued_names():
        catalog = builtin_catalog(name)
        if name != dataset.name and all(
            (id := catalog.find(str(key))) and fits(catalog.entries[id], values) for key, values in pairs
        ):
            return f"The names and lengths fit {catalog.info.title}: use {option('dataset', name)}."
    return None
