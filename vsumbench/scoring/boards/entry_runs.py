"""An entry's predictions, as a method that can be scored again."""

from dataclasses import replace

from vsumbench.core.arrays import named_digest
from vsumbench.core.errors import InputError, counted
from vsumbench.core.predictions import Predictions
from vsumbench.core.provenance import Identities, weakest
from vsumbench.scoring.boards.folder import Board
from vsumbench.scoring.boards.links import Copies, read_linked
from vsumbench.scoring.boards.packing import pack, read_arrays, unpack
from vsumbench.scoring.boards.schema import Entry
from vsumbench.scoring.request import Request
from vsumbench.store.identity import identify
from vsumbench.store.library import dataset_finder


def entry_runs(board: Board, entry: Entry, copies: Copies) -> list[Predictions]:
    """The predictions that were submitted, from the board or from where the entry links to, with their provenance."""
    if board.file.task != "summarization":
        raise InputError(f"The entries of {board.name} hold predicted classes, not scores.")
    path, result, split = board.predictions_path(entry), entry.result, board.split
    held_out = result.held_out
    if entry.links is None:
        runs = unpack(read_arrays(path, entry.predictions), path)
    else:
        request = Request.of(board.dataset, split=split, protocol=board.file.protocol, rescale=result.rescale)
        linked = read_linked(entry.links, request, copies)
        arrays, held_out = pack(linked), weakest(held_out, *(run.provenance.held_out for run in linked))
        if named_digest(arrays) != entry.predictions:
            raise InputError("The linked files do not hold the predictions that were submitted.")
        runs = unpack(arrays, board.entry_path(entry.id))
    if len(runs) != len(result.seeds):
        raise InputError(
            f"{entry.id} lists {counted(len(result.seeds), 'seed')} but holds {counted(len(runs), 'run')}."
        )
    record = replace(entry.provenance, held_out=held_out, seen=training_videos(board, entry))
    if split is not None:
        record = replace(record, split=split.name, split_digest=split.digest)
    return [
        replace(run, dataset=board.file.dataset, provenance=replace(record, seed=seed))
        for run, seed in zip(runs, result.seeds, strict=True)
    ]


def training_videos(board: Board, entry: Entry) -> dict[int | None, Identities]:
    """What the entry's record says that each fold trained on, in the form that the test for leaks takes."""
    seen = {}
    for fold in entry.result.training:
        in_split = board.split.fold(fold.fold or 0).training if fold.split_part and board.split else ()
        seen[fold.fold] = identify([*in_split, *fold.others], dataset_finder(board.dataset))
    return seen
