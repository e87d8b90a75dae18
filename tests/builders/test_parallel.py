import itertools
import math
import os
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import vsumbench as vb
from support.videos import COLOURS, write_video
from vsumbench.core import parallel
from vsumbench.core.parallel import parallel_map


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_with_their_items_which_are_drawn_as_needed(workers):
    drawn = itertools.count()
    results = parallel_map(math.isqrt, drawn, workers=workers)
    assert all(root**2 <= item < (root + 1) ** 2 for item, root in itertools.islice(results, 20))
    results.close()
    assert next(drawn) <= 20 + 2 * workers


def test_an_exception_ends_the_other_workers_and_a_death_is_named():
    with pytest.raises(ValueError, match="non-negative"):
        list(parallel_map(time.sleep, [3600, -1], workers=2))
    with pytest.raises(vb.VsumbenchError, match="worker process died"):
        list(parallel_map(os._exit, [1], workers=2))


def test_workers_end_with_a_killed_parent():
    script = (
        "import time; from vsumbench.core.parallel import parallel_map\n"
        "for _ in parallel_map(time.sleep, [3600, 0, 3600], workers=2): print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
        assert parent.wait() == -9
        # The pipe closes only when the last process that holds it has ended.
        assert len(children) >= 2 and parent.communicate(timeout=30)[0] == b""


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused, pytest.raises(vb.InputError, match="No Dask scheduler"):
        unused.bind(("127.0.0.1", 0))
        list(parallel_map(abs, [1], workers=1, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}"))


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "processes": True, "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_that_loses_a_worker_builds_the_same_dataset(cluster, build, clips):
    for number in range(5):
        write_video(clips / f"more{number}.mp4", 100 + number, colours=COLOURS[number:])
    (clips / "broken.mp4").touch()
    pids, killed = cluster.run(os.getpid), []

    def kill_a_busy_worker():
        while not killed:
            if busy := [worker for worker, tasks in cluster.processing().items() if tasks]:
                killed.append(pids[busy[0]])
                os.kill(killed[0], 9)
            time.sleep(0.05)

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    assert "8 done, 1 failed" in build("folder", clips, "--name", "far", "--scheduler", cluster.scheduler.address).out
    assert killed[0] not in cluster.run(os.getpid).values()
    build("folder", clips, "--name", "near")
    far, near = vb.load("far"), vb.load("near")
    assert far.parts["videos"].header["digest"] == near.parts["videos"].header["digest"]
    for id in near.ids:
        np.testing.assert_allclose(far.features()[id], near.features()[id], atol=1e-5)


def test_folds_and_seeds_run_on_the_cluster_as_they_do_here(cluster, cli, tmp_path):
    arguments = ["run", "ridge", "--dataset", "demo", "--seeds", 2, "--json"]
    cluster.get_task_stream()
    before = len(cluster.get_task_stream())
    far = cli(*arguments, "-o", tmp_path / "far", "--scheduler", cluster.scheduler.address).out
    assert len(cluster.get_task_stream()) - before == 10
    assert far == cli(*arguments, "-o", tmp_path / "near", "--workers", 1).out
