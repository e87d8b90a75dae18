"""A method's output as it lies on disk or in memory: runs by seed, each with folds and epochs.

Nothing else knows the folders that predictions come in.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, option, spelled
from vsumbench.core.files import PathLike, explain_unreadable, visible
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import HELD_OUT, Provenance
from vsumbench.core.split import Split
from vsumbench.core.tables import warn_unread
from vsumbench.formats.companions import is_companion
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import PREDICTIONS, RECORD, SPLIT, check_finished, read_record, seed_folders
from vsumbench.store.named_splits import load_split

SUFFIXES = {".h5", ".hdf5", ".json", ".npy", ".npz", ".csv", ".tsv", ".parquet"}
RARER_SUFFIXES = {".mat", ".jsonl", ".ndjson"}  # beside any of the others, these are annotations or logs
_FOLD = re.compile(r"(?:^|[^a-z])k?(?:split|fold)s?[ _-]?(\d+)", re.IGNORECASE)
# Of one fold, and not `5-fold-1e-4`, `folds0-4` or `oof_fold5`.
_ONE_FOLD = re.compile(
    r"(?!.*(?:oof|merged))(|.*?[^a-z0-9])(?<!^\d.)k?(?:split|fold)[ _-]?(\d{1,2})(?!\d|-\d\b)(.*)", re.IGNORECASE
)
_EPOCH = re.compile(r"(.*?)((?:(?<=_)-)?\d+)")

Epochs = Mapping[int | None, Sequence[Path]]
"""A fold's files by epoch, or under None if it has no epochs."""


@dataclass(frozen=True)
class Run:
    """The output of one seed: files by fold (None if they are not divided by it), or predictions in memory."""

    path: Path | None
    files: Mapping[int | None, Epochs] = field(default_factory=dict, repr=False)
    given: Predictions | None = None
    seed: int | None = None  # as its folder is named
    column: str | None = None

    def epochs(self, fold: int | None) -> list[int]:
        return sorted(epoch for epoch in self.files[fold] if epoch is not None)

    @property
    def has_epochs(self) -> bool:
        return any(map(self.epochs, self.files))

    @property
    def folder(self) -> Path | None:
        """The folder in which `run` or `leaderboard export` wrote it, if either did."""
        folder = self.path.parent if self.path and self.path.name == PREDICTIONS else self.path
        return folder if folder and (folder / PREDICTIONS).is_file() else None

    def own_split(self, dataset: Dataset) -> Split | None:
        """The split that lies beside the predictions, if it is one of this dataset."""
        if self.folder is None or not (self.folder / SPLIT).is_file():
            return None
        from vsumbench.formats.split_files import read_split_file  # its models take a twentieth of a whole `score`

        split = read_split_file(self.folder / SPLIT, dataset.name)
        return load_split(split, dataset) if split.dataset == dataset.name else None

    def read(self, epoch: int | Mapping[int | None, int] | None = None) -> Predictions:
        """At one epoch, or at one for each fold. The default is each fold's last."""
        if self.given is not None:
            return self.given
        by_fold = epoch if isinstance(epoch, Mapping) else dict.fromkeys(self.files, epoch)
        parts = {fold: self._read_fold(fold, by_fold[fold]) for fold in self.files}
        if list(parts) == [None]:
            return self._with_record(parts[None])
        whole = _joined(list(parts.values()), self.path)
        seen = {fold: part.provenance.seen_in(next(iter(part.folds))) for fold, part in parts.items()}
        return replace(
            whole,
            folds={fold: _only_fold(part) for fold, part in parts.items()},
            provenance=replace(whole.provenance, seen={fold: keys for fold, keys in seen.items() if keys is not None}),
            fold_sources={fold: part.source for fold, part in parts.items()},
        )

    def _read_fold(self, fold: int | None, epoch: int | None) -> Predictions:
        epochs = self.epochs(fold)
        if epoch is not None and epoch not in epochs:
            where = self.path if fold is None else f"Fold {fold} of {self.path}"
            raise InputError(f"{where} has no epoch {epoch}. It has {listed(epochs, 20) or 'none'}.")
        if epoch is None and epochs and epochs[-1] < 0:
            raise InputError(f"{self.files[fold][epochs[-1]][0]} is of the untrained model, and no epoch follows it.")
        files = self.files[fold][max(epochs, default=None) if epoch is None else epoch]
        parts = [read_file(file, self.column) for file in files]
        if len(parts) == 1:
            return parts[0]
        videos: dict[str, Any] = {}
        for file, part in zip(files, parts, strict=True):
            if not _is_one_video(file, part):
                raise _several_files(file.parent, files)
            if file.stem in videos:
                raise InputError(f"{file.parent} has {file.stem} twice. Keep one file for each video.")
            videos |= _only_fold(part)
        return replace(_joined(parts, files[0].parent), folds={None: videos})

    def _with_record(self, predictions: Predictions) -> Predictions:
        """Predictions of version 1 left the features' digest to the run's record."""
        if predictions.provenance.features_digest is None and self.folder and (self.folder / RECORD).is_file():
            match read_record(self.folder):
                case {"config": {"features": {"digest": str(digest)}}}:
                    return replace(predictions, provenance=replace(predictions.provenance, features_digest=digest))
        return predictions


