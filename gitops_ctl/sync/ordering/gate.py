"""Which barriers of the dependency graph are open, kept current by the watch. A wait occupies no worker."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gitops_ctl.api.kinds import WEBSITE
from gitops_ctl.apply.health import StorageClasses, has_succeeded, health
from gitops_ctl.apply.health_inputs import storage_classes
from gitops_ctl.controllers.lag import CurrentHealth
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.builtin import DEPLOYMENT, JOB, VOLUME_CLAIM
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.order.graph import Barrier, DependencyGraph, with_earlier
from gitops_ctl.order.waves import Operation
from gitops_ctl.runtime.events import EventStream


class BarrierMoved(NamedTuple):
    """Something that documents wait for has become ready, or has stalled."""

    woken: tuple[Key, ...]  # the documents whose barrier has opened
    frees_deletions: bool = False  # a hook that goes before them has run


class Wait(NamedTuple):
    key: Key
    awaited: Key | None  # None if the commit has an error in its place
    message: str
    is_stalled: bool  # waiting will not help


class Gate:
    def __init__(self, cache: Cache, events: EventStream) -> None:
        self._cache = cache
        self._events = events
        self._health = CurrentHealth(cache)
        self._graph = DependencyGraph()
        self._applied: dict[Key, bool] = {}  # from the present commit; True if there is no health to wait for
        self._unready: dict[Barrier, dict[Key, bool]] = {}  # of the barriers asked about; True if stalled
        self._waiters: dict[Barrier, set[Key]] = defaultdict(set)
        self._waiting_at: dict[Key, Barrier] = {}
        self._storage_classes: StorageClasses = None
        cache.subscribe(self._notice)

    @property
    def waiting(self) -> list[Key]:
        return list(self._waiting_at)

    def take(self, graph: DependencyGraph, changed: list[Key]) -> None:
        """Ends every wait: the caller has those documents ask again."""
        self._graph = graph
        for key in changed:
            self._applied.pop(key, None)
        for memory in (self._unready, self._waiters, self._waiting_at):
            memory.clear()

    async def prepare_for(self, key: Key) -> None:
        """A claim that waits for its first pod counts as ready, or that pod's wave would never start."""
        if key.group_kind == VOLUME_CLAIM and key in self._graph.awaited_in:
            self._storage_classes = await storage_classes(self._cache)

    def closed_barrier(self, key: Key, operation: Operation) -> Barrier | None:
        barriers = with_earlier(self._graph.barriers(key, operation))
        return next((each for each in barriers if each.is_broken or self._unready_in(each)), None)

    def wait(self, key: Key, barrier: Barrier) -> None:
        self._waiting_at[key] = barrier
        self._waiters[barrier].add(key)

    def stop_waiting(self, key: Key) -> None:
        if barrier := self._waiting_at.pop(key, None):
            self._waiters[barrier].discard(key)

    def note_applied(self, key: Key, *, is_final: bool) -> None:
        """`is_final` for a Job that has run, or a hook that is not due: it counts as ready even if absent."""
        if key not in self._applied and key in self._graph.early_hooks:
            self._events.publish(BarrierMoved((), frees_deletions=True))
        self._applied[key] = is_final
        self._update(key)

    def note_unapplied(self, key: Key) -> None:
        if self._applied.pop(key, None) is not None:
            self._update(key)

    def is_applied(self, key: Key) -> bool:
        return key in self._applied

    def waits(self) -> Iterator[Wait]:
        for barrier, keys in self._waiters.items():
            if keys:
                wait = self._explain(barrier)
                yield from (Wait(key, *wait) for key in keys)

    def _explain(self, barrier: Barrier) -> tuple[Key | None, str, bool]:
        noted = {} if barrier.is_broken else self._unready_in(barrier)
        # A Release or ConfigMap that was applied since may be about to end a stall.
        unready = {key: stalled and bool(self._stall(key)) for key, stalled in noted.items()}
        message = f"it waits for {barrier.name}"
        if not unready:
            return None, message, barrier.is_broken
        declared = self._graph.app_of  # a binding says more than its Website does
        awaited = min(
            unready, key=lambda key: (not unready[key], key not in declared, key in self._waiting_at, key)
        )
        message += "" if str(awaited) == barrier.name else f": {awaited} is not ready"
        if unready[awaited] and (live := self._cache.get(awaited)):
            message += f" ({health(live).message})"
        return awaited, message, unready[awaited]

    def _unready_in(self, barrier: Barrier) -> dict[Key, bool]:
        if barrier not in self._unready:
            states = ((key, self._stall(key)) for key in barrier.members)
            self._unready[barrier] = {key: stalled for key, stalled in states if stalled is not None}
        return self._unready[barrier]

    def _stall(self, key: Key) -> bool | None:
        """None if the object is ready, and otherwise whether it has stalled."""
        if self._applied.get(key):
            return None
        is_applied = key in self._applied or key not in self._graph.app_of  # a binding applies its Website
        if not is_applied or (live := self._cache.get(key)) is None:
            return False
        state = health(live, self._storage_classes)
        # A barrier that has a binding or Profile also has its Websites, which show whether it is ready.
        if state.stalled or key.group_kind == WEBSITE:
            state = self._health.of(live, self._storage_classes)
        if state.ready and key.group_kind == JOB and not has_succeeded(live):
            return False  # it is suspended, as a queue such as Kueue does until its turn
        return None if state.ready else state.stalled

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        self._update(key)
        if key.group_kind == DEPLOYMENT and self._unready:
            self._update(WEBSITE.key(key.namespace, key.name))

    def _update(self, key: Key) -> None:
        for barrier in self._graph.awaited_in.get(key, ()) if self._unready else ():
            unready, stalled = self._unready.get(barrier), self._stall(key)
            if unready is None or unready.get(key) == stalled:
                continue
            if stalled is None:
                del unready[key]
            else:
                unready[key] = stalled
            if not unready:  # a Release or ConfigMap that was applied since may have outdated a Website
                del self._unready[barrier]
                unready = self._unready_in(barrier)
            if waiters := self._waiters.get(barrier):
                self._events.publish(BarrierMoved(() if unready else tuple(waiters)))
