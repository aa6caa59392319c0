"""The order of deletion: dependents first, and a namespace or CRD after all that is in it."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import groupby
from typing import Protocol

from gitops_ctl.api.kinds import RELEASE
from gitops_ctl.api.order import stage_of
from gitops_ctl.check.workloads import SERVICE_ACCOUNT
from gitops_ctl.model.builtin import CRD, DEPLOYMENT, RBAC
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating
from gitops_ctl.order.teardown import Teardown
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.cluster import Cluster
from gitops_ctl.prune.departures import Departures
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.impact import defined_by, waiting_for


class Verdicts(Protocol):
    """What a `Plan` has decided so far."""

    def goes(self, key: Key) -> bool: ...
    def is_stuck(self, key: Key) -> bool: ...
    def is_going(self, obj: Object) -> bool: ...


class Turns:
    def __init__(
        self,
        departures: Departures,
        takes_namespace: Callable[[Key], bool],
        cluster: Cluster,
        baseline: Baseline,
    ) -> None:
        self._leaving = leaving = departures.objects
        self._takes_namespace = takes_namespace
        self._cluster = cluster
        self._teardown = Teardown(leaving, departures.apps, baseline.depends_on)
        self._blockers: dict[Key, Key] = {}  # from an object to a dependent that is still there
        self._defined = set(filter(None, map(defined_by, leaving.values())))
        self._contents: dict[str | GroupKind | None, list[Key]] = defaultdict(list)  # by namespace and kind
        for key in leaving:
            self._contents[key.namespace].append(key)
            self._contents[key.group_kind].append(key)

    def stages(self, candidates: Iterable[Key], orphans: Container[Key]) -> Iterator[list[Key]]:
        def must_go_first(key: Key) -> bool:
            """A namespace, CRD or Release waits for what it holds or serves, so nothing may wait for it."""
            is_exempt = key in orphans or self._is_container(key) or key.group_kind == RELEASE
            return not is_exempt and self._cluster.get(key) is not None

        for _, stage in groupby(sorted(candidates, key=self._turn, reverse=True), self._turn):
            self._blockers = self._teardown.blockers(must_go_first)
            yield list(stage)

    def wait(self, key: Key, verdicts: Verdicts) -> Hold | None:
        """The hold for a key of the present stage, if something that has to go before it is still there."""
        if blocker := self._blockers.get(key):
            temporary = not verdicts.is_stuck(blocker)
            return waiting_for([self._leaving[blocker]], ", which depends on it", temporary=temporary)
        return self._wait_for_contents(key, verdicts) or self._wait_for_instances(key, verdicts)

    def _turn(self, key: Key) -> tuple[int, ...]:
        """Higher turns go first. A leaving CRD's instances go before the workloads, which finalize them."""
        if self._is_container(key):
            return 0, stage_of(key)
        return 1, -self._teardown.turn(key), stage_of(key), key.group_kind in self._defined

    def _is_container(self, key: Key) -> bool:
        return self._takes_namespace(key) or key.group_kind == CRD

    def _wait_for_contents(self, key: Key, verdicts: Verdicts) -> Hold | None:
        """Deleting a namespace or a CRD would bypass the holds and clean-up hooks of what is in it."""
        is_namespace = self._takes_namespace(key)
        inside = self._contents.get(key.name if is_namespace else defined_by(self._leaving[key]), ())
        awaited = {each: self._leaving[each] for each in inside if not verdicts.goes(each)}
        temporary = not any(map(verdicts.is_stuck, awaited))
        if is_namespace:
            awaited |= {
                Key.of(obj): obj for obj in filter(verdicts.is_going, self._cluster.specs_in(key.name))
            }
        return waiting_for(awaited.values(), temporary=temporary) if awaited else None

    def _wait_for_instances(self, key: Key, verdicts: Verdicts) -> Hold | None:
        """Workloads and permissions outlast a leaving CRD's instances, whose operator may need them."""
        if key.group not in (DEPLOYMENT.group, RBAC) and key.group_kind != SERVICE_ACCOUNT:
            return None
        found = (self._cluster.get(each) for kind in self._defined for each in self._contents.get(kind, ()))
        instances = [
            obj
            for obj in found
            if obj and (is_terminating(obj) or (finalizers(obj) and not verdicts.goes(Key.of(obj))))
        ]
        if not instances:
            return None
        temporary = all(map(is_terminating, instances))
        return waiting_for(instances, ", whose operator may need it", temporary=temporary)
