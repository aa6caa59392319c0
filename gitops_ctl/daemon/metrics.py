"""The daemon's Prometheus metrics."""

from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from gitops_ctl.api.app_status import Outcome
from gitops_ctl.daemon.app_metrics import AppCollector
from gitops_ctl.daemon.poller import Polled
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.runtime.errors import Failure
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import ReconcilerRegistered, TaskFinished
from gitops_ctl.status.reasons import Reason
from gitops_ctl.sync.records.reports import AppReport, AppsReported
from gitops_ctl.sync.reporting.status import SyncStatus

_RESULTS = ("failed", "sent")


class Metrics:
    def __init__(self, events: EventStream) -> None:
        self.registry = registry = CollectorRegistry()
        self._queue: Sized | None = None  # while this process leads
        self._status: SyncStatus | None = None
        self._is_outdated = False  # whether Git has had news since that status
        self._apps: Mapping[str, AppReport] = {}
        self._channels: set[str] = set()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"gitops_ctl_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"gitops_ctl_{name}", meaning, registry=registry)

        self._reconciles = counter("reconciles", "Reconciles run.", "reconciler")
        self._errors = counter("reconcile_errors", "Reconciles that failed.", "reconciler")
        self._changes = counter("changes", "Objects changed, held or failed.", "action")
        self._drift = counter("drift_repairs", "Changes made by others and undone.")
        self._durations = Histogram(
            "gitops_ctl_reconcile_duration_seconds",
            "Time a reconcile took.",
            ["reconciler"],
            registry=registry,
        )
        for action in set(Action) - {Action.UNCHANGED}:  # a series that starts at 0 shows its first increase
            self._changes.labels(action)
        self._last_success = gauge(
            "last_success_timestamp_seconds", "When Git and the cluster were last seen equal."
        )
        gauge("leader", "1 while this process leads its sync.").set_function(lambda: self._queue is not None)
        gauge("queue_depth", "Reconciles queued or running.").set_function(lambda: len(self._queue or ()))
        gauge("failed_objects", "Objects and files in error.").set_function(
            lambda: len(self._status.diagnostics) + len(self._status.failed) if self._status else 0
        )
        gauge("held_deletions", "Deletions that a guard holds.").set_function(
            lambda: len(self._status.held) if self._status else 0
        )
        gauge("suspended", "1 while the whole sync is suspended.").set_function(
            lambda: bool(self._status and self._status.suspension)
        )
        gauge("source_error", "1 while the leader gets no usable commit from Git.").set_function(
            lambda: bool(self._status and self._status.source_error)
        )
        gauge("sync_failed", "1 while the commit has an error that belongs to no app.").set_function(
            lambda: "" in self._apps and self._apps[""].outcome is Outcome.FAILED
        )
        self._notifications = counter("notifications", "Tries to send a message.", "channel", "result")
        self._commit_statuses = counter("commit_statuses", "Tries to set a commit's status.", "result")
        for result in _RESULTS:
            self._commit_statuses.labels(result)
        registry.register(AppCollector(lambda: (self._status.name if self._status else "", self._apps)))
        events.subscribe(AppsReported, self._note_apps)
        events.subscribe(Change, self._count_change)
        events.subscribe(ReconcilerRegistered, self._start_series)
        events.subscribe(TaskFinished, self._count_run)
        events.subscribe(SyncStatus, self._note_status)
        events.subscribe(Polled, self._note_poll)

    @contextmanager
    def leading(self, queue: Sized) -> Iterator[None]:
        self._queue = queue
        try:
            yield
        finally:
            self._queue = self._status = None
            self._apps = {}

    def count_notification(self, channel: str, is_sent: bool) -> None:
        self._notifications.labels(channel, _RESULTS[is_sent]).inc()

    def count_commit_status(self, is_sent: bool) -> None:
        self._commit_statuses.labels(_RESULTS[is_sent]).inc()

    def _note_apps(self, reported: AppsReported) -> None:
        self._apps = reported.apps
        for channel in {each for app in reported.apps.values() for each in app.channels} - self._channels:
            self._channels.add(channel)
            for result in _RESULTS:
                self._notifications.labels(channel, result)

    def _note_status(self, status: SyncStatus) -> None:
        self._status, self._is_outdated = status, False
        self._note_success()

    def _note_poll(self, polled: Polled) -> None:
        """Each poll counts as a success too, so that a quiet repo does not look like a stuck sync."""
        self._is_outdated |= polled.is_news
        self._note_success()

    def _note_success(self) -> None:
        if self._status and not self._is_outdated and self._status.verdict[0] is Reason.SYNCED:
            self._last_success.set_to_current_time()

    def _count_change(self, change: Change) -> None:
        if change.action is not Action.UNCHANGED:
            self._changes.labels(change.action).inc()
            self._drift.inc(change.drift)

    def _start_series(self, reconciler: ReconcilerRegistered) -> None:
        self._reconciles.labels(reconciler.name)
        self._errors.labels(reconciler.name)

    def _count_run(self, run: TaskFinished) -> None:
        self._reconciles.labels(run.task.reconciler).inc()
        self._durations.labels(run.task.reconciler).observe(run.seconds)
        if isinstance(run.error, Failure):
            self._errors.labels(run.task.reconciler).inc()
