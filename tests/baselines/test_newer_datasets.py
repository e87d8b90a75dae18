"""Training on a synthetic sample of each dataset that comes as a release, with nothing but defaults."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.made_up import write_h5
from support.releases import write_sample
from support.tiny_baselines import quick
from vsumbench.core.spec import builtin_names, dataset_spec

ASKED = ("qfvs", "qvhighlights")


@pytest.mark.parametrize("name", [name for name in builtin_names() if dataset_spec(name).read_release])
def test_a_model_trains_with_the_datasets_own_split_and_protocol(name, tmp_path):
    vb.get_data(name, write_sample(name, tmp_path / "release"))
    dataset, random = vb.load(name), np.random.default_rng(0)
    if not dataset.feature_names:
        videos = {item.group or item.id: item.n_steps for item in dataset}
        (tmp_path / "rows").mkdir()
        for video, steps in videos.items():
            np.save(tmp_path / "rows" / f"{video}.npy", random.normal(size=(steps, 4)))
        vb.add_features(name, tmp_path / "rows", "clip")
    if name in ASKED:
        (tmp_path / "queries").mkdir()
        for id in dataset.ids:
            np.save(tmp_path / "queries" / f"{id}.npy", random.normal(size=4))
        vb.add_queries(name, tmp_path / "queries")

    for model, options in (("ridge", {}), ("transformer", quick("transformer", "", epoch="validation"))):
        result = vb.run(model, name, tmp_path / model, **options).result
        assert result.provenance.split == "official" and result.held_out == "checked"
        assert result.signature == vb.evaluate(tmp_path / model, name, protocol=dataset.info.protocol).signature
        assert np.isfinite(list(result.metrics.values())).all()
        if name in ASKED:
            scores = vb.read_predictions(tmp_path / model).folds[0]
            first, second = [id for id in scores if dataset[id].group == dataset[next(iter(scores))].group]
            assert not np.allclose(scores[first], scores[second])


def with_random_features(name, folder, seed):
    dataset, random = vb.get_data(name, folder), np.random.default_rng(seed)
    rows = {video.id: random.random((video.n_steps, 4)) for video in dataset}
    vb.add_features(name, write_h5(folder / "rows.h5", rows), "rows")


@pytest.mark.parametrize(
    ("trained", "tested", "shared"),
    [
        ("mrhisum", "mrhisum-triplesumm", {f"video_{number}" for number in range(1, 5)}),
        ("mrhisum-triplesumm", "mrhisum", {f"video_{number}" for number in range(1, 5)}),
        ("mrhisum", "mosu", {"34A4"}),
        ("mosu", "mrhisum", {"video_9"}),
    ],
)
def test_a_video_that_two_releases_share_is_recognised_whatever_its_labels(trained, tested, shared, tmp_path):
    for seed, name in enumerate((trained, tested)):
        folder = write_sample(name, tmp_path / name)
        if name == "mrhisum":
            table = folder / "metadata.csv"
            table.write_text(table.read_text().replace("Ab0c", "34A4").replace("Ab8c", "ABCD"))
        else:  # a sample's labels are Mr.HiSum's
            with h5py.File(next(folder.glob("*_gt.h5")), "r+") as file:
                for video in file.values():
                    video["gt_score"][:] = video["gt_score"][:][::-1]
        with_random_features(name, folder, seed)
    vb.run("ridge", trained, tmp_path / "run", features="rows")
    assert set(vb.load(tested).ids) - set(vb.predict(tmp_path / "run", tested).folds[None]) == shared
    everything = vb.predict(tmp_path / "run", tested, include_seen=True)
    seen = replace(everything, folds={None: {id: everything.folds[None][id] for id in shared}})
    with pytest.raises(vb.InputError, match="refused"):
        vb.evaluate(seen, tested)


def test_a_release_without_its_training_part_says_how_to_get_it(tmp_path):
    folder = write_sample("videoxum", tmp_path / "release")
    for part in ("train", "val"):
        (folder / f"{part}_videoxum.json").unlink()
    with_random_features("videoxum", folder, 0)
    with pytest.raises(vb.InputError, match=r"no training video.*get_data"):
        vb.run("ridge", "videoxum", tmp_path / "run")


def test_tvsum_trains_and_tunes_under_its_highlight_protocol(real, tmp_path):
    options = {"split": "highlights", "features": "captions"}
    tuned = vb.tune("ridge", "tvsum", tmp_path / "run", {"penalty": [1, 100]}, **options)
    assert tuned.search.metric == "top5_map"
    assert tuned.metrics == vb.evaluate(tmp_path / "run", "tvsum", protocol="highlights").metrics


def test_a_run_brings_its_protocol_to_every_command(cli, tmp_path):
    runs = [tmp_path / "ridge", tmp_path / "position"]
    for folder in runs:
        signature = vb.run(folder.name, "demo", folder, protocol="csta").result.signature
    assert signature.protocol == "csta.v1" and vb.evaluate(runs[0], "demo").signature == signature
    vb.evaluate(runs[1], "demo").save(tmp_path / "saved.json")
    for command in (["score", runs[0]], ["compare", *runs], ["compare", runs[0], tmp_path / "saved.json"]):
        assert signature in cli(*command, "--dataset", "demo").out
    assert signature in cli("table", *runs).out and "the protocol csta" in cli("cite", runs[0]).out
    assert vb.evaluate(runs[0], "demo", protocol="standard").signature.protocol == "standard.v1"


def test_a_model_of_another_dataset_is_tested_on_the_official_test_videos(cli, tmp_path):
    for seed, name in enumerate(("videoxum", "mosu")):
        with_random_features(name, write_sample(name, tmp_path / name), seed)
    vb.train("ridge", "videoxum", tmp_path / "model")
    everything = vb.evaluate(vb.predict(tmp_path / "model", "mosu"), "mosu")
    assert everything.scored_videos == 3 and "Left out 6 predictions" in " ".join(everything.notes)
    cli("predict", tmp_path / "model", "--dataset", "mosu", "--split", "official", "-o", tmp_path / "test.json")
    result = vb.evaluate(tmp_path / "test.json", "mosu")
    assert [row.video for row in result.videos] == ["34A3", "34A4", "34A5"] and result.held_out == "checked"
    vb.run("ridge", "mosu", tmp_path / "own", features="rows")
    cli("compare", tmp_path / "test.json", tmp_path / "own", "--dataset", "mosu")
