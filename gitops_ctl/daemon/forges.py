"""The commit status APIs of GitHub and GitLab."""

import os
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import quote

import aiohttp

from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import one_line

GITHUB_TOKEN = "GITOPS_CTL_GITHUB_TOKEN"
GITLAB_TOKEN = "GITOPS_CTL_GITLAB_TOKEN"
URL_VARIABLE = "GITOPS_CTL_COMMIT_STATUS_URL"

_REPO_URL = re.compile(
    r"(?:https://(?:.*@)?(?P<web>[^/@]+)/|ssh://(?:[^/]*@)?(?P<ssh>[^/:]+)(?::\d+)?/|(?:[^/:]*@)?(?P<scp>[^/:]{2,}):(?!//))"
    r"/?(?P<path>[^@]+?)(?:\.git)?/?"
)
_LONGEST_DESCRIPTION = 140  # GitHub's limit; GitLab's is 255
_FOUR_BYTE = re.compile("[\U00010000-\U0010ffff]")  # GitHub refuses these in a description
_RATE_LIMIT_SECONDS = 60  # GitHub asks for this when it names no time
_LONGEST_WAIT_SECONDS = 3600
_TIMEOUT = aiohttp.ClientTimeout(total=30)


class CommitState(StrEnum):
    PENDING = "pending"
    FAILURE = "failure"
    SUCCESS = "success"


class NotPosted(Exception):
    def __init__(self, message: str, *, retry_after: float | None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # the least wait in seconds; None if the status itself is refused


@dataclass(frozen=True)
class Forge:
    is_gitlab: bool
    project_url: str  # the repo's address in the API
    token: str = field(repr=False)
    tls: ssl.SSLContext = field(default_factory=ssl.create_default_context, compare=False)

    async def post(self, revision: str, context: str, state: CommitState, description: str) -> None:
        description = _FOUR_BYTE.sub("\ufffd", one_line(description))
        if len(description) > _LONGEST_DESCRIPTION:
            description = description[: _LONGEST_DESCRIPTION - 1] + "…"
        headers = {"Authorization": f"Bearer {self.token}", "User-Agent": "gitops-ctl"}
        if self.is_gitlab:
            body = {"name": context, "state": "failed" if state is CommitState.FAILURE else state}
        else:
            body = {"context": context, "state": state}
            headers["Accept"] = "application/vnd.github+json"
        try:
            # aiohttp follows the redirect of a renamed repo, and drops the token if it leads to another host.
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session,
                session.post(
                    f"{self.project_url}/statuses/{revision}",
                    json={**body, "description": description},
                    headers=headers,
                    ssl=self.tls,
                ) as response,
            ):
                answer = await response.content.read(2000)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise NotPosted(
                f"{self.project_url} does not answer ({type(error).__name__})", retry_after=0
            ) from None
        is_pending_already = response.status == 400 and b"Cannot transition status" in answer  # GitLab
        if not (is_pending_already or (response.status in (200, 201) and response.method == "POST")):
            wait = retry_after(response.status, response.headers, time.time())
            raise NotPosted(f"{self.project_url} answered HTTP {response.status}", retry_after=wait)


def retry_after(status: int, headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a refusal asks us to wait, or None if the same status would be refused again."""
    reset = headers.get("X-RateLimit-Reset", "") if headers.get("X-RateLimit-Remaining") == "0" else ""
    if (seconds := headers.get("Retry-After", "")).isdecimal():
        return min(int(seconds), _LONGEST_WAIT_SECONDS)
    if status in (403, 429):
        return (
            min(max(int(reset) - now, 0), _LONGEST_WAIT_SECONDS) if reset.isdecimal() else _RATE_LIMIT_SECONDS
        )
    return 0 if status == 409 or status >= 500 else None


def forge_from_environment(repo_url: str | None) -> Forge | None:
    """Takes the token out of the environment, so that no program that the daemon starts inherits it."""
    github, gitlab = (os.environ.pop(name, "").strip() for name in (GITHUB_TOKEN, GITLAB_TOKEN))
    given = os.environ.get(URL_VARIABLE, "").strip().rstrip("/")
    if github and gitlab:
        raise Fatal(f"set {GITHUB_TOKEN} or {GITLAB_TOKEN}, not both")
    if not (github or gitlab):
        if given:
            raise Fatal(f"{URL_VARIABLE} needs {GITHUB_TOKEN} or {GITLAB_TOKEN}")
        return None
    url = given or project_url(repo_url or "", is_gitlab=bool(gitlab))
    if not re.fullmatch(r"https?://[^@?#\s]+", url):
        example = "gitlab.com/api/v4/projects/42" if gitlab else "api.github.com/repos/acme/platform"
        raise Fatal(f"set {URL_VARIABLE} to the repo's address in the API, such as https://{example}")
    return Forge(bool(gitlab), url, github or gitlab)


def project_url(repo_url: str, *, is_gitlab: bool) -> str:
    """Empty for a path or a plain-text protocol: the token goes only to the repo's own host, over TLS."""
    if not (found := _REPO_URL.fullmatch(repo_url)):
        return ""
    host, path = (found["web"] or found["ssh"] or found["scp"]).lower(), found["path"]
    if is_gitlab:
        return f"https://{host}/api/v4/projects/{quote(path, safe='')}"
    if host in ("github.com", "ssh.github.com") or host.endswith(".ghe.com"):
        return f"https://api.{host.removeprefix('ssh.')}/repos/{quote(path)}"
    return f"https://{host}/api/v3/repos/{quote(path)}"
