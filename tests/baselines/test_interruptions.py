"""Kills, workers, a cluster and a full disk change no score. VSUMBENCH_KILLS sets the number of kills."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest

import vsumbench as vb
from support.made_up import community_h5
from support.tiny_baselines import one_fold, quick, scores_in, tiny_dataset
from vsumbench.baselines import network
from vsumbench.baselines.runs.experiment import run
from vsumbench.baselines.runs.predicting import load_checkpoint

SPLIT = "canonical-2fold"
SETTINGS = {"epochs": 6, "epoch": "validation"}


def start(folder, model="transformer", **options):
    command = [sys.executable, "-m", "vsumbench", "run", model, "-d", "demo", "--split", SPLIT, "-o", folder]
    command += ["--preset", "small", "--workers", "1", "--save-every", "0"]
    command += [f"--set={name}={value}" for name, value in SETTINGS.items() if model == "transformer"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def finished(folder, model="transformer"):
    run(model, "demo", folder, split=SPLIT, preset="small", settings=SETTINGS if model == "transformer" else {})
    names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.name != ".lock")
    return names, *((folder / name).read_bytes() for name in ("predictions.json", "curves.json"))


@pytest.mark.parametrize(
    ("model", "settings"),
    [("dr-dsn", {}), ("ddpm", {"epoch": "validation"}), ("sspvs-text", {"epoch": "validation", "train_words": True})],
)
def test_resuming_after_every_epoch(model, settings, bert, monkeypatch, tmp_path):
    options = {"split": one_fold(), "save_every": 0, **quick(model, bert, epochs=3, **settings)}
    run(model, tiny_dataset(), tmp_path / "straight", **options)
    save, stops = network._State.save, 0

    def save_and_stop(state, path):
        save(state, path)
        raise KeyboardInterrupt

    monkeypatch.setattr(network._State, "save", save_and_stop)
    while not (tmp_path / "stopped" / "predictions.json").exists() and stops < 20:
        try:
            run(model, tiny_dataset(), tmp_path / "stopped", **options)
        except KeyboardInterrupt:
            stops += 1
            with pytest.raises(vb.InputError, match="has not finished"):
                load_checkpoint(tmp_path / "stopped")
    assert stops == (3 + 10 if model == "ddpm" else 3)
    assert scores_in(tmp_path / "stopped") == scores_in(tmp_path / "straight")


def test_a_kill_changes_nothing(tmp_path):
    expected, dice = finished(tmp_path / "straight"), random.Random(0)
    for index in range(int(os.environ.get("VSUMBENCH_KILLS", 1))):
        folder = tmp_path / str(index)
        with start(folder) as process:
            while not (folder / "progress").exists() and process.poll() is None:
                time.sleep(0.005)
            time.sleep(dice.uniform(0, 0.4))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert finished(folder) == expected


def test_a_full_disk_and_two_runs_at_once(tmp_path):
    expected, folder = finished(tmp_path / "straight", "ridge"), tmp_path / "disturbed"
    process = start(folder, "ridge", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
    error = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in error and "too large" in error
    for process in [start(folder, "ridge") for _ in range(2)]:
        error = process.communicate()[1]
        assert process.returncode == 0, error
    assert finished(folder, "ridge") == expected


def test_workers_and_a_cluster_that_shares_no_disk_give_the_same_scores(tmp_path, home, monkeypatch):
    from distributed import LocalCluster

    vb.get_data("mine", community_h5(tmp_path / "pool.h5"))

    def scores(name, **where):
        done = run("transformer", "mine", tmp_path / name, seed=[0, 1], **quick("transformer", ""), **where)
        return [scores_in(folder) for folder in done.folders.values()]

    expected = scores("here")
    assert scores("processes", workers=2) == expected

    def forbid_disk(watched=(str(home), str(tmp_path))):
        def watch(event, arguments):
            if event in ("open", "sqlite3.connect") and any(path in str(arguments[0]) for path in watched):
                raise PermissionError(arguments[0])

        sys.addaudithook(watch)

    local = {"host": "127.0.0.1", "protocol": "tcp", "processes": True, "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, cluster.get_client() as client:
        client.run(forbid_disk)
        assert scores("cluster", scheduler=cluster.scheduler_address, save_every=0) == expected


@pytest.mark.parametrize("choice", [lambda _, curve: min(2, len(curve)), lambda _, curve: 2 if len(curve) == 4 else 1])
def test_the_loss_may_choose_any_earlier_epoch(choice, bert, monkeypatch, tmp_path):
    run(
        "transformer",
        tiny_dataset(),
        tmp_path / "two",
        split=one_fold(),
        **quick("transformer", bert, schedule="constant", epochs=2),
    )
    monkeypatch.setattr(network.Network, "choose_epoch", choice)
    options = {
        "split": one_fold(),
        "save_every": 0,
        **quick("transformer", bert, schedule="constant", epochs=4, epoch="loss"),
    }
    save = network._State.save

    def save_and_stop(state, path):
        save(state, path)
        raise KeyboardInterrupt

    monkeypatch.setattr(network._State, "save", save_and_stop)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            run("transformer", tiny_dataset(), tmp_path / "chosen", **options)
    run("transformer", tiny_dataset(), tmp_path / "chosen", **options)
    assert scores_in(tmp_path / "chosen") == scores_in(tmp_path / "two")
    assert load_checkpoint(tmp_path / "chosen").provenance.epoch_label == "chosen on training loss"
