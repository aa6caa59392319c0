"""Runs a sync's pruning passes, and remembers the holds and failures of the last one."""

from collections.abc import Callable, Mapping

from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import SEEN_WHOLE, declared_selector
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import CONFIG_MAP, SECRET
from gitops_ctl.model.changes import Change
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.plan import Plan
from gitops_ctl.prune.pruning import Pruning
from gitops_ctl.runtime.errors import Failure
from gitops_ctl.sync.declared import Declared
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.rules import LiveCluster
from gitops_ctl.sync.store import GitSyncStore


class Pruner:
    def __init__(
        self,
        writer: Writer,
        documents: Documents,
        record: GitSyncStore,
        controllers: Mapping[GroupKind, Controller],
        note: Callable[[Change], None],
    ) -> None:
        self.held: dict[Key, Change] = {}
        self.temporary: set[Key] = set()  # those of `held` that only wait for other deletions
        self.failures: dict[Key, Failure] = {}
        self.inventory: Object | None = None  # for the GitSync's status; None until a pass has run
        self._writer = writer
        self._cache = writer.cache
        self._documents = documents
        self._record = record
        self._controllers = controllers
        self._note = note

    async def run(self, declared: Declared) -> None:
        unlisted = await self._list_kinds(declared)
        await self._documents.take_back(declared)
        snapshot = declared.snapshot
        never_applied = [key for key in snapshot.faulty if not self._cache.get(key)]
        intent = Intent(snapshot, self._documents.unrecognised, never_applied)
        cluster = LiveCluster(self._cache, self._controllers, intent, lambda: self._is_superseded(declared))
        plan = Plan(self._documents.owned, intent, cluster, self._baseline())
        pruning = Pruning(plan, self._writer, self._documents.manager, cluster, self._note)
        await pruning.run()

        before, self.held = self.held, {change.key: change for change in plan.finish()}
        self.temporary = {key for key, hold in plan.holds.items() if hold.temporary}
        self.inventory = {app: {"objects": count} for app, count in sorted(plan.sizes().items())}
        # The first failure decides when the next pass runs.
        failures = (pruning.failures | unlisted).items()
        self.failures = dict(sorted(failures, key=lambda item: item[1].retry.value))
        for key, change in self.held.items():
            if key not in self.temporary and (key not in before or before[key].detail != change.detail):
                self._note(change)
        if not unlisted:
            await self._drop_unused_kinds(declared)

    def _is_superseded(self, declared: Declared) -> bool:
        return self._documents.declared is not declared or declared.is_outdated

    def _baseline(self) -> Baseline:
        """What the last pass left. Before this process has run one, the GitSync's status says."""
        status = self._record.status
        if self.inventory is not None:
            held = [{"object": str(key), "code": change.code} for key, change in self.held.items()]
            status = {"inventory": self.inventory, "held": held}
        return Baseline.stored_in(status)

    async def _list_kinds(self, declared: Declared) -> dict[Key, Failure]:
        """A kind that cannot be listed is not pruned. The other kinds still are."""
        failures = {}
        for kind in sorted(self._record.kinds):
            try:
                if kind.group not in self._documents.foreign_groups and self._writer.discovery.find(kind):
                    await self._cache.track(declared_selector(kind))
            except ApiError as error:
                if kind not in declared.kinds:  # a declared kind's documents report the error themselves
                    failures[kind.key("", "*")] = Failure.of(error)
        return failures

    async def _drop_unused_kinds(self, declared: Declared) -> None:
        unused = self._record.kinds - declared.kinds
        if unused:
            unused -= {key.group_kind for key in self._documents.owned}
            for kind in unused:
                await self._writer.discovery.refresh(max_age=1)
                if kind.group in self._writer.discovery.unavailable:
                    continue
                objects = await self._writer.fetch_all(kind)
                if not any(map(self._is_ours, objects)) and self._documents.declared is declared:
                    self._record.kinds.discard(kind)
                    if kind not in (*SEEN_WHOLE, CONFIG_MAP, SECRET):  # which the controllers read too
                        self._cache.untrack(declared_selector(kind))

    def _is_ours(self, obj: Object) -> bool:
        return ownership.sync_of(obj) == self._record.key.name or self._documents.is_handed_over(obj)
