"""Keeps a limited app within what an `admin` of its namespaces could do with kubectl.

The sync applies every app with its own, wider rights, so the API server's escalation check does not help.
"""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Protocol

from gitops_ctl.api.kinds import ALL_KINDS, KINDS
from gitops_ctl.api.known_kinds import BUILT_IN, declared_plurals, plural
from gitops_ctl.api.website import HTTP_ROUTE
from gitops_ctl.check import rbac
from gitops_ctl.config.settings import App
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CLUSTER_ROLE, CRD, RBAC, ROLE, ROLE_BINDING, USER_ROLES
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.render.faults import SpecFault

_ADOPT = ("metadata", "annotations", well_known.ADOPT)


class AppDocument(Protocol):
    @property
    def body(self) -> Object: ...
    @property
    def app(self) -> App: ...


def limit_faults(
    documents: Mapping[Key, AppDocument], unadoptable: Mapping[Key, list[Key]]
) -> list[SpecFault]:
    """Every way in which a limited app exceeds its limits. `unadoptable` is from `unadoptable_children`."""
    grants = _Grants(documents)
    faults: list[SpecFault] = []
    adopting: set[Key] = set()
    for key, document in documents.items():
        if (app := document.app).namespaces is None:
            continue
        kind = key.group_kind
        if not grants.admin_may_declare(kind) and not _allows(app, kind):
            faults.append(SpecFault(key, _kind_problem(kind, app)))
            continue
        if key.group == RBAC:
            faults += (SpecFault(key, problem) for problem in grants.problems(key, document))
        if well_known.annotation(document.body, well_known.ADOPT) == "true":
            adopting.add(key)
    for source in adopting:
        # On a spec, the annotation adopts its children. Whether the spec itself exists shows only in sync.
        for key in unadoptable.get(source, ()) if source.group_kind in KINDS else (source,):
            if refusal := adoption_problem(key, documents[source].app):
                faults.append(SpecFault(source, refusal))
    return faults


def _kind_problem(kind: GroupKind, app: App) -> Problem:
    message = f"a limited app may not declare this {kind.kind}"
    if kind in BUILT_IN:
        return Problem(("kind",), message, _allow_hint(app, kind.kind))
    hint = (
        f"if its controller acts only inside the namespace, add `allow: [{kind}]` to the entry of the app "
        f"{app.name} in gitops.yaml, or declare a ClusterRole that aggregates the kind into `admin`"
    )
    return Problem(("kind",), f"{message}: nothing in the repo lets `admin` write the kind", hint)


def unadoptable_children(
    documents: Mapping[Key, AppDocument], produced: Mapping[Key, tuple[Key, ...]]
) -> dict[Key, list[Key]]:
    """For each limited app's spec, the children that it may make but not take over."""
    found: dict[Key, list[Key]] = {}
    for child, specs in produced.items():
        if (kind := child.group_kind) not in KINDS and not _can_write("edit", kind):
            for spec in specs:
                if spec in documents and adoption_problem(child, documents[spec].app):
                    found.setdefault(spec, []).append(child)
    return found


def adoption_problem(key: Key, app: App) -> Problem | None:
    """Why the app may not take over an existing object of this kind. None if it may."""
    kind = key.group_kind
    if app.namespaces is None or _can_write("edit", kind) or _allows(app, kind):
        return None
    message = f"a limited app may not adopt {key}, which the `edit` role does not let its members change"
    return Problem(_ADOPT, message, _allow_hint(app, kind.kind))


def bound_role(key: Key, binding: Object) -> Key | None:
    """The Role that a RoleBinding refers to. None for a ClusterRole, or for any other object."""
    if key.group_kind != ROLE_BINDING or dig(binding, "roleRef", "kind") != ROLE.kind:
        return None
    return ROLE.key(key.namespace, str(dig(binding, "roleRef", "name")))


