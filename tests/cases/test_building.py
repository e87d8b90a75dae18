"""Building and summarizing: nothing of the user's is overwritten, and messages and tables suit whoever asks."""

import csv
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import vsumbench as vb
from support.tiny_baselines import save_bert
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video
from support.youtube import loopback_youtube

NO_WAITS = {"pause": 0, "backoff": 0}

OFFLINE_THEN_ONLINE = """
import os, sys, urllib.request
import vsumbench as vb

def train(bert, folder):
    try:
        vb.train("sspvs", "demo", folder, preset="small", settings={"bert": bert, "epochs": 1})
        print("trained")
    except vb.MissingDataError as error:
        print(error)

train("made-up/downloaded", "first")
train("made-up/absent", "second")
urllib.request.urlopen(os.environ["HF_ENDPOINT"] + "/going-online")
del os.environ["VSUMBENCH_OFFLINE"]
train("made-up/absent", "third")
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model") / "tiny")


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    with loopback_youtube(tmp_path_factory.mktemp("site"), monkeypatch) as site:
        yield site


@pytest.fixture
def queries(tmp_path):
    (tmp_path / "queries.csv").write_text("query\nCycling\n")
    return tmp_path / "queries.csv"


@pytest.fixture
def clips(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    write_video(folder / "a.mp4", 60, fps=2, colours=COLOURS)
    write_video(folder / "b.mp4", 60, fps=2, colours=COLOURS[::-1])
    return folder


def test_offline_no_request_reaches_the_hub(tmp_path):
    """In a process of its own, since the Hub's library reads its address once."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path == "/going-online" else 404)
            self.end_headers()

        do_HEAD = do_GET

    cached = tmp_path / "hub" / "models--made-up--downloaded"
    save_bert(cached / "snapshots" / ("0" * 40))
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("0" * 40)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        environment = os.environ | hub | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        program = [sys.executable, "-c", OFFLINE_THEN_ONLINE]
        ran = subprocess.run(program, env=environment, cwd=tmp_path, capture_output=True, text=True)
        server.shutdown()
    assert ran.returncode == 0, ran.stderr
    assert asked[0] == "/going-online" and any("made-up/absent" in path for path in asked[1:])
    downloaded, absent = ran.stdout.splitlines()[:2]
    assert downloaded == "trained" and "VSUMBENCH_OFFLINE is set" in absent and "--set" not in absent


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: vb.Extraction(fps=2, every=3), "fps= or every="),
        (lambda: vb.Extraction(shot_seconds=0), "shot_seconds="),
        (lambda: vb.YouTube(pause=-1), "pause="),
        (lambda: vb.build_ytvt(published=True, trends="live"), "trends=, published="),
        (lambda: vb.build_classification(per_query=0), "per_query="),
        (lambda: vb.summarize_video("a.mp4", "model", "b.mp4", budget=2), "budget="),
    ],
)
def test_python_callers_are_told_of_parameters(call, words):
    with pytest.raises(vb.InputError, match=words):
        call()


