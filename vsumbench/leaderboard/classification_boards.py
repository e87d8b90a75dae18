"""Boards of the classification evaluation.

The classifier is too large to keep with a board, so an entry holds the class that it gave each summary, and the
accuracies are recomputed from those and the dataset's classes.
"""

from collections.abc import Mapping
from dataclasses import replace as with_changes
from pathlib import Path
from statistics import fmean
from typing import Any

from vsumbench.classification.result import FORMAT as TABLE_FORMAT
from vsumbench.classification.result import Classification, Judged, read_classification
from vsumbench.classification.statistics import Predicted, hit_rates, wilson
from vsumbench.core.array_files import damage_named
from vsumbench.core.errors import InputError, listed, option, spelled
from vsumbench.core.files import PathLike, has_format, validated
from vsumbench.core.home import check_name
from vsumbench.core.provenance import Provenance
from vsumbench.core.split import Split, split_key
from vsumbench.leaderboard.boards import Board, boards_root, check_writable, open_boards, refuse_synthetic
from vsumbench.leaderboard.create import save_board, split_name
from vsumbench.leaderboard.packing import Arrays, read_index, with_index
from vsumbench.leaderboard.rescore import another_signature, reference_fields, rounded
from vsumbench.leaderboard.schema import BoardFile, MetricValue, Values, VideoValues
from vsumbench.leaderboard.submit import Submission, describe, store
from vsumbench.scoring.signature import Signature
from vsumbench.store.library import open_dataset
from vsumbench.store.named_splits import load_split

FORMAT, VERSION = "vsumbench-entry-classes", 1
REFERENCE_ROWS = {"crops": "random crops", "random": "random scores", "full": "full videos"}
ByMetric = Mapping[str, Predicted]


def _metric(ratio: float) -> str:
    return f"accuracy@{100 * ratio:g}"


def is_classification(path: Path) -> bool:
    return has_format(path, TABLE_FORMAT)


def _read(path: PathLike) -> Classification:
    table = read_classification(path)
    if table.synthetic:
        raise InputError(f"{path} comes from synthetic data, which never enters a leaderboard.")
    return table


def _classes(table: Classification, row: Judged) -> dict[str, Predicted]:
    return {_metric(ratio): cell.predicted for ratio in table.ratios if (cell := row.at(ratio))}


def score_classes(board: Board, classes: ByMetric) -> Values:
    return _accuracies(board.name, board.file, board.split, classes)


def _accuracies(name: str, file: BoardFile, split: Split | None, classes: ByMetric) -> Values:
    """It takes a board's parts, since a new board has no folder yet. Intervals are Wilson's, as in `classify`."""
    signature, entries = Signature(file.signature or ""), open_dataset(file.dataset).catalog.entries
    if split is None or split.digest != signature.split_digest:
        raise InputError(f"The split of {name} is not the one in its signature.")
    labels = {id: entries[id].get("label", "") for _, id in map(split_key, split.folds[0].test)}
    if not classes or not set(classes) <= set(file.metrics):
        raise InputError(f"{name} takes {listed(file.metrics)}; found {listed(classes) or 'none'}.")
    if odd := sorted({id for predicted in classes.values() for id in predicted.keys() ^ labels.keys()}):
        raise InputError(f"The classes should be those of the test videos of {name}; {listed(odd)} differ.")
    draws, *others = {len(drawn) for predicted in classes.values() for drawn in predicted.values()}
    if others or not draws:
        raise InputError("Each video needs one class for each run, at each ratio.")
    rates = {metric: hit_rates(predicted, labels) for metric, predicted in classes.items()}
    ends = {metric: [hits.mean(), *wilson(hits.mean(), len(labels))] for metric, hits in rates.items()}
    return Values(
        signature=signature,
        metrics={
            m: MetricValue(mean=rounded(mean), low=rounded(a), high=rounded(b)) for m, (mean, a, b) in ends.items()
        },
        runs=[
            {m: rounded(fmean(given[id][draw] == labels[id] for id in labels)) for m, given in classes.items()}
            for draw in range(draws)
        ],
        videos=[
            VideoValues(fold=None, video=id, metrics={m: rounded(hits[index]) for m, hits in rates.items()})
            for index, id in enumerate(labels)
        ],
    )


