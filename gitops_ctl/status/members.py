"""Connecting for a command that a member of a team may run, with no rights outside one namespace."""

from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.status.choice import discover


async def discover_as_member(client: Client, settings: Settings) -> Discovery:
    """As `discover`. For a caller who may not read the GitSync, only the context is checked."""
    try:
        return await discover(client, settings)
    except ApiError as error:
        if error.code != 403:
            raise
    discovery = Discovery(client)
    await discovery.refresh()
    return discovery
