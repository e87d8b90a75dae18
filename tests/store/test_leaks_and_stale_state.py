"""Leaks, stale state and lost files around datasets, splits and exports."""

import csv
import io
import json
import shutil

import h5py
import numpy as np
import pytest
import yaml

import vsumbench as vb
from support.made_up import community_h5, community_video, write_h5
from vsumbench.store.writer import update_part

MINE = "my own work"


def packs(home):
    return {path: path.read_bytes() for path in home.rglob("*.sqlite")}


def one_fold(path, **lists):
    path.write_text(json.dumps([lists]))
    return path


def with_key(path, key, like="gtscore", keep=True):
    with h5py.File(path, "r+") as file:
        for group in file.values():
            group[key] = group[like][()]
            if not keep:
                del group[like]
    return path


@pytest.mark.parametrize("shared", ["youtube id", "annotations"])
def test_the_audit_names_the_training_video_that_a_test_video_is(cli, tmp_path, shared):
    if shared == "youtube id":
        write_h5(tmp_path / "a.h5", {"AwmHb44_ouw": community_video(np.random.default_rng(0))})
        target, twin = "tvsum", "other/AwmHb44_ouw"
    else:
        target, twin = vb.get_data("mine", community_h5(tmp_path / "a.h5")).name, "other/video_1"
    vb.get_data("other", tmp_path / "a.h5")
    split = one_fold(tmp_path / "s.json", train_keys=["video_3", twin], test_keys=["video_1", "video_2"])
    shown = " ".join(cli("split", "audit", split, "-d", target, code=1).out.split())
    assert f"{target}/video_1 (the same video as {twin})" in shown
    assert vb.audit_split(split, target).leaks == {0: [f"{target}/video_1"]}
    with pytest.raises(vb.InputError, match=f"the same video as {twin}.*vb.make_split"):
        vb.load_split(split, target)


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("split export canonical -d demo --format pgl-sum -o s.json", "s.json"),
        ("split make canonical -d demo --format dsnet -o s.yml", "s.yml"),
        ("data export demo s.h5 --split canonical", "s_splits.json"),
    ],
)
def test_an_export_can_hold_the_validation_videos_out(cli, tmp_path, monkeypatch, command, written):
    monkeypatch.chdir(tmp_path)
    assert "written as training videos" in cli(*command.split()).err
    assert not vb.load_split(written, "demo").validation_held_out
    assert "training videos" not in cli(*command.split(), "--hold-out-validation").err
    fold = yaml.safe_load((tmp_path / written).read_text())[0]
    assert {name: len(keys) for name, keys in fold.items()} == {"train_keys": 19, "val_keys": 5, "test_keys": 6}
    assert len({key for keys in fold.values() for key in keys}) == 30
    split = vb.load_split(written, "demo")
    assert split.validation_held_out and split.folds == vb.load_split("canonical", "demo").folds


def test_validation_videos_that_cannot_be_held_out(tmp_path):
    for format, share in (("csta", 0.2), ("pgl-sum", 0)):
        split = vb.make_split("canonical", "demo", validation=share)
        with pytest.raises(vb.InputError, match="hold_out_validation=True"):
            vb.write_split(split, tmp_path / "s", format, hold_out_validation=True)
    assert not (tmp_path / "s").exists()
    also_trained = one_fold(tmp_path / "s.json", train_keys=["video_1"], val_keys=["Video 1"], test_keys=["video_2"])
    assert not vb.load_split(also_trained, "demo").validation_held_out


def test_no_key_of_a_split_file_is_dropped_in_silence(cli, tmp_path):
    path, parts = tmp_path / "s.json", {"train_keys": ["video_1"], "test_keys": ["video_2"]}
    assert "not read: seed" in cli("split", "audit", one_fold(path, **parts, seed=1), "-d", "demo").err
    assert "has x_keys." in cli("split", "audit", one_fold(path, **parts, x_keys=[]), "-d", "demo", code=2).err
    assert "case" in cli("split", "audit", one_fold(path, **parts, Train_keys=[]), "-d", "demo", code=2).err
    path.write_text(json.dumps({"folds": [{"train": ["video_1"], "test": ["video_2"]}], "validation": ["video_3"]}))
    assert "not read: validation" in cli("split", "audit", path, "-d", "demo").err


