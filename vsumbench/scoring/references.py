"""Reference rows: what random scores, a constant, the annotators and the ground truth get on a result's videos."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from vsumbench.core.arrays import Floats, digest
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError
from vsumbench.core.files import write_json
from vsumbench.core.home import cache_folder
from vsumbench.core.protocol import Protocol
from vsumbench.core.version import __version__
from vsumbench.scoring.evaluate import evaluate
from vsumbench.scoring.evaluation import require_field
from vsumbench.scoring.measures import measures_of
from vsumbench.scoring.metric import (
    CONSTANT,
    GROUND_TRUTH,
    HUMAN,
    OTHERS_MEAN,
    PUBLISHED_HUMAN,
    RANDOM,
    SHIFTED,
    UNIFORM,
    Measure,
    Values,
    measure_batch,
)
from vsumbench.scoring.placing import Output, Prepared, prepare
from vsumbench.scoring.protocols import get_protocol
from vsumbench.scoring.result import Result
from vsumbench.scoring.signature import content_digest
from vsumbench.scoring.significance import shares
from vsumbench.scoring.summary_measures import Correlation
from vsumbench.store.library import as_dataset
from vsumbench.summary.batches import in_batches

# The order of the rows. Any others that a measure adds go between these two groups.
_FIRST, _LAST = (RANDOM, UNIFORM, CONSTANT), (HUMAN, OTHERS_MEAN, GROUND_TRUTH, PUBLISHED_HUMAN)
FEWEST_DRAWS, MOST_DRAWS, DRAWS_PER_DATASET = 5, 100, 10_000
_MOST_WARMED = 100  # videos
_VARIANCE = "variance"

Rows = dict[str, dict[str, float]]


@dataclass(frozen=True)
class References:
    """The reference rows of one result. `references` describes the attributes."""

    rows: dict[str, Result]
    draws: int
    random_spread: dict[str, float]

    def over_random(self, result: Result) -> float | None:
        """Performance over random: F as a multiple of what random scores get on the same videos."""
        chance = self.rows[RANDOM].metrics.get("f1") if RANDOM in self.rows and not result.own_segments else None
        return result.metrics["f1"] / chance if chance else None


def references(result: Result, dataset: Dataset | str) -> References:
    """Compute what random scores, a constant, the annotators and the ground truth get on a result's videos.

    The rows use the result's videos, folds, metrics and protocol. The random row is the mean of up to 100 seeded
    draws of a uniform score for each step, so it is the same every time.

    Args:
        result: A result of `evaluate` or `load_result`.
        dataset: The dataset that it was scored on, or its name.

    Returns:
        The reference rows. `rows` maps names such as `"random"`, `"constant"`, `"human"` and `"ground truth"` to a
            `Result`, which lacks any metric that makes no sense for that row. `draws` is the number of random draws,
            and `random_spread` the standard deviation of one draw's mean. `over_random(result)` is the result's F
            divided by the random row's, or None if its summaries are not made of the dataset's shots. The row
            `"shifted"` is the result's own output, moved by random circular shifts.

    Raises:
        InputError: The result was scored on another dataset, or on other shots or annotations.

    Example:
        ```python
        demo = vb.load("demo")
        result = vb.evaluate({video.id: video.gtscore for video in demo}, demo)
        found = vb.references(result, demo)
        print(found.rows["random"].metrics["f1"], found.rows["human"].metrics["f1"], found.over_random(result))
        ```
    """
    found = shared_references(result, dataset)
    return replace(found, rows={SHIFTED: result.shifted, **found.rows}) if result.shifted else found


def shared_references(result: Result, dataset: Dataset | str) -> References:
    """The rows that are the same for every method on these videos."""
    dataset = as_dataset(dataset)
    if result.dataset != dataset.name:
        raise InputError(f"{result.name} was scored on {result.dataset}, not {dataset.name}.")
    draws = max(FEWEST_DRAWS, min(MOST_DRAWS, DRAWS_PER_DATASET // max(result.dataset_videos, 1)))
    measures = measures_of(result.protocol, result.definitions)
    ids = list(dict.fromkeys(dataset.catalog.resolve(row.video) for row in result.videos))
    for field in {field for measure in measures for field in measure.needs(dataset.info, result.protocol)}:
        require_field(dataset, ids, field)
    by_video = _rows_by_video(result, dataset, ids, measures, draws)
    others = [name for name in by_video[ids[0]] if name not in (*_FIRST, *_LAST, _VARIANCE)]
    results = {name: row for name in (*_FIRST, *others, *_LAST) if (row := _as_result(result, by_video, name))}
    return References(results, draws, _spread(result, by_video))


def _rows_by_video(
    result: Result, dataset: Dataset, ids: Sequence[str], measures: Sequence[type[Measure]], draws: int
) -> dict[str, Rows]:
    """The rows are cached in the store, since random draws take a second or so and depend only on the annotations."""
    cached: dict[type[Measure], dict[str, Rows]] = {kind: {} for kind in measures}
    paths = {kind: _cache_file(kind, dataset, result.protocol) for kind in measures if kind.signed}
    for kind, path in paths.items():
        with suppress(OSError, ValueError):
            cached[kind] = json.loads(path.read_bytes())
    known = {kind: len(rows) for kind, rows in cached.items()}

    by_video: dict[str, Rows] = {id: {} for id in ids}
    fingerprints = defaultdict(list)
    every = (prepare(dataset.video(id), dataset.info, result.protocol) for id in ids)
    for videos in in_batches(every, lambda prepared: prepared.video.n_frames):
        keys = [_cache_keys(prepared, measures, draws) for prepared in videos]
        lacking = [kind for kind in measures if any(own.get(kind) not in cached[kind] for own in keys)]
        fresh = dict(zip(lacking, _rows(lacking, videos, draws), strict=True)) if lacking else {}
        for index, (prepared, own) in enumerate(zip(videos, keys, strict=True)):
            for kind in measures:
                found = fresh[kind][index] if kind in fresh else cached[kind][own[kind]]
                if kind.signed:
                    fingerprints[kind.name].append(kind.of(prepared).fingerprint)
                    cached[kind][own[kind]] = found
                for name, values in found.items():
                    by_video[prepared.video.id].setdefault(name, {}).update(values)
    for kind, path in paths.items():
        if len(cached[kind]) > known[kind]:
            with suppress(OSError):  # a read-only store still scores
                write_json(path, cached[kind], indent=None)
    if any(result.signature.digests.get(name) != content_digest(each) for name, each in fingerprints.items()):
        raise InputError(
            f"{result.name} was scored on other shots or annotations than {dataset.name} has now, so there are no "
            "reference rows for it. Score its predictions again."
        )
    return by_video


def warm_references(dataset: Dataset) -> None:
    """Cache a small dataset's reference rows, which are the slow part of its first `score`."""
    ids, protocol = dataset.catalog.labelled_ids, get_protocol(None, dataset.info)
    if dataset.info.training_only or not 0 < len(ids) <= _MOST_WARMED:
        return
    metrics = [
        measure.metrics[0]
        for measure in measures_of(protocol)
        if all(getattr(dataset[id], field) is not None for field in measure.needs(dataset.info, protocol) for id in ids)
    ]
    with suppress(InputError):  # whatever cannot be scored is reported when somebody tries
        if metrics:
            shared_references(
                evaluate({id: [0.5] * dataset[id].n_steps for id in ids}, dataset, metrics=metrics), dataset
            )


