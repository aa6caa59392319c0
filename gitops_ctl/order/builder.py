"""Making the graph from `dependsOn`, the `depends-on` annotation, waves and hooks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.kinds import TEAM_NAMESPACE
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD, NAMESPACE
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.order.cycles import cycles
from gitops_ctl.order.graph import Barrier, DependencyGraph, Source
from gitops_ctl.order.members import Members
from gitops_ctl.order.waves import ARGO_HOOK, ARGO_WAVE, HELM_HOOK, Operation, Placement, Wave, placement

ANNOTATIONS = frozenset((well_known.DEPENDS_ON, well_known.ONLY_ON, ARGO_WAVE, ARGO_HOOK, HELM_HOOK))
_DEPENDS_ON = ("metadata", "annotations", well_known.DEPENDS_ON)
_FOUNDATIONS = (NAMESPACE, TEAM_NAMESPACE, CRD)  # hooks need these, so they wait only in a wave of their own
_ORDINARY = Placement(dict.fromkeys(Operation, Wave()), False)
_MOST_GUESSES, _MOST_CANDIDATES, _MOST_NAMED = 10, 1000, 8


class Inputs(NamedTuple):
    objects: Mapping[Key, Object]
    app_of: Mapping[Key, str]  # also of the declared objects that are invalid
    depends_on: Mapping[str, Sequence[str]]  # for every app
    source_of: Callable[[Key], str] = lambda key: ""
    made_by: Mapping[Key, Sequence[Key]] = {}  # from a spec's child to the spec
    sites: Mapping[Key, Object] = {}  # every Website, declared or produced
    may_see: Callable[[Key, Key], bool] = lambda key, other: True
    broken_apps: Collection[str] = ()  # something of theirs is invalid or unreadable
    unordered_apps: Collection[str] = ()  # and that may be a hook or a wave
    broken_sources: Collection[tuple[str, str]] = ()  # each app and source that yields an invalid object


class OrderFault(NamedTuple):
    where: Key | str  # an object, or the name of an app
    problem: Problem


def build(inputs: Inputs) -> tuple[DependencyGraph, list[OrderFault]]:
    """Whatever has a fault waits for a broken barrier, so it keeps its last applied state."""
    builder = _Builder(inputs)
    builder.add_apps()
    builder.add_annotations()
    builder.break_cycles()
    return builder.graph, builder.faults


class _Builder:
    def __init__(self, inputs: Inputs) -> None:
        self.graph = DependencyGraph(inputs.app_of)
        self.faults: list[OrderFault] = []
        self._inputs = inputs
        self._members = Members(inputs.objects, inputs.made_by, inputs.sites)

    def add_apps(self) -> None:
        inputs, of_apps = self._inputs, self.graph.of_apps
        for app in inputs.unordered_apps:
            of_apps[app] = [Barrier("a hook or wave that has an error", is_broken=True)]
        barriers: dict[str, Barrier] = {}
        for app, names in inputs.depends_on.items():
            for index, name in enumerate(names):
                if name not in inputs.depends_on:
                    hint = self._guess(name, inputs.depends_on) or "name an entry of `specs`"
                    self._fault(app, Problem(("dependsOn", index), f"there is no app `{name}`", hint))
                    continue
                if name not in barriers:
                    is_broken = name in inputs.broken_apps
                    label = f"the app {name}" + (", which has errors" if is_broken else "")
                    barriers[name] = Barrier(
                        label, self._members.with_sites(self._keys_by_app[name]), is_broken=is_broken
                    )
                of_apps.setdefault(app, []).append(barriers[name])
        for name, barrier in barriers.items():
            barrier.after += of_apps.get(name, ())

    def add_annotations(self) -> None:
        placed: dict[tuple[str, str], dict[Key, Placement]] = defaultdict(dict)
        for key, obj in self._inputs.objects.items():
            annotations = obj["metadata"].get("annotations")
            if not annotations or ANNOTATIONS.isdisjoint(annotations):
                continue
            for name in filter(None, map(str.strip, annotations.get(well_known.DEPENDS_ON, "").split(","))):
                self._add_dependency(key, name)
            try:
                found = placement(key, annotations)
            except SpecError as error:
                self._fault(key, error.problem)
                found = Placement(dict.fromkeys(Operation, Wave(-2)), False)  # the rest must not overtake it
            if found:
                placed[self._inputs.app_of.get(key, ""), self._inputs.source_of(key)][key] = found
        members: dict[tuple[str, str], list[Key]] = defaultdict(list)
        for app in {app for app, _ in placed}:
            for key in self._keys_by_app[app]:
                members[app, self._inputs.source_of(key)].append(key)
        for (app, source), placements in placed.items():
            self._add_waves(
                Source(f"{app}:{source}" if source else app, tuple(members[app, source])), placements
            )
            if (app, source) in self._inputs.broken_sources or (
                not source and app in self._inputs.broken_apps
            ):
                self._hold_hooks_and_late_waves(placements)

    def break_cycles(self) -> None:
        graph = self.graph
        if not (graph.of_apps or graph.of_objects):  # waves alone make none
            return
        blamed: set[Key | str] = set()
        found = [*self._cycles(Operation.UPGRADE), *(self._cycles(Operation.INSTALL) if graph.hooks else ())]
        for where, names in found:
            if where not in blamed:
                blamed.add(where)
                path = ("dependsOn",) if isinstance(where, str) else _DEPENDS_ON
                shown = names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "..."]
                message = f"these wait for each other: {' → '.join([*shown, names[0]])}"
                self._fault(where, Problem(path, message, "remove one of the dependencies"))

    def _cycles(self, operation: Operation) -> Iterator[tuple[Key | str, list[str]]]:
        """Each cycle, with the object or app whose own declaration is part of it."""
        graph = self.graph
        app_behind = {barrier: app for app, barriers in graph.of_apps.items() for barrier in barriers}

        def edges(node: Key | Barrier) -> Sequence[Key | Barrier]:
            return (
                (*node.after, *node.members) if isinstance(node, Barrier) else graph.barriers(node, operation)
            )

        starts: list[Key | Barrier] = [*app_behind, *graph.of_objects]
        for cycle in cycles(starts, edges):
            steps = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
            annotated = (a for a, b in steps if isinstance(a, Key) and b in graph.of_objects.get(a, ()))
            apps = (
                graph.app_of[a]
                if isinstance(a, Key)
                else graph.app_of[a.members[0]]
                if a.members
                else app_behind[b]
                for a, b in steps
                if isinstance(b, Barrier) and b in app_behind
            )
            names = [each.name if isinstance(each, Barrier) else str(each) for each in cycle]
            yield next(annotated, None) or next(apps), list(dict.fromkeys(names))

    def _add_dependency(self, key: Key, name: str) -> None:
        inputs = self._inputs
        kind, *rest = name.split("/")
        local = f"{kind}/{key.namespace}/{rest[0]}" if len(rest) == 1 else name
        found = [
            each
            for each in self._keys_by_name.get(local) or self._keys_by_name.get(name) or ()
            if inputs.may_see(key, each)
        ]
        if not found:
            visible = (str(each) for each in inputs.objects if inputs.may_see(key, each))
            hint = (
                self._guess(local, visible) or "write Kind/name or Kind/namespace/name of a declared object"
            )
            self._fault(key, Problem(_DEPENDS_ON, f"it depends on `{name}`, which is not declared", hint))
        for each in found:
            members = tuple((each,) if each in inputs.app_of else inputs.made_by[each])
            is_broken = not all(member in inputs.objects for member in members)
            label = f"{each}, which has an error" if is_broken else str(each)
            members = self._members.with_inputs(members)
            self.graph.of_objects.setdefault(key, []).append(Barrier(label, members, is_broken=is_broken))

    def _hold_hooks_and_late_waves(self, placements: dict[Key, Placement]) -> None:
        """The faulty object is missing from its wave, and its absence is no change to run a hook for."""
        barrier = Barrier("an object that has an error", is_broken=True)
        for key, each in placements.items():
            if each.is_hook or max(each.waves.values()) > Wave():
                self.graph.of_objects.setdefault(key, []).append(barrier)

    def _add_waves(self, source: Source, placements: dict[Key, Placement]) -> None:
        graph = self.graph
        hooks = {key: each for key, each in placements.items() if each.is_hook}
        if hooks:
            graph.hooks.update(hooks)
            graph.source_of.update(dict.fromkeys(source.members, source))
        for operation in Operation:
            waves: dict[Wave, list[Key]] = defaultdict(list)
            for key in source.members:
                if wave := placements.get(key, _ORDINARY).waves.get(operation):
                    waves[wave].append(key)
            before: list[Barrier] = []
            for wave, keys in sorted(waves.items()):
                for key in keys if before else ():
                    if key in placements or key.group_kind not in _FOUNDATIONS:
                        graph.of_waves[key, operation] = before[0]
                before = [Barrier(_name(wave, keys), self._members.with_sites(keys), before)]

    def _fault(self, where: Key | str, problem: Problem) -> None:
        self.faults.append(OrderFault(where, problem))
        barrier = Barrier("a dependency that has an error", is_broken=True)
        if isinstance(where, str):
            self.graph.of_apps.setdefault(where, []).append(barrier)
        else:
            self.graph.of_objects.setdefault(where, []).append(barrier)

    def _guess(self, name: str, known: Iterable[str]) -> str:
        """Guessing is slow, and one lost file can leave hundreds of names unknown."""
        return did_you_mean(name, islice(known, _MOST_CANDIDATES)) if len(self.faults) < _MOST_GUESSES else ""

    @cached_property
    def _keys_by_app(self) -> dict[str, list[Key]]:
        by_app = defaultdict(list)
        for key in self._inputs.objects:
            by_app[self._inputs.app_of.get(key, "")].append(key)
        return by_app

    @cached_property
    def _keys_by_name(self) -> dict[str, list[Key]]:
        by_name = defaultdict(list)
        for key in {**self._inputs.made_by, **self._inputs.app_of}:
            by_name[str(key)].append(key)
        return by_name


def _name(wave: Wave, keys: list[Key]) -> str:
    if len(keys) == 1:
        return str(keys[0])
    return f"the hooks of wave {wave.number}" if wave.phase else f"wave {wave.number}"
