"""A Service that stops being a LoadBalancer loses its address, as it would if it were deleted."""

from collections.abc import Callable, Iterable, Iterator

from gitops_ctl.api.kinds import RELEASE, WEBSITE
from gitops_ctl.load.approvals import has_load_balancer, load_balancer_of
from gitops_ctl.load.inputs import documents_behind
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.prune.holds import few_of
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.irreplaceable import addresses
from gitops_ctl.prune.updates import HeldUpdates, hold_for


def is_dropped(service: Key, snapshot: Snapshot, *, is_child: bool) -> bool:
    """Whether the commit gives the Service another type, or keeps its Website with no Service."""
    if after := snapshot.objects.get(service):
        return not has_load_balancer(after)
    return is_child and _site_of(service) in snapshot.sites


def foreseen(dropped: Iterable[Key], intent: Intent) -> Iterator[Change]:
    """For `diff`, which cannot see whether these Services have an address."""
    for service in dropped:
        key = load_balancer_of(service)
        if entries := intent.is_approved.covering(key):
            yield Change(key, Action.PRUNED, detail=f"approved by {entries[0]}")
        else:
            yield Change(key, Action.PRUNED, detail="if it has an address", approval=str(key))


class DroppedLoadBalancers:
    """Holds back the documents of one commit that would take a load balancer away."""

    def __init__(self, intent: Intent, live: Callable[[Key], Object | None]) -> None:
        self._intent = intent
        self._live = live
        self._behind = documents_behind(intent.snapshot)

    def documents(self, service: Key) -> list[Key]:
        return self._behind(service) or self._behind(_site_of(service))

    def held(self, service: Object) -> HeldUpdates:
        """`service` is live, and the commit drops its load balancer."""
        key, held = Key.of(service), HeldUpdates()
        balancer, found = load_balancer_of(key), addresses(service)
        if found and not self._intent.is_approved(balancer):
            for document in filter(self._changes, self.documents(key)):
                held.documents[document] = hold_for([balancer], HoldCode.HAS_ADDRESS)
                held.keep([balancer], f"{key} would lose the address {few_of(found)}", HoldCode.HAS_ADDRESS)
        return held

    def _changes(self, key: Key) -> bool:
        """A new Release changes no site until something refers to it."""
        if (live := self._live(key)) is None:
            return key.group_kind != RELEASE
        return bool(live.get("spec") != self._intent.snapshot.documents[key].body.get("spec"))


def _site_of(service: Key) -> Key:
    return WEBSITE.key(service.namespace, service.name)
