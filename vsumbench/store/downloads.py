"""Downloading checked files from the first URL that works, and trying URLs without downloading."""

import json
import logging
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from vsumbench.core.arrays import digest
from vsumbench.core.errors import MissingDataError, counted, listed, spelled
from vsumbench.core.files import LFS_POINTER, WEB_PAGE, atomic_path, first_bytes, sha256, write_text
from vsumbench.core.home import cache_folder, downloads_folder, is_offline, is_writable, writing
from vsumbench.core.spec import OnFigshare, builtin_names
from vsumbench.store import figshare
from vsumbench.store.hosts import UrlError, from_drive, from_hub, is_on_drive, is_on_hub
from vsumbench.store.manifest import Download, Remote, files_of

if TYPE_CHECKING:
    from requests import Response, Session
    from tqdm import tqdm

CONNECT_SECONDS, READ_SECONDS = 5, 20
RETRIES, BACKOFF_SECONDS, LONGEST_WAIT_SECONDS = 4, 0.5, 120
MOST_UNKNOWN_BYTES = 4 * 2**30
log = logging.getLogger("vsumbench")


def download(wanted: Download) -> list[Path]:
    """Download what the store lacks, and return every file's path. A file is kept only if it passes its check."""
    if isinstance(wanted, OnFigshare):
        try:
            _update_file_list(wanted)
        except MissingDataError:
            if not (known := files_of(wanted)) or not all(remote.path.is_file() for remote in known):
                raise
    files = files_of(wanted)
    if lacking := [remote for remote in files if not remote.may_be(remote.path)]:
        _check_can_download(wanted, lacking)
        _download_all(wanted, lacking)
    return [remote.path for remote in files]


def _check_can_download(wanted: Download, lacking: list[Remote]) -> None:
    if is_offline():
        raise _not_downloaded(wanted, lacking, {}, "VSUMBENCH_OFFLINE is set")
    if not is_writable(folder := lacking[0].path.parent):
        raise MissingDataError(
            f"Could not download {lacking[0].name}: {folder} is read-only. Have its owner get the part "
            f"{wanted.name!r}, or set VSUMBENCH_HOME to a folder of your own."
        )


def _update_file_list(part: OnFigshare) -> None:
    remote, faults = figshare.file_list(part), {}
    _check_can_download(part, [remote])
    with _session() as session:
        for url in _urls(remote):
            try:
                entries = _file_list_at(session, url, remote, part.names[-1])
            except UrlError as error:
                faults[url] = str(error)
                continue
            with writing(remote.path.parent):
                return write_text(remote.path, json.dumps(entries))
    raise _not_downloaded(part, [remote], faults, "no URL worked")


def _file_list_at(session: "Session", url: str, remote: Remote, wanted: str) -> list[dict[str, Any]]:
    """figshare gives the list in pages, until an empty one. A mirror has it whole."""
    entries: list[dict[str, Any]] = []
    for address in figshare.pages(url) if url in remote.urls else [url]:
        with _response(session, address) as response:
            try:
                page = json.loads(response.content)
            except ValueError:
                page = None
        if not figshare.is_file_list(page) or len(entries := entries + page) > figshare.MOST_FILES:
            raise UrlError("sent something other than the article's list of files")
        if not page:
            break
    if wanted not in (names := [entry["name"] for entry in entries]):
        raise UrlError(f"lists no {wanted}; it has {listed(names) or 'no files'}")
    return entries


def try_urls(parts: Iterable[Download]) -> Iterator[tuple[Remote, dict[str, str | None]]]:
    """Each file with what is wrong at each of its URLs, or None. Only the size and first bytes are read."""
    if is_offline():
        raise MissingDataError("No URL can be tried while VSUMBENCH_OFFLINE is set. Unset it to go on.")
    with _session() as session:
        for part in parts:
            for remote in part.files:
                yield remote, {url: _fault_at(session, url, remote) for url in _urls(remote)}
            if isinstance(part, OnFigshare):
                remote = figshare.file_list(part)
                faults = {url: _fault_in_list(session, url, remote, part) for url in _urls(remote)}
                yield replace(remote, name=part.names[-1]), faults


