"""A user's class, several feature sets, large folds, and every epoch's scores."""

import itertools
import json
import logging
import types

import numpy as np
import pytest

import vsumbench as vb
from support.tiny_baselines import one_fold, quick, scores_in, stored, tiny_dataset
from vsumbench.baselines import network
from vsumbench.baselines.feature_sets import FeatureSets
from vsumbench.baselines.runs import folds
from vsumbench.store.writer import save_features

SOURCE = """
import torch
import vsumbench as vb

class Net(vb.Network):
    by_name = True

    class Settings(vb.TrainingSettings):
        power: int = 2
        epochs: int = 2
        batch_size: int = 3

    def __init__(self, settings, widths):
        super().__init__(settings, widths)
        self.heads = torch.nn.ModuleDict({name: torch.nn.Linear(width, 1) for name, width in widths.items()})

    def forward(self, batch):
        return sum(head(batch.input(name)) for name, head in self.heads.items())[..., 0].sigmoid()

    def loss(self, batch):
        error = (self(batch) - batch.target).abs()[batch.mask]
        return {"loss": (error**self.settings.power).mean(), "worst": error.max()}
"""


def with_coarse_features(offset=0):
    """A second set, with a row for every 20 frames that holds its own number."""
    dataset = vb.load("tiny")
    rows = {v.id: np.arange(-(-v.n_frames // 20), dtype=np.float32)[:, None] * [1, -1] + offset for v in dataset}
    rows = {id: np.add(values, [0, 100 * int(id[1:])]).astype(np.float32) for id, values in rows.items()}
    save_features(dataset, "coarse", rows.items(), origin="test", time_base=vb.TimeBase("frame", 20), replace=True)
    return vb.load("tiny")


@pytest.fixture
def two_sets():
    stored(tiny_dataset())
    return with_coarse_features()


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(SOURCE)
    return f"{tmp_path / 'model.py'}:Net"


def test_a_class_in_a_file_is_the_equal_of_a_baseline(two_sets, model, cli, tmp_path):
    options = {"split": one_fold(), "features": "made-up,coarse", "settings": {"power": 1}}
    done = vb.run(model, two_sets, tmp_path / "run", **options)
    record = done.result.provenance
    assert (record.method, record.features, done.result.held_out) == ("Net", "made_up,coarse", "checked")
    assert record.settings == {"power": 1, "epochs": 2, "batch_size": 3}
    assert "worst" in json.loads((tmp_path / "run" / "curves.json").read_text())["folds"][0]["epochs"][0]

    predict = ("predict", tmp_path / "run", "-d", "tiny", "-o", tmp_path / "predictions.json")
    assert "--model FILE.py:CLASS" in cli(*predict, code=2).err
    cli(*predict, "--model", model)
    assert scores_in(tmp_path) == scores_in(tmp_path / "run")

    vb.run(model, two_sets, tmp_path / "workers", seed=[0, 1], workers=2, **options)
    assert scores_in(tmp_path / "workers" / "seed0") == scores_in(tmp_path / "run")

    (tmp_path / "model.py").write_text(SOURCE + "# A comment changes nothing.")
    vb.run(model, two_sets, tmp_path / "run", **options)
    (tmp_path / "model.py").write_text(SOURCE.replace(".mean()", ".sum()"))
    with pytest.raises(vb.InputError, match="code_digest differs"):
        vb.run(model, two_sets, tmp_path / "run", **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Net", "class Other", "It defines: Other"),
        ("[..., 0].sigmoid()", "[..., 0] - 9", "one score from 0 to 1"),
        ("batch.input(name)", "batch.input('depth')", "depth"),
    ],
)
def test_a_faulty_class_is_explained(old, new, message, model, tmp_path):
    (tmp_path / "model.py").write_text(SOURCE.replace(old, new))
    with pytest.raises(vb.InputError, match=message):
        vb.run(model, tiny_dataset(), tmp_path / "run", split=one_fold())


def test_later_sets_are_averaged_onto_the_rows_of_the_first(two_sets, tmp_path):
    example = FeatureSets.of(two_sets, "made-up, coarse").example("v0")
    # Frames 15 to 29 are 5 of coarse row 0 and 10 of row 1; frames 30 to 44 are 10 of row 1 and 5 of row 2.
    assert example.input("coarse")[:4, 0] == pytest.approx([0, 2 / 3, 4 / 3, 2])
    assert np.linalg.norm(example.features[1:], axis=1) == pytest.approx(2**0.5)

    vb.run("ridge", two_sets, tmp_path, split=one_fold(), features=["made-up", "coarse"])
    with pytest.raises(vb.InputError, match="not the same sets"):
        vb.predict(tmp_path, two_sets, features="made-up")
    with pytest.raises(vb.InputError, match="'coarse' of tiny holds other values"):
        vb.predict(tmp_path, with_coarse_features(offset=1))
    with pytest.raises(vb.InputError, match="names a set twice"):
        FeatureSets.of(two_sets, "coarse,coarse")


def test_a_fold_that_waits_on_disk_is_the_same_fold(two_sets, monkeypatch, tmp_path):
    options = {"split": one_fold(), "features": "made-up,coarse", **quick("transformer", "")}
    vb.run("transformer", two_sets, tmp_path / "memory", **options)
    monkeypatch.setattr(folds, "MOST_IN_MEMORY", 1)
    vb.run("transformer", two_sets, tmp_path / "disk", **options)
    assert scores_in(tmp_path / "disk") == scores_in(tmp_path / "memory")
    vb.run("transformer", two_sets, tmp_path / "memory", **options)  # not refused as another run


def test_every_epochs_scores_change_no_result(tmp_path):
    def run(name, epochs, **options):
        settings = quick("transformer", "", epochs=epochs, schedule="constant")
        vb.run("transformer", tiny_dataset(), tmp_path / name, split=one_fold(), **settings, **options)
        return scores_in(tmp_path / name)

    assert run("kept", 3, keep_epochs=True) == run("plain", 3)
    second = vb.read_predictions(tmp_path / "kept" / "epochs", epoch=2)
    assert [second.folds[0]] == run("two", 2)
    card = vb.score(tmp_path / "kept" / "epochs", tiny_dataset(), split=one_fold())
    assert (
        card.result.metrics == vb.evaluate(tmp_path / "kept", tiny_dataset()).metrics and "best-on-test" in card.epochs
    )
    run("kept", 1, replace=True)
    assert not (tmp_path / "kept" / "epochs").exists()


@pytest.fixture
def racing_clock(monkeypatch):
    """An hour passes whenever the training reads the time."""
    clock = itertools.count(0, 3600)
    monkeypatch.setattr(network, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))


def test_a_long_run_says_so_and_names_the_small_preset(racing_clock, caplog, tmp_path):
    with caplog.at_level(logging.INFO, "vsumbench"):
        vb.run("logistic", tiny_dataset(), tmp_path, split=one_fold(), settings={"epochs": 2}, seed=[0, 1])
    [line] = [message for message in caplog.messages if "At this pace" in message]
    assert "hours" in line and "preset='small'" in line


def test_ddpms_time_is_not_told_from_the_pace_of_its_start(racing_clock, caplog, tmp_path):
    with caplog.at_level(logging.INFO, "vsumbench"):
        vb.run("ddpm", tiny_dataset(), tmp_path, split=one_fold(), **quick("ddpm", ""))
    [said] = [index for index, message in enumerate(caplog.messages) if "At this pace" in message]
    assert said > max(index for index, message in enumerate(caplog.messages) if "DR-DSN: epoch" in message)


def test_run_takes_a_protocol(cli, tmp_path):
    shown = cli("run", "ridge", "-d", "demo", "--protocol", "csta", "-o", tmp_path, "--json").out
    expected = vb.evaluate(tmp_path, "demo", protocol="csta")
    assert json.loads(shown)["mean_over_seeds"] == expected.metrics
    assert json.loads(shown)["signature"] == expected.signature and expected.signature.protocol == "csta.v1"


@pytest.mark.parametrize("model", ["pgl-sum", "ca-sum", "dsnet", "csta", "kernel-ridge"])
def test_a_released_method_is_tuned_on_two_sets(two_sets, tmp_path, bert, model):
    grid = {"penalty": [0.1, 10]} if model == "kernel-ridge" else {"learning_rate": [1e-4, 1e-2]}
    options = quick(model, bert) | {"features": "made-up,coarse", "split": one_fold(train="012", validation="3")}
    assert len(vb.tune(model, two_sets, tmp_path, grid, **options).validation[0]) == 2
    predicted = vb.predict(tmp_path, two_sets).folds[None]
    np.testing.assert_allclose(predicted["v4"], scores_in(tmp_path)[0]["v4"], atol=1e-6)
