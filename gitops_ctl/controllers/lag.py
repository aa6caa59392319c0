"""Whether a spec has yet to follow a change to another object, which its own status cannot show."""

from contextlib import suppress

from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET, WEBSITE
from gitops_ctl.apply.health import Health, StorageClasses, health
from gitops_ctl.controllers.owners import bindings_named_by
from gitops_ctl.controllers.releases.resolver import version_of
from gitops_ctl.controllers.website import config_contents, config_digest
from gitops_ctl.kube.cache import Cache, Index
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.render import profile, release_binding, website

_LAGGING = Health(False, "it has yet to follow a change to what it is made from")


class CurrentHealth:
    """An object's health, except that a spec whose status is out of date is neither ready nor stalled."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._targets = Index(cache, TARGET, lambda target: [target["metadata"]["namespace"]])

    def of(self, obj: Object, storage_classes: StorageClasses = None) -> Health:
        state = health(obj, storage_classes)
        return _LAGGING if (state.ready or state.stalled) and self._lags(obj, state) else state

    def _lags(self, obj: Object, state: Health) -> bool:
        key, cache = Key.of(obj), self._cache
        if key.group_kind == WEBSITE:
            with suppress(SpecError):  # the site or its binding is about to report it
                return _lags_its_release(cache, obj) or _lags_its_configuration(cache, obj)
            return True
        if key.group_kind == BINDING and (site := obj["status"].get("website")):
            summed_up = [WEBSITE.key(*site.split("/"))]
        elif key.group_kind == PROFILE:
            targets = (each for each in self._targets[key.namespace] if profile.matches(obj, each))
            summed_up = [Key.of(profile.binding(obj, each)) for each in targets]
        else:
            return False
        states = (self.of(live) if (live := cache.get(each)) else _LAGGING for each in summed_up)
        return not (
            all(each.ready for each in states) if state.ready else any(each.stalled for each in states)
        )


def _lags_its_release(cache: Cache, site: Object) -> bool:
    """One binding is enough to ask: if the others disagree, they are not ready."""
    binding = next(filter(None, map(cache.get, bindings_named_by(site))), None)
    if binding is None:
        return False
    release = cache.get(release_binding.release_key(binding))
    target = cache.get(release_binding.target_key(binding))
    return not (release and target) or digest(release_binding.website(release, target)) != version_of(site)


def _lags_its_configuration(cache: Cache, site: Object) -> bool:
    if not (contents := config_contents(cache, website.reads(site))):
        return False
    children = website.children(site, contents)
    deployment, last = children[0], cache.get(Key.of(children[-1]))
    if last and Key.of(last).group_kind == JOB and health(last).stalled:
        return False  # the Deployment does not follow a migration that has failed
    live = cache.get(Key.of(deployment))
    if live is None or config_digest(live) != config_digest(deployment):
        return True
    rollout = health(live)
    return not (rollout.ready or rollout.stalled)
