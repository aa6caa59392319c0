"""A staged rollout in the cluster: reading its state from the bindings, and putting it in the status."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from gitops_ctl.apply.health import Health, condition, health, is_observed
from gitops_ctl.controllers.owners import parents
from gitops_ctl.controllers.releases import staging
from gitops_ctl.controllers.releases.resolver import release_digest, version_of
from gitops_ctl.controllers.releases.staging import Progress, Request, TargetState, Version
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.render import profile as profiles
from gitops_ctl.render.release_binding import release_key, website, website_key
from gitops_ctl.render.rollout import soak_seconds, steps

_MOST_LISTED = 1000
_UNBOUND = Health(False, "it has no binding yet")

# Reasons of a binding's `Ready` condition that last until someone acts.
_REFUSALS = ("Invalid", "InvalidSpec", "Immutable", "NotOwned", "NotInvited", "UnknownKind")


class Rollout:
    """One look at a Profile that has `rollout`."""

    def __init__(self, objects: Cache, profile: Object, targets: list[Object]) -> None:
        self._objects = objects
        self._profile = profile
        self._release = release_key(profile)
        self._current = cache(self._current_version)
        by_key = {Key.of(target): target for target in targets}
        self.wanted = self._current(self._release.name)
        self.steps = [[self._state(by_key[key]) for key in step] for step in steps(profile, targets)]
        recorded = profile.get("status", {}).get("rollout", {})
        previous = Version(**recorded["previous"]) if "previous" in recorded else None
        soak = soak_seconds(profile)
        # A second more, since `readySince` is rounded down to one.
        request = Request(self.wanted, soak and soak + 1, bool(recorded), previous)
        self.versions, self.progress = staging.decide(
            self.steps, request, time.time(), lambda version: self._current(version.name) == version
        )

    @property
    def has_reached_all(self) -> bool:
        return self.progress is None or self.progress.step == len(self.steps)

    def _current_version(self, name: str) -> Version:
        return Version(name, release_digest(self._objects.get(self._release._replace(name=name))))

    def _state(self, target: Object) -> TargetState:
        binding = self._objects.get(Key.of(profiles.binding(self._profile, target)))
        if binding is None:
            if not self._would_change_a_site(target):
                return TargetState(Key.of(target), None, _UNBOUND)
            inherited = self._incumbents_version(target)
            return TargetState(Key.of(target), inherited, _UNBOUND, takes_over=inherited is None)
        since = binding.get("status", {}).get("readySince")
        return TargetState(
            Key.of(target),
            self._version_of(binding),
            _health(binding),
            datetime.fromisoformat(since).timestamp() if since else None,
        )

    def _version_of(self, binding: Object) -> Version:
        name, allowed = release_key(binding).name, binding["spec"].get("releaseDigest")
        return Version(name, allowed) if allowed else self._current(name)

    def _incumbents_version(self, target: Object) -> Version | None:
        """What another binding, such as that of this Profile's former name, runs on the Target's Website.

        The Target is bound to that until its step, so that the other binding is free to go.
        """
        release = self._objects.get(self._release)
        site = release and self._objects.get(website_key(release, target))
        for binding in filter(None, map(self._objects.get, parents(site) if site else ())):
            running = self._objects.get(release_key(binding))
            if site and running and release_key(binding).namespace == self._release.namespace:
                with suppress(SpecError):
                    if Key.of(website(running, target)) == Key.of(site):
                        return self._version_of(binding)
        return None

    def _would_change_a_site(self, target: Object) -> bool:
        release = self._objects.get(self._release)
        if release is None:
            return True  # there is no telling which Website it means
        with suppress(SpecError):
            if site := self._objects.get(website_key(release, target)):
                return version_of(site) != digest(website(release, target))
        return False

    def status(self) -> Object:
        """The fields of the Profile's status."""
        targets = [
            self._target_status(state, step) for step, states in enumerate(self.steps, 1) for state in states
        ]
        fields: Object = {"matchedTargets": len(targets), "targets": targets[:_MOST_LISTED]}
        fields["readyTargets"] = sum(
            state.version == self.wanted and state.health.ready for states in self.steps for state in states
        )
        if progress := self.progress:
            rollout: Object = {
                "step": progress.step,
                "steps": len(self.steps),
                "reason": progress.reason,
                "message": self.message(progress),
            }
            if progress.reason == "Soaking":
                rollout["soakUntil"] = _timestamp(progress.soak_until)
            if progress.previous:
                rollout["previous"] = progress.previous._asdict()
            fields["rollout"] = rollout
        return fields

    def _target_status(self, state: TargetState, step: int) -> Object:
        version = self.versions.get(state.target)
        now = state.health if version == state.version else _UNBOUND
        word = "Ready" if now.ready else "Stalled" if now.stalled else "Progressing"
        return {
            "name": state.target.name,
            "step": step,
            "state": word,
            **({"release": version.name} if version else {}),
        }

    def message(self, progress: Progress) -> str:
        where = f"{self.wanted.name} is at step {progress.step} of {len(self.steps)}"
        if (state := progress.waits_for) is None:
            return f"{where}, and soaks until {_timestamp(progress.soak_until)}"
        verb = "has stalled on" if progress.reason == "Stalled" else "waits for"
        return f"{where}, and {verb} {state.target.name}: {state.health.message}"


def _health(binding: Object) -> Health:
    is_refused = is_observed(binding) and condition(binding, "Ready").get("reason") in _REFUSALS
    return health(binding)._replace(stalled=True) if is_refused else health(binding)


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
