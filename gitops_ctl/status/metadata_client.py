"""Looking at a cluster without touching it, and without fetching what a Secret holds."""

from collections.abc import AsyncGenerator, Mapping

from gitops_ctl.kube.client import JSON, METADATA, METADATA_LIST, Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.lease import LEASES, NAMESPACE, Lease
from gitops_ctl.model.identity import Object

# Their health is in their metadata, while the rest is secret or large.
_METADATA_ONLY = ("/api/v1/secrets", "/api/v1/configmaps")
_PODS_READ = 20


class MetadataClient(Client):
    async def list_all(
        self, path: str, params: Mapping[str, str], *, accept: str = JSON
    ) -> tuple[list[Object], str]:
        return await super().list_all(
            path, params, accept=METADATA_LIST if path in _METADATA_ONLY else accept
        )

    def watch(
        self, path: str, params: Mapping[str, str], version: str, *, accept: str = JSON
    ) -> AsyncGenerator[tuple[str, Object]]:
        return super().watch(path, params, version, accept=METADATA if path in _METADATA_ONLY else accept)


class SeenLease(Lease):
    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client, name, "onlooker", 0)

    async def host(self) -> str | None:
        """Where its holder runs. Empty if it has none, and None if we may not know."""
        try:
            self._see(await self._client.get(LEASES.path(NAMESPACE, self.name)))
        except ApiError as error:
            if error.code != 403:
                raise
            return None
        return self.holder.split()[:2][-1] if self.holder and self.holder_is_active() else ""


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