def _fault_in_list(session: "Session", url: str, remote: Remote, part: OnFigshare) -> str | None:
    try:
        _file_list_at(session, url, remote, part.names[-1])
    except UrlError as error:
        return str(error)
    return None


def size_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.0f} kB"


def download_size(size: int) -> str:
    return size_text(size) if size else "size unknown"


def _urls(remote: Remote) -> list[str]:
    mirrors = os.environ.get("VSUMBENCH_MIRRORS", "").split()
    return [f"{mirror.rstrip('/')}/{remote.dataset}/{quote(remote.name)}" for mirror in mirrors] or remote.urls


def _download_all(wanted: Download, lacking: list[Remote]) -> None:
    from tqdm import tqdm

    size = replace(wanted, files=lacking).bytes
    what = lacking[0].name if len(lacking) == 1 else counted(len(lacking), "file")
    log.info("Downloading %s of %s: %s, %s", wanted.name, lacking[0].dataset, what, download_size(size))
    failed_folders: set[str] = set()  # tried last, so that a dead mirror is waited for once
    quiet = not log.isEnabledFor(logging.INFO)
    with _session() as session, tqdm(total=size or None, unit="B", unit_scale=True, delay=2, disable=quiet) as bar:
        for index, remote in enumerate(lacking):
            faults = {}
            for url in sorted(_urls(remote), key=lambda url: url.rpartition("/")[0] in failed_folders):
                try:
                    _save(session, url, remote, bar)
                    break
                except UrlError as error:
                    faults[url] = str(error)
                    failed_folders.add(url.rpartition("/")[0])
            else:
                raise _not_downloaded(wanted, lacking[index:], faults, "no URL worked")


def _session() -> "Session":
    from requests import Session
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        total=RETRIES,
        connect=1,
        read=1,
        other=0,
        status_forcelist=(202, 429, 500, 502, 503, 504),
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
    session = Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


@contextmanager
def _response(session: "Session", url: str, headers: dict[str, str] | None = None) -> Iterator["Response"]:
    """A successful response whose body is not read yet."""
    from requests import exceptions

    host = urlsplit(url).netloc
    try:
        with session.get(url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)) as response:
            if not response.ok or response.status_code == 202:  # figshare's way to turn a program away
                later = " each time; try again later" if response.status_code == 429 else ""
                raise UrlError(f"answered {response.status_code} {response.reason}{later}")
            yield response
    except exceptions.ProxyError:
        raise UrlError("the proxy could not be reached, or refused; check HTTPS_PROXY and HTTP_PROXY") from None
    except exceptions.SSLError:
        raise UrlError(
            f"TLS with {host} failed; if your network has its own certificate, set REQUESTS_CA_BUNDLE to its file"
        ) from None
    except exceptions.RequestException:
        raise UrlError(f"no connection to {host}, or it broke off") from None


def _save(session: "Session", url: str, remote: Remote, bar: "tqdm") -> None:
    with writing(downloads_folder(remote.dataset)):
        if remote.may_be(remote.path):  # another process got it while this one waited
            return
        with atomic_path(remote.path) as partial:
            # These libraries have no size limit, so they fetch only a spec's URLs, never a board entry's link.
            trusted = remote.dataset in builtin_names()
            if trusted and is_on_drive(url):
                from_drive(url, partial, bool(bar.disable))
            elif trusted and is_on_hub(url):
                from_hub(url, partial)
            elif trusted and ".zip#" in url:
                _from_zip(session, url, partial, remote, bar)
            else:
                _stream(session, url, partial, _most_bytes(remote), bar)
            if remote.has_checksum and not remote.matches(partial):
                raise UrlError(_not_the_file(first_bytes(partial)) or "sent a file with the wrong checksum")
            if not remote.has_checksum and (fault := _not_the_file(first_bytes(partial))):
                raise UrlError(fault)
            if not remote.has_checksum:
                write_text(checksum_file(remote), sha256(partial))
            if remote.path.exists():  # with other content, so it may be the user's
                log.warning("%s had other content, and is kept as %s.", remote.path, set_aside(remote.path).name)


def _most_bytes(remote: Remote) -> int:
    return max([remote.bytes, *remote.other_copies]) or MOST_UNKNOWN_BYTES