def test_another_gtscore_of_tvsum_is_noticed_and_a_rescaled_one_is_not(cli, stand_in_data, tmp_path):
    path = shutil.copyfile(stand_in_data / "h5/tvsum_captions.h5", tmp_path / "tvsum.h5")
    with h5py.File(path, "r+") as file:
        for name in set(file) - {"video_1", "video_2", "video_3"}:
            del file[name]
        scores = {name: group.pop("gtscore")[()].astype(np.float64) for name, group in file.items()}
        scaled = {name: (values - values.min()) / np.ptp(values) for name, values in scores.items()}
        rounding = np.random.default_rng(0).uniform(-2e-7, 2e-7, len(scaled["video_2"]))
        file["video_1/gtscore"] = scaled["video_1"]
        file["video_2/gtscore"] = (scaled["video_2"] + rounding).astype(np.float32)
        file["video_3/gtscore"] = scores["video_3"] > np.median(scores["video_3"])
    assert "not the standard gtscore of tvsum (video_3)" in cli("data", "get", "tvsum", "--from", path).err


def test_the_demo_cannot_be_changed_in_place():
    demo = vb.load("demo")
    for field in ("picks", "shots", "gtscore", "user_summary", "user_scores"):
        assert not getattr(demo["video_1"], field).flags.writeable
    assert not demo.features().arrays["video_1"].flags.writeable


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("split make canonical -d demo -o results.h5", "results.h5"),
        ("split export canonical -d demo -o s.json", "s.json"),
        ("data export demo out.h5 --split canonical", "out_splits.json"),
        ("data export demo out --split canonical --features none", "out/README.md"),
        ("data export demo out --split canonical --features none", "out/vsumbench-split.json"),
    ],
)
def test_only_an_earlier_output_is_overwritten(cli, tmp_path, monkeypatch, command, victim):
    monkeypatch.chdir(tmp_path)
    again = command.replace("canonical", "canonical --seed 1" if "make" in command else "canonical-seed1").split()
    cli(*command.split())
    cli(*again)
    (tmp_path / victim).write_text(MINE)
    before = {path: (path.stat().st_ino, path.read_bytes()) for path in tmp_path.rglob("*.*")}
    assert "--replace" in cli(*command.split(), code=2).err
    assert {path: (path.stat().st_ino, path.read_bytes()) for path in tmp_path.rglob("*.*")} == before
    cli(*command.split(), "--replace")
    assert (tmp_path / victim).read_text() != MINE


def test_an_input_is_never_overwritten(cli, tmp_path):
    split = one_fold(tmp_path / "out_splits.json", train_keys=["video_1"], test_keys=["video_2"])
    before = split.read_bytes()
    for command in (
        ["split", "export", split, "-d", "demo", "-o", split],
        ["data", "export", "demo", tmp_path / "out.h5", "--split", split],
    ):
        assert "part of the input" in cli(*command, "--replace", code=2).err
    assert list(tmp_path.iterdir()) == [split] and split.read_bytes() == before


def test_write_split_overwrites_only_its_own_output(tmp_path):
    split, path = vb.make_split("canonical", "demo"), tmp_path / "s.json"
    path.write_text(MINE)
    with pytest.raises(vb.InputError, match="replace=True"):
        vb.write_split(split, path)
    assert path.read_text() == MINE
    vb.write_split(vb.make_split("canonical", "demo", seed=1), path, replace=True)
    vb.write_split(split, path)
    assert vb.load_split(path, "demo") == split


def test_an_import_past_the_knapsacks_limit_stores_nothing(cli, tmp_path, home):
    video = community_video(np.random.default_rng(0), 900_000, width=1, shot_frames=50, annotators=1)
    error = cli("data", "get", "long", "--from", write_h5(tmp_path / "a.h5", {"video_1": video}), code=2).err
    assert "knapsack's limit" in error and "video_1" in error and not packs(home)


def test_a_refused_import_leaves_the_store_as_it_was(tmp_path, home):
    text = tmp_path / "text.csv"
    text.write_text("video,title\nnobody,A title\n")
    with pytest.raises(vb.InputError, match="names no video"):
        vb.get_data("mine", [community_h5(tmp_path / "a.h5"), text])
    assert not packs(home)
    vb.get_data("mine", tmp_path / "a.h5")
    before = packs(home)
    for file in ("a.h5", "b.h5"):
        with pytest.raises(vb.InputError, match="names no video"):
            vb.get_data("mine", [community_h5(tmp_path / file, seed=1), text], replace=True)
        assert packs(home) == before


def test_h5_keys_that_are_not_read_are_named(cli, tmp_path):
    path = with_key(with_key(community_h5(tmp_path / "a.h5"), "audio_feat"), "gt_score")
    assert "not read: audio_feat, gt_score." in cli("data", "get", "mine", "--from", path).err
    assert "audio_feat" in cli("data", "add-features", "mine", path, "--name", "again").err
    assert "not read" not in cli("data", "get", "plain", "--from", community_h5(tmp_path / "b.h5")).err


