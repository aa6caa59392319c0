"""Logging in on another core while a command starts: the `kubernetes` package takes long to import."""

import sys

from gitops_ctl.forked import Forked
from gitops_ctl.kube.login import Login, kubeconfig_files, kubeconfig_paths

_started: dict[tuple[str | None, str | None], Forked[Login]] = {}


def start(kubeconfig: str | None, context: str | None) -> None:
    """Call before any thread exists. A pipe can be read only once, so it is left to this process."""

    def log_in() -> Login:
        from gitops_ctl.kube import credentials

        return credentials.log_in(kubeconfig, context)

    has_pipe = any(file.is_fifo() for file in kubeconfig_files(kubeconfig_paths(kubeconfig)))
    if not has_pipe and "kubernetes" not in sys.modules:
        _started[kubeconfig, context] = Forked(log_in)


async def wait(kubeconfig: str | None, context: str | None) -> None:
    """Call before `take`, so that a signal can end a command whose credential plugin hangs."""
    if started := _started.get((kubeconfig, context)):
        await started.wait()


def take(kubeconfig: str | None, context: str | None) -> Login | None:
    """Waits for the login that `start` began. None if it began none."""
    started = _started.pop((kubeconfig, context), None)
    return started.result() if started else None
