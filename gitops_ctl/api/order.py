"""The stage in which a sync applies an object. Pruning goes through the stages in reverse."""

from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.model.identity import GroupKind, Key
from gitops_ctl.model.order import Stage

_BUILT_IN = {
    Stage.DEFINITIONS: "CustomResourceDefinition.apiextensions.k8s.io",
    Stage.NAMESPACES: "Namespace",
    Stage.RULES: """
        ServiceAccount ResourceQuota LimitRange ConfigMap Secret Service PersistentVolume
        Role.rbac.authorization.k8s.io ClusterRole.rbac.authorization.k8s.io
        NetworkPolicy.networking.k8s.io IngressClass.networking.k8s.io StorageClass.storage.k8s.io
        PriorityClass.scheduling.k8s.io RuntimeClass.node.k8s.io HorizontalPodAutoscaler.autoscaling""",
    Stage.GRANTS: """
        RoleBinding.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io
        PersistentVolumeClaim""",
    Stage.WEBHOOKS: """
        APIService.apiregistration.k8s.io
        MutatingWebhookConfiguration.admissionregistration.k8s.io
        ValidatingWebhookConfiguration.admissionregistration.k8s.io
        MutatingAdmissionPolicyBinding.admissionregistration.k8s.io
        ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io""",
}
_STAGES = {
    **{GroupKind.parse(kind): stage for stage, kinds in _BUILT_IN.items() for kind in kinds.split()},
    **{group_kind: kind.apply_stage for group_kind, kind in SPEC_KINDS.items()},
}


def stage_of(key: Key) -> Stage:
    return _STAGES.get(key.group_kind, Stage.WORKLOADS)
