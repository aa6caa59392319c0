"""People whose rights end at one namespace: a team's member with `edit`, and a viewer with `view`."""

from gitops_ctl.install.daemon_manifests import edit_role, view_role
from gitops_ctl.model.builtin import RBAC
from tests.support import specs
from tests.support.waiting import eventually


def member_of(cluster, team):
    """The environment for the commands of a member of the group. The TeamNamespace has to be synced."""
    cluster.apply(view_role())
    cluster.apply(edit_role())
    _wait_until_allowed(cluster, team, "list", "appstatuses", user="dev", groups=[team])
    _wait_until_allowed(cluster, team, "create", "suspensions", user="dev", groups=[team])
    user = {"token": cluster.admin.token, "as": "dev", "as-groups": [team, "system:authenticated"]}
    return {"KUBECONFIG": cluster.kubeconfig_for(user=user)}


def kubectl_as(cluster, team, *args, **options):
    return cluster.kubectl("--as=dev", f"--as-group={team}", "-n", team, *args, **options)


def viewer_kubeconfig(cluster, namespace):
    cluster.apply(view_role())
    cluster.create(specs.document("v1", "ServiceAccount", namespace, "viewer"))
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    subjects = [{"kind": "ServiceAccount", "namespace": namespace, "name": "viewer"}]
    cluster.create(
        specs.document(f"{RBAC}/v1", "RoleBinding", namespace, "viewer", roleRef=role, subjects=subjects)
    )
    account = f"system:serviceaccount:{namespace}:viewer"
    _wait_until_allowed(cluster, namespace, "list", "appstatuses", user=account)
    return cluster.kubeconfig_for(token=cluster.token(namespace, "viewer"))


def _wait_until_allowed(cluster, namespace, verb, resource, **who):
    """A controller aggregates our roles into `view` and `edit`, which takes a moment."""
    access = {"namespace": namespace, "verb": verb, "group": "gitops-ctl.dev", "resource": resource}
    review = {"spec": {**who, "resourceAttributes": access}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: cluster.request("POST", path, review)["status"]["allowed"])
