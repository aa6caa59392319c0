"""The objects that a commit removes, and the holds that follow from their number or from the commit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.model.deletion import HoldCode, is_namespace
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.prune import mass
from gitops_ctl.prune.baseline import AppRecord, Baseline
from gitops_ctl.prune.cluster import Cluster
from gitops_ctl.prune.holds import REWRITTEN, Hold
from gitops_ctl.prune.intent import Intent, is_workload
from gitops_ctl.prune.routine import routine_deletions
from gitops_ctl.render.expansion import Expander, child_keys

# An object that the last pass held with one of these codes had left Git before the rewrite.
_HELD_FOR_ITSELF = (
    HoldCode.HOLDS_DATA,
    HoldCode.FOREIGN_FINALIZER,
    HoldCode.FOREIGN_KEYS,
    HoldCode.HAS_ADDRESS,
    HoldCode.NOT_EMPTY,
    HoldCode.NAMESPACE_HELD,
    HoldCode.IN_USE,
)


class Departures:
    def __init__(self, owned: Collection[Key], intent: Intent, cluster: Cluster, baseline: Baseline) -> None:
        """`owned` are the declared objects that the sync has in the cluster, whether or not they stay."""
        self.objects = {key: obj for key in owned if not intent.wants(key) and (obj := cluster.get(key))}
        self.apps = {key: cluster.app_of(obj) for key, obj in self.objects.items()}
        self._owned = owned
        self._intent = intent
        self._cluster = cluster
        self._baseline = baseline
        self._workloads = {key: self._stopped_by(obj) for key, obj in self.objects.items()}
        self._held_before = self._apps_held_before()

    def workloads(self, key: Key) -> set[Key]:
        """The workloads that stop when this object is deleted."""
        return self._workloads[key]

    def holds(self, candidates: Sequence[Key]) -> Iterator[tuple[Key, Hold]]:
        """`candidates` are the objects that would be deleted: not those that are protected or orphaned."""
        takes_namespace = self._intent.takes_namespace
        counted = {key: self.apps[key] for key in candidates if takes_namespace(key) or not is_namespace(key)}
        for key in routine_deletions(counted, self._intent):
            del counted[key]
        reasons = mass.mass_deletions(counted, self._staying(), self._held_before) if counted else {}
        reasons |= dict.fromkeys(self._baselines_for_no_team(counted), mass.FOR_NO_TEAM)
        for app, stopping in self._workloads_by_app(counted).items():
            if reasons.get(app) in (None, mass.HELD_BEFORE) and (
                reason := mass.too_many_workloads(len(stopping), self._workloads_before(app))
            ):
                reasons[app] = reason
        for key, app in counted.items():
            if app in reasons:
                yield key, Hold(reasons[app], code=HoldCode.MASS_DELETION)
        for key in candidates:
            if self._left_in_rewrite(key):
                yield key, Hold(REWRITTEN, code=HoldCode.HISTORY_REWRITTEN)

    def new_workloads(self) -> Counter[str]:
        """By app, how many of the workloads that the commit declares were not there before it."""
        declared = self._intent.workloads_by_app.copy()
        stopping = self._workloads_by_app(
            [key for key, obj in self.objects.items() if not is_terminating(obj)]
        )
        for app in declared:
            declared[app] -= max(self._baseline.of(app).workloads - len(stopping.get(app, ())), 0)
        return +declared

    def records(self, remaining: Collection[Key], mass_held: Collection[Key]) -> dict[str, AppRecord]:
        """The next pass's baseline. `remaining` have yet to be pruned; `mass_held` are held as too much."""
        intent = self._intent
        objects = intent.objects_by_app + Counter(self.apps[key] for key in remaining)
        workloads = intent.workloads_by_app + Counter(
            {app: len(keys) for app, keys in self._workloads_by_app(remaining).items()}
        )
        # These go by all that remains, or a broken file or a suspension in between would clear a hold.
        unapproved = {self.apps[key] for key in remaining if not intent.is_approved(key)}
        rewritten = {
            self.apps[key] for key in remaining if self._left_in_rewrite(key) and not intent.is_approved(key)
        }
        too_much = {self.apps[key] for key in mass_held} | (self._held_before & unapproved)
        return {
            app: AppRecord(
                objects=objects[app],
                workloads=workloads[app],
                rewrites=self._baseline.of(app).rewrites if app in rewritten else intent.progress.rewrites,
                mass_deletion=app in too_much,
            )
            for app in sorted(objects)
        }

    def _baselines_for_no_team(self, leaving: Mapping[Key, str]) -> set[str]:
        """The `forEachTeam` apps that lose several teams which stay, and are left with none."""
        losing: dict[str, set[str]] = defaultdict(set)
        for key, app in leaving.items():
            if app in self._intent.baselines and key.namespace:
                losing[app].add(key.namespace)
        apps = {app for app, namespaces in losing.items() if len(namespaces) > 1}
        return apps and apps - {app for key, app in self._intent.snapshot.app_of.items() if key.namespace}

    def _left_in_rewrite(self, key: Key) -> bool:
        is_behind = self._baseline.of(self.apps[key]).rewrites != self._intent.progress.rewrites
        return is_behind and self._baseline.holds.get(str(key)) not in _HELD_FOR_ITSELF

    def _apps_held_before(self) -> set[str]:
        """Neither approving a part nor adding objects releases an app's mass deletion. A revert does."""
        names = self._baseline.held_as(HoldCode.MASS_DELETION)
        held = [key for key in self._owned if str(key) in names] if names else []
        apps = {app for app, record in self._baseline.apps.items() if record.mass_deletion}
        apps |= {self.apps[key] for key in held if key in self.apps}
        reverted = {self._intent.snapshot.app_of.get(key, "") for key in held if key not in self.apps}
        return apps - {*reverted, ""} if reverted else apps

    def _staying(self) -> Counter[str]:
        """By app, the objects that were there before the commit and that the commit may still declare.

        What is new, orphaned, suspended or being deleted does not count, or it would hide a mass deletion.
        """
        app_of = self._intent.snapshot.app_of
        present = Counter(app_of[key] for key in self._owned if key in app_of)
        removed: Counter[str] = Counter()
        for key, app in self.apps.items():
            if not is_terminating(self.objects[key]):
                (present if self._intent.doubt(key, app) else removed)[app] += 1
        return self._baseline.staying(present, removed) or self._inherited()

    def _inherited(self) -> Counter[str]:
        """By app, the children of leaving specs that the commit keeps. They are not new, so they stay."""
        specs = {key: obj for key, obj in self.objects.items() if key.group_kind in KINDS and "spec" in obj}
        kept = filter(self._intent.wants, Expander().expand(specs, {}).produced)
        return Counter(self._intent.snapshot.app_of.get(key, "") for key in kept)

    def _stopped_by(self, obj: Object) -> set[Key]:
        """A Website counts, and not its Deployment. It does not if the commit keeps that Deployment."""
        key = Key.of(obj)
        if self._intent.wants(key):
            return set()
        if is_workload(key):
            return (
                set()
                if any(is_workload(each) and self._intent.wants(each) for each in child_keys(key))
                else {key}
            )
        return {
            each for child in self._cluster.children(obj, lambda _: True) for each in self._stopped_by(child)
        }

    def _workloads_by_app(self, keys: Collection[Key]) -> Mapping[str, set[Key]]:
        by_app: dict[str, set[Key]] = defaultdict(set)
        for key in keys:
            if self._workloads[key]:
                by_app[self.apps[key]] |= self._workloads[key]
        return by_app

    def _workloads_before(self, app: str) -> int:
        """Where no pass has recorded the number, the workloads that are declared now have to do."""
        if recorded := app and self._baseline.of(app).workloads:
            return recorded
        declared = self._intent.workloads_by_app
        leaving = self._workloads_by_app([key for key, each in self.apps.items() if each == app])
        return len(leaving[app]) + (declared[app] if app else declared.total())
