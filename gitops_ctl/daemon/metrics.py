"""The daemon's Prometheus metrics."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from gitops_ctl.model.changes import Action, Change
from gitops_ctl.runtime.errors import Failure, ReconcileError
from gitops_ctl.runtime.workers import Task
from gitops_ctl.sync.engine import Engine


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._engine: Engine | None = None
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
        gauge("leader", "1 while this process leads its sync.").set_function(lambda: self._engine is not None)
        gauge("queue_depth", "Reconciles queued or running.").set_function(
            lambda: len(self._engine.work.queue) if self._engine else 0
        )
        gauge("failed_objects", "Objects and files in error.").set_function(
            lambda: self._engine.record.status.get("counts", {}).get("failed", 0) if self._engine else 0
        )
        gauge("held_deletions", "Deletions that a guard holds.").set_function(
            lambda: len(self._engine.pruner.held) if self._engine else 0
        )

    @contextmanager
    def watching(self, engine: Engine) -> Iterator[None]:
        self._engine = engine
        engine.listeners.append(self._count_change)
        engine.work.on_run = self._count_run
        engine.reporter.on_report = self.note_state
        for reconciler in engine.work.reconcilers:
            self._reconciles.labels(reconciler)
            self._errors.labels(reconciler)
        try:
            yield
        finally:
            self._engine = None

    def note_state(self) -> None:
        """After each report and each poll, so that a quiet repo does not look like a stuck sync."""
        if self._engine and self._engine.reporter.is_in_sync():
            self._last_success.set_to_current_time()

    def _count_change(self, change: Change) -> None:
        if change.action is not Action.UNCHANGED:
            self._changes.labels(change.action).inc()
            self._drift.inc(change.drift)

    def _count_run(self, task: Task, seconds: float, trouble: ReconcileError | None) -> None:
        self._reconciles.labels(task.reconciler).inc()
        self._durations.labels(task.reconciler).observe(seconds)
        if isinstance(trouble, Failure):
            self._errors.labels(task.reconciler).inc()
