"""One repo for several clusters and teams."""

import json

from tests.support import plain
from tests.support.plain import actions, live_diff, sync
from tests.support.specs import config_map, document, namespace, website


def test_a_cluster_gets_its_own_specs_and_patches_and_refuses_anothers(repo, cluster, proxy, tmp_path):
    ns = cluster.namespace()
    config = json.loads(proxy.kubeconfig.read_text())
    config["contexts"] += [{**config["contexts"][0], "name": "prod-eu"}]
    (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))
    five = [{"op": "replace", "path": "/spec/replicas", "value": 5}]
    patches = [{"target": {"kind": "Website", "name": "site"}, "patch": five}]
    repo.settings(
        clusters={
            "staging": {"specs": ["clusters/staging"]},
            "prod": {"context": "prod-eu", "specs": ["clusters/prod"], "patches": patches},
        }
    )
    repo.write("specs/a.yaml", website(ns, "site"))
    for name in ("staging", "prod"):
        repo.write(f"clusters/{name}/a.yaml", config_map(ns, name))
    repo.commit()

    def refused(*args, commands=(("sync", "--once"), ("sync",), ("diff", "--live"))):
        proxy.clear()
        results = [repo.run(*command, "--kubeconfig", kubeconfig, *args) for command in commands]
        assert [each.returncode for each in results] == [2] * len(results), results
        assert proxy.writes(leases=True) == []
        return results[0].stderr

    assert "choose one with --cluster" in refused()
    assert "no cluster named 'prd'" in refused("--cluster=prd")
    assert "pass --context prod-eu" in refused("--cluster=prod")
    assert "that of the cluster prod" in refused("--cluster=staging", "--context=prod-eu")

    sync(repo, "--cluster=prod", "--context=prod-eu", "--kubeconfig", kubeconfig)
    assert cluster.get("Deployment", ns, "site")["spec"]["replicas"] == 5
    assert cluster.get("ConfigMap", ns, "prod") and not cluster.get("ConfigMap", ns, "staging")
    assert "is the cluster prod of this sync, not staging" in refused("--cluster=staging")
    repo.settings()
    repo.commit()
    assert "not an unnamed one" in refused()


def test_a_team_writes_only_in_its_namespace_and_its_errors_stop_no_other(repo, cluster, proxy):
    shop, blog = cluster.namespace("shop"), cluster.namespace("blog")
    group = f"{shop}.example.com"
    teams = ({"path": f"specs/{ns}", "namespaces": [ns], "allow": ["Policy"]} for ns in (shop, blog))
    repo.settings(specs=["specs", *teams])
    repo.write("specs/ours.yaml", [config_map(blog, f"platform-{number}") for number in range(3)])
    for ns in (shop, blog):
        repo.write(f"specs/{ns}/old.yaml", config_map(ns, "old"))
    cluster.create(plain.definition(group, "Policy", scope="Cluster"))  # which no offline check can see
    cluster.list(f"Policy.{group}")
    sync(repo)

    repo.write(f"specs/{shop}/policy.yaml", document(f"{group}/v1", "Policy", None, "all", spec={}))
    assert repo.run("validate").returncode == 0
    assert actions(live_diff(repo, code=2)) == {f"Policy/{shop}/all": "failed"}
    role = document("rbac.authorization.k8s.io/v1", "ClusterRole", None, shop)
    repo.write(f"specs/{shop}/reach.yaml", config_map(blog, "planted"), role, namespace(f"{shop}-more"))
    repo.write(f"specs/{shop}/old.yaml", "kind: [broken")
    repo.write(f"specs/{blog}/old.yaml", config_map(None, "new"))
    proxy.clear()
    changes = sync(repo, code=1)
    assert actions(changes) == {
        f"Policy/{shop}/all": "failed",
        f"ConfigMap/{shop}/old": "held",
        f"ConfigMap/{blog}/new": "created",
        f"ConfigMap/{blog}/old": "pruned",
    }
    assert "may not declare it" in changes[f"Policy/{shop}/all"]["detail"]
    assert sorted(plain.written(proxy)) == [
        f"/api/v1/namespaces/{blog}/configmaps/{name}" for name in ("new", "old")
    ]
