"""The order in which a commit's changes reach the cluster: what waits for what, and what runs again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gitops_ctl.api.kinds import PROFILE, TARGET
from gitops_ctl.diff.findings import Finding, Topic, phrase
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.order.graph import DependencyGraph
from gitops_ctl.order.waves import Operation
from gitops_ctl.prune.holds import few_of
from gitops_ctl.render import rollout
from gitops_ctl.render.release_binding import release_key


def sequence(snapshot: Snapshot, changes: Sequence[Change]) -> Iterator[Finding]:
    written = {
        each.key: each.action for each in changes if each.action in (Action.CREATED, Action.CONFIGURED)
    }
    yield from _rollouts(snapshot, changes)
    if graph := snapshot.order:
        operations = _operations(graph, written)
        yield from _waits(graph, [key for key in written if key in snapshot.documents], operations)
        for key, placement in sorted(graph.hooks.items()):
            source = graph.source_of[key].name
            if key in graph.runs and operations.get(source) in placement.waves:
                yield Finding(Topic.ORDER, str(key), phrase("this hook runs, because {} changes", source))


def _rollouts(snapshot: Snapshot, changes: Sequence[Change]) -> Iterator[Finding]:
    """The steps of each staged Profile that moves to another Release, or whose Release is edited."""
    before = {each.key: each.before for each in changes if each.action is Action.CONFIGURED}
    created = {each.key for each in changes if each.action is Action.CREATED}
    targets: dict[str, list[Object]] = defaultdict(list)
    profiles = {}
    for key, document in snapshot.documents.items():
        if key.group_kind == TARGET:
            targets[key.namespace].append(document.body)
        elif key.group_kind == PROFILE and key not in created:
            profiles[key] = document.body

    def has_changed(key: Key, *path: str) -> bool:
        now = snapshot.documents.get(key)
        return bool(now and key in before and dig(before[key], *path) != dig(now.body, *path))

    for key, profile in profiles.items():
        release = release_key(profile)
        if not (has_changed(key, "spec", "releaseRef", "name") or has_changed(release, "spec")):
            continue
        steps, soak = rollout.steps(profile, targets[key.namespace]), dig(profile, "spec", "rollout", "soak")
        for number, step in enumerate(steps if len(steps) > 1 else (), 1):
            words = f"step {number} of {len(steps)} takes {{}} to {{}}"
            words += ", after a soak of {}" if soak and number > 1 else ""
            names = few_of(each.name for each in step)
            yield Finding(Topic.ORDER, str(key), phrase(words, release.name, names, soak))


def _operations(graph: DependencyGraph, written: Mapping[Key, Action]) -> dict[str, Operation]:
    """For each source that has hooks and changes, whether that is its install or an upgrade."""
    operations = {}
    for source in {each.name: each for each in graph.source_of.values()}.values():
        if any(key in written for key in source.members):
            is_new = all(
                written.get(key) is Action.CREATED for key in source.members if key not in graph.hooks
            )
            operations[source.name] = Operation.INSTALL if is_new else Operation.UPGRADE
    return operations


def _waits(graph: DependencyGraph, keys: list[Key], operations: dict[str, Operation]) -> Iterator[Finding]:
    """One finding for all the objects that wait for the same thing."""
    waiting: dict[str, list[Key]] = defaultdict(list)
    for key in keys:
        source = graph.source_of.get(key)
        for barrier in graph.barriers(key, operations[source.name] if source else Operation.UPGRADE):
            waiting[barrier.name].append(key)
    for name, (first, *others) in waiting.items():
        words = f"it and {len(others):,} more wait for {{}}" if others else "it waits for {}"
        yield Finding(Topic.ORDER, str(first), phrase(words, name))
