"""The administrator's access to a sandbox: its kubeconfig, and plain blocking requests."""

import ssl
from base64 import b64encode
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

CONTEXT = "gitops-ctl-sandbox"


class Admin(NamedTuple):
    server: str
    authority: str  # PEM
    token: str

    def kubeconfig(self) -> dict[str, Any]:
        authority = b64encode(self.authority.encode()).decode()
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            "clusters": [
                {"name": CONTEXT, "cluster": {"server": self.server, "certificate-authority-data": authority}}
            ],
            "users": [{"name": CONTEXT, "user": {"token": self.token}}],
        }

    def save(self, folder: Path) -> None:
        # The sandbox keeps its own copy of the credentials, because the user may edit the kubeconfig.
        (folder / "admin.json").write_bytes(msgspec.json.encode(self))
        (folder / "kubeconfig").touch(mode=0o600)
        (folder / "kubeconfig").write_bytes(msgspec.yaml.encode(self.kubeconfig()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return msgspec.json.decode((folder / "admin.json").read_bytes(), type=cls)

    def connect(self, timeout: float | None = 30) -> "Connection":
        return Connection(self, timeout)


class Connection(HTTPSConnection):
    def __init__(self, admin: Admin, timeout: float | None) -> None:
        context = ssl.create_default_context(cadata=admin.authority)
        super().__init__(admin.server.removeprefix("https://"), timeout=timeout, context=context)
        self._token = admin.token

    def call(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> HTTPResponse:
        """The response must be read to its end before the next call."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        self.request(method, path, None if body is None else msgspec.json.encode(body), headers)
        return self.getresponse()
