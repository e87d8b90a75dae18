import json
import os
import subprocess
import sys
import tracemalloc

import datasets
import h5py
import numpy as np
import pyarrow as pa
import pytest

import vsumbench as vb
from support.made_up import community_h5, random_scores, training_only_h5, write_h5
from support.stand_in import CAPTIONS_WIDTH, RGB_WIDTH


def test_a_fold_has_annotations_shots_text_and_features(stand_in):
    folds, tvsum = vb.load_dataset("tvsum", split="canonical", fold=1, features="rgb"), vb.load("tvsum")
    assert isinstance(folds, datasets.DatasetDict)
    assert {part: tuple(rows["key"]) for part, rows in folds.items()} == vb.load_split("canonical", tvsum).folds[
        1
    ].parts
    assert folds["test"].features["features"] == datasets.Array2D((None, RGB_WIDTH), "float32")
    row = folds["test"][2]
    video = tvsum[row["video"]]
    for name in ("n_frames", "picks", "shots", "gtscore", "user_summary", "user_scores", "youtube_id"):
        np.testing.assert_equal(row[name], getattr(video, name))
    assert folds["test"].features["label"].int2str(int(row["label"])) == video.label
    np.testing.assert_equal(row["features"], tvsum.features("rgb")[video.id])
    assert (row["title"], row["raw_title"]) == (video.text.title, video.raw_text.title)
    assert row["target"][0] == pytest.approx(video.gtscore.repeat(15)[: row["starts"][1]].mean())


def test_a_fold_across_datasets(stand_in, tmp_path):
    with pytest.raises(vb.MissingDataError, match="trains on ovp, which is not in the store"):
        vb.load_dataset("summe", split="augmented", fold=0)
    vb.get_data("ovp", training_only_h5(tmp_path / "ovp_captions.h5", "ovp", CAPTIONS_WIDTH))
    vb.get_data("youtube", training_only_h5(tmp_path / "youtube_captions.h5", "youtube", 3))
    with pytest.raises(vb.InputError, match=r"differ in width.*youtube 3"):
        vb.load_dataset("summe", split="augmented", fold=0)
    vb.get_data("youtube", training_only_h5(tmp_path / "youtube_captions.h5", "youtube", CAPTIONS_WIDTH), replace=True)
    folds = vb.load_dataset("summe", split="augmented", fold=0)
    assert len(folds["train"]) + len(folds["validation"]) == 159
    assert set(folds["train"]["dataset"]) == {"summe", "tvsum", "ovp", "youtube"}
    assert all(row["features"].shape == (len(row["target"]), CAPTIONS_WIDTH) for row in folds["train"])


def test_without_a_split_or_features(stand_in):
    (rows,) = vb.load_dataset("fpvsum").values()
    assert len(rows) == 98 and "features" not in rows.column_names
    assert sum(len(row["binary_summary"]) > 0 for row in rows) == 56
    with pytest.raises(vb.InputError, match="Choose one with fold=0"):
        vb.load_dataset("demo", split="canonical")


