"""From the inputs of a paper's table to its settings: each input is scored, named and put with its signature."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, one_line, option, spelled
from vsumbench.core.files import PathLike
from vsumbench.core.spec import builtin_names
from vsumbench.core.split import Split
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.reproduce import who_ran
from vsumbench.leaderboard.schema import Entry
from vsumbench.leaderboard.standings import standings
from vsumbench.leaderboard.verdicts import video_results
from vsumbench.paper.column_groups import UNSIGNED, Scored, Setting
from vsumbench.paper.inputs import Input, OnBoard, open_input
from vsumbench.scoring.compare import check_comparable
from vsumbench.scoring.evaluate import Evaluation, check_epoch_applies, with_own_protocol
from vsumbench.scoring.method import Method
from vsumbench.scoring.names import path_names
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.request import Request
from vsumbench.scoring.result import Result
from vsumbench.scoring.signature import Signature
from vsumbench.store.library import as_dataset

RUN_BY = {"authors": "the authors", "third party": "a third party", "vsumbench": "vsumbench with its own code"}
Inputs = Sequence[Input | tuple[str, Input]] | Mapping[str, Input | Sequence[Input]]


def gather_settings(
    inputs: Inputs,
    reported: bool,
    boards_folder: PathLike | None,
    dataset: Dataset | str | None,
    split: Split | PathLike | None,
    options: Mapping[str, Any],
) -> tuple[list[Setting], dict[str, Dataset]]:
    """The settings in the order of the inputs, and the datasets that were opened to score them, by name."""
    opened = [(name, each, open_input(each, boards_folder, options.get("column"))) for name, each in _named(inputs)]
    methods = {position: found for position, (_, _, found) in enumerate(opened) if isinstance(found, Method)}
    evaluations = _evaluations(methods, dataset, split, options)
    settings: list[Setting] = []
    nameless: list[tuple[Setting, int]] = []
    for position, (name, source, found) in enumerate(opened):
        if isinstance(found, OnBoard):
            _add_board(settings, found, name, reported)
            continue
        result = found if isinstance(found, Result) else evaluations[position].result
        setting = _setting(settings, result.signature, result.split)
        has_name = result.provenance.method or (isinstance(found, Result) and result.name != Result.name)
        if not (name or has_name or isinstance(source, Result)):
            nameless.append((setting, len(setting.methods)))
        where = f"input {position + 1}" if isinstance(source, Result) else str(source)
        setting.methods.append(Scored(name or result.name, result, where, bool(name)))
    _name_by_paths(nameless)
    _tell_apart(settings)
    _join_unsigned(settings)
    for setting in settings:
        _check(setting)
    return settings, {each.request.dataset.name: each.request.dataset for each in evaluations.values()}


def _named(inputs: Inputs) -> list[tuple[str | None, Input]]:
    given: Any = [inputs] if isinstance(inputs, str | os.PathLike | Result) else inputs
    if isinstance(given, Mapping):
        lists = {name: each if isinstance(each, list | tuple) else [each] for name, each in given.items()}
        given = [(name, each) for name, sources in lists.items() for each in sources]
    pairs = [each if isinstance(each, tuple) else (None, each) for each in given]
    if not pairs or not all(len(pair) == 2 and isinstance(pair[1], str | os.PathLike | Result) for pair in pairs):
        raise InputError("Give paths, results or boards' names. For scores in memory, give what vb.evaluate returns.")
    return [(None if name is None else one_line(str(name), "A method's name"), each) for name, each in pairs]


def _evaluations(
    methods: Mapping[int, Method], dataset: Dataset | str | None, split: Any, options: Mapping[str, Any]
) -> dict[int, Evaluation]:
    """`dataset` and `split` fill in for the inputs that lack them.

    If no input lacks them, they apply to all, so that a wrong one is refused as in `score`.
    """
    given = [name for name, value in {"dataset": dataset, "split": split, **options}.items() if value is not None]
    if given and not methods:
        raise InputError(
            f"Leave out {option(given[0])}. It applies to predictions, and these inputs are already scored."
        )
    recorded = {position: method.runs[0].read().dataset for position, method in methods.items()}
    asked = None if dataset is None else as_dataset(dataset)
    fills_in = asked is not None and any(own in (None, asked.name) for own in recorded.values())
    targets = {}
    for position, own in recorded.items():
        if asked is not None and (own in (None, asked.name) or not fills_in):
            targets[position] = asked
        else:
            targets[position] = as_dataset(own or _dataset_in_path(methods[position].path))
    splitless = [p for p, method in methods.items() if not all(run.own_split(targets[p]) for run in method.runs)]
    evaluations = {}
    for position, method in methods.items():
        its_split = split if position in splitless or not splitless else None
        request = Request.of(targets[position], split=its_split, **options)
        request = request if options.get("protocol") else with_own_protocol(request, [method])
        evaluations[position] = Evaluation(method, request)
    check_epoch_applies(list(evaluations.values()))
    return evaluations


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", re.IGNORECASE)


def _dataset_in_path(path: Path | None) -> str:
    """A wrong guess cannot give a wrong score, because the videos' names and lengths would not fit."""
    for part in reversed(path.absolute().parts if path else ()):
        if names := [name for name in builtin_names() if _word(name).search(part)]:
            return max(names, key=len)
    save = spelled("vb.evaluate's result", "the file from `vsumbench score ... -o FILE.json`")
    raise InputError(f"{path} does not record its dataset. Give {option('dataset')}, or {save}.")


