"""The real yt-dlp and pytrends against a loopback server."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pytest

import vsumbench as vb
from support.youtube import BOT_CHECK, PRIVATE, REMOVED, colour_of, point_pytrends_at
from vsumbench.baselines.checkpoint import CheckpointFile, checkpoint_files
from vsumbench.builders import youtube
from vsumbench.builders.queries import LISTS, read_queries, read_tree, without


@pytest.fixture
def ytvt(build, tmp_path):
    (tmp_path / "queries.csv").write_text("category,query\nHobbies,Cycling\nFood,Baking\n")
    return lambda *arguments, code=0: build("ytvt", "--queries", tmp_path / "queries.csv", *arguments, code=code)


def test_from_live_trends_to_a_dataset(build, site, home, monkeypatch):
    point_pytrends_at(site, monkeypatch)
    tree = {"Hobbies": ["Cycling", "Bowling"], "News": ["Gossip & Tabloid News"], "Books & Literature": ["Poetry"]}
    site.tree = {"children": [{"name": name, "children": [{"name": q} for q in tree[name]]} for name in tree]}
    for seconds in (299, 1201):
        site.add("Cycling", seconds, media=b"")
    site.add("Cycling", 600, media=b"", listed={"duration": None, "live_status": "is_live"})
    site.add("Cycling", 60, media=b"", listed={"duration": None})
    first = site.add("Cycling", 300, title="../../Riding %(id)s bikes", description="Two wheels https://a.b/c")
    site.results["Bowling"].append(site.results["Cycling"][-1])
    site.add("Bowling", 300, title="../../Riding %(id)s bikes", media=b"")
    second = site.add("Bowling", 1200, title="Strike", description="")

    out = build("ytvt", "--trends", "live").out
    assert site.asked("search") == ["Cycling", "Bowling"] and site.asked("media") == [first, second]
    assert "3 videos; 2 done, 1 filtered" in out
    table = {title: built for title, built, _ in re.findall(r"^(\w.*?) +([\d.,]+) +([\d.,]+) *$", out, re.M)}
    assert list(table.values()) == ["2", "1", "2", "2.0", "1.5", "300", "1,200", "750.0"]
    dataset = vb.load("ytvt")
    assert dataset.ids == (first, second) and dataset.info.training_only
    assert vars(dataset[first].raw_text) == {
        "category": "Hobbies",
        "query": "Cycling",
        "title": "../../Riding %(id)s bikes",
        "description": "Two wheels https://a.b/c",
    }
    assert dataset[first].text.description == "two wheel" and dataset.features()[second].shape == (240, 16)
    assert not [path for path in home.parent.rglob("*") if "Riding" in path.name] and not list(home.rglob("*.mp4"))


def test_pretrain_trains_on_what_was_built(ytvt, cli, site, tmp_path, monkeypatch):
    """The small BERT comes from Hugging Face."""
    for query in ("Cycling", "Baking"):
        for _ in range(6):
            site.add(query, fps=0.02, colours=[colour_of(query)])
    ytvt("--per-query", 6)
    monkeypatch.delenv("VSUMBENCH_OFFLINE")
    settings = ["--set", "epochs=3", "--set", "validation_share=0.3", "--workers", 1]
    out = cli("pretrain", "--preset", "small", *settings, "-o", tmp_path / "encoder").out
    assert re.search(r"ytvt +4 +[01]\.\d{3}", out)
    record = CheckpointFile.read(checkpoint_files(tmp_path / "encoder")[0], weights=False).record
    assert record.features.recipe == vb.load("ytvt").features().recipe
    assert {f"youtube:{id}" for id in site.videos} <= {mark for marks in record.seen.values() for mark in marks}


def test_trends_that_refuses(build, site, monkeypatch):
    point_pytrends_at(site, monkeypatch)
    site.faults["trends", ""] = [429]
    assert "429). Leave out --trends" in build("ytvt", "--trends", "live", code=2).err


def test_offline_reaches_neither_service(build):
    for arguments in (["ytvt", "--trends", "live"], ["ytvt"], ["text"]):
        assert "VSUMBENCH_OFFLINE is set" in build(*arguments, code=2).err


def test_the_shipped_queries_are_the_tree_without_the_exclusions(data):
    shipped = read_queries(LISTS / "ytvt.tsv")
    assert shipped == read_tree(data / "builders" / "trends_categories.json")
    kept = without(shipped, None)
    assert len({query.category for query in kept}) == 23
    assert ("Hobbies & Leisure", "Cycling") in kept and not [q for q in kept if re.search("Gossip|Celeb", q.query)]
    assert len(read_queries(LISTS / "classification.tsv")) == 10


def test_exclusions_of_ones_own(ytvt, site, tmp_path):
    site.add("Baking", media=b"")
    (tmp_path / "out.txt").write_bytes(b"\xef\xbb\xbf# not these\r\n hobbies \r\nCyclng\r\n")
    assert "'Cyclng'" in ytvt("--exclude", tmp_path / "out.txt", "--dry-run").err
    assert site.asked("search") == ["Baking"]


def test_a_colleague_rebuilds_the_set_from_the_manifest(ytvt, build, site, home, tmp_path, monkeypatch):
    ids = [site.add(query) for query in ("Cycling", "Cycling", "Cycling", "Baking")]
    manifest = home / "builds" / "ytvt" / "manifest.json"
    assert str(manifest) in ytvt("--dry-run", "--per-query", 2).out
    assert not site.asked("watch") and not (home / "datasets").exists()
    site.results.clear()  # YouTube's results change from day to day
    ytvt("--per-query", 2)
    mine = vb.load("ytvt").features()

    monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path / "colleague"))
    build("ytvt", "--manifest", manifest)
    assert vb.load("ytvt").ids == (ids[0], ids[1], ids[3]) and vb.load("ytvt").features().digest == mine.digest
    assert len(site.asked("search")) == 2
    assert "not `build classification`" in build("classification", "--manifest", manifest, code=2).err
    (tmp_path / "bad.json").write_text(manifest.read_text().replace(ids[0], "../../../up"))
    assert "videos.0.id" in build("ytvt", "--manifest", tmp_path / "bad.json", code=2).err


def test_each_failure_is_recorded_and_only_passing_ones_are_tried_again(ytvt, cli, site):
    good, private, removed = (
        site.add("Cycling", **extra) for extra in ({}, {"refusal": PRIVATE}, {"refusal": REMOVED})
    )
    garbage, cut = site.add("Baking", media=b"<html>"), site.add("Baking", media=site.media[good][:-400])
    forbidden, busy = site.add("Baking"), site.add("Baking")
    site.faults["media", forbidden], site.faults["watch", busy] = [403], [503]
    assert "1 done, 2 failed, 2 unavailable, 2 unreached" in ytvt().out
    status = json.loads(cli("build", "status", "ytvt", "--json").out)["videos"]
    for id, word in {private: "Private", removed: "removed", garbage: "decoded", cut: "truncated", busy: "503"}.items():
        assert word in status[id]["reason"]

    site.requests.clear()
    del site.videos[private]["refusal"]
    ytvt()
    assert site.asked("watch") == [forbidden, busy] and vb.load("ytvt").ids == (good, forbidden, busy)
    ytvt("--retry")
    assert private in vb.load("ytvt") and good not in site.asked("watch")


@pytest.mark.parametrize(("kind", "refusal"), [("watch", 429), ("watch", BOT_CHECK), ("media", 429), ("search", 429)])
def test_a_refusal_backs_off_then_stops_with_advice(ytvt, site, monkeypatch, kind, refusal):
    waits = []
    monkeypatch.setattr(youtube, "time", type("Clock", (), {"sleep": waits.append, "monotonic": time.monotonic}))
    first, second = site.add("Cycling"), site.add("Baking")
    site.faults[kind, "Baking" if kind == "search" else second] = [refusal] * 6
    assert "--cookies" in ytvt("--backoff", 30, code=2).err
    assert [wait for wait in waits if wait] == [30, 120, 480]
    ytvt()
    assert vb.load("ytvt").ids == (first, second)
    assert site.asked("media").count(first) == site.asked("search").count("Cycling") == 1


def test_a_dead_network_stops_the_build_but_lasting_faults_do_not(ytvt, site):
    broken = [site.add("Cycling", media=b"") for _ in range(5)]
    good = site.add("Baking")
    site.faults.update({("watch", id): [500] * 9 for id in broken})
    assert "5 videos in a row" in ytvt(code=2).err
    assert "1 done, 5 unreached" in ytvt().out and vb.load("ytvt").ids == (good,)


def test_cookies_rate_limit_pause_and_kept_videos(ytvt, site, home, tmp_path, monkeypatch):
    options, waits, connect = [], [], youtube.connect
    monkeypatch.setattr(youtube, "connect", lambda given: options.append(given) or connect(given))
    monkeypatch.setattr(youtube, "time", type("Clock", (), {"sleep": waits.append, "monotonic": lambda: 0}))
    ids = [site.add("Cycling"), site.add("Baking")]
    cookies = b"# Netscape HTTP Cookie File\r\n127.0.0.1\tFALSE\t/\tFALSE\t0\tSID\tmade-up-value\r\n"
    (tmp_path / "cookies.txt").write_bytes(cookies)
    ytvt("--cookies", tmp_path / "cookies.txt", "--limit-rate", "2M", "--pause", 7, "--keep-videos")
    assert set(site.cookies) == {"SID=made-up-value"} and (tmp_path / "cookies.txt").read_bytes() == cookies
    assert not [path for path in home.rglob("*.*") if path.is_file() and b"made-up-value" in path.read_bytes()]
    assert options[-1]["ratelimit"] == 2 * 2**20 and waits.count(7) == 2
    ytvt("--fps", 0.1, "--replace")
    assert sorted(path.stem for path in home.rglob("*.mp4")) == site.asked("media") == ids

    (tmp_path / "cookies.txt").write_text('[{"name": "SID"}]')
    assert "Netscape" in ytvt("--name", "other", "--cookies", tmp_path / "cookies.txt", code=2).err
    assert "such as 500K" in ytvt("--name", "other", "--limit-rate", "fast", code=2).err


def test_the_published_ids_gain_features_and_what_was_imported_stays(ytvt, build, site, tmp_path):
    ids = [site.add("Cycling", 60), site.add("Cycling", 60), "gone0000000"]
    (tmp_path / "train_list.json").write_text(json.dumps(ids))
    (tmp_path / "text.json").write_text(json.dumps({ids[0]: {"query": "bike", "title": "As published"}}))
    vb.get_data("ytvt", [tmp_path / "train_list.json", tmp_path / "text.json"])
    assert "3 videos that this build lacks" in ytvt(code=2).err and not site.requests

    for _ in range(2):
        assert "2 done, 1 unavailable" in build("ytvt", "--published").out
    dataset = vb.load("ytvt")
    assert list(dataset.ids) == ids and list(dataset.features().ids) == site.asked("media") == ids[:2]
    assert (dataset[ids[0]].raw_text.title, dataset[ids[0]].subset) == ("As published", "train")
    assert dataset[ids[0]].raw_text.description.startswith("All about") and dataset[ids[1]].n_steps == 12

    build("ytvt", "--published", "--name", "again")
    assert list(vb.load("again").ids) == ids[:2] and vb.load("again")[ids[0]].raw_text.query == "bike"


def test_imported_features_are_not_mixed_with_built_ones(build, site, tmp_path):
    np.save(tmp_path / f"{site.add('Cycling')}.npy", np.ones((9, 4), np.float32))
    vb.get_data("ytvt", tmp_path)
    assert "another --name" in build("ytvt", "--published", code=2).err and not site.requests


def test_the_classification_set(ytvt, build, site, tmp_path):
    in_ytvt = site.add("Cycling", 600)
    ytvt("--dry-run")
    (tmp_path / "val_list.json").write_text(json.dumps([site.add("Skiing", 600, media=b"")]))
    vb.get_data("ytvt", tmp_path / "val_list.json")
    for seconds in (479, 961):
        site.add("Skiing", seconds, media=b"")
    site.add("Skiing", 600, media=b"")
    site.results["Cycling"].append(site.results["Skiing"][-1])
    wanted = {site.add(query, 480, fps=0.05): query for query in ("Cycling", "Skiing") for _ in range(10)}
    (tmp_path / "classes.txt").write_text("query\nCycling\nSkiing\n")

    build("classification", "--queries", tmp_path / "classes.txt")
    dataset = vb.load("classification")
    assert {video.id: video.label for video in dataset} == wanted and in_ytvt not in dataset
    assert not any(video.raw_text.query for video in dataset)
    tested = [dataset[key].label for key in vb.load_split("classification", dataset).folds[0].test]
    assert (tested.count("Cycling"), tested.count("Skiing")) == (3, 3)

    later = Path(ytvt("--name", "later", "--dry-run", "--per-query", 9).out.split("Manifest: ")[1].strip()).read_text()
    assert in_ytvt in later and not [id for id in wanted if id in later]


def test_the_shipped_classes_are_called_our_own_and_need_ytvts_ids(build, site, tmp_path):
    site.add("skiing", 600, media=b"")
    assert "must leave out YTVT" in build("classification", "--dry-run", code=2).err
    (tmp_path / "val_list.json").write_text('["aBcDeFgHiJk"]')
    vb.get_data("ytvt", tmp_path / "val_list.json")
    assert "unpublished" in build("classification", "--dry-run").err and len(site.asked("search")) == 10


def test_videos_that_no_later_try_would_get_are_unavailable(ytvt, site):
    site.add("Cycling")
    for refusal in (
        "Please sign in",
        "This video requires payment to watch.",
        "This live stream recording is not available.",
    ):
        site.add("Baking", refusal=refusal)
    assert "1 done, 3 unavailable" in ytvt().out
