"""The authors' checkpoints in their published layouts, rebuilt from the golden rule. No real file is at hand."""

import io
import json
import zipfile

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.golden import features, golden, state_dict
from support.mirror import mirror
from support.releases import write_sample
from vsumbench.store.writer import save_features

H5 = "eccv16_dataset_summe_google_pool5"


def saved(path, name, legacy=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state_dict(name), path, _use_new_zipfile_serialization=not legacy)
    return path


def check_scores(checkpoint, name):
    case = golden(name)["cases"][1]
    np.testing.assert_allclose(checkpoint.predict(features(case)), case["scores"], atol=1e-5)


def add_rows(dataset, name, width=1024):
    random, dataset = np.random.default_rng(0), vb.load(dataset)
    rows = ((video.id, random.random((video.n_steps, width), np.float32) / 18) for video in dataset)
    save_features(dataset, name, rows, origin="made up")


@pytest.mark.parametrize(
    ("name", "path", "settings", "split", "epoch"),
    [
        ("pgl-sum", "pretrained_models/table4_models/TVSum/split2/epoch-16.pt", {}, "pgl-sum", "loss"),
        ("pgl-sum", "pretrained_models/table3_models/TVSum/split2/epoch-99.pt", {"table": 3}, "pgl-sum", "test"),
        ("ca-sum", "pretrained_models/TVSum/split2/epoch-43.pt", {}, "pgl-sum", "loss"),
        ("vasnet", "data/models/tvsum_splits_2_0.6142.tar.pth", {}, "vasnet", "test"),
        ("dsnet-anchor-based", "pretrain_ab_basic/checkpoint/tvsum.yml.2.pt", {}, "dsnet", "test"),
        ("dsnet-anchor-free", "pretrain_af_basic/checkpoint/tvsum.yml.2.pt", {}, "dsnet", "test"),
        ("csta", "weights/TVSum/split3.pt", {}, "csta", "test"),
    ],
)
def test_each_layout_gives_the_authors_scores_and_their_fold(name, path, settings, split, epoch, real, tmp_path):
    saved(tmp_path / path, name, legacy=name == "vasnet")
    checkpoint = vb.load_released(name.partition("-anchor")[0], tmp_path, dataset="tvsum", fold=2, settings=settings)
    check_scores(checkpoint, name)
    assert checkpoint.seen_videos == set(vb.load_split(split, "tvsum").folds[2].training)
    assert checkpoint.provenance.epoch == epoch
    assert (checkpoint.provenance.settings_choice == "test") == (name == "ca-sum")


@pytest.mark.parametrize("name", ["dr-dsn", "pgl-sum-mrhisum", "vasnet-mrhisum"])
def test_a_lone_file_gives_the_authors_scores_and_claims_nothing(name, tmp_path):
    checkpoint = vb.load_released(name, saved(tmp_path / "best.pkl", name))
    check_scores(checkpoint, name)
    assert (checkpoint.provenance.held_out, checkpoint.provenance.epoch) == ("unchecked", "unknown")


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_what_is_not_that_models_state_dict_is_refused(tmp_path):
    torch.save({"fc.bias": Planted(tmp_path / "ran")}, tmp_path / "code.pt")
    (tmp_path / "cut.pt").write_bytes(saved(tmp_path / "whole.pt", "dr-dsn").read_bytes()[:9999])
    for file in ("code.pt", "cut.pt"):
        with pytest.raises(vb.InputError, match="is damaged, or holds more than a state dict"):
            vb.load_released("dr-dsn", tmp_path / file)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(vb.InputError, match="not a checkpoint of the authors' vasnet"):
        vb.load_released("vasnet", tmp_path / "whole.pt")
    with pytest.raises(vb.InputError, match="ridge's authors cannot be loaded"):
        vb.load_released("ridge", tmp_path / "whole.pt")
    with pytest.raises(vb.InputError, match="a folder with dataset="):
        vb.load_released("dr-dsn", tmp_path)


