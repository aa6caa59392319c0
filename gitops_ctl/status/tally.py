"""Counting ready objects in trees. An object that has several parents counts once."""

from collections import defaultdict
from collections.abc import Iterable

from gitops_ctl.status.model import ClusterStatus, Node, Tally


def distinct_nodes(roots: Iterable[Node]) -> list[Node]:
    """The group tells objects apart too: Istio and the Gateway API both have a kind Gateway."""
    return list({(each.group, each.object): each for root in roots for each in root.walk()}.values())


def tally_by_kind(roots: Iterable[Node]) -> dict[str, Tally]:
    kinds: dict[str, Tally] = defaultdict(Tally)
    for node in distinct_nodes(roots):
        kinds[node.kind].ready += node.ready
        kinds[node.kind].total += 1
    return dict(sorted(kinds.items()))


def added(tallies: Iterable[Tally]) -> Tally:
    every = list(tallies)
    return Tally(sum(each.ready for each in every), sum(each.total for each in every))


def all_objects(status: ClusterStatus) -> Tally:
    """Declared objects that are not in the cluster count as not ready."""
    return added([*status.kinds.values(), *(Tally(0, sync.missing) for sync in status.syncs)])
