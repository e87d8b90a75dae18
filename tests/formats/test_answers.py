"""Answers that are not a score per step. `expected.json` was computed without vsumbench, on the real labels."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsumbench as vb
from support import oracle
from support.made_up import random_scores

ANSWERS = Path(__file__).parents[1] / "samples" / "answers"
EXPECTED = json.loads((ANSWERS / "expected.json").read_text())
DEMO = vb.load("demo")
FIRST = DEMO["video_1"]


def shown(cli, path, *flags, dataset="summe"):
    return json.loads(cli("score", ANSWERS / path, "-d", dataset, "--json", *flags).out)


def refusal(cli, path, *flags, dataset="summe"):
    return " ".join(cli("score", ANSWERS / path, "-d", dataset, *flags, code=2).err.split())


def has_figures(metrics, case):
    expected = {name: value for name, value in EXPECTED[case].items() if name != "flat"}
    return {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def f_of(frames, video=FIRST):
    mask = np.isin(np.arange(video.n_frames), list(frames))
    return pytest.approx(oracle.f_scores(mask, video.user_summary)[:, 2].mean())


@pytest.mark.parametrize(
    ("path", "case"),
    [
        ("b01-spans.csv", "b01"),
        ("b01-spans.json", "b01"),
        ("b07-mixed-strides", "b07"),
        ("b07-short-by-two", "b07-short"),
        ("b08-two-datasets.json", "b08-b11"),
        ("b08-settings-beside-scores.json", "b08-b11"),
        ("b09-record-per-folder", "b08-b11"),
        ("b11-figures-beside", "b08-b11"),
    ],
)
def test_files_that_describe_themselves_are_read(real, path, case):
    assert has_figures(vb.evaluate(ANSWERS / path, "summe").metrics, case)


@pytest.mark.parametrize(
    ("path", "hints", "case"),
    [
        ("b02-even-spans.json", ["--kind spans --unit frame"], "b02"),
        ("b03-frame-numbers.json", ["--kind indices --unit frame"], "b03"),
        ("b03-chosen-with-scores.json", ["--column indices --kind indices --unit frame"], "b03"),
        ("b03-frame-numbers", ["--column '{video}/chosen.txt'", "--kind indices --unit frame"], "b03"),
        ("b04-per-shot.json", ["--unit shot"], "b04"),
        ("b05-mask-100-rows.json", ["--spread-rows --kind summary"], "b05"),
        ("b10-video-0", ["--column '{video}.h5/video_0/score'"], "b08-b11"),
        ("b12-keyed-rows", ["--column '{video}.txt/Frame{row}'", "--seconds-per-row 2"], "b12"),
    ],
)
def test_the_refusal_shows_the_way_to_the_right_figure(real, cli, path, hints, case):
    flags = []
    for hint in hints:
        error = refusal(cli, path, *flags)
        assert f"give {hint}" in error
        assert ("--spread-rows" in error) == ("--spread-rows" in hint)
        flags += shlex.split(hint)
    assert has_figures(shown(cli, path, *flags)["metrics"], case)


def test_a_mask_at_another_rate_must_be_declared(stand_in, cli):
    assert "add --kind summary" in refusal(cli, "b05-mask-100-rows.json", "--spread-rows")


def test_correlation_over_steps(real):
    protocol = replace(vb.get_protocol("standard"), correlate_over="steps")
    result = vb.evaluate(ANSWERS / "b22-steps.json", "summe", protocol=protocol)
    assert [result.metrics["kendall"], result.metrics["spearman"]] == pytest.approx(
        list(EXPECTED["b22"].values()), abs=1e-6
    )
    assert result.signature.protocol == "standard.v1,correlate_over=steps"


def test_a_last_row_that_begins_within_the_last_frame(real):
    video, rows = vb.load("tvsum")["video_48"], np.random.default_rng(0).random(14)
    frames = rows[((np.arange(video.n_frames) + 0.5) / video.fps // 10).astype(int)]
    found = vb.evaluate({video.id: rows}, "tvsum", time_base=vb.TimeBase("second", 10))
    assert found.metrics == pytest.approx(vb.evaluate({video.id: frames}, "tvsum").metrics)


def test_rows_of_another_rate_on_qvhighlights(releases, cli, tmp_path):
    case, options = "b13-right, b13-per-second", {"dataset": "qvhighlights"}
    assert has_figures(shown(cli, "b13-qv-right.jsonl", **options)["metrics"], case)
    assert "give --seconds-per-row 1" in refusal(cli, "b13-qv-per-second.jsonl", **options)
    assert has_figures(shown(cli, "b13-qv-per-second.jsonl", "--seconds-per-row", 1, **options)["metrics"], case)
    dataset, rows = vb.load("qvhighlights"), np.random.default_rng(0).random(38)
    for wrong in (rows, rows[:1]):
        with pytest.raises(vb.InputError, match="it needs 75"):
            vb.evaluate({2579: wrong}, dataset)
    declared = vb.evaluate({2579: rows}, dataset, time_base=vb.TimeBase("second", 4))
    assert declared.metrics == vb.evaluate({"2579": rows.repeat(2)[:75]}, dataset).metrics


def test_a_query_about_another_video_is_refused(releases):
    with pytest.raises(vb.InputError, match="line 1: in qvhighlights, the query 8636 is about NUsG9BgSes0_660"):
        vb.evaluate(ANSWERS / "b14-qv-wrong-qid.jsonl", "qvhighlights")


def test_empty_answers_count_as_flat_ones_under_a_declared_rule(releases, cli):
    assert re.search(
        r"2 failed answers: 5342.*--failed flat", refusal(cli, "b15-qv-empty.jsonl", dataset="qvhighlights")
    )
    empty = vb.evaluate(ANSWERS / "b15-qv-empty.jsonl", "qvhighlights", failed="flat")
    flat = vb.evaluate(ANSWERS / "b15-qv-flat.jsonl", "qvhighlights")
    assert has_figures(empty.metrics, "b15") and empty.metrics == flat.metrics
    assert empty.answers.failed == flat.answers.flat == tuple(map(str, EXPECTED["b15"]["flat"]))


def test_timechats_flat_and_missing_answers_are_counted(releases, data):
    path, dataset = data / "llm" / "timechat.json", vb.load("qvhighlights")
    answered = vb.evaluate(path, dataset)
    assert [answered.metrics["map_very_good"], answered.metrics["hit1_very_good"]] == pytest.approx(
        [0.1324, 0.1887], abs=1e-4
    )
    assert "675 of 1,463 answers are flat" in " ".join(answered.notes)
    assert "87 of the 1,550" in " ".join(answered.notes)
    with pytest.raises(vb.InputError, match=r"87 of 1,550.*failed='flat'"):
        vb.evaluate(path, dataset, split="official-val")
    whole = vb.evaluate(path, dataset, split="official-val", failed="flat")
    assert (len(whole.answers.flat), len(whole.answers.failed), whole.scored_videos) == (675, 87, 1550)
    assert "87 of 1,550 answers failed" in whole.to_markdown()
    assert vb.evaluate(path, dataset, failed="flat").metrics == whole.metrics


def test_windows_are_scored_spans_when_asked_for(releases, cli):
    path, dataset = "b16-qv-windows-only.jsonl", "qvhighlights"
    assert "give --column pred_relevant_windows" in refusal(cli, path, dataset=dataset)
    clips = np.zeros(75)
    clips[10:22], clips[45:50] = 0.9, 0.4
    expected = vb.evaluate(dict.fromkeys((2579, 5071, 5342, 8636), clips), dataset).metrics
    for options in ({"column": "pred_relevant_windows"}, {"kind": "spans"}):
        assert vb.evaluate(ANSWERS / path, dataset, **options).metrics == expected


def test_a_threshold_that_selects_every_frame_is_said():
    dataset = vb.get_data("videoxum", ANSWERS / "b06-videoxum" / "test_videoxum.json")
    result = vb.evaluate(ANSWERS / "b06-videoxum" / "sparse.json", dataset)
    assert result.metrics["f1"] == pytest.approx(EXPECTED["b06"]["f1 by the protocol (every frame)"], abs=1e-6)
    assert "the rule selected every frame" in result.to_markdown()
    chosen = vb.evaluate(dict.fromkeys(dataset.ids, vb.Spans([(20, 26)])), dataset)
    assert chosen.metrics["f1"] == pytest.approx(EXPECTED["b06"]["f1 of the six scored seconds"], abs=1e-6)
    assert vb.evaluate(dict.fromkeys(dataset.ids, vb.Failed()), dataset, failed="flat").metrics["f1"] == 0


SUMMARIZED = {
    "video": "video_1.mp4",
    "shots": [{"start": 0, "end": 2, "selected": False}, {"start": 2, "end": 4, "selected": True}],
}
SPAN_FILES = {
    "clock text": ('{"video_1": "00:02-00:04"}', {}),
    "clock list": ('{"video_1": ["0:02-0:03", "0:03-0:04"]}', {}),
    "clock pairs": ('{"video_1": [["0:02", "0:04"]]}', {}),
    "a field": ('{"video_1": {"spans": [{"start": "0:02", "end": 4, "why": "a jump"}]}}', {}),
    "records": ('[{"video": "video_1", "start": 2, "end": 4}]', {}),
    "lines": ('{"video": "video_1", "start": 2, "end": 3}\n{"video": "video_1", "start": 3, "end": 4}', {}),
    "bare seconds": ('{"video_1": [[2, 4]]}', {"kind": "spans", "unit": "second"}),
    "steps": ('{"video_1": [4, 5, 6, 7]}', {"kind": "indices", "unit": "step"}),
    "frame columns": ("video,start_frame,end_frame\nvideo_1,60,120\n", {}),
    "declared frames": ("video,start,end\nvideo_1,60,120\n", {"unit": "frame"}),
    "a table of steps": ("video,step\n" + "".join(f"video_1,{step}\n" for step in range(4, 8)), {}),
    "spreadsheet": ("Run 3\n\nVideo;Start (s);End (s)\nvideo_1;2,0;4,0\n;;\n", {}),
    "summarize": (json.dumps({"format": "vsumbench-summary", **SUMMARIZED}), {}),
}


@pytest.mark.parametrize("layout", SPAN_FILES)
def test_every_form_of_a_summary_gives_one_figure(tmp_path, layout):
    text, options = SPAN_FILES[layout]
    (tmp_path / "answers").write_text(text)
    assert vb.evaluate(tmp_path / "answers", DEMO, **options).metrics["f1"] == f_of(range(60, 120))


def test_data_frames(tmp_path):
    def metrics(columns, **names):
        return vb.evaluate(
            vb.Predictions.from_frame(pd.DataFrame({"video": "video_1", **columns}), **names), DEMO
        ).metrics

    assert metrics({"t0": [2, 3], "t1": [3, 4]}, start="t0", end="t1")["f1"] == f_of(range(60, 120))
    assert metrics({"step": [7, 4, 5, 6]})["f1"] == f_of(range(60, 120))
    scores = random_scores(DEMO)["video_1"]
    expected = vb.evaluate({"video_1": scores}, DEMO).metrics
    assert metrics({"at": FIRST.picks[::-1], "p": scores[::-1]}, position="at", score="p", unit="frame") == expected
    assert metrics({"score": scores}) == metrics({"score": [scores]}) == expected
    with pytest.raises(vb.InputError, match="must count 0, 1, 2"):
        metrics({"step": [0, 2], "score": [1, 2]})
    pd.DataFrame({"video": ["video_1"], "start": [2], "end": [4]}).to_parquet(tmp_path / "spans.parquet")
    assert vb.evaluate(tmp_path / "spans.parquet", DEMO).metrics["f1"] == f_of(range(60, 120))


def test_scored_spans_and_shots_are_scores(tmp_path):
    frames, per_shot = np.zeros(FIRST.n_frames), np.random.default_rng(0).random(len(FIRST.shots))
    frames[60:120], frames[300:330] = 3, 1
    (tmp_path / "spans.csv").write_text("video,start,end,confidence\nvideo_1,2,4,3\nvideo_1,10,11,1\n")
    with pytest.raises(vb.InputError, match="numbers under 'confidence'"):
        vb.evaluate(tmp_path / "spans.csv", DEMO)
    found = vb.evaluate(tmp_path / "spans.csv", DEMO, column="confidence")
    assert found.metrics == vb.evaluate({"video_1": frames}, DEMO).metrics
    pd.DataFrame({"video": "video_1", "shot": range(len(per_shot)), "score": per_shot}).to_csv(tmp_path / "shots.csv")
    expected = vb.evaluate({"video_1": per_shot.repeat(np.ptp(FIRST.shots, axis=1) + 1)}, DEMO).metrics
    assert vb.evaluate(tmp_path / "shots.csv", DEMO).metrics == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([{"start": 600, "end": 700}], "past the end.*If the numbers are frames, give unit='frame'"),
        ([{"start": 0.1, "end": 0.25}], "fractions of the video"),
        ([[2, 4], [10, 12]], "kind='spans', unit='second' or kind='spans', unit='frame'"),
        ([{"start": 4, "end": 2}], "not after its start.*failed='flat'"),
        ("I cannot watch videos.", "not a span.*failed='flat'"),
        (None, "1 failed answer"),
    ],
)
def test_spans_that_may_be_misread_are_refused(answer, cause):
    with pytest.raises(vb.InputError, match=cause):
        vb.evaluate({"video_1": answer}, DEMO)


def test_the_rules_and_their_counts_travel_with_the_figure(tmp_path):
    long, budget = vb.Spans([(0, FIRST.n_frames // 6)], "frame"), int(0.15 * FIRST.n_frames)
    answers = {"video_1": long, "video_2": vb.Failed("timed out"), "video_3": vb.Spans([(0, 9000)])}
    with pytest.raises(vb.InputError, match=r"over the budget.*over_budget='trim'"):
        vb.evaluate(answers, DEMO, failed="flat")
    vb.write_predictions(answers, tmp_path / "p.json")
    assert vb.read_predictions(tmp_path / "p.json").folds[None]["video_2"] == vb.Failed("timed out")
    result = vb.evaluate(tmp_path / "p.json", DEMO, failed="flat", over_budget="trim")
    assert [row.values["f1"] for row in result.videos] == [f_of(range(budget)), 0, 0]
    result.save(tmp_path / "result.json")
    again = vb.load_result(tmp_path / "result.json")
    assert again.answers == result.answers
    assert (again.answers.failed, again.answers.trimmed) == (("video_2", "video_3"), ("video_1",))
    scores = random_scores(DEMO, ids=list(answers))
    for text in (again.to_latex(), vb.compare({"spans": again, "scores": scores}, DEMO, metrics="f1").to_markdown()):
        assert "2 of 3 answers failed" in text and "(rule: flat)" in text and "(rule: trim)" in text


def test_the_result_says_how_the_answer_became_a_summary():
    spans, shortest = vb.Spans([(2, 4)]), np.ptp(FIRST.shots, axis=1).argmin()
    own = vb.evaluate({"video_1": spans}, DEMO)
    assert own.answers.summary == "given" and "own-segments" in own.signature.marks
    assert "knapsack" not in own.to_markdown() and "not made of the dataset's shots" in own.to_markdown()
    assert "own-segments" not in vb.evaluate({"video_1": [shortest]}, DEMO, kind="indices", unit="shot").signature
    through = vb.evaluate({"video_1": spans}, DEMO, as_scores=True)
    touched = [range(first, last + 1) for first, last in FIRST.shots if first < 120 and last >= 60]
    assert through.metrics["f1"] == f_of(frame for shot in touched for frame in shot)
    assert "own-segments" not in through.signature and "by the protocol's knapsack" in through.to_markdown()
    assert "by the protocol's knapsack" in vb.evaluate({"video_1": FIRST.gtscore}, DEMO).to_markdown()


def test_a_board_keeps_spans_failures_and_their_rules(stand_in, cli, tmp_path):
    summe = vb.load("summe")
    answers = dict.fromkeys(summe.ids[2:], vb.Spans([(1, 3.5)])) | {summe.ids[0]: vb.Spans([(0, 900)], "frame")}
    rules = {"failed": "flat", "over_budget": "trim"}
    expected = vb.evaluate(answers, summe, split="canonical", **rules)
    vb.new_board("lab", "summe", tmp_path, split="canonical")
    vb.submit(answers, "lab", tmp_path, method="mine", features="none", epoch_choice="none", **rules)
    assert [checked.faults for checked in vb.check_boards(tmp_path, "lab") if checked.faults] == []
    [entry] = (path.name.split(".")[0] for path in tmp_path.rglob("*.npz"))
    again = vb.evaluate(f"lab:{entry}", summe, boards_folder=tmp_path)
    assert again.answers == expected.answers and again.answers.failed == (summe.ids[1],)
    assert again.metrics["f1"] == expected.metrics["f1"] and "own-segments" in again.signature.marks
    assert "1 of 25 answers failed" in " ".join(cli("leaderboard", "show", "lab", "--boards", tmp_path).out.split())
    cli("leaderboard", "export", "lab", entry, "--boards", tmp_path, "-o", tmp_path / "exported")
    assert vb.evaluate(tmp_path / "exported", summe).answers == expected.answers


def test_missing_answers_are_counted_without_a_split():
    answers = dict.fromkeys(DEMO.ids[1:], vb.Spans([(2, 4)]))
    some, whole = vb.evaluate(answers, DEMO), vb.evaluate(answers, DEMO, failed="flat")
    assert whole.answers.failed == (DEMO.ids[0],)
    assert whole.metrics["f1"] == pytest.approx(some.metrics["f1"] * 29 / 30)


def test_videos_that_share_a_query_number_keep_their_own_spans(tmp_path):
    (tmp_path / "spans.csv").write_text("qid,vid,start,end\n0,video_1,2,4\n0,video_2,5,6\n")
    assert vb.evaluate(tmp_path / "spans.csv", DEMO).videos[0].values["f1"] == f_of(range(60, 120))
