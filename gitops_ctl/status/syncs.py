"""The status of a sync and of its apps: what the sync reported, checked against the live objects. Pure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Set

import msgspec

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.apply.health import condition
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.status.model import AppStatus, Hold, Issue, Node, SyncStatus, Tally
from gitops_ctl.status.reasons import Reason
from gitops_ctl.status.tally import distinct_nodes

# Starting a daemon would change none of these.
_SETTLED_REASONS = (Reason.SYNCED, Reason.FAILED, Reason.HELD, Reason.SUSPENDED)
# The worst first.
_MESSAGES = {
    Reason.FAILED: "a commit could not be applied",
    Reason.HELD: "a change is held",
    Reason.SUSPENDED: "a change is not applied while its object is suspended",
    Reason.PROGRESSING: "a commit is being applied",
    Reason.SYNCED: "the last commit is applied",
}


class ReportedApp(msgspec.Struct, rename="camel"):
    name: str
    state: str = Reason.PROGRESSING
    revision: str = ""
    applied_revision: str = ""
    declared: int = 0
    transient: int = 0  # of `declared`, those that may rightly be absent, such as Jobs that have run
    failed: int = 0
    held: int = 0


class Report(msgspec.Struct, rename="camel"):
    """What a sync last said of itself, in its GitSync or in the records of one namespace."""

    reason: str = Reason.PROGRESSING
    message: str = _MESSAGES[Reason.PROGRESSING]
    suspended: str | None = None
    source: str = ""
    cluster: str | None = None
    revision: str = ""
    attempted_revision: str = ""
    kinds: list[str] = []
    counts: dict[str, int] = {}
    errors: list[str] = []
    failures: list[Issue] = []
    held: list[Hold] = []
    waiting: list[Issue] = []
    suspensions: list[Issue] = []
    apps: list[ReportedApp] = []
    started_jobs: dict[str, str] = {}


NOT_SYNCED = Report(Reason.NOT_SYNCED, "it has not synced to this cluster yet")


def git_sync_report(git_sync: Object) -> Report:
    ready = condition(git_sync, "Ready")
    verdict = {field: ready[field] for field in ("reason", "message") if field in ready}
    suspended = well_known.own_suspension(git_sync)
    if suspended:
        verdict = {"reason": Reason.SUSPENDED, "message": suspended}
    elif verdict.get("reason") == Reason.SUSPENDED:
        verdict = {"reason": Reason.RESUMED, "message": "no pass has run since it was resumed"}
    status = git_sync.get("status", {})
    # A GitSync that release 0.1.0 wrote has its errors only as text.
    failures = status.get("failures") or [{"message": error} for error in status.get("errors", ())]
    derived = {"suspended": suspended, "failures": list(map(_with_parts_apart, failures))}
    return msgspec.convert(status | verdict | derived, Report)


def _with_parts_apart(failure: Object) -> Object:
    """A failure's message starts with its position or its object, which an Issue keeps apart."""
    message, position = failure["message"], ""
    if (file := failure.get("file")) and (found := re.match(f"({re.escape(file)}[:0-9]*): ", message)):
        message, position = message[found.end() :], found[1]
    return failure | {"position": position, "message": message.removeprefix(f"{failure.get('object')}: ")}


def verdict_of(apps: Collection[ReportedApp]) -> tuple[str, str]:
    """The reason and message for some of a sync's apps, whatever the state of its others."""
    states = {app.state for app in apps}
    reason = next((state for state in _MESSAGES if state in states), Reason.PROGRESSING)
    return reason, _MESSAGES[reason]


def sync_status(
    name: str, report: Report, daemon: str | None, roots: list[Node], hidden: Set[GroupKind] = frozenset()
) -> SyncStatus:
    """`roots` are the sync's objects in the cluster. `hidden` are the kinds that RBAC kept out of them."""
    roots_of: dict[str | None, list[Node]] = defaultdict(list)
    for root in roots:
        roots_of[root.app].append(root)
    nodes_of = {app: distinct_nodes(own) for app, own in roots_of.items()}
    absent = _named_but_absent(report, nodes_of.values(), hidden)
    countable = hidden.isdisjoint(map(GroupKind.parse, report.kinds))

    # Without a daemon the report is as old as the last sync, and objects may have been deleted since.
    transient = max(len(report.started_jobs), sum(app.transient for app in report.apps))
    expected = report.counts.get("declared", 0) - transient
    missing = max(expected - len(roots) if countable else 0, sum(map(len, absent.values())))
    reason, message = report.reason, report.message
    if reason == Reason.SYNCED and missing:
        reason, message = Reason.INCOMPLETE, f"only {len(roots)} of {expected} declared objects exist"

    apps = []
    for app in sorted(report.apps, key=lambda app: app.name):
        short = app.declared - app.transient - len(roots_of[app.name]) if countable else 0
        app_missing = min(missing, max(short, len(absent[app.name])))
        nodes = nodes_of.get(app.name, [])
        apps.append(_app_status(app, Reason.SUSPENDED if report.suspended else app.state, nodes, app_missing))
    shown_suspended = {
        (app, node.object) for app, nodes in nodes_of.items() for node in nodes if node.suspended
    }
    return SyncStatus(
        name,
        reason == Reason.SYNCED,
        reason,
        message,
        daemon,
        source=report.source,
        cluster=report.cluster,
        revision=report.revision,
        attempted_revision=report.attempted_revision,
        suspended=report.suspended,
        counts=report.counts,
        errors=report.errors,
        held=report.held,
        apps=apps,
        failures=report.failures,
        waiting=report.waiting,
        suspensions=[each for each in report.suspensions if (each.app, each.object) not in shown_suspended],
        missing=missing,
    )


def waits_for_daemon(sync: SyncStatus) -> bool:
    """Whether no daemon runs this sync, although one would change its status."""
    return sync.daemon == "" and sync.reason not in _SETTLED_REASONS


def _named_but_absent(
    report: Report, trees: Iterable[list[Node]], hidden: Set[GroupKind]
) -> dict[str, set[str]]:
    """For each app, the objects that failed or wait and are not in the cluster."""
    unlisted = {"", GIT_SYNC.kind, *(kind.kind for kind in hidden)}
    named = {
        each.object: each.app
        for each in (*report.failures, *report.waiting)
        if each.object.partition("/")[0] not in unlisted
    }
    absent: dict[str, set[str]] = defaultdict(set)
    for name in set(named).difference(node.object for nodes in trees for node in nodes) if named else ():
        absent[named[name]].add(name)
    return absent


def _app_status(app: ReportedApp, state: str, nodes: Collection[Node], missing: int) -> AppStatus:
    objects = Tally(sum(node.ready for node in nodes), len(nodes) + missing)
    healthy = objects.ready == objects.total
    return AppStatus(
        app.name,
        state,
        ready=state == Reason.SYNCED and healthy,
        applied=bool(app.revision) and app.revision == app.applied_revision,
        healthy=healthy,
        revision=app.revision,
        applied_revision=app.applied_revision,
        objects=objects,
        failed=app.failed,
        held=app.held,
        missing=missing,
        stalled=not healthy and any(node.stalled for node in nodes),
    )
