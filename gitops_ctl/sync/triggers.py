"""Which of the sync's own tasks a change in the cluster wakes."""

from gitops_ctl.api.kinds import KINDS, PROFILE
from gitops_ctl.api.order import stage_of
from gitops_ctl.apply import crds
from gitops_ctl.apply.applier import scaled_by
from gitops_ctl.apply.suspensions import affects_suspensions
from gitops_ctl.controllers.controller import changed_beyond_status
from gitops_ctl.controllers.manager import ControllerManager
from gitops_ctl.model.builtin import AUTOSCALER, NAMESPACE, SERVICE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.order import Stage
from gitops_ctl.order.waves import RUNNABLE
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.inventory import Inventory
from gitops_ctl.sync.progress import DEFINITIONS, DOCUMENT, SyncProgress
from gitops_ctl.sync.pruning.pruner import Pruner


class Triggers:
    def __init__(
        self,
        sync: Key,
        workers: Workers,
        progress: SyncProgress,
        inventory: Inventory,
        pruner: Pruner,
        manager: ControllerManager,
    ) -> None:
        self._sync = sync
        self._workers = workers
        self._progress = progress
        self._inventory = inventory
        self._pruner = pruner
        self._manager = manager

    def notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        kind = key.group_kind
        if kind not in KINDS or changed_beyond_status(old, new):
            self._wake_for(key)
        # A temporary hold waits for something to go, for a Service to move, or for a rollout.
        may_end_hold = self._pruner.temporary and (new is None or kind in (SERVICE, PROFILE))
        if may_end_hold or key in self._pruner.awaited:
            self._progress.prune()
        if not self._manager.is_running and kind in KINDS and key in self._inventory.owned:
            self._progress.report()  # another sync's controllers may have found fault with it
        if key == self._sync or (kind in RUNNABLE and self._inventory.is_declared(key)):
            self._progress.report()  # which also stores how a Job ended, before its TTL removes it
        elif key in crds.KEYS:
            self._workers.wake(Task(DEFINITIONS, self._sync), Stage.DEFINITIONS)
        elif kind == NAMESPACE and old is None:
            self._workers.retry(lambda task: task.key.namespace == key.name)
        elif kind == AUTOSCALER and old and self._inventory.is_declared(scaled := scaled_by(old)[0]):
            self._workers.wake(Task(DOCUMENT, scaled), stage_of(scaled))
        if affects_suspensions(key, old, new):
            self.wake_everything()

    def wake_everything(self) -> None:
        declared = self._inventory.declared
        self._progress.apply(self._inventory.owned.union(declared.documents if declared else ()))
        self._progress.prune()
        self._progress.report()

    def _wake_for(self, key: Key) -> None:
        if self._inventory.is_declared(key):
            self._workers.wake(Task(DOCUMENT, key), stage_of(key))
        elif key in self._inventory.owned:
            self._progress.apply([key])
            self._progress.prune()
        elif key in self._pruner.held or (self._pruner.held and key.group_kind in KINDS):
            self._progress.prune()
