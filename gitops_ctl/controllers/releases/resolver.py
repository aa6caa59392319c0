"""The Website that each binding asks for, and the outcome where several ask for the same one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gitops_ctl.api import git_sync
from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, TARGET, WEBSITE
from gitops_ctl.apply import ownership
from gitops_ctl.apply.plan import applied_digest, with_digest
from gitops_ctl.controllers.controller import changed_beyond_status, finalized
from gitops_ctl.controllers.owners import own_suspension, parents, suspension
from gitops_ctl.controllers.releases.index import ReleaseIndex
from gitops_ctl.controllers.releases.sharing import Decision, decide
from gitops_ctl.controllers.releases.target import refusal
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.metadata import finalizers, is_terminating
from gitops_ctl.render import profile
from gitops_ctl.render.release_binding import release_key, target_key, website, website_key
from gitops_ctl.runtime.errors import Failure, ReconcileError, Retry, Waiting

AWAITING_STEP = "AwaitingStep"
_INPUTS = {WEBSITE, RELEASE, TARGET, BINDING, PROFILE, NAMESPACE, git_sync.KIND.group_kind}


class DesiredWebsite(NamedTuple):
    site: Key
    body: Object
    version: str
    specs: tuple[Object, Object | None]  # of the Release and the Target that it follows from


@dataclass
class Resolution:
    """What one Website is to run. It is worked out once for all its bindings, to avoid quadratic work."""

    desires: dict[Key, DesiredWebsite]
    bindings: dict[Key, Object]  # the bindings that want the Website, or hold it frozen
    heirs: list[Object]  # the bindings that wait for their step, and would keep it if the others went
    eldest: Key | None  # of the bindings that the Website names
    decision: Decision
    is_suspended: bool
    has_finalizers: bool = False  # its bindings are known to have their finalizer
    _rivals: dict[str, list[Key]] = field(default_factory=dict)

    @cached_property
    def names(self) -> str:
        return ",".join(f"{key.namespace}/{key.name}" for key in self.decision.bindings)

    @cached_property
    def author(self) -> Key | None:
        """The oldest binding that asks for the version which the Website is to run."""
        return next(
            (key for key, desired in self.desires.items() if desired.version == self.decision.version), None
        )

    @cached_property
    def body(self) -> Object:
        assert self.author
        desired = self.desires[self.author]
        named = well_known.annotated(desired.body, {well_known.BINDINGS: self.names})
        return with_digest(finalized(named), f"{desired.version}-{digest(self.names)[:8]}")

    def rivals(self, version: str) -> list[Key]:
        """The bindings that keep the Website from moving to this version."""
        if version not in self._rivals:
            agreeing = {key for key, desired in self.desires.items() if desired.version == version}
            self._rivals[version] = [key for key in self.decision.bindings if key not in agreeing]
        return self._rivals[version]


def release_digest(release: Object | None) -> str:
    return digest(release["spec"]) if release else ""


def awaits_step(binding: Object, release: Object | None) -> bool:
    """Whether the Release was edited, and the binding's Profile has yet to let the binding follow."""
    allowed = binding["spec"].get("releaseDigest")
    return bool(allowed and release) and allowed != release_digest(release)


def version_of(site: Object | None) -> str | None:
    """The digest of what a bound Website runs, without the part that covers its bindings' names."""
    return (applied_digest(site) or "").partition("-")[0] if site else None


