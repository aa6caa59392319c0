"""A workload's pods, and why a workload is not ready, which its own status seldom says."""

from contextlib import suppress

from gitops_ctl.apply.health import health
from gitops_ctl.controllers.pods import failing_probe, pod_cause
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import DAEMON_SET, DEPLOYMENT, JOB, STATEFUL_SET
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, labels, owner_references, uid
from gitops_ctl.model.redaction import masked_for
from gitops_ctl.model.wording import counted
from gitops_ctl.status.events import events_of
from gitops_ctl.status.images import images
from gitops_ctl.status.model import Node
from gitops_ctl.status.queries import Queries
from gitops_ctl.status.tree import Explanation

_CREATION_REASONS = ("SuccessfulCreate", "FailedCreate")
WORKLOADS = {DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB}


async def pods_of(queries: Queries, workload: Object) -> list[Node]:
    """Those that are not ready come first. Empty if pods cannot be read."""
    path = f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods"
    try:
        found = await queries.list(path, labelSelector=_label_selector(workload["spec"]["selector"]))
    except ApiError:
        return []
    # An evicted pod lingers long after it was replaced. Only for a Job does a pod that has ended matter.
    current = (pod for pod in found if workload["kind"] == "Job" or pod["status"].get("phase") != "Failed")
    pods = [pod_node(typed_pod(pod)) for pod in current if _is_pod_of(pod, workload)]
    return sorted(pods, key=lambda pod: (not pod.stalled, pod.ready, pod.object))


async def explanation(queries: Queries, workload: Object) -> Explanation:
    pods = await pods_of(queries, workload)
    if stuck := [pod for pod in pods if pod.stalled]:
        return Explanation(stuck[0].message, [pod for pod in pods if not pod.ready])
    if unready := [pod for pod in pods if not pod.ready]:
        return Explanation("", unready)
    # When admission or a quota refuses a pod, only a Deployment says so in its status. Others write an Event.
    if workload["kind"] != "Deployment":
        with suppress(ApiError):
            events = await events_of(queries, workload)
            latest = next((each for each in events if each.reason in _CREATION_REASONS), None)
            if latest and latest.warning:
                return Explanation(f"{latest.reason}: {latest.message}", [])
    return Explanation("", [])


def typed_pod(listed: Object) -> Object:
    """A list leaves the type out of its items."""
    return {"apiVersion": "v1", "kind": "Pod", **listed}


def pod_node(pod: Object) -> Node:
    state = health(pod)
    is_starting = not state.ready and not is_terminating(pod)
    cause = masked_for(pod_cause(pod), pod) if is_starting else ""
    message = cause or (is_starting and failing_probe(pod)) or state.message
    if restarts := sum(each.get("restartCount", 0) for each in pod["status"].get("containerStatuses", ())):
        message += f" ({counted(restarts, 'restart')})"
    return Node(
        str(Key.of(pod)), state.ready, message, stalled=state.stalled or bool(cause), images=images(pod)
    )


def _is_pod_of(pod: Object, workload: Object) -> bool:
    """Selectors can overlap. A Deployment's pod is owned by a ReplicaSet that is named after both."""
    replica_set = f"{workload['metadata']['name']}-{labels(pod).get('pod-template-hash')}"
    return any(
        owner["name"] == replica_set if workload["kind"] == "Deployment" else owner["uid"] == uid(workload)
        for owner in owner_references(pod)
    )


def _label_selector(selector: Object) -> str:
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    return ",".join(
        [
            *(f"{name}={value}" for name, value in selector.get("matchLabels", {}).items()),
            *(
                forms[each["operator"]].format(each["key"], ",".join(each.get("values", ())))
                for each in selector.get("matchExpressions", ())
            ),
        ]
    )
