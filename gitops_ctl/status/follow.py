"""Collecting a status again whenever the cluster changes, and noticing when the cluster is lost."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.connection import Address
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.timestamps import timestamp
from gitops_ctl.status.collect import Collector, open_collector
from gitops_ctl.status.model import ClusterStatus
from gitops_ctl.status.scope import ScopeOptions, probe

_PROBE_SECONDS = 2
_PROBE_TIMEOUT = 5
_LEAST_PAUSE = 0.1


class Outage(NamedTuple):
    cause: str
    since: str


Show = Callable[[ClusterStatus, Outage | None], None]
"""Told each status. During an outage, the status is the last one that could be read."""


async def watch_status(
    address: Address, settings: Settings, options: ScopeOptions, show: Callable[[ClusterStatus], None]
) -> None:
    """Shows each status that differs from the one before. An outage is a status with only a note."""
    last: ClusterStatus | None = None

    def show_if_new(status: ClusterStatus, outage: Outage | None) -> None:
        nonlocal last
        if outage:
            status = ClusterStatus(False, [], [], [outage.cause])
        if status != last:
            show(last := status)

    async with open_collector(address, settings, options) as collector:
        await follow(collector, show_if_new)


async def follow(collector: Collector, show: Show) -> None:
    """Runs until it is cancelled. Raises if the first status cannot be read."""
    changed = asyncio.Event()
    collector.cache.subscribe(lambda *_: changed.set())
    collector.queries.follow(changed.set)
    collector.cache.follow()
    status = await collector.collect()
    outage: Outage | None = None
    show(status, outage)

    async def collect_on_change() -> None:
        nonlocal status
        while await changed.wait():
            changed.clear()
            started = time.process_time()
            try:
                status = await collector.collect()
            except ApiError as error:  # a kind that is new to the repo could not be listed
                show(status, outage or Outage(str(error), timestamp()))
                await asyncio.sleep(_PROBE_SECONDS)
                changed.set()
                continue
            show(status, outage)
            # The pause keeps this process under half a core, however busy the cluster is.
            await asyncio.sleep(max(_LEAST_PAUSE, time.process_time() - started))

    # A watch on a connection that went silent looks like a quiet cluster, so the server is also asked.
    collecting = asyncio.create_task(collect_on_change())
    try:
        while not (await asyncio.wait([collecting], timeout=_PROBE_SECONDS))[0]:
            collector.cache.check()
            cause = await _probe(collector, changed)
            if cause != (outage and outage.cause):
                outage = Outage(cause, outage.since if outage else timestamp()) if cause else None
                show(status, outage)
        collecting.result()
    finally:
        collecting.cancel()


async def _probe(collector: Collector, changed: asyncio.Event) -> str | None:
    """Why the cluster cannot be read, if it cannot."""
    try:
        async with asyncio.timeout(_PROBE_TIMEOUT):
            await probe(collector.client, collector.scope.namespace)
            if await collector.reread_leases():
                changed.set()
    except ApiError as error:
        return str(error)
    except TimeoutError:
        return f"the API server at {collector.client.server} does not answer"
    return None
