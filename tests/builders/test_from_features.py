import numpy as np
import pytest

import vsumbench as vb
from support.tiny_baselines import save_bert


@pytest.fixture
def feats(tmp_path):
    """Three videos of 40 s, of which two are in sub-folders."""
    for number, name in enumerate(("a", "train/b", "test/more/c")):
        (tmp_path / "feats" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "feats" / name, np.random.default_rng(number).random((20, 4)))
    return tmp_path / "feats"


@pytest.fixture
def build(feats, tmp_path):
    def run(spans=None, **options):
        if spans:
            (tmp_path / "spans.csv").write_text(spans)
            options["annotations"] = tmp_path / "spans.csv"
        return vb.build_from_features(feats, "mine", **{"seconds_per_row": 2} | options)

    return run


def test_no_file_is_passed_over(build, feats, caplog):
    caplog.set_level("INFO", "vsumbench")
    (feats / "d.pt").write_text("?")
    assert sorted(build().ids) == ["a", "b", "c"] and "d.pt" in caplog.text
    (feats / "test" / "e.npy").touch()
    with pytest.raises(vb.InputError, match=r"e\.npy is empty"):
        build()
    (feats / "test" / "e.npy").unlink()
    np.save(feats / "test" / "b.npy", np.eye(4))
    with pytest.raises(vb.InputError, match="both have the video b"):
        build()


@pytest.mark.parametrize(
    "options", [{"seconds_per_row": 1e308}, {"fps": 1e308}, {"shot_seconds": 1e-320}, {"second_per_row": 2}]
)
def test_absurd_options_are_refused(build, options):
    with pytest.raises(vb.InputError):
        build(**options)


@pytest.mark.parametrize(
    "spans", ["video,start_sec,end_sec\na,2,6", "video,start,duration\na,2,4", "video,start,end,duration\na,2,6,4"]
)
def test_spans_by_other_columns(build, spans):
    assert np.flatnonzero(build(spans)["a"].user_summary).tolist() == list(range(60, 180))


def test_a_file_or_an_annotator_can_be_added_but_not_changed(build, feats):
    spans = "video,annotator,start,end,score\na,m,0,4,2\nb,m,0,2,1\n"
    build(spans, shots=10)
    np.save(feats / "d.npy", np.eye(12, 4))
    mine = build(spans + "a,first,2,6,4\n")
    assert len(mine["d"].shots) == 10 and len(mine.features().ids) == 4
    assert mine["a"].gtscore[:4].tolist() == [0.25, 0.75, 0.5, 0] and mine["b"].gtscore[0] == 0.25
    with pytest.raises(vb.InputError, match="other annotations for a"):
        build(spans)
    with pytest.raises(vb.InputError, match="ratings for some videos"):
        build("video,start,end\nc,0,2\n", replace=True)
    assert build("video,start,end,score\nc,0,2,8\n")["b"].gtscore[0] == 0.125
    np.save(feats / "d.npy", np.eye(12, 4) * 1.001)
    with pytest.raises(vb.InputError, match="other values for d"):
        build()
    assert len(build(replace=True)["a"].user_scores) == 2


def test_subtitles_can_be_added_one_video_at_a_time(build, tmp_path):
    build()
    for id, word in {"a": "cook", "b": "garden"}.items():
        (path := tmp_path / f"{id}.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{word}\n")
        vb.build_text_features("mine", path, model=str(save_bert(tmp_path / "bert")))
    subtitles = vb.load("mine").features("subtitles")
    assert subtitles.ids == ("a", "b") and subtitles["a"][0].any()
