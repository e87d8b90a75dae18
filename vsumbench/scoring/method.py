"""A method's output, on disk or in memory: a run for each seed, each with folds and epochs.

Only this module knows how folders of predictions are laid out.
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
from vsumbench.core.files import PathLike, explain_unreadable, first_bytes, read_text, visible
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import HELD_OUT, Provenance
from vsumbench.core.split import Split
from vsumbench.core.tables import warn_unread
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.run_folder import PREDICTIONS, RECORD, SPLIT, check_finished, read_record, seed_folders
from vsumbench.scoring.signature import Signature
from vsumbench.store.named_splits import load_split

SUFFIXES = {".h5", ".hdf5", ".json", ".npy", ".npz", ".csv", ".tsv", ".parquet", ".mat", ".jsonl", ".ndjson"}
_LOG = re.compile(r"(?i)(rewards|config|(.*[_.-])?logs?)([_.-].*)?")
_FOLD = re.compile(r"(?:^|[^a-z])k?(?:split|fold)s?[ _-]?(\d+)", re.IGNORECASE)
# The name of one fold, unlike `5-fold-1e-4`, `folds0-4` or `oof_fold5`.
_ONE_FOLD = re.compile(
    r"(?!.*(?:oof|merged))(|.*?[^a-z0-9])(?<!^\d.)k?(?:split|fold)[ _-]?(\d{1,2})(?!\d|-\d\b)(.*)", re.IGNORECASE
)
_EPOCH = re.compile(r"(.*?)((?:(?<=_)-)?\d+)")

Epochs = Mapping[int | None, Sequence[Path]]
"""A fold's files by epoch, or under None if it has no epochs."""


@dataclass(frozen=True)
class Run:
    """The output of one seed: its files by fold (under None if it has no folds), or predictions in memory."""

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
        """The run's folder, if `run` or `leaderboard export` wrote it."""
        folder = self.path.parent if self.path and self.path.name == PREDICTIONS else self.path
        return folder if folder and (folder / PREDICTIONS).is_file() else None

    def own_split(self, dataset: Dataset) -> Split | None:
        """The split that lies beside the predictions, if it is one of this dataset."""
        if self.folder is None or not (self.folder / SPLIT).is_file():
            return None
        from vsumbench.formats.split_files import read_split_file  # its models take a twentieth of a whole `score`

        split = read_split_file(self.folder / SPLIT, dataset.name)
        return load_split(split, dataset) if split.dataset == dataset.name else None

    def own_protocol(self, dataset: str) -> str | None:
        """The protocol that `run` scored this folder under, if that was on this dataset."""
        if self.folder is None or not (self.folder / RECORD).is_file():
            return None
        signature = Signature(str(read_record(self.folder).get("signature")))
        return signature.protocol if signature.dataset == dataset else None

    def read(self, epoch: int | Mapping[int | None, int] | None = None) -> Predictions:
        """Read the predictions of one epoch, or of one epoch for each fold. The default is each fold's last."""
        if self.given is not None:
            return self.given
        by_fold = epoch if isinstance(epoch, Mapping) else dict.fromkeys(self.files, epoch)
        parts = {fold: self._read_fold(fold, by_fold[fold]) for fold in self.files}
        if list(parts) == [None]:
            return self._with_record(parts[None])
        whole = _shared_by(list(parts.values()), self.path)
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
            raise InputError(
                f"{self.files[fold][epochs[-1]][0]} comes from the untrained model, and there is no later epoch."
            )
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
        return replace(_shared_by(parts, files[0].parent), folds={None: videos})

    def _with_record(self, predictions: Predictions) -> Predictions:
        """Predictions of version 1 have no digest of their features, so take it from the run's record."""
        if predictions.provenance.features_digest is None and self.folder and (self.folder / RECORD).is_file():
            match read_record(self.folder):
                case {"config": {"features": {"digest": str(digest)}}}:
                    return replace(predictions, provenance=replace(predictions.provenance, features_digest=digest))
        return predictions


@dataclass(frozen=True)
class Method:
    """All the output of one method, with its seeds, folds and epochs. `read_method` returns one.

    `evaluate`, `score` and `compare` take a method wherever they take a path.

    Attributes:
        runs: One run for each seed. A run has `path`, `seed` and `epochs(fold)`, and `read(epoch)` returns its
            `Predictions`.
        path: The first path that was given, or None for predictions in memory.
    """

    runs: tuple[Run, ...]
    path: Path | None = None

    @property
    def has_epochs(self) -> bool:
        """Whether any run is a folder of epochs."""
        return any(run.has_epochs for run in self.runs)


Source = Method | Predictions | Mapping[str, Any] | Sequence[Mapping[str, Any]] | PathLike | Sequence[PathLike]


