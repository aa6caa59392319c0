"""The files of a capture, and putting them back into repos and a sandbox."""

import json
import socket
import subprocess
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection

from gitops_ctl.sandbox.commands import ETCD_SOCKET
from tests.support.waiting import eventually


class Capture:
    def __init__(self, folder):
        self.folder = folder
        self.age_key = folder / "test-only.agekey"
        self._objects = folder / "cluster.jsonl"

    def save_repo(self, repo):
        """A fast-export stream is text, and importing it gives the same commit ids."""
        stream = subprocess.check_output(["git", "fast-export", "main"], cwd=repo.path)
        (self.folder / f"{repo.name}.fast-export").write_bytes(stream)

    def restore_repo(self, repo, name):
        repo.name = name
        repo.git("fast-import", "--quiet", input=(self.folder / f"{name}.fast-export").read_text())
        repo.git("reset", "--quiet", "--hard", "main")
        return repo

    def save_objects(self, objects, scratch_folder):
        lines = "".join(json.dumps(obj, separators=(",", ":")) + "\n" for obj in objects)
        self._objects.write_text(lines.replace(scratch_folder, "/repos"))

    def objects(self):
        return [json.loads(line) for line in self._objects.read_text().splitlines()]

    def restore_objects(self, cluster):
        """Writes straight to etcd, because the API would give each object a new UID and generation."""
        with closing(_Etcd(cluster.sandbox.folder / ETCD_SOCKET)) as etcd:
            for obj in self.objects():
                del obj["metadata"]["resourceVersion"]
                etcd.put(_storage_key(obj), json.dumps(obj))
                eventually(lambda obj=obj: cluster.get(obj), interval=0.01)  # its CRD may be new


def _storage_key(obj):
    group, meta = obj["apiVersion"].rpartition("/")[0], obj["metadata"]
    plural = "services/specs" if obj["kind"] == "Service" else f"{obj['kind'].lower()}s"
    is_built_in = group in ("", "apps", "batch", "rbac.authorization.k8s.io")
    parts = ["/registry", not is_built_in and group, plural, meta.get("namespace"), meta["name"]]
    return "/".join(filter(None, parts))


class _Etcd(HTTPConnection):
    def __init__(self, path):
        super().__init__("etcd")
        self._path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self._path))

    def put(self, key, value):
        pair = {"key": b64encode(key.encode()).decode(), "value": b64encode(value.encode()).decode()}
        self.request("POST", "/v3/kv/put", json.dumps(pair))
        response = self.getresponse()
        answer = response.read()
        assert response.status == 200, answer