def _setting(settings: list[Setting], signature: Signature, split: str | None) -> Setting:
    found = next((setting for setting in settings if setting.takes(signature)), None)
    if found is None:
        settings.append(found := Setting(signature, split))
    return found


def _name_by_paths(places: Sequence[tuple[Setting, int]]) -> None:
    """Paths that differ only in their dataset and split, as `mine/SumMe` and `mine/TVSum` do, get one name."""
    paths = []
    for setting, index in places:
        path = Path(setting.methods[index].source).absolute()
        parts = list((path if path.is_dir() else path.with_suffix("")).parts)
        for word in filter(None, (setting.split, setting.signature.dataset)):
            # Only the last: in pgl-sum/tvsum/pgl-sum, the first is the method.
            last = max((i for i, part in enumerate(parts) if _word(word).search(part)), default=None)
            if last is not None and (word != setting.split or len({each.split for each, _ in places}) > 1):
                parts[last] = _word(word).sub("", parts[last]).strip("-_. ")
        # `path_names` takes a suffix off, and lr0.1 must stay whole.
        paths.append(f"{Path(*parts)}.json")
    distinct = list(dict.fromkeys(paths))
    names = dict(zip(distinct, path_names(distinct), strict=True))
    for (setting, index), key in zip(places, paths, strict=True):
        setting.methods[index] = replace(setting.methods[index], name=names[key])


def _tell_apart(settings: Sequence[Setting]) -> None:
    """Where one setting has several results of a method, each of its rows names the details in which they differ."""
    telling: dict[str, set[int]] = defaultdict(set)
    for setting in settings:
        for one, other in combinations([method for method in setting.methods if not method.named], 2):
            if (one.name, one.inflated) == (other.name, other.inflated):
                differing = [i for i, (a, b) in enumerate(zip(one.details, other.details, strict=True)) if a != b]
                telling[one.name].update(differing[:1])
    for setting in settings:
        for index, method in enumerate(setting.methods):
            details = ", ".join(filter(None, (method.details[i] for i in sorted(telling[method.name]))))
            if details and not method.named:
                setting.methods[index] = replace(method, name=f"{method.name} ({details})")


def _join_unsigned(settings: list[Setting]) -> None:
    """A board without a signature has only reported rows. They stand under results of its split and protocol."""

    def place(setting: Setting) -> tuple[str, str | None, str]:
        return setting.signature.dataset, setting.split, protocol_label(get_protocol(setting.signature.protocol))

    for unsigned in [setting for setting in settings if not setting.signed]:
        if host := next((each for each in settings if each.methods and place(each) == place(unsigned)), None):
            host.reported += unsigned.reported
            settings.remove(unsigned)


def _check(setting: Setting) -> None:
    check_comparable({method.source: method.result for method in setting.methods}, setting.signature.dataset)
    for old, new in combinations(setting.methods, 2):
        if (old.name, old.inflated) == (new.name, new.inflated):
            how = spelled(f"('another name', {new.source!r})", f"'another name={new.source}'")
            raise InputError(
                f"{old.source} and {new.source} are both {new.name!r} on {setting.signature.dataset}, {setting.label}. "
                f"Rename one by giving it as {how}. If they are seeds of one method, give the folder that "
                "holds them as seed0, seed1, ..."
            )


def _add_board(settings: list[Setting], found: OnBoard, name: str | None, reported: bool) -> None:
    board, file = found.board, found.board.file
    if file.task != "summarization":
        raise InputError(f"{board.name} is a board of {file.task}, which has a table of its own. Leave it out.")
    if name and not found.entry:
        raise InputError(f"{board.name} is a whole board, so it cannot be named {name!r}. Name {board.name}:ENTRY.")
    videos = f"split:{file.split}" if file.split else "videos:all"
    signature = Signature(file.signature or f"{file.dataset}|{videos}|{file.protocol}|{UNSIGNED}")
    stated = re.split("[#,]", signature.videos.removeprefix("split:"))[0] if file.split else None
    setting = _setting(settings, signature, stated)
    setting.board = board
    if reported and not found.entry:
        setting.reported += [row for row in standings(board).reported if row not in setting.reported]
    for entry in found.entries:
        result, source = _entry_result(board, entry), f"{board.name}:{entry.id}"
        run_by = RUN_BY.get(who_ran(entry) or "")
        setting.methods.append(Scored(name or entry.method, result, source, bool(name), bool(found.entry), run_by))


def _entry_result(board: Board, entry: Entry) -> Result:
    """An entry stores only each video's mean over its runs, so the result has those means as its one run."""
    signature, videos = Signature(entry.figures.signature), tuple(video_results(entry.figures.videos))
    metrics = tuple(metric for metric in board.metrics if metric.name in entry.figures.metrics)
    protocol, count = get_protocol(signature.protocol), len({row.video for row in videos})
    return Result(
        signature,
        protocol,
        (videos,),
        metrics,
        count,
        entry.method,
        entry.provenance,
        tuple(entry.seeds),
        rescale=entry.rescale,
    )
