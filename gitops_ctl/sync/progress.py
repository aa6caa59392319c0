"""What is left to do for the present commit: the applies, then pruning, then the report."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.controllers.owners import sync_behind
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import Stage, stage_of
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.documents import Documents

DOCUMENT = "document"
_CONTROLLERS = {kind.kind for kind in KINDS}  # a controller's tasks go by the name of its kind


class SyncProgress:
    def __init__(self, work: Workers, cache: Cache, documents: Documents, sync: Key) -> None:
        self.installing = Task("definitions", sync)
        self.starting = Task("start", sync)
        self.pruning = Task("prune", sync)
        self.reporting = Task("report", sync)
        self.is_pruned = False
        self.is_reported = False
        self._work = work
        self._cache = cache
        self._documents = documents
        self._sync = sync.name
        self._untried: set[Task] = set()
        self._under_way: set[Task] = set()

    def apply(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._untried.add(task := Task(DOCUMENT, key))
            # One that has left may have to be handed to a controller, before that controller runs.
            self._work.queue.add(
                task, stage_of(key) if self._documents.is_declared(key) else Stage.DEFINITIONS
            )

    def prune(self) -> None:
        self.is_pruned = False
        self._work.queue.add(self.pruning, Stage.PRUNE)

    def report(self) -> None:
        self._work.wake(self.reporting, Stage.REPORT)

    def move_on(self) -> None:
        """Pruning and the report give up while something is being applied, so each task ends with this."""
        if not self.is_pruned:
            self.prune()
        if not self.is_reported:
            self.report()

    @contextmanager
    def applying(self, task: Task) -> Iterator[None]:
        """Pruning and the report wait for this, also when it is slow and has stepped aside."""
        self._untried.discard(task)
        self._under_way.add(task)
        try:
            yield
        finally:
            self._under_way.discard(task)
            self.move_on()

    def is_applying(self) -> bool:
        """Further tries of what has failed do not count: one team's error must not stop others' pruning."""
        transient = filter(self.is_own, self._work.transient - {self.starting, self.pruning, self.reporting})
        return bool(self._untried) or any(
            task not in self._work.errors for task in (*self._under_way, *transient)
        )

    def is_own(self, task: Task) -> bool:
        """Whether it serves this sync's commit, and not a hand-made spec or another sync's."""
        if task.reconciler not in _CONTROLLERS:
            return True
        obj = self._cache.get(task.key)
        return obj is not None and sync_behind(self._cache, obj) == self._sync
