"""A search chooses on validation videos alone, resumes, and goes on record."""

import json

import pytest

import vsumbench as vb
from support.made_up import community_h5
from support.tiny_baselines import one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines.runs import experiment
from vsumbench.baselines.settings import grid_argument

GRID = {"penalty": [0.001, 1, 1000]}
SPLIT = one_fold(train="012", validation="3")


def test_the_choice_is_the_best_on_validation_and_is_then_run(tmp_path):
    tuned = vb.tune("ridge", tiny_dataset(), tmp_path / "tuned", GRID, split=SPLIT)
    trial = one_fold(train="012", test="3")
    figures = [
        vb.run("ridge", tiny_dataset(), tmp_path / str(p), split=trial, settings={"penalty": p}).metrics["kendall"]
        for p in GRID["penalty"]
    ]
    best = {"penalty": GRID["penalty"][figures.index(max(figures))]}
    assert len(set(figures)) > 1 and tuned.validation == [figures] and tuned.search.chosen == [best]
    vb.run("ridge", tiny_dataset(), tmp_path / "plain", split=SPLIT, settings=best)
    assert scores_in(tmp_path / "tuned") == scores_in(tmp_path / "plain")
    assert vb.read_predictions(tmp_path / "tuned").provenance.search == tuned.search
    assert vb.load_checkpoint(tmp_path / "tuned").provenance.search == tuned.search

    vb.tune("ridge", tiny_dataset(flipped=["v4", "v5"]), tmp_path / "other tests", GRID, split=SPLIT)
    assert (tmp_path / "other tests" / "trials.json").read_text() == (tmp_path / "tuned" / "trials.json").read_text()
    error = vb.Metric("minus_tau", lambda scores, video: -float(scores.std()), higher_is_better=False)
    assert vb.tune("ridge", tiny_dataset(), tmp_path / "own", GRID, split=SPLIT, select_by=error).search.chosen == [
        {"penalty": 0.001}
    ]


def test_a_search_resumes_and_no_trial_meets_a_test_video(monkeypatch, tmp_path):
    options = {"grid": {"learning_rate": [0.001, 0.1]}, "split": SPLIT, **quick("logistic", "")}
    vb.tune("logistic", tiny_dataset(), tmp_path / "straight", **options)
    jobs, run_job = [], experiment.run_job

    def stop_at_second(method, job):
        jobs.extend([job] if "trial" in job.title else [])
        if len(jobs) == 2 and job is jobs[-1]:
            raise KeyboardInterrupt
        return run_job(method, job)

    monkeypatch.setattr(experiment, "run_job", stop_at_second)
    with pytest.raises(KeyboardInterrupt):
        vb.tune("logistic", tiny_dataset(), tmp_path / "stopped", **options)
    vb.tune("logistic", tiny_dataset(), tmp_path / "stopped", **options)
    assert len(jobs) == 3 and scores_in(tmp_path / "stopped") == scores_in(tmp_path / "straight")
    assert {e.id for job in jobs for e in (*job.train, *job.validation, *job.test)} == {"v0", "v1", "v2", "v3"}
    with pytest.raises(vb.InputError, match="another run"):
        vb.tune("logistic", tiny_dataset(), tmp_path / "stopped", **options | {"grid": {"learning_rate": [0.001]}})


def test_on_a_cluster_and_onto_a_board(cli, tmp_path):
    from distributed import LocalCluster

    vb.get_data("mine", community_h5(tmp_path / "pool.h5"))
    vb.new_board("mine", "mine", tmp_path / "boards", split="canonical")
    source = "from vsumbench.baselines.models.ridge import Ridge\nclass Mine(Ridge): ...\n"
    (tmp_path / "model.py").write_text(source)
    command = ("tune", f"{tmp_path / 'model.py'}:Mine", "-d", "mine", "--submit", "--boards", tmp_path / "boards")
    cli(*command, "--try", "penalty=1,100", "--seeds", "2", "-o", tmp_path / "here")
    local = {"host": "127.0.0.1", "protocol": "tcp", "processes": True, "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        cli(
            *command,
            "--try",
            "penalty=1,100,100",
            "--select-by",
            "spearman",
            "-o",
            tmp_path / "there",
            "--scheduler",
            cluster.scheduler_address,
        )
    files = (tmp_path / "boards").glob("mine/entries/*.json")
    entries = [json.loads(path.read_text())["result"]["provenance"] for path in files]
    assert sorted(entry["search"]["metric"] for entry in entries) == ["kendall", "spearman"]
    for entry in entries:
        assert (entry["search"]["grid"], entry.get("settings", {})) == ({"penalty": [1, 100]}, {})
        assert len(entry["search"]["chosen"]) == 5
    assert "penalty tuned" in cli("leaderboard", "show", "mine", "--boards", tmp_path / "boards", "--format", "csv").out
    cli("leaderboard", "check", "--boards", tmp_path / "boards")


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "with a list of its values"),
        ({"penalty": "1,2"}, "with a list of its values"),
        ({"penalti": [1]}, "penalty"),
        ({"penalty": [1, -1]}, "greater than 0"),
        ({"penalty": range(1, 2000)}, "1,999 combinations"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(grid, message, tmp_path):
    with pytest.raises(vb.InputError, match=message):
        vb.tune("ridge", tiny_dataset(), tmp_path / "run", grid, split=SPLIT)
    assert not (tmp_path / "run").exists()


def test_a_value_may_hold_a_comma_and_no_option_is_dropped(cli, tmp_path):
    source = """
from vsumbench.baselines.models.ridge import Ridge
class Mine(Ridge):
    class Settings(Ridge.Settings):
        note: str = ""
        sizes: list[int] = []
"""
    (tmp_path / "model.py").write_text(source)
    command = (
        "tune",
        f"{tmp_path / 'model.py'}:Mine",
        "-d",
        "demo",
        "--split",
        "canonical-2fold",
        "-o",
        tmp_path / "run",
    )
    assert 'put "quotes"' in cli(*command, "--try", 'note="a,b', code=2).err
    command += ("--try", grid_argument("note", ["a, b", 'say "c"']), "--try", 'sizes="[1,2]"')
    assert "gives penalty twice" in cli(*command, "--set", "penalty=1", "--set", "penalty=2", code=2).err
    assert "--seed takes one value" in cli(*command, "--seed", "1", "--seed=2", code=2).err
    cli(*command)
    grid = vb.read_predictions(tmp_path / "run").provenance.search.grid
    assert grid == {"note": ["a, b", 'say "c"'], "sizes": [[1, 2]]}
