"""What a deletion guard is, and the evidence that it judges by."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from gitops_ctl.apply.writer import Writer
from gitops_ctl.model.builtin import VOLUME_CLAIM
from gitops_ctl.model.deletion import is_kept
from gitops_ctl.model.identity import GroupKind, Key, Object

Answer = TypeVar("Answer")

_NAMESPACES_LISTED_SINGLY = 8


class Hold(NamedTuple):
    reason: str
    approvable: bool = True  # by `prune.allow`
    temporary: bool = False  # it ends by itself, when deletions that are under way finish


class Evidence:
    """The cluster as it is now, never the cache. Each list is asked for once, and shared among guards."""

    def __init__(
        self,
        writer: Writer,
        is_going: Callable[[Object], bool] = lambda obj: False,
        is_approved: Callable[[Key], bool] = lambda key: False,
        protection: Callable[[Object], str | None] = lambda obj: None,
    ) -> None:
        self.writer = writer
        self.is_going = is_going  # whether it is being pruned too, itself or with its spec
        self.is_approved = is_approved
        self._protection = protection
        self._answers: dict[Hashable, asyncio.Task[Any]] = {}
        self._asked: dict[GroupKind, set[str]] = defaultdict(set)

    def veto(self, dependents: Iterable[Object]) -> Hold | None:
        """The hold that no approval lifts, if something that has to stay would be deleted on the way."""
        for obj in dependents:
            if reason := "it must not be pruned" if is_kept(obj) else self._protection(obj):
                return Hold(f"{Key.of(obj)} would go with it, and {reason}", approvable=False)
        return None

    async def once(self, question: Hashable, ask: Callable[[], Coroutine[Any, Any, Answer]]) -> Answer:
        if question not in self._answers:
            self._answers[question] = asyncio.create_task(ask())
        answer: Answer = await self._answers[question]
        return answer

    async def discover(self) -> None:
        await self.once("discovery", self.writer.discovery.refresh)

    async def all(self, kind: GroupKind, namespace: str = "", *, whole: bool = False) -> list[Object]:
        """Past a few namespaces, one list across the cluster serves the rest."""
        self._asked[kind].add(namespace)
        query = (kind, "" if len(self._asked[kind]) > _NAMESPACES_LISTED_SINGLY else namespace, whole)
        by_namespace = await self.once(query, lambda: self._list(*query))
        return (
            by_namespace[namespace] if namespace else [obj for each in by_namespace.values() for obj in each]
        )

    async def _list(self, kind: GroupKind, namespace: str, whole: bool) -> dict[str, list[Object]]:
        by_namespace: dict[str, list[Object]] = defaultdict(list)
        for obj in await self.writer.fetch_all(kind, namespace, whole=whole):
            by_namespace[obj["metadata"].get("namespace", "")].append(obj)
        return by_namespace


Guard = Callable[[Object, Evidence], Awaitable[Hold | None]]


def some_of(objects: Iterable[Object]) -> str:
    """Volumes are named first: whoever approves has to know of them."""
    keys = sorted(map(Key.of, objects), key=lambda key: (key.group_kind != VOLUME_CLAIM, key[1:]))
    return ", ".join(map(str, keys[:3])) + (f" and {len(keys) - 3} more" if len(keys) > 3 else "")
