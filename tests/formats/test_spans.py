import numpy as np
import pytest

import vsumbench as vb
from vsumbench.core.span_tables import read_span_table
from vsumbench.core.spans import SPAN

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


def test_a_span_within_one_frame_has_that_frame():
    clips = vb.Video("q", 75, 0.5, picks=np.arange(75))
    assert np.flatnonzero(vb.Spans([(21.2, 21.9), (149, 151)]).on_frames(clips)).tolist() == [10, 74]


@pytest.mark.parametrize("spans", [vb.Spans([(9, 11.5)]), vb.Spans([(0, 101)], "frame"), vb.Spans([(3, 4)], "shot")])
def test_a_span_past_the_end_is_refused(spans):
    with pytest.raises(vb.InputError, match="past the end"):
        spans.on_frames(VIDEO)


def test_spans_as_text():
    assert vb.Spans("00:12 - 00:31, 1:02.5\u20131:01:00; 3s to 4s").to_list() == [[12, 31], [62.5, 3660], [3, 4]]
    assert SPAN.findall("1. The jump (0:12-0:31), then 40 to 45 s.") == [("0:12", "0:31"), ("40", "45")]


@pytest.mark.parametrize(
    "spans", [[(4, 2)], [(0, 1, -1)], [(0, 1), (0, 1, 1)], [1, 2], ["later"], [(0, np.nan)], [(0, 10**400)], 3]
)
def test_what_is_no_span_is_refused(spans):
    with pytest.raises(vb.InputError):
        vb.Spans(spans)


def read(tmp_path, text):
    (tmp_path / "spans.csv").write_text(text)
    return read_span_table(tmp_path / "spans.csv", {"video": ("video",)})


@pytest.mark.parametrize(
    "text",
    [
        "video,start_sec,end_sec\na,2,4.5\n",
        "video;Start;Duration\na;0:02;2,5\n",
        "video,start,end,duration\na,2,4.5,2.5\n",
        "video,start,end,duration\na,2,4.5,150\n",
        "video,span\na,0:02-0:04.5\n",
    ],
)
def test_the_columns_of_a_span(tmp_path, text):
    assert [row.span for row in read(tmp_path, text).rows] == [(2, 4.5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video,start,end\na,0.000138889,0.000358796\n", "fractions of a day"),
        ("video,start,end,duration\na,2,4.5,1\n", "line 2: the duration 1 is neither"),
        ("video,start_frame,end\na,2,4\n", "both in seconds"),
        ("video,start\na,2\n", "an end or a duration"),
    ],
)
def test_times_that_would_be_misread_are_refused(tmp_path, text, cause):
    with pytest.raises(vb.InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("size", [1e308, 1e-308, np.inf, np.nan, 0])
def test_a_row_of_an_absurd_length_is_refused(size):
    with pytest.raises(vb.InputError, match="A row cannot span"):
        vb.TimeBase("second", size)
