"""The two Leases under which a process writes: its sync's, and the cluster's one for controllers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.lease import Lease
from gitops_ctl.model.diagnostics import Fatal

log = logging.getLogger(__name__)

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
async def open_leases(client: Client, sync: str, role: str, seconds: float) -> AsyncIterator[Leases]:
    names = (sync_lease_name(sync), CONTROLLERS_LEASE)
    leases = Leases(*(Lease(client, name, role, seconds) for name in names))
    try:
        yield leases
    finally:
        await leases.release()


async def acquire_unless_daemon(lease: Lease, *, trust_its_clock: bool) -> bool:
    """Waits for another single pass, or for a dead holder's term to end. False if a live daemon has it.

    A daemon's last renewal time tells at once that it lives. Without `trust_its_clock`, as for a daemon that
    was just stopped, only its next renewal does.
    """
    while not await lease.try_acquire():
        is_daemon = lease.holder.startswith(DAEMON)
        if is_daemon and trust_its_clock and lease.holder_is_active():
            return False
        log.info("waiting for the Lease %s", lease.name)
        await lease.wait_for_turn(or_renewal=is_daemon)
        if lease.holder.startswith(DAEMON) and not lease.has_expired():
            return False
    return True


async def keep_or_fail(lease: Lease, advice: str) -> None:
    await lease.keep()
    raise Fatal(f"lost the Lease {lease.name}, and stopped writing: {advice}")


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
