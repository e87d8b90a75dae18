"""The rows that give a result meaning: random, constant, human and ground truth, on the same videos."""

import json
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.files import write_json
from vsumbench.core.home import home
from vsumbench.core.result import Result, VideoResult
from vsumbench.core.version import __version__
from vsumbench.metrics.rank import Rankings
from vsumbench.scoring.measures import MEASURES, Correlation, Measure
from vsumbench.scoring.measures.correlation import pairwise
from vsumbench.scoring.prepared import Output, prepare
from vsumbench.scoring.protocols import protocol_label
from vsumbench.store.library import as_dataset

ROWS = ("random", "uniform", "constant", "human", "ground truth", "human, as published")
MOST_DRAWS, DRAWS_PER_DATASET = 100, 10_000
_VARIANCE = "variance"

Rows = dict[str, dict[str, float]]


@dataclass(frozen=True)
class References:
    rows: dict[str, Result]  # a row lacks the metrics that make no sense for it
    draws: int
    random_spread: dict[str, float]  # the standard deviation of one draw's mean

    def over_random(self, result: Result) -> float | None:
        """Performance over random: F as a multiple of what random scores get on the same videos."""
        chance = self.rows["random"].metrics.get("f1")
        return result.metrics["f1"] / chance if chance else None


def references(result: Result, dataset: Dataset | str) -> References:
    """The reference rows for the videos, folds, metrics and protocol of a result."""
    dataset = as_dataset(dataset)
    draws = max(1, min(MOST_DRAWS, DRAWS_PER_DATASET // result.dataset_videos))
    measures = [measure for measure in MEASURES if set(measure.metrics) & set(result.metrics)]
    # Random draws take a second or so, and depend on the annotations alone.
    path = home() / "cache" / "references" / dataset.name / f"{digest(protocol_label(result.protocol))[:16]}.json"
    cached: dict[str, Rows] = {}
    with suppress(OSError, ValueError):
        cached = json.loads(path.read_bytes())
    known = len(cached)

    by_video: dict[str, Rows] = {}
    for id in dict.fromkeys(row.video for row in result.videos):
        prepared = prepare(dataset.backing.video(id), dataset.info, result.protocol)
        video, rows = prepared.video, by_video.setdefault(id, {})
        users = None if video.user_summary is None else np.packbits(video.user_summary)
        inputs = digest(__version__, draws, video.picks, video.gtscore, users, video.user_segments is None)
        for measure in (cls.of(prepared) for cls in measures):
            key = digest(inputs, measure.name, measure.fingerprint)[:20]
            if key not in cached:
                cached[key] = _rows(measure, draws)
            for name, values in cached[key].items():
                rows.setdefault(name, {}).update({m: v for m, v in values.items() if m in result.metrics})
    if len(cached) > known:
        with suppress(OSError):  # a read-only store still scores
            write_json(path, cached, indent=None)

    results = {name: row for name in ROWS if (row := _as_result(result, by_video, name))}
    return References(results, draws, _spread(result, by_video) if draws > 1 else {})


def _rows(measure: Measure, draws: int) -> Rows:
    video = measure.video

    def scored(scores: Floats) -> Any:
        return measure(Output(scores, scores, video.picks))

    rows: dict[str, Any] = {"random": measure.chance(), "human": measure.human()}
    if rows["random"] is None:
        random = np.random.RandomState(int(digest(video.id)[:8], 16))
        drawn = np.array([scored(random.random_sample(video.n_steps)) for _ in range(draws)])
        rows["random"], rows[_VARIANCE] = drawn.mean(axis=0), drawn.var(axis=0, ddof=min(1, draws - 1))
    if measure.protocol.selection == "top-frames":
        # Multiples of the golden ratio, modulo 1: the highest 15% of them are spread evenly.
        rows["uniform"] = scored(np.arange(video.n_steps) * (math.sqrt(5) - 1) / 2 % 1)
    if not isinstance(measure, Correlation) or measure.chance() is None:
        rows["constant"] = scored(np.full(video.n_steps, 0.5))
    if video.gtscore is not None:
        rows["ground truth"] = scored(video.gtscore.astype(np.float64))
    if isinstance(measure, Correlation) and video.user_segments is not None:
        rows["human, as published"] = pairwise(Rankings(video.user_segments))
    return {
        name: dict(zip(measure.metrics, map(float, values), strict=True))
        for name, values in rows.items()
        if values is not None
    }


def _as_result(result: Result, by_video: dict[str, Rows], name: str) -> Result | None:
    """Only what every video has can be averaged like the result itself."""
    metrics = [m for m in result.metrics if all(m in rows.get(name, ()) for rows in by_video.values())]
    if not metrics:
        return None
    videos = (VideoResult(r.fold, r.video, {m: by_video[r.video][name][m] for m in metrics}) for r in result.videos)
    return replace(result, videos=tuple(videos), rescale=None, notes=())


def _spread(result: Result, by_video: dict[str, Rows]) -> dict[str, float]:
    """Draws are independent from video to video, so their variances add."""
    sizes = Counter(row.fold for row in result.videos)
    variances: dict[str, float] = {}
    for row in result.videos:
        for metric, variance in by_video[row.video].get(_VARIANCE, {}).items():
            variances[metric] = variances.get(metric, 0) + variance / (sizes[row.fold] * len(sizes)) ** 2
    return {metric: math.sqrt(variance) for metric, variance in variances.items()}
