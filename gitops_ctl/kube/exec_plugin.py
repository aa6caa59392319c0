"""Running a kubeconfig's credential plugin through the `kubernetes` package, within a time limit."""

# mypy: allow-untyped-calls

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from kubernetes.config import ConfigException
from kubernetes.config.exec_provider import ExecProvider

from gitops_ctl.kube import time_limit
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import one_line

SECONDS = 60


def name_of(plugin: Any) -> str:
    return f"the credential plugin {one_line(plugin['command'])}"


def run(plugin: Any, folder: Path, cluster: Any) -> dict[str, Any]:
    """The status of the plugin's ExecCredential. A command with a slash in it is relative to `folder`."""
    provider = ExecProvider(plugin, None, cluster)
    command, *arguments = map(str, provider.args)
    program = shutil.which(folder.absolute() / command if "/" in command else command)
    if program is None:
        hint = " ".join((plugin.safe_get("installHint") or "").split())
        raise Fatal(f"{name_of(plugin)} is not installed. {one_line(hint)}".rstrip(". "))
    provider.args = [program, *arguments]
    if os.name == "posix" and not sys.stdout.isatty():  # at a terminal, the plugin may wait for the user
        terminal = os.ttyname(2) if os.isatty(2) else ""
        provider.args[:0] = [sys.executable, "-I", "-S", time_limit.__file__, str(SECONDS), terminal]
    try:
        return dict(provider.run())
    except (ConfigException, TypeError) as error:
        raise Fatal(f"{name_of(plugin)} {_what_went_wrong(str(error))}") from None


def _what_went_wrong(message: str) -> str:
    failed = re.match(r"exec: process returned (-?\d+)\.?(.*)", message, re.DOTALL)
    if not failed:
        return f"did not print an ExecCredential: {one_line(message.removeprefix('exec: '))}"
    if int(failed[1]) == time_limit.TIMED_OUT:
        return f"did not answer in {SECONDS} s"
    return f"failed: {one_line(' '.join(failed[2].split())[-300:]) or f'exit code {failed[1]}'}"
