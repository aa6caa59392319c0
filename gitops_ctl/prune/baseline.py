"""What a sync had before a commit, against which the commit's deletions are measured."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Object


class AppRecord(NamedTuple):
    """One app after a pruning pass. It is an entry of `inventory` in the GitSync's status."""

    objects: int = 0  # that are declared, or have yet to be pruned
    workloads: int = 0
    rewrites: int = 0  # the sync's count of rewritten histories, when this app last had none to answer for
    mass_deletion: bool = False  # one waits for its approval
    successors: tuple[str, ...] = ()  # the new workloads that its old ones wait for

    @classmethod
    def stored_as(cls, entry: Object) -> "AppRecord":
        numbers = (entry.get(name, 0) for name in ("objects", "workloads", "rewrites"))
        return cls(*numbers)._replace(
            mass_deletion=entry.get("massDeletion", False), successors=tuple(entry.get("successors", ()))
        )

    def as_status(self) -> Object:
        """Without the fields that are zero or empty, since a sync can have thousands of apps."""
        names = ("objects", "workloads", "rewrites", "massDeletion", "successors")
        values = (*self[:-1], list(self.successors))
        return {name: value for name, value in zip(names, values, strict=True) if value}


class Baseline(NamedTuple):
    apps: Mapping[str, AppRecord]  # the name "" stands for the objects that version 0.1 last applied
    holds: Mapping[str, HoldCode] = {}  # by the name of the object
    depends_on: Mapping[str, Sequence[str]] = {}  # of each app, also one that has left Git since

    @classmethod
    def stored_in(cls, status: Object) -> "Baseline":
        """Reads a GitSync's status, also one that version 0.1 wrote."""
        holds = {each["object"]: _code(each) for each in status.get("held", ())}
        if "inventory" in status:
            return cls({app: AppRecord.stored_as(entry) for app, entry in status["inventory"].items()}, holds)
        # Version 0.1 had no apps, and counted the declared objects apart from the held and failed deletions.
        counts = status.get("counts", {})
        return cls({"": AppRecord(sum(counts.values()))} if counts.get("declared") else {}, holds)

    def as_status(self) -> Object:
        """The `inventory` field of the GitSync's status."""
        return {app: record.as_status() for app, record in self.apps.items()}

    def at_most(self, objects: Counter[str], workloads: Counter[str]) -> "Baseline":
        """With no app larger than the cluster has it."""
        apps = {
            app: record._replace(
                objects=min(record.objects, objects[app]), workloads=min(record.workloads, workloads[app])
            )
            for app, record in self.apps.items()
        }
        return self._replace(apps=apps)

    def awaiting(self, successors: Mapping[str, tuple[str, ...]]) -> "Baseline":
        """With these successors for each of these apps."""
        changed = {app: self.of(app)._replace(successors=names) for app, names in successors.items()}
        return self._replace(apps={**self.apps, **changed})

    def of(self, app: str) -> AppRecord:
        return self.apps.get(app) or AppRecord()

    def held_as(self, code: HoldCode) -> set[str]:
        return {name for name, each in self.holds.items() if each is code}

    def including(self, objects: Iterable[str]) -> "Baseline":
        """With further objects that the last pass could not see, each given by its app."""
        more = {
            app: self.of(app)._replace(objects=self.of(app).objects + n)
            for app, n in Counter(objects).items()
        }
        return self._replace(apps={**self.apps, **more}) if self.apps else self

    def merged(self, records: Mapping[str, AppRecord]) -> dict[str, AppRecord]:
        """The records after a pass that could not see every kind. No app shrinks, and none is cleared."""
        merged = {**self.apps, **records}
        for app, old in self.apps.items():
            merged[app] = merged[app]._replace(
                objects=max(old.objects, merged[app].objects), rewrites=old.rewrites
            )
        return merged

    def staying(self, present: Counter[str], removed: Counter[str]) -> Counter[str]:
        """By app, how many of the objects that are `present` after a commit were there before it."""
        if not self.apps or not present:
            return present
        if self.apps.keys() == {""}:
            return present if self.of("").objects > removed.total() else Counter()
        return Counter({app: record.objects for app, record in self.apps.items()}) - removed


def may_be_too_large(status: Object) -> bool:
    """Whether a sync may have deleted objects after it stored this status, and died before its report."""
    recorded = sum(entry.get("objects", 0) for entry in status.get("inventory", {}).values())
    is_unreported = status.get("startedRevision") != status.get("attemptedRevision")
    return bool(recorded) and (is_unreported or recorded > status.get("counts", {}).get("declared", 0))


def _code(hold: Object) -> HoldCode:
    if "code" in hold:
        return next((code for code in HoldCode if code == hold["code"]), HoldCode.UNKNOWN)
    # Version 0.1 stored no code. Only a mass deletion outlasts a pass, and its reason had these words.
    return HoldCode.MASS_DELETION if "this would delete" in hold.get("reason", "") else HoldCode.UNKNOWN
