"""Whether an object is doing its job, judged from its status. Pure."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import DEPLOYMENT, VOLUME_CLAIM
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating
from gitops_ctl.model.nested import dig
from gitops_ctl.model.redaction import masked_for

StorageClasses = Mapping[Key, Object] | None
"""The cluster's storage classes, or None if they are not known."""

STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass")

_GATEWAY_API = "gateway.networking.k8s.io"
_REVISION = "deployment.kubernetes.io/revision"
_UNSEEN = "its controller has not seen the latest change"
_READY_COLUMN = re.compile(r"""\.status\.conditions\[.*["']Ready["']""")
# Kubernetes sets these on a claim when it begins to provision a volume for it.
_PROVISIONING = ("volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner")


class Health(NamedTuple):
    ready: bool
    message: str = ""
    stalled: bool = False  # waiting will not help


def health(obj: Object, storage_classes: StorageClasses = None) -> Health:
    if is_terminating(obj):
        held_by = ", ".join(finalizers(obj))
        ready = condition(obj, "Ready")
        why = f": {_message(obj, ready)}" if ready.get("status") == "False" and ready.get("message") else ""
        return Health(False, "being deleted" + (f", held by {held_by}" if held_by else "") + why)
    kind = Key.of(obj).group_kind
    if kind == VOLUME_CLAIM:
        return _volume_claim(obj, storage_classes)
    if kind.group == _GATEWAY_API and kind.kind.endswith("Route"):
        return _route(obj)
    return _BY_KIND.get(kind, _by_conditions)(obj)


def condition(obj: Object, name: str) -> Object:
    return _condition_in(_status(obj), name)


def _condition_in(status: object, name: str) -> Object:
    conditions = dig(status, "conditions")
    for each in conditions if isinstance(conditions, list) else ():
        if isinstance(each, dict) and each.get("type") == name:
            return each
    return {}


def is_observed(obj: Object) -> bool:
    """Whether the status describes the present spec."""
    return bool(_status(obj).get("observedGeneration", 0) == obj["metadata"].get("generation", 0))


def _status(obj: Object) -> Object:
    status = obj.get("status")
    return status if isinstance(status, dict) else {}


def _holds(obj: Object, name: str) -> bool:
    return condition(obj, name).get("status") == "True"


def _message(obj: Object, found: Object) -> str:
    """A condition's message. One that another controller wrote may quote the object."""
    text = str(found.get("message") or found.get("reason") or "")
    return masked_for(text, obj) if text and Key.of(obj).group_kind not in KINDS else text


def _is_behind(obj: Object, observed_generation: object) -> bool:
    generation, seen = obj["metadata"].get("generation"), str(observed_generation)  # some write it as text
    # The CRDs of Flux give a new object the observed generation -1.
    return bool(generation) and seen.removeprefix("-").isdecimal() and int(seen) != generation


def _by_conditions(obj: Object) -> Health:
    ready = condition(obj, "Ready")
    if _is_behind(obj, _status(obj).get("observedGeneration", ready.get("observedGeneration"))):
        return Health(False, _UNSEEN)
    if _holds(obj, "Stalled"):
        return Health(False, _message(obj, condition(obj, "Stalled")), stalled=True)
    if _holds(obj, "Reconciling") and ready.get("status") != "False":
        return Health(False, _message(obj, condition(obj, "Reconciling")) or "Reconciling")
    if ready:
        return Health(ready.get("status") == "True", _message(obj, ready), ready.get("reason") == "Stalled")
    if Key.of(obj).group_kind in KINDS:
        return Health(False, "no controller has seen it yet")
    awaited = well_known.annotation(obj, well_known.AWAITS)
    if awaited and "status" not in obj:
        return Health(False, "its operator has not written a status yet")
    if awaited == "Ready" and _status(obj):  # an operator empties the status of what it does not reconcile
        return Health(False, "not Ready yet")
    present = [name for name in ("Accepted", "Programmed") if condition(obj, name)]
    return _unmet(obj, _status(obj), present) or Health(True)


def promised_by(version: Object) -> str | None:
    """What a version of a CRD says that an operator writes: the condition `Ready`, a `status`, or nothing."""
    if dig(version, "subresources", "status") is None:
        return None
    if any(_READY_COLUMN.search(each["jsonPath"]) for each in version.get("additionalPrinterColumns", ())):
        return "Ready"
    status = dig(version, "schema", "openAPIV3Schema", "properties", "status")
    # Istio gives all its kinds one open status with conditions, and writes none by default.
    is_open = dig(status, "x-kubernetes-preserve-unknown-fields")
    return "status" if dig(status, "properties", "conditions") and not is_open else None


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
        return Health(False, f"{pods}: {_message(obj, condition(obj, 'ReplicaFailure'))}")
    if (progress := condition(obj, "Progressing")).get("reason") == "ProgressDeadlineExceeded":
        if not _is_noted_as_stalled(obj) and _spec_written_at(obj) >= progress.get("lastUpdateTime", "~"):
            return Health(False, f"{pods}: the progress deadline passed before the latest change")
        return Health(False, f"{pods}: the progress deadline passed: {progress.get('message')}", stalled=True)
    if status.get("replicas", 0) > updated:
        return Health(False, f"{pods}, {updated} on the current template")
    return Health(False, pods)


