"""The runner as users meet it."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.made_up import community_h5, training_only_h5
from support.stand_in import CAPTIONS_WIDTH
from support.tiny_baselines import WIDTH, one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines.runs.experiment import run, train
from vsumbench.baselines.runs.predicting import load_checkpoint
from vsumbench.modeling import devices
from vsumbench.store.writer import save_features


def record(folder, name="run.json"):
    return json.loads((folder / name).read_text())


def test_a_run_is_scored_again_from_its_folder(cli, tmp_path):
    shown = cli("run", "ridge", "-d", "demo", "-o", tmp_path, "--set", "penalty=3")
    scored = json.loads(cli("score", tmp_path, "-d", "demo", "--split", tmp_path / "split.json", "--json").out)
    assert f"{scored['metrics']['kendall']:.4f}" in shown.out and "SYNTHETIC" in shown.out and "(5/5)" in shown.err
    assert record(tmp_path)["metrics"] == scored["metrics"] and record(tmp_path)["versions"]["numpy"] == np.__version__
    written, split = record(tmp_path, "predictions.json"), vb.load_split("canonical", "demo")
    assert written["meta"] == {} and written["provenance"] == {
        **{"method": "ridge", "features": "synthetic", "seed": 0, "preset": "paper", "split": "canonical"},
        **{"epoch": "none", "settings": {"penalty": 3}, "synthetic": True, "split_digest": split.digest},
        "features_digest": vb.load("demo").features().digest,
        "features_origin": vb.load("demo").features().origin,
    }
    assert [set(fold["seen"]) for fold in written["folds"]] == [set(fold.training) for fold in split.folds]
    assert all(np.float32(score) == score for score in next(iter(scores_in(tmp_path)[0].values())))


def test_seeds_have_folders_and_more_can_be_added(cli, tmp_path):
    assert "spread over seeds (s.d.)" in cli("run", "position", "-d", "demo", "-o", tmp_path, "--seeds", 2).out
    assert "2" in json.loads(cli("run", "position", "-d", "demo", "-o", tmp_path, "--seed", 2, "--json").out)["seeds"]
    assert [record(folder)["config"]["seed"] for folder in sorted(tmp_path.iterdir())] == [0, 1, 2]
    with pytest.raises(vb.InputError, match="folders in it: seed0, seed1"):
        load_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rigde"], "Did you mean 'ridge'"),
        (["ridge", "--preset", "tiny"], "--preset"),
        (["ridge", "--set", "penalti=1"], "Did you mean 'penalty'"),
        (["ridge", "--set", "penalty"], "NAME=VALUE"),
        (["ridge", "--set", "penalty=nan"], "penalty"),
        (["ridge", "--features", "rgb"], "no features named"),
        (["ridge", "--submit"], "synthetic"),
        (["ridge", "--boards", "x"], "Add --submit"),
        (["transformer", "--set", "heads=7"], "multiple of heads"),
        (["transformer", "--device", "cuda:99"], "no device 'cuda:99'"),
        (["sspvs", "--set", "stages=4"], "stages"),
        (["sspvs", "--set", "pretrained=nowhere"], "nowhere is not there"),
        (["dr-dsn", "--set", "epoch=validation"], "epoch"),
        (["ddpm", "--set", "start=noise", "--set", "steps=0"], "needs steps"),
    ],
)
def test_bad_arguments_write_nothing(cli, tmp_path, arguments, message):
    assert message in cli("run", *arguments, "-d", "demo", "-o", tmp_path / "out", code=2).err
    assert not (tmp_path / "out").exists()


def test_another_run_or_other_files_in_the_folder_are_refused(tmp_path):
    def ridge(dataset=None, **options):
        run("ridge", dataset or tiny_dataset(), tmp_path, split=one_fold(), **options)
        return scores_in(tmp_path)

    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(vb.InputError, match=r"holds notes\.txt"):
        ridge(replace=True)
    (tmp_path / "notes.txt").unlink()
    first = ridge()
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(vb.InputError, match=r"penalty was 10\.0, not 1\.0"):
        ridge(settings={"penalty": 1})
    with pytest.raises(vb.InputError, match="data_digest differs"):
        ridge(tiny_dataset(flipped=["v0"]))
    assert ridge() == first != ridge(settings={"penalty": 1}, replace=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_epoch_is_chosen_on_validation_videos(tmp_path):
    def transformer(name, split, flipped=(), **settings):
        options = quick("transformer", "", **{"epochs": 12, "learning_rate": 0.01, "schedule": "constant"} | settings)
        run("transformer", tiny_dataset(flipped=flipped), tmp_path / name, split=split, **options)
        return tmp_path / name

    # The validation video's labels are upside down, so learning makes it worse.
    chosen = transformer("chosen", one_fold(train="012", validation="3"), ["v3"], epoch="validation")
    curve = [row["validation"] for row in record(chosen, "curves.json")["folds"][0]["epochs"]]
    epoch = record(chosen)["folds"][0]["epoch"]
    assert (
        epoch == 1 + np.argmax(curve) < 12
        and vb.read_predictions(chosen).provenance.epoch_label == "chosen on validation"
    )
    assert scores_in(chosen) == scores_in(transformer("stopped", one_fold(train="012"), epochs=epoch))
    # With the last epoch, validation videos are training videos; and a split without any has them drawn.
    last = transformer("last", one_fold(train="012", validation="3"), epochs=1)
    assert scores_in(last) == scores_in(transformer("all", one_fold(), epochs=1))
    drawn = transformer("drawn", one_fold(), epochs=1, epoch="validation")
    assert "validation" in record(drawn, "curves.json")["folds"][0]["epochs"][0]


def test_dr_dsn_raises_its_reward(tmp_path):
    train("dr-dsn", "demo", tmp_path, preset="small")
    rewards = [row["reward"] for row in record(tmp_path, "curves.json")["folds"][0]["epochs"]]
    assert rewards[-1] > rewards[0] + 0.02


def own(width):
    return torch.nn.Sequential(torch.nn.Linear(width, 1), torch.nn.Sigmoid())


def test_a_job_on_a_gpu_leaves_the_callers_generators_as_they_were(monkeypatch):
    states = {0: "first", 1: "second"}  # two stand-in GPUs
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(states))
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, index: states.update({index: state}))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: states.update(dict.fromkeys(states, seed)))
    with devices.torch_session(7, "cuda:1", 1):
        assert states[1] == 7
    assert states == {0: "first", 1: "second"}


def test_a_job_computes_with_no_denormals_and_the_caller_keeps_them():
    least = torch.tensor(torch.finfo(torch.float32).smallest_normal)
    with devices.torch_session(0, "cpu", 1):
        with devices.torch_session(1, "cpu", 1):
            pass
        assert (least / 2).item() == 0
    assert (least / 2).item() == 2.0**-127


def test_a_users_module(tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    done = run(own, "demo", tmp_path, settings={"epochs": 3, "learning_rate": 0.02}, name="linear")
    assert done.metrics["kendall"] > 0.4 and record(tmp_path, "predictions.json")["provenance"]["method"] == "linear"
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()
    file, (id, scores) = tmp_path / "checkpoints" / "fold0.safetensors", next(iter(scores_in(tmp_path)[0].items()))
    assert load_checkpoint(file, module=own).predict(vb.load("demo").features()[id]).tolist() == scores
    with pytest.raises(vb.InputError, match="module=YourModule"):
        load_checkpoint(file).predict(np.ones((3, 32)))


def test_a_module_is_copied(tmp_path):
    class Mine(torch.nn.Linear): ...

    module, options = Mine(WIDTH, 1), {"split": one_fold(), "settings": {"epochs": 1, "output": "logits"}}
    weights = module.weight.clone()
    run(module, tiny_dataset(), tmp_path, **options)
    assert torch.equal(module.weight, weights)
    with pytest.raises(vb.InputError, match="cannot be sent to workers"):
        run(module, tiny_dataset(), tmp_path, workers=2, **options)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (lambda width: torch.nn.Linear(width, 1), "outside 0 to 1"),
        (lambda width: torch.nn.Linear(width, 2), "not a score for each row"),
        (lambda width: torch.nn.LSTM(width, 1), "gave a tuple"),
        (lambda width: torch.nn.Sigmoid(), "with parameters"),
        (3, "A model is a name"),
    ],
)
def test_a_wrong_module_is_named_before_training(tmp_path, module, message):
    with pytest.raises(vb.InputError, match=message):
        run(module, "demo", tmp_path)


def test_a_diverging_model_is_an_error(tmp_path):
    with pytest.raises(vb.VsumbenchError, match="Lower learning_rate"):
        run("transformer", tiny_dataset(), tmp_path, split=one_fold(), **quick("transformer", "", learning_rate=1e30))


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_an_accelerator_is_preferred(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert (devices.choose_device("auto"), devices.choose_device("cpu")) == (expected, "cpu")


def test_without_torch(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from vsumbench.cli.main import main; main(sys.argv[1:])"
    for model, code, message in (("position", 0, "Signature"), ("transformer", 2, "pip install '.[baselines]'")):
        command = [sys.executable, "-c", script, "run", model, "-d", "demo", "-o", tmp_path / model]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == code and message in done.stdout + done.stderr


def test_training_on_one_dataset_and_predicting_on_another(cli, tmp_path):
    for name, seed, width in (("first", 0, 4), ("second", 1, 4), ("wider", 2, 5)):
        vb.get_data(name, community_h5(tmp_path / name / "pool.h5", seed=seed, width=width))
    model, out = tmp_path / "model", tmp_path / "out.json"
    assert "saw 6 videos" in cli("train", "ridge", "-d", "first", "-o", model).out
    assert "every one of these videos" in cli("predict", model, "-d", "first", "-o", out, code=2).err
    assert "width 4" in cli("predict", model, "-d", "wider", "-o", out, code=2).err
    cli("predict", model, "-d", "second", "-o", out)
    assert vb.evaluate(out, "second").scored_videos == 6 and vb.read_predictions(out).provenance.trained_on == (
        "first",
    )
    cli("predict", model, "-d", "second", "-o", out)
    out.write_text("mine")
    assert "exists" in cli("predict", model, "-d", "second", "-o", out, code=2).err
    cli("predict", model, "-d", "first", "-o", out, "--include-seen", "--replace")
    assert vb.read_predictions(out).provenance.includes_seen


def test_rows_at_listed_frames_and_features_of_another_recipe(tmp_path):
    dataset = vb.get_data("mine", community_h5(tmp_path / "pool.h5"))
    base = vb.TimeBase("listed", listed={id: np.array([0, 100, 450]) for id in dataset.ids})
    for name, recipe in (("one", {"model": "a"}), ("alike", {"model": "a"}), ("other", {"model": "b"}), ("bare", {})):
        arrays = ((id, dataset.features("pool")[id][:3]) for id in dataset.ids)
        save_features(dataset, name, arrays, origin="test", time_base=base, recipe=recipe)
    done = run("ridge", "mine", tmp_path / "run", features="one")
    assert vb.evaluate(tmp_path / "run", "mine", split="canonical").metrics == done.metrics
    checkpoint = load_checkpoint(tmp_path / "run")
    folds = [load_checkpoint(file).predict(np.eye(4)) for file in checkpoint.files]
    np.testing.assert_allclose(checkpoint.predict(np.eye(4)), np.mean(folds, axis=0), atol=1e-6)
    assert vb.predict(checkpoint, dataset, features="alike", include_seen=True).folds[None]
    for name, message in (("other", "differ in model"), ("bare", "has no recipe")):
        with pytest.raises(vb.InputError, match=message):
            vb.predict(checkpoint, dataset, features=name, include_seen=True)


def test_a_damaged_or_foreign_checkpoint_is_named(tmp_path):
    [file] = train("ridge", tiny_dataset(), tmp_path).files
    whole = file.read_bytes()
    for content in (
        b"",
        whole[:-9],
        b"\x80\x04pickle",
        whole.replace(b"vsumbench-checkpoint", b"somebodys-checkpoint"),
    ):
        file.write_bytes(content)
        with pytest.raises(vb.InputError, match=r"all\.safetensors is"):
            load_checkpoint(tmp_path)


def test_submitting(cli, tmp_path):
    vb.get_data("mine", community_h5(tmp_path / "pool.h5"))
    boards, command = (
        ["--boards", tmp_path / "boards"],
        ["run", "ridge", "-d", "mine", "-o", tmp_path / "run", "--submit"],
    )
    cli("leaderboard", "new", "ours", "-d", "mine", "--split", "canonical", *boards)
    assert "No board" in cli(*command, *boards, "--split", "canonical-seed1", code=2).err
    assert not (tmp_path / "run").exists()
    assert "Added: ridge" in cli(*command, *boards).err
    cli("leaderboard", "new", "twin", "-d", "mine", "--split", "canonical", *boards)
    assert "Name one with --board" in cli(*command, *boards, code=2).err
    assert "twin does not have" in cli(*command, *boards, "--board", "twin", "--split", "canonical-seed1", code=2).err
    assert "on twin" in cli(*command, *boards, "--board", "twin").err
    cli("leaderboard", "check", *boards)


@pytest.mark.parametrize(
    ("model", "dataset", "features", "expected", "within"),
    [
        ("position", "tvsum", "captions", (0.592, 0.093, 0.120), 6e-4),
        ("position", "summe", "captions", (0.379, 0.008, 0.013), 6e-4),
        ("ridge", "tvsum", "captions", (0.591, 0.169, 0.218), 6e-4),
        ("ridge", "summe", "captions", (0.394, -0.013, -0.017), 6e-4),
        ("ridge", "tvsum", "rgb", (0.593, 0.206, 0.268), 3e-3),  # labels can be put on 2-second rows in several ways
    ],
)
def test_figures_of_an_independent_implementation(real, tmp_path, model, dataset, features, expected, within):
    metrics = run(model, dataset, tmp_path, split="sspvs", features=features).metrics
    assert [metrics[name] for name in ("f1", "kendall", "spearman")] == pytest.approx(expected, abs=within)


@pytest.mark.parametrize(("setting", "videos"), [("augmented", 159), ("transfer", 139)])
def test_settings_across_datasets(stand_in, cli, tmp_path, setting, videos):
    options = ["-d", "summe", "--features", "captions", "--split"]
    refusal = cli("run", "ridge", *options, setting, "-o", tmp_path / "whole", code=2).err
    assert "trains on ovp, youtube" in refusal and f"--split {setting}-without-ovp-youtube" in refusal
    cli("run", "ridge", *options, f"{setting}-without-ovp-youtube", "-o", tmp_path / "part")
    for name in ("ovp", "youtube"):
        vb.get_data(name, training_only_h5(tmp_path / f"{name}_captions.h5", name, width=CAPTIONS_WIDTH))
    cli("run", "ridge", *options, setting, "-o", tmp_path / "whole")
    assert len(load_checkpoint(tmp_path / "whole" / "checkpoints" / "fold0.safetensors").seen_videos) == videos
    assert record(tmp_path / "part")["signature"] != record(tmp_path / "whole")["signature"]


@pytest.mark.parametrize("model", ["ddpm", "sspvs-text"])
def test_training_videos_with_neither_annotators_nor_text(bert, tmp_path, model):
    vb.get_data("ovp", training_only_h5(tmp_path / "made-up.h5", "ovp", width=WIDTH))
    split = vb.Split("mine", "tiny", (vb.Fold(("ovp/video_1", "ovp/video_2"), (), ("tiny/v0",)),))
    run(model, tiny_dataset(), tmp_path / "run", split=split, **quick(model, bert))
    assert load_checkpoint(tmp_path / "run").seen_videos == {"ovp/video_1", "ovp/video_2"}
