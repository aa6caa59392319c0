"""What Kubernetes' `edit` and `admin` roles grant, and whether one set of rules covers another."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gitops_ctl.check.workloads import items
from gitops_ctl.model.builtin import RBAC

READ = frozenset({"get", "list", "watch"})
WRITE = frozenset({"create", "update", "patch", "delete", "deletecollection"})


class PolicyRule(NamedTuple):
    groups: frozenset[str]
    resources: frozenset[str]
    verbs: frozenset[str]
    names: frozenset[str] = frozenset()  # empty for every name

    def covers(self, group: str, resource: str, verb: str, names: frozenset[str] = frozenset()) -> bool:
        """As in Kubernetes, only `*` covers `*`."""
        any_subresource = f"*/{resource.partition('/')[2]}"
        return (
            not self.groups.isdisjoint(("*", group))
            and not self.resources.isdisjoint(("*", resource, any_subresource))
            and not self.verbs.isdisjoint(("*", verb))
            and (not self.names or (bool(names) and names <= self.names))
        )


def grant(verbs: Iterable[str], resources_by_group: dict[str, str]) -> list[PolicyRule]:
    return [
        PolicyRule(frozenset({group}), frozenset(resources.split()), frozenset(verbs))
        for group, resources in resources_by_group.items()
    ]


# As of Kubernetes 1.34. A test compares both roles with the sandbox's.
EDIT = [
    *grant(
        READ | WRITE,
        {
            "": "configmaps events persistentvolumeclaims pods pods/attach pods/exec pods/portforward "
            "pods/proxy replicationcontrollers replicationcontrollers/scale secrets serviceaccounts services "
            "services/proxy",
            "apps": "daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets "
            "statefulsets/scale",
            "autoscaling": "horizontalpodautoscalers",
            "batch": "cronjobs jobs",
            "coordination.k8s.io": "leases",
            "extensions": "daemonsets deployments deployments/scale ingresses networkpolicies replicasets "
            "replicasets/scale replicationcontrollers/scale",
            "networking.k8s.io": "ingresses networkpolicies",
            "policy": "poddisruptionbudgets",
            "resource.k8s.io": "resourceclaims resourceclaimtemplates",
        },
    ),
    *grant(
        READ,
        {
            "": "bindings endpoints limitranges namespaces namespaces/status persistentvolumeclaims/status "
            "pods/log pods/status replicationcontrollers/status resourcequotas resourcequotas/status "
            "services/status",
            "apps": "controllerrevisions daemonsets/status deployments/status replicasets/status "
            "statefulsets/status",
            "autoscaling": "horizontalpodautoscalers/status",
            "batch": "cronjobs/status jobs/status",
            "discovery.k8s.io": "endpointslices",
            "extensions": "daemonsets/status deployments/status ingresses/status replicasets/status",
            "networking.k8s.io": "ingresses/status",
            "policy": "poddisruptionbudgets/status",
            "resource.k8s.io": "resourceclaims/status",
        },
    ),
    *grant(WRITE, {"apps": "deployments/rollback", "extensions": "deployments/rollback"}),
    *grant(["create"], {"": "pods/eviction serviceaccounts/token"}),
    *grant(["impersonate"], {"": "serviceaccounts"}),
]
ADMIN = [
    *EDIT,
    *grant(READ | WRITE, {RBAC: "roles rolebindings"}),
    *grant(["create"], {"authorization.k8s.io": "localsubjectaccessreviews"}),
]
CLUSTER_ADMIN = grant(["*"], {"*": "*"})


def rules_of(role: Any) -> list[PolicyRule]:
    """The rules of a Role or ClusterRole, in order. The role may be malformed, or None."""
    fields = ("apiGroups", "resources", "verbs", "resourceNames")
    return [PolicyRule(*(_words(rule, field) for field in fields)) for _, rule in items(role, "rules")]


def _words(rule: Any, field: str) -> frozenset[str]:
    """The server reads null as empty text."""
    return frozenset("" if each is None else str(each) for _, each in items(rule, field))


def beyond(rules: Iterable[PolicyRule], ceiling: list[PolicyRule]) -> Iterator[tuple[int, str]]:
    """For each rule that grants more than the ceiling does: its index, and its first excess in words."""
    for index, rule in enumerate(rules):
        # Every group and resource is tried only until the first excess, so a huge rule costs little.
        excess = (
            f"`{verb}` on `{resource}`" + (f" in `{group}`" if group else "")
            for group in sorted(rule.groups)
            for resource in sorted(rule.resources)
            for verb in sorted(rule.verbs)
            if not any(each.covers(group, resource, verb, rule.names) for each in ceiling)
        )
        if first := next(excess, None):
            yield index, first
