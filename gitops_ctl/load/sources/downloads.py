"""Fetching charts, files and Git repos, with the user's own Helm and Git credentials."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.program import Git
from gitops_ctl.git.tree import MAX_FILE_BYTES
from gitops_ctl.load.sources import programs
from gitops_ctl.load.sources.addresses import ChartAddress, GitAddress
from gitops_ctl.load.sources.build import BuildError, find_program
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import without_credentials

_NOT_FOR_HELM = ("KUBE", "HELM_KUBE", "GITOPS_CTL_", "SOPS_")
_TOO_LARGE = f"it is over the limit of {MAX_FILE_BYTES // 2**20} MiB"


def _failed(address: object, cause: object) -> BuildError:
    hint = "check the address, the version and the credentials"
    return BuildError(f"cannot fetch {address}: {without_credentials(str(cause))}", hint)


def chart(address: ChartAddress) -> tuple[bytes, str]:
    """The chart's archive and its version."""
    find_program("helm")
    with programs.copy_of({}) as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_FOR_HELM)}
        env |= {
            name: str(folder / name)
            for name in ("HELM_PLUGINS", "HELM_REPOSITORY_CACHE", "HELM_CONTENT_CACHE")
        }
        env["KUBECONFIG"] = os.devnull
        try:
            _pull(address, folder, env)
        except BuildError as error:
            raise _failed(address, error) from None
        archive = next(folder.glob("*.tgz"), None)
        if archive is None or archive.stat().st_size > MAX_FILE_BYTES:
            raise _failed(address, _TOO_LARGE if archive else "the server sent no chart")
        return archive.read_bytes(), archive.stem.removeprefix(f"{address.name.rpartition('/')[2]}-")


def _pull(address: ChartAddress, folder: Path, env: Mapping[str, str]) -> None:
    def helm(*args: str) -> bytes:
        return programs.run("helm", args, folder, env)

    pull = ("pull", f"--version={address.version}")
    if address.repo.startswith("oci://"):
        try:
            helm(*pull, f"{address.repo}/{address.name}")
        except programs.ProgramFailed as error:
            # As for Docker, only a registry on this machine may do without TLS.
            is_local = urlsplit(address.repo).hostname in ("localhost", "127.0.0.1", "::1")
            if not is_local or "HTTP response to HTTPS client" not in error.message:
                raise
            helm(*pull, "--plain-http", f"{address.repo}/{address.name}")
        return
    # Helm uses a repository's stored login only when the repository is called by its name.
    try:
        added = json.loads(helm("repo", "list", "--output=json"))
    except programs.ProgramFailed:  # Helm 3 fails if there is none
        added = []
    if name := next((each["name"] for each in added if each["url"].rstrip("/") == address.repo), None):
        helm("repo", "update", name)
        helm(*pull, f"{name}/{address.name}")
    else:
        helm(*pull, f"--repo={address.repo}", address.name)


def file(url: str) -> bytes:
    from http.client import HTTPException
    from time import monotonic
    from urllib.request import urlopen

    data, deadline = bytearray(), monotonic() + programs.SECONDS
    try:
        with urlopen(url, timeout=programs.SECONDS) as response:
            while chunk := response.read1(2**16):
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    raise _failed(url, _TOO_LARGE)
                if monotonic() > deadline:
                    raise TimeoutError(f"it did not arrive within {programs.SECONDS} s")
            if response.length:
                raise _failed(url, "the download was cut short")
    except (OSError, ValueError, HTTPException) as error:
        raise _failed(url, error) from None
    return bytes(data)


def git_files(address: GitAddress, commit: str) -> tuple[dict[str, bytes], str]:
    """The files of the commit, or else of the address's ref, and the commit's id."""
    if not re.fullmatch(r"\w[-\w./+@]*", wanted := commit or address.ref):
        raise _failed(address, "this is not the name of a branch, tag or commit")
    with programs.copy_of({}) as folder, closing(Git()) as git:
        try:
            git.run(folder, "init", "--quiet", "--bare", "--template=")
            fetch = ("--git-dir=.", "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
            git.run(folder, *fetch, "--", address.repo, wanted, env={"GIT_ALLOW_PROTOCOL": "https:http:ssh"})
            commit = git.run(folder, "--git-dir=.", "rev-parse", "FETCH_HEAD^{commit}").strip()
            tree = CommitTree(folder, commit, git=git)
            contents = tree.read(list(tree.files(".")))
        except Fatal as error:
            raise _failed(address, error) from None
    return {path: data for path, data in contents.items() if isinstance(data, bytes)}, commit
