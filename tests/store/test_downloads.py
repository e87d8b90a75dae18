import csv
import json
import re
import socket
import time
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

import vsumbench as vb
from support.made_up import random_scores
from vsumbench.core.catalog import builtin_names
from vsumbench.core.files import shipped
from vsumbench.store.manifest import manifest, remote_files

MAT, SHOTS, H5 = "tvsum/ydata-tvsum50.mat", "tvsum/shot_TVSum.mat", "tvsum/eccv16_dataset_tvsum_google_pool5.h5"


def test_the_manifests_are_the_known_urls(data):
    known = set()
    for name in ("sources.tsv", "more_sources.tsv"):
        with (data / "upstream" / name).open() as file:
            known |= {(row["url"], int(row["bytes"]), row["sha256"]) for row in csv.DictReader(file, delimiter="\t")}
    ours = {(url, f.bytes, f.sha256) for name in builtin_names() for f in remote_files(name) for url in f.urls}
    # Transcripts are checked by downloading the real files, and SumMe's and DSNet's archives are in no list.
    ours = {(url, *facts) for url, *facts in ours if not url.endswith((".srt", "/SumMe.zip")) and ".zip#" not in url}
    with (data / "benchmarks" / "sources.tsv").open() as file:
        newer = {(row["url"], int(row["bytes"]), row["sha256"]) for row in csv.DictReader(file, delimiter="\t")}
    unchecked_hosts = {urlsplit(url).netloc for url, _, _ in ours - known - newer}
    assert unchecked_hosts == {"drive.google.com", "huggingface.co", "github.com"}  # QFVS's archive
    assert {(size, checksum) for _, size, checksum in ours - known - newer} == {(0, None)}
    assert {url.rsplit("/")[-1] for url, _, _ in known - ours} == {"FPVSum_videolist.csv"}


@pytest.mark.parametrize(("name", "f1", "size"), [("TVSum", "0.5866", 1_114_924), ("SumMe", "0.4568", 7_526_074)])
def test_a_first_score_needs_no_h5(real_server, cli, data, tmp_path, monkeypatch, name, f1, size):
    dataset = name.lower()
    command = ("score", data / "predictions/sum-ind" / name, "--dataset", dataset, "--split", "pgl-sum")
    printed = cli(*command).out
    assert re.search(rf"\nsum-ind +{f1} ", printed)
    assert all(
        re.search(rf"\n{row}.* +0\.\d{{4}} ", printed) for row in ("random", "constant", "human", "ground truth")
    )
    assert real_server.sent == size and not [file for _, file in real_server.asked if "pool5" in file]
    board = json.loads((shipped("leaderboards") / f"{dataset}-canonical/board.json").read_text())
    assert str(vb.evaluate(random_scores(vb.load(dataset)), dataset, split="canonical").signature) == board["signature"]

    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path))
    vb.get_data(dataset, [data / "upstream" / dataset, data / f"h5/{dataset}_captions.h5"])
    assert cli(*command).out == printed


def test_only_what_the_job_needs_is_fetched_and_only_once(server, stand_in_data):
    server.serve("tvsum", "h5", [(stand_in_data / "h5/tvsum_captions.h5").read_bytes()])
    tvsum = vb.load("tvsum")
    scores = random_scores(tvsum, ids=["video_1"])
    vb.evaluate(scores, tvsum, metrics=["kendall", "spearman"])
    assert server.asked == [("good", MAT)]
    assert "f1" in vb.evaluate(scores, tvsum).metrics
    assert vb.load("tvsum").features().name == "googlenet"
    vb.get_data("tvsum")
    assert server.asked == [("good", MAT), ("good", SHOTS), ("good", H5), ("good", "figshare-29979121/files.json")]


def test_the_shots_and_the_h5_stand_in_for_each_other(server, cli, stand_in_data):
    assert "goes without its h5" in cli("data", "get", "summe").err and vb.load("summe").holds("shots")
    server.serve("tvsum", "h5", [(stand_in_data / "h5/tvsum_captions.h5").read_bytes()])
    del server.files[SHOTS]
    assert vb.load("tvsum").require("shots")["video_1"].shots[-1, 1] == 10596


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_host_is_given_the_time_that_it_asks_for(server, monkeypatch, status):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    server.faults["summe/Jumps.mat"] = [status, status]
    assert vb.load("summe").holds("gtscore") and waits == [1, 1] and len(server.asked) == 27


