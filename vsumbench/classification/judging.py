"""Showing the classifier each test video's summaries and crops, and counting its answers."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from vsumbench.classification.methods import Method
from vsumbench.classification.statistics import hit_rates, p_against_draws, wilson
from vsumbench.classification.summaries import kept_rows, random_crop, random_scores, summarizer
from vsumbench.classification.table import Cell, Row, RowKind
from vsumbench.classification.videos import Labels, Videos
from vsumbench.core.arrays import Floats, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import Video
from vsumbench.scoring.significance import holm

log = logging.getLogger("vsumbench")

FULL, CROPS, RANDOM = "full video", "random crops", "random scores"
REFERENCES: dict[str, RowKind] = {FULL: "full", CROPS: "crops", RANDOM: "random"}

Answers = Mapping[str, Sequence[tuple[str | None, float]]]
"""For each test video and draw: the class, and the share of frames kept."""


def judge_rows(
    judge: Callable[[Floats], str],
    videos: Videos,
    methods: Sequence[Method],
    protocol: Protocol,
    ratios: Sequence[float],
    draws: int,
) -> list[Row]:
    from tqdm import tqdm

    fitting = {ratio: [method for method in methods if method.fits(ratio)] for ratio in ratios}
    answers: dict[str, dict[float, dict[str, list]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for id in tqdm(videos.test, unit="video", delay=2, disable=not log.isEnabledFor(logging.INFO)):
        features = videos.features[id]
        starts = videos.features.starts(id, len(features))
        for name, ratio, frames in _shown(videos.dataset[id], videos.dataset.info, fitting, protocol, draws):
            rows = kept_rows(frames, starts)
            answers[name][ratio][id].append((judge(features[rows]) if len(rows) else None, float(frames.mean())))
    cells = {name: [_cell(r, each, videos.test) for r, each in by_ratio.items()] for name, by_ratio in answers.items()}
    for name in (CROPS, RANDOM):
        tested = [cell for method in methods for cell in cells[method.name]]
        _add_p_values(tested, REFERENCES[name], cells[name], videos.test, draws)
    references = [Row(name=name, kind=kind, cells=cells[name]) for name, kind in REFERENCES.items()]
    return references + [
        Row(name=m.name, kind="method", meta=m.meta, training_checked=m.training_checked, cells=cells[m.name])
        for m in methods
    ]


def _shown(
    video: Video, info: DatasetInfo, methods: Mapping[float, Sequence[Method]], protocol: Protocol, draws: int
) -> Iterator[tuple[str, float, Mask]]:
    """(row, ratio, frames) for everything of one video that the classifier is shown."""
    yield FULL, 1.0, np.ones(video.n_frames, bool)
    for ratio in methods:
        summary = summarizer(video, info, protocol, ratio)
        for draw in range(draws):
            yield CROPS, ratio, random_crop(video, ratio, draw)
            yield RANDOM, ratio, summary(random_scores(video, draw))
        for method in methods[ratio]:
            yield from ((method.name, ratio, summary(outputs[video.id])) for outputs in method.draws)


def _cell(ratio: float, answers: Answers, labels: Labels) -> Cell:
    predicted = {id: [label for label, _ in answers[id]] for id in labels}
    shares = {id: fmean(share for _, share in answers[id]) for id in labels}
    rates, truth = hit_rates(predicted, labels), np.array(list(labels.values()))
    return Cell(
        ratio=ratio,
        accuracy=fmean(rates),
        interval=wilson(fmean(rates), len(rates)),
        kept=fmean(shares.values()),
        empty=sum(classes.count(None) for classes in predicted.values()),
        per_class={label: fmean(rates[truth == label]) for label in sorted(set(labels.values()))},
        predicted=predicted,
        shares={id: round(share, 6) for id, share in shares.items()},
    )


def _add_p_values(cells: Sequence[Cell], kind: str, chance: Sequence[Cell], labels: Labels, draws: int) -> None:
    """All methods and ratios are one family for Holm's correction."""
    rates = {cell.ratio: hit_rates(cell.predicted, labels) for cell in chance}
    raw = [p_against_draws(hit_rates(cell.predicted, labels), rates[cell.ratio], draws) for cell in cells]
    for cell, p in zip(cells, holm(np.array(raw)).tolist(), strict=True):
        cell.p[kind] = p
