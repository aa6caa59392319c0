"""The pruning policy: which of the objects that have left Git are deleted, orphaned or held. Pure.

A caller judges the keys of `first_to_judge`, calls `hold_with_namespaces`, and then goes through `stages`. It
judges each key that `is_due`, and deletes it if it `goes`. To judge a key, the caller gathers an `Impact` for
each object that `to_inspect` returns, and passes them to `judge`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Protocol

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.order import stage_of
from gitops_ctl.model.builtin import DEPLOYMENT, NAMESPACE, RBAC
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import HoldCode, approval_for, is_kept, is_namespace
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, owner_references
from gitops_ctl.prune import mass
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.impact import Fates, Impact, defined_by, objections, vetoed_by, waiting_for
from gitops_ctl.prune.intent import Intent
from gitops_ctl.render.expansion import Expander

_SERVICE_ACCOUNT = GroupKind("", "ServiceAccount")


class Cluster(Protocol):
    """The objects in a cluster after a commit's applies: a sync's cache, or what `diff` expects there."""

    def get(self, key: Key) -> Object | None: ...

    def app_of(self, obj: Object) -> str:
        """The app that last declared the object. Empty if that is not known."""

    def suspension(self, obj: Object) -> str | None: ...

    def parents(self, obj: Object) -> Sequence[Key]:
        """The specs that the object is a child of."""

    def children(self, obj: Object, is_going: Callable[[Object], bool]) -> Iterable[Object]:
        """The children that deleting this spec would delete, given which other specs are going."""

    def specs_in(self, namespace: str) -> Iterable[Object]: ...


class Plan:
    def __init__(self, owned: Iterable[Key], intent: Intent, cluster: Cluster, baseline: Baseline) -> None:
        """`owned` are the declared objects that the sync has in the cluster, whether or not they stay."""
        self._intent = intent
        self._cluster = cluster
        self._owned = list(owned)
        self.leaving = {
            key: obj for key in self._owned if not intent.wants(key) and (obj := cluster.get(key))
        }
        self.orphans: list[Key] = []
        self.holds: dict[Key, Hold] = {}
        self.fates = Fates(self._is_going, intent.is_approved, self._protection_reason)
        self._candidates: list[Key] = []
        self._going: set[Key] = set()
        self._failed: set[Key] = set()
        self._held_with: dict[Key, Key] = {}  # from an object to its held namespace
        self._namespaces = {key.name: key for key in self.leaving if intent.takes_namespace(key)}
        self._defined = set(filter(None, map(defined_by, self.leaving.values())))
        self._contents: dict[str | GroupKind | None, list[Key]] = defaultdict(list)  # of a namespace or a CRD
        for key, obj in self.leaving.items():
            self._contents[key.namespace].append(key)
            self._contents[key.group_kind].append(key)
            self._classify(key, obj)
        if self.leaving:
            self._hold_mass_deletions(baseline)

    def first_to_judge(self) -> list[Key]:
        """A namespace is judged before anything in it goes, because its contents are held with it.

        So is a mass deletion: whoever is asked to approve it must hear of all else that this would allow.
        """
        in_use = {key.namespace for key in self._candidates}
        return [
            key
            for key in self._candidates
            if key in self.holds or (self._is_namespace(key) and key.name in in_use)
        ]

    def hold_with_namespaces(self) -> None:
        for key in self._candidates:
            namespace = self._namespaces.get(key.namespace)
            if namespace and self._is_stuck(namespace) and not self._intent.is_approved(key):
                self._held_with[key] = namespace
                approvable = namespace in self.holds and self.holds[namespace].approvable
                self._hold(
                    key, Hold(f"it is held with {namespace}", approvable, code=HoldCode.NAMESPACE_HELD)
                )

    def stages(self) -> Iterator[list[Key]]:
        """The candidates for deletion, dependents first. The keys of one stage can go side by side."""
        for _, stage in groupby(sorted(self._candidates, key=self._turn, reverse=True), self._turn):
            self._going -= {key for key in self._candidates if self._is_stuck(key)}
            yield list(stage)

    def is_due(self, key: Key) -> bool:
        """Whether the key's stage has to judge it. Holds the key if it has to wait for other deletions."""
        if key not in self.holds and (hold := self._wait_for_contents(key) or self._wait_for_instances(key)):
            self._hold(key, hold)
        return self.goes(key)

    def to_inspect(self, key: Key) -> list[Object]:
        """The object and the children that go with it. None of them, if one has to stay."""
        obj = self.leaving[key]
        children = list(self._descendants(obj))
        if veto := self.fates.veto(children) or self._namespace_in_use([obj, *children]):
            self._hold(key, veto)
            return []
        # What an owned child of a built-in kind owns in turn is found through the child's owner.
        return [obj, *(each for each in children if not owner_references(each) or _is_spec(Key.of(each)))]

    def judge(self, key: Key, impacts: Iterable[Impact]) -> None:
        for impact in impacts:
            for hold in objections(impact, self.fates):
                if not (hold.approvable and self._intent.is_approved(key)):
                    self._hold(key, hold)

    def note_failure(self, key: Key) -> None:
        self._failed.add(key)

    def goes(self, key: Key) -> bool:
        return key not in self.holds and key not in self._failed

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

    def sizes(self) -> Counter[str]:
        """The next pass's baseline: by app, the objects that are declared or have yet to be pruned."""
        left = (self._cluster.get(key) for key in self.leaving.keys() - self.orphans)
        unpruned = Counter(self._cluster.app_of(obj) for obj in left if obj and not is_terminating(obj))
        return Counter(self._intent.snapshot.app_of.values()) + unpruned

    def _classify(self, key: Key, obj: Object) -> None:
        if is_terminating(obj):
            self._going.add(key)
        elif hold := self.protection(obj):
            self.holds[key] = hold
        elif is_kept(obj):
            self.orphans.append(key)
        else:
            self._going.add(key)
            self._candidates.append(key)

    def _hold_mass_deletions(self, baseline: Baseline) -> None:
        """Neither approving a part nor adding objects releases an app's mass deletion. A revert does."""
        names = {name for name, code in baseline.holds.items() if code is HoldCode.MASS_DELETION}
        app_of = {key: self._cluster.app_of(obj) for key, obj in self.leaving.items()}
        was_held = [key for key in self._owned if str(key) in names] if names else []
        held_apps = {app_of[key] for key in was_held if key in app_of}
        if reverted := {self._intent.snapshot.app_of.get(key, "") for key in was_held if key not in app_of}:
            held_apps -= {*reverted, ""}
        # A protected object keeps this code too, or a broken file in between would clear the hold.
        for key in was_held:
            if key in self.holds and app_of[key] in held_apps:
                self.holds[key] = (
                    self.holds[key].joined(Hold(mass.HELD_BEFORE))._replace(code=HoldCode.MASS_DELETION)
                )
        counted = {
            key: app_of[key] for key in self._candidates if self._is_namespace(key) or not is_namespace(key)
        }
        reasons = mass.mass_deletions(counted, self._staying(baseline), held_apps)
        for key, app in counted.items():
            if app in reasons and not self._intent.is_approved(key):
                self._hold(key, Hold(reasons[app], code=HoldCode.MASS_DELETION))

    def _staying(self, baseline: Baseline) -> Counter[str]:
        """By app, the objects that were there before the commit and that the commit may still declare.

        What is new, orphaned, suspended or being deleted does not count, or it would hide a mass deletion.
        """
        snapshot = self._intent.snapshot
        present = Counter(snapshot.app_of[key] for key in self._owned if key in snapshot.app_of)
        removed: Counter[str] = Counter()
        for key, obj in self.leaving.items():
            app = self._cluster.app_of(obj)
            if not is_terminating(obj):
                (present if self._intent.doubt(key, app) else removed)[app] += 1
        return baseline.staying(present, removed) or self._inherited()

    def _inherited(self) -> Counter[str]:
        """By app, the children of leaving specs that the commit keeps. They are not new, so they stay."""
        specs = {key: obj for key, obj in self.leaving.items() if _is_spec(key) and "spec" in obj}
        kept = filter(self._intent.wants, Expander().expand(specs, {}).produced)
        return Counter(self._intent.snapshot.app_of.get(key, "") for key in kept)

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

    def _descendants(self, obj: Object) -> Iterator[Object]:
        for child in self._cluster.children(obj, self._is_going):
            if not is_kept(child):
                yield child
                yield from self._descendants(child)

    def _namespace_in_use(self, objects: Iterable[Object]) -> Hold | None:
        for key in map(Key.of, objects):
            if key.group_kind == NAMESPACE and (inside := self._intent.namespaces.get(key.name)):
                return vetoed_by(inside, "it is still declared")
        return None

    def _wait_for_contents(self, key: Key) -> Hold | None:
        """Deleting a namespace or a CRD would bypass the holds and clean-up hooks of what is in it."""
        inside = self._contents.get(
            key.name if self._is_namespace(key) else defined_by(self.leaving[key]), ()
        )
        awaited = {each: self.leaving[each] for each in inside if not self.goes(each)}
        temporary = not any(map(self._is_stuck, awaited))
        if self._is_namespace(key):
            awaited |= {Key.of(obj): obj for obj in self._cluster.specs_in(key.name) if self._is_going(obj)}
        return waiting_for(awaited.values(), temporary=temporary) if awaited else None

    def _wait_for_instances(self, key: Key) -> Hold | None:
        """Workloads and permissions outlast a leaving CRD's instances, whose operator may need them."""
        if key.group not in (DEPLOYMENT.group, RBAC) and key.group_kind != _SERVICE_ACCOUNT:
            return None
        instances = (
            self._cluster.get(each) for kind in self._defined for each in self._contents.get(kind, ())
        )
        finalizing = [obj for obj in instances if obj and is_terminating(obj)]
        return waiting_for(finalizing, ", whose operator may need it") if finalizing else None

    def _turn(self, key: Key) -> tuple[int, bool]:
        """Instances of a CRD that is leaving go before the workloads, one of which may be their operator."""
        return stage_of(key), key.group_kind in self._defined

    def _is_going(self, obj: Object, *below: Key) -> bool:
        key = Key.of(obj)
        if leaving := self.leaving.get(key):
            return key in self._going and obj["metadata"].get("uid") == leaving["metadata"].get("uid")
        parents = [self._cluster.get(each) for each in self._cluster.parents(obj) if key not in below]
        return bool(parents) and all(parent and self._is_going(parent, key, *below) for parent in parents)

    def _is_stuck(self, key: Key) -> bool:
        return key in self._failed or (key in self.holds and not self.holds[key].temporary)

    def _is_namespace(self, key: Key) -> bool:
        return self._namespaces.get(key.name) == key


def _is_spec(key: Key) -> bool:
    return key.group_kind in KINDS
