"""The kinds that are known without a cluster, and whether each is namespaced."""

from collections.abc import Iterable, Mapping

from gitops_ctl.api.hints import closest
from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.api.names import DNS_LABEL
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.nested import dig

OLDEST_KUBERNETES, NEWEST_KUBERNETES = "1.30", "1.37"  # the releases whose schemas we ship

# Each built-in API group, with its namespaced kinds and its cluster-scoped kinds.
_GROUPS = {
    "": (
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController "
        "ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    "admissionregistration.k8s.io": (
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    "apiextensions.k8s.io": ("", "CustomResourceDefinition"),
    "apiregistration.k8s.io": ("", "APIService"),
    "apps": ("ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    "autoscaling": ("HorizontalPodAutoscaler", ""),
    "batch": ("CronJob Job", ""),
    "certificates.k8s.io": ("PodCertificateRequest", "CertificateSigningRequest ClusterTrustBundle"),
    "coordination.k8s.io": ("Lease LeaseCandidate", ""),
    "discovery.k8s.io": ("EndpointSlice", ""),
    "events.k8s.io": ("Event", ""),
    "flowcontrol.apiserver.k8s.io": ("", "FlowSchema PriorityLevelConfiguration"),
    "networking.k8s.io": ("Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    "node.k8s.io": ("", "RuntimeClass"),
    "policy": ("PodDisruptionBudget", ""),
    "rbac.authorization.k8s.io": ("Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    "resource.k8s.io": ("ResourceClaim ResourceClaimTemplate", "DeviceClass DeviceTaintRule ResourceSlice"),
    "scheduling.k8s.io": ("PodGroup Workload", "PriorityClass"),
    "storage.k8s.io": (
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
}

BUILT_IN = {
    GroupKind(group, kind): namespaced
    for group, both in _GROUPS.items()
    for kinds, namespaced in zip(both, (True, False), strict=True)
    for kind in kinds.split()
}
NAMESPACED = BUILT_IN | {group_kind: kind.namespaced for group_kind, kind in ALL_KINDS.items()}
_OUR_GROUPS = {group_kind.group for group_kind in ALL_KINDS}


def minor(version: str) -> int:
    """34 for "1.34"."""
    return int(version.split(".")[1])


def plural(kind: str) -> str:
    """The kind's resource name, by Kubernetes' convention. A CRD is free to choose another."""
    name = kind.lower()
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy", "uy")):
        return f"{name[:-1]}ies"
    if name == "endpoints":
        return name
    return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"


def declared_plurals(crds: Iterable[Object]) -> dict[GroupKind, str]:
    """The resource name that each CRD gives its kind. A malformed CRD is left for the server to refuse."""
    return {
        GroupKind.defined_by(crd): name
        for crd in crds
        if isinstance(name := dig(crd, "spec", "names", "plural"), str) and DNS_LABEL.fullmatch(name)
    }


def is_typo(word: str, meant: str | None) -> bool:
    """Whether `word` is close enough to `meant` to report as an error. Stricter than `closest`."""
    from difflib import SequenceMatcher

    return meant is not None and SequenceMatcher(None, word.lower(), meant.lower()).ratio() >= 0.85


def _usual_version(kind: GroupKind) -> str:
    if kind in ALL_KINDS:
        return ALL_KINDS[kind].api_version
    version = "<version>" if kind not in BUILT_IN else "v2" if kind.group == "autoscaling" else "v1"
    return f"{kind.group}/{version}".removeprefix("/")


def misspelling(unknown: GroupKind, defined: Mapping[GroupKind, bool]) -> Problem | None:
    """The problem with a kind that no cluster can have. None if it may be custom, or newer than we know."""
    group, kind = unknown
    # A CRD's group must contain a dot, so no custom kind can be in a group without one.
    closed = "." not in group or group in _OUR_GROUPS
    if kind == "PodSecurityPolicy" and closed:
        hint = "label each Namespace with pod-security.kubernetes.io/enforce instead"
        return Problem(("kind",), "Kubernetes 1.25 removed PodSecurityPolicy", hint)
    known = [*NAMESPACED, *defined]
    groups = [each.group for each in known if each.kind == kind]
    ours = any(is_typo(group, each) for each in _OUR_GROUPS.intersection(groups))
    if groups and (closed or ours or group in _GROUPS):
        right = GroupKind(closest(group, groups) or groups[0], kind)
        version = _usual_version(right)
        if group == "extensions":
            return Problem(("apiVersion",), f"Kubernetes removed {kind} from this API", f"use `{version}`")
        return Problem(("apiVersion",), f"this API group has no kind {kind}", f"did you mean `{version}`?")
    near = closest(kind, (each.kind for each in known if each.group == group))
    if near and (closed or near.lower() == kind.lower() or (group in _GROUPS and is_typo(kind, near))):
        return Problem(("kind",), f"unknown kind `{kind}`", f"did you mean `{near}`?")
    if closed:
        return Problem(("kind",), f"unknown kind `{kind}`", "check the kind and its apiVersion")
    return None
