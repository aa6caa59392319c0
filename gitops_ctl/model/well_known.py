"""The labels and annotations that users and the tool put on objects. Clusters store them: never rename."""

from gitops_ctl.model.identity import Object

GROUP = "gitops-ctl.dev"  # of our own records, and the prefix of our labels and annotations

# Labels
SYNC = "gitops-ctl.dev/sync"  # finds what a sync may own; never on children
MANAGED_BY = "app.kubernetes.io/managed-by"  # set to TOOL on every child
TOOL = "gitops-ctl"
STATUS_OF = "gitops-ctl.dev/status-of"  # on an AppStatus: the sync that writes it

# Annotations that users write
ADOPT = "gitops-ctl.dev/adopt"
REPLACE = "gitops-ctl.dev/replace"
PRUNE = "gitops-ctl.dev/prune"
DEPENDS_ON = "gitops-ctl.dev/depends-on"  # comma-separated Kind/name or Kind/namespace/name
SKIP_CHECK = "gitops-ctl.dev/skip-check"  # comma-separated checks of `validate` to leave out
RELEASES_FROM = "gitops-ctl.dev/releases-from"  # on a Namespace: comma-separated namespaces

# Annotations that the tool writes
APPLIED = "gitops-ctl.dev/applied"  # digest of what was last applied
APP = "gitops-ctl.dev/app"  # on a declared object: the name of its app
CONTENT = "gitops-ctl.dev/content"  # on a ConfigMap or Secret: digest of its data as Git has it
CONFIG_DIGEST = "gitops-ctl.dev/config-digest"  # on a pod template: digest of the CONTENT it reads
BINDINGS = "gitops-ctl.dev/bindings"  # on a Website: comma-separated namespace/name of its bindings
TARGET_API = "gitops-ctl.dev/target-api"  # on a Profile's binding: UID of the Target CRD
SUSPENDED = "gitops-ctl.dev/suspended"  # on a GitSync or a spec: the reason
SUSPENSIONS_MOVED = "gitops-ctl.dev/suspensions-moved"  # on a GitSync: SUSPENDED is void on other kinds
APPROVED = "gitops-ctl.dev/approved-deletion"  # on a TeamNamespace: UID of the Namespace that may go
IDENTITY = "gitops-ctl.dev/identity"  # namespace/name under which we applied it; a restored copy has another
IGNORE = "gitops-ctl.dev/ignore"  # the `ignore` rules for an object and its children, as JSON
AWAITS = "gitops-ctl.dev/awaits"  # on a custom resource: what its CRD says that its operator will write
PORT_NAME = "gitops-ctl.dev/port-name"  # on a Website's Service: the name that its port had when adopted
STALLED_REVISION = "gitops-ctl.dev/stalled-revision"  # on a Deployment that we wrote while it was stalled
ONLY_ON = "gitops-ctl.dev/only-on"  # on a chart's Job: `install` or `upgrade`
HOOK_RUN = "gitops-ctl.dev/hook-run"  # on a hook: digest of the objects of its source
STILL_DECLARED = "gitops-ctl.dev/still-declared"  # on a spec being deleted: its children that Git declares
CLEANUP_BY = "gitops-ctl.dev/cleanup-by"  # on a spec: the sync whose hook must run before its sites go
CLEANUP_RESULT = "gitops-ctl.dev/cleanup-result"  # on a Website: its UID once cleaned up, or else why not
POLL_REQUESTED = "gitops-ctl.dev/poll-requested"  # on a GitSync: a standby passes a push to the leader

# Written by kubectl
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # a copy of the whole object


def annotation(obj: Object, name: str) -> str | None:
    annotations: dict[str, str] | None = obj["metadata"].get("annotations")
    return annotations.get(name) if annotations else None


def own_suspension(obj: Object | None) -> str | None:
    """The reason in the annotation, never empty. For any kind but GitSync, ask `controllers.owners`."""
    reason = annotation(obj, SUSPENDED) if obj else None
    return None if reason is None else reason or "no reason given"


def annotated(obj: Object, annotations: dict[str, str]) -> Object:
    meta = obj["metadata"]
    return {**obj, "metadata": {**meta, "annotations": {**(meta.get("annotations") or {}), **annotations}}}
