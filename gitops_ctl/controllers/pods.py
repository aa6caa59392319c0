"""Why a workload's pods are not ready, which only the pods themselves say."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from gitops_ctl.apply.health import condition, has_finished, is_observed
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.model.redaction import masked_for

_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 30.0
_LOOKS_A_SECOND = 20  # for all sites together


def pod_cause(pod: Object) -> str:
    """Such as `ImagePullBackOff: Back-off pulling image`. Empty if the pod is well, or is only starting."""
    return next(_causes(pod.get("status", {})), "")


def _causes(status: Object) -> Iterator[str]:
    for each in status.get("conditions", ()):
        if each["type"] == "PodScheduled" and each["status"] == "False" and "reason" in each:
            yield f"{each['reason']}: {each.get('message', 'no node is chosen')}"
    if status.get("phase") == "Failed" and status.get("reason"):
        yield f"{status['reason']}: {status.get('message', 'the pod failed')}"
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if container.get("ready"):
            continue
        state = container.get("state", {})
        waiting, ended = state.get("waiting", {}), state.get("terminated")
        # The kubelet's own text for a crash loop has a delay that keeps changing, and no exit code.
        ended = ended or container.get("lastState", {}).get("terminated")
        if waiting.get("message") and not (ended and waiting.get("reason") == "CrashLoopBackOff"):
            yield f"{waiting.get('reason')}: {waiting['message']}"
        elif ended and (ended["exitCode"] or waiting.get("reason") == "CrashLoopBackOff"):
            reason = "CrashLoopBackOff" if waiting or container.get("restartCount") else ended.get("reason")
            killed = " (OOMKilled)" if ended.get("reason") == "OOMKilled" != reason else ""
            exited = f"container {container['name']} exited with {ended['exitCode']}"
            yield f"{reason or 'Error'}: {exited}{killed}"


def failing_probe(pod: Object) -> str:
    """Names a container that runs but is not ready, which may also be one that is still starting."""
    for container in pod.get("status", {}).get("containerStatuses", ()):
        if "running" in container.get("state", {}) and not container.get("ready"):
            probe = "readiness" if container.get("started", True) else "startup"
            return f"container {container['name']} is running, but has not passed its {probe} probe"
    return ""


async def pod_problem(client: Client, workload: Object) -> str:
    """The cause of the workload's newest pod that has one. Empty if the caller may not list pods."""
    labels = workload["spec"].get("selector", {}).get("matchLabels")
    if not labels:
        return ""
    path = f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods"
    selector = ",".join(f"{name}={value}" for name, value in labels.items())
    try:
        # Version 0 is answered from the server's cache. All pods are read, as a rollout has few bad ones.
        page = await client.request("GET", path, params={"labelSelector": selector, "resourceVersion": "0"})
    except ApiError as error:
        if error.code != 403:
            raise
        return ""
    pods = [pod for pod in page.get("items") or () if not is_terminating(pod)]
    pods.sort(key=lambda pod: pod["metadata"].get("creationTimestamp", ""), reverse=True)
    return next(filter(None, (*map(pod_cause, pods), *map(failing_probe, pods))), "")


async def _refusal(client: Client, job: Object) -> str:
    """Why a quota or admission refuses a Job's pod. Only an Event says so."""
    path = f"/api/v1/namespaces/{job['metadata']['namespace']}/events"
    selector = f"involvedObject.uid={uid(job)},reason=FailedCreate"
    events = (await client.request("GET", path, params={"fieldSelector": selector})).get("items")
    if not events:
        return ""
    # Each try has another pod name, which would make each look a change of the site's status.
    why = events[-1].get("message", "").rpartition("is forbidden: ")[2]
    return f"FailedCreate: {masked_for(why, job)}"


def _has_pods(workload: Object) -> bool:
    return any(map(workload.get("status", {}).get, ("replicas", "active", "failed")))


@dataclass(slots=True)
class _Inquiry:
    workload: object  # its UID and generation
    due: float
    pause: float = _FIRST_PAUSE
    cause: str = ""
    was_urgent: bool = False


class PodCauses:
    """Looks at the pods of unready sites, at growing intervals. A watch would hold every pod in memory."""

    def __init__(self, client: Client, wake_later: Callable[[Key, float], None]) -> None:
        self._client = client
        self._wake_later = wake_later
        self._inquiries: dict[Key, _Inquiry] = {}

    def forget(self, site: Key) -> None:
        self._inquiries.pop(site, None)

    async def of(self, site: Object, workload: Object, *, at_once: bool) -> str:
        """The latest known cause. A workload that has only just changed is first given time to start."""
        key, now = Key.of(site), time.monotonic()
        identity = (uid(workload), workload["metadata"].get("generation"))
        inquiry = self._inquiries.get(key)
        if inquiry is None or inquiry.workload != identity:
            # After a restart, the cause that the status gives must not vanish for a while.
            was_waiting = (
                not inquiry and is_observed(site) and condition(site, "Ready").get("status") == "False"
            )
            inquiry = self._inquiries[key] = _Inquiry(
                identity, now + (0 if was_waiting else self._spread(_FIRST_PAUSE))
            )
        if not _has_pods(workload) and Key.of(workload).group_kind != JOB:
            return ""  # its status changes with its first pod, and that wakes the site
        if inquiry.was_urgent and has_finished(workload):
            return inquiry.cause  # a failed Job's pods do not change
        if now >= inquiry.due or (at_once and not inquiry.was_urgent):
            with suppress(ApiError):  # the cause is a detail: the rollout's state is reported without it
                look = pod_problem if _has_pods(workload) else _refusal
                inquiry.cause = await look(self._client, workload)
            inquiry.was_urgent = at_once
            inquiry.due = now + self._spread(inquiry.pause)
            inquiry.pause = min(inquiry.pause * 1.5, _LONGEST_PAUSE)
        self._wake_later(key, inquiry.due - now)
        return inquiry.cause

    def _spread(self, pause: float) -> float:
        return max(pause, len(self._inquiries) / _LOOKS_A_SECOND)
