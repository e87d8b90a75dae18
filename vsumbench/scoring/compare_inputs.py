"""The methods of a comparison: their names, and their runs scored on the same videos."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike
from vsumbench.core.result import Result
from vsumbench.core.split import Split
from vsumbench.formats.prediction_folders import RUN_PREDICTIONS
from vsumbench.scoring.epochs import BEST_ON_TEST, parse_epoch
from vsumbench.scoring.evaluate import AnyPredictions, evaluate
from vsumbench.scoring.markup import one_line
from vsumbench.scoring.measures import MEASURES
from vsumbench.scoring.runs import find_runs

Method = AnyPredictions | Result | Sequence[Result]
Methods = Mapping[str, Method] | Sequence[PathLike]


def names_of(paths: Sequence[PathLike]) -> list[str]:
    """What tells the paths apart: `sum-ind/TVSum` and `mcsf/TVSum` give `sum-ind` and `mcsf`."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (a link keeps its own name)
    whole = [path.parent if path.name == RUN_PREDICTIONS else path for path in whole]
    bare = [path if path.is_dir() else path.with_name(path.stem) for path in whole]
    whole = bare if len(set(bare)) == len(set(whole)) else whole
    shared = set.intersection(*(set(path.parts) for path in whole)) if whole else set()
    own = [[part for part in path.parts if part not in shared] or [path.name] for path in whole]
    last = [parts[-1] for parts in own]
    names = last if len(set(last)) == len(set(whole)) else ["/".join(parts) for parts in own]
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered


def named(methods: Methods) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        if isinstance(methods, str | os.PathLike) or not all(isinstance(m, str | os.PathLike) for m in methods):
            raise InputError("Give a list of paths, or {name: predictions}.")
        methods = dict(zip(names_of(methods), methods, strict=True))
    found = {one_line(str(name), "A method's name"): method for name, method in methods.items()}
    if len(found) < len(methods):
        raise InputError(f"Two methods have the same name: {listed(map(repr, methods))}.")
    return found


def shared_split(
    methods: Mapping[str, Method], dataset: Dataset, split: Split | None, notes: list[str]
) -> Split | None:
    """The split to score under: the one given, or else the one that every run recorded."""
    paths = {name: method for name, method in methods.items() if isinstance(method, str | os.PathLike)}
    recorded = [(name, run.own_split(dataset)) for name, path in paths.items() for run in find_runs(path)]
    own = {found.digest: (name, found) for name, found in recorded if found is not None}
    for name, found in own.values():
        if split is not None and found.digest != split.digest:
            raise InputError(
                f"{name} was trained with the split {found.name}#{found.digest}, not {split.name}#{split.digest}. "
                "To compare settings that share their test videos, leave out --split."
            )
    if len(own) > 1:
        notes.append(f"Trained with different splits: {listed(f'{n} ({s.name})' for n, s in own.values())}.")
    elif own and split is None and len(paths) == len(methods) and all(found for _, found in recorded):
        return recorded[0][1]
    return split


def scored_runs(
    method: Method, dataset: Dataset, split: Split | None, epoch: int | str | None, options: Mapping[str, Any]
) -> tuple[list[Result], str | None]:
    """A result for each run, and which epoch they are of, for a folder of epochs."""
    if isinstance(method, Result):
        return [method], None
    given: Any = method
    if isinstance(method, list | tuple) and method and all(isinstance(each, Result) for each in method):
        return list(given), None
    scoring = {name: value for name, value in options.items() if name != "select_by"}
    if not isinstance(method, str | os.PathLike):
        return [evaluate(given, dataset, split=split, **scoring)], None
    epoch = parse_epoch(epoch)
    runs = [run.read(dataset, split, epoch, options) for run in find_runs(method)]
    taken = BEST_ON_TEST if any(predictions.meta.get("epoch") == "test" for predictions, _ in runs) else runs[0][1]
    return [evaluate(predictions, dataset, split=split, **scoring) for predictions, _ in runs], taken


def check_comparable(results: Mapping[str, Sequence[Result]], dataset: Dataset) -> None:
    """Signatures must be equal, but for the metrics that a method lacks."""
    measures = {measure.name for measure in MEASURES}
    first: dict[str, tuple[str, str, str]] = {}
    for name, result in ((name, result) for name, runs in results.items() for result in runs):
        if result.dataset != dataset.name:
            raise InputError(f"{name} was scored on {result.dataset}, not {dataset.name}.")
        parts = result.signature.split("|")
        signed = {part.partition(":")[0]: part for part in parts if part.partition(":")[0] in measures}
        for key, part in (signed | {"": "|".join(parts[:3])}).items():
            other, expected, signature = first.setdefault(key, (name, part, result.signature))
            if part != expected:
                raise InputError(
                    f"{other} and {name} were not scored on the same videos, folds and protocol:\n"
                    f"  {signature}\n  {result.signature}\nGive --split, and predictions for all its test videos."
                )