def rescore_classes(board: Board, arrays: Arrays, path: Path) -> Values:
    with damage_named(path):
        return score_classes(board, read_index(arrays, FORMAT, VERSION, path)["classes"])


def class_references(board: Board) -> dict[str, Values]:
    return {name: score_classes(board, classes) for name, classes in board.file.reference_classes.items()}


def new_classification_board(
    name: str,
    result: PathLike,
    boards_folder: PathLike | None = None,
    *,
    split: Split | PathLike | None = None,
    title: str | None = None,
    notes: str | None = None,
    replace: bool = False,
) -> Board:
    """Make a board with the classifier and test videos of a `classify --json` file. Give `split` if it was a file."""
    folder, table = check_writable(boards_root(boards_folder) / check_name(name, "board")), _read(result)
    dataset = open_dataset(table.dataset)
    loaded = load_split(split or table.split, dataset)
    refuse_synthetic(dataset, loaded)
    content = {
        "title": title or f"{dataset.info.title or dataset.name}, classification",
        "notes": notes,
        "task": "classification",
        "dataset": dataset.name,
        "split": split_name(split or table.split, loaded),
        "protocol": table.selection,
        "signature": table.signature,
        "metrics": [_metric(ratio) for ratio in table.ratios],
        "ranked_by": _metric(max(table.ratios, default=0)),
        "references": {},
        "reference_classes": {
            label: _classes(table, row)
            for kind, label in REFERENCE_ROWS.items()
            for row in table.rows
            if row.kind == kind
        },
    }
    file = validated(BoardFile, content, "The board")
    rows = {label: _accuracies(name, file, loaded, classes) for label, classes in file.reference_classes.items()}
    return save_board(folder, file.model_copy(update=reference_fields(rows)), loaded, replace)


def submit_classification(
    result: PathLike,
    board: str | None = None,
    boards_folder: PathLike | None = None,
    *,
    replace: bool = False,
    **declared: Any,
) -> list[Submission]:
    """Make an entry of each method in what `classify --json` wrote. `declared` is as for `submit`."""
    check_writable(boards_root(boards_folder))
    table = _read(result)
    boards = open_boards(boards_folder, board)
    if not (fitting := [each for each in boards if each.file.signature == table.signature]):
        alike = [each for each in boards if board or each.file.task == "classification"]
        if alike:
            raise another_signature(
                result, table.signature, alike[0], "Scores are comparable only under one classifier."
            )
        make = spelled("new_classification_board", "`vsumbench leaderboard new --classification`")
        raise InputError(f"There is no classification board. Make one with {make}.")
    target, rows = fitting[0], [row for row in table.rows if row.kind == "method"]
    if not rows or (declared.get("method") and len(rows) > 1):
        raise InputError(
            f"{result} has {len(rows)} methods. It needs at least one, and exactly one if you give {option('method')}."
        )
    entries = {}
    for row in rows:
        classes = {metric: given for metric, given in _classes(table, row).items() if metric in target.file.metrics}
        values = score_classes(target, classes)
        seeds = row.seeds if len(row.seeds) == len(values.runs) else [None] * len(values.runs)
        description = describe(declared, _recorded(row), seeds)
        if description.id in entries:
            raise InputError(f"{result} has {description.method} twice, with the same features and settings.")
        arrays = with_index({}, {"format": FORMAT, "version": VERSION, "classes": classes})
        entries[description.id] = (description, arrays, values)
    return [store(target, *entry, replace) for entry in entries.values()]


def _recorded(row: Judged) -> Provenance:
    """The board does not fix what a summarizer was trained on, so that is shown as a setting."""
    record = row.record
    trained_on = {"trained_on": "+".join(record.trained_on)} if record.trained_on else {}
    return with_changes(record, method=record.method or row.name, settings={**record.settings, **trained_on})
