"""Kills, a full disk, and two builds at once."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import vsumbench as vb
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.youtube import YouTube
from vsumbench.builders.youtube.datasets import build_ytvt

resource = pytest.importorskip("resource")


@pytest.fixture
def arguments(site, tmp_path):
    for _ in range(4):
        site.add("Cycling")
    (tmp_path / "queries.csv").write_text("query\nCycling\n")
    return ["ytvt", "--queries", tmp_path / "queries.csv"]


def content(name):
    dataset = vb.load(name)
    return dataset.parts["videos"].header["digest"], dataset.features().digest


def test_killed_during_a_download_it_loses_and_repeats_nothing(arguments, build, cli, site, model, home):
    ids = list(site.videos)
    partial = home / "builds" / "ytvt" / "downloads" / ids[2] / "134.mp4.part"
    site.media[ids[2]] += b"\0\0\0\0free" + bytes(200_000)  # padding, so that some of it reaches the disk

    def send_half_then_kill(request):
        request.send(site.media[ids[2]][:150_000], kind="video/mp4", length=len(site.media[ids[2]]))
        for _ in range(200):
            if partial.exists() and partial.stat().st_size:
                break
            threading.Event().wait(0.01)
        process.kill()

    site.faults["media", ids[2]] = [send_half_then_kill]
    command = ["-m", "support.youtube", site.address, "build", *arguments, "--extractor", model, "--workers", 1]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    process = subprocess.Popen([sys.executable, *map(str, command), "--pause", "0"], env=environment)
    assert process.wait() == -9
    assert "2 done, 2 pending" in cli("build", "status", "ytvt").out
    cli("data", "verify")

    site.requests.clear()
    build(*arguments)
    assert site.asked("watch") == ids[2:] and site.asked("resumed") == [ids[2]] and not site.asked("search")
    build(*arguments, "--name", "unbroken")
    assert content("ytvt") == content("unbroken") and not list(home.rglob("*.mp4*"))


def test_stopped_at_every_rename_the_store_is_sound_and_a_rerun_ends_alike(build, cli, clips, monkeypatch):
    """A file appears only by a rename, so these are all the states that a kill can leave."""
    build("folder", clips, "--name", "unbroken", "--fps", 0.5)
    rename, allowed = Path.replace, [-1]

    def rename_or_stop(path, target):
        allowed[0] -= 1
        if allowed[0] == -1:
            raise OSError("stopped")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", rename_or_stop)
    for renames in range(5):  # the plan, three videos, and the dataset with its features
        allowed[0] = renames
        build("folder", clips, "--name", f"run{renames}", "--fps", 0.5, code=2)
        cli("data", "verify")
        again = build("folder", clips, "--name", f"run{renames}", "--fps", 0.5)
        assert again.err.count(" done") == 3 - min(max(renames - 1, 0), 3)
        assert content(f"run{renames}") == content("unbroken")


@pytest.mark.parametrize(("limit", "padding"), [(20_000, 0), (200_000, 300_000)])
def test_a_full_disk_stops_the_build_and_blames_no_video(arguments, build, cli, site, model, limit, padding):
    build(*arguments, "--dry-run")
    site.media[list(site.videos)[1]] += b"\0\0\0\0free" + bytes(padding)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        with pytest.raises(OSError, match=r"Could not write|Make room"):
            run(arguments, model)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "pending" in (out := cli("build", "status", "ytvt").out) and "reason" not in out
    assert "4 done" in build(*arguments).out
    cli("data", "verify")


def run(arguments, model):
    return build_ytvt(queries=arguments[2], extraction=Extraction(str(model)), youtube=YouTube(pause=0))


def test_two_builds_at_once_share_the_work(arguments, site, model):
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(run, [arguments] * 2, [model] * 2))
    assert [report.counts for report in reports] == [{"done": 4}] * 2
    assert site.asked("media") == list(site.videos)


def test_a_damaged_record_is_done_again(build, clips, home):
    build("folder", clips, "--name", "mine")
    before = content("mine")
    next((home / "builds" / "mine" / "items").iterdir()).write_bytes(b"damaged")
    assert "settled 2 of 3" in build("folder", clips, "--name", "mine").err and content("mine") == before
