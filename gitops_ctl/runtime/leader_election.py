"""The two Leases under which a process writes: its sync's, and the cluster's one for controllers."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.lease import Lease

CONTROLLERS_LEASE = "gitops-ctl-controllers"
DAEMON, ONCE = "daemon", "once"


def sync_lease_name(sync: str) -> str:
    return f"gitops-ctl-sync-{sync}"


class Leases(NamedTuple):
    sync: Lease
    controllers: Lease

    async def release(self) -> None:
        """The controllers' goes first, so that a standby that takes the sync's finds both free."""
        await self.controllers.release()
        await self.sync.release()


@asynccontextmanager
async def open_leases(client: Client, settings: Settings, role: str, seconds: float) -> AsyncIterator[Leases]:
    names = (sync_lease_name(str(settings.name)), CONTROLLERS_LEASE)
    leases = Leases(*(Lease(client, name, role, seconds) for name in names))
    try:
        yield leases
    finally:
        await leases.release()


async def first_of(*work: Coroutine[Any, Any, Any]) -> None:
    """Runs these until one ends, in the way that it ends, and stops the others."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
