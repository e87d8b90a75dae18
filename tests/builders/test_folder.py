import json
import shutil

import numpy as np
import pytest

import vsumbench as vb
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video
from vsumbench.builders.decode import Frames
from vsumbench.builders.journal import Journal
from vsumbench.builders.tone_mapping import HLG

SPANS = """video,annotator,start,end,score
a.mp4,first,0,5,1
a.mp4,first,5,0:07.5,4
a.mp4,second,10,15,2
b,first,1.5,3,4
"""


def test_a_folder_becomes_a_dataset(build, clips, tmp_path):
    (tmp_path / "text.csv").write_text("File;Title;Class\na.mp4;Riding bikes;sport\nb;Baking;food\n")
    (clips / "notes.txt").write_text("no video")
    assert "3 videos; 3 done" in build("folder", clips, "--name", "mine", "--text", tmp_path / "text.csv").out
    mine = vb.load("mine")
    video = mine["a.mp4"]
    assert (mine.ids, video.n_frames, video.fps, video.label) == (("a", "b", "c"), 150, 10, "sport")
    assert video.picks.tolist() == list(range(0, 150, 5))
    assert video.shots.tolist() == [[0, 49], [50, 99], [100, 149]]
    assert video.text.title == "ride bike"
    assert mine.features()["a"].shape == (30, 16)
    assert str(tmp_path.parent) not in json.dumps(mine.features().recipe)


def test_hdr_videos_that_were_built_without_tone_mapping_are_built_again(build, clips, monkeypatch):
    write_video(clips / "hdr.mp4", curve=HLG)
    build("folder", clips, "--name", "right")
    with monkeypatch.context() as earlier:
        earlier.setattr(Frames, "is_hdr", False)
        build("folder", clips, "--name", "mine")
    journal = Journal("mine")
    for key in (path.stem for path in (journal.folder / "items").iterdir()):
        journal.put(key, {name: value for name, value in journal.get(key).items() if name != "hdr"})
    right = vb.load("right").features()["hdr"]
    assert not np.allclose(vb.load("mine").features()["hdr"], right, atol=0.01)
    assert "settled 3 of 4 videos" in build("folder", clips, "--name", "mine", "--replace").err
    assert np.array_equal(vb.load("mine").features()["hdr"], right)


def test_it_splits_trains_and_exports_like_the_others(build, cli, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    rows = ["video,start,end"]
    for number in range(10):
        colours = [COLOURS[1 + (number + shot) % 5] for shot in range(10)]
        colours[number] = COLOURS[0]
        write_video(folder / f"{number}.mp4", 100, fps=2, colours=colours)
        rows.append(f"{number},{5 * number},{5 * number + 5}")
    (tmp_path / "red.csv").write_text("\n".join(rows))
    build("folder", folder, "--name", "red", "--annotations", tmp_path / "red.csv")
    cli("run", "ridge", "--dataset", "red", "--split", "canonical", "-o", tmp_path / "run")
    assert json.loads(cli("score", tmp_path / "run", "--dataset", "red", "--json").out)["metrics"]["f1"] > 0.9
    cli("data", "export", "red", tmp_path / "red.h5")
    copy = vb.get_data("copy", tmp_path / "red.h5")
    assert np.array_equal(copy.features()["3"], vb.load("red").features()["3"])
    assert copy.features().recipe == vb.load("red").features().recipe


def test_bad_files_are_reported_and_do_not_stop_the_rest(build, cli, clips):
    whole = write_video(clips / "cut.mkv", 150).read_bytes()
    (clips / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (clips / "empty.mp4").touch()
    (clips / "text.mov").write_text("not a video")
    (clips / "gone.mp4").symlink_to(clips / "nowhere")
    out = build("folder", clips, "--name", "mine").out
    assert "3 done, 3 failed, 1 unreached" in out and "is truncated" in out
    assert vb.load("mine").ids == ("a", "b", "c")
    status = json.loads(cli("build", "status", "mine", "--json").out)["videos"]
    assert "cannot be decoded" in status["text"]["reason"] and status["a"] == {"status": "done"}

    (clips / "cut.mkv").write_bytes(whole)
    err = build("folder", clips, "--name", "mine").err
    assert "settled 5 of 7" in err and vb.load("mine").ids == ("a", "b", "c", "cut")


def test_ratings_over_time_spans(build, clips, tmp_path):
    (tmp_path / "spans.csv").write_text(SPANS)
    build("folder", clips, "--name", "mine", "--annotations", tmp_path / "spans.csv")
    mine = vb.load("mine")
    assert mine["a"].user_scores.tolist() == [[1] * 50 + [4] * 25 + [0] * 75, [0] * 100 + [2] * 50]
    assert mine["a"].gtscore.tolist() == [1 / 8] * 10 + [4 / 8] * 5 + [0] * 5 + [2 / 8] * 10
    assert np.flatnonzero(mine["b"].user_scores).tolist() == list(range(15, 30))
    assert mine.catalog.labelled_ids == ("a", "b") and mine.info.ranks_against == "user_scores"


def test_summaries_by_frame_or_step_in_json(build, clips, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"a": [[1] * 20 + [0] * 130, [1] * 2 + [0] * 28], "b": [0, 1] * 75}))
    build("folder", clips, "--name", "mine", "--annotations", tmp_path / "a.json", "--annotators", "max")
    mine = vb.load("mine")
    assert mine["a"].user_summary.sum(axis=1).tolist() == [20, 10] and mine["a"].user_scores is None
    assert mine["a"].gtscore[:5].tolist() == [1, 1, 0.5, 0.5, 0] and mine.info.annotators == "max"
    build("folder", clips, "--name", "mine")
    assert vb.load("mine").info.annotators == "max"
    assert "--annotators max" in build("folder", clips, "--name", "mine", "--annotators", "mean", code=2).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video,start,end\na,0,140", "seconds, not frames"),
        ("video,start,end\na,0,5\na,4,6", "overlaps"),
        ("video,start,end\na,5,5", "not after its start"),
        ("video;start;end\na;0;1,250", "decimals or thousands"),
        ("video,start,end,score\na,0,5,-1", "0 or above"),
        ("video,start,end,score\na,0,5,", "score is empty"),
        ("video,start,end\nz,0,5", "names no video"),
        ("video,start,end\na,0,5\naa,6,7", "Did you mean 'a'"),
        ("video,start,end\na,0.0000231,0.0000579", "fractions of a day"),
        ("video,start,end\na,0,5\na.mp4,6,7", "twice"),
        ('{"a": [1, 0, 1]}', "150 frames and 30 steps"),
        ('{"a": [1, null]}', "null at position 1"),
    ],
)
def test_wrong_annotations(build, cli, clips, tmp_path, content, message):
    (tmp_path / "given").write_text(content)
    assert message in build("folder", clips, "--name", "mine", "--annotations", tmp_path / "given", code=2).err
    assert "mine" not in cli("data", "list").out