class BindingResolver:
    def __init__(self, cache: Cache, releases: ReleaseIndex) -> None:
        self._cache = cache
        self._releases = releases
        self._desired: dict[Key, DesiredWebsite] = {}
        self._resolutions: dict[Key, Resolution] = {}
        self._broken: dict[str, list[Object]] = {}
        cache.add_indexer(self._notice)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if new is None:
            self._desired.pop(key, None)
        had_left = (
            key.group_kind == BINDING and old and is_terminating(old) and (not new or is_terminating(new))
        )
        if key.group_kind in _INPUTS and not had_left and changed_beyond_status(old, new):
            self._resolutions.clear()
            self._broken.clear()

    def of(self, binding: Object) -> DesiredWebsite:
        """The Website that the binding asks for. Raises if its Release or Target cannot give one."""
        release, target = self._cache.get(release_key(binding)), self._cache.get(target_key(binding))
        if release is None or target is None:
            missing = target_key(binding) if release else release_key(binding)
            raise Failure(f"{missing.kind}NotFound", f"{missing} does not exist", Retry.NEVER)
        if why := refusal(self._cache, target):
            raise Failure("NotInvited", why, Retry.NEVER)
        if awaits_step(binding, release):
            raise Waiting(AWAITING_STEP, f"{Key.of(release)} was edited, and the rollout has yet to get here")
        key, specs = Key.of(binding), (release["spec"], target.get("spec"))
        desired = self._desired.get(key)
        if desired is None or desired.specs != specs:
            body = website(release, target)
            desired = self._desired[key] = DesiredWebsite(Key.of(body), body, digest(body), specs)
        return desired

    def if_any(self, binding: Object) -> DesiredWebsite | None:
        with suppress(ReconcileError, SpecError):
            return self.of(binding)
        return None

    def is_active(self, binding: Object) -> bool:
        """False once it is being deleted, or its Profile is and will take it along."""
        return not is_terminating(binding) and not any(
            owner and is_terminating(owner) and "orphan" not in finalizers(owner)
            for owner in map(self._cache.get, parents(binding))
        )

    def candidates(self, site: Key) -> Iterator[Key]:
        """The bindings whose Target could give a Website this name."""
        for target in self._releases.targets_for(site):
            yield from self._releases.bindings_of.keys(target)

    def resolution(self, site: Key) -> Resolution:
        if site not in self._resolutions:
            self._resolutions[site] = self._resolve(site)
        return self._resolutions[site]

    def _resolve(self, site: Key) -> Resolution:
        live = self._cache.get(site)
        live = live if live and ownership.is_child(live) else None
        named = set(parents(live) if live else ())
        found = filter(None, map(self._cache.get, named.union(self.candidates(site))))
        candidates = sorted(filter(self.is_active, found), key=_age)
        desires, bindings = {}, {}
        for binding in candidates:
            key = Key.of(binding)
            desired = None if suspension(self._cache, binding) else self.if_any(binding)
            if desired and desired.site == site:
                desires[key], bindings[key] = desired, binding
            elif desired is None and key in named:
                bindings[key] = binding
        heirs = [each for each in candidates if live and self._awaits_step_on(site, each)]
        if named.isdisjoint(bindings):
            bindings |= {Key.of(each): each for each in heirs}
        versions = {key: desired.version for key, desired in desires.items()}
        decision = decide(versions, bindings.keys() - desires.keys(), named, version_of(live))
        is_suspended = live is not None and (
            own_suspension(self._cache, live) is not None
            or any(suspension(self._cache, bindings[key]) for key in bindings.keys() - desires.keys())
        )
        eldest = next((key for key in bindings if key in named), None)
        return Resolution(desires, bindings, heirs, eldest, decision, is_suspended)

    def _awaits_step_on(self, site: Key, binding: Object) -> bool:
        """Whether the binding will run this Website once its Profile lets it follow an edited Release."""
        release, target = self._cache.get(release_key(binding)), self._cache.get(target_key(binding))
        if not (release and target) or refusal(self._cache, target):
            return False
        return awaits_step(binding, release) and website_key(release, target) == site

    def expected_by(self, site: Key) -> Key | None:
        """A Profile that wants this Website, and has yet to make its binding for it."""
        for target in filter(None, map(self._cache.get, self._releases.targets_for(site))):
            for owner in self._releases.profiles_in[target["metadata"]["namespace"]]:
                release = self._cache.get(release_key(owner))
                if (
                    release
                    and website_key(release, target) == site
                    and profile.matches(owner, target)
                    and not self._cache.get(Key.of(profile.binding(owner, target)))
                    and not is_terminating(owner)
                    and not (suspension(self._cache, owner) or refusal(self._cache, target))
                ):
                    return Key.of(owner)
        return None

    def broken_bindings(self, namespace: str) -> list[Object]:
        """The bindings that have no Website, and cannot say which they want."""
        if namespace not in self._broken:
            self._broken[namespace] = [
                binding
                for binding in self._releases.bindings_in[namespace]
                if self.is_active(binding)
                and not self._releases.sites_of.keys(Key.of(binding))
                and not self.if_any(binding)
            ]
        return self._broken[namespace]


def _age(binding: Object) -> tuple[str, Key]:
    return binding["metadata"].get("creationTimestamp", ""), Key.of(binding)
