"""Running reconcilers from the queue, remembering which are in trouble, and when to try those again."""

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
from gitops_ctl.runtime.queue import PATIENCE_SECONDS, Queue

log = logging.getLogger(__name__)

_BACKOFF = {Retry.SOON: (0.1, 10.0), Retry.LATER: (1.0, 60.0)}  # first and longest pause
_WAITING_RECHECK_SECONDS = 30
_QUIET_TRIES = 5  # a hiccup is a failure only after these


class Task(NamedTuple):
    reconciler: str
    key: Key


class Workers:
    def __init__(self, *, forever: bool) -> None:
        self.queue: Queue[Task] = Queue(self._run, CONCURRENCY)
        self.reconcilers: dict[str, Callable[[Key], Awaitable[None]]] = {}
        self.errors: dict[Task, ReconcileError] = {}
        self.on_trouble: Callable[[Task, ReconcileError | None], None] = lambda task, error: None
        self.on_run: Callable[[Task, float, ReconcileError | None], None] = lambda task, seconds, error: None
        self.forever = forever
        self.transient: set[Task] = set()
        self._tries: dict[Task, int] = {}
        self._hanging: set[Task] = set()
        self._hanging_slots = asyncio.Semaphore(CONCURRENCY // 4)

    def wake(self, task: Task, stage: Stage) -> None:
        """A task is not woken by its own writes."""
        if task != self.queue.current.get():
            self.queue.add(task, stage)

    def retry(self, matching: Callable[[Task], bool]) -> None:
        """What these were missing may now be there."""
        for task in [*self.errors, *self.transient]:
            error = self.errors.get(task)
            is_settled = isinstance(error, Failure) and (error.retry is Retry.NEVER or error.after)
            if not is_settled and matching(task):
                self._tries.pop(task, None)
                self.queue.add(task, Stage.RETRY)

    async def _run(self, task: Task) -> None:
        """What hung last time is tried again on the side, a few at a time, and holds up nobody else."""
        if task not in self._hanging or self.queue.stage_of(task) != Stage.RETRY:
            await self._attempt(task)
        elif self._hanging_slots.locked():
            self.queue.add_later(task, Stage.RETRY, random.uniform(1, PATIENCE_SECONDS))
        else:
            self.queue.step_aside()
            async with self._hanging_slots:
                await self._attempt(task)

    async def _attempt(self, task: Task) -> None:
        started = time.perf_counter()
        error: ReconcileError | None = None
        try:
            await self.reconcilers[task.reconciler](task.key)
        except ReconcileError as raised:
            error = raised.with_traceback(None)
        except ApiError as raised:
            error = Failure.of(raised)
        except Exception as fault:  # a fault of ours with one object must not stop the rest
            log.debug("internal error on %s", task.key, exc_info=True)
            error = Failure(
                "InternalError", f"internal error ({type(fault).__name__}); run with -v and report it"
            )
        seconds = time.perf_counter() - started
        self.on_run(task, seconds, error)
        self.transient.discard(task)
        hangs = isinstance(error, Failure) and seconds >= PATIENCE_SECONDS
        (self._hanging.add if hangs else self._hanging.discard)(task)
        if isinstance(error, Failure):
            tries = self._tries[task] = self._tries.get(task, 0) + 1
            # Pruning and the report wait for hiccups, so a request that hangs does not count as one.
            is_transient = error.retry is Retry.SOON and tries < _QUIET_TRIES and not hangs
            if is_transient or (self.forever and error.retry is not Retry.NEVER):
                first, longest = _BACKOFF[Retry.LATER if hangs else error.retry]
                pause = min(first * 2 ** min(tries - 1, 16), longest) * random.uniform(0.5, 1)
                self.queue.add_later(task, Stage.RETRY, error.after or pause)
            if is_transient:
                self.transient.add(task)
                return
        else:
            self._tries.pop(task, None)
            if isinstance(error, Waiting) and self.forever:
                self.queue.add_later(task, Stage.RETRY, _WAITING_RECHECK_SECONDS)
        before = self.errors.pop(task, None)
        if error:
            self.errors[task] = error
        else:
            self.queue.current.set(None)  # its own recovery may be news to it, as it is to the report
        if str(before or "") != str(error or ""):
            self.on_trouble(task, error)
