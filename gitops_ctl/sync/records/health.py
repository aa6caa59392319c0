"""The objects that are not ready in each part, judged again only when they change."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from gitops_ctl.apply.health import Health, StorageClasses, health
from gitops_ctl.apply.health_inputs import storage_classes
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.sync.records.parts import Part


class HealthIndex:
    def __init__(self, cache: Cache, wake: Callable[[], None]) -> None:
        """`wake` is called when `refresh` may have news."""
        self._cache = cache
        self._wake = wake
        self._part_of: dict[Key, Part] = {}
        self._keys: dict[Part, set[Key]] = {}
        self._unready: dict[Part, dict[Key, Health]] = {}
        self._stale: set[Key] = set()
        self._storage_classes: StorageClasses = None
        cache.subscribe(self._notice)

    def unready(self, part: Part) -> Mapping[Key, Health]:
        return self._unready.get(part, {})

    def assign(self, part: Part, keys: Iterable[Key]) -> None:
        """Sets which objects make up a part."""
        before, after = self._keys.pop(part, set()), set(keys)
        for key in before - after:
            self._unready.get(part, {}).pop(key, None)
            if self._part_of.get(key) == part:
                del self._part_of[key]
        self._part_of.update(dict.fromkeys(after - before, part))
        self._stale |= after - before
        if after:
            self._keys[part] = after
        else:
            self._unready.pop(part, None)

    async def prepare(self) -> None:
        with suppress(ApiError):  # a volume claim is then judged by a fair guess
            self._storage_classes = await storage_classes(self._cache)

    def refresh(self) -> set[Part]:
        """Returns the parts whose health has changed. A missing object is the sync's to report."""
        changed = set()
        for key in filter(self._part_of.__contains__, self._stale):
            part, obj = self._part_of[key], self._cache.get(key)
            state = health(obj, self._storage_classes) if obj else Health(True)
            unready = self._unready.setdefault(part, {})
            if unready.pop(key, None) != (None if state.ready else state):
                changed.add(part)
            if not state.ready:
                unready[key] = state
        self._stale.clear()
        return changed

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key in self._part_of:
            self._stale.add(key)
            self._wake()
