"""Everything this process knows of the cluster: its informers, read as one, and indexes over them."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context
from typing import Any, TypeVar

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Informer, Listener, Listing, Selector, version_of
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.identity import GroupKind, Key, Object

Result = TypeVar("Result")


class Cache:
    """Objects are listed when first tracked, and watched only after `follow`: a short run needs no watch.

    A cache with a `namespace` holds only that namespace and its objects, and needs only a team member's
    rights: cluster-scoped kinds are empty, and so are the kinds in `denied`, which it may not read.
    """

    def __init__(self, client: Client, discovery: Discovery, namespace: str = "") -> None:
        self.namespace = namespace
        self.denied: set[GroupKind] = set()
        self._unwatchable: set[Selector] = set()
        self._indexes: dict[GroupKind, list[Callable[[Key], None]]] = {}
        self._indexers: list[Listener] = []
        self._subscribers: list[Listener] = []
        self._client = client
        self._discovery = discovery
        self._informers: dict[tuple[str, str], list[Informer]] = {}
        self._lists: dict[Selector, asyncio.Task[Informer]] = {}
        self._prefetched: dict[Selector, asyncio.Task[Listing]] = {}
        self._watches: dict[Selector, asyncio.Task[None]] = {}
        self._following = False

    def add_index(self, kind: GroupKind, update: Callable[[Key], None]) -> None:
        """Calls `update` first of all when an object of this kind changes."""
        self._indexes.setdefault(kind, []).append(update)

    def add_indexer(self, indexer: Listener) -> None:
        """For state that is derived from the cache. Every indexer hears of a change before any subscriber."""
        self._indexers.append(indexer)

    def subscribe(self, subscriber: Listener) -> None:
        self._subscribers.append(subscriber)

    async def track(self, *selectors: Selector) -> None:
        """Returns once each selector has been listed. The next call retries a list that failed."""
        tasks = [self.start_tracking(selector) for selector in selectors]
        if pending := [task for task in tasks if not task.done()]:
            await asyncio.wait(pending)
        errors = [error for task in tasks if (error := task.exception())]
        if errors:
            raise errors[0]

    def start_tracking(self, selector: Selector) -> asyncio.Task[Informer]:
        if selector not in self._lists:
            self._lists[selector] = _start(self._list(selector, self._prefetched.pop(selector, None)))
        return self._lists[selector]

    @contextmanager
    def prefetching(self, selectors: Iterable[Selector]) -> Iterator[None]:
        """Lists these now, for the case that they are tracked in the block, which must not write to them."""
        for selector in () if self.namespace else dict.fromkeys(selectors):
            if self._discovery.find(selector.kind) and selector not in self._lists:
                self._prefetched[selector] = _start(self._informer(selector).fetch())
        try:
            yield
        finally:
            self.drop_prefetched()

    def drop_prefetched(self) -> None:
        while self._prefetched:
            self._prefetched.popitem()[1].cancel()

    def _informer(self, selector: Selector) -> Informer:
        narrowed = selector._replace(namespace=self.namespace or selector.namespace)
        return Informer(self._client, self._discovery, narrowed, self._notify)

    async def _list(self, selector: Selector, prefetched: asyncio.Task[Listing] | None) -> Informer:
        informer = self._informer(selector)
        informers = self._informers.setdefault(selector.kind, [])
        informers.append(informer)
        try:
            if not self.namespace:
                await informer.relist(prefetched)
            elif not await self._list_in_namespace(informer):
                self._unwatchable.add(selector)
        except BaseException:
            informers.remove(informer)
            self._lists.pop(selector, None)
            raise
        if self._following:
            self._watch(selector, informer)
        return informer

    async def _list_in_namespace(self, informer: Informer) -> bool:
        """Returns whether the informer's kind can also be watched."""
        kind = informer.selector.kind
        resource = self._discovery.find(kind)
        try:
            if resource is None or resource.namespaced:
                await informer.relist()
                return True
            if kind == NAMESPACE and (obj := await self._client.get(resource.path("", self.namespace))):
                informer.learn(Key.of(obj), obj)
        except ApiError as error:
            if error.code != 403:
                raise
            self.denied.add(kind)
        return False

    def _watch(self, selector: Selector, informer: Informer) -> None:
        if selector not in self._watches and selector not in self._unwatchable:
            self._watches[selector] = asyncio.create_task(informer.follow())

    def untrack(self, selector: Selector) -> None:
        if (listed := self._lists.get(selector)) and listed.done():
            self._informers[selector.kind].remove(self._lists.pop(selector).result())
            if watch := self._watches.pop(selector, None):
                watch.cancel()

    def follow(self) -> None:
        self._following = True
        for selector, listed in self._lists.items():
            if listed.done():
                self._watch(selector, listed.result())

    def check(self) -> None:
        """Raises what ended a watch, so that no caller goes on with a cache that is no longer updated."""
        for watch in self._watches.values():
            if watch.done():
                watch.result()

    async def close(self) -> None:
        tasks = [*self._lists.values(), *self._watches.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def get(self, key: Key) -> Object | None:
        found = None
        for informer in self._informers.get(key[:2], ()):  # equal to `group_kind`, and quicker
            obj = informer.objects.get(key)
            if obj is not None and (found is None or version_of(obj) > version_of(found)):
                found = obj
        return found

    def of(self, kind: GroupKind) -> Mapping[Key, Object]:
        informers = self._informers.get(kind, [])
        if len(informers) == 1:
            return informers[0].objects
        return {key: obj for informer in informers for key in informer.objects if (obj := self.get(key))}

    def learn(self, key: Key, obj: Object) -> None:
        """Stores the server's answer to a request, so that we read our own writes."""
        for informer in self._informers.get(key.group_kind, ()):
            informer.learn(key, obj)

    def forget(self, key: Key, uid: str) -> None:
        for informer in self._informers.get(key.group_kind, ()):
            informer.forget(key, uid)

    def assume(self, key: Key, obj: Object | None) -> None:
        """Stores the state that a dry run's write would leave."""
        for informer in self._informers.get(key.group_kind, ()):
            informer.set(key, obj if obj and informer.selector.matches(obj) else None)

    def _notify(self, key: Key, old: Object | None, new: Object | None) -> None:
        for index in self._indexes.get(key.group_kind, ()):
            index(key)
        for indexer in self._indexers:
            indexer(key, old, new)
        for subscriber in self._subscribers:
            subscriber(key, old, new)


def _start(work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
    # A fresh context: an informer outlives whatever task happened to ask for it first.
    task = asyncio.create_task(work, context=Context())
    task.add_done_callback(lambda done: done.cancelled() or done.exception())  # `track` reports it
    return task


class Index:
    """The objects of a kind, found by values that `values_of` draws from each."""

    def __init__(
        self, cache: Cache, kind: GroupKind, values_of: Callable[[Object], Iterable[Hashable]]
    ) -> None:
        self._cache = cache
        self._values_of = values_of
        self._keys: dict[Hashable, dict[Key, None]] = {}
        self._values: dict[Key, set[Hashable]] = {}
        for key in cache.of(kind):
            self._update(key)
        cache.add_index(kind, self._update)

    def keys(self, value: Hashable) -> list[Key]:
        return list(self._keys.get(value, ()))

    def __getitem__(self, value: Hashable) -> list[Object]:
        return list(self.scan(value))

    def scan(self, value: Hashable) -> Iterator[Object]:
        """The objects one by one, for a search that ends early. Do not hold it across an `await`."""
        return (obj for key in self._keys.get(value, ()) if (obj := self._cache.get(key)))

    def _update(self, key: Key) -> None:
        obj = self._cache.get(key)
        before, after = self._values.pop(key, set()), set(self._values_of(obj) if obj else ())
        for value in before - after:
            del self._keys[value][key]
            if not self._keys[value]:
                del self._keys[value]
        for value in after - before:
            self._keys.setdefault(value, {})[key] = None
        if after:
            self._values[key] = after
