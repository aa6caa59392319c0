"""Which permissions a repo needs beyond those that every installed daemon has."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from gitops_ctl.api import known_kinds
from gitops_ctl.api.kinds import ALL_KINDS, KINDS
from gitops_ctl.diff.findings import Phrase, phrase
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import CLUSTER_ROLE, CRD, RBAC, USER_ROLES
from gitops_ctl.model.identity import GroupKind, Key, Object

if TYPE_CHECKING:
    from gitops_ctl.apply.writer import Writer

# Every daemon manages these and our own kinds, whether or not its repo has them yet.
EVERYDAY_KINDS = frozenset(
    GroupKind(group, kind)
    for group, kinds in {
        "": "ConfigMap LimitRange Namespace PersistentVolumeClaim Pod ResourceQuota Secret Service "
        "ServiceAccount",
        "apps": "DaemonSet Deployment ReplicaSet StatefulSet",
        "autoscaling": "HorizontalPodAutoscaler",
        "batch": "CronJob Job",
        "gateway.networking.k8s.io": "HTTPRoute",
        "networking.k8s.io": "Ingress NetworkPolicy",
        "policy": "PodDisruptionBudget",
        RBAC: "Role RoleBinding",
    }.items()
    for kind in kinds.split()
)

# A server-side apply is a patch, which also needs `create` for a new object.
MANAGE = ("get", "list", "watch", "create", "patch", "delete")

Plurals = Mapping[GroupKind, str]


class Permission(NamedTuple):
    verbs: tuple[str, ...]
    kind: GroupKind
    name: str = ""  # empty for every object of the kind

    def granted_by(self, rules: list[Object], plurals: Plurals) -> bool:
        wanted = {"apiGroups": self.kind.group, "resources": plural(self.kind, plurals)}
        matching = [
            rule
            for rule in rules
            if all({value, "*"} & set(rule.get(field, ())) for field, value in wanted.items())
            and self.name in rule.get("resourceNames", [self.name])
        ]
        return all(any({verb, "*"} & set(rule["verbs"]) for rule in matching) for verb in self.verbs)

    def worded(self) -> Phrase:
        action = "manage" if self.verbs == MANAGE else ", ".join(self.verbs)
        what = f"{self.kind.kind}/{self.name}" if self.name else self.kind
        return phrase(f"the daemon needs permission to {action} {{}}", what)


def daemon_name(sync: str) -> str:
    """The name of a sync's Deployment, ServiceAccount and roles."""
    return f"gitops-ctl-sync-{sync}"


def plural(kind: GroupKind, known: Plurals) -> str:
    """The resource name of a kind. An unknown kind gets the English plural, as every built-in kind does."""
    return ALL_KINDS[kind].plural if kind in ALL_KINDS else known.get(kind) or known_kinds.plural(kind.kind)


def declared_plurals(snapshot: Snapshot) -> dict[GroupKind, str]:
    documents = snapshot.documents.items()
    return known_kinds.declared_plurals(each.body for key, each in documents if key.group_kind == CRD)


def extra_permissions(snapshot: Snapshot) -> dict[Permission, Key]:
    """Each permission, with the first object that needs it."""
    found: dict[Permission, Key] = {}
    for key, document in snapshot.documents.items():
        for permission in _needed_for(key, document.body):
            found.setdefault(permission, key)
    return found


def _needed_for(key: Key, obj: Object) -> Iterator[Permission]:
    kind = key.group_kind
    if kind not in EVERYDAY_KINDS and kind not in KINDS:
        yield Permission(MANAGE, kind)
    # Kubernetes lets a user grant permissions that they lack only with `escalate` or `bind` on the role.
    if kind == CLUSTER_ROLE:
        yield Permission(("escalate",), CLUSTER_ROLE, key.name)
    match key.group, obj:
        case "rbac.authorization.k8s.io", {"roleRef": {"kind": "ClusterRole", "name": str(role)}}:
            if role not in USER_ROLES:
                yield Permission(("bind",), CLUSTER_ROLE, role)
        # Whoever writes an admission policy or its binding must be able to read the policy's parameters.
        case "admissionregistration.k8s.io", {
            "spec": {"paramKind": {"apiVersion": str(api), "kind": str(name)}}
        }:
            parameters = GroupKind(api.rpartition("/")[0], name)
            if parameters not in EVERYDAY_KINDS and parameters not in KINDS:
                yield Permission(("get",), parameters)


def new_permissions(base: Snapshot, head: Snapshot) -> list[tuple[Key, Phrase]]:
    """What `head` needs that a daemon installed for `base` does not have."""
    had = extra_permissions(base)
    return [
        (key, permission.worded())
        for permission, key in extra_permissions(head).items()
        if permission not in had
        and not (permission.verbs == ("get",) and Permission(MANAGE, permission.kind) in had)
    ]


async def missing_permissions(writer: "Writer", head: Snapshot) -> list[tuple[Key, Phrase]]:
    """What `head` needs that the installed daemon's ClusterRole lacks. Nothing if that cannot be read."""
    from gitops_ctl.kube.errors import ApiError

    if not (needed := extra_permissions(head)):
        return []
    try:
        role = await writer.fetch(CLUSTER_ROLE.key("", daemon_name(str(head.settings.name))))
    except ApiError as error:
        if error.code != 403:
            raise
        return []
    plurals = {each.group_kind: each.plural for each in writer.discovery} | declared_plurals(head)
    return [
        (key, permission.worded())
        for permission, key in needed.items()
        if role and not permission.granted_by(role.get("rules") or [], plurals)
    ]
