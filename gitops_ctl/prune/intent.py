"""What a commit says about an object that may be pruned: still wanted, perhaps wanted, or approved to go."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET, WEBSITE
from gitops_ctl.check.workloads import POD_AT, SERVICE_ACCOUNT, uses
from gitops_ctl.load.snapshot import Snapshot, in_scope
from gitops_ctl.model.builtin import CONFIG_MAP, JOB, NAMESPACE, SECRET
from gitops_ctl.model.deletion import Approvals, is_namespace
from gitops_ctl.model.identity import Key, Object

USED_BY_PODS = (CONFIG_MAP, SECRET, SERVICE_ACCOUNT)
_WORKLOADS = frozenset([WEBSITE, *POD_AT]) - {JOB}


def is_workload(key: Key) -> bool:
    """Whether deleting the object stops something that is meant to keep running."""
    return key.group_kind in _WORKLOADS


def needs(key: Key, workload: Object) -> set[Key]:
    """The ConfigMaps, Secrets and ServiceAccount without which the workload's pods cannot start."""
    return {use.key for use in uses(key, workload) if not use.optional and use.key.group_kind in USED_BY_PODS}


class Progress(NamedTuple):
    """What a sync has learned while it applied the commit. `diff` has none of this."""

    unrecognised: Collection[Key] = ()  # documents that the cluster has no kind for
    never_applied: Collection[Key] = ()  # invalid documents that have no object in the cluster
    waiting_apps: Collection[str] = ()  # these have changes that wait for a dependency
    rewrites: int = 0  # how many commits so far did not descend from the one before them


class Intent:
    def __init__(self, snapshot: Snapshot, progress: Progress | None = None) -> None:
        progress = self.progress = progress or Progress()
        self.snapshot = snapshot
        self.is_approved = Approvals(snapshot.settings.allow)
        self._unrecognised = {
            snapshot.app_of[key]: key for key in progress.unrecognised if key in snapshot.app_of
        }
        # Renaming one of these kinds moves no site, so the site must survive a mistake in the new document.
        self._invalid_successors = {
            key.collection: key
            for key in progress.never_applied
            if key.group_kind in (BINDING, PROFILE, TARGET)
        }

    def wants(self, key: Key) -> bool:
        return self.snapshot.wants(key)

    def doubt(self, key: Key, app: str) -> str | None:
        """Why the commit may mean to declare the object after all. `app` is the app that last declared it."""
        if self.snapshot.may_hide(key, app or None):
            return "a file that may declare it cannot be read"
        for name, other in self._unrecognised.items():
            if name == app or self._may_have_moved(key, app, other):
                return f"the cluster does not recognise {other}, which may be meant for it"
        if successor := self._invalid_successors.get(key.collection):
            return f"{successor} may be its successor, and is invalid"
        return None

    def _may_have_moved(self, key: Key, old_app: str, other: Key) -> bool:
        """Whether `other`, in another app, may be meant for the object: by name, or its app is gone."""
        apps = self.snapshot.apps
        new_app = apps[self.snapshot.app_of[other]].settings
        if old_app in apps:
            return other.name == key.name and not new_app.limited
        return in_scope(key, new_app.namespaces)

    def takes_namespace(self, key: Key) -> bool:
        """Whether pruning this key deletes a Namespace.

        False for a TeamNamespace whose Namespace is now a plain manifest.
        """
        return is_namespace(key) and not self.wants(NAMESPACE.key("", key.name))

    @cached_property
    def namespaces(self) -> dict[str, Key]:
        return self.snapshot.namespaces()

    @cached_property
    def workloads(self) -> dict[Key, str]:
        """The app of each workload, declared or bound. A Website counts, and not its Deployment."""
        app_of, produced = self.snapshot.app_of, self.snapshot.produced
        bound = {key: app_of[origins[0]] for key, origins in produced.items() if key.kind == WEBSITE.kind}
        return bound | {key: app for key, app in app_of.items() if is_workload(key)}

    @cached_property
    def workloads_by_app(self) -> Counter[str]:
        return Counter(self.workloads.values())

    @cached_property
    def objects_by_app(self) -> Counter[str]:
        return Counter(self.snapshot.app_of.values())

    @cached_property
    def baselines(self) -> set[str]:
        """The `forEachTeam` apps."""
        return {name for name, app in self.snapshot.apps.items() if app.settings.for_each_team is not None}

    @cached_property
    def productive(self) -> set[Key]:
        """The declared specs that have any child."""
        return {origin for origins in self.snapshot.produced.values() for origin in origins}
