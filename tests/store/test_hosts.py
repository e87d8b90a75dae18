"""Downloads with no known checksum, and those from the Hub and Google Drive. Both hosts are played on loopback."""

import hashlib
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import Mock

import gdown
import pytest
from huggingface_hub import constants, file_download

import vsumbench as vb
from support.made_up import random_scores
from support.mirror import mirror
from support.releases import write_sample
from vsumbench.core.spec import dataset_spec
from vsumbench.store import downloads
from vsumbench.store.manifest import Download, Remote, manifest


def contents(name, folder):
    return {f"{name}/{path.name}": path.read_bytes() for path in write_sample(name, folder).iterdir() if path.is_file()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Answers as the Hub does for the files of a synthetic VideoXum."""
    folder = write_sample("videoxum", tmp_path / "synthetic")
    files = {f"/datasets/jylins/videoxum/resolve/main/{path.name}": path.read_bytes() for path in folder.iterdir()}
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if self.path not in files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(files[self.path])))
            self.send_header("ETag", f'"{hashlib.sha1(files[self.path]).hexdigest()}"')
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()

        def do_GET(self):
            asked.append(self.path.rpartition("/")[2])
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        for module in (constants, file_download):  # older versions copy these as they load
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
            monkeypatch.setattr(module, "ENDPOINT", url, raising=False)
        assert file_download.hf_hub_url("a/b", "c").startswith(url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(files=files, asked=asked)
        server.shutdown()


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """The real gdown, sent to a loopback server in place of Google Drive. The store has synthetic lists."""
    folder, real, asked = tmp_path / "synthetic", gdown.download, []
    with mirror(contents("mrhisum", folder)) as running:
        running.manner, running.urls = "good", asked

        def download(url, *arguments, **options):
            asked.append(url)
            return real(f"{running.url}/{running.manner}/mrhisum/mr_hisum.h5", *arguments, **options)

        monkeypatch.setattr(gdown, "download", download)
        monkeypatch.setitem(manifest("mrhisum"), "lists", replace(manifest("mrhisum")["lists"], files=[]))
        vb.get_data("mrhisum", [folder / "metadata.csv", folder / "mr_hisum_split.json"])
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        yield running


def test_the_hubs_files_download_once(hub, cli, home):
    assert "size unknown" in cli("data", "get", "videoxum").err
    cli("data", "get", "videoxum")
    names = [f"{part}_videoxum.json" for part in ("train", "val", "test")]
    assert hub.asked == names and len(vb.load("videoxum")) == 9
    assert {path.name for path in (home / "downloads/videoxum").glob("[!.]*")} == set(names)
    assert not list(home.rglob(".vsumbench-hub*"))
    vb.remove_data("videoxum")
    assert [path.name for path in (home / "downloads/videoxum").iterdir()] == [".lock"]


def test_a_file_that_the_hub_lacks_is_named_with_other_ways(hub, cli):
    del hub.files["/datasets/jylins/videoxum/resolve/main/val_videoxum.json"]
    error = cli("data", "get", "videoxum", code=2).err
    assert "val_videoxum.json" in error and "data get videoxum --from" in error


def test_a_download_with_other_content_is_set_aside_and_can_be_repeated(hub, cli, home):
    path = "/datasets/jylins/videoxum/resolve/main/test_videoxum.json"
    whole, hub.files[path] = hub.files[path], hub.files[path][:-500]
    assert "could not be read as the annotations" in cli("data", "get", "videoxum", code=2).err
    assert (home / "downloads/videoxum/test_videoxum.json.refused").is_file() and not list(home.rglob("*.sqlite"))
    hub.files[path] = whole
    assert len(vb.get_data("videoxum")) == 9


def test_a_first_score_gets_the_labels_from_drive(drive):
    dataset = vb.load("mrhisum")
    assert "f1" in vb.evaluate(random_scores(dataset), dataset, split="official").metrics
    assert drive.urls == ["https://drive.google.com/uc?id=1ahLq7h-VE410cVTsRl1Kwno4mIQeQdkr"]


def test_verify_asks_drive_for_the_file_without_downloading_it(drive, cli, monkeypatch):
    monkeypatch.setattr(gdown, "download", asking := Mock())
    assert "1 of 1" in cli("data", "verify", "mrhisum", "--online").out
    assert asking.call_args.kwargs["skip_download"]
    asking.side_effect = gdown.DownloadError("Too many users\n\thave viewed this file")
    assert "Too many users have viewed" in cli("data", "verify", "mrhisum", "--online", code=2).out


@pytest.mark.parametrize(
    ("manner", "cause"), [("page", "web page"), ("missing", "mr_hisum.h5"), ("cut", "mr_hisum.h5")]
)
def test_a_failure_of_drive_leaves_no_file(drive, cli, home, manner, cause):
    drive.manner = manner
    assert cause in cli("data", "get", "mrhisum", "--only", "labels", code=2).err
    assert not (home / "downloads/mrhisum/mr_hisum.h5").exists() and not vb.load("mrhisum").holds("gtscore")


def test_a_first_score_downloads_a_release_from_a_mirror(cli, tmp_path, monkeypatch):
    files = contents("qfvs", tmp_path / "synthetic")
    archive = shutil.make_archive(tmp_path / "CHAN", "zip", tmp_path, "synthetic")
    files["qfvs/CHAN.zip"] = (tmp_path / archive).read_bytes()
    monkeypatch.delitem(dataset_spec("qfvs").part_digests, "")  # these summaries are made up
    part = manifest("qfvs")["annotations"]
    unpinned = [replace(file, bytes=0, sha256=None) for file in part.files]
    monkeypatch.setitem(manifest("qfvs"), "annotations", replace(part, files=unpinned))
    monkeypatch.delenv("VSUMBENCH_OFFLINE")
    with mirror(files) as running:
        monkeypatch.setenv("VSUMBENCH_MIRRORS", f"{running.url}/page {running.url}/good")
        assert "2 of 4" in cli("data", "verify", "qfvs", "--online").out
        assert vb.evaluate({"P01_Book_Street": range(150)}, "qfvs").dataset_videos == 8


@pytest.mark.parametrize(
    "url", ["https://huggingface.co/datasets/a/b/resolve/main/c", "https://drive.google.com/uc?id=1"]
)
def test_a_linked_file_is_streamed_up_to_its_size_whatever_its_host(monkeypatch, url):
    limits = []

    def stream(session, url, target, most_bytes, bar):
        limits.append(most_bytes)
        target.write_bytes(b"abc")

    monkeypatch.setattr(downloads, "_stream", stream)
    for library in ("from_hub", "from_drive"):
        monkeypatch.setattr(downloads, library, None)
    monkeypatch.delenv("VSUMBENCH_OFFLINE")
    downloads.download(Download("link", [Remote("linked", "file", [url], 3, hashlib.sha256(b"abc").hexdigest())]))
    assert limits == [3]
