"""Finds the stores of data that the garbage collector would delete with an object."""

from collections import defaultdict

from gitops_ctl.model.builtin import CRD, NAMESPACE, VOLUME, VOLUME_CLAIM
from gitops_ctl.model.identity import Object
from gitops_ctl.model.metadata import owner_references, uid
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.guards.owners import owner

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
                        if above := await owner(obj, reference, evidence):
                            pending.append(above)
    return found
