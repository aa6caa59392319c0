"""What `sync` will do with the objects that leave Git: its own policy, run on what two commits show."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from gitops_ctl.api.kinds import PROFILE, RELEASE, TARGET
from gitops_ctl.apply.health import Health
from gitops_ctl.load.approvals import has_load_balancer
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, CRD, NAMESPACE, SERVICE, STATEFUL_SET
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import approval_for, is_kept, is_namespace, why_kept
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.prune import irreplaceable, load_balancers, updates
from gitops_ctl.prune.baseline import AppRecord, Baseline
from gitops_ctl.prune.impact import Impact, defined_by
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.plan import Plan
from gitops_ctl.render.expansion import child_keys


class _ExpectedCluster:
    """A cluster that was in sync with the base commit, after the head's applies and before its pruning."""

    is_forecast = True

    def __init__(
        self, base: Snapshot, old: Mapping[Key, Object], gone: Mapping[Key, Object], new: Mapping[Key, Object]
    ) -> None:
        self._apps = base.app_of
        self._old = old
        self._objects = {**gone, **new}
        # The declared documents that each leaving child comes from, however many specs lie between.
        self.origins = {key: origins for key, origins in base.produced.items() if key in gone}
        # A Profile that stays deletes a site when that site's Target goes.
        for profile, sites in updates.profile_sites(_release_specs(base)):
            for target, site in sites.items():
                if target in gone and profile not in gone:
                    self.origins |= {key: (target,) for key in (site, *child_keys(site)) if key in gone}
        self._children: dict[Key, list[Key]] = defaultdict(list)
        for key, origins in self.origins.items():
            for origin in origins:
                self._children[origin].append(key)
        self._contents: dict[str | GroupKind | None, list[Key]] = defaultdict(list)  # of a namespace or a CRD
        self._claims: dict[str, list[Object]] = defaultdict(list)  # that StatefulSets have made, by namespace
        for key, obj in self._objects.items():
            self._contents[key.namespace].append(key)
            self._contents[key.group_kind].append(key)
            if key.group_kind == STATEFUL_SET:
                self._claims[key.namespace] += map(_stand_in, updates.claims_of(obj))

    def get(self, key: Key) -> Object | None:
        return self._objects.get(key)

    def app_of(self, obj: Object) -> str:
        return self._apps.get(Key.of(obj), "")

    def suspension(self, obj: Object) -> str | None:
        return well_known.own_suspension(obj)

    def health(self, key: Key) -> Health:
        return Health(ready=key in self._old)

    def created_at(self, key: Key) -> str:
        return "before" if key in self._old else "now"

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
        contents = list(filter(None, map(self.get, inside)))
        if key.group_kind == NAMESPACE:
            contents += self._claims.get(key.name, ())
        owned = updates.claims_of(obj) if updates.deletes_claims(obj, "whenDeleted") else []
        return Impact(obj, contents, owned=list(map(_stand_in, owned)))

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
    """The objects that leave, and the updates that are held because they would delete something.

    `old` and `new` have every object of the two commits, declared or produced. A deletion that only the
    cluster can decide is PRUNED, with the approval that it may come to need.
    """
    intent = Intent(head)
    yield from _held(_scale_downs(old, intent), old, new)
    yield from load_balancers.foreseen(_dropped_load_balancers(base, head), intent)
    gone = {
        key: old.get(key) or _stand_in(key)
        for key in (*old, *base.faulty)
        if key not in new and key not in head.produced
    }
    if not gone:
        return
    before = Intent(base)
    sizes = {
        app: AppRecord(count, before.workloads_by_app[app]) for app, count in before.objects_by_app.items()
    }
    baseline = Baseline(sizes, depends_on={name: app.settings.depends_on for name, app in base.apps.items()})
    shrinking = updates.ShrinkingProfiles(_release_specs(base), base.app_of.get, intent, baseline).held()
    cluster = _ExpectedCluster(base, old, gone, new)
    # An object that is a spec's child now has been handed over to that spec.
    owned = (base.app_of.keys() - head.produced) | head.app_of.keys()
    plan = Plan(owned, intent, cluster, baseline, shrinking.documents)
    _carry_out(plan, cluster)

    verdicts = {key: _with_condition(plan.pruned(key, obj), intent) for key, obj in plan.leaving.items()}
    verdicts |= {key: Change(key, Action.ORPHANED, detail=why) for key, why in plan.orphans.items()}
    verdicts |= {change.key: change for change in (*plan.finish(), *_held(shrinking, old, new))}
    sites = {child: verdicts[site] for site in shrinking.deletions for child in child_keys(site)}
    for key, obj in gone.items():
        if key not in verdicts:
            origins = [verdicts[each] for each in cluster.origins.get(key, ()) if each in verdicts]
            origins = [sites[key]] if key in sites else [each for each in origins if each.key in gone]
            yield replace(_child(key, obj, origins, intent), before=old.get(key))
    yield from (replace(change, before=old.get(key)) for key, change in verdicts.items())


