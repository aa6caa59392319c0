"""The fields that decide what runs and who can reach it. Nobody may add to these behind Git's back. Pure."""

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import fields
from gitops_ctl.apply.derived_fields import NETWORK_POLICY
from gitops_ctl.apply.field_paths import Path, is_item
from gitops_ctl.apply.fields import Fields
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    POD,
    RBAC,
    ROLE,
    ROLE_BINDING,
    SERVICE,
    USER_ROLES,
)
from gitops_ctl.model.identity import GroupKind

_ANY_ITEM = "*"


def _all(*paths: str) -> Fields:
    return fields.union(fields.at(*path.split(".")) for path in paths)


def _under(path: str, below: Fields) -> Fields:
    for name in reversed(path.split(".")):
        below = {f"f:{name}": below}
    return below


# `env` is not here: tools such as Reloader add a variable to restart pods.
_CONTAINER = _all(
    *("name", "image", "command", "args", "workingDir", "lifecycle"),
    *("securityContext", "volumeMounts", "volumeDevices"),
    *("livenessProbe.exec", "readinessProbe.exec", "startupProbe.exec"),
) | _under("ports", {_ANY_ITEM: _all("hostPort")})
_POD = _all(
    *("volumes", "securityContext", "runtimeClassName"),
    *("serviceAccountName", "serviceAccount", "automountServiceAccountToken"),
    *("hostNetwork", "hostPID", "hostIPC", "hostUsers", "hostAliases", "shareProcessNamespace"),
) | {f"f:{name}": {_ANY_ITEM: _CONTAINER} for name in ("containers", "initContainers")}
_TEMPLATES = fields.union(
    [_under("spec.template.spec", _POD), _under("spec.jobTemplate.spec.template.spec", _POD)]
)
_AGGREGATION_LABELS = (f"{RBAC}/aggregate-to-{role}" for role in USER_ROLES)
_BY_KIND: dict[GroupKind, Fields] = {
    POD: _under("spec", _POD),
    SERVICE: _under("spec", _all("type", "ports", "externalIPs", "externalName", "loadBalancerSourceRanges")),
    NETWORK_POLICY: _all("spec"),
    ROLE: _all("rules"),
    CLUSTER_ROLE: fields.union(
        [_all("rules", "aggregationRule"), *(fields.at("metadata", "labels", n) for n in _AGGREGATION_LABELS)]
    ),
    ROLE_BINDING: _all("subjects"),
    CLUSTER_ROLE_BINDING: _all("subjects"),
    **dict.fromkeys(KINDS, _all("spec") | fields.at("metadata", "annotations", well_known.IGNORE)),
}


def is_sensitive(kind: GroupKind, path: Path, node: Fields | None = None) -> bool:
    """Whether the node at this path is or holds such a field. With no node, the value there is atomic."""
    table: Fields | None = _BY_KIND.get(kind, _TEMPLATES)
    for member in path:
        table = table and table.get(_ANY_ITEM if is_item(member) else member)
    if table is None:
        return False
    if not table or not node:
        return True
    return any(is_sensitive(kind, (*path, member), below) for member, below in node.items() if member != ".")
