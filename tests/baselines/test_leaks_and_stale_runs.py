"""Training videos that pass for test videos, and run folders that pass for another run's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import vsumbench as vb
from support.made_up import community_h5, write_h5

QUICK = {"split": "canonical-2fold", "settings": {"epochs": 1}}


def tree_of(path):
    with h5py.File(path) as file:
        return {key: {name: values[()] for name, values in video.items()} for key, video in file.items()}


def renamed(path, target, without=()):
    videos = [{n: v for n, v in video.items() if n not in ("video_name", *without)} for video in tree_of(path).values()]
    return write_h5(target, {f"clip{index}": video for index, video in enumerate(videos)})


def with_text(name, folder):
    texts = {id: {"title": f"a video{' cook' * index}"} for index, id in enumerate(vb.load(name).ids)}
    (folder / "text.json").write_text(json.dumps(texts))
    vb.add_text(name, folder / "text.json")


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def mine(tmp_path):
    path = community_h5(tmp_path / "mine" / "pool.h5")
    vb.get_data("mine", path)
    return path


@pytest.fixture
def encoder_options(tmp_path):
    from support.tiny_baselines import save_bert

    return {"preset": "small", "settings": {"bert": save_bert(tmp_path / "bert"), "epochs": 1}}


@pytest.mark.parametrize("new_keys", [False, True])
@pytest.mark.parametrize(("trained", "tested"), [("alt", "summe"), ("summe", "alt")])
def test_a_copy_of_a_benchmark_has_the_same_videos(stand_in, stand_in_data, cli, tmp_path, new_keys, trained, tested):
    source = stand_in_data / "h5" / "summe_captions.h5"
    vb.get_data("alt", renamed(source, tmp_path / source.name) if new_keys else source)
    cli("train", "ridge", "-d", trained, "-o", tmp_path / "model")
    refusal = cli("predict", tmp_path / "model", "-d", tested, "-o", tmp_path / "out.json", code=2).err
    assert "every one of these videos" in refusal and "--include-seen" in refusal
    assert vb.predict(tmp_path / "model", tested, include_seen=True).provenance.includes_seen


@pytest.mark.parametrize("without", [(), ("gtscore", "user_summary")])
def test_a_copy_of_an_own_dataset_has_the_same_videos(mine, tmp_path, without):
    vb.get_data("copy", renamed(mine, tmp_path / "pool.h5", without))
    with pytest.raises(vb.InputError, match=r"every one of these videos.*include_seen=True"):
        vb.predict(vb.train("ridge", "mine", tmp_path / "model"), "copy")


def test_an_encoder_that_saw_a_copy_is_refused(mine, tmp_path, encoder_options):
    vb.get_data("copy", renamed(mine, tmp_path / "pool.h5"))
    with_text("copy", tmp_path)
    encoder_options["settings"]["pretrained"] = vb.pretrain("copy", tmp_path / "encoder", **encoder_options).folder
    with pytest.raises(vb.InputError, match="it saw the test videos mine/"):
        vb.run("sspvs", "mine", tmp_path / "run", **encoder_options)


@pytest.mark.parametrize("without", [(), ("gtscore", "user_summary")])
def test_pretraining_leaves_out_a_copy_of_a_benchmark(stand_in, stand_in_data, tmp_path, encoder_options, without):
    vb.get_data("alt", renamed(stand_in_data / "h5" / "summe_captions.h5", tmp_path / "summe_captions.h5", without))
    with_text("alt", tmp_path)
    with pytest.raises(vb.MissingDataError, match="alt has 0"):
        vb.pretrain("alt", tmp_path / "encoder", **encoder_options)


def test_the_audit_and_a_run_agree_on_a_copy(mine, cli, tmp_path):
    vb.get_data("copy", renamed(mine, tmp_path / "pool.h5"))
    split = vb.Split("leaky", "mine", (vb.Fold(("copy/clip0", "mine/video_2"), (), ("mine/video_1",)),))
    assert vb.audit_split(split, "mine").leaks == {0: ["mine/video_1"]}
    with pytest.raises(vb.InputError, match="leaks"):
        vb.run("ridge", "mine", tmp_path / "run", split=split)


def test_ddpm_inherits_what_its_start_saw(mine, tmp_path):
    vb.get_data("other", community_h5(tmp_path / "pool.h5", seed=1))
    start, options = tmp_path / "start.json", {"split": "canonical-2fold", "preset": "small"}
    predictions = vb.predict(vb.train("ridge", "other", tmp_path / "model"), "mine")
    vb.write_predictions(predictions, start)
    vb.run("ddpm", "mine", tmp_path / "run", settings={"start": start, "steps": 0}, **options)
    assert "other/video_1" in vb.load_checkpoint(tmp_path / "run").seen_videos
    provenance = vb.read_predictions(tmp_path / "run").provenance
    assert "other/video_1" in provenance.seen[1] and provenance.held_out is None

    vb.write_predictions(predictions.folds[None], start)
    vb.run("ddpm", "mine", tmp_path / "unknown", settings={"start": start, "steps": 0}, **options)
    assert vb.read_predictions(tmp_path / "unknown").provenance.held_out == "unchecked"


def test_a_folds_checkpoint_records_its_split_on_its_own_dataset(mine, tmp_path):
    vb.get_data("other", community_h5(tmp_path / "pool.h5", seed=1))
    split = vb.run("ridge", "mine", tmp_path / "run", name="Mine", settings={"penalty": 2}).split
    own, other = (vb.predict(tmp_path / "run/checkpoints/fold0.safetensors", name) for name in ("mine", "other"))
    assert own.meta == {} and (own.provenance.split, own.provenance.split_digest) == ("canonical", split.digest)
    assert set(own.provenance.seen[None]) == set(split.folds[0].training)
    assert (other.provenance.split, other.provenance.trained_on) == (None, ("mine",))
    assert (other.provenance.method, other.provenance.settings) == ("Mine", {"penalty": 2})


def test_a_folder_holds_one_method(mine, cli, tmp_path):
    folder = tmp_path / "exp"
    options = ["-d", "mine", "-o", folder]
    cli("run", "ridge", *options, "--seeds", 3)
    (folder / "seed1" / "checkpoints" / "best.safetensors").write_text("mine")
    before = files_in(folder)
    for seed in (0, 7):
        assert "--replace" in cli("run", "position", *options, "--seed", seed, code=2).err
    assert "name was ridge" in cli("run", "ridge", *options, "--seed", 7, "--name", "Other", code=2).err
    assert files_in(folder) == before
    cli("run", "position", *options, "--replace")
    assert [json.loads(path.read_text())["config"]["model"] for path in folder.rglob("run.json")] == ["position"]
    assert [name for name in files_in(folder) if "seed" in name] == ["seed1/checkpoints/best.safetensors"]
    cli("run", "ridge", *options, "--seed", 2, "--seeds", 2, "--replace")
    assert sorted(path.parent.name for path in folder.rglob("run.json")) == ["seed2", "seed3"]


def test_replacing_keeps_a_users_predictions_and_the_runs_own_start(mine, cli, tmp_path):
    model, kept = tmp_path / "model", tmp_path / "model" / "predictions.json"
    vb.write_predictions(vb.predict(vb.train("ridge", "mine", model), "mine", include_seen=True), kept)
    content = kept.read_bytes()
    vb.train("position", "mine", model, replace=True)
    with pytest.raises(vb.InputError, match=r"holds predictions\.json"):
        vb.run("ridge", "mine", model, replace=True)
    assert kept.read_bytes() == content

    vb.run("ridge", "mine", tmp_path / "run")
    with pytest.raises(vb.InputError, match="which it would discard"):
        vb.run("ddpm", "mine", tmp_path / "run", preset="small", settings={"start": tmp_path / "run"}, replace=True)


def test_predict_never_overwrites_its_checkpoint(mine, cli, tmp_path):
    [file] = vb.train("ridge", "mine", tmp_path / "model").files
    for given in (file, tmp_path / "model"):
        refusal = cli("predict", given, "-d", "mine", "--include-seen", "-o", file, "--replace", code=2).err
        assert "part of the input" in refusal


def test_an_edited_baseline_never_gives_the_old_result(mine, tmp_path):
    source = Path(vb.__file__).parent
    package = shutil.copytree(source, tmp_path / "copy" / "vsumbench")
    if not (package / "_shipped").exists():
        shutil.copytree(source.parent / "datasets", package.parent / "datasets")

    def run_after(file, old, new):
        path = package / "baselines" / file
        before = path.read_text()
        assert old in before
        path.write_text(before.replace(old, new))
        script = "import sys, vsumbench as vb; vb.run('position', 'mine', sys.argv[1])"
        command, environment = [sys.executable, "-B", "-c", script, tmp_path / "run"], os.environ | {"PYTHONPATH": ""}
        done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
        path.write_text(before)
        return done

    vb.run("position", "mine", tmp_path / "run")
    assert (
        run_after("models/position.py", "MODEL = Position", "# A remark.\nMODEL = (\n    Position\n)").returncode == 0
    )
    assert "code_digest differs" in run_after("models/position.py", "+ 1e-11", "* 0.5").stderr
    assert "code_digest differs" in run_after("models/ridge.py", "gram += rows.T", "gram += 2 * rows.T").stderr


def test_a_module_has_its_own_name_and_no_preset(mine, tmp_path):
    def recorded(folder, model, **options):
        vb.run(model, "mine", tmp_path / folder, **QUICK, **options)
        provenance = vb.read_predictions(tmp_path / folder).provenance
        return provenance.method, provenance.preset

    def linear(width):
        return torch.nn.Sequential(torch.nn.Linear(width, 1), torch.nn.Sigmoid())

    assert recorded("object", linear(4)) == ("Sequential", None)
    assert recorded("function", linear, preset="small") == ("linear", "small")


def test_a_rerun_keeps_the_name(mine, cli, tmp_path):
    vb.run("ridge", "mine", tmp_path / "run", name="Ours")
    assert "Ours" in cli("run", "ridge", "-d", "mine", "-o", tmp_path / "run").out
    vb.run("ridge", "mine", tmp_path / "run", name="Better")
    assert vb.load_checkpoint(tmp_path / "run").provenance.method == "Better"


def test_features_replaced_under_the_same_name_are_refused(mine, tmp_path):
    def add(dataset, seed):
        random = np.random.default_rng(seed)
        arrays = {video.id: random.random((video.n_steps, 3)) for video in vb.load(dataset)}
        vb.add_features(dataset, write_h5(tmp_path / f"{seed}.h5", arrays), "own", replace=True)

    for seed, name in enumerate(("second", "unseen"), 1):
        vb.get_data(name, community_h5(tmp_path / name / "pool.h5", seed=seed))
    for seed, name in enumerate(("mine", "second", "unseen")):
        add(name, seed)
    split = vb.Split("both", "mine", (vb.Fold(("mine/video_1", "second/video_1"), (), ("mine/video_2",)),))
    options = {"split": split, "features": "own", "preset": "small"}
    vb.run("dr-dsn", "mine", tmp_path / "run", settings={"epochs": 1}, **options)
    for seed, name in enumerate(("second", "mine"), 3):
        assert vb.predict(tmp_path / "run", name).folds[None]
        add(name, seed)
        with pytest.raises(vb.InputError, match=f"other features: 'own' of {name}"):
            vb.predict(tmp_path / "run", name)
        with pytest.raises(vb.InputError, match="other features"):
            vb.run("ddpm", "mine", tmp_path / "ddpm", settings={"start": tmp_path / "run"}, **options)
    assert len(vb.predict(tmp_path / "run", "unseen").folds[None]) == 6


def test_a_rerun_after_other_shots_records_what_it_prints(mine, cli, tmp_path):
    features = write_h5(tmp_path / "own.h5", {key: video["features"] for key, video in tree_of(mine).items()})
    vb.add_features("mine", features, "own")
    first = vb.run("ridge", "mine", tmp_path / "run", features="own").metrics["f1"]
    vb.get_data("mine", community_h5(mine, shot_frames=25), replace=True)
    vb.add_features("mine", features, "own")
    printed = json.loads(cli("run", "ridge", "-d", "mine", "--features", "own", "-o", tmp_path / "run", "--json").out)
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert record["metrics"]["f1"] == printed["metrics"]["f1"] != first and record["signature"] == printed["signature"]


def test_a_model_that_learns_from_shots_is_not_reused_with_other_shots(mine, tmp_path):
    options = {"split": "canonical-2fold", "preset": "small", "settings": {"epochs": 1}}
    vb.run("dsnet", "mine", tmp_path / "run", **options)
    vb.get_data("mine", community_h5(mine, shot_frames=25), replace=True)
    with pytest.raises(vb.InputError, match="replace=True"):
        vb.run("dsnet", "mine", tmp_path / "run", **options)
