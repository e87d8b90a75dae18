"""The table that papers print: methods as rows, and datasets and settings as groups of columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, VsumbenchError, check_options, listed, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.split import Split
from vsumbench.paper.column_groups import AS_GOOD, BETTER, ColumnGroup, marks
from vsumbench.paper.gathering import Sources, gather_groups
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.comparison import (
    ALPHA,
    CHANCE_ROWS,
    CONSTANT_RULE,
    SHIFTED_MEANING,
    Comparison,
    direction_captions,
    judges_f,
    main_metrics,
    shifted_name,
    shown_references,
)
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.metric import SHIFTED, Metric
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.references import shared_references
from vsumbench.scoring.request import ReadingOptions
from vsumbench.scoring.result import shared_facts, shared_remarks
from vsumbench.store.library import as_dataset

METHOD, APART, INFLATED, REFERENCE, REPORTED = "method", "own segments", "best on test", "reference", "reported"
SCORED = (METHOD, APART, INFLATED)
SECTIONS = {
    METHOD: "",
    APART: "Not made of the dataset's shots",
    INFLATED: "Chosen on test",
    REFERENCE: "",
    REPORTED: "Reported, not recomputed",
}
USUAL_ORDER = ("canonical", "augmented", "transfer")


class TableColumn(NamedTuple):
    dataset_title: str
    heading: str  # of the group
    group: ColumnGroup
    metric: Metric
    comparison: Comparison  # of the group

    @property
    def place(self) -> str:
        return f"{self.dataset_title} {self.heading}"

    @property
    def key(self) -> str:
        return f"{self.group.dataset}/{self.heading}/{self.metric.name}"


class Value(NamedTuple):
    """A cell, with its row and column."""

    section: str
    name: str
    column: TableColumn
    cell: Cell
    facts: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class MainTable(Tabular):
    """What `table` returns."""

    columns: Sequence[TableColumn]
    baseline: str | None
    notes: Sequence[str]

    @cached_property
    def values(self) -> list[Value]:
        return [value for column in self.columns for value in self._values(column)]

    def _values(self, column: TableColumn) -> Iterator[Value]:
        group, metric, tested = column.group, column.metric, column.comparison
        best, marked = tested.best(metric), marks(tested, metric)
        for method in group.methods:
            if metric.name in method.result.metrics:
                cell = Cell(*method.result.estimate(metric.name)[:3], metric.share)
                if not method.inflated:
                    cell = replace(cell, best=method.name in best, marks=marked.get(method.name, ""))
                section = INFLATED if method.inflated else APART if method.result.own_segments else METHOD
                yield Value(section, method.name, column, cell, method.facts)
        rows = {name: tested.references.get(name) for name in shown_references(tested.definitions, self.baseline)}
        rows |= {shifted_name(name): tested.methods[name].shifted for name in tested.judged_by_shifts}
        for name, result in rows.items():
            if result and metric.name in result.metrics:
                yield Value(REFERENCE, name, column, Cell(*result.estimate(metric.name)[:3], metric.share), {})
        for row in group.reported:
            if metric.name in row.metrics:
                source = {"source": ": ".join(filter(None, (row.source.name, row.protocol)))}
                yield Value(REPORTED, row.method, column, Cell(row.metrics[metric.name], share=metric.share), source)

    def tables(self) -> Sequence[Table]:
        stated, qualifiers = self._facts()
        sources = list(dict.fromkeys(value.facts["source"] for value in self.values if value.section == REPORTED))
        sections = self._sections(stated, sources)
        if any(" / " in str(row[key]) for rows in sections.values() for row in rows for key in stated):
            qualifiers.append("Where a row gives several facts with / between them, they follow its values in order.")
        if sections[INFLATED]:
            qualifiers.append("Choosing on the test videos inflates a score, so those rows are not tested.")
        if sources:
            numbered = " ".join(f"({number}) {source.rstrip('.')}." for number, source in enumerate(sources, 1))
            qualifiers.append(f"Reported rows may come from other splits or scripts, and are not tested: {numbered}")
        table = Table(
            {"method": "Method"} | {column.key: column.metric.label for column in self.columns} | stated,
            list(sections.values()),
            caption=self._caption() + qualifiers,
            signature="\n".join(
                dict.fromkeys(max(c.group.signatures, key=len) for c in self.columns if c.group.signature)
            ),
            notes=self.notes,
            caveats=self._caveats(),
            intervals=False,
            interval_caption="Brackets hold 95% bootstrap intervals over videos.",
            bold_caption="The best mean of a column is bold." if any(v.cell.best for v in self.values) else "",
            groups={column.key: (column.dataset_title, column.heading) for column in self.columns},
            section_titles={position: title for position, title in enumerate(SECTIONS.values()) if title},
        )
        return [table]

    def _facts(self) -> tuple[dict[str, str], list[str]]:
        """Columns for the facts in which the methods differ, and sentences of the caption for the others."""
        facts = [value.facts for value in self.values if value.section in SCORED]
        stated, sentences = shared_facts(facts)
        for key in ("runs", "features"):
            if len({each[key] for each in facts}) > 1:
                stated = {key: key.title()} | stated
            elif facts:
                sentences.append(f"{key.title()}: {facts[0][key]}.")
        return stated, sentences + self._grouped("settings", "Settings") + self._grouped("run_by", "Run by")

    def _sections(self, stated: Mapping[str, str], sources: Sequence[str]) -> dict[str, list[Row]]:
        # A paper may report two values for one method and metric, and each gets a row.
        repeats: Counter[tuple[str, ...]] = Counter()
        rows: dict[tuple[str, str, int], list[Value]] = defaultdict(list)
        for value in self.values:
            name = value.name
            if value.section == REPORTED:
                name += f" ({sources.index(value.facts['source']) + 1})"
            place = (value.section, name, value.column.key)
            repeats[place] += 1
            rows[value.section, name, repeats[place]].append(value)
        sections: dict[str, list[Row]] = {section: [] for section in SECTIONS}
        for (section, name, _), values in rows.items():
            cells = {value.column.key: value.cell for value in values}
            sections[section].append({"method": name, **cells, **{key: _fact(values, key) for key in stated}})
        return sections

    def _caveats(self) -> list[str]:
        groups: dict[ColumnGroup, list[TableColumn]] = defaultdict(list)
        for column in self.columns:
            groups[column.group].append(column)
        return shared_remarks(
            (f"{method.name} on {columns[0].place}", method.result.caveats(column.metric for column in columns))
            for group, columns in groups.items()
            for method in group.methods
        )

    def _grouped(self, fact: str, title: str) -> list[str]:
        """A sentence for a fact that is too long for a column. If a method's fact varies, it says where."""
        by_method: dict[str, list[Value]] = defaultdict(list)
        for value in self.values:
            if value.section in SCORED:
                by_method[value.name].append(value)
        holders: dict[str, dict[str, None]] = defaultdict(dict)
        for name, values in by_method.items():
            varies = len({value.facts[fact] for value in values}) > 1
            for _, _, column, _, facts in values:
                holders[facts[fact]][f"{name} on {column.place}" if varies else name] = None
        if len(holders) == 1:
            return [f"{title}: {text}." for text in holders if text]
        parts = [f"{text} ({'; '.join(names)})" for text, names in holders.items() if text]
        return [f"{title}: {'; '.join(parts)}."] if parts else []

    def _caption(self) -> list[str]:
        protocols: dict[str, dict[str, None]] = defaultdict(dict)
        cautions: dict[str, str] = {}
        for column in self.columns:
            group = column.group
            if group.signature:
                protocols[group.protocol][column.dataset_title] = None
            known = group.board.file.cautions if group.board else {}
            cautions |= {name: known[name] for m in group.methods if (name := m.result.name) in known}
        under = "; ".join(f"{protocol} ({', '.join(titles)})" for protocol, titles in protocols.items())
        caption = [f"Scored by vsumbench under protocol {under}."] if under else []
        own_chance = self.baseline in CHANCE_ROWS and any(value.section == APART for value in self.values)
        instead = ", or than its shifted row if it has one" if own_chance else ""
        meanings = {
            BETTER: f"significantly better than {self.baseline or 'every other method'} in its column{instead}",
            AS_GOOD: "the best of its column, and those that are not significantly worse",
        }
        found = {value.cell.marks for value in self.values}
        used = [f"{mark}: {text}" for mark, text in meanings.items() if mark in found]
        if self.baseline and not used:
            used = [f"No method is {meanings[BETTER]}"]
        if used:
            tests = f"two-sided paired permutation tests over videos, Holm-corrected within a column, level {ALPHA:g}"
            caption.append(f"{'; '.join(used)} ({tests}).")
        if any(judges_f(c.metric) and self.baseline in c.comparison.references for c in self.columns):
            caption.append(CONSTANT_RULE)
        if any(column.comparison.judged_by_shifts for column in self.columns):
            caption += [
                SHIFTED_MEANING,
                *dict.fromkeys(text for c in self.columns for text in c.comparison.about_shifted),
            ]
        caption += direction_captions(column.metric for column in self.columns)
        return caption + [f"{name}: {text}" for name, text in cautions.items()]

    def records(self) -> Table:
        """A record for each value, with the facts that qualify it."""
        rows: list[Row] = [
            {
                "section": section,
                "method": name,
                "dataset": column.group.dataset,
                "setting": column.heading,
                "metric": column.metric.name,
                "mean": cell,
                "best": cell.best,
                "marks": cell.marks,
                **{key: facts.get(key) or None for key in ("features", "settings", "run_by")},
                "runs": int(facts["runs"]) if "runs" in facts else None,
                **{key: facts.get(key) or None for key in ("held_out", "epoch", "source")},
                "signature": None if section == REPORTED else facts.get("signature", column.group.signature),
            }
            for section, name, column, cell, facts in self.values
        ]
        return Table({key: key for key in rows[0]}, [rows])

    def to_dict(self) -> dict[str, Any]:
        [shown] = self.tables()
        caption = " ".join([*shown.caption, *shown.caveats])
        about = {"baseline": self.baseline, "caption": caption, "notes": list(self.notes)}
        return {"format": "vsumbench-main-table", "version": 1, **about, "values": self.records().flat_rows(False)}


