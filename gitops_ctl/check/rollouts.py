"""Warns of a Deployment whose new pods may wait for ever for a claim that its old pods hold."""

from collections.abc import Iterator, Mapping

from gitops_ctl.check.faults import ObjectFault
from gitops_ctl.check.workloads import uses
from gitops_ctl.model.builtin import DEPLOYMENT, VOLUME_CLAIM
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig

_EXCLUSIVE = ("ReadWriteOnce", "ReadWriteOncePod")
_HINT = (
    "set `strategy: {type: Recreate}`; in a Website, "
    "`patches: {deployment: [{op: add, path: /spec/strategy, value: {type: Recreate}}]}`"
)


def rollout_faults(objects: Mapping[Key, Object]) -> Iterator[ObjectFault]:
    """`objects` are one namespace's."""
    exclusive = {
        key: modes[0]
        for key, obj in objects.items()
        if key.group_kind == VOLUME_CLAIM
        and (modes := dig(obj, "spec", "accessModes"))
        and all(mode in _EXCLUSIVE for mode in modes)
    }
    for key, obj in objects.items() if exclusive else ():
        if key.group_kind == DEPLOYMENT and _waits_for_new_pods(obj):
            for use in uses(key, obj):
                if mode := exclusive.get(use.key):
                    message = f"a rolling update can hang, as the old pod holds {use.key}, which is {mode}"
                    yield ObjectFault(key, Problem(use.path, message, _HINT, check="rollout"), "warning")


def _waits_for_new_pods(deployment: Object) -> bool:
    """Whether a rollout keeps an old pod until a new one is ready."""
    spec = deployment.get("spec", {})
    replicas, rolling = spec.get("replicas", 1), dig(spec, "strategy", "rollingUpdate") or {}
    if dig(spec, "strategy", "type") == "Recreate" or replicas == 0:
        return False
    # With no surge, Kubernetes lets one pod be unavailable even where the percentage rounds down to none.
    unavailable = rolling.get("maxUnavailable")
    if type(unavailable) is not int:
        unavailable = replicas if unavailable == "100%" else int(rolling.get("maxSurge") in (0, "0%"))
    return bool(unavailable < replicas)
