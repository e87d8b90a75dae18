"""The one way to open what a command is given as a method: predictions, a result, or an entry of a board."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from vsumbench.core.array_files import read_npz
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, listed, option
from vsumbench.core.files import PathLike, has_format
from vsumbench.scoring.boards.packing import is_packed, unpack
from vsumbench.scoring.evaluation import Evaluation, check_epoch_applies
from vsumbench.scoring.measures import wanted_metrics
from vsumbench.scoring.method import Method, Run, Source, read_method
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.request import VALIDATION, Declared, MethodOptions, ReadingOptions, Request, ScoringOptions
from vsumbench.scoring.result import FORMAT as RESULT_FORMAT
from vsumbench.scoring.result import Result, join_seeds
from vsumbench.scoring.saved_results import load_result
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

if TYPE_CHECKING:  # the boards' schema takes longer to import than a `score` may spend on it
    from vsumbench.scoring.boards.folder import Board
    from vsumbench.scoring.boards.schema import Entry

Given = Source | Result | Sequence[Result] | Declared


@dataclass(frozen=True)
class Input:
    """Predictions, a result, an entry with its result and board, or a whole board."""

    label: str  # for messages
    method: Method | None = None
    result: Result | None = None
    board: "Board | None" = None
    entry: "Entry | None" = None
    declared: MethodOptions = field(default_factory=MethodOptions)  # for this input alone

    def predictions(self) -> Method:
        """An entry's predictions may have to be downloaded."""
        if self.method is not None:
            return self.method
        if self.board is None:
            raise InputError(f"{self.label} is a result, which holds no predictions. Give its predictions.")
        if self.entry is None:
            raise InputError(f"{self.label} is a whole board. Name one of its entries, as {self.label}:ENTRY.")
        from vsumbench.scoring.boards.entry_runs import entry_runs
        from vsumbench.scoring.boards.links import Copies

        return Method(tuple(Run(None, given=run) for run in entry_runs(self.board, self.entry, Copies())))

    def brings_split(self, dataset: Dataset | str) -> bool:
        if self.method is None or "split" in self.declared:
            return True
        return all(run.own_split(as_dataset(dataset)) for run in self.method.runs)

    def own_protocol(self, dataset: Dataset | str) -> str | None:
        """The label of the protocol that it was scored under."""
        if self.result is not None:
            return self.result.signature.protocol
        labels = {run.own_protocol(as_dataset(dataset).name) for run in self.predictions().runs}
        return labels.pop() if len(labels) == 1 else None


def open_input(source: Given, column: str | None = None, boards_folder: PathLike | None = None) -> Input:
    """A path that exists comes before a board of the same name."""
    if isinstance(source, Declared):
        return replace(
            open_input(source.source, source.options.get("column", column), boards_folder), declared=source.options
        )
    if isinstance(source, list | tuple) and source and all(isinstance(each, Result) for each in source):
        source = join_seeds(source, source[0].name)
    if isinstance(source, Result):
        return Input(source.name, result=source)
    if not isinstance(source, str | os.PathLike):
        method = read_method(source, column)  # type: ignore[arg-type]
        return Input(str(method.path or "the predictions"), method)
    path, label = Path(source), str(source)
    if has_format(path, RESULT_FORMAT):
        return Input(label, result=load_result(path))
    if not path.exists() or (path / "board.json").is_file() or has_format(path, "vsumbench-entry"):
        from vsumbench.scoring.boards.folder import find_on_board

        board, entry = find_on_board(label, boards_folder)
        return Input(label, None, entry.result if entry else None, board, entry)
    if path.is_file() and is_packed(path):
        return Input(label, Method(tuple(Run(None, given=run) for run in unpack(read_npz(path), path)), path))
    return Input(label, read_method(path, column))


@dataclass(frozen=True)
class Scored:
    """An input's result. A stored one is taken as it is, and an entry's predictions are read only if asked for."""

    stored: Result | None
    evaluate: Callable[[], Evaluation] | None  # None for a result without predictions

    @cached_property
    def evaluation(self) -> Evaluation | None:
        return self.evaluate() if self.evaluate else None

    @property
    def result(self) -> Result:
        return self.stored or cast(Evaluation, self.evaluation).result


