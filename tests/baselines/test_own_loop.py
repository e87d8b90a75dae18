"""Padded batches, the metric and the writer give what `evaluate` gives."""

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.tiny_baselines import one_fold, stored, tiny_dataset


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

    writer(split, settings={"sizes": (1, 2)})
    with pytest.raises(vb.InputError, match=r"another run \(settings\)"):
        writer(split)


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
