"""Kills, a full disk and two writers at once. VSUMBENCH_KILLS sets the kills for each command."""

import os
import random
import re
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import vsumbench as vb
from support.made_up import community_h5

KILLS = int(os.environ.get("VSUMBENCH_KILLS", 2))


def start(*arguments, **options):
    command = [sys.executable, "-m", "vsumbench", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def contents(folder):
    """Without the random part of a pack's name."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    found = ((bytes(path.relative_to(folder)), path.read_bytes()) for path in files)
    return sorted([re.sub(rb"\.[0-9a-f]{16}\.sqlite", b"", each) for each in pair] for pair in found)


@pytest.fixture(params=["get", "export", "export h5"])
def job(request, tmp_path, home):
    """(a function from a fresh name to the command that writes under that name, the folder that it writes)"""
    source = community_h5(tmp_path / "source.h5", videos=60, width=512)
    if request.param == "get":
        return lambda name: (["data", "get", name, "--from", source], home / "datasets" / name)
    vb.get_data("source", source)
    out = "out.h5" if request.param == "export h5" else "out"
    return lambda name: (["data", "export", "source", tmp_path / name / out, "--split", "canonical"], tmp_path / name)


def same_as_undisturbed(cli, job):
    """A check that a command, run again, leaves exactly what an undisturbed run leaves."""
    command, folder = job("aaaa")
    cli(*command)
    expected = contents(folder)

    def check(name):
        cli("data", "verify")
        command, folder = job(name)
        cli(*command)
        found = [[path, data.replace(f'"{name}"'.encode(), b'"aaaa"')] for path, data in contents(folder)]
        assert found == expected

    return check


def test_a_kill_loses_nothing(cli, job):
    check, dice = same_as_undisturbed(cli, job), random.Random(0)
    for index in range(KILLS):
        # A command that ends before the kill shows nothing, so each try waits half as long.
        for attempt in range(10):
            command, folder = job(name := f"k{index:02}{attempt}")
            with start(*command) as process:
                # Start-up writes nothing, so count from the first write.
                while not folder.exists() and process.poll() is None:
                    time.sleep(0.001)
                time.sleep(dice.uniform(0, 0.15) / 2**attempt)
                process.kill()
            if process.returncode:
                break
        assert process.returncode == -signal.SIGKILL
        check(name)


def test_a_full_disk_is_an_error_and_loses_nothing(cli, job):
    check = same_as_undisturbed(cli, job)
    process = start(*job("full")[0], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)))
    error = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in error, error
    check("full")


def test_two_at_once(cli, job):
    check = same_as_undisturbed(cli, job)
    for process in [start(*job("both")[0]) for _ in range(2)]:
        error = process.communicate()[1]
        assert process.returncode == 0, error
    check("both")


def test_a_reader_keeps_its_data_while_the_store_is_rewritten(tmp_path):
    old = vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    features, before = old.features(), old.features()["video_2"]
    new = vb.get_data("mine", community_h5(tmp_path / "a.h5", seed=1), replace=True)
    np.testing.assert_equal(features["video_2"], before)
    assert not np.array_equal(new.features()["video_2"], before)
