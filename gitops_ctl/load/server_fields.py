"""Drops what a cluster or this tool writes on an object, so that `kubectl get -o yaml` output works."""

from typing import Any

from gitops_ctl.api.kinds import FINALIZER_PREFIXES
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object

_METADATA = {
    *("uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "generateName"),
    "ownerReferences",  # a UID from another cluster would have the object garbage-collected
}
_WRITTEN = {
    "labels": {well_known.SYNC},
    "annotations": {
        *(
            well_known.APPLIED,
            well_known.STILL_DECLARED,
            well_known.IDENTITY,
            well_known.IGNORE,
            well_known.HOOK_RUN,
            well_known.CLEANUP_BY,
            well_known.CLEANUP_RESULT,
            well_known.APP,
            well_known.CONTENT,
            well_known.CONFIG_DIGEST,
            well_known.BINDINGS,
            well_known.TARGET_API,
        ),
        *(well_known.SUSPENDED, well_known.APPROVED, well_known.POLL_REQUESTED),
        well_known.LAST_APPLIED,
        well_known.AWAITS,
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/bound-by-controller",
    },
}
_FINALIZERS = ("kubernetes.io/", *FINALIZER_PREFIXES)


def declared_part(obj: Object, namespace: str) -> Object:
    """The object without those fields, in this namespace or in none."""
    metadata = {name: value for name, value in obj["metadata"].items() if name not in _METADATA}
    metadata["namespace"] = namespace
    if len(metadata) > 2:
        _drop_written(metadata, exported="uid" in obj["metadata"])
    if not namespace:
        metadata.pop("namespace", None)
    declared = {**obj, "metadata": metadata}
    declared.pop("status", None)
    if type(spec := obj.get("spec")) is dict and obj["apiVersion"] in ("apps/v1", "batch/v1"):
        declared["spec"] = _without_timestamps(spec)
    return declared


def _drop_written(metadata: dict[str, Any], *, exported: bool) -> None:
    for field, written in _WRITTEN.items():
        if isinstance(found := metadata.get(field), dict):
            metadata[field] = {
                name: value
                for name, value in found.items()
                if name not in written and (name, value) != (well_known.MANAGED_BY, well_known.TOOL)
            }
    # Declared in Git, a controller's finalizer would be put back each time that it lets go.
    if isinstance(found := metadata.get("finalizers"), list):
        metadata["finalizers"] = [
            each for each in found if not (exported or str(each).startswith(_FINALIZERS))
        ]
    for field in ("labels", "annotations", "finalizers"):
        if metadata.get(field) in (None, {}, []):
            metadata.pop(field, None)


def _without_timestamps(spec: dict[str, Any]) -> dict[str, Any]:
    """Before 1.34, kubectl prints `creationTimestamp: null` in every template."""
    spec = dict(spec)
    for field in ("template", "jobTemplate"):
        if isinstance(found := spec.get(field), dict):
            template = spec[field] = dict(found)
            if isinstance(metadata := template.get("metadata"), dict):
                template["metadata"] = {
                    name: each for name, each in metadata.items() if name not in _METADATA
                }
            if field == "jobTemplate" and isinstance(template.get("spec"), dict):
                template["spec"] = _without_timestamps(template["spec"])
    return spec
