"""Specs and plain manifests with their descendants, and the health of each, from a cache. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import BINDING, KINDS, PROFILE, RELEASE, WEBSITE
from gitops_ctl.apply.health import condition, health, is_observed
from gitops_ctl.apply.ownership import sync_of
from gitops_ctl.controllers.owners import parents, with_owners
from gitops_ctl.controllers.releases.holders import holders, names
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.render.expansion import expected_children
from gitops_ctl.status.model import Node


class ObjectTree:
    def __init__(self, cache: Cache, kinds: Set[GroupKind]) -> None:
        """`kinds` are those that the cache could list."""
        self._cache = cache
        self._kinds = kinds
        self._children: dict[Key, list[Key]] = defaultdict(list)
        self.objects = {
            key: obj for kind in kinds - {GIT_SYNC.group_kind} for key, obj in cache.of(kind).items()
        }
        self.roots: dict[Key, str | None] = {}  # each with the name of its sync
        for key, obj in self.objects.items():
            above = [each for each in parents(obj) if each in self.objects]
            if above and key.group_kind in KINDS:  # owner references that form a loop are ignored
                true_ancestors = {Key.of(each) for each in with_owners(cache, obj)} - {key}
                above = [each for each in above if each in true_ancestors]
            for parent in above:
                self._children[parent].append(key)
            if (sync := sync_of(obj)) or (key.group_kind in KINDS and not above):
                self.roots[key] = sync

    def unready(self, roots: Iterable[Key]) -> Iterator[Object]:
        for key in roots:
            if not health(self.objects[key]).ready:
                yield self.objects[key]
            yield from self.unready(self._children.get(key, ()))

    def lags(self, key: Key) -> bool:
        """Whether the status of this spec, or of a spec below it, is waiting for a controller to run."""
        obj, children = self.objects[key], self._children.get(key, [])
        if key.group_kind not in KINDS:
            return False
        if is_terminating(obj) or not is_observed(obj) or any(map(self.lags, children)):
            return True
        below = all(health(self.objects[child]).ready for child in children)
        if health(obj).ready:
            return not below or bool(self._missing(key, obj))
        return below and condition(obj, "Ready").get("reason") == "Progressing"

    def node(self, key: Key, causes: Mapping[Key, str]) -> Node:
        obj = self.objects[key]
        state = health(obj)
        children = [self.node(child, causes) for child in sorted(self._children.get(key, ()), key=str)]
        message = state.message
        if state.ready and key.group_kind in KINDS:
            children += [Node(str(child), False, "missing") for child in self._missing(key, obj)]
            if failing := next((child for child in children if not child.ready), None):
                message = f"{failing.object} is not ready"
        elif cause := causes.get(key) or self._deletion_blocker(key, obj):
            message = message if cause in message else f"{message}: {cause}"
        ready = state.ready and all(child.ready for child in children)
        sync = self.roots.get(key)
        app = well_known.annotation(obj, well_known.APP) if sync else None
        return Node(str(key), ready, message, well_known.own_suspension(obj), sync, app, children)

    def _missing(self, key: Key, obj: Object) -> list[Key]:
        expected = expected_children(obj)
        if key.group_kind == BINDING and (site := obj["status"].get("website")):
            expected = [WEBSITE.key(*site.split("/", 1))]
        return [each for each in expected if each not in self.objects and each.group_kind in self._kinds]

    def _deletion_blocker(self, key: Key, obj: Object) -> str:
        if key.group_kind == RELEASE and is_terminating(obj):
            profiles, bindings = (list(self._cache.of(kind).values()) for kind in (PROFILE, BINDING))
            named = names(holders(key, profiles, bindings))
            return f"in use by {', '.join(named)}" if named and "in use by" not in health(obj).message else ""
        if key.group_kind == NAMESPACE and is_terminating(obj):
            conditions = obj.get("status", {}).get("conditions", ())
            return "; ".join(each.get("message", "") for each in conditions if each["status"] == "True")
        return ""
