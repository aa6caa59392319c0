"""Pinned programs from conda-forge, fetched once into the user's cache."""

import asyncio
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from gitops_ctl.load.sources.cache import cache_folder
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.sandbox.locking import locked

BIN_VARIABLE = "GITOPS_CTL_SANDBOX_BIN"
CACHE_VARIABLE = "GITOPS_CTL_CACHE_DIR"
CHANNEL = "conda-forge"
KUBERNETES_VERSION = "1.34.3"
NEEDS_EXTRA = "the sandbox needs an extra: in a checkout of gitops-ctl, run `pip install '.[sandbox]'`"
USE_KIND = "start a cluster with kind (https://kind.sigs.k8s.io) instead"

Packages = Mapping[str, Sequence[str]]
"""Each `name==version`, and the programs to keep from it."""

_SERVERS: Packages = {
    "etcd==3.4.16": ["etcd"],
    f"kubernetes-server=={KUBERNETES_VERSION}": ["kube-apiserver", "kube-controller-manager"],
}
KUBECTL: Packages = {f"kubernetes-client=={KUBERNETES_VERSION}": ["kubectl"]}
# The daemon's image, the pull-request action and the demo all run these versions, so they render alike.
TOOLS: Packages = {
    "go-sops==3.13.1": ["sops"],
    "kubernetes-helm==4.2.0": ["helm"],
    "kustomize==5.8.1": ["kustomize"],
}


def control_plane() -> Path:
    """The folder with etcd and the Kubernetes servers. A downloaded folder also has kubectl."""
    if not os.environ.get(BIN_VARIABLE):
        return fetch({**_SERVERS, **KUBECTL})
    folder = Path(os.environ[BIN_VARIABLE]).expanduser().absolute()
    missing = [name for names in _SERVERS.values() for name in names if not shutil.which(folder / name)]
    if missing:
        raise Fatal(f"{BIN_VARIABLE} is {folder}, which has no {', '.join(missing)}")
    return folder


def fetch(packages: Packages) -> Path:
    """The cache folder with these packages' programs. An interrupted download leaves no folder."""
    folder = cache_folder() / sha256(repr(sorted(packages.items())).encode()).hexdigest()[:12]
    if folder.is_dir():
        return folder
    if not find_spec("rattler"):
        raise Fatal(NEEDS_EXTRA)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.parent):
        if not folder.is_dir():
            print(f"Fetching {', '.join(packages)} from conda-forge, once", file=sys.stderr)
            with TemporaryDirectory(dir=folder.parent, prefix="partial-") as scratch:
                asyncio.run(_download(packages, Path(scratch))).rename(folder)
    return folder


async def _download(packages: Packages, scratch: Path) -> Path:
    from rattler import Gateway, VirtualPackage, exceptions, install, solve

    try:
        records = await solve(
            [CHANNEL],
            list(packages),
            gateway=Gateway(cache_dir=scratch / "index"),
            virtual_packages=VirtualPackage.detect(),
        )
        # Dependencies are skipped: these Go programs are self-contained.
        wanted = [record for record in records if f"{record.name.normalized}=={record.version}" in packages]
        await install(
            wanted, scratch / "prefix", cache_dir=scratch / "packages", show_progress=sys.stderr.isatty()
        )
    except exceptions.SolverError as error:
        raise Fatal(
            f"conda-forge has no build of {', '.join(packages)} for this platform: "
            f"{USE_KIND}, or set {BIN_VARIABLE} to a folder with your own binaries"
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        raise Fatal(
            f"cannot download from conda-forge: {str(error).splitlines()[0]}\n"
            f"Check the network, or set {BIN_VARIABLE} to a folder with your own binaries."
        ) from error

    kept = scratch / "bin"
    kept.mkdir()
    for programs in packages.values():
        for name in programs:
            (scratch / "prefix" / "bin" / name).resolve().rename(kept / name)
    return kept
