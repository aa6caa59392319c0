"""A ConfigMap, Secret or ServiceAccount stays while a workload or a running pod needs it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

from gitops_ctl.model.builtin import DEPLOYMENT
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key
from gitops_ctl.prune.cluster import Cluster, descendants
from gitops_ctl.prune.holds import Hold, few_of
from gitops_ctl.prune.intent import USED_BY_PODS, Intent, is_workload, needs


class Users:
    def __init__(self, owned: Collection[Key], intent: Intent, cluster: Cluster) -> None:
        self._owned = owned
        self._intent = intent
        self._cluster = cluster
        self._rolled_out: set[Key] | None = None

    def of_workloads(
        self, key: Key, holds: Mapping[Key, Hold], is_deleted: Callable[[Key], bool]
    ) -> Hold | None:
        """The hold for the workloads that need the object. `holds` has those of the leaving workloads."""
        if key.group_kind not in USED_BY_PODS:
            return None
        if self._rolled_out is None:  # before any pod is listed, or a rollout could end in between
            rolling = (each for each in self._intent.snapshot.objects if each.group == DEPLOYMENT.group)
            self._rolled_out = {each for each in rolling if self._cluster.health(each).ready}
        users = sorted(user for user in self._by_need.get(key, ()) if not is_deleted(user))
        if not users:
            awaits = tuple(sorted(self._not_yet_changed.get(key, ())))
            reason = f"it stays until {few_of(map(str, awaits))} has been changed not to use it"
            return Hold(reason, temporary=True, code=HoldCode.OLD_PODS, awaits=awaits) if awaits else None
        temporary = all(user in holds and holds[user].temporary for user in users)
        return Hold(f"it is in use by {few_of(map(str, users))}", temporary=temporary, code=HoldCode.IN_USE)

    def of_pods(self, pods: Sequence[Sequence[Key]]) -> Iterator[Hold]:
        """A declared workload's pods that need what its template no longer names are about to be replaced.

        Not so once its rollout is complete: then something, such as a webhook, puts the need into each pod.
        """
        ours: set[Key] = set()
        others: set[Key] = set()
        for chain in pods:
            workload = next(filter(self._intent.wants, chain), None)
            is_old = workload and workload not in (self._rolled_out or ())
            (ours if is_old else others).add(workload or chain[-1])
        if others:
            yield Hold(f"it is in use by {few_of(map(str, sorted(others)))}", code=HoldCode.IN_USE)
        elif awaits := tuple(sorted(ours)):
            reason = f"it stays until the old pods of {few_of(map(str, awaits))} have gone"
            yield Hold(reason, temporary=True, code=HoldCode.OLD_PODS, awaits=awaits)

    @cached_property
    def _not_yet_changed(self) -> dict[Key, set[Key]]:
        """The declared workloads as the cluster has them: a change can be refused, held or suspended."""
        found = defaultdict(set)
        for key in self._intent.snapshot.objects:
            if is_workload(key) and key.kind != "Pod" and (live := self._cluster.get(key)):
                for need in needs(key, live):
                    found[need].add(key)
        return found

    @cached_property
    def _by_need(self) -> dict[Key, set[Key]]:
        """The workloads as the commit has them, and as the cluster has those that are invalid or leaving."""
        snapshot, found = self._intent.snapshot, defaultdict(set)
        for key, obj in snapshot.objects.items():
            for need in needs(key, obj):
                found[need].add(key)
        for key in self._owned:
            if key not in snapshot.documents and (live := self._cluster.get(key)):
                for each in (live, *descendants(self._cluster, live, lambda _: True)):
                    for need in () if Key.of(each) in snapshot.objects else needs(Key.of(each), each):
                        found[need].add(key)
        return found
