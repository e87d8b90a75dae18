"""A made-up dataset in which only the query tells which rows matter."""

import json

import numpy as np
import pytest
import torch

import vsumbench as vb
from support.tiny_baselines import TOPICS, quick, scores_in
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.text import Text
from vsumbench.store.writer import save_dataset, save_features

ROWS, VIDEOS, METRIC = 30, 10, "map_very_good"
CHANCE = 0.6  # a third of the rows are positive, which blind scores turn into about 0.45
LOOKS = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 3)))[0].T  # of each topic


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """Each row shows one of three topics, and each video is asked about all three."""
    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "home"))
    random, items, features = np.random.default_rng(1), [], {}
    (tmp_path / "text").mkdir()
    for video in range(VIDEOS):
        shown = random.permutation(ROWS) % 3
        features[f"v{video}"] = LOOKS[shown] + random.normal(0, 0.05, (ROWS, 8))
        for topic, query in enumerate(TOPICS):
            id, matters = str(3 * video + topic), shown == topic
            labels = {"user_scores": np.tile(4 * matters, (3, 1)), "gtscore": matters.astype(np.float32)}
            facts = {"raw_text": Text(query=query), "picks": np.arange(ROWS), "group": f"v{video}"}
            items.append(vb.Video(id, ROWS, 0.5, **facts, **labels))
            np.savez(tmp_path / f"text/qid{id}", pooled=LOOKS[topic], tokens=np.eye(3)[topic] + [[0.5], [-0.5]])
    save_dataset(DatasetInfo("asked", protocol="qvhighlights", synthetic=True), items)
    save_features(vb.load("asked"), "clip", features.items(), origin="test")


def fold(validation=()):
    keys = [f"asked/{item}" for item in range(3 * VIDEOS)]
    held = tuple(keys[item] for item in validation)
    return vb.Split(
        "mine", "asked", (vb.Fold(tuple(key for key in keys[:24] if key not in held), held, tuple(keys[24:])),)
    )


def test_ridge_finds_the_rows_only_with_the_query_and_says_when_it_has_none(tmp_path, caplog):
    assert vb.run("ridge", "asked", tmp_path / "blind").metrics[METRIC] < CHANCE
    assert "ridge ignores the queries of asked" in caplog.text and "vb.add_queries('asked')" in caplog.text
    assert vb.add_queries("asked", tmp_path / "text", array="pooled") == 30
    vb.run("ridge", "asked", tmp_path / "chosen", features="clip")
    vb.run("position", "asked", tmp_path / "position")
    assert "'clip,query'" in caplog.text and "position ignores the queries" in caplog.text
    caplog.clear()
    run = vb.run("ridge", "asked", tmp_path / "run", split=fold())
    assert run.metrics[METRIC] == 1 and run.result.provenance.features == "clip,query"
    assert "ignores" not in caplog.text

    predicted = vb.predict(tmp_path / "run", "asked").folds[None]
    assert list(predicted) == [str(item) for item in range(24, 30)]
    np.testing.assert_allclose(predicted["25"], scores_in(tmp_path / "run")[0]["25"], rtol=1e-6)
    assert vb.load_checkpoint(tmp_path / "run").predict({"clip": LOOKS, "query": LOOKS[2]}).argmax() == 2


def test_a_sentence_models_queries_of_another_width_serve_too(tmp_path, bert):
    save_features(vb.load("asked"), "wide", wide(vb.load("asked").features()), origin="test")
    vb.add_queries("asked", model=str(bert))
    rows = vb.load("asked").features("query")
    assert rows["0"].shape == (1, 8) and (rows["0"] == rows["3"]).all() and (rows["0"] != rows["1"]).any()
    run = vb.run("ridge", "asked", tmp_path / "run", features="query,wide", split=fold(), settings={"penalty": 1e-4})
    assert run.metrics[METRIC] > 0.9


