"""A TeamNamespace's children: its Namespace, ResourceQuota, RoleBindings and LimitRange."""

from collections.abc import Iterator

from gitops_ctl.api.kinds import TEAM_NAMESPACE
from gitops_ctl.api.resources import amounts
from gitops_ctl.api.team_namespace import POD_SECURITY
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import LIMIT_RANGE, NAMESPACE, RBAC, RESOURCE_QUOTA, ROLE_BINDING
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.child import child
from gitops_ctl.render.renderer import Pass, Rendered, Renderer

_ROLES = ("edit", "view", "admin")


def child_keys(key: Key) -> list[Key]:
    return [
        NAMESPACE.key("", key.name),
        RESOURCE_QUOTA.key(key.name, "team"),
        *(ROLE_BINDING.key(key.name, f"team-{role}") for role in _ROLES),
        LIMIT_RANGE.key(key.name, "team-defaults"),
    ]


def expected_children(team: Object) -> list[Key]:
    return list(_children_by_key(team))


def children(team: Object) -> list[Object]:
    """The Namespace, the quota and the group's RoleBinding come first, and then the optional children."""
    spec = team["spec"]
    namespace_key, quota_key, *binding_keys, defaults_key = child_keys(Key.of(team))
    rendered = [_namespace(namespace_key, spec), child(quota_key, spec={"hard": hard_limits(team)})]
    access = [{"group": spec["group"], "role": "edit"}, *spec.get("access", ())]
    for key, role in zip(binding_keys, _ROLES, strict=True):
        subjects = [_subject(entry, key.namespace) for entry in access if entry["role"] == role]
        if subjects:
            reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
            unique = {tuple(subject.values()): subject for subject in subjects}
            rendered.append(child(key, roleRef=reference, subjects=list(unique.values())))
    if requests := spec.get("defaultRequests"):
        limit = {"type": "Container", "defaultRequest": amounts(requests)}
        rendered.append(child(defaults_key, spec={"limits": [limit]}))
    return rendered


def _namespace(key: Key, spec: Object) -> Object:
    namespace = child(key, {POD_SECURITY: "restricted", **spec.get("namespaceLabels", {})})
    annotations = dict(spec.get("namespaceAnnotations", ()))
    if invited := spec.get("releasesFrom"):
        annotations[well_known.RELEASES_FROM] = ",".join(sorted(set(invited)))
    return well_known.annotated(namespace, annotations) if annotations else namespace


def _subject(entry: Object, home: str) -> Object:
    if "serviceAccount" in entry:
        namespace, _, name = entry["serviceAccount"].rpartition("/")
        return {"kind": "ServiceAccount", "name": name, "namespace": namespace or home}
    kind = "Group" if "group" in entry else "User"
    return {"apiGroup": RBAC, "kind": kind, "name": entry[kind.lower()]}


def hard_limits(team: Object) -> dict[str, str]:
    spec = team["spec"]
    return amounts({"requests.cpu": spec["cpu"], "requests.memory": spec["memory"], **spec.get("quota", {})})


def _expand(run: Pass) -> Iterator[Rendered]:
    for key, team in run.specs[TEAM_NAMESPACE].items():
        yield Rendered((key,), run.memo.call(key, _children_by_key, team))


def _children_by_key(team: Object) -> dict[Key, Object]:
    return {Key.of(each): each for each in children(team)}


RENDERER = Renderer(_expand, child_keys, expected_children)
