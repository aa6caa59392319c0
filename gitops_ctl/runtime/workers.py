"""Running reconcilers from the queue, remembering which tasks are in error, and when to try those again."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gitops_ctl.kube.client import CONCURRENCY
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.errors import Failure, ReconcileError, Retry, Waiting
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.queue import PATIENCE_SECONDS, Queue

log = logging.getLogger(__name__)

_BACKOFF = {Retry.SOON: (0.1, 10.0), Retry.LATER: (1.0, 60.0)}  # first and longest pause
_WAITING_RECHECK_SECONDS = 30
_QUIET_TRIES = 5  # a transient error is reported as a failure only after these


class Task(NamedTuple):
    reconciler: str
    key: Key


class ReconcilerRegistered(NamedTuple):
    name: str


class TaskStarted(NamedTuple):
    task: Task


class TaskFinished(NamedTuple):
    task: Task
    seconds: float
    error: ReconcileError | None


class ErrorChanged(NamedTuple):
    """A task has a new error, or with None has recovered. Transient errors are left out."""

    task: Task
    error: ReconcileError | None


class QueueEmptied(NamedTuple):
    """Nothing is queued or running."""


class Workers:
    def __init__(self, events: EventStream, *, forever: bool) -> None:
        """Unless `forever`, only transient errors are tried again on a timer."""
        self.queue: Queue[Task] = Queue(self._run, CONCURRENCY, lambda: events.publish(QueueEmptied()))
        self.errors: dict[Task, ReconcileError] = {}
        self.transient: set[Task] = set()  # these failed for a cause that may pass, and will run again soon
        self.forever = forever
        self._events = events
        self._reconcilers: dict[str, Callable[[Key], Awaitable[None]]] = {}
        self._tries: dict[Task, int] = {}
        self._hanging: set[Task] = set()
        self._hanging_slots = asyncio.Semaphore(CONCURRENCY // 4)

    def register(self, name: str, reconcile: Callable[[Key], Awaitable[None]]) -> None:
        self._reconcilers[name] = reconcile
        self._events.publish(ReconcilerRegistered(name))

    def wake(self, task: Task, stage: Stage) -> None:
        """Queues the task, unless it is the one that is running: a task's own writes do not wake it."""
        if task != self.queue.current.get():
            self.queue.add(task, stage)

    def retry(self, matching: Callable[[Task], bool]) -> None:
        """Tries the matching tasks in error again now, because what they lacked may have arrived."""
        for task in [*self.errors, *self.transient]:
            error = self.errors.get(task)
            is_settled = isinstance(error, Failure) and (error.retry is Retry.NEVER or error.after)
            if not is_settled and matching(task):
                self._tries.pop(task, None)
                self.queue.add(task, Stage.RETRY)

    async def _run(self, task: Task) -> None:
        """Tasks that hung last time are tried again on the side, a few at a time, and hold up no other."""
        if task not in self._hanging or self.queue.stage_of(task) != Stage.RETRY:
            await self._attempt(task)
        elif self._hanging_slots.locked():
            self.queue.add_later(task, Stage.RETRY, random.uniform(1, PATIENCE_SECONDS))
        else:
            self.queue.step_aside()
            async with self._hanging_slots:
                await self._attempt(task)

    async def _attempt(self, task: Task) -> None:
        self._events.publish(TaskStarted(task))
        started = time.perf_counter()
        error = await self._reconcile(task)
        seconds = time.perf_counter() - started
        self._plan_retry(task, error, seconds)
        if task not in self.transient:
            self._remember(task, error)
        self._events.publish(TaskFinished(task, seconds, error))

    async def _reconcile(self, task: Task) -> ReconcileError | None:
        try:
            await self._reconcilers[task.reconciler](task.key)
        except ReconcileError as error:
            return error.with_traceback(None)
        except ApiError as error:
            return Failure.of(error)
        except Exception as fault:  # a fault of ours with one object must not stop the rest
            log.debug("internal error on %s", task.key, exc_info=True)
            message = f"internal error ({type(fault).__name__}); run with -v and report it"
            return Failure("InternalError", message)
        return None

    def _plan_retry(self, task: Task, error: ReconcileError | None, seconds: float) -> None:
        self.transient.discard(task)
        hangs = isinstance(error, Failure) and seconds >= PATIENCE_SECONDS
        (self._hanging.add if hangs else self._hanging.discard)(task)
        if not isinstance(error, Failure):
            self._tries.pop(task, None)
            if isinstance(error, Waiting) and self.forever:
                self.queue.add_later(task, Stage.RETRY, _WAITING_RECHECK_SECONDS)
            return
        tries = self._tries[task] = self._tries.get(task, 0) + 1
        # Pruning and the report wait for transient errors, so a request that hangs does not count as one.
        if error.retry is Retry.SOON and tries < _QUIET_TRIES and not hangs:
            self.transient.add(task)
        if task in self.transient or (self.forever and error.retry is not Retry.NEVER):
            first, longest = _BACKOFF[Retry.LATER if hangs else error.retry]
            pause = min(first * 2 ** min(tries - 1, 16), longest) * random.uniform(0.5, 1)
            self.queue.add_later(task, Stage.RETRY, error.after or pause)

    def _remember(self, task: Task, error: ReconcileError | None) -> None:
        before = self.errors.pop(task, None)
        if error:
            self.errors[task] = error
        else:
            self.queue.current.set(None)  # so that the report's own recovery can wake the report
        if str(before or "") != str(error or ""):
            self._events.publish(ErrorChanged(task, error))
