"""Finds the stores of data that the garbage collector would delete with an object."""

from collections import defaultdict

from gitops_ctl.apply.ownership import owner_key
from gitops_ctl.model.builtin import CRD, NAMESPACE, VOLUME, VOLUME_CLAIM
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.metadata import owner_references, uid
from gitops_ctl.prune.guards.guard import Evidence

# The garbage collector would delete an owned Namespace or CRD past its own guard, with all that is in it.
_OWNED_ACROSS_THE_CLUSTER = (VOLUME_CLAIM, VOLUME, NAMESPACE, CRD)


async def owned_by(obj: Object, evidence: Evidence) -> list[Object]:
    namespace = obj["metadata"].get("namespace", "")
    stores = await evidence.once((owned_by, namespace), lambda: _by_ancestor(namespace, evidence))
    return stores.get(uid(obj), [])


async def _by_ancestor(namespace: str, evidence: Evidence) -> dict[str, list[Object]]:
    """What stores data, by the UID of each of its owners, their owners, and so on up."""
    found = defaultdict(list)
    for kind in (VOLUME_CLAIM,) if namespace else _OWNED_ACROSS_THE_CLUSTER:
        for store in await evidence.all(kind, namespace):
            seen, pending = set(), [store]
            while pending:
                obj = pending.pop()
                for reference in owner_references(obj):
                    if reference["uid"] not in seen:
                        seen.add(reference["uid"])
                        found[reference["uid"]].append(store)
                        if owner := await _owner(obj, reference, evidence):
                            pending.append(owner)
    return found


async def _owner(obj: Object, reference: Object, evidence: Evidence) -> Object | None:
    kind, discovery = owner_key(reference, "").group_kind, evidence.writer.discovery
    if discovery.find(kind) is None:
        await evidence.discover()
    resource = discovery.find(kind)
    namespace = obj["metadata"].get("namespace", "") if resource and resource.namespaced else ""
    by_uid = await evidence.once((_owner, kind, namespace), lambda: _by_uid(kind, namespace, evidence))
    return by_uid.get(reference["uid"])


async def _by_uid(kind: GroupKind, namespace: str, evidence: Evidence) -> dict[str, Object]:
    return {uid(each): each for each in await evidence.all(kind, namespace)}
