import hashlib
import io
from dataclasses import replace

import numpy as np
import pytest

from support.mirror import mirror
from support.real_data import upstream_path
from vsumbench.core.catalog import builtin_names
from vsumbench.store import downloads
from vsumbench.store.manifest import manifest, parts_and_splits


@pytest.fixture
def server(data, monkeypatch):
    """A mirror of every real file at hand, which no h5 is. `serve` puts other bytes, and their checksums, in a part."""
    files = {
        f"{name}/{file.name}": path.read_bytes()
        for name in builtin_names()
        for part in parts_and_splits(name)
        for file in part.files
        if (path := data / upstream_path(part, file)).is_file()
    }

    def serve(dataset, part, contents):
        old, remotes = manifest(dataset)[part], []
        for file, content in zip(old.files, contents, strict=True):
            files[f"{dataset}/{file.name}"] = content
            remotes.append(replace(file, bytes=len(content), sha256=hashlib.sha256(content).hexdigest()))
        monkeypatch.setitem(manifest(dataset), part, replace(old, files=remotes))

    monkeypatch.setattr(downloads, "BACKOFF_SECONDS", 0)
    with mirror(files) as running:
        running.files, running.serve = files, serve
        running.use = lambda *manners: monkeypatch.setenv(
            "VSUMBENCH_MIRRORS", " ".join(f"{running.url}/{m}" for m in manners)
        )
        running.use("good")
        monkeypatch.delenv("VSUMBENCH_OFFLINE")
        yield running


@pytest.fixture
def rgb_server(server, data):
    """Where a float64 original is not at hand, its float16 copy stands in."""

    def content(file):
        np.save(stream := io.BytesIO(), np.load(data / "features/tvsum-rgb" / file.name.replace("_rgb.", ".")))
        return server.files.get(f"tvsum/{file.name}", stream.getvalue())

    server.serve("tvsum", "rgb", [content(file) for file in manifest("tvsum")["rgb"].files])
    return server
