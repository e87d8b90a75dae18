import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from support import oracle
from vsumbench import InputError, metrics
from vsumbench.metrics.average_precision import ClipMeans, average_precisions, clip_means
from vsumbench.metrics.rank import frame_correlations
from vsumbench.summary.batches import BATCH_FRAMES, in_batches
from vsumbench.summary.hold import hold, row_means
from vsumbench.summary.knapsack import knapsack, knapsacks
from vsumbench.summary.select import ShotMeans, budget_frames, shot_means, summarize, top_frames

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def in_runs(random, n, levels):
    return random.integers(levels, size=n).repeat(random.integers(1, 9, n))[:n]


@given(seeds, st.integers(2, 1500), st.sampled_from([1, 2, 3, 1000]), st.sampled_from([1, 2, 4, 5, 6, 33, 500]))
def test_correlations_equal_scipys_ties_included(random, n, score_levels, rating_levels):
    scores = in_runs(random, n, score_levels) / 7
    ratings = np.array([in_runs(random, n, rating_levels) for _ in range(random.integers(1, 5))])
    found = metrics.kendall_tau(scores, ratings), metrics.spearman_rho(scores, ratings)
    assert found == pytest.approx(oracle.correlations(scores, ratings), abs=1e-12)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 12)), max_size=9), st.integers(0, 30))
def test_knapsack_equals_brute_force_ties_included(items, capacity):
    values, weights = [value / 4 for value, _ in items], [weight for _, weight in items]
    assert knapsack(values, weights, capacity).tolist() == oracle.best_subset(values, weights, capacity)


@given(seeds, st.integers(1, 60), st.sampled_from([1, 3, 1000]))
def test_average_precision_equals_scikit_learns(random, n, levels):
    scores, labels = random.integers(levels, size=n), random.random(n) < 0.4
    labels[random.integers(n)] = True
    assert metrics.average_precision(scores, labels) == pytest.approx(average_precision_score(labels, scores))


@given(seeds, st.integers(1, 400), st.sampled_from([0.5, 0.15]), st.sampled_from([1, 3, 1000]))
def test_highlight_precision_equals_scikit_learns_on_clips(random, n, share, levels):
    scores, reference = in_runs(random, n, levels) * 0.3, in_runs(random, n, 5)
    expected = oracle.highlight_precision(scores, reference, 10, share)
    assert metrics.highlight_average_precision(scores, reference, fps=2, share=share) == pytest.approx(expected)


@given(seeds, st.integers(5, 80))
def test_overlap_equals_scikit_learns(random, n):
    summary, users = random.random(n) < 0.3, random.random((4, n)) < 0.3
    each = np.array([precision_recall_fscore_support(u, summary, average="binary", zero_division=0)[:3] for u in users])
    mean, best = metrics.precision_recall_f(summary, users), metrics.precision_recall_f(summary, users, "max")
    assert (mean.precision, mean.recall, mean.f1) == pytest.approx(each.mean(axis=0))
    assert (best.precision, best.recall, best.f1) == pytest.approx(each[each[:, 2].round(12).argmax()])
    assert (mean.f1_max, best.f1_mean) == (best.f1, mean.f1)


@given(seeds, st.integers(20, 12_000))
def test_shot_means_equal_numpys_to_the_last_bit_with_gaps_between_shots(random, n):
    starts = np.unique(np.append(random.integers(n, size=40), 0))
    shots = np.sort(random.choice(n, 2 * random.integers(1, 8), replace=False)).reshape(-1, 2)
    scores = random.random(len(starts))
    frames, means = hold(scores, starts, n), ShotMeans(shots, starts)
    assert means(scores).tolist() == [frames[a : b + 1].mean() for a, b in shots]
    single = frames.astype(np.float32)
    assert means(scores, True).tolist() == [int(1000 * float(single[a : b + 1].mean())) for a, b in shots]


