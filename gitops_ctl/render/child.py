"""The type, name and labels that every rendered child has."""

from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object


def child(key: Key, labels: dict[str, str] | None = None, version: str = "v1", **fields: object) -> Object:
    metadata: Object = {"name": key.name, "namespace": key.namespace} if key.namespace else {"name": key.name}
    metadata["labels"] = {**(labels or {}), well_known.MANAGED_BY: well_known.TOOL}
    api_version = f"{key.group}/{version}" if key.group else version
    return {"apiVersion": api_version, "kind": key.kind, "metadata": metadata, **fields}
