"""The SSPVS authors' files and DSNet's zip. Every address points to loopback. Only YTVT's text and lists are real."""

import hashlib
import io
import json
import shutil
import subprocess
import zipfile
from dataclasses import replace

import h5py
import numpy as np
import pytest

import vsumbench as vb
from support.figshare import ARTICLE, figshare_server
from support.made_up import random_scores, training_only_h5, write_h5
from support.mirror import mirror
from support.real_data import lacking, upstream_path
from support.releases import youtube_id
from support.stand_in import with_contents
from vsumbench.baselines.models.ridge import Ridge
from vsumbench.core.catalog import builtin_catalog
from vsumbench.store import downloads, figshare
from vsumbench.store.manifest import manifest

TVSUM_TEXT = "TVSum_text_info.json"


def serving(folder, monkeypatch):
    with figshare_server() as running:
        for name in ("tvsum", "summe", "ytvt", "ovp", "youtube"):
            for part in list(manifest(name).values()):
                files = []
                for file in part.files:
                    if (path := folder / upstream_path(part, file)).is_file():
                        running.others[f"/{name}/{file.name}"] = path.read_bytes()
                    bundles = [f"{running.url}/{url.rpartition('/')[2]}" for url in file.urls if "#" in url]
                    files.append(replace(file, urls=[f"{running.url}/{name}/{file.name}", *bundles]))
                monkeypatch.setitem(manifest(name), part.name, replace(part, files=files))
        running.files |= {f"unrelated{number}.txt": b"-" for number in range(12)}  # so that ours are on page 2
        running.files[TVSUM_TEXT] = json.dumps(tvsum_text()).encode()
        monkeypatch.setattr(figshare, "API", f"{running.url}/v2")
        monkeypatch.setattr(downloads, "BACKOFF_SECONDS", 0)
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        yield running


@pytest.fixture
def article(stand_in_data, monkeypatch):
    yield from serving(stand_in_data, monkeypatch)


@pytest.fixture
def real_article(data, monkeypatch):
    yield from serving(data, monkeypatch)


def tvsum_text():
    return {
        entry["youtube_id"]: {"category": "", "title": "lemma", "description": f"Made-up words for {id}", "label": "x"}
        for id, entry in builtin_catalog("tvsum").entries.items()
    }


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def split_zip(folder, ids, width=1024, *options):
    """Returns the features, and the parts that `zip -s` made of them."""
    if not shutil.which("zip"):
        lacking("needs the zip program")
    random = np.random.default_rng(0)
    features = {id: random.random((9 + number, width), np.float32) for number, id in enumerate(ids)}
    for id, rows in features.items():
        write_h5(folder / "feat" / f"{id}.h5", {"features": rows})
    subprocess.run(["zip", "-qrm", "-s", "64k", *options, "feat.zip", "feat"], cwd=folder, check=True)
    return features, {path.name: path.read_bytes() for path in sorted(folder.glob("feat.z*"), reverse=True)}


def test_tvsum_loads_with_descriptions_from_an_empty_store(real_article):
    real_article.files["data.zip"] = b"large"
    real_article.turned_away |= {ARTICLE: 1, "/v2/file/download/12": 99}
    rows = vb.load_dataset("tvsum")["train"]
    assert list(rows["raw_description"]) == [f"Made-up words for video_{number}" for number in range(1, 51)]
    assert rows[0]["raw_title"].startswith("#1306 How to change tires")
    assert rows.features["label"].int2str(int(rows[0]["label"])) == "changing vehicle tire"
    assert real_article.downloaded() == [TVSUM_TEXT] and "/ndownloader/files/12" in real_article.asked
    real_article.asked.clear()
    vb.load_dataset("tvsum", features="none")
    assert not real_article.asked


def test_ytvt_loads_in_its_parts_with_its_real_text(real_article, data, caplog):
    content = (data / "ytvt-text/info_preprocessed.json").read_bytes()
    real_article.files |= {"YTVT.zip": zipped({"YTVT/info.json": content, "YTVT/list.json": "[1]"}), "feat.zip": b"-"}
    real_article.turned_away[ARTICLE] = 1
    parts = vb.load_dataset("ytvt")
    assert parts.num_rows == {"train": 2464, "validation": 617}
    found = {row["video"]: row for rows in parts.values() for row in rows.to_list()}
    for id, fields in json.loads(content).items():
        assert {name: found[id][f"raw_{name}"] for name in fields} == {n: text.strip() for n, text in fields.items()}
    assert "title is empty for 1069 of the 3081" in caplog.text and real_article.downloaded() == ["YTVT.zip"]


