"""Writing a bound Website: it runs what its bindings agree on, names them, and goes with the last one."""

from gitops_ctl.api.release_binding import KIND as BINDING
from gitops_ctl.apply import ownership
from gitops_ctl.controllers.controller import Controller, all_of
from gitops_ctl.controllers.owners import own_suspension
from gitops_ctl.controllers.releases.resolver import BindingResolver, Resolution
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating
from gitops_ctl.render.release_binding import release_key, target_key
from gitops_ctl.runtime.errors import ReconcileError, Waiting

_FINALIZER = str(BINDING.finalizer)


class BoundSites:
    def __init__(self, controller: Controller, resolver: BindingResolver) -> None:
        self._controller = controller
        self._cache = controller.cache
        self._releases = controller.releases
        self._writer = controller.writer
        self._resolver = resolver

    async def settle(self, site: Key, binding: Object) -> None:
        """Brings the Website up to date. A failed write is raised only if this binding asked for it."""
        async with self._releases.lock(site):
            resolution = await self._finalized_resolution(site)
            if not resolution.decision.bindings:
                await self._remove(site, binding)
            try:
                if resolution.author and not resolution.is_suspended:
                    await self._write(resolution, resolution.bindings[resolution.author])
            except ReconcileError:
                desired = resolution.desires.get(Key.of(binding))
                if desired and desired.version == resolution.decision.version:
                    raise
            finally:
                await self._name_bindings(site, resolution)

    async def _finalized_resolution(self, site: Key) -> Resolution:
        """The Website's resolution, once all its bindings have the finalizer that will delete it."""
        resolution = self._resolver.resolution(site)
        while not resolution.has_finalizers:
            bare = [each for each in resolution.bindings.values() if _FINALIZER not in finalizers(each)]
            await all_of(map(self._add_finalizer, bare))
            resolution.has_finalizers = True
            resolution = self._resolver.resolution(site)
        return resolution

    async def _add_finalizer(self, binding: Object) -> None:
        await self._writer.add_finalizer(binding, _FINALIZER)

    async def _write(self, resolution: Resolution, author: Object) -> None:
        sources = filter(None, map(self._cache.get, (release_key(author), target_key(author))))
        claim = self._controller.claim(author, *sources)
        await self._releases.protect(release_key(author))
        await self._controller.apply(author, [resolution.body], claim)

    async def _name_bindings(self, site: Key, resolution: Resolution) -> None:
        """Keeps the Website's list of bindings current, even while its spec is frozen or refused."""
        live = self._running(site)
        if live and (well_known.annotation(live, well_known.BINDINGS) or "") != resolution.names:
            await self._writer.annotate(live, well_known.BINDINGS, resolution.names or None)

    async def _remove(self, site: Key, binding: Object) -> None:
        if (live := self._running(site)) is None:
            return
        if not self._controller.in_dying_namespace(binding):
            if reason := own_suspension(self._cache, live):
                raise Waiting("Suspended", f"{site} is not deleted while it is suspended: {reason}")
            if successor := self._resolver.expected_by(site):
                raise Waiting("HandingOver", f"waiting for {successor} to take over {site}")
        await self._controller.delete_children(binding, [live])

    def _running(self, site: Key) -> Object | None:
        live = self._cache.get(site)
        return live if live and ownership.is_child(live) and not is_terminating(live) else None
