"""Starting and stopping etcd, the API server, the controller manager and the pod stand-in."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.sandbox import binaries, commands
from gitops_ctl.sandbox.admin import Admin
from gitops_ctl.sandbox.locking import locked

if sys.platform == "win32":
    raise Fatal(f"there is no Kubernetes control plane for Windows: use WSL, or {binaries.USE_KIND}")
if not all(map(find_spec, ("cryptography", "psutil", "rattler"))):
    raise Fatal(binaries.NEEDS_EXTRA)

from gitops_ctl.sandbox.certificates import Identity
from gitops_ctl.sandbox.processes import Process

_MARKER = ".gitops-ctl-sandbox"
_START_SECONDS = 120


def default_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "gitops-ctl/sandbox"


class Sandbox:
    """A control plane whose whole state is one folder, which `stop` deletes."""

    # At Kubernetes' default of 20 requests a second, a hundred Deployments take half a minute to roll out.
    def __init__(self, folder: Path, *, controller_qps: int = 500) -> None:
        self._controller_qps = controller_qps
        self.folder = folder.resolve()
        self.kubeconfig = self.folder / "kubeconfig"
        self._etcd = Process(self.folder, "etcd")
        self._api_server = Process(self.folder, "kube-apiserver")
        self._controllers = Process(self.folder, "kube-controller-manager")
        self._pods = Process(self.folder, "pods")
        self._servers = (self._etcd, self._api_server, self._controllers)

    @property
    def admin(self) -> Admin:
        return Admin.load(self.folder)

    @property
    def kubectl(self) -> Path | None:
        found = shutil.which(binaries.control_plane() / "kubectl") or shutil.which("kubectl")
        return Path(found) if found else None

    def start(self, *, pods: bool = True) -> bool:
        """Starts the sandbox in the background. Returns False if it was running already."""
        programs = binaries.control_plane()
        self._claim_folder()
        with locked(self.folder):
            fresh = not all(process.find() for process in self._servers)
            if fresh:
                try:
                    self._clear()
                    self._launch(programs)
                except BaseException:
                    self._remove()
                    raise
            self.simulate_pods(pods)
        return fresh

    def stop(self) -> bool:
        """Stops the sandbox and deletes its folder. Returns False if the folder held no sandbox."""
        if not (self.folder / _MARKER).exists():
            return False
        with locked(self.folder):
            self._remove()
        return True

    @contextmanager
    def running(self, *, pods: bool = True) -> Iterator[Self]:
        """Runs the sandbox for a `with` block. A watchdog stops the sandbox if this process is killed."""
        self._claim_folder()
        with subprocess.Popen(
            commands.module("watchdog"), cwd=self.folder, stdin=subprocess.PIPE, start_new_session=True
        ) as watchdog:
            try:
                self.start(pods=pods)
                yield self
            finally:
                self.stop()
                watchdog.kill()

    def simulate_pods(self, wanted: bool) -> None:
        if not wanted:
            self._pods.stop()
        elif not self._pods.find():
            self._pods.start(commands.module("pods"))

    def stop_api_server(self) -> None:
        self._api_server.stop()

    def start_api_server(self) -> None:
        """Starts the API server. After a stop, it has the same port, objects and credentials."""
        port = self.admin.server.rpartition(":")[2]
        self._api_server.start(commands.api_server(binaries.control_plane(), port))
        self._wait(lambda: self._answers("/readyz"), self._etcd, self._api_server)

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def _claim_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {path.name for path in self.folder.iterdir()}
        if names and _MARKER not in names:
            raise Fatal(
                f"{self.folder} holds other files, and `sandbox down` deletes its folder: name a new one"
            )
        if self.folder.stat().st_uid != os.getuid():
            raise Fatal(f"{self.folder} belongs to another user: name a folder of your own")
        self.folder.chmod(0o700)
        (self.folder / _MARKER).touch()

    def _launch(self, programs: Path) -> None:
        self._etcd.start(commands.etcd(programs))
        self._write_credentials()
        # The API server backs off for a second if its first dial fails.
        self._wait((self.folder / commands.ETCD_SOCKET).exists, self._etcd)
        self.start_api_server()
        self._controllers.start(commands.controller_manager(programs, self._controller_qps))
        # No pod is admitted to a namespace until the controllers have made this account.
        self._wait(
            lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"), *self._servers
        )

    def _write_credentials(self) -> None:
        authority = Identity.create("gitops-ctl sandbox")
        authority.save(self.folder / "ca")
        for name in ("server", "service-accounts"):
            Identity.create(name, authority).save(self.folder / name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            server = f"https://127.0.0.1:{probe.getsockname()[1]}"
        admin = Admin(server, (self.folder / "ca.crt").read_text(), secrets.token_hex())
        admin.save(self.folder)
        shutil.copy(self.kubeconfig, self.folder / "controllers.kubeconfig")
        (self.folder / "tokens.csv").write_text(f"{admin.token},admin,admin,system:masters\n")

    def _answers(self, path: str) -> bool:
        try:
            with closing(self.admin.connect(timeout=5)) as connection:
                return connection.call("GET", path).status == 200
        except (OSError, HTTPException):
            return False

    def _wait(self, ready: Callable[[], bool], *needed: Process) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            for process in needed:
                if not process.find():
                    raise Fatal(f"{process.name} ended while starting:\n{process.log_tail()}")
            if time.monotonic() > deadline:
                last = needed[-1]
                raise Fatal(f"{last.name} was not ready after {_START_SECONDS} s:\n{last.log_tail()}")
            time.sleep(0.05)

    def _clear(self) -> None:
        for process in (self._pods, *reversed(self._servers)):
            process.stop()
        for path in self.folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name != _MARKER:
                path.unlink()

    def _remove(self) -> None:
        if self.folder.exists():  # two `down`s may race
            self._clear()
            shutil.rmtree(self.folder)
