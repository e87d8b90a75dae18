"""No address here is ever fetched: the files come from a folder, or from a mirror on loopback."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import vsumbench as vb
from support.mirror import mirror

ADDRESS = "https://example.org/results"


@pytest.fixture
def linked(toy):
    for fold in range(5):
        for epoch in range(2):
            toy.file(f"my results/split {fold}/toy_{epoch}", seed=epoch)
    return toy.submit(path=toy.folder / "my results", link=ADDRESS, run_by="third party")


def check(toy, cli, *options, code=0):
    return cli("leaderboard", "check", "--boards", toy.boards, *options, code=code).out


def test_an_entry_links_to_the_scored_files_and_keeps_no_copy(toy, linked, cli):
    assert [path.name for path in toy.entries.iterdir()] == [f"{linked.id}.json"]
    assert [file.url for file in linked.links.files] == [f"{ADDRESS}/split%20{fold}/toy_1.json" for fold in range(5)]
    assert linked.result.videos == toy.submit("kept", path=toy.folder / "my results").result.videos
    assert "--from FOLDER" in check(toy, cli, code=1)

    (toy.folder / "copies").mkdir()
    shutil.copy(toy.folder / "my results" / "split 0" / "toy_1.json", toy.folder / "copies" / "renamed")
    assert "ok" in check(toy, cli, "--from", toy.folder / "copies")
    out = toy.folder / "out"
    cli("leaderboard", "export", "toy", "mine", "--boards", toy.boards, "--from", toy.folder / "copies", "-o", out)
    for id, scores in vb.read_predictions(out).folds[2].items():
        assert np.array_equal(scores, toy.scores(1, 1)[id])


@pytest.mark.parametrize(("manner", "message"), [("good", "ok"), ("corrupt", "checksum"), ("missing", "404")])
def test_linked_files_are_downloaded_and_checked(toy, linked, cli, monkeypatch, manner, message):
    content = (toy.folder / "my results" / "split 0" / "toy_1.json").read_bytes()
    with mirror({f"linked/{hashlib.sha256(content).hexdigest()}": content}) as server:
        monkeypatch.setenv("VSUMBENCH_MIRRORS", f"{server.url}/{manner}")
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        assert message in check(toy, cli, code=int(manner != "good"))
    assert len(server.asked) == 1


def test_seeds_and_the_way_to_read_them_are_kept(toy, cli):
    for seed in range(2):
        rows = {video.id: np.random.RandomState(seed).randn(-(-video.n_frames // 50)) for video in toy.dataset}
        np.savez(toy.folder / f"{seed}.npz", **rows)
    submit = ["leaderboard", "submit", toy.folder / "0.npz", toy.folder / "1.npz", "--boards", toy.boards]
    submit += ["--board", "toy", "--method", "m", "--features", "f", "--epoch-choice", "none"]
    submit += ["--frames-per-row", "50", "--rescale", "sigmoid", "--link", f"{ADDRESS}/a.npz"]
    assert "for each" in cli(*submit, code=2).err
    assert "links to 2 files" in cli(*submit, "--link", f"{ADDRESS}/b.npz").out
    assert "ok" in check(toy, cli, "--from", toy.folder)


def test_linking_a_kept_entry_removes_its_copy(toy):
    toy.submit()
    toy.submit(link=f"{ADDRESS}/scores.json", replace=True)
    assert not list(toy.entries.glob("*.npz"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"url": "http://example.org/a.json"}, "https://HOST/PATH"),
        ({"url": "file:///a.json"}, "https://HOST/PATH"),
        ({"url": "https://127.0.0.1/a.json"}, "https://HOST/PATH"),
        ({"url": "https://user@example.org/a.json"}, "https://HOST/PATH"),
        ({"path": "../a.json"}, "plain path"),
        ({"path": "/a.json"}, "plain path"),
        ({"path": "split 1"}, "path of its own"),
        ({"bytes": 2**30}, "512 MiB"),
        ({"sha256": "../a"}, "pattern"),
    ],
)
def test_an_unsafe_link_is_refused_when_the_entry_is_read(toy, linked, cli, change, message):
    toy.edit(toy.entries / f"{linked.id}.json", lambda entry: entry["links"]["runs"][0][0].update(change))
    assert message in check(toy, cli, code=1)


def test_other_files_than_the_submitted_ones_fail(toy, linked, cli):
    content = (toy.folder / "my results" / "split 0" / "toy_0.json").read_bytes()
    path = toy.entries / f"{linked.id}.json"
    entry = json.loads(path.read_text())
    entry["links"]["runs"][0][0] |= {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    path.write_text(json.dumps(entry))
    assert "do not hold the predictions that were submitted" in check(toy, cli, "--from", toy.folder, code=1)
