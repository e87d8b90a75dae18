"""What `compare` shows: a row for each method with its intervals, and a line for each test."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from string import ascii_letters
from typing import Any, NamedTuple

from vsumbench.core.errors import counted, option, unknown_name
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.comparison import (
    BEATS,
    CONSTANT_RULE,
    SHIFTED_MEANING,
    Comparison,
    direction_captions,
    fold_sets,
    judges_f,
    shown_references,
)
from vsumbench.scoring.evaluation import Evaluation
from vsumbench.scoring.inputs import Scored
from vsumbench.scoring.measures import find_metric
from vsumbench.scoring.metric import CONSTANT, SHIFTED, Metric
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.result import Estimate, Result, shared_facts, shared_remarks
from vsumbench.scoring.signature import Signature
from vsumbench.scoring.significance import Difference

_SELECTIONS = {"knapsack": "knapsack over shots", "top-frames": "top frames", "threshold": "frames above a threshold"}
_AVERAGES = {"items": "videos", "categories": "categories", "groups": "videos' means"}


@dataclass(frozen=True)
class Contender:
    """A row of a comparison."""

    name: str
    result: Result = field(repr=False)
    metrics: Mapping[str, Estimate]  # a binary summary has no rank metrics
    reference: bool = False

    @property
    def runs(self) -> int:
        return len(self.result.seeds)

    @property
    def facts(self) -> dict[str, str | None]:
        """What a reader must know beside a method's values."""
        record = self.result.provenance
        found = {"held_out": self.result.held_out, "epoch": record.epoch_label, "trained_under": record.split}
        found["settings_chosen"] = record.settings_label
        return dict.fromkeys(found) if self.reference else found


class Pair(NamedTuple):
    metric: str
    first: str
    second: str
    difference: Difference  # first minus second; a win is a video on which the first is better


