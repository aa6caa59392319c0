"""The specs above an object, and what it inherits from them: its sync and its suspension."""

from collections.abc import Iterator

from gitops_ctl.api import git_sync
from gitops_ctl.api.kinds import BINDING, SPEC_KINDS, TEAM_NAMESPACE
from gitops_ctl.apply import ownership, suspensions
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.identity import Key, Object


def bindings_named_by(site: Object) -> list[Key]:
    if not (listed := well_known.annotation(site, well_known.BINDINGS)):
        return []
    names = (name.partition("/") for name in listed.split(","))
    return [BINDING.key(namespace, name) for namespace, _, name in names if name]


def parents(obj: Object) -> list[Key]:
    """The specs that this object says it is a child of. They may be gone."""
    named = _named_parents(obj)
    return named if named and ownership.is_child(obj) else []


def _named_parents(obj: Object) -> list[Key]:
    if reference := ownership.controller_of(obj):
        kind = SPEC_KINDS.get(ownership.owner_key(reference, "").group_kind)
        namespace = obj["metadata"].get("namespace", "") if kind and kind.namespaced else ""
        return [ownership.owner_key(reference, namespace)] if kind else []
    if obj["kind"] == NAMESPACE.kind and (key := Key.of(obj)).group_kind == NAMESPACE:
        return [TEAM_NAMESPACE.key("", key.name)]
    return bindings_named_by(obj)


def with_owners(cache: Cache, obj: Object) -> Iterator[Object]:
    """The object, its parents, and so on up."""
    yield obj
    for key in parents(obj):
        # No kind yields itself at any depth, so this ends even if the owner references form a loop.
        if Key.of(obj).group_kind in SPEC_KINDS[key.group_kind].child_kinds and (parent := cache.get(key)):
            yield from with_owners(cache, parent)


def sync_behind(cache: Cache, obj: Object) -> str | None:
    return next(filter(None, map(ownership.sync_of, with_owners(cache, obj))), None)


def cleanup_sync(cache: Cache, site: Object) -> str | None:
    """The sync whose clean-up hook has to succeed before the Website goes, if there is one."""
    named = (well_known.annotation(each, well_known.CLEANUP_BY) for each in with_owners(cache, site))
    return next(filter(None, named), None)


def suspension(cache: Cache, obj: Object) -> str | None:
    """The reason, if the object, a spec above it or their sync is suspended."""
    for each in with_owners(cache, obj):
        sync = cache.get(git_sync.KIND.group_kind.key("", ownership.sync_of(each) or ""))
        if reason := own_suspension(cache, each) or well_known.own_suspension(sync):
            return reason
    return None


def own_suspension(cache: Cache, obj: Object, spec: Object | None = None) -> str | None:
    """The reason, if this very object is suspended. Pass the `spec` that makes it, where that is known."""
    key = Key.of(obj)
    if not suspensions.may_be_suspended(cache, cache.get(key)):
        return None
    is_teams = suspensions.belongs_to_team(cache, with_owners(cache, spec or obj), key.namespace)
    return suspensions.reason_for(cache, key, sync=sync_behind(cache, spec or obj), is_teams=is_teams)