@dataclass(frozen=True)
class Method:
    runs: tuple[Run, ...]
    path: Path | None = None

    @property
    def has_epochs(self) -> bool:
        return any(run.has_epochs for run in self.runs)


Source = Method | Predictions | Mapping[str, Any] | Sequence[Mapping[str, Any]] | PathLike | Sequence[PathLike]


def read_method(source: Source, column: str | None = None) -> Method:
    """From a file, a folder of videos, epochs, folds or seeds, or a path for each seed; or from `Predictions`,
    {video: scores}, or a list of those with one for each fold. Files are read when they are scored."""
    if isinstance(source, Method):
        return source
    if isinstance(source, Predictions | Mapping):
        given = source if isinstance(source, Predictions) else Predictions({None: source})
        return Method((Run(None, given=given),))
    items: Any = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(items, Sequence) and all(isinstance(item, Mapping) for item in items):
        return read_method(Predictions(dict(enumerate(items))))
    if not isinstance(items, Sequence) or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(
            f"Predictions are {{video: scores}}, a list of those, or a path; found {type(source).__name__}."
        )
    found = [pair for path in map(Path, items) for pair in _seeds(path)]
    if len({path.resolve() for _, path in found}) < len(found):
        raise InputError("Give each run's predictions once.")
    runs = tuple(Run(path, _scan(path, column), seed=seed, column=column) for seed, path in found)
    return Method(runs, Path(items[0]))


def read_predictions(path: PathLike, epoch: int | None = None, *, column: str | None = None) -> Predictions:
    """Read one run's file or folder, of any known layout. Of a folder of epochs, the last is the default."""
    run, *others = read_method(path, column).runs
    if others:
        raise InputError(
            f"{path} holds several seeds. Give one of the folders in it: {listed(r.path for r in others)}."
        )
    if epoch is not None and not run.has_epochs:
        raise InputError(f"{path} is not a folder of epochs. Leave out {option('epoch')}.")
    return run.read(epoch)


def shared_provenance(records: Sequence[Provenance], where: object) -> Provenance:
    """What the files or seeds of one method have in common. They must not be of different methods."""
    if len(records) == 1:
        return records[0]
    shared: dict[str, Any] = {}
    for name in (each.name for each in fields(Provenance) if each.name != "seen"):
        first, *others = values = [getattr(record, name) for record in records]
        stated = [value for value in values if value is not None]
        if all(value == first for value in others):
            shared[name] = first
        elif name in ("includes_seen", "synthetic"):
            shared[name] = True
        elif name == "held_out" and None not in values:
            shared[name] = max(values, key=list(HELD_OUT).index)
        elif name not in ("seed", "validation_held_out") and (other := [v for v in stated if v != stated[0]]):
            raise InputError(
                f"The predictions in {where} differ in their {name.replace('_', ' ')} ({stated[0]!r} and "
                f"{other[0]!r}), so they are not one method's. Give them apart."
            )
    return Provenance(**shared)


def named_folds(path: Path) -> set[int]:
    """The folds, from 0, that a file may be of, if its name or that of a folder above it says that it is of one."""
    for depth, part in enumerate([path.absolute(), *path.absolute().parents]):
        match = _ONE_FOLD.fullmatch(part.name)
        # Further up, a long name is likelier a project's than a fold's.
        if match and (depth < 2 or len(re.findall(r"[ _]", match[1])) < 2):
            number, head = int(match[2]), part.name[: match.start(2)]
            zero, one, two = (part.with_name(f"{head}{n}{match[3]}").exists() for n in range(3))
            return {number} if zero else {number - 1} if one and two else {number, number - 1}
    return set()


def _seeds(path: Path) -> Sequence[tuple[int | None, Path]]:
    """The folders seed0, seed1, ... in a folder, or else the path itself."""
    found: Sequence[tuple[int | None, Path]] = seed_folders(path)
    if not found or (path / PREDICTIONS).is_file():
        found = [(None, path)]
    for _, run in found:
        folder = run.parent if run.name == PREDICTIONS else run
        check_finished(folder)
        if (folder / RECORD).is_file() and not (folder / PREDICTIONS).is_file():
            predict = spelled("vb.predict", "`vsumbench predict`")
            raise InputError(f"The run in {folder} has no test folds. Make predictions with {predict}.")
    return found


