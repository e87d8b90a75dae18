"""What `vsumbench score` shows: a result, beside its reference rows and the other choices of epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

from vsumbench.core.choices import Grouping
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import check_options, listed
from vsumbench.core.files import PathLike
from vsumbench.report.cells import Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.breakdown import FACTS, Breakdown, scored_videos, video_facts
from vsumbench.scoring.comparison import SHIFTED_MEANING, chance_remarks
from vsumbench.scoring.epochs import ByFold
from vsumbench.scoring.evaluation import Evaluation
from vsumbench.scoring.inputs import Given, score_input
from vsumbench.scoring.metric import PUBLISHED_HUMAN, RANDOM, SHIFTED
from vsumbench.scoring.references import References, references
from vsumbench.scoring.request import BEST_ON_TEST, LAST, VALIDATION, ScoringOptions
from vsumbench.scoring.result import DIGITS, Result, shared_remarks
from vsumbench.store.library import as_dataset

_KEYS = {LAST: "last", VALIDATION: "validation", BEST_ON_TEST: "best-on-test"}
_LABELS = {"last": "last epoch", "best-on-test": "best on test (inflated)"}


class ChosenEpochs(NamedTuple):
    runs: list[ByFold]  # each run's epoch in each fold
    result: Result

    @property
    def epochs(self) -> ByFold:
        """The first run's epoch in each fold."""
        return self.runs[0]


