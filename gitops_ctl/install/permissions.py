"""The RBAC rules that a daemon needs for the kinds in use, and no others. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.controllers.all_kinds import CHILD_KINDS
from gitops_ctl.model.builtin import AUTOSCALER, CONFIG_MAP, CRD, RBAC, SECRET, VOLUME, VOLUME_CLAIM
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, sync_lease_name

_READ = ["get", "list", "watch"]
_APPLY = ["create", "patch"]  # an apply is a patch, which also needs `create` for a new object
_SPECS = [kind for kind in KINDS.values() if kind is not GIT_SYNC]

Plurals = Mapping[GroupKind, str]


def plural(kind: GroupKind, known: Plurals) -> str:
    """The resource name of a kind. An unknown kind gets the English plural, as every built-in kind does."""
    if found := KINDS[kind].plural if kind in KINDS else known.get(kind):
        return found
    name = kind.kind.lower()
    if name == "endpoints":
        return name
    if re.search("[^aeiou]y$", name):
        return f"{name[:-1]}ies"
    return name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


def cluster_rules(
    sync: str, kinds: Iterable[GroupKind], documents: Iterable[Object], known: Plurals
) -> list[Object]:
    # Any sync's daemon can win the controllers' Lease, so every daemon gets the controllers' permissions.
    managed = {*(kind.group_kind for kind in _SPECS), *CHILD_KINDS, *kinds}
    return [
        *_rules(managed, known, [*_READ, *_APPLY, "delete"]),
        *_rules([kind.group_kind for kind in _SPECS], known, ["patch"], "/status"),
        *_rules({GIT_SYNC.group_kind, CRD} - managed, known, _READ),
        # Autoscalers own a workload's replicas, and a change of configuration rolls a site.
        *_rules({AUTOSCALER, CONFIG_MAP, SECRET} - managed, known, ["list", "watch"]),
        _rule(GIT_SYNC.group, [GIT_SYNC.plural], _APPLY, [sync]),
        _rule(GIT_SYNC.group, [f"{GIT_SYNC.plural}/status"], ["patch"], [sync]),
        _rule(CRD.group, [plural(CRD, known)], _APPLY, [kind.crd_name for kind in KINDS.values()]),
        _rule("", ["events"], ["create"]),
        *_grants(documents),
        # The volume guard has its own rule, so it still works for a user who removes the wildcard below.
        *_rules({VOLUME, VOLUME_CLAIM} - managed, known, ["list"]),
        # Before a namespace is deleted, the guard looks for anyone's objects in it, of whatever kind.
        _rule("*", ["*"], ["list"]),
    ]


def lease_rules(sync: str) -> list[Object]:
    names = [sync_lease_name(sync), CONTROLLERS_LEASE]
    return [
        _rule("coordination.k8s.io", ["leases"], ["create"]),  # RBAC cannot tie a POST to a name
        _rule("coordination.k8s.io", ["leases"], ["get", "update", "watch"], names),
    ]


def view_rules() -> list[Object]:
    return _rules(KINDS, {}, _READ)


def _grants(documents: Iterable[Object]) -> list[Object]:
    """`bind` and `escalate` on the roles that the repo names, to grant permissions that the daemon lacks."""
    names: dict[tuple[str, str], set[str]] = defaultdict(set, {("bind", "clusterroles"): {"edit"}})
    for obj in documents:
        group, kind, _, name = Key.of(obj)
        if group == RBAC and kind in ("Role", "ClusterRole"):
            names["escalate", f"{kind.lower()}s"].add(name)
        elif group == RBAC and isinstance(role := obj.get("roleRef"), dict) and role.get("name"):
            names["bind", "roles" if role.get("kind") == "Role" else "clusterroles"].add(str(role["name"]))
    return [_rule(RBAC, [resource], [verb], roles) for (verb, resource), roles in sorted(names.items())]


def _rules(kinds: Iterable[GroupKind], known: Plurals, verbs: list[str], suffix: str = "") -> list[Object]:
    groups: dict[str, list[str]] = defaultdict(list)
    for kind in sorted(kinds):
        groups[kind.group].append(plural(kind, known) + suffix)
    return [_rule(group, resources, verbs) for group, resources in groups.items()]


def _rule(group: str, resources: list[str], verbs: list[str], names: Iterable[str] = ()) -> Object:
    named = {"resourceNames": sorted(names)} if names else {}
    return {"apiGroups": [group], "resources": resources, **named, "verbs": verbs}
