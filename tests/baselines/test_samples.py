"""Files as the first release wrote them, from synthetic data. Every later release must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.tiny_baselines import one_fold, quick, tiny_dataset
from vsumbench.baselines.checkpoint import TrainingRecord
from vsumbench.baselines.model import FoldJob
from vsumbench.baselines.runs.configured import configure_model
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
    job = FoldJob(TrainingRecord.model_construct(), (), progress_file=SAMPLES / "progress.safetensors")
    assert network.fit(job).curve[0]["loss"] > 0


def test_a_checkpoint_of_version_1_learns_its_split_from_its_folder():
    provenance = vb.load_checkpoint(SAMPLES / "run").provenance
    assert (provenance.method, provenance.split, provenance.split_digest) == ("transformer", "mine", one_fold().digest)
    assert provenance.settings["epochs"] == 2 and set(provenance.seen[None]) == set(one_fold().folds[0].training)


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_of_the_first_release_is_given_again(tmp_path, finished):
    folder = shutil.copytree(SAMPLES / "run", tmp_path / "run")
    record = read_record(folder)
    if not finished:
        (folder / "predictions.json").unlink()
        (folder / "run.json").write_text(json.dumps(record | {"complete": False}))
    done = vb.run("transformer", tiny_dataset(), folder, split=one_fold(), **quick("transformer", ""))
    assert done.metrics["kendall"] == pytest.approx(record["metrics"]["kendall"]) and read_record(folder)["complete"]
    weights = Path("checkpoints", "fold0.safetensors")
    assert (folder / weights).read_bytes() == (SAMPLES / "run" / weights).read_bytes()


def test_a_run_with_checkpoints_of_version_2():
    folder = SAMPLES / "run-2"
    checkpoint = vb.load_checkpoint(folder)
    assert (checkpoint.provenance.method, checkpoint.provenance.split) == ("Sample", "mine")
    assert checkpoint.seen_among(tiny_dataset("other", youtube_ids={"v5": "abc"})) == ["v5"]
    expected = vb.read_predictions(folder).folds[0]["v4"]
    np.testing.assert_allclose(vb.predict(checkpoint, tiny_dataset()).folds[None]["v4"], expected, atol=1e-6)


def test_a_tuned_run_of_the_second_release_keeps_its_record_and_can_be_continued(tmp_path):
    folder = shutil.copytree(SAMPLES / "tuned-0.2.0", tmp_path / "run")
    stored, predicted = vb.read_predictions(folder), vb.predict(folder, tiny_dataset())
    assert stored.provenance.to_dict().items() <= predicted.provenance.to_dict().items()
    assert predicted.provenance.seen[None] == {key: sorted(marks) for key, marks in stored.provenance.seen[0].items()}
    np.testing.assert_allclose(predicted.folds[None]["v4"], stored.folds[0]["v4"], atol=1e-6)

    figures, options = read_record(folder)["metrics"], {"split": one_fold(train="012", validation="3"), "seed": 3}
    with pytest.raises(vb.InputError, match="resume=True"):
        vb.tune("ridge", tiny_dataset(), folder, {"penalty": [0.1, 10]}, **options)
    done = vb.tune("ridge", tiny_dataset(), folder, {"penalty": [0.1, 10]}, resume=True, **options)
    assert (done.name, done.metrics) == ("Tuned", pytest.approx(figures))


@pytest.mark.parametrize("model", ["vasnet", "vslstm", "pgl-sum", "ca-sum", "dsnet"])
def test_a_network_of_the_second_release_keeps_its_scores(model):
    expected = json.loads((SAMPLES / "networks-0.2.0" / "scores.json").read_text())[model]
    checkpoint = vb.load_checkpoint(SAMPLES / "networks-0.2.0" / f"{model}.safetensors")
    np.testing.assert_allclose(checkpoint.predict(FEATURES), expected, atol=1e-6)


def test_a_run_of_the_second_release_continues_with_the_settings_that_it_had(tmp_path):
    folder = shutil.copytree(SAMPLES / "networks-0.2.0" / "run", tmp_path / "run")
    options = {"split": one_fold(), "preset": "small", "resume": True}
    with pytest.raises(vb.InputError, match="norm was torch, not sample"):
        vb.run("vasnet", tiny_dataset(), folder, settings={"epochs": 2, "hidden": 4}, **options)
    done = vb.run("vasnet", tiny_dataset(), folder, settings={"epochs": 2, "hidden": 4, "norm": "torch"}, **options)
    assert done.metrics == pytest.approx(read_record(SAMPLES / "networks-0.2.0" / "run")["metrics"])
