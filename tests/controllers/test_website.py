"""A Website's rollout, and its end."""

import json
import shlex
import sys

from tests.support.pruning import KEEP, anchored, annotate, condition, deployment, service, sync, uid
from tests.support.specs import document, namespace, team, website


def patched(namespace, name, path, value, **spec):
    return website(
        namespace, name, patches={"deployment": [{"op": "add", "path": path, "value": value}]}, **spec
    )


def test_a_stalled_rollout_shows_its_cause(repo, cluster, eventually):
    name, full = cluster.unique("team"), cluster.namespace()
    cluster.create(document("v1", "ResourceQuota", full, "none", spec={"hard": {"pods": "0"}}))
    eventually(lambda: cluster.get("ResourceQuota", full, "none")["status"]["hard"])
    slow = patched(
        name, "slow", "/spec/progressDeadlineSeconds", 1, image="registry.example.com/unpullable:1"
    )
    stalled = sync(repo, team(name), slow, flags=["--wait", "--timeout", "60"], code=1)
    assert stalled.failed[f"Website/{name}/slow"].startswith("stalled: 0/1 pods ready: the progress deadline")

    causes = {(full, "big"): "exceeded quota", (name, "host"): "violates PodSecurity"}
    sync(repo, team(name), website(full, "big"), patched(name, "host", "/spec/template/spec/hostPID", True))
    for site in causes:
        eventually(lambda site=site: "ReplicaFailure" in str(cluster.get("Deployment", *site)["status"]))
    outcome = sync(repo, flags=["--wait", "--timeout", "0.1"], code=1)
    for site, cause in causes.items():
        available = condition(cluster.get("Website", *site), "Available")
        assert (available["status"], available["reason"]) == ("False", "Progressing")
        assert cause in available["message"]
        assert cause in outcome.failed["Website/" + "/".join(site)]


def test_a_failing_hook_keeps_the_site_and_its_team_visibly_until_it_passes(repo, cluster, tmp_path):
    name, seen = cluster.unique("team"), tmp_path / "seen.json"
    sync(anchored(repo), team(name), website(name, "shop"))
    before = uid(cluster, "Deployment", name, "shop")

    failing = ["--cleanup-hook", "sh -c 'echo the DNS is down >&2; exit 3'"]
    kept = sync(repo, [], allow=[f"Namespace/{name}"], flags=failing, code=1)
    assert kept.failed == {f"Website/{name}/shop": "the clean-up hook exited with 3: the DNS is down"}
    assert f"waits for Website/{name}/shop" in kept.held[f"TeamNamespace/{name}"]
    assert condition(cluster.get("Website", name, "shop"), "Ready")["reason"] == "CleanupFailed"
    assert uid(cluster, "Deployment", name, "shop") == before
    assert uid(cluster, "Namespace", name)

    copy = shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write(input())", str(seen)])
    assert f"Website/{name}/shop" in sync(repo, flags=["--cleanup-hook", copy]).pruned
    assert json.loads(seen.read_text())["metadata"]["name"] == "shop"
    assert not any(cluster.get(kind, name, "shop") for kind in ("Website", "Deployment", "Service"))
    assert not uid(cluster, "Namespace", name)


def test_a_child_that_is_declared_while_its_site_is_being_deleted_keeps_its_uid(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), website(name, "shop"))
    before = cluster.get("Deployment", name, "shop")
    sync(repo, [], flags=["--cleanup-hook", "false"], code=1)

    plain = deployment(name, "shop", before["spec"]["selector"]["matchLabels"])
    sync(repo, {**plain, "spec": {**plain["spec"], "replicas": -1}}, flags=["--cleanup-hook", "true"], code=1)
    assert uid(cluster, "Deployment", name, "shop") == before["metadata"]["uid"]
    sync(repo, plain)
    assert cluster.get("Website", name, "shop") is None
    assert uid(cluster, "Deployment", name, "shop") == before["metadata"]["uid"]


def test_children_that_are_not_to_be_deleted_outlive_their_site(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), website(name, "a"), website(name, "b"), website(name, "c"))
    annotate(cluster, cluster.get("Service", name, "a"), KEEP)
    assert repo.run("suspend", f"Service/{name}/c", "--reason", "an incident").returncode == 0
    cluster.delete("Website", name, "b", propagation="Orphan")
    outcome = sync(repo, [], code=1)
    assert "an incident" in outcome.held[f"Website/{name}/c"]
    assert not uid(cluster, "Deployment", name, "a")
    for kind, site in (("Service", "a"), ("Service", "b"), ("Deployment", "b")):
        assert "ownerReferences" not in cluster.get(kind, name, site)["metadata"]


def test_a_workload_that_a_site_replaces_stays_until_the_service_has_moved(repo, cluster):
    name = cluster.unique("plain")
    sync(repo, namespace(name), deployment(name, "old"), service(name, "web", {"app": "old"}))
    before = uid(cluster, "Service", name, "web")
    with cluster.pods_paused():
        repo.write("specs/all.yaml", namespace(name), website(name, "web"))
        planned = sync(repo, flags=["--wait", "--timeout", "0.1"], code=1)
        assert f"until Website/{name}/web" in planned.held.get(f"Deployment/{name}/old", ""), planned
    sync(repo, flags=["--wait"])
    assert cluster.get("Deployment", name, "old") is None
    assert uid(cluster, "Service", name, "web") == before


def test_new_sites_get_all_their_services_before_their_deployments(repo, cluster, proxy):
    name = cluster.unique("team")
    sites = [website(name, f"site-{number}") for number in range(3)]
    sync(repo, team(name), *sites, flags=["--kubeconfig", proxy.kubeconfig])
    kinds = [each.path.split("?")[0].split("/")[-2] for each in proxy.writes()]
    assert [kind for kind in kinds if kind in ("services", "deployments")] == (
        ["services"] * 3 + ["deployments"] * 3
    )
