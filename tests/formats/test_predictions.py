import json
import pickle
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest

import vsumbench as vb
from support.made_up import as_lists, random_scores, write_h5
from vsumbench.formats import prediction_files

DEMO = vb.load("demo")
SCORES = random_scores(DEMO, ids=["video_1", "video_2"])
FRAMES = {id: scores.repeat(15)[: DEMO[id].n_frames] for id, scores in SCORES.items()}
ROWS = [(id, step, repr(score)) for id, scores in as_lists(SCORES).items() for step, score in enumerate(scores)]


def text(content, encoding="utf-8"):
    return lambda path: path.write_bytes(content.encode(encoding))


def table(rows=ROWS, header=("video", "step", "score"), separator=",", end="\n", above=""):
    return above + end.join(separator.join(map(str, row)) for row in [header, *rows]) + end


def folder(write, suffix):
    def make(path):
        path.mkdir()
        (path / "notes.txt").write_text("not predictions")
        for id, scores in SCORES.items():
            write(path / f"{id}{suffix}", scores)

    return make


def npz(path):
    with path.open("wb") as file:
        np.savez(file, **SCORES)


LAYOUTS = {
    "dr-dsn": lambda p: write_h5(p, {id: {"score": s, "machine_summary": [1], "fm": 0.5} for id, s in SCORES.items()}),
    "vasnet": lambda p: write_h5(p, {"demo_pool5": {id: {"score": s} for id, s in SCORES.items()}}),
    "summarizer": lambda p: write_h5(p, {"demo.h5": {id: {"scores": s} for id, s in SCORES.items()}}),
    "csnet": lambda p: write_h5(p, {id: {"importance_scores": s} for id, s in FRAMES.items()}),
    "flat h5": lambda p: write_h5(p, SCORES | {"mean_f": 0.5}),
    "pgl-sum": text(json.dumps(as_lists(SCORES))),
    "json from windows": text(json.dumps(as_lists(SCORES), indent=1).replace("\n", "\r\n"), "utf-8-sig"),
    "npz": npz,
    "npy folder": folder(np.save, ".npy"),
    "json folder": folder(lambda p, s: p.write_text(json.dumps(s.tolist())), ".json"),
    "json object folder": folder(lambda p, s: p.write_text(json.dumps({"scores": s.tolist()})), ".json"),
    "parquet": lambda p: pd.DataFrame(ROWS, columns=["video", "step", "score"]).astype({"score": float}).to_parquet(p),
    "ours": lambda p: vb.write_predictions(vb.Predictions({None: SCORES}), p),
    "csv": text(table()),
    "tsv": text(table(separator="\t")),
    "bom and crlf": text(table(end="\r\n"), "utf-8-sig"),
    "decimal commas": text(table([(v, i, s.replace(".", ",")) for v, i, s in ROWS], separator=";")),
    "quoted decimal commas": text(table([(v, i, f'"{s.replace(".", ",")}"') for v, i, s in ROWS])),
    "header case": text(table(header=("Video ID", " STEP ", "Score"))),
    "title and empty rows": text(table([*ROWS[:5], ("", "", ""), (), *ROWS[5:]], above="My video, run 3\n\n")),
    "spaces before quotes": text(table([(v, i, f' "{s}"') for v, i, s in ROWS])),
    "uneven rows": text(table([(*ROWS[0], "", ""), *ROWS[1:]], header=("video", "step", "score", "fm"))),
    "repeated header": text(table(ROWS[:5]) + table(ROWS[5:])),
    "old mac lines": text(table(end="\r", above="Title\r\r")),
    "shuffled": text(table(sorted(ROWS, key=lambda row: row[2]))),
    "counted from 1": text(table([(v, i + 1, s) for v, i, s in ROWS])),
    "picked frames": text(table([(v, i * 15, s) for v, i, s in ROWS], header=("video", "frame", "score"))),
    "pandas index": text(table([(n, *row) for n, row in enumerate(ROWS)], header=("", "video", "step", "score"))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_known_by_content_and_scores_the_same(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "predictions.dat")
    found, expected = vb.evaluate(tmp_path / "predictions.dat", DEMO), vb.evaluate(SCORES, DEMO)
    assert found.metrics == pytest.approx(expected.metrics, abs=1e-12)
    assert found.signature == expected.signature


def object_array(path):
    with path.open("wb") as file:
        np.save(file, np.array([{}]), allow_pickle=True)


def h5_with(change):
    def make(path):
        with h5py.File(path, "w") as file:
            change(file.create_group("video_1"))

    return make


BROKEN = {
    "is empty": text(""),
    "holds no videos": text("{}"),
    "not valid JSON": text('{"video_1": [0.1,'),
    "nested too deeply": text("[" * 200_000),
    "split file": text('[{"train_keys": [], "test_keys": ["video_1"]}]'),
    "should be a list of scores": text('{"video_1": 0.5}'),
    "Upgrade vsumbench": text('{"format": "vsumbench-predictions", "version": 99}'),
    "timebase: Extra inputs": text('{"format": "vsumbench-predictions", "version": 1, "folds": [], "timebase": 2}'),
    "not UTF-8": text(table(), "utf-16"),
    "no header": text(table(header=("a", "b", "c"))),
    "no score at position 5": text(table(ROWS[:5] + ROWS[6:])),
    "position 0 twice": text(table([*ROWS, ROWS[0]])),
    "begins at position 1": text(table(ROWS[1:])),
    "line 2: video_1 has 'n/a' at position 0": text(table([("video_1", 0, "n/a")])),
    "line 3: '1,234' may be a decimal": text(table([("video_1", 0, 999), ("video_1", 1, "1,234")], separator=";")),
    "line 6: 'x' is not a frame": text(table([ROWS[0], (), ("video_1", "x", 1)], above="Title\n\n")),
    "line 3: the video is empty": text(table([ROWS[0], ("", 1, 1)])),
    "video_1 has 'inf' at position 0": text(table([("video_1", 0, "inf")])),
    "row 2: video_1 has '' at": pd.DataFrame({"video": "video_1", "step": [0, 1], "score": [1, None]}).to_parquet,
    "Check its quotes": text(table([(*ROWS[0], '"a'), (*ROWS[1], "b")], header=("video", "step", "score", "fm"))),
    "or has a fold without any": text(table([])),
    "line 2: 4 cells": text(table([("video_1", 0, "0,5")])),
    "two columns named 'score'": text(table(header=("video", "step", "score", "Score"))),
    "is a pickle": lambda p: p.write_bytes(pickle.dumps(SCORES)),
    "pickled objects": object_array,
    "damaged": lambda p: p.write_bytes(write_h5(p, SCORES).read_bytes()[:900]),
    "is a link": h5_with(lambda g: g.__setitem__("score", h5py.ExternalLink("other.h5", "/x"))),
    "another file": h5_with(lambda g: g.create_dataset("score", (9,), "f4", external=[("other.bin", 0, 36)])),
    "over the limit": h5_with(lambda g: g.create_dataset("score", (10**12,), "f4", chunks=(10,))),
    "repeated group": h5_with(lambda g: g.__setitem__("loop", g)),
    "If this is a dataset": h5_with(lambda g: g.__setitem__("gtscore", [1])),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_named_with_its_cause(cli, tmp_path, cause):
    BROKEN[cause](tmp_path / "broken")
    error = cli("score", tmp_path / "broken", "--dataset", "demo", code=2).err
    assert cause in error and "broken" in error


def test_summarizers_file_of_several_datasets(stand_in, tmp_path):
    both = {f"{name}_pool5.h5": random_scores(vb.load(name), ids=["video_1"]) for name in ("summe", "tvsum")}
    result = vb.evaluate(write_h5(tmp_path / "p.h5", both), "tvsum")
    assert result.metrics == vb.evaluate(both["tvsum_pool5.h5"], "tvsum").metrics
    assert result.notes == ("Left out 1 prediction for videos of summe.",)


@pytest.mark.parametrize("unit", ["second", "frame", "listed"])
@pytest.mark.parametrize("partial_row", [0, 1])
def test_our_format_declares_a_time_base(tmp_path, unit, partial_row):
    n = DEMO["video_1"].n_frames
    scores = np.random.default_rng(0).random(n // 60 + partial_row)
    base = {
        "second": vb.TimeBase("second", 2),
        "frame": vb.TimeBase("frame", 60),
        "listed": vb.TimeBase("listed", listed={"video_1": np.arange(len(scores)) * 60}),
    }[unit]
    vb.write_predictions(vb.Predictions({None: {"video_1": scores}}, base), tmp_path / "p.json")
    frames = scores[np.minimum(np.arange(n) // 60, len(scores) - 1)]
    assert vb.evaluate(tmp_path / "p.json", DEMO).metrics == vb.evaluate({"video_1": frames}, DEMO).metrics
    with pytest.raises(vb.InputError, match="video_1 has 3 values, but a row per"):
        vb.evaluate({"video_1": scores[:3]}, DEMO, time_base=base)


@pytest.mark.parametrize(
    "name", ["split{}/result.json", "fold_{}.json", "run_split{}/Demo_7.json", "fold{}_epoch7.json"]
)
def test_folders_of_folds(tmp_path, name):
    for fold, id in enumerate(SCORES):
        (tmp_path / name.format(fold)).parent.mkdir(exist_ok=True)
        (tmp_path / name.format(fold)).write_text(json.dumps({id: SCORES[id].tolist()}))
    assert {fold: list(videos) for fold, videos in vb.read_predictions(tmp_path).folds.items()} == {
        0: ["video_1"],
        1: ["video_2"],
    }


def test_a_table_with_a_fold_column(tmp_path):
    rows = [(fold, *row) for fold in (0, 1) for row in ROWS]
    (tmp_path / "p.csv").write_text(table(rows, ("fold", "video", "step", "score")))
    np.testing.assert_equal(dict(vb.read_predictions(tmp_path / "p.csv").folds), {0: SCORES, 1: SCORES})


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["ours.json", "theirs.json"], "several files"),
        (["SumMe_1.json", "TVSum_2.json"], "several files"),
        (["predictions.json", "split0/a.json"], "has both"),
        (["seed_1.json", "seed_2.json"], "several files"),
        (["SumMe/a.json", "TVSum/a.json"], "Give one of the folders in it: SumMe, TVSum"),
        (["split0/a.json", "fold0/a.json"], "fold 0 twice"),
    ],
)
def test_ambiguous_folders_are_refused(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(as_lists(SCORES)))
    with pytest.raises(vb.InputError, match=cause):
        vb.read_predictions(tmp_path)


def test_a_tables_summary_column_is_a_summary(tmp_path):
    rows = [(video, step, int(step < 60)) for video, step, _ in ROWS]
    (tmp_path / "p.csv").write_text(table(rows, ("video", "step", "summary")))
    with pytest.raises(vb.InputError, match="over the budget"):
        vb.evaluate(tmp_path / "p.csv", DEMO)


def test_a_tables_frame_numbers_declare_its_rate(tmp_path):
    rows = [(video, step * 60, score) for video, step, score in ROWS]
    (tmp_path / "p.csv").write_text(table(rows, ("video", "frame", "score")))
    with pytest.raises(vb.InputError, match="a row per 60 frames makes"):
        vb.evaluate(tmp_path / "p.csv", DEMO)
    rows = [row for row in rows if row[1] < DEMO[row[0]].n_frames]
    (tmp_path / "p.csv").write_text(table(rows, ("video", "frame", "score")))
    frames = {id: scores.repeat(60)[: DEMO[id].n_frames] for id, scores in SCORES.items()}
    assert vb.evaluate(tmp_path / "p.csv", DEMO).metrics == vb.evaluate(frames, DEMO).metrics


def test_a_tables_floats_come_back_exactly(tmp_path):
    (tmp_path / "p.csv").write_text(table())
    np.testing.assert_equal(dict(vb.read_predictions(tmp_path / "p.csv").folds), {None: SCORES})


def test_a_layout_of_ones_own_needs_only_accepts_and_read(tmp_path, monkeypatch):
    layout = SimpleNamespace(accepts=lambda path: True, read=lambda path, column: vb.Predictions({None: SCORES}))
    monkeypatch.setattr(prediction_files, "LAYOUTS", (layout, *prediction_files.LAYOUTS))
    (tmp_path / "p").write_text("#scores")
    assert prediction_files.read_file(tmp_path / "p", "score").folds[None] is SCORES
