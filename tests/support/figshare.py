"""figshare's API on loopback, as its specification describes it, with other hosts' files beside it."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

ARTICLE = "/v2/articles/29979121/files"
MOST_ON_A_PAGE = 10


@contextmanager
def figshare_server():
    """`files` are the article's, by name. `others` are by path. `turned_away[path]` counts empty 202s to send first."""
    running = SimpleNamespace(files={}, others={}, turned_away={}, asked=[], spoilt=set())

    def entries():
        return [
            {
                "id": id,
                "name": name,
                "size": len(content),
                "computed_md5": hashlib.md5(content).hexdigest(),
                "download_url": f"{running.url}/ndownloader/files/{id}",
            }
            for id, (name, content) in enumerate(running.files.items())
        ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path, query = unquote(url.path), {key: int(value) for key, (value,) in parse_qs(url.query).items()}
            running.asked.append(path)
            if running.turned_away.get(path):
                running.turned_away[path] -= 1
                self.answer(202)
            elif path == ARTICLE:
                size = min(query.get("page_size", 10), MOST_ON_A_PAGE)
                self.answer(200, json.dumps(entries()[(query.get("page", 1) - 1) * size :][:size]).encode())
            elif path.startswith(("/v2/file/download/", "/ndownloader/files/")):
                self.answer(302, Location=f"/storage/{list(running.files)[int(path.rpartition('/')[2])]}")
            elif (name := path.removeprefix("/storage/")) in running.files:
                self.answer(200, running.files[name][:: -1 if name in running.spoilt else 1])
            else:
                self.answer(200 if path in running.others else 404, running.others.get(path, b""))

        def answer(self, status, body=b"", **headers):
            self.send_response(status)
            for header, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(header, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        running.url = f"http://127.0.0.1:{server.server_port}"
        running.downloaded = lambda: [path[9:] for path in running.asked if path.startswith("/storage/")]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield running
        finally:
            server.shutdown()
