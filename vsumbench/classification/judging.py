"""Showing the classifier each test video's summaries and crops, and counting its answers."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from vsumbench.baselines.model import derived_seed
from vsumbench.classification.methods import Summarizer
from vsumbench.classification.result import Accuracy, Judged, RowKind
from vsumbench.classification.statistics import hit_rates, p_against_draws, wilson
from vsumbench.classification.videos import Labels, Videos
from vsumbench.core.arrays import Floats, Ints, Mask
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.protocol import Protocol
from vsumbench.core.video import Video
from vsumbench.scoring.outputs import Output, Prepared
from vsumbench.scoring.significance import holm
from vsumbench.summary.hold import row_lengths, row_means
from vsumbench.summary.select import budget_frames

log = logging.getLogger("vsumbench")

FULL, CROPS, RANDOM = "full video", "random crops", "random scores"
REFERENCES: dict[str, RowKind] = {FULL: "full", CROPS: "crops", RANDOM: "random"}

Answers = Mapping[str, Sequence[tuple[str | None, float]]]
"""For each test video and draw: the class, and the share of frames kept."""


def judge_rows(
    judge: Callable[[Floats], str],
    videos: Videos,
    methods: Sequence[Summarizer],
    protocol: Protocol,
    ratios: Sequence[float],
    draws: int,
) -> list[Judged]:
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
    references = [Judged(name=name, kind=kind, cells=cells[name]) for name, kind in REFERENCES.items()]
    return references + [_method_row(method, cells[method.name]) for method in methods]


def _method_row(method: Summarizer, cells: list[Accuracy]) -> Judged:
    record = method.provenance
    return Judged(
        name=method.name,
        kind="method",
        meta=dict(method.meta),
        provenance=record.to_dict(),
        seeds=method.seeds,
        held_out=record.held_out,
        epoch=record.epoch or "unknown",
        training_checked=record.held_out == "checked",
        cells=cells,
    )


def _shown(
    video: Video, info: DatasetInfo, methods: Mapping[float, Sequence[Summarizer]], protocol: Protocol, draws: int
) -> Iterator[tuple[str, float, Mask]]:
    """(row, ratio, frames) for everything of one video that the classifier is shown."""
    yield FULL, 1.0, np.ones(video.n_frames, bool)
    for ratio in methods:
        summary = Prepared(video, info, replace(protocol, budget=ratio)).summary  # as `score` makes it
        for draw in range(draws):
            yield CROPS, ratio, random_crop(video, ratio, draw)
            yield RANDOM, ratio, summary(random_scores(video, draw))
        for method in methods[ratio]:
            yield from ((method.name, ratio, summary(outputs[video.id])) for outputs in method.draws)


def _cell(ratio: float, answers: Answers, labels: Labels) -> Accuracy:
    predicted = {id: [label for label, _ in answers[id]] for id in labels}
    shares = {id: fmean(share for _, share in answers[id]) for id in labels}
    rates, truth = hit_rates(predicted, labels), np.array(list(labels.values()))
    return Accuracy(
        ratio=ratio,
        accuracy=fmean(rates),
        interval=wilson(fmean(rates), len(rates)),
        kept=fmean(shares.values()),
        empty=sum(classes.count(None) for classes in predicted.values()),
        per_class={label: fmean(rates[truth == label]) for label in sorted(set(labels.values()))},
        predicted=predicted,
        shares={id: round(share, 6) for id, share in shares.items()},
    )


def _add_p_values(cells: Sequence[Accuracy], kind: str, chance: Sequence[Accuracy], labels: Labels, draws: int) -> None:
    """All methods and ratios are one family for Holm's correction."""
    rates = {cell.ratio: hit_rates(cell.predicted, labels) for cell in chance}
    raw = [p_against_draws(hit_rates(cell.predicted, labels), rates[cell.ratio], draws) for cell in cells]
    for cell, p in zip(cells, holm(np.array(raw)).tolist(), strict=True):
        cell.p[kind] = p


def _random(purpose: str, video: Video, draw: int) -> np.random.RandomState:
    """A stream for each video and draw, so that the other videos, ratios and methods change nothing."""
    return np.random.RandomState(derived_seed(purpose, video.id, draw) % 2**32)


def random_crop(video: Video, ratio: float, draw: int) -> Mask:
    """One unbroken stretch, as long as the budget, equally likely anywhere."""
    length = budget_frames(video.n_frames, ratio)
    first = int(_random("crop", video, draw).random_sample() * (video.n_frames - length + 1))
    frames = np.zeros(video.n_frames, bool)
    frames[first : first + length] = True
    return frames


def random_scores(video: Video, draw: int) -> Output:
    scores = _random("scores", video, draw).random_sample(video.n_steps)
    return Output(scores, scores, video.picks)


def kept_rows(frames: Mask, starts: Ints) -> Ints:
    """The feature rows that stand for a summary: the best covered, until they last as long as it. At least one.

    Taking every row that it touches would show the whole video for a summary with one frame in each row.
    """
    if not frames.any():
        return np.zeros(0, np.int64)
    order = np.argsort(-row_means(frames, starts), kind="stable")
    lengths = row_lengths(starts, len(frames))[order]
    return np.sort(order[: max(1, np.count_nonzero(lengths.cumsum() - lengths / 2 < frames.sum()))])
