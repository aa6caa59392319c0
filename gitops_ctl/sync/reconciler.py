"""Keeping a cluster equal to one commit after another: applying documents, pruning, and reporting."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from gitops_ctl.api.kind import Kind
from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.apply import crds
from gitops_ctl.apply.applier import Applier
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import BUILT_IN_SELECTORS, CHILD_SELECTORS, OUR_CRDS, declared_selector
from gitops_ctl.controllers.manager import ControllerManager, ControllersSwitched
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.errors import Failure, Waiting
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import ErrorChanged, Task, Workers
from gitops_ctl.sync.cleanup.reverts import Reverts
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.declared import Declared
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.ordering.gate import BarrierMoved
from gitops_ctl.sync.progress import DEFINITIONS, DOCUMENT, PRUNE, REPORT, START, SyncProgress
from gitops_ctl.sync.pruning.pruner import Pruner
from gitops_ctl.sync.pruning.update_guard import UpdateGuard
from gitops_ctl.sync.reporting.reporter import Reporter
from gitops_ctl.sync.reporting.status import Phase, SyncStatus
from gitops_ctl.sync.store import GitSyncStore, recorded_kinds
from gitops_ctl.sync.triggers import Triggers

log = logging.getLogger(__name__)

_HOLD_RECHECK_SECONDS = 30  # what a hold rests on, such as a namespace's contents, is not watched


class CommitTaken(NamedTuple):
    """Published before any of the commit's changes."""

    commit: Commit


