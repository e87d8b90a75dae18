"""The files that a built-in dataset can download, and downloading them."""

import logging
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from vsumbench.core.catalog import builtin_names
from vsumbench.core.errors import MissingDataError, spelled
from vsumbench.core.files import read_json, sha256, shipped
from vsumbench.core.home import home, writing

CONNECT_SECONDS, READ_SECONDS = 3, 20
log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class Remote:
    dataset: str
    name: str
    urls: list[str]
    bytes: int
    sha256: str

    @property
    def path(self) -> Path:
        return home() / "downloads" / self.dataset / self.name


@dataclass(frozen=True)
class Download:
    """Files that together give a part of a dataset, or one published split."""

    name: str
    files: list[Remote]
    provides: list[str]  # Video fields, or "features"
    digest: str | None = None  # a split's


@cache
def manifest(dataset: str, section: str = "parts") -> dict[str, Download]:
    """A dataset's `parts` (smallest first) or its published `splits`."""
    if dataset not in builtin_names():
        return {}
    entries = read_json(shipped("datasets") / dataset / "downloads.json").get(section, {})
    return {
        name: Download(name, [Remote(dataset, **file) for file in e["files"]], e.get("provides", []), e.get("digest"))
        for name, e in entries.items()
    }


def download(wanted: Download) -> list[Path]:
    """The files' paths in the store. Each is checked, and is there whole or not at all."""
    paths = []
    for remote in wanted.files:
        failures = _download(remote)
        if failures:
            name, others = remote.dataset, len(wanted.files) - 1
            rest = f", and the other {others} listed in datasets/{name}/downloads.json" if others else ""
            raise MissingDataError(
                f"Could not download {remote.name} ({size_text(remote.bytes)}): {'; '.join(failures)}.\n"
                f"Get it from {remote.urls[0]}{rest}\n"
                f"and run: {spelled(f'vb.get_data({name!r}, path)', f'vsumbench data get {name} --from PATH')}"
            )
        paths.append(remote.path)
    return paths


def is_offline() -> bool:
    return os.environ.get("VSUMBENCH_OFFLINE", "0") not in ("", "0")


def size_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.0f} kB"


def _download(remote: Remote) -> list[str]:
    """Why each address failed; nothing if one did not."""
    if remote.path.is_file() and sha256(remote.path) == remote.sha256:
        return []
    if is_offline():
        return ["VSUMBENCH_OFFLINE is set"]
    import pooch
    import requests

    mirrors = os.environ.get("VSUMBENCH_MIRRORS", "").split()
    urls = [f"{mirror.rstrip('/')}/{remote.dataset}/{quote(remote.name)}" for mirror in mirrors] or remote.urls
    pooch.get_logger().setLevel(logging.WARNING)  # it would repeat the line below, at length
    downloader = pooch.HTTPDownloader(
        progressbar=remote.bytes > 1e6,
        chunk_size=2**16,
        timeout=(CONNECT_SECONDS, READ_SECONDS),
    )
    failures = []
    with writing(remote.path.parent):
        for left_by_a_kill in remote.path.parent.glob("tmp*"):
            left_by_a_kill.unlink()
        for url in urls:
            log.info("Downloading %s (%s)", remote.name, size_text(remote.bytes))
            try:
                pooch.retrieve(url, remote.sha256, remote.path.name, remote.path.parent, downloader=downloader)
            except requests.HTTPError as error:
                failures.append(f"{url} answered {getattr(error.response, 'status_code', 'with an error')}")
            except requests.RequestException:
                failures.append(f"no connection to {url.split('/')[2]}, or it broke off")
            except ValueError:
                failures.append(f"{url} sent a file with the wrong checksum")
            else:
                return []
    return list(dict.fromkeys(failures))
