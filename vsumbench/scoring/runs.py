"""A method's output as one or several runs: a file, a folder of folds or epochs, or a folder of seeds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, visible
from vsumbench.core.predictions import Predictions, as_scores
from vsumbench.core.split import Split
from vsumbench.formats.prediction_folders import RUN_PREDICTIONS, scan
from vsumbench.scoring.epochs import BEST_ON_TEST, LAST, VALIDATION, choose_epochs
from vsumbench.scoring.matching import match
from vsumbench.scoring.outputs import is_summary
from vsumbench.store.named_splits import load_split

RUN_SPLIT = "split.json"
_SEED = re.compile(r"seed[ _-]?(\d{1,10})", re.IGNORECASE)


@dataclass(frozen=True)
class Run:
    path: Path
    seed: int | None = None  # as its folder is named

    def own_split(self, dataset: Dataset) -> Split | None:
        """The split that `vsumbench run` recorded beside the predictions."""
        folder = self.path.parent if self.path.name == RUN_PREDICTIONS else self.path
        recorded = (folder / RUN_SPLIT).is_file() and (folder / RUN_PREDICTIONS).is_file()
        return load_split(folder / RUN_SPLIT, dataset) if recorded else None

    def read(
        self, dataset: Dataset, split: Split | None, epoch: int | str | None, options: Mapping[str, Any]
    ) -> tuple[Predictions, str | None]:
        """The predictions and, if they come from a folder of epochs, which epoch that is.

        `epoch` is a number, last, validation or best-on-test. `options` are those of `evaluate`, and `select_by`.
        """
        folder = scan(self.path)
        if not folder.has_epochs:
            return folder.read(), None
        if epoch in (None, LAST):
            return folder.read(), LAST
        if isinstance(epoch, int):
            return folder.read(epoch), str(epoch)
        if epoch not in (VALIDATION, BEST_ON_TEST):
            raise InputError(f"An epoch is a number, {LAST} or {VALIDATION}; found {epoch!r}.")
        options = dict(options)
        choices = choose_epochs(folder, dataset, split, None, options.pop("select_by", None) or "f1", options)
        if epoch not in choices:
            raise InputError(
                f"No epoch of {self.path} can be chosen on validation videos: that takes a split with a "
                "validation part, and those videos' scores in every epoch's file."
            )
        return folder.read(choices[epoch].epochs), epoch


def find_runs(path: PathLike) -> list[Run]:
    """The folders seed0, seed1, ... in a folder, or else the path itself."""
    path = Path(path)
    inside = visible(path) if path.is_dir() and not (path / RUN_PREDICTIONS).is_file() else []
    seeds = sorted((int(m[1]), entry) for entry in inside if entry.is_dir() and (m := _SEED.fullmatch(entry.name)))
    runs = [Run(folder, seed) for seed, folder in seeds] or [Run(path)]
    for run in runs:
        if (run.path / "run.json").is_file() and not (run.path / RUN_PREDICTIONS).is_file():
            raise InputError(
                f"The run in {run.path} has not finished, or has no test folds. Give its `vsumbench run` command "
                "again; for a folder from `train`, make predictions with `vsumbench predict`."
            )
    return runs


def tested(predictions: Predictions, dataset: Dataset, split: Split | None, fold: int | None = None) -> Predictions:
    """Only what is scored: by the split's fold numbers and the videos' ids, as arrays, and of a stated kind."""
    folds = {
        index: {id: as_scores(values, f"{predictions.source}: {id}") for id, values in videos.items()}
        for index, videos in match(predictions, dataset, split, fold, []).items()
    }
    pairs = ((dataset[id], values) for videos in folds.values() for id, values in videos.items())
    kind = predictions.kind or ("summary" if is_summary(pairs) else "scores")
    return replace(predictions, folds=folds, kind=kind)
