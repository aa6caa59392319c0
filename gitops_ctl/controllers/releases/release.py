"""A Release has its finalizer exactly while something refers to it, and its status says what."""

from collections.abc import Iterator

from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE
from gitops_ctl.api.release import KIND
from gitops_ctl.apply.health import health
from gitops_ctl.controllers.controller import Controller, Wake, changed_beyond_status
from gitops_ctl.controllers.owners import parents
from gitops_ctl.controllers.releases.holders import holders, names
from gitops_ctl.controllers.releases.index import RELEASE_REF
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.holds import Hold
from gitops_ctl.render.release_binding import release_key
from gitops_ctl.runtime.errors import Waiting

_MOST_NAMED = 50


class Releases(Controller):
    kind = KIND
    always_finalized = False

    def wakes(self, key: Key, old: Object | None, new: Object | None) -> Iterator[Wake]:
        yield from super().wakes(key, old, new)
        if key.group_kind in (BINDING, PROFILE) and changed_beyond_status(old, new):
            yield from ((release_key(obj), self.stage) for obj in (old, new) if obj)
        elif key == KIND.crd_key:
            yield from ((each, self.stage) for each in self.cache.of(RELEASE))

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        key = Key.of(obj)
        if is_terminating(obj) and await self.api_is_going():
            await self.writer.remove_finalizer(obj, RELEASE_REF)  # its bindings freeze, and their sites stay
            return
        found = list(self.releases.holders(key))
        status.fields["holders"] = named = _shortened(names(found))
        if any(holder.active for holder in found):
            await self.releases.protect(key)
        elif not found and not await self.releases.free(key):
            raise Waiting("InUse", "something new refers to it")
        if not found:
            status.set("Ready", True, "Unused", "nothing refers to it")
        else:
            status.set("Ready", not is_terminating(obj), "InUse", f"in use by {', '.join(named)}")

    async def guard(self, obj: Object, evidence: Evidence) -> Hold | None:
        key = Key.of(obj)
        profiles = await evidence.all(PROFILE, key.namespace, whole=True)
        found = list(holders(key, profiles, await evidence.all(BINDING, key.namespace, whole=True)))
        if not found:
            return None
        # A staged rollout takes a Profile's bindings to its new Release, unless it has stalled.
        moved_on = {
            Key.of(each) for each in profiles if release_key(each) != key and not health(each).stalled
        }
        moving = {Key.of(holder.obj) for holder in found if moved_on.intersection(parents(holder.obj))}
        temporary = all(
            evidence.is_going(holder.obj) or not holder.active or Key.of(holder.obj) in moving
            for holder in found
        )
        return Hold(
            f"it is in use by {', '.join(_shortened(names(found)))}",
            approvable=False,
            temporary=temporary,
            code=HoldCode.IN_USE,
        )


def _shortened(named: list[str]) -> list[str]:
    return named[:_MOST_NAMED] + (
        [f"and {len(named) - _MOST_NAMED} more"] if len(named) > _MOST_NAMED else []
    )
