"""The one list of our kinds."""

from gitops_ctl.api import (
    app_status,
    git_sync,
    profile,
    release,
    release_binding,
    suspension,
    target,
    team_namespace,
    website,
)
from gitops_ctl.api.kind import Kind, SpecKind
from gitops_ctl.model.identity import GroupKind

KINDS: dict[GroupKind, Kind] = {
    module.KIND.group_kind: module.KIND
    for module in (team_namespace, website, release, target, release_binding, profile, git_sync)
}

RECORDS: dict[GroupKind, Kind] = {module.KIND.group_kind: module.KIND for module in (app_status, suspension)}
"""Kinds with a CRD of ours that are neither specs nor shown in the object tree."""

ALL_KINDS = KINDS | RECORDS


def _owner_depth(kind: Kind) -> int:
    """How many levels of specs can be above one of this kind. Kinds that own each other fail at import."""
    owners = (each for each in KINDS.values() if isinstance(each, SpecKind))
    return max((1 + _owner_depth(each) for each in owners if kind.group_kind in each.child_kinds), default=0)


SPEC_KINDS: dict[GroupKind, SpecKind] = {
    kind.group_kind: kind for kind in sorted(KINDS.values(), key=_owner_depth) if isinstance(kind, SpecKind)
}
"""The kinds that users declare. Each comes after the kinds that yield it."""

TEAM_NAMESPACE = team_namespace.KIND.group_kind
WEBSITE = website.KIND.group_kind
RELEASE = release.KIND.group_kind
TARGET = target.KIND.group_kind
BINDING = release_binding.KIND.group_kind
PROFILE = profile.KIND.group_kind

FINALIZER_PREFIXES = tuple({f"{kind.group}/" for kind in KINDS})