def test_a_recorded_reason_suits_whoever_reads_it(cli, clips, model):
    whole = write_video(clips / "cut.mkv", 200).read_bytes()
    (clips / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    cli("build", "folder", clips, "--name", "one", "--extractor", model, "--workers", 1)
    vb.build_folder(clips, "other", extraction=vb.Extraction(str(model)))
    for name in ("one", "other"):
        assert vb.build_status(name).items["cut"]["reason"].endswith("allow_truncated=True")
        assert "--allow-truncated" in cli("build", "status", name).out


def test_a_builds_tables_come_in_every_format(cli, clips, model):
    (clips / "junk.mp4").write_text("no video")
    out = cli("build", "folder", clips, "--name", "mine", "--extractor", model, "--workers", 1, "--format", "csv").out
    statuses = {row["video"]: row["status"] for row in csv.DictReader(out.splitlines())}
    assert statuses == {"a": "done", "b": "done", "junk": "failed"}
    assert "| junk | failed |" in cli("build", "status", "mine", "--format", "markdown").out
    assert "junk & failed &" in cli("build", "status", "mine", "--format", "latex").out
    document = json.loads(cli("build", "status", "mine", "--json").out)
    assert document.pop("videos")["a"] == {"status": "done"}
    assert document == {"format": "vsumbench-build-status", "version": 1, "name": "mine"}


def test_an_edited_manifest_is_not_overwritten(site, queries):
    ids = [site.add("Cycling", media=b"") for _ in range(3)]
    options = {"dry_run": True, "youtube": vb.YouTube(**NO_WAITS)}
    vb.build_ytvt(queries=queries, per_query=2, **options)
    path = vb.build_ytvt(queries=queries, per_query=3, **options).manifest
    document = json.loads(path.read_text())
    path.write_text(edited := json.dumps(document | {"videos": document["videos"][1:], "note": "mine"}))

    assert list(vb.build_ytvt(manifest=path, **options).items) == ids[1:]
    with pytest.raises(vb.InputError, match="replace=True"):
        vb.build_ytvt(queries=queries, **options)
    assert path.read_text() == edited
    vb.build_ytvt(queries=queries, replace=True, **options)
    assert ids[0] in path.read_text()


def test_a_kept_video_is_not_overwritten(site, queries, model, home):
    id = site.add("Cycling")
    (kept := home / "builds" / "ytvt" / "kept").mkdir(parents=True)
    (kept / f"{id}.mp4").write_bytes(b"at another height")
    youtube = vb.YouTube(keep_videos=True, **NO_WAITS)
    vb.build_ytvt(queries=queries, extraction=vb.Extraction(str(model)), youtube=youtube)
    assert {path.read_bytes() for path in kept.iterdir()} == {b"at another height", site.media[id]}
    assert (kept / f"{id}.mp4").read_bytes() == b"at another height"


def test_ytvt_leaves_out_classification_videos_that_were_built_from_files(clips, model, tmp_path):
    shutil.move(clips / "a.mp4", clips / "aBcDeFgHiJk.mp4")
    vb.build_folder(clips, "classification", extraction=vb.Extraction(str(model)))
    videos = [{"id": "aBcDeFgHiJk"}, {"id": "zYxWvUtSrQo"}]
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps({"format": "vsumbench-manifest", "version": 1, "kind": "ytvt", "videos": videos}))
    assert list(vb.build_ytvt(manifest=manifest, dry_run=True).items) == ["zYxWvUtSrQo"]


def test_a_summary_never_takes_the_place_of_its_models_files(cli, clips, model, tmp_path):
    (tmp_path / "red.csv").write_text("video,start,end\na,0,5\nb,25,30")
    vb.build_folder(clips, "red", annotations=tmp_path / "red.csv", extraction=vb.Extraction(str(model)))
    vb.train("ridge", "red", tmp_path / "ridge")
    (tmp_path / "ridge" / "notes.json").write_text("{}")
    command = ["summarize", clips / "a.mp4", "--checkpoint", tmp_path / "ridge", "--extractor", model, "--budget", 0.2]
    for own in (model / "config.json", tmp_path / "ridge" / "notes.json"):
        before = own.read_bytes()
        assert "part of the input" in cli(*command, "-o", own.with_suffix(".mp4"), "--replace", code=2).err
        assert own.read_bytes() == before

    out = cli(*command, "-o", tmp_path / "out.mp4", "--json").out
    assert json.loads(out) == json.loads((tmp_path / "out.json").read_text())
    assert "Already there" in cli(*command, "-o", tmp_path / "out.mp4", code=2).err
    out = cli(*command, "-o", tmp_path / "out.mp4", "--replace", "--format", "csv").out
    assert [row[:2] for row in csv.reader(out.splitlines())][1:] == [["0.0", "5.0"]]
