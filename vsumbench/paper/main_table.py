"""The table that papers print: methods as rows, and datasets and settings as groups of columns."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, VsumbenchError, listed, one_line, option, spelled, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.spec import builtin_names
from vsumbench.core.split import Split
from vsumbench.leaderboard.boards import Board
from vsumbench.leaderboard.reproduce import baseline_of
from vsumbench.leaderboard.schema import Entry
from vsumbench.leaderboard.standings import standings
from vsumbench.leaderboard.verdicts import ALPHA, video_results
from vsumbench.paper.column_groups import AS_GOOD, BETTER, UNSIGNED, Scored, Setting
from vsumbench.paper.inputs import Input, OnBoard, open_input
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.compare import check_comparable, shared_notes
from vsumbench.scoring.evaluate import Evaluation, check_epoch_applies
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.method import Method, path_names
from vsumbench.scoring.metric import Metric
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.request import Request, only_reading
from vsumbench.scoring.result import Result, shared_facts
from vsumbench.scoring.signature import Signature
from vsumbench.store.library import as_dataset

METHOD, INFLATED, REFERENCE, REPORTED = "method", "best on test", "reference", "reported"
SECTIONS = {METHOD: "", INFLATED: "Epoch chosen on test", REFERENCE: "", REPORTED: "Reported, not recomputed"}
RUN_BY = {"authors": "the authors", "third party": "a third party", "vsumbench": "vsumbench with its own code"}
USUAL_ORDER = ("canonical", "augmented", "transfer")
Inputs = Sequence[Input | tuple[str, Input]] | Mapping[str, Input | Sequence[Input]]


class Column(NamedTuple):
    dataset_title: str
    heading: str  # of the setting
    setting: Setting
    metric: Metric

    @property
    def key(self) -> str:
        return f"{self.setting.signature.dataset}/{self.heading}/{self.metric.name}"


class Figure(NamedTuple):
    section: str
    name: str
    column: Column
    cell: Cell
    facts: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class MainTable(Tabular):
    columns: Sequence[Column]
    baseline: str | None
    notes: Sequence[str]

    @cached_property
    def figures(self) -> list[Figure]:
        return [figure for column in self.columns for figure in self._figures(column)]

    def _figures(self, column: Column) -> Iterator[Figure]:
        setting, metric = column.setting, column.metric
        best, marks = setting.best(metric), setting.marks(metric, self.baseline)
        for method in setting.methods:
            if metric.name in method.result.metrics:
                cell = Cell(*method.result.estimate(metric.name)[:3], metric.share)
                if not method.inflated:
                    cell = replace(cell, best=method.name in best, marks=marks.get(method.name, ""))
                yield Figure(INFLATED if method.inflated else METHOD, method.name, column, cell, method.facts)
        for name, estimates in setting.references.items():
            if metric.name in estimates:
                yield Figure(REFERENCE, name, column, Cell(*estimates[metric.name][:3], metric.share), {})
        for row in setting.reported:
            if metric.name in row.metrics:
                source = {"source": ": ".join(filter(None, (row.source.name, row.protocol)))}
                yield Figure(REPORTED, row.method, column, Cell(row.metrics[metric.name], share=metric.share), source)

    def tables(self) -> Sequence[Table]:
        facts = [figure.facts for figure in self.figures if figure.section in (METHOD, INFLATED)]
        stated, qualifiers = shared_facts(facts)
        for key in ("runs", "features"):
            if len({each[key] for each in facts}) > 1:
                stated = {key: key.title()} | stated
            elif facts:
                qualifiers.append(f"{key.title()}: {facts[0][key]}.")
        qualifiers += self._grouped("settings", "Settings") + self._grouped("run_by", "Run by")
        sources = list(dict.fromkeys(figure.facts["source"] for figure in self.figures if figure.section == REPORTED))

        # A paper may give two figures for one method and metric, and each gets a row.
        claims: Counter[tuple[str, ...]] = Counter()
        grouped: dict[tuple[str, str, int], list[Figure]] = defaultdict(list)
        for figure in self.figures:
            name = figure.name
            if figure.section == REPORTED:
                name += f" ({sources.index(figure.facts['source']) + 1})"
            claims[figure.section, name, figure.column.key] += 1
            grouped[figure.section, name, claims[figure.section, name, figure.column.key]].append(figure)
        sections: dict[str, list[Row]] = {section: [] for section in SECTIONS}
        for (section, name, _), figures in grouped.items():
            cells = {figure.column.key: figure.cell for figure in figures}
            sections[section].append({"method": name, **cells, **{key: _fact(figures, key) for key in stated}})

        if any(" / " in str(row[key]) for rows in sections.values() for row in rows for key in stated):
            qualifiers.append("Facts divided by / belong to the row's filled settings, from left to right.")
        if sections[INFLATED]:
            qualifiers.append("An epoch chosen on the test videos inflates a score, so those rows are not tested.")
        if sources:
            numbered = " ".join(f"({number}) {source.rstrip('.')}." for number, source in enumerate(sources, 1))
            qualifiers.append(f"Reported rows may be of other splits or scripts, and are not tested: {numbered}")
        table = Table(
            {"method": "Method"} | {column.key: column.metric.label for column in self.columns} | stated,
            list(sections.values()),
            caption=self._caption() + qualifiers,
            signature="\n".join(dict.fromkeys(c.setting.fullest_signature for c in self.columns if c.setting.signed)),
            notes=self.notes,
            intervals=False,
            interval_caption="Brackets hold 95% bootstrap intervals over videos.",
            bold_caption="The best mean of a column is bold." if any(f.cell.best for f in self.figures) else "",
            groups={column.key: (column.dataset_title, column.heading) for column in self.columns},
            section_titles={position: title for position, title in enumerate(SECTIONS.values()) if title},
        )
        return [table]

    def _grouped(self, fact: str, title: str) -> list[str]:
        """A sentence for a fact that is too long for a column. It names the settings of a method that has several."""
        by_method: dict[str, list[Figure]] = defaultdict(list)
        for figure in self.figures:
            if figure.section in (METHOD, INFLATED):
                by_method[figure.name].append(figure)
        holders: dict[str, dict[str, None]] = defaultdict(dict)
        for name, figures in by_method.items():
            varies = len({figure.facts[fact] for figure in figures}) > 1
            for _, _, column, _, facts in figures:
                holders[facts[fact]][f"{name} on {column.dataset_title} {column.heading}" if varies else name] = None
        if len(holders) == 1:
            return [f"{title}: {value}." for value in holders if value]
        parts = [f"{value} ({'; '.join(names)})" for value, names in holders.items() if value]
        return [f"{title}: {'; '.join(parts)}."] if parts else []

    def _caption(self) -> list[str]:
        protocols: dict[str, dict[str, None]] = defaultdict(dict)
        cautions: dict[str, str] = {}
        for column in self.columns:
            setting = column.setting
            if setting.signed:
                protocols[setting.signature.protocol][column.dataset_title] = None
            known = setting.board.file.cautions if setting.board else {}
            cautions |= {name: known[name] for m in setting.methods if (name := m.result.name) in known}
        under = "; ".join(f"{protocol} ({', '.join(titles)})" for protocol, titles in protocols.items())
        caption = [f"Scored by vsumbench under protocol {under}."] if under else []
        meanings = {
            BETTER: f"significantly better than {self.baseline or 'every other method'} in its column",
            AS_GOOD: "the best of its column, and those that cannot be told from it",
        }
        used = [f"{mark}: {text}" for mark, text in meanings.items() if any(f.cell.marks == mark for f in self.figures)]
        if self.baseline and not used:
            used = [f"No method is {meanings[BETTER]}"]
        if used:
            tests = f"two-sided paired permutation tests over videos, Holm-corrected within a column, level {ALPHA:g}"
            caption.append(f"{'; '.join(used)} ({tests}).")
        lower = dict.fromkeys(column.metric.label for column in self.columns if not column.metric.higher_is_better)
        caption += [f"Lower is better in {label}." for label in lower]
        return caption + [f"{name}: {text}" for name, text in cautions.items()]

    def records(self) -> Table:
        """A record for each value, with all that qualifies it."""
        facts = ("features", "settings", "run_by", "runs", "held_out", "epoch", "source")
        rows: list[dict[str, Any]] = [
            {"section": section, "method": name, "dataset": column.setting.signature.dataset}
            | {"setting": column.heading, "metric": column.metric.name, "mean": cell}
            | {"best": cell.best, "marks": cell.marks, **{key: about.get(key) or None for key in facts}}
            | {"runs": int(about["runs"]) if "runs" in about else None}
            | {"signature": None if section == REPORTED else about.get("signature", column.setting.signature)}
            for section, name, column, cell, about in self.figures
        ]
        return Table({key: key for key in rows[0]}, [rows])

    def to_dict(self) -> dict[str, Any]:
        about = {"baseline": self.baseline, "caption": " ".join(self.tables()[0].caption), "notes": list(self.notes)}
        return {"format": "vsumbench-main-table", "version": 1, **about, "values": self.records().flat_rows(False)}


def _fact(figures: Sequence[Figure], key: str) -> str:
    """One value for the row, or one for each of its settings."""
    values = {id(figure.column.setting): figure.facts.get(key, "") for figure in figures}.values()
    return " / ".join(values if len(set(values)) > 1 else set(values))


def table(
    inputs: Inputs,
    *,
    metrics: str | Sequence[str] | None = None,
    baseline: str | None = None,
    reported: bool = True,
    boards_folder: PathLike | None = None,
    dataset: Dataset | str | None = None,
    split: Split | PathLike | None = None,
    protocol: str | None = None,
    **reading: Any,
) -> MainTable:
    """A paper's main table. Results share a group of columns, and are tested, only if their signatures agree.

    Args:
        inputs: Runs, other predictions, `Result`s, saved results, "BOARD" or "BOARD:ENTRY". Those of one method share
            a row. To name rows, give (name, input) in place of an input, or {name: an input or a list of them}.
        metrics: By default each protocol's main ones.
        baseline: Mark who beats this row, which may be "random" or "human", in place of testing all pairs.
        reported: Whether a whole board brings the scores that it quotes from papers.
        boards_folder: Where the boards are. By default, the shipped ones.
        dataset: For predictions that record none. By default, the built-in dataset that their path names.
        split: For predictions that bring none.
        protocol: For runs and predictions. This and the options for reading are as in `evaluate`.

    Returns:
        The table. It has `save`, `to_latex`, `to_markdown`, `to_csv`, `to_frame` and `to_dict`.

    Example:
        >>> vb.table(["runs/summe", "runs/tvsum", "tvsum-canonical:vasnet"]).save("table.tex")
    """
    only_reading(reading, "table")
    opened = [(name, each, open_input(each, boards_folder, reading.get("column"))) for name, each in _named(inputs)]
    methods = {position: found for position, (_, _, found) in enumerate(opened) if isinstance(found, Method)}
    evaluations = _evaluations(methods, dataset, split, {"protocol": protocol, **reading})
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

    known = {each.request.dataset.name: each.request.dataset for each in evaluations.values()}
    columns, notes = _columns(settings, metrics, known, baseline)
    rivals = [m.name for each in settings for m in each.methods if not m.inflated]
    rivals += [name for each in settings for name in each.reference_videos]
    if baseline is not None and baseline not in rivals:
        raise unknown_name("baseline", baseline, dict.fromkeys(rivals))
    made = MainTable(columns, baseline, notes)
    if not made.figures:
        raise InputError("These inputs hold no scores. Add a run, a result or a board that has entries.")
    return made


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
    """A dataset or split that no input lacks is asked of them all, so that a wrong one is refused as by `score`."""
    given = [name for name, value in {"dataset": dataset, "split": split, **options}.items() if value is not None]
    if given and not methods:
        raise InputError(f"Leave out {option(given[0])}. It is for predictions, and these inputs are scored already.")
    recorded = {position: method.runs[0].read().dataset for position, method in methods.items()}
    asked, targets = None if dataset is None else as_dataset(dataset), {}
    for position, method in methods.items():
        own = recorded[position]
        if asked is not None and (own in (None, asked.name) or not {None, asked.name} & set(recorded.values())):
            targets[position] = asked
        else:
            targets[position] = as_dataset(own or _dataset_in_path(method.path))
    splitless = [p for p, method in methods.items() if not all(run.own_split(targets[p]) for run in method.runs)]
    evaluations = {
        p: Evaluation(method, Request.of(targets[p], split=split if p in (splitless or methods) else None, **options))
        for p, method in methods.items()
    }
    check_epoch_applies(list(evaluations.values()))
    return evaluations


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", re.IGNORECASE)


def _dataset_in_path(path: Path | None) -> str:
    """A wrong guess gives no score: the videos' names and lengths would not fit."""
    for part in reversed(path.absolute().parts if path else ()):
        if names := [name for name in builtin_names() if _word(name).search(part)]:
            return max(names, key=len)
    save = spelled("vb.evaluate's result", "the file from `vsumbench score ... -o FILE.json`")
    raise InputError(f"{path} does not say which dataset it is of. Give {option('dataset')}, or {save}.")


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
                f"Name them apart, by giving one as {how}. If they are seeds of one method, give the folder that "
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
        run_by = RUN_BY.get(entry.run_by or ("vsumbench" if baseline_of(entry) else ""))
        setting.methods.append(Scored(name or entry.method, result, source, bool(name), bool(found.entry), run_by))


