"""Files that people really have. The inputs are made up; the expected values come from an independent scorer."""

import json
import pickle
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import vsumbench as vb
from support import oracle
from support.made_up import as_lists, random_scores

INPUTS = Path(__file__).parent / "inputs"
DEMO = vb.load("demo")
SCORES = random_scores(DEMO, ids=["video_1", "video_2"])
LISTS = as_lists(SCORES)


def figures(source, dataset="demo", **options):
    metrics = vb.evaluate(source, dataset, **options).metrics
    return pytest.approx(tuple(metrics[name] for name in ("f1", "kendall", "spearman")), abs=1e-6)


def by_the_oracle(*names):
    """The inputs all hold the same scores for Jumps and Cooking."""
    videos = {name: vb.load("summe")[name] for name in names}
    scores = {name: np.load(INPUTS / f"04-suffixed-npy/{name}_scores.npy")[:, 1] for name in names}
    return oracle.on_summe((video, oracle.frames_of(scores[name], video)) for name, video in videos.items())


@pytest.mark.parametrize("name", ["01-drdsn-folder", "04-suffixed-npy", "05-matlab.mat", "10-nested.json"])
def test_layouts(stand_in, name):
    videos = ["Jumps"] if name == "10-nested.json" else ["Jumps", "Cooking"]
    assert figures(INPUTS / name, "summe") == by_the_oracle(*videos)


def test_json_lines(stand_in):
    rows = {"time_base": vb.TimeBase("second", 2)}
    expected = figures(INPUTS / "06-highlights-equivalent.json", "tvsum", **rows).expected
    assert figures(INPUTS / "06-highlights.jsonl", "tvsum", **rows) == expected


def test_an_epoch_of_nan(stand_in, cli):
    assert "summe_1.json" in cli("score", INPUTS / "07-nan-last-epoch", "-d", "summe", code=2).err
    assert figures(INPUTS / "07-nan-epoch", "summe") == by_the_oracle("Jumps")
    assert "summe_1.json" in " ".join(
        json.loads(cli("score", INPUTS / "07-nan-epoch", "-d", "summe", "--json").out)["notes"]
    )


