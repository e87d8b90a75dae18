"""Results tested against each other. Every p-value and verdict in a table, on a board or on a page comes from here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from vsumbench.core.errors import InputError, option
from vsumbench.core.protocol import Protocol
from vsumbench.scoring.accuracy import CROPS, RANDOM_SCORES, Accuracy, p_against_draws
from vsumbench.scoring.measures import METRICS, headline_first
from vsumbench.scoring.metric import CONSTANT, HUMAN, OTHERS_MEAN, RANDOM, SHIFTED, UNIFORM, Metric
from vsumbench.scoring.result import Result, shared_remarks
from vsumbench.scoring.signature import SEEN
from vsumbench.scoring.significance import RESAMPLES, Difference, holm, paired_tests, paired_values

ALPHA = 0.05
SAME_MEAN = 1e-9  # a board rounds its means, and sums differ in their last bits
MANY_PAIRS = 400  # Holm's correction for more would leave no p of 9,999 resamples below the level
BEATS, TIES, BELOW = "beats", "ties", "below"
CHANCE_ROWS = (RANDOM, CONSTANT, CROPS, RANDOM_SCORES)  # what is reached without looking at the video
CONSTANT_RULE = "In F, a method is said to beat the random or human row only if it also beats constant scores."
SHIFTED_MEANING = "A shifted row is the method's own output, moved by random circular shifts."
OWN_SEGMENTS_RULE = (
    "Summaries that are not made of the dataset's shots are ranked apart: their chance level is their shifted row."
)
CHOSE_SHOTS_RULE = "A shift loses the boundaries of chosen shots, so their chance level is the random row."

Tests = dict[tuple[str, str], Difference]
"""The first row of each pair minus the second. A win is a video on which the first is better."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Methods and reference rows on the same videos. A family of tests is run when it is first asked for.

    One family is all pairs of methods in one metric. Another is all methods against one reference row, or against the
    baseline. With a baseline, methods are tested against no other method.

    The rival `shifted` is a different row for each method. Methods with their own segments are tested against it, and
    neither against the other chance rows nor against methods without: the knapsack alone would decide those tests.
    """

    methods: Mapping[str, Result]
    references: Mapping[str, Result]
    definitions: Sequence[Metric] = field(repr=False)
    baseline: str | None = None
    alpha: float = ALPHA
    resamples: int = RESAMPLES
    seed: int = 0
    intervals: bool = field(default=True, kw_only=True)  # of the differences; a verdict needs only p
    _families: dict[tuple[str, str | None], Tests] = field(default_factory=dict, init=False, repr=False)

    @property
    def results(self) -> dict[str, Result]:
        """The methods, then the reference rows."""
        return {**self.methods, **{name: row for name, row in self.references.items() if name not in self.methods}}

    @cached_property
    def shifted(self) -> dict[str, Result]:
        """Each method's shifted row, by the name that it has in a table."""
        return {shifted_name(name): row.shifted for name, row in self.methods.items() if row.shifted}

    @property
    def judged_by_shifts(self) -> list[str]:
        """The methods whose chance level is their shifted row, by their kind of answer or as the baseline."""
        return [name for name, row in self.methods.items() if row.own_segments or self.baseline == SHIFTED]

    @property
    def about_shifted(self) -> list[str]:
        """For a caption: which methods are tested against their shifted row, and which cannot be."""
        judged = {name: self.methods[name] for name in self.judged_by_shifts}
        return shared_remarks(
            (name, chance_remarks(row) if name in judged else []) for name, row in self.methods.items()
        )

    def means(self, metric: Metric) -> dict[str, float]:
        """Of the methods that have the metric."""
        return {name: row.metrics[metric.name] for name, row in self.methods.items() if metric.name in row.metrics}

    def best(self, metric: Metric) -> list[str]:
        """The methods with the best mean. A method without a rival is not called best."""
        means = self.means(metric)
        usual = [name for name in means if not self.methods[name].own_segments] or list(means)
        fair = [name for name in usual if not any(self._has_advantage(name, other) for other in usual)]
        merits = {name: metric.merit(means[name]) for name in fair}
        return [name for name in merits if len(merits) > 1 and merits[name] > max(merits.values()) - SAME_MEAN]

    def tests(self, metric: Metric, rival: str | None = None) -> Tests:
        """Each method against `rival`, or else all pairs of methods. Empty if there are fewer than two videos."""
        if (metric.name, rival) not in self._families:
            if isinstance(metric, Accuracy) and rival in (CROPS, RANDOM_SCORES):
                self._test_against_draws(rival)
            else:
                self._families[metric.name, rival] = self._paired(metric, rival)
        return self._families[metric.name, rival]

    def test(self, name: str, other: str, metric: Metric) -> Difference | None:
        """One row minus another, if they are tested against each other."""
        rivals = [row for row in (other, name) if row == self.baseline or row not in self.methods]
        if self.baseline and not rivals:
            return None
        family = self.tests(metric, rivals[0] if rivals else None)
        return family[other, name].flipped() if (other, name) in family else family.get((name, other))

    def outcome(self, name: str, other: str, metric: Metric) -> str | None:
        """BEATS, TIES or BELOW. None if the two are not tested, or if a lead would not show that it is better."""
        if (found := self.test(name, other, metric)) is None:
            return None
        if found.p_holm > self.alpha:
            return TIES
        if metric.merit(found.mean) < 0:
            return None if self._has_advantage(other, name) else BELOW
        if self._has_advantage(name, other):
            return None
        if not judges_f(metric) or other in (*self.methods, CONSTANT, SHIFTED):
            return BEATS
        floor = SHIFTED if name in self.methods and self.methods[name].own_segments else CONSTANT
        return BEATS if self.outcome(name, floor, metric) == BEATS else None

    def _is_fair(self, name: str, other: str) -> bool:
        """Whether a test of this method against the other row would say something about the method."""
        method = self.methods[name]
        if other in self.methods:
            return method.own_segments == self.methods[other].own_segments
        if other == SHIFTED:
            return method.shifted is not None and not method.chose_shots
        return not (method.own_segments and other in (*CHANCE_ROWS, UNIFORM))

    def _has_advantage(self, name: str, other: str) -> bool:
        """Whether, of two methods, only the first chose its epoch or settings on the test videos."""
        if name not in self.methods or other not in self.methods:
            return False
        return self.methods[name].provenance.chosen_on_test and not self.methods[other].provenance.chosen_on_test

    def resamples_for(self, pairs: int) -> int:
        return 10 * RESAMPLES + 9 if pairs > MANY_PAIRS and self.resamples == RESAMPLES else self.resamples

    def _paired(self, metric: Metric, rival: str | None) -> Tests:
        names, results = list(self.means(metric)), self.results
        pairs = [(name, rival) for name in names if name != rival] if rival else list(combinations(names, 2))
        pairs = sides = [pair for pair in pairs if self._is_fair(*pair)]
        if rival == SHIFTED and rival not in self.methods:
            sides, results = [(name, shifted_name(name)) for name, _ in pairs], self.shifted | results
        rows = list(dict.fromkeys(name for pair in sides for name in pair))
        if not pairs or not set(rows) <= results.keys():
            return {}
        if (found := paired_values([results[name].videos for name in rows], metric.name)) is None:
            return {}
        values = dict(zip(rows, found[0].T, strict=True))
        differences = np.column_stack([values[first] - values[second] for first, second in sides])
        confidence = 1 - self.alpha if self.intervals else None
        tests = paired_tests(
            differences, found[1], confidence, self.resamples, self.seed, self.resamples_for(len(pairs))
        )
        if not metric.higher_is_better:
            tests = [replace(test, wins=test.losses, losses=test.wins) for test in tests]
        return dict(zip(pairs, tests, strict=True))

    def _test_against_draws(self, rival: str) -> None:
        """Accuracies take their own p. All methods at all ratios are one family."""
        families = {metric.name: self._paired(metric, rival) for metric in self.definitions}
        p_values = {}
        for metric, family in families.items():
            for name, _ in family:
                method, chance = self.methods[name], self.references[rival]
                if found := paired_values([method.videos, chance.videos], metric):
                    p_values[metric, name] = p_against_draws(found[0][:, 0], found[0][:, 1], len(chance.seeds))
        for ((metric, name), p), corrected in zip(p_values.items(), holm(np.array([*p_values.values()])), strict=True):
            families[metric][name, rival] = replace(families[metric][name, rival], p=p, p_holm=float(corrected))
        self._families.update({(metric, rival): family for metric, family in families.items()})


