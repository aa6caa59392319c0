"""The GitSync: all that a sync remembers between runs, and its report to `status`."""

import asyncio
from collections.abc import Callable, Set

from gitops_ctl.api.git_sync import KIND
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.status.reasons import Reason
from gitops_ctl.sync.commit import Lineage
from gitops_ctl.sync.ordering.jobs import Jobs
from gitops_ctl.sync.pruning.lineage import as_status
from gitops_ctl.sync.reporting.status import SyncStatus
from gitops_ctl.sync.reporting.status_fields import status_fields


def recorded_kinds(status: Object) -> set[GroupKind]:
    return set(map(GroupKind.parse, status.get("kinds", ())))


class GitSyncStore:
    def __init__(self, writer: Writer, name: str, cluster: str | None, source: str) -> None:
        self.key = KIND.group_kind.key("", name)
        self.kinds: set[GroupKind] = set()
        self.jobs = Jobs()
        self.hook_runs: dict[str, Object] = {}  # by source: its version, and whether that is its install
        self._writer = writer
        self._lock = asyncio.Lock()
        self._fields: Object = {"source": source, **({"cluster": cluster} if cluster else {})}

    @property
    def status(self) -> Object:
        """As it is in the cluster."""
        status: Object = (self._writer.cache.get(self.key) or {}).get("status", {})
        return status

    @property
    def suspension(self) -> str | None:
        return well_known.own_suspension(self._writer.cache.get(self.key))

    @property
    def apps(self) -> dict[str, Object]:
        """Each app's entry in the last report, by name."""
        return {each["name"]: each for each in self._fields.get("apps", ())}

    @property
    def reported_revision(self) -> str:
        return str(self._fields.get("attemptedRevision", ""))

    def recall(self) -> None:
        """Takes up what the last run left."""
        self.kinds = recorded_kinds(self.status)
        self.jobs.recall(self.status.get("startedJobs", {}))
        self.hook_runs = {name: dict(run) for name, run in self.status.get("hookRuns", {}).items()}
        own = ("observedGeneration", "conditions", "suspended")
        self._fields = {name: value for name, value in self.status.items() if name not in own} | self._fields

    @property
    def rewrites(self) -> int:
        """How many commits, up to the present one, did not descend from the one before them."""
        count: int = self._fields.get("history", {}).get("rewrites", 0)
        return count

    def take(self, lineage: Lineage) -> None:
        """Notes the present commit's lineage, which the next write stores."""
        self._fields["history"] = as_status(lineage)

    @property
    def baseline(self) -> Baseline:
        return Baseline.stored_in(self._fields)

    def keep(self, baseline: Baseline) -> None:
        """Notes the apps' sizes, which the next write stores."""
        self._fields["inventory"] = baseline.as_status()

    async def note_start(self, revision: str) -> None:
        """Call before a commit's first write, or a successor that cannot reach Git could undo half of it."""
        self._fields["startedRevision"] = revision
        async with self._lock:
            # Once a commit has made new objects, the cluster no longer shows the apps' sizes before it.
            is_new = self.status.get("startedRevision") != revision
            names = ("startedRevision", "history", *(["inventory"] if is_new else []))
            fields = {name: self._fields[name] for name in names if name in self._fields}
            obj = self._writer.cache.get(self.key)
            operations = [
                {"op": "add", "path": f"/status/{name}", "value": value}
                for name, value in fields.items()
                if self.status.get(name) != value
            ]
            if obj and self.status and operations:
                await self._writer.patch_status(obj, operations)

    async def note_kinds(self, kinds: Set[GroupKind]) -> None:
        """Call before objects of these kinds are applied: pruning looks only at the kinds on record."""
        async with self._lock:
            if not kinds <= self.kinds:
                await self._write(self.kinds | kinds, Reason.PROGRESSING, "a commit is being applied")
                self.kinds |= kinds

    async def note_hook_run(self, source: str, run: Object, *, at_once: bool) -> None:
        before, self.hook_runs[source] = self.hook_runs.get(source), run
        try:
            if at_once:
                await self.save()
        except BaseException:  # so that the next try stores it again
            del self.hook_runs[source]
            self.hook_runs |= {source: before} if before else {}
            raise

    def keep_hook_runs(self, is_wanted: Callable[[str], bool]) -> None:
        self.hook_runs = {name: run for name, run in self.hook_runs.items() if is_wanted(name)}

    async def save(self) -> None:
        """Stores what is known so far, ahead of the next report."""
        async with self._lock:
            await self._write(self.kinds, Reason.PROGRESSING, "a commit is being applied")

    async def report(self, status: SyncStatus) -> None:
        if status.commit:  # without one, what the last leader found stands
            self._fields |= status_fields(status, self._fields)
        async with self._lock:
            await self._write(self.kinds, *status.verdict)

    async def _write(self, kinds: Set[GroupKind], state: Reason, message: str) -> None:
        metadata = {"name": self.key.name, "annotations": {well_known.SUSPENSIONS_MOVED: "true"}}
        body = {"apiVersion": KIND.api_version, "kind": KIND.kind, "metadata": metadata}
        obj = self._writer.cache.get(self.key) or await self._writer.create_status_holder(body)
        status = StatusBuilder(obj)
        status.fields |= {
            **self._fields,
            "kinds": sorted(map(str, kinds)),
            "startedJobs": dict(self.jobs.started),
            "hookRuns": {name: dict(run) for name, run in self.hook_runs.items()},
        }
        if self.suspension:
            status.fields["suspended"] = self.suspension
        status.set("Ready", state is Reason.SYNCED, state.value, message)
        await status.write(self._writer)