def score_inputs(
    inputs: Sequence[tuple[Input, Dataset | str]],
    options: ScoringOptions,
    *,
    one_protocol: bool = False,
    afresh: bool = False,
) -> list[Scored]:
    """Score each input on its dataset, under its own split and protocol unless the options name others.

    The option `split` is for the inputs that bring none. If all bring one it applies to all, so that a wrong one is
    refused. With `one_protocol`, inputs that differ in their own protocols all get the default. An entry's stored
    result stands, and needs no data, unless the options ask for something else or `afresh` is set.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    reading = [name for name in given if name in ReadingOptions.__annotations__]
    if reading and not any(each.method for each, _ in inputs):
        raise _already_scored(reading[0], inputs[0][0])
    fills_in = "split" in given and not all(each.brings_split(dataset) for each, dataset in inputs)
    protocols = [each.own_protocol(dataset) for each, dataset in inputs]
    if one_protocol and len(set(protocols)) > 1:
        protocols = [None] * len(inputs)
    found: list[Scored] = []
    for (each, dataset), protocol in zip(inputs, protocols, strict=True):
        skipped = [*(reading if each.result else []), *(["split"] if fills_in and each.brings_split(dataset) else [])]
        asked: Any = {name: given[name] for name in given if name not in skipped} | each.declared
        if each.result and not each.entry:
            # Beside predictions, a saved result keeps its own protocol.
            unmet = _unmet(each.result, asked, dataset) - {"metrics"}
            if unmet - {"protocol"} or (unmet and not any(other.method or other.entry for other, _ in inputs)):
                raise _already_scored(min(unmet), each)
            found.append(Scored(each.result, None))
        else:
            stands = each.result and not _unmet(each.result, asked, dataset) and not afresh and protocol is not None
            evaluate = partial(_evaluation, each, dataset, {"protocol": protocol} | asked)
            found.append(Scored(each.result if stands else None, evaluate))
    check_epoch_applies([each.evaluation for each in found if not each.stored and each.evaluation])
    return found


def _evaluation(given: Input, dataset: Dataset | str, options: ScoringOptions) -> Evaluation:
    method = given.predictions()
    if given.board and given.result:
        options = {"split": given.board.split, "rescale": given.result.rescale, **options}
    return Evaluation(method, Request.of(dataset, **options))


def _unmet(result: Result, asked: ScoringOptions, dataset: Dataset | str) -> set[str]:
    """The options that ask for something else than this result. Another dataset's result is refused."""
    if result.dataset != (name := dataset if isinstance(dataset, str) else dataset.name):
        raise InputError(f"{result.name} was scored on {result.dataset}, not {name}.")
    tested, split = result.signature.tested, asked.get("split")
    met = {
        "split": split is None or load_split(split, dataset).digest == tested.digest,
        "fold": asked.get("fold") is None or list(result.folds) == [asked.get("fold")],
        "part": asked.get("part") != VALIDATION or tested.validation is not None,
        "protocol": get_protocol(asked.get("protocol", result.protocol)) == result.protocol,
        "metrics": all(metric.name in result.metrics for metric in wanted_metrics(asked.get("metrics"))),
    }
    return {name for name in asked if not met.get(name, name == "include_seen")}


def _already_scored(name: str, given: Input) -> InputError:
    return InputError(f"Leave out {option(name)}. It applies to predictions, and {given.label} is already scored.")


def score_input(
    source: Given, dataset: Dataset | str, options: ScoringOptions, boards_folder: PathLike | None
) -> Scored:
    """One method, which must have every metric that was asked for by name."""
    [scored] = score_inputs([(open_input(source, options.get("column"), boards_folder), dataset)], options, afresh=True)
    wanted = scored.evaluation.request.metrics if scored.evaluation else wanted_metrics(options.get("metrics"))
    if lacking := [metric.label for metric in wanted if metric.name not in scored.result.metrics]:
        why = "undefined for every one of these videos" if scored.evaluation else "not in this result"
        raise InputError(f"{listed(lacking)}: {why}. Choose other metrics.")
    return scored