def test_memory_holds_one_video_at_a_time(tmp_path):
    vb.get_data("wide", community_h5(tmp_path / "wide.h5", videos=40, width=4096))
    vb.load_dataset("demo")  # imports, and the lemmatiser's dictionary
    allocated = pa.total_allocated_bytes()
    tracemalloc.start()
    sizes = [row["features"].nbytes for row in vb.load_dataset("wide")["train"]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * max(sizes) < sum(sizes) / 4
    assert pa.total_allocated_bytes() - allocated < max(sizes)


def test_changed_data_is_never_served_stale(tmp_path):
    for seed in (0, 1):
        mine = vb.get_data("mine", community_h5(tmp_path / "a.h5", seed=seed), replace=True)
        np.testing.assert_equal(vb.load_dataset("mine")["train"][0]["features"], mine.features()["video_1"])
    (tmp_path / "text.csv").write_text("video,title\nvideo_1,New\n")
    vb.add_text("mine", tmp_path / "text.csv")
    assert vb.load_dataset("mine")["train"][0]["raw_title"] == "New"


PLAIN_DATASETS = """
import json, sys
sys.modules["vsumbench"] = None
import datasets
folds, streamed = (datasets.load_dataset(sys.argv[1], "fold0", streaming=s) for s in (False, True))
print(json.dumps([{part: list(rows["key"]) for part, rows in folds.items()}, list(streamed["test"])[0]["features"]]))
"""


def test_plain_datasets_opens_an_export_and_never_a_stale_one(cli, tmp_path):
    out, demo = tmp_path / "out", vb.load("demo")
    environment = os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1", "USE_TORCH": "0"}
    for split in (vb.make_split("canonical", demo), vb.make_split("canonical", demo, 1, folds=2, validation=0)):
        vb.write_split(split, tmp_path / "split.json")
        cli("data", "export", "demo", out, "--split", tmp_path / "split.json")
        run = subprocess.run(
            [sys.executable, "-c", PLAIN_DATASETS, out], capture_output=True, env=environment, cwd=tmp_path
        )
        assert run.returncode == 0, run.stderr
        keys, features = json.loads(run.stdout)
        assert {part: sorted(keys[part]) for part in keys} == {p: sorted(k) for p, k in split.folds[0].parts.items()}
        np.testing.assert_equal(np.array(features, np.float32), demo.features()[keys["test"][0]])
        (out / "LICENSE").write_text("the user's own file")
    assert len(list(out.glob("data/*"))) == 2 and (out / "LICENSE").exists()
    assert "synthetic" in (out / "README.md").read_text()


@pytest.mark.parametrize("name", ["folder/README.md", "file.h5"])
def test_an_export_overwrites_nothing_else(cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert "--replace" in cli("data", "export", "demo", tmp_path / name.split("/")[0], code=2).err
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["tvsum", "summe", "fpvsum"])
def test_h5_and_back_gives_the_same_signature_and_scores(cli, stand_in, tmp_path, monkeypatch, name):
    scores = random_scores(vb.load(name))
    before = vb.evaluate(scores, name)
    cli("data", "export", name, tmp_path / "out.h5", "--format", "h5")
    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "elsewhere"))
    after = vb.evaluate(scores, vb.get_data(name, tmp_path / "out.h5"))
    assert (after.signature, after.videos) == (before.signature, before.videos)
    renamed = vb.evaluate(scores, vb.get_data("copy", tmp_path / "out.h5"))
    assert {row.video: row.values for row in renamed.videos} == {row.video: row.values for row in before.videos}


def test_an_exported_h5_is_what_existing_code_reads(real, data, tmp_path):
    written = vb.export("tvsum", tmp_path / "out.h5", split="canonical", features="rgb")
    with h5py.File(written[0]) as ours, h5py.File(data / "h5/tvsum_captions.h5") as theirs:
        assert set(ours) == set(theirs) >= set(json.loads(written[1].read_text())[0]["test_keys"])
        for name in set(theirs["video_2"]) - {"features"}:
            np.testing.assert_equal(ours["video_2"][name][()], theirs["video_2"][name][()])
        # Steps are 15 frames apart and rows 50, so steps 0 to 3 lie in row 0 and steps 4 to 6 in row 1.
        rows = np.load(data / "features/tvsum-rgb/98MoyGZKHXc.npy")
        np.testing.assert_equal(ours["video_2/features"][:8], rows[[0, 0, 0, 0, 1, 1, 1, 2]])


def test_exporting_a_built_ytvt_fetches_no_published_ids(cli, tmp_path):
    vb.get_data("ytvt", write_h5(tmp_path / "abcdefghijk.h5", {"features": np.ones((3, 2))}))
    assert "download" not in cli("data", "export", "ytvt", tmp_path / "out").err
    assert list(vb.load_dataset("ytvt")["train"]["video"]) == ["abcdefghijk"]
