"""TeamNamespace: a team's namespace, with its quota and its access."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, Rule, doc, rules
from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import Annotations, Labels, NamespacedName, NamespaceName, without_labels
from gitops_ctl.api.resources import Cores, Memory, Quota
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import LIMIT_RANGE, NAMESPACE, RESOURCE_QUOTA, ROLE_BINDING
from gitops_ctl.model.order import Stage

POD_SECURITY = "pod-security.kubernetes.io/enforce"
POD_SECURITY_LEVELS = ["privileged", "baseline", "restricted"]

_NOT_RESERVED = Rule(
    "default and kube-* are reserved namespaces",
    lambda name: name != "default" and not name.startswith("kube-"),
    "self != 'default' && !self.startsWith('kube-')",
    "name it after the team",
)
_KNOWN_LEVEL = Rule(
    f"the Pod Security level must be one of {', '.join(POD_SECURITY_LEVELS)}",
    lambda labels: labels.get(POD_SECURITY, "restricted") in POD_SECURITY_LEVELS,
    f"!('{POD_SECURITY}' in self) || self['{POD_SECURITY}'] in {POD_SECURITY_LEVELS}",
    lambda labels: did_you_mean(labels[POD_SECURITY], POD_SECURITY_LEVELS),
    at=(POD_SECURITY,),
)


_SUBJECTS = ("group", "user", "serviceAccount")
_ONE_SUBJECT = Rule(
    "an access entry needs exactly one of group, user and serviceAccount",
    lambda entry: sum(subject in entry for subject in _SUBJECTS) == 1,
    {"oneOf": [{"required": [subject]} for subject in _SUBJECTS]},
    "give each its own `- ` item",
)
_SubjectName = Annotated[str, Meta(min_length=1, max_length=253)]


class _Access(Fields):
    role: Annotated[
        Literal["view", "edit", "admin"], doc("The built-in ClusterRole to grant in the namespace.")
    ]
    group: Annotated[_SubjectName, doc("A group of users.")] | UnsetType = UNSET
    user: Annotated[_SubjectName, doc("One user.")] | UnsetType = UNSET
    service_account: (
        Annotated[NamespacedName, doc("`namespace/name`, or the name of one in this namespace.")] | UnsetType
    ) = UNSET


class _DefaultRequests(Fields):
    cpu: Annotated[Cores, doc("For a container that requests no CPU.")] | UnsetType = UNSET
    memory: Annotated[Memory, doc("For a container that requests no memory.")] | UnsetType = UNSET


class TeamNamespaceSpec(Fields):
    group: Annotated[_SubjectName, doc("The group of users who may edit in it.")]
    cpu: Annotated[Cores, doc("The CPU that its pods may request in all.")]
    memory: Annotated[Memory, doc("The memory that its pods may request in all.")]
    quota: Annotated[Quota, doc("Further hard limits, such as `pods` or `limits.memory`.")] | UnsetType = (
        UNSET
    )
    namespace_labels: (
        Annotated[
            Labels,
            without_labels(well_known.MANAGED_BY, "kubernetes.io/metadata.name"),
            rules(_KNOWN_LEVEL),
            doc(f"Labels for the Namespace. `{POD_SECURITY}` is `restricted` unless it is set here."),
        ]
        | UnsetType
    ) = UNSET
    namespace_annotations: Annotated[Annotations, doc("Annotations for the Namespace.")] | UnsetType = UNSET
    access: (
        Annotated[
            list[Annotated[_Access, rules(_ONE_SUBJECT)]],
            Meta(max_length=256),
            doc("Who else may work in it."),
        ]
        | UnsetType
    ) = UNSET
    default_requests: (
        Annotated[
            _DefaultRequests, doc("Requests for containers that set none, which the quota would refuse.")
        ]
        | UnsetType
    ) = UNSET
    releases_from: (
        Annotated[list[NamespaceName], doc("Namespaces whose Targets may run sites here.")] | UnsetType
    ) = UNSET


class TeamNamespaceStatus(CommonStatus):
    ready: Annotated[bool, doc("Whether the namespace, quota and access are in place.")] | UnsetType = UNSET


KIND = SpecKind(
    group="platform.platform.example.com",
    kind="TeamNamespace",
    plural="teamnamespaces",
    description="A team's Namespace, with the ResourceQuota `team` and the RoleBindings `team-<role>`.",
    spec=TeamNamespaceSpec,
    status=TeamNamespaceStatus,
    columns=(
        Column("Group", ".spec.group"),
        Column("CPU", ".spec.cpu"),
        Column("Memory", ".spec.memory"),
        condition_column(),
    ),
    namespaced=False,
    finalizer="platform.platform.example.com/finalizer",
    name=Annotated[NamespaceName, rules(_NOT_RESERVED)],
    child_kinds=(NAMESPACE, RESOURCE_QUOTA, ROLE_BINDING, LIMIT_RANGE),
    renderer="gitops_ctl.render.team_namespace:RENDERER",
    controller="gitops_ctl.controllers.team_namespace:TeamNamespaces",
    apply_stage=Stage.NAMESPACES,
    reconcile_stage=Stage.NAMESPACES,
)