def _from_zip(session: "Session", url: str, target: Path, remote: Remote, bar: "tqdm") -> None:
    """The zip stays in the cache for the other datasets that it holds, unless it disappoints."""
    address, _, name = url.partition("#")
    archive = cache_folder() / "bundles" / f"{digest(address)[:16]}.zip"
    with writing(archive.parent):
        if not archive.is_file():
            with atomic_path(archive) as partial:
                _stream(session, address, partial, MOST_UNKNOWN_BYTES, bar)
        fault = _not_the_file(first_bytes(archive)) or f"sent no zip that holds {name} with the right checksum"
        with suppress(zipfile.BadZipFile, zlib.error, EOFError, StopIteration), zipfile.ZipFile(archive) as zipped:
            member = next(each for each in zipped.infolist() if PurePosixPath(each.filename).name == name)
            if member.file_size <= _most_bytes(remote):
                with zipped.open(member) as content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)
        if not remote.matches(target):
            archive.unlink()
            raise UrlError(fault)


def checksum_file(remote: Remote) -> Path:
    """Where the checksum of a download is kept, if none is published."""
    return remote.path.with_name(f".{remote.path.name}.sha256")


def set_aside(path: Path) -> Path:
    """Move a file out of the next download's way, under a name that no file has."""
    while (kept := path.with_name(f"{path.name}.refused")).exists():
        set_aside(kept)
    return path.rename(kept)


def _stream(session: "Session", url: str, target: Path, most_bytes: int, bar: "tqdm") -> None:
    with _response(session, url) as response, target.open("wb") as file:
        for chunk in response.iter_content(2**16):
            bar.update(file.write(chunk))
            if file.tell() > most_bytes:
                file.flush()
                too_long = f"sent more than {most_bytes:,} bytes: a file with the wrong checksum or size"
                raise UrlError(_not_the_file(first_bytes(target)) or too_long)


def _fault_at(session: "Session", url: str, remote: Remote) -> str | None:
    try:
        if is_on_drive(url):  # which answers a plain request for a large file with a web page
            from_drive(url, None)
            return None
        with _response(session, url, {"Range": "bytes=0-1023", "Accept-Encoding": "identity"}) as response:
            head = next(response.iter_content(1024), b"")
            size = response.headers.get("Content-Range", response.headers.get("Content-Length", "")).rpartition("/")[2]
    except UrlError as error:
        return str(error)
    wrong_size = remote.bytes and ".zip#" not in url and size.isdigit() and int(size) != remote.bytes
    return _not_the_file(head) or (f"has {int(size):,} bytes, not {remote.bytes:,}" if wrong_size else None)


def _not_the_file(head: bytes) -> str | None:
    """What a host sent in place of the file, with status 200."""
    if re.match(LFS_POINTER, head):
        return "sent a Git LFS pointer in place of the file"
    if re.match(WEB_PAGE, head):
        return "sent a web page in place of the file, such as a login page or a quota notice"
    return None


def _not_downloaded(wanted: Download, lacking: list[Remote], faults: dict[str, str], why: str) -> MissingDataError:
    remote, name = lacking[0], lacking[0].dataset
    lines = [f"Could not download {remote.name} ({download_size(remote.bytes)}): {why}."]
    lines += [f"  {url}: {fault}" for url, fault in faults.items()]
    if wanted.advice:
        what, advice = wanted.name, [wanted.advice]
        if isinstance(wanted, OnFigshare):
            what = wanted.names[-1]
            advice.append(_then_import(wanted.dataset, "FOLDER" if wanted.features else what))
        return MissingDataError("\n".join([f"Could not download {what}: {why}.", *lines[1:], *advice]))
    untried = [url for url in remote.urls if url not in faults][:1]
    lines.append("Other ways to get it:")
    lines += [f"  {way}" for way in (*untried, *wanted.elsewhere, f"downloads/{name} in a colleague's store")]
    if len(lacking) > 1:
        lines.append(f"It goes with {len(lacking) - 1} more: {listed((file.name for file in lacking[1:]), 3)}.")
    return MissingDataError("\n".join([*lines, _then_import(name, "PATH")]))


def _then_import(name: str, path: str) -> str:
    return f"Then run: {spelled(f'vb.get_data({name!r}, path)', f'vsumbench data get {name} --from {path}')}"
