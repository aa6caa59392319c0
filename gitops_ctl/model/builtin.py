"""The kinds of Kubernetes itself that get special treatment."""

from gitops_ctl.model.identity import GroupKind

RBAC = "rbac.authorization.k8s.io"
USER_ROLES = ("admin", "edit", "view")  # the ClusterRoles that Kubernetes ships for use in a namespace

NAMESPACE = GroupKind("", "Namespace")
CONFIG_MAP = GroupKind("", "ConfigMap")
SECRET = GroupKind("", "Secret")
SERVICE = GroupKind("", "Service")
POD = GroupKind("", "Pod")
RESOURCE_QUOTA = GroupKind("", "ResourceQuota")
VOLUME = GroupKind("", "PersistentVolume")
VOLUME_CLAIM = GroupKind("", "PersistentVolumeClaim")
DEPLOYMENT = GroupKind("apps", "Deployment")
STATEFUL_SET = GroupKind("apps", "StatefulSet")
DAEMON_SET = GroupKind("apps", "DaemonSet")
JOB = GroupKind("batch", "Job")
AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")
ROLE = GroupKind(RBAC, "Role")
ROLE_BINDING = GroupKind(RBAC, "RoleBinding")
CLUSTER_ROLE = GroupKind(RBAC, "ClusterRole")
CLUSTER_ROLE_BINDING = GroupKind(RBAC, "ClusterRoleBinding")
LIMIT_RANGE = GroupKind("", "LimitRange")
CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
