"""What `vsumbench score` shows: a result, beside its reference rows and the other choices of epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import listed
from vsumbench.report.cells import Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.epochs import ByFold
from vsumbench.scoring.evaluate import Evaluation, check_epoch_applies, checked_result
from vsumbench.scoring.method import Source, read_method
from vsumbench.scoring.metric import PUBLISHED_HUMAN
from vsumbench.scoring.references import RANDOM, References, references
from vsumbench.scoring.request import BEST_ON_TEST, LAST, VALIDATION, Request
from vsumbench.scoring.result import DIGITS, Result, shared_remarks

_KEYS = {LAST: "last", VALIDATION: "validation", BEST_ON_TEST: "best-on-test"}


class EpochChoice(NamedTuple):
    runs: list[ByFold]  # each run's epoch in each fold
    result: Result

    @property
    def epochs(self) -> ByFold:
        """The first run's."""
        return self.runs[0]


@dataclass(frozen=True, eq=False)
class Scorecard(Tabular):
    result: Result  # the headline
    references: References
    epochs: Mapping[str, EpochChoice]  # for a folder of epochs: last, validation and best-on-test
    evaluation: Evaluation = field(repr=False)
    per_video: bool = False

    @property
    def epoch(self) -> str:
        return self.result.epoch

    def tables(self) -> Sequence[Table]:
        [table] = self.result.tables()
        table = replace(table, sections=self._sections(), caption=[*self._remarks(), *table.caption])
        return [self.result.video_table(), table] if self.per_video else [table]

    def records(self) -> Table:
        if self.per_video:
            return self.result.records()
        [table] = self.tables()
        return replace(table, columns={**table.columns, "held_out": "", "epoch": ""}).records()

    def _sections(self) -> list[list[Row]]:
        result, rows = self.result, self.references.rows
        own = result.own_rows()
        for how, choice in self.epochs.items():
            if choice.result is not result:
                label = {"last": "last epoch", "best-on-test": "best on test (inflated)"}.get(how)
                label = label or choice.result.provenance.epoch_label
                own.append({**own[0], "name": f"  {label}", "epoch": label, **result.cells(choice.result.metrics)})
        beside = {}
        for name, row in rows.items():
            if name == RANDOM:
                beside[f"random (mean of {self.references.draws})"] = row.metrics
                beside["  spread of one draw (s.d.)"] = self.references.random_spread
            elif name != PUBLISHED_HUMAN:
                beside[name] = row.metrics
        return [own, [{"name": name, **result.cells(values)} for name, values in beside.items() if values]]

    def _remarks(self) -> list[str]:
        result, lines = self.result, []
        if (ratio := self.references.over_random(result)) is not None:
            lines.append(f"Performance over random: {ratio:.1%} of the random F-score.")
        if len(result.shown_metrics) < len(result.definitions):
            lines.append(f"Precision {result.metrics['precision']:.4f}, recall {result.metrics['recall']:.4f}.")
        if categories := result.categories:
            metric, each = result.shown_metrics[0], "video" if result.protocol.average == "groups" else "category"
            parts = (f"{name} {means[metric.name]:.4f}" for name, means in categories.items() if metric.name in means)
            lines.append(f"{metric.label} of each {each}: {listed(parts, 20)}.")
        for how, choice in self.epochs.items():
            epochs = "; ".join(listed(run.values()) for run in choice.runs)
            lines.append(f"Epochs, {how.replace('-', ' ')}: {epochs}.")
        if published := self.references.rows.get(PUBLISHED_HUMAN):
            figures = " / ".join(f"{value:.4f}" for value in published.metrics.values())
            lines.append(
                f"Papers' way to correlate SumMe's annotators gives {figures} here. It ranks segment numbers, so "
                "compare a model with the human row above."
            )
        return lines

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | {
            "epochs": {
                how: {
                    "epochs": [epoch for run in choice.runs for epoch in run.values()],
                    "metrics": choice.result.metrics,
                }
                for how, choice in self.epochs.items()
            },
            "references": {name: row.metrics for name, row in self.references.rows.items()},
            "random_draws": self.references.draws,
            "random_spread": self.references.random_spread,
            "over_random": self.references.over_random(self.result),
        }


def score(predictions: Source, dataset: Dataset | str, *, name: str | None = None, **options: Any) -> Scorecard:
    """As `evaluate`, with its options, but beside the reference rows and the other choices of epoch."""
    request = Request.of(dataset, **options)
    evaluation = Evaluation(read_method(predictions, request.column), request)
    check_epoch_applies([evaluation])
    result, choices = checked_result(evaluation), {}
    if not isinstance(request.epoch, int) and all(chooser.has_choice for chooser in evaluation.choosers):
        hows = [how for how in _KEYS if how == LAST or all(how in each.choices for each in evaluation.choosers)]
        headline = request.epoch or LAST
        runs = {how: evaluation.chosen if how == headline else evaluation.at(how) for how in hows}
        remarks = [note for chooser in evaluation.choosers for note in chooser.remarks]
        result = replace(result, notes=tuple(dict.fromkeys([*result.notes, *remarks])), name=name or result.name)
        for how, chosen in runs.items():
            found = result if how == headline else evaluation.result_of(chosen)
            choices[_KEYS[how]] = EpochChoice([run.epochs for run in chosen], found)
    elif name:
        result = replace(result, name=name)
    return Scorecard(result, references(result, request.dataset), choices, evaluation)


@dataclass(frozen=True)
class ProtocolCards(Tabular):
    """One method under several protocols, each beside its own random row."""

    cards: Sequence[Scorecard]

    def tables(self) -> Sequence[Table]:
        results = [card.result for card in self.cards]
        columns = {"name": "protocol"} | {m.name: m.label for result in results for m in result.shown_metrics}
        sections = [
            [
                {"name": result.protocol.name, **result.cells(result.metrics)},
                {"name": "  random", **result.cells(card.references.rows[RANDOM].metrics)},
            ]
            for card, result in zip(self.cards, results, strict=True)
        ]
        caption = [
            line for r in results for line in (f"{r.protocol.name}: {r.protocol.description}.", f"  {r.signature}")
        ]
        notes = list(dict.fromkeys(note for result in results for note in result.notes))
        table = Table(columns, sections, results[0].heading, caption + results[0].qualifiers, "", notes, DIGITS)
        return [replace(table, caveats=shared_remarks((r.protocol.name, r.caveats(r.shown_metrics)) for r in results))]

    def records(self) -> Table:
        tables = [card.records() for card in self.cards]
        return Table({key: key for table in tables for key in table.columns}, [table.rows for table in tables])

    def to_dict(self) -> dict[str, Any]:
        return self.cards[0].to_dict() | {
            "protocols": {card.result.protocol.name: card.to_dict() for card in self.cards}
        }
