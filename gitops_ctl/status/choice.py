"""Which sync a command means: the one that it names, the checkout's, or the cluster's only one."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import SETTINGS_FILE, Settings, read_settings
from gitops_ctl.config.settings_check import settings_problems
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import Address, connect, describe, open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.diagnostics import Fatal, InvalidRepo
from gitops_ctl.status.cluster_check import check_cluster, check_context

log = logging.getLogger(__name__)


def chosen_settings(
    root: Path, name: str | None, cluster: str | None, *, any_cluster: bool = False
) -> Settings:
    """The settings of the chosen sync. Their `name` is None if neither --name nor a checkout gives one."""
    if name is not None:
        for problem in settings_problems({"name": name}):
            raise Fatal(f"--name: {problem.message}")
        return Settings(name=name, cluster=cluster)
    try:
        settings = read_settings(WorkingTree(root))
    except InvalidRepo as invalid:
        raise Fatal(f"{invalid}\nFix {SETTINGS_FILE}, or name the sync with --name.") from None
    return settings if any_cluster and cluster is None else settings.for_cluster(cluster)


def only_sync(settings: Settings, present: Collection[str]) -> str | None:
    if settings.name is None and len(present) > 1:
        raise Fatal(f"this cluster has several syncs: choose one with --name ({', '.join(sorted(present))})")
    return settings.name or next(iter(present), None)


async def discover(client: Client, settings: Settings) -> Discovery:
    """Reads what the server serves. Refuses a cluster or a context that the settings rule out."""
    if settings.name and settings.cluster:
        return (await check_cluster(client, settings))[0]
    check_context(client, settings)
    discovery = Discovery(client)
    await discovery.refresh()
    return discovery


@asynccontextmanager
async def open_writer(
    address: Address, settings: Settings, find: Callable[[Client, Settings], Awaitable[Discovery]] = discover
) -> AsyncIterator[Writer]:
    async with connect(address) as client:
        log.info("using %s", describe(client))
        discovery = await find(client, settings)
        async with open_cache(client, discovery) as cache:
            yield Writer(client, discovery, cache)
