"""The objects of one kind that match one label, kept current by list and watch, and by our own writes."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Discovery, Resource
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import labels, uid

log = logging.getLogger(__name__)

Listener = Callable[[Key, Object | None, Object | None], None]
"""Called with the key, the old object and the new object."""
Listing = tuple[dict[Key, Object], str]
"""The objects, and the list's resourceVersion."""

_LONGEST_PAUSE = 5.0


class Selector(NamedTuple):
    kind: GroupKind
    label: str = ""
    value: str = ""  # empty: any value
    namespace: str = ""  # empty: all namespaces

    def matches(self, obj: Object) -> bool:
        if self.namespace and obj["metadata"].get("namespace", self.namespace) != self.namespace:
            return False
        found = labels(obj).get(self.label)
        return not self.label or (found == self.value if self.value else found is not None)

    @property
    def params(self) -> dict[str, str]:
        return {"labelSelector": f"{self.label}={self.value}".rstrip("=")} if self.label else {}


def version_of(obj: Object) -> int:
    """Within one resource, the server's versions are ordered as numbers."""
    version: str = obj["metadata"].get("resourceVersion", "")
    return int(version) if version.isdecimal() else 0


class Informer:
    def __init__(self, client: Client, discovery: Discovery, selector: Selector, notify: Listener) -> None:
        self.selector = selector
        self.objects: dict[Key, Object] = {}
        self._client = client
        self._discovery = discovery
        self._notify = notify
        self._position: Object = {"metadata": {}}  # the last list or event
        self._deleted: set[str] = set()  # UIDs that we deleted and the watch has yet to report

    def set(self, key: Key, obj: Object | None) -> None:
        old = self.objects.get(key)
        if obj is not None:
            self.objects[key] = obj
        elif self.objects.pop(key, None) is None:
            return
        self._notify(key, old, obj)

    def learn(self, key: Key, obj: Object) -> None:
        """Stores the answer to one of our requests, unless the watch has delivered a later version."""
        if version_of(obj) > version_of(self._position) and self._is_newer(key, obj):
            self.set(key, self._client.parts.shared(obj) if self.selector.matches(obj) else None)

    def forget(self, key: Key, deleted_uid: str) -> None:
        if (old := self.objects.get(key)) and uid(old) == deleted_uid:
            self._deleted.add(deleted_uid)
            self.set(key, None)

    def _is_newer(self, key: Key, obj: Object) -> bool:
        old = self.objects.get(key)
        newer = old is None or version_of(obj) > version_of(old) or not version_of(obj)
        return newer and uid(obj) not in self._deleted

    async def fetch(self) -> Listing:
        """A fresh list, which is not stored. A kind that the server does not serve has no objects."""
        if resource := self._discovery.find(self.selector.kind):
            try:
                items, version = await self._client.list_all(self._path(resource), self.selector.params)
                return {Key.of(resource.typed(item)): item for item in items}, version
            except ApiError as error:
                if error.code != 404:
                    raise
        return {}, ""

    async def relist(self, fetching: Awaitable[Listing] | None = None) -> None:
        """Replaces the objects with a fresh list, or with one that is already on its way."""
        before, deleted = dict(self.objects), set(self._deleted)
        listed, version = await (fetching or self.fetch())
        self._position = {"metadata": {"resourceVersion": version}}
        self._deleted -= deleted
        for key in [*listed, *(self.objects.keys() - listed.keys())]:
            old, new = self.objects.get(key), listed.get(key)
            if old and old is not before.get(key) and version_of(old) > version_of(self._position):
                continue  # written while the list was under way
            if new and (uid(new) in self._deleted or (old and old == new)):
                continue
            self.set(key, new)

    def _path(self, resource: Resource) -> str:
        return resource.path(self.selector.namespace if resource.namespaced else "")

    async def follow(self) -> None:
        pause = 0.0
        while True:
            try:
                if pause:
                    await asyncio.sleep(pause * random.uniform(0.5, 1))
                    await self._discovery.refresh(max_age=pause)
                    await self.relist()
                served = await self._watch()
            except ApiError as error:
                if error.code not in (404, 410) and pause < _LONGEST_PAUSE:
                    level = logging.WARNING if pause * 2 >= _LONGEST_PAUSE else logging.DEBUG
                    log.log(level, "cannot watch %s: %s", self.selector.kind, error)
                served = False
            pause = 0 if served else min(pause * 2 or 0.05, _LONGEST_PAUSE)

    async def _watch(self) -> bool:
        """Runs one watch. True if it ended normally, so that the next one needs no new list."""
        resource = self._discovery.find(self.selector.kind)
        version = self._position["metadata"].get("resourceVersion")
        if resource is None or not version:
            return False
        clock = asyncio.get_running_loop().time
        started = clock()
        async for event, obj in self._client.watch(self._path(resource), self.selector.params, version):
            self._position = obj
            if event == "BOOKMARK":
                continue
            key = Key.of(resource.typed(obj))
            if event == "DELETED":
                self._deleted.discard(uid(obj))
                old = self.objects.get(key)
                if old and version_of(old) <= version_of(obj):
                    self.set(key, None)
            elif self._is_newer(key, obj):
                self.set(key, self._client.parts.shared(obj))
        return clock() - started > 1