def _fact(values: Sequence[Value], key: str) -> str:
    """A row's fact: once if all its settings agree, or else for each of them."""
    texts = list({value.column.group: value.facts.get(key, "") for value in values}.values())
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)


def table(
    inputs: Sources,
    *,
    metrics: str | Sequence[str] | None = None,
    baseline: str | None = None,
    reported: bool = True,
    boards_folder: PathLike | None = None,
    dataset: Dataset | str | None = None,
    split: Split | PathLike | None = None,
    protocol: str | None = None,
    **reading: Unpack[ReadingOptions],
) -> MainTable:
    """Make a paper's main table, with methods as rows, and datasets and settings side by side.

    Results share a group of columns, and are tested against each other, only if their signatures agree.

    Args:
        inputs: Run folders, other predictions, `Result`s, saved results, `"BOARD"` or `"BOARD:ENTRY"`. Inputs with one
            name share a row. To name rows, give `(name, input)` in place of an input, or `{name: inputs}`.
        metrics: The metrics' names. By default, each protocol's main ones.
        baseline: Mark the methods that beat this row, in place of testing all pairs. It may be `"random"`,
            `"shifted"` or `"human"`.
        reported: Whether a whole board brings the scores that it quotes from papers.
        boards_folder: Where the boards are. By default, the shipped ones.
        dataset: For predictions that record none. By default, the built-in dataset that their path names.
        split: For predictions that bring none.
        protocol: For runs, predictions and entries, which are then scored again. By default, each one's own.
        **reading: The keywords of `evaluate` that say how files are read, such as `epoch` and `time_base`.

    Returns:
        The table. It is saved and rendered like a `Table`. Its CSV and JSON have a record for each value.

    Example:
        ```python
        table = vb.table(["summe-canonical:ridge", "summe-pgl-sum:CSNet"], metrics="f1,kendall")
        print(table.to_latex(percent=True))
        ```
    """
    check_options(reading, ReadingOptions, "table")
    groups, datasets = gather_groups(
        inputs, reported, boards_folder, dataset, {"split": split, "protocol": protocol, **reading}
    )
    columns, notes = _columns(groups, metrics, datasets, baseline)
    rivals = [name for column in columns for name, result in column.comparison.results.items() if result.videos]
    if baseline is not None and baseline not in (*rivals, SHIFTED):
        raise unknown_name("baseline", baseline, dict.fromkeys(rivals))
    made = MainTable(columns, baseline, notes)
    if not made.values:
        raise InputError("These inputs hold no scores. Add a run, a result or a board that has entries.")
    return made


