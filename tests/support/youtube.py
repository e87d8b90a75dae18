"""A stand-in for YouTube and Google Trends on the loopback interface, for the real yt-dlp and pytrends.

    with loopback_youtube(tmp_path, monkeypatch) as site:
        site.add("skiing", seconds=600)
        cli("build", "classification", "--extractor", save_tiny_model(folder), "--pause", 0, ...)

`python -m support.youtube ADDRESS build ...` runs the command line in a process of its own against that server.
VSUMBENCH_OFFLINE stays set, so a test without the stand-in reaches nothing.
"""

import hashlib
import json
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.videos import write_video

# As yt-dlp reports them.
PRIVATE = "Private video. Sign in if you've been granted access to this video. Use --cookies-from-browser or --cookies"
REMOVED = "Video unavailable. This video has been removed by the uploader"
BOT_CHECK = "Sign in to confirm you\N{RIGHT SINGLE QUOTATION MARK}re not a bot. Use --cookies-from-browser or --cookies"


def colour_of(text):
    return tuple(hashlib.sha256(text.encode()).digest()[:3])


class Site:
    """`faults[kind, key]` lists the next answers of "search" (key: the query), "watch" or "media" (key: the id) and
    "trends" (key: ""): an HTTP status, a refusal's text, or a function that is given the request handler."""

    def __init__(self, folder):
        self.folder, self.address = folder, None
        self.videos, self.media, self.results = {}, {}, defaultdict(list)
        self.faults, self.requests, self.cookies, self.tree = defaultdict(list), [], [], {}

    def add(self, query, seconds=300, *, id=None, fps=0.2, colours=None, media=None, listed=None, **details):
        """Adds the next result of a query, and returns its id.

        By default the video has a shot in the query's own colour between two that are its alone. `details` may set
        `title`, `description` or `refusal`; `listed` overrides what the search says of it.
        """
        id = id or f"video{len(self.videos):06d}"
        self.videos[id] = {"id": id, "title": f"{query} {id}", "description": f"All about {query}. www.example.com"}
        self.videos[id] |= {"duration": seconds} | details
        self.results[query].append(
            {name: self.videos[id][name] for name in ("id", "title", "duration")} | (listed or {})
        )
        if media is None:
            colours = colours or [colour_of(id), colour_of(query), colour_of(id + "end")]
            path = self.folder / "upload.mp4"
            write_video(path, round(seconds * fps), fps=fps, colours=colours, options={"movflags": "faststart"})
            media = path.read_bytes()
        self.media[id] = media
        return id

    def asked(self, kind):
        return [key for found, key in self.requests if found == kind]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, body, status=200, kind="application/json", length=None, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": length or len(body), **headers}.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def do_GET(self):
        site, address = self.server.site, urlsplit(self.path)
        kind, key = address.path.split("/")[1], parse_qs(address.query).get("key", [""])[0]
        if address.path.endswith("/explore/"):  # pytrends asks for a cookie first
            return self.send(b"", kind="text/html")
        site.requests.append((kind, key))
        site.cookies.append(self.headers.get("Cookie"))
        fault = site.faults[kind, key].pop(0) if site.faults[kind, key] else None
        if callable(fault):
            fault(self)
        elif fault:
            self.send(b"", fault, "text/html") if isinstance(fault, int) else self.send({"refusal": fault})
        elif kind == "trends":
            self.send(b")]}'\n" + json.dumps(site.tree).encode())
        elif kind == "search":
            self.send(site.results[key])
        elif kind == "watch":
            self.send(site.videos.get(key, {"refusal": REMOVED}))
        elif start := int(self.headers.get("Range", "=0-").split("=")[1].split("-")[0]):
            site.requests.append(("resumed", key))
            size = len(site.media[key])
            whole = {"Content-Range": f"bytes {start}-{size - 1}/{size}"}
            self.send(site.media[key][start:], 206 if start < size else 416, "video/mp4", **whole)
        else:
            self.send(site.media[key], kind="video/mp4")


def connect_to(address):
    """Takes the place of `vsumbench.builders.youtube.connect`: a YoutubeDL that has only these two extractors."""
    from yt_dlp import YoutubeDL
    from yt_dlp.extractor.common import InfoExtractor, SearchInfoExtractor
    from yt_dlp.utils import ExtractorError

    class LoopbackIE(InfoExtractor):
        _VALID_URL = r"https://www\.youtube\.com/watch\?v=(?P<id>[\w-]{11})$"
        _RETURN_TYPE = "video"

        def _real_extract(self, url):
            id = self._match_id(url)
            found = self._download_json(f"{address}/watch", id, query={"key": id})
            if "refusal" in found:
                raise ExtractorError(found["refusal"], expected=True)
            picture = {"ext": "mp4", "vcodec": "avc1", "acodec": "none"}
            formats = [
                {"format_id": "140", "url": f"{address}/missing", "ext": "m4a", "vcodec": "none", "acodec": "mp4a"},
                {"format_id": "134", "url": f"{address}/media?key={id}", "width": 640, "height": 360, **picture},
                {"format_id": "137", "url": f"{address}/missing", "width": 1920, "height": 1080, **picture},
            ]
            return found | {"formats": formats}

    class LoopbackSearchIE(SearchInfoExtractor):
        _SEARCH_KEY = "ytsearch"

        def _search_results(self, query):
            for found in self._download_json(f"{address}/search", "search", query={"key": query}):
                yield self.url_result(f"https://www.youtube.com/watch?v={found['id']}", LoopbackIE) | found

    def connect(options):
        ydl = YoutubeDL(options | {"cachedir": False, "proxy": ""}, auto_init=False)
        ydl.add_info_extractor(LoopbackIE())
        ydl.add_info_extractor(LoopbackSearchIE())
        return ydl

    return connect


def point_pytrends_at(site, monkeypatch):
    from pytrends import request

    for name in [name for name in vars(request.TrendReq) if name.endswith("_URL")]:
        moved = getattr(request.TrendReq, name).replace(request.BASE_TRENDS_URL, f"{site.address}/trends")
        monkeypatch.setattr(request.TrendReq, name, moved)
    monkeypatch.setattr(request, "BASE_TRENDS_URL", f"{site.address}/trends")
    monkeypatch.setattr("vsumbench.builders.queries.require_online", lambda *_: None)


@contextmanager
def loopback_youtube(folder, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.site = site = Site(folder)
        site.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("vsumbench.builders.youtube.connect", connect_to(site.address))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()


if __name__ == "__main__":
    from vsumbench.builders import youtube
    from vsumbench.cli.main import main

    youtube.connect = connect_to(sys.argv[1])
    main(sys.argv[2:])
