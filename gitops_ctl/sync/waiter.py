"""When a single pass is over: once it is quiet, and with `--wait` once all is healthy."""

import asyncio
import time
from collections.abc import Callable

from gitops_ctl.apply.health import Health, health
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import Failure, Waiting
from gitops_ctl.sync.engine import Engine
from gitops_ctl.sync.summary import Tally

Progress = Callable[[str], None]

_GRACE_SECONDS = 3  # how long a pass stays for something that others have to finish
_LOOK_SECONDS = 0.05


class Waiter:
    def __init__(self, engine: Engine, tally: Tally, wait_seconds: float | None) -> None:
        self._engine = engine
        self._tally = tally
        self._wait_seconds = wait_seconds
        self._unready: dict[Key, Health] = {}

    async def until_quiet(self) -> None:
        await self._engine.work.queue.idle()
        deadline = time.monotonic() + (self._wait_seconds or 0)
        before: set[Key] = set()
        while True:
            waiting = self._waiting()
            if self._wait_seconds is None and waiting != before:
                before, deadline = waiting, time.monotonic() + _GRACE_SECONDS
            if not (self._awaits_health() or waiting) or time.monotonic() > deadline:
                return
            self._engine.cache.follow()
            await asyncio.sleep(_LOOK_SECONDS)
            self._engine.cache.check()
            await self._engine.work.queue.idle()

    def _waiting(self) -> set[Key]:
        errors = self._engine.reporter.own_troubles()
        waiting = {
            key for key, each in errors.items() if isinstance(each, Waiting) and each.reason != "Suspended"
        }
        if any(each.reason == "CleanupFailed" for each in errors.values()):
            return set()  # it will not be tried again in this pass, and the rest may be waiting for it
        # A failure that other controllers reported may be from before our write.
        return waiting | self._engine.pruner.temporary | self._engine.reporter.troubles_elsewhere().keys()

    def _awaits_health(self) -> bool:
        if self._wait_seconds is None:
            return False
        # Everything is looked at only when all that was unready has become ready.
        self._unready = self._check(list(self._unready))
        if all(each.stalled for each in self._unready.values()):
            declared = self._engine.documents.declared
            pruned = [key for key, change in self._tally.changes.items() if change.action is Action.PRUNED]
            self._unready = self._check([*(declared.documents if declared else ()), *pruned])
        return not all(each.stalled for each in self._unready.values())

    def _check(self, keys: list[Key]) -> dict[Key, Health]:
        errors = self._engine.reporter.own_troubles()
        objects = {
            key: self._engine.cache.get(key) for key in keys if not isinstance(errors.get(key), Failure)
        }
        states = {key: health(obj) for key, obj in objects.items() if obj}
        return {key: state for key, state in states.items() if not state.ready}

    def unfinished(self) -> list[Change]:
        unready = [
            Change(
                key,
                Action.FAILED,
                detail=("stalled: " if state.stalled else f"not ready after {self._wait_seconds:g} s: ")
                + state.message,
            )
            for key, state in self._unready.items()
        ]
        waiting = [
            Change(key, Action.HELD, detail=str(trouble))
            for key, trouble in self._engine.reporter.own_troubles().items()
            if isinstance(trouble, Waiting)
        ]
        return [*unready, *waiting]

    async def show(self, progress: Progress) -> None:
        while True:
            await asyncio.sleep(0.2)
            if self._unready:
                key, state = next(iter(self._unready.items()))
                progress(f"waiting for {len(self._unready)} to be ready, such as {key}: {state.message}")
            else:
                progress(f"{len(self._tally.changes)} objects done, {len(self._engine.work.queue)} queued")
