"""What `sync` will do with the objects that leave Git: its own policy, run on what two commits show."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD, NAMESPACE
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import approval_for, approves, is_kept, is_namespace
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.impact import Impact, defined_by
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.plan import Plan


class _ExpectedCluster:
    """A cluster that was in sync with the base commit, after the head's applies and before its pruning."""

    def __init__(self, base: Snapshot, gone: Mapping[Key, Object], staying: Mapping[Key, Object]) -> None:
        self._apps = base.app_of
        self._objects = {**gone, **staying}
        # The declared documents that each leaving child comes from, however many specs lie between.
        self.origins = {key: origins for key, origins in base.produced.items() if key in gone}
        self._children: dict[Key, list[Key]] = defaultdict(list)
        for key, origins in self.origins.items():
            for origin in origins:
                self._children[origin].append(key)
        self._contents: dict[str | GroupKind | None, list[Key]] = defaultdict(list)  # of a namespace or a CRD
        for key in self._objects:
            self._contents[key.namespace].append(key)
            self._contents[key.group_kind].append(key)

    def get(self, key: Key) -> Object | None:
        return self._objects.get(key)

    def app_of(self, obj: Object) -> str:
        return self._apps.get(Key.of(obj), "")

    def suspension(self, obj: Object) -> str | None:
        return well_known.own_suspension(obj)

    def parents(self, obj: Object) -> Sequence[Key]:
        return self.origins.get(Key.of(obj), ())

    def children(self, obj: Object, is_going: Callable[[Object], bool]) -> list[Object]:
        children = list(filter(None, map(self.get, self._children.get(Key.of(obj), ()))))
        # A TeamNamespace leaves its other children in a Namespace that is kept.
        if any(is_kept(each) and Key.of(each).group_kind == NAMESPACE for each in children):
            return []
        return [each for each in children if len(self.parents(each)) == 1 or is_going(each)]

    def specs_in(self, namespace: str) -> list[Object]:
        return []  # a spec is gone as soon as it is deleted, so its namespace has none to wait for

    def impact(self, obj: Object) -> Impact:
        key = Key.of(obj)
        inside = self._contents.get(key.name if key.group_kind == NAMESPACE else defined_by(obj), ())
        return Impact(obj, contents=list(filter(None, map(self.get, inside))))

    def delete(self, key: Key) -> None:
        """Deletes the object, and the children that come from no other."""
        del self._objects[key]
        for child in self._children.get(key, ()):
            obj = self.get(child)
            if obj and not is_kept(obj) and not any(map(self.get, self.origins[child])):
                del self._objects[child]


def removals(
    base: Snapshot, head: Snapshot, old: Mapping[Key, Object], new: Mapping[Key, Object]
) -> Iterator[Change]:
    """`old` and `new` have every object of the two commits, declared or produced.

    A deletion that only the cluster can decide is PRUNED, with the approval that it may come to need.
    """
    gone = {
        key: old.get(key) or _stand_in(key)
        for key in (*old, *base.faulty)
        if key not in new and key not in head.produced
    }
    if not gone:
        return
    cluster = _ExpectedCluster(base, gone, new)
    # An object that is a spec's child now has been handed over to that spec.
    owned = (base.app_of.keys() - head.produced) | head.app_of.keys()
    plan = Plan(owned, Intent(head), cluster, Baseline(Counter(base.app_of.values())))
    _carry_out(plan, cluster)

    verdicts = {key: _pruned(key, obj, head.settings.allow) for key, obj in plan.leaving.items()}
    verdicts |= {key: Change(key, Action.ORPHANED, gone[key]) for key in plan.orphans}
    verdicts |= {change.key: change for change in plan.finish()}
    for key, obj in gone.items():
        origins = [verdicts[each] for each in cluster.origins.get(key, ()) if each in verdicts]
        yield replace(verdicts.get(key) or _child(key, obj, origins), before=old.get(key))


def _carry_out(plan: Plan, cluster: _ExpectedCluster) -> None:
    for key in plan.first_to_judge():
        plan.judge(key, map(cluster.impact, plan.to_inspect(key)))
    plan.hold_with_namespaces()
    for stage in plan.stages():
        for key in filter(plan.is_due, stage):
            plan.judge(key, map(cluster.impact, plan.to_inspect(key)))
        for key in filter(plan.goes, stage):
            cluster.delete(key)


def _pruned(key: Key, obj: Object, allow: Sequence[str]) -> Change:
    change = Change(key, Action.PRUNED, obj)
    if entry := next((entry for entry in allow if approves(entry, key)), None):
        return replace(change, detail=f"approved by {entry}")
    if is_namespace(key):
        condition = "if it holds a volume, or anything that is not in Git"
    elif key.group_kind == CRD:
        condition = "if it has instances"
    else:
        return change
    return replace(change, detail=condition, approval=approval_for(key))


def _child(key: Key, obj: Object, origins: Sequence[Change]) -> Change:
    """A child's fate follows from the verdicts on the declared documents that it comes from."""
    held = next((each for each in origins if each.action is Action.HELD), None)
    if is_kept(obj) and not held:
        return Change(key, Action.ORPHANED)
    if origins and is_namespace(key):
        return replace(origins[0], key=key)
    if held:
        return Change(key, Action.HELD, detail=f"it stays with {held.key}", code=held.code)
    is_orphaned = origins and all(each.action is Action.ORPHANED for each in origins)
    return Change(key, Action.ORPHANED if is_orphaned else Action.PRUNED)


def _stand_in(key: Key) -> Object:
    """For an object whose document is invalid in the base commit."""
    metadata = {"namespace": key.namespace, "name": key.name}
    return {"apiVersion": f"{key.group}/v1", "kind": key.kind, "metadata": metadata}
