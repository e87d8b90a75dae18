import numpy as np
import pytest

import vsumbench as vb

VIDEO = vb.Video("a", 100, 10.0, picks=np.arange(0, 100, 15), shots=np.array([[0, 29], [30, 69], [70, 99]]))


@pytest.mark.parametrize(
    ("spans", "frames"),
    [
        (vb.Spans([(1, "0:02.5")]), range(10, 25)),
        (vb.Spans([(10, 25)], "frame"), range(10, 25)),
        (vb.Spans([(6, 7)], "step"), range(90, 100)),
        (vb.Spans([(1, 2)], "shot"), range(30, 70)),
    ],
)
def test_a_span_holds_its_start_and_not_its_end(spans, frames):
    assert np.flatnonzero(spans.on_frames(VIDEO)).tolist() == list(frames)


def test_the_highest_score_counts_where_spans_overlap():
    values = vb.Spans([(0, 3, 0.9), (2, 4, 0.2)], "frame").on_frames(VIDEO)
    assert values[:5].tolist() == [0.9, 0.9, 0.9, 0.2, 0]
