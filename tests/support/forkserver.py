"""A warm interpreter that forks a real gitops-ctl process on request, saving a second of imports a run."""

import atexit
import gc
import json
import os
import pkgutil
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module

LIBRARIES = [
    "aiohttp.web",
    "click",
    "gitops_ctl.kube.kubeconfig",
    "prometheus_client",
    "rich.console",
    "rich.table",
]
# Not cli/ and report/, which may look at the terminal as they load.
PACKAGES = ["load", "check", "diff", "status", "sync", "daemon"]


def preload():
    for library in LIBRARIES:
        import_module(library)
    for package in PACKAGES:
        for module in pkgutil.iter_modules(import_module(f"gitops_ctl.{package}").__path__):
            with suppress(Exception):  # a broken module fails only the runs that need it
                import_module(f"gitops_ctl.{package}.{module.name}")
    gc.freeze()


def serve(control):
    """Returns only in a forked child, with its request and its three standard streams."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, 1, 4)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            control.close()
            return supervise(socket.socket(fileno=descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)


def supervise(channel, streams):
    """Forks again, to report the child's id and then how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with channel, channel.makefile("rb") as requests:
        request = json.loads(requests.readline())
        if (pid := os.fork()) == 0:
            os.setsid()
            channel.sendall(b"%d\n" % os.getpid())
            return request, streams
        with suppress(OSError):
            channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)


def run(request, streams):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["gitops-ctl", *request["args"]]
    code = 1

    @atexit.register  # runs after the command's own handlers, and skips the slow teardown of every module
    def leave():
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)

    try:
        import_module("gitops_ctl.__main__")
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise
    except BaseException:
        traceback.print_exc()


if __name__ == "__main__":
    preload()
    run(*serve(socket.socket(fileno=int(sys.argv[1]))))
