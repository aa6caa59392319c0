"""Which objects of a sync are suspended, at a cost that follows the number of Suspensions."""

from collections.abc import Iterator
from typing import NamedTuple

from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.apply import suspensions
from gitops_ctl.apply.suspensions import SUSPENSION
from gitops_ctl.controllers.owners import own_suspension
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object


class Suspended(NamedTuple):
    key: Key
    obj: Object | None
    reason: str
    by_platform: bool


class SuspendedObjects:
    """Create it before the cache is filled."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._annotated: set[Key] = set()
        cache.add_indexer(self._notice)

    def __iter__(self) -> Iterator[Suspended]:
        """Of every sync. A whole team's Suspension names no object, and is left out."""
        cache = self._cache
        named = filter(None, map(suspensions.target_of, cache.of(SUSPENSION).values()))
        for key in sorted({*named, *self._annotated}):
            obj = cache.get(key)
            if reason := suspensions.reason_for(cache, key, sync=None, is_teams=False):
                yield Suspended(key, obj, reason, by_platform=True)
            elif obj and (reason := own_suspension(cache, obj)):
                yield Suspended(key, obj, reason, by_platform=False)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind in SPEC_KINDS:
            (self._annotated.add if well_known.own_suspension(new) else self._annotated.discard)(key)
