"""What a result records about a method's answers: how they became summaries, and which failed or were trimmed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from vsumbench.core.choices import FailedRule, OverBudgetRule
from vsumbench.core.errors import counted, listed
from vsumbench.core.predictions import Predictions
from vsumbench.core.spans import Spans

Form = Literal["scores", "0s and 1s", "spans", "scored spans"]
Selection = Literal["given", "knapsack", "top-frames", "threshold", "none"]
Fate = Literal["failed", "flat", "trimmed", "unselective", "own_segments"]
_RULES = {"knapsack": "knapsack", "top-frames": "choice of the top frames", "threshold": "threshold"}
_FATES: dict[Fate, str] = {
    "failed": "failed or are missing, and count as 0 throughout (rule: flat)",
    "flat": "are flat, with one score throughout",
    "trimmed": "were over the budget, and lost their last frames (rule: trim)",
    "unselective": "have so many equal scores that the rule selected every frame",
}


@dataclass(frozen=True)
class AnswerRecord:
    """`Result.answers`. A video is listed once for each fold and seed in which it met that fate.

    Attributes:
        form: What the method gave: `"scores"`, `"0s and 1s"`, `"spans"` or `"scored spans"`.
        summary: How that became a summary: it was `"given"`, or the protocol's selection made it. It is `"none"` if
            no metric needed one.
        count: The number of answers.
        failed_rule: The rule that was declared for failed answers.
        over_budget_rule: The same for summaries over the budget.
        failed: The videos whose answer failed or was missing.
        flat: Those whose answer had one score throughout, or no span.
        trimmed: Those whose summary was cut to the budget.
        unselective: Those of which the protocol selected every frame.
        own_segments: Those whose summary was not made of the dataset's shots, though the protocol's would be.
    """

    form: Form = "scores"
    summary: Selection = "none"
    count: int = 0
    failed_rule: FailedRule | None = None
    over_budget_rule: OverBudgetRule | None = None
    failed: tuple[str, ...] = ()
    flat: tuple[str, ...] = ()
    trimmed: tuple[str, ...] = ()
    unselective: tuple[str, ...] = ()
    own_segments: tuple[str, ...] = ()

    @property
    def way(self) -> list[str]:
        """The sentence that says how the answers became summaries, if they did."""
        if self.summary == "given":
            shots = " They are not made of the dataset's shots." if self.own_segments else ""
            return [f"Summaries: the method's own {self.form}, and not the protocol's selection.{shots}"]
        taken = "spans, taken as scores of 1," if self.form == "spans" else self.form
        if self.summary == "none":
            return [] if self.form == "scores" else [f"Scores: the method's {taken} and 0 elsewhere."]
        return [f"Summaries: made from the {taken} by the protocol's {_RULES[self.summary]}."]

    @property
    def caveats(self) -> list[str]:
        """What must be said wherever the figures are: an unusual way to a summary, and the counts."""
        return [*(self.way if self.form != "scores" else []), *(f"{count}." for count in self._counts().values())]

    def notes(self, without: Collection[Fate] = ()) -> list[str]:
        """The counts, with the videos behind them."""
        counts = self._counts()
        return [f"{counts[fate]}: {listed(getattr(self, fate))}." for fate in counts if fate not in without]

    def _counts(self) -> dict[Fate, str]:
        found = {fate: len(getattr(self, fate)) for fate in _FATES}
        return {fate: f"{n:,} of {counted(self.count, 'answer')} {_FATES[fate]}" for fate, n in found.items() if n}

    def to_dict(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}

    def with_those_of(self, others: Sequence["AnswerRecord"]) -> "AnswerRecord":
        """The record of this run and of the method's other seeds."""
        runs = [self, *others]
        fates = {fate: tuple(id for run in runs for id in getattr(run, fate)) for fate in (*_FATES, "own_segments")}
        form = next((run.form for run in runs if run.form != "scores"), self.form)
        return replace(self, form=form, count=sum(run.count for run in runs), **fates)  # type: ignore[arg-type]


def record_of(predictions: Predictions, selection: Selection, fates: Iterable[tuple[Fate, str]]) -> AnswerRecord:
    """`predictions` are aligned. `selection` is the protocol's, or `none` if no metric judged a summary."""
    answers = [answer for videos in predictions.folds.values() for answer in videos.values()]
    spans = [answer for answer in answers if type(answer) is Spans]
    is_summary = predictions.kind == "summary"
    form: Form = "0s and 1s" if is_summary else "scores"
    if spans:
        form = "spans" if is_summary or all(each.scores is None for each in spans) else "scored spans"
    videos: dict[str, list[str]] = defaultdict(list)
    for fate, id in fates:
        videos[fate].append(id)
    rules = predictions.failed, predictions.over_budget
    summary = "given" if is_summary else selection
    met: dict[str, Any] = {fate: tuple(ids) for fate, ids in videos.items()}
    return AnswerRecord(form, summary, len(answers), *rules, **met)
