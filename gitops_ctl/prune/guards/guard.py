"""The reader of the cluster that the guards share."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from gitops_ctl.apply.writer import Writer
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.prune.impact import Fates

Answer = TypeVar("Answer")

NAMESPACES_LISTED_SINGLY = 8


class Evidence:
    """Reads the API server, never the cache. Each list is requested once, and shared among the guards."""

    def __init__(
        self,
        writer: Writer,
        is_going: Callable[[Object], bool] = lambda obj: False,
        is_approved: Callable[[Key], bool] = lambda key: False,
        protection: Callable[[Object], str | None] = lambda obj: None,
        *,
        namespaces: int = 1,
    ) -> None:
        """`namespaces` is how many will be asked about. For many, each kind is listed once for all."""
        self.writer = writer
        self.is_going = is_going  # whether an object is being pruned too, itself or with its spec
        self.fates = Fates(is_going, is_approved, protection)
        self._answers: dict[Hashable, asyncio.Task[Any]] = {}
        self._lists_singly = namespaces <= NAMESPACES_LISTED_SINGLY

    async def once(self, question: Hashable, ask: Callable[[], Coroutine[Any, Any, Answer]]) -> Answer:
        if question not in self._answers:
            self._answers[question] = asyncio.create_task(ask())
        answer: Answer = await self._answers[question]
        return answer

    async def discover(self) -> None:
        await self.once("discovery", self.writer.discovery.refresh)

    async def all(self, kind: GroupKind, namespace: str = "", *, whole: bool = False) -> list[Object]:
        query = (kind, namespace if self._lists_singly else "", whole)
        by_namespace = await self.once(query, lambda: self._list(*query))
        return (
            by_namespace[namespace] if namespace else [obj for each in by_namespace.values() for obj in each]
        )

    async def _list(self, kind: GroupKind, namespace: str, whole: bool) -> dict[str, list[Object]]:
        by_namespace: dict[str, list[Object]] = defaultdict(list)
        for obj in await self.writer.fetch_all(kind, namespace, whole=whole):
            by_namespace[obj["metadata"].get("namespace", "")].append(obj)
        return by_namespace
