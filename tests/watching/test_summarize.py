import json

import numpy as np
import pytest

import vsumbench as vb
from support.hub import fetch_model
from support.tiny_baselines import save_bert
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, join_clips, write_video
from vsumbench.baselines.models.similarity import SIGLIP
from vsumbench.watching import footage
from vsumbench.watching.models import SMALL_EXTRACTOR
from vsumbench.watching.summarizer import Summarizer
from vsumbench.watching.takeaways import stretches

RED = COLOURS[0]


@pytest.fixture
def ridge(red, tmp_path):
    vb.train("ridge", "red", tmp_path / "ridge")
    return tmp_path / "ridge"


def test_the_default_needs_no_checkpoint_and_decodes_once(cli, data, tmp_path, decodings):
    fetch_model(SMALL_EXTRACTOR)
    video = data / "videos/bikes.mp4"
    summary = json.loads(cli("summarize", video, "--length", "5s", "--json").out)
    assert (summary["model"], summary["recipe"]["extractor"]) == ("ctvsum", SMALL_EXTRACTOR)
    assert [shot["first_frame"] for shot in summary["shots"]] == [0, 30, 76, 137, 187, 242]
    assert 2.5 < summary["summary_seconds"] <= 5
    assert "s of 10.0 s" in cli("summarize", video, "-o", tmp_path / "short.mp4").out
    assert decodings == ["bikes.mp4"]


def test_each_query_picks_its_own_part_of_three_real_clips(data, tmp_path):
    fetch_model(SIGLIP, "preprocessor_config.json", "tokenizer_config.json", "tokenizer.json", "spiece.model")
    clips = [data / "videos/bikes.mp4", data / "videos/bigbuckbunny.mp4", data / "summe-videos/Jumps.webm"]
    edges = join_clips(tmp_path / "joined.mp4", clips, size=(224, 128))
    for part, query in enumerate(["bicycles in a street", "a cartoon rabbit"]):
        found = stretches(vb.summarize_video(tmp_path / "joined.mp4", query=query, length="5.3s", fps=0.3))
        inside = sum(max(0, min(end, edges[part + 1]) - max(start, edges[part])) for start, end in found)
        assert inside >= 0.75 * sum(end - start for start, end in found) > 2


def test_a_checkpoint_chooses_the_best_shots_or_as_the_benchmarks_do(cli, ridge, model, tmp_path):
    colours = [COLOURS[1 + shot % 5] for shot in range(14)]
    colours[3] = colours[9] = RED
    video = write_video(tmp_path / "$x^$ film.mp4", 280, colours=colours)
    command = ["summarize", video, "--checkpoint", ridge, "--extractor", model, "--shot-seconds", 2]
    out = cli(*command, "--selection", "knapsack", "-o", tmp_path / "out.mp4").out
    assert "2 of 14 shots: 4.0 s of 28.0 s" in out
    assert stretches(json.loads((tmp_path / "out.json").read_text())) == [(6, 8), (18, 20)]
    best = stretches(vb.summarize_video(video, ridge, extractor=str(model), budget=0.15))
    assert len({(6, 8), (18, 20)} & set(best)) == 1  # the other red shot is a repeat


def test_a_checkpoint_of_other_features_is_refused(cli, ridge, film, tmp_path):
    def refused(checkpoint, *arguments):
        return cli("summarize", film, "--checkpoint", checkpoint, "-o", tmp_path / "out.mp4", *arguments, code=2).err

    assert "differ in weights" in refused(ridge, "--extractor", save_tiny_model(tmp_path / "tiny", seed=1))
    assert "folder called 'tiny'" in refused(ridge)
    vb.train("ridge", "demo", tmp_path / "demo")
    assert "trained on other features" in refused(tmp_path / "demo")
    assert not list(tmp_path.glob("*out*"))


