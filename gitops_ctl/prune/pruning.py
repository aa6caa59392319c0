"""One pruning pass: gathers the evidence that a `Plan` asks for, and carries the plan out."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import is_kept, is_namespace
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import uid
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.impact import Impact
from gitops_ctl.prune.plan import Plan
from gitops_ctl.runtime.errors import CHANGED, Failure, Retry


class Inspector(Protocol):
    """What a pass needs from the layers above it: the sync, and the kinds that have controllers."""

    def is_superseded(self) -> bool:
        """Whether a newer commit has arrived, which may want back what this one drops."""

    async def impact(self, obj: Object, evidence: Evidence) -> Impact: ...

    def approval_mark(self, obj: Object) -> str | None:
        """The annotation value by which a spec's finalizer learns that the deletion is approved."""


class Pruning:
    def __init__(
        self, plan: Plan, writer: Writer, manager: str, inspector: Inspector, record: Callable[[Change], None]
    ) -> None:
        self.failures: dict[Key, Failure] = {}
        self._plan = plan
        self._writer = writer
        self._manager = manager
        self._inspector = inspector
        self._record = record

    async def run(self) -> None:
        plan = self._plan
        await asyncio.gather(*map(self._orphan, plan.orphans))
        evidence = self._evidence(first := plan.first_to_judge())
        await asyncio.gather(*(self._judge(key, evidence) for key in first))
        plan.hold_with_namespaces()
        for stage in plan.stages():
            # Evidence is read anew: someone may have put data in a namespace while its contents went.
            evidence = self._evidence(stage)
            await asyncio.gather(*(self._prune(key, evidence) for key in stage))

    def _evidence(self, keys: list[Key]) -> Evidence:
        namespaces = {key.name if is_namespace(key) else key.namespace for key in keys}
        return Evidence(self._writer, *self._plan.fates, namespaces=len(namespaces))

    async def _judge(self, key: Key, evidence: Evidence) -> None:
        with self._noting_failure(key):
            impacts = [await self._inspector.impact(obj, evidence) for obj in self._plan.to_inspect(key)]
            self._plan.judge(key, impacts)

    async def _prune(self, key: Key, evidence: Evidence) -> None:
        if self._plan.is_due(key):
            await self._judge(key, evidence)
        if self._inspector.is_superseded():
            return
        obj, goes = self._plan.leaving[key], self._plan.goes(key)
        with self._noting_failure(key):
            # For an object that is held, this removes a mark that was left by a DELETE that failed.
            mark = self._inspector.approval_mark(obj) if goes and self._plan.fates.is_approved(key) else None
            await self._writer.annotate(obj, well_known.APPROVED, mark, manager=ownership.APPROVAL)
            if goes:
                await self._delete(key)

    async def _delete(self, key: Key) -> None:
        live = self._writer.cache.get(key)
        if live is None or uid(live) != uid(self._plan.leaving[key]) or self._inspector.is_superseded():
            return
        if is_kept(live) or self._plan.protection(live) or ownership.applied_by(live, self._manager) is None:
            raise Failure(CHANGED, "it changed while it was being pruned", Retry.SOON)
        await self._writer.delete(live)
        self._record(self._plan.pruned(key, live))

    async def _orphan(self, key: Key) -> None:
        obj = self._plan.leaving[key]
        with self._noting_failure(key):
            await self._writer.hand_over(obj, self._manager, ownership.orphan_manager(self._manager))
            self._record(Change(key, Action.ORPHANED, obj, detail=self._plan.orphans[key]))

    @contextmanager
    def _noting_failure(self, key: Key) -> Iterator[None]:
        try:
            yield
        except (ApiError, Failure) as error:
            self.failures[key] = error if isinstance(error, Failure) else Failure.of(error)
            self._plan.note_failure(key)
