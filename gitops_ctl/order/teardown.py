"""The graph in reverse, for objects that are being deleted: an object goes after those that depend on it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter

from gitops_ctl.model.identity import Key, Object
from gitops_ctl.order.builder import Inputs, build
from gitops_ctl.order.cycles import cycles
from gitops_ctl.order.graph import Barrier, with_earlier

Node = Key | Barrier


class Teardown:
    def __init__(
        self,
        leaving: Mapping[Key, Object],
        app_of: Mapping[Key, str],
        depends_on: Mapping[str, Sequence[str]],
    ) -> None:
        """The objects are as the cluster has them. `depends_on` covers the apps that have left Git too."""
        graph, _ = build(Inputs(leaving, app_of, {**dict.fromkeys(app_of.values(), ()), **depends_on}))
        self._dependents: dict[Node, list[Node]] = defaultdict(list)
        for key in leaving if graph else ():
            for barrier in graph.barriers(key):
                self._dependents[barrier].append(key)
        for barrier in with_earlier([each for each in self._dependents if isinstance(each, Barrier)]):
            nodes: list[Node] = [*barrier.members, *barrier.after]
            for earlier in nodes:
                self._dependents[earlier].append(barrier)
        while knots := list(cycles(list(self._dependents), lambda node: self._dependents.get(node, ()))):
            for cycle in knots:  # a cycle must not keep its objects for ever
                self._dependents[cycle[-1]] = [
                    each for each in self._dependents[cycle[-1]] if each != cycle[0]
                ]
        self._order = list(TopologicalSorter(self._dependents).static_order())
        self._turns: dict[Node, int] = {}
        for node in self._order:
            dependents = self._dependents.get(node, ())
            self._turns[node] = max(
                (self._turns[each] + isinstance(each, Key) for each in dependents), default=0
            )

    def turn(self, key: Key) -> int:
        """0 for an object that nothing depends on. Delete lower turns first."""
        return self._turns.get(key, 0)

    def blockers(self, is_present: Callable[[Key], bool]) -> dict[Key, Key]:
        """For each object that has to stay for now, one that depends on it and is still there."""
        found: dict[Node, Key] = {}
        for node in self._order:
            for each in self._dependents.get(node, ()):
                if blocker := each if isinstance(each, Key) and is_present(each) else found.get(each):
                    found[node] = blocker
                    break
        return {node: blocker for node, blocker in found.items() if isinstance(node, Key)}
