"""Pretrained encoders, DDPM's starts and the ablations, and the leaks that each could bring."""

import json
import pickle
import shutil

import numpy as np
import pytest

import vsumbench as vb
from support.tiny_baselines import fetch_small_bert, one_fold, quick, scores_in, stored, tiny_dataset
from vsumbench.baselines.checkpoint import CheckpointFile
from vsumbench.baselines.runs import experiment
from vsumbench.baselines.runs.experiment import run, train
from vsumbench.baselines.runs.predicting import load_checkpoint
from vsumbench.baselines.runs.pretraining import pretrain
from vsumbench.core.catalog import builtin_catalog


def briefly(bert):
    return {"preset": "small", "settings": {"bert": bert, "epochs": 1}}


@pytest.mark.parametrize("make", [tiny_dataset, lambda: stored(tiny_dataset())])
def test_a_job_holds_nothing_that_leads_to_a_test_videos_labels(make, monkeypatch, tmp_path):
    jobs, run_job, dataset = [], experiment.run_job, make()
    monkeypatch.setattr(experiment, "run_job", lambda *given: jobs.append(given) or run_job(*given))
    run("ridge", dataset, tmp_path, split=one_fold())
    [(method, job)] = jobs
    assert [(example.key, example.labels) for example in job.test] == [("tiny/v4", None), ("tiny/v5", None)]
    everything = pickle.dumps((method, job))
    assert dataset["v3"].gtscore.astype(np.float32).tobytes() in everything
    assert dataset["v5"].gtscore.astype(np.float32).tobytes() not in everything
    assert b"core.video" not in everything and b"core.dataset" not in everything


def test_matching_is_learnt(cli, tmp_path):
    fetch_small_bert()
    shown = cli("pretrain", "-d", "demo", "--preset", "small", "--set", "epochs=20", "--set", "crop=32", "-o", tmp_path)
    name, held_out, accuracy = shown.out.splitlines()[2].split()
    assert (name, held_out) == ("demo", "3") and float(accuracy) > 0.8


def test_a_pretrained_encoder_is_used_and_passes_on_what_it_saw(bert, tmp_path):
    bert = shutil.copytree(bert, tmp_path / "bert")
    encoder = pretrain(tiny_dataset("web", youtube_ids={"v1": "abc"}), tmp_path / "encoder", **briefly(bert)).folder
    shutil.rmtree(bert)
    options = quick("sspvs-text", bert, pretrained=encoder, learning_rate=1e-12)
    run("sspvs-text", tiny_dataset(), tmp_path / "run", split=one_fold(), **options)
    before, after = (
        CheckpointFile.read(next(folder.glob("checkpoints/*"))).weights for folder in (encoder, tmp_path / "run")
    )
    for name in (name for name in before if name.startswith("encoder.")):
        np.testing.assert_allclose(after[name], before[name], atol=1e-8)
    assert str(tmp_path) not in (tmp_path / "run" / "predictions.json").read_text()
    with pytest.raises(vb.InputError, match="scores no frames"):
        load_checkpoint(encoder)

    with pytest.raises(vb.InputError, match="refused for fold 0: it saw the test videos web/v4, web/v5"):
        run("sspvs-text", tiny_dataset("web"), tmp_path / "x", split=one_fold("web"), **options)
    with pytest.raises(vb.InputError, match=r"it saw the test videos tiny/v5\."):
        run("sspvs-text", tiny_dataset(youtube_ids={"v5": "abc"}), tmp_path / "x", split=one_fold(), **options)
    with pytest.raises(vb.InputError, match="other features"):
        run("sspvs-text", tiny_dataset(width=6), tmp_path / "x", split=one_fold(), **options)
    with pytest.raises(vb.InputError, match="was pretrained from"):
        run("sspvs", tiny_dataset(), tmp_path / "x", split=one_fold(), settings={"pretrained": encoder})

    shutil.rmtree(encoder)
    checkpoint = load_checkpoint(tmp_path / "run")
    assert len(checkpoint.seen_videos) == 6 + 4 and "youtube:abc" in checkpoint.seen["web/v1"]
    assert list(vb.predict(checkpoint, tiny_dataset(youtube_ids={"v5": "abc"})).folds[None]) == ["v4"]


