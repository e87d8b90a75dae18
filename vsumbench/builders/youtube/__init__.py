"""Searching and downloading from YouTube through yt-dlp, at a polite pace and with the reason for each refusal."""

import io
import logging
import math
import re
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vsumbench.builders.journal import BLOCKED, DONE, PENDING, UNREACHED, Journal, brief, failure, item_key
from vsumbench.core.dataset import Dataset
from vsumbench.core.errors import InputError, MissingDataError, option, require_extra
from vsumbench.core.files import PathLike, read_text
from vsumbench.core.video import Record
from vsumbench.modeling.hub import require_online
from vsumbench.sources.ytvt import YOUTUBE_ID

# The statuses that only a download can have.
UNAVAILABLE = "unavailable"  # private, removed or restricted
FILTERED = "filtered"  # too short, too long or live

WAITS = (1, 4, 16)  # times `backoff`
LIVE = ("is_live", "is_upcoming", "post_live")
Seconds = tuple[float, float]

# yt-dlp raises one kind of error, so the cause is read from the words that YouTube sent.
_THROTTLED = re.compile(r"HTTP Error 429|not a bot|captcha|rate-limited|try again later", re.IGNORECASE)
_GONE = re.compile(
    r"private video|video is private|video unavailable|video is (unavailable|not available)|no longer available"
    r"|been removed|terminated|confirm your age|age-restricted|members|your (country|location)|DRM protected"
    r"|please sign in|requires payment|recording is not available",
    re.IGNORECASE,
)
_DISK = re.compile(r"unable to (write|open for writing|create directory|rename)|No space left|File too large", re.I)
FAILURES_IN_A_ROW = 5
log = logging.getLogger("vsumbench")


