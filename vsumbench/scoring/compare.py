"""Several methods on the same videos, with intervals and paired tests."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from pathlib import Path
from string import ascii_letters
from typing import Any, NamedTuple, TypeVar, Unpack

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, option, unknown_name
from vsumbench.core.files import PathLike, has_format
from vsumbench.core.protocol import Protocol
from vsumbench.report.cells import Cell, Row
from vsumbench.report.table import Table, Tabular
from vsumbench.scoring.evaluate import Evaluation, check_epoch_applies, joined, with_own_protocol
from vsumbench.scoring.measures import METRICS, MetricNames, find_metric, headline_first, wanted_metrics
from vsumbench.scoring.method import Method, Source, read_method
from vsumbench.scoring.metric import HUMAN, OTHERS_MEAN, Metric
from vsumbench.scoring.names import named_sources, recorded_names
from vsumbench.scoring.protocols import protocol_label
from vsumbench.scoring.references import RANDOM, references
from vsumbench.scoring.request import MethodOptions, Request, check_options
from vsumbench.scoring.result import FORMAT as RESULT_FORMAT
from vsumbench.scoring.result import Estimate, Result, load_result, shared_facts, shared_remarks
from vsumbench.scoring.signature import SEEN, Signature, split_label
from vsumbench.scoring.significance import RESAMPLES, Difference, VideoResult, compare_rows

_SELECTIONS = {"knapsack": "knapsack over shots", "top-frames": "top frames", "threshold": "frames above a threshold"}
_AVERAGES = {"items": "videos", "categories": "categories", "groups": "videos' means"}
SHOWN_REFERENCES = (RANDOM, HUMAN, OTHERS_MEAN)
MOST_METHODS, MOST_RESAMPLES = len(ascii_letters) - 1, 1_000_000
ALPHA = 0.05
SAME_MEAN = 1e-9  # a board rounds its means, and sums differ in their last bits
BEATS, TIES, BELOW = "beats", "ties", "below"

Key = TypeVar("Key")
VideoRows = Sequence[VideoResult]


@dataclass(frozen=True)
class Contender:
    """A row of a comparison."""

    name: str
    result: Result = field(repr=False)
    metrics: Mapping[str, Estimate]  # a binary summary has no rank metrics
    reference: bool = False

    @property
    def runs(self) -> int:
        return len(self.result.runs)

    @property
    def facts(self) -> dict[str, str | None]:
        """What a reader must know beside a method's values."""
        record = self.result.provenance
        found = {"held_out": self.result.held_out, "epoch": record.epoch_label, "trained_under": record.split}
        return dict.fromkeys(found) if self.reference else found