@dataclass(frozen=True, eq=False)
class Scorecard(Tabular):
    """A result, beside its reference rows and the other choices of epoch. `score` describes the attributes."""

    result: Result
    references: References
    epochs: Mapping[str, ChosenEpochs]
    evaluation: Evaluation | None = field(repr=False)  # None for a saved result
    breakdown: Breakdown | None = None
    per_video: Mapping[str, Row] = field(default_factory=dict, repr=False)  # each video's facts, if they are shown

    @property
    def epoch(self) -> str:
        return self.result.epoch

    def tables(self) -> Sequence[Table]:
        [table] = self.result.tables()
        table = replace(table, sections=self._sections(), caption=[*self._remarks(), *table.caption])
        return [*self.details(), table]

    def details(self) -> list[Table]:
        """The tables by video and by group that were asked for."""
        tables = list(self.breakdown.tables()) if self.breakdown else []
        if not self.per_video:
            return tables
        records = self.records()
        columns = {"video": "video"} if None in self.result.folds else {"video": "video", "fold": "fold"}
        columns |= {metric.name: metric.label for metric in self.result.shown_metrics}
        columns |= {key: title for key, title in FACTS.items() if key in records.columns and key not in columns}
        return [Table(columns, [records.rows], digits=DIGITS), *tables]

    def records(self) -> Table:
        if self.per_video:
            table = self.result.records()
            rows = [{**self.per_video[str(row["video"])], **row} for row in table.rows]
            return Table({**table.columns, **{key: key for key in FACTS if any(key in row for row in rows)}}, [rows])
        if self.breakdown:
            return self.breakdown.records()
        [table] = self.tables()
        return replace(table, columns={**table.columns, "held_out": "", "epoch": ""}).records()

    def _sections(self) -> list[list[Row]]:
        result, rows = self.result, self.references.rows
        own = result.own_rows()
        for how, choice in self.epochs.items():
            if choice.result is not result:
                label = _LABELS.get(how, choice.result.provenance.epoch_label)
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
        if result.shifted:
            lines += [SHIFTED_MEANING, *chance_remarks(result)]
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
            values = " / ".join(f"{value:.4f}" for value in published.metrics.values())
            lines.append(
                f"Papers' way to correlate SumMe's annotators gives {values} here. It ranks segment numbers, so "
                "compare a model with the human row above."
            )
        return lines

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = self.result.to_dict() | ({"by": self.breakdown.to_dict()} if self.breakdown else {})
        if self.per_video:
            document["videos"] = [{**row, **self.per_video[row["video"]], **row} for row in document["videos"]]
        return document | {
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


def score(
    predictions: Given,
    dataset: Dataset | str,
    *,
    name: str | None = None,
    by: Grouping | None = None,
    per_video: bool = False,
    boards_folder: PathLike | None = None,
    **options: Unpack[ScoringOptions],
) -> Scorecard:
    """Score predictions, and set the result beside what random scores, a constant and the annotators get.

    This is what `vsumbench score` shows. `evaluate` is faster, if you need only the result.

    Args:
        predictions: Anything that `evaluate` takes.
        dataset: A dataset, or its name.
        name: The method's name in the table. By default the name that it recorded, or that of its path.
        by: Also give the scores and reference rows of each `"category"`, or of each third of the videos by `"length"`.
        per_video: Also give a row for each video, with its class, length and title. CSV and `to_frame` then have
            those rows, or else those of `by`.
        boards_folder: Where the board of `"BOARD:ENTRY"` is. By default, among the shipped ones.
        **options: The keywords of `evaluate`.

    Returns:
        A scorecard, which has `to_markdown`, `to_latex`, `to_csv`, `to_dict` and `save`. Its `result` is what
            `evaluate` returns, and its `references` is what `references` returns. For a folder of epochs, its `epochs`
            maps `"last"`, `"best-on-test"` and, where possible, `"validation"` to the chosen `epochs` and their
            `result`. With `by`, its `breakdown.groups` maps each group to its `videos`, `metrics` and `references`.

    Raises:
        InputError: The predictions cannot be read, do not fit the videos, lack a test video, or show a leak.

    Example:
        ```python
        demo = vb.load("demo")
        card = vb.score({video.id: video.gtscore for video in demo}, demo, name="My net")
        print(card.to_markdown())
        print(card.result.metrics["f1"], card.references.rows["random"].metrics["f1"])
        ```
    """
    check_options(options, ScoringOptions, "score")
    dataset = as_dataset(dataset)
    scored = score_input(predictions, dataset, options, boards_folder)
    result, evaluation = replace(scored.result, name=name or scored.result.name), scored.evaluation
    choices: dict[str, ChosenEpochs] = {}
    if evaluation and not isinstance(evaluation.request.epoch, int) and all(c.has_choice for c in evaluation.choosers):
        result, choices = _with_epoch_choices(result, evaluation)
    dataset = evaluation.request.dataset if evaluation else dataset
    found = references(result, dataset)
    beside = {name: row for name, row in found.rows.items() if name != PUBLISHED_HUMAN}
    breakdown = Breakdown.of(result, beside, dataset, by) if by else None
    return Scorecard(
        result, found, choices, evaluation, breakdown, video_facts(scored_videos(result, dataset)) if per_video else {}
    )


def _with_epoch_choices(result: Result, evaluation: Evaluation) -> tuple[Result, dict[str, ChosenEpochs]]:
    """The result with the notes made while choosing epochs, and each choice of epoch that all runs allow."""
    choosers, headline = evaluation.choosers, evaluation.request.epoch or LAST
    possible = [how for how in _KEYS if how == LAST or all(how in chooser.choices for chooser in choosers)]
    remarks = [note for chooser in choosers for note in chooser.remarks]
    result = replace(result, notes=tuple(dict.fromkeys([*result.notes, *remarks])))
    choices = {}
    for how in possible:
        runs = evaluation.chosen if how == headline else evaluation.at(how)
        found = result if how == headline else evaluation.result_of(runs)
        choices[_KEYS[how]] = ChosenEpochs([run.epochs for run in runs], found)
    return result, choices


@dataclass(frozen=True)
class ProtocolCards(Tabular):
    """One method under several protocols, each beside its own random and shifted rows."""

    cards: Sequence[Scorecard]

    def tables(self) -> Sequence[Table]:
        results = [card.result for card in self.cards]
        columns = {"name": "protocol"} | {m.name: m.label for result in results for m in result.shown_metrics}
        sections = [
            [
                {"name": result.protocol.name, **result.cells(result.metrics)},
                *(
                    {"name": f"  {name}", **result.cells(row.metrics)}
                    for name, row in card.references.rows.items()
                    if name in (RANDOM, SHIFTED)
                ),
            ]
            for card, result in zip(self.cards, results, strict=True)
        ]
        caption = [
            line for r in results for line in (f"{r.protocol.name}: {r.protocol.description}.", f"  {r.signature}")
        ]
        notes = list(dict.fromkeys(note for result in results for note in result.notes))
        table = Table(columns, sections, results[0].heading, caption + results[0].qualifiers, "", notes, DIGITS)
        table = replace(table, caveats=shared_remarks((r.protocol.name, r.caveats(r.shown_metrics)) for r in results))
        return [*(each for card in self.cards if card.breakdown for each in card.breakdown.tables()), table]

    def records(self) -> Table:
        tables = [card.records() for card in self.cards]
        return Table({key: key for table in tables for key in table.columns}, [table.rows for table in tables])

    def to_dict(self) -> dict[str, Any]:
        return self.cards[0].to_dict() | {
            "protocols": {card.result.protocol.name: card.to_dict() for card in self.cards}
        }
