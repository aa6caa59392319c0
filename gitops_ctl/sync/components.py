"""Putting a sync reconciler and a controller manager on one cache, queue and event stream."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from gitops_ctl.api.kinds import WEBSITE
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.manager import ControllerManager
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.deletion import WHY_KEPT, is_kept
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.prune import irreplaceable
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.leader_election import Leases
from gitops_ctl.runtime.workers import Workers
from gitops_ctl.sync.cleanup.runner import HookMarker, HookRunner
from gitops_ctl.sync.options import Options
from gitops_ctl.sync.pruning.rules import objections
from gitops_ctl.sync.reconciler import SyncReconciler
from gitops_ctl.sync.records.recorder import AppRecorder
from gitops_ctl.sync.reporting.event_recorder import EventRecorder
from gitops_ctl.sync.store import GitSyncStore
from gitops_ctl.sync.suspension_migration import schedule_migration


class Writers(NamedTuple):
    """Documents are written under the sync's Lease, and children under the controllers'."""

    documents: Writer
    children: Writer


class Components(NamedTuple):
    sync: SyncReconciler
    controllers: ControllerManager
    cache: Cache
    workers: Workers
    events: EventStream


def assemble(
    settings: Settings,
    writers: Writers,
    options: Options,
    events: EventStream,
    *,
    only_own_specs: bool = False,
) -> Components:
    name, writer = str(settings.name), writers.documents

    async def objection_to_replacing(obj: Object) -> str | None:
        if is_kept(obj):
            return WHY_KEPT
        holds = await objections(obj, Evidence(writer), manager.controllers)
        holds += irreplaceable.holds(
            obj, (sync.declared.snapshot.settings if sync.declared else settings).disposable
        )
        return holds[0].reason if holds else None

    def may_adopt(child: Key) -> bool:
        return child not in sync.declared.unadoptable if sync.declared else not options.adopt

    workers = Workers(events, forever=options.forever)
    manager: ControllerManager = ControllerManager(
        writers.children,
        workers,
        events,
        objection_to_replacing,
        adopting_sync=name if options.adopt else None,
        may_adopt=may_adopt,
        only_sync=name if only_own_specs else None,
    )
    store = GitSyncStore(writer, name, settings.cluster, options.source)
    sync: SyncReconciler = SyncReconciler(
        writer, workers, events, store, manager, objection_to_replacing, adopt=options.adopt
    )
    HookRunner(writer, workers, manager.controllers[WEBSITE], name, options.hook)
    return Components(sync, manager, writer.cache, workers, events)


@asynccontextmanager
async def open_components(
    client: Client,
    discovery: Discovery,
    settings: Settings,
    leases: Leases,
    options: Options,
    audience: EventStream | None = None,
) -> AsyncIterator[Components]:
    """They write only while the Leases are held. `audience` hears all their events."""
    async with open_cache(client, discovery) as cache:
        writers = Writers(*(Writer(client.writing_while(lease.held), discovery, cache) for lease in leases))
        parts = assemble(settings, writers, options, EventStream(audience))
        HookMarker(writers.documents, parts.workers, parts.events, parts.sync.key.name, bool(options.hook))
        AppRecorder(writers.documents, parts.workers, parts.events, parts.sync, settings)
        schedule_migration(writers.documents, parts.workers, parts.sync.key)
        recorder = EventRecorder(writers.documents.client, cache, parts.events, parts.sync.key)
        try:
            yield parts
        finally:
            await recorder.flush()
