"""Logging in on another core while a command starts: the `kubernetes` package takes long to import."""

import atexit
import os
import pickle
import signal
import sys
from contextlib import suppress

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
        from gitops_ctl.kube.credentials import log_in

        try:
            result: Login | Fatal = log_in(kubeconfig, context)
        except Fatal as error:
            result = Fatal(str(error))
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(result, pipe)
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
    for child, _ in _started.values():
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGINT)
            os.waitpid(child, 0)
