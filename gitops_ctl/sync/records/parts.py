"""Splitting each app by namespace, since RBAC can show a team its namespace and nothing finer. Pure."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Set
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from os import fsencode
from typing import NamedTuple

from gitops_ctl.api.app_status import Issue
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.kube import lease
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.load.unit import Declaration
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import HoldCode, is_namespace
from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.identity import GroupKind, Key
from gitops_ctl.sync.pruning.update_guard import DELETION_HELD
from gitops_ctl.sync.reporting.status import AppStatus, SyncStatus

HOME = lease.NAMESPACE
"""Holds the part of an app that has no namespace, or whose namespace does not exist. No team reads it."""

DIGEST_LENGTH = 8

_LONGEST_MESSAGE = 500
_SHARED_FILE = "this file has an error, which is not shown because the file also serves other namespaces"
_POSITION = re.compile(r"(.+?:\d+:\d+): (.*)", re.DOTALL)
_OBJECT = re.compile(r"\b[A-Z]\w*/([a-z0-9-]+)/[\w.:-]*\w")
_PASSING_HOLDS = (HoldCode.WAITING, HoldCode.OLD_PODS, HoldCode.SUCCESSOR_NOT_READY)


class Part(NamedTuple):
    app: str
    namespace: str


Home = Callable[[str], str]
"""From a namespace to the one that holds its records: itself, or HOME."""


def namespace_of(key: Key) -> str:
    """A Namespace or a TeamNamespace concerns the team in it."""
    return key.name if is_namespace(key) else key.namespace


def file_digest(path: str) -> str:
    return sha256(fsencode(path)).hexdigest()[:DIGEST_LENGTH]


def file_of(declared: Declaration) -> str:
    return declared.origin.file


@dataclass
class Contents:
    """What a commit has for one part."""

    declared: list[Key] = field(default_factory=list)
    made: list[Key] = field(default_factory=list)  # the specs that other specs make
    files: set[str] = field(default_factory=set)
    folder: str = ""  # of a limited app, in its own namespaces: there every file in it counts

    @cached_property
    def file_digests(self) -> frozenset[str]:
        return frozenset(() if self.folder else map(file_digest, self.files))


def contents_of(snapshot: Snapshot, apps: Container[str], home: Home) -> dict[Part, Contents]:
    parts: dict[tuple[str, str], Contents] = defaultdict(Contents)
    for name, app in snapshot.apps.items():
        if name in apps:
            parts.update(
                {
                    (name, home(each)): Contents(folder=app.settings.path)
                    for each in app.settings.namespaces or ()
                }
            )
    for key, name in snapshot.app_of.items():
        if name in apps:
            contents = parts[name, home(namespace_of(key))]
            contents.declared.append(key)
            contents.files.add(file_of(snapshot.declared[key]))
    for key, makers in snapshot.produced.items():
        if key.group_kind in KINDS and makers and (name := snapshot.app_of.get(makers[0], "")) in apps:
            parts[name, home(key.namespace)].made.append(key)
    return {Part(*part): contents for part, contents in parts.items()}


@dataclass
class Issues:
    errors: list[Issue] = field(default_factory=list)
    held: list[Issue] = field(default_factory=list)
    waiting: list[Issue] = field(default_factory=list)
    suspended_changes: list[Issue] = field(default_factory=list)
    kinds: set[GroupKind] = field(default_factory=set)  # of those objects, which may have left Git

    def all(self) -> list[Issue]:
        return [*self.errors, *self.held, *self.suspended_changes, *self.waiting]


def issues_of(
    status: SyncStatus, app: AppStatus, home: Home, namespaces_of_file: Callable[[str, str], Set[str]]
) -> dict[Part, Issues]:
    """`namespaces_of_file` takes an app and a file, and also knows what an unreadable file last declared."""
    limits = app.settings.namespaces if app.settings else None
    parts: dict[str, Issues] = defaultdict(Issues)

    def issue_for(change: Change) -> tuple[Issues, Issue]:
        namespace = home(namespace_of(change.key))
        found = _POSITION.fullmatch(change.detail) if not change.code else None
        position, message = found.groups() if found else ("", change.detail)
        if change.key.namespace == namespace:
            parts[namespace].kinds.add(change.key.group_kind)
        message = shown_in(namespace, message, limits or ())
        return parts[namespace], Issue(message, str(change.key), position, change.approval)

    for each in (*app.diagnostics, *app.building):
        namespaces = set(map(home, limits)) if limits else namespaces_of_file(app.name, each.position.file)
        is_private = bool(limits) or len(namespaces) == 1
        for namespace in namespaces if is_private else {*namespaces, HOME}:
            is_error = each.severity == "error"
            message = _SHARED_FILE if is_error and not is_private and namespace != HOME else _message(each)
            issue = Issue(shown_in(namespace, message, limits or ()), position=str(each.position))
            (parts[namespace].errors if is_error else parts[namespace].waiting).append(issue)
    for change in app.failed:
        issues, issue = issue_for(change)
        issues.errors.append(issue)
    for change in (*app.held, *app.waiting):
        issues, issue = issue_for(change)
        error = status.errors.get(change.key)
        if change.code is HoldCode.SUSPENDED or (error and error.reason == "Suspended"):
            issues.suspended_changes.append(issue)
        elif error and error.reason == DELETION_HELD:
            issues.held.append(issue)
        elif change.code in (None, *_PASSING_HOLDS) or change.key in status.temporary_holds:
            issues.waiting.append(issue)
        else:
            issues.held.append(issue)
    for wait in app.blocked:
        awaited = wait.awaited and namespace_of(wait.awaited)
        is_visible = (
            awaited in (namespace_of(wait.key), *(limits or ())) or home(namespace_of(wait.key)) == HOME
        )
        # What follows the colon is the state of the awaited object.
        message = wait.message if is_visible else re.split(r": | \(", wait.message)[0]
        issues, issue = issue_for(Change(wait.key, Action.HELD, detail=message))
        issues.waiting.append(issue)
    return {Part(app.name, namespace): issues for namespace, issues in parts.items()}


def _message(diagnostic: Diagnostic) -> str:
    return diagnostic.message + (f" ({diagnostic.hint})" if diagnostic.hint else "")


def shown_in(namespace: str, message: str, also_visible: Iterable[str] = ()) -> str:
    """The message, short, and without the names of other namespaces' objects."""
    visible = {namespace, *also_visible}

    def hidden(found: re.Match[str]) -> str:
        return found[0] if found[1] in visible else f"a {found[0].partition('/')[0]} in another namespace"

    message = message[: _LONGEST_MESSAGE * 2]
    return (message if namespace == HOME else _OBJECT.sub(hidden, message))[:_LONGEST_MESSAGE]
