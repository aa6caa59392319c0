"""The GitSync: all that a sync remembers between runs, and its report to `status`."""

import asyncio
from collections.abc import Set
from typing import NamedTuple

from gitops_ctl.api.git_sync import KIND
from gitops_ctl.apply import ownership
from gitops_ctl.apply.health import condition
from gitops_ctl.apply.plan import Step
from gitops_ctl.apply.writer import Writer, is_stale
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.changes import Change
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.sync.jobs import Jobs

_MOST_LISTED = 200
_LONGEST_ERROR = 1000


class Report(NamedTuple):
    revision: str  # empty while there is no commit to go by
    declared: int
    errors: list[str]
    held: list[Change]
    is_complete: bool  # every document is applied
    source_error: str


class GitSyncStore:
    def __init__(self, writer: Writer, name: str, cluster: str | None, source: str) -> None:
        self.key = KIND.group_kind.key("", name)
        self._writer = writer
        self._lock = asyncio.Lock()
        self._fields: Object = {"source": source, **({"cluster": cluster} if cluster else {})}
        self.kinds: set[GroupKind] = set()
        self.jobs = Jobs()

    @property
    def status(self) -> Object:
        status: Object = (self._writer.cache.get(self.key) or {}).get("status", {})
        return status

    @property
    def suspension(self) -> str | None:
        return well_known.own_suspension(self._writer.cache.get(self.key))

    def recall(self) -> None:
        self.kinds = set(map(GroupKind.parse, self.status.get("kinds", ())))
        self.jobs.started = dict(self.status.get("startedJobs", {}))
        own = ("observedGeneration", "conditions", "suspended")
        self._fields = {name: value for name, value in self.status.items() if name not in own} | self._fields

    async def note_start(self, revision: str) -> None:
        """Before its first write, so that a successor that cannot reach Git does not undo half a commit."""
        async with self._lock:
            self._fields["startedRevision"] = revision
            obj = self._writer.cache.get(self.key)
            if obj and self.status and self.status.get("startedRevision") != revision:
                operation = {"op": "add", "path": "/status/startedRevision", "value": revision}
                await self._writer.patch(obj, [operation], subresource="/status")

    async def note_kinds(self, kinds: Set[GroupKind]) -> None:
        """Before they are applied: pruning looks only at these, so a crash must not leave one unrecorded."""
        async with self._lock:
            if not kinds <= self.kinds:
                await self._write(self.kinds | kinds, False, "Progressing", "a commit is being applied")
                self.kinds |= kinds

    async def report(self, report: Report) -> None:
        held = [
            {"object": str(each.key), "reason": each.detail, "approval": each.approval}
            for each in report.held
        ]
        if not report.declared and report.errors:  # nothing was pruned, so what was held still is
            held = held or self._fields.get("held", [])
        if report.revision:  # without a commit, what the last leader found stands
            self._fields |= {
                "attemptedRevision": report.revision,
                "counts": {"declared": report.declared, "failed": len(report.errors), "held": len(held)},
                "errors": [error[:_LONGEST_ERROR] for error in report.errors[:_MOST_LISTED]],
                "held": held[:_MOST_LISTED],
            }
        if report.revision and report.is_complete and not report.errors:
            self._fields["revision"] = report.revision
        async with self._lock:
            await self._write(self.kinds, *self._verdict(report))

    def is_ready(self) -> bool:
        return condition(self._writer.cache.get(self.key) or {}, "Ready").get("status") == "True"

    def _verdict(self, report: Report) -> tuple[bool, str, str]:
        if reason := self.suspension:
            return False, "Suspended", reason
        if report.source_error:
            return False, "SourceUnavailable", report.source_error
        if report.errors:
            return False, "Failed", report.errors[0]
        if report.held:
            return False, "Held", f"{report.held[0].key} is held: {report.held[0].detail}"
        if not report.is_complete:
            return False, "Progressing", "a commit is being applied"
        return True, "Synced", f"commit {report.revision[:12]} is applied"

    async def _write(self, kinds: Set[GroupKind], ready: bool, reason: str, message: str) -> None:
        if self._writer.rehearsing:
            return
        status = StatusBuilder(self._writer.cache.get(self.key) or await self._create())
        status.fields = {
            **self._fields,
            "kinds": sorted(map(str, kinds)),
            "startedJobs": dict(self.jobs.started),
        }
        if self.suspension:
            status.fields["suspended"] = self.suspension
        status.set("Ready", ready, reason, message)
        await status.write(self._writer)

    async def _create(self) -> Object:
        body = {"apiVersion": KIND.api_version, "kind": KIND.kind, "metadata": {"name": self.key.name}}
        try:
            return await self._writer.apply(Step(self.key, body, ownership.CHILDREN, None))
        except ApiError as error:
            if is_stale(error) and (obj := await self._writer.fetch(self.key)):
                return obj
            raise