def test_pretraining_leaves_out_a_benchmarks_videos_and_needs_text(bert, tmp_path, cli):
    shared = {"v2": builtin_catalog("tvsum").entries["video_1"]["youtube_id"]}
    encoder = pretrain(tiny_dataset("web", youtube_ids=shared), tmp_path / "encoder", **briefly(bert)).folder
    assert set(CheckpointFile.read(next(encoder.glob("checkpoints/*"))).record.seen) == {
        f"web/v{i}" for i in (0, 1, 3, 4, 5)
    }
    with pytest.raises(vb.MissingDataError, match="needs 4 videos with text"):
        pretrain(tiny_dataset(rows=(5, 5, 5)), tmp_path / "x", **briefly(bert))
    assert "ytvt" in cli("pretrain", "-o", tmp_path / "x", code=2).err


def test_a_test_video_under_another_datasets_name_is_a_leak(tmp_path):
    stored(tiny_dataset("web", youtube_ids={"v0": "abc"}))
    split = vb.Split("mine", "tiny", (vb.Fold(("web/v0", "tiny/v0"), (), ("tiny/v5",)),))
    with pytest.raises(vb.InputError, match="tests and trains on tiny/v5"):
        run("ridge", tiny_dataset(youtube_ids={"v5": "abc"}), tmp_path, split=split)


@pytest.fixture
def ddpm(tmp_path):
    def scores(name, **settings):
        run("ddpm", tiny_dataset(), tmp_path / name, split=one_fold(), **quick("ddpm", "", **settings))
        return scores_in(tmp_path / name)

    return scores


def test_ddpm_starts_from_the_same_folds_dr_dsn(ddpm, tmp_path):
    start = tmp_path / "start"
    run("dr-dsn", tiny_dataset(), start, split=one_fold(), preset="small")
    assert ddpm("no-steps", steps=0) == scores_in(start)
    assert ddpm("own") == ddpm("given", start=start) != scores_in(start)
    shutil.rmtree(start)
    assert load_checkpoint(tmp_path / "given").predict(np.ones((3, 5))).shape == (3,)
    train("dr-dsn", tiny_dataset(), start, preset="small", settings={"epochs": 1})
    with pytest.raises(vb.InputError, match="it saw the test videos"):
        ddpm("leaky", start=start)


def test_ddpm_starts_from_any_predictions(ddpm, tmp_path):
    file = tmp_path / "theirs.json"
    file.write_text(json.dumps({"v4": np.arange(-5, 6).repeat(15).tolist(), "v5": [0.25] * 16}))
    [scores] = ddpm("as-given", start=file, steps=0)
    assert scores["v4"] == pytest.approx(np.linspace(0, 1, 11)) and scores["v5"] == [0.25] * 16
    assert ddpm("refined", start=file) != [scores]
    with pytest.raises(vb.InputError, match="only that file's videos"):
        load_checkpoint(tmp_path / "refined").predict(np.ones((3, 5)))
    run("ridge", tiny_dataset(), tmp_path / "ridge", split=one_fold())
    assert ddpm("from-a-run", start=tmp_path / "ridge", steps=0) == scores_in(tmp_path / "ridge")

    file.write_text(json.dumps({"v5": [0.25] * 16}))
    with pytest.raises(vb.InputError, match=r"lacks test videos .* v4"):
        ddpm("x", start=file)
    vb.write_predictions(
        vb.predict(train("ridge", tiny_dataset(), tmp_path / "all"), tiny_dataset(), include_seen=True),
        file,
        replace=True,
    )
    with pytest.raises(vb.InputError, match="was trained or pretrained on 2 test videos"):
        ddpm("x", start=file)


def test_each_ablation_is_one_command(cli, bert, tmp_path):
    stored(tiny_dataset())
    vb.write_split(one_fold(train="01", validation="23"), tmp_path / "split.json")
    options = ["-d", "tiny", "--split", tmp_path / "split.json", "--preset", "small", "--set", "epochs=1"]
    shown = cli("ablate", "sspvs", *options, "--set", f"bert={bert}", "-o", tmp_path / "sspvs", "--json")
    rows = [(row["stages"], row["pretrain"], row["text"]) for row in json.loads(shown.out)["rows"]]
    assert rows == [(stages, *marks) for stages in "123" for marks in (("", ""), ("yes", ""), ("yes", "yes"))]
    assert len({str(scores_in(folder)) for folder in (tmp_path / "sspvs").glob("*-stage*")}) == 9

    lines = cli("ablate", "ddpm", *options, "-o", tmp_path / "ddpm").out.splitlines()
    assert [line.rsplit(maxsplit=3)[0] for line in lines[2:5]] == ["w/o DDPM", "w/o unsup", "full"]
    assert load_checkpoint(tmp_path / "ddpm" / "without-unsup").settings["steps"] == 1000
    assert "varies start itself" in cli("ablate", "ddpm", *options, "--set", "start=noise", "-o", tmp_path, code=2).err
