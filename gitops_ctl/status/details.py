"""One object in full: its manifest, its conditions and a pod's log. A Secret's values are never shown."""

import asyncio
from contextlib import suppress

import msgspec

from gitops_ctl.api.names import DNS_LABEL
from gitops_ctl.apply.ownership import controller_of, entries
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CONFIG_MAP, POD, SECRET
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.model.redaction import MASK
from gitops_ctl.status.collect import Collector
from gitops_ctl.status.pods import typed_pod
from gitops_ctl.status.tree import ObjectTree
from gitops_ctl.yamlio.writer import dump

_FETCH_SECONDS = 5
_LOG_LINES = 500
_LOG_BYTES = 1 << 20
_PUBLIC_ON_A_SECRET = (well_known.APP, well_known.ADOPT, well_known.PRUNE, well_known.REPLACE)


class Condition(msgspec.Struct):
    type: str
    status: str
    reason: str
    message: str
    since: str


async def find_object(collector: Collector, name: str) -> Object | None:
    """An object of the tree, or a pod, by its name as KIND[.GROUP]/[NAMESPACE/]NAME."""
    if key := collector.tree.find(name):
        return collector.cache.get(key)
    match name.split("/"):
        case [POD.kind, namespace, pod] if collector.scope.namespace in ("", namespace):
            resource = collector.discovery.find(POD)
            if resource and DNS_LABEL.fullmatch(namespace):
                found = await collector.queries.list(
                    resource.path(namespace), fieldSelector=f"metadata.name={pod}"
                )
                return next(map(typed_pod, found), None)
    return None


async def manifest(collector: Collector, obj: Object) -> str:
    key = Key.of(obj)
    if key.group_kind == CONFIG_MAP and (resource := collector.discovery.find(CONFIG_MAP)):
        with suppress(ApiError, TimeoutError):  # then the metadata in the cache is shown
            async with asyncio.timeout(_FETCH_SECONDS):
                obj = await collector.client.get(resource.path(key.namespace, key.name)) or obj
    return dump([visible(obj)])


def visible(obj: Object) -> Object:
    """Without field managers, and without anything that can hold a Secret's value."""
    is_secret = Key.of(obj).group_kind == SECRET
    meta = {name: value for name, value in obj["metadata"].items() if name != "managedFields"}
    if "annotations" in meta:
        # Other tools keep a copy of the whole object, or a digest of it, in an annotation.
        meta["annotations"] = {
            name: MASK
            if name == well_known.LAST_APPLIED or (is_secret and name not in _PUBLIC_ON_A_SECRET)
            else value
            for name, value in meta["annotations"].items()
        }
    if not is_secret:
        return {**obj, "metadata": meta}
    fields = (
        each.get("fieldsV1", {}).get(part, {}) for each in entries(obj) for part in ("f:data", "f:stringData")
    )
    data = {name.removeprefix("f:"): MASK for names in fields for name in names if name != "."}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": meta, "data": data}


def conditions(obj: Object) -> list[Condition]:
    """Some custom kinds have conditions of another shape, which are left out."""
    found = dig(obj, "status", "conditions")
    parts = ("type", "status", "reason", "message", "lastTransitionTime")
    return [
        Condition(*(str(each.get(part) or "") for part in parts))
        for each in (found if isinstance(found, list) else ())
        if isinstance(each, dict)
    ]


def containers(obj: Object) -> list[str]:
    """The names of a pod's containers, the main one first. Empty for any other object."""
    if Key.of(obj).group_kind != POD:
        return []
    return [each["name"] for part in ("containers", "initContainers") for each in obj["spec"].get(part, ())]


async def recent_log(client: Client, pod: Key, container: str, *, previous: bool) -> str:
    params = {
        "container": container,
        "previous": str(previous).lower(),
        "tailLines": str(_LOG_LINES),
        "limitBytes": str(_LOG_BYTES),
    }
    return await client.text(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/log", params)


def workload_of(tree: ObjectTree, pod: Object) -> Key | None:
    """The object in the tree that runs this pod."""
    owner = controller_of(pod)
    if owner is None:
        return None
    kind, name = owner["kind"], owner["name"]
    if kind == "ReplicaSet":
        kind, name = "Deployment", name.rpartition("-")[0]
    return tree.find(f"{kind}/{pod['metadata']['namespace']}/{name}")