def test_classes_from_folders_and_names_that_repeat(build, clips, tmp_path):
    for name in ("cats/1.mp4", "dogs/1.mp4", "dogs/1.MOV", "dogs/old/http:%d \x1b.mp4"):
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clips / "a.mp4", tmp_path / "pets" / name)
    (tmp_path / "text.csv").write_text("video,title\ncats\\1.mp4,Purr\n")
    build("folder", tmp_path / "pets", "--name", "pets", "--classes-from-folders", "--text", tmp_path / "text.csv")
    labels = {video.id: video.label for video in vb.load("pets")}
    assert labels == {"cats_1": "cats", "dogs_1_MOV": "dogs", "dogs_1_mp4": "dogs", "http:%d _": "dogs"}
    assert vb.load("pets")["cats_1"].raw_text.title == "Purr"


def test_a_file_name_from_macos_matches_the_same_name_in_a_table(build, clips, tmp_path):
    (clips / "a.mp4").rename(clips / "cafe\N{COMBINING ACUTE ACCENT}.mp4")
    (tmp_path / "text.csv").write_text("video,title\ncaf\u00e9.mp4,Coffee", encoding="utf-8")
    build("folder", clips, "--name", "mine", "--text", tmp_path / "text.csv", "--fps", 0.2)
    assert vb.load("mine")["caf\u00e9"].raw_text.title == "Coffee"


def test_a_build_may_add_but_changes_nothing_unasked(build, clips, tmp_path):
    build("folder", clips, "--name", "mine")
    (tmp_path / "spans.csv").write_text(SPANS)
    build("folder", clips, "--name", "mine", "--annotations", tmp_path / "spans.csv")
    assert "--replace" in build("folder", clips, "--name", "mine", "--shots", 2, code=2).err
    assert vb.load("mine")["a"].labelled

    assert "settled 3 of 3" in build("folder", clips, "--name", "mine", "--shots", 2, "--replace").err
    assert len(vb.load("mine")["a"].shots) == 2
    other = save_tiny_model(tmp_path / "tiny", seed=1)
    assert "other features named 'tiny'" in build("folder", clips, "--name", "mine", "--extractor", other, code=2).err
    write_video(clips / "a.mp4", 150, colours=COLOURS[3:])
    assert "--replace" in build("folder", clips, "--name", "mine", "--shots", 2, code=2).err
    (clips / "c.mp4").unlink()
    assert "this build lacks (c)" in build("folder", clips, "--name", "mine", code=2).err
    assert len(vb.load("mine")) == 3


