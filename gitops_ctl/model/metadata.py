"""Reading and setting the standard metadata of an object."""

from typing import Any

from gitops_ctl.model.identity import Object


def uid(obj: Object) -> str:
    value: str = obj["metadata"]["uid"]
    return value


def resource_version(obj: Object) -> str:
    value: str = obj["metadata"]["resourceVersion"]
    return value


def labels(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def finalizers(obj: Object) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def owner_references(obj: Object) -> list[Object]:
    return obj["metadata"].get("ownerReferences") or []


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def with_metadata(obj: Object, **metadata: Any) -> Object:
    return {**obj, "metadata": {**obj["metadata"], **metadata}}


def with_finalizer(obj: Object, name: str | None) -> Object:
    if name is None or name in finalizers(obj):
        return obj
    return with_metadata(obj, finalizers=[*finalizers(obj), name])
