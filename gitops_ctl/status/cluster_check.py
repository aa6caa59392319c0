"""Making sure that a connection leads to the cluster that the repo means."""

import asyncio

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import describe
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object


def git_sync_path(settings: Settings) -> str:
    """The API path of the sync's GitSync, which needs no discovery."""
    return f"/apis/{GIT_SYNC.api_version}/{GIT_SYNC.plural}/{settings.name}"


def check_context(client: Client, settings: Settings) -> None:
    """Refuses a kubeconfig context that gitops.yaml rules out. Makes no request."""
    if settings.context and client.context and client.context != settings.context:
        subject = f"the cluster {settings.cluster}" if settings.cluster else "this repo's cluster"
        raise Fatal(
            f"{subject} is at context {settings.context}, not {client.context}: "
            f"pass --context {settings.context}"
        )
    for name, other in settings.clusters.items() if settings.cluster else ():
        if not settings.context and client.context and other.context == client.context:
            raise Fatal(
                f"the context {client.context} is that of the cluster {name}, not {settings.cluster}: "
                "check --cluster and --context"
            )


async def check_cluster(client: Client, settings: Settings) -> tuple[Discovery, Object]:
    """Refuses a cluster that the settings do not mean. Returns its discovery and the GitSync's status."""
    check_context(client, settings)
    discovery = Discovery(client)
    git_sync, _ = await asyncio.gather(client.get(git_sync_path(settings)), discovery.refresh())
    status: Object = (git_sync or {}).get("status", {})
    if status.get("cluster", settings.cluster) != settings.cluster:
        raise Fatal(
            f"{describe(client)} is the cluster {status['cluster']} of this sync, not "
            f"{settings.cluster or 'an unnamed one'}: check --cluster and --context"
        )
    return discovery, status
