"""A method's output, on disk or in memory: a run for each seed, each with folds and epochs."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from vsumbench.core.catalog import Catalog
from vsumbench.core.choices import Kind
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import HELD_OUT, Provenance
from vsumbench.core.split import Split, split_key
from vsumbench.formats.prediction_files import read_file
from vsumbench.formats.prediction_folders import Epochs, contents_of, no_files, seeds_of, several_files
from vsumbench.formats.run_folder import PREDICTIONS, RECORD, SPLIT, read_record, recorded_config
from vsumbench.formats.video_keys import by_item
from vsumbench.scoring.signature import Signature
from vsumbench.store.named_splits import load_split

# The name of one fold, unlike `5-fold-1e-4`, `folds0-4` or `oof_fold5`.
_ONE_FOLD = re.compile(
    r"(?!.*(?:oof|merged))(|.*?[^a-z0-9])(?<!^\d.)k?(?:split|fold)[ _-]?(\d{1,2})(?!\d|-\d\b)(.*)", re.IGNORECASE
)


@dataclass(frozen=True)
class Run:
    """The output of one seed: its files by fold (under None if it has no folds), or predictions in memory."""

    path: Path | None
    files: Mapping[int | None, Epochs] = field(default_factory=dict, repr=False)
    given: Predictions | None = None
    seed: int | None = None  # as its folder is named
    column: str | None = None
    kind: Kind | None = None  # as the user declared it, which tells the field to read
    parts: Sequence[Epochs] = field(default=(), repr=False)  # files or folders without a number that may be folds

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

    def read_pooled(self) -> Predictions:
        """As `read`, but it also pools files that may be folds. That is enough to tell which videos a run has."""
        if not self.parts:
            return self.read()
        parts = self._read_parts()
        return replace(parts[0], folds={None: {key: row for part in parts for key, row in _only_fold(part).items()}})

    def with_folds_of(self, split: Split, catalog: Catalog) -> "Run":
        """If each unnumbered file or folder has the test videos of another fold, they are those folds."""
        if not self.parts or len(split.folds) < max(len(self.parts), 2):
            return self
        tests = [{split_key(key)[1] for key in fold.test} for fold in split.folds]
        files: dict[int | None, Epochs] = {}
        for epochs, part in zip(self.parts, self._read_parts(), strict=True):
            ids = set(map(catalog.find, by_item(_only_fold(part), catalog, part.source)))
            fitting = [fold for fold, test in enumerate(tests) if test <= ids]
            fitting = fitting or [fold for fold, test in enumerate(tests) if 2 * len(test & ids) > len(test)]
            if len(fitting) != 1 or fitting[0] in files:
                return self
            files[fitting[0]] = epochs
        return replace(self, files=dict(sorted(files.items())), parts=())

    def _read_parts(self) -> list[Predictions]:
        return [replace(self, files={None: epochs}, parts=()).read() for epochs in self.parts]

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
        assert self.path is not None
        if not files:
            raise no_files(self.path)
        parts = [read_file(file, self.column, self.kind) for file in files]
        if len(parts) == 1:
            return parts[0]
        videos = {key: values for part in parts for key, values in part.folds.get(None, {}).items()}
        if len(videos) != len(parts) or any(len(part.folds.get(None, ())) != 1 for part in parts):
            raise several_files(self.path, files)
        return replace(_shared_by(parts, Path(os.path.commonpath(files))), folds={None: videos})

    def _with_record(self, predictions: Predictions) -> Predictions:
        """Predictions of version 1 have no digest of their features, so take it from the run's record."""
        if predictions.provenance.features_digest is None:
            match recorded_config(self.folder):
                case {"features": {"digest": str(digest)}}:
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
        InputError: A folder mixes seeds or folds with other runs, or holds a run that has not finished.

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
    found = [pair for path in map(Path, items) for pair in seeds_of(path)]
    if len({path.resolve() for _, path in found}) < len(found):
        raise InputError("Give each run's predictions once.")
    runs = []
    for seed, path in found:
        files, parts = contents_of(path, column)
        runs.append(Run(path, files, seed=seed, column=column, parts=parts))
    return Method(tuple(runs), Path(items[0]))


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
        elif name == "settings_choice":
            shared[name] = "test" if "test" in values else None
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


def _only_fold(predictions: Predictions) -> Mapping[str, Any]:
    if len(predictions.folds) > 1:
        raise InputError(f"{predictions.source} has folds of its own. Score it by itself.")
    return next(iter(predictions.folds.values()))


def _shared_by(parts: list[Predictions], folder: Path | None) -> Predictions:
    """The kind, dataset, time base and provenance that the files of one run share. The caller sets the folds."""
    parts = [part for part in parts if not part.has_only_failed] or parts
    bases = [part.time_base for part in parts]
    if len({(p.kind, p.unit, p.dataset, p.time_base and (p.time_base.unit, p.time_base.size)) for p in parts}) > 1:
        raise InputError(f"The files in {folder} differ in kind, dataset or time base. Score them separately.")
    starts = {id: first for base in bases if base for id, first in base.listed.items()}
    time_base = replace(bases[0], listed=starts) if bases[0] else None
    provenance = shared_provenance([part.provenance for part in parts], folder)
    return replace(parts[0], source=str(folder), time_base=time_base, provenance=provenance)
