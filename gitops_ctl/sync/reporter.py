"""How the present commit has fared, for the GitSync, the summary and the metrics."""

from collections.abc import Callable

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply.health import condition, is_observed
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import Failure, ReconcileError, Waiting
from gitops_ctl.runtime.workers import Workers
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.documents import Documents
from gitops_ctl.sync.progress import DOCUMENT, SyncProgress
from gitops_ctl.sync.pruner import Pruner
from gitops_ctl.sync.store import GitSyncStore, Report

_NO_FAILURES = ("Progressing", "Stalled", "Incomplete", "InUse", "Terminating", "NamespaceTerminating")


class Reporter:
    def __init__(
        self,
        cache: Cache,
        work: Workers,
        agenda: SyncProgress,
        documents: Documents,
        pruner: Pruner,
        record: GitSyncStore,
    ) -> None:
        self.commit: Commit | None = None
        self.on_report: Callable[[], None] = lambda: None
        self.children_are_elsewhere = False
        self._cache = cache
        self._work = work
        self._agenda = agenda
        self._documents = documents
        self._pruner = pruner
        self._record = record
        self._source_error = ""

    def note_source_error(self, message: str) -> None:
        self._source_error = message
        self._agenda.report()

    def is_in_sync(self) -> bool:
        is_current = self.commit is not None and self.commit.revision == self._record.status.get("revision")
        return is_current and self._record.is_ready() and not self._source_error

    def own_troubles(self) -> dict[Key, ReconcileError]:
        """Of this sync's objects and their children. Those of hand-made specs show in their own status."""
        errors = self._work.errors.items()
        own = {task.key: trouble for task, trouble in errors if self._agenda.is_own(task)}
        if self._pruner.failures:  # which say more than the pruning task's own
            own.pop(self._record.key, None)
        return {**self.troubles_elsewhere(), **own, **self._pruner.failures}

    def troubles_elsewhere(self) -> dict[Key, ReconcileError]:
        """What another sync's controllers say of our specs."""
        found: dict[Key, ReconcileError] = {}
        for key in self._documents.owned if self.children_are_elsewhere else ():
            if key.group_kind in KINDS and self._documents.is_declared(key) and (obj := self._cache.get(key)):
                ready = condition(obj, "Ready")
                if not is_observed(obj):
                    found[key] = Waiting("Unobserved", "the controllers of another sync have yet to see it")
                elif ready.get("status") == "False" and ready["reason"] not in _NO_FAILURES:
                    found[key] = Failure(ready["reason"], ready["message"])
        return found

    def problems(self) -> tuple[list[Change], list[Change]]:
        """What has failed, and what is held: deletions, and documents that wait to be applied."""
        failed = [
            Change(key, Action.FAILED, detail=str(trouble))
            for key, trouble in sorted(self.own_troubles().items())
            if isinstance(trouble, Failure)
        ]
        waiting = [
            Change(task.key, Action.HELD, detail=str(trouble))
            for task, trouble in sorted(self._work.errors.items())
            if isinstance(trouble, Waiting) and task.reconciler == DOCUMENT
        ]
        return failed, [*self._pruner.held.values(), *waiting]

    async def report(self, _: Key) -> None:
        agenda, commit, declared = self._agenda, self.commit, self._documents.declared
        agenda.is_reported = False
        if not (commit or self._source_error) or agenda.is_applying() or not agenda.is_pruned:
            return
        failed, held = self.problems()
        if agenda.reporting in self._work.errors:  # that the last report failed is no fault of the commit
            failed = [each for each in failed if each.key != self._record.key]
        await self._record.report(
            Report(
                revision=commit.revision if commit else "",
                declared=len(declared.documents) if declared else 0,
                errors=[
                    *map(str, commit.errors if commit else ()),
                    *(f"{each.key}: {each.detail}" for each in failed),
                ],
                held=held,
                is_complete=not self._record.suspension
                and all(each.key in self._pruner.held for each in held),
                source_error=self._source_error,
            )
        )
        agenda.is_reported = True
        self.on_report()
