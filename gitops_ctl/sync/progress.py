"""The phase of the present commit: the applies, then pruning, then the report."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.order import stage_of
from gitops_ctl.controllers.owners import sync_behind
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.identity import Key
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import Task, TaskFinished, TaskStarted, Workers
from gitops_ctl.sync.inventory import Inventory
from gitops_ctl.sync.reporting.status import Phase

DOCUMENT, DEFINITIONS, START, PRUNE, REPORT = "document", "definitions", "start", "prune", "report"
_OF_THE_SYNC = (DOCUMENT, DEFINITIONS, START, PRUNE, REPORT)  # any other task is about a spec, anyone's
_CONTROLLERS = {kind.kind for kind in KINDS}  # a controller's tasks go by the name of its kind


class SyncProgress:
    def __init__(
        self, workers: Workers, events: EventStream, cache: Cache, inventory: Inventory, sync: Key
    ) -> None:
        self._workers = workers
        self._cache = cache
        self._inventory = inventory
        self._sync = sync
        self._next = Phase.PRUNING  # what is due once nothing is being applied
        self._untried: set[Task] = set()
        self._under_way: set[Task] = set()  # also those that are slow, and have stepped aside in the queue
        events.subscribe(TaskStarted, self._note_start)
        events.subscribe(TaskFinished, self._note_finish)

    @property
    def phase(self) -> Phase:
        """Further tries of what has failed do not count: one app's error must not stop others' pruning."""
        workers = self._workers
        transient = (task for task in workers.transient if task.key != self._sync and self.is_own(task))
        if self._untried or any(task not in workers.errors for task in (*self._under_way, *transient)):
            return Phase.APPLYING
        return self._next

    def is_own(self, task: Task) -> bool:
        """Whether the task serves this sync's commit, and not a hand-made spec or another sync's."""
        if task.reconciler in _OF_THE_SYNC:
            return True
        obj = self._cache.get(task.key)
        return obj is not None and sync_behind(self._cache, obj) == self._sync.name

    def apply(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._untried.add(task := Task(DOCUMENT, key))
            # An object that has left Git may have to be handed to a controller, before that controller runs.
            stage = stage_of(key) if self._inventory.is_declared(key) else Stage.DEFINITIONS
            self._workers.queue.add(task, stage)

    def prune(self) -> None:
        self._next = Phase.PRUNING
        self._workers.queue.add(Task(PRUNE, self._sync), Stage.PRUNE)

    def postpone_pruning(self) -> None:
        """Leaves pruning due, for the end of the applies that are under way."""
        self._next = Phase.PRUNING

    def report(self) -> None:
        """Leaves a report due, unless the cause is the report's own write."""
        if (task := Task(REPORT, self._sync)) != self._workers.queue.current.get():
            self._next = min(self._next, Phase.REPORTING)
            self._workers.queue.add(task, Stage.REPORT)

    def move_on(self) -> None:
        """Queues what is due. Pruning and the report give up while something is being applied."""
        if self._next is Phase.PRUNING:
            self.prune()
        if self._next is not Phase.SETTLED:
            self.report()

    @contextmanager
    def pruning(self) -> Iterator[None]:
        """Around a pruning pass, which the report waits for."""
        self._next = Phase.REPORTING
        self._under_way.add(task := Task(PRUNE, self._sync))
        try:
            yield
        finally:
            self._under_way.discard(task)
            self._next = min(self._next, Phase.REPORTING)
            self.move_on()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Around a report. A failure leaves another one due."""
        self._next = Phase.SETTLED
        try:
            yield
        except BaseException:
            self._next = min(self._next, Phase.REPORTING)
            raise

    def _note_start(self, started: TaskStarted) -> None:
        task = started.task
        if task.reconciler == DOCUMENT:
            self._untried.discard(task)
            self._under_way.add(task)
        elif task.reconciler in _CONTROLLERS:
            spec = self._cache.get(task.key)
            if spec and not is_terminating(spec) and self.is_own(task):
                self._under_way.add(task)

    def _note_finish(self, finished: TaskFinished) -> None:
        if finished.task.key != self._sync:
            self._under_way.discard(finished.task)
            self.move_on()
