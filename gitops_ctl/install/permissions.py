"""The RBAC rules of a daemon, and of the people who use it. Pure."""

from collections import defaultdict
from collections.abc import Iterable

from gitops_ctl.api.app_status import KIND as APP_STATUS
from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import ALL_KINDS, SPEC_KINDS
from gitops_ctl.api.suspension import KIND as SUSPENSION
from gitops_ctl.diff.permissions import (
    EVERYDAY_KINDS,
    MANAGE,
    Permission,
    Plurals,
    plural,
)
from gitops_ctl.kube.lease import LEASES
from gitops_ctl.model.builtin import CLUSTER_ROLE, CRD, ROLE, USER_ROLES, VOLUME
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, sync_lease_name

_READ = ("get", "list", "watch")
_APPLY = ("create", "patch")


def cluster_rules(sync: str, extra: Iterable[Permission], plurals: Plurals) -> list[Object]:
    # Any sync's daemon can win the controllers' Lease, so every daemon gets the controllers' permissions.
    permissions = {
        *(Permission(MANAGE, kind) for kind in (*SPEC_KINDS, *EVERYDAY_KINDS)),
        *(Permission(("bind",), CLUSTER_ROLE, name) for name in USER_ROLES),
        Permission(("bind", "escalate"), ROLE),
        Permission(_READ, GIT_SYNC.group_kind),
        Permission(_APPLY, GIT_SYNC.group_kind, sync),
        Permission(MANAGE, APP_STATUS.group_kind),
        Permission((*_READ, *_APPLY), SUSPENSION.group_kind),
        Permission(_READ, CRD),
        *(Permission(_APPLY, CRD, kind.crd_name) for kind in ALL_KINDS.values()),
        Permission(("create",), GroupKind("", "Event")),
        # The volume guard has its own rule, so it still works for a user who removes the wildcard below.
        Permission(("list",), VOLUME),
        *extra,
    }
    return [
        *_rules(permissions, plurals),
        *_rules((Permission(("patch",), kind) for kind in SPEC_KINDS), plurals, "/status"),
        *_rules([Permission(("patch",), GIT_SYNC.group_kind, sync)], plurals, "/status"),
        # Before a namespace is deleted, the guard looks for anyone's objects in it, of whatever kind.
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]},
    ]


def lease_rules(sync: str) -> list[Object]:
    lease, names = LEASES.group_kind, (sync_lease_name(sync), CONTROLLERS_LEASE)
    create = Permission(("create",), lease)  # RBAC cannot tie a POST to a name
    return _rules([create, *(Permission(("get", "update", "watch"), lease, name) for name in names)], {})


def view_rules() -> list[Object]:
    return _rules((Permission(_READ, kind) for kind in ALL_KINDS), {})


def edit_rules() -> list[Object]:
    return _rules([Permission((*_APPLY, "delete"), SUSPENSION.group_kind)], {})


def _rules(permissions: Iterable[Permission], plurals: Plurals, subresource: str = "") -> list[Object]:
    """One rule for each API group and set of verbs, and one for each kind that is limited to names."""
    rules: dict[tuple[object, ...], Object] = defaultdict(dict)
    for verbs, kind, name in sorted(permissions, key=lambda each: (each.kind, each.verbs, each.name)):
        resource = plural(kind, plurals) + subresource
        rule = rules[kind.group, verbs, name and resource]
        rule["apiGroups"] = [kind.group]
        if name:
            rule["resources"] = [resource]
            rule.setdefault("resourceNames", []).append(name)
        else:
            rule.setdefault("resources", []).append(resource)
        rule["verbs"] = list(verbs)
    return list(rules.values())
