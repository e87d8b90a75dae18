import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import as_lists, community_video, random_scores, write_h5


@pytest.fixture
def file(tmp_path):
    np.savez(tmp_path / "p.npz", **random_scores(vb.load("demo"), ids=["video_1", "video_2", "video_3"]))
    return tmp_path / "p.npz"


def test_demo_beats_random_and_loads_no_heavy_library():
    program = (
        "import sys\nfrom vsumbench.cli.main import main\ntry: main(['demo'])\n"
        "finally: print({'torch', 'datasets', 'pandas', 'scipy', 'requests', 'vsumbench.formats.split_files'}"
        " & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    rows = {line[:16].strip(): line.split()[-5:] for line in out.splitlines()}
    assert float(rows["demo predictions"][0]) > float(rows["random (mean of"][0]) + 0.1
    assert "SYNTHETIC" in out and "--dataset tvsum" in out and out.endswith("set()\n")


def test_table_json_csv_and_frame_agree(cli, file):
    result = vb.evaluate(file, "demo")
    found = json.loads(cli("score", file, "-d", "demo", "--json").out)
    assert (found["signature"], found["metrics"]) == (result.signature, result.metrics)
    assert found["videos"] == result.to_frame().to_dict("records")
    assert found["over_random"] == result.metrics["f1"] / found["references"]["random"]["f1"]
    rows = list(csv.DictReader(cli("score", file, "-d", "demo", "--csv").out.splitlines()))
    assert [float(row["kendall"]) for row in rows] == [video["kendall"] for video in found["videos"]]
    table = cli("score", file, "-d", "demo", "--per-video").out
    for text in ("video_3", "random", "constant", "human", "ground truth", f"{result.metrics['f1']:.4f}"):
        assert text in table


def test_all_protocols(cli, file):
    found = json.loads(cli("score", file, "-d", "demo", "--protocol", "all", "--json").out)["protocols"]
    assert list(found) == ["standard", "sspvs", "ca-sum", "csta"]
    table = cli("score", file, "-d", "demo", "--protocol", "all").out
    for name, report in found.items():
        assert report["metrics"] == vb.evaluate(file, "demo", protocol=name).metrics
        assert report["signature"] in table


def test_a_damaged_cache_changes_nothing(cli, file, home):
    before = cli("score", file, "-d", "demo", "--json").out
    cache, *_ = home.glob("cache/references/demo/*.json")
    cache.write_bytes(cache.read_bytes()[:50])
    assert cli("score", file, "-d", "demo", "--json").out == before


@pytest.mark.parametrize("dataset", ["summe", "tvsum"])
def test_protocols_share_cached_rows_only_where_they_agree(stand_in, home, dataset):
    result = partial(vb.evaluate, random_scores(vb.load(dataset), ids=["video_1", "video_2"]), dataset)

    def rows(protocol, afresh):
        if afresh:
            shutil.rmtree(home / "cache", ignore_errors=True)
        found = vb.references(replace(result(protocol=protocol), shifts={}), dataset)
        return {name: row.metrics for name, row in found.rows.items()}

    names = ("standard", "sspvs", "ca-sum", "csta", "standard.v1,correlate_over=steps")
    assert [rows(name, False) for name in names] == [rows(name, True) for name in names]


def test_video_names_stay_text(cli, tmp_path):
    random, names = np.random.default_rng(0), ["=cmd()", "[bold]x", "\x1b[2J"]
    own = vb.get_data("own", write_h5(tmp_path / "own.h5", {name: community_video(random) for name in names}))
    (tmp_path / "p.json").write_text(json.dumps(as_lists(random_scores(own))))
    table = cli("score", tmp_path / "p.json", "-d", "own", "--per-video").out
    assert "[bold]x" in table and "\x1b" not in table
    assert ",'=cmd()," in cli("score", tmp_path / "p.json", "-d", "own", "--csv").out


@pytest.fixture
def epochs(tmp_path):
    """Epoch 2 is right on validation videos, epoch 3 and the untrained -1 on test videos, epoch 10 on neither."""
    demo = vb.load("demo")
    for index, fold in enumerate(vb.make_split("canonical", demo).folds):
        for epoch, right in {-1: fold.test, 2: fold.validation, 3: fold.test, 10: ()}.items():
            scores = random_scores(demo, epoch + 1, fold.test + fold.validation)
            scores |= {key: demo[key].gtscore for key in right}
            path = tmp_path / f"split{index + 1}" / f"Demo_{epoch}.json"
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(as_lists(scores)))
    return tmp_path


