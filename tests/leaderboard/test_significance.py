import itertools

import numpy as np
import pytest
from scipy import stats

from vsumbench.scoring.significance import (
    VideoResult,
    bootstrap_intervals,
    by_video,
    holm,
    paired_tests,
    permutation_p_values,
)


def even(count):
    return np.full(count, 1 / count)


def test_a_video_in_several_folds_is_one_unit():
    rows = [(0, "a", 0.1), (0, "b", 0.5), (1, "a", 0.4), (1, "c", 0.2), (1, "d", 0.9)]
    values, weights = by_video([VideoResult(fold, video, {"f1": value}) for fold, video, value in rows], "f1")
    assert weights == pytest.approx([1 / 4 + 1 / 6, 1 / 4, 1 / 6, 1 / 6])
    assert values @ weights == pytest.approx((0.6 / 2 + 1.5 / 3) / 2)


@pytest.mark.parametrize(("count", "tolerance"), [(9, 1e-12), (15, 0.015)])
def test_p_is_scipys(count, tolerance):
    differences = np.random.RandomState(count).normal(0.3, 1, count)
    expected = stats.permutation_test((differences,), np.mean, permutation_type="samples", n_resamples=np.inf).pvalue
    assert permutation_p_values(differences[:, None], even(count))[0] == pytest.approx(expected, abs=tolerance)


def test_p_with_weights_and_ties_is_that_of_brute_force():
    differences, counts = [1, 1, -1, 2, 0, 3, 1], [3, 1, 1, 2, 1, 1, 1]
    parts = np.multiply(differences, counts)
    extreme = [abs(np.dot(signs, parts)) >= abs(parts.sum()) for signs in itertools.product((1, -1), repeat=7)]
    assert permutation_p_values(np.array(differences)[:, None] / 10, np.array(counts) / 10)[0] == np.mean(extreme)


@pytest.mark.parametrize("count", [5, 50])
def test_identical_systems_get_one_and_no_p_is_zero(count):
    rounding = np.full(count, 1e-16)
    same, rounded, apart = paired_tests(np.column_stack([np.zeros(count), rounding, np.ones(count)]), even(count))
    assert (same.p, same.p_holm, same.ties, rounded.p, rounded.ties) == (1, 1, count, 1, count)
    assert (apart.p, apart.wins) == (max(2 / 2**count, 1e-4), count)


def test_holm_by_hand():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.6, 0.7])) == pytest.approx([1, 1])


def test_the_interval_of_normal_values_is_close_to_students():
    values = stats.norm.ppf((np.arange(25) + 0.5) / 25)
    expected = stats.t.interval(0.95, 24, values.mean(), stats.sem(values))
    assert bootstrap_intervals(values[:, None], even(25))[0] == pytest.approx(expected, abs=0.015)


def simulated(folds, trials, methods, random):
    """Equally good methods. Most of a method's luck on a video is the same in every fold that tests the video."""
    luck = random.exponential(size=(trials * methods, 50))
    rows = [
        VideoResult(number, str(video), dict(enumerate(luck[:, video] + random.normal(0, 0.3, len(luck)))))
        for number, fold in enumerate(folds)
        for video in fold
    ]
    units = [by_video(rows, column) for column in range(len(luck))]
    by_row = np.array([list(row.values.values()) for row in rows])
    return np.column_stack([values for values, _ in units]), units[0][1], by_row


@pytest.mark.parametrize("layout", ["25 videos", "50 videos", "5 random draws of 10 in 50"])
def test_error_rates_in_simulation(layout):
    """With -s this prints the table of docs/reference/comparisons.md."""
    random, trials = np.random.RandomState(0), 2000
    drawn = [random.permutation(50)[:10] for _ in range(5)]
    folds = drawn if "draws" in layout else np.arange(int(layout[:2])).reshape(5, -1)
    values, weights, by_row = simulated(folds, trials, 4, random)
    values = values.reshape(len(values), trials, 4)
    pairs = np.stack([values[..., a] - values[..., b] for a, b in itertools.combinations(range(4), 2)], axis=-1)
    p = permutation_p_values(pairs.reshape(len(values), -1), weights, 1999).reshape(trials, 6)
    one_pair, any_pair = np.mean(p[:, 0] <= 0.05), np.mean([holm(family).min() <= 0.05 for family in p])
    low, high = bootstrap_intervals(pairs[..., 0], weights, resamples=1999).T
    covered = np.mean((low <= 0) & (high >= 0))
    low, high = bootstrap_intervals(values[..., 0], weights, resamples=1999).T
    mean_covered = np.mean((low <= 1) & (high >= 1))
    naive = np.mean(permutation_p_values(by_row[:, 0::4] - by_row[:, 1::4], even(len(by_row)), 1999) <= 0.05)
    power = np.mean(permutation_p_values(pairs[..., 0] + 1, weights, 1999) <= 0.05)
    print(f"\n{layout}: {one_pair=:.1%} {any_pair=:.1%} {covered=:.1%} {mean_covered=:.1%} {naive=:.1%} {power=:.1%}")
    margin = 3 * np.sqrt(0.05 * 0.95 / trials)
    assert abs(one_pair - 0.05) < margin and any_pair < 0.05 + margin
    assert covered > 0.95 - margin and mean_covered > 0.92 and power > 0.85
    assert (naive > 0.05 + margin) == ("draws" in layout)
