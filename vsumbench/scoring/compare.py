"""`compare`: several methods, opened, scored on the same videos and tested."""

from collections.abc import Mapping, Sequence
from string import ascii_letters
from typing import Unpack

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, check_options, listed, option, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.scoring.comparison import ALPHA, check_comparable, main_metrics
from vsumbench.scoring.comparison_table import ComparisonTable
from vsumbench.scoring.inputs import Given, open_input, score_inputs
from vsumbench.scoring.measures import METRICS, MetricNames, wanted_metrics
from vsumbench.scoring.metric import CONSTANT, HUMAN, OTHERS_MEAN, RANDOM, SHIFTED, Metric
from vsumbench.scoring.names import named_sources, recorded_names
from vsumbench.scoring.references import shared_references
from vsumbench.scoring.request import MethodOptions, ScoringOptions
from vsumbench.scoring.significance import RESAMPLES
from vsumbench.store.library import as_dataset

MOST_METHODS, MOST_RESAMPLES = len(ascii_letters) - 2, 1_000_000


def compare(
    methods: Mapping[str, Given] | Sequence[Given],
    dataset: Dataset | str,
    *,
    metrics: MetricNames = None,
    baseline: str | None = None,
    alpha: float = ALPHA,
    resamples: int = RESAMPLES,
    seed: int = 0,
    boards_folder: PathLike | None = None,
    **options: Unpack[MethodOptions],
) -> ComparisonTable:
    """Score several methods on the same videos, and test their differences.

    Intervals are bootstrapped over videos. The tests are two-sided paired permutation tests over videos,
    Holm-corrected across the pairs of one metric.

    Args:
        methods: A list of paths, or `{name: source}`. A source is whatever `evaluate` takes, or a list of one method's
            results with one for each seed. A `Declared` source has options of its own.
        dataset: A dataset or its name.
        metrics: Names, or your own `Metric`s. By default, the protocol's main ones.
        baseline: Test each method against this row only, in place of all pairs. It may be a reference row such as
            `"random"`, or `"shifted"` for each method's own output moved in time. Summaries that are not made of the
            dataset's shots are always tested against `"shifted"`, and never against other kinds of answer.
        alpha: The level of the tests. Intervals cover 1 - alpha.
        resamples: The number of draws for the bootstrap and for the permutations.
        seed: The seed of those draws.
        boards_folder: Where the boards of `"BOARD:ENTRY"` are. By default, the shipped ones.
        **options: The keywords of `evaluate`, but for `include_seen`. They apply to every method that is given as
            predictions. `split` is for those that bring none.

    Returns:
        A table. `beats(name, metric)` lists the rows that a method is significantly better than. `rows` and
            `pairs` hold the values, and `sentence` states the protocol. It is saved and rendered like a `Table`.

    Raises:
        InputError: If the methods differ in their test videos or protocol, or if one trained on those videos.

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
    dataset = as_dataset(dataset)
    sources = named_sources(methods, dataset.name)
    if not (1 if baseline else 2) <= len(sources) <= MOST_METHODS:
        one = option("baseline", RANDOM)
        raise InputError(f"Give 2 to {MOST_METHODS} methods, or one and {one}; found {len(sources)}.")
    if not 0 < alpha <= 0.5 or not 100 <= resamples <= MOST_RESAMPLES or not 0 <= seed < 2**32:
        raise InputError(
            f"{option('alpha')} must be above 0 and at most 0.5, {option('resamples')} from 100 to "
            f"{MOST_RESAMPLES:,}, and {option('seed')} from 0 to 2^32 - 1; found {alpha}, {resamples} and {seed}."
        )
    inputs = [open_input(source, options.get("column"), boards_folder) for source in sources.values()]
    # A result's own metrics are known by name, though they cannot be computed again.
    stored = {m.name: m for each in inputs if each.result for m in each.result.definitions if m.name not in METRICS}
    given = metrics.split(",") if isinstance(metrics, str) else [metrics] if isinstance(metrics, Metric) else metrics
    asked = list(given or ())
    computed = wanted_metrics([each for each in asked if each not in stored])
    scoring: ScoringOptions = {**options, "metrics": computed}
    scored = dict(zip(sources, score_inputs([(i, dataset) for i in inputs], scoring, one_protocol=True), strict=True))
    if not isinstance(methods, Mapping):
        recorded = {name: each.result.provenance.method for name, each in scored.items()}
        names = recorded_names(recorded, (RANDOM, CONSTANT, SHIFTED, HUMAN, OTHERS_MEAN))
        scored, baseline = {names[name]: each for name, each in scored.items()}, names.get(baseline or "", baseline)
    results = {name: each.result for name, each in scored.items()}
    check_comparable(results, dataset.name)
    fullest = max(results.values(), key=lambda result: len(result.definitions))
    if fullest.distinct_videos < 2:
        raise InputError("Intervals and tests need at least two videos.")
    held = {metric.name: metric for result in results.values() for metric in result.definitions}
    shown = [*computed, *(stored[each] for each in asked if each in stored)]
    shown = shown or main_metrics(held.values(), fullest.protocol)
    for name, result in results.items():
        if not any(metric.name in result.metrics for metric in shown):
            raise InputError(f"{name} has none of the metrics {listed(metric.name for metric in shown)}.")
    table = ComparisonTable(
        results,
        shared_references(fullest, dataset).rows,
        shown,
        baseline,
        alpha,
        resamples,
        seed,
        dataset_title=dataset.info.title or dataset.name,
        scored=scored,
    )
    if baseline not in (None, SHIFTED, *table.results):
        raise unknown_name("baseline", str(baseline), [*table.results, SHIFTED])
    if not table.pairs:
        raise InputError(
            " ".join(["Nothing to test:", *(table.about_shifted or ["give two methods that share a metric."])])
        )
    return table
