"""Everything that `vsumbench score` shows of a file or folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed
from vsumbench.core.files import PathLike
from vsumbench.core.result import Result
from vsumbench.core.split import Split
from vsumbench.formats.prediction_folders import scan
from vsumbench.scoring.availability import check_scorable, wanted_metrics
from vsumbench.scoring.epochs import LAST, VALIDATION, EpochChoice, choose_epochs, parse_epoch
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.measures import MEASURES
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.references import References, references
from vsumbench.scoring.runs import Run
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split


@dataclass(frozen=True)
class Report:
    result: Result  # the headline
    references: References
    epoch: str | None  # how the headline's epoch was chosen, for a folder of epochs
    epochs: dict[str, EpochChoice]

    def to_dict(self) -> dict[str, Any]:
        epochs = {
            how: {"epochs": list(choice.epochs.values()), "metrics": choice.result.metrics}
            for how, choice in self.epochs.items()
        }
        return self.result.to_dict() | {
            "epoch": self.epoch,
            "epochs": epochs,
            "references": {name: row.metrics for name, row in self.references.rows.items()},
            "random_draws": self.references.draws,
            "random_spread": self.references.random_spread,
            "over_random": self.references.over_random(self.result),
        }


def score(
    path: PathLike,
    dataset: Dataset | str,
    *,
    split: Split | PathLike | None = None,
    fold: int | None = None,
    epoch: int | str | None = None,
    select_by: str | None = None,
    **options: Any,
) -> Report:
    """Score a file or folder beside the reference rows. Other options are those of `evaluate`.

    `epoch` is a number, "last" (the default) or "validation". Epochs are chosen by the metric `select_by`,
    by default the first that is computed. The folder that `run` wrote brings its own split.
    """
    dataset = check_scorable(as_dataset(dataset))
    recorded = Run(Path(path)).own_split(dataset)
    split = recorded if split is None else load_split(split, dataset)
    if recorded and split and recorded.digest != split.digest:
        raise InputError(
            f"{path} was trained with the split {recorded.name}#{recorded.digest}, not {split.name}#{split.digest}. "
            "Leave out --split."
        )
    folder = scan(path)
    epoch = parse_epoch(epoch)
    predictions = folder.read(epoch if isinstance(epoch, int) else None)
    result = evaluate(predictions, dataset, split=split, fold=fold, **options)
    if isinstance(epoch, int) or not folder.has_epochs:
        if epoch == VALIDATION:
            raise InputError(f"{path} is not a folder of epochs. Leave out --epoch.")
        return Report(result, references(result, dataset), str(epoch) if folder.has_epochs else None, {})
    criterion = wanted_metrics([select_by])[0] if select_by else next(iter(result.metrics))
    choices = choose_epochs(folder, dataset, split, fold, criterion, options)
    how = str(epoch or LAST)
    if how == VALIDATION:
        if how not in choices:
            raise InputError(
                "No epoch can be chosen on validation videos: that takes a --split with a validation part, "
                "and those videos' scores in every epoch's file."
            )
        result = choices[how].result
    if LAST in choices and len(set(choices[LAST].epochs.values())) > 1:
        ends = listed(choices[LAST].epochs.values())
        result = replace(result, notes=(*result.notes, f"The folds end at different epochs: {ends}. Did all finish?"))
    return Report(result, references(result, dataset), how, choices)


def warm_references(dataset: Dataset) -> None:
    """Work out the reference rows of what is stored now, so that the first `score` need not."""
    ids, protocol = dataset.catalog.labelled_ids, get_protocol(None, dataset.info)
    if dataset.info.training_only or not 0 < len(ids) <= 100:
        return
    metrics = [
        measure.metrics[0]
        for measure in MEASURES
        if all(getattr(dataset[id], field) is not None for field in measure.needs(dataset.info, protocol) for id in ids)
    ]
    if metrics:
        references(evaluate({id: [0.5] * dataset[id].n_steps for id in ids}, dataset, metrics=metrics), dataset)
