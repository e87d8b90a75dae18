"""Methods at chance go through every kind of verdict. -s prints the rates of docs/reference/comparisons.md."""

import os
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5, random_scores
from vsumbench.classification.result import Answers, Classification, Summaries
from vsumbench.leaderboard.verdicts import Verdicts
from vsumbench.paper.column_groups import marks
from vsumbench.scoring.comparison_table import ComparisonTable

TRIALS, LEVEL, RESAMPLES = int(os.environ.get("VSUMBENCH_TRIALS", 60)), 0.05, 499
NAMES = "abcd"


def on_a_board(comparison, metric):
    """Every (rival, outcome) that a board of these methods would print."""
    means = comparison.means(metric)
    entries = [SimpleNamespace(id=name) for name in sorted(means, key=means.get, reverse=True)]
    verdicts = Verdicts(comparison, metric, entries)
    return {pair for entry in entries for pair in verdicts.outcomes(entry).items()}


def summarization_findings(pool, seeds, random):
    """Each row takes each video's values from draws of real random scores, so none is better than another."""
    first = pool[0]

    def drawn(count):
        picks = random.randint(len(pool), size=(count, len(first.videos)))
        runs = tuple(tuple(pool[draw].videos[video] for video, draw in enumerate(run)) for run in picks)
        return replace(first, runs=runs, seeds=(None,) * count)

    methods = {name: drawn(seeds) for name in NAMES}
    rows = {"random": drawn(len(pool)), "constant": drawn(1), "human": drawn(5)}
    tables = {
        rival: ComparisonTable(methods, rows, first.definitions, rival, resamples=RESAMPLES) for rival in (None, *rows)
    }
    for metric in first.definitions:
        board = on_a_board(tables[None], metric)
        yield f"board, leader, {metric.name}", ("leader", "below") in board
        for rival, table in tables.items():
            beaten = {other for name in NAMES for other in table.beats(name, metric.name)}
            yield f"compare, {rival or 'pairs'}, {metric.name}", rival in beaten if rival else bool(beaten)
            yield f"table, {rival or 'pairs'}, {metric.name}", "*" in marks(table, metric).values()
            if rival:
                yield f"board, {rival}, {metric.name}", (rival, "beats") in board


def shifted_findings(pools, random):
    """Each method takes each video's real values, and its real shifted ones, from one draw of answers at chance."""
    for form, pool in pools.items():

        def drawn(pool=pool):
            picks = [(pool[random.randint(len(pool))], video) for video in range(len(pool[0].videos))]
            rows = tuple(draw.videos[video] for draw, video in picks)
            shifts = {row[:2]: draw.shifts[row[:2]] for (draw, _), row in zip(picks, rows, strict=True)}
            return replace(pool[0], runs=(rows,), shifts=shifts)

        table = ComparisonTable({n: drawn() for n in NAMES}, {}, pool[0].definitions, "shifted", resamples=RESAMPLES)
        for metric in table.definitions:
            kind = f"shifted {form}, {metric.name}"
            assert len(table.tests(metric, "shifted")) == len(NAMES)
            yield f"compare, {kind}", any(table.beats(name, metric.name) for name in NAMES)
            yield f"table, {kind}", "*" in marks(table, metric).values()
            yield f"board, {kind}", ("shifted", "beats") in on_a_board(table, metric)


def answers_at_chance(dataset, draw):
    """Smooth scores, and one span of a tenth of the video. Neither has looked at it."""
    random, scores, spans = np.random.RandomState(draw), {}, {}
    for video in dataset:
        scores[video.id] = 1 + np.sin(np.arange(video.n_steps) / 3 + random.uniform(0, 2 * np.pi))
        first = random.randint(video.n_frames)
        spans[video.id] = np.roll(np.arange(video.n_frames) < video.n_frames // 10, first)
    return {
        "scores": vb.evaluate(scores, dataset, metrics="f1,kendall"),
        "spans": vb.evaluate(spans, dataset, metrics="f1"),
    }


def classification_findings(videos, seeds, random):
    """Most videos are easy, which makes a hit less the mean of ten draws far from symmetric."""
    labels, chances, ratios = {f"v{i}": "x" for i in range(videos)}, random.beta(4, 1, videos), [0.05, 0.15]

    def row(name, draws):
        hits = {ratio: random.rand(videos, draws) < chances[:, None] for ratio in ratios}
        classes = {r: dict(zip(labels, np.where(hits[r], "x", "y").tolist(), strict=True)) for r in ratios}
        return Summaries(name, [Answers(ratio, classes[ratio], {}, ratio) for ratio in ratios])

    rivals = ("random crops", "random scores")
    rows = [*(row(name, 10) for name in rivals), *(row(name, seeds) for name in NAMES)]
    table = Classification(vb.Signature("synthetic"), "", "", "", ratios, {}, ["x", "y"], labels, rows)
    vars(table)["comparison"] = replace(table.comparison, resamples=RESAMPLES)
    board = on_a_board(table.comparison, table.comparison.definitions[-1])
    yield "classification board, leader", ("leader", "below") in board
    for rival in rivals:
        yield f"classify, {rival}", any(rival in table.beats(name, ratio) for name in NAMES for ratio in ratios)
        yield f"classification board, {rival}", (rival, "beats") in board


@pytest.mark.parametrize("videos", [15, 50])
def test_methods_at_chance_beat_nothing_more_often_than_the_level(tmp_path, videos):
    dataset = vb.get_data("lab", community_h5(tmp_path / "pool.h5", videos=videos))
    pool = [vb.evaluate(random_scores(dataset, draw), dataset, metrics="f1,kendall") for draw in range(20)]
    draws = [answers_at_chance(dataset, draw) for draw in range(min(TRIALS // 2, 400))]
    pools, found = {form: [draw[form] for draw in draws] for form in draws[0]}, Counter()
    for trial in range(TRIALS):
        random, seeds = np.random.RandomState(trial), 3 if trial % 2 else 1
        found.update(dict(summarization_findings(pool, seeds, random)))
        found.update(dict(shifted_findings(pools, np.random.RandomState(trial))))
        found.update(dict(classification_findings(videos, seeds, random)))
    rates = {kind: count / TRIALS for kind, count in found.items()}
    print(f"\n{videos} videos:", "; ".join(f"{kind} {rate:.1%}" for kind, rate in rates.items()))
    assert len(rates) == 38 and 0 < max(rates.values()) <= LEVEL + 3 * np.sqrt(LEVEL * (1 - LEVEL) / TRIALS)