def _cache_file(kind: type[Measure], dataset: Dataset, protocol: Protocol) -> Path:
    """Protocols share a file if they differ only in settings that the measure does not read."""
    unread = {"name"}
    if not kind.judges_summary(dataset.info, protocol):
        unread |= {"shot_values", "correlate"}
    if kind is not Correlation:
        unread |= {"rating_stride", "correlate", "correlate_over"}
    read = [
        (each.name, getattr(protocol, each.name))
        for each in fields(protocol)
        if each.compare and each.name not in unread
    ]
    return cache_folder() / "references" / dataset.name / f"{kind.name}-{digest(str(read))[:16]}.json"


def _cache_keys(prepared: Prepared, kinds: Sequence[type[Measure]], draws: int) -> dict[type[Measure], str]:
    """A user's metric is not cached, since no key can tell whether its function has changed."""
    video = prepared.video
    users = None if video.user_summary is None else np.packbits(video.user_summary)
    inputs = digest(__version__, draws, video.picks, video.gtscore, users, video.user_segments is None)
    measures = [kind.of(prepared) for kind in kinds if kind.signed]
    return {type(m): digest(inputs, m.name, m.fingerprint, *m.known_rows_read())[:20] for m in measures}


def _rows(kinds: Sequence[type[Measure]], videos: Sequence[Prepared], draws: int) -> list[list[Rows]]:
    """For each kind of measure, the rows of each video of a batch."""
    found: dict[type[Measure], list[dict[str, Any]]] = {
        kind: [{RANDOM: kind.of(prepared).chance()} for prepared in videos] for kind in kinds
    }
    if by_drawing := [kind for kind in kinds if found[kind][0][RANDOM] is None]:
        for kind, values in zip(by_drawing, _on_steps(by_drawing, _random_scores(videos, draws)), strict=True):
            drawn = np.array(values, np.float64).reshape(len(videos), draws, -1)
            means, variances = drawn.mean(axis=1).tolist(), drawn.var(axis=1, ddof=1).tolist()
            for rows, mean, variance in zip(found[kind], means, variances, strict=True):
                rows |= {RANDOM: mean, _VARIANCE: variance}
    fixed = [(index, *pair) for index, prepared in enumerate(videos) for pair in _fixed_scores(prepared).items()]
    for kind, values in zip(kinds, _on_steps(kinds, ((videos[i], scores) for i, _, scores in fixed)), strict=True):
        for (index, name, _), row in zip(fixed, values, strict=True):
            found[kind][index][name] = row
    return [
        [_named(kind, rows | dict(kind.of(video).known_rows())) for video, rows in zip(videos, each, strict=True)]
        for kind, each in found.items()
    ]


