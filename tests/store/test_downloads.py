import csv
import hashlib
import socket
from dataclasses import replace

import pytest

import vsumbench as vb
from support.made_up import random_scores
from support.mirror import mirror
from vsumbench.core.catalog import builtin_names
from vsumbench.store.downloads import manifest

MAT, H5 = "tvsum/ydata-tvsum50.mat", "tvsum/eccv16_dataset_tvsum_google_pool5.h5"


@pytest.fixture
def server(data, monkeypatch):
    """The real annotations. The community h5 is not at hand, so a file of its layout takes its checksum."""
    upstream = data / "upstream"
    files = {MAT: upstream / MAT, H5: data / "h5/tvsum_captions.h5"}
    files |= {f"summe/{path.name}": path for path in upstream.glob("summe/GT/*.mat")}
    files["tvsum/splits/csta/TVSum_splits.txt"] = upstream / "splits/csta/TVSum_splits.txt"
    files = {name: path.read_bytes() for name, path in files.items()}
    part = manifest("tvsum")["h5"]
    stand_in = replace(part.files[0], sha256=hashlib.sha256(files[H5]).hexdigest())
    monkeypatch.setitem(manifest("tvsum"), "h5", replace(part, files=[stand_in]))
    with mirror(files) as running:
        running.use = lambda *manners: monkeypatch.setenv(
            "VSUMBENCH_MIRRORS", " ".join(f"{running.url}/{m}" for m in manners)
        )
        running.use("good")
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        yield running


def test_the_manifests_are_the_known_addresses(data):
    with (data / "upstream/sources.tsv").open() as file:
        known = {(row["url"], int(row["bytes"]), row["sha256"]) for row in csv.DictReader(file, delimiter="\t")}
    parts = [p for name in builtin_names() for section in ("parts", "splits") for p in manifest(name, section).values()]
    ours = {(url, file.bytes, file.sha256) for part in parts for file in part.files for url in file.urls}
    assert ours <= known
    assert {url.rsplit("/")[-1] for url, _, _ in known - ours} == {"FPVSum_videolist.csv", "tvsum50_ver_1_1.tgz"}


def test_only_what_the_job_needs_is_fetched_and_only_once(server):
    tvsum = vb.load("tvsum")
    scores = random_scores(tvsum, ids=["video_1"])
    vb.evaluate(scores, tvsum, metrics=["kendall", "spearman"])
    assert server.asked == [("good", MAT)]
    assert "f1" in vb.evaluate(scores, tvsum).metrics
    assert vb.load("tvsum").features().name == "googlenet"
    vb.get_data("tvsum")
    assert server.asked == [("good", MAT), ("good", H5)]


def test_names_with_spaces_and_published_splits(server, cli):
    cli("data", "get", "summe", "--only", "annotations")
    assert vb.load("summe")["Base jumping"].user_summary.shape == (18, 4729)
    assert len(vb.load_split("csta", "tvsum").folds) == 5
    assert "27 files checked" in cli("data", "verify").out


def test_the_next_address_is_tried(server, monkeypatch):
    monkeypatch.delenv("VSUMBENCH_MIRRORS")
    part, manners = manifest("tvsum")["annotations"], ["missing", "corrupt", "cut", "good"]
    remote = replace(part.files[0], urls=[f"{server.url}/{manner}/{MAT}" for manner in manners])
    monkeypatch.setitem(manifest("tvsum"), "annotations", replace(part, files=[remote]))
    assert vb.load("tvsum")["video_1"].user_scores.shape == (20, 10597)
    assert [manner for manner, _ in server.asked] == manners


@pytest.mark.parametrize(("manner", "cause"), [("corrupt", "wrong checksum"), ("cut", "broke off"), ("missing", "404")])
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


def test_a_dead_network_is_waited_for_once(server, data):
    tvsum = vb.get_data("tvsum", data / "upstream" / MAT)
    server.use("missing")
    for _ in range(3):
        result = vb.evaluate(random_scores(tvsum, ids=["video_1"]), tvsum)
    assert len(server.asked) == 1 and "f1" not in result.metrics and "No F-score" in result.notes[0]
