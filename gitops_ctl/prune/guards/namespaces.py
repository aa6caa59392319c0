"""Deleting a Namespace deletes all that is in it, so one that holds anything of anyone's is held."""

import asyncio

from gitops_ctl.apply import ownership
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import NAMESPACE, VOLUME_CLAIM
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, owner_references
from gitops_ctl.prune.guards.guard import Evidence, Hold, some_of

_PUT_THERE_BY_KUBERNETES = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
_CONTROLLER_MANAGERS = ("kube-controller-manager", "k3s", "kubelite")  # by the name of the program
_EVENTS = {("", "Event"), ("events.k8s.io", "Event")}


async def guard(obj: Object, evidence: Evidence) -> Hold | None:
    if Key.of(obj).group_kind != NAMESPACE:
        return None
    contents, gaps = await _contents(obj["metadata"]["name"], evidence)
    if veto := evidence.veto(contents):
        return veto
    reasons = [f"its contents cannot be listed: {gaps[0]}"] if gaps else []
    if precious := [each for each in contents if _is_precious(each, evidence)]:
        reasons.insert(0, f"it holds {some_of(precious)}")
    return Hold("; ".join(reasons)) if reasons else None


async def _contents(namespace: str, evidence: Evidence) -> tuple[list[Object], list[str]]:
    """All that can be seen in it, and why there may be more."""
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
        else:  # what is deleted with --cascade=orphan still stands for its dependents
            contents += (each for each in listed if not is_terminating(each) or "orphan" in finalizers(each))
    return contents, gaps


def _is_precious(obj: Object, evidence: Evidence) -> bool:
    key = Key.of(obj)
    if key.group_kind == VOLUME_CLAIM:
        return not (evidence.is_going(obj) and evidence.is_approved(key))
    if evidence.is_going(obj) or (not key.group and (key.kind, key.name) in _PUT_THERE_BY_KUBERNETES):
        return False
    if key.group_kind == ("", "Endpoints"):  # the one child of a Service that has no owner reference
        return any(entry.get("manager") not in _CONTROLLER_MANAGERS for entry in ownership.entries(obj))
    # With an owner in the namespace, that owner is judged instead; or it is gone, and this is garbage.
    kinds = [ownership.owner_key(reference, "").group_kind for reference in owner_references(obj)]
    resources = [evidence.writer.discovery.find(kind) for kind in kinds]
    return not resources or not all(resource and resource.namespaced for resource in resources)