@dataclass(frozen=True, eq=False)
class ComparisonTable(Comparison, Tabular):
    """What `compare` returns: a row for each method, and a paired test for each pair and metric."""

    dataset_title: str = ""
    scored: Mapping[str, Scored] = field(default_factory=dict, repr=False)

    @property
    def evaluations(self) -> dict[str, Evaluation]:
        """Of the methods that have predictions."""
        return {name: each.evaluation for name, each in self.scored.items() if each.evaluation}

    @property
    def result(self) -> Result:
        """The result with the most metrics. Its dataset, videos and protocol are those of all."""
        return max(self.methods.values(), key=lambda result: len(result.definitions))

    @property
    def signature(self) -> Signature:
        return self.result.signature

    @cached_property
    def rows(self) -> list[Contender]:
        rows, shown = [], [*self.methods, *shown_references(self.definitions, self.baseline), *self.shifted]
        for name, result in (self.results | self.shifted | self.results).items():
            held = [metric.name for metric in self.definitions if metric.name in result.metrics]
            if held and name in shown:
                estimates = {
                    metric: result.estimate(metric, 1 - self.alpha, self.resamples, self.seed) for metric in held
                }
                rows.append(Contender(name, result, estimates, name not in self.methods))
        return rows

    def _rivals(self, metric: Metric) -> list[str | None]:
        """The baseline, in F also the constant if the baseline is a reference row, and `shifted` if it is needed."""
        with_constant = judges_f(metric) and self.baseline not in (None, CONSTANT, SHIFTED, *self.methods)
        with_shifted = self.baseline != SHIFTED and bool(self.judged_by_shifts)
        return [self.baseline, *[CONSTANT] * with_constant, *[SHIFTED] * with_shifted]

    @cached_property
    def pairs(self) -> list[Pair]:
        families = [
            (metric, self.tests(metric, rival)) for metric in self.definitions for rival in self._rivals(metric)
        ]
        return [Pair(metric.name, *pair, found) for metric, tests in families for pair, found in tests.items()]

    def significant(self, pair: Pair) -> bool:
        return pair.difference.p_holm <= self.alpha

    def beats(self, name: str, metric: str) -> list[str]:
        """The rows that `name` is significantly better than."""
        definition, names = find_metric(metric, self.definitions), [row.name for row in self.rows]
        if name not in names:
            raise unknown_name("row", name, names)
        names = list(dict.fromkeys([*names, SHIFTED]))
        tested = [*self.methods, *self._rivals(definition)]
        others = [other for other in names if other in tested and name in tested]
        return [other for other in others if self.outcome(name, other, definition) == BEATS]

    @property
    def _family_size(self) -> int:
        return max(len(self.tests(metric, rival)) for metric in self.definitions for rival in self._rivals(metric))

    @property
    def _same_split(self) -> bool:
        return len({result.signature.tested for result in self.methods.values()}) == 1

    @property
    def _too_few(self) -> list[str]:
        videos, resamples = self.result.distinct_videos, self.resamples_for(self._family_size)
        if self._family_size * max(1 / (resamples + 1), 2.0 ** (1 - videos)) <= self.alpha:
            return []
        return [
            f"With {counted(videos, 'video')}, {counted(self._family_size, 'pair')} and {resamples:,} resamples, no "
            "difference can reach significance."
        ]

    @property
    def notes(self) -> list[str]:
        advice = f"Use more videos, {option('baseline')} or more {option('resamples')}."
        notes = shared_remarks((name, result.notes) for name, result in self.methods.items())
        return notes + [f"{text} {advice}" for text in self._too_few]

    @property
    def caveats(self) -> list[str]:
        return (
            shared_remarks((name, row.caveats(self.definitions)) for name, row in self.methods.items()) + self._too_few
        )

    @property
    def sentence(self) -> str:
        """How the values were computed, for a caption."""
        result, protocol = self.result, self.result.protocol
        about = [self.dataset_title]
        if result.synthetic and "synthetic" not in self.dataset_title:
            about.append("synthetic data")
        if not result.standard:
            about.append("non-standard shots or annotations")
        if result.split and self._same_split:
            about.append(f"split {result.split}")
        folds = {name: counted(len(row.folds), "fold") for name, row in self.methods.items()}
        pooling = ""
        if all(fold_sets(row) == fold_sets(result) for row in self.methods.values()):
            about.append(counted(len(result.folds), "fold"))
        else:
            each = "; ".join(f"{name} in {count}" for name, count in folds.items())
            pooling = f" The methods share their test videos, but not their folds: {each}."
        items, averaged = "videos", _AVERAGES[protocol.average]
        if any(row.group for row in result.videos):
            items, averaged = "queries", "queries" if protocol.average == "items" else averaged
        about.append(f"{result.scored_videos:,} distinct test {items} of {result.dataset_videos:,}")
        selection = ""
        if protocol.selection != "none":
            how, given = (
                _SELECTIONS[protocol.selection],
                [n for n, r in self.methods.items() if r.answers.summary == "given"],
            )
            if given:
                own = f"the summaries of {', '.join(given)} as given"
                how = own if len(given) == len(self.methods) else f"{own}, otherwise {how}"
            selection = f" ({how}, {protocol.budget:.0%} budget)"
        runs = sorted({row.runs for row in self.rows if not row.reference})
        seeds = f", after averaging each method's {' or '.join(map(str, runs))} runs" if runs[-1] > 1 else ""
        family = f"the comparisons with {self.baseline}" if self.baseline else "all pairs of methods"
        if {pair.second for pair in self.pairs} == {SHIFTED}:
            family = f"the comparisons with {SHIFTED}"
        elif self.judged_by_shifts and self.baseline != SHIFTED:
            family += f", and apart from those across the comparisons with {SHIFTED}"
        return (
            f"{', '.join(about)}: scored by vsumbench under protocol {protocol_label(protocol)}{selection} "
            f"as the mean over each fold's {averaged} and then over folds{seeds}; "
            f"p-values come from two-sided paired permutation tests over videos "
            f"({self.resamples_for(self._family_size):,} resamples), Holm-corrected within each metric "
            f"across {family}, at level {self.alpha:g}.{pooling}"
        )

    def tables(self) -> Sequence[Table]:
        methods = [row for row in self.rows if not row.reference]
        rivals = {rival for metric in self.definitions for rival in self._rivals(metric)}
        tested = [row.name for row in self.rows if not row.reference or row.name in rivals]
        letters = dict(zip(dict.fromkeys([*tested, *rivals & {SHIFTED}]), ascii_letters + "+", strict=False))
        letters |= dict.fromkeys(self.shifted if SHIFTED in letters else (), letters.get(SHIFTED, ""))

        def cell(row: Contender, metric: Metric) -> Cell | None:
            if metric.name not in row.metrics:
                return None
            mean, low, high, _ = row.metrics[metric.name]
            beaten = "".join(letters[name] for name in self.beats(row.name, metric.name))
            return Cell(mean, low, high, metric.share, row.name in self.best(metric), beaten)

        def line(row: Contender) -> Row:
            name = f"{row.name} ({row.runs} runs)" if row.runs > 1 else row.name
            cells = {metric.name: cell(row, metric) for metric in self.definitions}
            return {"letter": letters.get(row.name), "method": name, **cells, **row.facts}

        # Under a split, every method that has a record was trained under it.
        facts = [
            row.facts | ({"trained_under": None} if self.result.split and self._same_split else {}) for row in methods
        ]
        stated, qualifiers = shared_facts(facts)
        columns = {"letter": "", "method": "Method", **{metric.name: metric.label for metric in self.definitions}}
        caption = [f"{self.sentence} A letter after a value names a row that it is significantly better than."]
        caption += direction_captions(self.definitions)
        if self.baseline != CONSTANT and any(pair.second == CONSTANT not in self.methods for pair in self.pairs):
            caption.append(CONSTANT_RULE)
        caption += [SHIFTED_MEANING, *self.about_shifted] if self.shifted else self.about_shifted
        signed = (*self.methods.values(), self.result)
        signatures = {(row.signature.tested, row.own_segments): row.signature for row in signed}
        sections = [list(map(line, methods)), [line(row) for row in self.rows if row.reference]]
        tables = [
            Table(
                columns | stated,
                sections,
                "",
                caption + qualifiers,
                "\n".join(signatures.values()),
                self.notes,
                caveats=self.caveats,
            ),
            self._pairs_table(),
        ]
        brackets = f"Brackets hold {100 * (1 - self.alpha):g}% bootstrap intervals over videos."
        return [replace(table, interval_caption=brackets) for table in tables]

    def _pairs_table(self) -> Table:
        def line(metric: Metric, pair: Pair) -> Row:
            found = pair.difference
            return {
                "metric": metric.label,
                "pair": f"{pair.first} vs {pair.second}",
                "difference": Cell(found.mean, found.low, found.high, metric.share, kind="difference"),
                "videos": f"{found.wins}/{found.ties}/{found.losses}",
                "p": Cell(found.p, kind="p"),
                "p_holm": Cell(found.p_holm, best=self.significant(pair), kind="p"),
            }

        columns = {"metric": "Metric", "pair": "Pair", "difference": "Difference", "videos": "Win/tie/loss"}
        sections = [[line(metric, p) for p in self.pairs if p.metric == metric.name] for metric in self.definitions]
        caption = ["The first method minus the second, and the videos on which it is better, equal and worse."]
        return Table(columns | {"p": "p", "p_holm": "Holm p"}, sections, caption=caption)

    def records(self) -> Table:
        """A record for each row and metric, then one for each pair and metric, which also fills `against`."""
        metrics = {metric.name: metric for metric in self.definitions}

        def cells(metric: str, values: Mapping[str, Any]) -> Row:
            scaled = ("mean", "low", "high", "seed_spread")
            return {key: metrics[metric].cell(value) if key in scaled else value for key, value in values.items()}

        rows: list[Row] = [
            {"method": row.name, "against": None, "metric": name, **cells(name, found._asdict()), "runs": row.runs}
            | row.facts
            for row in self.rows
            for name, found in row.metrics.items()
        ]
        rows += [
            {"method": p.first, "against": p.second, "metric": p.metric, **cells(p.metric, asdict(p.difference))}
            for p in self.pairs
        ]
        rows[0] = {**rows[0], "protocol": self.sentence, "notes": " ".join(self.notes)}
        last = ("signature", "protocol", "notes")
        columns = [*(key for row in rows for key in row if key not in last), *last]
        return Table({key: key for key in columns}, [[{**row, "signature": self.signature} for row in rows]])

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "vsumbench-comparison",
            "version": 2,
            "signature": str(self.signature),
            "sentence": self.sentence,
            "synthetic": self.result.synthetic,
            "standard": self.result.standard,
            "alpha": self.alpha,
            "resamples": self.resamples,
            "seed": self.seed,
            "baseline": self.baseline,
            "higher_is_better": {metric.name: metric.higher_is_better for metric in self.definitions},
            "rows": [
                {"name": row.name, "runs": row.runs, "reference": row.reference, **row.facts}
                | {"signature": str(row.result.signature)}
                | ({} if row.reference else {"epoch": row.result.epoch})
                | {"validation_held_out": row.result.provenance.validation_held_out}
                | {"metrics": {metric: estimate._asdict() for metric, estimate in row.metrics.items()}}
                for row in self.rows
            ],
            "pairs": [
                {"metric": p.metric, "first": p.first, "second": p.second, **asdict(p.difference)}
                | {"significant": self.significant(p)}
                for p in self.pairs
            ],
            "notes": list(self.notes),
        }