def _random_scores(videos: Sequence[Prepared], draws: int) -> Iterator[tuple[Prepared, Floats]]:
    random = np.random.RandomState()  # seeding one again is quicker than making one
    for prepared in videos:
        random.seed(int(digest(prepared.video.id)[:8], 16))
        for _ in range(draws):
            yield prepared, random.random_sample(prepared.video.n_steps)


def _fixed_scores(prepared: Prepared) -> dict[str, Floats]:
    video = prepared.video
    scores = {CONSTANT: np.full(video.n_steps, 0.5)}
    if prepared.protocol.selection == "top-frames":
        # Multiples of the golden ratio, modulo 1: the highest 15% of them are spread evenly.
        scores[UNIFORM] = np.arange(video.n_steps) * (math.sqrt(5) - 1) / 2 % 1
    if video.gtscore is not None:
        scores[GROUND_TRUTH] = video.gtscore.astype(np.float64)
    return scores


def _on_steps(kinds: Sequence[type[Measure]], pairs: Iterable[tuple[Prepared, Floats]]) -> list[list[Values]]:
    """For each kind of measure, its values for each (video, scores) pair. There is a score for each step."""
    found: list[list[Values]] = [[] for _ in kinds]
    for batch in in_batches(pairs, lambda pair: pair[0].video.n_frames):
        outputs = [Output(scores, scores, prepared.video.picks) for prepared, scores in batch]
        for values, more in zip(found, measure_batch(kinds, [prepared for prepared, _ in batch], outputs), strict=True):
            values += more
    return found


def _named(kind: type[Measure], rows: Mapping[str, Values | None]) -> Rows:
    """Each row's values by the name of their metric, without the undefined ones."""
    named = {}
    for name, values in rows.items():
        if values is not None:
            pairs = zip(kind.metrics, values, strict=True)
            named[name] = {m.name: float(value) for m, value in pairs if value is not None and not math.isnan(value)}
    return named


def _as_result(result: Result, by_video: dict[str, Rows], name: str) -> Result | None:
    """One reference row. It keeps a metric only if it has it for every video on which random scores have it."""

    def has(metric: str) -> bool:
        scored = [rows for rows in by_video.values() if metric in rows.get(RANDOM, ())]
        return bool(scored) and all(metric in rows.get(name, ()) for rows in scored)

    metrics = tuple(metric for metric in result.definitions if has(metric.name))
    if not metrics:
        return None
    found = {id: {m.name: rows[name][m.name] for m in metrics if m.name in rows[name]} for id, rows in by_video.items()}
    videos = tuple(row._replace(values=found[row.video]) for row in result.videos)
    return Result(
        result.signature.of_data, result.protocol, (videos,), metrics, result.dataset_videos, name, split=result.split
    )


def _spread(result: Result, by_video: dict[str, Rows]) -> dict[str, float]:
    """Draws are independent from video to video, so their variances add."""
    spread = {}
    for metric in result.metrics:
        rows = [row for row in result.videos if metric in by_video[row.video].get(_VARIANCE, ())]
        if rows:
            variances = [by_video[row.video][_VARIANCE][metric] for row in rows]
            spread[metric] = math.sqrt(shares(rows) ** 2 @ variances)
    return spread
