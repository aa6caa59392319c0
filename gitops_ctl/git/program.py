"""Running the `git` program: never with a prompt, always with a time limit, and interruptible."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock, Timer
from typing import IO, Any

from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import one_line, without_credentials

SECONDS = 60
FETCH_SECONDS = 600
FETCH = (
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=/dev/null"),
    *("-c", "fetch.unpackLimit=1", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"),
    *("--git-dir=.", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"),
)

# Inside a Git hook these are set, and would point every command at the hook's own repo.
_DROPPED = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
    "SSH_ASKPASS",  # it opens a dialog, and git uses it for HTTP passwords too
}
_SETTINGS = {
    "GCM_INTERACTIVE": "never",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",  # a commit id means the same files everywhere
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "SSH_ASKPASS_REQUIRE": "never",
}


class GitFailed(Fatal):
    """The message is git's own, on one line."""


class Git:
    def __init__(self) -> None:
        self._lock = Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def run(self, folder: Path, *args: str, **options: Any) -> str:
        with self.stream(folder, *args, **options) as output:
            return os.fsdecode(output.read())

    @contextmanager
    def stream(
        self,
        folder: Path,
        *args: str,
        request: bytes = b"",
        env: Mapping[str, str] | None = None,
        seconds: float | None = None,
        refuse: str | None = None,
    ) -> Iterator[IO[bytes]]:
        """Git's output. Read it to the end, or close it to end git. A warning with `refuse` in it fails."""
        seconds = seconds or SECONDS
        # A pipe could fill up, or be held open by an SSH connection that outlives git, so these are files.
        with TemporaryFile() as stdin, TemporaryFile() as stderr:
            stdin.write(request)
            stdin.seek(0)
            process = self._start(["git", "-C", str(folder), *args], stdin, stderr, env or {})
            assert process.stdout
            deadline = time.monotonic() + seconds
            limit = Timer(seconds, end_process, [process])
            limit.daemon = True
            limit.start()
            try:
                yield process.stdout
                if process.stdout.closed:
                    return
                process.wait()
            finally:
                limit.cancel()
                end_process(process)
                process.stdout.close()
                process.wait()
                with self._lock:
                    self._running.discard(process)
            if process.returncode < 0:
                if self._closed:
                    raise GitFailed("git was stopped")
                if time.monotonic() >= deadline:
                    raise GitFailed(f"git did not finish in {seconds:g} s")
                raise GitFailed(f"git was killed by signal {-process.returncode}")
            stderr.seek(0)
            said = stderr.read().decode(errors="replace")
            if process.returncode or (refuse and refuse in said):
                raise GitFailed(_error_message(said))

    def close(self) -> None:
        """Ends whatever runs now, from any thread, and starts nothing more."""
        with self._lock:
            self._closed = True
            for process in self._running:
                end_process(process)

    def _start(
        self, command: list[str], stdin: IO[bytes], stderr: IO[bytes], env: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        inherited = {name: value for name, value in os.environ.items() if name not in _DROPPED}
        with self._lock:
            if self._closed:
                raise GitFailed("git was stopped")
            try:
                process = subprocess.Popen(
                    command,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env={**inherited, **_SETTINGS, **env},
                    start_new_session=True,  # with no terminal, ssh cannot prompt
                )
            except FileNotFoundError:
                raise Fatal("git is not installed, or not on PATH") from None
            self._running.add(process)
        return process


def end_process(process: subprocess.Popen[bytes]) -> None:
    """Kills a process that was started in a session of its own, with all that it started."""
    if process.returncode is not None:
        return
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a zombie
            os.killpg(process.pid, signal.SIGKILL)


def _error_message(stderr: str) -> str:
    """Git's error output, up to its `fatal:` line. Only advice follows that line."""
    said = []
    for line in filter(None, map(str.strip, stderr.splitlines())):
        said.append(line.removeprefix("fatal: ").removeprefix("error: ").rstrip("."))
        if line.startswith("fatal: "):
            break
    return one_line(without_credentials("; ".join(said[-4:]))) or "git failed without a message"