def _columns(
    groups: Sequence[ColumnGroup],
    metrics: str | Sequence[str] | None,
    known: Mapping[str, Dataset],
    baseline: str | None,
) -> tuple[list[TableColumn], list[str]]:
    """The columns in order, and notes on their inputs."""
    names = metrics.split(",") if isinstance(metrics, str) else metrics or ()
    held = {metric.name: metric for group in groups for metric in group.metrics}
    wanted = list(dict.fromkeys(find_metric(name, held.values(), "metric of these results").name for name in names))
    by_dataset: dict[str, list[ColumnGroup]] = defaultdict(list)
    for group in groups:
        by_dataset[group.dataset].append(group)
    columns, notes, by_method = [], [], []
    for name, own in by_dataset.items():
        own.sort(key=_usual_position)
        try:
            title = as_dataset(known.get(name, name)).info.title or name
        except VsumbenchError:  # a saved result may be of a dataset that is elsewhere
            title = name
        for group, heading in zip(own, _headings(own), strict=True):
            found = {metric.name: metric for metric in group.metrics}
            if wanted:
                shown = [found[metric] for metric in wanted if metric in found]
            else:
                shown = main_metrics(found.values(), get_protocol(group.protocol))
            if not shown:
                raise InputError(f"{title}, {heading} has none of {listed(wanted)}. Add one of {listed(found)}.")
            for method in group.methods:
                if method.singled_out and not any(metric.name in method.result.metrics for metric in shown):
                    raise InputError(f"{method.source} has none of the metrics {listed(m.name for m in shown)}.")
            rows = group.board.file.references if group.board else {}
            try:  # a board stores its reference rows, so only other results need the dataset
                if not group.board:
                    fullest = max((m.result for m in group.methods), key=lambda result: len(result.definitions))
                    rows = shared_references(fullest, known.get(name, name)).rows
            except VsumbenchError as error:
                notes.append(f"No reference rows for {title}, {heading}: {error}")
            comparison = Comparison(group.rivals, rows, shown, baseline)
            results = [*(method.result for method in group.methods), *rows.values()]
            filled_names = {metric for row in results for metric in row.metrics}
            filled_names |= {metric for quoted in group.reported for metric in quoted.metrics}
            by_method += [(f"{method.name} on {title} {heading}", method.result.notes) for method in group.methods]
            filled = [
                TableColumn(title, heading, group, metric, comparison)
                for metric in shown
                if metric.name in filled_names
            ]
            if not filled:
                notes.append(f"{title}, {heading} has no scores to show.")
            columns += filled
    return columns, notes + shared_remarks(by_method)


def _usual_position(group: ColumnGroup) -> int:
    """Papers put the canonical setting first, then the augmented one, then transfer."""
    return max((position for position, kind in enumerate(USUAL_ORDER) if kind in group.label), default=0)


def _headings(groups: Sequence[ColumnGroup]) -> list[str]:
    """A different heading for each setting of one dataset."""
    headings = [group.label for group in groups]
    if len({group.protocol for group in groups}) > 1:
        headings = [f"{group.label}, {group.protocol}" for group in groups]
    return [
        f"{heading} (signature {headings[: i + 1].count(heading)})" if headings.count(heading) > 1 else heading
        for i, heading in enumerate(headings)
    ]
