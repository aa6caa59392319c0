"""Whether an object is doing its job, judged from its status. Pure."""

from collections.abc import Callable
from typing import NamedTuple

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating


class Health(NamedTuple):
    ready: bool
    message: str = ""
    stalled: bool = False  # waiting will not help


def health(obj: Object) -> Health:
    if is_terminating(obj):
        held_by = ", ".join(finalizers(obj))
        ready = condition(obj, "Ready")
        why = f": {ready['message']}" if ready.get("status") == "False" and ready.get("message") else ""
        return Health(False, "being deleted" + (f", held by {held_by}" if held_by else "") + why)
    return _BY_KIND.get(Key.of(obj).group_kind, _by_ready_condition)(obj)


def condition(obj: Object, name: str) -> Object:
    conditions = _status(obj).get("conditions")
    for each in conditions if isinstance(conditions, list) else ():
        if isinstance(each, dict) and each.get("type") == name:
            return each
    return {}


def is_observed(obj: Object) -> bool:
    """Whether the status speaks of the present spec."""
    return bool(_status(obj).get("observedGeneration", 0) == obj["metadata"].get("generation", 0))


def _status(obj: Object) -> Object:
    status = obj.get("status")
    return status if isinstance(status, dict) else {}


def _holds(obj: Object, name: str) -> bool:
    return condition(obj, name).get("status") == "True"


def _by_ready_condition(obj: Object) -> Health:
    ready = condition(obj, "Ready")
    generation = obj["metadata"].get("generation")
    seen = str(_status(obj).get("observedGeneration", ready.get("observedGeneration")))
    if generation and seen.isdecimal() and int(seen) != generation:  # some controllers write it as text
        return Health(False, "its controller has not seen the latest change")
    if _holds(obj, "Stalled"):
        return Health(False, str(condition(obj, "Stalled").get("message", "")), stalled=True)
    if not ready:
        return (
            Health(False, "no controller has seen it yet")
            if Key.of(obj).group_kind in KINDS
            else Health(True)
        )
    message = str(ready.get("message") or ready.get("reason") or "")
    return Health(ready.get("status") == "True", message, stalled=ready.get("reason") == "Stalled")


def _deployment(obj: Object) -> Health:
    status, wanted = _status(obj), obj["spec"].get("replicas", 1)
    pods = f"{status.get('readyReplicas', 0)}/{wanted} pods ready"
    if not is_observed(obj):
        return Health(False, pods)
    updated = status.get("updatedReplicas", 0)
    if updated == wanted == status.get("replicas", 0) == status.get("availableReplicas", 0):
        return Health(True, pods)
    if obj["spec"].get("paused") and updated < wanted:
        return Health(False, f"{pods}: the rollout is paused", stalled=True)
    if _holds(obj, "ReplicaFailure"):  # quota or admission, which may yet let the pods in
        return Health(False, f"{pods}: {condition(obj, 'ReplicaFailure').get('message')}")
    if (progress := condition(obj, "Progressing")).get("reason") == "ProgressDeadlineExceeded":
        return Health(False, f"{pods}: the progress deadline passed: {progress.get('message')}", stalled=True)
    if status.get("replicas", 0) > updated:
        return Health(False, f"{pods}, {updated} on the current template")
    return Health(False, pods)


def _stateful_set(obj: Object) -> Health:
    status, wanted = _status(obj), obj["spec"].get("replicas", 1)
    strategy = obj["spec"].get("updateStrategy", {})
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    rolled = strategy.get("type") == "OnDelete" or status.get("updatedReplicas", 0) >= wanted - partition
    return _pods(obj, status.get("readyReplicas", 0), wanted, rolled)


def _daemon_set(obj: Object) -> Health:
    status = _status(obj)
    wanted = status.get("desiredNumberScheduled", 0)
    on_delete = obj["spec"].get("updateStrategy", {}).get("type") == "OnDelete"
    rolled = on_delete or status.get("updatedNumberScheduled", 0) >= wanted
    return _pods(obj, status.get("numberAvailable", 0), wanted, rolled)


def _replica_set(obj: Object) -> Health:
    return _pods(obj, _status(obj).get("readyReplicas", 0), obj["spec"].get("replicas", 1), True)


def _pods(obj: Object, ready: int, wanted: int, rolled: bool) -> Health:
    return Health(is_observed(obj) and rolled and ready == wanted, f"{ready}/{wanted} pods ready")


def _job(obj: Object) -> Health:
    if _holds(obj, "Failed"):
        return Health(False, f"failed: {condition(obj, 'Failed').get('message', '')}", stalled=True)
    if obj["spec"].get("suspend"):
        return Health(True, "suspended")
    return Health(True, "complete") if _holds(obj, "Complete") else Health(False, "not complete yet")


def has_finished(job: Object) -> bool:
    return _holds(job, "Complete") or _holds(job, "Failed")


def _pod(obj: Object) -> Health:
    phase = _status(obj).get("phase", "Pending")
    return Health(phase == "Succeeded" or _holds(obj, "Ready"), phase, stalled=phase == "Failed")


def _volume_claim(obj: Object) -> Health:
    phase = _status(obj).get("phase", "Pending")
    return Health(phase == "Bound", phase, stalled=phase == "Lost")


def _service(obj: Object) -> Health:
    if obj["spec"].get("type") == "LoadBalancer" and not _status(obj).get("loadBalancer", {}).get("ingress"):
        return Health(False, "waiting for a load balancer")
    return Health(True)


def _by_condition(name: str) -> Callable[[Object], Health]:
    return lambda obj: Health(_holds(obj, name), condition(obj, name).get("message", f"not {name} yet"))


_BY_KIND: dict[tuple[str, ...], Callable[[Object], Health]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _volume_claim,
    ("", "Service"): _service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _by_condition("Established"),
    ("apiregistration.k8s.io", "APIService"): _by_condition("Available"),
}
