"""Keeping the records up to date with a sync's events, and publishing a report on each app."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial

from gitops_ctl.api.app_status import AppRecord, Issue
from gitops_ctl.apply import ownership, suspensions
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.owners import with_owners
from gitops_ctl.git.history import CommitInfo
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.reconciler import CommitTaken, SyncReconciler
from gitops_ctl.sync.records.attribution import Commits
from gitops_ctl.sync.records.health import HealthIndex
from gitops_ctl.sync.records.history import Changes
from gitops_ctl.sync.records.layout import Layout
from gitops_ctl.sync.records.parts import HOME, Issues, Part, issues_of, namespace_of, shown_in
from gitops_ctl.sync.records.record import Facts, next_record, refused_record
from gitops_ctl.sync.records.reports import AppsReported, DriftRepaired, Reports
from gitops_ctl.sync.records.store import RecordStore
from gitops_ctl.sync.records.suspended import SuspendedObjects
from gitops_ctl.sync.reporting.status import SyncStatus

_APPS = "apps"
_GATHER_SECONDS = 0.2  # changes of health that come this close together are judged together
_DONE = (Action.CREATED, Action.CONFIGURED, Action.PRUNED, Action.ORPHANED)


class AppRecorder:
    """Works out again only the parts that have news. A daemon also follows their health."""

    def __init__(
        self, writer: Writer, workers: Workers, events: EventStream, sync: SyncReconciler, settings: Settings
    ) -> None:
        self._cache = cache = writer.cache
        self._workers = workers
        self._events = events
        self._sync = sync
        self._task = Task(_APPS, sync.key)
        self._timer: asyncio.TimerHandle | None = None
        self._store = RecordStore(writer, workers, sync.key.name)
        self._layout = Layout(cache, self._store.records)
        self._health = HealthIndex(cache, self._wake_soon) if workers.forever else None
        self._suspended_objects = SuspendedObjects(cache)
        self._reports = Reports(self._store.records, self._layout, self._health, settings.notify)
        self._commits = Commits("", ())
        self._commit: Commit | None = None  # being applied
        self._status: SyncStatus | None = None  # the last that was reported
        self._recorded: SyncStatus | None = None  # the last that the records were worked out from
        self._changes: dict[tuple[str, str], Changes] = defaultdict(Changes)  # by app and namespace
        self._issues: dict[Part, Issues] = {}
        self._suspended: dict[Part, list[Issue]] = {}
        self._sync_suspension: str | None = None
        self._suspensions_changed = True
        self._due: set[Part] = set()
        workers.register(_APPS, self._update)
        events.subscribe(CommitTaken, self._note_commit)
        events.subscribe(SyncStatus, self._note_status)
        events.subscribe(Change, self._note_change)
        cache.subscribe(self._notice)

    def _note_commit(self, taken: CommitTaken) -> None:
        if self._commit is None:
            self._store.recall()
            records = self._store.records
            reached = dig(self._cache.get(self._sync.key), "status", "attemptedRevision") or ""
            self._commits = Commits(
                reached, (entry for each in records.values() for entry in each.history[:1])
            )
            self._due |= records.keys()
        self._commit = taken.commit

    def _note_status(self, status: SyncStatus) -> None:
        self._status = status
        self._wake()

    def _note_change(self, change: Change) -> None:
        if change.action in _DONE and (app := self._app_of(change.key, change.after or change.before)):
            if not change.drift:
                self._changes[app, namespace_of(change.key)].note(change)
                self._wake()
            elif report := self._reports.of(Part(app, self._layout.home(namespace_of(change.key)))):
                self._events.publish(DriftRepaired(change, report))

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind == NAMESPACE and self._layout.note_namespace(key.name, new):
            self._due.update(part for part in self._store.records if part.namespace == key.name)
            self._recorded = None
            self._wake()
        if suspensions.affects_suspensions(key, old, new):
            self._suspensions_changed = True
            self._wake()

    def _wake(self) -> None:
        self._timer = None
        self._workers.queue.add(self._task, Stage.REPORT)

    def _wake_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._wake)

    def _app_of(self, key: Key, obj: Object | None) -> str:
        """Empty for an object of another sync, or of a spec that was made by hand."""
        snapshot = self._commit.snapshot if self._commit else None
        if snapshot and (app := snapshot.app_of.get(key)):
            return app
        for each in with_owners(self._cache, obj) if obj else ():
            if ownership.sync_of(each) == self._sync.key.name:
                return well_known.annotation(each, well_known.APP) or self._sync.app_of(Key.of(each))
        return ""

    async def _update(self, _: Key) -> None:
        if self._health:
            await self._health.prepare()
        status, commit = self._status, self._commit
        if status is None or commit is None or status.commit is not commit:
            return  # the cluster is between two commits, and the next status wakes this task again
        is_new = self._commits.move_to(commit.revision, commit.log)
        if commit.snapshot:
            self._find_due(status, is_new)
            changed = self._rework(status, is_new)
        else:
            changed = self._note_refusal(commit) | (self._health.refresh() if self._health else set())
        if self._health and (self._reports.update(status, changed) or is_new or self._recorded is None):
            self._events.publish(AppsReported(commit.revision, self._reports.apps))
        self._recorded = status

    def _find_due(self, status: SyncStatus, is_new: bool) -> None:
        layout, records, last = self._layout, self._store.records, self._recorded
        assert status.commit and status.commit.snapshot
        if status is not last:
            # An app can declare other objects with no change to its files: a baseline when a team is added,
            # or a chart that could not be fetched at first.
            is_reread = last is None or last.commit is not status.commit
            suspects = {app for app, _ in (*self._changes, *self._issues)} if is_reread else set()
            for part in layout.update(status.commit.snapshot, suspects):
                self._due.add(part)
                if self._health:
                    contents = layout.contents.get(part)
                    self._health.assign(part, [*contents.declared, *contents.made] if contents else ())
            issues = {
                part: found
                for app in status.apps
                for part, found in issues_of(status, app, layout.home, layout.files.namespaces_of).items()
            }
            self._due |= issues.keys() if is_new else set()
            self._due |= _differing(self._issues, issues)
            self._issues = issues
        if status.suspension != self._sync_suspension:
            self._sync_suspension = status.suspension
            self._due |= records.keys()
        if is_new:
            changed = {app.name for app in status.apps if app.revision == status.revision}
            self._due.update(
                part
                for part, record in records.items()
                if record.errors or (record.path and part.app in changed) or not layout.app(part.app)
            )
        if self._suspensions_changed or is_new:
            self._find_suspended()
        if self._health:
            self._due |= self._health.refresh()

    def _find_suspended(self) -> None:
        self._suspensions_changed = False
        by_platform, counts = defaultdict(list), Counter[str]()
        for each in self._suspended_objects:
            if app := self._app_of(each.key, each.obj):
                counts[app] += 1
                if each.by_platform:
                    part = Part(app, self._layout.home(namespace_of(each.key)))
                    by_platform[part].append(Issue(shown_in(HOME, each.reason), str(each.key)))
        if self._cache.of(suspensions.SUSPENSION):
            for part, record in self._store.records.items():
                if record.limited and self._cache.get(suspensions.whole_team_key(part.namespace)):
                    counts[part.app] += record.counts.get("declared", 0)
        self._due |= _differing(self._suspended, by_platform)
        self._suspended = dict(by_platform)
        self._reports.note_suspended(counts)

    def _rework(self, status: SyncStatus, is_new: bool) -> set[Part]:
        layout, changes = self._layout, defaultdict[Part, Changes](Changes)
        for (app, namespace), found in self._changes.items():
            changes[Part(app, layout.home(namespace))].add(found)
        self._changes.clear()
        due, self._due = self._due | changes.keys(), set()
        changed_apps = {app.name for app in status.apps if app.revision == status.revision} if due else set()
        for part in due:
            if not self._is_kept(part):
                self._store.put(part, None)
                continue
            facts = Facts(
                part,
                self._issues.get(part) or Issues(),
                changes.get(part) or Changes(),
                self._health.unready(part) if self._health else None,
                self._suspended.get(part, []),
                status.suspension,
                is_new_commit=is_new,
                is_app_changed=part.app in changed_apps,
            )
            before = self._store.records.get(part) or AppRecord(self._sync.key.name, part.app)
            self._store.put(part, next_record(before, facts, layout, self._commits))
        return due

    def _is_kept(self, part: Part) -> bool:
        """A record of an app that has left Git goes with its last object, unless a Suspension rests on it."""
        if self._layout.home(part.namespace) != part.namespace:
            return False
        if self._layout.app(part.app) or part in self._issues:
            return True
        suspended = (key.namespace for key in self._cache.of(suspensions.SUSPENSION))
        return part in self._store.records and part.namespace in suspended

    def _note_refusal(self, commit: Commit) -> set[Part]:
        changed = set()
        for part, record in list(self._store.records.items()):
            if new := self._commits.new(partial(self._touches, part)):
                self._store.put(part, refused_record(record, part, new, commit.errors[0]))
                changed.add(part)
        return changed

    def _touches(self, part: Part, commit: CommitInfo) -> bool:
        return part in self._layout.files.footprint(commit).parts


def _differing(before: Mapping[Part, object], after: Mapping[Part, object]) -> set[Part]:
    return {part for part in before.keys() | after.keys() if before.get(part) != after.get(part)}
