"""Deleting what has left Git: dependents first, and only where no guard objects."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Protocol

from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import DEPLOYMENT, RBAC
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import WHY_KEPT, approval_for, is_kept
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, uid
from gitops_ctl.model.order import stage_of
from gitops_ctl.prune.guards.crds import defined_by
from gitops_ctl.prune.guards.guard import Evidence, Hold, some_of
from gitops_ctl.runtime.errors import CHANGED, Failure, Retry


class Rules(Protocol):
    """What pruning has to be told about the commit, and about the kinds that have controllers."""

    def is_superseded(self) -> bool: ...
    def is_approved(self, key: Key) -> bool: ...
    def protection(self, obj: Object) -> str | None: ...
    def too_much(self, candidates: Sequence[Key], protected: Sequence[Key]) -> dict[Key, Hold]: ...
    def takes_namespace(self, key: Key) -> bool: ...
    def parents(self, obj: Object) -> list[Key]: ...
    def is_spec(self, key: Key) -> bool: ...
    def specs_in(self, namespace: str) -> list[Object]: ...
    async def objections(self, obj: Object, evidence: Evidence) -> list[Hold]: ...
    def stamp(self, obj: Object) -> str | None: ...


class Pruning:
    """One pass over the objects that the sync has in the cluster, and that are `leaving`."""

    def __init__(
        self,
        writer: Writer,
        manager: str,
        leaving: Mapping[Key, Object],
        rules: Rules,
        record: Callable[[Change], None],
    ) -> None:
        self.holds: dict[Key, Hold] = {}
        self.failures: dict[Key, Failure] = {}
        self._writer = writer
        self._manager = manager
        self._leaving = leaving
        self._rules = rules
        self._record = record
        self._going: set[Key] = set()
        self._held_with: dict[Key, Key] = {}  # an object, and the namespace that holds it up
        self._namespaces = {key.name: key for key in leaving if rules.takes_namespace(key)}
        self._defined = set(filter(None, map(defined_by, leaving.values())))
        self._contents: dict[str | GroupKind | None, list[Key]] = defaultdict(list)  # of a namespace or a CRD
        for key in leaving:
            self._contents[key.namespace].append(key)
            self._contents[key.group_kind].append(key)

    def held(self) -> list[Change]:
        return [
            Change(
                key, Action.HELD, self._leaving[key], detail=hold.reason, approval=self._approval(key, hold)
            )
            for key, hold in sorted(self.holds.items())
        ]

    async def run(self) -> None:
        candidates = await self._sort_out()
        for key, hold in self._rules.too_much(candidates, protected=list(self.holds)).items():
            self._hold(key, hold)
        await self._judge_ahead(candidates)
        for _, stage in groupby(sorted(candidates, key=self._turn, reverse=True), self._turn):
            self._going -= {key for key in candidates if self._is_stuck(key)}
            evidence = self._evidence()
            await asyncio.gather(*(self._prune(key, evidence) for key in stage))
        for key in self._going:
            if self._rules.is_spec(key) and (left := self._writer.cache.get(key)) and is_terminating(left):
                reason = f"it is being deleted, and waits for {', '.join(finalizers(left))}"
                self.holds[key] = Hold(reason, approvable=False, temporary=True)

    async def _sort_out(self) -> list[Key]:
        """Those that are to be deleted, unless a guard objects."""
        candidates, kept = [], []
        for key, obj in self._leaving.items():
            if is_terminating(obj):
                self._going.add(key)
            elif reason := self._rules.protection(obj):
                self.holds[key] = Hold(reason, approvable=False)
            elif is_kept(obj):
                kept.append(key)
            else:
                self._going.add(key)
                candidates.append(key)
        await asyncio.gather(*map(self._orphan, kept))
        return candidates

    async def _judge_ahead(self, candidates: list[Key]) -> None:
        """A namespace is judged before anything in it goes, because its contents are held with it.

        So is a mass deletion: whoever is asked to approve it must hear of all else that this would allow.
        """
        evidence, in_use = self._evidence(), {key.namespace for key in candidates}
        judged = [
            key for key in candidates if key in self.holds or (self._is_namespace(key) and key.name in in_use)
        ]
        await asyncio.gather(*(self._judge(key, evidence) for key in judged))
        for key in candidates:
            namespace = self._namespaces.get(key.namespace)
            if namespace and self._is_stuck(namespace) and not self._rules.is_approved(key):
                self._held_with[key] = namespace
                approvable = namespace in self.holds and self.holds[namespace].approvable
                self._hold(key, Hold(f"it is held with {namespace}", approvable))

    async def _prune(self, key: Key, evidence: Evidence) -> None:
        if key not in self.holds and (hold := self._wait_for_contents(key) or self._wait_for_instances(key)):
            self._hold(key, hold)
        # A namespace is judged once more: someone may have put data in it while its contents went.
        if key not in self.holds and key not in self.failures:
            await self._judge(key, evidence)
        if self._rules.is_superseded():
            return
        obj, goes = self._leaving[key], key not in self.holds and key not in self.failures
        with self._noting_failure(key):
            # The stamp tells a finalizer of the approval. One that outlived a failed DELETE is taken off.
            stamp = self._rules.stamp(obj) if goes else None
            await self._writer.annotate(obj, well_known.APPROVED, stamp, manager=ownership.APPROVAL)
            if goes:
                await self._delete(key)

    async def _judge(self, key: Key, evidence: Evidence) -> None:
        with self._noting_failure(key):
            for hold in await self._rules.objections(self._leaving[key], evidence):
                if not (hold.approvable and self._rules.is_approved(key)):
                    self._hold(key, hold)

    def _hold(self, key: Key, hold: Hold) -> None:
        """Lasting reasons add up, and put a passing one out of sight."""
        before = self.holds.get(key)
        if before is None or before.temporary:
            self.holds[key] = hold
        elif not hold.temporary and hold.reason not in before.reason:
            self.holds[key] = Hold(f"{before.reason}; {hold.reason}", before.approvable and hold.approvable)

    def _wait_for_contents(self, key: Key) -> Hold | None:
        """Deleting a namespace or a CRD would go over the head of a hold, or of a clean-up hook."""
        inside = self._contents.get(
            key.name if self._is_namespace(key) else defined_by(self._leaving[key]), ()
        )
        waiting_for = {
            each: self._leaving[each] for each in inside if each in self.holds or each in self.failures
        }
        temporary = not any(map(self._is_stuck, waiting_for))
        if self._is_namespace(key):
            waiting_for |= {Key.of(obj): obj for obj in self._rules.specs_in(key.name) if self._is_going(obj)}
        if not waiting_for:
            return None
        return Hold(
            f"it waits for {some_of(waiting_for.values())} to go", approvable=False, temporary=temporary
        )

    def _turn(self, key: Key) -> tuple[int, bool]:
        """Instances of a CRD that is leaving go before the workloads, one of which may be their operator."""
        return stage_of(key), key.group_kind in self._defined

    def _wait_for_instances(self, key: Key) -> Hold | None:
        """With their operator or its permissions gone, nothing would release their finalizers."""
        if key.group not in (DEPLOYMENT.group, RBAC) and key.kind != "ServiceAccount":
            return None
        instances = (
            self._writer.cache.get(each) for kind in self._defined for each in self._contents.get(kind, ())
        )
        if finalizing := [obj for obj in instances if obj and is_terminating(obj)]:
            reason = f"it waits for {some_of(finalizing)} to go, whose operator may need it"
            return Hold(reason, approvable=False, temporary=True)
        return None

    async def _delete(self, key: Key) -> None:
        live = self._writer.cache.get(key)
        if live is None or uid(live) != uid(self._leaving[key]) or self._rules.is_superseded():
            return
        if is_kept(live) or self._rules.protection(live) or ownership.applied_by(live, self._manager) is None:
            raise Failure(CHANGED, "it changed while it was being pruned", Retry.SOON)
        await self._writer.delete(live)
        self._record(Change(key, Action.PRUNED, live))

    async def _orphan(self, key: Key) -> None:
        obj = self._leaving[key]
        with self._noting_failure(key):
            await self._writer.hand_over(obj, self._manager, ownership.orphan_manager(self._manager))
            self._record(Change(key, Action.ORPHANED, obj, detail=WHY_KEPT))

    @contextmanager
    def _noting_failure(self, key: Key) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self.failures[key] = Failure.of(error)
        except Failure as failure:
            self.failures[key] = failure

    def _evidence(self) -> Evidence:
        return Evidence(self._writer, self._is_going, self._rules.is_approved, self._rules.protection)

    def _is_going(self, obj: Object, *below: Key) -> bool:
        key = Key.of(obj)
        if key in self._leaving:
            return key in self._going and uid(obj) == uid(self._leaving[key])
        parents = [self._writer.cache.get(parent) for parent in self._rules.parents(obj) if key not in below]
        return bool(parents) and all(parent and self._is_going(parent, key, *below) for parent in parents)

    def _is_stuck(self, key: Key) -> bool:
        return key in self.failures or (key in self.holds and not self.holds[key].temporary)

    def _is_namespace(self, key: Key) -> bool:
        return self._namespaces.get(key.name) == key

    def _approval(self, key: Key, hold: Hold) -> str:
        return approval_for(self._held_with.get(key, key)) if hold.approvable else ""
