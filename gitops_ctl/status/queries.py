"""Small lists that are read on demand, such as one workload's pods, where a cache of all would be too big."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Object

_MOST_ITEMS = 500
_WAIT_SECONDS = 2  # how long a caller waits for a new answer before it gets the previous one
_RETRY_SECONDS = 5
_KEPT_SECONDS = 300  # how long an outdated answer is kept after its last use


@dataclass
class _Query:
    path: str
    params: dict[str, str]
    items: list[Object] | None = None
    error: ApiError | None = None
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None  # runs for as long as the answer is current
    used: float = 0


class Queries:
    """After `follow`, each answer is kept until a watch reports that it has changed."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._queries: dict[tuple[str, ...], _Query] = {}
        self._on_outdated: Callable[[], None] | None = None

    def follow(self, on_outdated: Callable[[], None]) -> None:
        self._on_outdated = on_outdated
        for query in self._queries.values():  # no watch guards the answers so far
            if query.task:
                query.task.cancel()
        self._queries = {}

    async def list(self, path: str, **params: str) -> list[Object]:
        """The first 500 matches. While the server cannot be reached, those that were last seen."""
        query = self._queries.setdefault((path, *params.values()), _Query(path, params))
        query.used = time.monotonic()
        if query.task is None:
            query.answered.clear()
            query.task = asyncio.create_task(self._run(query))
        if query.items is None or not query.error:
            timeout = _WAIT_SECONDS if self._on_outdated else None
            with suppress(TimeoutError):
                await asyncio.wait_for(query.answered.wait(), timeout)
        if query.items is None or (query.error and not query.error.retryable):
            raise query.error or ApiError(0, "the API server has not answered yet")
        return query.items

    async def aclose(self) -> None:
        tasks = [query.task for query in self._queries.values() if query.task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, query: _Query) -> None:
        started, had_failed = time.monotonic(), query.error is not None
        try:
            page = await self._client.request(
                "GET", query.path, params={**query.params, "limit": str(_MOST_ITEMS)}
            )
        except ApiError as error:
            query.error = error
            query.answered.set()
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            query.items, query.error = page.get("items") or [], None
            query.answered.set()
            if not self._on_outdated:
                return
            if had_failed or time.monotonic() - started > _WAIT_SECONDS:  # the callers did not wait
                self._on_outdated()
            await self._wait_for_change(query, page["metadata"]["resourceVersion"])
        query.task = None
        oldest = time.monotonic() - _KEPT_SECONDS
        self._queries = {
            name: each for name, each in self._queries.items() if each.task or each.used > oldest
        }
        if self._on_outdated:
            self._on_outdated()

    async def _wait_for_change(self, query: _Query, version: str) -> None:
        """Also returns when the server ends the watch, so a list that nobody asks for again is dropped."""
        try:
            async with aclosing(self._client.watch(query.path, query.params, version)) as events:
                async for event, _ in events:
                    if event != "BOOKMARK":
                        return
        except ApiError:
            await asyncio.sleep(_RETRY_SECONDS)
