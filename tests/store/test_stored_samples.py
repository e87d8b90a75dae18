"""Files that a release wrote (from synthetic data) must open in every later one. Add samples; never rewrite them."""

import json
import shutil
from pathlib import Path

import datasets
import numpy as np
import pytest

import vsumbench as vb

SAMPLES = Path(__file__).parents[1] / "samples" / "data"


@pytest.mark.parametrize("source", ["store-v1", "export-v1.h5"])
def test_data_split_and_predictions_still_give_their_result(cli, home, source):
    if source == "store-v1":
        shutil.copytree(SAMPLES / source, home, dirs_exist_ok=True)
    else:
        vb.get_data("sample", SAMPLES / source)
    cli("data", "verify")
    sample, stored = vb.load("sample"), json.loads((SAMPLES / "result-v1.json").read_text())
    result = vb.evaluate(SAMPLES / "predictions-v1.json", sample, split=SAMPLES / "split-v1.json")
    assert (result.signature, result.metrics) == (stored["signature"], pytest.approx(stored["metrics"]))
    assert sample["video_1"].raw_text.title == "A synthetic video"
    exported = datasets.load_dataset(str(SAMPLES / "export-v1"), cache_dir=str(home / "hf")).with_format("numpy")
    np.testing.assert_equal(sample.features()["video_2"], exported["train"][1]["features"])


def test_a_users_dataset_under_a_name_that_is_now_built_in_opens_whole(cli, home, tmp_path):
    """0.1.0 imported this synthetic h5, in Mr.HiSum's layout, and scored it."""
    shutil.copytree(SAMPLES / "store-v1-mrhisum", home, dirs_exist_ok=True)
    mine, stored = vb.load("mrhisum"), json.loads((home / "result.json").read_text())
    scores = {video.id: mine.features()[video.id][:, 0] + video.gtscore for video in mine}
    result = vb.evaluate(scores, "mrhisum", split="canonical")
    assert (result.signature, result.metrics) == (stored["signature"], pytest.approx(stored["metrics"]))

    assert "official" not in cli("split", "list", "--dataset", "mrhisum").out
    listed = {each["name"]: each for each in json.loads(cli("data", "list", "--json").out)["datasets"]}
    assert (listed["mrhisum"]["videos"], listed["mrhisum"]["downloadable"]) == (5, [])
    with pytest.raises(vb.MissingDataError, match="mrhisum has no binary_summary"):
        mine.require("binary_summary")
    copy = vb.get_data("copy", vb.export("mrhisum", tmp_path / "copy.h5"))
    assert vb.evaluate(scores, copy).metrics == vb.evaluate(scores, mine).metrics
