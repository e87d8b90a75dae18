"""No part of a folder is passed over in silence, and a path reads what does not describe itself."""

import json
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import as_lists, random_scores

ANSWERS = Path(__file__).parents[1] / "samples" / "answers"
DEMO = vb.load("demo")
EVERY = as_lists(random_scores(DEMO))
LISTS = {id: EVERY[id] for id in ("video_1", "video_2")}


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["predictions.json", "seed0/a.json", "seed1/a.json"], "has predictions.json beside seed0, seed1"),
        (["seed0/a.json", "seed3_rerun/a.json"], "has seed3_rerun beside seed0"),
        (["pred_s42.json", "pred_s123.json"], "If they are seeds"),
    ],
)
def test_runs_beside_one_another_are_refused(tmp_path, names, cause):
    with pytest.raises(vb.InputError, match=cause):
        vb.evaluate(written(tmp_path, dict.fromkeys(names, LISTS)), DEMO)


@pytest.mark.parametrize(
    ("names", "unread"),
    [
        (["predictions.json", "other.json"], "other.json"),
        (["seed0/a.json", "old/a.json"], "old"),
        (["split0/a.json", "merged.json"], "merged.json"),
        (["a.json", "more/b.json"], "more"),
        (["split0/a.json", "split0/b.txt"], "b.txt"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, caplog, names, unread):
    vb.evaluate(written(tmp_path, dict.fromkeys(names, LISTS)), DEMO)
    assert f"not read: {unread!r}" in caplog.text


def test_numbers_that_may_be_seeds_or_folds(tmp_path):
    result = vb.evaluate(written(tmp_path / "a", dict.fromkeys(["pred_42.json", "pred_123.json"], LISTS)), DEMO)
    assert result.epoch == "unknown" and "numbered 42, 123 are read as epochs" in result.notes[0]
    five = written(tmp_path / "b", {f"out_{number}.json": EVERY for number in range(5)})
    with pytest.raises(vb.InputError, match="as many numbered files as the split has folds"):
        vb.evaluate(five, DEMO, split="canonical")
    assert vb.evaluate(five, DEMO, split="canonical", epoch="last").epoch == "unknown"


def test_predictions_beside_their_metrics(tmp_path, caplog):
    lines = "\n".join(json.dumps({"vid": id, "pred_saliency_scores": row}) for id, row in LISTS.items())
    written(tmp_path, {"best_hl_val_preds.jsonl": lines, "best_hl_val_preds_metrics.json": {"brief": {"mAP": 3.5}}})
    assert vb.evaluate(tmp_path, DEMO).metrics == vb.evaluate(LISTS, DEMO).metrics
    assert "best_hl_val_preds_metrics.json" in caplog.text


def test_a_folder_for_each_category_is_a_fold(real):
    result = vb.evaluate(ANSWERS / "b17-by-category", "tvsum", split="highlights")
    expected = json.loads((ANSWERS / "expected.json").read_text())["b17"]
    assert result.metrics == pytest.approx(expected, abs=1e-6) and result.held_out == "implied"
    assert vb.evaluate(ANSWERS / "b17-merged.jsonl", "tvsum", split="highlights").metrics == result.metrics


@pytest.mark.parametrize("name", ["{}.npz", "{}/scores_3.npz", "qfvs_{}.npz"])
def test_a_file_for_each_qfvs_video_is_a_fold(releases, tmp_path, name):
    qfvs = vb.load("qfvs")
    scores = random_scores(qfvs)
    for group in ("P01", "P02", "P03", "P04"):
        path = tmp_path / name.format(group[-1] if name.startswith("qfvs") else group)
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **{id: row for id, row in scores.items() if qfvs[id].group == group})
    result = vb.evaluate(tmp_path, qfvs)
    assert (len(result.folds), result.held_out) == (4, "implied")
    assert result.metrics == vb.evaluate(scores, qfvs, split="official").metrics


@pytest.mark.parametrize(
    ("files", "given", "path"),
    [
        ({"a.json": {"config": {"layers": [1, 2]}, "out": LISTS}}, "a.json", "out/{video}"),
        ({"a.json": {"method": "mine", "meta": {"lr": 1}, **LISTS}}, "a.json", "{video}"),
        ({f"{id}/p.json": row for id, row in LISTS.items()}, "", "{video}/p.json"),
        ({f"{id}.txt": "\n".join(map(str, row)) for id, row in LISTS.items()}, "", "{video}.txt"),
        ({"a.json": {id: dict(enumerate(row)) for id, row in LISTS.items()}}, "a.json", "{video}/{row}"),
    ],
)
def test_the_refusal_shows_a_path_that_works(tmp_path, files, given, path):
    source = written(tmp_path, files) / given
    with pytest.raises(vb.InputError) as error:
        vb.evaluate(source, DEMO)
    assert str(error.value).endswith(f"give column={path!r}.")
    assert vb.evaluate(source, DEMO, column=path).metrics == vb.evaluate(LISTS, DEMO).metrics


def test_a_declared_file_that_cannot_be_read_is_a_failed_answer(tmp_path):
    rows = {f"f{i + 1}": score for i, score in enumerate(LISTS["video_1"])}
    written(tmp_path, {"video_1.txt": rows, "video_2.txt": '{"f1": 3,', "video_3.txt": {"f1": 1, "f3": 2}})
    with pytest.raises(vb.InputError, match=r"2 failed answers: video_2 .*video_3 \(it has no row 2\)"):
        vb.evaluate(tmp_path, DEMO, column="{video}.txt/f{row}")
    assert vb.evaluate(tmp_path, DEMO, column="{video}.txt/f{row}", failed="flat").answers.failed == (
        "video_2",
        "video_3",
    )


@pytest.mark.parametrize("path", ["{vid}/scores", "../{video}.json", "{row}/a", "a//b", "**/{video}.json"])
def test_a_malformed_path_is_refused(tmp_path, path):
    with pytest.raises(vb.InputError, match="path"):
        vb.evaluate(written(tmp_path, {"a.json": LISTS}), DEMO, column=path)
