"""Several methods on the same videos, with intervals and paired tests."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import stdev
from typing import Any

import numpy as np

from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, counted, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.predictions import Kind
from vsumbench.core.protocol import Protocol
from vsumbench.core.result import Result
from vsumbench.core.split import Split
from vsumbench.core.time_base import TimeBase
from vsumbench.scoring.availability import check_scorable, wanted_metrics
from vsumbench.scoring.compare_inputs import Methods, check_comparable, named, scored_runs, shared_split
from vsumbench.scoring.comparison import Comparison, Estimate, Pair, Row
from vsumbench.scoring.comparison_tables import LETTERS
from vsumbench.scoring.references import references
from vsumbench.scoring.significance import RESAMPLES, Units, bootstrap_intervals, by_video, paired_tests
from vsumbench.store.library import as_dataset
from vsumbench.store.named_splits import load_split

USUAL_METRICS = ("f1", "kendall", "spearman")
SHOWN_REFERENCES = ("random", "human")
MOST_METHODS, MOST_RESAMPLES = len(LETTERS) - 1, 1_000_000


def compare(
    methods: Methods,
    dataset: Dataset | str,
    *,
    split: Split | PathLike | None = None,
    protocol: Protocol | str | None = None,
    metrics: Iterable[str] | None = None,
    baseline: str | None = None,
    alpha: float = 0.05,
    resamples: int = RESAMPLES,
    seed: int = 0,
    epoch: int | str | None = None,
    select_by: str | None = None,
    rescale: str | None = None,
    time_base: TimeBase | None = None,
    kind: Kind | None = None,
) -> Comparison:
    """Compare a list of paths, or {name: whatever `evaluate` takes, a `Result`, or a list of one method's results}.

    Every pair of methods is tested, or each against `baseline`, which may also be "random", "constant" or "human".
    A folder of seeds is one method. `epoch` applies to the methods that are folders of epochs.
    """
    dataset, given = check_scorable(as_dataset(dataset)), named(methods)
    if not 2 - bool(baseline) <= len(given) <= MOST_METHODS:
        raise InputError(f"Give 2 to {MOST_METHODS} methods, or one and --baseline random; found {len(given)}.")
    if not 0 < alpha <= 0.5 or not 100 <= resamples <= MOST_RESAMPLES or not 0 <= seed < 2**32:
        raise InputError(
            f"alpha is above 0 and up to 0.5, resamples 100 to {MOST_RESAMPLES:,}, and a seed not negative."
        )
    notes: list[str] = []
    wanted = wanted_metrics(metrics)
    split = shared_split(given, dataset, None if split is None else load_split(split, dataset), notes)
    options: dict[str, Any] = {"protocol": protocol, "metrics": wanted or None, "select_by": select_by}
    options |= {"rescale": rescale, "time_base": time_base, "kind": kind}
    results, epochs = {}, {}
    for name, method in given.items():
        results[name], epochs[name] = scored_runs(method, dataset, split, epoch, options)
        notes += [f"{name}: the epoch taken is {epochs[name]!r}."] if epochs[name] else []
        notes += dict.fromkeys(f"{name}: {note}" for result in results[name] for note in result.notes)
    if epoch is not None and not any(epochs.values()):
        raise InputError("None of the methods is a folder of epochs. Leave out --epoch.")
    check_comparable(results, dataset)
    fullest = max((runs[0] for runs in results.values()), key=lambda result: len(result.metrics))
    if fullest.scored_videos < 2:
        raise InputError("Intervals and tests need at least two videos.")
    shown = wanted or [metric for metric in USUAL_METRICS if metric in fullest.metrics] or list(fullest.metrics)

    beside = {name: [row] for name, row in references(fullest, dataset).rows.items() if name not in results}
    if baseline is not None and baseline not in results | beside:
        raise unknown_name("baseline", baseline, results | beside)
    beside = {name: runs for name, runs in beside.items() if name in (*SHOWN_REFERENCES, baseline)}
    units = {name: _mean_over_runs(runs, shown) for name, runs in (results | beside).items()}
    if lacking := [name for name in results if not units[name].values]:
        raise InputError(f"{lacking[0]} has none of the metrics {', '.join(shown)}.")
    settings: dict[str, Any] = {"confidence": 1 - alpha, "resamples": resamples, "seed": seed}
    rows = [_row(name, runs, units[name], settings) for name, runs in results.items()]
    rows += [
        replace(_row(n, runs, units[n], settings), reference=True) for n, runs in beside.items() if units[n].values
    ]

    couples = [(name, baseline) for name in results if name != baseline] if baseline else list(combinations(results, 2))
    pairs = [pair for metric in shown for pair in _pairs(metric, couples, units, settings)]
    if not pairs:
        raise InputError("Nothing to test: give two methods that share a metric.")
    if len(couples) * max(1 / (resamples + 1), 2.0 ** (1 - fullest.scored_videos)) > alpha:
        notes.append(
            f"With {counted(fullest.scored_videos, 'video')}, {counted(len(couples), 'pair')} and {resamples:,} "
            "resamples, no difference can reach significance. Use more videos, --baseline or more --resamples."
        )
    title = dataset.info.title or dataset.name
    return Comparison(
        tuple(rows), tuple(pairs), tuple(shown), fullest, title, alpha, resamples, seed, baseline, (*notes,)
    )


def _mean_over_runs(runs: Sequence[Result], metrics: Sequence[str]) -> Units:
    each = [by_video(run.videos) for run in runs]
    held = [metric for metric in metrics if all(metric in units.values for units in each)]
    return replace(each[0], values={m: np.mean([units.values[m] for units in each], axis=0) for m in held})


def _row(name: str, runs: Sequence[Result], units: Units, settings: Mapping[str, Any]) -> Row:
    intervals = bootstrap_intervals(np.column_stack(list(units.values.values())), units.weights, **settings)
    estimates = {
        m: Estimate(units.mean(m), low, high, stdev(run.metrics[m] for run in runs) if len(runs) > 1 else None)
        for m, (low, high) in zip(units.values, intervals.tolist(), strict=True)
    }
    return Row(name, estimates, len(runs))


def _pairs(
    metric: str, couples: Sequence[tuple[str, str]], units: Mapping[str, Units], settings: Mapping[str, Any]
) -> list[Pair]:
    couples = [couple for couple in couples if all(metric in units[name].values for name in couple)]
    if not couples:
        return []
    differences = np.column_stack([units[a].values[metric] - units[b].values[metric] for a, b in couples])
    tests = paired_tests(differences, units[couples[0][0]].weights, **settings)
    return [Pair(metric, *couple, test) for couple, test in zip(couples, tests, strict=True)]
