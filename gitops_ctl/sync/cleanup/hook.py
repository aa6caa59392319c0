"""The user's clean-up command, which has to succeed before a Website goes."""

import asyncio
import os
import shlex
import shutil
import signal
import tempfile
from contextlib import suppress
from typing import Protocol

import msgspec

from gitops_ctl.controllers.website import CLEANUP_FAILED
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object
from gitops_ctl.model.redaction import without_credentials
from gitops_ctl.runtime.errors import Failure

_AT_ONCE = 8
_READ_BYTES = 65536
_SHOWN_CHARACTERS = 300


class Hook(Protocol):
    async def run(self, obj: Object) -> None:
        """Raises Failure unless the Website is cleaned up."""


class CleanupHook:
    def __init__(self, command: str, seconds: float) -> None:
        try:
            self._arguments = shlex.split(command)
        except ValueError as error:
            raise Fatal(f"--cleanup-hook: {error}") from error
        if not self._arguments or not shutil.which(self._arguments[0]):
            raise Fatal(f"--cleanup-hook: {command!r} does not start with a program that can be run")
        self._seconds = seconds
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self, obj: Object) -> None:
        async with self._slots:
            try:
                problem = await self._run(obj)
            except OSError as error:
                problem = f"could not be started: {error}"
        if problem:
            raise Failure(CLEANUP_FAILED, f"the clean-up hook {problem}")

    async def _run(self, obj: Object) -> str | None:
        # A file, not a pipe: a child that the hook leaves running cannot keep us waiting.
        with tempfile.TemporaryFile() as output:
            process = await asyncio.create_subprocess_exec(
                *self._arguments,
                stdin=asyncio.subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                await asyncio.wait_for(process.communicate(msgspec.json.encode(obj)), self._seconds)
            except TimeoutError:
                return f"did not finish in {self._seconds:g} s"
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    await process.wait()
            if process.returncode == 0:
                return None
            output.seek(max(output.seek(0, os.SEEK_END) - _READ_BYTES, 0))
            # Masked before it is cut: half a URL would no longer be known for one.
            said = without_credentials(" ".join(output.read(_READ_BYTES).decode(errors="replace").split()))
            code = await process.wait()
            ending = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            return ending + (f": {said[-_SHOWN_CHARACTERS:]}" if said else "")
