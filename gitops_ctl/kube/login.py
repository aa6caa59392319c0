"""What a kubeconfig or a pod's account says about connecting, and where kubeconfigs are looked for."""

import os
from pathlib import Path
from typing import Any, NamedTuple


class Login(NamedTuple):
    """What one context of a kubeconfig, or a pod's account, says about connecting."""

    server: str
    authorization: str | None  # the header's value
    authority: bytes  # PEM; empty for the system's own authorities
    cluster: dict[str, Any]  # the kubeconfig's entries, for settings that the package does not read
    user: dict[str, Any]
    certificate: bytes = b""  # PEM of a client certificate and its key
    context: str | None = None
    namespace: str = ""
    plugin_expiry: float | None = None  # None if no plugin ran


def kubeconfig_paths(named: str | None) -> str:
    """As $KUBECONFIG would list them."""
    return named or os.environ.get("KUBECONFIG") or "~/.kube/config"


def kubeconfig_files(paths: str) -> list[Path]:
    listed = (Path(path).expanduser() for path in paths.split(os.pathsep))
    return [path for path in listed if path.is_fifo() or (path.is_file() and path.stat().st_size)]
