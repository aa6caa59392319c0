"""The daemon: stand by, lead while the Lease is ours, and start over after any fault."""

import asyncio
import gc
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.config.settings import Settings
from gitops_ctl.daemon.intake import Intake, check_related
from gitops_ctl.daemon.leases import RETRY_SECONDS, acquire, check_watches, run_controllers
from gitops_ctl.daemon.metrics import Metrics
from gitops_ctl.daemon.outbound import Outbound
from gitops_ctl.daemon.poller import GitPoller, Polled
from gitops_ctl.daemon.without_git import recorded_settings, run_only_controllers
from gitops_ctl.git.remote import CommitSource
from gitops_ctl.kube.client import MERGE_PATCH, Client
from gitops_ctl.kube.connection import describe
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.leader_election import DAEMON, Leases, first_of, open_leases
from gitops_ctl.status.cluster_check import check_cluster, git_sync_path
from gitops_ctl.sync.components import open_components
from gitops_ctl.sync.options import Options

log = logging.getLogger(__name__)

_COLLECT_SECONDS = 120
_REFUSED_RETRY_SECONDS = 5  # as for a missing permission, which takes a person to add
_RELAY_SECONDS = 5  # GitHub waits ten for our answer
_GIVE_WAY_SECONDS = 1  # to a replica that has a commit to enforce


class Daemon:
    def __init__(
        self,
        client: Client,
        source: CommitSource,
        cluster: str | None,
        interval: float,
        options: Options,
        outbound: Outbound,
    ) -> None:
        self._events = EventStream()  # outlives a term as leader
        self.metrics = Metrics(self._events)
        self._fault: str | None = None  # empty while all is well; None before it leads or stands by
        self._client = client
        self._cluster = cluster
        self._poller = GitPoller(source, cluster, interval, self._events)
        self._options = options
        self._outbound = outbound
        self._discovery = Discovery(client)  # outlives a term, to know what a restarting server leaves out
        self._intake: Intake | None = None  # while this process leads
        self._events.subscribe(Change, _log_change)
        self._events.subscribe(Polled, self._note_poll)

    @property
    def is_ready(self) -> bool:
        """Never without a commit, so that a rolling update does not replace the pods that have one."""
        return self._fault == "" and self._poller.commit is not None

    async def run(self) -> None:
        log.info("following %s for %s", self._options.source, describe(self._client))
        self._client.parts.skip_none()
        await first_of(self._run(), _collect_garbage())

    async def on_push(self) -> None:
        """A Service sends a push to either replica, so a standby passes it on to the leader."""
        self._poller.poke()
        if not self._intake and (settings := self._poller.settings):
            patch = {"metadata": {"annotations": {well_known.POLL_REQUESTED: str(time.time())}}}
            with suppress(ApiError, TimeoutError):  # the leader polls anyway
                async with asyncio.timeout(_RELAY_SECONDS):
                    await self._client.request(
                        "PATCH", git_sync_path(settings), patch, content_type=MERGE_PATCH
                    )

    async def _run(self) -> None:
        poller = self._poller
        await poller.start()
        if poller.settings is None:
            await first_of(poller.until_settings(), self._retry_forever(self._serve_without_git))
            self._fault = None
        assert poller.settings
        await first_of(poller.run(), self._serve(poller.settings))

    async def _serve_without_git(self) -> None:
        await self._discovery.refresh()
        if settings := await recorded_settings(
            self._client, self._discovery, self._options.source, self._cluster
        ):
            await self._serve(settings)
        elif self._discovery.find(GIT_SYNC.group_kind):
            await run_only_controllers(
                self._client, self._discovery, self._options.lease_seconds, self._events
            )
        else:  # without our CRDs there is no spec to serve
            await asyncio.sleep(_REFUSED_RETRY_SECONDS)

    async def _serve(self, settings: Settings) -> None:
        # The same Leases for every term: after an outage we know them for ours, and need not wait them out.
        async with open_leases(
            self._client, str(settings.name), DAEMON, self._options.lease_seconds
        ) as leases:
            await self._retry_forever(partial(self._term, settings, leases))

    async def _retry_forever(self, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await work()
            except ApiError as error:
                if is_new := str(error) != self._fault:
                    log.error("%s", error)
                self._fault = str(error)
                await asyncio.sleep(RETRY_SECONDS if is_new or error.retryable else _REFUSED_RETRY_SECONDS)

    async def _term(self, settings: Settings, leases: Leases) -> None:
        try:
            await self._stand_by(settings, leases)
            await first_of(leases.sync.keep(), self._lead(settings, leases))
        except ApiError:
            await leases.release()
            raise
        self._fault = "lost the Lease"
        log.warning("lost the Lease %s, and stopped writing", leases.sync.name)
        await leases.release()

    async def _stand_by(self, settings: Settings, leases: Leases) -> None:
        _, recorded = await check_cluster(self._client, settings)
        await check_related(self._poller.commit, recorded, self._options)
        if not await leases.sync.try_acquire():
            log.info("standing by: %s leads", " ".join(leases.sync.holder.split()[:2]))
            self._fault = ""
            turn = acquire(leases.sync, give_way_seconds=0 if self._poller.commit else _GIVE_WAY_SECONDS)
            # A leader that dies leaves both Leases, and a term counts from when we first see it.
            await first_of(turn, leases.controllers.observe())

    async def _lead(self, settings: Settings, leases: Leases) -> None:
        poller = self._poller
        (_, recorded), _, _ = await asyncio.gather(
            check_cluster(self._client, settings), self._discovery.refresh(), poller.catch_up()
        )
        async with open_components(
            self._client, self._discovery, settings, leases, self._options, self._events
        ) as parts:

            def notice_push(key: Key, old: Object | None, new: Object | None) -> None:
                if key == parts.sync.key and old and new and _last_push(old) != _last_push(new):
                    poller.poke()

            parts.cache.subscribe(notice_push)
            await parts.sync.start(recorded)
            parts.cache.follow()
            # Before any work, so that no commit is pruned or reported ahead of its children.
            await leases.controllers.try_acquire()
            log.info("leading the sync %s", settings.name)
            intake = Intake(self._client, poller, parts.sync, settings, recorded, self._options)
            self._intake, self._fault = intake, ""
            try:
                with self.metrics.leading(parts.workers.queue):
                    senders = self._outbound.attach(self._client, settings, parts, self.metrics)
                    await intake.hand_over()
                    await first_of(
                        run_controllers(parts.controllers, leases.controllers),
                        parts.workers.queue.run(),
                        intake.run(),
                        check_watches(parts.cache),
                        *(sender.run() for sender in senders),
                    )
            finally:
                self._intake = None

    def _note_poll(self, polled: Polled) -> None:
        if polled.is_news and self._intake:
            self._intake.wake()


def _last_push(git_sync: Object) -> str | None:
    return well_known.annotation(git_sync, well_known.POLL_REQUESTED)


async def _collect_garbage() -> None:
    """Each ended watch leaves a few cycles: too few to reach the collector's threshold, which is high."""
    while True:
        await asyncio.sleep(_COLLECT_SECONDS)
        gc.collect()


def _log_change(change: Change) -> None:
    if change.action is not Action.UNCHANGED:
        level = {Action.FAILED: logging.ERROR, Action.HELD: logging.WARNING}.get(change.action, logging.INFO)
        fields = {"object": str(change.key), "action": str(change.action), "drift": change.drift}
        log.log(level, "%s", change, extra=fields)