def test_a_builds_features_are_not_made_again_until_the_file_changes(red, model, monkeypatch):
    monkeypatch.setattr(footage, "embed_pictures", None)
    summary = vb.summarize_video(red / "a.mp4", extractor=str(model))
    assert summary["steps"]["scores"] == pytest.approx(vb.predict("ctvsum", "red").folds[None]["a"], abs=1e-6)
    write_video(red / "a.mp4", 60, fps=2, colours=COLOURS[::-1])
    with pytest.raises(TypeError, match="not callable"):
        vb.summarize_video(red / "a.mp4", extractor=str(model))


def test_a_linked_video_gets_its_datasets_imported_features_and_predictions(red, tmp_path, caplog):
    (tmp_path / "rows").mkdir()
    for video in vb.load("red"):
        np.save(tmp_path / f"rows/{video.id}.npy", np.column_stack((video.gtscore, 1 - video.gtscore)))
    vb.add_features("red", tmp_path / "rows", "imported")
    checkpoint = vb.train("ridge", "red", tmp_path / "ridge", features="imported")
    assert Summarizer.of(tmp_path / "ridge", length="5s").stretches(red / "b.mp4") == [(25, 30)]
    assert "was trained on" in caplog.text
    vb.write_predictions(vb.predict(checkpoint, "red", include_seen=True), tmp_path / "scores.json")
    assert Summarizer.of(tmp_path / "scores.json", length="5s").stretches(red / "a.mp4") == [(0, 5)]
    with pytest.raises(vb.InputError, match=r"vb.add_videos\('red'"):
        vb.summarize_video(write_video(tmp_path / "a.mp4", 60, fps=2), scores=tmp_path / "scores.json")


def test_a_checkpoint_reads_subtitles(red, film, tmp_path):
    def subtitles(path, start, end):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"1\n00:00:{start:02},000 --> 00:00:{end:02},000\ncook\n")
        return path

    bert = str(save_bert(tmp_path / "bert"))
    vb.build_text_features(
        "red", [subtitles(tmp_path / "s/a.srt", 0, 5), subtitles(tmp_path / "s/b.srt", 25, 30)], model=bert
    )
    vb.train("ridge", "red", tmp_path / "ridge", features="subtitles")
    subtitles(tmp_path / "s/film.en.srt", 6, 8)
    summarizer = Summarizer(tmp_path / "ridge", subtitles=tmp_path / "s", sentence_model=bert, length="2s")
    assert summarizer.stretches(film) == [(6, 8)]
    with pytest.raises(vb.InputError, match="Give subtitles="):
        vb.summarize_video(film, tmp_path / "ridge")


OWN = """
import vsumbench as vb

class Listens(vb.Model):
    def predict(self, example):
        return vb.Spans([cue[:2] for cue in example.transcript if example.text.query in cue.text])

class Rates(vb.Model):
    def predict(self, example):
        return [picture[16, 24, 2] for picture in example.frames(example.shot_times.mean(axis=1))]
"""


def test_ones_own_model_answers_with_spans_or_a_score_for_each_shot(cli, film, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:02.000\nno\n\n00:03.500 --> 00:07.000\na cat\n")
    listens = ["summarize", film, "--model", f"{tmp_path}/own.py:Listens", "--subtitles", tmp_path / "a.vtt"]
    assert stretches(json.loads(cli(*listens, "--query", "cat", "--json").out)) == [(3.5, 7)]
    assert "names no part" in cli(*listens, "--query", "dog", code=2).err
    assert "cannot use --title" in cli(*listens, "--query", "cat", "--title", "Cats", code=2).err
    assert Summarizer.of(f"{tmp_path}/own.py:Rates", length="50%").stretches(film) == [(4, 6), (8, 12)]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.csv", "video,start,end,score\nfilm,1,3,2\nfilm,0:06,0:08,5\nother,0,1,1", {"length": "2s"}, [(6, 8)]),
        ("a.json", '{"film.mp4": [[15, 25], [60, 61]]}', {"kind": "spans", "unit": "frame"}, [(1.5, 2.5), (6, 6.1)]),
        ("a.json", json.dumps({"film": [-3] * 20 + [-1] * 4}), {"length": "2s"}, [(10, 12)]),
        ("a.json", json.dumps({"film": [0] * 30 + [1] * 50 + [0] * 40}), {}, [(3, 8)]),
        ("a.json", "[0.1, 0.9, 0.2]", {"length": "4s", "time_base": vb.TimeBase("second", 4)}, [(4, 8)]),
    ],
)
def test_another_methods_answers(film, tmp_path, name, content, options, expected):
    (tmp_path / name).write_text(content)
    assert stretches(vb.summarize_video(film, scores=tmp_path / name, **options)) == expected