def test_epochs_are_each_labelled_and_the_last_is_the_headline(cli, epochs):
    command = ["score", epochs, "-d", "demo", "--split", "canonical", "--select-by", "tau"]
    found = json.loads(cli(*command, "--json").out)
    chosen = {how: choice["epochs"] for how, choice in found["epochs"].items()}
    assert chosen == {"last": [10] * 5, "validation": [2] * 5, "best-on-test": [3] * 5}
    assert found["metrics"] == found["epochs"]["last"]["metrics"]
    validated = json.loads(cli(*command, "--json", "--epoch", "validation").out)
    assert validated["metrics"] == found["epochs"]["validation"]["metrics"] != found["metrics"]
    table = cli(*command).out
    assert all(label in table for label in ("Epoch: last", "chosen on validation", "best on test (inflated)"))
    one = json.loads(cli(*command, "--json", "--fold", 0).out)
    assert one["epochs"]["last"]["metrics"]["f1"] == found["folds"][0]["f1"]


def test_epochs_that_cannot_be_the_result(cli, epochs, file):
    assert "never the result" in cli("score", epochs, "-d", "demo", "--epoch", "best", code=2).err
    assert "It has -1, 2, 3, 10" in cli("score", epochs, "-d", "demo", "--epoch", 4, code=2).err
    assert "validation part" in cli("score", epochs, "-d", "demo", "--epoch", "validation", code=2).err
    assert "not a folder of epochs" in cli("score", file, "-d", "demo", "--epoch", 4, code=2).err


def test_a_runs_folder_brings_its_split(cli, tmp_path):
    ran = vb.run("ridge", "demo", tmp_path, split="canonical-seed3")
    assert json.loads(cli("score", tmp_path, "-d", "demo", "--json").out)["signature"] == ran.result.signature
    assert "was trained with the split" in cli("score", tmp_path, "-d", "demo", "--split", "canonical", code=2).err


def test_one_folds_file_with_its_training_videos_is_not_taken_for_all_folds(cli, tmp_path):
    for name in ("split0/result.json", "all.json"):
        vb.write_predictions(random_scores(vb.load("demo")), tmp_path / name)
    command = ["-d", "demo", "--split", "canonical"]
    assert "named as fold 0" in cli("score", tmp_path / "split0", *command, code=2).err
    assert "6 of 30 videos" in cli("score", tmp_path / "split0", *command, "--fold", 0).out
    assert "serves all 5 folds" in cli("score", tmp_path / "all.json", *command).err


@pytest.mark.parametrize("apart", [False, True])
def test_epochs_in_our_format_with_numbered_folds(tmp_path, apart):
    demo = vb.load("demo")
    for epoch in (0, 1):
        folds = {}
        for index, fold in enumerate(vb.make_split("canonical", demo).folds):
            right = {key: demo[key].gtscore for key in (fold.test if epoch else fold.validation)}
            folds[index] = random_scores(demo, epoch, fold.test + fold.validation) | right
        files = {f"split{i}/": {i: videos} for i, videos in folds.items()} if apart else {"": folds}
        for folder, content in files.items():
            vb.write_predictions(vb.Predictions(content), tmp_path / f"{folder}m_{epoch}.json")
    for fold in (None, 1):
        choices = vb.score(tmp_path, demo, split="canonical", fold=fold, select_by="tau").epochs
        found = {how: set(choice.epochs.values()) for how, choice in choices.items()}
        assert found == {"last": {1}, "validation": {0}, "best-on-test": {1}}


def test_unfinished_folds_and_unreadable_epochs(cli, epochs):
    command = ["score", epochs, "-d", "demo", "--split", "canonical"]
    (epochs / "split1/Demo_2.json").write_text("{")
    (epochs / "split2/Demo_10.json").unlink()
    notes = cli(*command).err
    assert "Epoch 2 was skipped" in notes and "different epochs: 10, 3, 10" in notes
    for epoch in (2, 3):
        (epochs / f"split2/Demo_{epoch}.json").unlink()
    assert "untrained model" in cli(*command, code=2).err


def test_numbered_files_of_different_videos_are_not_epochs(cli, tmp_path):
    scores = {video.id: video.gtscore for video in vb.load("demo")}
    for number, ids in enumerate([("video_1", "video_2"), ("video_3", "video_4")]):
        vb.write_predictions({id: scores[id] for id in ids}, tmp_path / f"result_{number}.json")
    assert "If they are folds" in cli("score", tmp_path, "--dataset", "demo", code=2).err
