"""Padded batches, the metric and the writer give what `evaluate` gives."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.tiny_baselines import one_fold, stored, tiny_dataset
from vsumbench.store.backings import InMemory


@pytest.fixture
def dataset():
    return stored(tiny_dataset(youtube_ids={"v0": "aaaaaaaaaaA", "v5": "aaaaaaaaaaA"}))


def scores_of(dataset, ids):
    return {id: torch.tensor(dataset.features()[id][:, 0]).sigmoid() for id in ids}


def test_padding_changes_no_figure(dataset):
    rows = vb.load_dataset(dataset)["train"]
    metric, found = vb.TorchMetric(dataset, features="made-up"), {}
    for numbers in ([0, 1, 2], [3, 4, 5, 0]):  # as a distributed sampler repeats a video
        batch = vb.collate([rows[number] for number in numbers])
        scores = batch["features"][..., 0].sigmoid()
        metric.update(batch["key"], scores, batch["lengths"])
        found |= vb.unpad(batch["video"], scores, batch["lengths"])
    assert batch["mask"].sum(dim=1).tolist() == [20, 11, 16, 9] and not batch["target"][~batch["mask"]].any()
    expected = vb.evaluate(scores_of(dataset, dataset.ids), dataset).metrics
    assert vb.evaluate(found, dataset).metrics == expected
    assert {name: value.item() for name, value in metric.compute().items()} == expected

    metric.update(batch["key"], 1 - scores, batch["lengths"])
    with pytest.raises(vb.InputError, match="Call reset"):
        metric.compute()
    with pytest.raises(vb.InputError, match="has the length 99"):
        vb.unpad(["v0"], np.ones((1, 9)), [99])


def test_the_writer_records_the_training_and_refuses_a_leak(dataset, tmp_path):
    def writer(split, **options):
        return vb.PredictionWriter(tmp_path / "run", dataset, split, method="Mine", epoch="validation", **options)

    split = one_fold(train="12", validation="3")
    mine = writer(split, settings={"sizes": (1, 2)})
    for video, message in (("v4", "1 test video"), ("tiny/v0", "1 test video")):  # v0 is a copy of v5
        with pytest.raises(vb.InputError, match=message):
            mine.trained_on(0, [video])
    with pytest.raises(vb.InputError, match="no test video"):
        mine.add(0, scores_of(dataset, ["v1"]))
    mine.add(0, scores_of(dataset, ["v4", "v5"]))
    with pytest.raises(vb.InputError, match="Call trained_on"):
        mine.save()
    mine.trained_on(0, ["v1", "tiny/v2"])
    mine.validated_on(0, ["v3"])
    mine.save()
    result = vb.evaluate(tmp_path / "run", dataset)
    assert (result.held_out, result.provenance.epoch_label) == ("checked", "chosen on validation")
    assert result.metrics == vb.evaluate(scores_of(dataset, ["v4", "v5"]), dataset).metrics
    mine.trained_on(0, ["v3"])
    assert mine.save().provenance.epoch_label == "chosen on validation (unchecked)"

    with pytest.raises(vb.InputError, match="holds fold 0 of an earlier run"):
        writer(split, settings={"sizes": (1, 2)})
    with pytest.raises(vb.InputError, match=r"another run \(settings\)"):
        writer(split)


def test_the_writer_does_not_train_on_reserved_validation_videos_or_their_copies(dataset, tmp_path):
    (tmp_path / "split.json").write_text(
        '[{"train_keys": ["v0", "v1"], "val_keys": ["v3", "v5"], "test_keys": ["v4"]}]'
    )
    writer = vb.PredictionWriter(tmp_path / "run", dataset, tmp_path / "split.json", method="Mine", epoch="validation")
    for video, reserved in (("v3", "v3"), ("v0", "v5")):  # v0 is a copy of v5
        with pytest.raises(vb.InputError, match=f"keeps tiny/{reserved} for validation"):
            writer.trained_on(0, ["v1", video])
    writer.trained_on(0, ["v1"])
    writer.validated_on(0, ["v3"])
    writer.add(0, scores_of(dataset, ["v4"]))
    assert writer.save().provenance.epoch_label == "chosen on validation"


def test_the_writer_refuses_other_rows_at_once_and_takes_features_that_are_not_stored(dataset, tmp_path):
    split, about = one_fold(train="12", validation="3"), {"method": "Mine", "epoch": "last"}
    with pytest.raises(vb.InputError, match="do not fit the features 'made-up'"):
        vb.PredictionWriter(tmp_path / "run", dataset, split, **about).add(0, {"v4": [0.1, 0.2]})

    writer = vb.PredictionWriter(tmp_path / "run", dataset, split, features="none", **about)
    writer.trained_on(0, ["v1", "v2"])
    scores = {id: np.linspace(0, 1, dataset[id].n_frames) for id in ("v4", "v5")}
    writer.add(0, scores)
    writer.save()
    result = vb.evaluate(tmp_path / "run", dataset)
    assert result.held_out == "checked" and result.provenance.features is None
    assert result.metrics == vb.evaluate(scores, dataset).metrics


def written(folder, folds=range(5), flip=False, **options):
    demo, split = vb.load("demo"), vb.load_split("canonical", "demo")
    writer = vb.PredictionWriter(folder, demo, split, **{"method": "Mine", "epoch": "last"} | options)
    for fold in folds:
        writer.trained_on(fold, split.folds[fold].train)
        scores = scores_of(demo, [key.removeprefix("demo/") for key in split.folds[fold].test])
        writer.add(fold, {id: 1 - values if flip else values for id, values in scores.items()})
    return writer


def test_the_writer_records_only_what_it_was_told_and_keeps_the_protocol(tmp_path):
    assert written(tmp_path / "untold").save().provenance.features is None
    result = written(tmp_path / "told", features="synthetic").save(protocol="csta")
    again = vb.evaluate(tmp_path / "told", "demo")
    assert (again.signature, again.metrics) == (result.signature, result.metrics)
    assert again.signature.protocol == "csta.v1"
    assert (again.provenance.features, again.provenance.features_origin) == (
        "synthetic",
        vb.load("demo").features().origin,
    )


def test_a_job_for_each_fold_gives_the_whole_run_and_overwrites_nothing(tmp_path):
    whole = written(tmp_path / "whole").save()
    jobs = [written(tmp_path / "jobs", [fold]) for fold in range(5)]
    rival = written(tmp_path / "jobs", [3], flip=True)
    assert jobs[3].save(fold=3).metrics == vb.evaluate(tmp_path / "whole", "demo", fold=3).metrics
    with pytest.raises(vb.InputError, match="fold"):
        vb.evaluate(tmp_path / "jobs", "demo")
    for second_run in (lambda: rival.save(fold=3), lambda: written(tmp_path / "jobs", [3])):
        with pytest.raises(vb.InputError, match="holds fold 3 of an earlier run"):
            second_run()
    for fold in (0, 4, 2, 1):
        jobs[fold].save(fold=fold)
    together = vb.evaluate(tmp_path / "jobs", "demo")
    assert (together.metrics, together.held_out) == (whole.metrics, "checked")
    written(tmp_path / "jobs", flip=True, replace=True).save()
    assert vb.evaluate(tmp_path / "jobs", "demo").metrics["kendall"] == pytest.approx(-whole.metrics["kendall"])


def test_an_epoch_chosen_on_test_videos_is_labelled(tmp_path):
    tested = vb.load_split("canonical", "demo").folds[0].test
    with pytest.raises(vb.InputError, match="test video"):
        written(tmp_path, epoch="validation").validated_on(0, tested)
    writer = written(tmp_path, epoch="test")
    writer.validated_on(0, tested)
    assert writer.save().provenance.epoch_label == "best on test"


def test_a_method_may_say_that_it_trained_on_nothing(dataset, tmp_path):
    writer = vb.PredictionWriter(tmp_path, dataset, one_fold(train="12"), method="Prompted", epoch="none")
    writer.trained_on(0, [])
    writer.add(0, {"v4": vb.Spans([(0, 0.5)]), "v5": vb.Failed("no reply")})
    writer.save(failed="flat")
    result = vb.evaluate(tmp_path, dataset)
    assert (result.held_out, result.answers.summary, list(result.answers.failed)) == ("checked", "given", ["v5"])


def test_ids_may_be_numbers(tmp_path):
    tiny = tiny_dataset()
    videos = [replace(video, id=video.id[1:]) for video in tiny]
    numbered = InMemory(tiny.info, videos, {"made-up": {id[1:]: tiny.features()[id] for id in tiny.ids}})
    scores = scores_of(numbered, ["4", "5"])
    expected = vb.evaluate(scores, numbered).metrics["kendall"]
    metric = vb.TorchMetric(numbered)
    metric.update(torch.tensor([4, 5]), torch.nn.utils.rnn.pad_sequence(list(scores.values()), True), [11, 16])
    split = vb.Split("mine", "tiny", (vb.Fold(("tiny/0", "tiny/1"), (), ("tiny/4", "tiny/5")),))
    writer = vb.PredictionWriter(tmp_path, numbered, split, method="Mine", epoch="last")
    writer.trained_on(0, torch.tensor([0, 1]))
    writer.add(0, {4: scores["4"], np.int64(5): scores["5"]})
    assert writer.save().metrics["kendall"] == metric.compute()["kendall"].item() == expected


def test_small_scores_of_two_epochs_need_a_reset_too():
    steps = vb.load("demo")["video_1"].n_steps
    metric, logits = vb.TorchMetric("demo"), torch.linspace(0, 1, steps)[None]
    metric.update(["video_1"], logits.softmax(1).bfloat16(), [steps])
    metric.update(["video_1"], logits.softmax(1), [steps])  # the same but for rounding
    metric.compute()
    metric.update(["video_1"], (-logits).softmax(1), [steps])
    with pytest.raises(vb.InputError, match="Call reset"):
        metric.compute()


RANK = """
import sys, torch, vsumbench as vb
rank, video = int(sys.argv[1]), vb.load("demo")["video_1"]
torch.distributed.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)
metric = vb.TorchMetric("demo")
if rank == 0:
    metric.update([video.id], torch.tensor(video.gtscore)[None], [video.n_steps])
print(metric.compute()["kendall"].item())
torch.distributed.destroy_process_group()
"""


def test_a_process_without_a_video_gets_the_others_value(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    commands = [[sys.executable, "-c", RANK, rank, (tmp_path / "meeting").as_uri()] for rank in "01"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        values = [float(process.communicate(timeout=180)[0].split()[-1]) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert values == [vb.evaluate({"video_1": vb.load("demo")["video_1"].gtscore}, "demo").metrics["kendall"]] * 2
