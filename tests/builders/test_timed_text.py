import json
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.tiny_baselines import save_bert
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.timed_text import read_subtitles, read_timed_text, texts_by_step
from vsumbench.modeling.sentences import embed_texts
from vsumbench.store.backings import InMemory

SAMPLES = Path(__file__).parents[1] / "samples" / "subtitles"
SHORT = [(1, 2, "Hello"), (5, 6, "Café")]
LONG = [(1, 3.5, "Hello there"), (5, 8, "We ride down\nthe hill"), (10, 12, "Goodbye")]
MINE = InMemory(DatasetInfo("mine"), [vb.Video(id, 60, 10, picks=np.arange(0, 60, 20)) for id in "ab"], {})


def srt(*cues):
    return "".join(f"{n}\n00:00:{a:02},000 --> 00:00:{b:02},000\n{text}\n\n" for n, (a, b, text) in enumerate(cues, 1))


@pytest.mark.parametrize(
    ("name", "cues"), [("blank-after-times", SHORT), ("short-arrow", SHORT), ("crcrlf", LONG), ("double-spaced", LONG)]
)
def test_subtitles_as_editors_save_them(name, cues):
    assert read_subtitles(SAMPLES / f"{name}.srt") == cues


def test_only_markup_is_removed(tmp_path):
    texts = ["a<b and c>d", '{\\an8}<font color="red"><I>x</I></font> &amp; {y}', "in\n1984"]
    (tmp_path / "a.srt").write_text(srt(*((1, 2, text) for text in texts)))
    assert [cue.text for cue in read_subtitles(tmp_path / "a.srt")] == ["a<b and c>d", "x & {y}", "in\n1984"]


def test_webvtt_with_names_notes_and_timed_words(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\nfirst\n00:01.000 --> 00:02.000 align:start\n \n<v Al>a<00:00:01.200><c> b</c><00:00:01.500> c\n\n"
        "NOTE of\ntwo lines\n\nsecond\n00:03.000 --> 00:04.000\nin\n1984\n\n00:05.000 --> 00:06.000\n3\n"
    )
    assert read_subtitles(tmp_path / "a.vtt") == [(1, 2, "a b c"), (3, 4, "in\n1984"), (5, 6, "3")]


@pytest.mark.parametrize("times", ["00:00:05 --> 00:00:06", "00:00:05,000 -->", "-00:00:05,000 --> 00:00:06,000"])
def test_a_cue_with_damaged_times_is_refused(tmp_path, times):
    (tmp_path / "a.srt").write_text(f"{srt((1, 2, 'x'))}2\n{times}\ny\n")
    with pytest.raises(vb.InputError, match="line 6"):
        read_subtitles(tmp_path / "a.srt")


def test_every_cue_is_on_a_step_or_counted(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "a.srt").write_text(srt((2, 2, "instant"), (7, 8, "late")))
    (tmp_path / "b.json").write_text(json.dumps({"picks": [0, 10, 40], "captions": ["x", "y", "z"]}))
    assert read_timed_text(MINE, [tmp_path])["b"] == [(0, 1, "x"), (1, 4, "y"), (4, 6, "z")]
    assert texts_by_step(MINE, [tmp_path]) == {"a": ["", "instant", ""], "b": ["x y", "y", "z"]}
    assert "1 cue after the end of a" in caplog.text


@pytest.mark.parametrize("name", ["summe", "tvsum"])
def test_real_transcripts_and_captions_are_read_whole(real, data, name):
    dataset, folder = vb.load(name), data / "llm" / "transcripts" / name
    counts = {dataset[path.stem].id: path.read_text().count("-->") for path in folder.iterdir()}
    assert {id: len(cues) for id, cues in read_timed_text(dataset, [folder]).items()} == counts
    path = data / "upstream" / "captions" / f"{name}_captions.json"
    captions = {dataset[key].id: entry["captions"] for key, entry in json.loads(path.read_text()).items()}
    assert texts_by_step(dataset, [path]) == captions


def test_the_end_of_a_long_text_counts(tmp_path):
    start = "a " * 300
    [(_, rows)] = embed_texts({"a": [start + "cook " * 200, start + "garden " * 200, "a"]}, str(save_bert(tmp_path)))[0]
    [(_, alone)] = embed_texts({"a": ["a"]}, str(tmp_path))[0]
    assert not np.array_equal(rows[0], rows[1]) and rows[2] == pytest.approx(alone[0], abs=1e-3)
