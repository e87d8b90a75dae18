"""Building and summarizing: nothing of the user's is overwritten, and messages and tables suit whoever asks."""

import csv
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.hub import fetch_model
from support.tiny_baselines import save_bert
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video
from support.youtube import loopback_youtube
from vsumbench.builders import isolation
from vsumbench.builders.decode import BadVideoError, Frames, open_video
from vsumbench.core.catalog import DatasetInfo
from vsumbench.core.errors import Caller
from vsumbench.core.files import read_json
from vsumbench.core.timed_text import texts_by_step
from vsumbench.modeling.sentences import DEFAULT_MODEL, embed_timed_text
from vsumbench.store.writer import save_dataset

NO_WAITS = {"pause": 0, "backoff": 0}

OFFLINE_THEN_ONLINE = """
import os, sys, urllib.request
import vsumbench as vb
from vsumbench.core.files import read_json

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
    command = [
        "summarize",
        clips / "a.mp4",
        "--checkpoint",
        tmp_path / "ridge",
        "--extractor",
        model,
        "--shot-seconds",
        5,
        "--budget",
        0.2,
    ]
    for own in (model / "config.json", tmp_path / "ridge" / "notes.json"):
        before = own.read_bytes()
        assert "part of the input" in cli(*command, "-o", own.with_suffix(".mp4"), "--replace", code=2).err
        assert own.read_bytes() == before

    out = cli(*command, "-o", tmp_path / "out.mp4", "--json").out
    assert json.loads(out) == read_json(tmp_path / "out.json")
    assert "Already there" in cli(*command, "-o", tmp_path / "out.mp4", code=2).err
    out = cli(*command, "-o", tmp_path / "out.mp4", "--replace", "--format", "csv").out
    assert [row[:2] for row in csv.reader(out.splitlines())][1:] == [["0.0", "5.0"]]


def test_a_blocked_client_stops_the_build_and_resumes(cli, site, queries, model):
    for id in [site.add("Cycling") for _ in range(6)]:
        site.faults["watch", id] = ["Video unavailable. This content isn't available."]
    command = ["build", "ytvt", "--name", "mine", "--queries", queries, "--per-query", 6, "--pause", 0]
    command += ["--extractor", model, "--workers", 1]
    assert "blocking this client" in cli(*command, code=2).err
    assert vb.build_status("mine").counts.keys() == {"unreached", "pending"}
    site.faults.clear()
    assert "6 done" in cli(*command).out


def test_a_video_that_decodes_a_few_frames_short(tmp_path, model):
    save_dataset(DatasetInfo("mine"), [vb.Video("cooking", 1286, picks=np.arange(0, 1286, 15))])
    write_video(tmp_path / "cooking.mp4", 1280, fps=15)
    report = vb.build_features("mine", tmp_path, extraction=vb.Extraction(str(model)))
    built = vb.load("mine")
    assert (len(built.features(report.features)["cooking"]), built["cooking"].fps) == (86, 15)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "empty_moov", "frag_duration": "1000000"}),
        ("a.mkv", {"live": "1"}),
        ("a.ts", {}),
        ("a.m2ts", {}),
    ],
)
def test_a_file_without_a_length_cut_in_half(tmp_path, name, options):
    def count():
        with open_video(path) as container:
            return len(list(Frames(container)))

    path = write_video(tmp_path / name, 150, options=options)
    assert count() == 150
    whole = path.read_bytes()
    for extra in (1, 50, 101):
        path.write_bytes(whole[: len(whole) // 2 + extra])
        with pytest.raises(BadVideoError, match=r"truncated|cannot be decoded"):
            count()


def die_at_b(job):
    return os._exit(1) if job[0] == "b" else {"status": "done"}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_video_that_kills_its_worker_fails_alone(tmp_path, monkeypatch, workers):
    monkeypatch.setattr(Caller, "on_command_line", True)
    (tmp_path / "under-way").write_text("b")  # as a build without workers leaves it
    jobs = iter([(id, {}, None) for id in "bcdefg"])
    found = isolation.extracted(die_at_b, jobs, 6, vb.Extraction(workers=workers), tmp_path)
    assert {job[0]: record["status"] for job, record in found} == dict.fromkeys("cdefg", "done") | {"b": "failed"}


def test_default_shots_suit_a_short_video(tmp_path, model):
    write_video(tmp_path / "a.mp4", 250, fps=25)
    (tmp_path / "spans.csv").write_text("video,start,end,score\na,4,6,5\n")
    vb.build_folder(tmp_path, "mine", annotations=tmp_path / "spans.csv", extraction=vb.Extraction(str(model)))
    video = vb.load("mine")["a"]
    assert np.diff(video.shots).max() + 1 <= 37
    assert video.user_summary[0, 100:150].any()


@pytest.fixture
def from_features(cli, tmp_path):
    """Five videos of 60 s, whose features change every 4 or 6 s. The third shot, from 10 to 14 s, is chosen."""
    (folder := tmp_path / "feats").mkdir()
    for id in "abcde":
        np.save(folder / f"{id}_rgb.npy", np.repeat(np.eye(12), [2, 3] * 6, axis=0))
        np.save(folder / f"{id}_opt.npy", np.ones((30, 2)))
    spans = tmp_path / "spans.csv"
    spans.write_text("video,start,end\n" + "".join(f"{id}.mp4,10,14\n" for id in "abcde") + "e.mp4,60,61.9\n")
    command = ["build", "from-features", folder, "--name", "mine", "--annotations", spans, "--suffix", "rgb"]
    assert "--seconds-per-row" in cli(*command, code=2).err
    assert "5 videos, 5 with annotations" in cli(*command, "--seconds-per-row", 2).out
    return command


@pytest.mark.parametrize("suffix", [".mp4", ".MTS", ".m2ts", ".ts", ".wmv", ".3gp", ".ogv", ".mxf"])
def test_a_video_is_found_by_its_file_name_in_any_format(tmp_path, suffix):
    np.save(tmp_path / f"ride{suffix}.npy", np.eye(8))
    (spans := tmp_path / "spans.csv").write_text(f"video,start,end\nride{suffix},1,2\n")
    built = vb.build_from_features(tmp_path / f"ride{suffix}.npy", "mine", annotations=spans, seconds_per_row=1)
    assert np.flatnonzero(built[f"ride{suffix}"].user_summary[0]).tolist() == list(range(30, 60))


def test_a_dataset_from_spans_and_features(cli, from_features):
    built = vb.load("mine")
    assert built["a"].shots[:3].tolist() == [[0, 119], [120, 299], [300, 419]]
    # The span of e that lies after its last row is not lost: it has the last frame, beside the shot's 120.
    found = vb.evaluate({id: built.features()[id][:, 2] for id in built.ids}, built).metrics["f1"]
    assert found == pytest.approx((4 + 2 * 120 / (120 + 121)) / 5)
    assert "--replace" in cli(*from_features, "--seconds-per-row", 3, code=2).err
    assert vb.load("mine")["a"].n_frames == 1800


SUBTITLES = {
    "a.srt": "1\r\n00:00:01,000 --> 00:00:04,000\r\n<i>a dog</i>\r\n\r\n2\r\n00:00:03,500 --> 00:00:05,000\r\nruns\r\n",
    "a.en.vtt": "WEBVTT\n\nNOTE x\n\none\n00:01.000 --> 00:04.000 align:start\n"
    "<v Al>a dog\n\n00:03.500 --> 00:05.000\nruns",
    "all.json": json.dumps({"a": {"picks": [0, 60, 120, 180], "captions": ["a dog", "a dog runs", "runs", ""]}}),
}


@pytest.mark.parametrize("name", SUBTITLES)
def test_features_from_timed_text(cli, from_features, tmp_path, name):
    (path := tmp_path / name).write_bytes(SUBTITLES[name].encode())
    assert texts_by_step(vb.load("mine"), [path]) == {"a": ["a dog", "a dog runs", "runs", *[""] * 27]}
    cli("build", "text-features", "mine", path, "--model", save_bert(tmp_path / "bert"))
    lengths = np.linalg.norm(vb.load("mine").features("subtitles")["a"], axis=1)
    assert lengths == pytest.approx([1, 1, 1, *[0] * 27], abs=1e-3)


def test_captions_give_the_boards_features(real, data, tmp_path, monkeypatch):
    fetch_model(DEFAULT_MODEL)
    monkeypatch.delenv("VSUMBENCH_OFFLINE")
    captions = json.loads((data / "upstream" / "captions" / "summe_captions.json").read_text())
    (path := tmp_path / "two.json").write_text(json.dumps({name: captions[name] for name in ("Jumps", "Cooking")}))
    rows = dict(embed_timed_text(vb.load("summe"), [path])[0])
    with h5py.File(data / "h5" / "summe_captions.h5") as file:
        for id in ("video_8", "video_12"):  # within one rounding of float16
            np.testing.assert_allclose(rows[id], file[id]["features"], rtol=2**-10, atol=1e-6)


def test_doctor_shows_nothing_private(cli, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:secret@127.0.0.1:1")
    monkeypatch.setenv("HF_TOKEN", "secret")
    shown = cli("doctor", "--json").out
    facts = json.loads(shown)["facts"]
    assert f"numpy {np.__version__}" in facts["core"]
    assert (facts["tvsum"], "HTTPS_PROXY" in shown, "secret" in shown) == ("nothing stored", True, False)
