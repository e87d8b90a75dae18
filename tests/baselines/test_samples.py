"""Files as the first release wrote them, from synthetic data. Every later release must open them."""

import json
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.tiny_baselines import one_fold, quick, tiny_dataset
from vsumbench.baselines.model import Task
from vsumbench.baselines.models import configure_model
from vsumbench.core.text import Text
from vsumbench.formats.run_folder import read_record

SAMPLES = Path(__file__).parents[1] / "samples" / "baselines"
SCORES = json.loads((SAMPLES / "scores.json").read_text())
FEATURES = SCORES.pop("features")


@pytest.mark.parametrize("model", SCORES)
def test_a_checkpoint_still_gives_its_scores(model):
    checkpoint = vb.load_checkpoint(SAMPLES / ("run" if model == "transformer" else f"{model}.safetensors"))
    scores = checkpoint.predict(FEATURES, Text(query="cycling", title="a video"))
    # DDPM's noise comes from torch's generator, whose stream may differ between processors.
    np.testing.assert_allclose(scores, SCORES[model], atol=0.05 if model == "ddpm" else 1e-4)


def test_a_runs_folder():
    record, folder = read_record(SAMPLES / "run"), SAMPLES / "run"
    result = vb.evaluate(folder, tiny_dataset(), split=folder / "split.json")
    assert result.metrics["kendall"] == pytest.approx(record["metrics"]["kendall"])
    assert [row["epoch"] for row in json.loads((folder / "curves.json").read_text())["folds"][0]["epochs"]] == [1, 2]


def test_a_pretrained_encoder(tmp_path):
    options = quick("sspvs-text", "bert", crop=64, pretrained=SAMPLES / "pretraining.safetensors")
    vb.run("sspvs-text", tiny_dataset(), tmp_path, split=one_fold(), **options)
    assert "web/v5" in vb.load_checkpoint(tmp_path).seen_videos


def test_an_unfinished_training():
    network = configure_model("transformer", **quick("transformer", "", epochs=1)).create(5, None)
    assert network.fit(Task((), progress_file=SAMPLES / "progress.safetensors")).curve[0]["loss"] > 0
