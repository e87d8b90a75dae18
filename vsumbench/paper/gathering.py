"""From the inputs of a paper's table to its groups of columns: each is scored, named and put with its signature."""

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
from vsumbench.leaderboard.reproduce import who_ran
from vsumbench.leaderboard.standings import standings
from vsumbench.paper.column_groups import ColumnGroup, Member
from vsumbench.scoring.comparison import check_comparable
from vsumbench.scoring.inputs import Input, open_input, score_inputs
from vsumbench.scoring.names import path_names
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.request import Declared, ScoringOptions
from vsumbench.scoring.result import Result
from vsumbench.store.library import as_dataset

RUN_BY = {"authors": "the authors", "third party": "a third party", "vsumbench": "vsumbench with its own code"}
Source = Result | PathLike | Declared
Sources = Sequence[Source | tuple[str, Source]] | Mapping[str, Source | Sequence[Source]]


def gather_groups(
    sources: Sources,
    reported: bool,
    boards_folder: PathLike | None,
    dataset: Dataset | str | None,
    options: ScoringOptions,
) -> tuple[list[ColumnGroup], dict[str, Dataset]]:
    """The groups in the order of the inputs, and the datasets that were opened to score them, by name."""
    opened = [
        (name, source, open_input(source, options.get("column"), boards_folder)) for name, source in _named(sources)
    ]
    methods = [
        [_checked(each, name)] if each.method or each.result else _entries(each, name) for name, _, each in opened
    ]
    inputs = [each for own in methods for each in own]
    scored = score_inputs(list(zip(inputs, _datasets(inputs, dataset), strict=True)), options) if inputs else []
    results = (each.result for each in scored)
    groups: list[ColumnGroup] = []
    nameless: list[tuple[ColumnGroup, int]] = []
    for position, ((name, source, given), own) in enumerate(zip(opened, methods, strict=True)):
        whole_board = given.board is not None and given.entry is None
        if given.board:
            _add_board(groups, ColumnGroup.of_board(given.board), options, reported and whole_board)
        for each in own:
            result = next(results)
            group = next((group for group in groups if group.takes(result.signature)), None)
            if group is None:
                groups.append(
                    group := ColumnGroup(result.dataset, result.split, result.signature.protocol, result.signature)
                )
            has_name = name or result.provenance.method or (each.result and result.name != Result.name)
            if not has_name and not isinstance(source, Result):
                nameless.append((group, len(group.methods)))
            label = f"input {position + 1}" if isinstance(source, Result) else each.label
            run_by = RUN_BY.get(who_ran(each.entry) or "") if each.entry else None
            group.methods.append(Member(name or result.name, result, label, bool(name), not whole_board, run_by))
    _name_by_paths(nameless)
    _tell_apart(groups)
    _join_unsigned(groups)
    for group in groups:
        _check(group)
    return groups, {
        each.result.dataset: each.evaluation.request.dataset for each in scored if not each.stored and each.evaluation
    }


def _checked(given: Input, name: str | None) -> Input:
    if given.board and given.board.file.task != "summarization":
        raise InputError(f"{given.label} is of {given.board.file.task}, which has a table of its own. Leave it out.")
    if name and given.board and not given.entry:
        raise InputError(f"{given.label} is a whole board, so it cannot be named {name!r}. Name {given.label}:ENTRY.")
    return given


def _entries(whole: Input, name: str | None) -> list[Input]:
    board = _checked(whole, name).board
    assert board is not None
    return [replace(whole, label=f"{board.name}:{e.id}", result=e.result, entry=e) for e in board.entries()]


def _add_board(groups: list[ColumnGroup], new: ColumnGroup, options: ScoringOptions, reported: bool) -> None:
    """A board brings its reference rows and reported rows, unless its entries are scored under another protocol."""
    if protocol_label(get_protocol(options.get("protocol") or new.protocol)) != new.protocol or new.board is None:
        return
    group = next((each for each in groups if new.signature and each.takes(new.signature)), new)
    if group is new:
        groups.append(new)
    group.board = new.board
    if reported:
        group.reported += [row for row in standings(new.board).reported if row not in group.reported]


def _named(inputs: Sources) -> list[tuple[str | None, Source]]:
    given: Any = [inputs] if isinstance(inputs, str | os.PathLike | Result | Declared) else inputs
    if isinstance(given, Mapping):
        lists = {name: each if isinstance(each, list | tuple) else [each] for name, each in given.items()}
        given = [(name, each) for name, sources in lists.items() for each in sources]
    pairs = [each if isinstance(each, tuple) else (None, each) for each in given]
    if not pairs or not all(
        len(pair) == 2 and isinstance(pair[1], str | os.PathLike | Result | Declared) for pair in pairs
    ):
        raise InputError("Give paths, results or boards' names. For scores in memory, give what vb.evaluate returns.")
    return [(None if name is None else one_line(str(name), "A method's name"), each) for name, each in pairs]


