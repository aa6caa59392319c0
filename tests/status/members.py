"""Someone who has only the built-in `view` role, in one namespace."""

from gitops_ctl.install.daemon_manifests import view_role
from tests.support import specs
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def viewer_kubeconfig(cluster, namespace):
    cluster.apply(view_role())
    cluster.create(specs.document("v1", "ServiceAccount", namespace, "viewer"))
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    subjects = [{"kind": "ServiceAccount", "namespace": namespace, "name": "viewer"}]
    cluster.create(
        specs.document(f"{RBAC}/v1", "RoleBinding", namespace, "viewer", roleRef=role, subjects=subjects)
    )
    access = {"namespace": namespace, "verb": "list", "group": "gitops-ctl.dev", "resource": "appstatuses"}
    review = {"spec": {"user": f"system:serviceaccount:{namespace}:viewer", "resourceAttributes": access}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: cluster.request("POST", path, review)["status"]["allowed"])
    return cluster.kubeconfig_for(token=cluster.token(namespace, "viewer"))
