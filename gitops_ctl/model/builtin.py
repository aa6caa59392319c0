"""The kinds of Kubernetes itself that get special treatment."""

from gitops_ctl.model.identity import GroupKind

RBAC = "rbac.authorization.k8s.io"

NAMESPACE = GroupKind("", "Namespace")
CONFIG_MAP = GroupKind("", "ConfigMap")
SECRET = GroupKind("", "Secret")
SERVICE = GroupKind("", "Service")
RESOURCE_QUOTA = GroupKind("", "ResourceQuota")
VOLUME = GroupKind("", "PersistentVolume")
VOLUME_CLAIM = GroupKind("", "PersistentVolumeClaim")
DEPLOYMENT = GroupKind("apps", "Deployment")
JOB = GroupKind("batch", "Job")
AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")
ROLE_BINDING = GroupKind(RBAC, "RoleBinding")
CLUSTER_ROLE = GroupKind(RBAC, "ClusterRole")
LIMIT_RANGE = GroupKind("", "LimitRange")
CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
