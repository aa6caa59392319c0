"""When a single pass is over: once it is quiet, and with `--wait` once all is healthy."""

import asyncio
import time
from collections.abc import Callable
from itertools import islice

from gitops_ctl.apply.health import Health, StorageClasses
from gitops_ctl.apply.health_inputs import storage_classes
from gitops_ctl.controllers.lag import CurrentHealth
from gitops_ctl.controllers.website import CLEANUP_FAILED
from gitops_ctl.kube.client import Client
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import DEPENDENCY_NOT_READY
from gitops_ctl.runtime.errors import Failure, Waiting
from gitops_ctl.status.pods import WORKLOADS, explanation
from gitops_ctl.status.queries import Queries
from gitops_ctl.sync.components import Components
from gitops_ctl.sync.ordering.gate import Wait
from gitops_ctl.sync.pruning.update_guard import DELETION_HELD
from gitops_ctl.sync.reporting.status import SyncStatus
from gitops_ctl.sync.reporting.summary import Tally

Progress = Callable[[str], None]

_GRACE_SECONDS = 3  # how long a pass stays for something that others have to finish
_LOOK_SECONDS = 0.05
_MOST_EXPLAINED = 20


class Waiter:
    def __init__(self, parts: Components, tally: Tally, timeout: float, *, for_health: bool) -> None:
        self._sync = parts.sync
        self._cache = parts.cache
        self._health = CurrentHealth(parts.cache)
        self._queue = parts.workers.queue
        self._tally = tally
        self._timeout = timeout
        self._for_health = for_health
        self._blocked: tuple[Wait, ...] = ()
        self._unready: dict[Key, Health] = {}
        self._storage_classes: StorageClasses = None

    async def until_quiet(self) -> None:
        await self._queue.idle()
        timeout = grace = time.monotonic() + self._timeout
        before: set[Key] = set()
        while True:
            if self._for_health:
                self._storage_classes = await storage_classes(self._cache)
            status = self._sync.status()
            waiting, self._blocked = _waiting(status), status.blocked
            if waiting != before and not self._for_health:
                before, grace = waiting, time.monotonic() + _GRACE_SECONDS
            is_awaited = self._awaits_health(status) or _awaits_dependencies(status)
            now = time.monotonic()
            if not (is_awaited and now < timeout) and not (waiting and now < grace):
                return
            self._cache.follow()
            await asyncio.sleep(_LOOK_SECONDS)
            self._cache.check()
            await self._queue.idle()

    def _awaits_health(self, status: SyncStatus) -> bool:
        if not self._for_health:
            return False
        # Everything is looked at only when all that was unready has become ready.
        self._unready = self._check(list(self._unready), status)
        if all(each.stalled for each in self._unready.values()):
            pruned = [key for key, change in self._tally.changes.items() if change.action is Action.PRUNED]
            self._unready = self._check([*self._sync.declared_keys(), *pruned], status)
        return not all(each.stalled for each in self._unready.values())

    def _check(self, keys: list[Key], status: SyncStatus) -> dict[Key, Health]:
        objects = {
            key: self._cache.get(key) for key in keys if not isinstance(status.errors.get(key), Failure)
        }
        states = {key: self._health.of(obj, self._storage_classes) for key, obj in objects.items() if obj}
        return {key: state for key, state in states.items() if not state.ready}

    async def unfinished(self, status: SyncStatus, client: Client) -> list[Change]:
        causes = await self._causes(Queries(client))
        unready = [
            Change(
                key,
                Action.FAILED,
                detail=("stalled: " if state.stalled else f"not ready after {self._timeout:g} s: ")
                + ": ".join(filter(None, (state.message, causes.get(key)))),
            )
            for key, state in self._unready.items()
        ]
        waiting = [
            Change(key, Action.HELD, detail=str(error))
            for key, error in status.errors.items()
            if isinstance(error, Waiting)
        ]
        blocked = [Change(each.key, Action.HELD, detail=each.message) for each in status.blocked]
        return [*blocked, *unready, *waiting]

    async def _causes(self, queries: Queries) -> dict[Key, str]:
        """Why the first few unready workloads have no ready pods, which their own status seldom says."""
        workloads = (self._cache.get(key) for key in self._unready if key.group_kind in WORKLOADS)
        explained = list(islice(filter(None, workloads), _MOST_EXPLAINED))
        found = await asyncio.gather(*(explanation(queries, obj) for obj in explained))
        return {Key.of(obj): each.cause for obj, each in zip(explained, found, strict=True)}

    async def show(self, progress: Progress) -> None:
        while True:
            await asyncio.sleep(0.2)
            if self._blocked:
                progress(f"{self._blocked[0].key}: {self._blocked[0].message}")
            elif self._unready:
                key, state = next(iter(self._unready.items()))
                progress(f"waiting for {len(self._unready)} to be ready, such as {key}: {state.message}")
            else:
                progress(f"{len(self._tally.changes)} objects done, {len(self._queue)} queued")


def _waiting(status: SyncStatus) -> set[Key]:
    """The objects that may yet be settled in this pass, by something that the cluster does."""
    errors = status.errors
    if any(isinstance(each, Failure) and each.reason == CLEANUP_FAILED for each in errors.values()):
        return set()  # the hook is not tried again in this pass, and the rest may be waiting for it
    waiting = {
        key
        for key, each in errors.items()
        if isinstance(each, Waiting) and each.reason not in ("Suspended", DELETION_HELD, DEPENDENCY_NOT_READY)
    }
    return waiting | status.temporary_holds | status.unconfirmed


def _awaits_dependencies(status: SyncStatus) -> bool:
    """Whether some chain of waits ends at an object that may yet become ready."""
    blocked = {wait.key for wait in status.blocked if wait.awaited or wait.is_stalled}
    return any(not wait.is_stalled and wait.awaited not in blocked for wait in status.blocked)
