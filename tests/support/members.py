"""A member of a team: someone with `edit` in one namespace, through a TeamNamespace's group."""

from gitops_ctl.install.daemon_manifests import edit_role, view_role
from tests.support.waiting import eventually


def member_of(cluster, team):
    """The environment for their commands. The TeamNamespace has to be synced already."""
    cluster.apply(view_role())
    cluster.apply(edit_role())
    for verb, resource in (("list", "appstatuses"), ("create", "suspensions")):
        access = {"namespace": team, "verb": verb, "group": "gitops-ctl.dev", "resource": resource}
        review = {"spec": {"user": "dev", "groups": [team], "resourceAttributes": access}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(
            lambda path=path, review=review: cluster.request("POST", path, review)["status"]["allowed"]
        )
    user = {"token": cluster.admin.token, "as": "dev", "as-groups": [team, "system:authenticated"]}
    return {"KUBECONFIG": cluster.kubeconfig_for(user=user)}


def kubectl_as(cluster, team, *args, **options):
    return cluster.kubectl("--as=dev", f"--as-group={team}", "-n", team, *args, **options)
