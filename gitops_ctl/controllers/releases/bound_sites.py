"""Settling a Website that bindings share: it runs what they agree on, names them, and goes with the last."""

from gitops_ctl.api.release_binding import KIND as BINDING
from gitops_ctl.apply import ownership
from gitops_ctl.controllers.controller import Controller, all_of
from gitops_ctl.controllers.releases.resolver import BindingResolver, Resolution
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating
from gitops_ctl.render.release_binding import release_key, target_key
from gitops_ctl.runtime.errors import ReconcileError, Waiting

_FINALIZER = str(BINDING.finalizer)


class BoundSites:
    def __init__(self, controller: Controller, desires: BindingResolver) -> None:
        self._controller = controller
        self._cache = controller.cache
        self._releases = controller.releases
        self._writer = controller.writer
        self._resolver = desires

    async def settle(self, site: Key, binding: Object) -> None:
        """Raises only what concerns this binding: one that leaves is not held up by the others' trouble."""
        async with self._releases.lock(site):
            resolution = await self._enlisted(site)
            if not resolution.verdict.bindings:
                await self._remove(site, binding)
            try:
                if resolution.author and not resolution.is_suspended:
                    await self._write(resolution, resolution.keepers[resolution.author])
            except ReconcileError:
                desired = resolution.desires.get(Key.of(binding))
                if desired and desired.version == resolution.verdict.version:
                    raise
            finally:
                await self._name(site, resolution)

    async def _enlisted(self, site: Key) -> Resolution:
        """A binding has its finalizer before a Website depends on it, or it could vanish and strand that."""
        resolution = self._resolver.resolution(site)
        while not resolution.is_enlisted:
            bare = [each for each in resolution.keepers.values() if _FINALIZER not in finalizers(each)]
            await all_of(map(self._enlist, bare))
            resolution.is_enlisted = True
            resolution = self._resolver.resolution(site)
        return resolution

    async def _enlist(self, binding: Object) -> None:
        await self._writer.add_finalizer(binding, _FINALIZER)

    async def _write(self, resolution: Resolution, author: Object) -> None:
        sources = filter(None, map(self._cache.get, (release_key(author), target_key(author))))
        claim = self._controller.claim(author, *sources)
        await self._releases.protect(release_key(author))
        await self._controller.apply(author, [resolution.body], claim)

    async def _name(self, site: Key, resolution: Resolution) -> None:
        """Whose it is stays true even while its spec is frozen or refused, so that it goes with the last."""
        live = self._running(site)
        if live and (well_known.annotation(live, well_known.BINDINGS) or "") != resolution.names:
            await self._writer.annotate(live, well_known.BINDINGS, resolution.names or None)

    async def _remove(self, site: Key, binding: Object) -> None:
        if (live := self._running(site)) is None:
            return
        if not self._controller.in_dying_namespace(binding):
            if reason := well_known.own_suspension(live):
                raise Waiting("Suspended", f"{site} is not deleted while it is suspended: {reason}")
            if heir := self._resolver.expected_by(site):
                raise Waiting("HandingOver", f"waiting for {heir} to take over {site}")
        await self._controller.delete_children(binding, [live])

    def _running(self, site: Key) -> Object | None:
        live = self._cache.get(site)
        return live if live and ownership.is_child(live) and not is_terminating(live) else None
