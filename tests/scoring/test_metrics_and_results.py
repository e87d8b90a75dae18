"""The contract of every metric, and results that are saved, loaded and shown."""

import ast
import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import vsumbench as vb
from support import oracle
from support.made_up import random_scores
from vsumbench.scoring.measures import measures_of
from vsumbench.scoring.request import ScoringOptions

DEMO = vb.load("demo")
ERROR = vb.Metric(
    "mse",
    lambda scores, video: ((scores[video.picks] - video.gtscore) ** 2).mean(),
    higher_is_better=False,
    label="MSE",
)
COVERED = vb.Metric(
    "covered",
    lambda summary, video: video.user_summary.any(axis=0)[summary].mean(),
    higher_is_better=True,
    judges="summary",
    needs=("user_summary",),
    share=True,
)
SAMPLES = Path(__file__).parents[1] / "samples" / "data"


STANDARD = [metric for measure in measures_of(vb.get_protocol("standard")) for metric in measure.metrics]


@pytest.mark.parametrize("metric", [*STANDARD, ERROR, COVERED], ids=lambda metric: metric.name)
def test_the_contract_of_a_metric(metric, tmp_path):
    noise, truth = random_scores(DEMO), {video.id: video.gtscore for video in DEMO}
    result = vb.evaluate(noise, DEMO, split="canonical", metrics=[metric])
    assert list(result.metrics) == [metric.name] and np.isfinite(result.metrics[metric.name])
    assert not metric.share or 0 <= result.metrics[metric.name] <= 1
    beside_others = vb.evaluate(dict(reversed(noise.items())), DEMO, split="canonical", metrics=["f1", "tau", metric])
    assert beside_others.metrics[metric.name] == result.metrics[metric.name]
    frames = {id: scores.repeat(15)[: DEMO[id].n_frames] for id, scores in noise.items()}
    assert vb.evaluate(frames, DEMO, split="canonical", metrics=[metric]).metrics == pytest.approx(result.metrics)
    for alias in metric.aliases:
        assert vb.evaluate(noise, DEMO, split="canonical", metrics=alias.upper()).metrics == result.metrics

    rows = vb.references(result, DEMO).rows
    assert rows["random"].metrics[metric.name] == pytest.approx(result.metrics[metric.name], abs=0.1)
    assert rows["ground truth"].metrics == pytest.approx(
        vb.evaluate(truth, DEMO, split="canonical", metrics=[metric]).metrics
    )
    result.save(tmp_path / "noise.json")
    comparison = vb.compare(
        {"noise": tmp_path / "noise.json", "truth": truth}, DEMO, split="canonical", metrics=[metric]
    )
    assert comparison.beats("truth", metric.name) == ["noise"] and metric.label in comparison.to_markdown()


def test_a_users_metric_gets_frames_and_stays_out_of_the_signature():
    scores, video = random_scores(DEMO, ids=["video_1"]), DEMO["video_1"]
    result = vb.evaluate(scores, DEMO, metrics=["f1", ERROR, COVERED])
    summary = oracle.summary(oracle.frames_of(scores["video_1"], video), video.shots)
    assert result.metrics["mse"] == pytest.approx(np.mean((scores["video_1"] - video.gtscore) ** 2))
    assert result.metrics["covered"] == video.user_summary.any(axis=0)[summary].mean()
    assert result.signature == vb.evaluate(scores, DEMO, metrics="f1").signature


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vb.Metric("f1", len, higher_is_better=True), "already named f1"),
        (lambda: vb.Metric("video", len, higher_is_better=True), "cannot name a metric"),
        (lambda: vb.Metric("mine", higher_is_better=True), "needs a function"),
        (lambda: vb.Metric("mine", len, higher_is_better=True, needs=["gtscores"]), "Did you mean 'gtscore'"),
        (lambda: vb.Metric("mine", lambda *_: float("nan"), higher_is_better=True), "gave nan for video_1"),
        (lambda: vb.Metric("mine", lambda s, _: s, higher_is_better=True), "one finite number"),
        (lambda: len, "a name or a vb.Metric"),
    ],
)
def test_a_wrong_metric_is_named(make, message):
    with pytest.raises(vb.InputError, match=message):
        vb.evaluate(random_scores(DEMO), DEMO, metrics=[make()])


def test_the_other_annotators_mean_is_scipys():
    result = vb.evaluate(random_scores(DEMO, ids=["video_1"]), DEMO)
    ratings = DEMO["video_1"].user_scores.astype(int)
    taus = [stats.kendalltau(np.delete(ratings, i, axis=0).sum(axis=0), own)[0] for i, own in enumerate(ratings)]
    assert vb.references(result, DEMO).rows["other annotators' mean"].metrics["kendall"] == pytest.approx(np.mean(taus))


def test_a_folds_validation_videos_are_scored_and_signed_apart():
    scores, fold = random_scores(DEMO), vb.load_split("canonical", DEMO).folds[1]
    result = vb.evaluate(scores, DEMO, split="canonical", fold=1, part="validation")
    assert result.metrics == vb.evaluate({key: scores[key[5:]] for key in fold.validation}, DEMO).metrics
    assert ",fold1,validation#" in result.signature and result.signature.split_digest is None
    for options, message in (
        ({}, "Give split="),
        ({"split": vb.make_split("canonical", DEMO, validation=0)}, "no validation"),
    ):
        with pytest.raises(vb.InputError, match=message):
            vb.evaluate(scores, DEMO, part="validation", **options)


