"""`diff --live`: the plan of the sync that follows, with nothing written."""

from tests.support import plain, specs
from tests.support.plain import actions, live_diff, sync
from tests.support.specs import config_map, document, website


def agreed(repo, proxy, *, diff_code=1, sync_code=0):
    proxy.clear()
    planned = live_diff(repo, code=diff_code)
    assert proxy.writes(leases=True) == []
    assert actions(sync(repo, code=sync_code)) == actions(planned)
    return planned


def test_the_plan_is_what_sync_does_from_a_bare_cluster_on(repo, cluster, proxy, eventually):
    for crd in cluster.list("CustomResourceDefinition", labels="app.kubernetes.io/managed-by=gitops-ctl"):
        cluster.delete(crd)
    eventually(
        lambda: not cluster.list("CustomResourceDefinition", labels="app.kubernetes.io/managed-by=gitops-ctl")
    )
    ns, existing = cluster.unique(), cluster.namespace()
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    releases = [specs.release(ns, f"v{each}", image=f"registry.example.com/site:{each}") for each in (1, 2)]
    repo.write(
        "specs/team.yaml", specs.team(ns), releases, specs.target(ns, "here"), website(existing, "old")
    )
    repo.write("specs/live.yaml", specs.profile(ns, "all", "v1"))
    repo.write(
        "specs/more.yaml",
        website(ns, "extra"),
        config_map(ns, "extra"),
        document("v1", "PersistentVolumeClaim", existing, "data", spec=claim),
    )
    planned = agreed(repo, proxy)
    assert planned[f"Deployment/{ns}/site"]["remarks"] == ["not server-checked"]
    assert planned[f"Deployment/{existing}/old"]["remarks"] == []
    assert live_diff(repo, code=0) == {}

    repo.write("specs/live.yaml", specs.profile(ns, "all", "v2"))
    repo.remove("specs/more.yaml")
    cluster.patch("ResourceQuota", ns, "team", {"spec": {"hard": {"requests.cpu": "9"}}})
    planned = agreed(repo, proxy, sync_code=1)
    assert planned[f"Deployment/{ns}/site"]["fields"] == {
        "spec.template.spec.containers[web].image": (
            "registry.example.com/site:1",
            "registry.example.com/site:2",
        )
    }
    assert planned[f"ResourceQuota/{ns}/team"]["remarks"] == ["drift"]
    assert planned[f"Service/{ns}/extra"]["action"] == "pruned"
    (hold,) = planned[f"PersistentVolumeClaim/{existing}/data"]["findings"]
    assert (hold["topic"], hold["approval"]) == ("held", f"PersistentVolumeClaim/{existing}/data")


def test_what_needs_a_new_object_is_planned_unchecked_and_real_faults_still_show(repo, cluster, proxy):
    ns = cluster.namespace()
    group = f"{ns}.example.com"
    pod = document("v1", "Pod", ns, "lone", spec=plain.pod_template("lone")["spec"])
    pod["spec"] |= {"serviceAccountName": "runner", "priorityClassName": ns}
    repo.write(
        "specs/a.yaml",
        pod,
        document("v1", "ServiceAccount", ns, "runner"),
        document("scheduling.k8s.io/v1", "PriorityClass", None, ns, value=1),
        document(f"{group}/v1", "Widget", ns, "one"),
        document(f"{group}/v2", "Widget", ns, "no-such-version"),
        plain.definition(group, "Widget"),
        config_map("nowhere", "no-such-namespace"),
    )
    planned = agreed(repo, proxy, diff_code=2, sync_code=1)
    assert (
        planned[f"Pod/{ns}/lone"]["remarks"]
        == planned[f"Widget/{ns}/one"]["remarks"]
        == ["not server-checked"]
    )
    assert {name for name, action in actions(planned).items() if action == "failed"} == {
        f"Widget/{ns}/no-such-version",
        "ConfigMap/nowhere/no-such-namespace",
    }


def test_an_object_that_changes_hands_is_planned_as_a_change(repo, cluster, proxy):
    ns = cluster.namespace()
    manifests = [
        plain.deployment(ns, "web", {"env": [{"name": "OLD", "value": "1"}]}),
        plain.service(ns, "web"),
    ]
    repo.write("specs/a.yaml", manifests)
    sync(repo)
    repo.write("specs/a.yaml", website(ns, "web", selector={"app": "web"}))
    planned = agreed(repo, proxy)
    assert planned[f"Deployment/{ns}/web"]["fields"]["spec.template.spec.containers[web].env"][1] is None
    repo.write("specs/a.yaml", manifests)
    assert agreed(repo, proxy)[f"Deployment/{ns}/web"]["action"] == "configured"


def test_a_tree_that_sync_would_refuse_is_not_compared(repo, cluster):
    repo.settings(requireRendered=True)
    repo.write("specs/a.yaml", config_map(cluster.namespace(), "a"))
    result = repo.run("diff", "--live")
    assert result.returncode == 2 and "requireRendered" in result.stderr
    assert repo.run("render").returncode == 0
    assert len(live_diff(repo)) == 1

    repo.write("specs/b.yaml", website("shop", "site", replicas=11))
    result = repo.run("diff", "--live")
    assert result.returncode == 2 and "specs/b.yaml" in result.stderr
