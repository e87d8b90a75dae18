"""An entry's predictions as ordinary files again."""

from dataclasses import replace
from pathlib import Path

from vsumbench.core.errors import InputError
from vsumbench.core.files import PathLike, visible
from vsumbench.formats.own_predictions import write_predictions
from vsumbench.formats.prediction_folders import RUN_PREDICTIONS
from vsumbench.formats.split_files import write_split
from vsumbench.leaderboard.boards import open_board
from vsumbench.leaderboard.packing import read_arrays, unpack
from vsumbench.scoring.runs import RUN_SPLIT


def export_entry(board: str, entry: str, output: PathLike, boards_folder: PathLike | None = None) -> list[Path]:
    """Write folders that `score`, `compare` and `submit` read: `output` itself, or seed0, seed1, ... in it."""
    source, output = open_board(board, boards_folder), Path(output)
    found = source.entry(entry)
    if source.file.task != "summarization":
        raise InputError(f"The entries of {board} hold predicted classes, not scores. Only scores can be exported.")
    if output.exists() and (not output.is_dir() or visible(output)):
        raise InputError(f"{output} is not an empty folder. Choose another.")
    path = source.predictions_path(found)
    runs = unpack(read_arrays(path, found.predictions), path)
    meta = found.model_dump(include={"method", "features", "preset", "paper", "code", "settings"})
    meta["epoch"] = found.epoch_choice
    numbers = range(len(runs)) if None in found.seeds else found.seeds
    folders = [output] if len(runs) == 1 else [output / f"seed{number}" for number in numbers]
    for run, seed, folder in zip(runs, found.seeds, folders, strict=True):
        if source.split is not None:
            write_split(source.split, folder / RUN_SPLIT)
        write_predictions(
            replace(run, dataset=source.file.dataset, meta=meta | {"seed": seed}), folder / RUN_PREDICTIONS
        )
    return folders
