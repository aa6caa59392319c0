"""Reads the pod of any built-in workload. Safe on objects that nothing has checked."""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

from gitops_ctl.model.builtin import SECRET, VOLUME_CLAIM
from gitops_ctl.model.diagnostics import FieldPath
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.model.quantity import Quantity, parse
from gitops_ctl.render.pod import CONFIG_REFERENCES

SERVICE_ACCOUNT = GroupKind("", "ServiceAccount")

_TEMPLATE = ("spec", "template")
POD_AT: dict[tuple[str, str], tuple[str, ...]] = {
    ("", "Pod"): (),
    ("", "ReplicationController"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
    **{("apps", kind): _TEMPLATE for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
}
"""For each workload kind, the path of its pod template."""

_REFERENCES = {**CONFIG_REFERENCES, "persistentVolumeClaim": VOLUME_CLAIM}
_NAME_FIELDS = ("name", "secretName", "claimName")


class Use(NamedTuple):
    """One place where a workload names another object."""

    key: Key
    path: FieldPath  # of the name, or of the data key if there is one
    entry: str = ""  # the key in the ConfigMap's or Secret's data
    optional: bool = False


def items(value: Any, *path: str) -> list[tuple[FieldPath, Any]]:
    """Each item of the list at this path, with its own path. Empty if there is no list."""
    if type(value) is not dict or path[0] not in value or type(found := dig(value, *path)) is not list:
        return []
    return [((*path, index), item) for index, item in enumerate(found)]


@lru_cache(maxsize=1024)
def thousandths(amount: Quantity) -> int:
    """A quantity in thousandths, rounded up as the server does. 0 if it is malformed."""
    try:
        return ceil(parse(amount.strip() if isinstance(amount, str) else amount) * 1000)
    except ValueError:
        return 0


def pod_spec(key: Key, obj: Object) -> tuple[FieldPath, Object] | None:
    """The path and content of the workload's pod spec. None for any other object."""
    if (at := POD_AT.get(key.group_kind)) is None or type(spec := dig(obj, *at, "spec")) is not dict:
        return None
    return (*at, "spec"), spec


def containers(pod: Any) -> list[tuple[FieldPath, Object]]:
    """The init containers and then the others, each with its path in the pod spec."""
    return [each for each in items(pod, "initContainers") + items(pod, "containers") if type(each[1]) is dict]


def uses(key: Key, obj: Object) -> Iterator[Use]:
    """Each ConfigMap, Secret, ServiceAccount and claim that the workload's pods name."""
    if (found := pod_spec(key, obj)) is None:
        return
    at, pod = found
    field = "serviceAccountName" if pod.get("serviceAccountName") else "serviceAccount"
    if type(name := pod.get(field)) is str and name:
        yield Use(SERVICE_ACCOUNT.key(key.namespace, name), (*at, field))
    for path, pull in items(pod, "imagePullSecrets"):
        if type(name := dig(pull, "name")) is str and name:
            yield Use(SECRET.key(key.namespace, name), (*at, *path, "name"))
    for path, source in _sources(pod):
        for field, reference in source.items() if type(source) is dict else ():
            if field in _REFERENCES and type(reference) is dict:
                yield from _uses(_REFERENCES[field], key.namespace, (*at, *path, field), reference)


def _sources(pod: Object) -> Iterator[tuple[FieldPath, Any]]:
    for at, container in containers(pod):
        for path, source in items(container, "envFrom"):
            yield (*at, *path), source
        if type(variables := container.get("env")) is list:
            for index, variable in enumerate(variables):
                if type(variable) is dict and "valueFrom" in variable:
                    yield (*at, "env", index, "valueFrom"), variable["valueFrom"]
    for at, volume in items(pod, "volumes"):
        yield at, volume
        for path, source in items(volume, "projected", "sources"):
            yield (*at, *path), source


def _uses(kind: GroupKind, namespace: str, at: FieldPath, reference: Object) -> Iterator[Use]:
    optional = reference.get("optional") is True
    for field in _NAME_FIELDS:
        if type(name := reference.get(field)) is str and name:
            used = kind.key(namespace, name)
            yield Use(used, (*at, field), optional=optional)
            for path, holder in (((), reference), *items(reference, "items")):
                if type(entry := dig(holder, "key")) is str:
                    yield Use(used, (*at, *path, "key"), entry, optional)
