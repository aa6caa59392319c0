"""Calling a function on another core, in a forked process that ends when this one does."""

import atexit
import os
import pickle
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

from gitops_ctl.model.diagnostics import Fatal

Result = TypeVar("Result")


class Forked(Generic[Result]):
    """Make one only while no other thread is at work. Where forking is unsafe, `result` does the work."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._child = 0
        if sys.platform == "linux":
            self._reading, writing = os.pipe()
            self._child = os.fork()
            if not self._child:
                os.close(self._reading)
                _serve(work, writing)
            os.close(writing)
            atexit.register(self._stop)

    async def wait(self) -> None:
        """Returns once `result` has its answer. Unlike `result`, it can be cancelled."""
        import asyncio

        if self._child:
            loop, has_answer = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(self._reading, has_answer.set)
            try:
                await has_answer.wait()
            finally:
                loop.remove_reader(self._reading)

    def result(self) -> Result:
        """Waits for the child. If it died, the work is done here, which shows the cause."""
        answer = b""
        if child := self._child:
            self._child = 0
            with os.fdopen(self._reading, "rb") as pipe:
                answer = pipe.read()
            os.waitpid(child, 0)
        outcome: Result | Fatal = pickle.loads(answer) if answer else self._work()
        if isinstance(outcome, Fatal):
            raise outcome
        return outcome

    def _stop(self) -> None:
        """A command that ends early must not leave, say, a credential plugin asking for a password."""
        if self._child:
            os.close(self._reading)
            with suppress(ProcessLookupError):
                os.kill(self._child, signal.SIGINT)
                os.waitpid(self._child, 0)


def _serve(work: Callable[[], object], writing: int) -> NoReturn:
    try:
        from threading import Thread

        Thread(target=_exit_with_parent, args=[os.dup(writing)], daemon=True).start()
        try:
            outcome = work()
        except Fatal as error:
            outcome = Fatal(str(error))
        answer = pickle.dumps(outcome)
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(answer)
    finally:
        _exit_child()


def _exit_with_parent(writing: int) -> None:
    """A pipe reports an error to its writer once the reader has closed it, or has been killed."""
    pipe = select.poll()
    pipe.register(writing, select.POLLERR)
    pipe.poll()
    _exit_child()


def _exit_child() -> NoReturn:
    """Also interrupts any program that the work has started and left running."""
    try:
        for program in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            os.kill(int(program), signal.SIGINT)
    finally:
        os._exit(0)
