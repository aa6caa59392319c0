"""The status of a sync and of its apps: what the GitSync says, checked against the live objects. Pure."""

from collections import defaultdict

from gitops_ctl.apply.health import condition
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object
from gitops_ctl.status.model import AppStatus, Node, SyncStatus
from gitops_ctl.status.tally import added, tally_by_kind

_COPIED_FIELDS = ("source", "cluster", "revision", "counts", "errors", "held")
_SETTLED_REASONS = ("Synced", "Failed", "Held", "Suspended")


def sync_status(
    name: str, git_sync: Object | None, daemon: str | None, roots: list[Node], *, all_listed: bool
) -> SyncStatus:
    """`roots` are the sync's objects in the cluster. `all_listed` is false if RBAC hid a kind of them."""
    if git_sync is None:
        return SyncStatus(name, False, "NotSynced", "it has not synced to this cluster yet", daemon)
    status, verdict = git_sync.get("status", {}), condition(git_sync, "Ready")
    ready, reason = verdict.get("status") == "True", verdict.get("reason", "Progressing")
    message = verdict.get("message", "a commit is being applied")
    suspended = well_known.own_suspension(git_sync)
    # Without a daemon the GitSync is as old as the last sync, and objects may have been deleted since.
    expected = status.get("counts", {}).get("declared", 0) - len(status.get("startedJobs", ()))
    if suspended:
        ready, reason, message = False, "Suspended", suspended
    elif reason == "Suspended":
        reason, message = "Resumed", "no pass has run since it was resumed"
    elif ready and all_listed and len(roots) < expected:
        ready, reason = False, "Incomplete"
        message = f"only {len(roots)} of {expected} declared objects exist"

    roots_of: dict[str | None, list[Node]] = defaultdict(list)
    for root in roots:
        roots_of[root.app].append(root)
    apps = [_app_status(app, roots_of[app["name"]], bool(suspended)) for app in status.get("apps", ())]
    return SyncStatus(
        name,
        ready,
        reason,
        message,
        daemon,
        attempted_revision=status.get("attemptedRevision", ""),
        suspended=suspended,
        apps=sorted(apps, key=lambda app: app.name),
        **{field: status[field] for field in _COPIED_FIELDS if field in status},
    )


def waits_for_daemon(sync: SyncStatus) -> bool:
    """Whether no daemon runs this sync, although one would change its status."""
    return sync.daemon == "" and sync.reason not in _SETTLED_REASONS


def _app_status(reported: Object, roots: list[Node], sync_is_suspended: bool) -> AppStatus:
    state = "Suspended" if sync_is_suspended else reported.get("state", "Progressing")
    revision, applied_revision = reported.get("revision", ""), reported.get("appliedRevision", "")
    objects = added(tally_by_kind(roots).values())
    healthy = objects.ready == objects.total
    return AppStatus(
        reported["name"],
        state,
        ready=state == "Synced" and healthy,
        applied=bool(revision) and revision == applied_revision,
        healthy=healthy,
        revision=revision,
        applied_revision=applied_revision,
        objects=objects,
        failed=reported.get("failed", 0),
        held=reported.get("held", 0),
    )