class _Grants:
    """What `admin` may do in this repo's cluster, and the most that each app may grant."""

    def __init__(self, documents: Mapping[Key, AppDocument]) -> None:
        self._documents = documents
        self._ceilings: dict[str, list[rbac.PolicyRule]] = {}
        # A Website makes an HTTPRoute, so declaring one gives nothing more.
        self._declarable = dict.fromkeys((*ALL_KINDS, HTTP_ROUTE), True)

    def admin_may_declare(self, kind: GroupKind) -> bool:
        if kind in BUILT_IN:
            return _can_write("admin", kind)
        if kind not in self._declarable:
            resource = self._plurals.get(kind) or plural(kind.kind)
            self._declarable[kind] = all(
                any(rule.covers(kind.group, resource, verb) for rule in self._admin)
                for verb in ("create", "patch")
            )
        return self._declarable[kind]

    def problems(self, key: Key, document: AppDocument) -> Iterator[Problem]:
        app, body = document.app, document.body
        if key.group_kind == ROLE:
            hint = f"remove it, or list its kind, or a ClusterRole that grants it, under {_allow_key(app)}"
            for index, excess in self._excess(body, app):
                yield Problem(
                    ("rules", index), f"a limited app may not grant {excess}: `admin` does not", hint
                )
        elif role := bound_role(key, body):
            if role not in self._documents:
                message = f"a limited app may not bind {role}, as the repo has no valid declaration of it"
                yield Problem(
                    ("roleRef", "name"), message, "declare the Role, so that its rules can be checked"
                )
            elif found := next(self._excess(self._documents[role].body, app), None):
                message = f"a limited app may not bind {role}, which grants {found[1]}: `admin` does not"
                yield Problem(("roleRef", "name"), message, "bind a narrower role")
        elif key.group_kind == ROLE_BINDING:
            name = dig(body, "roleRef", "name")
            if name not in USER_ROLES and (listed := f"ClusterRole/{name}") not in app.allow:
                hint = f"bind view, edit or admin, or {_allow_hint(app, listed)}"
                yield Problem(("roleRef", "name"), f"a limited app may not bind {listed}", hint)

    def _excess(self, role: Object, app: App) -> Iterator[tuple[int, str]]:
        if app.name not in self._ceilings:
            allowed = (rule for each in app.allow for rule in self._allowed_by(each))
            self._ceilings[app.name] = [*self._admin, *allowed]
        return rbac.beyond(rbac.rules_of(role), self._ceilings[app.name])

    @cached_property
    def _plurals(self) -> dict[GroupKind, str]:
        return declared_plurals(each.body for key, each in self._documents.items() if key.group_kind == CRD)

    @cached_property
    def _admin(self) -> list[rbac.PolicyRule]:
        """The rules of `admin`, with those that `install` and the repo's ClusterRoles aggregate into it."""
        rules = list(rbac.ADMIN)
        for kind in KINDS.values():
            rules += rbac.grant(rbac.READ, {kind.group: kind.plural})
        for key, document in self._documents.items():
            if key.group_kind == CLUSTER_ROLE and any(
                dig(document.body, "metadata", "labels", f"{RBAC}/aggregate-to-{role}") == "true"
                for role in USER_ROLES
            ):
                rules += rbac.rules_of(document.body)
        return rules

    def _allowed_by(self, entry: str) -> list[rbac.PolicyRule]:
        """What one entry of an app's `allow` lets its Roles grant."""
        if entry == "ClusterRole/cluster-admin":
            return rbac.CLUSTER_ADMIN
        if name := entry.partition("/")[2]:
            role = self._documents.get(CLUSTER_ROLE.key("", name))
            return rbac.rules_of(role.body) if role else []
        kind = GroupKind.parse(entry)
        resources = {kind.group or "*": plural(kind.kind)} | {
            each.group: name for each, name in self._plurals.items() if entry in (each.kind, str(each))
        }
        return rbac.grant(rbac.READ | rbac.WRITE, resources)


@cache
def _can_write(role: str, kind: GroupKind) -> bool:
    rules = rbac.ADMIN if role == "admin" else rbac.EDIT
    return any(rule.covers(kind.group, plural(kind.kind), "patch") for rule in rules)


def _allows(app: App, kind: GroupKind) -> bool:
    return kind.kind in app.allow or str(kind) in app.allow


def _allow_hint(app: App, entry: str) -> str:
    return f"list `{entry}` under {_allow_key(app)}"


def _allow_key(app: App) -> str:
    return f"`allow` for the app {app.name} in gitops.yaml"
