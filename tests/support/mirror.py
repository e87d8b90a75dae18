"""A download mirror on loopback."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

STAND_INS = {
    "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1102132\n",
    "page": b"\n<!-- served by a proxy --><!DOCTYPE html><html><body>Quota exceeded</body></html>",
}


@contextmanager
def mirror(files):
    """Serves {"dataset/name": bytes} under /good. /corrupt, /cut, /missing, /down, /pointer and /page misbehave.

    `faults[name]` lists statuses to answer first, with a Retry-After of one second.
    """
    asked, faults = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, manner, name = unquote(self.path).split("/", 2)
            asked.append((manner, name))
            if manner in ("missing", "down") or name not in files:
                return self.send_error(503 if manner == "down" else 404)
            if faults.get(name):
                return self.answer(faults[name].pop(0), b"", {"Retry-After": 1})
            body = STAND_INS.get(manner) or (files[name][::-1] if manner == "corrupt" else files[name])
            if manner == "good" and self.headers["Range"] == "bytes=0-1023":
                return self.answer(206, body[:1024], {"Content-Range": f"bytes 0-1023/{len(body)}"})
            self.answer(200, body[: len(body) // 2] if manner == "cut" else body, {"Content-Length": len(body)})

        def answer(self, status, body, headers):
            self.send_response(status)
            for header, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(header, str(value))
            self.end_headers()
            running.sent += len(body)
            with suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        running = SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", asked=asked, faults=faults, sent=0)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield running
        finally:
            server.shutdown()
