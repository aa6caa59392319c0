"""What a commit says about an object that may be pruned: still wanted, perhaps wanted, or approved to go."""

from collections.abc import Iterable
from functools import cached_property

from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET
from gitops_ctl.load.snapshot import Snapshot, in_scope
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.deletion import approver, is_namespace
from gitops_ctl.model.identity import Key


class Intent:
    def __init__(
        self, snapshot: Snapshot, unrecognised: Iterable[Key] = (), never_applied: Iterable[Key] = ()
    ) -> None:
        """The cluster has no kind for the `unrecognised` documents, and no object for the `never_applied`."""
        self.snapshot = snapshot
        self.is_approved = approver(snapshot.settings.allow)
        self._unrecognised = {snapshot.app_of[key]: key for key in unrecognised if key in snapshot.app_of}
        # Renaming one of these kinds moves no site, so the site must survive a mistake in the new document.
        self._invalid_successors = {
            key.collection: key for key in never_applied if key.group_kind in (BINDING, PROFILE, TARGET)
        }

    def wants(self, key: Key) -> bool:
        snapshot = self.snapshot
        return key in snapshot.documents or key in snapshot.produced or key in snapshot.faulty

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
        """Each namespace that the commit uses, with one of the objects in it."""
        snapshot = self.snapshot
        return {
            key.namespace: key
            for keys in (snapshot.produced, snapshot.faulty, snapshot.documents)
            for key in keys
        }