def test_worked_examples():
    assert hold(np.array([1, 2]), np.array([0, 2]), 5).tolist() == [1, 1, 2, 2, 2]
    assert row_means(np.array([1, 3, 2, 2, 5]), np.array([0, 2])).tolist() == [2, 3]
    assert top_frames([1, 5, 1, 1], 0.5).tolist() == [True, True, False, False]
    # Two short shots of 0.4 beat one long shot of 0.7.
    scores = [0.7, 0.7, 0.4, 0.4, 0, 0, 0, 0]
    assert np.flatnonzero(summarize(scores, [(0, 1), (2, 2), (3, 3), (4, 7)], 0.25)).tolist() == [2, 3]
    assert all(budget_frames(n) == n * 15 // 100 for n in range(50_000))


@pytest.mark.parametrize("metric", [metrics.kendall_tau, metrics.precision_recall_f, metrics.average_precision])
def test_unequal_lengths_are_refused(metric):
    with pytest.raises(InputError, match=r"\(3,\)"):
        metric([1, 0, 1], [1, 0])


def test_a_knapsack_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit"):
        knapsack(np.ones(10_000), np.ones(10_000, int), 10**6)


@given(seeds, st.sampled_from([1, 3, 10**6]), st.sampled_from([0.1, 0.3, 1 / 3]))
def test_knapsack_equals_the_full_table_even_where_rounding_decides(random, levels, unit):
    values = (random.integers(levels, size=60) + 1) * unit + random.integers(2, size=60) * 1e-16
    weights, capacity = random.integers(1, random.choice([4, 40]), 60), int(random.integers(150))
    table = [np.zeros(capacity + 1)]
    for value, weight in zip(values, weights, strict=True):
        last = table[-1]
        table.append([max(last[c], last[c - weight] + value) if c >= weight else last[c] for c in range(capacity + 1)])
    expected, left = [], capacity
    for item in reversed(range(60)):
        expected.insert(0, table[item + 1][left] != table[item][left])
        left -= weights[item] * expected[0]
    assert knapsack(values, weights, capacity).tolist() == expected


@pytest.mark.parametrize("n", [300, 3000, 70_000])
def test_correlations_with_many_levels_equal_scipys(n):
    random = np.random.default_rng(0)
    scores, ratings = in_runs(random, n, 100), random.integers(n, size=(2, n))
    found = metrics.kendall_tau(scores, ratings), metrics.spearman_rho(scores, ratings)
    assert found == pytest.approx(oracle.correlations(scores, ratings), abs=1e-12)


@given(seeds, st.sampled_from([1, 3, 10**6]), st.sampled_from([0.1, 0.25, 1 / 3]))
def test_knapsacks_side_by_side_equal_each_alone_ties_included(random, levels, unit):
    counts, capacities = random.integers(1, 40, 60), random.integers(random.choice([3, 60, 160]), size=60).tolist()
    values = [random.integers(levels + 1, size=n) * unit + random.integers(2, size=n) * 1e-16 for n in counts]
    weights = [random.integers(1, random.choice([4, 70]), n) for n in counts]
    alone = [knapsack(*problem).tolist() for problem in zip(values, weights, capacities, strict=True)]
    assert [mask.tolist() for mask in knapsacks(values, weights, capacities)] == alone


@given(seeds, st.integers(1, 6))
def test_many_videos_correlations_and_precisions_equal_scipys_and_scikit_learns(random, count):
    lengths = random.integers(2, random.choice([4, 300]), count)
    scores, levels = ([in_runs(random, n, random.choice([1, 2, 5, 500])) for n in lengths] for _ in range(2))
    scores = [each / 7 if random.random() < 0.7 else random.random(len(each)) for each in scores]
    positives = [random.random((2, n)) < 0.4 for n in lengths]
    found = zip(frame_correlations(scores, levels), average_precisions(scores, positives), strict=True)
    for own, rated, labels, (correlations, precisions) in zip(scores, levels, positives, found, strict=True):
        assert correlations == pytest.approx(oracle.correlations(own, rated[None]), abs=1e-12)
        assert precisions == pytest.approx([average_precision_score(row, own) if row.any() else None for row in labels])
        # To the last bit, whatever else is in the batch.
        assert [correlations] == frame_correlations([own], [rated])
        assert [precisions] == average_precisions([own], [labels])


@given(seeds)
def test_many_videos_shot_and_clip_means_equal_each_alone(random):
    shots, clips, scores = [], [], []
    for n in random.integers(20, 400, 5):
        starts = np.unique(np.append(random.integers(n, size=40), 0))
        shots.append(ShotMeans(np.sort(random.choice(n, 8, replace=False)).reshape(-1, 2), starts))
        clips.append(ClipMeans(np.arange(0, n, 5), starts, n))
        scores.append(random.normal(size=len(starts)) * 10.0 ** random.integers(-9, 9))
    for together, videos in ((shot_means, shots), (clip_means, clips)):
        alone = [means(own).tolist() for means, own in zip(videos, scores, strict=True)]
        assert [means.tolist() for means in together(videos, scores)] == alone


def test_batches_keep_their_order_and_their_limit():
    half, over = BATCH_FRAMES // 2, BATCH_FRAMES + 1
    assert list(in_batches([half, half, 1, over, 2], int)) == [[half, half], [1], [over], [2]]
    assert max(map(len, in_batches([1] * 5000, int))) == 512


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: summarize([0.1, 0.9], [[0, 14], [15, 29]]), "a score for each frame"),
        (lambda: summarize([0.1, np.nan], [[0, 0], [1, 1]]), "finite"),
        (lambda: summarize([0.1, 0.9], [0, 1]), "first and last frame"),
        (lambda: summarize([0.1, 0.9], [[0, 1]], budget=15), "such as 0.15"),
        (lambda: metrics.highlight_average_precision([1, 2], [1, 2], fps=1, share=50), "such as 0.15"),
        (lambda: metrics.highlight_average_precision([1, 2], [1, 2], fps=0), "must be positive"),
        (lambda: metrics.precision_recall_f([1, np.nan], [[1, 0]]), "NaN"),
        (lambda: metrics.precision_recall_f([1, 0], np.zeros((0, 2))), "shape"),
        (lambda: metrics.kendall_tau([1, 0], np.zeros((0, 2))), "shape"),
    ],
)
def test_array_functions_refuse_what_would_give_a_wrong_value(call, message):
    with pytest.raises(InputError, match=message):
        call()
