"""Which Suspension counts for an object.

Members of a team can edit most objects in their namespace, so a mark on such an object proves nothing. A
Suspension in the Lease namespace, where only the platform writes, counts for any object. One in the object's
own namespace counts only if the object belongs to an app that is limited to that namespace.
"""

from collections.abc import Iterable, Iterator

from gitops_ctl.api import app_status, git_sync
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.suspension import KIND, LONGEST_REASON
from gitops_ctl.apply import ownership
from gitops_ctl.kube import lease
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import GroupKind, Key, Object, digest
from gitops_ctl.model.nested import dig

SUSPENSION = KIND.group_kind
_GIT_SYNC = git_sync.KIND.group_kind


def platform_key(key: Key) -> Key:
    return SUSPENSION.key(lease.NAMESPACE, _name(key))


def team_key(key: Key) -> Key:
    return SUSPENSION.key(key.namespace, _name(key))


def whole_team_key(namespace: str) -> Key:
    return SUSPENSION.key(namespace, "team")


def _name(key: Key) -> str:
    return f"{key.kind.lower()}-{digest(key)[:16]}"


def manifest(place: Key, target: Key | None, reason: str) -> Object:
    return {
        "apiVersion": KIND.api_version,
        "kind": KIND.kind,
        "metadata": {"namespace": place.namespace, "name": place.name},
        "spec": {"reason": reason[:LONGEST_REASON], **({"object": _text(target)} if target else {})},
    }


def _text(key: Key) -> str:
    return "/".join(filter(None, (str(key.group_kind), key.namespace, key.name)))


def target_of(suspension: Object) -> Key | None:
    kind, *place = str(dig(suspension, "spec", "object")).split("/")
    return GroupKind.parse(kind).key("".join(place[:-1]), place[-1]) if place else None


def places(key: Key, *, is_teams: bool) -> list[Key]:
    """Where a Suspension of this very object counts."""
    return [platform_key(key), *([team_key(key), whole_team_key(key.namespace)] if is_teams else [])]


def belongs_to_team(cache: Cache, family: Iterable[Object], namespace: str) -> bool:
    """Whether one of an object and the specs above it comes from an app that is limited to the namespace."""
    return any(is_limited(cache.get(key)) for key in records_of(family, namespace))


def records_of(family: Iterable[Object], namespace: str) -> Iterator[Key]:
    """The AppStatus in this namespace of each app that declares one of these objects."""
    for each in family if namespace else ():
        if (sync := ownership.sync_of(each)) and (app := well_known.annotation(each, well_known.APP)):
            yield app_status.record_key(sync, app, namespace)


def is_limited(record: Object | None) -> bool:
    return bool(dig(record, "status", "limited"))


def reason_for(cache: Cache, key: Key, *, sync: str | None, is_teams: bool) -> str | None:
    """Why this very object is suspended. Take `sync` and `is_teams` from what members cannot edit."""
    for place in places(key, is_teams=is_teams) if cache.of(SUSPENSION) else ():
        if suspension := cache.get(place):
            return dig(suspension, "spec", "reason") or "no reason given"
    reason = well_known.own_suspension(cache.get(key))
    return reason if reason and (key.group_kind in KINDS or has_annotations_to_move(cache, sync)) else None


def may_be_suspended(cache: Cache, obj: Object | None) -> bool:
    """A quick test that spares most callers the search for an object's owners."""
    return bool(cache.of(SUSPENSION) or well_known.own_suspension(obj))


def has_annotations_to_move(cache: Cache, sync: str | None) -> bool:
    """Release 0.1.0 suspended by an annotation, which counts until the sync has made a Suspension of it."""
    return any(
        sync in (None, key.name) and not well_known.annotation(obj, well_known.SUSPENSIONS_MOVED)
        for key, obj in cache.of(_GIT_SYNC).items()
    )


def affects_suspensions(key: Key, old: Object | None, new: Object | None) -> bool:
    """Whether this change in the cluster may suspend or resume something."""
    if key.group_kind == app_status.KIND.group_kind:
        return bool(old and new) and is_limited(old) != is_limited(new)
    return key.group_kind == SUSPENSION or (
        old is not None and well_known.own_suspension(old) != well_known.own_suspension(new)
    )
