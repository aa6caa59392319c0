"""The addresses of remote charts, files and Git repos, and which of them an app may use."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from gitops_ctl.config.settings import App
from gitops_ctl.load.sources.build import BuildError

# The forms that kustomize takes for remote: a URL, `user@host:path`, and a bare path on github.com.
_REMOTE = re.compile(r"(git::)?([a-z]+://|[a-z][-a-z0-9]*@|github\.com[/:])", re.IGNORECASE)
_HOST_AND_PATH = re.compile(r"((?:https?|ssh)://[^/]+/|[a-zA-Z][-\w]*@[^/:]+[:/])(.+)")
_REPO_END = re.compile(r"(.*?_git/[^/]+)(.*)|(.*?)//(.*)|(.*?\.git)(/.*|)|([^/]+/[^/]+)(.*)")


class ChartAddress(NamedTuple):
    repo: str  # with no final slash
    name: str
    version: str  # exact, or for a dependency a range

    def __str__(self) -> str:
        return f"{self.repo}/{self.name}@{self.version}"


class GitAddress(NamedTuple):
    repo: str
    ref: str
    folder: str

    def __str__(self) -> str:
        return f"{self.repo}?ref={self.ref}"


def is_remote(reference: str) -> bool:
    return _REMOTE.match(reference) is not None


def git_address(reference: str) -> GitAddress | None:
    """Splits a remote base as kustomize does. None if it cannot name a Git repo."""
    url, _, query = reference.removeprefix("git::").partition("?")
    url = re.sub(r"^github\.com[/:]", "https://github.com/", url)
    if not (found := _HOST_AND_PATH.fullmatch(url)) or not (parts := _REPO_END.fullmatch(found[2])):
        return None
    repo, folder = (part for part in parts.groups() if part is not None)
    options = parse_qs(query)
    ref = (options.get("ref") or options.get("version") or ["HEAD"])[0]
    return GitAddress(found[1] + repo, ref, folder.strip("/") or ".")


def check_address(url: str, app: App, remotes: Iterable[str]) -> None:
    """Raises BuildError unless the app may fetch from this URL."""
    if re.match(r"(?!ssh:)[a-z]+://[^/]*@|ssh://[^/]*:[^/]*@", url):
        raise BuildError("this URL holds a login", "remove it, and give it to helm or git where they run")
    if not re.match(r"(https?|oci|ssh)://\w|[a-zA-Z][-\w]*@\w", url) or not url.isprintable():
        raise BuildError(f"`{url}` cannot be fetched", "use an https://, oci:// or ssh:// URL")
    if app.limited and not any(_is_under(url, prefix) for prefix in remotes):
        hint = "add its address to `remotes` in gitops.yaml"
        raise BuildError(f"a limited app may not fetch from {url}", hint)


def _is_under(url: str, prefix: str) -> bool:
    """A prefix ends at a whole part: https://example.com does not cover https://example.com.org."""
    if ".." in re.split(r"[/\\;]", unquote(unquote(url))):
        return False
    start = prefix if prefix.endswith(("/", ":")) else f"{prefix}/"
    return any(f"{each}/".startswith(start) for each in (url, url.removesuffix(".git")))
