"""Figures that other people's code, or a paper, gave on the real data."""

import json

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import random_scores

pytestmark = pytest.mark.usefixtures("real")


def reference_rows(name, **options):
    dataset = vb.load(name)
    return vb.references(vb.evaluate(random_scores(dataset), dataset, **options), dataset)


def test_all_third_party_files_give_their_figures(data):
    expected = json.loads((data / "predictions" / "expected.json").read_text())
    datasets = {name: vb.load(name) for name in ("summe", "tvsum")}
    assert len(expected) == 44
    for file, figures in expected.items():
        found = vb.evaluate(vb.read_predictions(data / "predictions" / file), datasets[figures.pop("dataset")])
        assert found.standard
        for metric, value in figures.items():
            assert found.metrics[metric.removeprefix("reported_")] == pytest.approx(value, abs=1e-6), (file, metric)


@pytest.mark.parametrize(
    ("name", "chance", "spread", "rows"),
    [
        (
            "tvsum",
            0.544,
            0.007,
            {
                "other annotators' mean": [0.3139, 0.3956],
                "constant": [0.5658],
                "ground truth": [0.6365, 0.3639, 0.4561],
                "human": [0.5384, 0.1774, 0.2042],
            },
        ),
        (
            "summe",
            0.404,
            0.016,
            {
                "constant": [0.4064],
                "ground truth": [0.6425, 1, 1],
                "human": [0.5433, 0.2958, 0.3292],
                "human, as published": [0.2051, 0.2126],
            },
        ),
    ],
)
def test_reference_rows(name, chance, spread, rows):
    found = reference_rows(name, metrics="f1,kendall,spearman")
    # The mean of 100 draws has a tenth of one draw's spread.
    assert found.rows["random"].metrics["f1"] == pytest.approx(chance, abs=0.3 * spread)
    assert found.random_spread["f1"] == pytest.approx(spread, rel=0.15)
    for row, figures in rows.items():
        assert list(found.rows[row].metrics.values()) == pytest.approx(figures, abs=5e-5 if row != "human" else 5e-4)
    cached = reference_rows(name, metrics="f1,kendall,spearman")
    assert {row: r.metrics for row, r in cached.rows.items()} == {row: r.metrics for row, r in found.rows.items()}


def test_under_csta_random_scores_correlate_on_summe():
    rows = reference_rows("summe", protocol="csta", metrics="kendall").rows
    assert rows["random"].metrics["kendall"] == pytest.approx(0.10, abs=0.01)


def test_fpvsum_random_and_uniform_are_near_its_papers():
    rows = {name: row.metrics["f1"] for name, row in reference_rows("fpvsum", metrics="f1").rows.items()}
    assert rows["random"] == pytest.approx(0.163, abs=0.006)
    assert rows["uniform"] == pytest.approx(0.151, abs=0.01)
    assert 2 * rows["random"] < rows["human"] < rows["ground truth"]


def test_a_folder_of_folds_under_its_split_is_the_mean_of_the_reported_figures(cli, data):
    expected = json.loads((data / "predictions" / "expected.json").read_text())
    reported = [expected[f"sum-ind/TVSum/split{fold}/result.h5"]["reported_f1"] for fold in range(5)]
    out = cli("score", data / "predictions/sum-ind/TVSum", "--dataset", "tvsum", "--split", "pgl-sum", "--json").out
    found = json.loads(out)
    assert [fold["f1"] for fold in found["folds"]] == pytest.approx(reported, abs=1e-6)
    assert found["metrics"]["f1"] == pytest.approx(np.mean(reported), abs=1e-6)
    assert found["spread"]["f1"] == pytest.approx(np.std(reported, ddof=1), abs=1e-6)
    assert (found["scored_videos"], len(found["videos"])) == (34, 50)
    assert "|split:pgl-sum#" in found["signature"]


def test_a_folder_of_epochs_reports_the_last_and_shows_the_best(cli, data):
    expected = json.loads((data / "predictions" / "expected.json").read_text())
    reported = np.array(
        [[expected[f"mcsf/SumMe/split{f}/summe_{e}.json"]["reported_f1"] for e in (0, 10, 19)] for f in range(5)]
    )
    command = ["score", data / "predictions/mcsf/SumMe", "--dataset", "summe", "--json"]
    found = json.loads(cli(*command, "--split", "pgl-sum").out)
    assert (found["epoch"], list(found["epochs"])) == ("last", ["last", "best-on-test"])
    assert found["metrics"]["f1"] == pytest.approx(reported[:, 2].mean())
    assert found["epochs"]["best-on-test"]["metrics"]["f1"] == pytest.approx(reported.max(axis=1).mean())
    assert json.loads(cli(*command, "--epoch", 10).out)["metrics"]["f1"] == pytest.approx(reported[:, 1].mean())
