"""The one work queue: duplicates merge, earlier stages go first, and nothing runs beside itself."""

import asyncio
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Coroutine, Hashable
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)

PATIENCE_SECONDS = 5.0
GRACE_SECONDS = 2.0


class Queue(Generic[Item]):
    """A stage starts when the earlier ones are done. A slow item steps aside, and holds up no other."""

    def __init__(
        self,
        handle: Callable[[Item], Coroutine[Any, Any, None]],
        slots: int,
        when_empty: Callable[[], None] = lambda: None,
    ) -> None:
        self.current: ContextVar[Item | None] = ContextVar("current", default=None)
        self.done = 0
        self._when_empty = when_empty
        self._handle = handle
        self._slots = slots
        self._stages: dict[int, OrderedDict[Item, None]] = defaultdict(OrderedDict)
        self._queued: dict[Item, int] = {}
        self._running: dict[Item, asyncio.Task[None]] = {}
        self._in_the_way: dict[Item, int] = {}  # running, with a slot, and holding up later stages
        self._started: dict[Item, float] = {}  # of the same items, oldest first
        self._patience: asyncio.TimerHandle | None = None  # for the oldest, or one before it
        self._busy_stages: Counter[int] = Counter()
        self._again: dict[Item, int] = {}  # added while running
        self._timers: dict[Item, asyncio.TimerHandle] = {}
        self._stirred = asyncio.Event()
        self._idle = asyncio.Event()

    def __len__(self) -> int:
        return len(self._queued) + len(self._running)

    def add(self, item: Item, stage: int) -> None:
        if item in self._running:
            self._again[item] = min(stage, self._again.get(item, stage))
            return
        before = self._queued.get(item)
        if before is None or stage < before:
            if before is not None:
                del self._stages[before][item]
            self._queued[item] = stage
            self._stages[stage][item] = None
            self._idle.clear()
            self._stirred.set()

    def add_later(self, item: Item, stage: int, seconds: float) -> None:
        """Void if the item runs before then."""
        self._cancel_timer(item)
        self._timers[item] = asyncio.get_running_loop().call_later(seconds, self.add, item, stage)

    def stage_of(self, item: Item) -> int | None:
        """In which it runs, unless it has stepped aside."""
        return self._in_the_way.get(item)

    def step_aside(self, item: Item | None = None) -> None:
        item = self.current.get() if item is None else item
        if item in self._in_the_way:
            self._busy_stages[self._in_the_way.pop(item)] -= 1
            del self._started[item]
            self._stirred.set()

    async def idle(self) -> None:
        """Returns when nothing is queued, running or waiting for its time."""
        while len(self) or self._timers:
            self._idle.clear()
            await self._idle.wait()

    async def run(self) -> None:
        try:
            while True:
                self._stirred.clear()
                self._start_what_may()
                if self._patience is None:
                    self._move_slow_items_aside()
                if not len(self):
                    self._when_empty()
                    if not self._timers:
                        self._idle.set()
                await self._stirred.wait()
        finally:
            await self._stop()

    def _start_what_may(self) -> None:
        for stage in sorted(self._stages):
            waiting = self._stages[stage]
            while waiting and len(self._in_the_way) < self._slots:
                item = next(iter(waiting))
                del waiting[item], self._queued[item]
                self._cancel_timer(item)
                self._in_the_way[item], self._started[item] = stage, time.monotonic()
                self._busy_stages[stage] += 1
                self._running[item] = asyncio.create_task(self._run(item))
            if waiting or self._busy_stages[stage]:
                return

    def _move_slow_items_aside(self) -> None:
        """One timer serves all the items: a timer for each would cost more than most items do."""
        self._patience = None
        for item, started in list(self._started.items()):
            if (left := started + PATIENCE_SECONDS - time.monotonic()) > 0:
                self._patience = asyncio.get_running_loop().call_later(left, self._move_slow_items_aside)
                return
            self.step_aside(item)

    async def _run(self, item: Item) -> None:
        self.current.set(item)
        try:
            await self._handle(item)
        finally:
            self.step_aside(item)
            del self._running[item]
            self.done += 1
            if item in self._again:
                self.add(item, self._again.pop(item))
            self._stirred.set()

    def _cancel_timer(self, item: Item) -> None:
        if timer := self._timers.pop(item, None):
            timer.cancel()

    async def _stop(self) -> None:
        """Requests that are under way get a moment to end, so that none lands after the Lease is let go."""
        running = list(self._running.values())
        try:
            if running:
                await asyncio.wait(running, timeout=GRACE_SECONDS)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            for item in list(self._timers):
                self._cancel_timer(item)
