"""A stand-in for an OpenAI-compatible server, on loopback, whose answers and faults a test decides."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Response(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


def completion(content, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Response(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][0]["content"]
        self.server.requests.append((body, self.headers))
        self.server.prompts.append(prompt)
        reply = self.server.reply(prompt)
        status, content, headers = completion(reply) if isinstance(reply, str) else reply
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(ConnectionError):  # the client has given up
            self.send_response(status)
            for name, value in (("Content-Type", "application/json"), ("Content-Length", len(data)), *headers):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def chat_server(reply):
    """`server.reply(prompt)` gives a text or a `Response`. `server.prompts` and `.requests` have what came."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.prompts, server.requests = reply, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
