"""Finds the running pods that still use a ConfigMap, Secret or ServiceAccount."""

from collections import defaultdict

from gitops_ctl.apply.ownership import controller_of
from gitops_ctl.check.workloads import uses
from gitops_ctl.model.builtin import POD
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.model.nested import dig
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.guards.owners import owner
from gitops_ctl.prune.intent import USED_BY_PODS


async def users(obj: Object, evidence: Evidence) -> list[list[Key]]:
    """For each pod that needs the object and is not on its way out: the pod, its controller, and so on up."""
    key = Key.of(obj)
    return await naming(key, evidence) if key.group_kind in USED_BY_PODS else []


async def naming(key: Key, evidence: Evidence) -> list[list[Key]]:
    """Like `users`, and also for a volume claim."""
    by_need = await evidence.once((users, key.namespace), lambda: _by_need(key.namespace, evidence))
    chains = [await _with_controllers(pod, evidence) for pod in by_need.get(key, ())]
    return list(filter(None, chains))


async def _by_need(namespace: str, evidence: Evidence) -> dict[Key, list[Object]]:
    found = defaultdict(list)
    for pod in await evidence.all(POD, namespace, whole=True):
        if dig(pod, "status", "phase") not in ("Succeeded", "Failed"):
            for key in {use.key for use in uses(Key.of(pod), pod) if not use.optional}:
                found[key].append(pod)
    return found


async def _with_controllers(pod: Object, evidence: Evidence) -> list[Key]:
    """Empty if one of them is gone or going, so that the pod will never be started again."""
    chain: dict[str, Key] = {}
    obj: Object | None = pod
    while obj and not (is_terminating(obj) or evidence.is_going(obj)):
        chain[uid(obj)] = Key.of(obj)
        reference = controller_of(obj)
        if reference is None or reference["uid"] in chain:
            return list(chain.values())
        obj = await owner(obj, reference, evidence)
    return []