def _release_specs(snapshot: Snapshot) -> dict[Key, Object]:
    kinds = (PROFILE, TARGET, RELEASE)
    return {key: each.body for key, each in snapshot.documents.items() if key.group_kind in kinds}


def _dropped_load_balancers(base: Snapshot, head: Snapshot) -> Iterator[Key]:
    for key, obj in base.objects.items():
        is_balancer = key.group_kind == SERVICE and has_load_balancer(obj)
        if is_balancer and load_balancers.is_dropped(key, head, is_child=key in base.produced):
            yield key


def _scale_downs(old: Mapping[Key, Object], intent: Intent) -> updates.HeldUpdates:
    held, objects = updates.HeldUpdates(), intent.snapshot.objects
    for key, after in objects.items():
        if key.kind == STATEFUL_SET.kind and old.get(key, after) is not after:
            autoscalers = (obj for each, obj in objects.items() if each.group_kind == AUTOSCALER)
            held = held | updates.scale_down(old[key], after, intent, autoscalers)
    return held


def _held(
    held: updates.HeldUpdates, old: Mapping[Key, Object], new: Mapping[Key, Object]
) -> Iterator[Change]:
    yield from held.deletions.values()
    for key, hold in held.documents.items():
        if key in new:
            yield Change(key, Action.HELD, old[key], new[key], detail=hold.reason, code=hold.code)


def _carry_out(plan: Plan, cluster: _ExpectedCluster) -> None:
    for key in plan.first_to_judge():
        plan.judge(key, map(cluster.impact, plan.to_inspect(key)))
    plan.hold_with_namespaces()
    for stage in plan.stages():
        for key in filter(plan.is_due, stage):
            plan.judge(key, map(cluster.impact, plan.to_inspect(key)))
        for key in filter(plan.goes, stage):
            cluster.delete(key)


def _with_condition(change: Change, intent: Intent) -> Change:
    """Adds what the cluster may show that holds a deletion, if that is foreseeable and not yet approved."""
    key = change.key
    if change.action is not Action.PRUNED or change.approval or not change.before or intent.is_approved(key):
        return change
    if is_namespace(key):
        condition: str | None = "if it holds a volume, or anything that is not in Git"
    elif key.group_kind == CRD:
        condition = "if it has instances"
    else:
        condition = irreplaceable.condition(change.before, intent.snapshot.settings.disposable)
    return replace(change, detail=condition, approval=approval_for(key)) if condition else change


def _child(key: Key, obj: Object, origins: Sequence[Change], intent: Intent) -> Change:
    """A child's fate follows from the verdicts on the declared documents that it comes from."""
    held = next((each for each in origins if each.action is Action.HELD), None)
    if (why := why_kept(obj)) and not held:
        return Change(key, Action.ORPHANED, detail=why)
    if origins and is_namespace(key):
        return replace(origins[0], key=key)
    if held:
        return Change(key, Action.HELD, detail=f"it stays with {held.key}", code=held.code)
    is_orphaned = origins and all(each.action is Action.ORPHANED for each in origins)
    change = Change(key, Action.ORPHANED if is_orphaned else Action.PRUNED, obj)
    # A child is approved through its spec.
    conditional = (
        _with_condition(change, intent) if origins and not intent.is_approved(origins[0].key) else change
    )
    return replace(conditional, approval=approval_for(origins[0].key)) if conditional.approval else change


def _stand_in(key: Key) -> Object:
    """For an object that Git has no valid document of."""
    metadata = {"namespace": key.namespace, "name": key.name}
    return {"apiVersion": f"{key.group}/v1", "kind": key.kind, "metadata": metadata}
