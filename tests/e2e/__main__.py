"""`make e2e`: builds the images, then runs the scenarios beside a real node. Arguments go to pytest.

The node and the tests run in private network, mount and process namespaces. They have no route out, and
every process in them ends when pytest does.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from gitops_ctl.sandbox import binaries
from tests.conftest import TOOLS
from tests.e2e import images, node

# Each program, and the Debian package that has it.
_PACKAGES = {
    "buildah": "buildah",
    "busybox": "busybox-static",
    "containerd": "containerd",
    "debootstrap": "debootstrap",
    "dropbear": "dropbear-bin",
    "ip": "iproute2",
    "nft": "nftables",
    "runc": "runc",
    "ssh-keygen": "openssh-client",
    f"{node.CNI_PLUGINS}/bridge": "containernetworking-plugins",
}


def install_packages():
    if not (missing := [package for program, package in _PACKAGES.items() if not shutil.which(program)]):
        return
    if not shutil.which("apt-get"):
        sys.exit(f"Install the equivalents of these Debian packages first: {' '.join(missing)}")
    subprocess.run(["apt-get", "update"], check=True)
    subprocess.run(["apt-get", "install", "--yes", "--no-install-recommends", *missing], check=True)


def container_cgroups():
    """No namespace covers cgroups, so those of the containers that run last outlive the node."""
    root = Path("/sys/fs/cgroup")
    return {*root.glob("k8s.io/*/"), *root.glob("*/k8s.io/*/")}


def main():
    if sys.platform != "linux" or os.geteuid() != 0:
        sys.exit("The scenarios start a kubelet, so they need Linux and root.")
    install_packages()
    # Every download happens here, while there is still a network.
    binaries.control_plane()
    binaries.fetch(node.PROGRAMS)
    binaries.fetch(TOOLS)
    archives = images.build_all()
    unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    init = ["sh", "-c", '"$@"; exit', "init"]  # as process 1, the shell reaps what containerd leaves behind
    pytest = [sys.executable, "-m", "pytest", str(Path(__file__).parent), "--verbose", "-rP", *sys.argv[1:]]
    before = container_cgroups()
    try:
        sys.exit(
            subprocess.call(
                [*unshare, *init, *pytest], env={**os.environ, node.IMAGES_VARIABLE: str(archives)}
            )
        )
    finally:
        for cgroup in container_cgroups() - before:
            with suppress(OSError):  # it still has a process
                cgroup.rmdir()


if __name__ == "__main__":
    main()
