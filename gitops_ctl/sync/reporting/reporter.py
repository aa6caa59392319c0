"""Working out a sync's status from its tasks' errors, its holds and its commit, app by app."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply.health import condition, is_observed
from gitops_ctl.controllers.manager import ControllerManager
from gitops_ctl.kube.cache import Cache
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import DEPENDENCY_NOT_READY
from gitops_ctl.runtime.errors import Failure, ReconcileError, Waiting
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.status.spec_failures import has_failed
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.ordering.gate import Wait
from gitops_ctl.sync.progress import DOCUMENT, REPORT, SyncProgress
from gitops_ctl.sync.pruning.pruner import Pruner
from gitops_ctl.sync.reporting.app_revisions import last_changes
from gitops_ctl.sync.reporting.status import UNOBSERVED, AppStatus, SyncStatus
from gitops_ctl.sync.store import GitSyncStore

_Keyed = TypeVar("_Keyed", Change, Wait)


class Reporter:
    def __init__(
        self,
        cache: Cache,
        workers: Workers,
        progress: SyncProgress,
        documents: Documents,
        pruner: Pruner,
        store: GitSyncStore,
        manager: ControllerManager,
    ) -> None:
        self._cache = cache
        self._workers = workers
        self._progress = progress
        self._documents = documents
        self._inventory = documents.inventory
        self._pruner = pruner
        self._store = store
        self._manager = manager

    def status(self, commit: Commit | None, source_error: str, *, reporting: bool = False) -> SyncStatus:
        """With `reporting`, the last report's own failure is left out: it is no fault of the commit."""
        elsewhere, declared = self._errors_elsewhere(), self._inventory.declared
        own = self._own_errors(Task(REPORT, self._store.key) if reporting else None)
        errors = {**elsewhere, **own, **self._pruner.failures}
        status = SyncStatus(
            name=self._store.key.name,
            phase=self._progress.phase,
            commit=commit,
            source_error=source_error,
            suspension=self._store.suspension,
            declared=len(declared.documents) if declared else 0,
            diagnostics=tuple(commit.errors if commit else ()),
            building=tuple(commit.building if commit else ()),
            failed=tuple(
                Change(key, Action.FAILED, detail=str(errors[key]))
                for key in sorted(errors)
                if isinstance(errors[key], Failure)
            ),
            held=tuple(self._pruner.held.values()),
            waiting=tuple(self._waiting(errors)),
            blocked=tuple(sorted(self._blocked(errors))),
            apps=(),
            errors=errors,
            temporary_holds=frozenset(self._pruner.temporary),
            unconfirmed=frozenset(elsewhere),
        )
        if commit is None or commit.snapshot is None:
            return status
        return replace(status, apps=tuple(self._apps(status, commit.snapshot)))

    def _own_errors(self, but: Task | None) -> dict[Key, ReconcileError]:
        """Of this sync's objects and their children. A hand-made spec's show in its own status."""
        own: dict[Key, ReconcileError] = {}
        for task, error in self._workers.errors.items():
            if task != but and not isinstance(own.get(task.key), Failure) and self._progress.is_own(task):
                own[task.key] = error
        if self._pruner.failures:  # they say more than the pruning task's own error
            own.pop(self._store.key, None)
        return own

    def _errors_elsewhere(self) -> dict[Key, ReconcileError]:
        """What the controllers say of our specs, when they run in another sync's process."""
        found: dict[Key, ReconcileError] = {}
        for key in () if self._manager.is_running else self._inventory.owned:
            if key.group_kind in KINDS and self._inventory.is_declared(key) and (obj := self._cache.get(key)):
                ready = condition(obj, "Ready")
                if not is_observed(obj):
                    found[key] = Waiting(UNOBSERVED, "the controllers of another sync have yet to see it")
                elif ready.get("reason") in (DEPENDENCY_NOT_READY, "Suspended"):
                    found[key] = Waiting(ready["reason"], ready["message"])
                elif has_failed(obj):
                    found[key] = Failure(ready["reason"], ready["message"])
        return found

    def _waiting(self, errors: Mapping[Key, ReconcileError]) -> Iterator[Change]:
        """The documents that cannot be applied yet, and the specs whose children are suspended."""
        for key, error in sorted(errors.items()):
            if not isinstance(error, Waiting) or error.reason == DEPENDENCY_NOT_READY:
                continue
            of_document = self._workers.errors.get(Task(DOCUMENT, key))
            if of_document or error.reason == "Suspended":
                yield Change(key, Action.HELD, detail=str(of_document or error))

    def _blocked(self, errors: Mapping[Key, ReconcileError]) -> Iterator[Wait]:
        """The documents at the gate, the hooks that run, and the specs whose controllers wait for a Job."""
        at_gate = {wait.key: wait for wait in self._documents.ordering.waits()}
        for key, error in errors.items():
            if error.reason == DEPENDENCY_NOT_READY and isinstance(error, Waiting):
                wait = at_gate.get(key, Wait(key, None, str(error), is_stalled=False))
                cause = errors.get(wait.awaited) if wait.awaited else None
                if isinstance(cause, Failure) or (cause and cause.reason == "Suspended"):
                    outcome = "has failed" if isinstance(cause, Failure) else "is suspended"
                    wait = Wait(key, wait.awaited, f"it waits for {wait.awaited}, which {outcome}", True)
                yield wait

    def _apps(self, status: SyncStatus, snapshot: Snapshot) -> Iterator[AppStatus]:
        """An app that has left Git is listed for as long as any of its objects is held or fails to go."""
        failed, held, waiting = map(self._by_app, (status.failed, status.held, status.waiting))
        blocked = self._by_app(status.blocked)
        transient = Counter(
            map(self._inventory.app_of, {*self._store.jobs.keys(), *self._documents.ordering.skipped_hooks()})
        )
        diagnostics = defaultdict(list)
        for each in status.diagnostics:
            diagnostics[each.app].append(each)
        declared, recorded = self._inventory.declared, self._store.apps
        log, since = status.commit.log if status.commit else (), self._store.reported_revision
        touched = last_changes(snapshot.settings.specs, log, since)
        for name in filter(None, dict.fromkeys((*snapshot.apps, *failed, *held))):
            loaded, before = snapshot.apps.get(name), recorded.get(name, {})
            version = loaded.version if loaded else ""
            app = AppStatus(
                name=name,
                settings=loaded.settings if loaded else None,
                version=version,
                revision=before["revision"]
                if before.get("version") == version
                else touched.get(name) or touched.get("") or status.revision,
                applied_revision=before.get("appliedRevision", ""),
                declared=declared.count_by_app[name] if declared else 0,
                diagnostics=tuple(diagnostics.get(name, ())),
                building=tuple(each for each in status.building if each.app == name),
                failed=tuple(failed.get(name, ())),
                held=tuple(held.get(name, ())),
                waiting=tuple(waiting.get(name, ())),
                blocked=tuple(blocked.get(name, ())),
                transient=transient[name],
                depends_on=loaded.settings.depends_on if loaded else tuple(before.get("dependsOn", ())),
                suspension=status.suspension,
            )
            is_newly_applied = app.is_applied and app.applied_revision != app.revision
            yield replace(app, applied_revision=app.revision) if is_newly_applied else app

    def _by_app(self, changes: Iterable[_Keyed]) -> dict[str, list[_Keyed]]:
        by_app = defaultdict(list)
        for change in changes:
            by_app[self._inventory.app_of(change.key)].append(change)
        return by_app
