"""The rows that give a result meaning: random, constant, human and ground truth, on the same videos."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vsumbench.core.arrays import digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import write_json
from vsumbench.core.home import cache_folder
from vsumbench.core.provenance import Provenance
from vsumbench.core.version import __version__
from vsumbench.scoring.evaluate import evaluate, require_field
from vsumbench.scoring.measures import measures_of
from vsumbench.scoring.metric import GROUND_TRUTH, HUMAN, OTHERS_MEAN, PUBLISHED_HUMAN, UNIFORM, Measure
from vsumbench.scoring.outputs import prepare
from vsumbench.scoring.protocols import get_protocol, protocol_label
from vsumbench.scoring.result import Result
from vsumbench.scoring.signature import content_digest
from vsumbench.scoring.significance import shares
from vsumbench.store.library import as_dataset

RANDOM = "random"
# A measure's other rows stand between these.
_FIRST, _LAST = (RANDOM, UNIFORM, "constant"), (HUMAN, OTHERS_MEAN, GROUND_TRUTH, PUBLISHED_HUMAN)
FEWEST_DRAWS, MOST_DRAWS, DRAWS_PER_DATASET = 5, 100, 10_000
_VARIANCE = "variance"

Rows = dict[str, dict[str, float]]


@dataclass(frozen=True)
class References:
    rows: dict[str, Result]  # a row lacks the metrics that make no sense for it
    draws: int
    random_spread: dict[str, float]  # the standard deviation of one draw's mean

    def over_random(self, result: Result) -> float | None:
        """Performance over random: F as a multiple of what random scores get on the same videos."""
        chance = self.rows[RANDOM].metrics.get("f1") if RANDOM in self.rows else None
        return result.metrics["f1"] / chance if chance else None


def references(result: Result, dataset: Dataset | str) -> References:
    """The reference rows for the videos, folds, metrics and protocol of a result."""
    dataset = as_dataset(dataset)
    if result.dataset != dataset.name:
        raise InputError(f"{result.name} was scored on {result.dataset}, not {dataset.name}.")
    draws = max(FEWEST_DRAWS, min(MOST_DRAWS, DRAWS_PER_DATASET // max(result.dataset_videos, 1)))
    measures = measures_of(result.protocol, result.definitions)
    ids = list(dict.fromkeys(dataset.catalog.resolve(row.video) for row in result.videos))
    for field in {field for measure in measures for field in measure.needs(dataset.info, result.protocol)}:
        require_field(dataset, ids, field)
    # Random draws take a second or so, and depend on the annotations alone.
    path = cache_folder() / "references" / dataset.name / f"{digest(protocol_label(result.protocol))[:16]}.json"
    cached: dict[str, Rows] = {}
    with suppress(OSError, ValueError):
        cached = json.loads(path.read_bytes())
    known = len(cached)

    by_video: dict[str, Rows] = {}
    fingerprints = defaultdict(list)
    for id in ids:
        prepared = prepare(dataset.video(id), dataset.info, result.protocol)
        video, rows = prepared.video, by_video.setdefault(id, {})
        users = None if video.user_summary is None else np.packbits(video.user_summary)
        inputs = digest(__version__, draws, video.picks, video.gtscore, users, video.user_segments is None)
        for measure in (kind.of(prepared) for kind in measures):
            if measure.signed:
                fingerprints[measure.name].append(measure.fingerprint)
                key = digest(inputs, measure.name, measure.fingerprint, *measure.known_rows_read())[:20]
                found = cached[key] = cached.get(key) or _rows(measure, draws)
            else:
                found = _rows(measure, draws)  # no key can tell whether a user's function has changed
            for name, values in found.items():
                rows.setdefault(name, {}).update(values)
    if len(cached) > known:
        with suppress(OSError):  # a read-only store still scores
            write_json(path, cached, indent=None)
    if any(result.signature.digests.get(name) != content_digest(each) for name, each in fingerprints.items()):
        raise InputError(
            f"{result.name} was scored on other shots or annotations than {dataset.name} has now, so there are no "
            "reference rows for it. Score its predictions again."
        )
    others = [name for name in by_video[ids[0]] if name not in (*_FIRST, *_LAST, _VARIANCE)]
    results = {name: row for name in (*_FIRST, *others, *_LAST) if (row := _as_result(result, by_video, name))}
    return References(results, draws, _spread(result, by_video))


def warm_references(dataset: Dataset) -> None:
    """Work out the reference rows of what is stored now, so that the first `score` need not."""
    ids, protocol = dataset.catalog.labelled_ids, get_protocol(None, dataset.info)
    if dataset.info.training_only or not 0 < len(ids) <= 100:
        return
    metrics = [
        measure.metrics[0]
        for measure in measures_of(protocol)
        if all(getattr(dataset[id], field) is not None for field in measure.needs(dataset.info, protocol) for id in ids)
    ]
    with suppress(InputError):  # whatever cannot be scored is reported when somebody tries
        if metrics:
            references(evaluate({id: [0.5] * dataset[id].n_steps for id in ids}, dataset, metrics=metrics), dataset)


def _rows(measure: Measure, draws: int) -> Rows:
    video, scored = measure.video, measure.on_steps
    rows: dict[str, Any] = {RANDOM: measure.chance(), "constant": scored(np.full(video.n_steps, 0.5))}
    if rows[RANDOM] is None:
        random = np.random.RandomState(int(digest(video.id)[:8], 16))
        drawn = np.array([scored(random.random_sample(video.n_steps)) for _ in range(draws)], np.float64)
        rows[RANDOM], rows[_VARIANCE] = drawn.mean(axis=0), drawn.var(axis=0, ddof=1)
    if measure.protocol.selection == "top-frames":
        # Multiples of the golden ratio, modulo 1: the highest 15% of them are spread evenly.
        rows[UNIFORM] = scored(np.arange(video.n_steps) * (math.sqrt(5) - 1) / 2 % 1)
    if video.gtscore is not None:
        rows[GROUND_TRUTH] = scored(video.gtscore)
    return {
        name: {m.name: float(v) for m, v in zip(measure.metrics, values, strict=True) if v is not None and v == v}
        for name, values in (rows | dict(measure.known_rows())).items()
        if values is not None
    }


def _as_result(result: Result, by_video: dict[str, Rows], name: str) -> Result | None:
    """Only a metric that the row has wherever random scores have it can be averaged like the result's."""

    def has(metric: str) -> bool:
        scored = [rows for rows in by_video.values() if metric in rows.get(RANDOM, ())]
        return bool(scored) and all(metric in rows.get(name, ()) for rows in scored)

    metrics = tuple(metric for metric in result.definitions if has(metric.name))
    if not metrics:
        return None
    found = {id: {m.name: rows[name][m.name] for m in metrics if m.name in rows[name]} for id, rows in by_video.items()}
    videos = tuple(row._replace(values=found[row.video]) for row in result.videos)
    blank = {"provenance": Provenance(), "seeds": (None,), "rescale": None, "notes": ()}
    return replace(result, name=name, runs=(videos,), definitions=metrics, **blank)  # type: ignore[arg-type]


def _spread(result: Result, by_video: dict[str, Rows]) -> dict[str, float]:
    """Draws are independent from video to video, so their variances add."""
    spread = {}
    for metric in result.metrics:
        rows = [row for row in result.videos if metric in by_video[row.video].get(_VARIANCE, ())]
        if rows:
            variances = [by_video[row.video][_VARIANCE][metric] for row in rows]
            spread[metric] = math.sqrt(shares(rows) ** 2 @ variances)
    return spread
