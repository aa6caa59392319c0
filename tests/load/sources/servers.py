"""A server on loopback for chart repositories, an OCI registry, plain files and Git repos."""

import json
import os
import subprocess
from base64 import b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Server(ThreadingHTTPServer):
    def __init__(self, git_root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.git_root = git_root
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.files, self.requests, self.login = {}, [], None
        self._charts = {}
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def publish(self, name, version, archive):
        """To the chart repository at /charts, and to the registry's folder `oci`."""
        chart = {"apiVersion": "v2", "name": name, "version": version}
        self.files[f"/charts/{name}-{version}.tgz"] = archive
        self._charts.setdefault(name, {})[version] = chart | {"urls": [f"{name}-{version}.tgz"]}
        entries = {name: list(versions.values()) for name, versions in self._charts.items()}
        self.files["/charts/index.yaml"] = json.dumps({"apiVersion": "v1", "entries": entries}).encode()

        def stored(folder, media_type, data):
            digest = f"sha256:{sha256(data).hexdigest()}"
            self.files[f"/v2/oci/{name}/{folder}/{digest}"] = data
            return {"mediaType": media_type, "digest": digest, "size": len(data)}

        manifest = {
            "schemaVersion": 2,
            "config": stored("blobs", "application/vnd.cncf.helm.config.v1+json", json.dumps(chart).encode()),
            "layers": [stored("blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive)],
        }
        stored("manifests", "", json.dumps(manifest).encode())
        self.files[f"/v2/oci/{name}/manifests/{version}"] = json.dumps(manifest).encode()
        self.files["/v2/"] = b"{}"


class _Handler(BaseHTTPRequestHandler):
    def handle_one_request(self):
        if self.rfile.peek(1)[:1] == b"\x16":  # TLS, which a server without it answers in plain HTTP
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
        else:
            super().handle_one_request()

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.login and self.headers["Authorization"] != f"Basic {b64encode(server.login).decode()}":
            self._answer(401, {"WWW-Authenticate": 'Basic realm="test"'})
        elif ".git/" in self.path:
            self._git()
        elif (data := server.files.get(self.path)) is None:
            self._answer(404, {})
        else:
            kind = "vnd.oci.image.manifest.v1+json" if "/manifests/" in self.path else "octet-stream"
            digest = f"sha256:{sha256(data).hexdigest()}"
            self._answer(200, {"Content-Type": f"application/{kind}", "Docker-Content-Digest": digest}, data)

    do_HEAD = do_POST = do_GET

    def _git(self):
        path, _, query = self.path.partition("?")
        env = os.environ | {
            "GIT_PROJECT_ROOT": str(self.server.git_root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.run(["git", "http-backend"], input=request, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._answer(int(headers.pop("Status", "200")[:3]), headers, body)

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