class SyncReconciler:
    """Publishes a `Change` for each object that it touches, and a `SyncStatus` after each report."""

    def __init__(
        self,
        writer: Writer,
        workers: Workers,
        events: EventStream,
        store: GitSyncStore,
        manager: ControllerManager,
        objection_to_replacing: Callable[[Object], Awaitable[str | None]],
        *,
        adopt: bool,
    ) -> None:
        self.key = store.key
        self._writer = writer
        self._cache = cache = writer.cache
        self._workers = workers
        self._events = events
        self._store = store
        self._manager = manager
        self._commit: Commit | None = None
        self._source_error = ""
        self._kinds: list[Kind] = []
        self._has_made_room = False

        applier = Applier(writer, events.publish, objection_to_replacing)
        updates = UpdateGuard(writer, store)
        self._documents = documents = Documents(
            writer, applier, store, events, updates, adopt, lambda: manager.is_running
        )
        self._inventory = inventory = documents.inventory
        self._pruner = pruner = Pruner(writer, documents, store, manager.controllers, updates, events.publish)
        self._progress = progress = SyncProgress(workers, events, cache, inventory, self.key)
        self._triggers = Triggers(self.key, workers, progress, inventory, pruner, manager)
        self._reporter = Reporter(cache, workers, progress, documents, pruner, store, manager)
        self._reverts = Reverts(writer, workers, inventory, manager.controllers)

        workers.register(DOCUMENT, documents.reconcile)
        workers.register(DEFINITIONS, self._reinstall_crds)
        workers.register(START, self._note_start)
        workers.register(PRUNE, self._prune)
        workers.register(REPORT, self._report)
        events.subscribe(Change, self._note_change)
        events.subscribe(BarrierMoved, self._note_barrier)
        events.subscribe(ErrorChanged, self._note_error)
        events.subscribe(ControllersSwitched, lambda _: progress.report())

    @property
    def declared(self) -> Declared | None:
        return self._inventory.declared

    async def start(self, recorded: Object) -> None:
        """Installs our CRDs and fills the cache. `recorded` is the GitSync's status as last seen."""
        cache = self._cache
        # The kinds in use go first, on the connections that are open: their lists take longest.
        likely = [*map(declared_selector, recorded_kinds(recorded)), *map(Selector, ALL_KINDS)]
        with cache.prefetching(likely):
            for selector in (*BUILT_IN_SELECTORS, *CHILD_SELECTORS):
                if self._writer.discovery.find(selector.kind):
                    cache.start_tracking(selector)
            await self._install_crds()
            await cache.track(*BUILT_IN_SELECTORS, *(Selector(kind.group_kind) for kind in self._kinds))
            self._store.recall()
            # A controller must see what is about to be handed to it. Pruning reports a list that fails.
            await asyncio.gather(*self._track(self._store.kinds), return_exceptions=True)
        self._pruner.recount()
        self._cache.subscribe(self._triggers.notice)
        self._workers.wake(Task(DEFINITIONS, self.key), Stage.DEFINITIONS)
        self._progress.move_on()

    async def _install_crds(self) -> None:
        await self._cache.track(OUR_CRDS)
        foreign = await crds.foreign_groups(self._writer)
        self._documents.kinds.foreign_groups = foreign
        self._kinds = crds.installable(foreign)
        for group in sorted(foreign):
            log.warning("something else provides the API %s here, so its kinds are left alone", group)
        before = dict(self._cache.of(CRD))
        try:
            await crds.install(self._writer, self._kinds)
        except Failure as failure:
            raise Fatal(str(failure)) from failure
        if self._cache.of(CRD) != before:  # the server reads an object through its kind's schema
            self._cache.drop_prefetched()

    def take(self, commit: Commit) -> None:
        """Starts on a commit, whatever was under way. Only what it changes is queued."""
        if commit is self._commit:
            return
        self._commit = commit
        if commit.lineage:
            self._store.take(commit.lineage)
        self._events.publish(CommitTaken(commit))
        self._workers.wake(Task(START, self.key), Stage.DEFINITIONS)
        if commit.snapshot:
            changed = self._documents.take(commit.snapshot)
            self._track({key.group_kind for key in changed if self._inventory.is_declared(key)})
            self._progress.apply(changed)
            self._reverts.wake_all()
            self._workers.retry(self._progress.is_own)  # the commit may bring what they lack
        elif self._inventory.declared:
            self._inventory.declared.outdate()
        self._progress.prune()
        self._progress.report()

    def note_source_error(self, message: str) -> None:
        """Why Git gives no commit; empty once it does again."""
        self._source_error = message
        self._progress.report()

    def status(self) -> SyncStatus:
        return self._reporter.status(self._commit, self._source_error)

    def is_declared(self, key: Key) -> bool:
        return self._inventory.is_declared(key)

    def declared_keys(self) -> Iterable[Key]:
        return self._inventory.declared.documents if self._inventory.declared else ()

    def app_of(self, key: Key) -> str:
        return self._inventory.app_of(key)

    def _track(self, kinds: Iterable[GroupKind]) -> list[Awaitable[object]]:
        return [
            self._cache.start_tracking(declared_selector(kind))
            for kind in kinds
            if self._writer.discovery.find(kind) and kind.group not in self._documents.kinds.foreign_groups
        ]

    async def _note_start(self, _: Key) -> None:
        if self._commit:
            await self._store.note_start(self._commit.revision)

    async def _reinstall_crds(self, _: Key) -> None:
        found = {kind: self._cache.get(kind.crd_key) for kind in self._kinds}
        if missing := [kind for kind, crd in found.items() if crd is None]:
            await self._writer.discovery.refresh()
            await crds.install(self._writer, missing)
            self._triggers.wake_everything()
            self._manager.wake_every_spec()
        for kind, crd in found.items():
            if crd and is_terminating(crd):
                message = f"the CRD {kind.crd_name} is being deleted, and will be installed again"
                raise Waiting("Terminating", message)

    async def _prune(self, _: Key) -> None:
        declared = self._inventory.declared
        if self._progress.phase is Phase.APPLYING:
            self._progress.postpone_pruning()
            return
        with self._progress.pruning():
            if declared is None or declared.is_outdated:
                return
            await self._pruner.run(declared)
        if self._has_made_room:  # as for a renamed Service, whose node port the old one had
            self._has_made_room = False
            self._workers.retry(self._may_have_lacked_room)
        if failure := next(iter(self._pruner.failures.values()), None):
            raise Failure(failure.reason, "pruning is incomplete", failure.retry)
        if (self._pruner.held or self._pruner.temporary) and self._workers.forever:
            self._workers.queue.add_later(Task(PRUNE, self.key), Stage.PRUNE, _HOLD_RECHECK_SECONDS)

    def _may_have_lacked_room(self, task: Task) -> bool:
        obj = self._cache.get(task.key)
        return task.key != self.key and self._progress.is_own(task) and not (obj and is_terminating(obj))

    async def _report(self, _: Key) -> None:
        if not (self._commit or self._source_error) or self._progress.phase < Phase.REPORTING:
            return
        with self._progress.reporting():
            self._documents.ordering.note_progress()
            status = self._reporter.status(self._commit, self._source_error, reporting=True)
            await self._store.report(status)
        self._events.publish(status)

    def _note_change(self, change: Change) -> None:
        self._has_made_room |= change.action is Action.PRUNED

    def _note_barrier(self, moved: BarrierMoved) -> None:
        self._progress.apply(moved.woken)
        if moved.woken or moved.frees_deletions:
            self._progress.prune()  # an app's deletions wait for its changes
        self._progress.report()

    def _note_error(self, changed: ErrorChanged) -> None:
        key, error = changed.task.key, changed.error
        if isinstance(error, Failure):
            self._events.publish(Change(key, Action.FAILED, self._cache.get(key), detail=str(error)))
        self._progress.report()
