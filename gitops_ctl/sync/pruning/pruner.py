"""Runs a sync's pruning passes, and remembers the holds and failures of the last one."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping

from gitops_ctl.api.kinds import WEBSITE
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import SEEN_WHOLE, declared_selector
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.controllers.owners import with_owners
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CONFIG_MAP, SECRET
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.prune.baseline import Baseline, may_be_too_large
from gitops_ctl.prune.intent import Intent, Progress, is_workload
from gitops_ctl.prune.plan import Plan
from gitops_ctl.prune.pruning import Pruning
from gitops_ctl.runtime.errors import CHANGED, Failure
from gitops_ctl.sync.declared import Declared
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.pruning.rules import LiveCluster
from gitops_ctl.sync.pruning.update_guard import UpdateGuard
from gitops_ctl.sync.store import GitSyncStore

log = logging.getLogger(__name__)


class Pruner:
    def __init__(
        self,
        writer: Writer,
        documents: Documents,
        store: GitSyncStore,
        controllers: Mapping[GroupKind, Controller],
        updates: UpdateGuard,
        note: Callable[[Change], None],
    ) -> None:
        self.held: dict[Key, Change] = {}
        self.temporary: set[Key] = set()  # deletions that wait only for work that is under way
        self.awaited: set[Key] = set()  # the workloads whose progress may release a deletion
        self.failures: dict[Key, Failure] = {}
        self._writer = writer
        self._cache = writer.cache
        self._documents = documents
        self._inventory = documents.inventory
        self._store = store
        self._controllers = controllers
        self._updates = updates
        self._note = note
        self._last: Baseline | None = None
        self._deferred: set[Key] = set()

    def recount(self) -> None:
        """Call before the first apply, while the cluster has nothing that is new in the commit."""
        if not may_be_too_large(self._store.status):
            return
        owned, objects, workloads = self._inventory.owned, Counter[str](), Counter[str]()
        for key in owned.union(self._cache.of(WEBSITE)):
            if (obj := self._cache.get(key)) and not is_terminating(obj):
                declared = (each for each in with_owners(self._cache, obj) if Key.of(each) in owned)
                if document := next(declared, None):
                    app = well_known.annotation(document, well_known.APP) or ""
                    objects[app] += key in owned
                    workloads[app] += is_workload(key)
        self._store.keep(self._store.baseline.at_most(objects, workloads))

    async def run(self, declared: Declared) -> None:
        unlisted = await self._list_kinds(declared)
        baseline = await self._baseline(declared)
        snapshot = declared.snapshot
        never_applied = [key for key in snapshot.faulty if not self._cache.get(key)]
        # A document with a mistyped kind may be refused before the server is ever asked about it.
        unserved = (key for key in never_applied if not self._writer.discovery.find(key.group_kind))
        unrecognised = [*self._documents.kinds.unrecognised, *unserved]
        waiting = set(map(self._inventory.app_of, self._documents.ordering.before_deletions()))
        intent = Intent(snapshot, Progress(unrecognised, never_applied, waiting, self._store.rewrites))
        cluster = LiveCluster(self._writer, self._controllers, intent, lambda: self._is_superseded(declared))
        updates = self._updates.held(snapshot)
        plan = Plan(list(self._inventory.owned), intent, cluster, baseline, updates.documents)
        # Once any workload is deleted, the counts no longer tell a later process which ones are new.
        if (awaiting := baseline.awaiting(plan.successors())) != baseline:
            self._store.keep(awaiting)
            await self._store.save()
        pruning = Pruning(plan, self._writer, self._inventory.manager, cluster, self._note)
        await pruning.run()

        self._note_holds(plan, updates.deletions, snapshot.apps_being_built())
        self._note_failures(pruning.failures | unlisted)
        records = plan.records()
        if unlisted or self._has_unavailable_kind():  # objects may have left that this pass could not see
            records = baseline.merged(records)
        self._last = Baseline(records, {str(key): each.code for key, each in self.held.items() if each.code})
        self._store.keep(self._last)
        if not unlisted:
            await self._drop_unused_kinds(declared)

    async def _baseline(self, declared: Declared) -> Baseline:
        """What the last pass left. Before this process has run one, the GitSync's status says."""
        baseline = self._last or self._store.baseline
        depends_on = {name: app.get("dependsOn", ()) for name, app in self._store.apps.items()}
        baseline = baseline._replace(depends_on=depends_on)
        owned = set(self._inventory.owned)
        await self._inventory.take_back(declared)
        return baseline.including(map(self._inventory.app_of, self._inventory.owned - owned))

    def _note_holds(self, plan: Plan, kept_from_updates: Mapping[Key, Change], building: set[str]) -> None:
        """What waits only for old pods or a build is logged and not reported: it needs nothing of anyone."""
        changes = {change.key: change for change in plan.finish()} | dict(sorted(kept_from_updates.items()))
        deferred = {key for key, change in changes.items() if change.code is HoldCode.OLD_PODS}
        deferred |= {
            key
            for key, change in changes.items()
            if change.code is HoldCode.MAY_BE_DECLARED and self._inventory.app_of(key) in building
        }
        before, self.held = self.held, {key: each for key, each in changes.items() if key not in deferred}
        self.temporary = {key for key, hold in plan.holds.items() if hold.temporary}
        self.awaited = {key for hold in plan.holds.values() for key in hold.awaits}
        for key in sorted(deferred - self._deferred):
            log.info("%s is not pruned yet: %s", key, changes[key].detail)
        self._deferred = deferred
        for key, change in self.held.items():
            if key not in self.temporary and (key not in before or before[key].detail != change.detail):
                self._note(change)

    def _note_failures(self, failures: Mapping[Key, Failure]) -> None:
        for key, failure in failures.items():
            if failure.reason != CHANGED and str(self.failures.get(key)) != str(failure):
                self._note(Change(key, Action.FAILED, self._cache.get(key), detail=f"not pruned: {failure}"))
        # The first failure decides when the next pass runs.
        self.failures = dict(sorted(failures.items(), key=lambda item: item[1].retry.value))

    def _is_superseded(self, declared: Declared) -> bool:
        return self._inventory.declared is not declared or declared.is_outdated

    def _has_unavailable_kind(self) -> bool:
        return any(kind.group in self._writer.discovery.unavailable for kind in self._store.kinds)

    async def _list_kinds(self, declared: Declared) -> dict[Key, Failure]:
        """A kind that cannot be listed is not pruned. The other kinds still are."""
        failures = {}
        for kind in sorted(self._store.kinds):
            try:
                if kind.group not in self._documents.kinds.foreign_groups and self._writer.discovery.find(
                    kind
                ):
                    await self._cache.track(declared_selector(kind))
            except ApiError as error:
                if kind not in declared.kinds:  # a declared kind's documents report the error themselves
                    failures[kind.key("", "*")] = Failure.of(error)
        return failures

    async def _drop_unused_kinds(self, declared: Declared) -> None:
        unused = self._store.kinds - declared.kinds
        if unused:
            unused -= {key.group_kind for key in self._inventory.owned}
            for kind in unused:
                await self._writer.discovery.refresh(max_age=1)
                if kind.group in self._writer.discovery.unavailable:
                    continue
                objects = await self._writer.fetch_all(kind)
                if not any(map(self._is_ours, objects)) and self._inventory.declared is declared:
                    self._store.kinds.discard(kind)
                    if kind not in (*SEEN_WHOLE, CONFIG_MAP, SECRET):  # which the controllers read too
                        self._cache.untrack(declared_selector(kind))

    def _is_ours(self, obj: Object) -> bool:
        return ownership.sync_of(obj) == self._store.key.name or self._inventory.is_handed_over(obj)