class Pair(NamedTuple):
    metric: str
    first: str
    second: str
    difference: Difference  # first minus second; a win is a video on which the first is better


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """What `compare` returns: a row for each method, and a paired test for each pair and metric."""

    rows: tuple[Contender, ...]
    pairs: tuple[Pair, ...]
    definitions: tuple[Metric, ...] = field(repr=False)
    result: Result = field(repr=False)  # of one method: the dataset, videos and protocol are those of all
    dataset_title: str
    alpha: float
    resamples: int
    seed: int
    baseline: str | None = None
    notes: tuple[str, ...] = ()
    evaluations: Mapping[str, Evaluation] = field(default_factory=dict, repr=False)  # of those given as predictions
    caveats: tuple[str, ...] = ()

    @property
    def signature(self) -> Signature:
        return self.result.signature

    def significant(self, pair: Pair) -> bool:
        return pair.difference.p_holm <= self.alpha

    def beats(self, name: str, metric: str) -> list[str]:
        """The rows that `name` is significantly better than."""
        definition, names = find_metric(metric, self.definitions), [row.name for row in self.rows]
        if name not in names:
            raise unknown_name("row", name, names)
        beaten = set()
        for pair in self.pairs:
            if pair.metric == definition.name:
                found = outcome(pair.difference, definition, self.alpha)
                if pair.first == name and found == BEATS:
                    beaten.add(pair.second)
                elif pair.second == name and found == BELOW:
                    beaten.add(pair.first)
        return [other for other in names if other in beaten]

    def beaten_by(self, name: str, metric: str) -> list[str]:
        warnings.warn(
            "`beaten_by` can be read both ways. Call `beats`, which is the same.", FutureWarning, stacklevel=2
        )
        return self.beats(name, metric)

    @property
    def sentence(self) -> str:
        """How the values were computed, for a caption."""
        result, protocol = self.result, self.result.protocol
        about = [self.dataset_title]
        if result.synthetic and "synthetic" not in self.dataset_title:
            about.append("synthetic data")
        if not result.standard:
            about.append("non-standard shots or annotations")
        if result.split:
            about.append(f"split {result.split}")
        about.append(counted(len(result.folds), "fold"))
        items, averaged = "videos", _AVERAGES[protocol.average]
        if any(row.group for row in result.videos):
            items, averaged = "queries", "queries" if protocol.average == "items" else averaged
        about.append(f"{result.scored_videos:,} distinct test {items} of {result.dataset_videos:,}")
        selection = ""
        if protocol.selection != "none":
            selection = f" ({_SELECTIONS[protocol.selection]}, {protocol.budget:.0%} budget)"
        runs = sorted({row.runs for row in self.rows if not row.reference})
        seeds = f", after averaging each method's {' or '.join(map(str, runs))} runs" if runs[-1] > 1 else ""
        family = f"the comparisons with {self.baseline}" if self.baseline else "all pairs of methods"
        return (
            f"{', '.join(about)}: scored by vsumbench under protocol {protocol_label(protocol)}{selection} "
            f"as the mean over each fold's {averaged} and then over folds{seeds}; "
            f"p-values come from two-sided paired permutation tests over videos "
            f"({self.resamples:,} resamples), Holm-corrected within each metric across {family}, "
            f"at level {self.alpha:g}."
        )

    def tables(self) -> Sequence[Table]:
        methods = [row for row in self.rows if not row.reference]
        tested = [row.name for row in self.rows if not row.reference or row.name == self.baseline]
        letters = dict(zip(tested, ascii_letters, strict=False))

        def cell(row: Contender, metric: Metric) -> Cell | None:
            if metric.name not in row.metrics:
                return None
            mean, low, high, _ = row.metrics[metric.name]
            means = {each.name: each.metrics[metric.name].mean for each in methods if metric.name in each.metrics}
            best = row.name in best_of(means, metric)
            beaten = "".join(letters[name] for name in self.beats(row.name, metric.name))
            return Cell(mean, low, high, metric.share, best, beaten)

        def line(row: Contender) -> Row:
            name = f"{row.name} ({row.runs} runs)" if row.runs > 1 else row.name
            cells = {metric.name: cell(row, metric) for metric in self.definitions}
            return {"letter": letters.get(row.name), "method": name, **cells, **row.facts}

        # Under a split, every method that has a record was trained under it.
        facts = [row.facts | ({"trained_under": None} if self.result.split else {}) for row in methods]
        stated, qualifiers = shared_facts(facts)
        columns = {"letter": "", "method": "Method", **{metric.name: metric.label for metric in self.definitions}}
        caption = [f"{self.sentence} A letter after a value names a row that it is significantly better than."]
        caption += direction_captions(self.definitions)
        sections = [list(map(line, methods)), [line(row) for row in self.rows if row.reference]]
        tables = [
            Table(
                columns | stated, sections, "", caption + qualifiers, self.signature, self.notes, caveats=self.caveats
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


def compare(
    methods: Mapping[str, Source | Result | Sequence[Result]] | Sequence[PathLike],
    dataset: Dataset | str,
    *,
    metrics: MetricNames = None,
    baseline: str | None = None,
    alpha: float = ALPHA,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **options: Unpack[MethodOptions],
) -> Comparison:
    """Score several methods on the same videos, and test their differences.

    Intervals are bootstrapped over videos. The tests are two-sided paired permutation tests over videos,
    Holm-corrected across the pairs of one metric.

    Args:
        methods: A list of paths, or `{name: source}`. A source is whatever `evaluate` takes, a `Result`, a saved
            result, or a list of one method's results with one for each seed.
        dataset: A dataset or its name.
        metrics: Names, or your own `Metric`s. By default, the protocol's main ones.
        baseline: Test each method against this row only, in place of all pairs. It may be a reference row such as
            `"random"`.
        alpha: The level of the tests. Intervals cover 1 - alpha.
        resamples: The number of draws for the bootstrap and for the permutations.
        seed: The seed of those draws.
        **options: `split`, `fold`, `part`, `protocol`, `epoch`, `select_by`, `rescale`, `time_base`, `kind` and
            `column`, as for `evaluate`. They apply to every method that is given as predictions.

    Returns:
        A `Comparison`. `beats(name, metric)` lists the rows that a method is significantly better than. `rows` and
            `pairs` hold the values, and `sentence` states the protocol. It is saved and rendered like a `Table`.

    Raises:
        InputError: If the methods' signatures differ, or if one was scored on videos that it trained on.

    Example:
        ```python
        demo = vb.load("demo")
        truth = {video.id: video.gtscore for video in demo}
        backwards = {video.id: video.gtscore[::-1] for video in demo}
        comparison = vb.compare({"truth": truth, "backwards": backwards}, demo)
        print(comparison.beats("truth", "kendall"))
        ```
    """
    check_options(options, MethodOptions, "compare")
    request = Request.of(dataset, **options)
    sources = named_sources(methods, request.dataset.name)
    if not (1 if baseline else 2) <= len(sources) <= MOST_METHODS:
        one = option("baseline", RANDOM)
        raise InputError(f"Give 2 to {MOST_METHODS} methods, or one and {one}; found {len(sources)}.")
    if not 0 < alpha <= 0.5 or not 100 <= resamples <= MOST_RESAMPLES or not 0 <= seed < 2**32:
        raise InputError(
            f"{option('alpha')} must be above 0 and at most 0.5, {option('resamples')} from 100 to "
            f"{MOST_RESAMPLES:,}, and {option('seed')} from 0 to 2^32 - 1; found {alpha}, {resamples} and {seed}."
        )
    results, evaluations, wanted = _results(sources, request, metrics, options.get("protocol") is not None)
    if not isinstance(methods, Mapping):
        names = recorded_names({name: result.provenance.method for name, result in results.items()}, SHOWN_REFERENCES)
        results = {names[name]: result for name, result in results.items()}
        evaluations = {names[name]: evaluation for name, evaluation in evaluations.items()}
        baseline = names.get(baseline or "", baseline)
    check_comparable(results, request.dataset.name)
    fullest = max(results.values(), key=lambda result: len(result.definitions))
    if fullest.distinct_videos < 2:
        raise InputError("Intervals and tests need at least two videos.")
    held = {metric.name: metric for result in results.values() for metric in result.definitions}
    shown = list(wanted) or main_metrics(held.values(), fullest.protocol)

    beside = {name: row for name, row in references(fullest, request.dataset).rows.items() if name not in results}
    if baseline is not None and baseline not in results | beside:
        raise unknown_name("baseline", baseline, results | beside)
    everyone = results | {name: row for name, row in beside.items() if name in (*SHOWN_REFERENCES, baseline)}
    settings: dict[str, Any] = {"confidence": 1 - alpha, "resamples": resamples, "seed": seed}
    rows = []
    for name, result in everyone.items():
        estimates = {m.name: result.estimate(m.name, **settings) for m in shown if m.name in result.metrics}
        if estimates:
            rows.append(Contender(name, result, estimates, name not in results))
        elif name in results:
            raise InputError(f"{name} has none of the metrics {', '.join(metric.name for metric in shown)}.")

    couples = couples_to_test(results, baseline)
    pairs = [pair for metric in shown for pair in _pairs(metric, couples, everyone, settings)]
    if not pairs:
        raise InputError("Nothing to test: give two methods that share a metric.")
    notes = shared_remarks((name, result.notes) for name, result in results.items())
    caveats = shared_remarks((name, result.caveats(shown)) for name, result in results.items())
    smallest_p = max(1 / (resamples + 1), 2.0 ** (1 - fullest.distinct_videos))
    if len(couples) * smallest_p > alpha:
        too_few = (
            f"With {counted(fullest.distinct_videos, 'video')}, {counted(len(couples), 'pair')} and {resamples:,} "
            "resamples, no difference can reach significance."
        )
        caveats.append(too_few)
        notes.append(f"{too_few} Use more videos, {option('baseline')} or more {option('resamples')}.")
    return Comparison(
        rows=tuple(rows),
        pairs=tuple(pairs),
        definitions=tuple(shown),
        result=fullest,
        dataset_title=request.dataset.info.title or request.dataset.name,
        alpha=alpha,
        resamples=resamples,
        seed=seed,
        baseline=baseline,
        notes=tuple(notes),
        evaluations=evaluations,
        caveats=tuple(caveats),
    )


def _results(
    sources: Mapping[str, Any], request: Request, metrics: MetricNames, protocol_given: bool
) -> tuple[dict[str, Result], dict[str, Evaluation], tuple[Metric, ...]]:
    """Each method's result, the evaluations of those that came as predictions, and the metrics that were asked for."""
    found = {name: _result_or_method(name, source, request) for name, source in sources.items()}
    results = {name: each for name, each in found.items() if isinstance(each, Result)}
    methods = {name: each for name, each in found.items() if isinstance(each, Method)}
    if protocol_given and (other := [name for name in results if results[name].protocol != request.protocol]):
        raise InputError(f"{other[0]} was scored under another protocol than {request.protocol.name}.")
    if not protocol_given:
        request = with_own_protocol(request, methods.values(), results.values())
    # A saved result's own metrics are known by name, though they cannot be computed again.
    stored = {
        m.name: m for result in results.values() for m in result.definitions if m.name not in METRICS and not m.function
    }
    if isinstance(metrics, str):
        metrics = metrics.split(",")
    given = [metrics] if isinstance(metrics, Metric) else list(metrics or ())
    computed = wanted_metrics([each for each in given if each not in stored])
    request = replace(request, metrics=computed)

    # Runs bring their split only if all have the same. Otherwise their folds must hold the same videos.
    splits = [run.own_split(request.dataset) for method in methods.values() for run in method.runs]
    digests = {split and split.digest for split in splits} | {r.signature.split_digest for r in results.values()}
    evaluations = {name: Evaluation(method, request, len(digests) == 1) for name, method in methods.items()}
    check_epoch_applies(list(evaluations.values()))
    results |= {name: evaluation.result for name, evaluation in evaluations.items()}
    wanted = (*computed, *(stored[each] for each in given if each in stored))
    return {name: results[name] for name in sources}, evaluations, wanted


def _result_or_method(name: str, source: Any, request: Request) -> Result | Method:
    if isinstance(source, str | os.PathLike) and has_format(Path(source), RESULT_FORMAT):
        source = load_result(source)
    if isinstance(source, list | tuple) and source and all(isinstance(each, Result) for each in source):
        source = joined(source, name)
    if not isinstance(source, Result):
        return read_method(source, request.column)
    if request.split is not None and source.signature.videos != split_label(request.split, request.fold, request.part):
        raise InputError(f"{name} was scored as {source.signature.videos}, not under the split {request.split.name}.")
    return source


def check_comparable(results: Mapping[str, Result], dataset: str) -> None:
    for name, result in results.items():
        if result.dataset != dataset:
            raise InputError(f"{name} was scored on {result.dataset}, not {dataset}.")
        if SEEN in result.signature.marks:
            raise InputError(f"{name} is refused: it was scored on videos that its model was trained on.")
    for (one, first), (other, second) in combinations(results.items(), 2):
        if not first.signature.agrees_with(second.signature):
            raise InputError(
                f"{one} and {other} were not scored on the same videos, folds and protocol:\n  {first.signature}\n  "
                f"{second.signature}\nGive {option('split')}, and predictions for all its test videos."
            )
        directions = {metric.name: metric.higher_is_better for metric in first.definitions}
        if any(directions.get(m.name, m.higher_is_better) != m.higher_is_better for m in second.definitions):
            raise InputError(f"{one} and {other} have different metrics under one name. Score them with the same.")


def _pairs(
    metric: Metric, couples: Sequence[tuple[str, str]], results: Mapping[str, Result], settings: Mapping[str, Any]
) -> list[Pair]:
    couples = [couple for couple in couples if all(metric.name in results[name].metrics for name in couple)]
    rows = {(first, second): (results[first].videos, results[second].videos) for first, second in couples}
    return [Pair(metric.name, *couple, test) for couple, test in differences(rows, metric, **settings).items()]


# The rules below also serve the boards and a paper's main table, so that all three agree.


def couples_to_test(names: Collection[str], baseline: str | None) -> list[tuple[str, str]]:
    """Each name against the baseline or, without one, all pairs."""
    return [(name, baseline) for name in names if name != baseline] if baseline else list(combinations(names, 2))


def differences(
    pairs: Mapping[Key, tuple[VideoRows, VideoRows]], metric: Metric, **settings: Any
) -> dict[Key, Difference]:
    """The first of each pair minus the second, as one family of tests. It is empty with fewer than two videos."""
    tests = compare_rows(list(pairs.values()), metric.name, metric.higher_is_better, **settings) if pairs else []
    return dict(zip(pairs, tests, strict=False))


def outcome(found: Difference, metric: Metric, alpha: float = ALPHA) -> str:
    """How the first of a pair fares against the second."""
    if found.p_holm > alpha:
        return TIES
    return BEATS if metric.merit(found.mean) > 0 else BELOW


def best_of(means: Mapping[str, float], metric: Metric) -> list[str]:
    """The names whose mean is set in bold. A method without a rival is not."""
    if len(means) < 2:
        return []
    best = max(map(metric.merit, means.values()))
    return [name for name, mean in means.items() if metric.merit(mean) > best - SAME_MEAN]


def main_metrics(metrics: Collection[Metric], protocol: Protocol) -> list[Metric]:
    """The protocol's headline metrics and the user's own or, if there are none of those, all."""
    main = [metric for metric in metrics if metric.name in protocol.headline or metric.name not in METRICS]
    return headline_first(main or metrics, protocol)


def direction_captions(metrics: Iterable[Metric]) -> list[str]:
    return list(dict.fromkeys(f"Lower is better in {m.label}." for m in metrics if not m.higher_is_better))