def _scan(path: Path, column: str | None) -> dict[int | None, Epochs]:
    if not path.is_dir():
        return {None: {None: [path]}}
    folders = [entry for entry in visible(path) if entry.is_dir() and _FOLD.search(entry.name)]
    folders = [folder for folder in folders if not is_companion(folder)] or folders
    if (path / PREDICTIONS).is_file():
        if folders:
            raise InputError(f"{path} has both {PREDICTIONS} and folders of folds. Give that file, or move it away.")
        return {None: {None: [path / PREDICTIONS]}}
    files = _candidates(path)
    if not folders and not (files and all(_FOLD.search(file.stem) for file in files)):
        return {None: _epochs(path, files, column)}
    by_fold: dict[int, list[Path]] = defaultdict(list)
    for entry in folders or files:
        by_fold[int(_FOLD.findall(entry.name)[-1])].append(entry)
    folds: dict[int | None, Epochs] = {}
    for fold, found in sorted(by_fold.items()):
        if len(found) > 1 and folders:
            raise InputError(f"{path} has fold {fold} twice: {listed(f.name for f in found)}. Keep one.")
        folds[fold] = _epochs(found[0], _fold_files(found[0]), column) if folders else _epochs(path, found, column)
    return folds


def _candidates(folder: Path) -> list[Path]:
    if (folder / PREDICTIONS).is_file():
        return [folder / PREDICTIONS]
    files = [file for file in visible(folder) if file.is_file() and file.suffix.casefold() in SUFFIXES | RARER_SUFFIXES]
    kept = [file for file in files if not is_companion(file)]
    kept = [file for file in kept if file.suffix.casefold() in SUFFIXES] or kept
    warn_unread([file.name for file in set(files) - set(kept)], folder)
    return kept


def _fold_files(folder: Path) -> list[Path]:
    """Those in a fold's folder, or in the one folder within it that has any, such as `results`."""
    if files := _candidates(folder):
        return files
    inner = [inside for inside in visible(folder) if inside.is_dir() and not is_companion(inside)]
    below = [files for files in map(_candidates, inner) if files]
    return below[0] if len(below) == 1 else []


def _epochs(folder: Path, files: list[Path], column: str | None) -> Epochs:
    if not files:
        inside = listed(entry.name for entry in visible(folder) if entry.is_dir())
        expected = f"Expected {listed(sorted(SUFFIXES | RARER_SUFFIXES), 20)}."
        unreadable = next(filter(None, map(explain_unreadable, visible(folder))), None)
        advice = f"Give one of the folders in it: {inside}." if inside else unreadable or expected
        raise InputError(f"{folder} has no prediction files and no split0, split1, ... folders. {advice}")
    numbered = {file: match for file in files if (match := _EPOCH.fullmatch(_FOLD.sub("", file.stem)))}
    # `video_1.json` and `SumMe_1.json` differ only in what they hold.
    if not numbered or _is_one_video(first := next(iter(numbered)), read_file(first, column)):
        return {None: files}
    epochs: dict[int | None, Sequence[Path]] = {int(match[2]): [file] for file, match in numbered.items()}
    names = {match[1].casefold() for match in numbered.values()}
    are_seeds = len(files) > 1 and any(name.rstrip("_- ").endswith(("seed", "run")) for name in names)
    if len(names) > 1 or len(epochs) < len(files) or are_seeds:
        raise _several_files(folder, files)
    return epochs


def _is_one_video(file: Path, predictions: Predictions) -> bool:
    return list(predictions.folds.get(None, ())) == [file.stem]


def _several_files(folder: Path, files: Sequence[Path]) -> InputError:
    return InputError(
        f"{folder} holds several files that are neither one per video nor the epochs of one run: "
        f"{listed(file.name for file in files)}. Give one file, or move the others away."
    )


def _only_fold(predictions: Predictions) -> Mapping[str, Any]:
    if len(predictions.folds) > 1:
        raise InputError(f"{predictions.source} has folds of its own. Score it by itself.")
    return next(iter(predictions.folds.values()))


def _joined(parts: list[Predictions], folder: Path | None) -> Predictions:
    """What the files of one run say together, apart from their scores."""
    bases = [part.time_base for part in parts]
    if len({(p.kind, p.dataset, p.time_base and (p.time_base.unit, p.time_base.size)) for p in parts}) > 1:
        raise InputError(f"The files in {folder} differ in kind, dataset or time base. Score them apart.")
    starts = {id: first for base in bases if base for id, first in base.listed.items()}
    time_base = replace(bases[0], listed=starts) if bases[0] else None
    provenance = shared_provenance([part.provenance for part in parts], folder)
    return replace(parts[0], source=str(folder), time_base=time_base, provenance=provenance)
