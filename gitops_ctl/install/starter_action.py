"""Where a new repo's workflow gets the pull-request action from."""

import re
from importlib.metadata import distribution
from typing import NamedTuple

import msgspec

from gitops_ctl.model.diagnostics import Fatal

_REPOSITORY = r"[A-Za-z0-9][\w-]*/(?!\.+(?:@|$))[\w.-]+?"
_GIVEN = re.compile(rf"({_REPOSITORY})@(\w[\w./+-]*)", re.ASCII)
_ON_GITHUB = re.compile(rf"(?:https|ssh)://(?:[^/]*@)?github\.com/({_REPOSITORY})(?:\.git)?/?", re.ASCII)


class ActionSource(NamedTuple):
    repository: str  # OWNER/REPO
    ref: str


def given_source(text: str) -> ActionSource:
    if not (found := _GIVEN.fullmatch(text)):
        # The text is not repeated: a pasted URL can hold a token.
        raise Fatal("--action takes OWNER/REPO@REF: the GitHub repository of gitops-ctl, and a tag or commit")
    return ActionSource(*found.groups())


def installed_source() -> ActionSource | None:
    """The commit that this copy was installed from, if the installer fetched it from GitHub (PEP 610)."""
    match msgspec.json.decode(distribution("gitops-ctl").read_text("direct_url.json") or "{}"):
        case {"url": str(url), "vcs_info": {"vcs": "git", "commit_id": str(commit)}, **rest}:
            if (found := _ON_GITHUB.fullmatch(url)) and "subdirectory" not in rest:
                return given_source(f"{found[1]}@{commit}")
    return None
