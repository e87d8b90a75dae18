"""A download mirror on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote


@contextmanager
def mirror(files):
    """Serves {"dataset/name": bytes} under /good; /corrupt, /cut and /missing misbehave."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, manner, name = unquote(self.path).split("/", 2)
            asked.append((manner, name))
            if manner == "missing" or name not in files:
                return self.send_error(404)
            body = files[name][::-1] if manner == "corrupt" else files[name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if manner == "cut" else body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", asked=asked)
        finally:
            server.shutdown()
