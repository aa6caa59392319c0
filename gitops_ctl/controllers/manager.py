"""Running every kind's controller on the specs in the cache, whoever made them. It knows no commit."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from gitops_ctl.apply.applier import Applier
from gitops_ctl.apply.suspensions import affects_suspensions
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import CONTROLLERS
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.controllers.owners import sync_behind
from gitops_ctl.controllers.releases.index import ReleaseIndex
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import QueueEmptied, Task, Workers


class ControllersSwitched(NamedTuple):
    """This process has started or stopped running the cluster's controllers."""

    running: bool


class ControllerManager:
    def __init__(
        self,
        writer: Writer,
        workers: Workers,
        events: EventStream,
        objection_to_replacing: Callable[[Object], Awaitable[str | None]],
        *,
        adopting_sync: str | None = None,
        may_adopt: Callable[[Key], bool] = lambda child: True,
        only_sync: str | None = None,
    ) -> None:
        """With `only_sync`, specs that were made by hand or by another sync are left alone."""
        self.is_running = False
        self._cache = writer.cache
        self._workers = workers
        self._events = events
        self._only_sync = only_sync
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        applier = Applier(writer, events.publish, objection_to_replacing)
        context = ControllerContext(
            cache=writer.cache,
            writer=writer,
            applier=applier,
            releases=ReleaseIndex(writer),
            publish=events.publish,
            adopting_sync=adopting_sync,
            may_adopt=may_adopt,
            wake_later=self._wake_later,
            step_aside=workers.queue.step_aside,
            requeue=lambda key, stage: workers.queue.add(Task(key.kind, key), stage),
        )
        self.controllers: Mapping[GroupKind, Controller] = {
            each.kind.group_kind: each(context) for each in CONTROLLERS
        }
        for kind in self.controllers:
            workers.register(kind.kind, self._reconcile)
        events.subscribe(QueueEmptied, lambda _: applier.forget_new_namespaces())
        self._cache.subscribe(self._notice)

    def switch(self, running: bool) -> None:
        """Call with whether this process holds the controllers' Lease."""
        self.is_running = running
        self._events.publish(ControllersSwitched(running))
        self.wake_every_spec()  # also on stopping, which clears the errors that the tasks had

    def wake_every_spec(self) -> None:
        for kind, controller in self.controllers.items():
            for key in self._cache.of(kind):
                self._workers.wake(Task(kind.kind, key), controller.stage)

    def _wake_later(self, key: Key, seconds: float) -> None:
        """Replaces the spec's earlier timer. Unlike a retry, it does not keep a single pass from ending."""

        def wake() -> None:
            del self._timers[key]
            self._workers.queue.add(Task(key.kind, key), Stage.ROLL_UP)

        if timer := self._timers.get(key):
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, wake)

    async def _reconcile(self, key: Key) -> None:
        if self.is_running and (self._only_sync is None or self._sync_behind(key) == self._only_sync):
            await self.controllers[key.group_kind].reconcile(key)

    def _sync_behind(self, key: Key) -> str | None:
        obj = self._cache.get(key)
        return sync_behind(self._cache, obj) if obj else None

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if not self.is_running:
            return
        for kind, controller in self.controllers.items():
            for woken, stage in controller.wakes(key, old, new):
                # The answer to a controller's own status write can be the first news of an edit to its spec.
                wake = self._workers.queue.add if woken == key else self._workers.wake
                wake(Task(kind.kind, woken), stage)
        if affects_suspensions(key, old, new):
            self.wake_every_spec()
