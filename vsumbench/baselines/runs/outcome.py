"""How a run's predictions are saved and scored, and what `run` returns."""

from dataclasses import dataclass, replace
from pathlib import Path

from vsumbench.baselines.runs.options import RunOptions, reading_options
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import write_text
from vsumbench.core.predictions import Predictions
from vsumbench.core.split import Split
from vsumbench.formats.own_predictions import predictions_text
from vsumbench.formats.run_folder import PREDICTIONS, SPLIT
from vsumbench.formats.split_files import split_text
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.result import Result, join_seeds


@dataclass(frozen=True)
class RunOutcome:
    """What `run` returns.

    Attributes:
        model: The model's name.
        name: The method's name in tables.
        split: The split that it was trained and tested on.
        folders: Each seed's folder.
        results: Each seed's result.
    """

    model: str
    name: str
    split: Split
    folders: dict[int, Path]
    results: dict[int, Result]

    @property
    def result(self) -> Result:
        """The result of all seeds together."""
        return join_seeds(list(self.results.values()), self.name)

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's mean over the seeds."""
        return self.result.metrics


def save_and_score(
    predictions: Predictions, folder: Path, dataset: Dataset, split: Split, options: RunOptions
) -> Result:
    """The saved predictions declare the rules that they were scored under, so that `score` and `submit` follow them."""
    predictions = replace(predictions, failed=options.get("failed"), over_budget=options.get("over_budget"))
    if options.get("as_scores"):
        predictions = replace(predictions, kind="scores")
    try:
        result = evaluate(
            predictions, dataset, split=split, protocol=options.get("protocol"), **reading_options(options)
        )
    except InputError as error:
        raise InputError(f"{error}\nAll work is kept in {folder}, so starting the run again repeats none.") from None
    write_text(folder / SPLIT, split_text(split))
    write_text(folder / PREDICTIONS, predictions_text(predictions))
    return result
