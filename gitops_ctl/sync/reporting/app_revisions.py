"""Which commit last changed an app, when a sync takes up several commits at once. Pure."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from gitops_ctl.config.settings import SETTINGS_FILE, App
from gitops_ctl.git.history import CommitInfo


def last_changes(apps: Iterable[App], log: Sequence[CommitInfo], since: str) -> dict[str, str]:
    """By app, the newest commit after `since` that touches its files. The key "" is for gitops.yaml."""
    names = {app.path: app.name for app in apps} | {SETTINGS_FILE: ""}
    found: dict[str, str] = {}
    for commit in takewhile(lambda commit: commit.revision != since, log):
        if commit.paths is None:  # the first one of the repo, or of a shallow clone
            return dict.fromkeys(names.values(), commit.revision) | found
        for path in commit.paths:
            while path not in names and path != ".":
                path = path.rpartition("/")[0] or "."
            if path in names:
                found.setdefault(names[path], commit.revision)
    return found
