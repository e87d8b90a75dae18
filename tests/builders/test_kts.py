from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vsumbench as vb
from support.plain_kts import plain_kts, shot_like
from vsumbench.summary import kts as module
from vsumbench.summary.kts import MAX_STEPS, kts


def scatter(rows, starts):
    return sum(((part - part.mean(axis=0)) ** 2).sum() for part in np.split(rows, list(starts)[1:]))


def penalised(rows, starts, vmax):
    n, m = len(rows), len(starts) - 1
    return scatter(rows, starts) / n + (vmax * m / (2 * n) * (np.log(n / m) + 1) if m else 0)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1)), min_size=1, max_size=8), st.sampled_from([0, 0.3, 2]))
def test_no_segmentation_is_better_even_with_ties(rows, vmax):
    rows = np.array(rows, float)
    every = [(0, *cuts) for m in range(len(rows)) for cuts in combinations(range(1, len(rows)), m)]
    for segments in range(1, len(rows) + 1):
        found = kts(rows, segments)
        assert tuple(found) in every and len(found) == segments
        assert scatter(rows, found) == pytest.approx(min(scatter(rows, s) for s in every if len(s) == segments))
    assert penalised(rows, kts(rows, vmax=vmax), vmax) == pytest.approx(min(penalised(rows, s, vmax) for s in every))


@pytest.mark.parametrize("width", [1, 3, 64])
def test_boundaries_equal_the_plain_table_on_and_above_the_hull(width, monkeypatch):
    above, original = [], module._above_hull
    monkeypatch.setattr(module, "_above_hull", lambda *given: above.append(1) or original(*given))
    monkeypatch.setattr(module, "_GRAM_ROWS", 16)
    rows = np.random.default_rng(width).normal(size=(50, width))
    for segments in range(1, 51):
        assert kts(rows, segments).tolist() == plain_kts(rows, segments).tolist()
    assert above


@pytest.mark.parametrize("vmax", [0.05, 0.2, 1, 5, 100])
def test_the_penalty_chooses_as_the_plain_table_does(vmax):
    rows = shot_like(150, 16)
    assert kts(rows, vmax=vmax).tolist() == plain_kts(rows, vmax=vmax).tolist()


def test_real_features(real):
    features = vb.load("tvsum").features("rgb")
    for id in features.ids[:8]:
        rows = features[id] / np.linalg.norm(features[id], axis=1, keepdims=True)
        for segments in (None, len(rows) * 2 // 5):
            assert kts(rows, segments).tolist() == plain_kts(rows, segments).tolist()


def test_still_pictures_are_divided_evenly():
    assert kts(np.zeros((7200, 4)), 720).tolist() == list(range(0, 7200, 10))
    slides = np.eye(2).repeat([30, 10], axis=0)
    assert kts(slides, 4).tolist() == [0, 10, 20, 30]
    assert kts(slides).tolist() == [0, 30]


@pytest.mark.parametrize(
    ("rows", "segments", "message"),
    [
        (np.zeros((MAX_STEPS + 1, 1)), 2, "up to 22,000 steps"),
        (np.zeros((3, 1)), 4, "cannot make 4"),
        (np.full((3, 1), np.nan), 1, "finite"),
        (np.zeros(3), 1, "shape"),
    ],
)
def test_bad_input(rows, segments, message):
    with pytest.raises(vb.InputError, match=message):
        kts(rows, segments)
