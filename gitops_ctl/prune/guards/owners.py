"""Follows owner references upwards, as the garbage collector follows them down."""

from gitops_ctl.apply.ownership import owner_key
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.metadata import uid
from gitops_ctl.prune.guards.guard import Evidence


async def owner(obj: Object, reference: Object, evidence: Evidence) -> Object | None:
    """The metadata of the object that one of `obj`'s owner references names. None if it is gone."""
    kind, discovery = owner_key(reference, "").group_kind, evidence.writer.discovery
    if discovery.find(kind) is None:
        await evidence.discover()
    resource = discovery.find(kind)
    namespace = obj["metadata"].get("namespace", "") if resource and resource.namespaced else ""
    by_uid = await evidence.once((owner, kind, namespace), lambda: _by_uid(kind, namespace, evidence))
    return by_uid.get(reference["uid"])


async def _by_uid(kind: GroupKind, namespace: str, evidence: Evidence) -> dict[str, Object]:
    return {uid(each): each for each in await evidence.all(kind, namespace)}
