"""Why a workload's pods do not start."""

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Object

_PODS_READ = 20


async def pod_problem(client: Client, workload: Object) -> str:
    """What keeps a pod of the workload from starting, which the workload's own status never says."""
    labels = workload["spec"]["selector"].get("matchLabels")
    if not labels:
        return ""
    params = {
        "labelSelector": ",".join(f"{name}={value}" for name, value in labels.items()),
        "limit": str(_PODS_READ),
    }
    try:
        pods = await client.request(
            "GET", f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods", params=params
        )
    except ApiError as error:
        if error.code != 403:
            raise
        return ""
    for pod in pods.get("items") or ():
        status = pod.get("status", {})
        containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        waits = [each.get("state", {}).get("waiting", {}) for each in containers]
        waits += [each for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable"]
        for wait in waits:
            if wait.get("message"):
                return f"{wait.get('reason')}: {wait['message']}"
    return ""
