"""A sync's status as the fields of its GitSync, bounded in size. Pure."""

from collections import Counter

from gitops_ctl.model.changes import Change
from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.identity import Object
from gitops_ctl.sync.ordering.gate import Wait
from gitops_ctl.sync.reporting.status import AppStatus, SyncStatus

_MOST_LISTED = 200
_LONGEST_ERROR = 1000


def status_fields(status: SyncStatus, before: Object) -> Object:
    """The fields that change from `before`, for a status that has a commit."""
    app_of = {each.key: app.name for app in status.apps for each in (*app.failed, *app.held, *app.waiting)}
    held = [_hold(each, app_of.get(each.key, "")) for each in (*status.held, *status.waiting)]
    failures = [
        *map(_file_failure, status.diagnostics),
        *({"app": app_of.get(each.key, ""), "object": str(each.key)} for each in status.failed),
    ]
    for failure, message in zip(failures, status.messages, strict=True):
        failure["message"] = message[:_LONGEST_ERROR]
    if not status.declared and failures:  # nothing was pruned, so what was held still is
        held = held or before.get("held", [])
    listed = _fair_share(failures)
    waits = [_wait(each, app.name) for app in status.apps for each in app.blocked]
    waits += ({"object": "", "app": each.app, "message": str(each)} for each in status.building)
    fields = {
        "attemptedRevision": status.revision,
        "counts": {"declared": status.declared, "failed": len(failures), "held": len(held)},
        "errors": [each["message"] for each in listed],
        "failures": listed,
        "held": _fair_share(held),
        "waiting": _fair_share(waits),
    }
    if status.is_applied:
        fields["revision"] = status.revision
    if status.is_applicable:
        fields["apps"] = list(map(_app, status.apps))
    return fields


def _fair_share(entries: list[Object]) -> list[Object]:
    """As many as may be listed, taken from each app in turn, so that one app's cannot hide another's."""
    seen: Counter[str] = Counter()
    turns = []
    for index, entry in enumerate(entries):
        seen[app := entry.get("app", "")] += 1
        turns.append((seen[app], index))
    return [entries[index] for index in sorted(index for _, index in sorted(turns)[:_MOST_LISTED])]


def _file_failure(diagnostic: Diagnostic) -> Object:
    return {"app": diagnostic.app, "file": diagnostic.position.file, "line": diagnostic.position.line}


def _hold(change: Change, app: str) -> Object:
    hold = {"object": str(change.key), "app": app, "reason": change.detail, "approval": change.approval}
    return {**hold, "code": change.code.value} if change.code else hold


def _wait(wait: Wait, app: str) -> Object:
    return {"object": str(wait.key), "app": app, "for": str(wait.awaited or ""), "message": wait.message}


def _app(app: AppStatus) -> Object:
    """Without the fields that are zero or empty, since a sync can have thousands of apps."""
    optional = {
        "appliedRevision": app.applied_revision,
        "namespaces": sorted(app.settings.namespaces or ()) if app.settings else None,
        "dependsOn": list(app.depends_on),
        "declared": app.declared,
        "transient": app.transient,
        "waiting": len(app.blocked) + len(app.building),
        "failed": len(app.diagnostics) + len(app.failed),
        "held": len(app.held) + len(app.waiting),
    }
    always = {"name": app.name, "revision": app.revision, "version": app.version, "state": app.state.value}
    return always | {name: value for name, value in optional.items() if value}
