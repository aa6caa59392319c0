"""Background processes that a later command can find again, even if their process id is reused."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

# This variable identifies our processes. psutil's start time cannot: it moves when the clock is set.
_IDENTITY_VARIABLE = "GITOPS_CTL_SANDBOX_PROCESS"


class Process:
    """One named process of the sandbox in a folder, which also holds its id and its log."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.log = folder / f"{name}.log"
        self._pid_file = folder / f"{name}.pid"
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, command: Sequence[str | Path]) -> None:
        # Left out: ETCD_*, which etcd reads as flags, and proxy settings, since all traffic is on loopback.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("ETCD_") and not name.lower().endswith("_proxy")
        }
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                command,
                cwd=self.log.parent,
                env={"GOGC": "200", **inherited, _IDENTITY_VARIABLE: str(self._pid_file)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._pid_file.write_text(str(self._child.pid))

    def find(self) -> psutil.Process | None:
        if self._child:
            return psutil.Process(self._child.pid) if self._child.poll() is None else None
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            if process.environ().get(_IDENTITY_VARIABLE) == str(self._pid_file):
                return process
        return None

    def stop(self) -> None:
        """Kills the process. On a clean shutdown, the API server would wait for every open watch."""
        if process := self.find():
            _kill(process)
            if self._child:
                self._child.wait()
        self._child = None
        self._pid_file.unlink(missing_ok=True)

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])


def kill_tree(process: psutil.Process) -> None:
    """Kills a process and its descendants, also those in other sessions, and waits until they have ended."""
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no more
        for child in process.children():
            kill_tree(child)
    _kill(process)


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.kill()
        # A zombie counts as ended: in a container without an init process, nothing reaps it.
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)


def children_in(folder: Path) -> Iterator[psutil.Process]:
    """This process's children whose working directory is the folder."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if Path(child.cwd()) == folder.resolve():
                yield child