def test_one_command_downloads_scores_and_records_the_authors_choices(stand_in, cli, tmp_path, monkeypatch):
    add_rows("summe", H5)
    archive, weights = io.BytesIO(), dict(state_dict("dsnet-anchor-free"))
    with zipfile.ZipFile(archive, "w") as zipped:
        for fold in range(5):
            with zipped.open(f"pretrain_af_basic/checkpoint/summe.yml.{fold}.pt", "w") as file:
                torch.save(weights | {"fc_cls.bias": torch.tensor([fold - 2.0])}, file)
    folder, run = tmp_path / "weights", tmp_path / "run"
    command = ("run", "dsnet", "-d", "summe", "--released", folder, "--set", "kind=anchor-free", "-o", run)
    assert "dropbox.com" in cli(*command, code=2).err and not run.exists()
    with mirror({"summe/pretrain_af_basic.zip": archive.getvalue()}) as server:
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        monkeypatch.setenv("VSUMBENCH_MIRRORS", f"{server.url}/good")
        shown = cli(*command)
    assert "The authors report F = 0.5118" in shown.err and "best on test" in shown.out
    assert json.loads((run / "run.json").read_text())["expected_f"] == 0.5118

    predictions, split = vb.read_predictions(run), vb.load_split("dsnet", "summe")
    told = predictions.provenance
    assert (told.split_digest, told.epoch, told.variant) == (split.digest, "test", "kind=anchor-free, weights=released")
    id = split.folds[3].test[0].partition("/")[2]
    torch.save(weights | {"fc_cls.bias": torch.tensor([1.0])}, tmp_path / "3.pt")
    expected = vb.load_released("dsnet", tmp_path / "3.pt").predict(vb.load("summe").features(H5)[id])
    np.testing.assert_allclose(predictions.folds[3][id], expected, atol=1e-6)
    assert vb.evaluate(run, "summe").held_out == "checked"
    with pytest.raises(vb.InputError):
        vb.evaluate(run, "summe", split="canonical")
    assert vb.load_checkpoint(run / "checkpoints/fold3.safetensors").seen_videos == set(split.folds[3].training)


@pytest.mark.parametrize(
    ("model", "dataset", "options", "why"),
    [
        ("pgl-sum", "tvsum", {"split": "canonical"}, "may have seen the test videos of 'canonical'"),
        ("pgl-sum", "tvsum", {"features": "rgb"}, "read the GoogLeNet features .* not 'rgb'"),
        ("pgl-sum", "tvsum", {"settings": {"epochs": 3}}, "Only table=4 or table=3 can be set"),
        ("pgl-sum", "tvsum", {"seed": [0, 1]}, "nothing is trained"),
        ("pgl-sum", "demo", {}, "are for tvsum, summe"),
        ("pgl-sum", "summe", {}, r"no file such as table4_models/SumMe/split0/\*"),
        ("ca-sum", "tvsum", {}, "no file such as pretrained_models/TVSum"),
        ("dr-dsn", "tvsum", {}, "released no weights"),
    ],
)
def test_other_folds_features_and_files_are_refused(model, dataset, options, why, stand_in, tmp_path):
    (file := tmp_path / "weights/pretrained_models/table4_models/TVSum/split0/epoch-1.pt").parent.mkdir(parents=True)
    file.touch()
    with pytest.raises(vb.VsumbenchError, match=why):
        vb.run(model, dataset, tmp_path / "run", released=tmp_path / "weights", **options)
    assert not (tmp_path / "run").exists()


def test_mr_hisums_weights_run_on_its_official_split(tmp_path):
    vb.get_data("mrhisum", write_sample("mrhisum", tmp_path / "release"))
    add_rows("mrhisum", "narrow", 8)
    file = saved(tmp_path / "vasnet1_best_f1.pkl", "vasnet-mrhisum")
    with pytest.raises(vb.InputError, match="YouTube-8M's 1024"):
        vb.run("vasnet-mrhisum", "mrhisum", tmp_path / "run", released=file)
    add_rows("mrhisum", "yt8m")
    result = vb.run("vasnet-mrhisum", "mrhisum", tmp_path / "run", released=file, features="yt8m").result
    assert (result.held_out, result.provenance.epoch_label) == ("checked", "chosen on validation")
