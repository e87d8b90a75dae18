"""Folders of predictions: a file per video, per epoch or per fold, and folders of such folders."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike, visible
from vsumbench.core.predictions import Predictions
from vsumbench.formats.prediction_files import read_file

RUN_PREDICTIONS = "predictions.json"
SUFFIXES = {".h5", ".hdf5", ".json", ".npy", ".npz", ".csv", ".tsv", ".parquet"}
_FOLD = re.compile(r"(?:^|[^a-z])(?:split|fold)s?[ _-]?(\d+)", re.IGNORECASE)
_EPOCH = re.compile(r"(.*?)((?:(?<=_)-)?\d+)")

Epochs = Mapping[int | None, Sequence[Path]]


@dataclass(frozen=True)
class PredictionFolder:
    """The files of each fold and epoch. Either is None where the folder does not divide by it."""

    path: Path
    folds: Mapping[int | None, Epochs]

    def epochs(self, fold: int | None) -> list[int]:
        return sorted(epoch for epoch in self.folds[fold] if epoch is not None)

    @property
    def has_epochs(self) -> bool:
        return any(self.epochs(fold) for fold in self.folds)

    def read(self, epoch: int | Mapping[int | None, int] | None = None) -> Predictions:
        """At one epoch, or at one for each fold. The default is each fold's last."""
        if epoch is not None and not self.has_epochs:
            raise InputError(f"{self.path} is not a folder of epochs. Leave out --epoch.")
        by_fold = epoch if isinstance(epoch, Mapping) else dict.fromkeys(self.folds, epoch)
        parts = {fold: self.read_fold(fold, by_fold[fold]) for fold in self.folds}
        if list(parts) == [None]:
            return parts[None]
        folds = {fold: _only_fold(part) for fold, part in parts.items()}
        return replace(_agreed(list(parts.values()), self.path), folds=folds)

    def read_fold(self, fold: int | None, epoch: int | None) -> Predictions:
        epochs = self.epochs(fold)
        if epoch is not None and epoch not in epochs:
            where = self.path if fold is None else f"Fold {fold} of {self.path}"
            raise InputError(f"{where} has no epoch {epoch}. It has {listed(epochs, 20) or 'none'}.")
        if epoch is None and epochs and epochs[-1] < 0:
            raise InputError(f"{self.folds[fold][epochs[-1]][0]} is of the untrained model, and no epoch follows it.")
        files = self.folds[fold][max(epochs, default=None) if epoch is None else epoch]
        parts = [read_file(file) for file in files]
        if len(parts) == 1:
            return parts[0]
        videos: dict[str, Any] = {}
        for file, part in zip(files, parts, strict=True):
            if not _is_one_video(file, part):
                raise _several_files(file.parent, files)
            if file.stem in videos:
                raise InputError(f"{file.parent} has {file.stem} twice. Keep one file for each video.")
            videos |= _only_fold(part)
        return replace(_agreed(parts, files[0].parent), folds={None: videos})


def scan(path: PathLike) -> PredictionFolder:
    path = Path(path)
    if not path.is_dir():
        return PredictionFolder(path, {None: {None: [path]}})
    folders = [entry for entry in visible(path) if entry.is_dir() and _FOLD.search(entry.name)]
    if (path / RUN_PREDICTIONS).is_file():
        if folders:
            raise InputError(
                f"{path} has both {RUN_PREDICTIONS} and folders of folds. Give that file, or move it away."
            )
        return PredictionFolder(path, {None: {None: [path / RUN_PREDICTIONS]}})
    files = _candidates(path)
    if not folders and not (files and all(_FOLD.search(file.stem) for file in files)):
        return PredictionFolder(path, {None: _epochs(path, files)})
    by_fold: dict[int, list[Path]] = defaultdict(list)
    for entry in folders or files:
        by_fold[int(_FOLD.findall(entry.name)[-1])].append(entry)
    folds: dict[int | None, Epochs] = {}
    for fold, found in sorted(by_fold.items()):
        if len(found) > 1 and folders:
            raise InputError(f"{path} has fold {fold} twice: {listed(f.name for f in found)}. Keep one.")
        folds[fold] = _epochs(found[0], _candidates(found[0])) if folders else _epochs(path, found)
    return PredictionFolder(path, folds)


def named_fold(path: PathLike) -> int | None:
    """The fold that a file's name, or its folder's, says that it is of."""
    numbers = _FOLD.findall(Path(path).name) or _FOLD.findall(Path(path).parent.name)
    return int(numbers[-1]) if numbers else None


def read_predictions(path: PathLike, epoch: int | None = None) -> Predictions:
    """Read a file or folder of any known layout. Of a folder of epochs, the last is the default."""
    return scan(path).read(epoch)


def _candidates(folder: Path) -> list[Path]:
    if (folder / RUN_PREDICTIONS).is_file():
        return [folder / RUN_PREDICTIONS]
    return [file for file in visible(folder) if file.is_file() and file.suffix.casefold() in SUFFIXES]


def _epochs(folder: Path, files: list[Path]) -> Epochs:
    if not files:
        inside = listed(entry.name for entry in visible(folder) if entry.is_dir())
        advice = f"Give one of the folders in it: {inside}." if inside else f"Expected {listed(sorted(SUFFIXES))}."
        raise InputError(f"{folder} has no prediction files and no split0, split1, ... folders. {advice}")
    numbered = {file: match for file in files if (match := _EPOCH.fullmatch(_FOLD.sub("", file.stem)))}
    # `video_1.json` and `SumMe_1.json` differ only in what they hold.
    if not numbered or _is_one_video(first := next(iter(numbered)), read_file(first)):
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


def _agreed(parts: list[Predictions], folder: Path) -> Predictions:
    bases = [part.time_base for part in parts]
    if len({(p.kind, p.dataset, p.time_base and (p.time_base.unit, p.time_base.size)) for p in parts}) > 1:
        raise InputError(f"The files in {folder} differ in kind, dataset or time base. Score them apart.")
    starts = {id: first for base in bases if base for id, first in base.listed.items()}
    time_base = replace(bases[0], listed=starts) if bases[0] else None
    return replace(parts[0], source=str(folder), time_base=time_base)
