"""How each app stands as a whole, for notifications, commit statuses and metrics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple

from gitops_ctl.api.app_status import AppRecord, HistoryEntry, Outcome, rank
from gitops_ctl.apply.health import Health
from gitops_ctl.model.changes import Change
from gitops_ctl.model.identity import Key
from gitops_ctl.sync.records.health import HealthIndex
from gitops_ctl.sync.records.layout import Layout
from gitops_ctl.sync.records.outcome import first_stalled
from gitops_ctl.sync.records.parts import HOME, Part
from gitops_ctl.sync.reporting.status import SyncStatus


class AppReport(NamedTuple):
    name: str  # empty for the errors that belong to no app, as when a commit is refused
    outcome: Outcome
    cause: str = ""
    commit: HistoryEntry = HistoryEntry()  # the one that the outcome is about
    revision: str = ""  # the commit at which the sync last found the app changed
    channels: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()  # of each namespace that has the outcome
    stalled_object: Key | None = None
    counts: Mapping[str, int] = {}  # of objects: failed, held, waiting, unready, stalled and suspended


class AppsReported(NamedTuple):
    """Published whenever the report on any app has changed, and once for each commit."""

    revision: str
    apps: Mapping[str, AppReport]


class DriftRepaired(NamedTuple):
    change: Change
    app: AppReport


class Reports:
    """Sums up each app's records, again only for the apps that have news."""

    def __init__(
        self,
        records: Mapping[Part, AppRecord],
        layout: Layout,
        health: HealthIndex | None,
        channels: tuple[str, ...],
    ) -> None:
        """`channels` hear of every app, until a commit that is not refused says otherwise."""
        self._first_channels = channels
        self.apps: Mapping[str, AppReport] = {}
        self._records = records
        self._layout = layout
        self._health = health
        self._suspended: Mapping[str, int] = {}
        self._stale: set[str] = set()
        self._status: SyncStatus | None = None

    def of(self, part: Part) -> AppReport | None:
        """The app's report, with the commit that last changed this part."""
        report, record = self.apps.get(part.app), self._records.get(part)
        return report._replace(commit=record.history[0]) if report and record and record.history else report

    def note_suspended(self, counts: Mapping[str, int]) -> None:
        self._stale |= {app for app, _ in counts.items() ^ self._suspended.items()}
        self._suspended = counts

    def update(self, status: SyncStatus, changed: Set[Part]) -> bool:
        """Returns whether any report has changed."""
        is_new = self._status is None or self._status.commit is not status.commit
        stale, self._stale, self._status = self._stale | {part.app for part in changed}, set(), status
        parts = defaultdict(list)
        for part in self._records if stale or is_new else ():
            if (is_new or part.app in stale) and self._records[part].history:
                parts[part.app].append(part)
        apps = {name: report for name, report in self.apps.items() if name not in stale}
        revisions = {app.name: app.revision for app in status.apps} if parts else {}
        for name, listed in parts.items():
            revision = revisions.get(name, "")
            apps[name] = self._report(name, listed, revision, status)
        apps[""] = self._of_the_sync(status)
        is_different, self.apps = apps != self.apps, apps
        return is_different

    def _report(self, name: str, parts: list[Part], revision: str, status: SyncStatus) -> AppReport:
        # A record's own outcome is Suspended while the whole sync is, which says nothing of its commit.
        entries = {part: self._records[part].history[0] for part in parts}
        worst = min(
            entries,
            key=lambda part: (rank(entries[part].outcome), -entries[part].serial, part.namespace != HOME),
        )
        commit, app = entries[worst], self._layout.app(name)
        counts = Counter(suspended=self._suspended.get(name, 0))
        for part in parts:
            recorded, unready = self._records[part].counts, self._unready(part)
            counts.update(
                failed=recorded.get("errors", 0),
                held=recorded.get("held", 0),
                waiting=recorded.get("waiting", 0),
                unready=len(unready),
                stalled=sum(state.stalled for state in unready.values()),
            )
        if any(entry.revision == status.revision for entry in entries.values()):
            revision = status.revision
        return AppReport(
            name,
            Outcome(commit.outcome) if commit.outcome in list(Outcome) else Outcome.APPLIED,
            commit.message,
            commit,
            revision,
            channels=tuple(dict.fromkeys((*self._channels(), *(app.notify if app else ())))),
            causes=tuple(sorted(each.message for each in entries.values() if each.outcome == commit.outcome)),
            stalled_object=first_stalled(self._unready(worst)) if commit.outcome == Outcome.STALLED else None,
            counts=counts,
        )

    def _of_the_sync(self, status: SyncStatus) -> AppReport:
        in_apps = {change.key for app in status.apps for change in app.failed}
        causes = (
            *(str(each) for each in status.diagnostics if not (each.app and status.is_applicable)),
            *(
                f"{each.key}: {each.detail}"
                for each in status.failed
                if status.is_applicable and each.key not in in_apps
            ),
        )
        head = status.commit.head if status.commit else None
        commit = HistoryEntry(
            status.revision, author=head.author if head else "", subject=head.subject if head else ""
        )
        if not causes:
            return AppReport("", Outcome.HEALTHY, commit=commit, channels=self._channels())
        return AppReport("", Outcome.FAILED, causes[0], commit, status.revision, self._channels(), causes)

    def _channels(self) -> tuple[str, ...]:
        """Those that hear of every app. A refused commit leaves the last good commit's in force."""
        return self._layout.snapshot.settings.notify if self._layout.snapshot else self._first_channels

    def _unready(self, part: Part) -> Mapping[Key, Health]:
        return self._health.unready(part) if self._health else {}
