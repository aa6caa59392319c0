"""A sync's report for part of it: one namespace, read from its records, or one app. Pure."""

from collections.abc import Iterable

from msgspec.structs import replace

from gitops_ctl.api import app_status
from gitops_ctl.api.app_status import AppRecord, Outcome
from gitops_ctl.status.model import Hold, Issue
from gitops_ctl.status.reasons import Reason
from gitops_ctl.status.syncs import Report, ReportedApp, verdict_of

_REASONS: dict[str, str] = {
    Outcome.FAILED: Reason.FAILED,
    Outcome.HELD: Reason.HELD,
    Outcome.SUSPENDED: Reason.SUSPENDED,
    Outcome.WAITING: Reason.PROGRESSING,
    Outcome.STALLED: Reason.SYNCED,
    Outcome.APPLIED: Reason.SYNCED,
    Outcome.HEALTHY: Reason.SYNCED,
}
# Any other reason concerns the whole sync, and so every one of its apps.
_REASONS_OF_APPS = (Reason.SYNCED, Reason.FAILED, Reason.HELD, Reason.PROGRESSING)


def namespace_report(records: list[AppRecord]) -> Report:
    """From the records that one sync keeps in one namespace."""
    apps = list(map(_reported_app, records))
    reason, message = verdict_of(apps)
    if reason not in (Reason.SYNCED, Reason.PROGRESSING):  # a change that waits has its own line
        message = (
            next((each.message for each in records if _REASONS.get(each.outcome) == reason), "") or message
        )
    failures = [issue for each in records for issue in _issues(each, each.errors)]
    return Report(
        reason,
        message,
        kinds=[kind for each in records for kind in each.kinds],
        counts=_counts(apps),
        errors=list(map(str, failures)),
        failures=failures,
        held=[
            Hold(hold.object, hold.message, hold.approval, app=each.app)
            for each in records
            for hold in each.held
        ],
        waiting=[issue for each in records for issue in _issues(each, each.waiting)],
        suspensions=[issue for each in records for issue in _issues(each, each.suspended)],
        apps=apps,
    )


def app_report(report: Report, app: str) -> Report:
    """Leaves out what concerns only the sync's other apps."""
    apps = [each for each in report.apps if each.name == app]
    failures = [each for each in report.failures if each.app in (app, "")]
    of_the_sync = sum(not each.app for each in failures)
    if report.reason in _REASONS_OF_APPS and not of_the_sync:
        reason, message = verdict_of(apps)
        report = replace(report, reason=reason, message=message)
    counts = _counts(apps)
    return replace(
        report,
        counts=counts | {"failed": counts["failed"] + of_the_sync},
        errors=list(map(str, failures)),
        failures=failures,
        held=[each for each in report.held if each.app == app],
        waiting=[each for each in report.waiting if each.app == app],
        suspensions=[each for each in report.suspensions if each.app == app],
        apps=apps,
        started_jobs={},
    )


def _reported_app(record: AppRecord) -> ReportedApp:
    outcomes = [
        (record.revision, record.outcome),
        *((each.revision, each.outcome) for each in record.history),
    ]
    applied = (
        revision for revision, outcome in outcomes if _REASONS.get(outcome) in (Reason.SYNCED, Reason.HELD)
    )
    return ReportedApp(
        record.app,
        _REASONS.get(record.outcome, Reason.PROGRESSING),
        record.revision,
        next(applied, ""),
        declared=record.counts.get("declared", 0),
        transient=record.counts.get("transient", 0),
        failed=record.counts.get("errors", 0),
        held=record.counts.get("held", 0),
    )


def _issues(record: AppRecord, issues: Iterable[app_status.Issue]) -> list[Issue]:
    return [Issue(each.message, each.object, each.position, record.app) for each in issues]


def _counts(apps: list[ReportedApp]) -> dict[str, int]:
    return {name: sum(getattr(app, name) for app in apps) for name in ("declared", "failed", "held")}