def test_a_saved_result_loads_whole_and_compares_as_its_predictions_do(cli, tmp_path):
    for name in ("ridge", "position"):
        vb.run(name, DEMO, tmp_path / name, seed=[0, 1])
        cli("score", tmp_path / name, "-d", "demo", "--protocol", "sspvs", "-o", tmp_path / f"{name}.json")
    assert (
        vb.load_result(tmp_path / "ridge.json").to_dict()
        == vb.evaluate(tmp_path / "ridge", DEMO, protocol="sspvs").to_dict()
    )
    direct = vb.compare([tmp_path / "ridge", tmp_path / "position"], DEMO, protocol="sspvs").to_dict()
    assert vb.compare([tmp_path / "ridge.json", tmp_path / "position.json"], DEMO).to_dict() == direct
    assert vb.compare([tmp_path / "ridge.json", tmp_path / "position"], DEMO, protocol="sspvs").to_dict() == direct
    assert direct["signature"] in cli("score", tmp_path / "ridge.json", "-d", "demo").out
    for options in ({"split": "augmented"}, {"protocol": "csta"}):
        with pytest.raises(vb.InputError, match="is already scored"):
            vb.compare([tmp_path / "ridge.json", tmp_path / "position.json"], DEMO, **options)


def test_a_result_of_version_1_loads_with_its_figures():
    stored, loaded = json.loads((SAMPLES / "result-v1.json").read_text()), vb.load_result(SAMPLES / "result-v1.json")
    assert (loaded.signature, loaded.held_out, loaded.epoch) == (stored["signature"], "unchecked", "unknown")
    assert (loaded.metrics, loaded.spread) == (pytest.approx(stored["metrics"]), pytest.approx(stored["spread"]))


def test_shares_are_shown_in_percent_and_correlations_as_they_are(cli, tmp_path):
    vb.write_predictions(random_scores(DEMO), tmp_path / "p.json")
    command, means = (
        ["score", tmp_path / "p.json", "-d", "demo", "--percent", "--format"],
        vb.evaluate(tmp_path / "p.json", DEMO).metrics,
    )
    for format in ("terminal", "markdown", "latex"):
        out = cli(*command, format).out
        assert f"{100 * means['f1']:.2f}" in out and f"{means['kendall']:.4f}" in out and re.search(r"F \(\\?%\)", out)
    row = next(csv.DictReader(cli(*command, "csv").out.splitlines()))
    assert (float(row["f1"]), float(row["kendall"])) == pytest.approx((100 * means["f1"], means["kendall"]))
    found = json.loads(cli(*command, "json").out)
    assert (found["metrics"], found["tables"][0]["rows"][0]["f1"]) == (means, pytest.approx(100 * means["f1"]))


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "csv", "json"])
@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("leaderboard show", "tvsum-canonical"),
        ("leaderboard show tvsum-canonical", "vslstm"),
        ("leaderboard show classification", "vslstm"),
        ("data list", "fpvsum"),
        ("split list -d tvsum", "pgl-sum"),
        ("split audit canonical -d demo", "validation"),
        ("models ridge", "penalty"),
    ],
)
def test_every_table_comes_in_every_format(cli, command, text, format):
    out = cli(*command.split(), "--format", format).out
    assert text in out
    assert {"markdown": " |\n| ", "latex": "\\toprule", "csv": ",", "json": '"format": "vsumbench-', "terminal": "──"}[
        format
    ] in out


def test_the_library_names_flags_only_on_the_command_line():
    """A flag may stand in a docstring, or as the second argument of `spelled`. reproduce.py writes commands."""
    package, found = Path(vb.__file__).parent, []
    for path in set(package.rglob("*.py")) - {*package.glob("cli/*.py"), package / "leaderboard" / "reproduce.py"}:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        allowed = [node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)]
        allowed += [
            node.args[-1] for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "spelled"
        ]
        inside = {id(child) for node in allowed for child in ast.walk(node)}
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and id(node) not in inside]
        found += [
            (path.name, text)
            for text in texts
            if isinstance(text, str) and re.search(r"(^|[ `])--[a-z]|`vsumbench [a-z]", text)
        ]
    assert found == []


def test_an_estimate_takes_an_alias_and_refuses_what_the_result_lacks():
    result = vb.evaluate({video.id: video.gtscore for video in DEMO}, DEMO, metrics="kendall")
    assert result.estimate("tau", resamples=100).mean == result.metrics["kendall"]
    with pytest.raises(vb.InputError, match="kendall"):
        result.estimate("f1")
    with pytest.raises(vb.InputError, match="between 0 and 1"):
        result.estimate("kendall", confidence=95)


def test_every_option_of_scoring_is_described():
    assert [name for name in ScoringOptions.__annotations__ if f" {name}: " not in vb.evaluate.__doc__] == []


def test_get_data_caches_what_a_large_datasets_audit_reads(tmp_path, monkeypatch):
    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("vsumbench.store.identity._FEWEST_CACHED", 2)
    vb.get_data("large", vb.export(DEMO, tmp_path / "large.h5"))
    [cached] = (tmp_path / "home" / "cache" / "marks").iterdir()
    assert set(json.loads(cached.read_text())) == set(DEMO.ids)
