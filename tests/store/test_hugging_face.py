"""The habits of `datasets`, the repository's folders, and a push to a Hub that is played on loopback."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import write_catalogs
from huggingface_hub import constants

import vsumbench as vb
from support.made_up import community_h5
from support.releases import write_sample
from vsumbench.core.catalog import builtin_catalog, catalogued_names
from vsumbench.core.files import shipped


def test_split_names_parts_as_in_datasets():
    fold = vb.load_split("canonical", "demo").folds[1]

    def keys(split):
        return tuple(vb.load_dataset("demo", split=split, fold=1)["key"])

    assert keys("test") == keys(datasets.Split.TEST) == fold.test
    assert keys("train[:3]+validation") == fold.train[:3] + fold.validation
    assert keys("test[50%:]") == fold.test[3:]
    assert [len(rows) for rows in vb.load_dataset("demo", split=["test", "train[:2]"], fold=1)] == [6, 2]
    assert len(vb.load_dataset("demo", split="train")) == 30
    with pytest.raises(vb.InputError, match="Give fold=0"):
        vb.load_dataset("demo", split="test")


@pytest.mark.parametrize("name", ["demo", "fpvsum", "qvhighlights"])
def test_streaming_gives_the_same_rows_and_writes_no_copy(stand_in, tmp_path, name):
    if name == "qvhighlights":
        vb.get_data(name, write_sample(name, tmp_path / name))
    streamed = vb.load_dataset(name, streaming=True)
    assert isinstance(streamed, datasets.IterableDatasetDict)
    found = [row | {"fps": row["fps"] or np.nan} for row in streamed["train"].take(4)]
    assert not list(stand_in.rglob("*.arrow"))
    mapped = vb.load_dataset(name, split="train")
    assert streamed["train"].features == mapped.features
    np.testing.assert_equal(found, list(mapped.take(4)))


def test_workers_share_out_a_stream(tmp_path):
    torch = pytest.importorskip("torch")
    mine = vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    rows = vb.load_dataset("mine", split="train", streaming=True).select_columns(["video", "features"])
    loader = torch.utils.data.DataLoader(rows.shuffle(seed=0).with_format("torch"), batch_size=None, num_workers=2)
    assert sorted(row["video"] for row in loader) == sorted(mine.ids)


def test_a_class_has_one_number_in_every_part(tmp_path):
    vb.get_data("mine", community_h5(tmp_path / "a.h5"))
    for labels, names, numbers in [("dog", ["dog"], [0, 0, -1]), ("cat", ["cat", "dog"], [1, 0, -1])]:
        (tmp_path / "text.csv").write_text(f"video,label\nvideo_1,dog\nvideo_2,{labels}\n")
        vb.add_text("mine", tmp_path / "text.csv")
        parts = vb.load_dataset("mine", split=["train[:1]", "train[1:3]"])
        assert all(rows.features["label"] == datasets.ClassLabel(names=names) for rows in parts)
        assert [label for rows in parts for label in rows["label"]] == numbers


def test_several_feature_sets_stand_on_the_rows_of_the_first(stand_in):
    tvsum = vb.load("tvsum")
    row = vb.load_dataset("tvsum", split="train[1:2]", features="rgb,captions")[0]
    rgb, captions = tvsum.features("rgb")["video_2"], tvsum.features("captions")["video_2"]
    by_frame = captions.repeat(15, axis=0)[: row["n_frames"]]
    means = [frames.mean(axis=0) for frames in np.split(by_frame, row["starts"][1:])]
    np.testing.assert_allclose(row["features"], np.hstack([rgb, means]), atol=1e-5)
    assert len(row["target"]) == len(rgb)


def test_the_classification_set_says_how_to_build_it(cli, tmp_path):
    assert "vsumbench build classification" in json.loads(cli("data", "list", "--json").out)["to_build"].values()
    assert "classification (to build)" in cli("data", "list", "--format", "markdown").out
    with pytest.raises(vb.InputError, match="build_classification"):
        vb.load_dataset("classification")
    vb.get_data("classification", community_h5(tmp_path / "a.h5"))
    assert "to build" not in cli("data", "list", "--format", "markdown").out


@pytest.mark.parametrize("name", catalogued_names())
def test_plain_datasets_gives_a_folders_catalog(tmp_path, name):
    for path, text in write_catalogs.files(name).items():
        assert path.read_text("utf-8") == text, "run python tests/write_catalogs.py"
    rows = datasets.load_dataset(str(shipped("datasets") / name), split="train", cache_dir=str(tmp_path))
    assert list(rows["video"]) == list(builtin_catalog(name).ids)
    if name == "tvsum":
        assert (rows[0]["youtube_id"], rows[0]["n_frames"]) == ("AwmHb44_ouw", 10597)
        assert rows.features["label"].int2str(rows[0]["label"]) == "changing vehicle tire"
        tested = {f"tvsum/{row['video']}" for row in rows if row["fold3"] == "test"}
        assert tested == set(vb.load_split("canonical", name).folds[3].test)


def test_an_export_holds_each_video_once(tmp_path):
    (out,) = vb.export("demo", tmp_path / "out", split="canonical")
    assert sorted(pq.read_table(out / "data")["video"].to_pylist()) == sorted(vb.load("demo").ids)
    fold = datasets.load_dataset(str(out), "fold4", cache_dir=str(tmp_path / "cache"))
    expected = vb.load_split("canonical", "demo").folds[4].parts
    assert {part: sorted(rows["key"]) for part, rows in fold.items()} == {p: sorted(k) for p, k in expected.items()}


@pytest.fixture
def hub(monkeypatch):
    """One repository, whose files all go into the commit itself."""
    repository = SimpleNamespace(private=None, files={}, token="Bearer made-up")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            siblings = [{"rfilename": name} for name in repository.files]
            self.answer(200, {"id": "me/set", "private": repository.private, "siblings": siblings})

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Authorization"] != repository.token:
                self.answer(401, {"error": "Invalid credentials"})
            elif self.path == "/api/repos/create":
                exists, asked = repository.private is not None, json.loads(body)
                if not exists:
                    repository.private = bool(asked.get("private") or asked.get("visibility") == "private")
                self.answer(409 if exists else 200, {"url": f"{url}/datasets/me/set"})
            elif "/preupload/" in self.path:
                plain = {"uploadMode": "regular", "shouldIgnore": False}
                self.answer(200, {"files": [{"path": file["path"], **plain} for file in json.loads(body)["files"]]})
            elif "/commit/" in self.path:
                for line in map(json.loads, body.splitlines()):
                    if line["key"] == "file":
                        repository.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                    elif line["key"] == "deletedFile":
                        del repository.files[line["value"]["path"]]
                self.answer(200, {"commitUrl": f"{url}/datasets/me/set/commit/0", "commitOid": "0"})
            else:
                self.answer(200, {})

        def answer(self, status, document):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body := json.dumps(document).encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield repository
        server.shutdown()


def test_a_push_is_private_names_the_licence_and_sends_only_the_export(hub, cli, tmp_path):
    out = tmp_path / "out"
    said = cli("data", "export", "demo", out, "--split", "canonical", "--push", "me/set").err
    assert hub.private and said.index("The licence of demo") < said.index("which is private")
    (out / "notes.txt").write_text("mine")
    hub.files["LICENSE"] = b"added on the Hub"
    cli("data", "export", "demo", out, "--push", "me/set")
    local = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*.*") if path.stem != "notes"}
    assert hub.files == local | {"LICENSE": b"added on the Hub"} and b'load_dataset("me/set")' in local["README.md"]


def test_a_push_goes_to_no_public_or_foreign_repository_unasked(hub, cli, tmp_path, monkeypatch):
    command = ("data", "export", "demo", tmp_path / "out", "--push", "me/set")
    hub.private, hub.files = False, {"README.md": b"another"}
    assert "is public" in cli(*command, code=2).err
    assert "another dataset" in cli(*command, "--public", code=2).err and hub.files == {"README.md": b"another"}
    assert "which is public" in cli(*command, "--public", "--replace").err
    hub.token = "another"
    assert "HF_TOKEN" in cli(*command, "--public", code=2).err
    monkeypatch.setenv("VSUMBENCH_OFFLINE", "1")
    assert "VSUMBENCH_OFFLINE" in cli(*command, code=2).err