def test_scoring_asks_nothing_of_figshare_and_text_changes_no_score(article):
    scores = random_scores(vb.load("tvsum"), ids=["video_1"])
    before = vb.evaluate(scores, "tvsum")
    assert "f1" in before.metrics and ARTICLE not in article.asked
    after = vb.evaluate(scores, vb.load("tvsum").require("text"))
    assert (after.signature, after.metrics) == (before.signature, before.metrics)


def test_published_text_overwrites_nothing(article, tmp_path):
    (tmp_path / "mine.csv").write_text("video,description\nvideo_1,Mine\n")
    vb.add_text("tvsum", tmp_path / "mine.csv")
    tvsum = vb.get_data("tvsum")
    assert [tvsum[id].raw_text.description for id in tvsum.ids[:2]] == ["Mine", "Made-up words for video_2"]


class Reader(vb.Model):
    @classmethod
    def needs(cls, settings):
        return vb.Needs(text=True)

    def predict(self, example):
        Reader.read = example.text.description
        return vb.Spans([(0, 1)])


def test_a_model_that_reads_text_gets_it(article):
    vb.predict(Reader, "tvsum", videos=["video_1"])
    assert Reader.read == "Made-up words for video_1"


def test_training_on_text_downloads_it_or_says_that_it_is_empty(article, stand_in, tmp_path, caplog):
    class Learner(Ridge):
        needs = Reader.needs

    article.turned_away[ARTICLE] = 99
    vb.train(Learner, "tvsum", tmp_path / "without", features="rgb")
    assert "description is empty for 50" in caplog.text
    article.turned_away.clear()
    vb.train(Learner, "tvsum", tmp_path / "with", features="rgb")
    assert article.downloaded() == [TVSUM_TEXT]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda article: article.turned_away.update({ARTICLE: 99}), "answered 202"),
        (lambda article: article.turned_away.update({f"/storage/{TVSUM_TEXT}": 99}), "answered 202"),
        (lambda article: article.spoilt.add(TVSUM_TEXT), "wrong checksum"),
        (lambda article: article.files.pop(TVSUM_TEXT), f"lists no {TVSUM_TEXT}"),
        (lambda article: article.files.update({TVSUM_TEXT: b'{"a": [[1, 2]]}'}), "It is kept as"),
        (lambda article: article.files.update({TVSUM_TEXT: b'{"other": {"title": "a"}}'}), "names no video of tvsum"),
    ],
)
def test_without_the_text_an_export_goes_on_and_says_how_to_get_it(article, cli, tmp_path, fault, cause):
    fault(article)
    said = cli("data", "export", "tvsum", tmp_path / "out.h5", "--features", "none").err
    assert all(words in said for words in (cause, "description is empty for 50 of the 50", "build text tvsum"))
    assert cause in cli("data", "get", "tvsum", "--only", "text", code=2).err


def test_text_that_numbers_the_videos_otherwise_is_refused(article):
    names = [entry["aliases"][0] for entry in builtin_catalog("summe").entries.values()]

    def publish(order):
        text = {f"video_{number}": {"query": name, "description": name} for number, name in enumerate(order, 1)}
        article.files["SumMe_text_info.json"] = json.dumps(text).encode()

    publish(names[::-1])
    with pytest.raises(vb.MissingDataError, match="of 25 videos have their own title or name"):
        vb.load("summe").require("text")
    publish(names)
    assert vb.load("summe").require("text")["video_2"].raw_text.description == "Base jumping"


def test_text_that_was_fetched_by_hand_ends_the_warning(cli, stand_in, tmp_path):
    export = ("data", "export", "summe", tmp_path / "out.h5")
    assert "data get summe --from SumMe_text_info.json" in cli(*export).err
    (tmp_path / "SumMe_text_info.json").write_text('{"Jumps": {"query": "jump"}}')
    cli("data", "get", "summe", "--from", tmp_path / "SumMe_text_info.json")
    assert not cli(*export).err


def test_a_mirror_replaces_figshare(article, cli, home, tmp_path, monkeypatch):
    cli("data", "get", "tvsum", "--only", "text")
    cli("data", "verify")
    kept = {path.relative_to(home / "downloads").as_posix(): path.read_bytes() for path in home.glob("downloads/*/*")}
    article.asked.clear()
    with mirror(kept) as running:
        monkeypatch.setenv("VSUMBENCH_HOME", str(tmp_path))
        monkeypatch.setenv("VSUMBENCH_MIRRORS", f"{running.url}/good")
        assert vb.get_data("tvsum", only=["text"])["video_3"].raw_text.description and not article.asked
    assert TVSUM_TEXT in [path.name for path in vb.remove_data("tvsum")]


