"""Predicts what the API server would say of one cluster's objects. `sync` never runs these checks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cache

from gitops_ctl.api.hints import closest
from gitops_ctl.api.known_kinds import BUILT_IN, NEWEST_KUBERNETES, minor
from gitops_ctl.check import pod_security, schemas
from gitops_ctl.check.custom_schemas import object_schema, served_versions
from gitops_ctl.check.faults import WARNING_CHECKS, ObjectFault
from gitops_ctl.check.quota import quota_faults
from gitops_ctl.check.references import reference_faults
from gitops_ctl.check.rollouts import rollout_faults
from gitops_ctl.check.validator import Validator, follows_from
from gitops_ctl.check.workloads import POD_AT
from gitops_ctl.model.builtin import CRD, LIMIT_RANGE, NAMESPACE, RESOURCE_QUOTA
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig


def object_faults(
    objects: Mapping[Key, Object],
    *,
    version: str | None = None,
    saved_crds: Mapping[GroupKind, Object] | None = None,
    skipped: Callable[[Key], Set[str]] = lambda key: frozenset(),
    may_exist: Callable[[Key], bool] = lambda key: False,
) -> list[ObjectFault]:
    """Every fault in these objects, for this version of Kubernetes.

    `skipped` gives the checks that an object skips. `may_exist` is true of an object that the repo may
    declare in a broken file.
    """
    kinds = _Kinds(version, {**(saved_crds or {}), **_declared_crds(objects)})
    faults: list[ObjectFault] = []
    gaps: dict[Key, list[FieldPath]] = {}
    by_namespace: dict[str, dict[Key, Object]] = defaultdict(dict)
    for key, obj in objects.items():
        validator = kinds.validator(key, obj["apiVersion"], faults)
        if validator:
            obj, problems, found = validator.check(obj)
            if problems:
                faults += (kinds.graded(key, problem) for problem in problems)
                gaps[key] = found
        elif key.group_kind in BUILT_IN:  # its fields are unchecked, so it counts only as being there
            obj = {"metadata": {}}
        by_namespace[key.namespace][key] = obj

    cluster_wide = by_namespace.pop("", {})
    later = [
        kinds.graded(key, problem)
        for key, obj in cluster_wide.items()
        if key.group_kind == NAMESPACE
        for problem in pod_security.label_problems(obj)
    ]
    for name, members in by_namespace.items():
        if namespace := cluster_wide.get(NAMESPACE.key("", name)):
            later += _pod_security_faults(namespace, members, minor(version or NEWEST_KUBERNETES))
        if any(key.group_kind in (RESOURCE_QUOTA, LIMIT_RANGE) for key in members):
            later += quota_faults({key: obj for key, obj in members.items() if "quota" not in skipped(key)})
        later += reference_faults(members, may_exist)
        later += rollout_faults(members)
    faults += (each for each in later if not follows_from(each.problem, gaps.get(each.key, ())))
    return [each for each in faults if each.problem.check not in skipped(each.key)]


def _declared_crds(objects: Mapping[Key, Object]) -> dict[GroupKind, Object]:
    return {GroupKind.defined_by(obj): obj for key, obj in objects.items() if key.group_kind == CRD}


def _pod_security_faults(
    namespace: Object, members: Mapping[Key, Object], version: int
) -> Iterator[ObjectFault]:
    policy = pod_security.policy_of(namespace, version)
    for key, obj in members.items() if policy else ():
        if policy and (at := POD_AT.get(key.group_kind)) is not None and dig(obj, *at, "spec"):
            for problem in pod_security.pod_problems(dig(obj, *at), policy, key.namespace):
                yield ObjectFault(key, problem._replace(path=at + problem.path))


@cache
def _built_in_validator(release: schemas.KubernetesRelease, name: str) -> Validator:
    return Validator(release.schema(name))


class _Kinds:
    """Compiles the validator of each kind and version when the first object needs it."""

    def __init__(self, version: str | None, crds: Mapping[GroupKind, Object]) -> None:
        self._release, self._crds = schemas.release(version), crds
        self._is_exact = version is None or minor(version) == self._release.number
        self._found: dict[tuple[str, str], Validator | Problem | None] = {}

    def validator(self, key: Key, api_version: str, faults: list[ObjectFault]) -> Validator | None:
        """None if there is no schema. Then this adds an error for each object, or one note for the kind."""
        slot = api_version, key.kind
        if slot not in self._found:
            self._found[slot] = self._compile(key.group_kind, api_version)
            if self._found[slot] is None:
                hint = "add its CRD to the repo, or save its schema with `gitops-ctl schemas`"
                message = f"{key.kind} in {api_version} has no schema here, so its fields are not checked"
                faults.append(ObjectFault(key, Problem(("kind",), message, hint, check="schema"), "note"))
        found = self._found[slot]
        if isinstance(found, Problem):
            faults.append(self.graded(key, found))
        return found if isinstance(found, Validator) else None

    def graded(self, key: Key, problem: Problem) -> ObjectFault:
        """For a release whose schemas we lack, a name unknown to the nearest one is only a warning."""
        is_unknown = problem.check == "api-version" or (problem.of_key and problem.check == "schema")
        if is_unknown and not self._is_exact and key.group_kind in BUILT_IN:
            message = (
                f"{problem.message} (by the schemas of {self._release}, the nearest that gitops-ctl has)"
            )
            return ObjectFault(key, problem._replace(message=message), "warning")
        return ObjectFault(key, problem, "warning" if problem.check in WARNING_CHECKS else "error")

    def _compile(self, kind: GroupKind, api_version: str) -> Validator | Problem | None:
        release = self._release
        if name := release.kinds.get(f"{api_version}/{kind.kind}"):
            return _built_in_validator(release, name)
        if kind in BUILT_IN:
            return self._unserved(kind, api_version)
        if kind not in self._crds:
            return self._misspelt_group(kind)
        served = served_versions(self._crds[kind])
        if (version := api_version.rpartition("/")[2]) not in served:
            hint = f"use {' or '.join(f'`{kind.group}/{each}`' for each in served)}" if served else ""
            message = f"the CRD of {kind.kind} does not serve {api_version}"
            return Problem(("apiVersion",), message, hint, check="api-version")
        try:
            return Validator(object_schema(served[version], release.schema("meta.v1.ObjectMeta")))
        except (ValueError, TypeError):
            return Problem(("kind",), f"the CRD of {kind.kind} has a malformed schema", check="schema")

    def _misspelt_group(self, kind: GroupKind) -> Problem | None:
        groups = [each.group for each in BUILT_IN if each.kind == kind.kind]
        # x-k8s.io is for the custom kinds of Kubernetes' own projects.
        if kind.group.endswith(".x-k8s.io") or not (group := closest(kind.group, groups)):
            return None
        hint = f"did you mean `{group}`?"
        return Problem(("apiVersion",), f"this API group has no kind {kind.kind}", hint, check="api-version")

    def _unserved(self, kind: GroupKind, api_version: str) -> Problem:
        message = f"{self._release} does not serve {kind.kind} in {api_version}"
        setting = "set your cluster's `kubernetesVersion` in gitops.yaml"
        if successors := self._release.versions(kind):
            is_shipped = any(
                f"{api_version}/{kind.kind}" in schemas.release(f"1.{each}").kinds
                for each in schemas.RELEASES
            )
            hint = f"use `{successors[0]}`" + (f", or {setting}" if is_shipped else "")
        else:
            hint = f"it has no such kind; {setting}"
        return Problem(("apiVersion",), message, hint, check="api-version")
