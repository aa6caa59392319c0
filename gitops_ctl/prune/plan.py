"""The pruning policy: which of the objects that have left Git are deleted, orphaned or held. Pure.

A caller judges the keys of `first_to_judge`, calls `hold_with_namespaces`, and then goes through `stages`. It
judges each key that `is_due`, and deletes it if it `goes`. To judge a key, the caller gathers an `Impact` for
each object that `to_inspect` returns, and passes them to `judge`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import (
    KEPT_BY_KUBERNETES,
    HoldCode,
    approval_for,
    is_in_every_namespace,
    why_kept,
)
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, owner_references
from gitops_ctl.prune import irreplaceable
from gitops_ctl.prune.baseline import AppRecord, Baseline
from gitops_ctl.prune.cluster import Cluster, descendants
from gitops_ctl.prune.departures import Departures
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.impact import Fates, Impact, objections, vetoed_by
from gitops_ctl.prune.in_use import Users
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.successors import Successors
from gitops_ctl.prune.turns import Turns


class Plan:
    def __init__(
        self,
        owned: Collection[Key],
        intent: Intent,
        cluster: Cluster,
        baseline: Baseline,
        held_updates: Mapping[Key, Hold],
    ) -> None:
        """`owned` are the declared objects that the sync has in the cluster, whether or not they stay.

        `held_updates` are the documents that `prune.updates` holds back, a leaving Target among them.
        """
        self._intent = intent
        self._cluster = cluster
        self._departures = departures = Departures(owned, intent, cluster, baseline)
        self._users = Users(owned, intent, cluster)
        self.leaving = departures.objects
        self._turns = Turns(departures, intent.takes_namespace, cluster, baseline)
        self.orphans: dict[Key, str] = {}  # with the reason
        self.holds: dict[Key, Hold] = {}
        self._candidates: list[Key] = []
        self._going: set[Key] = set()
        self._failed: set[Key] = set()
        self._held_with: dict[Key, Key] = {}  # from an object to its held namespace
        self._volumes: dict[Key, set[Key]] = defaultdict(set)  # that go with an object
        self._delays: dict[Key, str] = {}  # in a forecast, what a deletion will wait for
        self._namespaces = {key.name: key for key in self.leaving if intent.takes_namespace(key)}
        for key, obj in self.leaving.items():
            self._classify(key, obj)

        for key, hold in departures.holds(self._candidates):
            self._hold_unless_lifted(key, hold)
        self._mass_held = [key for key, hold in self.holds.items() if hold.code is HoldCode.MASS_DELETION]
        self._hold_irreplaceable(held_updates)
        self._successors = list(Successors(departures, intent, cluster, baseline).holds(self._candidates))
        for key, hold in self._successors:
            if key not in self.holds:
                self._hold_unless_lifted(key, hold)
        waiting = Hold("it waits for its app's changes", HoldCode.WAITING, approvable=False)
        for key in self._candidates:
            if departures.apps[key] in intent.progress.waiting_apps and not self.is_stuck(key):
                self._hold(key, waiting)

    @property
    def fates(self) -> Fates:
        """Not stored: bound methods would make a cycle, which keeps the commit's snapshot in memory."""
        return Fates(self.is_going, self._intent.is_approved, self._protection_reason)

    def first_to_judge(self) -> list[Key]:
        """A namespace is judged before anything in it goes, because its contents are held with it.

        So is a held object: whoever is asked to approve it must hear of all else that this would allow.
        """
        in_use = {key.namespace for key in self._candidates}
        return [
            key
            for key in self._candidates
            if (self.is_stuck(key) and self.holds[key].approvable)
            or (self._intent.takes_namespace(key) and key.name in in_use)
        ]

    def hold_with_namespaces(self) -> None:
        for key in self._candidates:
            namespace = self._namespaces.get(key.namespace)
            if namespace and self.is_stuck(namespace) and not self._intent.is_approved(key):
                self._held_with[key] = namespace
                approvable = namespace in self.holds and self.holds[namespace].approvable
                self._hold(key, Hold(f"it is held with {namespace}", HoldCode.NAMESPACE_HELD, approvable))

    def stages(self) -> Iterator[list[Key]]:
        """The candidates for deletion, dependents first. The keys of one stage can go side by side."""
        for stage in self._turns.stages(self._candidates, self.orphans):
            self._going -= {key for key in self._candidates if self.is_stuck(key)}
            yield stage

    def is_due(self, key: Key) -> bool:
        """Whether the key's stage has to judge it. Holds the key if it has to wait for other deletions."""
        if key not in self.holds and (hold := self._turns.wait(key, self)):
            self._hold(key, hold)
        if key not in self.holds and (hold := self._users.of_workloads(key, self.holds, self._is_deleted)):
            self._hold_unless_lifted(key, hold)
        return self.goes(key)

    def to_inspect(self, key: Key) -> list[Object]:
        """The object and the children that go with it. None of them, if one has to stay."""
        obj = self.leaving[key]
        children = list(descendants(self._cluster, obj, self.is_going))
        if veto := self.fates.veto(children) or self._namespace_in_use([obj, *children]):
            self._hold(key, veto)
            return []
        # What an owned child of a built-in kind owns in turn is found through the child's owner.
        return [obj, *(each for each in children if not owner_references(each) or _is_spec(Key.of(each)))]

    def judge(self, key: Key, impacts: Iterable[Impact]) -> None:
        for impact in impacts:
            self._volumes[key].update(impact.volumes)
            for hold in (*objections(impact, self.fates), *self._users.of_pods(impact.pods)):
                self._hold_unless_lifted(key, hold)

    def note_failure(self, key: Key) -> None:
        self._failed.add(key)

    def goes(self, key: Key) -> bool:
        return key not in self.holds and key not in self._failed

    def is_stuck(self, key: Key) -> bool:
        return key in self._failed or (key in self.holds and not self.holds[key].temporary)

    def is_going(self, obj: Object, *below: Key) -> bool:
        """Whether the object is being pruned, itself or with all of its specs."""
        key = Key.of(obj)
        if leaving := self.leaving.get(key):
            return key in self._going and obj["metadata"].get("uid") == leaving["metadata"].get("uid")
        parents = [self._cluster.get(each) for each in self._cluster.parents(obj) if key not in below]
        return bool(parents) and all(parent and self.is_going(parent, key, *below) for parent in parents)

    def protection(self, obj: Object) -> Hold | None:
        """Why the object has to stay, whatever is approved."""
        key = Key.of(obj)
        if self._intent.wants(key):
            return Hold("it is still declared", approvable=False, code=HoldCode.STILL_DECLARED)
        if reason := self._cluster.suspension(obj):
            return Hold(f"it is suspended: {reason}", approvable=False, code=HoldCode.SUSPENDED)
        if reason := self._intent.doubt(key, self._app_behind(obj)):
            return Hold(reason, approvable=False, code=HoldCode.MAY_BE_DECLARED)
        return None

    def finish(self) -> list[Change]:
        """The held deletions, once every stage has run."""
        for key in filter(_is_spec, self._going):
            if (left := self._cluster.get(key)) and is_terminating(left):
                reason = f"it is being deleted, and waits for {', '.join(finalizers(left))}"
                self.holds[key] = Hold(reason, approvable=False, temporary=True, code=HoldCode.WAITING)
        return [
            Change(
                key,
                Action.HELD,
                self.leaving[key],
                detail=hold.reason,
                approval=approval_for(self._held_with.get(key, key)) if hold.approvable else "",
                code=hold.code,
            )
            for key, hold in sorted(self.holds.items())
        ]

    def pruned(self, key: Key, obj: Object) -> Change:
        """The record of a deletion. It names each volume that goes with the object."""
        notes = [f"approved by {entry}" for entry in self._intent.is_approved.covering(key)[:1]]
        if volumes := sorted(self._volumes.get(key, set()) - {key}):
            notes.append(f"it takes with it {', '.join(map(str, volumes))}")
        if key in self._delays:
            notes.append(self._delays[key])
        return Change(key, Action.PRUNED, obj, detail="; ".join(notes))

    def records(self) -> dict[str, AppRecord]:
        """The next pass's baseline, once every stage has run."""
        left = {key: self._cluster.get(key) for key in self.leaving.keys() - self.orphans}
        remaining = [key for key, obj in left.items() if obj and not is_terminating(obj)]
        records = self._departures.records(remaining, self._mass_held)
        for app, names in self.successors().items():
            if app in records:
                records[app] = records[app]._replace(successors=names)
        return records

    def successors(self) -> dict[str, tuple[str, ...]]:
        """By app, the new workloads that its old ones wait for."""
        awaited: dict[str, set[tuple[Key, ...]]] = defaultdict(set)
        for key, hold in self._successors:
            if not self.goes(key):
                awaited[self._departures.apps[key]].add(hold.awaits)
        return {
            app: tuple(sorted({str(key) for keys in groups for key in keys}))
            for app, groups in awaited.items()
        }

    def _classify(self, key: Key, obj: Object) -> None:
        if is_terminating(obj):
            self._going.add(key)
        elif hold := self.protection(obj):
            self.holds[key] = hold
        elif reason := why_kept(obj) or (KEPT_BY_KUBERNETES if is_in_every_namespace(key) else None):
            self.orphans[key] = reason
        else:
            self._going.add(key)
            self._candidates.append(key)

    def _hold_irreplaceable(self, held_updates: Mapping[Key, Hold]) -> None:
        """These holds are known before a namespace is judged, so that it is held whole for them."""
        disposable, held = self._intent.snapshot.settings.disposable, []
        for key in self._candidates:
            obj = self.leaving[key]
            holds = [held_updates[key]] if key in held_updates else []
            holds += irreplaceable.holds(obj, disposable)
            for child in descendants(self._cluster, obj, self.is_going):
                holds += (
                    each._replace(reason=f"{Key.of(child)} would go with it, and {each.reason}")
                    for each in irreplaceable.holds(child, disposable)
                )
            for hold in holds:
                self._hold_unless_lifted(key, hold)
            if holds and key in self.holds:
                held.append(key)
        self._going.difference_update(held)

    def _hold_unless_lifted(self, key: Key, hold: Hold) -> None:
        """Holds the key, unless an approval lifts the hold or a forecast can assume that it will end."""
        if hold.approvable and self._intent.is_approved(key):
            return
        if hold.temporary and hold.awaits and self._cluster.is_forecast:
            self._delays[key] = hold.reason
        else:
            self._hold(key, hold)

    def _hold(self, key: Key, hold: Hold) -> None:
        self.holds[key] = self.holds[key].joined(hold) if key in self.holds else hold

    def _protection_reason(self, obj: Object) -> str | None:
        hold = self.protection(obj)
        return hold.reason if hold else None

    def _app_behind(self, obj: Object, *below: Key) -> str:
        """The app of the object, or of the spec that it comes from."""
        key = Key.of(obj)
        parents = (self._cluster.get(each) for each in self._cluster.parents(obj) if key not in below)
        apps = (self._app_behind(parent, key, *below) for parent in parents if parent)
        return self._cluster.app_of(obj) or next(filter(None, apps), "")

    def _namespace_in_use(self, objects: Iterable[Object]) -> Hold | None:
        for key in map(Key.of, objects):
            if key.group_kind == NAMESPACE and (inside := self._intent.namespaces.get(key.name)):
                return vetoed_by(inside, "it is still declared")
        return None

    def _is_deleted(self, key: Key) -> bool:
        return key in self._going and self.goes(key)


def _is_spec(key: Key) -> bool:
    return key.group_kind in KINDS