def _datasets(inputs: Sequence[Input], dataset: Dataset | str | None) -> list[Dataset | str]:
    """`dataset` is for the predictions that record none. If all record one, a wrong one is refused as in `score`."""
    asked = None if dataset is None else as_dataset(dataset)
    own = [each.result.dataset if each.result else each.predictions().runs[0].read().dataset for each in inputs]
    if asked and not {None, asked.name}.intersection(own):
        return [asked] * len(inputs)
    found: list[Dataset | str] = []
    for each, name in zip(inputs, own, strict=True):
        if asked and name in (None, asked.name):
            found.append(asked)
        else:
            found.append(
                each.result.dataset if each.result else as_dataset(name or _dataset_in_path(each.predictions().path))
            )
    return found


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", re.IGNORECASE)


def _dataset_in_path(path: Path | None) -> str:
    """A wrong guess cannot give a wrong score, because the videos' names and lengths would not fit."""
    for part in reversed(path.absolute().parts if path else ()):
        if names := [name for name in builtin_names() if _word(name).search(part)]:
            return max(names, key=len)
    save = spelled("vb.evaluate's result", "the file from `vsumbench score ... -o FILE.json`")
    raise InputError(f"{path} does not record its dataset. Give {option('dataset')}, or {save}.")


def _name_by_paths(places: Sequence[tuple[ColumnGroup, int]]) -> None:
    """Paths that differ only in their dataset and split, as `mine/SumMe` and `mine/TVSum` do, get one name."""
    paths = []
    for group, index in places:
        path = Path(group.methods[index].source).absolute()
        parts = list((path if path.is_dir() else path.with_suffix("")).parts)
        for word in filter(None, (group.split, group.dataset)):
            # Only the last: in pgl-sum/tvsum/pgl-sum, the first is the method.
            last = max((i for i, part in enumerate(parts) if _word(word).search(part)), default=None)
            if last is not None and (word != group.split or len({each.split for each, _ in places}) > 1):
                parts[last] = _word(word).sub("", parts[last]).strip("-_. ")
        # `path_names` takes a suffix off, and lr0.1 must stay whole.
        paths.append(f"{Path(*parts)}.json")
    distinct = list(dict.fromkeys(paths))
    names = dict(zip(distinct, path_names(distinct), strict=True))
    for (group, index), key in zip(places, paths, strict=True):
        group.methods[index] = replace(group.methods[index], name=names[key])


def _tell_apart(groups: Sequence[ColumnGroup]) -> None:
    """Where one setting has several results of a method, each of its rows names the details in which they differ."""
    telling: dict[str, set[int]] = defaultdict(set)
    shared: dict[str, set[str]] = {}  # the settings that all of a method's results have
    for method in (method for group in groups for method in group.methods if not method.named):
        own = set(method.result.provenance.variant_parts)
        shared[method.name] = shared.get(method.name, own) & own
    for group in groups:
        for one, other in combinations([method for method in group.methods if not method.named], 2):
            if (one.name, one.inflated) == (other.name, other.inflated):
                differing = [i for i, (a, b) in enumerate(zip(one.details(), other.details(), strict=True)) if a != b]
                telling[one.name].update(differing[:1])
    for group in groups:
        for index, method in enumerate(group.methods):
            told = method.details(shared.get(method.name, ()))
            details = ", ".join(filter(None, (told[i] for i in sorted(telling[method.name]))))
            if details and not method.named:
                group.methods[index] = replace(method, name=f"{method.name} ({details})")


def _join_unsigned(groups: list[ColumnGroup]) -> None:
    """A board without a signature has only reported rows. They stand under results of its split and protocol."""
    for unsigned in [group for group in groups if group.signature is None]:
        place = (unsigned.dataset, unsigned.split, unsigned.protocol)
        if host := next(
            (each for each in groups if each.methods and (each.dataset, each.split, each.protocol) == place), None
        ):
            host.reported += unsigned.reported
            groups.remove(unsigned)


def _check(group: ColumnGroup) -> None:
    check_comparable({method.source: method.result for method in group.methods}, group.dataset)
    for old, new in combinations(group.methods, 2):
        if (old.name, old.inflated) == (new.name, new.inflated):
            how = spelled(f"('another name', {new.source!r})", f"'another name={new.source}'")
            raise InputError(
                f"{old.source} and {new.source} are both {new.name!r} on {group.dataset}, {group.label}. "
                f"Rename one by giving it as {how}. If they are seeds of one method, give the folder that "
                "holds them as seed0, seed1, ..."
            )
