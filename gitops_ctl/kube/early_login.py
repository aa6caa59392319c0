"""Logging in on another core while a command starts: the `kubernetes` package takes long to import."""

import atexit
import os
import pickle
import select
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gitops_ctl.kube.login import Login, kubeconfig_files, kubeconfig_paths
from gitops_ctl.model.diagnostics import Fatal

_started: dict[tuple[str | None, str | None], tuple[int, int]] = {}  # each child's id, and its pipe


def start(kubeconfig: str | None, context: str | None) -> None:
    """Call before any thread exists. A pipe can be read only once, so it is left to this process."""
    has_pipe = any(file.is_fifo() for file in kubeconfig_files(kubeconfig_paths(kubeconfig)))
    if sys.platform != "linux" or has_pipe or "kubernetes" in sys.modules:
        return
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        _started[kubeconfig, context] = child, reading
        atexit.register(_stop)
        return
    try:
        os.close(reading)
        from threading import Thread

        Thread(target=_exit_with_parent, args=[os.dup(writing)], daemon=True).start()

        from gitops_ctl.kube.credentials import log_in

        try:
            result: Login | Fatal = log_in(kubeconfig, context)
        except Fatal as error:
            result = Fatal(str(error))
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(result, pipe)
    finally:
        _exit_child()


def _exit_with_parent(writing: int) -> None:
    """A pipe reports an error to its writer once the reader has closed it, or has been killed."""
    pipe = select.poll()
    pipe.register(writing, select.POLLERR)
    pipe.poll()
    _exit_child()


def _exit_child() -> NoReturn:
    """Also interrupts a credential plugin that still runs, which the `kubernetes` package would leave."""
    try:
        for plugin in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            os.kill(int(plugin), signal.SIGINT)
    finally:
        os._exit(0)


def take(kubeconfig: str | None, context: str | None) -> Login | None:
    """Waits for the login that `start` began. None if it began none, or the child died."""
    if (kubeconfig, context) not in _started:
        return None
    child, reading = _started.pop((kubeconfig, context))
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    result: Login | Fatal | None = pickle.loads(answer) if answer else None
    if isinstance(result, Fatal):
        raise result
    return result


def _stop() -> None:
    """A command that ends before it connects must not leave a credential plugin asking for a password."""
    for child, reading in _started.values():
        os.close(reading)
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGINT)
            os.waitpid(child, 0)
