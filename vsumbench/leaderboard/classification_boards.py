"""Making boards of the classification evaluation, and entries for them, from what `classify --json` wrote."""

from dataclasses import replace as with_changes
from pathlib import Path
from typing import Unpack

from vsumbench.classification.result import FORMAT as TABLE_FORMAT
from vsumbench.classification.result import FULL, Classification
from vsumbench.classification.saved import read_classification
from vsumbench.core.errors import InputError, option, spelled
from vsumbench.core.files import PathLike, has_format, validated
from vsumbench.core.home import check_name
from vsumbench.core.split import Split
from vsumbench.leaderboard.classes import FORMAT, VERSION, class_references, score_classes
from vsumbench.leaderboard.create import save_board, split_name
from vsumbench.leaderboard.rescore import another_signature, stored_result
from vsumbench.leaderboard.submit import Stated, Submission, new_entry, store
from vsumbench.scoring.accuracy import CROPS, RANDOM_SCORES, Accuracy
from vsumbench.scoring.boards.folder import Board, boards_root, check_writable, open_boards, refuse_synthetic
from vsumbench.scoring.boards.packing import with_index
from vsumbench.scoring.boards.schema import BoardFile
from vsumbench.store.library import open_dataset
from vsumbench.store.named_splits import load_split

REFERENCE_ROWS = {CROPS: CROPS, RANDOM_SCORES: RANDOM_SCORES, FULL: "full videos"}


def is_classification(path: Path) -> bool:
    return has_format(path, TABLE_FORMAT)


def _read(path: PathLike) -> Classification:
    table = read_classification(path)
    if table.synthetic:
        raise InputError(f"{path} comes from synthetic data, which never enters a leaderboard.")
    return table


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
        "metrics": [Accuracy.at(ratio).name for ratio in table.ratios],
        "ranked_by": Accuracy.at(max(table.ratios)).name,
        "references": {},
        "reference_classes": {
            label: table.predicted(row) for row, label in REFERENCE_ROWS.items() if row in table.answers
        },
    }
    file = validated(BoardFile, content, "The board")
    return save_board(folder, file.model_copy(update={"references": class_references(file, loaded)}), loaded, replace)


def submit_classification(
    result: PathLike,
    board: str | None = None,
    boards_folder: PathLike | None = None,
    *,
    replace: bool = False,
    **stated: Unpack[Stated],
) -> list[Submission]:
    """Make an entry of each method in what `classify --json` wrote. `stated` is as for `submit`."""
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
    target, rows = fitting[0], table.comparison.methods
    if not rows or (stated.get("method") and len(rows) > 1):
        raise InputError(
            f"{result} has {len(rows)} methods. It needs at least one, and exactly one if you give {option('method')}."
        )
    entries = {}
    for name, row in rows.items():
        classes = {metric: given for metric, given in table.predicted(name).items() if metric in target.file.metrics}
        # The board does not fix what a summarizer was trained on, so that is shown as a setting.
        record = row.provenance
        trained_on = {"trained_on": "+".join(record.trained_on)} if record.trained_on else {}
        record = with_changes(record, method=record.method or name, settings={**record.settings, **trained_on})
        scored = stored_result(score_classes(name, target.file, target.split, classes))
        scored = with_changes(scored, provenance=record, seeds=row.seeds, training=row.training)
        arrays = with_index({}, {"format": FORMAT, "version": VERSION, "classes": classes})
        entry = new_entry(scored, arrays, stated)
        if entry.id in entries:
            raise InputError(f"{result} has {entry.method} twice, with the same features and settings.")
        entries[entry.id] = (entry, arrays)
    return [store(target, entry, arrays, replace) for entry, arrays in entries.values()]