@pytest.mark.parametrize(
    ("name", "flags", "base"),
    [
        ("09-fixed-320.json", ["--spread-rows"], vb.TimeBase("spread")),
        ("09-one-frame-more.json", ["--frames-off-by", 1], vb.TimeBase("decoded", 1)),
    ],
)
def test_declared_lengths(stand_in, cli, tmp_path, name, flags, base):
    jumps, rows = vb.load("summe")["video_12"], np.array(json.loads((INPUTS / name).read_text())["video_12"])
    frames = np.arange(jumps.n_frames)
    expected = oracle.on_summe([(jumps, rows[frames * 320 // len(frames) if base.unit == "spread" else frames])])
    assert flags[0] in cli("score", INPUTS / name, "-d", "summe", code=2).err
    assert f"{expected[2]:.4f}" in cli("score", INPUTS / name, "-d", "summe", *flags).out
    vb.write_predictions(vb.Predictions(vb.read_predictions(INPUTS / name).folds, base), tmp_path / "own.json")
    assert figures(tmp_path / "own.json", "summe") == expected


@pytest.mark.parametrize("base", [vb.TimeBase("spread"), vb.TimeBase("decoded", 1)])
def test_declared_lengths_survive_a_board(stand_in, tmp_path, base):
    rows = {
        v.id: np.sin(np.arange(320 if base.unit == "spread" else v.n_frames + 1) // 9) + 1 for v in vb.load("summe")
    }
    vb.new_board("lab", "summe", tmp_path, split="canonical", metrics=["kendall"])
    vb.submit(rows, "lab", tmp_path, method="mine", features="none", epoch_choice="none", time_base=base)
    assert [checked.faults for checked in vb.check_boards(tmp_path, "lab") if checked.faults] == []


def test_a_declared_length_leaves_other_files_alone():
    assert figures(SCORES, time_base=vb.TimeBase("spread")) == figures(SCORES).expected


def test_more_spread_rows_than_frames():
    frames = np.random.default_rng(0).random(DEMO["video_1"].n_frames)
    doubled = {"video_1": np.repeat(frames, 2)}
    assert figures(doubled, time_base=vb.TimeBase("spread")) == figures({"video_1": frames}).expected


def save_73(path, write):
    with h5py.File(path, "w", userblock_size=512) as file:
        write(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def variables_73(file):
    file.update({id: scores[:, None] for id, scores in SCORES.items()} | {"budget": [[0.15]]})


def structs_73(file):
    for id, scores in SCORES.items():
        file[f"#refs#/name_{id}"] = np.array([[ord(letter)] for letter in id], np.uint16)
        file[f"#refs#/name_{id}"].attrs["MATLAB_class"] = np.bytes_("char")
        file[f"#refs#/score_{id}"] = scores[None]
    for field in ("name", "score"):
        file[f"results/{field}"] = np.array([[file[f"#refs#/{field}_{id}"].ref] for id in SCORES], h5py.ref_dtype)


def as_json(document):
    return lambda path: path.write_text(json.dumps(document))


RECORDS = [{"video": id, "scores": scores} for id, scores in LISTS.items()]
WRITERS = {
    "MATLAB variables": lambda path: savemat(path, SCORES | {"budget": 0.15}, appendmat=False, do_compression=True),
    "MATLAB struct": lambda path: savemat(path, {"out": SCORES}, appendmat=False),
    "MATLAB structs": lambda path: savemat(path, {"out": RECORDS}, appendmat=False),
    "MATLAB 7.3 variables": lambda path: save_73(path, variables_73),
    "MATLAB 7.3 structs": lambda path: save_73(path, structs_73),
    "lines": lambda path: path.write_text("\r\n\r\n".join(map(json.dumps, RECORDS))),
    "records": as_json(RECORDS),
    "wrapped": as_json({"method": "mine", "config": {"layers": 2}, "predictions": LISTS}),
    "parts": as_json({"train": {"video_3": [0.5]}, "test": LISTS}),
    "pairs": as_json({f"pred_{id}": list(enumerate(scores)) for id, scores in LISTS.items()}),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_every_layout_gives_one_figure(tmp_path, layout):
    WRITERS[layout](tmp_path / "out")
    assert figures(tmp_path / "out") == figures(SCORES).expected


def test_nested_folds_and_a_choice_among_nested_fields(tmp_path):
    path = tmp_path / "out.json"
    as_json({"split0": {"video_1": LISTS["video_1"]}, "split1": {"video_2": LISTS["video_2"]}})(path)
    assert {fold: list(ids) for fold, ids in vb.read_predictions(path).folds.items()} == {
        0: ["video_1"],
        1: ["video_2"],
    }
    as_json({id: {"a": {"scores": row[::-1]}, "b": {"scores": row}} for id, row in LISTS.items()})(path)
    with pytest.raises(vb.InputError, match="has a, b but none of"):
        vb.evaluate(path, DEMO)
    assert figures(path, column="b") == figures(SCORES).expected


def test_labels_under_a_suffix_are_never_scored(tmp_path):
    for id, scores in SCORES.items():
        np.save(tmp_path / f"{id}_gt.npy", scores[::-1])
    with pytest.raises(vb.InputError, match="has gt but none of"):
        vb.evaluate(tmp_path, DEMO)
    for id, scores in SCORES.items():
        np.save(tmp_path / f"{id}_mynet.npy", scores)
    with pytest.raises(vb.InputError, match=r"has gt, mynet but none of.*column="):
        vb.evaluate(tmp_path, DEMO)
    assert figures(tmp_path, column="mynet") == figures(SCORES).expected


@pytest.mark.parametrize("names", [["demo_0.json", "demo_1.json"], ["result.json"], ["split0/results/demo_3.json"]])
def test_logs_beside_the_results(tmp_path, names, caplog):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        as_json(LISTS)(tmp_path / name)
    for folder in [tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())]:
        as_json({"video_1": [0.8, 0.9]})(folder / "rewards_2.json")
        as_json({"lr": 0.1, "name": "mine"})(folder / "experiment.json")
        (folder / "train_log.csv").write_text("epoch,loss\n0,1\n")
    assert figures(tmp_path) == figures(SCORES).expected
    assert "rewards_2.json" in caplog.text


def test_a_comment_above_json_is_named(tmp_path):
    (tmp_path / "out.json").write_text(f"// epoch 3\n{json.dumps(LISTS)}")
    with pytest.raises(vb.InputError, match="has a comment"):
        vb.read_predictions(tmp_path / "out.json")


def zipped(member):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(member, "")

    return write


UNREADABLE = {
    "Git LFS pointer": lambda path: shutil.copy(INPUTS / "05-lfs-pointer.h5", path),
    "RAR archive": lambda path: path.write_bytes(b"Rar!\x1a\x07\x01\x00"),
    "7z archive": lambda path: path.write_bytes(b"7z\xbc\xaf\x27\x1c"),
    "split zip": lambda path: path.write_bytes(b"PK\x07\x08PK\x03\x04"),
    "web page": lambda path: path.write_text("\n<!DOCTYPE html><title>Quota exceeded</title>"),
    "is a pickle": lambda path: path.write_bytes(pickle.dumps(LISTS)),
    "PyTorch file": zipped("scores/data.pkl"),
    "workbook": zipped("[Content_Types].xml"),
}


@pytest.mark.parametrize("what", UNREADABLE)
def test_an_unreadable_file_is_named_for_what_it_is(cli, tmp_path, what):
    UNREADABLE[what](path := tmp_path / "file.h5")
    assert what in cli("score", path, "-d", "demo", code=2).err
    assert what in cli("split", "audit", path, "-d", "demo", code=2).err


def test_foreign_keys_are_not_counted_as_test_videos(cli):
    shown = " ".join(cli("split", "audit", INPUTS / "08-split-foreign.json", "-d", "summe", code=1).out.split())
    assert "0 of 25" in shown
    assert "Unknown keys: 31" in shown


@pytest.mark.parametrize("comment", ["", "# seed 0\n", "// seed 0\r\n\r\n"])
def test_a_split_of_train_and_val(cli, tmp_path, comment):
    (path := tmp_path / "split.json").write_text(comment + (INPUTS / "08-split-train-val.json").read_text())
    assert "`val` was taken as the test" in cli("split", "audit", path, "-d", "summe").err
    assert [fold.test for fold in vb.load_split(path, "summe").folds] == [("summe/video_12",)]
