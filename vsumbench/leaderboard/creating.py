"""Making a board."""

from pathlib import Path

from vsumbench.core.catalog import check_name
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import PathLike, validated, write_json
from vsumbench.core.home import writing
from vsumbench.core.split import Split
from vsumbench.formats.split_files import write_split
from vsumbench.leaderboard.boards import BOARD_FILE, SPLIT_FILE, Board, boards_root, check_writable
from vsumbench.leaderboard.figures import blank_result, reference_figures
from vsumbench.leaderboard.schema import BoardFile, document
from vsumbench.scoring.availability import check_scorable, wanted_metrics
from vsumbench.scoring.markup import METRIC_TITLES
from vsumbench.store.library import as_dataset, open_dataset
from vsumbench.store.named_splits import load_split


def refuse_synthetic(dataset: Dataset, split: Split | None = None) -> None:
    others = [open_dataset(name) for name in (split.datasets if split else ()) if name != dataset.name]
    for used in (dataset, *others):
        if used.info.synthetic:
            raise InputError(f"{used.name} is synthetic, and synthetic data never enters a leaderboard.")


def split_name(given: object, split: Split) -> str:
    """A split that has a name is not copied: the published ones are not ours to pass on."""
    return split.name if given == split.name and not Path(split.name).is_file() else SPLIT_FILE


def new_board(
    name: str,
    dataset: Dataset | str,
    boards_folder: PathLike | None = None,
    *,
    split: Split | PathLike | None = None,
    protocol: str | None = None,
    metrics: list[str] | str | None = None,
    ranked_by: str | None = None,
    title: str | None = None,
    notes: str | None = None,
    replace: bool = False,
) -> Board:
    """Fix a signature and work out its reference rows. Without a split, the board tests every labelled video."""
    dataset = check_scorable(as_dataset(dataset))
    folder = check_writable(boards_root(boards_folder) / check_name(name, "board"))
    loaded = None if split is None else load_split(split, dataset)
    refuse_synthetic(dataset, loaded)
    chosen = wanted_metrics(metrics)
    if not chosen:
        chosen = [m for m in blank_result(dataset, loaded, protocol, None).metrics if m in METRIC_TITLES]
    blank = blank_result(dataset, loaded, protocol, chosen)
    # F barely tells a method from random scores, so tau ranks where there is one.
    rank = wanted_metrics([ranked_by])[0] if ranked_by else "kendall" if "kendall" in chosen else chosen[0]
    if rank not in chosen:
        raise unknown_name("metric of this board", rank, chosen)
    content = {
        "title": title or f"{dataset.info.title or dataset.name}, {loaded.name if loaded else 'all videos'}",
        "notes": notes,
        "dataset": dataset.name,
        "split": split_name(split, loaded) if loaded else None,
        "protocol": blank.protocol.name,
        "signature": blank.signature,
        "metrics": chosen,
        "ranked_by": rank,
        "references": reference_figures(blank, dataset),
    }
    return save_board(folder, validated(BoardFile, content, "The board"), loaded, replace)


def save_board(folder: Path, file: BoardFile, split: Split | None, replace: bool) -> Board:
    with writing(folder):
        if (folder / BOARD_FILE).exists() and not replace and Board(folder).file != file:
            raise InputError(f"{folder} is another board already. Choose another name, or add --replace.")
        if split is not None and file.split == SPLIT_FILE:
            write_split(split, folder / SPLIT_FILE)
        write_json(folder / BOARD_FILE, document(file))
    return Board(folder)
