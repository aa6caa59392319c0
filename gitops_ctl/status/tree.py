"""Specs and plain manifests with their descendants, and the health of each, from a cache. No I/O."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, SPEC_KINDS, WEBSITE
from gitops_ctl.apply.additions import additions
from gitops_ctl.apply.health import StorageClasses, condition, health, is_observed
from gitops_ctl.apply.ownership import sync_of
from gitops_ctl.apply.suspensions import SUSPENSION, affects_suspensions, whole_team_key
from gitops_ctl.controllers.owners import own_suspension, parents, with_owners
from gitops_ctl.controllers.releases.holders import holders, names
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE, VOLUME_CLAIM
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.model.nested import dig
from gitops_ctl.render.expansion import expected_children
from gitops_ctl.status.images import images
from gitops_ctl.status.model import Addition, Node
from gitops_ctl.status.spec_failures import has_failed


class Explanation(NamedTuple):
    """Why a workload is not ready, from its pods and Events."""

    cause: str
    unready_pods: list[Node]


class ObjectTree:
    """Follows the cache. A node is built again only after its object or a descendant has changed."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._kinds: set[GroupKind] = set()
        self._changed: set[Key] = set()
        self._named_parents: dict[Key, list[Key]] = {}  # as each object names them; they may not exist
        self._named_by: dict[Key, set[Key]] = defaultdict(set)
        self._roots: dict[Key, str | None] = {}  # each with the name of its sync
        self._nodes: dict[Key, Node] = {}
        self._releases_being_deleted: set[Key] = set()
        self._explanations: Mapping[Key, Explanation] = {}
        self._storage_classes: StorageClasses = None
        cache.add_indexer(self._on_change)

    def include(self, kind: GroupKind) -> None:
        """Takes in a kind that the cache has listed."""
        if kind not in self._kinds:
            self._kinds.add(kind)
            self._changed.update(self._cache.of(kind))

    def set_storage_classes(self, storage_classes: StorageClasses) -> None:
        if storage_classes != self._storage_classes:
            self._storage_classes = storage_classes and dict(storage_classes)
            self._changed.update(self._cache.of(VOLUME_CLAIM) if VOLUME_CLAIM in self._kinds else ())

    def explain(self, explanations: Mapping[Key, Explanation]) -> None:
        for key in self._explanations.keys() | explanations.keys():
            if self._explanations.get(key) != explanations.get(key):
                self._forget_node(key)
        self._explanations = explanations

    def roots(self) -> list[Key]:
        """Each namespace's objects together, after a cluster-scoped object of the same name."""
        self._catch_up()
        return sorted(
            self._roots, key=lambda key: (key.namespace or key.name, bool(key.namespace), key.kind, key.name)
        )

    def find(self, name: str) -> Key | None:
        """The object in the tree that is named KIND[.GROUP]/[NAMESPACE/]NAME."""
        self._catch_up()
        word, *place = name.split("/")
        if len(place) not in (1, 2):
            return None
        kinds = sorted(kind for kind in self._kinds if word in (kind.kind, str(kind)))
        keys = (kind.key(place[0] if place[1:] else "", place[-1]) for kind in kinds)
        return next((key for key in keys if self.ancestry(key)), None)

    def ancestry(self, key: Key) -> list[Key]:
        """The way from a root down to the object. Empty if the object is not in the tree."""
        self._catch_up()
        if key in self._roots:
            return [key]
        return next(([*above, key] for above in map(self.ancestry, self._parents(key)) if above), [])

    def lags(self, key: Key) -> bool:
        """Whether the status of this spec, or of a spec below it, is waiting for a controller to run."""
        obj, children = self._cache.get(key), self._children(key)
        if obj is None or key.group_kind not in SPEC_KINDS:
            return False
        if is_terminating(obj) or not is_observed(obj) or any(map(self.lags, children)):
            return True
        below = all(health(child).ready for child in map(self._cache.get, children) if child)
        if health(obj).ready:
            return not below or bool(self._missing(key, obj))
        return below and condition(obj, "Ready").get("reason") == "Progressing"

    def node(self, key: Key) -> Node:
        self._catch_up()
        if key not in self._nodes:
            self._nodes[key] = self._build(key)
        return self._nodes[key]

    def _on_change(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind == SUSPENSION:
            named = {dig(each, "spec", "object") for each in (old, new)}
            self._changed.update(
                each for each in self._nodes if each.namespace == key.namespace or str(each) in named
            )
        elif self._nodes and affects_suspensions(key, old, new):
            self._nodes.clear()
        if key.group_kind in self._kinds:
            self._changed.add(key)
        if key.group_kind in (PROFILE, BINDING):  # a Release's node names those that block its deletion
            self._changed |= self._releases_being_deleted

    def _catch_up(self) -> None:
        if not self._changed:
            return
        changed, self._changed = self._changed, set()
        for key in changed:
            self._relink(key)
        # Whether an object is a root also depends on whether its parents exist.
        for key in changed.union(*(self._named_by.get(key, ()) for key in changed)):
            obj = self._cache.get(key)
            sync = obj and sync_of(obj)
            was_root = self._roots.pop(key, False) is not False
            if sync or (obj and key.group_kind in SPEC_KINDS and not self._parents(key)):
                self._roots[key] = sync or None
            if was_root != (key in self._roots):
                self._forget_node(key)

    def _relink(self, key: Key) -> None:
        self._nodes.pop(key, None)
        obj = self._cache.get(key)
        before, after = self._named_parents.pop(key, []), parents(obj) if obj else []
        for parent in before:
            self._named_by[parent].discard(key)
            if not self._named_by[parent]:
                del self._named_by[parent]
        for parent in after:
            self._named_by[parent].add(key)
        if after:
            self._named_parents[key] = after
        for parent in (*before, *after):
            self._forget_node(parent)
        self._releases_being_deleted.discard(key)
        if obj and key.group_kind == RELEASE and is_terminating(obj):
            self._releases_being_deleted.add(key)

    def _forget_node(self, key: Key) -> None:
        if self._nodes.pop(key, None):
            for parent in self._named_parents.get(key, ()):
                self._forget_node(parent)

    def _parents(self, key: Key) -> list[Key]:
        named = self._named_parents.get(key, [])
        if named and key.group_kind in SPEC_KINDS and (obj := self._cache.get(key)):
            ancestors = {Key.of(each) for each in with_owners(self._cache, obj)} - {key}
            return [each for each in named if each in ancestors]  # leaves out references that form a loop
        return [each for each in named if self._cache.get(each)]

    def _children(self, key: Key) -> list[Key]:
        named_by = self._named_by.get(key, ())
        return [each for each in named_by if each.group_kind not in SPEC_KINDS or key in self._parents(each)]

    def _build(self, key: Key) -> Node:
        obj = self._cache.get(key)
        if obj is None:
            return _missing_node(key)
        state = health(obj, self._storage_classes)
        children = list(map(self.node, sorted(self._children(key), key=str)))
        children += map(_missing_node, self._missing(key, obj))
        failing = [child for child in children if not child.ready]
        cause, unready_pods = self._explanations.get(key) or ("", [])
        message, stalled = state.message, any(child.stalled for child in failing)
        if not state.ready:
            stalled = stalled or state.stalled or bool(cause)
            stalled = stalled or (key.group_kind in SPEC_KINDS and has_failed(obj))
            cause = cause or self._deletion_blocker(key, obj)
            message = message if cause in message else f"{message}: {cause}"
        elif failing:
            message = f"{failing[0].object} is not ready"
        sync, suspended = self._roots.get(key), own_suspension(self._cache, obj)
        of_team = suspended and dig(self._cache.get(whole_team_key(key.namespace)), "spec", "reason")
        owners = self._named_parents.get(key) if key in self._roots else None
        return Node(
            str(key),
            state.ready and not failing,
            message,
            suspended,
            sync,
            well_known.annotation(obj, well_known.APP) if sync else None,
            children,
            group=key.group,
            stalled=stalled,
            with_team=bool(suspended) and suspended == of_team,
            owner=str(owners[0]) if owners else "",
            images=images(obj),
            additions=[Addition(*each) for each in additions(obj)],
            pods=[] if state.ready else unready_pods,
        )

    def _missing(self, key: Key, obj: Object) -> list[Key]:
        if key.group_kind not in SPEC_KINDS or is_terminating(obj):
            return []
        expected = expected_children(obj)
        if key.group_kind == BINDING and (site := obj.get("status", {}).get("website")):
            expected = [WEBSITE.key(*site.split("/", 1))]
        return [
            each
            for each in expected
            if each.group_kind in self._kinds
            and self._cache.namespace in ("", each.namespace)
            and each not in self._named_by.get(key, ())
        ]

    def _deletion_blocker(self, key: Key, obj: Object) -> str:
        if key.group_kind == RELEASE and is_terminating(obj):
            ready = condition(obj, "Ready")
            if (ready.get("status"), ready.get("reason")) == ("False", "InUse"):
                return ""  # the Release's own message names its holders
            profiles, bindings = (list(self._cache.of(kind).values()) for kind in (PROFILE, BINDING))
            named = names(holders(key, profiles, bindings))
            return f"in use by {', '.join(named)}" if named else ""
        if key.group_kind == NAMESPACE and is_terminating(obj):
            conditions = obj.get("status", {}).get("conditions", ())
            return "; ".join(each.get("message", "") for each in conditions if each["status"] == "True")
        return ""


def _missing_node(key: Key) -> Node:
    return Node(str(key), False, "missing", group=key.group, missing=True)