@dataclass(frozen=True)
class YouTube:
    """How to reach YouTube. The build calls take it as `youtube=`.

    Attributes:
        cookies: A Netscape cookie file, to be signed in. It is only read.
        cookies_from_browser: Or the browser whose cookies to use, as `BROWSER` or `BROWSER:PROFILE`.
        limit_rate: The highest download rate in bytes per second, such as `"2M"`.
        pause: Seconds from one search or video to the next.
        backoff: Seconds to wait when YouTube refuses. The next two waits are 4 and 16 times as long.
        height: The resolution to prefer.
        keep_videos: Keep each download under `builds/NAME/kept` in the store.

    Example:
        ```python
        youtube = vb.YouTube(pause=10, limit_rate="2M", height=480)
        ```
    """

    cookies: PathLike | None = None
    cookies_from_browser: str | None = None
    limit_rate: str | None = None
    pause: float = 5.0
    backoff: float = 30.0
    height: int = 360
    keep_videos: bool = False

    def __post_init__(self) -> None:
        for name in ("pause", "backoff", "height"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{option(name)} must be 0 or more; found {getattr(self, name)}.")


class _Log:
    """Errors come back as exceptions. Each warning is shown once."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def debug(self, message: str) -> None:
        pass

    error = debug

    def warning(self, message: str) -> None:
        text = brief(message)
        if text not in self._shown:
            self._shown.add(text)
            log.warning("yt-dlp: %s", text)


def connect(options: dict[str, Any]) -> Any:
    require_online("YouTube")
    from yt_dlp import YoutubeDL

    return YoutubeDL(options)


class Client:
    def __init__(self, settings: YouTube) -> None:
        self._settings = settings
        self._ydl: Any = None
        self._free_at = 0.0

    def search(self, query: str, count: int) -> list[Record]:
        """`id`, `title` and `seconds` (None if unknown) of the first results, without live streams and playlists."""
        found = self._ask(lambda ydl: ydl.extract_info(f"ytsearch{count}:{query}", download=False))
        if "entries" not in found:
            raise MissingDataError(
                f"The search for {query!r} failed: {found.get('reason')}. Check the connection, update yt-dlp, and "
                "build again: finished searches are kept."
            )
        return [
            {"id": entry["id"], "title": _text(entry.get("title")), "seconds": entry.get("duration")}
            for entry in found["entries"]
            if entry and YOUTUBE_ID.fullmatch(entry.get("id") or "") and entry.get("live_status") not in LIVE
        ]

    def details(self, id: str) -> Record:
        return self._ask(lambda ydl: _facts(ydl.extract_info(_url(id), download=False, process=False)))

    def download(self, id: str, folder: Path, seconds: Seconds | None = None) -> Record:
        """The details and the `file` in `folder`. A partial file there is continued."""

        def request(ydl: Any) -> Record:
            found = ydl.extract_info(_url(id), download=False, process=False)
            length = found.get("duration")
            if found.get("is_live") or found.get("live_status") in LIVE:
                return failure(FILTERED, "is a live stream")
            if seconds and not (length and seconds[0] <= length <= seconds[1]):
                lasts = f"lasts {length:g} s" if length else "has no known length"
                return failure(FILTERED, f"{lasts}; {seconds[0]:g} to {seconds[1]:g} s are wanted")
            ydl.params["paths"] = {"home": str(folder)}
            found = ydl.process_ie_result(found, download=True)
            path = Path(found["requested_downloads"][0]["filepath"])
            return _facts(found) | {"file": path.name, "bytes": path.stat().st_size}

        return self._ask(request)

    def _ask(self, request: Callable[[Any], Record]) -> Record:
        """Make one request. While YouTube throttles it, wait and try again."""
        if self._ydl is None:
            self._ydl = self._open()
        from yt_dlp.utils import YoutubeDLError

        for factor in (*WAITS, None):
            time.sleep(max(0, self._free_at - time.monotonic()))
            try:
                return request(self._ydl)
            except YoutubeDLError as error:
                reason = re.sub(r"^(ERROR: )?\s*(\[[\w:]+\] [\w-]+: )?", "", str(error))
            finally:
                self._free_at = time.monotonic() + self._settings.pause
            if _DISK.search(reason):
                raise OSError(f"{reason.strip()}. Make room and build again.")
            if not _THROTTLED.search(reason):
                status = UNAVAILABLE if _GONE.search(reason) and not BLOCKED.search(reason) else UNREACHED
                return failure(status, re.split(r" Use -+cookies", reason)[0])
            if factor:
                log.warning("YouTube is refusing requests. Waiting %g s.", factor * self._settings.backoff)
                time.sleep(factor * self._settings.backoff)
        raise MissingDataError(
            f"YouTube still refuses after {len(WAITS)} waits: {brief(reason.split('. ')[0])}. " + _after_refusal()
        )

    def _open(self) -> Any:
        require_extra("build", "yt_dlp")
        from yt_dlp.cookies import SUPPORTED_BROWSERS
        from yt_dlp.utils import YoutubeDLError, parse_bytes

        settings = self._settings
        options: dict[str, Any] = {
            "logger": _Log(),
            "noprogress": True,
            "color": "never",
            "extract_flat": "in_playlist",
            # A single file with the picture, so that no ffmpeg program is needed to merge streams.
            "format": "bv*/b",
            "format_sort": [f"res:{settings.height}", "proto", "vcodec:h264"],
            "outtmpl": "%(format_id)s.%(ext)s",
            "restrictfilenames": True,
            "fixup": "never",
            "skip_unavailable_fragments": False,
            "retries": 3,
            "fragment_retries": 3,
            "socket_timeout": 30,
        }
        if settings.limit_rate is not None:
            options["ratelimit"] = parse_bytes(settings.limit_rate)
            if not options["ratelimit"]:
                raise InputError(
                    f"{option('limit_rate')} takes bytes a second, such as 500K or 2M; found {settings.limit_rate!r}."
                )
        if settings.cookies is not None:
            # Given a path, yt-dlp would write the file again, and not atomically.
            options["cookiefile"] = io.StringIO(read_text(settings.cookies))
        if settings.cookies_from_browser is not None:
            browser, _, profile = settings.cookies_from_browser.partition(":")
            if browser.casefold() not in SUPPORTED_BROWSERS:
                raise InputError(
                    f"yt-dlp reads the cookies of {', '.join(sorted(SUPPORTED_BROWSERS))}; not {browser!r}."
                )
            options["cookiesfrombrowser"] = (browser.casefold(), profile or None)
        try:
            ydl = connect(options)
            len(ydl.cookiejar)  # loads the cookies now, so that a bad file is reported as such
        except YoutubeDLError as error:
            advice = "A file must be in the Netscape format."
            raise InputError(f"The cookies cannot be read ({brief(error)}). {advice}") from None
        return ydl


def _after_refusal() -> str:
    return (
        f"Everything finished is kept. Build again in an hour or so, with a longer {option('pause')}, or "
        f"signed in with {option('cookies')} or {option('cookies_from_browser')}."
    )


def _url(id: str) -> str:
    return f"https://www.youtube.com/watch?v={id}"


def _text(value: str | None) -> str:
    return (value or "").encode(errors="replace").decode().strip()


def _facts(found: Record) -> Record:
    return {"status": DONE, "title": _text(found.get("title")), "description": _text(found.get("description"))}


def youtube_ids(dataset: Dataset) -> dict[str, str]:
    named = {id: entry.get("youtube_id") or "" for id, entry in dataset.catalog.entries.items()}
    if not (found := {id: name for id, name in named.items() if YOUTUBE_ID.fullmatch(name)}):
        raise InputError(f"The videos of {dataset.name} have no YouTube ids, so they can only come from a folder.")
    return found


class Downloads:
    """Video files from YouTube. Each is downloaded once, and deleted when its features are recorded."""

    def __init__(
        self, journal: Journal, youtube_ids: Mapping[str, str], settings: YouTube, seconds: Seconds | None = None
    ) -> None:
        self._journal = journal
        self._youtube_ids = youtube_ids
        self._settings = settings
        self._seconds = seconds
        self._client = Client(settings)
        self._failures = 0
        self.ids = list(youtube_ids)

    def identity(self, id: str) -> object:
        return self._youtube_ids[id], self._settings.height, self._seconds

    def _folder(self, id: str) -> Path:
        return self._journal.folder / "downloads" / self._youtube_ids[id]

    def _kept(self, id: str, record: Record) -> Path:
        """Where a download is kept. It never replaces another file, such as the same video at another height."""
        path = self._journal.folder / "kept" / f"{self._youtube_ids[id]}{Path(record['file']).suffix}"
        taken = path.exists() and path.stat().st_size != record["bytes"]
        return path.with_stem(f"{path.stem}.{record['bytes']}") if taken else path

    def _file(self, id: str, record: Record) -> Path | None:
        """Where a recorded download is now, if it is still there."""
        if record["status"] == DONE:
            for path in (self._folder(id) / record["file"], self._kept(id, record)):
                if path.is_file() and path.stat().st_size == record["bytes"]:
                    return path
        return None

    def _key(self, id: str) -> str:
        return item_key("download", self.identity(id))

    def fetch(self, id: str) -> Record:
        record = self._journal.get(self._key(id))
        if self._file(id, record) is None:
            download = partial(self._client.download, self._youtube_ids[id], self._folder(id), self._seconds)
            record = self._recorded(self._key(id), download)
        return record | {"path": str(self._file(id, record))} if record["status"] == DONE else record

    def details(self, id: str) -> Record:
        youtube_id = self._youtube_ids[id]
        return self._recorded(item_key("details", youtube_id), partial(self._client.details, youtube_id))

    def release(self, id: str) -> None:
        """Kept videos move to a folder that no build empties."""
        if self._settings.keep_videos:
            record = self._journal.get(self._key(id))
            if path := self._file(id, record):
                kept = self._kept(id, record)
                kept.parent.mkdir(exist_ok=True)
                if not kept.exists():
                    path.replace(kept)
        shutil.rmtree(self._folder(id), ignore_errors=True)

    def kept_file(self, id: str) -> Path | None:
        return self._file(id, self._journal.get(self._key(id)))

    def _recorded(self, key: str, request: Callable[[], Record]) -> Record:
        first_try = self._journal.get(key)["status"] == PENDING
        record = request()
        self._journal.put(key, record)
        if record["status"] != UNREACHED:
            self._failures = 0
        elif first_try:  # so that a few videos that always fail cannot keep a build from ending
            self._failures += 1
        if self._failures == FAILURES_IN_A_ROW and BLOCKED.search(record["reason"]):
            raise MissingDataError(
                f"YouTube is blocking this client: of {FAILURES_IN_A_ROW} videos in a row, the last got "
                f"{record['reason']!r}. {_after_refusal()}"
            )
        if self._failures == FAILURES_IN_A_ROW:
            raise MissingDataError(
                f"{FAILURES_IN_A_ROW} videos in a row could not be reached; the last: {record['reason']}. Check the "
                "connection, run `pip install -U yt-dlp`, and build again. Everything finished is kept."
            )
        return record
