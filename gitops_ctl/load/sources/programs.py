"""Running helm and kustomize with no credentials, and within limits on time, output and memory."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from gitops_ctl.load.sources.build import BuildError, File, find_program

SECONDS = 60
MAX_OUTPUT_BYTES = 64 * 2**20
MAX_MEMORY_BYTES = 2 * 2**30

_NO_PROXY_THERE = "http://offline.invalid:0"
_OFFLINE = {
    "PATH": "",  # no git and no plugin can be started
    "HTTP_PROXY": _NO_PROXY_THERE,
    "HTTPS_PROXY": _NO_PROXY_THERE,
    "KUBECONFIG": os.devnull,
    "TZ": "UTC",
    # A build is short, and others run beside it: more threads and early collections only cost time.
    "GOMAXPROCS": "1",
    "GOGC": "off",
    "GOMEMLIMIT": "256MiB",
}


class ProgramFailed(BuildError):
    """The message is what the program printed."""


@contextmanager
def copy_of(files: Mapping[str, File]) -> Iterator[Path]:
    """A temporary folder that holds these files and nothing else."""
    with TemporaryDirectory(prefix="gitops-ctl-") as name:
        folder = Path(name).resolve()
        for parent in {path.rpartition("/")[0] for path in files}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path, file in files.items():
            (folder / path).write_bytes(file.data)
        yield folder


def run_offline(program: str, args: Sequence[str], folder: Path, request: bytes = b"") -> bytes:
    return run(program, args, folder, {**_OFFLINE, "HOME": str(folder / "home")}, request)


def run(
    program: str, args: Sequence[str], folder: Path, env: Mapping[str, str], request: bytes = b""
) -> bytes:
    """What the program prints. The request and the output pass through pipes only."""
    pipe = subprocess.PIPE
    command = [str(find_program(program)), *args]
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        try:
            if sys.platform == "linux":
                import resource

                with suppress(OSError):  # it has ended, or has a lower limit already
                    resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_MEMORY_BYTES,) * 2)
            output, errors = _exchange(program, process, request)
        except BaseException:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        said = errors.decode(errors="replace").replace(f"{folder}/", "")
        if "out of memory" in said or "cannot allocate memory" in said:
            raise BuildError(
                f"{program} needs more than the limit of {MAX_MEMORY_BYTES // 2**30} GiB of memory"
            )
        raise ProgramFailed(_complaint(said) or f"{program} exited with status {process.returncode}")
    return output


def _exchange(program: str, process: subprocess.Popen[bytes], request: bytes) -> tuple[bytes, bytes]:
    """Like `communicate`, which has no limit on the output."""
    assert process.stdin and process.stdout and process.stderr
    deadline, unsent = time.monotonic() + SECONDS, memoryview(request)
    received = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        for number in received:
            selector.register(number, selectors.EVENT_READ)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise BuildError(f"{program} did not finish within the limit of {SECONDS} s")
            for ready, _ in selector.select(left):
                if ready.fd not in received:
                    try:
                        unsent = unsent[os.write(ready.fd, unsent) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(ready.fd, 2**16):
                    received[ready.fd] += chunk
                else:
                    selector.unregister(ready.fd)
            if sum(map(len, received.values())) > MAX_OUTPUT_BYTES:
                raise BuildError(f"{program} printed more than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB")
    output, errors = received.values()
    return bytes(output), bytes(errors)


def _complaint(stderr: str) -> str:
    """The error on one line, without the warnings before it and the advice after it."""
    error = stderr.partition("Error: ")[2] or stderr
    return " ".join(error.partition("Use --debug flag")[0].split())[:1000]