def shifted_name(method: str) -> str:
    return f"{method}, {SHIFTED}"


def chance_remarks(result: Result) -> list[str]:
    """What a reader must know before setting a result beside its shifted row."""
    found = {OWN_SEGMENTS_RULE: result.own_segments, CHOSE_SHOTS_RULE: result.chose_shots}
    found["This saved result has no shifted row. Score its predictions again."] = result.shifted is None
    return [remark for remark in found if found[remark]]


def judges_f(metric: Metric) -> bool:
    """With equal scores the knapsack takes the shortest shots, which on TVSum gives a higher F than the annotators'."""
    return metric.judges == "summary" and metric.name in METRICS


def shown_references(metrics: Iterable[Metric], baseline: str | None = None) -> list[str]:
    """The reference rows that a table of these metrics shows."""
    constant = [CONSTANT] if any(map(judges_f, metrics)) else []
    return list(dict.fromkeys([RANDOM, *constant, HUMAN, OTHERS_MEAN, *filter(None, [baseline])]))


def fold_sets(result: Result) -> list[list[str]]:
    """Each fold's videos, whatever the folds' numbers."""
    return sorted(sorted(row.video for row in result.videos if row.fold == fold) for fold in result.folds)


def check_comparable(results: Mapping[str, Result], dataset: str) -> None:
    for name, result in results.items():
        if result.dataset != dataset:
            raise InputError(f"{name} was scored on {result.dataset}, not {dataset}.")
        if SEEN in result.signature.marks:
            raise InputError(f"{name} is refused: it was scored on videos that its model was trained on.")
    for (one, first), (other, second) in combinations(results.items(), 2):
        if not (first.signature.same_rules(second.signature) and _same_videos(first, second)):
            raise InputError(
                f"{one} and {other} were not scored on the same videos, folds and protocol:\n  {first.signature}\n  "
                f"{second.signature}\nGive {option('split')}, and predictions for all its test videos."
            )
        directions = {metric.name: metric.higher_is_better for metric in first.definitions}
        if any(directions.get(m.name, m.higher_is_better) != m.higher_is_better for m in second.definitions):
            raise InputError(f"{one} and {other} have different metrics under one name. Score them with the same.")


def _same_videos(first: Result, second: Result) -> bool:
    """The same folds, or else one model on all the videos that the other's folds divide among them."""
    if first.signature.tested == second.signature.tested:
        return True
    fewer, more = sorted([fold_sets(first), fold_sets(second)], key=len)
    return fewer in (more, [sorted(video for fold in more for video in fold)])


def main_metrics(metrics: Collection[Metric], protocol: Protocol) -> list[Metric]:
    """The protocol's headline metrics and the user's own or, if there are none of those, all."""
    main = [metric for metric in metrics if metric.name in protocol.headline or metric.name not in METRICS]
    return headline_first(main or metrics, protocol)


def direction_captions(metrics: Iterable[Metric]) -> list[str]:
    return list(dict.fromkeys(f"Lower is better in {m.label}." for m in metrics if not m.higher_is_better))
