"""The node's images, built with buildah and no registry: the daemon from the Dockerfile, and small sites."""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from gitops_ctl.load.sources.cache import cache_folder

CHECKOUT = Path(__file__).parents[2]
DAEMON = "example.test/gitops-ctl:e2e"
PAUSE = "example.test/pause:1"
SITE = "example.test/site"  # answers with its tag

# Like a typical server, a site takes a second to start and drops its connections at once on SIGTERM.
_SERVE = "trap exit TERM; sleep 1; httpd -f -p 8080 -h /www & wait"
_SITES = {
    "1": {},
    "2": {},
    "3": {},
    "crashes": {"serve": "exit 1"},
    "bad-migration": {"migrate": "echo the column exists >&2; exit 1"},
}


def build_all():
    """The folder that holds one archive for each image."""
    folder = cache_folder() / "e2e/images"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    _build_busybox(PAUSE, {"serve": "trap exit TERM; sleep inf & wait"})
    for tag, scripts in _SITES.items():
        _build_busybox(f"{SITE}:{tag}", {"serve": _SERVE, "migrate": "sleep 1", **scripts})
    _build_daemon()
    for number, image in enumerate([DAEMON, PAUSE, *(f"{SITE}:{tag}" for tag in _SITES)]):
        _buildah("push", "--quiet", image, f"docker-archive:{folder}/{number}.tar:{image}")
    _buildah("rmi", "--prune")
    return folder


def _build_daemon():
    [base] = set(re.findall(r"^FROM (\S+)", (CHECKOUT / "Dockerfile").read_text(), re.MULTILINE))
    if not _buildah("images", "--quiet", f"--filter=reference={base}"):
        _build_base(base)
    print("Building the Dockerfile", flush=True)
    # The build trusts what this machine trusts, which may include a proxy's certificate.
    _build(DAEMON, CHECKOUT, "--layers", "--volume=/etc/ssl/certs:/etc/ssl/certs:O")


def _build_base(name):
    """Stands in for Docker Hub's Python image: the same Debian release, with Debian's Python."""
    print(f"Building a stand-in for {name}, once", flush=True)
    with TemporaryDirectory() as scratch:
        packages = "--include=ca-certificates,python-is-python3,python3-venv"
        release = name.rpartition("-")[2]
        _run("debootstrap", "--variant=minbase", packages, release, f"{scratch}/root")
        shutil.rmtree(f"{scratch}/root/var/cache/apt")
        Path(scratch, "Dockerfile").write_text("FROM scratch\nCOPY root /\nENV PATH=/usr/sbin:/usr/bin\n")
        _build(name, scratch)


def _build_busybox(image, scripts):
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        for folder in ("bin", "www"):
            (root / folder).mkdir(parents=True)
        shutil.copy(shutil.which("busybox"), root / "bin")
        for applet in ("cat", "httpd", "sh", "sleep"):
            (root / "bin" / applet).symlink_to("busybox")
        for name, script in scripts.items():
            (root / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (root / "bin" / name).chmod(0o755)
        (root / "www/index.html").write_text(image.rpartition(":")[2])
        recipe = 'FROM scratch\nCOPY root /\nENV PATH=/bin\nUSER 1000\nCMD ["serve"]\n'
        Path(scratch, "Dockerfile").write_text(recipe)
        _build(image, scratch)


def _build(image, context, *options):
    _buildah(
        "build", "--isolation=chroot", "--pull-never", "--format=docker", f"--tag={image}", *options, context
    )


def _buildah(*arguments):
    storage = cache_folder() / "e2e"
    return _run("buildah", f"--root={storage}/layers", f"--runroot={storage}/run", *arguments)


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout}{done.stderr}{command[0]} failed")
    return done.stdout
