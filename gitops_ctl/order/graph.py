"""The dependency graph. Edges lead through barriers, so a thousand objects can wait for a thousand others."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from gitops_ctl.model.identity import Key
from gitops_ctl.order.waves import RUNNABLE, Operation, Placement


class Barrier(Struct, eq=False):
    """Open once its members are applied from the present commit and healthy, and those `after` are open."""

    name: str  # completes "it waits for ..."
    members: tuple[Key, ...] = ()
    after: list["Barrier"] = []
    is_broken: bool = False  # it stands for an error in the commit, and never opens


class Source(NamedTuple):
    """A chart, a kustomization, or the plain files of an app. Waves and hooks count within one."""

    name: str
    members: tuple[Key, ...]


class DependencyGraph(Struct, frozen=True, dict=True):
    app_of: Mapping[Key, str] = {}
    of_apps: dict[str, list[Barrier]] = {}  # what all of an app's objects wait for
    of_objects: dict[Key, list[Barrier]] = {}
    of_waves: dict[tuple[Key, Operation], Barrier] = {}
    hooks: dict[Key, Placement] = {}
    source_of: dict[Key, Source] = {}  # only for sources that have hooks

    def __bool__(self) -> bool:
        return bool(self.of_apps or self.of_objects or self.of_waves or self.hooks)

    def barriers(self, key: Key, operation: Operation = Operation.UPGRADE) -> list[Barrier]:
        """What the object waits for."""
        wave = self.of_waves.get((key, operation))
        of_app = self.of_apps.get(self.app_of.get(key, ""), ())
        return [*self.of_objects.get(key, ()), *of_app, *([wave] if wave else ())]

    def has_dependencies(self, key: Key) -> bool:
        return any(self.barriers(key, operation) for operation in Operation)

    @cached_property
    def awaited_in(self) -> dict[Key, list[Barrier]]:
        """For each object that something waits for, the barriers that it is a member of."""
        first = [each for some in (*self.of_apps.values(), *self.of_objects.values()) for each in some]
        found: dict[Key, list[Barrier]] = {}
        for barrier in with_earlier([*first, *self.of_waves.values()]):
            for key in barrier.members:
                found.setdefault(key, []).append(barrier)
        return found

    @cached_property
    def early_hooks(self) -> frozenset[Key]:
        """Those that can run before the ordinary objects, as a backup does. Deletions wait for them too."""
        return frozenset(key for key, hook in self.hooks.items() if min(hook.waves.values()).phase < 0)

    @cached_property
    def runs(self) -> frozenset[Key]:
        """The Jobs whose outcome matters, and the Pods that are hooks. They run again when they change."""
        jobs = (key for key in self.awaited_in if key.group_kind == RUNNABLE[0])
        return frozenset((*jobs, *(key for key in self.hooks if key.group_kind in RUNNABLE)))


def with_earlier(barriers: Iterable[Barrier]) -> Iterator[Barrier]:
    """The barriers and all those that they come after, each once."""
    pending, seen = list(barriers)[::-1], set()
    while pending:
        if (barrier := pending.pop()) not in seen:
            seen.add(barrier)
            yield barrier
            pending += barrier.after
