"""The fields that an API server refuses to change, so that a pull request can say so without one."""

from collections.abc import Iterator
from typing import Any

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.diff.fields import Field, differences
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig

_ASSIGNED = object()  # the cluster picks a value, so leaving the field out changes nothing
_SELECTOR = {"spec.selector": None}
_BINDING = {"roleRef.kind": None, "roleRef.name": None}

# Each field, with the value that it has when it is left out.
_IMMUTABLE: dict[str, dict[str, Any]] = {
    **{str(name): {f"spec.{field}": None for field in kind.immutable} for name, kind in KINDS.items()},
    "Deployment.apps": _SELECTOR,
    "DaemonSet.apps": _SELECTOR,
    "ReplicaSet.apps": _SELECTOR,
    "StatefulSet.apps": {
        **_SELECTOR,
        "spec.serviceName": "",
        "spec.podManagementPolicy": "OrderedReady",
        "spec.volumeClaimTemplates": None,
    },
    "Job.batch": {**_SELECTOR, "spec.template": None, "spec.completionMode": "NonIndexed"},
    "Service": {"spec.clusterIP": _ASSIGNED},
    "PersistentVolumeClaim": {
        "spec.accessModes": None,
        "spec.selector": None,
        "spec.storageClassName": _ASSIGNED,
        "spec.volumeMode": "Filesystem",
        "spec.volumeName": _ASSIGNED,
    },
    "PersistentVolume": {
        "spec.volumeMode": "Filesystem",
        "spec.csi.driver": None,
        "spec.csi.volumeHandle": None,
    },
    "ResourceQuota": {"spec.scopes": None},
    "Secret": {"type": "Opaque"},
    "RoleBinding.rbac.authorization.k8s.io": _BINDING,
    "ClusterRoleBinding.rbac.authorization.k8s.io": _BINDING,
    "StorageClass.storage.k8s.io": {
        "provisioner": None,
        "parameters": {},
        "reclaimPolicy": "Delete",
        "volumeBindingMode": "Immediate",
    },
    "PriorityClass.scheduling.k8s.io": {"value": 0, "preemptionPolicy": "PreemptLowerPriority"},
    "IngressClass.networking.k8s.io": {"spec.controller": None},
    "CustomResourceDefinition.apiextensions.k8s.io": {"spec.scope": None, "spec.names.kind": None},
}
_SEALED = {"data": {}, "binaryData": {}, "immutable": False}  # a ConfigMap or Secret marked `immutable`


def immutable_changes(key: Key, before: Object, after: Object) -> Iterator[str]:
    """The names of the immutable fields that differ."""
    kind = str(key.group_kind)
    fields = _IMMUTABLE.get(kind, {})
    if kind in ("ConfigMap", "Secret") and before.get("immutable") is True:
        fields = fields | _SEALED
    for name, default in fields.items():
        path = tuple(name.split("."))
        old, new = (default if (value := dig(obj, *path)) is None else value for obj in (before, after))
        if _differs(Field(path, old, new)):
            yield name


def _differs(field: Field) -> bool:
    if field.before is _ASSIGNED or field.after is _ASSIGNED:
        return str(field.after) == "None"  # a Service that has an address cannot become headless
    return any(differences(field.before, field.after, field.path))
