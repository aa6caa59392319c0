"""An HTTP server on loopback that stands for a chat service or a forge, and keeps what it is sent."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict
    body: dict
    at: float


class Receiver(ThreadingHTTPServer):
    """`answers` holds (status, headers, text) for the next requests. `received` leaves those requests out."""

    def __init__(self, status=200, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.status = status
        self.answers = []
        self.received = []
        self.refused = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        (server.refused if server.answers else server.received).append(
            Received(self.path, dict(self.headers), body, time.monotonic())
        )
        status, headers, text = server.answers.pop(0) if server.answers else (server.status, {}, "{}")
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass
