"""Running helm and kustomize with no credentials, and within limits on time, output and memory."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from gitops_ctl.git.program import end_process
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
    if any(".." in path.replace("\\", "/").split("/") for path in files):  # Git can store such a name
        raise BuildError("a file or folder is named `..`")
    with TemporaryDirectory(prefix="gitops-ctl-") as name:
        folder = Path(name).resolve()
        for parent in {path.rpartition("/")[0] for path in files}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path, file in files.items():
            (folder / path).write_bytes(file.data)
        yield folder


def run_offline(program: str, args: Sequence[str], folder: Path, request: bytes = b"") -> bytes:
    env = {name: os.environ[name] for name in ("SYSTEMROOT", "TMPDIR", "TEMP") if name in os.environ}
    return run(program, args, folder, {**env, **_OFFLINE, "HOME": str(folder / "home")}, request)


def run(
    program: str, args: Sequence[str], folder: Path, env: Mapping[str, str], request: bytes = b""
) -> bytes:
    """What the program prints. The request and the output pass through pipes only."""
    pipe = subprocess.PIPE
    command = [str(find_program(program)), *args]
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        if sys.platform == "linux":
            import resource

            with suppress(OSError):  # it has ended, or has a lower limit already
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_MEMORY_BYTES,) * 2)
        output, errors = _exchange(program, process, request)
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

    def send(stream: IO[bytes]) -> None:
        with suppress(OSError), stream:  # it has ended without reading
            stream.write(request)

    def receive(stream: IO[bytes]) -> bytes:
        data = stream.read(MAX_OUTPUT_BYTES + 1)
        if len(data) > MAX_OUTPUT_BYTES:
            end_process(process)
            raise BuildError(f"{program} printed more than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB")
        return data

    assert process.stdin and process.stdout and process.stderr
    with ThreadPoolExecutor(3) as pool:
        pool.submit(send, process.stdin)
        output, errors = pool.submit(receive, process.stdout), pool.submit(receive, process.stderr)
        try:
            if wait([output, errors], SECONDS).not_done:
                raise BuildError(f"{program} did not finish within the limit of {SECONDS} s")
            return output.result(), errors.result()
        except BaseException:
            end_process(process)
            raise


def _complaint(stderr: str) -> str:
    """The error on one line, without the warnings before it and the advice after it."""
    error = stderr.partition("Error: ")[2] or stderr
    return " ".join(error.partition("Use --debug flag")[0].split())[:1000]