def test_a_dead_mirror_is_tried_for_one_file_only(server):
    server.use("down", "good")
    assert vb.load("summe").holds("gtscore")
    assert [name for manner, name in server.asked if manner == "down"] == ["summe/Air_Force_One.mat"] * 5


def test_tls_and_proxy_errors_are_named(server, cli, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("VSUMBENCH_MIRRORS", server.url.replace("http:", "https:"))
    assert "REQUESTS_CA_BUNDLE" in cli("data", "get", "ytvt", code=2).err
    server.use("good")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert "the proxy" in cli("data", "get", "ytvt", code=2).err


def test_when_every_url_fails_the_error_gives_other_ways(server, cli, monkeypatch):
    monkeypatch.delenv("VSUMBENCH_MIRRORS")
    part, dead = manifest("ovp")["h5"], f"{server.url}/missing/ovp/file.h5"
    monkeypatch.setitem(manifest("ovp"), "h5", replace(part, files=[replace(part.files[0], urls=[dead])]))
    failed, ways = cli("data", "get", "ovp", code=2).err.split("Other ways")
    assert dead in failed and dead not in ways and "zenodo.org" in ways


def test_urls_are_tried_without_downloading(server, cli, home, monkeypatch):
    assert "2 of 2 URLs work" in cli("data", "verify", "fpvsum", "--online").out
    assert server.sent == 2048 and not list(home.iterdir())
    server.use("pointer", "page", "missing", "good")
    article = [{"id": 1, "name": name, "size": 1} for name in ("YTVT.zip", "feat.zip")]
    server.files["figshare-29979121/files.json"] = json.dumps(article).encode()
    said = cli("data", "verify", "ytvt", "--online").out
    assert all(words in said for words in ("Git LFS pointer", "web page", "404", "4 of 16"))
    server.files["ytvt/val_list.json"] += b" "
    said = cli("data", "verify", "ytvt", "--online", code=2)
    assert "31 bytes, not 30" in said.out and "ytvt/val_list.json" in said.err
    monkeypatch.setenv("VSUMBENCH_OFFLINE", "1")
    assert "VSUMBENCH_OFFLINE" in cli("data", "verify", "--online", code=2).err


def test_names_with_spaces_and_published_splits(server, cli):
    cli("data", "get", "summe", "--only", "annotations")
    assert vb.load("summe")["Base jumping"].user_summary.shape == (15, 4729)
    assert len(vb.load_split("csta", "tvsum").folds) == 5
    assert "27 files checked" in cli("data", "verify").out


def test_the_next_url_is_tried(server, monkeypatch):
    monkeypatch.delenv("VSUMBENCH_MIRRORS")
    part, manners = manifest("tvsum")["annotations"], ["missing", "corrupt", "cut", "good"]
    remote = replace(part.files[0], urls=[f"{server.url}/{manner}/{MAT}" for manner in manners])
    monkeypatch.setitem(manifest("tvsum"), "annotations", replace(part, files=[remote]))
    assert vb.load("tvsum")["video_1"].user_scores.shape == (20, 10597)
    assert [manner for manner, _ in server.asked] == manners


@pytest.mark.parametrize(
    ("manner", "cause"),
    [
        ("corrupt", "wrong checksum"),
        ("cut", "broke off"),
        ("missing", "404"),
        ("down", "503"),
        ("pointer", "LFS pointer"),
        ("page", "web page"),
    ],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, cli, home, manner, cause):
    server.use(manner)
    assert cause in cli("data", "get", "tvsum", code=2).err
    assert [path for path in home.rglob("*") if path.is_file() and path.name != ".lock"] == []
    server.use("good")
    cli("data", "get", "tvsum", "--only", "annotations")
    cli("data", "verify")


def test_with_no_network_the_error_says_which_file_to_get_from_where(cli, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("VSUMBENCH_MIRRORS", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        error = cli("data", "get", "tvsum", code=2).err
    assert "no connection" in error and "yalesong/tvsum" in error and "data get tvsum --from" in error


def test_a_dead_network_is_waited_for_once(server, stand_in_data):
    tvsum = vb.get_data("tvsum", stand_in_data / "upstream" / MAT)
    server.use("missing")
    for _ in range(3):
        result = vb.evaluate(random_scores(tvsum, ids=["video_1"]), tvsum)
    assert (
        [name for _, name in server.asked] == [SHOTS, H5]
        and "f1" not in result.metrics
        and "No F-score" in result.notes[0]
    )
