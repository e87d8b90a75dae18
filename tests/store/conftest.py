import io

import numpy as np
import pytest

from support.mirror import mirror
from support.real_data import upstream_path
from support.stand_in import with_contents
from vsumbench.core.catalog import builtin_names
from vsumbench.store import downloads
from vsumbench.store.manifest import manifest, parts_and_splits


@pytest.fixture
def server(stand_in_data, monkeypatch):
    yield from serving(stand_in_data, monkeypatch)


@pytest.fixture
def real_server(data, monkeypatch):
    yield from serving(data, monkeypatch)


def serving(data, monkeypatch):
    """A mirror of every file in `data`, which no h5 is. `serve` puts other bytes, and their checksums, in a part."""
    files = {
        f"{name}/{file.name}": path.read_bytes()
        for name in builtin_names()
        for part in parts_and_splits(name)
        for file in part.files
        if (path := data / upstream_path(part, file)).is_file()
    }

    def serve(dataset, part, contents):
        old = manifest(dataset)[part]
        for file, content in zip(old.files, contents, strict=True):
            files[f"{dataset}/{file.name}"] = content
        monkeypatch.setitem(manifest(dataset), part, with_contents(old, contents))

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
def rgb_server(real_server, data):
    """Where a float64 original is not at hand, its float16 copy stands in."""

    def content(file):
        np.save(stream := io.BytesIO(), np.load(data / "features/tvsum-rgb" / file.name.replace("_rgb.", ".")))
        return real_server.files.get(f"tvsum/{file.name}", stream.getvalue())

    real_server.serve("tvsum", "rgb", [content(file) for file in manifest("tvsum")["rgb"].files])
    return real_server
