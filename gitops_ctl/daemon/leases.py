"""Waiting for a Lease, and running the controllers for as long as theirs is ours."""

import asyncio
import logging

from gitops_ctl.controllers.manager import ControllerManager
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.lease import Lease

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
_CHECK_SECONDS = 5


async def acquire(lease: Lease, *, give_way_seconds: float = 0) -> None:
    """With `give_way_seconds`, another candidate that is waiting too gets the Lease first."""
    while not await lease.try_acquire():
        await lease.wait_for_turn()
        await asyncio.sleep(give_way_seconds)


async def run_controllers(manager: ControllerManager, lease: Lease) -> None:
    """Runs the cluster's controllers whenever no other sync does."""
    if not lease.held():
        manager.switch(False)
    while True:
        if lease.held():
            log.info("running the controllers")
            manager.switch(True)
            await lease.keep()
            manager.switch(False)
            log.warning("lost the Lease %s, and stopped the controllers", lease.name)
        try:
            await acquire(lease)
        except ApiError as error:
            if not error.retryable:
                raise
            await asyncio.sleep(RETRY_SECONDS)


async def check_watches(cache: Cache) -> None:
    """Raises what has ended a watch."""
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        cache.check()
