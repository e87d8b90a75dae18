"""A summarizer that learnt from a test video is refused in every form that it can come in."""

import shutil
from dataclasses import replace

import pytest

import vsumbench as vb
from vsumbench.baselines.checkpoint import CheckpointFile
from vsumbench.baselines.runs.experiment import run, train
from vsumbench.baselines.runs.predicting import predict
from vsumbench.classification.classify import classify
from vsumbench.classification.methods import model_list
from vsumbench.classification.videos import choose_videos
from vsumbench.store.backings import InMemory


def refused(judge, source, message="is refused"):
    with pytest.raises(vb.InputError, match=message):
        judge({"leaky": source})


def test_a_model_of_the_whole_dataset(judge, tmp_path):
    checkpoint = train("ridge", "demo", tmp_path / "all")
    for source in (checkpoint, tmp_path / "all", checkpoint.files[0], checkpoint.files[0].parent):
        refused(judge, source, "on 9 test videos")
    vb.write_predictions(predict(checkpoint, "demo", include_seen=True), tmp_path / "seen.json")
    refused(judge, tmp_path / "seen.json")
    with pytest.raises(vb.InputError, match="all of demo is refused"):
        judge([], train_on="demo")


def test_a_cross_validation_on_the_dataset(judge, tmp_path):
    run("ridge", "demo", tmp_path / "run", seed=[0, 1])
    folder = tmp_path / "run" / "seed0"
    for source in (tmp_path / "run", folder, folder / "predictions.json", folder / "checkpoints/fold0.safetensors"):
        refused(judge, source)
    refused(judge, shutil.copy(folder / "predictions.json", tmp_path / "moved.json"), "cross-validation")
    refused(judge, list(vb.read_predictions(folder).folds.values()), "cross-validation")
    refused(judge, predict(folder / "checkpoints/fold0.safetensors", "demo"), "lacks test videos")
    shutil.rmtree(folder / "checkpoints")
    refused(judge, folder, "cross-validation")


def test_a_test_video_under_another_datasets_name(demo, frozen, tested, tmp_path):
    def copy(name, ids):
        videos = [replace(demo[id], youtube_id=id.ljust(11, "-")) for id in ids]
        features = {"synthetic": {id: demo.features()[id] for id in ids}}
        return InMemory(replace(demo.info, name=name), videos, features)

    other, own = copy("other", [*sorted(set(demo.ids) - set(tested))[:3], tested[4]]), copy("demo", demo.ids)
    for options in ({"methods": {"m": train("ridge", other, tmp_path / "m")}}, {"methods": [], "train_on": other}):
        with pytest.raises(vb.InputError, match=rf"on 1 test video \((demo/)?{tested[4]}\)"):
            classify(dataset=own, classifier=frozen, **options)


def test_a_run_on_the_training_videos_is_judged_in_every_form(judge, tmp_path):
    run("ridge", "demo", tmp_path / "run", split="classification", seed=[0, 1])
    folder = tmp_path / "run" / "seed0"
    forms = {"seeds": tmp_path / "run", "folder": folder, "checkpoint": folder / "checkpoints/fold0.safetensors"}
    forms |= {"moved": shutil.copy(folder / "predictions.json", tmp_path / "moved.json")}
    table = judge(forms, ratios=0.15)
    assert all(row["training_checked"] for row in table.to_dict()["rows"]) and table["folder"][0.15].accuracy == 1
    assert table["folder"] == table["checkpoint"] == table["moved"]
    assert table["seeds"][0.15].predicted == {id: 2 * one for id, one in table["folder"][0.15].predicted.items()}


def test_a_classifier_is_refused_for_videos_that_it_saw(judge):
    with pytest.raises(vb.InputError, match=r"classifier .* was trained on the test videos"):
        judge([], split="classification-seed1")


def test_summarizers_of_summe_are_judged_on_tvsum_but_not_one_pretrained_on_it(stand_in, cli, tmp_path):
    command = ["classify", "-d", "tvsum", "--features", "captions", "--preset", "small", "--draws", 1]
    command += ["--set", "epochs=1", "--set", "crop=32", "--train-on", "summe", "--train-preset", "small"]
    out = cli(*command, "--models", "logistic,ridge").out
    assert "15 test videos of tvsum in 10 classes" in out and "logistic" in out and "synthetic" not in out

    (file,) = stand_in.glob("summarizers/summe-ridge-*/checkpoints/*.safetensors")
    saved, key = CheckpointFile.read(file), vb.load_split("classification", "tvsum").folds[0].test[0]
    seen = {"ytvt/elsewhere": [f"youtube:{vb.load('tvsum')[key].youtube_id}"]}
    encoder = replace(
        saved, record=saved.record.with_provenance(seen={None: seen}).model_copy(update={"model": "sspvs-pretraining"})
    )
    encoder.write(tmp_path / "encoder.safetensors")
    err = cli(*command, "--models", "sspvs", "--pretrained", tmp_path / "encoder.safetensors", code=2).err
    assert "is refused" in err and key in err


def test_a_classifier_is_refused_for_other_features_under_the_same_name(demo, frozen):
    other = InMemory(demo.info, demo, {"synthetic": {id: -demo.features()[id] for id in demo.ids}})
    with pytest.raises(vb.InputError, match="holds other values now"):
        classify([], other, classifier=frozen)


def test_no_default_summarizer_reads_a_text_that_is_the_class(stand_in):
    videos = choose_videos("tvsum", "captions", None)
    assert len(model_list(None, videos)) == 7 and model_list("sspvs-text", videos) == ["sspvs-text"]
