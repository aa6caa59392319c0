"""A ReleaseBinding keeps a Website, alone or with bindings that agree, and follows its status."""

from collections.abc import Callable, Iterable, Iterator

from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, TARGET, WEBSITE
from gitops_ctl.api.release_binding import KIND
from gitops_ctl.apply import ownership
from gitops_ctl.apply.health import condition, health, is_observed
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.controller import Controller, Wake, changed_beyond_status
from gitops_ctl.controllers.owners import parents, suspension, sync_behind
from gitops_ctl.controllers.releases.bound_sites import BoundSites
from gitops_ctl.controllers.releases.index import leads_to
from gitops_ctl.controllers.releases.resolver import (
    AWAITING_STEP,
    BindingResolver,
    DesiredWebsite,
    awaits_step,
    version_of,
)
from gitops_ctl.controllers.releases.target import refusal
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.model.order import DEPENDENCY_NOT_READY, Stage
from gitops_ctl.model.timestamps import timestamp
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.holds import Hold
from gitops_ctl.render.release_binding import release_key, target_key
from gitops_ctl.runtime.errors import Failure, Retry, Waiting

_MOST_NAMED = 3


class ReleaseBindings(Controller):
    kind = KIND

    def __init__(self, context: ControllerContext) -> None:
        super().__init__(context)
        self._resolver = BindingResolver(self.cache, self.releases)
        self._sites = BoundSites(self, self._resolver)
        self._blocked: set[Key] = set()  # bindings that wait for other specs, woken when any changes

    def wakes(self, key: Key, old: Object | None, new: Object | None) -> Iterator[Wake]:
        yield from super().wakes(key, old, new)
        releases, matters = self.releases, changed_beyond_status(old, new)
        bindings: list[Key] = []
        if key.group_kind == WEBSITE:
            bindings += self._concerned_with(key, old, new)
        elif key.group_kind in (RELEASE, TARGET) and matters:
            bindings += releases.bindings_of.keys(key)
        elif key.group_kind == NAMESPACE:
            targets = releases.targets_into.keys(key.name)
            bindings += (each for target in targets for each in releases.bindings_of.keys(target))
        elif key.group_kind == BINDING and new is None:
            # A Website still names the binding if someone removed its finalizer by hand.
            bindings += (
                each for site in releases.sites_of.keys(key) for each in self._resolver.candidates(site)
            )
        if matters and key.group_kind in (WEBSITE, RELEASE, TARGET, BINDING, PROFILE):
            bindings += self._blocked
            self._blocked.clear()
        stage = self.stage if matters or key.group_kind != WEBSITE else Stage.ROLL_UP
        yield from ((each, stage) for each in bindings if each.group_kind == BINDING)

    def _concerned_with(self, site: Key, old: Object | None, new: Object | None) -> Iterable[Key]:
        before, after = (parents(each) if each else [] for each in (old, new))
        if old and new and after and _state(old) == _state(new):
            # Only a binding that joined or left needs a new status. One more is woken to repair drift.
            return {*before}.symmetric_difference(after) | {after[0]}
        return [*before, *self._resolver.candidates(site)]

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        if not self._resolver.is_active(obj):
            raise Waiting("Terminating", "its Profile is being deleted")
        await self.releases.protect(release_key(obj))
        await self._let_profile_finish(obj)
        if awaits_step(obj, self.cache.get(release_key(obj))):
            states = [health(site) for site in self.children_of(obj)]
            message = "the site is left as it is until its step of the rollout starts"
            status.set("Ready", bool(states) and all(state.ready for state in states), AWAITING_STEP, message)
            return
        desired = self._resolver.of(obj)
        if reason := suspension(self.cache, obj):
            if version_of(self.cache.get(desired.site)) != desired.version:
                raise Waiting("Suspended", f"{desired.site} is not changed while it is suspended: {reason}")
        else:
            await self._settle(desired.site, obj)
            if self._resolver.resolution(desired.site).desires.get(Key.of(obj)) != desired:
                return  # something changed meanwhile, and has woken it again
            self._check_agreed(Key.of(obj), desired)
            await self._leave_former_sites(obj, desired)
        status.set("Ready", *_readiness(self.cache.get(desired.site), desired))
        if status.holds("Ready") and "releaseDigest" in obj["spec"]:
            before = obj.get("status", {}).get("readySince") if is_observed(obj) else None
            status.fields["readySince"] = before or timestamp()

    async def _leave_former_sites(self, binding: Object, desired: DesiredWebsite) -> None:
        """A binding that has come to yield another Website keeps its old one until the new one serves."""
        for former in self.releases.sites_of.keys(Key.of(binding)):
            if former == desired.site:
                continue
            site = self.cache.get(desired.site)
            # Not `Ready`: the new site's Ingress may be refused for as long as the old one has its host.
            serves = site and is_observed(site) and condition(site, "Available").get("status") == "True"
            if not self.writer.has_happened(serves):
                _, reason, why = _readiness(site, desired)
                message = f"{former} stays until {desired.site} is ready: {why}"
                raise (
                    Failure(reason, message, Retry.NEVER)
                    if reason == "Stalled"
                    else Waiting(DEPENDENCY_NOT_READY, message)
                )
            await self._settle(former, binding)

    def complete(self, obj: Object, status: StatusBuilder) -> None:
        desired = self._resolver.if_any(obj)
        if sites := self.children_of(obj):
            site = next((each for each in sites if desired and Key.of(each) == desired.site), sites[0])
            status.fields["website"] = ownership.identity(site)
            status.fields["readyReplicas"] = site.get("status", {}).get("readyReplicas", 0)

    async def finalize(self, obj: Object, status: StatusBuilder) -> None:
        key = Key.of(obj)
        await self._let_profile_finish(obj)
        for site in self.releases.sites_of.keys(key):
            await self._settle(site, obj)
        for live in filter(is_terminating, self.children_of(obj)):
            if not self.in_dying_namespace(obj):
                raise Waiting("Terminating", f"waiting for {Key.of(live)}: {health(live).message}")
        await self.releases.free(release_key(obj), letting_go=key)

    def children_of(self, obj: Object) -> list[Object]:
        return self.releases.sites_of[Key.of(obj)]

    def dependents(self, obj: Object, is_going: Callable[[Object], bool]) -> list[Object]:
        """A shared Website counts only for its eldest binding: holding that one is enough to keep it."""
        resolutions = ((site, self._resolver.resolution(Key.of(site))) for site in self.children_of(obj))
        return [
            site
            for site, resolution in resolutions
            if resolution.eldest in (None, Key.of(obj))
            and all(
                self._is_going(each, is_going) for each in (*resolution.bindings.values(), *resolution.heirs)
            )
            and not self._resolver.expected_by(Key.of(site))  # it stays for that Profile's step of a rollout
        ]

    async def guard(self, obj: Object, evidence: Evidence) -> Hold | None:
        """Holds a binding while a broken one may be its successor, as after a rename with a typo."""
        for site in map(Key.of, self.dependents(obj, evidence.is_going)):
            for broken in self._resolver.broken_bindings(obj["metadata"]["namespace"]):
                is_ours = sync_behind(self.cache, broken) == sync_behind(self.cache, obj)
                if (
                    is_ours
                    and self._may_be_meant_for(broken, site)
                    and not self._is_going(broken, evidence.is_going)
                ):
                    reason = f"{Key.of(broken)} may be meant to keep {site}, and does not work yet"
                    return Hold(reason, approvable=False, code=HoldCode.SUCCESSOR_NOT_READY)
        return None

    async def _let_profile_finish(self, binding: Object) -> None:
        """Waits while the binding's Profile is writing its bindings: halfway, they would seem to disagree."""
        for lock in map(self.releases.lock, parents(binding)):
            if lock.locked():
                self.context.step_aside()
                async with lock:
                    pass

    async def _settle(self, site: Key, binding: Object) -> None:
        try:
            await self._sites.settle(site, binding)
        except Waiting:
            self._blocked.add(Key.of(binding))
            raise

    def _check_agreed(self, key: Key, desired: DesiredWebsite) -> None:
        resolution = self._resolver.resolution(desired.site)
        if resolution.decision.version != desired.version:
            self._blocked.add(key)
            rivals = resolution.rivals(desired.version)
            more = f" and {len(rivals) - _MOST_NAMED} more" if len(rivals) > _MOST_NAMED else ""
            named = ", ".join(map(str, rivals[:_MOST_NAMED])) + more
            message = f"{desired.site} stays as it is, because this binding disagrees with {named}"
            raise Failure("Conflict", message, Retry.NEVER)
        if resolution.is_suspended and version_of(self.cache.get(desired.site)) != desired.version:
            raise Waiting("Suspended", f"{desired.site} is not changed while it is suspended")

    def _is_going(self, binding: Object, is_going: Callable[[Object], bool]) -> bool:
        """A Profile's binding also goes with its Target."""
        target = self.cache.get(target_key(binding))
        return is_going(binding) or bool(parents(binding) and target and is_going(target))

    def _may_be_meant_for(self, broken: Object, site: Key) -> bool:
        """Whether a broken binding could be meant for this Website, going by the references that resolve."""
        release, target = self.cache.get(release_key(broken)), self.cache.get(target_key(broken))
        return (release is None or site.name.startswith(release["spec"]["uniqueName"])) and (
            target is None or bool(refusal(self.cache, target)) or leads_to(target, site)
        )


def _state(site: Object) -> object:
    """All of a Website that shows in its bindings' status."""
    return uid(site), site["spec"], version_of(site), is_terminating(site), site.get("status")


def _readiness(site: Object | None, desired: DesiredWebsite) -> tuple[bool, str, str]:
    if site is None or version_of(site) != desired.version or not is_observed(site) or is_terminating(site):
        return False, "Progressing", f"waiting for {desired.site}"
    state = health(site)
    reason = "Stalled" if state.stalled else condition(site, "Ready").get("reason", "Progressing")
    return state.ready, reason, state.message