@pytest.mark.parametrize(
    ("key", "meant"), [("gt_scores", "gtscore"), ("User_Summaries", "user_summary"), ("changepoints", "change_points")]
)
def test_a_near_spelling_of_an_annotation_is_refused(tmp_path, home, key, meant):
    with pytest.raises(vb.InputError, match=f"has {key} and no {meant}"):
        vb.get_data("mine", with_key(community_h5(tmp_path / "a.h5"), key, meant, keep=False))
    assert not packs(home)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: vb.load("tvsum"), "vb.get_data('tvsum', path)"),
        (lambda: vb.get_data("tvsum", fps=30), "annotators= and fps="),
        (lambda: vb.make_split("transfer", "tvsum", folds=3), "folds= and random=True"),
    ],
)
def test_errors_speak_python_to_python_callers(call, advice):
    with pytest.raises(vb.VsumbenchError) as error:
        call()
    assert advice in str(error.value) and "--" not in str(error.value)


@pytest.mark.parametrize(
    ("command", "column", "value"),
    [
        ("data list", "videos", "50"),
        ("data get demo", "videos", "30"),
        ("split list -d summe", "split", "pgl-sum"),
        ("split audit canonical -d summe", "training", "20"),
    ],
)
def test_tables_come_in_every_format(cli, command, column, value):
    shown = {format: cli(*command.split(), "--format", format).out for format in ("csv", "markdown", "latex", "json")}
    assert value in [row[column] for row in csv.DictReader(io.StringIO(shown["csv"]))]
    assert f"| {value} |" in shown["markdown"] and "\\toprule" in shown["latex"]
    assert json.loads(shown["json"])["format"].startswith("vsumbench-")


def test_a_large_copy_leaks_until_it_is_replaced(tmp_path):
    def imported(name, seed):
        random = np.random.default_rng(seed)
        videos = {f"clip_{i}": {"gtscore": random.random(30)} for i in range(500)}
        vb.get_data(name, write_h5(tmp_path / "a.h5", videos), replace=True)

    imported("mine", 0)
    imported("copy", 0)
    split = one_fold(tmp_path / "s.json", train_keys=["copy/clip_7"], test_keys=["clip_7", "clip_8"])
    for _ in ("worked out", "from the cache"):
        assert vb.audit_split(split, "mine").leaks == {0: ["mine/clip_7"]}
    imported("copy", 1)
    assert not vb.audit_split(split, "mine").leaks


def test_a_new_import_keeps_added_text_only_for_the_same_videos(tmp_path):
    def imported(*frames):
        videos = {f"video_{i}": community_video(np.random.default_rng(0), n) for i, n in enumerate(frames, 1)}
        return vb.get_data("mine", write_h5(tmp_path / "a.h5", videos), fps=30, replace=True)

    imported(600, 600, 600)
    (tmp_path / "text.csv").write_text(
        "video,title,label\nvideo_1,Onions,food\nvideo_2,Bikes,sport\nvideo_3,Cats,pet\n"
    )
    vb.add_text("mine", tmp_path / "text.csv")
    imported(600, 900)
    found = [(video.raw_text.title, video.label) for video in imported(600, 900, 600)]
    assert found == [("Onions", "food"), ("", None), ("", None)]


def test_a_new_import_overrides_the_shots_and_frame_rate_that_a_build_filled_in(tmp_path):
    video = community_video(np.random.default_rng(0))
    shots = video.pop("change_points")
    vb.get_data("mine", write_h5(tmp_path / "a.h5", {"one": video, "two": video}))
    found = {"fps": 25.0, "shots": np.array([[0, 299], [300, 599]])}
    update_part("mine", "timing", {"one": found, "two": found})  # as `build features` does
    write_h5(tmp_path / "a.h5", {"one": video | {"change_points": shots}, "two": video})
    mine = vb.get_data("mine", tmp_path / "a.h5", fps=30, replace=True)
    assert (mine["one"].fps, mine["one"].shots.tolist()) == (30, shots.tolist())
    assert mine["two"].shots.tolist() == [[0, 299], [300, 599]]


def test_added_text_outlives_a_damaged_list_of_videos(tmp_path, home):
    vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    (tmp_path / "text.csv").write_text("video,title\nvideo_1,Onions\n")
    vb.add_text("mine", tmp_path / "text.csv")
    next(home.rglob("videos.*.sqlite")).unlink()  # as the error about a damaged pack advises
    assert vb.get_data("mine", tmp_path / "a.h5")["video_1"].raw_text.title == "Onions"