def _spec_written_at(obj: Object) -> str:
    """After a rollback, Kubernetes keeps the old deadline condition until the next sign of progress."""
    entries = obj["metadata"].get("managedFields") or ()
    times = (each.get("time", "") for each in entries if dig(each, "fieldsV1", "f:spec", "f:template"))
    return max(times, default="")


def stalled_revision(obj: Object) -> str | None:
    """Of a Deployment that has stalled. A write that starts no rollout records it, and it stays stalled."""
    if Key.of(obj).group_kind == DEPLOYMENT and (_is_noted_as_stalled(obj) or health(obj).stalled):
        return well_known.annotation(obj, _REVISION)
    return None


def _is_noted_as_stalled(deployment: Object) -> bool:
    noted = well_known.annotation(deployment, well_known.STALLED_REVISION)
    return noted is not None and noted == well_known.annotation(deployment, _REVISION)


def _stateful_set(obj: Object) -> Health:
    status, wanted = _status(obj), obj["spec"].get("replicas", 1)
    strategy = obj["spec"].get("updateStrategy", {})
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    updated, created = status.get("updatedReplicas", 0), status.get("replicas", 0)
    rolled = strategy.get("type") == "OnDelete" or updated >= wanted - partition
    state = _pods(obj, status.get("readyReplicas", 0), wanted, rolled)
    if state.ready or not is_observed(obj):
        return state
    if created < wanted and created == status.get("readyReplicas", 0):
        return Health(False, f"{state.message}: the next pod has not been created")
    return (
        state if updated >= created else Health(False, f"{state.message}, {updated} on the current template")
    )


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
        return Health(False, f"failed: {_message(obj, condition(obj, 'Failed'))}", stalled=True)
    if obj["spec"].get("suspend"):
        return Health(True, "suspended")
    return Health(True, "complete") if _holds(obj, "Complete") else Health(False, "not complete yet")


def has_succeeded(run: Object) -> bool:
    """Of a Job or a Pod, like the next two."""
    return _holds(run, "Complete") or _status(run).get("phase") == "Succeeded"


def has_failed(run: Object) -> bool:
    return _holds(run, "Failed") or _status(run).get("phase") == "Failed"


def has_finished(run: Object) -> bool:
    return has_succeeded(run) or has_failed(run)


def is_running(job: Object) -> bool:
    """Whether its command is being run. A pod that cannot start does not count, as it may never end."""
    status = _status(job)
    # A pod that has succeeded is counted a moment before the Job is marked complete.
    has_run = status.get("succeeded") or dig(status, "uncountedTerminatedPods", "succeeded")
    return bool(status.get("ready") or has_run) and not has_finished(job)


def _pod(obj: Object) -> Health:
    phase = _status(obj).get("phase", "Pending")
    return Health(phase == "Succeeded" or _holds(obj, "Ready"), phase, stalled=phase == "Failed")


def _volume_claim(obj: Object, storage_classes: StorageClasses) -> Health:
    phase, class_name = _status(obj).get("phase", "Pending"), obj["spec"].get("storageClassName")
    is_binding = obj["spec"].get("volumeName") or any(well_known.annotation(obj, n) for n in _PROVISIONING)
    if phase == "Pending" and class_name and not is_binding:
        storage_class = (storage_classes or {}).get(STORAGE_CLASS.key("", class_name))
        # With any other binding mode, provisioning would have begun. That must do if the class is not known.
        if storage_classes is None or dig(storage_class, "volumeBindingMode") == "WaitForFirstConsumer":
            return Health(True, "waiting for its first consumer")
        if storage_class is None:
            return Health(False, f"Pending: there is no StorageClass {class_name}")
    return Health(phase == "Bound", phase, stalled=phase == "Lost")


def _gateway(*names: str) -> Callable[[Object], Health]:
    return lambda obj: _unmet(obj, _status(obj), names) or Health(True)


def _route(obj: Object) -> Health:
    """Each Gateway that a route attaches to has conditions of its own in the route's status."""
    for wanted in dig(obj, "spec", "parentRefs") or ():
        parents = _status(obj).get("parents") or ()
        found = [each for each in parents if _parent(obj, each.get("parentRef")) == _parent(obj, wanted)]
        for status in found or [{}]:
            names = ["Accepted", *(["ResolvedRefs"] if _condition_in(status, "ResolvedRefs") else [])]
            if unmet := _unmet(obj, status, names):
                return Health(False, f"{wanted.get('kind', 'Gateway')} {wanted.get('name')}: {unmet.message}")
    return Health(True)


def _parent(route: Object, reference: object) -> tuple[object, ...]:
    namespace = dig(reference, "namespace") or route["metadata"].get("namespace")
    return namespace, dig(reference, "name"), dig(reference, "sectionName")


def _unmet(obj: Object, status: Object, names: Iterable[str]) -> Health | None:
    """Why the first of these conditions does not hold for the present spec, if one does not."""
    for name in names:
        found = _condition_in(status, name)
        if _is_behind(obj, found.get("observedGeneration")):
            return Health(False, _UNSEEN)
        if found.get("status") != "True":
            return Health(False, f"not {name}: {_message(obj, found)}" if found else f"not {name} yet")
    return None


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
    ("", "Service"): _service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _by_condition("Established"),
    ("apiregistration.k8s.io", "APIService"): _by_condition("Available"),
    (_GATEWAY_API, "GatewayClass"): _gateway("Accepted"),
    (_GATEWAY_API, "Gateway"): _gateway("Accepted", "Programmed"),
}