def wide(features):
    spread = np.random.default_rng(2).normal(size=(8, 20))
    return ((id, features[id] @ spread) for id in features.ids)


class Bilinear(vb.Network):
    by_name = True

    def __init__(self, settings, width):
        super().__init__(settings, width)
        self.match = torch.nn.Bilinear(width["clip"], width["query"], 1)

    def forward(self, batch):
        return self.match(batch.input("clip"), batch.input("query"))[..., 0].sigmoid()


def test_an_own_model_reads_the_query_by_name(tmp_path):
    vb.add_queries("asked", tmp_path / "text", array="tokens")
    np.testing.assert_array_equal(vb.load("asked").features("query")["4"], [[0, 1, 0]])
    settings = {"epochs": 3, "learning_rate": 0.1, "inputs": "centred"}
    run = vb.run(Bilinear, "asked", tmp_path / "run", split=fold(), settings=settings)
    assert run.metrics[METRIC] == 1


def test_the_protocols_main_metric_chooses_the_epoch(tmp_path, bert):
    vb.add_queries("asked", tmp_path / "text", array="tokens")
    split = fold(validation=range(6))
    vb.run("logistic", "asked", tmp_path / "run", split=split, **quick("logistic", bert, epoch="validation"))
    (curve,) = json.loads((tmp_path / "run/curves.json").read_text())["folds"]
    scores = vb.predict(tmp_path / "run", "asked", videos=list("012345"), include_seen=True).folds[None]
    best = max(row["validation"] for row in curve["epochs"])
    assert best == pytest.approx(vb.evaluate(dict(scores), "asked").metrics[METRIC])


def test_tuning_holds_out_whole_videos(tmp_path):
    vb.add_queries("asked", tmp_path / "text", array="pooled")
    assert vb.tune("ridge", "asked", tmp_path / "run", {"penalty": [1, 9]}, split=fold()).search.metric == METRIC
    (held,) = json.loads((tmp_path / "run/trials.json").read_text())["validation_videos"]
    assert len(held) == 6 and len({vb.load("asked")[key].group for key in held}) == 2


def test_a_model_that_learns_from_shots_is_refused_without_them(tmp_path, bert):
    with pytest.raises(vb.MissingDataError, match="dsnet learns from shots"):
        vb.run("dsnet", "asked", tmp_path / "run", split=fold(), **quick("dsnet", bert))
    vb.run("dsnet", "asked", tmp_path / "run", split=fold(), **quick("dsnet", bert, targets="rows"))


def test_bad_queries_are_refused(tmp_path):
    vb.add_queries("asked", tmp_path / "text", array="pooled")
    with pytest.raises(vb.InputError, match="A model reads features of the video"):
        vb.run("ridge", "asked", tmp_path / "run", features="query")
    np.savez(tmp_path / "text/v0", pooled=LOOKS[0])
    with pytest.raises(vb.InputError, match="v0 is no item of asked"):
        vb.add_queries("asked", tmp_path / "text", "other", array="pooled")


def test_a_loop_of_ones_own_gets_the_queries_features(tmp_path):
    vb.add_queries("asked", tmp_path / "text", array="pooled")
    for features in (None, "query,clip"):
        rows = vb.load_dataset("asked", fold(), features=features)["test"]
        batch = vb.collate([rows[0], rows[2]])
        np.testing.assert_allclose(batch["query_features"], LOOKS[[0, 2]], rtol=1e-6)
        assert batch["features"].shape == (2, ROWS, 8)
    assert "query_features" not in vb.load_dataset("asked", features="clip")["train"].column_names
    with pytest.raises(vb.InputError, match="features of the video"):
        vb.load_dataset("asked", features="query")
    save_features(vb.load("asked"), "wide", wide(vb.load("asked").features()), origin="test")
    row = vb.load_dataset("asked", features="clip,query,wide")["train"][0]
    assert row["features"].shape == (ROWS, 8 + vb.load("asked").features("wide").width) and "query_features" in row
