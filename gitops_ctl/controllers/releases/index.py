"""Finding Releases, Targets, bindings and Profiles from one another, and a Release's finalizer."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator
from weakref import WeakValueDictionary

from gitops_ctl.api import release
from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET, WEBSITE
from gitops_ctl.apply.json_patch import expecting, setting
from gitops_ctl.apply.ownership import is_copy
from gitops_ctl.apply.writer import Writer, is_stale
from gitops_ctl.controllers.owners import parents
from gitops_ctl.controllers.releases.holders import Holder, holders
from gitops_ctl.kube.cache import Index
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, resource_version
from gitops_ctl.render.release_binding import release_key, target_key
from gitops_ctl.render.target import destination, name_suffix

RELEASE_REF = str(release.KIND.finalizer)


def _home(obj: Object) -> str:
    namespace: str = obj["metadata"]["namespace"]
    return namespace


def _destinations(target: Object) -> list[Hashable]:
    return [destination(target), (destination(target), name_suffix(target))]


def leads_to(target: Object, site: Key) -> bool:
    return destination(target) == site.namespace and site.name.endswith(name_suffix(target))


class ReleaseIndex:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._cache = cache = writer.cache
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

        def index(kind: GroupKind, values_of: Callable[[Object], Iterable[Hashable]]) -> Index:
            """A backup tool's copies are left out: they must not keep, claim or make a site."""
            return Index(cache, kind, lambda obj: () if is_copy(obj) else values_of(obj))

        self.profiles_in = index(PROFILE, lambda obj: [_home(obj)])
        self.targets_in = index(TARGET, lambda obj: [_home(obj)])
        self.targets_into = index(TARGET, _destinations)  # by namespace, or by that and suffix
        self.bindings_in = index(BINDING, lambda obj: [_home(obj)])
        self.bindings_of = index(BINDING, lambda obj: [release_key(obj), target_key(obj), *parents(obj)])
        self.sites_of = index(WEBSITE, parents)

    def targets_for(self, site: Key) -> Iterator[Key]:
        """The Targets that could give a Website this namespace and name."""
        for start in range(1, len(site.name) + 1):
            yield from self.targets_into.keys((site.namespace, site.name[start:]))

    def lock(self, key: Key) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    def holders(self, key: Key) -> Iterator[Holder]:
        return holders(key, self.profiles_in[key.namespace], self.bindings_of.scan(key))

    async def protect(self, key: Key) -> None:
        async with self.lock(key):
            if obj := self._cache.get(key):
                await self._writer.add_finalizer(obj, RELEASE_REF)

    async def free(self, key: Key, letting_go: Key | None = None) -> bool:
        """Removes the finalizer if nothing else holds the Release. Returns whether it is free."""

        def is_held(found: Iterator[Holder]) -> bool:
            return any(Key.of(holder.obj) != letting_go for holder in found)

        async with self.lock(key):
            obj = self._cache.get(key)
            while obj and RELEASE_REF in finalizers(obj):
                if is_held(self.holders(key)):
                    return False
                # Removing the finalizer cannot be undone, so a fresh list must confirm the cache.
                profiles, bindings = await asyncio.gather(
                    *(self._writer.fetch_all(kind, key.namespace, whole=True) for kind in (PROFILE, BINDING))
                )
                if is_held(holders(key, profiles, bindings)) or is_held(self.holders(key)):
                    return False
                if await self._unprotect(obj):
                    break
                obj = await self._writer.fetch(key)
            return True

    async def _unprotect(self, obj: Object) -> bool:
        """Removes the finalizer. False if the Release has changed: a holder may have come since our list."""
        if is_terminating(obj):
            await self._writer.remove_finalizer(obj, RELEASE_REF)
            return True
        rest = [each for each in finalizers(obj) if each != RELEASE_REF]
        operations = [expecting(obj, "resourceVersion"), setting("finalizers", rest)]
        try:
            await self._writer.patch(obj, operations)
        except ApiError as error:
            now = await self._writer.fetch(Key.of(obj)) if is_stale(error) else obj
            if now and resource_version(now) == resource_version(obj):
                raise
            return False
        return True
