from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chisquare

from vsumbench.classification.judging import kept_rows, random_crop
from vsumbench.classification.result import accuracy_result
from vsumbench.core.video import Video
from vsumbench.scoring.accuracy import p_against_draws, wilson
from vsumbench.scoring.signature import Signature


@pytest.mark.parametrize(("hits", "videos"), [(0, 15), (15, 15), (11, 15), (203, 238), (1, 1)])
def test_the_interval_is_scipys(hits, videos):
    expected = binomtest(hits, videos).proportion_ci(method="wilson")
    assert wilson(hits / videos, videos) == pytest.approx(tuple(expected), abs=1e-12)


def test_an_empty_summary_is_wrong():
    classes = {"accuracy@5": {"a": ["x", None, "y", "x"], "b": [None] * 4}}
    result = accuracy_result("m", Signature(""), {"a": "x", "b": "y"}, classes)
    assert [row.values["accuracy@5"] for row in result.videos] == [0.5, 0]


@given(st.lists(st.lists(st.integers(0, 1), min_size=4, max_size=4), min_size=1, max_size=5))
def test_p_is_that_of_trying_every_choice_of_the_method_among_the_draws(outcomes):
    totals, outcomes = np.array([sum(choice) for choice in product(*outcomes)]), np.array(outcomes, float)
    hits = outcomes[:, 0].sum()
    expected = min(1, 2 * min((totals >= hits).mean(), (totals <= hits).mean()))
    assert p_against_draws(outcomes[:, 0], outcomes[:, 1:].mean(axis=1), 3) == pytest.approx(expected)


def test_a_perfect_score_is_no_surprise_where_crops_are_nearly_always_right():
    assert p_against_draws(np.ones(15), np.full(15, 0.9), 10) == pytest.approx(2 * (10 / 11) ** 15)


def test_a_crop_is_one_stretch_of_the_budget_and_starts_anywhere():
    crops = np.array([random_crop(Video("a", 20), 0.27, draw) for draw in range(800)])
    firsts = crops.argmax(axis=1)
    assert (crops.sum(axis=1) == 5).all() and all(
        crop[at : at + 5].all() for crop, at in zip(crops, firsts, strict=True)
    )
    assert firsts.max() == 15 and chisquare(np.bincount(firsts)).pvalue > 0.01


@pytest.mark.parametrize(
    ("frames", "rows"),
    [
        ([], []),
        (range(20, 40), [2, 3]),
        (range(18, 38), [2, 3]),
        ([*range(70, 80), *range(10)], [0, 7]),
        ([33], [3]),
        (range(95), list(range(10))),
        (range(0, 95, 10), [9]),  # a frame of every row is a tenth of the video, and buys a tenth of the rows
    ],
)
def test_the_classifier_gets_as_much_of_the_video_as_was_kept(frames, rows):
    assert kept_rows(np.isin(np.arange(95), frames), np.arange(0, 95, 10)).tolist() == rows
