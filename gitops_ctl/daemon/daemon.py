"""The daemon: stand by, lead while the Lease is ours, and start over after any fault."""

import asyncio
import gc
import logging
import time
from contextlib import suppress

from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.manager import ControllerManager
from gitops_ctl.daemon.metrics import Metrics
from gitops_ctl.daemon.poller import GitPoller, Polled
from gitops_ctl.git.remote import CommitSource
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import MERGE_PATCH, Client
from gitops_ctl.kube.connection import describe
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.lease import Lease
from gitops_ctl.model import well_known
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.leader_election import DAEMON, Leases, first_of, open_leases
from gitops_ctl.status.cluster_check import check_cluster, record_path
from gitops_ctl.sync.components import open_components
from gitops_ctl.sync.options import Options
from gitops_ctl.sync.reconciler import SyncReconciler

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_COLLECT_SECONDS = 120
_REFUSED_RETRY_SECONDS = 5  # as for a missing permission, which takes a person to add
_RELAY_SECONDS = 5  # GitHub waits ten for our answer


class Daemon:
    def __init__(
        self, client: Client, source: CommitSource, cluster: str | None, interval: float, options: Options
    ) -> None:
        self._events = EventStream()  # outlives a term as leader
        self.metrics = Metrics(self._events)
        self.unready = "starting"  # why, or empty
        self._client = client
        self._poller = GitPoller(source, cluster, interval, self._events)
        self._options = options
        self._discovery = Discovery(client)  # outlives a term, to know what a restarting server leaves out
        self._leading: SyncReconciler | None = None
        self._started_revision = ""  # by the last leader
        self._events.subscribe(Change, _log_change)
        self._events.subscribe(Polled, self._note_poll)

    async def run(self) -> None:
        log.info("following %s for %s", self._options.source, describe(self._client))
        settings = await self._poller.first_settings()
        # The same Leases for every term: after an outage we know them for ours, and need not wait them out.
        async with open_leases(
            self._client, str(settings.name), DAEMON, self._options.lease_seconds
        ) as leases:
            await first_of(self._poller.run(), self._serve(settings, leases), _collect_garbage())

    async def on_push(self) -> None:
        """A Service sends a push to either replica, so a standby passes it on to the leader."""
        self._poller.poke()
        if not self._leading and (settings := self._poller.settings):
            path = record_path(settings)
            patch = {"metadata": {"annotations": {well_known.POLL_REQUESTED: str(time.time())}}}
            with suppress(ApiError, TimeoutError):  # the leader polls anyway
                async with asyncio.timeout(_RELAY_SECONDS):
                    await self._client.request("PATCH", path, patch, content_type=MERGE_PATCH)

    async def _serve(self, settings: Settings, leases: Leases) -> None:
        while True:
            try:
                await self._stand_by(settings, leases)
                await first_of(leases.sync.keep(), self._lead(settings, leases))
                self.unready, pause = "lost the Lease", 0
                log.warning("lost the Lease %s, and stopped writing", leases.sync.name)
            except ApiError as error:
                if is_new := str(error) != self.unready:
                    log.error("%s", error)
                self.unready = str(error)
                pause = _RETRY_SECONDS if is_new or error.retryable else _REFUSED_RETRY_SECONDS
            await leases.release()
            await asyncio.sleep(pause)

    async def _stand_by(self, settings: Settings, leases: Leases) -> None:
        await check_cluster(self._client, settings)
        if not await leases.sync.try_acquire():
            log.info("standing by: %s leads", " ".join(leases.sync.holder.split()[:2]))
            self.unready = ""
            # A leader that dies leaves both Leases, and a term counts from when we first see it.
            await first_of(_acquire(leases.sync), leases.controllers.observe())

    async def _lead(self, settings: Settings, leases: Leases) -> None:
        poller = self._poller
        (_, recorded), _, _ = await asyncio.gather(
            check_cluster(self._client, settings), self._discovery.refresh(), poller.catch_up()
        )
        self._started_revision = recorded.get("startedRevision", "")
        async with open_components(
            self._client, self._discovery, settings, leases, self._options, self._events
        ) as parts:

            def notice_push(key: Key, old: Object | None, new: Object | None) -> None:
                if key == parts.sync.key and old and new and _last_push(old) != _last_push(new):
                    poller.poke()

            parts.cache.subscribe(notice_push)
            await parts.sync.start()
            parts.cache.follow()
            # Before any work, so that no commit is pruned or reported ahead of its children.
            await leases.controllers.try_acquire()
            log.info("leading the sync %s", settings.name)
            self._leading, self.unready = parts.sync, ""
            try:
                with self.metrics.leading(parts.workers.queue):
                    self._hand_over_news(parts.sync)
                    await first_of(
                        _control(parts.controllers, leases.controllers),
                        parts.workers.queue.run(),
                        _check(parts.cache),
                    )
            finally:
                self._leading = None

    def _note_poll(self, polled: Polled) -> None:
        if polled.is_news and self._leading:
            self._hand_over_news(self._leading)

    def _hand_over_news(self, sync: SyncReconciler) -> None:
        commit, error = self._poller.commit, self._poller.error
        # With Git down, our commit may be older than the last leader's: applying it would roll back.
        if commit and (not error or commit.revision == self._started_revision):
            sync.take(commit)
        sync.note_source_error(error)


def _last_push(record: Object) -> str | None:
    return well_known.annotation(record, well_known.POLL_REQUESTED)


async def _acquire(lease: Lease) -> None:
    while not await lease.try_acquire():
        await lease.wait_for_turn()


async def _control(manager: ControllerManager, lease: Lease) -> None:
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
            await _acquire(lease)
        except ApiError as error:
            if not error.retryable:
                raise
            await asyncio.sleep(_RETRY_SECONDS)


async def _check(cache: Cache) -> None:
    while True:
        await asyncio.sleep(5)
        cache.check()


async def _collect_garbage() -> None:
    """Each ended watch leaves a few cycles: too few to ever start the collector, which the CLI slows down."""
    while True:
        await asyncio.sleep(_COLLECT_SECONDS)
        gc.collect()


def _log_change(change: Change) -> None:
    if change.action is not Action.UNCHANGED:
        level = {Action.FAILED: logging.ERROR, Action.HELD: logging.WARNING}.get(change.action, logging.INFO)
        fields = {"object": str(change.key), "action": str(change.action), "drift": change.drift}
        log.log(level, "%s", change, extra=fields)
