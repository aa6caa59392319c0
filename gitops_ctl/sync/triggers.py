"""Which tasks a change in the cluster wakes."""

from collections.abc import Mapping

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import crds
from gitops_ctl.apply.applier import scaled_by
from gitops_ctl.controllers.controller import Controller, changed_beyond_status
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, NAMESPACE, SERVICE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.order import Stage, stage_of
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.progress import DOCUMENT, SyncProgress
from gitops_ctl.sync.pruner import Pruner


class Triggers:
    def __init__(
        self,
        cache: Cache,
        work: Workers,
        agenda: SyncProgress,
        documents: Documents,
        pruner: Pruner,
        controllers: Mapping[GroupKind, Controller],
    ) -> None:
        self.controlling = False  # whether this process runs the cluster's controllers
        self._cache = cache
        self._work = work
        self._agenda = agenda
        self._documents = documents
        self._pruner = pruner
        self._controllers = controllers

    def notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind not in KINDS or changed_beyond_status(old, new):
            self._wake_sync(key)
        if self._pruner.temporary and (
            new is None or key.group_kind == SERVICE
        ):  # what such a hold waits for
            self._agenda.prune()
        if self.controlling:
            self._wake_controllers(key, old, new)
        elif key.group_kind in KINDS and key in self._documents.owned:
            self._agenda.report()  # another sync's controllers may have found fault with it
        if key == self._agenda.reporting.key:
            self._agenda.report()
        elif key in crds.KEYS:
            self._work.wake(self._agenda.installing, Stage.DEFINITIONS)
        elif key.group_kind == NAMESPACE and old is None:
            self._work.retry(lambda task: task.key.namespace == key.name)
        elif (
            key.group_kind == AUTOSCALER and old and self._documents.is_declared(scaled := scaled_by(old)[0])
        ):
            self._work.wake(Task(DOCUMENT, scaled), stage_of(scaled))
        if old and well_known.own_suspension(old) != well_known.own_suspension(new):
            self.wake_everything()

    def wake_every_spec(self) -> None:
        for kind, controller in self._controllers.items():
            for key in self._cache.of(kind):
                self._work.wake(Task(kind.kind, key), controller.stage)

    def wake_everything(self) -> None:
        declared = self._documents.declared
        self._agenda.apply(self._documents.owned.union(declared.documents if declared else ()))
        self.wake_every_spec()
        self._agenda.prune()
        self._agenda.report()

    def _wake_sync(self, key: Key) -> None:
        if self._documents.is_declared(key):
            self._work.wake(Task(DOCUMENT, key), stage_of(key))
        elif key in self._documents.owned:
            self._agenda.apply([key])
            self._agenda.prune()
        elif key in self._pruner.held or (self._pruner.held and key.group_kind in KINDS):
            self._agenda.prune()

    def _wake_controllers(self, key: Key, old: Object | None, new: Object | None) -> None:
        for kind, controller in self._controllers.items():
            for woken, stage in controller.wakes(key, old, new):
                # The answer to a controller's own status write can be the first news of an edit to its spec.
                wake = self._work.queue.add if woken == key else self._work.wake
                wake(Task(kind.kind, woken), stage)
