"""How a sync and each of its apps have fared with the present commit, as immutable values."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto

from gitops_ctl.config.settings import App
from gitops_ctl.model.changes import Change
from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import ReconcileError
from gitops_ctl.status.reasons import Reason
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.ordering.gate import Wait

UNOBSERVED = "Unobserved"  # the reason while the controllers of another process have yet to see a spec


class Phase(IntEnum):
    """A commit goes through these in order. Drift or a newer commit sends the sync back to an earlier one."""

    APPLYING = auto()
    PRUNING = auto()
    REPORTING = auto()
    SETTLED = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What keeps a sync, or one app, from being equal to the commit."""

    declared: int = 0
    diagnostics: tuple[Diagnostic, ...] = ()  # errors in files
    failed: tuple[Change, ...] = ()  # objects that could not be applied or pruned
    held: tuple[Change, ...] = ()  # deletions
    waiting: tuple[Change, ...] = ()  # documents that are suspended, or wait for a deletion to end
    blocked: tuple[Wait, ...] = ()  # changes that wait for their dependencies
    building: tuple[Diagnostic, ...] = ()  # charts and overlays whose builds are still running
    suspension: str | None = None  # of the whole sync

    @property
    def messages(self) -> list[str]:
        return [*map(str, self.diagnostics), *(f"{each.key}: {each.detail}" for each in self.failed)]

    @property
    def is_applied(self) -> bool:
        """Whether every document is applied. A held deletion does not count against that."""
        is_pending = self.waiting or self.blocked or self.building
        return not (self.diagnostics or self.failed or is_pending or self.suspension)

    @property
    def state(self) -> Reason:
        if self.suspension:
            return Reason.SUSPENDED
        if self.diagnostics or self.failed:
            return Reason.FAILED
        if self.held or self.waiting:
            return Reason.HELD
        return Reason.PROGRESSING if self.blocked or self.building else Reason.SYNCED


@dataclass(frozen=True, slots=True, kw_only=True)
class AppStatus(Outcome):
    name: str
    settings: App | None  # None once it has left Git
    version: str  # of what the app is made from; empty once it has left Git
    revision: str  # the last commit that changed it
    depends_on: tuple[str, ...]  # as last declared
    transient: int  # how many of its declared objects may rightly be absent
    applied_revision: str  # the last such commit that was applied in full, if any was


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncStatus(Outcome):
    """Published on the event stream after each report."""

    name: str
    phase: Phase
    commit: Commit | None
    source_error: str
    apps: tuple[AppStatus, ...]  # empty unless `is_applicable`
    errors: Mapping[Key, ReconcileError]  # of the sync's objects and their children, waits included
    temporary_holds: frozenset[Key]  # these end by themselves
    unconfirmed: frozenset[Key]  # errors that another process's controllers gave, perhaps before our write

    @property
    def revision(self) -> str:
        return self.commit.revision if self.commit else ""

    @property
    def is_applicable(self) -> bool:
        """Whether there is a commit, and it was not refused as a whole."""
        return self.commit is not None and self.commit.snapshot is not None

    @property
    def verdict(self) -> tuple[Reason, str]:
        """The state of the whole sync, and why."""
        state = self.state
        if self.suspension:
            return state, self.suspension
        if self.source_error:
            return Reason.SOURCE_UNAVAILABLE, self.source_error
        if state is Reason.FAILED:
            return state, self.messages[0]
        if state is Reason.HELD:
            first = (*self.held, *self.waiting)[0]
            return state, f"{first.key} is held: {first.detail}"
        if self.building:
            return state, str(self.building[0])
        if state is Reason.PROGRESSING:
            return state, f"{self.blocked[0].key}: {self.blocked[0].message}"
        return state, f"commit {self.revision[:12]} is applied"
