"""A TeamNamespace's children: its Namespace, ResourceQuota and RoleBinding."""

from collections.abc import Iterator

from gitops_ctl.api.kinds import TEAM_NAMESPACE
from gitops_ctl.api.resources import amounts
from gitops_ctl.api.team_namespace import POD_SECURITY
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE, RESOURCE_QUOTA, ROLE_BINDING
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.child import child
from gitops_ctl.render.renderer import Pass, Rendered, Renderer


def child_keys(key: Key) -> list[Key]:
    return [
        NAMESPACE.key("", key.name),
        RESOURCE_QUOTA.key(key.name, "team"),
        ROLE_BINDING.key(key.name, "team-edit"),
    ]


def children(team: Object) -> list[Object]:
    spec = team["spec"]
    namespace_key, quota_key, access_key = child_keys(Key.of(team))
    namespace = child(namespace_key, {POD_SECURITY: "restricted", **spec.get("namespaceLabels", {})})
    if invited := spec.get("releasesFrom"):
        namespace["metadata"]["annotations"] = {well_known.RELEASES_FROM: ",".join(sorted(set(invited)))}
    access = child(
        access_key,
        roleRef={"apiGroup": ROLE_BINDING.group, "kind": "ClusterRole", "name": "edit"},
        subjects=[{"apiGroup": ROLE_BINDING.group, "kind": "Group", "name": spec["group"]}],
    )
    return [namespace, child(quota_key, spec={"hard": hard_limits(team)}), access]


def hard_limits(team: Object) -> dict[str, str]:
    spec = team["spec"]
    return amounts({"requests.cpu": spec["cpu"], "requests.memory": spec["memory"], **spec.get("quota", {})})


def _expand(run: Pass) -> Iterator[Rendered]:
    for key, team in run.specs[TEAM_NAMESPACE].items():
        yield Rendered((key,), run.memo.call(key, _children_by_key, team))


def _children_by_key(team: Object) -> dict[Key, Object]:
    return {Key.of(each): each for each in children(team)}


RENDERER = Renderer(_expand, child_keys)