def read_method(source: Source, column: str | None = None) -> Method:
    """Find the seeds, folds and epochs in a method's output. The scores are read later, when they are needed.

    Args:
        source: A file; a folder of videos, epochs, folds or seeds; or a list of paths with one for each seed. It may
            also be a `Predictions`, `{video: scores}`, or a list of those dictionaries with one for each fold.
        column: The column or field of a file that holds the scores, if it has several or an unusual name.

    Returns:
        The method.

    Raises:
        InputError: A folder has no known layout, or holds a run that has not finished.

    Example:
        ```python
        scores = {video.id: video.gtscore for video in vb.load("demo")}
        for seed in (0, 1):
            vb.write_predictions(scores, f"mine/seed{seed}/predictions.json")
        method = vb.read_method("mine")
        print([run.seed for run in method.runs])  # [0, 1]
        ```
    """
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
    """Read the predictions of one run from a file or folder, in any known layout.

    A file is recognised by its content: h5, JSON, JSON Lines, NumPy, MATLAB, CSV, TSV or Parquet. Videos keep the
    names that the file gives them. Names, lengths and values are checked against a dataset when they are scored.

    Args:
        path: A file, or a folder of videos, epochs or folds.
        epoch: For a folder of epochs, the one to read. By default each fold's last.
        column: The column or field that holds the scores, if the file has several or an unusual name.

    Returns:
        The predictions. `folds` maps each fold's number to `{video: scores}`. Without folds, the one key is None.

    Raises:
        InputError: The path cannot be read, has no such epoch, or holds several seeds. Use `read_method` for seeds.

    Example:
        ```python
        import numpy as np

        np.savez("mine.npz", video_1=[0.1, 0.8, 0.3])
        print(vb.read_predictions("mine.npz").folds[None]["video_1"])  # [0.1 0.8 0.3]
        ```
    """
    run, *others = read_method(path, column).runs
    if others:
        raise InputError(
            f"{path} holds several seeds. Give one of the folders in it: {listed(r.path for r in others)}."
        )
    if epoch is not None and not run.has_epochs:
        raise InputError(f"{path} is not a folder of epochs. Leave out {option('epoch')}.")
    return run.read(epoch)


def shared_provenance(records: Sequence[Provenance], where: object) -> Provenance:
    """What the files or seeds of one method have in common. Records of different methods are refused."""
    if len(records) == 1:
        return records[0]
    shared: dict[str, Any] = {}
    for name in (each.name for each in fields(Provenance) if each.name != "seen"):
        values = [getattr(record, name) for record in records]
        stated = [value for value in values if value is not None]
        if all(value == values[0] for value in values[1:]):
            shared[name] = values[0]
        elif name in ("includes_seen", "synthetic"):
            shared[name] = True
        elif name == "held_out" and None not in values:
            shared[name] = max(values, key=list(HELD_OUT).index)
        elif name not in ("seed", "validation_held_out") and (other := [v for v in stated if v != stated[0]]):
            raise InputError(
                f"The predictions in {where} differ in their {name.replace('_', ' ')} ({stated[0]!r} and "
                f"{other[0]!r}), so they come from different methods. Score them separately."
            )
    return Provenance(**shared)


def named_folds(path: Path) -> set[int]:
    """If the name of a file or of a folder above it names a fold: the folds that it may mean, counted from 0."""
    for depth, part in enumerate([path.absolute(), *path.absolute().parents]):
        match = _ONE_FOLD.fullmatch(part.name)
        # Further up, a long name is more likely to name a project than a fold.
        if match and (depth < 2 or len(re.findall(r"[ _]", match[1])) < 2):
            number, head = int(match[2]), part.name[: match.start(2)]
            zero, one, two = (part.with_name(f"{head}{n}{match[3]}").exists() for n in range(3))
            if zero:  # the folds beside it show whether they count from 0 or from 1
                return {number}
            return {number - 1} if one and two else {number, number - 1}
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
    folders = [folder for folder in folders if not _LOG.fullmatch(folder.name)] or folders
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
    files = [file for file in visible(folder) if file.is_file() and file.suffix.casefold() in SUFFIXES]
    kept = [file for file in files if not _is_log(file)]
    warn_unread([file.name for file in set(files) - set(kept)], folder)
    return kept


def _is_log(file: Path) -> bool:
    """Also true for JSON without any list: settings or figures. But a numbered file may be an epoch that failed."""
    if _LOG.fullmatch(file.stem):
        return True
    head = first_bytes(file).lstrip()
    if not head.startswith(b"{") or b"[" in head or file.stem[-1:].isdigit():
        return False
    return "[" not in read_text(file)


def _fold_files(folder: Path) -> list[Path]:
    """The prediction files in a fold's folder, or else in its only subfolder that has any, such as `results`."""
    if files := _candidates(folder):
        return files
    inner = [inside for inside in visible(folder) if inside.is_dir() and not _LOG.fullmatch(inside.name)]
    below = [files for files in map(_candidates, inner) if files]
    return below[0] if len(below) == 1 else []


def _epochs(folder: Path, files: list[Path], column: str | None) -> Epochs:
    if not files:
        inside = listed(entry.name for entry in visible(folder) if entry.is_dir())
        expected = f"Expected {listed(sorted(SUFFIXES), 20)}."
        unreadable = next(filter(None, map(explain_unreadable, visible(folder))), None)
        advice = f"Give one of the folders in it: {inside}." if inside else unreadable or expected
        raise InputError(f"{folder} has no prediction files and no split0, split1, ... folders. {advice}")
    numbered = {file: match for file in files if (match := _EPOCH.fullmatch(_FOLD.sub("", file.stem)))}
    first = next(iter(numbered), None)
    # Only the content shows that `video_1.json` is a video and `SumMe_1.json` an epoch.
    if first is None or _is_one_video(first, read_file(first, column)):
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


def _shared_by(parts: list[Predictions], folder: Path | None) -> Predictions:
    """The kind, dataset, time base and provenance that the files of one run share. The caller sets the folds."""
    bases = [part.time_base for part in parts]
    if len({(p.kind, p.dataset, p.time_base and (p.time_base.unit, p.time_base.size)) for p in parts}) > 1:
        raise InputError(f"The files in {folder} differ in kind, dataset or time base. Score them separately.")
    starts = {id: first for base in bases if base for id, first in base.listed.items()}
    time_base = replace(bases[0], listed=starts) if bases[0] else None
    provenance = shared_provenance([part.provenance for part in parts], folder)
    return replace(parts[0], source=str(folder), time_base=time_base, provenance=provenance)
