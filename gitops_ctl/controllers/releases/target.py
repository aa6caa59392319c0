"""A Target's status says where it points, and whether that namespace invites it."""

from collections.abc import Callable, Iterator

from gitops_ctl.api.target import KIND
from gitops_ctl.controllers.controller import Controller, Wake
from gitops_ctl.controllers.owners import parents
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.target import destination, invited


def refusal(cache: Cache, target: Object) -> str | None:
    """Why the Target may not run anything where it points."""
    name, home = destination(target), target["metadata"]["namespace"]
    namespace = cache.get(NAMESPACE.key("", name))
    if invited(target, namespace):
        return None
    if namespace is None:
        return f"the namespace {name} does not exist"
    fix = f"add it to releasesFrom, or to {well_known.RELEASES_FROM}"
    return f"the namespace {name} does not invite {home}: {fix}"


class Targets(Controller):
    kind = KIND
    always_finalized = False

    def wakes(self, key: Key, old: Object | None, new: Object | None) -> Iterator[Wake]:
        yield from super().wakes(key, old, new)
        if key.group_kind == NAMESPACE:
            yield from ((target, self.stage) for target in self.releases.targets_into.keys(key.name))

    def dependents(self, obj: Object, is_going: Callable[[Object], bool]) -> list[Object]:
        """A Profile deletes its binding when the Target goes. Any other binding only freezes."""
        return [binding for binding in self.releases.bindings_of[Key.of(obj)] if parents(binding)]

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        status.fields["namespace"] = destination(obj)
        if why := refusal(self.cache, obj):
            status.set("Ready", False, "NotInvited", why)
        else:
            status.set("Ready", True, "Invited", f"sites run in the namespace {destination(obj)}")
