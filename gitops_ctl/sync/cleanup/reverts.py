"""Telling the finalizer of a spec that is being deleted what a newer commit wants back.

Controllers know no commit, and may run in another sync's process, so this is written on the spec.
"""

from collections.abc import Mapping

from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.inventory import Inventory

REVERT = "revert"


class Reverts:
    def __init__(
        self,
        writer: Writer,
        workers: Workers,
        inventory: Inventory,
        controllers: Mapping[GroupKind, Controller],
    ) -> None:
        self._writer = writer
        self._workers = workers
        self._inventory = inventory
        self._controllers = controllers
        self._terminating: set[Key] = set()
        workers.register(REVERT, self._reconcile)
        writer.cache.subscribe(self._notice)

    def wake_all(self) -> None:
        for key in self._terminating:
            self._workers.wake(Task(REVERT, key), Stage.DEFINITIONS)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if not (new and is_terminating(new) and key.group_kind in self._controllers):
            self._terminating.discard(key)
        elif key not in self._terminating and key in self._inventory.owned:
            self._terminating.add(key)
            self._workers.wake(Task(REVERT, key), Stage.DEFINITIONS)  # before the spec's controller

    async def _reconcile(self, key: Key) -> None:
        spec, declared = self._writer.cache.get(key), self._inventory.declared
        if spec is None or declared is None or not is_terminating(spec):
            return
        children = map(Key.of, self._controllers[key.group_kind].children_of(spec))
        names = ",".join(sorted(str(child) for child in children if child in declared.documents))
        await self._writer.annotate(
            spec, well_known.STILL_DECLARED, names or None, manager=ownership.APPROVAL
        )
        is_approved = well_known.annotation(spec, well_known.APPROVED) is not None
        if is_approved and (declared.wants(key) or key.name in declared.namespaces):
            latest = self._writer.cache.get(key) or spec
            await self._writer.annotate(latest, well_known.APPROVED, None, manager=ownership.APPROVAL)
