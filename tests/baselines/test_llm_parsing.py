"""What counts as a rating or a span in a model's text, on made-up answers and on GPT-3.5's."""

import numpy as np
import pytest

import vsumbench as vb
from vsumbench.baselines.prompting.parsing import Scale, named_spans, numbered_ratings, single_rating

FIVE = Scale(1, 5)


@pytest.mark.parametrize(
    "text",
    [
        "4",
        " 4.\r\n",
        "**4**",
        "4.0",
        "Rating: 4/5",
        "4 out of 5",
        '```json\n{"score": 4}\n```',
        "There are 2 dogs.\n\nRating: 4",
        "<think>\n2\n</think>\n4",
    ],
)
def test_a_rating_on_a_line_of_its_own_counts(text):
    assert single_rating(text, FIVE) == 4


@pytest.mark.parametrize(
    "text",
    ["", "0", "6", "-4", "3-4", "4/10", "4,5", "3\n4", "Error: 4", "I can't rate 1 frame.", "1. Look", "<think>\n4"],
)
def test_any_other_number_is_no_rating(text):
    assert single_rating(text, FIVE) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1: 4\n2: 1", {1: 4, 2: 1}),
        ('{"1":4,"2":1}', {1: 4, 2: 1}),
        ("Here:\n- **Scene 1**: 4/5\n2. 1", {1: 4, 2: 1}),
        ("1: 4\n1: 4\n2: 1\n2: 5\n3: 9", {1: 4}),
        ("1: 2 dogs run\n2: 3,5\n1:05\nI rate 3: 4 at best", {}),
    ],
)
def test_numbered_ratings(text, expected):
    assert numbered_ratings(text, FIVE) == expected


@pytest.mark.parametrize(
    "text",
    [
        "0:12-0:31\n1:00-1:05.5",
        "Of 0:00-1:10, I chose:\n1. **00:12 - 00:31**: the jump of 2-3 people\n2. 01:00 \N{EN DASH} 01:05.5 (landing)",
        '["12-31", "60-65.5"]',
        "12s to 31s; 60s to 65.5s",
        "12-31 seconds\n60 to 65.5 seconds.",
    ],
)
def test_spans_that_begin_a_line_or_item_count(text):
    assert named_spans(text, 70).to_list() == [[12, 31], [60, 65.5]]


@pytest.mark.parametrize(
    ("text", "scale", "reason"),
    [
        ("I cannot watch 0:00-1:10.", None, "no line"),
        ("The best parts are 0:00-0:10, 0:12-0:31, 1:00-1:05.", None, "0:00-0:10 begins no line"),
        ("0:12-0:31 and 1:00-1:05", None, "1:00-1:05 begins no line"),
        ("0:31-0:12", None, "ends after its start"),
        ("0:12-0:31\n1:00-1:30", None, "ends at 90"),
        ("0:01-0:05\n12-31 the jump", None, "12-31"),
        ("0:12-0:31 = 4\n1:00-1:05", FIVE, "1:00-1:05 has no rating"),
    ],
)
def test_an_answer_with_a_bad_span_fails_whole(text, scale, reason):
    assert reason in named_spans(text, 70, scale).reason


@pytest.mark.parametrize(("name", "unrated", "kendall", "within"), [("tvsum", 0, 0.046, 0.001), ("summe", 10, 0, 0.02)])
def test_gpt_answers_of_m3sum_score_as_they_did_in_a_separate_script(real, data, name, unrated, kendall, within):
    """They rate a caption for every 2 seconds. Of the 75 answers, 33 are not one JSON document."""
    dataset, scores, gaps = vb.load(name), {}, 0
    for file in (data / "llm/m3sum" / name).glob("*.txt"):
        ratings, video = numbered_ratings(file.read_text(), FIVE), dataset[dataset.catalog.resolve(file.stem)]
        usual = np.mean(list(ratings.values()))
        rows = np.array([ratings.get(n + 1, usual) for n in range(max(ratings))])
        scores[video.id] = rows.take((np.arange(video.n_frames) / (2 * video.fps)).astype(int), mode="clip")
        gaps += len(rows) - len(ratings)
    assert (len(scores), gaps) == (len(dataset), unrated)
    assert vb.evaluate(scores, dataset).metrics["kendall"] == pytest.approx(kendall, abs=within)
