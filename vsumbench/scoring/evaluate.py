"""`evaluate`: the result of one method, in whichever form it comes."""

from typing import Unpack

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import check_options
from vsumbench.core.files import PathLike
from vsumbench.scoring.inputs import Given, score_input
from vsumbench.scoring.request import ScoringOptions
from vsumbench.scoring.result import Result
from vsumbench.store.library import as_dataset


def evaluate(
    predictions: Given,
    dataset: Dataset | str,
    *,
    boards_folder: PathLike | None = None,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Score predictions against a dataset's annotations.

    A video's prediction is one score for each step (`video.n_steps`) or for each frame (`video.n_frames`). A higher
    score means more important. It may also be `Spans` or `Failed`.
    Each metric is averaged over seeds, then over a fold's videos, then over folds.

    If you score often, as after every epoch, load the dataset once and pass that object. Later calls are then faster.

    Args:
        predictions: `{video: scores}`, a list of those with one for each fold, a `Predictions`, a `Method`, the path
            of a file or folder, or a list of paths with one for each seed. Scores are lists, arrays or tensors.
            It may also be `"BOARD:ENTRY"`, which is scored again, or a saved result, which is returned as it is.
        dataset: A dataset, or its name.
        boards_folder: Where the board of `"BOARD:ENTRY"` is. By default, among the shipped ones.
        **options: The keywords below.

    Keyword Args:
        split: A split's name, its file, or a `Split`. Each fold is scored on its test videos. A run's folder brings
            its own split. Without one, predictions for a benchmark's whole test part are scored on its official
            split. Otherwise every annotated video that has a prediction is scored.
        fold: Score only this fold, counted from 0.
        part: `"validation"` scores the split's validation videos in place of its test videos.
        protocol: A protocol, or its name. By default the run's, or else the split's or the dataset's own.
        metrics: Names such as `"kendall"`, or your own `Metric` objects. A metric that cannot be computed is an
            error. By default you get all the protocol's metrics that the data allows, and a note about the others.
        epoch: For a folder of epochs: a number, `"last"` (the default), or `"validation"` for each fold's best epoch
            on its validation videos.
        select_by: The metric that chooses the best epoch. By default F.
        rescale: `"sigmoid"` for logits, or `"minmax"` to scale each video's scores to 0..1. The knapsack needs one
            of them if any score is negative.
        time_base: What one value stands for, if it is neither a step nor a frame, such as `TimeBase("second", 2)`.
        kind: Whether the values are `"scores"`, a `"summary"`, or bare numbers that are `"spans"` or the `"indices"` of
            chosen frames. By default they are a summary if every video has spans without scores, or a 0 or a 1 for
            each frame.
        unit: What spans or indices count: `"second"`, `"frame"`, `"step"` or `"shot"`. For scores, what each is for.
        column: The column or field of a file that holds the scores, if it has several or an unusual name. It may be a
            path such as `"results/{video}/scores"`.
        failed: `"flat"` counts a failed or missing answer as 0 throughout.
        over_budget: `"trim"` drops the last frames of a summary that is over the budget.
        as_scores: Take a summary as scores of 1 and 0, from which the protocol selects.
        include_seen: Also score videos that the model is known to have trained on. The result's signature is marked,
            and it cannot be compared with any other.

    Returns:
        The result. `result.metrics` has each metric's mean, and `result.notes` says what was left out.

    Raises:
        InputError: The predictions cannot be read, do not fit the videos, lack a test video, or show a leak.
        MissingDataError: The annotations are not in the store and cannot be downloaded.

    Example:
        ```python
        demo = vb.load("demo")
        scores = {video.id: video.gtscore for video in demo}  # your model's scores go here
        result = vb.evaluate(scores, demo, split="canonical", fold=0)
        print(result.metrics["f1"], result.metrics["kendall"], result.signature)
        ```
    """
    check_options(options, ScoringOptions, "evaluate")
    return score_input(predictions, as_dataset(dataset), options, boards_folder).result
