"""Lists what deleting a Namespace would delete."""

import asyncio
from collections.abc import Callable
from functools import reduce

from gitops_ctl.api import git_sync
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import VOLUME_CLAIM
from gitops_ctl.model.deletion import HoldCode, is_in_every_namespace
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, owner_references, uid
from gitops_ctl.prune.guards.guard import NAMESPACES_LISTED_SINGLY, Evidence
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.impact import Fates, Impact, objections
from gitops_ctl.runtime.batcher import Batcher

_CONTROLLER_MANAGERS = ("kube-controller-manager", "k3s", "kubelite")  # by the name of the program
_GATHER_SECONDS = 0.2  # teams that one commit removes reach their finalizers one by one
_EVENTS = {("", "Event"), ("events.k8s.io", "Event")}


class NamespaceGuard:
    """The policy's verdict on a Namespace alone, for TeamNamespaces' finalizers, which share their lists."""

    def __init__(self, writer: Writer, step_aside: Callable[[], None]) -> None:
        self._writer = writer
        self._step_aside = step_aside
        self._asking = 0
        self._batcher = Batcher(self._inspect, gather_seconds=_GATHER_SECONDS)

    async def verdict(self, namespace: Object, fates: Fates) -> Hold | None:
        self._asking += 1
        try:
            # So many teams get lists of the whole cluster. Freeing the worker lets all the others share them.
            if self._asking > NAMESPACES_LISTED_SINGLY:
                self._step_aside()
            found = (await self._batcher.ask(namespace))[uid(namespace)]
        finally:
            self._asking -= 1
        if isinstance(found, BaseException):
            raise found
        holds = objections(found, fates)
        return reduce(Hold.joined, holds) if holds else None

    async def _inspect(self, namespaces: list[Object]) -> dict[str, Impact | BaseException]:
        evidence = Evidence(self._writer, namespaces=len(namespaces))
        impacts = await asyncio.gather(
            *(impact(each, evidence) for each in namespaces), return_exceptions=True
        )
        return dict(zip(map(uid, namespaces), impacts, strict=True))


async def impact(namespace: Object, evidence: Evidence) -> Impact:
    found, gaps = await _contents(namespace["metadata"]["name"], evidence)
    contents: list[Object] = []
    by_products: list[Object] = []
    for obj in found:
        (by_products if _is_by_product(obj, evidence) else contents).append(obj)
    holds = [Hold(f"its contents cannot be listed: {gap}", code=HoldCode.CANNOT_INSPECT) for gap in gaps[:1]]
    return Impact(namespace, contents, by_products, holds=holds)


async def _contents(namespace: str, evidence: Evidence) -> tuple[list[Object], list[str]]:
    """The objects that can be listed in the namespace, and the reasons why there may be more."""
    await evidence.discover()
    discovery = evidence.writer.discovery
    gaps = [f"the API {group} is down" for group in sorted(discovery.unavailable)]
    lists = (
        evidence.all(each.group_kind, namespace)
        for each in discovery
        if each.namespaced and {"list", "delete"} <= {*each.verbs} and each.group_kind not in _EVENTS
    )
    contents: list[Object] = []
    for listed in await asyncio.gather(*lists, return_exceptions=True):
        if isinstance(listed, ApiError) and not listed.retryable:
            gaps.append(str(listed))
        elif isinstance(listed, BaseException):
            raise listed
        else:  # an object deleted with --cascade=orphan counts, because its dependents stay
            contents += (each for each in listed if not is_terminating(each) or "orphan" in finalizers(each))
    return contents, gaps


def _is_by_product(obj: Object, evidence: Evidence) -> bool:
    key = Key.of(obj)
    if key.group_kind == VOLUME_CLAIM:
        return False
    if is_in_every_namespace(key):
        return True
    if key.group == git_sync.KIND.group:  # this tool's own records
        return True
    if key.group_kind == ("", "Endpoints"):  # the one child of a Service that has no owner reference
        return all(entry.get("manager") in _CONTROLLER_MANAGERS for entry in ownership.entries(obj))
    # An owner in the same namespace is judged in the object's place. If the owner is gone, it is garbage.
    kinds = [ownership.owner_key(reference, "").group_kind for reference in owner_references(obj)]
    resources = [evidence.writer.discovery.find(kind) for kind in kinds]
    return bool(resources) and all(resource and resource.namespaced for resource in resources)
