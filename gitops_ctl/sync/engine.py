"""The reconcilers of one sync on one queue."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from gitops_ctl.api.kind import Kind
from gitops_ctl.apply import crds
from gitops_ctl.apply.applier import Applier
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.all_kinds import BUILT_IN_SELECTORS, CONTROLLERS, OUR_CRDS, declared_selector
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.hook import CleanupHook
from gitops_ctl.controllers.releases.index import ReleaseIndex
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import WHY_KEPT, is_kept
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.model.order import Stage
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.runtime.errors import Failure, ReconcileError, Waiting
from gitops_ctl.runtime.leader_election import Leases
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.declared import Declared
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.progress import DOCUMENT, SyncProgress
from gitops_ctl.sync.pruner import Pruner
from gitops_ctl.sync.reporter import Reporter
from gitops_ctl.sync.rules import objections
from gitops_ctl.sync.store import GitSyncStore
from gitops_ctl.sync.triggers import Triggers

log = logging.getLogger(__name__)

_HOLD_RECHECK_SECONDS = 30  # what a hold rests on, such as a namespace's contents, is not watched


@dataclass(frozen=True)
class Options:
    source: str = ""
    adopt: bool = False
    hook: CleanupHook | None = None
    lease_seconds: float = 15
    forever: bool = False


class Writers(NamedTuple):
    """Documents are written under the sync's Lease, and children under the controllers'."""

    documents: Writer
    children: Writer


class Engine:
    def __init__(self, settings: Settings, writers: Writers, options: Options) -> None:
        self.name = str(settings.name)
        self.cache = writers.documents.cache
        self.listeners: list[Callable[[Change], None]] = []
        self.work = Workers(forever=options.forever)
        self.record = GitSyncStore(writers.documents, self.name, settings.cluster, options.source)
        self._writer = writers.documents
        self._kinds: list[Kind] = []
        self._has_made_room = False

        context = ControllerContext(
            cache=self.cache,
            writer=writers.children,
            applier=Applier(writers.children, self._note, self._objection_to_replacing),
            releases=ReleaseIndex(writers.children),
            record=self._note,
            sync=self.name,
            adopt=options.adopt,
            hook=options.hook,
            is_declared=lambda key: self.documents.is_declared(key),
            step_aside=self.work.queue.step_aside,
        )
        self._controllers = {each.kind.group_kind: each(context) for each in CONTROLLERS}
        applier = Applier(self._writer, self._note, self._objection_to_replacing)
        self.documents = Documents(
            self._writer, applier, self.record, options.adopt, lambda: self._triggers.controlling
        )
        self.pruner = Pruner(self._writer, self.documents, self.record, self._controllers, self._note)

        self._agenda = agenda = SyncProgress(self.work, self.cache, self.documents, self.record.key)
        self._triggers: Triggers = Triggers(
            self.cache, self.work, agenda, self.documents, self.pruner, self._controllers
        )
        self.reporter = Reporter(self.cache, self.work, agenda, self.documents, self.pruner, self.record)
        self.work.reconcilers = {
            DOCUMENT: self._apply_document,
            agenda.installing.reconciler: self._reinstall,
            agenda.starting.reconciler: self._note_start,
            agenda.pruning.reconciler: self._prune,
            agenda.reporting.reconciler: self.reporter.report,
            **{kind.kind: self._control for kind in self._controllers},
        }
        self.work.on_trouble = self._on_trouble
        self.work.queue.on_idle = context.applier.new_namespaces.clear

    async def start(self) -> None:
        """Installs our CRDs and fills the cache."""
        for selector in BUILT_IN_SELECTORS:
            self.cache.start_tracking(selector)
        await self.cache.track(OUR_CRDS)
        foreign = self.documents.foreign_groups = await crds.foreign_groups(self._writer)
        self._kinds = crds.installable(foreign)
        for group in sorted(foreign):
            log.warning("something else provides the API %s here, so its kinds are left alone", group)
        try:
            await crds.install(self._writer, self._kinds)
        except Failure as failure:
            raise Fatal(str(failure)) from failure
        await self.cache.track(*BUILT_IN_SELECTORS, *(Selector(kind.group_kind) for kind in self._kinds))
        self.record.recall()
        # A controller must see what is about to be handed to it. Pruning reports a list that fails.
        await asyncio.gather(*self._track(self.record.kinds), return_exceptions=True)
        self.cache.listeners.append(self._triggers.notice)
        self.work.wake(self._agenda.installing, Stage.DEFINITIONS)
        self._agenda.move_on()

    def take(self, commit: Commit) -> None:
        """Starts on a commit, whatever was under way. Only what it changes is queued."""
        self.reporter.commit = commit
        self.work.wake(self._agenda.starting, Stage.DEFINITIONS)
        before = self.documents.declared
        if commit.snapshot is None:
            if before:
                before.is_outdated = True
        else:
            declared = self.documents.declared = Declared(commit.snapshot, before)
            old, new = before.documents if before else {}, declared.documents
            changed = [key for key, document in new.items() if old.get(key) is not document]
            self._track(declared.kinds)
            self._agenda.apply([*changed, *(old.keys() | self.documents.owned).difference(new)])
            self.work.retry(self._agenda.is_own)  # the commit may bring what they lack
        self._agenda.prune()
        self._agenda.report()

    def control(self, controlling: bool) -> None:
        """Whether this process runs the cluster's controllers."""
        self._triggers.controlling = controlling
        self.reporter.children_are_elsewhere = not controlling
        self._agenda.report()
        self._triggers.wake_every_spec()

    def _track(self, kinds: Iterable[GroupKind]) -> list[Awaitable[object]]:
        return [
            self.cache.start_tracking(declared_selector(kind))
            for kind in kinds
            if self._writer.discovery.find(kind) and kind.group not in self.documents.foreign_groups
        ]

    async def _note_start(self, _: Key) -> None:
        if self.reporter.commit and not self._writer.rehearsing:
            await self.record.note_start(self.reporter.commit.revision)

    async def _apply_document(self, key: Key) -> None:
        with self._agenda.applying(Task(DOCUMENT, key)):
            await self.documents.reconcile(key)

    async def _control(self, key: Key) -> None:
        task, obj = Task(key.kind, key), self.cache.get(key)
        is_own = self._agenda.is_own(task)
        if self._triggers.controlling and (is_own or not self._writer.rehearsing):
            with self._agenda.applying(task) if is_own and obj and not is_terminating(obj) else nullcontext():
                await self._controllers[key.group_kind].reconcile(key)
        self._agenda.move_on()

    async def _reinstall(self, _: Key) -> None:
        found = {kind: self.cache.get(kind.crd_key) for kind in self._kinds}
        if missing := [kind for kind, crd in found.items() if crd is None]:
            await self._writer.discovery.refresh()
            await crds.install(self._writer, missing)
            self._triggers.wake_everything()
        for kind, crd in found.items():
            if crd and is_terminating(crd):
                raise Waiting(
                    "Terminating", f"the CRD {kind.crd_name} is being deleted, and will be installed again"
                )

    async def _prune(self, _: Key) -> None:
        agenda, declared = self._agenda, self.documents.declared
        agenda.is_pruned = not agenda.is_applying()
        if not agenda.is_pruned:
            return
        agenda.is_reported = False
        with agenda.applying(agenda.pruning):
            if declared is None or declared.is_outdated:
                return
            await self.pruner.run(declared)
        if self._has_made_room:  # as for a renamed Service, whose node port the old one had
            self._has_made_room = False
            self.work.retry(self._may_have_lacked_room)
        if failure := next(iter(self.pruner.failures.values()), None):
            raise Failure(failure.reason, "pruning is incomplete", failure.retry)
        if self.pruner.held and self.work.forever:
            self.work.queue.add_later(agenda.pruning, Stage.PRUNE, _HOLD_RECHECK_SECONDS)

    def _may_have_lacked_room(self, task: Task) -> bool:
        obj = self.cache.get(task.key)
        return task.key != self.record.key and self._agenda.is_own(task) and not (obj and is_terminating(obj))

    def _on_trouble(self, task: Task, trouble: ReconcileError | None) -> None:
        if isinstance(trouble, Failure):
            self._note(Change(task.key, Action.FAILED, self.cache.get(task.key), detail=str(trouble)))
        self._agenda.report()

    def _note(self, change: Change) -> None:
        self._has_made_room |= change.action is Action.PRUNED
        for listener in self.listeners:
            listener(change)

    async def _objection_to_replacing(self, obj: Object) -> str | None:
        if is_kept(obj):
            return WHY_KEPT
        holds = await objections(obj, Evidence(self._writer), self._controllers)
        return holds[0].reason if holds else None


@asynccontextmanager
async def open_engine(
    client: Client, discovery: Discovery, settings: Settings, leases: Leases, options: Options
) -> AsyncIterator[Engine]:
    from gitops_ctl.sync.event_recorder import Events

    async with open_cache(client, discovery) as cache:
        writers = Writers(*(Writer(client.writing_while(lease.held), discovery, cache) for lease in leases))
        engine = Engine(settings, writers, options)
        events = Events(writers.documents.client, engine)
        try:
            yield engine
        finally:
            await events.flush()