def test_replacing_removes_only_what_no_longer_fits(build, clips, tmp_path):
    build("folder", clips, "--name", "mine")
    (tmp_path / "added.csv").write_text("video,title\na,Added later\nb,Added later")
    vb.add_text("mine", tmp_path / "added.csv")
    (tmp_path / "new.csv").write_text("video,title\nb,New")
    build("features", "mine", clips, "--features", "second")
    build("folder", clips, "--name", "mine", "--shots", 2, "--text", tmp_path / "new.csv", "--replace")
    assert [video.raw_text.title for video in vb.load("mine")] == ["Added later", "New", ""]
    assert vb.load("mine").feature_names == ("second", "tiny")
    rows = vb.load("mine").features("second")["a"]
    build("folder", clips, "--name", "mine", "--fps", 1, "--replace")
    second = vb.load("mine").features("second")
    assert np.array_equal(second["a"], rows) and second.starts("a", 30).tolist() == list(range(0, 150, 5))
    (clips / "c.mp4").unlink()
    write_video(clips / "b.mp4", 150, colours=COLOURS[3:])
    assert "features 'second' of 2 videos" in build("folder", clips, "--name", "mine", "--replace").err
    mine = vb.load("mine")
    assert (mine.features("second").ids, mine.features().ids, mine["a"].n_steps) == (("a",), ("a", "b"), 15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fps", 2, "--every", 3], "not both"),
        (["--fps", "nan"], "above 0"),
        (["--shots", "many"], "or auto"),
        (["--features", "googlenet"], "kept for the community"),
        (["--device", "abacus"], "abacus"),
        (["--name", "../up"], "cannot name"),
        (["--name", "demo"], "built in"),
        (["--classes-from-folders"], "no class's folder"),
    ],
)
def test_wrong_options(build, clips, arguments, message):
    name = [] if "--name" in arguments else ["--name", "mine"]
    assert message in build("folder", clips, *name, *arguments, code=2).err


def test_a_build_past_the_knapsacks_limit_changes_nothing(build, clips, tmp_path, monkeypatch):
    build("folder", clips, "--name", "mine")
    monkeypatch.setattr("vsumbench.summary.knapsack.MAX_CELLS", 100)  # 10 shots and 22 frames make 230
    (tmp_path / "spans.csv").write_text("video,start,end\na,0,2")
    options = ["--annotations", tmp_path / "spans.csv", "--shots", 10, "--fps", 1, "--features", "other", "--replace"]
    assert "knapsack's limit" in build("folder", clips, "--name", "mine", *options, code=2).err
    assert vb.load("mine").feature_names == ("tiny",) and len(vb.load("mine")["a"].shots) == 3


def test_what_is_not_given_again_stays(cli, clips, model, tmp_path):
    (tmp_path / "spans.csv").write_text(SPANS)
    (tmp_path / "text.csv").write_text("video,title,class\na,Bikes,sport\n")
    command = ["build", "folder", clips, "--name", "mine", "--extractor", model, "--workers", 1]
    cli(*command, "--annotations", tmp_path / "spans.csv", "--text", tmp_path / "text.csv", "--every", 10)
    ratings = vb.load("mine")["a"].user_scores
    assert "--replace" in cli(*command, "--shot-seconds", 1, code=2).err
    cli(*command, "--shot-seconds", 1, "--replace")
    write_video(clips / "d.mp4", 100)
    cli(*command)
    mine = vb.load("mine")
    video = mine["a"]
    assert (video.raw_text.title, video.label, mine.info.ranks_against) == ("Bikes", "sport", "user_scores")
    assert np.array_equal(video.user_scores, ratings) and video.picks[1] == mine["d"].picks[1] == 10
    assert (len(video.shots), len(mine["d"].shots), mine.video_file("d")) == (15, 10, clips / "d.mp4")
    assert np.flatnonzero(video.user_summary[0]).tolist() == list(range(50, 70))  # the best two of the new shots

    write_video(clips / "a.mp4", 100)
    assert "Give --annotations" in cli(*command, "--replace", code=2).err
    assert vb.load("mine")["a"].n_frames == 150


def test_features_for_some_videos_leave_the_others(build, clips, tmp_path):
    build("folder", clips, "--name", "mine")
    before = vb.load("mine").features().digest
    (tmp_path / "one").mkdir()
    shutil.copy(clips / "b.mp4", tmp_path / "one")
    for options in ([], ["--replace"]):
        build("features", "mine", tmp_path / "one", *options)
        assert vb.load("mine").features().digest == before