def test_a_summarys_json_is_cut_again_and_answers_that_do_not_fit_are_refused(film, tmp_path):
    (scores := tmp_path / "a.json").write_text('{"film": "0:01-0:05.5"}')
    vb.summarize_video(film, output=tmp_path / "out.json", scores=scores)
    assert Summarizer.of(tmp_path / "out.json").stretches(film) == [(1, 5.5)]
    for content, message in [
        ('{"film": [0.1, 0.5, 0.2]}', "has 3 scores.*time_base="),
        ('{"other": [0.1, 0.5]}', "nothing for film,"),
        ('{"film": "0:10-0:50"}', "past the end"),
        ('{"film": {"failed": "timed out"}}', "timed out"),
    ]:
        scores.write_text(content)
        with pytest.raises(vb.InputError, match=message):
            vb.summarize_video(film, scores=scores)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model ctvsum --query cats", "ctvsum cannot use --query"),
        ("--subtitles a.srt", "ctvsum cannot use --subtitles"),
        ("--query cats --extractor googlenet", "similarity cannot use --extractor"),
        ("--scores a.json --query cats", "cannot use --query"),
        ("--scores a.json --checkpoint ridge", "cannot use --checkpoint"),
        ("--unit frame", "cannot use --unit"),
        ("--checkpoint ridge --extractor tiny --title Cats", "ridge cannot use --title"),
        ("--checkpoint ridge --set penalty=2", "cannot use --set"),
        ("--checkpoint ridge --model ctvsum", "cannot use --model"),
        ("--model ridge", "must be trained"),
        ("--selection knapsack --least-seconds 2", "cannot use --least-seconds"),
        ("--length 5s --budget 0.1", "not both"),
    ],
)
def test_an_option_that_cannot_be_used_is_refused_before_any_work(
    cli, tmp_path, monkeypatch, request, arguments, message
):
    if "--checkpoint" in arguments:
        request.getfixturevalue("ridge")
    monkeypatch.chdir(tmp_path)
    assert message in cli("summarize", "unread.mp4", *arguments.split(), code=2).err


def test_a_summary_that_is_kept_whole_refuses_options_that_choose(film, tmp_path):
    (tmp_path / "a.json").write_text('{"film": ["0:01-0:02"]}')
    with pytest.raises(vb.InputError, match="kept whole cannot use least_seconds"):
        vb.summarize_video(film, scores=tmp_path / "a.json", least_seconds=5)


def test_a_boards_entry_gives_the_scores_of_a_linked_video(real, data):
    vb.add_videos("summe", data / "summe-videos")
    summary = vb.summarize_video(data / "summe-videos/Jumps.webm", scores="summe-canonical:position")
    assert 0 < summary["summary_seconds"] <= 0.15 * summary["seconds"]


def test_a_real_shot_that_comes_again_is_kept_once(data, tmp_path):
    once = join_clips(tmp_path / "once.mp4", [data / "videos/bikes.mp4", data / "videos/bigbuckbunny.mp4"])[-1]
    join_clips(tmp_path / "twice.mp4", [tmp_path / "once.mp4"] * 2)
    (tmp_path / "twice.json").write_text(
        json.dumps({"twice": [1 - n % round(25 * once) / 1000 for n in range(round(50 * once))]})
    )
    summary = vb.summarize_video(tmp_path / "twice.mp4", scores=tmp_path / "twice.json", length="7.5s")
    assert stretches(summary) == [(0, 7.48)]  # the first four shots of bikes.mp4
