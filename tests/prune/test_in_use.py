"""What holds a deletion besides a declared workload's ConfigMap."""

from tests.support.pruning import anchored, deployment, secret, sync
from tests.support.specs import IMAGE, config_map, document


def test_a_secret_an_account_a_strangers_pod_and_argo_cds_confirm_all_hold(repo, cluster):
    home = cluster.namespace()
    web = deployment(home, "web")
    pod = web["spec"]["template"]["spec"]
    pod |= {"serviceAccountName": "web", "imagePullSecrets": [{"name": "pull"}]}
    confirm = {"argocd.argoproj.io/sync-options": "Prune=confirm"}
    leaving = [
        secret(home, "pull"),
        document("v1", "ServiceAccount", home, "web"),
        config_map(home, "borrowed", a="1"),
        document("v1", "ConfigMap", home, "confirmed", annotations=confirm),
        config_map(home, "unused", a="1"),
    ]
    sync(anchored(repo), web, *leaving)
    container = {"name": "shell", "image": IMAGE, "envFrom": [{"configMapRef": {"name": "borrowed"}}]}
    spec = {"serviceAccountName": "web", "containers": [container]}
    cluster.create(document("v1", "Pod", home, "debug", spec=spec))

    outcome = sync(repo, web, code=1)
    assert list(outcome.pruned) == [f"ConfigMap/{home}/unused"]
    assert f"Deployment/{home}/web" in outcome.held[f"Secret/{home}/pull"]
    assert f"Deployment/{home}/web" in outcome.held[f"ServiceAccount/{home}/web"]
    assert f"Pod/{home}/debug" in outcome.held[f"ConfigMap/{home}/borrowed"]
    assert "Argo CD" in outcome.held[f"ConfigMap/{home}/confirmed"]
