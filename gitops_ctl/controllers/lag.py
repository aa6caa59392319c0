"""Whether a Website has yet to follow a change to another object, which its own status cannot show."""

from contextlib import suppress

from gitops_ctl.apply.health import health
from gitops_ctl.controllers.owners import bindings_named_by
from gitops_ctl.controllers.releases.resolver import version_of
from gitops_ctl.controllers.website import config_contents, config_digest
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.render import release_binding, website


def lags(cache: Cache, site: Object) -> bool:
    with suppress(SpecError):  # the site or its binding is about to report it
        return _lags_its_release(cache, site) or _lags_its_configuration(cache, site)
    return True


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
    deployment = website.children(site, contents)[0]
    live = cache.get(Key.of(deployment))
    if live is None or config_digest(live) != config_digest(deployment):
        return True
    rollout = health(live)
    return not (rollout.ready or rollout.stalled)