def test_ytvts_features_come_from_a_split_zip_only_when_asked_for(article, home, tmp_path):
    features, parts = split_zip(tmp_path, map(youtube_id, range(10)))
    article.files |= parts
    assert len(parts) > 3 and "features" not in vb.load_dataset("ytvt")["train"].column_names
    with pytest.raises(vb.MissingDataError, match=r"can download: googlenet\). Name one with features="):
        vb.load("ytvt").features()
    assert not article.downloaded()
    loaded = vb.load_dataset("ytvt", features="googlenet")
    np.testing.assert_equal({row["video"]: row["features"] for rows in loaded.values() for row in rows}, features)
    assert loaded.num_rows == {"train": 8, "validation": 2} and not list(home.glob("cache/unpacked/*/files"))


def test_features_of_another_kind_are_not_stored(article, cli, tmp_path):
    article.files |= split_zip(tmp_path, map(youtube_id, range(3)), 2048)[1]
    assert "2048 values" in cli("data", "get", "ytvt", "--only", "features", code=2).err
    assert not vb.load("ytvt").feature_names and not vb.load("ytvt")[youtube_id(0)].n_frames


@pytest.mark.parametrize(("given", "options"), [("", []), ("feat.zip", ["-fz"]), ("feat.z02", ["-0"])])
def test_a_split_zip_is_imported_and_a_missing_or_damaged_part_is_named(cli, tmp_path, given, options):
    features, parts = split_zip(tmp_path, map(youtube_id, range(5)), 1024, *options)
    command = ("data", "get", "ytvt", "--from", tmp_path / given)
    (tmp_path / "feat.z03").unlink()
    assert "Put feat.z03 beside it" in cli(*command, code=2).err
    (tmp_path / "feat.z03").write_bytes(parts["feat.z03"][::-1])
    assert "is damaged" in cli(*command, code=2).err
    (tmp_path / "feat.z03").write_bytes(parts["feat.z03"])
    cli(*command)
    np.testing.assert_equal(dict(vb.load("ytvt").features().arrays), features)


def test_the_authors_h5_adds_features_and_changes_no_shots(article, stand_in_data, tmp_path):
    with h5py.File(shutil.copy(stand_in_data / "h5/tvsum_captions.h5", tmp_path / "a.h5"), "r+") as file:
        file["video_1/change_points"][:2] = [[0, 0], [1, file["video_1/change_points"][1, 1]]]
    article.files["data.zip"] = zipped({"data/tvsum.h5": (tmp_path / "a.h5").read_bytes()})
    tvsum = vb.get_data("tvsum", only=["sspvs-h5"])
    assert tvsum.feature_names == ("eccv16_dataset_tvsum_google_pool5",) and tvsum["video_1"].shots[0, 1] >= 39
    with pytest.raises(vb.MissingDataError, match=r"holds no summe\.h5, but tvsum\.h5"):
        vb.get_data("summe", only=["sspvs-h5"])


def test_dsnets_zip_is_a_mirror_of_the_h5_files(article, stand_in_data, tmp_path, monkeypatch):
    tvsum = (stand_in_data / "h5/tvsum_captions.h5").read_bytes()
    ovp = training_only_h5(tmp_path / "ovp.h5", "ovp", 1024).read_bytes()
    monkeypatch.setitem(manifest("tvsum"), "h5", with_contents(manifest("tvsum")["h5"], [tvsum]))
    part = manifest("ovp")["h5"]
    other_copy = replace(part.files[0], other_copies={len(ovp): hashlib.sha256(ovp).hexdigest()})
    monkeypatch.setitem(manifest("ovp"), "h5", replace(part, files=[other_copy]))
    members = {"tvsum": tvsum, "ovp": ovp, "summe": b"other"}
    bundle = {f"datasets/eccv16_dataset_{name}_google_pool5.h5": content for name, content in members.items()}

    article.others["/dsnet_datasets.zip"] = b"<!DOCTYPE html><html>Too much traffic"
    with pytest.raises(vb.MissingDataError, match="web page"):
        vb.load("tvsum").features()
    article.others["/dsnet_datasets.zip"] = zipped(bundle)
    assert vb.load("tvsum").features().name == vb.get_data("ovp").features("googlenet").name == "googlenet"
    assert article.asked.count("/dsnet_datasets.zip") == 2
    with pytest.raises(vb.MissingDataError, match=r"(?s)with the right checksum.*the part sspvs-h5"):
        vb.load("summe").features()
