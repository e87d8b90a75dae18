"""Training on the CPU, and on a GPU where there is one."""

import json
import random

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.tiny_baselines import WIDTH, one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines import network
from vsumbench.baselines.models import find_model, model_names

pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])


def first_fold(folder, name):
    return json.loads((folder / name).read_text())["folds"][0]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("trained_on", ["auto", "cpu"])
def test_a_module_may_be_on_the_device_already(device, trained_on, lazy, tmp_path):
    layer = torch.nn.LazyLinear(1) if lazy else torch.nn.Linear(WIDTH, 1)
    module = torch.nn.Sequential(layer, torch.nn.Sigmoid()).to(device)
    options = {"split": one_fold(), "settings": {"epochs": 20, "learning_rate": 0.1}, "device": trained_on}
    assert vb.run(module, tiny_dataset(), tmp_path, **options).metrics["kendall"] > 0.4  # the first feature decides
    assert layer.weight.device.type == device
    scores = vb.load_checkpoint(tmp_path, module=module, device=device).predict(tiny_dataset().features()["v4"])
    np.testing.assert_allclose(scores, scores_in(tmp_path)[0]["v4"], atol=1e-4)


class Unrepeatable(vb.Network):
    """No two of its trainings are alike, as on a GPU. Only at the end does it choose the second epoch."""

    def __init__(self, settings, width):
        super().__init__(settings, width)
        self.layer = torch.nn.Linear(width, 1)

    def forward(self, batch):
        return self.layer(batch.features)[..., 0].sigmoid()

    def loss(self, batch):
        return {"loss": (self(batch) - random.SystemRandom().random()).square().mean()}

    def choose_epoch(self, curve):
        return 2 if len(curve) == 4 else 1


def test_the_record_is_of_the_weights_that_are_kept_though_training_does_not_repeat(device, tmp_path):
    settings = {"epochs": 4, "epoch": "loss", "learning_rate": 0.1}
    vb.run(Unrepeatable, tiny_dataset(), tmp_path, split=one_fold(), settings=settings, keep_epochs=True, device=device)
    assert first_fold(tmp_path, "run.json")["epoch"] == len(first_fold(tmp_path, "curves.json")["epochs"]) == 2
    second = vb.read_predictions(tmp_path / "epochs", epoch=2).folds[0]
    np.testing.assert_allclose(second["v4"], scores_in(tmp_path)[0]["v4"], atol=1e-6)


def test_every_network_trains_there_and_its_checkpoint_scores_alike_on_the_cpu(device, bert, tmp_path):
    # The contract's tests have every model on the CPU.
    for model in (
        ["logistic"]
        if device == "cpu"
        else [name for name in model_names() if find_model(name).uses_torch and find_model(name).learns()]
    ):
        vb.run(model, tiny_dataset(), tmp_path / model, split=one_fold(), device=device, **quick(model, bert))
        assert first_fold(tmp_path / model, "run.json")["device"] == device
        scores = vb.predict(tmp_path / model, tiny_dataset(), device="cpu").folds[None]["v4"]
        np.testing.assert_allclose(scores, scores_in(tmp_path / model)[0]["v4"], atol=2e-2, err_msg=model)


def test_the_metric_takes_scores_on_the_device(device):
    video, metric = vb.load("demo")["video_1"], vb.TorchMetric("demo").to(device)
    metric.update([video.id], torch.tensor(video.gtscore, device=device)[None], torch.tensor([video.n_steps]))
    assert metric.compute()["kendall"].item() == vb.evaluate({video.id: video.gtscore}, "demo").metrics["kendall"]


@pytest.mark.parametrize(
    ("model", "asked", "hardware", "large", "used"),
    [
        ("vasnet", "auto", True, True, "bfloat16"),
        ("vasnet", "auto", False, True, "float32"),
        ("vasnet", "auto", True, False, "float32"),
        ("vasnet", "float32", True, True, "float32"),
        ("vslstm", "auto", True, True, "float32"),
        *((model, "bfloat16", True, False, "bfloat16") for model in ("pgl-sum", "ca-sum", "dsnet")),
    ],
)
def test_the_precision_that_was_used_is_recorded(device, model, asked, hardware, large, used, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "has_bfloat16", lambda device: hardware)
    monkeypatch.setattr(network, "LARGE", 1 if large else 10**9)
    kind, seen = find_model(model), set()
    loss = kind.loss
    monkeypatch.setattr(kind, "loss", lambda *given: seen.add(torch.is_autocast_enabled(device)) or loss(*given))
    vb.run(model, tiny_dataset(), tmp_path, split=one_fold(), device=device, precision=asked, **quick(model, ""))
    assert first_fold(tmp_path, "run.json")["precision"] == used and seen == {used == "bfloat16"}
    scores = vb.predict(tmp_path, tiny_dataset(), device=device).folds[None]["v4"]
    np.testing.assert_allclose(scores, scores_in(tmp_path)[0]["v4"], atol=1e-5)


def test_bfloat16_is_refused_without_the_hardware(device, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "has_bfloat16", lambda device: False)
    with pytest.raises(vb.InputError, match="no bfloat16 instructions"):
        vb.run("logistic", tiny_dataset(), tmp_path, split=one_fold(), device=device, precision="bfloat16")


class Mirrored(Unrepeatable):
    """Trains on each video and on its negative, under the same key."""

    def epoch_items(self, examples):
        return [*examples, *(each.holding({"made-up": -each.features}) for each in examples)]

    def loss(self, batch):
        np.testing.assert_array_equal(batch.features[0].cpu(), batch.examples[0].features)
        return super().loss(batch)


def test_features_that_a_model_changes_are_not_taken_from_those_kept_for_all_epochs(device, tmp_path):
    settings = {"epochs": 2, "inputs": "raw"}
    assert vb.run(Mirrored, tiny_dataset(), tmp_path, split=one_fold(), settings=settings, device=device).metrics