def _entry_result(board: Board, entry: Entry) -> Result:
    """An entry keeps each video's mean over its runs, so that is the result's one run."""
    signature, videos = Signature(entry.figures.signature), tuple(video_results(entry.figures.videos))
    metrics = tuple(metric for metric in board.metrics if metric.name in entry.figures.metrics)
    protocol, count = get_protocol(signature.protocol), len({row.video for row in videos})
    return Result(signature, protocol, (videos,), metrics, count, entry.method, entry.provenance, tuple(entry.seeds))


def _columns(
    settings: Sequence[Setting], metrics: str | Sequence[str] | None, known: Mapping[str, Dataset], baseline: str | None
) -> tuple[list[Column], list[str]]:
    """The columns in order, and notes on their inputs."""
    names = metrics.split(",") if isinstance(metrics, str) else metrics or ()
    held = {metric.name: metric for setting in settings for metric in setting.metrics}
    wanted = list(dict.fromkeys(find_metric(name, held.values(), "metric of these results").name for name in names))
    by_dataset: dict[str, list[Setting]] = defaultdict(list)
    for setting in settings:
        by_dataset[setting.signature.dataset].append(setting)
    columns, notes, results = [], [], []
    for name, own in by_dataset.items():
        own.sort(key=lambda setting: max((i for i, kind in enumerate(USUAL_ORDER) if kind in setting.label), default=0))
        try:
            title = as_dataset(known.get(name, name)).info.title or name
        except VsumbenchError:  # a saved result may be of a dataset that is elsewhere
            title = name
        for setting, heading in zip(own, _headings(own), strict=True):
            found = {metric.name: metric for metric in setting.metrics}
            shown = [found[metric] for metric in wanted if metric in found] if wanted else setting.main_metrics
            if not shown:
                raise InputError(f"{title}, {heading} has none of {listed(wanted)}. Add one of {listed(found)}.")
            for method in setting.methods:
                if method.singled_out and not any(metric.name in method.result.metrics for metric in shown):
                    raise InputError(f"{method.source} has none of the metrics {listed(m.name for m in shown)}.")
            try:
                setting.add_references(shown, known.get(name, name), baseline)
            except VsumbenchError as error:
                notes.append(f"No reference rows for {title}, {heading}: {error}")
            results += [(f"{method.name} on {title} {heading}", method.result) for method in setting.methods]
            filled = [Column(title, heading, setting, metric) for metric in shown if setting.has(metric)]
            notes += [] if filled else [f"{title}, {heading} has no scores to show."]
            columns += filled
    return columns, notes + shared_notes(results)


def _headings(settings: Sequence[Setting]) -> list[str]:
    """Different ones for the settings of one dataset."""
    headings = [setting.label for setting in settings]
    if len({setting.signature.protocol for setting in settings}) > 1:
        headings = [f"{setting.label}, {setting.signature.protocol}" for setting in settings]
    return [
        f"{heading} (signature {headings[: i + 1].count(heading)})" if headings.count(heading) > 1 else heading
        for i, heading in enumerate(headings)
    ]
